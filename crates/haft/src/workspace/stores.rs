//! Finds the files that hold memory and tasks, and applies the path policy to them.

use std::path::Path;

use super::{PathResolver, ToolContext};
use haft_base::{Error, ErrorCode, Result};
use haft_edit::Target;
use haft_fs::beneath;
use haft_policy::paths::any_covers;
use haft_store::StateFile;

/// What a call does with a store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StoreAccess {
    Read,
    Write,
}

/// Locates the memory folder and the task file for one call.
#[derive(Clone, Copy)]
pub(crate) struct StoreResolver<'a> {
    context: &'a ToolContext<'a>,
    paths: PathResolver<'a>,
}

impl<'a> StoreResolver<'a> {
    pub(super) fn new(context: &'a ToolContext<'a>) -> Self {
        Self { context, paths: context.paths() }
    }

    /// Reads and writes the files of a store, each of at most `max_bytes`.
    pub fn state_file(&self, max_bytes: usize) -> StateFile<'a> {
        let ToolContext { fs, limits, cancel, .. } = *self.context;
        StateFile { fs, limits, cancel, max_bytes }
    }

    /// Locates a store at the path that the program has `configured`, or else at `default`.
    ///
    /// A configured path needs no allow rule, unless it leads through a link that a command could have made. The deny
    /// rules always apply.
    pub fn locate(&self, configured: Option<&str>, default: &str, access: StoreAccess) -> Result<Target> {
        let given = self.paths.expand_home(configured.unwrap_or(default));
        let path = self.paths.absolute(&given);
        let real = self.context.fs.resolve(&path).map_err(|error| Error::io(&error, &given))?;
        let target = self.paths.target(real);

        let needs_allow_rule = configured.is_none() || path.ancestors().any(|part| self.is_writable_link(part));
        if needs_allow_rule {
            if access == StoreAccess::Write {
                self.paths.locate_writable(&given)?;
            } else if !self.context.policy.can_read(&target.real) {
                return Err(self.paths.read_denied(&given, &target.real));
            }
        }
        if access == StoreAccess::Write && beneath(&target.real, self.context.cwd()).is_some() {
            self.paths.ensure_cwd_exists()?;
        }
        self.ensure_not_denied(&target, access)?;
        Ok(target)
    }

    /// Checks the deny rules alone. Writing needs the right to read too.
    pub fn ensure_not_denied(&self, target: &Target, access: StoreAccess) -> Result<()> {
        let policy = &self.context.policy;
        if policy.denies_reading(&target.real) {
            return Err(self.paths.read_denied(&target.shown, &target.real));
        }
        if access == StoreAccess::Write && policy.denies_writing(&target.real) {
            let cause = format!("{} may not be changed (denyWrite)", target.shown);
            let next = "Go on without storing it, or ask the user for access";
            return Err(Error::new(ErrorCode::Denied, cause, next).with_reason("deny-write"));
        }
        Ok(())
    }

    /// Whether `path` is a link in a folder that commands may write to.
    fn is_writable_link(&self, path: &Path) -> bool {
        let Some(entry) = self.paths.resolve_parent(path) else { return false };
        any_covers(&self.context.policy.allow_write, &entry) && self.context.fs.read_link(&entry).is_ok()
    }
}
