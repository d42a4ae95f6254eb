//! Visits the files under a folder, in parallel and roughly in the order of their paths. Links come last.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::ignores::Ignores;
use super::index::{Index, Known, Sieve, Stamp, Verify};
use super::leaders::rank;
use super::links::Link;
use super::{Filter, Omissions, Scope, work_queue};
use haft_base::{Error, Result};
use haft_fs::{Entry, FileSystem, Folder, Kind, Metadata, OpenFile, beneath};

/// Files for one job: enough to make the queue's cost vanish, few enough to share a large folder among threads.
const BATCH: usize = 48;
/// From this many files on, opening their folder first is quicker than following each one's whole path.
const MANY_SIBLINGS: usize = 5;

#[derive(Clone, Copy)]
pub struct Walk<'a> {
    pub scope: Scope<'a>,
    pub filter: &'a Filter,
    pub includes_ignored: bool,
    /// Of the scope's root or a folder above it.
    pub index: Option<&'a Index>,
    pub verify: Verify,
    /// Without this, links are not looked at, and every path that a visitor gets is a real one.
    pub follows_links: bool,
    /// The link through which the root was reached. Paths are filtered and reported as they are spelled through it.
    pub spelled_root: Option<&'a Path>,
}

/// What the visitors are after, which tells an index what it may leave out.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Names,
    Text {
        sieve: &'a Sieve,
        /// The files come in this order, more or less, so that the first few settle an answer.
        order: Order,
        max_threads: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    ByPath,
    NewestFirst,
}

/// What one thread does with the files that it is given.
pub trait Visitor: Send {
    fn visit(&mut self, file: &Found<'_>) -> io::Result<()>;

    /// Whether the answer is already settled without the folder.
    fn can_skip(&self, _folder: &Path) -> bool {
        false
    }
}

/// The visitors of one search. A thread takes one and gives it back, so that there are no more than threads.
pub(super) struct Visitors<'a, V> {
    idle: Mutex<Vec<V>>,
    create: &'a (dyn Fn() -> V + Sync),
}

impl<V> Visitors<'_, V> {
    pub fn take(&self) -> V {
        let idle = self.idle.lock().pop();
        idle.unwrap_or_else(self.create)
    }

    pub fn give_back(&self, visitor: V) {
        self.idle.lock().push(visitor);
    }
}

pub struct Found<'a> {
    /// As results give it, which may be through a link.
    pub path: &'a Path,
    pub real: &'a Path,
    fs: &'a dyn FileSystem,
    /// The folder that holds it, if that is open.
    folder: Option<&'a dyn Folder>,
    known: Option<&'a Known>,
}

impl<'a> Found<'a> {
    /// A file of which nothing is known, and whose folder is not open.
    pub(super) fn alone(fs: &'a dyn FileSystem, path: &'a Path, real: &'a Path) -> Self {
        Self { path, real, fs, folder: None, known: None }
    }

    pub fn open(&self) -> io::Result<Box<dyn OpenFile>> {
        let name = self.real.file_name().unwrap_or_default();
        match self.folder {
            Some(folder) => folder.open(name),
            None => self.fs.open(self.real).or_else(|error| match self.real.parent() {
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
            Some(folder) => folder.metadata(self.real.file_name().unwrap_or_default()),
            None => self.fs.metadata(self.real),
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
        let visitors = Visitors { idle: Mutex::default(), create: &new_visitor };
        let mut omissions = self.visit_files(wanted, &visitors)?;
        if self.follows_links {
            self.follow_links(wanted, &visitors, &mut omissions)?;
        }
        self.scope.cancel.check()?;
        if let Some(shortage) = omissions.shortage {
            return Err(shortage);
        }
        omissions.unreadable.sort();
        if omissions.has_chosen_file {
            omissions.fitting_folders.clear();
        }
        omissions.fitting_folders.sort();
        Ok((visitors.idle.into_inner(), omissions))
    }

    /// Visits the regular files, and notes the links.
    pub(super) fn visit_files<V: Visitor>(&self, wanted: Wanted<'_>, visitors: &Visitors<'_, V>) -> Result<Omissions> {
        let mut visitor = visitors.take();
        if self.scope.fs.is_distant() {
            let omissions = self.run_distant(wanted, &mut visitor);
            visitors.give_back(visitor);
            return omissions;
        }
        let mut selected = Vec::new();
        let from_index = self.select(wanted, &mut selected, &mut visitor);
        visitors.give_back(visitor);
        let jobs = match from_index {
            Some(_) => selected.chunks((selected.len() / 16).clamp(12, BATCH)).map(Job::Selected).collect(),
            None => vec![self.first_job()?],
        };
        let max_threads = match wanted {
            Wanted::Names => usize::MAX,
            Wanted::Text { max_threads, .. } => max_threads,
        };
        let new_state = || (visitors.take(), Omissions::default());
        let states = work_queue::run_on(max_threads, jobs, &new_state, &|(visitor, omissions), job| {
            self.work(visitor, omissions, job)
        });
        self.scope.cancel.check()?;
        let mut omissions = from_index.unwrap_or_default();
        for (visitor, part) in states {
            visitors.give_back(visitor);
            omissions.merge(part);
        }
        Ok(omissions)
    }

    /// Whether the filter and the policy let an entry through. A link may stand for a file or for a folder.
    pub(super) fn admits(&self, real: &Path, kind: Kind) -> bool {
        if kind == Kind::Link {
            return self.follows_links && (self.admits(real, Kind::Folder) || self.admits(real, Kind::File));
        }
        self.filter.admits(&self.spelled(real), kind) && self.shows(real, kind)
    }

    /// Whether the folder would have been let through if it were a file.
    pub(super) fn fits_folder(&self, real: &Path) -> bool {
        self.filter.fits_folder(&self.spelled(real)) && self.shows(real, Kind::Folder)
    }

    fn shows(&self, real: &Path, kind: Kind) -> bool {
        (self.scope.shows)(real, kind) && (self.spelled_root.is_none() || (self.scope.shows)(&self.spelled(real), kind))
    }

    pub(super) fn spelled<'p>(&self, real: &'p Path) -> Cow<'p, Path> {
        let Some(spelled_root) = self.spelled_root else { return real.into() };
        let below = beneath(real, self.scope.root).unwrap_or(real);
        Cow::Owned(spelled_root.components().chain(below.components()).collect())
    }

    /// Asks the index. Files that need no look at the disk go straight to `visitor`.
    fn select(
        &self,
        wanted: Wanted<'_>,
        selected: &mut Vec<Selected>,
        visitor: &mut impl Visitor,
    ) -> Option<Omissions> {
        let index = self.index.filter(|_| self.scope.root_kind == Kind::Folder)?;
        let Wanted::Text { sieve, order, .. } = wanted else {
            return index.select(self, None, &mut |path, known| {
                let found = Found { known: known.as_ref(), ..Found::alone(self.scope.fs, path, path) };
                if known.is_none() || visitor.visit(&found).is_err() {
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
        let job = match root.parent().filter(|_| root_kind != Kind::Folder) {
            Some(parent) => fs.open_folder(parent).map(|folder| Job::Files(folder.into(), vec![root.to_owned()])),
            None if self.includes_ignored => Ok(Job::Folder(root.to_owned(), None)),
            None => Ignores::above(&self.scope).map(|ignores| Job::Folder(root.to_owned(), Some(ignores))),
        };
        job.map_err(|error| Error::io(&error, &root.to_string_lossy()))
    }

    pub(super) fn work(
        &self,
        visitor: &mut impl Visitor,
        omissions: &mut Omissions,
        job: Job<'_>,
    ) -> Vec<Job<'static>> {
        let is_needless = matches!(&job, Job::Folder(path, _) if visitor.can_skip(&self.spelled(path)));
        let mut visit = |real: &Path, folder: Option<&dyn Folder>, known: Option<&Known>| {
            let path = &*self.spelled(real);
            omissions.note_visit(path, visitor.visit(&Found { path, real, fs: self.scope.fs, folder, known }));
        };
        match job {
            _ if is_needless || self.scope.cancel.is_cancelled() => {}
            Job::Folder(path, ignores) => match self.expand(&path, ignores, omissions) {
                Ok(jobs) => return jobs,
                Err(error) => omissions.note_failure(&self.spelled(&path), &error),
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
        let ignores = ignores.map(|above| above.inside(&self.scope, path, &entries)).transpose()?;
        keep_searchable(&mut entries);
        let mut jobs = Vec::new();
        for entry in entries {
            let mut child = PathBuf::with_capacity(path.as_os_str().len() + 1 + entry.name.len());
            child.extend([path.as_os_str(), &entry.name]);
            let is_ignored = || ignores.as_ref().is_some_and(|ignores| ignores.ignores(&child, entry.kind));
            if entry.kind == Kind::Folder && !omissions.has_chosen_file && self.fits_folder(&child) && !is_ignored() {
                omissions.fitting_folders.push(self.spelled(&child).into_owned());
            }
            if !self.admits(&child, entry.kind) {
                continue;
            }
            if is_ignored() {
                omissions.has_ignored = true;
                continue;
            }
            match jobs.last_mut() {
                _ if entry.kind == Kind::Folder => jobs.push(Job::Folder(child, ignores.clone())),
                _ if entry.kind == Kind::Link => {
                    omissions.links.push(Link { path: self.spelled(&child).into_owned(), location: child });
                }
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

/// Leaves the files, folders and links but `.git`, by name.
pub fn keep_searchable(entries: &mut Vec<Entry>) {
    entries.retain(|entry| entry.kind != Kind::Special && entry.name != ".git");
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
}
