//! Finds the repository that a folder belongs to. Commands can write `.git` files, so one is trusted only if the git
//! folder that it names points back at it.
//!
//! Git gives up on a file that it wants to stage and cannot read. Where commands may read only part of a work tree,
//! [`GitWorkarounds`] keeps git from trying: [`excludes`] for untracked files, and [`racy_index`] for unchanged ones.

pub(super) mod config;
mod excludes;
mod index_format;
mod racy_index;
mod workarounds;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(crate) use workarounds::GitWorkarounds;

use crate::system::open_untrusted;

use super::real_path::RealPath;

/// In a git folder, these decide which programs git runs, for the user too and outside any sandbox.
const HOOKS_AND_CONFIG: [&str; 5] = ["commondir", "config", "config.worktree", "gitdir", "hooks"];
/// Bounds the search for submodules, whose folders commands can add to.
const MAX_GIT_FOLDERS: usize = 500;

/// A git repository. All of its paths are real ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Repository {
    pub work_tree: PathBuf,
    /// This work tree's git folder, which holds the index.
    pub git_dir: PathBuf,
    /// Holds the objects and the references. It differs from `git_dir` only for a linked worktree.
    pub common_dir: RealPath,
    /// The `.git` file of a worktree or a submodule.
    pub git_file: Option<RealPath>,
    /// Why `git_file` is trusted.
    pub back_pointer: Option<BackPointer>,
}

/// The file in a git folder that names its work tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BackPointer {
    pub file: PathBuf,
    /// Absolute, with its links not yet followed.
    pub target: PathBuf,
}

impl Repository {
    /// The nearest one that starts above `folder`. A repository of a whole home folder does not count.
    pub fn above(folder: &Path, homes: &[PathBuf]) -> Option<Self> {
        Self::at(folders_above(folder, homes).find(|above| fs::symlink_metadata(above.join(".git")).is_ok())?)
    }

    /// The repository whose work tree is `work_tree`. Returns `None` if it has a `.git` file that is not trusted.
    pub fn at(work_tree: &Path) -> Option<Self> {
        let dot_git = RealPath::at(work_tree.join(".git"))?;
        if dot_git.is_folder {
            return Some(Self {
                work_tree: work_tree.into(),
                git_dir: dot_git.path.clone(),
                common_dir: dot_git,
                git_file: None,
                back_pointer: None,
            });
        }
        let git_file_text = read_untrusted(&dot_git.path)?;
        let git_dir = fs::canonicalize(work_tree.join(git_file_text.strip_prefix("gitdir:")?.trim())).ok()?;
        let leads_to = |target: &Path, real: &Path| fs::canonicalize(target).is_ok_and(|resolved| resolved == real);
        let (common_dir, back_pointer) =
            match read_untrusted(&git_dir.join("gitdir")).map(|written| git_dir.join(written.trim())) {
                // A linked worktree: its git folder names the `.git` file in `gitdir`.
                Some(target) if leads_to(&target, &dot_git.path) && !git_dir.starts_with(work_tree) => {
                    let common_dir = git_dir.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
                    (common_dir, BackPointer { file: git_dir.join("gitdir"), target })
                }
                // A submodule: its git folder names the work tree in `core.worktree`.
                _ => {
                    let file = git_dir.join("config");
                    let target = work_tree_in(&file).filter(|target| leads_to(target, work_tree))?;
                    (git_dir.as_path(), BackPointer { file, target })
                }
            };
        let common_dir =
            RealPath::at(common_dir.into()).filter(|common_dir| common_dir.path.join("objects").is_dir())?;
        Some(Self {
            work_tree: work_tree.into(),
            git_dir,
            common_dir,
            git_file: Some(dot_git),
            back_pointer: Some(back_pointer),
        })
    }

    /// Whether its index has one of the `files`. An index that cannot be read has none.
    pub fn tracks_any(&self, files: &[PathBuf]) -> bool {
        let names = files.iter().filter_map(|file| file.strip_prefix(&self.work_tree).ok());
        let names: Vec<_> = names.map(|name| name.as_os_str().as_encoded_bytes().to_vec()).collect();
        let text = read_untrusted(&self.common_dir.path.join("config")).unwrap_or_default();
        let has_long_hashes =
            config::last_value(&text, "objectformat").is_some_and(|format| format.eq_ignore_ascii_case("sha256"));
        let hash_bytes = if has_long_hashes { index_format::SHA256_BYTES } else { index_format::SHA1_BYTES };
        index_format::has_any(&self.git_dir, hash_bytes, &names).unwrap_or_else(|error| {
            tracing::debug!(folder = ?self.git_dir, %error, "could not read git's index");
            false
        })
    }

    /// The `.git` files of its submodules, without which git will not look at the work tree at all. Each holds only
    /// the name of a folder in `common_dir`.
    pub fn submodule_git_files(&self) -> impl Iterator<Item = RealPath> {
        let configs =
            hooks_and_config_in(&self.common_dir.path).into_iter().filter(|real| real.path.ends_with("config"));
        let submodules = configs.filter_map(|real| Self::at(&fs::canonicalize(work_tree_in(&real.path)?).ok()?));
        let is_own =
            |other: &Self| other.work_tree.starts_with(&self.work_tree) && self.common_dir.contains(&other.git_dir);
        submodules.filter(is_own).filter_map(|submodule| submodule.git_file)
    }
}

/// The folders that hold `folder`, nearest first, short of a home folder or anything above one.
pub(crate) fn folders_above<'a>(folder: &'a Path, homes: &[PathBuf]) -> impl Iterator<Item = &'a Path> {
    folder.ancestors().skip(1).take_while(|above| !homes.iter().any(|home| home.starts_with(above)))
}

/// The work tree that a submodule's settings name.
fn work_tree_in(config_file: &Path) -> Option<PathBuf> {
    let written = config::last_value(&read_untrusted(config_file)?, "worktree")?;
    Some(config_file.with_file_name("").join(written))
}

/// The hooks and settings in the git folder `common_dir`, and in those of its worktrees and submodules.
pub(crate) fn hooks_and_config_in(common_dir: &Path) -> Vec<RealPath> {
    let folders_in = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
    };
    let mut paths = Vec::new();
    let mut folders = vec![common_dir.to_owned()];
    for index in 0..MAX_GIT_FOLDERS {
        let Some(folder) = folders.get(index).cloned() else { break };
        if index == 0 || folder.join("HEAD").exists() {
            paths.extend(HOOKS_AND_CONFIG.iter().filter_map(|name| RealPath::for_protecting(&folder.join(name))));
            folders.extend(["worktrees", "modules"].into_iter().flat_map(|name| folders_in(folder.join(name))));
        } else {
            // A submodule's name may have slashes.
            folders.extend(folders_in(folder));
        }
    }
    paths
}

/// Reads the first 64 KiB of a text file that a command may have replaced. It never waits, and follows no link.
pub(super) fn read_untrusted(path: &Path) -> Option<String> {
    let file = open_untrusted(path).ok()?;
    let mut text = String::new();
    file.take(64 << 10).read_to_string(&mut text).ok()?;
    Some(text)
}
