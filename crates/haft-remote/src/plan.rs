//! The options of `connectWorkspace`, checked before anything is started.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::messages::{Greeting, LOOKS, Looks, PROTOCOL, VERSION};
use haft::tool::Configured;
use haft::tools::Toolbox;
use haft::workspace::{Order, Origin, parse_options};
use haft_base::camel_case;
use haft_shell::Listener;

/// The options of a workspace, and what stands for each on the far side.
const FLAGS: [(&str, &str); 13] = [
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

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Target {
    pub command: String,
    pub args: Vec<String>,
    /// `process.env`, which under Bun and in workers differs from what native code sees.
    pub env: BTreeMap<String, String>,
    pub connect_timeout: u32,
    pub silence_timeout: u32,
    /// The names of all the other options.
    given: Vec<String>,
}

impl Default for Target {
    fn default() -> Self {
        let (command, args, env, given) = Default::default();
        Self { command, args, env, connect_timeout: 30_000, silence_timeout: 30_000, given }
    }
}

pub struct Plan {
    pub(super) target: Target,
    pub(super) greeting: Greeting,
    /// Those of the tools that run near.
    pub(super) options: Map<String, Value>,
    pub(super) listener: Option<Listener>,
}

impl Plan {
    /// Fails with a message that names the wrong option.
    pub fn new(
        target: Map<String, Value>,
        mut options: Map<String, Value>,
        listener: Option<Listener>,
    ) -> Result<Self, String> {
        let target: Target = parse_options("", target)?;
        target.validate()?;
        let mut greeting = Greeting {
            version: VERSION.into(),
            protocol: PROTOCOL,
            silence_timeout: target.silence_timeout.into(),
            wants_events: listener.is_some(),
            looks: BTreeMap::new(),
            unwanted: Vec::new(),
        };
        let (all, plain) = (options.clone(), Toolbox::new(Map::new(), Origin::default())?);
        for name in Toolbox::names() {
            if runs_near(&*plain.tool(name, Map::new())?) {
                continue;
            }
            match options.remove(&camel_case(name)) {
                None => {}
                Some(Value::Bool(false)) => greeting.unwanted.push(name.into()),
                Some(given) => {
                    let looks = Toolbox::spelled_out(name, &given);
                    ensure_only_looks(name, &looks)?;
                    greeting.looks.insert(name.into(), looks);
                }
            }
        }
        Toolbox::new(all, Origin::default())?;
        Ok(Self { target, greeting, options, listener })
    }
}

impl Target {
    fn validate(&self) -> Result<(), String> {
        if self.command.is_empty() {
            return Err("`command` must name the program that reaches the far side, such as ssh".into());
        }
        for (name, value) in [("connectTimeout", self.connect_timeout), ("silenceTimeout", self.silence_timeout)] {
            if value < 100 {
                return Err(format!("`{name}` must be at least 100"));
            }
        }
        let Some(name) = self.given.iter().find(|name| !Toolbox::names().any(|tool| camel_case(tool) == **name)) else {
            return Ok(());
        };
        Err(match FLAGS.iter().find(|(option, _)| option == name) {
            Some((_, flag)) => format!("`{name}` is for the far side to set: give `haft mcp` {flag} in `args`"),
            None => format!("`{name}` is not an option of a remote workspace"),
        })
    }
}

/// Such a tool has nothing to do with files, and may need the caller's functions.
pub(super) fn runs_near(tool: &dyn Configured) -> bool {
    tool.order(&"null".to_owned().into()) == Order::Free
}

pub(super) fn ensure_only_looks(tool: &str, options: &Looks) -> Result<(), String> {
    options.keys().find(|option| !LOOKS.contains(&option.as_str())).map_or(Ok(()), |option| {
        Err(format!("`{}.{option}` is for the far side to set: give `haft mcp` --options in `args`", camel_case(tool)))
    })
}
