//! The `haft` command. `flags` turns its arguments into an [`Offer`], which each subcommand then serves in its way.

mod call;
mod doctor;
mod flags;
mod mcp;

use std::io::{self, BufRead, Read, Write};

use clap::{Arg, ArgAction, ArgMatches, Command};

use haft::tools::Offer;
use haft::workspace::Origin;
use haft_base::{Cancel, runtime};

const MAX_GREETING_BYTES: u64 = 16_000_000;

const EXIT_CODES: &str = "\
Exit codes:
  0      It worked
  1      The tool gave an error, a check failed, or the connection was lost
  2      The arguments are wrong
  3      The tool worked, but its command failed or timed out, or its HTTP status is 400 or more
  128+n  Signal n ended it, after the cleaning up";

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Misused = 2,
    WorkFailed = 3,
}

fn command() -> Command {
    let json = |help: &'static str| Arg::new("json").long("json").action(ArgAction::SetTrue).help(help);
    let mcp = Command::new("mcp").about("Serve the tools over MCP on stdin and stdout, or serve connectWorkspace()");
    let call = call::arguments(Command::new("call").about("Run one tool, and print its result"))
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
        .subcommands([mcp, call, doctor].map(|command| command.args(flags::all()).after_help(EXIT_CODES)))
}

/// Blocks until the command is over, and has cleaned up.
pub fn run(args: Vec<String>, origin: Origin, interrupt: &Cancel) -> Exit {
    // Whoever shares these pipes may have left them non-blocking.
    #[cfg(unix)]
    let _ = (rustix::io::ioctl_fionbio(io::stdin(), false), rustix::io::ioctl_fionbio(io::stdout(), false));
    let matches = match command().try_get_matches_from(args) {
        Ok(matches) => matches,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Exit::Misused } else { Exit::Done };
        }
    };
    let Some((name, matches)) = matches.subcommand() else { return Exit::Misused };
    dispatch(name, matches, origin, interrupt).unwrap_or_else(|mistake| {
        complain(&mistake);
        Exit::Misused
    })
}

/// Fails with what is wrong in the arguments.
fn dispatch(name: &str, matches: &ArgMatches, origin: Origin, interrupt: &Cancel) -> Result<Exit, String> {
    let offer = flags::offer(matches, origin)?;
    match name {
        "call" => call::run(offer, matches, interrupt),
        "doctor" => doctor::run(&offer, matches, interrupt),
        _ => Ok(serve(offer, interrupt).map_or_else(
            |why| {
                complain(&why);
                Exit::Failed
            },
            |()| Exit::Done,
        )),
    }
}

/// The first line tells an MCP client from `connectWorkspace`.
fn serve(offer: Offer, interrupt: &Cancel) -> Result<(), String> {
    let first_line = || {
        let mut line = Vec::new();
        io::stdin().lock().take(MAX_GREETING_BYTES).read_until(b'\n', &mut line).map(|_| line)
    };
    match unless_interrupted(first_line, interrupt).transpose().map_err(|error| format!("stdin: {error}"))? {
        None => Ok(()),
        Some(line) if haft_remote::is_greeting(&line) => haft_remote::serve(offer, &line, interrupt),
        Some(line) => mcp::serve(&offer, line, interrupt),
    }
}

/// A read of stdin cannot be stopped, so it is left behind.
fn unless_interrupted<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static, interrupt: &Cancel) -> Option<T> {
    runtime().block_on(async {
        tokio::select! {
            done = runtime().spawn_blocking(work) => done.ok(),
            () = interrupt.cancelled() => None,
        }
    })
}

pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "haft: {message}");
}

/// A reader that has left, as `head` does, is no failure. A full disk is.
fn print(text: String, exit: Exit, interrupt: &Cancel) -> Exit {
    let write = move || writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text));
    match unless_interrupted(write, interrupt) {
        Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(&format!("stdout: {error}"));
            Exit::Failed
        }
        _ => exit,
    }
}
