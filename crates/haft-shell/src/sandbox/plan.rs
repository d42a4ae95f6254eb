use std::collections::HashSet;
use std::path::{Path, PathBuf};

use haft_supervisor::{ABI_NAMED_SOCKETS, Access};
use schemars::JsonSchema;
use serde::Serialize;

use super::git::Repository;
use super::monorepo::Root;
use super::place::{Link, Place, Tracer};
use super::rules::{allowed_by, denied_by};
use super::trail::Trail;
use super::{Enforcement, Memory, PathRules, Tier, sockets, toolchains, unenforceable};
use crate::{Environment, system};
use haft_base::{Cancel, Result};
use haft_fs::Rule;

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
    /// The one that the working folder belongs to, unless it starts above that and is closed.
    pub repository: Option<Repository>,
    /// The root of the monorepo, if the working folder is a package of one.
    pub monorepo: Option<Root>,
}

impl Plan {
    pub fn new(scene: &Scene, cancel: &Cancel) -> Result<Self> {
        let home = scene.environment.path("HOME").and_then(|home| Tracer::default().follow(&home));
        // The `env` option may give commands another home than the user's.
        let users_home = scene.memory.users_home.get_or_init(|| std::env::home_dir()?.canonicalize().ok());
        let homes: Vec<_> = home.iter().map(|(place, _)| &place.path).chain(users_home).cloned().collect();
        let monorepo = scene.rules.monorepo.and_then(|monorepo| monorepo.root(scene.cwd, &homes));
        let mut plan = Self { monorepo: monorepo.cloned(), ..Self::default() };
        plan.grant_policy(scene, cancel)?;
        plan.grant_repository(scene, &homes);
        plan.folders.push(scene.cwd.into());
        if let Some((place, links)) = &home {
            plan.folders.push(place.path.clone());
            plan.links.extend(links.iter().cloned());
        }
        let programs = [&[scene.program.to_owned()], scene.served].concat();
        plan = scene.memory.built_in.apply(plan, &programs, |plan, tracer| plan.grant_built_in(scene, &homes, tracer));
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

    pub(super) fn grant(&mut self, places: impl IntoIterator<Item = Place>, access: Access, purpose: Purpose) {
        self.grants.extend(places.into_iter().map(|place| Grant { place, access, purpose }));
    }

    fn grant_policy(&mut self, scene: &Scene, cancel: &Cancel) -> Result<()> {
        for (rules, access) in [(scene.rules.allow_read, Access::Read), (scene.rules.allow_write, Access::Write)] {
            for rule in rules {
                self.grant(allowed_by(rule, cancel)?, access, Purpose::Policy);
            }
        }
        Ok(())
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
            places.get_or_insert_default().extend(denied_by(rule, &reached, cancel)?);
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
