//! Puts the changes of a transaction on disk: all of them, or none.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::FileChange;
use super::record::Record;
use haft_base::{Error, ErrorCode, Result, listed};
use haft_fs::{Change, Committed, ExitGuard, FileSystem, Metadata, SpareName, Staged, is_missing};

/// A change of more files keeps none of them open. Each takes three descriptors, and a process may have only 256.
pub const MAX_OPEN_FILES: usize = 16;

/// The change of one file.
pub struct Step<'a> {
    pub change: &'a FileChange,
    /// As it was when the file was read.
    pub metadata: Option<&'a Metadata>,
    /// The file whose owner and extended attributes the new content takes.
    pub heir_of: Option<&'a Path>,
}

#[derive(Default)]
pub struct Landed {
    pub created_folders: Vec<PathBuf>,
    /// The files that had to be rewritten in place.
    pub in_place: Vec<String>,
}

/// Writes all new content before any of it is seen, so that a full disk stops the change while it is still unmade.
pub fn land(fs: &dyn FileSystem, steps: Vec<Step<'_>>, record_folders: &[PathBuf]) -> Result<Landed> {
    let (removals, writes): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.change.after.is_none());
    let folders: HashSet<_> = writes.iter().flat_map(|step| step.change.target.real.ancestors()).collect();
    // Removals come last, so that a crash in a move leaves two copies. Only a file that a folder replaces cannot wait.
    let is_in_the_way = |step: &Step<'_>| folders.contains(&*step.change.target.real);
    let (in_the_way, removals): (Vec<_>, Vec<_>) = removals.into_iter().partition(is_in_the_way);
    let rounds = [in_the_way, writes.into_iter().chain(removals).collect()];
    let changes: Vec<_> = rounds.iter().flatten().map(|step| step.change).collect();

    // Locals are dropped in reverse: the spare files go first, then the record, and only then may the process end.
    // Another back end is reached through the program, which answers nothing once it is exiting.
    let exit_guard = fs.is_this_machine().then(ExitGuard::acquire);
    ensure_running(exit_guard.as_ref())?;
    let id = fastrand::u64(..);
    // If no folder takes a record, the change is still safe from all but a kill.
    let mut record = record_folders.iter().find_map(|folder| Record::create(fs, folder, id, &changes).ok());
    let mut landing =
        Landing { fs, id, file_count: changes.len(), staged: Vec::new(), committed: 0, landed: Landed::default() };

    let outcome = rounds.iter().try_for_each(|steps| {
        for step in steps {
            ensure_running(exit_guard.as_ref())?;
            landing.stage(step)?;
        }
        landing.commit_staged()
    });
    if let Err(error) = outcome {
        return Err(landing.roll_back(error));
    }
    if let Some(record) = &mut record {
        record.mark_as_made();
    }
    Ok(std::mem::take(&mut landing.landed))
}

fn ensure_running(exit_guard: Option<&ExitGuard>) -> Result<()> {
    if exit_guard.is_some_and(ExitGuard::is_process_ending) {
        let cause = "The program is ending, so nothing was changed";
        return Err(Error::new(ErrorCode::Aborted, cause, "Repeat the call if it is still needed"));
    }
    Ok(())
}

struct Landing<'a> {
    fs: &'a dyn FileSystem,
    id: u64,
    file_count: usize,
    staged: Vec<(&'a FileChange, Box<dyn Staged>)>,
    /// How many of `staged` have been made.
    committed: usize,
    landed: Landed,
}

impl<'a> Landing<'a> {
    fn stage(&mut self, step: &Step<'a>) -> Result<()> {
        let FileChange { target, before, after, .. } = step.change;
        let failed = |error: io::Error| Error::io(&error, &target.shown);
        if before.is_none() {
            self.create_parents(&target.real).map_err(failed)?;
        }
        let spare_name = (self.file_count > 1).then(|| SpareName::numbered(self.id, self.staged.len()));
        let change = Change {
            path: &target.real,
            before: before.as_ref().zip(step.metadata),
            after: after.as_ref(),
            heir_of: step.heir_of,
            spare_name: spare_name.as_ref(),
        };
        let mut staged = self.fs.stage(change).map_err(failed)?;
        if self.file_count > MAX_OPEN_FILES {
            staged.close_handles().map_err(failed)?;
        }
        self.staged.push((step.change, staged));
        Ok(())
    }

    fn create_parents(&mut self, path: &Path) -> io::Result<()> {
        let is_absent = |folder: &&Path| self.fs.metadata(folder).is_err_and(|error| is_missing(&error));
        let absent: Vec<_> = path.ancestors().skip(1).take_while(is_absent).collect();
        for folder in absent.into_iter().rev() {
            match self.fs.create_folder(folder) {
                Ok(()) => self.landed.created_folders.push(folder.to_owned()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn commit_staged(&mut self) -> Result<()> {
        for (FileChange { target, .. }, staged) in &mut self.staged[self.committed..] {
            match staged.commit() {
                Ok(Committed::Atomically) => {}
                Ok(Committed::InPlace) => self.landed.in_place.push(target.shown.clone()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(target.stale()),
                Err(error) => return Err(Error::io(&error, &target.shown)),
            }
            self.committed += 1;
        }
        Ok(())
    }

    fn roll_back(mut self, cause: Error) -> Error {
        self.staged.truncate(self.committed);
        let mut stuck = Vec::new();
        let mut stuck_paths = HashSet::new();
        while let Some((FileChange { target, origin, .. }, mut staged)) = self.staged.pop() {
            // A moved file that could not return to its old path has no other copy.
            if origin.as_ref().is_some_and(|origin| stuck_paths.contains(origin)) {
                stuck.push(format!("{} (it holds the moved file)", target.shown));
                stuck_paths.insert(&target.real);
                continue;
            }
            // A removed file cannot return while a new folder has its name.
            if self.landed.created_folders.contains(&target.real) {
                self.remove_created_folders();
            }
            if let Err(error) = staged.roll_back() {
                stuck.push(format!("{} ({error})", target.shown));
                stuck_paths.insert(&target.real);
            }
        }
        self.remove_created_folders();
        if stuck.is_empty() {
            return cause;
        }
        let cause = format!("{}, and these files could not be put back: {}", cause.cause, listed(stuck));
        Error::new(ErrorCode::Io, cause, "Tell the user, and check those files with `read`")
    }

    /// The deepest first. Those that are not empty yet stay in the list.
    fn remove_created_folders(&mut self) {
        let folders = &mut self.landed.created_folders;
        folders.reverse();
        folders.retain(|folder| self.fs.remove_empty_folder(folder).is_err());
        folders.reverse();
    }
}
