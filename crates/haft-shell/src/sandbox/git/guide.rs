use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{excludes, index, settings};
use crate::Environment;
use crate::sandbox::Plan;
use crate::sandbox::place::Place;
use crate::system::name_from;
use haft_base::Cancel;
use haft_fs::{FileSystem, LocalDisk};

const MAX_SETTINGS_BYTES: usize = 1 << 20;

/// Steers git around the part of a work tree that commands may not read.
pub struct Guide {
    /// Commands can read it, and cannot write it.
    folder: PathBuf,
    /// The index as it was last looked at. Commands that start together wait here until it is settled.
    examined: Mutex<Option<Place>>,
    writing: Mutex<()>,
}

impl Guide {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, examined: Mutex::default(), writing: Mutex::default() }
    }

    /// Gives the variables for a command in `cwd`. Without them git fails more often, and still does no harm.
    pub fn prepare(
        &self,
        plan: &Plan,
        cwd: &Path,
        environment: &Environment,
        cancel: &Cancel,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = self.steer_around_closed_files(plan, cwd, environment, cancel);
        variables.extend(ceiling(plan, cwd, environment));
        variables
    }

    fn steer_around_closed_files(
        &self,
        plan: &Plan,
        cwd: &Path,
        environment: &Environment,
        cancel: &Cancel,
    ) -> Vec<(OsString, OsString)> {
        // The command may be about to make a repository.
        let future = cwd.join(".git");
        let (work_tree, own, common) = match &plan.repository {
            Some(repository) => (repository.work_tree.as_path(), &repository.own, &repository.common.path),
            None => (cwd, &future, &future),
        };
        let hides_some = !plan.can_read(work_tree) || plan.hidden.iter().any(|place| place.path.starts_with(work_tree));
        if !hides_some || plan.is_closed(own) {
            return Vec::new();
        }
        let index = own.join("index");
        if plan.can_write(&index) && !plan.read_only.iter().any(|place| place.holds(&index)) {
            let (mut examined, present) = (self.examined.lock(), Place::at(index.clone()));
            if *examined != present {
                index::settle(&index, work_tree, |path| plan.is_closed(path), cancel);
                *examined = present.filter(|_| !cancel.is_cancelled());
            }
        }

        // Commands can write some of these files, so none is read that they could not read themselves.
        let read = |path: &Path| {
            let real = fs::canonicalize(path).ok().filter(|real| !plan.is_closed(real))?;
            LocalDisk.open(&real).ok()?.read_all(0, MAX_SETTINGS_BYTES).ok()?
        };
        let read_text = |path: &Path| Some(String::from_utf8_lossy(&read(path)?).into_owned());
        let of_repository = vec![common.join("config"), own.join("config.worktree")];
        let files = [vec!["/etc/gitconfig".into()], settings::of_user(environment), of_repository].concat();
        // Git takes one such file, so the user's must be known before another can stand in for it.
        let Some(users_own) = settings::named_by(&files, environment, read_text).excludes else { return Vec::new() };
        let patterns = excludes::patterns(plan, work_tree, &read(&users_own).unwrap_or_default());
        self.variables(&patterns, own, environment).unwrap_or_default()
    }

    /// They bind only the repository whose folder is `own`.
    fn variables(
        &self,
        patterns: &[u8],
        own: &Path,
        environment: &Environment,
    ) -> io::Result<Vec<(OsString, OsString)>> {
        let excludes = self.publish(patterns)?.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        let included =
            self.publish(format!("[core]\nexcludesFile = \"{}\"\n", excludes.replace('\n', r"\n")).as_bytes())?;
        let key = [&b"includeIf.gitdir:"[..], &excludes::literal(own), b".path"].concat();
        let number = environment.get("GIT_CONFIG_COUNT").and_then(|count| count.parse::<u16>().ok()).unwrap_or(0);
        Ok(vec![
            ("GIT_CONFIG_COUNT".into(), (u32::from(number) + 1).to_string().into()),
            (format!("GIT_CONFIG_KEY_{number}").into(), name_from(key)),
            (format!("GIT_CONFIG_VALUE_{number}").into(), included.into()),
        ])
    }

    /// The file is named for its content, so it never changes under a command that still runs.
    fn publish(&self, content: &[u8]) -> io::Result<PathBuf> {
        let path = self.folder.join(format!("git-{:016x}", xxh3_64(content)));
        let _alone = self.writing.lock();
        if !fs::symlink_metadata(&path).is_ok_and(|found| found.len() == content.len() as u64) {
            // The landlock tier cannot keep a link out of the folder if the policy makes all of /tmp writable.
            let _ = fs::remove_file(&path);
            File::create_new(&path)?.write_all(content)?;
        }
        Ok(path)
    }
}

/// Keeps git from looking for a repository above `cwd`, where all is closed. Without a root folder of its own, git
/// would see the `.git` file there, and complain of permissions instead of saying that this is no repository.
fn ceiling(plan: &Plan, cwd: &Path, environment: &Environment) -> Option<(OsString, OsString)> {
    const NAME: &str = "GIT_CEILING_DIRECTORIES";
    let parent = cwd.parent()?;
    if plan.repository.is_some() || parent.ancestors().any(|above| plan.can_read(&above.join(".git"))) {
        return None;
    }
    let users_own = environment.get(NAME).into_iter().flat_map(std::env::split_paths);
    Some((NAME.into(), std::env::join_paths(users_own.chain([parent.into()])).ok()?))
}
