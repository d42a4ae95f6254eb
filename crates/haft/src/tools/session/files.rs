use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Access, Call, Order, Pipeline, Workspace};
use haft_base::{Error, ErrorCode, Result};
use haft_fs::{Content, Kind, Metadata};

/// What one `read` gives of a file on this machine.
const PIECE_BYTES: usize = 4 << 20;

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
    const ORDER: Order = Order::Reads;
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

    fn run(call: &Call<'_>, _: &NoOptions, input: Input) -> Result<Output<Value>> {
        let data = match if Self::is_read_only(&input) { look(call, &input) } else { change(call, &input) } {
            Err(error) if error.code == ErrorCode::NotFound && input.action != Action::Write => Value::Null,
            data => data?,
        };
        Ok(Output::new(String::new(), data))
    }
}

fn type_of(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "file",
        Kind::Folder => "directory",
        Kind::Link => "symlink",
        Kind::Special => "other",
    }
}

fn look(call: &Call<'_>, input: &Input) -> Result<Value> {
    let (target, Metadata { kind, size, .. }) = call.locate_readable(&input.path)?;
    let failed = |error| Error::io(&error, &target.shown);
    match input.action {
        Action::Stat => Ok(json!({ "type": type_of(kind), "size": size })),
        Action::List if kind != Kind::Folder => {
            Err(Error::invalid_input(format!("{} is no folder", target.shown), "Name a folder"))
        }
        Action::List => {
            let entries = call.fs.open_folder(&target.real).and_then(|folder| folder.entries()).map_err(failed)?;
            let shown = entries.iter().filter(|entry| call.policy.shows(&target.real.join(&entry.name), entry.kind));
            Ok(shown
                .map(|entry| json!({ "name": entry.name.to_string_lossy(), "type": type_of(entry.kind) }))
                .collect())
        }
        _ => {
            let (file, size) = call.open_file(&target, kind)?;
            let rest = size.saturating_sub(input.offset) as usize + 1;
            // Another back end has sent all of the file by now.
            let length = if call.fs.is_distant() { rest } else { rest.clamp(4096, PIECE_BYTES) };
            let bytes = file.read_range(input.offset, length).map_err(failed)?;
            let Metadata { identity, .. } = file.metadata().map_err(failed)?;
            let next = (bytes.len() == length).then_some(input.offset + length as u64);
            Ok(json!({ "content": STANDARD.encode(bytes), "next": next, "identity": format!("{identity:?}") }))
        }
    }
}

/// The model has not seen the change, so what it has read of the file becomes stale.
fn change(call: &Call<'_>, input: &Input) -> Result<Value> {
    let is_write = input.action == Action::Write;
    let target = if is_write { call.locate_writable(&input.path)? } else { call.locate_removable(&input.path)? };
    let mut pipeline = Pipeline::begin(call, &[&target])?;
    let present = pipeline.content(&target).cloned();
    if present.is_some() {
        call.ensure_not_denied(&target, Access::Write)?;
    }
    let bytes =
        STANDARD.decode(&input.content).map_err(|_| Error::invalid_input("The content is no base64", "Send bytes"))?;
    let wanted =
        is_write.then(|| Content::File { bytes: bytes.into(), mode: present.as_ref().and_then(Content::mode) });
    pipeline.impose(&target, wanted);
    pipeline.finish().map(|_| present.is_some().into())
}
