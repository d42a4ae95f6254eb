//! A walk where every request is a round trip: it asks for a whole level of folders at once, and for many files.

use std::path::{Path, PathBuf};

use super::ignores::SOURCES;
use super::walk::{Job, Visitor, Wanted};
use super::{Omissions, Walk};
use haft_base::Result;
use haft_fs::{Kind, Need};

/// What is fetched ahead at a time.
const MAX_FILES: usize = 512;
const MAX_BYTES: u64 = 4_000_000;

impl Walk<'_> {
    pub(super) fn run_distant(&self, wanted: Wanted<'_>, visitor: &mut impl Visitor) -> Result<Omissions> {
        let (fs, mut omissions) = (self.scope.fs, Omissions::default());
        let mut files = self.gather(visitor, &mut omissions)?;
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        for files in files.chunks(MAX_FILES) {
            let files: Vec<_> = files.iter().filter(|path| !visitor.can_skip(&self.spelled(path))).cloned().collect();
            fs.expect(Need::Metadata, &files);
            let mut bytes = 0;
            let fits = |_: &PathBuf, next: &PathBuf| {
                bytes += fs.metadata(next).map_or(0, |file| file.size.min(MAX_BYTES)) + 1;
                bytes = if bytes <= MAX_BYTES { bytes } else { 0 };
                bytes > 0
            };
            for batch in files.chunk_by(fits) {
                self.scope.cancel.check()?;
                if matches!(wanted, Wanted::Text { .. }) && !visitor.can_skip(&self.spelled(&batch[0])) {
                    fs.expect(Need::Content, batch);
                }
                let selected: Vec<_> = batch.iter().map(|path| (path.clone(), None)).collect();
                self.work(visitor, &mut omissions, Job::Selected(&selected));
            }
        }
        self.scope.cancel.check()?;
        Ok(omissions)
    }

    fn gather(&self, visitor: &mut impl Visitor, omissions: &mut Omissions) -> Result<Vec<PathBuf>> {
        let (fs, root) = (self.scope.fs, self.scope.root);
        if self.scope.root_kind != Kind::Folder {
            return Ok(vec![root.into()]);
        }
        let sources = |folder: &Path| SOURCES.map(|name| folder.join(name));
        let (mut files, mut level) = (Vec::new(), vec![self.first_job()?]);
        while !level.is_empty() {
            self.scope.cancel.check()?;
            let folder = |job: &Job<'_>| if let Job::Folder(path, _) = job { Some(path.clone()) } else { None };
            let folders: Vec<_> = level.iter().filter_map(folder).collect();
            fs.expect(Need::Entries, &folders);
            if !self.includes_ignored {
                let present = |folder: &PathBuf| {
                    let entries = fs.open_folder(folder).and_then(|folder| folder.entries()).unwrap_or_default();
                    sources(folder)
                        .into_iter()
                        .filter(move |path| entries.iter().any(|entry| path.ends_with(&entry.name)))
                };
                fs.expect(Need::Content, &folders.iter().flat_map(present).collect::<Vec<_>>());
            }
            for job in std::mem::take(&mut level) {
                match job {
                    Job::Files(_, paths) => files.extend(paths),
                    job => level.extend(self.work(visitor, omissions, job)),
                }
            }
        }
        Ok(files)
    }
}
