//! Puts the changes of a transaction on disk: all of them, or none.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::FileChange;
use super::record::ChangeRecord;
use haft_base::{Error, ErrorCode, Result, listed};
use haft_fs::{Change, CommitMethod, ExitGuard, FileSystem, Metadata, StagedChange, TempName, is_missing};

/// A change of more files keeps none of them open. Each takes three descriptors, and a process may have only 256.
pub(crate) const MAX_OPEN_FILES: usize = 16;

/// The change of one file.
pub(crate) struct FileStep<'a> {
    pub change: &'a FileChange,
    /// As it was when the file was read.
    pub metadata: Option<&'a Metadata>,
    /// The file whose owner and extended attributes the new content takes.
    pub attributes_from: Option<&'a Path>,
}

/// What a commit did besides the changes that were asked for.
#[derive(Default)]
pub struct CommitReport {
    /// The folders that it created, each after its parent.
    pub created_folders: Vec<PathBuf>,
    /// The files, as results name them, that could not be replaced by a rename and were rewritten in place.
    pub in_place: Vec<String>,
}

/// Makes all the changes, or none. All new content is written before any becomes visible, so a full disk stops the
/// change early.
pub(crate) fn commit_all(
    fs: &dyn FileSystem,
    steps: Vec<FileStep<'_>>,
    record_folders: &[PathBuf],
) -> Result<CommitReport> {
    let (removals, writes): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.change.after.is_none());
    let folders: HashSet<_> = writes.iter().flat_map(|step| step.change.target.real.ancestors()).collect();
    // Removals come last, so that a crash in a move leaves two copies. Only a file that a folder replaces cannot wait.
    let is_in_the_way = |step: &FileStep<'_>| folders.contains(&*step.change.target.real);
    let (in_the_way, removals): (Vec<_>, Vec<_>) = removals.into_iter().partition(is_in_the_way);
    let rounds = [in_the_way, writes.into_iter().chain(removals).collect()];
    let changes: Vec<_> = rounds.iter().flatten().map(|step| step.change).collect();

    // Locals are dropped in reverse order: first the temporary files, then the record, and last the exit guard. Other
    // back ends get no guard, because they are reached through the program, which answers nothing while it exits.
    let exit_guard = fs.is_local_disk().then(ExitGuard::acquire);
    ensure_process_is_not_ending(exit_guard.as_ref())?;
    let id = fastrand::u64(..);
    // Without a record, the change is still safe from everything but a kill.
    let mut record = record_folders.iter().find_map(|folder| {
        ChangeRecord::create(fs, folder, id, &changes)
            .inspect_err(|error| tracing::warn!(?folder, %error, "a change's record cannot be kept in this folder"))
            .ok()
    });
    let mut committer = Committer {
        fs,
        id,
        file_count: changes.len(),
        staged: Vec::new(),
        committed: 0,
        report: CommitReport::default(),
    };

    let outcome = rounds.iter().try_for_each(|steps| {
        for step in steps {
            ensure_process_is_not_ending(exit_guard.as_ref())?;
            committer.stage(step)?;
        }
        committer.commit_staged()
    });
    if let Err(error) = outcome {
        return Err(committer.roll_back(error));
    }
    if let Some(record) = &mut record {
        record.mark_as_committed();
    }
    Ok(std::mem::take(&mut committer.report))
}

fn ensure_process_is_not_ending(exit_guard: Option<&ExitGuard>) -> Result<()> {
    if exit_guard.is_some_and(ExitGuard::is_process_ending) {
        let cause = "The program is ending, so nothing was changed";
        return Err(Error::new(ErrorCode::Aborted, cause, "Repeat the call if it is still needed")
            .with_reason("process-ending"));
    }
    Ok(())
}

struct Committer<'a> {
    fs: &'a dyn FileSystem,
    id: u64,
    file_count: usize,
    staged: Vec<(&'a FileChange, Box<dyn StagedChange>)>,
    /// How many of `staged` have been made.
    committed: usize,
    report: CommitReport,
}

impl<'a> Committer<'a> {
    fn stage(&mut self, step: &FileStep<'a>) -> Result<()> {
        let FileChange { target, before, after, .. } = step.change;
        let io_error = |error: io::Error| Error::io(&error, &target.shown);
        if before.is_none() {
            self.create_parents(&target.real).map_err(io_error)?;
        }
        let temp_name = (self.file_count > 1).then(|| TempName::numbered(self.id, self.staged.len()));
        let change = Change {
            path: &target.real,
            before: before.as_ref().zip(step.metadata),
            after: after.as_ref(),
            attributes_from: step.attributes_from,
            temp_name: temp_name.as_ref(),
        };
        let mut staged = self.fs.stage(change).map_err(io_error)?;
        if self.file_count > MAX_OPEN_FILES {
            staged.close_handles().map_err(io_error)?;
        }
        self.staged.push((step.change, staged));
        Ok(())
    }

    fn create_parents(&mut self, path: &Path) -> io::Result<()> {
        let is_absent = |folder: &&Path| self.fs.metadata(folder).is_err_and(|error| is_missing(&error));
        let absent: Vec<_> = path.ancestors().skip(1).take_while(is_absent).collect();
        for folder in absent.into_iter().rev() {
            match self.fs.create_folder(folder) {
                Ok(()) => self.report.created_folders.push(folder.to_owned()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn commit_staged(&mut self) -> Result<()> {
        for (FileChange { target, .. }, staged) in &mut self.staged[self.committed..] {
            match staged.commit() {
                Ok(CommitMethod::Atomically) => {}
                Ok(CommitMethod::InPlace) => self.report.in_place.push(target.shown.clone()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(target.stale()),
                Err(error) => return Err(Error::io(&error, &target.shown)),
            }
            self.committed += 1;
        }
        Ok(())
    }

    /// Undoes what was committed, in reverse. Returns `cause`, or an error that also names the files which stay
    /// changed.
    fn roll_back(mut self, cause: Error) -> Error {
        tracing::debug!(code = %cause.code, committed = self.committed, "rolling a change back");
        self.staged.truncate(self.committed);
        let mut not_restored = Vec::new();
        let mut not_restored_paths = HashSet::new();
        while let Some((FileChange { target, origin, .. }, mut staged)) = self.staged.pop() {
            // A moved file that could not return to its old path has no other copy.
            if origin.as_ref().is_some_and(|origin| not_restored_paths.contains(origin)) {
                not_restored.push(format!("{} (it holds the moved file)", target.shown));
                not_restored_paths.insert(&target.real);
                continue;
            }
            // A removed file cannot return while a new folder has its name.
            if self.report.created_folders.contains(&target.real) {
                self.remove_created_folders();
            }
            if let Err(error) = staged.roll_back() {
                tracing::warn!(path = ?target.real, kind = %error.kind(), "a file could not be put back");
                not_restored.push(format!("{} ({error})", target.shown));
                not_restored_paths.insert(&target.real);
            }
        }
        self.remove_created_folders();
        if not_restored.is_empty() {
            return cause;
        }
        let cause = format!("{}, and these files could not be put back: {}", cause.cause, listed(not_restored));
        Error::new(ErrorCode::Io, cause, "Tell the user, and check those files with `read`")
            .with_reason("rollback-failed")
    }

    /// Removes the new folders, the deepest first. Those that are not empty yet stay in the list.
    fn remove_created_folders(&mut self) {
        let folders = &mut self.report.created_folders;
        folders.reverse();
        folders.retain(|folder| self.fs.remove_empty_folder(folder).is_err());
        folders.reverse();
    }
}
