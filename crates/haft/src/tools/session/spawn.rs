//! Runs a command for `sandboxSession()`, with its input and output streamed byte for byte.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use haft_supervisor::Exit;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Cancel, Error, HostChannel, Result, runtime};
use haft_fs::stores::shell_word;
use haft_shell::{Service, Stream};

/// Reads the script from the first line of the input. As an argument, the script would show its variables to every
/// process, and its length would be limited.
const SCRIPT_LOADER: &str = r#"IFS= read -r haft_script; eval "unset haft_script; $(printf %b "$haft_script")""#;
/// The program's next write waits while the command has this much to read.
const MAX_UNREAD_INPUT: usize = 1 << 20;

/// A call lasts until the command's shell has exited, and returns its exit code.
pub struct SessionSpawn;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    command: String,
    folder: Option<String>,
    #[serde(default)]
    env: Vec<Variable>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    shell: Option<String>,
}

impl Tool for SessionSpawn {
    const NAME: &'static str = "sandbox";
    const LABEL: &'static str = "Run command";
    const ORDER: CallOrder = CallOrder::Follows;
    type Input = Input;
    type Data = i32;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        Self::LABEL.into()
    }

    fn activity(_: &Input) -> String {
        Self::LABEL.into()
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<i32>> {
        let script = build_script(&input)?;
        let (service, mut output) = context.commands().start_raw_shell(options.shell.as_deref(), SCRIPT_LOADER)?;
        let service = Arc::new(service);
        service.write(format!("{}\n", script.replace('\\', r"\\").replace('\n', r"\n")).as_bytes());
        let input_task = runtime().spawn(forward_input(context.host.clone(), service.clone(), context.cancel.clone()));
        let mut is_host_listening = true;
        while let Some((stream, bytes)) = output.next_chunk() {
            if is_host_listening {
                let args = json!([stream == Stream::Stderr, STANDARD.encode(bytes)]);
                // Waiting for the reply slows down a command that writes faster than the program reads.
                is_host_listening = context.host.ask("output", args).wait(context.cancel, None).is_some();
            }
        }
        input_task.abort();
        let code = match service.exit() {
            Some(Exit::Code(code)) => code,
            Some(Exit::Signal(signal)) => 128 + signal,
            None => {
                return Err(Error::io(
                    &std::io::Error::other(format!("it {}", service.describe_exit())),
                    "the command",
                ));
            }
        };
        if context.cancel.is_cancelled() {
            service.stop();
            output.drain();
        } else {
            context.commands().keep_until_closed(service, output);
        }
        Ok(Output::new(String::new(), code))
    }
}

/// The command, after the lines that set its variables and its folder.
fn build_script(Input { command, folder, env }: &Input) -> Result<String> {
    let mut script = String::new();
    for Variable { name, value } in env {
        let is_word = name.chars().all(|letter| letter == '_' || letter.is_ascii_alphanumeric());
        if !is_word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
            return Err(Error::invalid_input(format!("{name:?} is no name for a variable"), "Correct it"));
        }
        script += &format!("export {name}={}; ", shell_word(value));
    }
    if let Some(folder) = folder {
        let start = if folder.starts_with('/') { "" } else { "./" };
        script += &format!("cd {start}{} || exit; ", shell_word(folder));
    }
    script += command;
    if script.contains('\0') { Err(Error::invalid_input("The command holds a NUL", "Remove it")) } else { Ok(script) }
}

/// Passes on the program's input, and ends the command on an abort.
async fn forward_input(host: HostChannel, service: Arc<Service>, cancel: Cancel) {
    let forwarding = async {
        while let Ok(Value::String(piece)) = host.ask("input", json!([])).await {
            match STANDARD.decode(piece) {
                Ok(bytes) => service.write(&bytes),
                Err(_) => tracing::warn!("dropping a part of a command's input that is not base64"),
            }
            while service.unread_input() > MAX_UNREAD_INPUT {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        service.close_input();
        std::future::pending::<()>().await;
    };
    tokio::select! { () = forwarding => {}, () = cancel.cancelled() => service.stop() }
}
