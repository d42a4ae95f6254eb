//! `haft call`, which runs one tool and prints its result.

use std::io::{self, IsTerminal, Read};

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use crate::flags;
use crate::output::{Exit, complain, print, print_to_stderr, unless_interrupted};
use haft::tool::{self, CallRequest, CallResult, RawInput};
use haft::tools::ToolboxConfig;
use haft::{ToolDefinition, ToolOutput, Toolbox};
use haft_base::{Cancel, byte_size, runtime};

pub fn add_arguments(command: Command) -> Command {
    let switch =
        |name: &'static str, help: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    command.args([
        Arg::new("tool").value_name("TOOL").required(true).help("Such as read, edit, grep or bash"),
        Arg::new("input").value_name("JSON").help("The tool's input. Without it, or with -, it is read from stdin"),
        switch("preview", "Print the diff that a change would make, and change nothing"),
        switch("schema", "Print the tool's description and the schema of its input, and run nothing"),
    ])
}

/// Fails with what is wrong in the arguments.
pub fn run(mut config: ToolboxConfig, matches: &ArgMatches, interrupt: &Cancel) -> Result<Exit, String> {
    // Each call is a process of its own, which cannot know of an earlier read.
    config.options.entry("readBeforeWrite").or_insert(false.into());
    let toolbox = config.build(&[])?;
    let name = flags::runnable_tool(&toolbox, matches.get_one::<String>("tool").map_or("", String::as_str))?;
    if !config.allows(name) {
        return Err(format!("The flags leave `{name}` out"));
    }
    let definition = toolbox.tool(name, Map::new())?.definition(&toolbox.workspace);
    if matches.get_flag("schema") {
        let ToolDefinition { name, description, input_schema, .. } = definition;
        let shown = json!({ "name": name, "description": description, "inputSchema": input_schema });
        return Ok(print(format!("{shown:#}"), Exit::Done, interrupt));
    }
    let input = input_json(matches, &definition, toolbox.workspace.limits().max_input_bytes, interrupt)?;
    let request = CallRequest { is_preview: matches.get_flag("preview"), ..CallRequest::default() };
    let result = call_tool(&toolbox, name, input.into(), request, interrupt);
    toolbox.close();
    Ok(report(result?, matches, interrupt))
}

/// Makes one call, and blocks until it is over. `interrupt` aborts it.
pub fn call_tool(
    toolbox: &Toolbox,
    name: &str,
    input: RawInput,
    request: CallRequest,
    interrupt: &Cancel,
) -> Result<CallResult, String> {
    let (sender, mut receiver) = oneshot::channel();
    let request = CallRequest { is_aborted: interrupt.is_cancelled(), ..request };
    let call = tool::start(&toolbox.workspace, toolbox.tool(name, Map::new())?, input, request, |result| {
        // The receiver is awaited below, even after an interrupt.
        let _ = sender.send(result);
    });
    let result = runtime().block_on(async {
        tokio::select! {
            result = &mut receiver => return result,
            () = interrupt.cancelled() => call.cancel.cancel(),
        }
        receiver.await
    });
    result.map_err(|_| "The call was lost".into())
}

/// The input from the arguments or from stdin. It is known to be JSON.
fn input_json(
    matches: &ArgMatches,
    definition: &ToolDefinition,
    max_bytes: usize,
    interrupt: &Cancel,
) -> Result<String, String> {
    let fields = definition.input_schema.get("properties").and_then(Value::as_object);
    let has_fields = fields.is_some_and(|fields| !fields.is_empty());
    let text = match matches.get_one::<String>("input").map(String::as_str) {
        None if !has_fields || io::stdin().is_terminal() => String::new(),
        None | Some("-") => read_stdin(max_bytes, interrupt)?,
        Some(json) => json.to_owned(),
    };
    let json = text.trim_start_matches('\u{feff}').trim();
    if json.is_empty() {
        return Ok("{}".into());
    }
    serde_json::from_str::<serde::de::IgnoredAny>(json).map_err(|error| format!("The input is not JSON: {error}"))?;
    Ok(json.to_owned())
}

fn read_stdin(max_bytes: usize, interrupt: &Cancel) -> Result<String, String> {
    let read = move || {
        let mut bytes = Vec::new();
        io::stdin().take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = unless_interrupted(read, interrupt).ok_or("Interrupted")?.map_err(|error| format!("stdin: {error}"))?;
    if bytes.len() > max_bytes {
        return Err(format!("The input is over {} (maxInputBytes)", byte_size(max_bytes as u64)));
    }
    String::from_utf8(bytes).map_err(|_| "The input is not UTF-8".into())
}

/// Prints the result as the flags ask, and gives the exit code.
fn report(result: CallResult, matches: &ArgMatches, interrupt: &Cancel) -> Exit {
    let exit = match &result.outcome {
        Ok(output) if output.has_work_failed => Exit::WorkFailed,
        Ok(_) => Exit::Done,
        Err(_) => Exit::Failed,
    };
    if let Ok(ToolOutput { running_job: Some(job), .. }) = &result.outcome {
        complain(&format!("{job} has been stopped: a job ends with its call, and lasts only in `haft mcp`"));
    }
    if matches.get_flag("json") {
        return print(result.to_json(), exit, interrupt);
    }
    match result.outcome {
        Ok(output) => {
            // The text of a preview speaks of the change as made, so the diff is printed instead.
            let diff = if matches.get_flag("preview") { diff_of(&output) } else { None };
            print(diff.unwrap_or(output.text), exit, interrupt)
        }
        Err(error) => {
            print_to_stderr(&error.text);
            exit
        }
    }
}

/// `None` if the change is empty, or the tool gives no diff.
fn diff_of(output: &ToolOutput) -> Option<String> {
    let data = output.data().ok()?;
    data["diff"].as_str().filter(|diff| !diff.is_empty()).map(str::to_owned)
}
