//! Where memory and tasks are kept, and the policy there.

use std::path::Path;

use super::Call;
use super::policy::any_covers;
use haft_base::{Error, ErrorCode, Result};
use haft_edit::Target;
use haft_fs::beneath;
use haft_store::Shelf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl<'a> Call<'a> {
    pub fn shelf(&self, max_bytes: usize) -> Shelf<'a> {
        Shelf { fs: self.fs, limits: self.limits, cancel: self.cancel, max_bytes }
    }

    /// A place that the program has `named` needs no allow rule. The default one does, and so does a place that is
    /// reached through a link which a command could have made.
    pub fn locate_store(&self, named: Option<&str>, default: &str, access: Access) -> Result<Target> {
        let given = self.expand_home(named.unwrap_or(default));
        let path = self.cwd().join(self.strip_cwd(&given).unwrap_or(&given));
        let real = self.fs.resolve(&path).map_err(|error| Error::io(&error, &given))?;
        let target = Target { shown: self.show(&real), real };
        let Self { policy, .. } = self;
        let is_planted = |part: &Path| {
            let folder = part.parent().and_then(|folder| self.fs.resolve(folder).ok());
            let entry = folder.zip(part.file_name()).map(|(folder, name)| folder.join(name));
            entry.is_some_and(|entry| any_covers(&policy.allow_write, &entry) && self.fs.read_link(&entry).is_ok())
        };
        if named.is_none() || path.ancestors().any(is_planted) {
            match access {
                Access::Write => drop(self.locate_writable(&given)?),
                Access::Read if !policy.can_read(&target.real) => return Err(self.unreadable(&given, &target.real)),
                Access::Read => {}
            }
        }
        if access == Access::Write && beneath(&target.real, self.cwd()).is_some() {
            self.ensure_cwd_exists()?;
        }
        self.ensure_not_denied(&target, access).map(|()| target)
    }

    pub fn ensure_not_denied(&self, target: &Target, access: Access) -> Result<()> {
        if any_covers(&self.policy.deny_read, &target.real) {
            return Err(self.unreadable(&target.shown, &target.real));
        }
        if access == Access::Write && any_covers(&self.policy.deny_write, &target.real) {
            let cause = format!("{} may not be changed (denyWrite)", target.shown);
            return Err(Error::new(ErrorCode::Denied, cause, "Go on without storing it, or ask the user for access"));
        }
        Ok(())
    }
}
