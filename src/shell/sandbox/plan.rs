use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use haft_supervisor::{ABI_NAMED_SOCKETS, Access};
use schemars::JsonSchema;
use serde::Serialize;

use super::git::{self, Repository};
use super::place::{Link, Place, Tracer};
use super::trail::Trail;
use super::{Enforcement, Memory, PathRules, Tier, sockets, toolchains, unenforceable};
use crate::base::{Cancel, Result};
use crate::fs::Rule;
use crate::shell::{Environment, system};

/// Why commands have access to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Policy,
    System,
    Toolchain,
    Ancestor,
    Git,
    Temporary,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub place: Place,
    pub access: Access,
    pub purpose: Purpose,
}

impl Grant {
    pub fn reads(&self) -> bool {
        matches!(self.access, Access::Read | Access::Scratch)
    }

    pub fn writes(&self) -> bool {
        matches!(self.access, Access::Write | Access::Scratch)
    }

    /// A rule such as `*.pem` is about the user's files. It would break every TLS client if it took the system's.
    fn is_subject_to(&self, rule: &Rule) -> bool {
        !rule.is_anywhere || self.purpose == Purpose::Policy
    }
}

/// All that a plan is made from.
pub struct Scene<'a> {
    pub enforcement: Enforcement,
    pub rules: PathRules<'a>,
    pub cwd: &'a Path,
    pub environment: &'a Environment,
    pub program: &'a Path,
    /// Programs that the application chose, whose installations may be read.
    pub served: &'a [PathBuf],
    pub scratch: [&'a Path; 2],
    pub saved_output: &'a Path,
    pub memory: &'a Memory,
}

/// What one command may touch. Two equal plans need the very same mounts and rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub grants: Vec<Grant>,
    /// By `denyRead`.
    pub hidden: Vec<Place>,
    /// By `denyWrite`.
    pub read_only: Vec<Place>,
    /// Whether a deny rule reaches into a granted folder, whether or not it matches anything yet.
    pub denies_inside: bool,
    /// The system's secrets and the host's sockets.
    pub withheld: Vec<Place>,
    /// Git's hooks and settings, and saved output. A write grant at or beneath one of these wins over it.
    pub protected: Vec<Place>,
    pub links: Vec<Link>,
    /// Folders that programs expect to exist.
    pub folders: Vec<PathBuf>,
    /// The one that the working folder belongs to.
    pub repository: Option<Repository>,
}

impl Plan {
    pub fn new(scene: &Scene, cancel: &Cancel) -> Result<Self> {
        let home = scene.environment.path("HOME").and_then(|home| Tracer::default().follow(&home));
        let home_path = home.as_ref().map(|(place, _)| place.path.as_path());
        let mut plan = Self::default();
        plan.grant_policy(scene, cancel)?;
        plan.grant_repository(scene, home_path);
        plan.folders.push(scene.cwd.into());
        if let Some((place, links)) = &home {
            plan.folders.push(place.path.clone());
            plan.links.extend(links.iter().cloned());
        }
        let programs = [&[scene.program.to_owned()], scene.served].concat();
        plan =
            scene.memory.built_in.apply(plan, &programs, |plan, tracer| plan.grant_built_in(scene, home_path, tracer));
        plan.deny(scene, cancel)?;
        if system::is_root() {
            plan = scene.memory.secrets.apply(plan, &[], |plan, tracer| plan.withhold_secrets(scene, tracer));
        }
        plan.withhold_sockets(scene.enforcement);

        let Enforcement { tier, ready } = scene.enforcement;
        if tier == Tier::Namespaces
            && ready.landlock_abi == 0
            && let Some(grant) = plan.write_only()
        {
            return Err(unenforceable(tier, format!("writing {} without reading it", grant.place.path.display())));
        }
        Ok(plan)
    }

    pub fn can_read(&self, path: &Path) -> bool {
        self.grants.iter().any(|grant| grant.reads() && grant.place.holds(path))
    }

    /// Whether a command cannot read it, for whatever reason.
    pub fn is_closed(&self, path: &Path) -> bool {
        !self.can_read(path) || self.hidden.iter().chain(&self.withheld).any(|place| place.holds(path))
    }

    pub fn can_write(&self, path: &Path) -> bool {
        self.grants.iter().any(|grant| grant.writes() && grant.place.holds(path))
    }

    /// The protected paths that would otherwise be writable, and that no write grant names.
    pub fn kept_from_writing(&self) -> impl Iterator<Item = &Path> {
        let is_named = |place: &Place| self.grants.iter().any(|grant| grant.writes() && grant.place == *place);
        let kept = self.protected.iter().filter(move |place| self.can_write(&place.path) && !is_named(place));
        kept.map(|place| place.path.as_path())
    }

    pub fn write_only(&self) -> Option<&Grant> {
        let readable: HashSet<_> =
            self.grants.iter().filter(|grant| grant.reads()).map(|grant| &*grant.place.path).collect();
        self.grants
            .iter()
            .find(|grant| grant.writes() && !grant.place.path.ancestors().any(|path| readable.contains(path)))
    }

    fn grant(&mut self, places: impl IntoIterator<Item = Place>, access: Access, purpose: Purpose) {
        self.grants.extend(places.into_iter().map(|place| Grant { place, access, purpose }));
    }

    fn grant_policy(&mut self, scene: &Scene, cancel: &Cancel) -> Result<()> {
        for (rules, access) in [(scene.rules.allow_read, Access::Read), (scene.rules.allow_write, Access::Write)] {
            for rule in rules {
                self.grant(rule.allowed(cancel)?, access, Purpose::Policy);
            }
        }
        Ok(())
    }

    /// The git folder gets the access that the working folder has.
    fn grant_repository(&mut self, scene: &Scene, home: Option<&Path>) {
        let roots = self.grants.iter().filter(|grant| grant.writes() && grant.place.is_folder);
        let roots: Vec<_> = roots.map(|grant| grant.place.path.clone()).filter(|root| root != scene.cwd).collect();
        let own = Repository::at(scene.cwd).or_else(|| Repository::around(scene.cwd, home));

        if let Some(repository @ Repository { work_tree, common, pointer, .. }) = &own {
            let Enforcement { tier, ready } = scene.enforcement;
            let can_list = tier != Tier::Namespaces || ready.landlock_abi > 0;
            let is_whole = self.can_read(work_tree);
            if !common.path.starts_with(scene.cwd) && self.can_read(scene.cwd) && (is_whole || can_list) {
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
        self.repository.clone_from(&own);
        // A root that cannot be looked into may hold a repository, and `settings_in` then guards all of it.
        self.protected.extend(roots.iter().flat_map(|root| git::settings_in(&root.join(".git"))));
        for repository in own.into_iter().chain(roots.iter().filter_map(|root| Repository::at(root))) {
            self.protected.extend(git::settings_in(&repository.common.path).into_iter().chain(repository.pointer));
        }
    }

    fn grant_built_in(&mut self, scene: &Scene, home: Option<&Path>, tracer: &mut Tracer) {
        for path in toolchains::SYSTEM {
            self.grant_behind(tracer.follow(Path::new(path)), Purpose::System, None);
        }
        for path in toolchains::candidates(scene.environment).iter().map(PathBuf::as_path).chain([scene.program]) {
            self.grant_behind(tracer.follow(path), Purpose::Toolchain, home);
        }
        for path in scene.served {
            // A command could have put a link there, to open up a folder of its choice.
            let found = tracer.follow(path).filter(|found| !self.is_changeable(found));
            let installation = found.as_ref().map(|(place, _)| toolchains::installation(&place.path));
            for folder in installation.into_iter().flatten() {
                self.grant_behind(tracer.follow(&folder), Purpose::Toolchain, home);
            }
            self.grant_behind(found, Purpose::Toolchain, home);
        }
        // A file that commands can write does not get to name others.
        let read = |file: &Path| {
            tracer.follow(file).filter(|found| file.is_file() && !self.is_changeable(found))?;
            fs::read_to_string(file).ok()
        };
        for path in git::settings::named_by(&git::settings::of_user(scene.environment), scene.environment, read).files {
            self.grant_behind(tracer.follow(&path), Purpose::Git, home);
        }
        // Links are not followed here, since anyone can put one into an ancestor such as /tmp.
        let ancestors = scene.cwd.ancestors().skip(1);
        let wanted = ancestors.flat_map(|above| toolchains::IN_ANCESTORS.iter().map(|name| above.join(name)));
        self.grant(wanted.filter_map(|path| tracer.exactly_at(&path)), Access::Read, Purpose::Ancestor);
        let scratch = scene.scratch.into_iter().filter_map(|folder| tracer.exactly_at(folder));
        self.grant(scratch, Access::Scratch, Purpose::Temporary);
        self.grant(tracer.exactly_at(scene.saved_output), Access::Read, Purpose::Temporary);
        // The host writes there, so no command may put a link in its place, even if the policy covers it.
        self.protected.extend(tracer.exactly_at(scene.saved_output));
    }

    /// Grants reading where a path leads, unless that opens all of `home`, or a command could have chosen it.
    fn grant_behind(&mut self, found: Option<(Place, Vec<Link>)>, purpose: Purpose, home: Option<&Path>) {
        let Some((place, links)) = found else { return };
        let opens_home = place.path == Path::new("/") || home.is_some_and(|home| place.holds(home));
        let is_special = |path: &Path| path.starts_with("/dev") || path.starts_with("/proc");
        let is_per_command = is_special(&place.path) || links.iter().any(|(link, _)| is_special(link));
        if opens_home
            || is_per_command
            || (purpose != Purpose::System && links.iter().any(|(link, _)| self.can_write(link)))
        {
            return;
        }
        self.links.extend(links);
        if !self.can_read(&place.path) {
            self.grant([place], Access::Read, purpose);
        }
    }

    fn is_changeable(&self, (place, links): &(Place, Vec<Link>)) -> bool {
        self.can_write(&place.path) || links.iter().any(|(link, _)| self.can_write(link))
    }

    fn deny(&mut self, scene: &Scene, cancel: &Cancel) -> Result<()> {
        let PathRules { deny_read, deny_write, .. } = scene.rules;
        let covered = |rules: &[Rule], grant: &Grant| {
            rules.iter().any(|rule| grant.is_subject_to(rule) && rule.covers(&grant.place.path))
        };
        self.grants.retain(|grant| !(covered(deny_read, grant) || grant.writes() && covered(deny_write, grant)));

        let hidden = self.denied("denyRead", deny_read, scene, |_| true, cancel)?;
        let read_only = self.denied("denyWrite", deny_write, scene, Grant::writes, cancel)?;
        self.denies_inside = hidden.is_some() || read_only.is_some();
        (self.hidden, self.read_only) = (hidden.unwrap_or_default(), read_only.unwrap_or_default());
        Ok(())
    }

    /// `None` if no rule reaches into a granted folder.
    fn denied(
        &self,
        option: &str,
        rules: &[Rule],
        scene: &Scene,
        applies: fn(&Grant) -> bool,
        cancel: &Cancel,
    ) -> Result<Option<Vec<Place>>> {
        let mut places: Option<Vec<_>> = None;
        // Such a rule comes with a twin that has the real path.
        for rule in rules.iter().filter(|rule| !rule.base.iter().any(|name| name == "..")) {
            let folders = self.grants.iter().filter(|grant| applies(grant) && grant.place.is_folder);
            let reached =
                folders.filter(|g| g.is_subject_to(rule) && (rule.is_anywhere || rule.reaches_into(&g.place.path)));
            let mut reached: Vec<_> = reached.map(|grant| &grant.place).collect();
            reached.sort_by_key(|place| &place.path);
            reached.dedup_by(|inner, outer| outer.holds(&inner.path));
            let Some(first) = reached.first() else { continue };
            if scene.enforcement.tier == Tier::Landlock {
                let what = format!("the {option} rule {rule} inside the allowed folder {}", first.path.display());
                return Err(unenforceable(Tier::Landlock, what));
            }
            places.get_or_insert_default().extend(rule.denied(&reached, cancel)?);
        }
        Ok(places)
    }

    /// Takes away what the built-in grants would give root by accident.
    fn withhold_secrets(&mut self, scene: &Scene, tracer: &mut Tracer) {
        let secrets = toolchains::SYSTEM_SECRETS.iter().filter_map(|path| Some(tracer.follow(Path::new(path))?.0));
        let is_allowed = |secret: &Place| scene.rules.allow_read.iter().any(|rule| rule.covers(&secret.path));
        self.withheld.extend(secrets.filter(|secret| !is_allowed(secret)));
        if scene.enforcement.tier == Tier::Landlock {
            self.grant_around_withheld(&mut tracer.trail);
        }
    }

    /// For a Landlock that is too old to guard them.
    fn withhold_sockets(&mut self, Enforcement { tier, ready }: Enforcement) {
        if tier == Tier::Namespaces && ready.unix_sockets && ready.landlock_abi < ABI_NAMED_SOCKETS {
            let is_visible = |socket: &Place| {
                self.grants.iter().any(|grant| grant.access != Access::Scratch && grant.place.holds(&socket.path))
            };
            self.withheld.extend(sockets::of_host().into_iter().filter(is_visible).collect::<Vec<_>>());
        }
    }

    /// Landlock can only allow, so a system folder that holds a secret gives way to its other entries.
    fn grant_around_withheld(&mut self, trail: &mut Trail) {
        let mut pending = std::mem::take(&mut self.grants);
        while let Some(grant) = pending.pop() {
            if grant.purpose != Purpose::System || !self.withheld.iter().any(|secret| grant.place.holds(&secret.path)) {
                self.grants.push(grant);
            } else if !self.withheld.contains(&grant.place) {
                let entries = trail.list(&grant.place.path).into_iter().flatten().flatten();
                let entries = entries.filter_map(|entry| Place::at(entry.path()));
                pending.extend(entries.map(|place| Grant { place, ..grant }));
                self.grants.push(Grant { access: Access::List, ..grant });
            }
        }
    }
}
