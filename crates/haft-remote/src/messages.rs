//! What the two ends say. Their releases may differ, and so may the tools and limits that they know.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use haft::workspace::Basis;
use haft_shell::Event;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Raise it with any change to a message, to what it carries ([`Event`], [`Basis`], the inputs of undo and warm-up), to
/// [`LOOKS`], to the manners or to the meaning of a tool's field. It and the version must keep their places.
pub const PROTOCOL: u32 = 1;
/// The greeting is a JSON-RPC request, so that any other MCP server refuses it at once.
pub const GREETING_METHOD: &str = "haft/connect";
/// How a [`Welcome`] starts, by which it is told from a login's banner.
pub const WELCOME_START: &str = "{\"haft\":";

/// Those of a tool's options that change how a model sees it, and nothing that it can do.
pub type Looks = Map<String, Value>;
pub const LOOKS: [&str; 2] = ["description", "signature"];
/// The options of a workspace, besides its limits, on which the wording of a tool with manners depends.
pub const WORDED_OPTIONS: [&str; 2] = ["readBeforeWrite", "media"];

/// Options that shape how a tool matches and what its result shows, within the same policy. The presets need them.
const MANNERS: [(&str, &[&str]); 6] = [
    ("read", &["binary", "imageFormat", "lineNumbers", "maxFileBytes", "notes", "verbatim"]),
    ("write", &["maxFileBytes"]),
    ("edit", &["matchers", "maxFileBytes", "verbatim"]),
    ("multi_edit", &["matchers", "sequence", "verbatim"]),
    ("glob", &["includeIgnored", "skipFolders", "skipHidden"]),
    ("grep", &["globList", "includeIgnored", "literal", "outputMode", "skipFolders", "skipHidden"]),
];

/// Whether a tool that the caller makes with a factory may bring this option, besides its looks.
pub fn is_manner(tool: &str, option: &str) -> bool {
    MANNERS.iter().any(|(name, options)| *name == tool && options.contains(&option))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Greeting {
    pub version: String,
    pub protocol: u32,
    pub silence_timeout: u64,
    pub wants_events: bool,
    /// By tool.
    pub looks: BTreeMap<String, Looks>,
    /// The tools that the model does not have.
    pub unwanted: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Welcome {
    /// The version.
    pub haft: String,
    pub protocol: u32,
    pub terms: Result<Terms, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub tools: BTreeMap<String, Served>,
    pub default_names: Vec<String>,
    pub limits: Map<String, Value>,
    /// Those of [`WORDED_OPTIONS`] that are set.
    pub options: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Served {
    /// The tool's own description, which depends on the far side's options.
    pub wording: String,
    /// Those that its schema and its intents depend on. The others may hold secrets.
    pub options: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToFar {
    /// Its body is the input.
    Call(Order),
    Abort(u64),
    ForgetReads(Option<String>),
    Close,
}

/// It has no `cwd` and no `limits`: those are the far side's to set.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Order {
    pub id: u64,
    pub tool: String,
    pub looks: Looks,
    pub is_aborted: bool,
    pub is_preview: bool,
    pub wants_basis: bool,
    pub basis: Option<Basis>,
    pub reader: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToNear {
    /// Its body is the result.
    Result(u64),
    Progress(u64, String),
    Event(Event),
}
