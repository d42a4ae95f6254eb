//! What a caller sends with a call, besides its input.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::workspace::PreviewHashes;
use haft_base::{Error, ErrorCode};
use haft_shell::Environment;

/// The settings of one call.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CallRequest {
    /// The folder that a `cwd` function gave.
    pub cwd: Option<String>,
    /// The limits that a `limits` function gave. They are not checked yet.
    #[schemars(extend("tsType" = "object"))]
    pub limits: Option<Map<String, Value>>,
    /// The variables that an `env` function gave.
    #[schemars(with = "BTreeMap<String, String>", extend("tsType" = "object"))]
    pub env: Environment,
    /// Whether the call was aborted before it was made.
    pub is_aborted: bool,
    /// Whether to work out the result and change nothing.
    pub is_preview: bool,
    /// Whether the result of a preview is to have the hashes of the files that it would change.
    #[serde(rename = "wantsBasis")]
    pub wants_preview_hashes: bool,
    /// The hashes from an approved preview. The change is refused if its files hold something else by now.
    #[serde(rename = "basis")]
    #[schemars(with = "Option<Value>", extend("tsType" = "{ files: unknown; isRewritten: boolean }"))]
    pub preview_hashes: Option<PreviewHashes>,
    /// The id of the sub-agent that makes the call. Each sub-agent has a read state of its own.
    #[serde(rename = "reader")]
    pub sub_agent: Option<String>,
    /// The id of the AI SDK sandbox to work in.
    pub sandbox: Option<u64>,
    /// Whether the caller will reply to the call's requests to the host. If not, each of them fails.
    pub is_listening: bool,
    /// The caller has found that the call must not run. The call ends with this error.
    pub refusal: Option<Refusal>,
    /// An option that is a function has failed with this message. The call ends with an error that says so.
    #[serde(rename = "mistake")]
    pub settings_error: Option<String>,
}

/// Why a caller refuses a call, as the gate does. It is worded like any other error.
#[derive(Deserialize, JsonSchema)]
pub struct Refusal {
    /// The kind of failure.
    pub code: ErrorCode,
    /// A stable word that is finer than `code`.
    pub reason: Option<String>,
    /// What went wrong, with no full stop.
    pub cause: String,
    /// What the model can do about it, with no full stop.
    pub next: String,
}

impl From<Refusal> for Error {
    fn from(Refusal { code, reason, cause, next }: Refusal) -> Self {
        Self { reason: reason.map(Into::into), ..Self::new(code, cause, next) }
    }
}
