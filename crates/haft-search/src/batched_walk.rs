//! A walk for a file system where each request is a network round trip. It prefetches a whole level of folders at a
//! time, and then many files at a time.

use std::path::PathBuf;

use super::ignores::SOURCE_NAMES;
use super::walk::{Candidate, Job, Visitor, WalkGoal};
use super::{Omissions, Walk};
use haft_base::Result;
use haft_fs::{EntryKind, Prefetch};

/// How many files' metadata is requested at once.
const MAX_PREFETCH_FILES: usize = 512;
/// How much content is requested at once.
const MAX_PREFETCH_BYTES: u64 = 4_000_000;

impl Walk<'_> {
    pub(super) fn visit_in_batches(&self, goal: WalkGoal<'_>, visitor: &mut impl Visitor) -> Result<Omissions> {
        let fs = self.scope.fs;
        let mut omissions = Omissions::default();
        let mut files = self.list_files_by_level(visitor, &mut omissions)?;
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        for files in files.chunks(MAX_PREFETCH_FILES) {
            let files: Vec<_> =
                files.iter().filter(|path| !visitor.can_skip(&self.reported_path(path))).cloned().collect();
            fs.prefetch(Prefetch::Metadata, &files);
            let mut batch_bytes = 0;
            let fits_in_batch = |_: &PathBuf, next: &PathBuf| {
                // A file with no metadata is reported when it is visited.
                batch_bytes += fs.metadata(next).map_or(0, |file| file.size.min(MAX_PREFETCH_BYTES)) + 1;
                if batch_bytes > MAX_PREFETCH_BYTES {
                    batch_bytes = 0;
                    return false;
                }
                true
            };
            for batch in files.chunk_by(fits_in_batch) {
                self.scope.cancel.check()?;
                if matches!(goal, WalkGoal::Text { .. }) && !visitor.can_skip(&self.reported_path(&batch[0])) {
                    fs.prefetch(Prefetch::Content, batch);
                }
                let candidates: Vec<_> =
                    batch.iter().map(|path| Candidate { path: path.clone(), hint: None }).collect();
                self.run_job(visitor, &mut omissions, Job::Candidates(&candidates));
            }
        }
        self.scope.cancel.check()?;
        Ok(omissions)
    }

    fn list_files_by_level(&self, visitor: &mut impl Visitor, omissions: &mut Omissions) -> Result<Vec<PathBuf>> {
        if self.scope.root_kind != EntryKind::Folder {
            return Ok(vec![self.scope.root.into()]);
        }
        let mut files = Vec::new();
        let mut level = vec![self.first_job()?];
        while !level.is_empty() {
            self.scope.cancel.check()?;
            let folder = |job: &Job<'_>| if let Job::Folder(path, _) = job { Some(path.clone()) } else { None };
            let folders: Vec<_> = level.iter().filter_map(folder).collect();
            self.scope.fs.prefetch(Prefetch::Entries, &folders);
            if !self.includes_ignored {
                self.prefetch_ignore_files(&folders);
            }
            for job in std::mem::take(&mut level) {
                match job {
                    Job::Files(_, paths) => files.extend(paths),
                    job => level.extend(self.run_job(visitor, omissions, job)),
                }
            }
        }
        Ok(files)
    }

    fn prefetch_ignore_files(&self, folders: &[PathBuf]) {
        let fs = self.scope.fs;
        let mut ignore_files = Vec::new();
        for folder in folders {
            // A folder that cannot be listed is reported when its job runs.
            let Ok(entries) = fs.open_folder(folder).and_then(|folder| folder.entries()) else { continue };
            let present = SOURCE_NAMES.iter().filter(|name| entries.iter().any(|entry| entry.name == **name));
            ignore_files.extend(present.map(|name| folder.join(name)));
        }
        fs.prefetch(Prefetch::Content, &ignore_files);
    }
}
