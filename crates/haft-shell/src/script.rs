//! Hands a script to a shell exactly as it was given.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Environment;
use super::output::Archive;
use super::system::{MAX_SCRIPT_ARGUMENT_BYTES, program_at, shell_folders};
use haft_base::{Error, ErrorCode, Result};

/// The shell that the option names, or else bash, or else sh.
pub fn find_shell(named: Option<&str>, environment: &Environment) -> Result<PathBuf> {
    let usual = |name: &str| shell_folders(environment).find_map(|folder| program_at(folder.join(name)));
    let found = match named {
        Some(name) if Path::new(name).is_absolute() => program_at(name.into()),
        Some(name) => environment.search_path().find_map(|folder| program_at(folder.join(name))),
        None => usual("bash").or_else(|| usual("sh")),
    };
    found.ok_or_else(|| {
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
        if text.len() <= MAX_SCRIPT_ARGUMENT_BYTES {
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
