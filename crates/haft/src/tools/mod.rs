//! The tools: for each, its input, its description and the wording of its results.

mod agent;
mod apply_patch;
mod ask_user;
mod bash;
mod command_wording;
mod describe_env;
mod diff;
mod edit;
#[cfg(test)]
mod example;
mod glob;
mod grep;
mod http_request;
mod insert;
mod job;
mod ls;
mod lsp;
mod memory;
mod multi_edit;
mod offer;
mod output_validator;
mod read;
mod search_results;
mod session;
mod sleep;
mod task_create;
mod task_get;
mod task_list;
mod task_update;
mod task_wording;
mod tool_search;
mod toolbox;
mod undo;
mod warm;
mod web_fetch;
mod web_search;
mod wording;
mod write;

pub use offer::Offer;
pub use session::describe_session;
pub use toolbox::{Toolbox, catalogue};

use crate::tool::Entry;

/// Every tool that a model can be given, in the order in which they are listed.
const REGISTRY: &[Entry] = &[
    Entry::of::<read::Read>(),
    Entry::of::<write::Write>(),
    Entry::of::<edit::Edit>(),
    Entry::of::<multi_edit::MultiEdit>(),
    Entry::of::<insert::Insert>(),
    Entry::of::<apply_patch::ApplyPatch>(),
    Entry::of::<diff::Diff>(),
    Entry::of::<ls::Ls>(),
    Entry::of::<glob::Glob>(),
    Entry::of::<grep::Grep>(),
    Entry::of::<bash::Bash>(),
    Entry::of::<job::Job>(),
    Entry::of::<web_fetch::WebFetch>(),
    Entry::of::<http_request::HttpRequest>(),
    Entry::of::<lsp::Lsp>(),
    Entry::of::<tool_search::ToolSearch>(),
    Entry::of::<output_validator::OutputValidator>(),
    Entry::of::<describe_env::DescribeEnv>(),
    Entry::of::<memory::Memory>(),
    Entry::of::<task_create::TaskCreate>(),
    Entry::of::<task_get::TaskGet>(),
    Entry::of::<task_update::TaskUpdate>(),
    Entry::of::<task_list::TaskList>(),
    Entry::of::<web_search::WebSearch>(),
    Entry::of::<ask_user::AskUser>(),
    Entry::of::<sleep::Sleep>(),
    Entry::of::<agent::Agent>(),
];
