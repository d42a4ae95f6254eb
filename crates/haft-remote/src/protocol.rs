//! The messages between client and server. The two may be different releases, which know different tools and limits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use haft::workspace::PreviewHashes;
use haft_shell::JobEvent;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Raise this with any change to a message, to what it carries ([`JobEvent`], [`PreviewHashes`], the inputs of undo and
/// warm-up), to the options that a client may set, or to the meaning of a tool's field. This number and the version
/// must keep their places in the greeting and the welcome, so that any two releases can report a mismatch.
pub const PROTOCOL: u32 = 1;
/// The greeting is a JSON-RPC request, so that any other MCP server refuses it at once.
pub const GREETING_METHOD: &str = "haft/connect";
/// The first bytes of a [`Welcome`]. They tell it from the lines of a login banner.
pub const WELCOME_START: &str = "{\"haft\":";
/// The options of a workspace, besides its limits, that the client needs to write a tool's description itself.
pub const DESCRIBED_OPTIONS: [&str; 2] = ["readBeforeWrite", "media"];

/// Some of one tool's options.
pub type ToolOptions = Map<String, Value>;

/// The client's first message.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Greeting {
    pub version: String,
    pub protocol: u32,
    /// How long either end may be silent before the other gives up, in milliseconds.
    pub silence_timeout: u64,
    /// Whether the server is to send the events of jobs.
    pub wants_events: bool,
    /// The descriptions and signatures that the client gives tools, by tool.
    #[serde(rename = "looks")]
    pub display_options: BTreeMap<String, ToolOptions>,
    /// The tools that the model does not have.
    pub unwanted: Vec<String>,
}

/// The server's answer to the greeting.
#[derive(Serialize, Deserialize)]
pub struct Welcome {
    /// This must stay the first field: see [`WELCOME_START`].
    #[serde(rename = "haft")]
    pub version: String,
    pub protocol: u32,
    /// What the server offers, or why it refuses.
    #[serde(rename = "terms")]
    pub capabilities: Result<ServerCapabilities, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerCapabilities {
    pub tools: BTreeMap<String, ServedTool>,
    pub default_names: Vec<String>,
    pub limits: Map<String, Value>,
    /// Those of the [`DESCRIBED_OPTIONS`] that are set.
    pub options: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub struct ServedTool {
    /// The tool's own description, which depends on the server's options.
    #[serde(rename = "wording")]
    pub own_description: String,
    /// Only the options that its schema and its intents depend on. The others may hold secrets.
    pub options: ToolOptions,
}

/// The header of a line from the client.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ClientMessage {
    /// The body of the line is the input.
    Call(CallHeader),
    /// Aborts the call with this id.
    Abort(u64),
    /// Drops the read state of this sub-agent, or of the conversation.
    ForgetReads(Option<String>),
    Close,
}

/// A call without its input. It has no `cwd` and no `limits`, since only the server may set those.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CallHeader {
    pub id: u64,
    pub tool: String,
    /// Options on top of the server's. The server refuses any that the tool does not let a client set.
    #[serde(rename = "looks")]
    pub overrides: ToolOptions,
    pub is_aborted: bool,
    pub is_preview: bool,
    #[serde(rename = "wantsBasis")]
    pub wants_preview_hashes: bool,
    #[serde(rename = "basis")]
    pub preview_hashes: Option<PreviewHashes>,
    #[serde(rename = "reader")]
    pub sub_agent: Option<String>,
}

/// The header of a line from the server.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ServerMessage {
    /// The body of the line is the result of the call with this id.
    Result(u64),
    /// The latest progress of the call with this id.
    Progress(u64, String),
    Event(JobEvent),
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;

    use super::*;

    fn assert_round_trip<Message: Serialize + DeserializeOwned>(json: &str) {
        let message: Message = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&message).unwrap(), json);
    }

    #[test]
    fn messages_keep_the_names_of_protocol_1() {
        assert_round_trip::<Greeting>(
            r#"{"version":"0.1.0","protocol":1,"silenceTimeout":100,"wantsEvents":true,"looks":{"ls":{}},"unwanted":[]}"#,
        );
        assert_round_trip::<Welcome>(
            r#"{"haft":"0.1.0","protocol":1,"terms":{"Ok":{"tools":{"ls":{"wording":"List.","options":{}}},"defaultNames":[],"limits":{},"options":{}}}}"#,
        );
        assert_round_trip::<ClientMessage>(
            r#"{"call":{"id":1,"tool":"ls","looks":{},"isAborted":false,"isPreview":true,"wantsBasis":true,"basis":{"files":null,"isRewritten":false},"reader":"a"}}"#,
        );
        assert_round_trip::<ClientMessage>(r#"{"forgetReads":null}"#);
        assert_round_trip::<ServerMessage>(r#"{"progress":[1,"half"]}"#);
    }
}
