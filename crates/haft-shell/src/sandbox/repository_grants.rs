//! What commands get of the repository that the working folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};

use haft_supervisor::Access;

use super::git::{self, Repository};
use super::monorepo::MonorepoRoot;
use super::real_path::{PathResolver, RealPath, Resolved};
use super::{Enforcement, GrantPurpose, Plan, PlanInputs, Tier};

impl Plan {
    /// Call it when the plan holds the policy's grants, and no others.
    pub(super) fn grant_repository(&mut self, inputs: &PlanInputs, homes: &[PathBuf]) {
        let writable_folders = self.grants.iter().filter(|grant| grant.writes() && grant.target.is_folder);
        let writable_folders: Vec<_> =
            writable_folders.map(|grant| grant.path().to_owned()).filter(|folder| folder != inputs.cwd).collect();
        let has_own_git = fs::symlink_metadata(inputs.cwd.join(".git")).is_ok();
        let nearest = if has_own_git { Repository::at(inputs.cwd) } else { Repository::above(inputs.cwd, homes) };
        if let Some(repository) = &nearest {
            self.grant_git_folder(repository, inputs);
        }
        self.repository = nearest.filter(|repository| has_own_git || self.can_read(&repository.common_dir.path));

        // A `.git` that a command puts into the working folder must not take the guard off the outer one.
        let outer = if writable_folders.is_empty() { None } else { Repository::above(inputs.cwd, homes) };
        let outer =
            outer.filter(|outer| self.can_write(&outer.common_dir.path) && self.repository.as_ref() != Some(outer));
        // A writable folder that cannot be looked into may hold a repository, and `hooks_and_config_in` then guards all
        // of it.
        self.protected
            .extend(writable_folders.iter().flat_map(|folder| git::hooks_and_config_in(&folder.join(".git"))));
        let of_writable_folders = writable_folders.iter().filter_map(|folder| Repository::at(folder));
        for repository in self.repository.clone().into_iter().chain(outer).chain(of_writable_folders) {
            self.protected
                .extend(git::hooks_and_config_in(&repository.common_dir.path).into_iter().chain(repository.git_file));
        }
    }

    /// The project's own git folder gets the access that the working folder has. Any other has what the policy gives.
    fn grant_git_folder(&mut self, repository: &Repository, inputs: &PlanInputs) {
        let Repository { work_tree, common_dir, git_file, .. } = repository;
        let Enforcement { tier, features } = inputs.enforcement;
        let can_list = tier != Tier::Namespaces || features.landlock_abi > 0;
        let can_read_work_tree = self.can_read(work_tree);
        let is_projects_own = work_tree == inputs.cwd
            || matches!(&self.monorepo, Some(MonorepoRoot::Repository(folder)) if folder == work_tree);
        if is_projects_own
            && !common_dir.path.starts_with(inputs.cwd)
            && self.can_read(inputs.cwd)
            && (can_read_work_tree || can_list)
            && !self.may_be_forged(repository, inputs)
        {
            self.grant(git_file.iter().chain([common_dir]).cloned(), Access::Read, GrantPurpose::Git);
            if self.can_write(inputs.cwd) {
                self.grant([common_dir.clone()], Access::Write, GrantPurpose::Git);
            }
        }
        if !can_read_work_tree && can_list && self.can_read(&common_dir.path) {
            // Git takes a file that it cannot see for deleted, and `git commit -a` would record that.
            self.grant(RealPath::at(work_tree.clone()), Access::List, GrantPurpose::Git);
            self.grant(repository.submodule_git_files(), Access::Read, GrantPurpose::Git);
        }
    }

    /// Whether a command could have made the git folder point back at the work tree, so as to be given that folder.
    fn may_be_forged(&self, repository: &Repository, inputs: &PlanInputs) -> bool {
        let Some(back_pointer) = &repository.back_pointer else { return false };
        let is_writable = |path: &Path| {
            self.can_write(path) || path.starts_with(inputs.tmp_folder) || path.starts_with(inputs.cache_folder)
        };
        let Some(Resolved { links, .. }) = PathResolver::default().resolve(&back_pointer.target) else { return true };
        if links.iter().any(|(link, _)| is_writable(link)) {
            return true;
        }
        // Whoever names a git folder in `allowWrite` means it to be used.
        let is_git_folder = |path: &Path| path.iter().any(|name| name.as_encoded_bytes().ends_with(b".git"));
        let mut writers = self.grants.iter().filter(|grant| grant.writes() && grant.contains(&back_pointer.file));
        !self.can_read(&repository.common_dir.path) && writers.any(|grant| !is_git_folder(grant.path()))
    }
}
