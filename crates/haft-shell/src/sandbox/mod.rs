//! Turns a policy into what the kernel is told.
//!
//! A [`Plan`] is made as each command starts, so it always describes the files as they are now. It comes from the
//! user's [`PathRules`], and from what no work can do without (`built_in_grants`, `repository_grants`). On Linux it
//! becomes mounts and Landlock rules (`view`), and on macOS a Seatbelt profile (`seatbelt`). If the command fails, the
//! plan also helps to explain why (`refusal`).

mod built_in_grants;
pub(crate) mod caches;
mod capabilities;
pub(crate) mod git;
mod monorepo;
mod plan;
mod plan_cache;
mod real_path;
pub(crate) mod refusal;
mod repository_grants;
mod rules;
pub(crate) mod seatbelt;
mod sockets;
mod stat_cache;
mod toolchains;
mod view;

use std::path::PathBuf;

pub use capabilities::{Capabilities, Unmet};
use haft_supervisor::SandboxFeatures;
pub use monorepo::Monorepo;
pub(crate) use plan::PlanInputs;
pub use plan::{Grant, GrantPurpose, Plan};
pub(crate) use plan_cache::PlanCache;
pub use real_path::RealPath;
pub use rules::PathRules;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use toolchains::LOCATING_VARIABLES;

use haft_base::{Error, ErrorCode};

/// A way of confining commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum Tier {
    Namespaces,
    Landlock,
    Seatbelt,
}

impl Tier {
    /// The tiers that this operating system may have, the strongest first.
    pub(crate) const OF_THIS_SYSTEM: &[Self] = if cfg!(target_os = "linux") {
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

    /// Its name in options and results, such as `landlock`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }
}

// The `sandbox` option.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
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
    pub(crate) tier: Tier,
    pub(crate) features: SandboxFeatures,
}

/// How far beyond the sandbox a command's connections go.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NetworkAccess {
    None,
    /// The proxy on this port of localhost.
    Proxy(u16),
    /// The host's own network.
    Full,
}

/// The error for a rule of the user's that `tier` cannot enforce. Running anyway would break it in silence.
pub(crate) fn unenforceable(tier: Tier, what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorCode::Unavailable,
        format!("Commands cannot run, because the sandbox's {} tier cannot enforce {what}", tier.name()),
        "Tell the user, who can drop that rule or use a machine with user namespaces and Landlock",
    )
    .with_reason("rule-not-enforceable")
}
