//! Visits the files under a folder, in parallel and roughly in the order of their paths. Links are not followed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ignores::Ignores;
use super::{Filter, Scope, work_queue};
use crate::base::Result;
use crate::fs::{Folder, Kind, Metadata, OpenFile};

/// Files for one job: enough to make the queue's cost vanish, few enough to share a large folder among threads.
const BATCH: usize = 48;

pub struct Walk<'a> {
    pub scope: Scope<'a>,
    pub filter: &'a Filter,
    pub includes_ignored: bool,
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
    folder: &'a dyn Folder,
}

impl Found<'_> {
    pub fn open(&self) -> io::Result<Box<dyn OpenFile>> {
        self.folder.open(self.path.file_name().unwrap_or_default())
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.folder.metadata(self.path.file_name().unwrap_or_default())
    }
}

enum Job {
    Folder(PathBuf, Option<Ignores>),
    Files(Arc<dyn Folder>, Vec<PathBuf>),
}

impl Walk<'_> {
    /// Gives back each thread's visitor.
    pub fn run<V: Visitor>(&self, new_visitor: impl Fn() -> V + Sync) -> Result<(Vec<V>, Omissions)> {
        let Scope { fs, root, root_kind, cancel, .. } = self.scope;
        let first = match root.parent().filter(|_| root_kind != Kind::Folder) {
            Some(parent) => {
                let folder =
                    fs.open_folder(parent).map_err(|error| crate::base::Error::io(&error, &root.to_string_lossy()))?;
                Job::Files(folder.into(), vec![root.to_owned()])
            }
            None => Job::Folder(root.to_owned(), (!self.includes_ignored).then(|| Ignores::above(fs, root))),
        };
        let states = work_queue::run(first, &|| (new_visitor(), Omissions::default()), &|(visitor, omissions), job| {
            self.work(visitor, omissions, job)
        });
        cancel.check()?;
        let (visitors, parts): (Vec<_>, Vec<Omissions>) = states.into_iter().unzip();
        let has_ignored = parts.iter().any(|part| part.has_ignored);
        let mut unreadable: Vec<_> = parts.into_iter().flat_map(|part| part.unreadable).collect();
        unreadable.sort();
        Ok((visitors, Omissions { has_ignored, unreadable }))
    }

    fn work(&self, visitor: &mut impl Visitor, omissions: &mut Omissions, job: Job) -> Vec<Job> {
        match job {
            _ if self.scope.cancel.is_cancelled() => {}
            Job::Folder(path, _) if visitor.can_skip(&path) => {}
            Job::Folder(path, ignores) => match self.expand(&path, ignores, omissions) {
                Ok(jobs) => return jobs,
                Err(error) => omissions.note(path, &error),
            },
            Job::Files(folder, paths) => {
                for path in paths {
                    if let Err(error) = visitor.visit(&Found { path: &path, folder: &*folder }) {
                        omissions.note(path, &error);
                    }
                }
            }
        }
        Vec::new()
    }

    fn expand(&self, path: &Path, ignores: Option<Ignores>, omissions: &mut Omissions) -> io::Result<Vec<Job>> {
        let folder: Arc<dyn Folder> = self.scope.fs.open_folder(path)?.into();
        let mut entries = folder.entries()?;
        let ignores = ignores.map(|above| above.inside(self.scope.fs, path, &entries));
        entries.retain(|entry| matches!(entry.kind, Kind::File | Kind::Folder) && entry.name != ".git");
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let mut jobs = Vec::new();
        for entry in entries {
            let mut child = PathBuf::with_capacity(path.as_os_str().len() + 1 + entry.name.len());
            child.extend([path.as_os_str(), &entry.name]);
            if !self.filter.admits(&child, entry.kind) || !(self.scope.shows)(&child, entry.kind) {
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

impl Omissions {
    fn note(&mut self, path: PathBuf, error: &io::Error) {
        // A file that vanished during the walk is not missing from the answer.
        if error.kind() != io::ErrorKind::NotFound {
            self.unreadable.push(path);
        }
    }
}
