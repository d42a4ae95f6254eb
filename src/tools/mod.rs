//! The tools: for each, its input, its description and the wording of its results.

mod command_wording;
#[cfg(test)]
mod example;
mod offer;
mod search_results;
mod session;
mod task_wording;
mod toolbox;
mod undo;
mod warm;
mod wording;

pub use offer::Offer;
pub use session::describe_session;
pub use toolbox::{Toolbox, catalogue};

use crate::tool::Entry;

macro_rules! registry {
    ($($module:ident::$tool:ident,)*) => {
        $(mod $module;)*
        const REGISTRY: &[Entry] = &[$(Entry::of::<$module::$tool>(),)*];
    };
}

registry! {
    read::Read,
    write::Write,
    edit::Edit,
    multi_edit::MultiEdit,
    insert::Insert,
    apply_patch::ApplyPatch,
    diff::Diff,
    ls::Ls,
    glob::Glob,
    grep::Grep,
    bash::Bash,
    job::Job,
    web_fetch::WebFetch,
    http_request::HttpRequest,
    lsp::Lsp,
    tool_search::ToolSearch,
    output_validator::OutputValidator,
    describe_env::DescribeEnv,
    memory::Memory,
    task_create::TaskCreate,
    task_get::TaskGet,
    task_update::TaskUpdate,
    task_list::TaskList,
    web_search::WebSearch,
    ask_user::AskUser,
    sleep::Sleep,
    agent::Agent,
}
