//! The operations that look up symbols, and their raw forms.

use std::collections::BTreeSet;

use haft_base::{Error, ErrorCode, Result};
use haft_fs::EntryKind;
use haft_lsp::{RawRequest, Relation, SearchResult};

use super::results::{ResultWriter, with_line_breaks_of};
use super::{Data, LspCall, Operation, required};
use crate::tool::Output;

impl LspCall<'_> {
    /// `if_none` is the text of a result with no locations.
    pub(super) fn related(&self, relation: Relation, if_none: &str) -> Result<Output<Data>> {
        let (server, file) = self.server_and_file()?;
        self.client.with_document(&server, &file, |query| {
            let SearchResult { mut locations, notes } = if relation.searches_project() {
                self.client.find_uses(query, &self.locator, relation)?
            } else {
                SearchResult { locations: query.related(&self.locator, relation)?, notes: Vec::new() }
            };
            locations.sort();
            let mut writer = ResultWriter::for_answer(self, query.session, locations.len())?;
            writer.notes.extend(notes);
            if relation.searches_project() {
                self.client.remove_foreign(&mut locations);
            }
            Ok(writer.locations(with_line_breaks_of(query.session, locations), if_none))
        })
    }

    pub(super) fn hover(&self) -> Result<Output<Data>> {
        let (server, file) = self.server_and_file()?;
        self.client.with_document(&server, &file, |query| {
            let markdown = query.hover(&self.locator)?;
            Ok(ResultWriter::for_answer(self, query.session, markdown.len())?.hover(markdown))
        })
    }

    pub(super) fn document_symbols(&self) -> Result<Output<Data>> {
        let (server, file) = self.server_and_file()?;
        self.client.with_document(&server, &file, |query| {
            let mut locations = query.document_symbols()?;
            locations.sort();
            let writer = ResultWriter::for_answer(self, query.session, locations.len())?;
            Ok(writer.locations(with_line_breaks_of(query.session, locations), "The file declares nothing."))
        })
    }

    /// Asks the server of `file_path`, or for a folder every server that has files in it.
    pub(super) fn workspace_symbols(&self) -> Result<Output<Data>> {
        // Models often put the name into `symbol`.
        let text = match required("symbol", &self.input.symbol) {
            Ok(symbol) => required("query", &self.input.query).unwrap_or(symbol),
            Err(_) => required("query", &self.input.query)?,
        };
        let path = self.input.file_path.as_deref();
        let (entry_files, folder) = match self.context.paths().locate_root(path)? {
            (file, EntryKind::File) => (vec![(self.client.server_for(&file.real)?, file)], None),
            _ => (self.client.entry_files(path, text)?, path),
        };
        let mut writer = ResultWriter::new(self);
        let mut found = Vec::new();
        let mut failures = Vec::new();
        for (server, file) in &entry_files {
            let outcome = self.client.with_document(server, file, |query| {
                let SearchResult { mut locations, notes } = self.client.find_symbols(query, folder, text)?;
                self.client.remove_foreign(&mut locations);
                let mut all_notes = ResultWriter::for_answer(self, query.session, locations.len())?.notes;
                all_notes.extend(notes);
                Ok((with_line_breaks_of(query.session, locations), all_notes))
            });
            match outcome {
                Ok((locations, notes)) => {
                    found.extend(locations);
                    writer.notes.extend(notes);
                }
                Err(error) => failures.push(error),
            }
        }
        if failures.len() == entry_files.len() {
            return Err(failures.pop().unwrap_or_else(|| {
                let cause = "No file here has a language server that is set up and installed";
                Error::new(ErrorCode::Unavailable, cause, "Give a `file_path` to learn why, or use `grep`")
            }));
        }
        self.context.cancel.check()?;
        writer.notes.extend(failures.iter().map(|error| format!("One language is missing. {}.", error.cause)));
        // Several projects, or several servers, can know the same file.
        let mut seen = BTreeSet::new();
        found.retain(|(location, _)| seen.insert(location.clone()));
        // Exact matches come first.
        found.sort_by_key(|(location, _)| location.symbol_name() != Some(text));
        Ok(writer.locations(found, "No symbol matches."))
    }

    /// The call as a request for the server's own JSON. `None` for the operations that have no such form.
    pub(super) fn as_raw_request(&self) -> Option<RawRequest<'_>> {
        let related = |relation| RawRequest::Related(relation, self.locator);
        Some(match self.input.operation {
            Operation::GoToDefinition => related(Relation::Definition),
            Operation::FindReferences => related(Relation::References),
            Operation::GoToImplementation => related(Relation::Implementation),
            Operation::PrepareCallHierarchy => related(Relation::Callable),
            Operation::IncomingCalls => related(Relation::Callers),
            Operation::OutgoingCalls => related(Relation::Callees),
            Operation::Hover => RawRequest::Hover(self.locator),
            Operation::DocumentSymbol => RawRequest::DocumentSymbols,
            Operation::WorkspaceSymbol => RawRequest::WorkspaceSymbols(self.input.query.as_deref().unwrap_or_default()),
            Operation::Diagnostics | Operation::Rename => return None,
        })
    }

    pub(super) fn raw(&self, request: RawRequest<'_>) -> Result<Output<Data>> {
        let (server, file) = self.server_and_file()?;
        let answer = self.client.raw_answer(&server, &file, request)?;
        Ok(Output::new(format!("{answer:#}"), Data { answer: Some(answer), ..Data::default() }))
    }
}
