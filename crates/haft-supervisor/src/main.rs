//! The supervisor's program.
//!
//! Forking a large host with many threads is slow, and little is safe between its fork and exec. So this small program,
//! which has one thread, starts the commands. The library of this crate describes the protocol.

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
