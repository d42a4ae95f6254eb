//! From a path as the model typed it to a real path that the policy allows.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use super::policy::any_covers;
use super::{Call, suggest};
use haft_base::{Error, ErrorCode, Result, listed, quoted};
use haft_edit::Target;
use haft_fs::spelling::{is_named, share_of, shown, with_drive, with_slashes};
use haft_fs::{Kind, Metadata, Rule, beneath, is_missing};

const MAX_PATH_BYTES: usize = 4096;

/// A typed path or glob, with `~` written out and `/` between its parts.
pub fn expand_home(path: &str) -> Cow<'_, str> {
    with_home(path, std::env::home_dir())
}

fn with_home(path: &str, home: Option<PathBuf>) -> Cow<'_, str> {
    let path = with_slashes(path.into());
    match (path.strip_prefix('~'), home) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", shown(&home)).into()
        }
        _ => path,
    }
}

/// Fails with the end of a sentence about the option.
pub fn absolute_folder(path: &str) -> std::result::Result<PathBuf, String> {
    if path.is_empty() || path.contains('\0') {
        return Err("is empty or holds a NUL".into());
    }
    let absolute =
        std::path::absolute(&*expand_home(path)).map_err(|error| format!("cannot be made absolute: {error}"))?;
    Ok(absolute.components().collect())
}

/// A path in the two forms that deny rules are held against.
struct Resolved {
    named: PathBuf,
    real: PathBuf,
}

impl Call<'_> {
    pub(super) fn expand_home<'p>(&self, path: &'p str) -> Cow<'p, str> {
        let path = with_home(path, self.fs.home());
        if self.fs.is_this_machine() { with_drive(path) } else { path }
    }

    /// A path as results give it: relative to the working folder when inside it.
    pub fn show(&self, real: &Path) -> String {
        match beneath(real, self.cwd()) {
            Some(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            // Or it would be read back as the home folder.
            Some(relative) if relative.starts_with("~") => format!("./{}", shown(relative)),
            relative => shown(relative.unwrap_or(real)),
        }
    }

    /// An existing file or folder to read. A folder may hold entries that are not readable.
    pub fn locate_readable(&self, typed: &str) -> Result<(Target, Metadata)> {
        let Resolved { named, real } = self.resolve(typed)?;
        let metadata = self.fs.metadata(&real);
        let is_folder = metadata.as_ref().is_ok_and(|metadata| metadata.kind == Kind::Folder);
        if any_covers(&self.policy.deny_read, &named) {
            return Err(self.unreadable(typed, &named));
        }
        if !(self.policy.can_read(&real) || is_folder && self.policy.can_explore(&real)) {
            return Err(self.unreadable(typed, &real));
        }
        let target = self.target(real);
        match metadata {
            Ok(metadata) => Ok((target, metadata)),
            Err(error) if is_missing(&error) => Err(self.not_found(&target)),
            Err(error) => Err(Error::io(&error, &target.shown)),
        }
    }

    /// A file to change or create, through any links.
    pub fn locate_writable(&self, typed: &str) -> Result<Target> {
        if typed.ends_with(std::path::is_separator) {
            return Err(Kind::Folder.is_no_file(typed));
        }
        let resolved = self.resolve(typed)?;
        self.ensure_writable(typed, resolved)
    }

    /// Like [`Self::locate_writable`], but a missing path is never taken for one that looks the same.
    pub fn locate_writable_as_typed(&self, typed: &str) -> Result<Target> {
        self.ensure_writable(typed, self.resolve_as_typed(typed)?)
    }

    /// Like [`Self::locate_writable`], but a link at the end of the path is itself the target.
    pub fn locate_removable(&self, typed: &str) -> Result<Target> {
        let resolved = self.resolve(typed)?;
        let path = self.cwd().join(&*self.expand_home(typed));
        let link = path
            .parent()
            .zip(path.file_name())
            .and_then(|(folder, name)| Some(self.fs.resolve(folder).ok()?.join(name)));
        let link = link.filter(|link| self.fs.metadata(link).is_ok_and(|metadata| metadata.kind == Kind::Link));
        self.ensure_writable(typed, Resolved { real: link.unwrap_or(resolved.real), ..resolved })
    }

    /// `path` without the working folder at its start, in either of that folder's spellings.
    pub fn strip_cwd<'p>(&self, path: &'p str) -> Option<&'p str> {
        [self.cwd(), self.given_cwd].into_iter().find_map(|cwd| beneath(Path::new(path), cwd)?.to_str())
    }

    pub fn not_found(&self, target: &Target) -> Error {
        if let Err(error) = self.ensure_cwd_exists() {
            return error;
        }
        let near: Vec<_> =
            suggest::near_names(self.fs, &self.policy, &target.real).iter().map(|path| self.show(path)).collect();
        let next = match near.is_empty() {
            true => "Find it with `glob` or `ls`".to_owned(),
            false => format!("Try a near name: {}", listed(near)),
        };
        Error::new(ErrorCode::NotFound, format!("{} does not exist", target.shown), next)
    }

    pub(super) fn unreadable(&self, typed: &str, path: &Path) -> Error {
        if any_covers(&self.policy.deny_read, path) {
            return denied(format!("{typed} may not be read (denyRead)"));
        }
        denied(format!("{typed} is outside what may be read ({})", self.describe(&self.policy.allow_read)))
    }

    fn target(&self, real: PathBuf) -> Target {
        Target { shown: self.show(&real), real }
    }

    fn resolve(&self, typed: &str) -> Result<Resolved> {
        let Resolved { named, real } = self.resolve_as_typed(typed)?;
        match suggest::only_look_alike(self.fs, &self.policy, &real) {
            Some(fitted)
                if !any_covers(&self.policy.deny_write, &named) && !any_covers(&self.policy.deny_read, &named) =>
            {
                Ok(Resolved { real: self.follow_links(&fitted, typed, &named)?, named: fitted })
            }
            _ => Ok(Resolved { named, real }),
        }
    }

    fn resolve_as_typed(&self, typed: &str) -> Result<Resolved> {
        if typed.is_empty() || typed.contains('\0') || typed.len() > MAX_PATH_BYTES {
            let cause = format!("The path {} is empty, holds a NUL or is over {MAX_PATH_BYTES} bytes", quoted(typed));
            return Err(Error::invalid_input(cause, "Give a path relative to the working folder, or an absolute one"));
        }
        let expanded = self.expand_home(typed);
        let path = self.cwd().join(self.strip_cwd(&expanded).unwrap_or(&expanded));
        let named = without_dots(&path);
        if share_of(&path).is_some_and(|share| !self.policy.reaches_share(&share)) {
            return Err(self.unreadable(typed, &named));
        }
        Ok(Resolved { real: self.follow_links(&path, typed, &named)?, named })
    }

    fn follow_links(&self, path: &Path, typed: &str, named: &Path) -> Result<PathBuf> {
        self.fs.resolve(path).map_err(|error| match self.policy.can_read(named) {
            true => Error::io(&error, typed),
            // What went wrong out there is not for the model to learn.
            false => self.unreadable(typed, named),
        })
    }

    fn ensure_writable(&self, typed: &str, Resolved { named, real }: Resolved) -> Result<Target> {
        let policy = &self.policy;
        if any_covers(&policy.deny_write, &named) || any_covers(&policy.deny_write, &real) {
            return Err(denied(format!("{typed} may not be changed (denyWrite)")));
        }
        if !any_covers(&policy.allow_write, &real) {
            return Err(denied(format!(
                "{typed} is outside what may be changed ({})",
                self.describe(&policy.allow_write)
            )));
        }
        if named != real && any_covers(&policy.deny_read, &named) {
            return Err(self.unreadable(typed, &named));
        }
        for path in [&named, &real] {
            if self.git_control_file(path).is_some_and(|protected| !policy.names_for_writing(&protected, path)) {
                let cause =
                    "is write-protected: a repository's hooks and config run commands, and allowWrite does not name it";
                return Err(denied(format!("{typed} {cause}")));
            }
        }
        // Or creating the parents would bring a deleted project back as an empty one.
        if beneath(&real, self.cwd()).is_some() {
            self.ensure_cwd_exists()?;
        }
        Ok(self.target(real))
    }

    /// The part of an existing repository that `path` lies in, if git takes commands or its location from there.
    fn git_control_file(&self, path: &Path) -> Option<PathBuf> {
        let git = path.ancestors().find(|part| part.file_name().is_some_and(|name| is_named(name, ".git")))?;
        self.fs.metadata(git).ok()?;
        let inside = beneath(path, git)?;
        // Submodules and worktrees keep the same files deeper down.
        let is_nested = inside.starts_with("modules") || inside.starts_with("worktrees");
        let is_control = |part: &&Path| {
            let is_known =
                |name| ["hooks", "config", "config.worktree", "commondir"].iter().any(|known| is_named(name, known));
            part.file_name().is_some_and(is_known) && (is_nested || part.parent() == Some(git))
        };
        let control = path.ancestors().take_while(|part| *part != git).filter(is_control).last();
        control.or((path == git).then_some(git)).map(Path::to_owned)
    }

    fn describe(&self, rules: &[Rule]) -> String {
        if rules.is_empty() { "nothing".to_owned() } else { listed(rules) }
    }
}

fn denied(cause: String) -> Error {
    Error::new(ErrorCode::Denied, cause, "Work within the allowed paths, or ask the user for access")
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
