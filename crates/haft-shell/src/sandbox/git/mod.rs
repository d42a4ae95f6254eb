//! Finds the repository that a folder belongs to. Commands can write `.git` files, so one is believed only if the
//! folder that it names points back at it.
//!
//! Git gives up on a file that it wants to stage and cannot read. Where commands may read only part of a work tree,
//! the [`Guide`] takes away its reasons to try: [`excludes`] for untracked files, and [`index`] for unchanged ones.

mod excludes;
mod guide;
mod index;
mod index_format;
pub mod settings;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use guide::Guide;

use crate::system::open_warily;

use super::place::Place;

/// In a git folder, these decide which programs git runs, for the user too and outside any sandbox.
const SETTINGS: [&str; 5] = ["commondir", "config", "config.worktree", "gitdir", "hooks"];
/// Bounds the search for submodules, whose folders commands can add to.
const MAX_GIT_FOLDERS: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    pub work_tree: PathBuf,
    /// Holds the index.
    pub own: PathBuf,
    /// Holds the objects and the references.
    pub common: Place,
    /// The `.git` file of a worktree or a submodule.
    pub pointer: Option<Place>,
    /// Why `pointer` is believed.
    pub back_pointer: Option<BackPointer>,
}

/// The file in a git folder that names its work tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackPointer {
    pub file: PathBuf,
    /// Absolute, with its links not yet followed.
    pub target: PathBuf,
}

impl Repository {
    /// The nearest one that starts above `folder`. A repository of a whole home folder does not count.
    pub fn above(folder: &Path, homes: &[PathBuf]) -> Option<Self> {
        Self::at(folders_above(folder, homes).find(|above| fs::symlink_metadata(above.join(".git")).is_ok())?)
    }

    pub fn at(work_tree: &Path) -> Option<Self> {
        let dot_git = Place::at(work_tree.join(".git"))?;
        if dot_git.is_folder {
            return Some(Self {
                work_tree: work_tree.into(),
                own: dot_git.path.clone(),
                common: dot_git,
                pointer: None,
                back_pointer: None,
            });
        }
        let own = fs::canonicalize(work_tree.join(read_start(&dot_git.path)?.strip_prefix("gitdir:")?.trim())).ok()?;
        let leads_to = |target: &Path, real: &Path| fs::canonicalize(target).is_ok_and(|found| found == real);
        let (common, back_pointer) = match read_start(&own.join("gitdir")).map(|written| own.join(written.trim())) {
            Some(target) if leads_to(&target, &dot_git.path) && !own.starts_with(work_tree) => {
                let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
                (common, BackPointer { file: own.join("gitdir"), target })
            }
            _ => {
                let file = own.join("config");
                let target = work_tree_in(&file).filter(|target| leads_to(target, work_tree))?;
                (own.as_path(), BackPointer { file, target })
            }
        };
        let common = Place::at(common.into()).filter(|common| common.path.join("objects").is_dir())?;
        Some(Self {
            work_tree: work_tree.into(),
            own,
            common,
            pointer: Some(dot_git),
            back_pointer: Some(back_pointer),
        })
    }

    /// Whether its index has one of the `files`. An index that cannot be read has none.
    pub fn tracks_any(&self, files: &[PathBuf]) -> bool {
        let names = files.iter().filter_map(|file| file.strip_prefix(&self.work_tree).ok());
        let names: Vec<_> = names.map(|name| name.as_os_str().as_encoded_bytes().to_vec()).collect();
        let settings = read_start(&self.common.path.join("config")).unwrap_or_default();
        let has_long_hashes = settings.lines().any(|line| line.trim().eq_ignore_ascii_case("objectformat = sha256"));
        let hash_bytes = if has_long_hashes { index_format::SHA256_BYTES } else { index_format::SHA1_BYTES };
        index_format::has_any(&self.own, hash_bytes, &names).unwrap_or(false)
    }

    /// The `.git` files of its submodules, without which git will not look at the work tree at all. Each holds only
    /// the name of a folder in `common`.
    pub fn submodule_pointers(&self) -> impl Iterator<Item = Place> {
        let settings = settings_in(&self.common.path).into_iter().filter(|place| place.path.ends_with("config"));
        let submodules = settings.filter_map(|place| Self::at(&fs::canonicalize(work_tree_in(&place.path)?).ok()?));
        let is_own = |other: &Self| other.work_tree.starts_with(&self.work_tree) && self.common.holds(&other.own);
        submodules.filter(is_own).filter_map(|submodule| submodule.pointer)
    }
}

/// The folders that hold `folder`, nearest first, short of a home folder or anything above one.
pub fn folders_above<'a>(folder: &'a Path, homes: &[PathBuf]) -> impl Iterator<Item = &'a Path> {
    folder.ancestors().skip(1).take_while(|above| !homes.iter().any(|home| home.starts_with(above)))
}

/// The work tree that a submodule's settings name.
fn work_tree_in(config: &Path) -> Option<PathBuf> {
    let settings = read_start(config)?;
    let written = settings.lines().rev().find_map(|line| line.trim().strip_prefix("worktree ="))?;
    Some(config.with_file_name("").join(written.trim()))
}

/// The hooks and settings in the git folder `common`, and in those of its worktrees and submodules.
pub fn settings_in(common: &Path) -> Vec<Place> {
    let folders_in = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
    };
    let mut places = Vec::new();
    let mut folders = vec![common.to_owned()];
    for index in 0..MAX_GIT_FOLDERS {
        let Some(folder) = folders.get(index).cloned() else { break };
        if index == 0 || folder.join("HEAD").exists() {
            places.extend(SETTINGS.iter().filter_map(|name| Place::guarding(&folder.join(name))));
            folders.extend(["worktrees", "modules"].into_iter().flat_map(|name| folders_in(folder.join(name))));
        } else {
            // A submodule's name may have slashes.
            folders.extend(folders_in(folder));
        }
    }
    places
}

/// Never waits and never opens a device, whatever a command has put at `path`.
pub(super) fn read_start(path: &Path) -> Option<String> {
    let file = open_warily(path).ok()?;
    let mut text = String::new();
    file.take(64 << 10).read_to_string(&mut text).ok().map(|_| text)
}
