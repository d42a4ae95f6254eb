//! Lists folders for the tree, in parallel, watching each one first.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::tree::{Facts, FolderId, Listing, Tree};
use crate::ignores::{self, Ignores};
use crate::{walk, work_queue};
use haft_base::{Cancel, is_shortage};
use haft_fs::{FileSystem, Kind};

/// How far into known folders a survey goes. It always enters new ones, and those under changed ignore rules.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Folder,
    Subtree,
    /// And takes no watch on trust, since other folders may be at the same paths now.
    SubtreeAnew,
}

/// Why the tree is not up to date.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    Aborted,
    TooManyFiles,
    /// The process has run out of descriptors or memory.
    Shortage,
}

#[derive(Clone, Copy)]
pub struct Surveyor<'a> {
    pub fs: &'a dyn FileSystem,
    pub max_files: usize,
    pub cancel: &'a Cancel,
}

struct Job {
    path: PathBuf,
    above: Ignores,
    reach: Reach,
}

impl Surveyor<'_> {
    /// Listings from `path` down, parents first. It is the root or a folder of the tree.
    pub fn survey(&self, tree: &Tree, path: &Path, reach: Reach) -> Result<Vec<Listing>, Stop> {
        let parent = tree.folder_at(path).and_then(|id| tree.folders[id].parent);
        let above = parent.map_or(&tree.ignores_above, |parent| &tree.folders[parent].facts.ignores).clone();
        let entries = AtomicUsize::new(0);
        let is_short = AtomicBool::new(false);
        let is_too_many = || entries.load(Ordering::Relaxed) > self.max_files;
        let work = |listings: &mut Vec<Listing>, job: Job| {
            if self.cancel.is_cancelled() || is_too_many() {
                return Vec::new();
            }
            let Ok((listing, jobs)) = self.list(tree, job) else {
                is_short.store(true, Ordering::Relaxed);
                return Vec::new();
            };
            entries.fetch_add(listing.files.len() + listing.folders.len(), Ordering::Relaxed);
            listings.push(listing);
            jobs
        };
        let parts = work_queue::run(vec![Job { path: path.to_owned(), above, reach }], &Vec::new, &work);
        self.cancel.check().map_err(|_| Stop::Aborted)?;
        if is_too_many() {
            return Err(Stop::TooManyFiles);
        }
        if is_short.into_inner() {
            return Err(Stop::Shortage);
        }
        let mut listings: Vec<_> = parts.into_iter().flatten().collect();
        listings.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(listings)
    }

    /// Fails only on a shortage.
    fn list(&self, tree: &Tree, Job { path, above, mut reach }: Job) -> io::Result<(Listing, Vec<Job>)> {
        let known = tree.folder_at(&path);
        let old_watch = known.and_then(|id| tree.folders[id].facts.watch);
        let watch =
            old_watch.filter(|_| reach != Reach::SubtreeAnew).or_else(|| tree.watcher.as_ref()?.watch(&path).ok());
        let mut listing = Listing { path, facts: Facts { watch, ..Facts::default() }, ..Listing::default() };
        match self.fill(tree, known, &above, &mut listing) {
            Ok(true) => {}
            Ok(false) => reach = reach.max(Reach::Subtree),
            Err(error) if is_shortage(&error) => return Err(error),
            Err(error) => listing.facts.is_unreadable = error.kind() != io::ErrorKind::NotFound,
        }
        let children = listing.folders.iter().map(|name| listing.path.join(name));
        let children = children.filter(|child| reach != Reach::Folder || tree.folder_at(child).is_none());
        let jobs = children.map(|path| Job { path, above: listing.facts.ignores.clone(), reach }).collect();
        Ok((listing, jobs))
    }

    /// Gives whether the ignore rules in the folder are those that the tree has.
    fn fill(&self, tree: &Tree, known: Option<FolderId>, above: &Ignores, listing: &mut Listing) -> io::Result<bool> {
        let Listing { path, files, folders, linked, facts } = listing;
        let folder = self.fs.open_folder(path)?;
        let mut entries = folder.entries()?;
        facts.sources = ignores::sources_inside(self.fs, path, &entries)?;
        facts.has_distant_rules = entries.iter().filter(|entry| ignores::is_source(&entry.name)).any(|entry| {
            let is_plain =
                || folder.metadata(&entry.name).is_ok_and(|file| file.kind == Kind::File && file.hard_links == 1);
            entry.name == ".git" || !is_plain()
        });
        let is_unchanged = |old: &Facts| old.sources == facts.sources && old.above.is_same(above);
        let unchanged = known.filter(|id| is_unchanged(&tree.folders[*id].facts));
        facts.above = above.clone();
        facts.ignores =
            unchanged.map_or_else(|| above.with(&facts.sources), |id| tree.folders[id].facts.ignores.clone());
        walk::keep_searchable(&mut entries);
        for entry in entries {
            let was_admitted =
                entry.kind == Kind::File && unchanged.is_some_and(|id| tree.file_in(id, &entry.name).is_some());
            if !was_admitted && facts.ignores.ignores(&path.join(&entry.name), entry.kind) {
                facts.ignored.push(entry);
            } else if entry.kind == Kind::Folder {
                folders.push(entry.name);
            } else if entry.kind == Kind::Link {
                facts.links.push(entry.name);
            } else {
                let metadata = folder.metadata(&entry.name).ok();
                linked.extend(metadata.iter().filter(|file| file.hard_links > 1).map(|file| file.identity));
                files.push((entry.name, metadata.and_then(|file| tree.stamp(&file))));
            }
        }
        Ok(unchanged.is_some())
    }
}
