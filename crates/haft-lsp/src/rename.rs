//! Has a server work out a rename, and makes sure that its edits fit the files. The caller makes the change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use gen_lsp_types::{Position, TextEdit};
use haft_base::text::{Document, Splice};
use haft_base::{Error, ErrorCode, Result, counted, listed, quoted};
use haft_edit::Target;
use tracing::debug;

use crate::project::is_in_installed_package;
use crate::protocol::answers::{EditsByUri, are_disjoint, sort_edits};
use crate::protocol::uri_to_path;
use crate::session::Symlinks;
use crate::{ContentFilter, DocumentQuery, FileQuery, FileVisibility, LanguageClient, SourceText, SymbolLocator};

/// How often the server's answer is checked. Opening the files of one answer can bring up other files in the next.
const MAX_ROUNDS: usize = 4;

/// A rename that has been worked out, and not yet made.
pub struct RenamePlan {
    /// Each file once, in the order of the real paths.
    pub files: Vec<FileEdits>,
    /// Sentences for the model on where the old name may be left.
    pub notes: Vec<String>,
}

/// The edits of one file, with the exact text that the server worked them out from.
pub struct FileEdits {
    /// The file. The policy allows changing it.
    pub target: Target,
    source: Arc<SourceText>,
    /// In order, and none overlaps another.
    edits: Vec<TextEdit>,
}

type EditsByRealPath = BTreeMap<PathBuf, FileEdits>;

impl FileEdits {
    /// The number of places that change.
    pub fn edit_count(&self) -> usize {
        self.edits.len()
    }

    /// The file's new bytes. `current` is what it holds now, or `None` if it is gone. Fails with `conflict` if that is
    /// not the text that the server saw.
    pub fn apply(&self, current: Option<&[u8]>) -> Result<Vec<u8>> {
        let Some(document) = current.and_then(Document::decode) else { return Err(files_changed()) };
        if SourceText::new(document.text(), &self.target.real) != *self.source {
            return Err(files_changed());
        }
        let to_splice = |edit: &TextEdit| Splice {
            range: self.source.offset(edit.range.start)..self.source.offset(edit.range.end),
            text: edit.new_text.clone().into(),
        };
        document.apply(&self.edits.iter().map(to_splice).collect::<Vec<_>>())
    }

    /// Links can bring up one file under several paths. Its edits are then joined.
    fn merge_into(mut self, files: &mut EditsByRealPath) -> Result<()> {
        if let Some(earlier) = files.remove(&self.target.real) {
            if earlier.source != self.source {
                return Err(files_changed());
            }
            self.edits.extend(earlier.edits);
            sort_edits(&mut self.edits);
            if !are_disjoint(&self.edits) {
                return Err(unusable_edit(&format!("{} in two ways, under two names", self.target.shown)));
            }
        }
        files.insert(self.target.real.clone(), self);
        Ok(())
    }

    /// Whether an edit covers the offset, or inserts text right at it.
    fn touches(&self, offset: usize) -> bool {
        let position = self.source.position(offset);
        let started_count = self.edits.partition_point(|edit| edit.range.start <= position);
        self.edits[..started_count].last().is_some_and(|edit| position <= edit.range.end)
    }

    /// Servers differ on what ends a line, and one that counts differently than expected would cut the wrong
    /// characters. So in a file with stray line breaks, every edit must be on the old name.
    fn ensure_edits_are_on_name(&self, name: &str) -> Result<()> {
        let is_on_name = |TextEdit { range, .. }: &TextEdit| {
            range.start.line == range.end.line && self.source.word_at(range.end) == name
        };
        if self.source.has_stray_line_breaks() && !self.edits.iter().all(is_on_name) {
            let what = format!("more than the name in {}, which has a stray line break", self.target.shown);
            return Err(unusable_edit(&what));
        }
        Ok(())
    }
}

impl LanguageClient<'_> {
    /// Works out the edits that rename the symbol that `locator` names in `file`. Nothing is written.
    pub fn plan_rename(&self, file: &Target, locator: &SymbolLocator<'_>, new_name: &str) -> Result<RenamePlan> {
        let server = self.server_for(&file.real)?;
        let (old_name, files, mut notes) = self.with_document(&server, file, |query| {
            let links = query.session.symlinks(self.project.fs);
            let notes = self.open_files_with_name(query, locator, &links)?;
            let (position, answer) = rename_only_symbol(query, locator, new_name)?;
            let mut files = match self.rename_at_declaration(query, position, &answer, new_name)? {
                Some(files) => files,
                None => self.confirm_edits(query, position, answer, new_name)?,
            };
            self.rename_behind_links(query, position, new_name, &links, &mut files)?;
            let old_name = query.source.word_at(position);
            for file in files.values() {
                file.ensure_edits_are_on_name(old_name)?;
            }
            Ok((old_name.to_owned(), files, notes))
        })?;
        notes.extend(self.notes_on_leftovers(&old_name, &files)?);
        Ok(RenamePlan { files: files.into_values().collect(), notes })
    }

    /// Asked at a use of an imported name, tsserver only gives the import an alias. The model meant the symbol itself,
    /// so this asks again at the declaration. `None` means that `answer` stands.
    fn rename_at_declaration(
        &self,
        query: &mut DocumentQuery<'_>,
        position: Position,
        answer: &EditsByUri,
        new_name: &str,
    ) -> Result<Option<EditsByRealPath>> {
        let name = query.source.word_at(position);
        let alias = format!("{name} as {new_name}");
        if !answer.values().flatten().any(|edit| edit.new_text == alias) {
            return Ok(None);
        }
        let Some(declaration) = query.definitions_at(position)?.into_iter().next() else { return Ok(None) };
        let Some(path) = uri_to_path(&declaration.uri) else { return Ok(None) };
        let FileVisibility::Readable { source, .. } = self.project.visibility(&path) else { return Ok(None) };
        let source = query.session.with_own_line_breaks(source);
        if is_in_installed_package(&path) && !is_in_installed_package(query.path) {
            return Ok(None);
        }
        if source.word_at(declaration.position) != name {
            return Ok(None);
        }
        let mut declaration_query = query.open_other(&path, &source);
        let answer = declaration_query.rename_at(declaration.position, new_name)?;
        // A server does not rename a package's own names. Then the alias is all that can be done.
        if answer.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.confirm_edits(&mut declaration_query, declaration.position, answer, new_name)?))
    }

    /// Adds the edits for the files that import the declaration through a link.
    fn rename_behind_links(
        &self,
        query: &mut DocumentQuery<'_>,
        position: Position,
        new_name: &str,
        links: &Symlinks,
        files: &mut EditsByRealPath,
    ) -> Result<()> {
        for declaration in self.linked_declarations(query, &[position], links)? {
            let offset = declaration.source.offset(declaration.position);
            // If the declaration keeps its name, the rename only gives an import an alias.
            if !files.get(&declaration.real).is_some_and(|file| file.touches(offset)) {
                continue;
            }
            let mut linked_query = query.open_other(&declaration.path, &declaration.source);
            let answer = linked_query.rename_at(declaration.position, new_name)?;
            if answer.is_empty() {
                continue;
            }
            for file in self.confirm_edits(&mut linked_query, declaration.position, answer, new_name)?.into_values() {
                file.merge_into(files)?;
            }
        }
        Ok(())
    }

    /// A server may have read a file from the disk earlier, or in another encoding, and its positions would then cut
    /// the wrong characters. So it is asked again until the client has sent it the text of every file that it changes.
    fn confirm_edits(
        &self,
        query: &mut DocumentQuery<'_>,
        position: Position,
        mut answer: EditsByUri,
        new_name: &str,
    ) -> Result<EditsByRealPath> {
        for round in 1..=MAX_ROUNDS {
            let mut files = EditsByRealPath::new();
            let mut had_every_text = true;
            for (uri, edits) in answer {
                let path = uri_to_path(&uri).ok_or_else(|| unusable_edit(&format!("{uri}, which is not a file")))?;
                let target = self.project.files.locate_writable(&path)?;
                if is_in_installed_package(&target.real) && !is_in_installed_package(query.path) {
                    return Err(unusable_edit(&format!("{}, which belongs to an installed package", target.shown)));
                }
                let source = query.session.with_own_line_breaks(self.project.read_source(&target)?);
                // If the asked file has changed, `position` may now be on another symbol.
                if path == query.path && *source != *query.source {
                    return Err(files_changed());
                }
                had_every_text &= query.session.open_source(&path).is_some_and(|sent| sent == source);
                query.session.open(query.server, &path, source.clone());
                FileEdits { target, source, edits }.merge_into(&mut files)?;
            }
            if had_every_text && !files.is_empty() {
                return Ok(files);
            }
            debug!(round, files = files.len(), "asking for a rename again, now that its files are open");
            answer = query.rename_at(position, new_name)?;
        }
        Err(files_changed())
    }

    /// No server sees every use: one may be in a template, a string or untyped code. So the text is searched too.
    fn notes_on_leftovers(&self, old_name: &str, files: &EditsByRealPath) -> Result<Vec<String>> {
        if old_name.is_empty() {
            return Ok(Vec::new());
        }
        let mut places = Vec::new();
        for file in files.values() {
            let mut offsets = file.source.find_word(old_name, file.source.whole_range());
            if let Some(first) = offsets.find(|offset| !file.touches(*offset)) {
                places.push(format!("{}:{}", file.target.shown, file.source.line_index_at(first) + 1));
            }
        }
        let words = [old_name];
        let with_name = FileQuery { content: ContentFilter::AnyWord(&words), ..FileQuery::all_files(None) };
        let found = self.project.files.find(&with_name)?;
        let unchanged: BTreeSet<_> = found.files.iter().filter(|real| !files.contains_key(*real)).collect();
        places.extend(unchanged.into_iter().map(|real| self.project.files.display_path(real)));

        let mut notes = Vec::new();
        if !places.is_empty() {
            notes.push(format!(
                "{} is still in {}: {}. The server saw no use of this symbol there; `grep` shows them.",
                quoted(old_name),
                counted(places.len(), "file"),
                listed(&places)
            ));
        }
        if found.has_ignored {
            notes.push("Ignored files were not searched for the old name; `grep` can, with `include_ignored`.".into());
        }
        Ok(notes)
    }
}

/// The position of the one symbol that `locator` can mean, and the edits that rename it.
fn rename_only_symbol(
    query: &mut DocumentQuery<'_>,
    locator: &SymbolLocator<'_>,
    new_name: &str,
) -> Result<(Position, EditsByUri)> {
    let mut renames: Vec<(Position, EditsByUri)> = Vec::new();
    let mut refusal = Error::new(ErrorCode::NoMatch, "Nothing there can be renamed", "Check `line` and `symbol`");
    for position in query.positions(locator)? {
        match query.rename_at(position, new_name) {
            Ok(edits) if edits.is_empty() || renames.iter().any(|(_, known)| *known == edits) => {}
            Ok(edits) => renames.push((position, edits)),
            Err(error) if error.code == ErrorCode::InvalidInput => refusal = error,
            Err(error) => return Err(error),
        }
    }
    if renames.len() > 1 {
        let places = renames.iter().map(|(position, _)| {
            let (line, column) = query.source.line_and_column(*position);
            format!("{line}:{column}")
        });
        let cause = format!("Different symbols have that name, at {}", listed(places));
        return Err(Error::new(
            ErrorCode::Ambiguous,
            cause,
            "Give the `line` and `character` of the one that is meant",
        ));
    }
    renames.pop().ok_or(refusal)
}

fn unusable_edit(what: &str) -> Error {
    let cause = format!("The language server would change {what}");
    Error::new(ErrorCode::Unsupported, cause, "Make the change with `edit`")
}

fn files_changed() -> Error {
    let cause = "The files changed while the rename was worked out, so nothing was renamed";
    Error::new(ErrorCode::Conflict, cause, "Try again")
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::path::Path;

    use super::*;

    /// Edits that put `new` at ranges of the first line.
    fn file_edits(text: &str, ranges: &[Range<u32>]) -> FileEdits {
        let edit = |range: &Range<u32>| TextEdit {
            range: gen_lsp_types::Range { start: Position::new(0, range.start), end: Position::new(0, range.end) },
            new_text: "new".into(),
        };
        FileEdits {
            target: Target { real: "a.x".into(), shown: "a.x".into() },
            source: SourceText::decode(text.as_bytes(), Path::new("a.x")).unwrap(),
            edits: ranges.iter().map(edit).collect(),
        }
    }

    #[test]
    fn edits_count_in_utf16_and_keep_the_line_endings() {
        let text = "😀 old old\r\nold\r\n";
        let bytes = file_edits(text, &[3..6, 7..10]).apply(Some(text.as_bytes())).unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), "😀 new new\r\nold\r\n");
    }

    #[test]
    fn edits_are_refused_for_a_file_that_has_changed_or_is_gone() {
        let edits = file_edits("old two", &[0..3, 4..7]);
        assert_eq!(edits.apply(Some(b"two old")).unwrap_err().code, ErrorCode::Conflict);
        assert_eq!(edits.apply(None).unwrap_err().code, ErrorCode::Conflict);
    }

    #[test]
    fn edits_under_two_paths_are_joined_unless_they_overlap() {
        let text = "old old old";
        let mut files = EditsByRealPath::new();
        file_edits(text, &[4..7, 8..11]).merge_into(&mut files).unwrap();
        file_edits(text, &[0..3, 4..7]).merge_into(&mut files).unwrap();
        assert_eq!(files[Path::new("a.x")].apply(Some(text.as_bytes())).unwrap(), b"new new new");
        let overlap = file_edits(text, &[1..2, 8..11]).merge_into(&mut files).unwrap_err();
        assert_eq!(overlap.cause, "The language server would change a.x in two ways, under two names");
    }
}
