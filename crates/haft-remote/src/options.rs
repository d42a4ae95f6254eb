//! The options of `connectWorkspace`, checked before anything is started.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::protocol::{Greeting, PROTOCOL, ToolOptions, VERSION};
use haft::tool::DISPLAY_OPTIONS;
use haft::workspace::parse_options;
use haft::{Toolbox, WorkspaceSetup};
use haft_base::camel_case;
use haft_shell::JobListener;

pub const DEFAULT_TIMEOUT_MS: u32 = 30_000;
pub const MIN_TIMEOUT_MS: u32 = 100;

/// The options of a workspace that only the server may set, each with the flags of `haft mcp` that set it.
const SERVER_FLAGS: [(&str, &str); 13] = [
    ("cwd", "--cwd"),
    ("allowRead", "--allow-read"),
    ("allowWrite", "--allow-write"),
    ("denyRead", "--deny-read"),
    ("denyWrite", "--deny-write"),
    ("network", "--network or --allow-domain"),
    ("allowEnv", "--allow-env"),
    ("env", "--env"),
    ("sandbox", "--no-sandbox, --expose-port or --tmp-dir"),
    ("readBeforeWrite", "--no-read-before-write"),
    ("media", "--media"),
    ("limits", "--limit"),
    ("search", "--options"),
];

/// How to reach the server.
#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TransportOptions {
    pub command: String,
    pub args: Vec<String>,
    /// `process.env`, which under Bun and in workers differs from what native code sees.
    pub env: BTreeMap<String, String>,
    pub connect_timeout: u32,
    pub silence_timeout: u32,
    /// The names of all the other options that the program gave, even those that are not JSON.
    #[serde(rename = "given")]
    other_option_names: Vec<String>,
}

impl Default for TransportOptions {
    fn default() -> Self {
        Self {
            command: String::new(),
            args: Vec::new(),
            env: BTreeMap::new(),
            connect_timeout: DEFAULT_TIMEOUT_MS,
            silence_timeout: DEFAULT_TIMEOUT_MS,
            other_option_names: Vec::new(),
        }
    }
}

impl TransportOptions {
    fn validate(&self) -> Result<(), String> {
        if self.command.is_empty() {
            return Err("`command` must name the program that reaches the far side, such as ssh".into());
        }
        for (name, value) in [("connectTimeout", self.connect_timeout), ("silenceTimeout", self.silence_timeout)] {
            if value < MIN_TIMEOUT_MS {
                return Err(format!("`{name}` must be at least {MIN_TIMEOUT_MS}"));
            }
        }
        let is_tool_key = |name: &str| Toolbox::registered().any(|tool| camel_case(tool.name) == name);
        let Some(name) = self.other_option_names.iter().find(|name| !is_tool_key(name)) else { return Ok(()) };
        Err(match SERVER_FLAGS.iter().find(|(option, _)| option == name) {
            Some((_, flag)) => format!("`{name}` is for the far side to set: give `haft mcp` {flag} in `args`"),
            None => format!("`{name}` is not an option of a remote workspace"),
        })
    }
}

/// The checked options of a remote workspace, for [`RemoteWorkspace::connect`](crate::RemoteWorkspace::connect).
pub struct ConnectOptions {
    pub(crate) transport: TransportOptions,
    pub(crate) greeting: Greeting,
    /// The options of the tools that run on the client.
    pub(crate) client_options: Map<String, Value>,
    pub(crate) listener: Option<JobListener>,
}

impl ConnectOptions {
    /// `transport` has the command and the timeouts, `options` has the tools' options, and `listener` gets the events
    /// of the server's jobs. Fails with a message that names the wrong option.
    pub fn new(
        transport: Map<String, Value>,
        options: Map<String, Value>,
        listener: Option<JobListener>,
    ) -> Result<Self, String> {
        let transport: TransportOptions = parse_options("", transport)?;
        transport.validate()?;
        let mut greeting = Greeting {
            version: VERSION.into(),
            protocol: PROTOCOL,
            silence_timeout: transport.silence_timeout.into(),
            wants_events: listener.is_some(),
            display_options: BTreeMap::new(),
            unwanted: Vec::new(),
        };
        let mut client_options = options.clone();
        for tool in Toolbox::registered().filter(|tool| !tool.runs_on_client) {
            match client_options.remove(&camel_case(tool.name)) {
                None => {}
                Some(Value::Bool(false)) => greeting.unwanted.push(tool.name.into()),
                Some(given) => {
                    let given = Toolbox::expand_options(tool.name, &given);
                    ensure_only_display_options(tool.name, &given)?;
                    greeting.display_options.insert(tool.name.into(), given);
                }
            }
        }
        // Making a toolbox checks the values of all the options.
        Toolbox::new(options, WorkspaceSetup::default())?;
        Ok(Self { transport, greeting, client_options, listener })
    }

    pub(crate) fn silence_timeout(&self) -> Duration {
        Duration::from_millis(self.greeting.silence_timeout)
    }
}

pub fn ensure_only_display_options(tool: &str, options: &ToolOptions) -> Result<(), String> {
    if let Some(option) = options.keys().find(|option| !DISPLAY_OPTIONS.contains(&option.as_str())) {
        let key = camel_case(tool);
        return Err(format!("`{key}.{option}` is for the far side to set: give `haft mcp` --options in `args`"));
    }
    Ok(())
}
