//! `ls`: lists a folder.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::{Rows, entry_row};
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Result, counted};
use haft_fs::EntryKind;
use haft_search::list::{ListEntry, Listing};

pub struct Ls;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Default: the working folder.
    path: Option<String>,
    /// Levels to show. Default: 1.
    #[schemars(range(min = 1))]
    depth: Option<usize>,
    /// Globs to leave out.
    ignore: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    entries: Vec<FolderEntry>,
    /// Whether there are more entries.
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct FolderEntry {
    path: String,
    kind: EntryKind,
    /// Of a file, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

impl FolderEntry {
    pub fn from_listing(context: &ToolContext<'_>, entries: &[ListEntry]) -> Vec<Self> {
        entries
            .iter()
            .map(|entry| Self { path: context.paths().show(&entry.path), kind: entry.kind, size: entry.size })
            .collect()
    }
}

impl Tool for Ls {
    const NAME: &'static str = "ls";
    const LABEL: &'static str = "List folder";
    const ORDER: CallOrder = CallOrder::Reads;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        "List a folder, hidden entries included. Ignored folders are named but not opened.".into()
    }

    fn activity(input: &Input) -> String {
        format!("Listing {}", input.path.as_deref().unwrap_or("."))
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        let (root, kind) = context.paths().locate_root(input.path.as_deref())?;
        let depth = input.depth.unwrap_or(1);
        let ignore = input.ignore.unwrap_or_default();
        let Listing { entries, is_truncated } = match kind {
            EntryKind::Folder => context.searcher().list_except(&root, depth, &ignore, context.limits.list_entries)?,
            _ => {
                let size = context.fs.metadata(&root.real).ok().map(|file| file.size);
                Listing {
                    entries: vec![ListEntry { path: root.real, kind, size, skip_reason: None }],
                    is_truncated: false,
                }
            }
        };
        let rows = Rows::new(context).fill(entries.iter().map(|entry| entry_row(context, entry)));
        let more = (is_truncated || rows.count < entries.len()).then(|| {
            let next = match depth {
                1 if !ignore.is_empty() => "Add to `ignore` to see the rest".to_owned(),
                1 => format!("Call `read` on the folder with `offset` {} for the rest", rows.count + 1),
                _ => "Lower `depth` or list a subfolder for the rest".to_owned(),
            };
            format!("Stopped after {}. {next}, or use `glob`.", counted(rows.count, "entry"))
        });
        let data = Data { entries: FolderEntry::from_listing(context, &entries), truncated: is_truncated };
        let if_empty =
            if ignore.is_empty() { "The folder is empty." } else { "The folder has nothing outside `ignore`." };
        Ok(Output::new(rows.finish(if_empty, more), data))
    }
}
