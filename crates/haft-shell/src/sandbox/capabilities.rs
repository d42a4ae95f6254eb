//! What a sandbox enforces, as `capabilities()` reports it.

use haft_supervisor::{ABI_NAMED_SOCKETS, ABI_REFER, ABI_SCOPES, ABI_TRUNCATE};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Enforcement, Plan, Tier};
use haft_base::Error;
use haft_policy::network::Network;

/// What this machine's sandbox enforces for this workspace, and what it cannot.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    /// Whether commands run at all.
    pub available: bool,
    /// Why commands do not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// `null` under `sandbox: false`, and where no tier works.
    pub tier: Option<Tier>,
    /// Why a stronger tier is not in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_reason: Option<String>,
    /// The Landlock ABI in use, or 0.
    pub landlock_abi: u8,
    /// Whether `denyRead` and `denyWrite` may name something inside an allowed folder.
    pub denies_inside_allowed: bool,
    /// Whether commands can go through the proxy. If not, they have no network when `network` is an object.
    pub filters_domains: bool,
    /// Whether commands have a localhost of their own when they do not share the host's network.
    pub private_localhost: bool,
    /// The defaults that do not hold here.
    pub unmet: Vec<Unmet>,
}

// A default that the sandbox cannot enforce here.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub struct Unmet {
    /// Stable, such as `git-settings`.
    pub id: &'static str,
    pub text: &'static str,
}

impl Capabilities {
    /// For a workspace in which `error` keeps commands from running.
    pub fn unavailable(error: &Error) -> Self {
        Self { problem: Some(error.to_string()), ..Self::default() }
    }

    /// What `enforcement` can and cannot do. `None` means that there is no sandbox.
    pub fn of(enforcement: Option<Enforcement>, network: &Network, plan: Option<&Plan>) -> Self {
        let Some(Enforcement { tier, features }) = enforcement else {
            let text =
                "The sandbox is off: commands can do whatever the host can, and no path or network rule binds them.";
            return Self { available: true, unmet: vec![Unmet { id: "confinement", text }], ..Self::default() };
        };
        let abi = features.landlock_abi;
        let namespaces = tier == Tier::Namespaces;
        let landlock = tier == Tier::Landlock;
        let seatbelt = tier == Tier::Seatbelt;
        // Each row has whether the gap exists here, its id, and its text.
        let gaps = [
            (landlock, "git-settings", "Commands can write the repository's .git/hooks and .git/config."),
            (landlock, "file-attributes", "Commands can change the mode, owner and times of files outside allowWrite."),
            (!namespaces, "file-names", "Commands can learn the size and times of a closed file whose path they know."),
            (landlock, "process-details", "Commands can read the command line of a host process whose id they know."),
            (!namespaces, "shared-memory", "Commands can open the host's POSIX shared memory by name."),
            (landlock, "own-terminals", "Commands cannot open terminals of their own, though `tty` works."),
            (landlock && abi < ABI_SCOPES, "signals", "Commands can signal the user's other processes."),
            (
                landlock && abi < ABI_TRUNCATE,
                "truncation",
                "Commands can truncate a file only by opening it for writing.",
            ),
            (landlock && abi < ABI_REFER, "moves", "Commands cannot rename or link a file into another folder."),
            (
                !namespaces && !network.is_open(),
                "localhost",
                "Commands cannot use localhost unless the network is fully on.",
            ),
            (
                !tier.has_proxy() && network.proxy_rules().is_some(),
                "proxy",
                "Commands have no network, because this tier has no proxy to hold them to the network rules. The web \
                 tools are not affected.",
            ),
            (
                network.is_open(),
                "metadata-addresses",
                "Commands share the host's network, and are not kept from link-local and cloud metadata addresses.",
            ),
            (!features.unix_sockets, "unix-sockets", "Commands cannot make Unix sockets, apart from connected pairs."),
            (
                namespaces && features.unix_sockets && abi < ABI_NAMED_SOCKETS,
                "late-sockets",
                "A host socket in an allowed folder can be reached if it was bound after the command started, by a \
                 relative path, or in another network.",
            ),
            (
                namespaces && abi == 0,
                "enclosing-repository",
                "Git does not find a repository that starts above the readable folders.",
            ),
            (
                plan.is_some_and(|plan| plan.denies_inside),
                "later-paths",
                "A deny rule binds a command only for the paths that exist when it starts.",
            ),
            (seatbelt, "process-tree", "A process that leaves its process group is not ended with its command."),
        ];
        Self {
            available: true,
            tier: Some(tier),
            landlock_abi: abi,
            denies_inside_allowed: !landlock,
            filters_domains: tier.has_proxy(),
            private_localhost: namespaces,
            unmet: gaps.into_iter().filter(|(exists, ..)| *exists).map(|(_, id, text)| Unmet { id, text }).collect(),
            ..Self::default()
        }
    }
}
