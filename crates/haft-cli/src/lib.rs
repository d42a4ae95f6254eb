//! The `haft` command.
//!
//! `flags` turns the arguments into a [`ToolboxConfig`]. Then `call` runs one tool, `doctor` checks the machine, or
//! `mcp` serves the tools on stdin and stdout. If the first line on stdin comes from `connectWorkspace()`, the
//! `haft-remote` crate serves it instead. The command runs inside the Node addon, on one of Haft's threads.

mod call;
mod doctor;
mod flags;
mod mcp;
mod output;

use std::io::{self, BufRead, Read};

use clap::{Arg, ArgAction, ArgMatches, Command};

pub use output::{Exit, complain};

use haft::WorkspaceSetup;
use haft::tools::ToolboxConfig;
use haft_base::Cancel;

const MAX_FIRST_LINE_BYTES: u64 = 16_000_000;

const EXIT_CODES: &str = "\
Exit codes:
  0      It worked
  1      The tool gave an error, a check failed, or the connection was lost
  2      The arguments are wrong
  3      The tool worked, but its command failed or timed out, or its HTTP status is 400 or more
  128+n  Signal n ended it, after the cleaning up";

fn command() -> Command {
    let json = |help: &'static str| Arg::new("json").long("json").action(ArgAction::SetTrue).help(help);
    let mcp = Command::new("mcp").about("Serve the tools over MCP on stdin and stdout, or serve connectWorkspace()");
    let call = call::add_arguments(Command::new("call").about("Run one tool, and print its result"))
        .arg(json("Print the whole result as JSON, on stdout even if it is an error"));
    let doctor = Command::new("doctor")
        .about("Say what works on this machine, and the cure for what does not")
        .arg(json("Print the checks as JSON"));
    Command::new("haft")
        .about("File, search, shell, web and code tools for agents, confined to a folder")
        .version(env!("CARGO_PKG_VERSION"))
        .no_binary_name(true)
        .bin_name("haft")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .after_help(EXIT_CODES)
        .subcommands([mcp, call, doctor].map(|command| command.args(flags::workspace_flags()).after_help(EXIT_CODES)))
}

/// Runs the command with `args`, which do not include the program's name. It blocks until the command is over and has
/// cleaned up. `interrupt` makes it stop early.
pub fn run(args: Vec<String>, setup: WorkspaceSetup, interrupt: &Cancel) -> Exit {
    #[cfg(unix)]
    output::make_streams_blocking();
    let matches = match command().try_get_matches_from(args) {
        Ok(matches) => matches,
        // `--help` and `--version` arrive here too, and go to stdout.
        Err(message) => {
            if let Err(error) = message.print() {
                tracing::debug!(%error, "the usage cannot be printed");
            }
            return if message.use_stderr() { Exit::Misused } else { Exit::Done };
        }
    };
    let Some((name, matches)) = matches.subcommand() else { return Exit::Misused };
    run_subcommand(name, matches, setup, interrupt).unwrap_or_else(|mistake| {
        complain(&mistake);
        Exit::Misused
    })
}

/// Fails with what is wrong in the arguments.
fn run_subcommand(name: &str, matches: &ArgMatches, setup: WorkspaceSetup, interrupt: &Cancel) -> Result<Exit, String> {
    let config = flags::toolbox_config(matches, setup)?;
    match name {
        "call" => call::run(config, matches, interrupt),
        "doctor" => doctor::run(&config, matches, interrupt),
        _ => match serve(config, interrupt) {
            Ok(()) => Ok(Exit::Done),
            Err(why) => {
                complain(&why);
                Ok(Exit::Failed)
            }
        },
    }
}

/// `haft mcp`. The first line on stdin tells an MCP client from `connectWorkspace()`.
fn serve(config: ToolboxConfig, interrupt: &Cancel) -> Result<(), String> {
    let read_first_line = || {
        let mut line = Vec::new();
        io::stdin().lock().take(MAX_FIRST_LINE_BYTES).read_until(b'\n', &mut line).map(|_| line)
    };
    let Some(line) = output::unless_interrupted(read_first_line, interrupt) else { return Ok(()) };
    let line = line.map_err(|error| format!("stdin: {error}"))?;
    if haft_remote::is_greeting(&line) {
        haft_remote::serve(config, &line, interrupt)
    } else {
        mcp::serve(&config, line, interrupt)
    }
}
