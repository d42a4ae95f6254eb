//! `memory`: keeps notes between conversations, one file for each key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::Rows;
use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, StoreAccess, ToolContext, Workspace};
use haft_base::text::clip;
use haft_base::{Error, Result, byte_size, quoted};
use haft_edit::Target;

pub struct Memory;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    action: Action,
    /// A short name, such as user-prefs. For list, the start of the keys to show.
    key: Option<String>,
    /// For write. It replaces what the key held.
    content: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Action {
    Read,
    Write,
    List,
    Delete,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// The folder of the entries. Default: `.haft/memory` in the working folder.
    memory_dir: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Data {
    /// Absent for list.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// For read and write: all of the entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    /// For list.
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Vec<String>>,
}

impl Tool for Memory {
    const NAME: &'static str = "memory";
    const LABEL: &'static str = "Memory";
    const ORDER: CallOrder = CallOrder::Changes;
    const HAS_PREVIEW: bool = false;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Keep notes that outlast this conversation, each under a key. List the keys before you start, and write what will be worth knowing later.".into()
    }

    fn activity(input: &Input) -> String {
        let key = input.key.as_deref().unwrap_or_default();
        match input.action {
            Action::Read => format!("Recalling {key}"),
            Action::Write => format!("Remembering {key}"),
            Action::List => "Listing memories".into(),
            Action::Delete => format!("Forgetting {key}"),
        }
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn is_read_only(input: &Input) -> bool {
        matches!(input.action, Action::Read | Action::List)
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let access = if Self::is_read_only(&input) { StoreAccess::Read } else { StoreAccess::Write };
        let folder = context.stores().locate(options.memory_dir.as_deref(), ".haft/memory", access)?;
        let memory = haft_store::memory::MemoryFolder {
            state_file: context.stores().state_file(context.limits.max_memory_bytes),
            folder,
        };
        if input.action == Action::List {
            return list(context, &memory, input.key.as_deref().unwrap_or_default());
        }
        let key = input.key.ok_or_else(|| Error::invalid_input("`key` is missing", "Give one, or list the keys"))?;
        let file = memory.file(&key)?;
        context.stores().ensure_not_denied(&file, access)?;
        let (text, content) = match input.action {
            Action::Write => {
                let content = input
                    .content
                    .ok_or_else(|| Error::invalid_input("`content` is missing", "Give the text to keep"))?;
                let verb = if memory.write(&key, &content)? { "Saved" } else { "Replaced" };
                (format!("{verb} the memory {}.", quoted(&key)), Some(content))
            }
            Action::Delete => {
                memory.delete(&key)?;
                (format!("Deleted the memory {}.", quoted(&key)), None)
            }
            // `List` was handled above.
            Action::Read | Action::List => {
                let content = memory.read(&key)?;
                (entry_text(context, &content, &file), Some(content))
            }
        };
        Ok(Output::new(text, Data { key: Some(key), content, keys: None }))
    }
}

fn list(
    context: &ToolContext<'_>,
    memory: &haft_store::memory::MemoryFolder<'_>,
    prefix: &str,
) -> Result<Output<Data>> {
    let is_readable = |key: &String| {
        memory.file(key).and_then(|file| context.stores().ensure_not_denied(&file, StoreAccess::Read)).is_ok()
    };
    let keys: Vec<_> = memory.keys()?.into_iter().filter(|key| key.starts_with(prefix)).filter(is_readable).collect();
    let rows = Rows::new(context).fill(&keys);
    let more = (rows.count < keys.len())
        .then(|| format!("The first {} of {}. Give the start of a `key` to see others.", rows.count, keys.len()));
    let if_none =
        if prefix.is_empty() { "There are no memories." } else { "No key starts so. List them with no `key`." };
    Ok(Output::new(rows.finish(if_none, more), Data { keys: Some(keys), ..Data::default() }))
}

/// The entry as the model is shown it, cut to the size limit.
fn entry_text(context: &ToolContext<'_>, content: &str, file: &Target) -> String {
    let cap = context.limits.max_text_bytes;
    if content.len() <= cap {
        return if content.is_empty() { "[The memory is empty.]" } else { content }.into();
    }
    let next = if context.policy.can_read(&file.real) {
        format!("Call `read` on {} for the rest", quoted(&file.shown))
    } else {
        "Ask the user for the rest, and keep entries shorter".into()
    };
    let note = format!("The start of {}. {next}.", byte_size(content.len() as u64));
    let note = format!("\n{}", context.messages.note(&note));
    clip(content, cap.saturating_sub(note.len())).to_owned() + &note
}
