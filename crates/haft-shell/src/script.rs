//! Hands a script to a shell exactly as it was given.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Environment;
use crate::output::OutputFolder;
use crate::system::{MAX_SCRIPT_ARGUMENT_BYTES, executable_at, shell_folders};
use haft_base::{Error, ErrorCode, Result};

/// Finds the shell that the `shell` option names, or else bash, or else sh.
pub fn find_shell(named: Option<&str>, environment: &Environment) -> Result<PathBuf> {
    let in_usual_folders = |name: &str| shell_folders(environment).find_map(|folder| executable_at(folder.join(name)));
    let found = match named {
        Some(name) if Path::new(name).is_absolute() => executable_at(name.into()),
        Some(name) => environment.search_path().find_map(|folder| executable_at(folder.join(name))),
        None => in_usual_folders("bash").or_else(|| in_usual_folders("sh")),
    };
    found.ok_or_else(|| {
        let cause = format!("The shell {} was not found", named.unwrap_or("bash, or sh,"));
        Error::new(ErrorCode::Unavailable, cause, "Tell the user, who can install it or set the shell option")
            .with_reason("shell-not-found")
    })
}

/// A shell's arguments. A long script is in a file, which lasts as long as this does.
pub(crate) struct Script {
    pub arguments: Vec<OsString>,
    file: Option<PathBuf>,
}

impl Script {
    pub fn new(text: &str, output_folder: &OutputFolder) -> io::Result<Self> {
        if text.len() <= MAX_SCRIPT_ARGUMENT_BYTES {
            // Without the space, the shell would take the script for an option of its own.
            let prefix = if text.starts_with(['-', '+']) { " " } else { "" };
            return Ok(Self { arguments: vec!["-c".into(), [prefix, text].concat().into()], file: None });
        }
        let path = output_folder.fresh_path("sh");
        let script = Self { arguments: vec![path.clone().into()], file: Some(path.clone()) };
        File::create_new(&path)?.write_all(text.as_bytes())?;
        Ok(script)
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        if let Some(file) = &self.file
            && let Err(error) = fs::remove_file(file)
        {
            tracing::debug!(?file, %error, "could not remove a script's file");
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_looks_like_an_option_stays_a_script() {
        assert_eq!(Script::new("-x", &OutputFolder::disabled()).unwrap().arguments, ["-c", " -x"]);
    }

    #[test]
    fn a_long_script_is_in_a_file_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let text = "#".repeat(MAX_SCRIPT_ARGUMENT_BYTES + 1);
        let script = Script::new(&text, &OutputFolder::new(folder.path().into())).unwrap();
        let file = folder.path().join("1.sh");
        assert_eq!(script.arguments, [file.as_os_str()]);
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
        drop(script);
        assert!(!file.exists());
    }
}
