//! `haft call`.

use std::io::{self, IsTerminal, Read, Write};

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use super::{Exit, complain, flags, print, unless_interrupted};
use haft::tool::{self, Request};
use haft::tools::{Offer, Toolbox};
use haft_base::{Cancel, byte_size, runtime};

pub fn arguments(command: Command) -> Command {
    let switch =
        |name: &'static str, help: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    command.args([
        Arg::new("tool").value_name("TOOL").required(true).help("Such as read, edit, grep or bash"),
        Arg::new("input").value_name("JSON").help("The tool's input. Without it, or with -, it is read from stdin"),
        switch("preview", "Print the diff that a change would make, and change nothing"),
        switch("schema", "Print the tool's description and the schema of its input, and run nothing"),
    ])
}

pub fn run(mut offer: Offer, matches: &ArgMatches, interrupt: &Cancel) -> Result<Exit, String> {
    // Each call is a process of its own, and could not know of an earlier read.
    offer.options.entry("readBeforeWrite").or_insert(false.into());
    let toolbox = offer.toolbox(&[])?;
    let name = flags::tool_name(&toolbox, matches.get_one::<String>("tool").map_or("", String::as_str))?;
    if !offer.allows(name) {
        return Err(format!("The flags leave `{name}` out"));
    }
    let definition = toolbox.tool(name, Map::new())?.definition(&toolbox.workspace);
    if matches.get_flag("schema") {
        let shown: Value =
            ["name", "description", "inputSchema"].map(|key| (key, definition[key].clone())).into_iter().collect();
        return Ok(print(format!("{shown:#}"), Exit::Done, interrupt));
    }
    let has_fields = definition["inputSchema"]["properties"].as_object().is_some_and(|fields| !fields.is_empty());
    let input = match matches.get_one::<String>("input").map(String::as_str) {
        None if !has_fields || io::stdin().is_terminal() => String::new(),
        None | Some("-") => read_input(toolbox.workspace.limits().max_input_bytes, interrupt)?,
        Some(json) => json.to_owned(),
    };
    let input = Some(input.trim_start_matches('\u{feff}').trim()).filter(|input| !input.is_empty()).unwrap_or("{}");
    serde_json::from_str::<serde::de::IgnoredAny>(input).map_err(|error| format!("The input is not JSON: {error}"))?;

    let request = Request { is_preview: matches.get_flag("preview"), ..Request::default() };
    let result = once(&toolbox, name, input.to_owned(), request, interrupt);
    runtime().block_on(toolbox.workspace.close());
    let result = result?;
    let (exit, text) = (exit_of(name, &result), result["text"].as_str().unwrap_or_default());
    if let Some(job) = result["data"]["jobId"].as_str().filter(|_| name == "bash") {
        complain(&format!("{job} has been stopped: a job ends with its call, and lasts only in `haft mcp`"));
    }
    if matches.get_flag("json") {
        return Ok(print(result.to_string(), exit, interrupt));
    }
    if result["status"] != "ok" {
        let _ = writeln!(io::stderr(), "{text}");
        return Ok(exit);
    }
    // The text speaks of the change as made.
    let diff = result["data"]["diff"].as_str().filter(|diff| matches.get_flag("preview") && !diff.is_empty());
    Ok(print(diff.unwrap_or(text).to_owned(), exit, interrupt))
}

/// The result of one call.
pub fn once(
    toolbox: &Toolbox,
    name: &str,
    input: String,
    request: Request,
    interrupt: &Cancel,
) -> Result<Value, String> {
    let (tell, mut result) = oneshot::channel();
    let request = Request { is_aborted: interrupt.is_cancelled(), ..request };
    let running = tool::start(&toolbox.workspace, toolbox.tool(name, Map::new())?, input.into(), request, |json| {
        _ = tell.send(json)
    });
    let json = runtime().block_on(async {
        tokio::select! {
            json = &mut result => return json,
            () = interrupt.cancelled() => running.cancel.cancel(),
        }
        result.await
    });
    serde_json::from_str(&json.unwrap_or_default()).map_err(|error| format!("The result cannot be read: {error}"))
}

fn read_input(max_bytes: usize, interrupt: &Cancel) -> Result<String, String> {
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

fn exit_of(tool: &str, result: &Value) -> Exit {
    let data = &result["data"];
    let has_failed = match tool {
        "bash" => data["exitCode"] != 0,
        "web_fetch" | "http_request" => data["status"].as_u64().is_some_and(|status| status >= 400),
        _ => false,
    };
    match (result["status"] == "ok", has_failed) {
        (false, _) => Exit::Failed,
        (true, true) => Exit::WorkFailed,
        (true, false) => Exit::Done,
    }
}
