//! The grants that no real work can do without: the system, the toolchains and the temporary folders.
//!
//! None of them may open what lies around the working folder, or the application that hosts Haft.

use std::fs;
use std::path::{Path, PathBuf};

use haft_fs::beneath;
use haft_supervisor::Access;
use tracing::debug;

use super::monorepo::MANIFESTS;
use super::real_path::{PathResolver, RealPath, Resolved};
use super::{GrantPurpose, Plan, PlanInputs, git, toolchains};

/// The folders that no built-in grant may contain.
struct UserFolders<'a> {
    homes: &'a [PathBuf],
    cwd: &'a Path,
    /// The host's own working folder, if it holds a project.
    application: Option<PathBuf>,
}

impl<'a> UserFolders<'a> {
    fn new(cwd: &'a Path, homes: &'a [PathBuf], resolver: &mut PathResolver) -> Self {
        let contains_a_home = |folder: &Path| homes.iter().any(|home| home.starts_with(folder));
        let application =
            std::env::current_dir().ok().filter(|folder| !contains_a_home(folder) && is_project(folder, resolver));
        Self { homes, cwd, application }
    }

    fn projects(&self) -> impl Iterator<Item = &Path> {
        [self.cwd].into_iter().chain(self.application.as_deref())
    }
}

impl Plan {
    pub(super) fn grant_built_in(&mut self, inputs: &PlanInputs, homes: &[PathBuf], resolver: &mut PathResolver) {
        let user = &UserFolders::new(inputs.cwd, homes, resolver);
        for path in toolchains::SYSTEM {
            if let Some(resolved) = resolver.resolve(Path::new(path))
                && is_grantable(&resolved, homes)
            {
                self.links.extend(resolved.links);
                self.grant_system(resolved.real, user, resolver);
            }
        }
        self.grant_toolchains(inputs, user, resolver);
        self.grant_git_config(inputs, user, resolver);
        if let Some(root) = self.monorepo.clone() {
            // Links are not followed here, since the commands of another package may have put them there.
            let ancestors = inputs.cwd.ancestors().skip(1).take_while(|above| above.starts_with(root.path()));
            let wanted = ancestors.flat_map(|above| toolchains::IN_ANCESTORS.iter().map(|name| above.join(name)));
            self.grant(wanted.filter_map(|path| resolver.without_links(&path)), Access::Read, GrantPurpose::Ancestor);
        }
        for folder in [inputs.tmp_folder, inputs.cache_folder] {
            self.grant(resolver.without_links(folder), Access::Scratch, GrantPurpose::Temporary);
        }
        self.grant(resolver.without_links(inputs.saved_output), Access::Read, GrantPurpose::Temporary);
        // The host writes there, so no command may put a link in its place, even if the policy covers it.
        self.protected.extend(resolver.without_links(inputs.saved_output));
    }

    /// Grants a system folder. If it contains a project, as `/usr` may contain `/usr/src/app`, its other entries are
    /// granted one by one instead.
    fn grant_system(&mut self, folder: RealPath, user: &UserFolders, resolver: &mut PathResolver) {
        if self.can_read(&folder.path) {
            return;
        }
        if !user.projects().any(|project| folder.contains(project) && folder.path != project) {
            self.grant([folder], Access::Read, GrantPurpose::System);
            return;
        }
        for path in resolver.stat_cache.children(&folder.path) {
            let belongs_to_system = toolchains::SYSTEM_SUBFOLDERS.iter().any(|name| path.ends_with(name));
            let leads_to_project = user.projects().any(|project| project.starts_with(&path));
            if path.ends_with(".git") || (leads_to_project && !belongs_to_system) {
                continue;
            }
            if let Some(inner) = resolver.without_links(&path) {
                self.grant_system(inner, user, resolver);
            } else if let Ok(target) = fs::read_link(&path) {
                self.links.push((path, target));
            }
        }
    }

    fn grant_toolchains(&mut self, inputs: &PlanInputs, user: &UserFolders, resolver: &mut PathResolver) {
        // An application has its own `bin` or `node_modules/.bin` on `PATH`, and its code is no toolchain.
        let unreadable_projects = self.unreadable_projects(user, resolver);
        let is_project_code = |real: &RealPath| {
            let mut relative_paths = unreadable_projects.iter().filter_map(|project| beneath(&real.path, project));
            relative_paths.any(|path| {
                toolchains::BESIDE_BIN.iter().chain(&["node_modules/.bin"]).any(|name| path == Path::new(name))
            })
        };
        for path in toolchains::candidates(inputs.environment) {
            if let Some(resolved) = resolver.resolve(&path)
                && !is_project_code(&resolved.real)
            {
                self.grant_if_safe(resolved, GrantPurpose::Toolchain, user);
            }
        }
        if let Some(shell) = resolver.resolve(inputs.shell) {
            self.grant_if_safe(shell, GrantPurpose::Toolchain, user);
        }
        for path in inputs.service_programs {
            let Some(program) = resolver.resolve(path) else { continue };
            // A command could have put a link there, to open up a folder of its choice.
            if self.commands_can_change(&program) {
                continue;
            }
            for folder in toolchains::installation(&program.real.path) {
                if let Some(folder) = resolver.resolve(&folder) {
                    self.grant_if_safe(folder, GrantPurpose::Toolchain, user);
                }
            }
            self.grant_if_safe(program, GrantPurpose::Toolchain, user);
        }
    }

    /// Grants the user's git config, and the files that it names.
    fn grant_git_config(&mut self, inputs: &PlanInputs, user: &UserFolders, resolver: &mut PathResolver) {
        let read = |file: &Path| {
            let resolved = resolver.resolve(file)?;
            // A file that commands can write must not name others, or a command could have any file granted.
            if !file.is_file() || self.commands_can_change(&resolved) {
                return None;
            }
            fs::read_to_string(file).inspect_err(|error| debug!(?file, %error, "could not read git's config")).ok()
        };
        let config_files = git::config::user_files(inputs.environment);
        for path in git::config::referenced_files(&config_files, inputs.environment, read).files {
            if let Some(resolved) = resolver.resolve(&path) {
                self.grant_if_safe(resolved, GrantPurpose::Git, user);
            }
        }
    }

    /// The application, and the projects around the working folder, apart from its monorepo.
    fn unreadable_projects<'a>(&self, user: &'a UserFolders, resolver: &mut PathResolver) -> Vec<&'a Path> {
        let around = git::folders_above(user.cwd, user.homes).filter(|above| is_project(above, resolver));
        let is_in_monorepo = |folder: &Path| self.monorepo.as_ref().is_some_and(|root| folder.starts_with(root.path()));
        around.chain(user.application.as_deref()).filter(|project| !is_in_monorepo(project)).collect()
    }

    /// Grants reading where a path leads, unless that contains a project, or a command could have chosen it.
    fn grant_if_safe(&mut self, resolved: Resolved, purpose: GrantPurpose, user: &UserFolders) {
        if !is_grantable(&resolved, user.homes) || self.has_writable_link(&resolved) {
            return;
        }
        let Resolved { real, links } = resolved;
        self.links.extend(links);
        if !self.can_read(&real.path) && !user.projects().any(|project| real.contains(project)) {
            self.grant([real], Access::Read, purpose);
        }
    }

    fn commands_can_change(&self, resolved: &Resolved) -> bool {
        self.can_write(&resolved.real.path) || self.has_writable_link(resolved)
    }

    fn has_writable_link(&self, resolved: &Resolved) -> bool {
        resolved.links.iter().any(|(link, _)| self.can_write(link))
    }
}

fn is_project(folder: &Path, resolver: &mut PathResolver) -> bool {
    [".git"].iter().chain(MANIFESTS).any(|name| resolver.resolve(&folder.join(name)).is_some())
}

/// False for what would open all of a home folder, and for `/dev` and `/proc`, which have rules of their own.
fn is_grantable(Resolved { real, links }: &Resolved, homes: &[PathBuf]) -> bool {
    let opens_home = real.path == Path::new("/") || homes.iter().any(|home| real.contains(home));
    let is_special = |path: &Path| path.starts_with("/dev") || path.starts_with("/proc");
    !opens_home && !is_special(&real.path) && !links.iter().any(|(link, _)| is_special(link))
}
