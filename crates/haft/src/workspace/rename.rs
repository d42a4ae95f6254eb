//! Has a language server work out a rename, and makes it through the pipeline.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Call, Disclosure, Pipeline, Report};
use haft_base::text::{Document, Splice};
use haft_base::{Error, ErrorCode, Result, counted, listed, quoted};
use haft_edit::Target;
use haft_lsp::answers::{TextEdit, put_in_order};
use haft_lsp::{Aim, Edits, Position, Question, Servers, Source, path_of};

/// Opening the files of one answer can bring up others in the next.
const MAX_ROUNDS: usize = 4;

/// Edits, with the very text that the server worked them out from.
struct FileEdits {
    target: Target,
    source: Arc<Source>,
    edits: Vec<TextEdit>,
}

/// By real path.
type Files = BTreeMap<PathBuf, FileEdits>;

impl FileEdits {
    /// Links can bring one file up under several names.
    fn add_to(mut self, files: &mut Files) -> Result<()> {
        if let Some(earlier) = files.remove(&self.target.real) {
            if earlier.source != self.source {
                return Err(unsettled());
            }
            self.edits.extend(earlier.edits);
            if !put_in_order(&mut self.edits) {
                return Err(unusable(&format!("{} in two ways, under two names", self.target.shown)));
            }
        }
        files.insert(self.target.real.clone(), self);
        Ok(())
    }

    /// Whether an edit covers the offset, or is put in right at it.
    fn changes(&self, offset: usize) -> bool {
        let position = self.source.position(offset);
        let last = self.edits[..self.edits.partition_point(|edit| edit.range.start <= position)].last();
        last.is_some_and(|edit| position <= edit.range.end)
    }

    /// Servers differ on what ends a line. One that counts otherwise than its language would cut the wrong characters.
    fn ensure_on_target(&self, name: &str) -> Result<()> {
        let is_on_name = |TextEdit { range, .. }: &TextEdit| {
            range.start.line == range.end.line && self.source.word_at(range.end) == name
        };
        if self.source.has_odd_breaks() && !self.edits.iter().all(is_on_name) {
            return Err(unusable(&format!(
                "more than the name in {}, which has a stray line break",
                self.target.shown
            )));
        }
        Ok(())
    }
}

impl Call<'_> {
    /// Also gives the number of places that changed.
    pub fn rename_symbol(
        &self,
        servers: &Servers,
        file: &Target,
        aim: &Aim<'_>,
        new_name: &str,
    ) -> Result<(Report, usize)> {
        let (name, mut notes, files) = self.question(&self.server_for(servers, &file.real)?, file, |question| {
            let links = question.session.links(self.fs);
            let notes = self.open_users(servers, question, aim, &links)?;
            let (position, answer) = question.rename(aim, new_name)?;
            let mut files = match self.rename_at_declaration(question, position, &answer, new_name)? {
                Some(files) => files,
                None => self.confirm_rename(question, position, answer, new_name)?,
            };
            for namesake in self.namesakes(question, &[position], &links)? {
                // Otherwise only an import has got an alias.
                if files.get(&namesake.real).is_some_and(|file| file.changes(namesake.source.offset(namesake.position)))
                {
                    let mut there = namesake.question(question);
                    let answer = there.rename_at(namesake.position, new_name)?;
                    if !answer.is_empty() {
                        let more = self.confirm_rename(&mut there, namesake.position, answer, new_name)?;
                        more.into_values().try_for_each(|file| file.add_to(&mut files))?;
                    }
                }
            }
            let name = question.source.word_at(position);
            files.values().try_for_each(|file| file.ensure_on_target(name))?;
            Ok((name.to_owned(), notes, files))
        })?;
        notes.extend(self.leftovers(&name, &files)?);
        notes.extend(
            (!self.policy.deny_read.is_empty())
                .then(|| "Files under denyRead were not seen, and keep the old name.".into()),
        );
        let files: Vec<_> = files.into_values().collect();
        let mut pipeline = Pipeline::begin(self, &files.iter().map(|file| &file.target).collect::<Vec<_>>())?;
        for FileEdits { target, source, edits } in &files {
            let bytes = pipeline.existing_unread(target).ok_or_else(unsettled)?;
            let document =
                Document::decode(&bytes).filter(|document| Source::new(document.text(), &target.real) == **source);
            let splice = |TextEdit { range, text }: &TextEdit| Splice {
                range: source.offset(range.start)..source.offset(range.end),
                text: text.clone().into(),
            };
            pipeline.update(
                target,
                document.ok_or_else(unsettled)?.apply(&edits.iter().map(splice).collect::<Vec<_>>())?,
            )?;
        }
        let mut report = pipeline.finish()?;
        report.notes.insert_str(0, &notes.iter().map(|note| self.voice.note(note)).collect::<String>());
        Ok((report, files.iter().map(|file| file.edits.len()).sum()))
    }

    /// No server sees every use: one may be in a template, a string or untyped code. So the text is searched too.
    fn leftovers(&self, name: &str, files: &Files) -> Result<Vec<String>> {
        if name.is_empty() {
            return Ok(Vec::new());
        }
        let changed = files.values().filter_map(|file| {
            let mut offsets = file.source.find_word(name, 0..file.source.text().len());
            let first = offsets.find(|offset| !file.changes(*offset))?;
            Some(format!("{}:{}", file.target.shown, file.source.line_at(first) + 1))
        });
        let (holders, omissions) = self.files_with_word(name, None, None)?;
        let others = holders.into_iter().filter(|real| !files.contains_key(real));
        let places: Vec<_> = changed.chain(others.map(|real| self.show(&real))).collect();
        let left = (!places.is_empty()).then(|| {
            format!(
                "{} is still in {}: {}. The server saw no use of this symbol there; `grep` shows them.",
                quoted(name),
                counted(places.len(), "file"),
                listed(&places)
            )
        });
        let ignored = "Ignored files were not searched for the old name; `grep` can, with `include_ignored`.";
        Ok(left.into_iter().chain(omissions.has_ignored.then(|| ignored.to_owned())).collect())
    }

    /// Asked at a use of an imported name, tsserver only gives the import an alias. What was meant is the symbol itself.
    fn rename_at_declaration(
        &self,
        question: &mut Question<'_>,
        position: Position,
        answer: &Edits,
        new_name: &str,
    ) -> Result<Option<Files>> {
        let name = question.source.word_at(position);
        if !answer.values().flatten().any(|edit| edit.text == format!("{name} as {new_name}")) {
            return Ok(None);
        }
        let Some(declaration) = question.definitions_at(position)?.into_iter().next() else { return Ok(None) };
        let Some(path) = path_of(&declaration.uri) else { return Ok(None) };
        let Disclosure::Text(_, source) = self.disclose(&path) else { return Ok(None) };
        let source = question.session.recount(source);
        if is_installed(&path) && !is_installed(question.path) {
            return Ok(None);
        }
        if source.word_at(declaration.position) != name {
            return Ok(None);
        }
        question.session.open(question.server, &path, source.clone());
        let mut there = Question { session: question.session, path: &path, source: &source, ..*question };
        let answer = there.rename_at(declaration.position, new_name)?;
        // A package's own names cannot be renamed, and then the alias is all that can be done.
        (!answer.is_empty())
            .then(|| self.confirm_rename(&mut there, declaration.position, answer, new_name))
            .transpose()
    }

    /// A server may have read a file from the disk earlier, or in another encoding, and its positions would then cut
    /// the wrong characters. So it is asked again until it has had the text of every file that it changes from us.
    fn confirm_rename(
        &self,
        question: &mut Question<'_>,
        position: Position,
        mut answer: Edits,
        new_name: &str,
    ) -> Result<Files> {
        for _ in 0..MAX_ROUNDS {
            let mut files = Files::new();
            let mut is_sound = true;
            for (uri, edits) in answer {
                let path = path_of(&uri).ok_or_else(|| unusable(&format!("{uri}, which is not a file")))?;
                let target = self.locate_writable(&path.to_string_lossy())?;
                if is_installed(&target.real) && !is_installed(question.path) {
                    return Err(unusable(&format!("{}, which belongs to an installed package", target.shown)));
                }
                let source = question.session.recount(self.source(&target)?);
                // The position may now be that of another symbol.
                if path == question.path && *source != *question.source {
                    return Err(unsettled());
                }
                is_sound &= question.session.source(&path).is_some_and(|known| known == source);
                question.session.open(question.server, &path, source.clone());
                FileEdits { target, source, edits }.add_to(&mut files)?;
            }
            if is_sound && !files.is_empty() {
                return Ok(files);
            }
            answer = question.rename_at(position, new_name)?;
        }
        Err(unsettled())
    }
}

fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}

fn unusable(what: &str) -> Error {
    Error::new(
        ErrorCode::Unsupported,
        format!("The language server would change {what}"),
        "Make the change with `edit`",
    )
}

fn unsettled() -> Error {
    Error::new(
        ErrorCode::Conflict,
        "The files changed while the rename was worked out, so nothing was renamed",
        "Try again",
    )
}
