//! Has a language server work out a rename, and makes it through the pipeline.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Call, Disclosure, Pipeline, Report};
use crate::base::{Error, ErrorCode, Result};
use crate::edit::Target;
use crate::lsp::answers::TextEdit;
use crate::lsp::{Aim, Edits, Position, Question, Servers, Source, path_of};
use crate::text::{Document, Splice};

/// Opening the files of one answer can bring up others in the next.
const MAX_ROUNDS: usize = 4;

/// Edits, with the very text that the server worked them out from.
struct FileEdits {
    target: Target,
    source: Arc<Source>,
    edits: Vec<TextEdit>,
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
        let (note, files) = self.question(&self.server_for(servers, &file.real)?, file, |question| {
            let note = self.open_users(servers, question, aim)?;
            let (position, answer) = question.rename(aim, new_name)?;
            let files = match self.rename_at_declaration(question, position, &answer, new_name)? {
                Some(files) => files,
                None => self.confirm_rename(question, position, answer, new_name)?,
            };
            Ok((note, files))
        })?;
        let mut pipeline = Pipeline::begin(self, &files.iter().map(|file| &file.target).collect::<Vec<_>>())?;
        for FileEdits { target, source, edits } in &files {
            let bytes = pipeline.existing_unread(target).ok_or_else(unsettled)?;
            let document = Document::decode(&bytes).filter(|document| Source::new(document.text()) == **source);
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
        if !self.policy.deny_read.is_empty() {
            report.notes.push_str("\n[Files under denyRead were not seen, and keep the old name.]");
        }
        report.notes.extend(note.map(|note| format!("\n[{note}]")));
        Ok((report, files.iter().map(|file| file.edits.len()).sum()))
    }

    /// Asked at a use of an imported name, tsserver only gives the import an alias. What was meant is the symbol itself.
    fn rename_at_declaration(
        &self,
        question: &mut Question<'_>,
        position: Position,
        answer: &Edits,
        new_name: &str,
    ) -> Result<Option<Vec<FileEdits>>> {
        let name = question.source.word_at(position);
        if !answer.values().flatten().any(|edit| edit.text == format!("{name} as {new_name}")) {
            return Ok(None);
        }
        let Some(declaration) = question.definitions_at(position)?.into_iter().next() else { return Ok(None) };
        let Some(path) = path_of(&declaration.uri) else { return Ok(None) };
        let Disclosure::Text(_, source) = self.disclose(&path) else { return Ok(None) };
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
    ) -> Result<Vec<FileEdits>> {
        for _ in 0..MAX_ROUNDS {
            let mut files = BTreeMap::<PathBuf, FileEdits>::new();
            let mut is_sound = true;
            for (uri, edits) in answer {
                let path = path_of(&uri).ok_or_else(|| unusable(&format!("{uri}, which is not a file")))?;
                let target = self.locate_writable(&path.to_string_lossy())?;
                if is_installed(&target.real) && !is_installed(question.path) {
                    return Err(unusable(&format!("{}, which belongs to an installed package", target.shown)));
                }
                let source = self.source(&target)?;
                // The position may now be that of another symbol.
                if path == question.path && *source != *question.source {
                    return Err(unsettled());
                }
                is_sound &= question.session.source(&path).is_some_and(|known| known == source);
                question.session.open(question.server, &path, source.clone());
                if files.get(&target.real).is_some_and(|earlier| earlier.edits != edits) {
                    return Err(unusable(&format!("{} in two ways, under two names", target.shown)));
                }
                files.insert(target.real.clone(), FileEdits { target, source, edits });
            }
            if is_sound && !files.is_empty() {
                return Ok(files.into_values().collect());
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
