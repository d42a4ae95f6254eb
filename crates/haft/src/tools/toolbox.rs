//! A workspace together with its tools.

use std::sync::{Arc, mpsc};

use serde_json::{Map, Value};

use super::session::{SessionFiles, SessionSpawn};
use super::{INTERNAL_TOOLS, REGISTRY};
use crate::naming::ToolSignatures;
use crate::tool::{self, CallRequest, DynTool, RegistryEntry, ToolDefinition, ToolError, ToolOutput, ToolProperties};
use crate::workspace::{Workspace, WorkspaceSetup, parse_options};
use haft_base::{Error, ErrorCode, camel_case, quoted, runtime};

/// A workspace, and every tool of the registry with the options that the program gave it.
///
/// An error that is a `String` is a mistake of the programmer's, and names the wrong option or tool.
pub struct Toolbox {
    /// The state that the tools share.
    pub workspace: Arc<Workspace>,
    /// In the order of the registry.
    tools: Vec<ToolboxEntry>,
}

struct ToolboxEntry {
    tool: Arc<dyn DynTool>,
    /// The options that `tool` was made with, so that a variant of it can be made.
    options: Map<String, Value>,
    /// Whether the model has the tool.
    is_enabled: bool,
}

/// The tools behind `sandboxSession()`.
pub struct SessionTools {
    /// Reads, writes, lists and deletes files.
    pub files: Arc<dyn DynTool>,
    /// Runs commands, in the shell that `bash` is set to use.
    pub spawn: Arc<dyn DynTool>,
}

impl Toolbox {
    /// A toolbox that is confined to the folder `cwd`, with the default options.
    pub fn open(cwd: &str) -> Result<Self, String> {
        Self::new(Map::from_iter([("cwd".to_owned(), cwd.into())]), WorkspaceSetup::default())
    }

    /// Takes the options of `createWorkspace()`. It starts no thread and no process.
    pub fn new(options: Map<String, Value>, setup: WorkspaceSetup) -> Result<Self, String> {
        Self::without_tools(&[], options, setup)
    }

    /// As [`Self::new`], for a model that does not have the tools in `absent`. Unlike a tool whose option is `false`,
    /// these keep their options.
    pub fn without_tools(
        absent: &[&str],
        mut options: Map<String, Value>,
        setup: WorkspaceSetup,
    ) -> Result<Self, String> {
        share_options(&mut options);
        let mut tools = Vec::with_capacity(REGISTRY.len());
        for entry in REGISTRY {
            let given = options.remove(&entry.option_key());
            let is_enabled = given != Some(Value::Bool(false)) && !absent.contains(&entry.properties.name);
            let options = tool_options(entry, given)?;
            tools.push(ToolboxEntry { tool: configure(entry, options.clone())?, options, is_enabled });
        }
        // Serde would accept a list here, and take its items for the fields in their order.
        if let Some(key) = ["limits", "search"].iter().find(|key| options.get(**key).is_some_and(Value::is_array)) {
            return Err(format!("`{key}` must be an object"));
        }
        let mut workspace = Workspace::new(parse_options("", options)?, setup)?;
        for entry in &tools {
            entry.tool.check(&workspace)?;
        }
        let mut signatures = Vec::with_capacity(tools.len());
        for entry in &tools {
            entry.tool.configure_workspace(&mut workspace);
            let spec = entry.tool.spec();
            signatures.push((spec.own_name, entry.is_enabled.then(|| spec.signature.clone())));
        }
        workspace.tool_signatures = ToolSignatures::new(signatures);
        Ok(Self { workspace: Arc::new(workspace), tools })
    }

    /// The definitions of the default set, to give to a model.
    pub fn definitions(&self) -> Vec<ToolDefinition> {
        self.default_tools().map(|tool| tool.definition(&self.workspace)).collect()
    }

    /// Calls a tool by the model's name for it or by Haft's, and blocks until the call is over.
    pub fn call(&self, name: &str, input: &Value) -> Result<ToolOutput, ToolError> {
        let refuse = |error: Error| ToolError::new(name, &error, self.workspace.limits().max_text_bytes);
        let entry = self
            .find(name)
            .map_err(|why| refuse(Error::invalid_input(why, "Use one of them").with_reason("unknown-tool")))?;
        if !entry.is_enabled {
            let cause = "The application has turned this tool off";
            return Err(refuse(Error::new(ErrorCode::Denied, cause, "Use another tool").with_reason("tool-disabled")));
        }
        let (sender, receiver) = mpsc::channel();
        let finish = move |result| sender.send(result).expect("the caller waits for the result");
        tool::start(&self.workspace, entry.tool.clone(), input.into(), CallRequest::default(), finish);
        receiver.recv().expect("every call is finished").outcome
    }

    /// Aborts the calls under way, ends the jobs, and blocks until both are gone. Async code must await
    /// [`Workspace::close`] instead.
    pub fn close(&self) {
        runtime().block_on(self.workspace.close());
    }

    /// Haft's own names of the tools in the default set.
    pub fn default_names(&self) -> Vec<&'static str> {
        self.default_tools().map(|tool| tool.spec().own_name).collect()
    }

    /// Haft's own name for the tool that goes by `name`, under its signature or without one.
    pub fn own_name(&self, name: &str) -> Result<&'static str, String> {
        Ok(self.find(name)?.tool.spec().own_name)
    }

    /// The tool with Haft's own name `name`, with `overrides` on top of the options that the workspace gives it.
    pub fn tool(&self, name: &str, overrides: Map<String, Value>) -> Result<Arc<dyn DynTool>, String> {
        let index = registry_index(name)?;
        let entry = &self.tools[index];
        if overrides.is_empty() {
            return Ok(entry.tool.clone());
        }
        let mut options = entry.options.clone();
        options.extend(overrides);
        let tool = configure(&REGISTRY[index], options)?;
        tool.check(&self.workspace)?;
        Ok(tool)
    }

    /// Makes the tools behind `sandboxSession()`.
    pub fn session_tools(&self) -> Result<SessionTools, String> {
        let mut spawn_options = self.tools[registry_index("bash")?].options.clone();
        spawn_options.retain(|name, _| name == "shell");
        Ok(SessionTools {
            files: RegistryEntry::of::<SessionFiles>().configure(Map::new())?,
            spawn: RegistryEntry::of::<SessionSpawn>().configure(spawn_options)?,
        })
    }

    /// One of the tools that only the program calls: `undo` or `warm`.
    pub fn internal_tool(name: &str) -> Option<Arc<dyn DynTool>> {
        let entry = INTERNAL_TOOLS.iter().find(|entry| entry.properties.name == name)?;
        Some(entry.configure(Map::new()).expect("an internal tool needs no options"))
    }

    /// Every tool that a model can be given, in the order of the registry.
    pub fn registered() -> impl Iterator<Item = &'static ToolProperties> {
        REGISTRY.iter().map(|entry| &entry.properties)
    }

    /// The registered tool with Haft's own name `name`.
    pub fn properties(name: &str) -> Option<&'static ToolProperties> {
        Self::registered().find(|tool| tool.name == name)
    }

    /// The names of the options that a tool takes.
    pub fn option_names(name: &str) -> Result<Vec<String>, String> {
        Ok(REGISTRY[registry_index(name)?].option_names())
    }

    /// The options that `given` stands for under a tool's key. It is empty unless `given` is an object or a shorthand.
    pub fn expand_options(name: &str, given: &Value) -> Map<String, Value> {
        let entry = REGISTRY.iter().find(|entry| entry.properties.name == name);
        let expanded = entry.and_then(|entry| entry.expand_shorthand(given));
        expanded.or_else(|| given.as_object().cloned()).unwrap_or_default()
    }

    fn default_tools(&self) -> impl Iterator<Item = &Arc<dyn DynTool>> {
        let enabled = self.tools.iter().filter(|entry| entry.is_enabled).map(|entry| &entry.tool);
        enabled.filter(|tool| tool.is_default(&self.workspace))
    }

    /// A name that a signature gives wins over Haft's own name for another tool.
    fn find(&self, name: &str) -> Result<&ToolboxEntry, String> {
        let renamed = self.tools.iter().find(|entry| entry.tool.spec().signature.name() == Some(name));
        renamed
            .or_else(|| self.tools.iter().find(|entry| entry.tool.spec().own_name == name))
            .ok_or_else(|| no_such_tool(name, self.tools.iter().map(|entry| entry.tool.spec().name())))
    }
}

/// The options of a tool, from what the workspace's options have under its key.
fn tool_options(entry: &RegistryEntry, given: Option<Value>) -> Result<Map<String, Value>, String> {
    match given {
        None | Some(Value::Bool(false)) => Ok(Map::new()),
        Some(Value::Object(options)) => Ok(options),
        Some(other) => entry
            .expand_shorthand(&other)
            .ok_or_else(|| format!("`{}` must be that tool's options, or false", entry.option_key())),
    }
}

/// Makes a tool, and checks that its signature names no unknown tool.
fn configure(entry: &RegistryEntry, options: Map<String, Value>) -> Result<Arc<dyn DynTool>, String> {
    let tool = entry.configure(options)?;
    for (other, _) in tool.spec().signature.alongside.iter().flatten() {
        registry_index(other).map_err(|why| format!("`{}.signature.alongside`: {why}", entry.option_key()))?;
    }
    Ok(tool)
}

fn registry_index(name: &str) -> Result<usize, String> {
    Toolbox::registered()
        .position(|tool| tool.name == name)
        .ok_or_else(|| no_such_tool(name, Toolbox::registered().map(|tool| tool.name)))
}

fn no_such_tool<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> String {
    format!("There is no tool {}; the tools are {}", quoted(name), names.collect::<Vec<_>>().join(", "))
}

/// Gives each tool its [shared options](tool::Tool::SHARED_OPTIONS), unless it has its own or is turned off.
fn share_options(options: &mut Map<String, Value>) {
    for entry in REGISTRY {
        for shared in entry.properties.shared_options {
            let value = shared.sources.iter().find_map(|source| options.get(&camel_case(source))?.get(shared.name));
            let Some(value) = value.cloned() else { continue };
            if let Value::Object(own) = options.entry(entry.option_key()).or_insert_with(|| Map::new().into()) {
                own.entry(shared.name).or_insert(value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tool::Effect;

    fn object(value: Value) -> Map<String, Value> {
        serde_json::from_value(value).unwrap()
    }

    fn names_where(condition: impl Fn(&ToolProperties) -> bool) -> Vec<&'static str> {
        Toolbox::registered().filter(|tool| condition(tool)).map(|tool| tool.name).collect()
    }

    #[test]
    fn a_shared_option_reaches_the_tools_that_have_none_of_their_own() {
        let mut options = object(json!({
            "edit": { "matchers": ["exact"] },
            "taskGet": { "tasksFile": "a" },
            "taskUpdate": false,
            "taskList": { "tasksFile": "b" },
        }));
        share_options(&mut options);
        let expected = json!({
            "edit": { "matchers": ["exact"] },
            "multiEdit": { "matchers": ["exact"] },
            "taskCreate": { "tasksFile": "a" },
            "taskGet": { "tasksFile": "a" },
            "taskUpdate": false,
            "taskList": { "tasksFile": "b" },
        });
        assert_eq!(options, object(expected));
    }

    #[test]
    fn a_tool_that_needs_the_host_runs_on_the_client_of_a_remote_workspace() {
        assert_eq!(names_where(|tool| tool.needs_host_function), ["tool_search", "web_search", "ask_user", "agent"]);
        assert_eq!(names_where(|tool| tool.needs_host_function && !tool.runs_on_client), [""; 0]);
    }

    #[test]
    fn a_tool_that_is_always_served_changes_nothing() {
        assert_eq!(names_where(|tool| tool.is_always_served), ["describe_env"]);
        assert_eq!(names_where(|tool| tool.is_always_served && tool.effect != Effect::ReadOnly), [""; 0]);
    }

    #[test]
    fn every_option_that_a_tool_declares_exists() {
        for tool in Toolbox::registered() {
            let known = Toolbox::option_names(tool.name).unwrap();
            let shared = tool.shared_options.iter().map(|shared| &shared.name);
            for option in tool.client_options.iter().chain(tool.intent_options).chain(shared) {
                assert!(known.iter().any(|name| name == option), "{} has no option {option}", tool.name);
            }
        }
    }

    #[test]
    fn a_tool_that_is_off_or_unknown_cannot_be_called() {
        let toolbox = Toolbox::new(object(json!({ "ls": false })), WorkspaceSetup::default()).unwrap();
        assert_eq!(toolbox.call("ls", &json!({})).unwrap_err().code, ErrorCode::Denied);
        assert_eq!(toolbox.call("list", &json!({})).unwrap_err().code, ErrorCode::InvalidInput);
    }
}
