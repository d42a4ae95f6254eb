//! Starts Haft's own programs, the supervisor and the document parser.
//!
//! The host runs them unconfined, and they often lie in the project's `node_modules`, where a model may write. So
//! before a model can write there, each is copied out of its reach, and from then on only the copy is started.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;

use super::is_shortage;

/// The copy of each protected program, or why there is none. A program with no copy is never started again.
static COPIES: Mutex<BTreeMap<PathBuf, io::Result<PathBuf>>> = Mutex::new(BTreeMap::new());

/// Copies `program` out of a model's reach, once for the process. It fails only when descriptors or memory have run
/// out, and must then be called again. Any other failure is reported by [`program_command`].
pub fn protect_program(program: &Path) -> io::Result<()> {
    // Windows has no sandbox, so a command could reach the copy too.
    if cfg!(windows) {
        return Ok(());
    }
    let mut copies = COPIES.lock();
    if copies.contains_key(program) {
        return Ok(());
    }
    let copied = match make_private_copy(program) {
        Err(error) if is_shortage(&error) => return Err(error),
        copied => copied,
    };
    if let Err(error) = &copied {
        tracing::warn!(?program, %error, "a helper program could not be copied, and will not be started");
    }
    copies.insert(program.to_owned(), copied);
    Ok(())
}

/// The command that starts `program`, or its copy if it is protected.
pub fn program_command(program: &Path) -> io::Result<Command> {
    match COPIES.lock().get(program) {
        None => Ok(Command::new(program)),
        Some(Err(error)) => {
            Err(io::Error::new(error.kind(), format!("it could not be copied to a safe place: {error}")))
        }
        Some(Ok(copy_path)) => {
            #[cfg_attr(windows, allow(unused_mut))]
            let mut command = Command::new(copy_path);
            #[cfg(unix)]
            std::os::unix::process::CommandExt::arg0(&mut command, program);
            Ok(command)
        }
    }
}

/// A sealed file in memory, which stays open for as long as the process lives.
#[cfg(target_os = "linux")]
fn make_private_copy(program: &Path) -> io::Result<PathBuf> {
    use std::fs::File;
    use std::os::fd::IntoRawFd;

    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
    use rustix::io::Errno;

    let mut original = File::open(program)?;
    let name = program.file_name().unwrap_or_default();
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut copy = File::from(match memfd_create(name, flags | MemfdFlags::EXEC) {
        // Before Linux 6.3 there is no such flag, and every file in memory may be run.
        Err(Errno::INVAL) => memfd_create(name, flags)?,
        created => created?,
    });
    io::copy(&mut original, &mut copy)?;
    fcntl_add_seals(&copy, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    Ok(format!("/proc/self/fd/{}", copy.into_raw_fd()).into())
}

/// A file in the user's temporary folder, which the system clears.
#[cfg(not(target_os = "linux"))]
fn make_private_copy(program: &Path) -> io::Result<PathBuf> {
    let folder = std::env::temp_dir().join(format!("haft-program-{:016x}", fastrand::u64(..)));
    std::fs::create_dir(&folder)?;
    let copy_path = folder.join(program.file_name().unwrap_or_default());
    std::fs::copy(program, &copy_path)?;
    Ok(copy_path)
}
