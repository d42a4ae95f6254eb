//! The supervisor. Forking a large, threaded host is slow, and little is safe between its fork and exec, so this
//! small program with one thread does it instead. The library of this crate describes the conversation.

#[cfg(unix)]
mod server;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(unix)]
    let outcome = server::run();
    #[cfg(not(unix))]
    let outcome: std::io::Result<()> = Err(std::io::ErrorKind::Unsupported.into());

    if let Err(error) = outcome {
        eprintln!("haft-supervisor is started by @haft/tools, not by hand: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
