//! The `rename` operation. `haft-lsp` works out the edits, and they are made here like any other change.

use haft_base::{Error, Result, counted, listed};
use haft_lsp::{FileEdits, RenamePlan};

use super::{Data, LspCall, required};
use crate::tool::Output;
use crate::workspace::{ChangePipeline, ChangeReport};

impl LspCall<'_> {
    pub(super) fn rename(&self) -> Result<Output<Data>> {
        let new_name = required("new_name", &self.input.new_name)?;
        if new_name.contains(char::is_whitespace) {
            return Err(Error::invalid_input("`new_name` holds white space", "Give the name alone"));
        }
        let file = self.file()?;
        let RenamePlan { files, mut notes } = self.client.plan_rename(&file, &self.locator, new_name)?;
        if !self.context.policy.deny_read.is_empty() {
            notes.push("Files under denyRead were not seen, and keep the old name.".into());
        }
        let ChangeReport { summary, notes: change_notes } = self.apply(&files)?;

        let changed_paths: Vec<_> = summary.files.into_iter().map(|file| file.path).collect();
        let text = if changed_paths.is_empty() {
            "Nothing changed: that is its name already.".to_owned()
        } else {
            let rename_notes: String = notes.iter().map(|note| self.context.messages.note(note)).collect();
            format!(
                "Renamed {} in {}: {}.{rename_notes}{change_notes}",
                counted(files.iter().map(FileEdits::edit_count).sum(), "place"),
                counted(changed_paths.len(), "file"),
                listed(&changed_paths)
            )
        };
        Ok(Output::new(text, Data { files: Some(changed_paths), diff: Some(summary.diff), ..Data::default() }))
    }

    /// The model need not have read the files, because the server chose the edits.
    fn apply(&self, files: &[FileEdits]) -> Result<ChangeReport> {
        let targets: Vec<_> = files.iter().map(|file| &file.target).collect();
        let mut pipeline = ChangePipeline::begin(self.context, &targets)?;
        for file in files {
            let current = pipeline.bytes_without_read_check(&file.target);
            let renamed = file.apply(current.as_deref().map(Vec::as_slice))?;
            pipeline.update(&file.target, renamed)?;
        }
        pipeline.finish()
    }
}
