//! The file operations of `sandboxSession()`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ChangePipeline, StoreAccess, ToolContext, Workspace};
use haft_base::{Error, ErrorCode, Result};
use haft_fs::{Content, EntryKind, Metadata};

/// The most that one read returns of a file on this machine.
const MAX_CHUNK_BYTES: usize = 4 << 20;

pub struct SessionFiles;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    action: Action,
    path: String,
    #[serde(default)]
    offset: u64,
    /// In base64.
    #[serde(default)]
    content: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Stat,
    List,
    Read,
    Write,
    Delete,
}

impl Tool for SessionFiles {
    const NAME: &'static str = "sandbox";
    const LABEL: &'static str = "Use a file";
    const ORDER: CallOrder = CallOrder::Reads;
    const HAS_PREVIEW: bool = true;
    type Input = Input;
    type Data = Value;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        Self::LABEL.into()
    }

    fn activity(_: &Input) -> String {
        Self::LABEL.into()
    }

    fn is_read_only(input: &Input) -> bool {
        !matches!(input.action, Action::Write | Action::Delete)
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<Value>> {
        let result = if Self::is_read_only(&input) { inspect(context, &input) } else { change(context, &input) };
        let data = match result {
            Err(error) if error.code == ErrorCode::NotFound && input.action != Action::Write => Value::Null,
            data => data?,
        };
        Ok(Output::new(String::new(), data))
    }
}

fn type_name(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::File => "file",
        EntryKind::Folder => "directory",
        EntryKind::Link => "symlink",
        EntryKind::Special => "other",
    }
}

/// Runs one of the actions that change nothing.
fn inspect(context: &ToolContext<'_>, input: &Input) -> Result<Value> {
    let (target, Metadata { kind, size, .. }) = context.paths().locate_readable(&input.path)?;
    let io_error = |error| Error::io(&error, &target.shown);
    match input.action {
        Action::Stat => Ok(json!({ "type": type_name(kind), "size": size })),
        Action::List if kind != EntryKind::Folder => {
            Err(Error::invalid_input(format!("{} is no folder", target.shown), "Name a folder"))
        }
        Action::List => {
            let entries = context.fs.open_folder(&target.real).and_then(|folder| folder.entries()).map_err(io_error)?;
            let shown = entries.iter().filter(|entry| context.policy.shows(&target.real.join(&entry.name), entry.kind));
            Ok(shown
                .map(|entry| json!({ "name": entry.name.to_string_lossy(), "type": type_name(entry.kind) }))
                .collect())
        }
        _ => {
            let (file, size) = context.paths().open_file(&target, kind)?;
            // Asking for one byte too many shows whether the file ends here.
            let rest = size.saturating_sub(input.offset) as usize + 1;
            // Another back end has sent all of the file by now.
            let length = if context.fs.is_remote() { rest } else { rest.clamp(4096, MAX_CHUNK_BYTES) };
            let bytes = file.read_range(input.offset, length).map_err(io_error)?;
            let Metadata { identity, .. } = file.metadata().map_err(io_error)?;
            let next = (bytes.len() == length).then_some(input.offset + length as u64);
            Ok(json!({ "content": STANDARD.encode(bytes), "next": next, "identity": format!("{identity:?}") }))
        }
    }
}

/// Writes or deletes a file, and returns whether it existed.
///
/// The model has not seen the change, so what it has read of the file becomes stale.
fn change(context: &ToolContext<'_>, input: &Input) -> Result<Value> {
    let is_write = input.action == Action::Write;
    let target = if is_write {
        context.paths().locate_writable(&input.path)?
    } else {
        context.paths().locate_removable(&input.path)?
    };
    let mut pipeline = ChangePipeline::begin(context, &[&target])?;
    let existing = pipeline.content(&target).cloned();
    if existing.is_some() {
        context.stores().ensure_not_denied(&target, StoreAccess::Write)?;
    }
    let bytes =
        STANDARD.decode(&input.content).map_err(|_| Error::invalid_input("The content is no base64", "Send bytes"))?;
    let new_content =
        is_write.then(|| Content::File { bytes: bytes.into(), mode: existing.as_ref().and_then(Content::mode) });
    pipeline.set_by_program(&target, new_content);
    pipeline.finish()?;
    Ok(Value::Bool(existing.is_some()))
}
