//! The tools: for each, its input, its description and the wording of its results.

mod agent;
mod apply_patch;
mod ask_user;
mod bash;
mod catalogue;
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
mod output_validator;
mod read;
mod search_results;
mod session;
mod sleep;
mod task_common;
mod task_create;
mod task_get;
mod task_list;
mod task_update;
mod tool_search;
mod toolbox;
mod toolbox_config;
mod undo;
mod warm;
mod web_fetch;
mod web_search;
mod wording;
mod write;

pub use catalogue::{Catalogue, catalogue};
pub use session::describe_session;
pub use toolbox::{SessionTools, Toolbox};
pub use toolbox_config::ToolboxConfig;

use crate::tool::RegistryEntry;

/// Every tool that a model can be given, in the order in which they are listed.
const REGISTRY: &[RegistryEntry] = &[
    RegistryEntry::of::<read::Read>(),
    RegistryEntry::of::<write::Write>(),
    RegistryEntry::of::<edit::Edit>(),
    RegistryEntry::of::<multi_edit::MultiEdit>(),
    RegistryEntry::of::<insert::Insert>(),
    RegistryEntry::of::<apply_patch::ApplyPatch>(),
    RegistryEntry::of::<diff::Diff>(),
    RegistryEntry::of::<ls::Ls>(),
    RegistryEntry::of::<glob::Glob>(),
    RegistryEntry::of::<grep::Grep>(),
    RegistryEntry::of::<bash::Bash>(),
    RegistryEntry::of::<job::Job>(),
    RegistryEntry::of::<web_fetch::WebFetch>(),
    RegistryEntry::of::<http_request::HttpRequest>(),
    RegistryEntry::of::<lsp::Lsp>(),
    RegistryEntry::of::<tool_search::ToolSearch>(),
    RegistryEntry::of::<output_validator::OutputValidator>(),
    RegistryEntry::of::<describe_env::DescribeEnv>(),
    RegistryEntry::of::<memory::Memory>(),
    RegistryEntry::of::<task_create::TaskCreate>(),
    RegistryEntry::of::<task_get::TaskGet>(),
    RegistryEntry::of::<task_update::TaskUpdate>(),
    RegistryEntry::of::<task_list::TaskList>(),
    RegistryEntry::of::<web_search::WebSearch>(),
    RegistryEntry::of::<ask_user::AskUser>(),
    RegistryEntry::of::<sleep::Sleep>(),
    RegistryEntry::of::<agent::Agent>(),
];

/// The tools behind the methods of a workspace. No model is given them; they are tools so that they queue like calls.
const INTERNAL_TOOLS: &[RegistryEntry] = &[RegistryEntry::of::<undo::Undo>(), RegistryEntry::of::<warm::Warm>()];
