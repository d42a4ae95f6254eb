//! What commands get of the repository that the working folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};

use haft_supervisor::Access;

use super::git::{self, Repository};
use super::monorepo::Root;
use super::place::{Place, Tracer};
use super::{Enforcement, Plan, Purpose, Scene, Tier};

impl Plan {
    /// Call it when the plan holds the policy's grants, and no others.
    pub(super) fn grant_repository(&mut self, scene: &Scene, homes: &[PathBuf]) {
        let roots = self.grants.iter().filter(|grant| grant.writes() && grant.place.is_folder);
        let roots: Vec<_> = roots.map(|grant| grant.place.path.clone()).filter(|root| root != scene.cwd).collect();
        let has_own = fs::symlink_metadata(scene.cwd.join(".git")).is_ok();
        let nearest = if has_own { Repository::at(scene.cwd) } else { Repository::above(scene.cwd, homes) };
        if let Some(repository) = &nearest {
            self.grant_git_folder(repository, scene);
        }
        self.repository = nearest.filter(|repository| has_own || self.can_read(&repository.common.path));

        // A `.git` that a command puts into the working folder must not take the guard off the outer one.
        let outer = if roots.is_empty() { None } else { Repository::above(scene.cwd, homes) };
        let outer = outer.filter(|outer| self.can_write(&outer.common.path) && self.repository.as_ref() != Some(outer));
        // A root that cannot be looked into may hold a repository, and `settings_in` then guards all of it.
        self.protected.extend(roots.iter().flat_map(|root| git::settings_in(&root.join(".git"))));
        let of_roots = roots.iter().filter_map(|root| Repository::at(root));
        for repository in self.repository.clone().into_iter().chain(outer).chain(of_roots) {
            self.protected.extend(git::settings_in(&repository.common.path).into_iter().chain(repository.pointer));
        }
    }

    /// The project's own git folder gets the access that the working folder has. Any other has what the policy gives.
    fn grant_git_folder(&mut self, repository: &Repository, scene: &Scene) {
        let Repository { work_tree, common, pointer, .. } = repository;
        let Enforcement { tier, ready } = scene.enforcement;
        let can_list = tier != Tier::Namespaces || ready.landlock_abi > 0;
        let is_whole = self.can_read(work_tree);
        let is_projects_own =
            work_tree == scene.cwd || matches!(&self.monorepo, Some(Root::Repository(root)) if root == work_tree);
        if is_projects_own
            && !common.path.starts_with(scene.cwd)
            && self.can_read(scene.cwd)
            && (is_whole || can_list)
            && !self.may_be_forged(repository, scene)
        {
            self.grant(pointer.iter().chain([common]).cloned(), Access::Read, Purpose::Git);
            if self.can_write(scene.cwd) {
                self.grant([common.clone()], Access::Write, Purpose::Git);
            }
        }
        if !is_whole && can_list && self.can_read(&common.path) {
            // Git takes a file that it cannot see for deleted, and `git commit -a` would record that.
            self.grant(Place::at(work_tree.clone()), Access::List, Purpose::Git);
            self.grant(repository.submodule_pointers(), Access::Read, Purpose::Git);
        }
    }

    /// Whether a command could have made the git folder point back at the work tree, so as to be given that folder.
    fn may_be_forged(&self, repository: &Repository, scene: &Scene) -> bool {
        let Some(back_pointer) = &repository.back_pointer else { return false };
        let is_writable = |path: &Path| self.can_write(path) || scene.scratch.iter().any(|own| path.starts_with(own));
        let Some((_, links)) = Tracer::default().follow(&back_pointer.target) else { return true };
        if links.iter().any(|(link, _)| is_writable(link)) {
            return true;
        }
        // Whoever names a git folder in `allowWrite` means it to be used.
        let is_git_folder = |path: &Path| path.iter().any(|name| name.as_encoded_bytes().ends_with(b".git"));
        let mut writers = self.grants.iter().filter(|grant| grant.writes() && grant.place.holds(&back_pointer.file));
        !self.can_read(&repository.common.path) && writers.any(|grant| !is_git_folder(&grant.place.path))
    }
}
