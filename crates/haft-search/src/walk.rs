//! Visits the files under a folder, in parallel and roughly in the order of their paths. Links come last.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::ignores::IgnoreRules;
use super::index::{CandidateFilter, FileStamp, Index, IndexHint, Verify};
use super::links::Link;
use super::top_k::{NO_TIME, rank};
use super::{Filter, Omissions, Scope, work_queue};
use haft_base::{Error, Result};
use haft_fs::{Entry, EntryKind, FileSystem, Folder, Metadata, OpenFile, beneath};

/// Enough files to make the queue's cost negligible, and few enough to share a large folder among threads.
const FILES_PER_JOB: usize = 48;
/// From this many files on, opening their folder first is quicker than following each one's whole path.
const MANY_SIBLINGS: usize = 5;

/// Which files a search visits, and how it finds them.
#[derive(Clone, Copy)]
pub struct Walk<'a> {
    /// Where the walk starts, and what it may see.
    pub scope: Scope<'a>,
    /// Which of the files are wanted.
    pub filter: &'a Filter,
    /// Whether to disregard ignore files. `.git` is skipped in any case.
    pub includes_ignored: bool,
    /// The index of the scope's root, or of a folder above it. Without one, the walk reads the folders.
    pub index: Option<&'a Index>,
    /// How the index checks that it is up to date.
    pub verify: Verify,
    /// Whether to follow symbolic links. If not, they are skipped, and every path in the results is a real one.
    pub follows_links: bool,
    /// The link through which the root was reached, if any. Paths are filtered and reported as if they lay below it.
    pub link_to_root: Option<&'a Path>,
}

/// What the visitors look for. This tells the index which files it may leave out.
#[derive(Clone, Copy)]
pub(super) enum WalkGoal<'a> {
    Names,
    Text {
        candidate_filter: &'a CandidateFilter,
        /// The order of the results. Files are visited in roughly this order, so that the search can stop early.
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
    fn visit(&mut self, file: &FoundFile<'_>) -> io::Result<()>;

    /// Whether nothing in the folder could change the result any more.
    fn can_skip(&self, _folder: &Path) -> bool {
        false
    }
}

/// The idle visitors of one search. A thread takes one and gives it back, so there is at most one for each thread.
pub(super) struct VisitorPool<'a, V> {
    idle: Mutex<Vec<V>>,
    create: &'a (dyn Fn() -> V + Sync),
}

impl<V> VisitorPool<'_, V> {
    pub fn take(&self) -> V {
        let idle = self.idle.lock().pop();
        idle.unwrap_or_else(self.create)
    }

    pub fn give_back(&self, visitor: V) {
        self.idle.lock().push(visitor);
    }
}

/// A file that the walk hands to a visitor.
pub struct FoundFile<'a> {
    /// The path that results show, which may lead through a link.
    pub path: &'a Path,
    /// The path with no link in it.
    pub real: &'a Path,
    fs: &'a dyn FileSystem,
    /// The folder that holds the file, if it is open.
    folder: Option<&'a dyn Folder>,
    hint: Option<&'a IndexHint>,
}

impl<'a> FoundFile<'a> {
    /// A file that the index knows nothing about, and whose folder is not open.
    pub(super) fn new(fs: &'a dyn FileSystem, path: &'a Path, real: &'a Path) -> Self {
        Self { path, real, fs, folder: None, hint: None }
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
        match self.indexed_modified() {
            Some(modified) => Ok(modified),
            None => Ok(self.metadata()?.modified),
        }
    }

    pub fn indexed_modified(&self) -> Option<i128> {
        self.hint.map(|hint| hint.stamp.modified.into())
    }

    pub fn indexed_size(&self) -> Option<u64> {
        self.hint.map(|hint| hint.stamp.size)
    }

    /// The offsets of the only chunks that may match, unless `file` has changed since the call began.
    pub fn candidate_chunks(&self, file: &dyn OpenFile) -> io::Result<Option<&[u32]>> {
        let Some(IndexHint { stamp, chunks: Some(chunks) }) = self.hint else { return Ok(None) };
        Ok((FileStamp::of(&file.metadata()?) == Some(*stamp)).then_some(chunks))
    }

    fn metadata(&self) -> io::Result<Metadata> {
        match self.folder {
            Some(folder) => folder.metadata(self.real.file_name().unwrap_or_default()),
            None => self.fs.metadata(self.real),
        }
    }
}

/// A file that was chosen without reading its folder.
pub(super) struct Candidate {
    pub path: PathBuf,
    pub hint: Option<IndexHint>,
}

pub(super) enum Job<'a> {
    /// Read a folder. The rules are those of its parent, or `None` if ignore files do not apply.
    Folder(PathBuf, Option<IgnoreRules>),
    /// Visit some files of an open folder.
    Files(Arc<dyn Folder>, Vec<PathBuf>),
    /// Visit files from any folders.
    Candidates(&'a [Candidate]),
}

impl Walk<'_> {
    /// Visits every file, and returns each thread's visitor.
    pub(super) fn run<V: Visitor>(
        &self,
        goal: WalkGoal<'_>,
        new_visitor: impl Fn() -> V + Sync,
    ) -> Result<(Vec<V>, Omissions)> {
        let visitors = VisitorPool { idle: Mutex::default(), create: &new_visitor };
        let mut omissions = self.visit_files(goal, &visitors)?;
        if self.follows_links {
            self.follow_links(goal, &visitors, &mut omissions)?;
        }
        self.scope.cancel.check()?;
        if let Some(shortage) = omissions.shortage {
            return Err(shortage);
        }
        omissions.unreadable.sort();
        if omissions.has_admitted_file {
            omissions.matching_folders.clear();
        }
        omissions.matching_folders.sort();
        Ok((visitors.idle.into_inner(), omissions))
    }

    /// Visits the regular files, and notes the links.
    pub(super) fn visit_files<V: Visitor>(
        &self,
        goal: WalkGoal<'_>,
        visitors: &VisitorPool<'_, V>,
    ) -> Result<Omissions> {
        let mut visitor = visitors.take();
        if self.scope.fs.is_remote() {
            let omissions = self.visit_in_batches(goal, &mut visitor);
            visitors.give_back(visitor);
            return omissions;
        }
        let mut candidates = Vec::new();
        let from_index = self.select_from_index(goal, &mut candidates, &mut visitor);
        visitors.give_back(visitor);
        let jobs = match from_index {
            Some(_) => {
                candidates.chunks((candidates.len() / 16).clamp(12, FILES_PER_JOB)).map(Job::Candidates).collect()
            }
            None => vec![self.first_job()?],
        };
        let max_threads = match goal {
            WalkGoal::Names => usize::MAX,
            WalkGoal::Text { max_threads, .. } => max_threads,
        };
        let new_state = || (visitors.take(), Omissions::default());
        let states = work_queue::run_with_max_threads(max_threads, jobs, &new_state, &|(visitor, omissions), job| {
            self.run_job(visitor, omissions, job)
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
    pub(super) fn admits(&self, real: &Path, kind: EntryKind) -> bool {
        if kind == EntryKind::Link {
            return self.follows_links && (self.admits(real, EntryKind::Folder) || self.admits(real, EntryKind::File));
        }
        self.filter.admits(&self.reported_path(real), kind) && self.is_visible(real, kind)
    }

    /// Whether the filter and the policy would admit the folder's path if it were a file.
    pub(super) fn matches_folder(&self, real: &Path) -> bool {
        self.filter.matches_folder(&self.reported_path(real)) && self.is_visible(real, EntryKind::Folder)
    }

    fn is_visible(&self, real: &Path, kind: EntryKind) -> bool {
        (self.scope.is_visible)(real, kind)
            && (self.link_to_root.is_none() || (self.scope.is_visible)(&self.reported_path(real), kind))
    }

    /// The path under which results show the entry at `real`.
    pub(super) fn reported_path<'p>(&self, real: &'p Path) -> Cow<'p, Path> {
        let Some(link_to_root) = self.link_to_root else { return real.into() };
        let below = beneath(real, self.scope.root).unwrap_or(real);
        Cow::Owned(link_to_root.components().chain(below.components()).collect())
    }

    /// Fills `candidates` from the index. `None` if there is no usable index, so that the folders must be read.
    ///
    /// A search for names needs nothing from the disk for most files, so those go straight to `visitor`.
    fn select_from_index(
        &self,
        goal: WalkGoal<'_>,
        candidates: &mut Vec<Candidate>,
        visitor: &mut impl Visitor,
    ) -> Option<Omissions> {
        if self.scope.root_kind != EntryKind::Folder {
            return None;
        }
        let index = self.index?;
        let WalkGoal::Text { candidate_filter, order, .. } = goal else {
            return index.select(self, None, &mut |path, hint| {
                let found = FoundFile { hint: hint.as_ref(), ..FoundFile::new(self.scope.fs, path, path) };
                // A failed visit is made again from the disk, and reported then.
                if hint.is_none() || visitor.visit(&found).is_err() {
                    candidates.push(Candidate { path: path.to_owned(), hint: None });
                }
            });
        };
        let mut add = |path: &Path, hint: Option<IndexHint>| candidates.push(Candidate { path: path.to_owned(), hint });
        let omissions = index.select(self, Some(candidate_filter), &mut add)?;
        // A file whose time is unknown may be the newest.
        let time = |candidate: &Candidate| match order {
            Order::ByPath => NO_TIME,
            Order::NewestFirst => candidate.hint.as_ref().map_or(i128::MAX, |hint| hint.stamp.modified.into()),
        };
        candidates.sort_by(|a, b| rank(time(a), &a.path).cmp(&rank(time(b), &b.path)));
        Some(omissions)
    }

    pub(super) fn first_job(&self) -> Result<Job<'static>> {
        let Scope { fs, root, root_kind, cancel, .. } = self.scope;
        cancel.check()?;
        let job = match root.parent() {
            Some(parent) if root_kind != EntryKind::Folder => {
                fs.open_folder(parent).map(|folder| Job::Files(folder.into(), vec![root.to_owned()]))
            }
            _ if self.includes_ignored => Ok(Job::Folder(root.to_owned(), None)),
            _ => IgnoreRules::above(&self.scope).map(|ignores| Job::Folder(root.to_owned(), Some(ignores))),
        };
        job.map_err(|error| Error::io(&error, &root.to_string_lossy()))
    }

    /// Runs one job, and returns the jobs that follow from it.
    pub(super) fn run_job(
        &self,
        visitor: &mut impl Visitor,
        omissions: &mut Omissions,
        job: Job<'_>,
    ) -> Vec<Job<'static>> {
        let can_skip = matches!(&job, Job::Folder(path, _) if visitor.can_skip(&self.reported_path(path)));
        if can_skip || self.scope.cancel.is_cancelled() {
            return Vec::new();
        }
        let mut visit = |real: &Path, folder: Option<&dyn Folder>, hint: Option<&IndexHint>| {
            let path = &*self.reported_path(real);
            omissions.record_visit(path, visitor.visit(&FoundFile { path, real, fs: self.scope.fs, folder, hint }));
        };
        match job {
            Job::Folder(path, ignores) => match self.list_folder(&path, ignores, omissions) {
                Ok(jobs) => return jobs,
                Err(error) => omissions.record_failure(&self.reported_path(&path), &error),
            },
            Job::Files(folder, paths) => {
                for path in &paths {
                    visit(path, Some(&*folder), None);
                }
            }
            Job::Candidates(files) => {
                for siblings in files.chunk_by(|a, b| folder_part(&a.path) == folder_part(&b.path)) {
                    let mut folder = None;
                    if siblings.len() >= MANY_SIBLINGS
                        && let Some(parent) = siblings[0].path.parent()
                    {
                        // If this fails, each file is opened by its path, and reports its own failure.
                        folder = self.scope.fs.open_folder(parent).ok();
                    }
                    for Candidate { path, hint } in siblings {
                        visit(path, folder.as_deref(), hint.as_ref());
                    }
                }
            }
        }
        Vec::new()
    }

    /// Reads a folder, and makes jobs of its files and subfolders.
    fn list_folder(
        &self,
        path: &Path,
        ignores: Option<IgnoreRules>,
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
            if entry.kind == EntryKind::Folder
                && !omissions.has_admitted_file
                && self.matches_folder(&child)
                && !is_ignored()
            {
                omissions.matching_folders.push(self.reported_path(&child).into_owned());
            }
            if !self.admits(&child, entry.kind) {
                continue;
            }
            if is_ignored() {
                omissions.has_ignored = true;
                continue;
            }
            if entry.kind == EntryKind::Folder {
                jobs.push(Job::Folder(child, ignores.clone()));
            } else if entry.kind == EntryKind::Link {
                omissions.links.push(Link { path: self.reported_path(&child).into_owned(), location: child });
            } else if let Some(Job::Files(_, batch)) = jobs.last_mut()
                && batch.len() < FILES_PER_JOB
            {
                batch.push(child);
            } else {
                jobs.push(Job::Files(folder.clone(), vec![child]));
            }
        }
        Ok(jobs)
    }
}

/// The path up to its last separator. This is quicker than `Path::parent`, and enough to compare two paths' folders.
fn folder_part(path: &Path) -> &[u8] {
    let bytes = path.as_os_str().as_encoded_bytes();
    &bytes[..memchr::memrchr(std::path::MAIN_SEPARATOR as u8, bytes).unwrap_or(0)]
}

/// Removes devices, pipes, sockets and `.git`, and sorts the rest by name.
pub fn keep_searchable(entries: &mut Vec<Entry>) {
    entries.retain(|entry| entry.kind != EntryKind::Special && entry.name != ".git");
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
}
