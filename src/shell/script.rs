//! Hands a script to a shell exactly as it was given.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Environment;
use super::output::Archive;
use crate::base::{Error, ErrorCode, Result};

/// Linux takes at most 128 KiB in one argument.
const MAX_ARGUMENT_BYTES: usize = 100_000;

/// The shell that the option names, or else bash, or else sh.
pub fn find_shell(named: Option<&str>, environment: &Environment) -> Result<PathBuf> {
    let is_program =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    // The system's folders come first: `PATH` often starts inside the project, where a command can put a `bash`.
    let find = |name: &str| {
        let system = ["/bin", "/usr/bin"].map(PathBuf::from).into_iter().filter(|_| named.is_none());
        system.chain(environment.search_path()).map(|folder| folder.join(name)).find(is_program)
    };
    named.map_or_else(|| find("bash").or_else(|| find("sh")), find).ok_or_else(|| {
        let cause = format!("The shell {} was not found", named.unwrap_or("bash, or sh,"));
        Error::new(ErrorCode::Unavailable, cause, "Tell the user, who can install it or set the shell option")
    })
}

/// A shell's arguments. A long script is in a file, which lasts as long as this does.
pub struct Script {
    pub arguments: Vec<OsString>,
    file: Option<PathBuf>,
}

impl Script {
    pub fn new(text: &str, archive: &Archive) -> io::Result<Self> {
        if text.len() <= MAX_ARGUMENT_BYTES {
            // Or the shell would take it for an option of its own.
            let guard = if text.starts_with(['-', '+']) { " " } else { "" };
            return Ok(Self { arguments: vec!["-c".into(), [guard, text].concat().into()], file: None });
        }
        let path = archive.fresh_path("sh");
        let script = Self { arguments: vec![path.clone().into()], file: Some(path.clone()) };
        File::create_new(Path::new(&path))?.write_all(text.as_bytes())?;
        Ok(script)
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        if let Some(file) = &self.file {
            let _ = fs::remove_file(file);
        }
    }
}
