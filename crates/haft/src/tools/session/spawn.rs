use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use haft_supervisor::Exit;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tool::{Output, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::{Application, Cancel, Error, Result, runtime};
use haft_fs::stores::shell_word;
use haft_shell::{Service, Stream};

/// The script is the first line of the input: an argument would show its variables to every process, and has a limit.
const LOADER: &str = r#"IFS= read -r haft_script; eval "unset haft_script; $(printf %b "$haft_script")""#;
/// The program's next write waits while the command has this much to read.
const MAX_UNREAD_INPUT: usize = 1 << 20;

/// Lasts until the command's shell has exited, and gives its exit code.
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
    const ORDER: Order = Order::Follows;
    type Input = Input;
    type Data = i32;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        Self::LABEL.into()
    }

    fn activity(_: &Input) -> String {
        Self::LABEL.into()
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<i32>> {
        let script = script(&input)?;
        let (service, mut output) = call.serve_shell(options.shell.as_deref(), LOADER)?;
        let service = Arc::new(service);
        service.write(format!("{}\n", script.replace('\\', r"\\").replace('\n', r"\n")).as_bytes());
        let feeder = runtime().spawn(feed(call.application.clone(), service.clone(), call.cancel.clone()));
        let mut is_heard = true;
        while let Some((stream, bytes)) = output.next_piece() {
            // Waiting for the answer is what slows a command that writes faster than the program reads.
            let tell = || call.application.ask("output", json!([stream == Stream::Stderr, STANDARD.encode(bytes)]));
            is_heard = is_heard && tell().wait(call.cancel, None).is_some();
        }
        feeder.abort();
        let code = match service.exit() {
            Some(Exit::Code(code)) => code,
            Some(Exit::Signal(signal)) => 128 + signal,
            None => return Err(Error::io(&std::io::Error::other(format!("it {}", service.ending())), "the command")),
        };
        if call.cancel.is_cancelled() {
            service.stop();
            output.drain();
        } else {
            call.keep_until_closed(service, output);
        }
        Ok(Output::new(String::new(), code))
    }
}

fn script(Input { command, folder, env }: &Input) -> Result<String> {
    let mut script = String::new();
    for Variable { name, value } in env {
        let is_word = name.chars().all(|letter| letter == '_' || letter.is_ascii_alphanumeric());
        if !is_word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
            return Err(Error::invalid_input(format!("{name:?} is no name for a variable"), "Correct it"));
        }
        let _ = write!(script, "export {name}={}; ", shell_word(value));
    }
    if let Some(folder) = folder {
        let start = if folder.starts_with('/') { "" } else { "./" };
        let _ = write!(script, "cd {start}{} || exit; ", shell_word(folder));
    }
    script += command;
    if script.contains('\0') { Err(Error::invalid_input("The command holds a NUL", "Remove it")) } else { Ok(script) }
}

/// Passes on the program's input, and ends the command on an abort.
async fn feed(application: Application, service: Arc<Service>, cancel: Cancel) {
    let feeding = async {
        while let Ok(Value::String(piece)) = application.ask("input", json!([])).await {
            service.write(&STANDARD.decode(piece).unwrap_or_default());
            while service.unread_input() > MAX_UNREAD_INPUT {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        service.close_input();
        std::future::pending::<()>().await;
    };
    tokio::select! { () = feeding => {}, () = cancel.cancelled() => service.stop() }
}
