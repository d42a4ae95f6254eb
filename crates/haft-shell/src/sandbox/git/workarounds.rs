//! Keeps git working where commands may read only part of a work tree.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tracing::debug;
use xxhash_rust::xxh3::xxh3_64;

use super::{config, excludes, racy_index};
use crate::Environment;
use crate::sandbox::Plan;
use crate::sandbox::real_path::RealPath;
use crate::system::os_string_from_bytes;
use haft_base::Cancel;
use haft_fs::{FileSystem, LocalDisk};

const MAX_CONFIG_BYTES: usize = 1 << 20;

/// Sets git up, for each command, so that it does not try to read what commands may not read.
pub(crate) struct GitWorkarounds {
    /// Where the generated files go. Commands can read it, and cannot write it.
    folder: PathBuf,
    /// The index as it was last checked. Commands that start together wait here until it has been refreshed.
    checked_index: Mutex<Option<RealPath>>,
    writing: Mutex<()>,
}

impl GitWorkarounds {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, checked_index: Mutex::default(), writing: Mutex::default() }
    }

    /// Returns the variables for a command in `cwd`. Without them git fails more often, but still does no harm.
    ///
    /// It may wait for up to a second, and change the time of the index.
    pub fn prepare(
        &self,
        plan: &Plan,
        cwd: &Path,
        environment: &Environment,
        cancel: &Cancel,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = self.avoid_unreadable_files(plan, cwd, environment, cancel);
        variables.extend(ceiling_variable(plan, cwd, environment));
        variables
    }

    fn avoid_unreadable_files(
        &self,
        plan: &Plan,
        cwd: &Path,
        environment: &Environment,
        cancel: &Cancel,
    ) -> Vec<(OsString, OsString)> {
        // The command may be about to make a repository.
        let future_git_dir = cwd.join(".git");
        let (work_tree, git_dir, common_dir) = match &plan.repository {
            Some(repository) => (repository.work_tree.as_path(), &repository.git_dir, &repository.common_dir.path),
            None => (cwd, &future_git_dir, &future_git_dir),
        };
        let hides_some = !plan.can_read(work_tree) || plan.hidden.iter().any(|real| real.path.starts_with(work_tree));
        if !hides_some || plan.is_unreadable(git_dir) {
            return Vec::new();
        }
        let index = git_dir.join("index");
        if plan.can_write(&index) && !plan.read_only.iter().any(|real| real.contains(&index)) {
            let mut checked_index = self.checked_index.lock();
            let present = RealPath::at(index.clone());
            if *checked_index != present {
                racy_index::refresh(&index, work_tree, |path| plan.is_unreadable(path), cancel);
                *checked_index = if cancel.is_cancelled() { None } else { present };
            }
        }

        // Commands can write some of these files, so none is read that they could not read themselves.
        let read = |path: &Path| {
            let real = fs::canonicalize(path).ok().filter(|real| !plan.is_unreadable(real))?;
            let content = LocalDisk.open(&real).and_then(|file| file.read_all(0, MAX_CONFIG_BYTES));
            content.inspect_err(|error| debug!(file = ?real, %error, "could not read git's settings")).ok()?
        };
        let read_text = |path: &Path| Some(String::from_utf8_lossy(&read(path)?).into_owned());
        let of_repository = vec![common_dir.join("config"), git_dir.join("config.worktree")];
        let files = [vec!["/etc/gitconfig".into()], config::user_files(environment), of_repository].concat();
        // Git takes only one excludes file. The generated one replaces the user's, so it must repeat its patterns.
        let Some(user_excludes) = config::referenced_files(&files, environment, read_text).excludes else {
            debug!("git gets no excludes for unreadable files, because the user's own excludes file is not known");
            return Vec::new();
        };
        let patterns = excludes::patterns(plan, work_tree, &read(&user_excludes).unwrap_or_default());
        self.excludes_variables(&patterns, git_dir, environment).unwrap_or_else(|error| {
            debug!(%error, "could not write git's excludes for unreadable files");
            Vec::new()
        })
    }

    /// The variables that make git ignore `patterns`, only in the repository whose git folder is `git_dir`.
    fn excludes_variables(
        &self,
        patterns: &[u8],
        git_dir: &Path,
        environment: &Environment,
    ) -> io::Result<Vec<(OsString, OsString)>> {
        let excludes = self.write_shared_file(patterns)?.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        let included = self
            .write_shared_file(format!("[core]\nexcludesFile = \"{}\"\n", excludes.replace('\n', r"\n")).as_bytes())?;
        let key = [&b"includeIf.gitdir:"[..], &excludes::literal(git_dir), b".path"].concat();
        let number = environment.get("GIT_CONFIG_COUNT").and_then(|count| count.parse::<u16>().ok()).unwrap_or(0);
        Ok(vec![
            ("GIT_CONFIG_COUNT".into(), (u32::from(number) + 1).to_string().into()),
            (format!("GIT_CONFIG_KEY_{number}").into(), os_string_from_bytes(key)),
            (format!("GIT_CONFIG_VALUE_{number}").into(), included.into()),
        ])
    }

    /// Writes a file that commands can read. It is named for its content, so it never changes under a command that
    /// still runs.
    fn write_shared_file(&self, content: &[u8]) -> io::Result<PathBuf> {
        let path = self.folder.join(format!("git-{:016x}", xxh3_64(content)));
        let _lock = self.writing.lock();
        if !fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.len() == content.len() as u64) {
            // The landlock tier cannot keep a link out of the folder if the policy makes all of /tmp writable.
            // If something is there and cannot be removed, `create_new` fails.
            let _ = fs::remove_file(&path);
            File::create_new(&path)?.write_all(content)?;
        }
        Ok(path)
    }
}

/// Keeps git from looking for a repository above `cwd`, where it can read nothing. Without a root folder of its own,
/// git would see the `.git` file there, and complain of permissions instead of saying that this is no repository.
fn ceiling_variable(plan: &Plan, cwd: &Path, environment: &Environment) -> Option<(OsString, OsString)> {
    const NAME: &str = "GIT_CEILING_DIRECTORIES";
    let parent = cwd.parent()?;
    if plan.repository.is_some() || parent.ancestors().any(|above| plan.can_read(&above.join(".git"))) {
        return None;
    }
    let existing = environment.get(NAME).into_iter().flat_map(std::env::split_paths);
    Some((NAME.into(), std::env::join_paths(existing.chain([parent.into()])).ok()?))
}
