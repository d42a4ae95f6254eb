//! From a policy to what the kernel is told.
//!
//! A [`Plan`] is made as each command starts, from the user's [`PathRules`] and what no work runs without
//! ([`built_in_grants`], [`repository_grants`]), so it always describes today's files. It becomes a supervisor's view
//! ([`view`]) or a Seatbelt profile ([`seatbelt`]), and afterwards explains a failure ([`refusal`]).

mod built_in_grants;
pub mod caches;
mod capabilities;
pub mod git;
mod memory;
mod monorepo;
mod place;
mod plan;
pub mod refusal;
mod repository_grants;
mod rules;
pub mod seatbelt;
mod sockets;
mod toolchains;
mod trail;
mod view;

use std::path::PathBuf;

pub use capabilities::Capabilities;
use haft_supervisor::Ready;
pub use memory::Memory;
pub use monorepo::Monorepo;
pub use plan::{Grant, Plan, Purpose, Scene};
pub use rules::PathRules;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use toolchains::LOCATING_VARIABLES;

use haft_base::{Error, ErrorCode};

/// A way of confining commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Namespaces,
    Landlock,
    Seatbelt,
}

impl Tier {
    /// The strongest first.
    pub const OF_THIS_SYSTEM: &[Self] = if cfg!(target_os = "linux") {
        &[Self::Namespaces, Self::Landlock]
    } else if cfg!(target_os = "macos") {
        &[Self::Seatbelt]
    } else {
        &[]
    };

    /// Whether commands can be given a way to the proxy and to nothing else.
    pub fn has_proxy(self) -> bool {
        self != Self::Landlock
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct SandboxOptions {
    /// Ports on which the host's 127.0.0.1 reaches a server inside the sandbox.
    pub expose_ports: Vec<std::num::NonZeroU16>,
    /// The commands' `TMPDIR`, which is then kept. By default it is a private folder that goes with the workspace.
    pub tmp_dir: Option<PathBuf>,
    /// Use this tier or none, in place of the strongest that the machine has.
    pub tier: Option<Tier>,
    /// Use no newer Landlock than this, to see how the sandbox behaves on an older kernel.
    pub max_landlock_abi: Option<u8>,
}

/// The tier that a running supervisor has, and what the kernel gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Enforcement {
    pub tier: Tier,
    pub ready: Ready,
}

/// How far beyond the sandbox a command's connections go.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    Nothing,
    /// The proxy on this port of localhost.
    Proxy(u16),
    Everything,
}

/// For a rule of the user's that `tier` cannot keep. Running anyway would break it in silence.
pub fn unenforceable(tier: Tier, what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorCode::Unavailable,
        format!("Commands cannot run, because the sandbox's {} tier cannot enforce {what}", tier.name()),
        "Tell the user, who can drop that rule or use a machine with user namespaces and Landlock",
    )
}
