//! Visits the files under a folder, in parallel and roughly in the order of their paths. Links are not followed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ignores::Ignores;
use super::index::{Index, Known, Sieve, Stamp, Verify};
use super::leaders::rank;
use super::{Filter, Scope, work_queue};
use crate::base::{Error, Result};
use crate::fs::{Entry, FileSystem, Folder, Kind, Metadata, OpenFile};

/// Files for one job: enough to make the queue's cost vanish, few enough to share a large folder among threads.
const BATCH: usize = 48;
/// From this many files on, opening their folder first is quicker than following each one's whole path.
const MANY_SIBLINGS: usize = 5;

pub struct Walk<'a> {
    pub scope: Scope<'a>,
    pub filter: &'a Filter,
    pub includes_ignored: bool,
    /// Of the scope's root or a folder above it.
    pub index: Option<&'a Index>,
    pub verify: Verify,
}

/// What the visitors are after, which tells an index what it may leave out.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Names,
    /// The files come in this order, more or less, so that the first few settle an answer.
    Text(&'a Sieve, Order),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    ByPath,
    NewestFirst,
}

/// What a walk passed over.
#[derive(Default)]
pub struct Omissions {
    pub has_ignored: bool,
    /// Folders and files that could not be read.
    pub unreadable: Vec<PathBuf>,
}

/// What one thread does with the files that it is given.
pub trait Visitor: Send {
    fn visit(&mut self, file: &Found<'_>) -> io::Result<()>;

    /// Whether the answer is already settled without the folder.
    fn can_skip(&self, _folder: &Path) -> bool {
        false
    }
}

pub struct Found<'a> {
    pub path: &'a Path,
    fs: &'a dyn FileSystem,
    /// The folder that holds it, if that is open.
    folder: Option<&'a dyn Folder>,
    known: Option<&'a Known>,
}

impl Found<'_> {
    pub fn open(&self) -> io::Result<Box<dyn OpenFile>> {
        let name = self.path.file_name().unwrap_or_default();
        match self.folder {
            Some(folder) => folder.open(name),
            None => self.fs.open(self.path).or_else(|error| match self.path.parent() {
                // The path may be too long for the system, though its folder's is not.
                Some(parent) if error.kind() == io::ErrorKind::InvalidFilename => {
                    self.fs.open_folder(parent)?.open(name)
                }
                _ => Err(error),
            }),
        }
    }

    pub fn modified(&self) -> io::Result<i128> {
        self.known_modified().map_or_else(|| Ok(self.metadata()?.modified), Ok)
    }

    pub fn known_modified(&self) -> Option<i128> {
        self.known.map(|known| known.stamp.modified.into())
    }

    pub fn known_size(&self) -> Option<u64> {
        self.known.map(|known| known.stamp.size)
    }

    /// The offsets of the only pieces that may match, unless `file` has changed since the call began.
    pub fn likely_pieces(&self, file: &dyn OpenFile) -> io::Result<Option<&[u32]>> {
        let Some(Known { stamp, pieces: Some(pieces) }) = self.known else { return Ok(None) };
        Ok((Stamp::of(&file.metadata()?) == Some(*stamp)).then_some(pieces))
    }

    fn metadata(&self) -> io::Result<Metadata> {
        match self.folder {
            Some(folder) => folder.metadata(self.path.file_name().unwrap_or_default()),
            None => self.fs.metadata(self.path),
        }
    }
}

pub(super) type Selected = (PathBuf, Option<Known>);

pub(super) enum Job<'a> {
    Folder(PathBuf, Option<Ignores>),
    Files(Arc<dyn Folder>, Vec<PathBuf>),
    Selected(&'a [Selected]),
}

impl Walk<'_> {
    /// Gives back each thread's visitor.
    pub(super) fn run<V: Visitor>(
        &self,
        wanted: Wanted<'_>,
        new_visitor: impl Fn() -> V + Sync,
    ) -> Result<(Vec<V>, Omissions)> {
        if self.scope.fs.is_distant() {
            return self.run_distant(wanted, new_visitor());
        }
        let (mut selected, mut visitors) = (Vec::new(), Vec::new());
        let from_index = self.select(wanted, &mut selected, |found| {
            if visitors.is_empty() {
                visitors.push(new_visitor());
            }
            visitors[0].visit(found)
        });
        let jobs = match from_index {
            Some(_) => selected.chunks((selected.len() / 16).clamp(12, BATCH)).map(Job::Selected).collect(),
            None => vec![self.first_job()?],
        };
        let states = work_queue::run(jobs, &|| (new_visitor(), Omissions::default()), &|(visitor, omissions), job| {
            self.work(visitor, omissions, job)
        });
        self.scope.cancel.check()?;
        let mut omissions = from_index.unwrap_or_default();
        for (visitor, part) in states {
            visitors.push(visitor);
            omissions.has_ignored |= part.has_ignored;
            omissions.unreadable.extend(part.unreadable);
        }
        omissions.unreadable.sort();
        Ok((visitors, omissions))
    }

    /// Whether the filter and the policy let an entry through.
    pub(super) fn admits(&self, path: &Path, kind: Kind) -> bool {
        self.filter.admits(path, kind) && (self.scope.shows)(path, kind)
    }

    /// Asks the index. Files that need no look at the disk go straight to `visit`.
    fn select(
        &self,
        wanted: Wanted<'_>,
        selected: &mut Vec<Selected>,
        mut visit: impl FnMut(&Found<'_>) -> io::Result<()>,
    ) -> Option<Omissions> {
        let index = self.index.filter(|_| self.scope.root_kind == Kind::Folder)?;
        let Wanted::Text(sieve, order) = wanted else {
            return index.select(self, None, &mut |path, known| {
                if known.is_none()
                    || visit(&Found { path, fs: self.scope.fs, folder: None, known: known.as_ref() }).is_err()
                {
                    selected.push((path.to_owned(), None));
                }
            });
        };
        let omissions = index.select(self, Some(sieve), &mut |path, known| selected.push((path.to_owned(), known)))?;
        let time = |known: &Option<Known>| match order {
            Order::ByPath => 0,
            Order::NewestFirst => known.as_ref().map_or(i128::MAX, |known| known.stamp.modified.into()),
        };
        selected.sort_by(|a, b| rank(time(&a.1), &a.0).cmp(&rank(time(&b.1), &b.0)));
        Some(omissions)
    }

    pub(super) fn first_job(&self) -> Result<Job<'static>> {
        let Scope { fs, root, root_kind, cancel, .. } = self.scope;
        cancel.check()?;
        Ok(match root.parent().filter(|_| root_kind != Kind::Folder) {
            Some(parent) => {
                let folder = fs.open_folder(parent).map_err(|error| Error::io(&error, &root.to_string_lossy()))?;
                Job::Files(folder.into(), vec![root.to_owned()])
            }
            None => Job::Folder(root.to_owned(), (!self.includes_ignored).then(|| Ignores::above(fs, root))),
        })
    }

    pub(super) fn work(
        &self,
        visitor: &mut impl Visitor,
        omissions: &mut Omissions,
        job: Job<'_>,
    ) -> Vec<Job<'static>> {
        let is_needless = matches!(&job, Job::Folder(path, _) if visitor.can_skip(path));
        let mut visit = |path: &Path, folder: Option<&dyn Folder>, known: Option<&Known>| {
            if let Err(error) = visitor.visit(&Found { path, fs: self.scope.fs, folder, known }) {
                omissions.note(path.to_owned(), &error);
            }
        };
        match job {
            _ if is_needless || self.scope.cancel.is_cancelled() => {}
            Job::Folder(path, ignores) => match self.expand(&path, ignores, omissions) {
                Ok(jobs) => return jobs,
                Err(error) => omissions.note(path, &error),
            },
            Job::Files(folder, paths) => paths.iter().for_each(|path| visit(path, Some(&*folder), None)),
            Job::Selected(files) => {
                for siblings in files.chunk_by(|a, b| folder_part(&a.0) == folder_part(&b.0)) {
                    let parent = siblings[0].0.parent().filter(|_| siblings.len() >= MANY_SIBLINGS);
                    let folder = parent.and_then(|parent| self.scope.fs.open_folder(parent).ok());
                    siblings.iter().for_each(|(path, known)| visit(path, folder.as_deref(), known.as_ref()));
                }
            }
        }
        Vec::new()
    }

    fn expand(
        &self,
        path: &Path,
        ignores: Option<Ignores>,
        omissions: &mut Omissions,
    ) -> io::Result<Vec<Job<'static>>> {
        let folder: Arc<dyn Folder> = self.scope.fs.open_folder(path)?.into();
        let mut entries = folder.entries()?;
        let ignores = ignores.map(|above| above.inside(self.scope.fs, path, &entries));
        keep_searchable(&mut entries);
        let mut jobs = Vec::new();
        for entry in entries {
            let mut child = PathBuf::with_capacity(path.as_os_str().len() + 1 + entry.name.len());
            child.extend([path.as_os_str(), &entry.name]);
            if !self.admits(&child, entry.kind) {
                continue;
            }
            if ignores.as_ref().is_some_and(|ignores| ignores.ignores(&child, entry.kind)) {
                omissions.has_ignored = true;
                continue;
            }
            match jobs.last_mut() {
                _ if entry.kind == Kind::Folder => jobs.push(Job::Folder(child, ignores.clone())),
                Some(Job::Files(_, batch)) if batch.len() < BATCH => batch.push(child),
                _ => jobs.push(Job::Files(folder.clone(), vec![child])),
            }
        }
        Ok(jobs)
    }
}

/// Quicker than `Path::parent`, and good for comparing.
fn folder_part(path: &Path) -> &[u8] {
    let bytes = path.as_os_str().as_encoded_bytes();
    &bytes[..memchr::memrchr(std::path::MAIN_SEPARATOR as u8, bytes).unwrap_or(0)]
}

/// Leaves the files and folders but `.git`, by name.
pub fn keep_searchable(entries: &mut Vec<Entry>) {
    entries.retain(|entry| matches!(entry.kind, Kind::File | Kind::Folder) && entry.name != ".git");
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
}

impl Omissions {
    fn note(&mut self, path: PathBuf, error: &io::Error) {
        // A file that vanished during the walk is not missing from the answer.
        if error.kind() != io::ErrorKind::NotFound {
            self.unreadable.push(path);
        }
    }
}
