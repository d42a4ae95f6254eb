//! The flags that every subcommand takes, and the options that they stand for.

use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use serde_json::{Map, Value, json};

use haft::tools::ToolboxConfig;
use haft::{Toolbox, WorkspaceSetup};

/// The flags that take paths, each with the option that it adds them to.
const PATH_LISTS: [(&str, &str); 4] = [
    ("allow-read", "allowRead"),
    ("allow-write", "allowWrite"),
    ("deny-read", "denyRead"),
    ("deny-write", "denyWrite"),
];

pub fn workspace_flags() -> Vec<Arg> {
    let flag = |name: &'static str, help: &'static str| Arg::new(name).long(name).help(help).help_heading("Workspace");
    let switch = |name, help| flag(name, help).action(ArgAction::SetTrue);
    let one = |name, value: &'static str, help| flag(name, help).value_name(value);
    let many = |name, value, help| one(name, value, help).action(ArgAction::Append);
    vec![
        one("cwd", "FOLDER", "The folder that relative paths start from [default: the current one]"),
        many("allow-read", "PATH", "A folder, file or glob that may be read; repeat it for more [default: --cwd]"),
        many("allow-write", "PATH", "The same, for changes [default: --cwd]"),
        many("deny-read", "PATH", "What may not be read, whatever is allowed"),
        many("deny-write", "PATH", "What may not be changed, whatever is allowed"),
        switch("read-only", "Allow no change to any file").conflicts_with("allow-write"),
        switch("no-read-before-write", "Let a file be changed that has not been read"),
        switch("network", "Turn the network on"),
        many(
            "allow-domain",
            "DOMAIN",
            "Turn the network on for this host only, such as *.example.com or example.com:8443",
        ),
        many("deny-domain", "DOMAIN", "A host that may not be reached"),
        many("allow-url", "PATTERN", "The only URLs that the web tools may request"),
        switch("allow-private-network", "Let allowed hosts have private addresses"),
        many("allow-env", "NAME", "A name or glob of variables that commands inherit"),
        many("env", "NAME=VALUE", "A variable to set for commands"),
        switch("no-sandbox", "Run commands unconfined").conflicts_with_all(["expose-port", "tmp-dir"]),
        many("expose-port", "PORT", "A port on which this machine reaches a server inside the sandbox")
            .value_parser(value_parser!(u16).range(1..)),
        one("tmp-dir", "FOLDER", "The commands' TMPDIR, which is then kept"),
        switch("lsp", "Use the well-known language servers that are on PATH"),
        one("media", "MODE", "Whether images are sent or only described").value_parser(["native", "describe"]),
        many("limit", "NAME=NUMBER", "A limit, such as commandTimeout=30000"),
        many("tools", "NAMES", "The only tools that may be called, with commas between them").value_delimiter(','),
        one("options", "JSON|@FILE", "Any options of createWorkspace(); flags add to its lists and replace its values"),
    ]
}

/// Fails with what is wrong in the arguments.
pub fn toolbox_config(matches: &ArgMatches, setup: WorkspaceSetup) -> Result<ToolboxConfig, String> {
    let flags = Flags(matches);
    let mut options = flags.one("options").map_or_else(|| Ok(Map::new()), parse_options_flag)?;
    // A mistake in --options must not be covered up by a flag.
    Toolbox::new(options.clone(), setup.clone()).map_err(|why| format!("--options: {why}"))?;
    flags.apply_files(&mut options);
    flags.apply_network(&mut options)?;
    flags.apply_commands(&mut options)?;
    flags.apply_others(&mut options)?;
    let toolbox = Toolbox::new(options.clone(), setup.clone())?;
    // A path that starts with `~` is left to the workspace, which knows the home folder.
    let cwd = options.get("cwd").and_then(Value::as_str).filter(|cwd| !cwd.starts_with('~'));
    if let Some(cwd) = cwd.filter(|cwd| !Path::new(cwd).is_dir()) {
        return Err(format!("--cwd: there is no folder {cwd}"));
    }
    let mut tools = Vec::new();
    for name in flags.many("tools") {
        let name = runnable_tool(&toolbox, name.trim()).map_err(|why| format!("--tools: {why}"))?;
        if !tools.contains(&name) {
            tools.push(name);
        }
    }
    Ok(ToolboxConfig { options, setup, tools: Some(tools).filter(|tools| !tools.is_empty()) })
}

/// Haft's own name for the tool that goes by `name`. Fails if there is none, or if the command cannot run it.
pub fn runnable_tool(toolbox: &Toolbox, name: &str) -> Result<&'static str, String> {
    let name = toolbox.own_name(name)?;
    if Toolbox::properties(name).is_some_and(|tool| tool.needs_host_function) {
        return Err(format!("`{name}` calls a function of a program's, so the command cannot run it"));
    }
    Ok(name)
}

/// The value of `--options`, which is JSON or `@` and the path of a file.
fn parse_options_flag(argument: &str) -> Result<Map<String, Value>, String> {
    let json = match argument.strip_prefix('@') {
        Some(path) => {
            std::fs::read_to_string(path).map_err(|error| format!("--options: cannot read {path}: {error}"))?
        }
        None => argument.to_owned(),
    };
    serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("--options is no JSON object: {error}"))
}

/// The parsed flags. Each `apply_…` method writes a group of them into a workspace's options.
struct Flags<'a>(&'a ArgMatches);

impl Flags<'_> {
    fn one(&self, flag: &str) -> Option<&str> {
        self.0.get_one::<String>(flag).map(String::as_str)
    }

    fn many(&self, flag: &str) -> Vec<&str> {
        self.0.get_many::<String>(flag).into_iter().flatten().map(String::as_str).collect()
    }

    fn pairs(&self, flag: &str) -> Result<Vec<(&str, &str)>, String> {
        let pairs = self.many(flag).into_iter();
        pairs
            .map(|pair| pair.split_once('=').ok_or_else(|| format!("--{flag} {pair}: it needs = and a value")))
            .collect()
    }

    fn apply_files(&self, options: &mut Map<String, Value>) {
        if let Some(cwd) = self.one("cwd") {
            options.insert("cwd".into(), cwd.into());
        }
        for (flag, option) in PATH_LISTS {
            append(options, option, self.many(flag));
        }
        if self.0.get_flag("read-only") {
            options.insert("allowWrite".into(), json!([]));
        }
        if self.0.get_flag("no-read-before-write") {
            options.insert("readBeforeWrite".into(), false.into());
        }
    }

    fn apply_network(&self, options: &mut Map<String, Value>) -> Result<(), String> {
        let is_on = self.0.get_flag("network")
            || self.0.contains_id("allow-domain")
            || options.get("network").is_some_and(|network| *network != false);
        let allows_private = self.0.get_flag("allow-private-network");
        if !is_on {
            // A flag that adjusts the network must not be what turns it on.
            let needs_network = |flag: &str| Err(format!("--{flag} needs --network or --allow-domain"));
            if let Some(flag) = ["deny-domain", "allow-url"].into_iter().find(|flag| self.0.contains_id(flag)) {
                return needs_network(flag);
            }
            return if allows_private { needs_network("allow-private-network") } else { Ok(()) };
        }
        let has_settings = allows_private
            || ["allow-domain", "deny-domain", "allow-url"].into_iter().any(|flag| self.0.contains_id(flag))
            || options.get("network").is_some_and(Value::is_object);
        if !has_settings {
            // An object, even an empty one, would send commands through the proxy.
            options.insert("network".into(), true.into());
            return Ok(());
        }
        let network = object_option(options, "network");
        append(network, "allowedDomains", self.many("allow-domain"));
        append(network, "deniedDomains", self.many("deny-domain"));
        append(network, "allowedUrls", self.many("allow-url"));
        if allows_private {
            network.insert("allowPrivateNetwork".into(), true.into());
        }
        Ok(())
    }

    fn apply_commands(&self, options: &mut Map<String, Value>) -> Result<(), String> {
        if options.get("allowEnv").is_none_or(|allowed| *allowed != true) {
            append(options, "allowEnv", self.many("allow-env"));
        }
        for (name, value) in self.pairs("env")? {
            object_option(options, "env").insert(name.into(), value.into());
        }
        if self.0.get_flag("no-sandbox") {
            options.insert("sandbox".into(), false.into());
        }
        for port in self.0.get_many::<u16>("expose-port").into_iter().flatten() {
            append(object_option(options, "sandbox"), "exposePorts", vec![*port]);
        }
        if let Some(folder) = self.one("tmp-dir") {
            object_option(options, "sandbox").insert("tmpDir".into(), folder.into());
        }
        Ok(())
    }

    fn apply_others(&self, options: &mut Map<String, Value>) -> Result<(), String> {
        if self.0.get_flag("lsp") {
            object_option(options, "lsp").insert("servers".into(), "auto".into());
        }
        if let Some(mode) = self.one("media") {
            options.insert("media".into(), mode.into());
        }
        for (name, value) in self.pairs("limit")? {
            let value: u64 = value.parse().map_err(|_| format!("--limit {name}: {value:?} is no whole number"))?;
            object_option(options, "limits").insert(name.into(), value.into());
        }
        Ok(())
    }
}

/// Adds to the option `name`, which is a list. With no items the option is left as it is, even if it is unset.
fn append<Item: Into<Value>>(options: &mut Map<String, Value>, name: &str, items: Vec<Item>) {
    if !items.is_empty() {
        let before = options.get(name).and_then(Value::as_array).cloned().unwrap_or_default();
        options.insert(name.into(), before.into_iter().chain(items.into_iter().map(Into::into)).collect());
    }
}

/// The option `name` as an object. Any other value, such as `true` or `false`, is replaced by an empty one.
fn object_option<'a>(options: &'a mut Map<String, Value>, name: &str) -> &'a mut Map<String, Value> {
    let option = options.entry(name).or_insert(Value::Null);
    if !option.is_object() {
        *option = Map::new().into();
    }
    option.as_object_mut().expect("it is an object by now")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options_for(args: &[&str]) -> Result<Value, String> {
        let matches = clap::Command::new("haft").no_binary_name(true).args(workspace_flags()).get_matches_from(args);
        toolbox_config(&matches, WorkspaceSetup::default()).map(|config| config.options.into())
    }

    #[test]
    fn flags_add_to_the_lists_of_the_options_and_replace_their_values() {
        let options = r#"{"denyRead":["a"],"network":true,"limits":{"maxJobs":1,"readLines":5}}"#;
        let args = ["--options", options, "--deny-read", "b", "--allow-domain", "example.com", "--limit", "maxJobs=2"];
        let expected = json!({
            "denyRead": ["a", "b"],
            "network": { "allowedDomains": ["example.com"] },
            "limits": { "maxJobs": 2, "readLines": 5 },
        });
        assert_eq!(options_for(&args), Ok(expected));
    }

    #[test]
    fn a_flag_that_restricts_the_network_does_not_turn_it_on() {
        let refusal = "--deny-domain needs --network or --allow-domain";
        assert_eq!(options_for(&["--deny-domain", "example.com"]), Err(refusal.into()));
    }
}
