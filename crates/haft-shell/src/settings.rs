//! A workspace's options, as far as commands need them.

use std::path::PathBuf;

use haft_policy::network::Network;

use crate::Environment;
use crate::sandbox::SandboxOptions;

/// All that decides how a runner's sandbox is set up, apart from the rules for paths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunnerSettings {
    /// The supervisor's program.
    pub supervisor_program: PathBuf,
    /// The host's folder for temporary files.
    pub host_tmp_folder: PathBuf,
    /// `None` runs commands unconfined.
    pub sandbox: Option<SandboxOptions>,
    /// The `network` option.
    pub network: Network,
    /// The variables that commands inherit from the host.
    pub inherited: Environment,
    /// The `env` option. It overrides the inherited variables, and those that the sandbox sets.
    pub assigned: Environment,
    /// The host's `HTTP_PROXY` and the like.
    pub host_proxies: Environment,
}

impl RunnerSettings {
    /// The ports to forward into the sandbox. There are none on the host's own network, where all are reachable.
    pub fn exposed_ports(&self) -> impl Iterator<Item = u16> {
        let ports = match &self.sandbox {
            Some(sandbox) if !self.network.is_open() => sandbox.expose_ports.as_slice(),
            _ => &[],
        };
        ports.iter().map(|port| port.get())
    }
}
