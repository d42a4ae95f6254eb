//! The private folders of a runner.

use std::path::{Path, PathBuf};
use std::{fs, io};

use haft_base::{Error, Result};
use haft_fs::spelling::strip_verbatim;
use ring::rand::{SecureRandom, SystemRandom};
use tracing::{debug, warn};

use crate::sandbox::PathRules;
use crate::start_failure::cannot_start;
use crate::{RunnerSettings, system};

/// The real paths of a runner's folders. They stay the same when its supervisor is started again.
pub struct RunnerFolders {
    /// Holds the others, except for a `TMPDIR` that the application named.
    pub private: PathBuf,
    /// The commands' `TMPDIR`.
    pub tmp: PathBuf,
    /// Holds saved output, long scripts and generated git settings. Commands can read it, but not write it.
    pub saved_output: PathBuf,
}

impl RunnerFolders {
    /// Only chooses the paths. The supervisor creates the private folder, so it never exists without a process that
    /// will remove it.
    pub(crate) fn choose(settings: &RunnerSettings, rules: PathRules) -> Result<Self> {
        let name = random_name("haft").map_err(|error| unusable_folder(&settings.host_tmp_folder, &error))?;
        let parent = fs::canonicalize(&settings.host_tmp_folder)
            .map_err(|error| unusable_folder(&settings.host_tmp_folder, &error))?;
        let mut private = strip_verbatim(parent).join(&name);
        // If the allow rules cover the folder, as with `cwd: '/tmp'`, they open it to other workspaces as well.
        let is_allowed =
            |folder: &PathBuf| rules.allow_read.iter().chain(rules.allow_write).any(|rule| rule.reaches_into(folder));
        if is_allowed(&private) {
            let mut others = system::usual_temporary_folders().into_iter().map(|parent| parent.join(&name));
            match others.find(|folder| !is_allowed(folder)) {
                Some(other) => private = other,
                None => debug!(folder = ?private, "the allow rules cover every folder for temporary files"),
            }
        }
        let named_tmp = settings.sandbox.as_ref().and_then(|sandbox| sandbox.tmp_dir.clone());
        let tmp = named_tmp.unwrap_or_else(|| private.join("tmp"));
        Ok(Self { tmp, saved_output: private.join("output"), private })
    }

    /// Call it before each command, since an earlier one, or a cleaner of /tmp, may have removed a folder.
    pub(crate) fn create_missing(&self) -> Result<()> {
        for folder in [&self.tmp, &self.saved_output] {
            if !folder.is_dir() {
                system::create_private_folder(folder).map_err(|error| unusable_folder(folder, &error))?;
            }
        }
        Ok(())
    }

    /// Removes the private folder, in case the supervisor was killed before it could.
    pub(crate) fn remove(&self) {
        if let Err(error) = fs::remove_dir_all(&self.private)
            && error.kind() != io::ErrorKind::NotFound
        {
            warn!(folder = ?self.private, %error, "could not remove a private folder");
        }
    }
}

/// A name such as `haft-3f9a0c1b7e52`, which no other user or command can guess.
///
/// `tempfile` does not fit here: it creates the folder at once, and its names are not cryptographically random.
pub(crate) fn random_name(prefix: &str) -> io::Result<String> {
    let mut bytes = [0; 8];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system gives no random numbers"))?;
    Ok(format!("{prefix}-{:012x}", u64::from_ne_bytes(bytes) >> 16))
}

pub(crate) fn unusable_folder(folder: &Path, error: &io::Error) -> Error {
    let cause = format!("Commands cannot use the temporary folder {}: {error}", folder.display());
    cannot_start(cause, "Tell the user, who can free space or set TMPDIR")
}
