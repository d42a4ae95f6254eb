//! `sandboxSession()`, which only the program calls.
//!
//! Its operations are tools that are not in the registry, so that they obey the policy and wait their turn like any
//! call. `js/backends/sandbox-session.ts` is the other end.

mod files;
mod spawn;

pub use files::SessionFiles;
pub use spawn::SessionSpawn;

use crate::workspace::Workspace;
use haft_fs::spelling::shown;
use haft_policy::network::Network;

/// Describes the workspace for a model's instructions. `cwd` replaces the workspace's own folder.
pub fn describe_session(workspace: &Workspace, cwd: Option<&str>) -> String {
    let settings = &workspace.commands.settings;
    let commands = match &settings.network {
        _ if !workspace.is_local() => "It has files, and runs no commands.",
        _ if settings.sandbox.is_none() => "Commands are not confined.",
        Network::Off => "Commands are confined to the allowed paths, with no network.",
        network if network.is_open() => "Commands are confined to the allowed paths.",
        _ => "Commands are confined to the allowed paths and domains.",
    };
    let cwd = cwd.map_or_else(|| shown(workspace.cwd()), Into::into);
    format!("A workspace whose working directory is {cwd}. {commands}")
}
