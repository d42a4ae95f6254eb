//! What one command may touch, and how that is computed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use haft_supervisor::{ABI_NAMED_SOCKETS, Access};
use schemars::JsonSchema;
use serde::Serialize;

use super::git::Repository;
use super::monorepo::MonorepoRoot;
use super::real_path::{Link, PathResolver, RealPath};
use super::rules::{allowed_by, denied_by};
use super::stat_cache::StatCache;
use super::{Enforcement, PathRules, PlanCache, Tier, sockets, toolchains, unenforceable};
use crate::{Environment, system};
use haft_base::{Cancel, Result};
use haft_fs::PathRule;

/// Why commands have access to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Purpose")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum GrantPurpose {
    Policy,
    System,
    Toolchain,
    Ancestor,
    Git,
    Temporary,
}

/// Access to one file, or to a folder and all that is beneath it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// What is granted.
    pub target: RealPath,
    pub(crate) access: Access,
    /// Why it is granted.
    pub purpose: GrantPurpose,
}

impl Grant {
    /// The real path of what is granted.
    pub fn path(&self) -> &Path {
        &self.target.path
    }

    pub(crate) fn contains(&self, path: &Path) -> bool {
        self.target.contains(path)
    }

    /// Whether it allows reading content, and not only listing names.
    pub fn reads(&self) -> bool {
        matches!(self.access, Access::Read | Access::Scratch)
    }

    /// Whether it allows writing.
    pub fn writes(&self) -> bool {
        matches!(self.access, Access::Write | Access::Scratch)
    }

    /// A rule such as `*.pem` is about the user's files. It would break every TLS client if it took the system's.
    fn is_subject_to(&self, rule: &PathRule) -> bool {
        !rule.is_anywhere || self.purpose == GrantPurpose::Policy
    }
}

/// All that a plan is made from.
pub(crate) struct PlanInputs<'a> {
    pub enforcement: Enforcement,
    pub rules: PathRules<'a>,
    pub cwd: &'a Path,
    pub environment: &'a Environment,
    pub shell: &'a Path,
    /// Programs that the application chose, whose installations may be read.
    pub service_programs: &'a [PathBuf],
    /// The commands' `TMPDIR`.
    pub tmp_folder: &'a Path,
    /// Holds the package managers' private caches.
    pub cache_folder: &'a Path,
    pub saved_output: &'a Path,
    pub cache: &'a PlanCache,
}

/// What one command may touch. Two equal plans need the very same mounts and rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// What is allowed. The deny rules take parts of it away again.
    pub grants: Vec<Grant>,
    /// What `denyRead` takes from the grants.
    pub(crate) hidden: Vec<RealPath>,
    /// What `denyWrite` takes from the grants.
    pub(crate) read_only: Vec<RealPath>,
    /// Whether a deny rule reaches into a granted folder, whether or not it matches anything yet.
    pub(crate) denies_inside: bool,
    /// What is hidden without a rule: the system's secrets and the host's sockets.
    pub(crate) withheld: Vec<RealPath>,
    /// Git's hooks and settings, and saved output. A write grant at or beneath one of these wins over it.
    pub(crate) protected: Vec<RealPath>,
    /// The links that lead to granted paths, which a private root folder must have too.
    pub(crate) links: Vec<Link>,
    /// Folders that programs expect to exist.
    pub(crate) folders: Vec<PathBuf>,
    /// The repository of the working folder. `None` if it starts further up and commands cannot read it.
    pub(crate) repository: Option<Repository>,
    /// The root of the monorepo, if the working folder is a package of one.
    pub(crate) monorepo: Option<MonorepoRoot>,
}

impl Plan {
    /// Fails if the tier cannot enforce a rule, or if a glob matches too many paths.
    pub(crate) fn new(inputs: &PlanInputs, cancel: &Cancel) -> Result<Self> {
        let cache = inputs.cache;
        let home = inputs.environment.path("HOME").and_then(|home| PathResolver::default().resolve(&home));
        // The `env` option may give commands another home than the user's.
        let host_home = cache.host_home.get_or_init(|| std::env::home_dir()?.canonicalize().ok());
        let homes: Vec<_> = home.iter().map(|home| &home.real.path).chain(host_home).cloned().collect();
        let monorepo = inputs.rules.monorepo.and_then(|monorepo| monorepo.root(inputs.cwd, &homes));
        let mut plan = Self { monorepo: monorepo.cloned(), ..Self::default() };
        plan.grant_policy(inputs, cancel)?;
        plan.grant_repository(inputs, &homes);
        plan.folders.push(inputs.cwd.into());
        if let Some(home) = home {
            plan.folders.push(home.real.path);
            plan.links.extend(home.links);
        }
        let programs = [&[inputs.shell.to_owned()], inputs.service_programs].concat();
        plan = cache.built_in_grants.apply("built-in grants", plan, &programs, |plan, resolver| {
            plan.grant_built_in(inputs, &homes, resolver);
        });
        plan.apply_deny_rules(inputs, cancel)?;
        if system::is_root() {
            plan = cache.secrets.apply("secrets", plan, &[], |plan, resolver| plan.withhold_secrets(inputs, resolver));
        }
        plan.withhold_sockets(inputs.enforcement);

        let Enforcement { tier, features } = inputs.enforcement;
        if tier == Tier::Namespaces
            && features.landlock_abi == 0
            && let Some(grant) = plan.write_only_grant()
        {
            return Err(unenforceable(tier, format!("writing {} without reading it", grant.path().display())));
        }
        Ok(plan)
    }

    /// Whether a grant allows reading `path`. It does not look at what is hidden.
    pub(crate) fn can_read(&self, path: &Path) -> bool {
        self.grants.iter().any(|grant| grant.reads() && grant.contains(path))
    }

    /// Whether a command cannot read the real path `path`, for whatever reason.
    pub fn is_unreadable(&self, path: &Path) -> bool {
        !self.can_read(path) || self.hidden.iter().chain(&self.withheld).any(|real| real.contains(path))
    }

    /// Whether a grant allows writing `path`. It does not look at what is read-only or protected.
    pub(crate) fn can_write(&self, path: &Path) -> bool {
        self.grants.iter().any(|grant| grant.writes() && grant.contains(path))
    }

    /// The protected paths that would otherwise be writable, and that no write grant names.
    pub fn write_protected_paths(&self) -> impl Iterator<Item = &Path> {
        let is_named = |real: &RealPath| self.grants.iter().any(|grant| grant.writes() && grant.target == *real);
        let kept = self.protected.iter().filter(move |real| self.can_write(&real.path) && !is_named(real));
        kept.map(|real| real.path.as_path())
    }

    /// A grant that allows writing where none allows reading. Mounts alone cannot enforce that.
    pub(crate) fn write_only_grant(&self) -> Option<&Grant> {
        let readable: HashSet<_> = self.grants.iter().filter(|grant| grant.reads()).map(|grant| grant.path()).collect();
        self.grants.iter().find(|grant| grant.writes() && !grant.path().ancestors().any(|path| readable.contains(path)))
    }

    pub(super) fn grant(&mut self, paths: impl IntoIterator<Item = RealPath>, access: Access, purpose: GrantPurpose) {
        self.grants.extend(paths.into_iter().map(|place| Grant { target: place, access, purpose }));
    }

    fn grant_policy(&mut self, inputs: &PlanInputs, cancel: &Cancel) -> Result<()> {
        for (rules, access) in [(inputs.rules.allow_read, Access::Read), (inputs.rules.allow_write, Access::Write)] {
            for rule in rules {
                self.grant(allowed_by(rule, cancel)?, access, GrantPurpose::Policy);
            }
        }
        Ok(())
    }

    fn apply_deny_rules(&mut self, inputs: &PlanInputs, cancel: &Cancel) -> Result<()> {
        let PathRules { deny_read, deny_write, .. } = inputs.rules;
        let is_denied = |rules: &[PathRule], grant: &Grant| {
            rules.iter().any(|rule| grant.is_subject_to(rule) && rule.covers(grant.path()))
        };
        self.grants.retain(|grant| !(is_denied(deny_read, grant) || (grant.writes() && is_denied(deny_write, grant))));

        let hidden = self.denied_paths("denyRead", deny_read, inputs, |_| true, cancel)?;
        let read_only = self.denied_paths("denyWrite", deny_write, inputs, Grant::writes, cancel)?;
        self.denies_inside = hidden.is_some() || read_only.is_some();
        self.hidden = hidden.unwrap_or_default();
        self.read_only = read_only.unwrap_or_default();
        Ok(())
    }

    /// The paths that `rules` match inside the grants for which `applies` holds. `option` names the rules in an error.
    ///
    /// Returns `None` if no rule reaches into a granted folder.
    fn denied_paths(
        &self,
        option: &str,
        rules: &[PathRule],
        inputs: &PlanInputs,
        applies: fn(&Grant) -> bool,
        cancel: &Cancel,
    ) -> Result<Option<Vec<RealPath>>> {
        let mut paths: Option<Vec<_>> = None;
        // The policy holds a rule with `..` a second time, with its real path, so this one can be skipped.
        for rule in rules.iter().filter(|rule| !rule.base.iter().any(|name| name == "..")) {
            let folders = self.grants.iter().filter(|grant| applies(grant) && grant.target.is_folder);
            let reached = folders
                .filter(|grant| grant.is_subject_to(rule) && (rule.is_anywhere || rule.reaches_into(grant.path())));
            let mut reached: Vec<_> = reached.map(|grant| &grant.target).collect();
            reached.sort_by_key(|real| &real.path);
            reached.dedup_by(|inner, outer| outer.contains(&inner.path));
            let Some(first) = reached.first() else { continue };
            if inputs.enforcement.tier == Tier::Landlock {
                let what = format!("the {option} rule {rule} inside the allowed folder {}", first.path.display());
                return Err(unenforceable(Tier::Landlock, what));
            }
            paths.get_or_insert_default().extend(denied_by(rule, &reached, cancel)?);
        }
        Ok(paths)
    }

    /// Takes away what the built-in grants would give root by accident.
    fn withhold_secrets(&mut self, inputs: &PlanInputs, resolver: &mut PathResolver) {
        let secrets =
            toolchains::SYSTEM_SECRETS.iter().filter_map(|path| Some(resolver.resolve(Path::new(path))?.real));
        let is_allowed = |secret: &RealPath| inputs.rules.allow_read.iter().any(|rule| rule.covers(&secret.path));
        self.withheld.extend(secrets.filter(|secret| !is_allowed(secret)));
        if inputs.enforcement.tier == Tier::Landlock {
            self.grant_around_withheld(&mut resolver.stat_cache);
        }
    }

    /// Hides the host's Unix sockets, if Landlock is too old to forbid connecting to them.
    fn withhold_sockets(&mut self, Enforcement { tier, features }: Enforcement) {
        if tier == Tier::Namespaces && features.unix_sockets && features.landlock_abi < ABI_NAMED_SOCKETS {
            let is_visible = |socket: &RealPath| {
                self.grants.iter().any(|grant| grant.access != Access::Scratch && grant.contains(&socket.path))
            };
            self.withheld.extend(sockets::of_host().into_iter().filter(is_visible).collect::<Vec<_>>());
        }
    }

    /// Landlock can only allow. So where a system folder holds a secret, its other entries are granted one by one.
    fn grant_around_withheld(&mut self, stat_cache: &mut StatCache) {
        let mut pending = std::mem::take(&mut self.grants);
        while let Some(grant) = pending.pop() {
            if grant.purpose != GrantPurpose::System || !self.withheld.iter().any(|secret| grant.contains(&secret.path))
            {
                self.grants.push(grant);
            } else if !self.withheld.contains(&grant.target) {
                let entries = stat_cache.children(grant.path()).into_iter().filter_map(RealPath::at);
                pending.extend(entries.map(|place| Grant { target: place, ..grant }));
                self.grants.push(Grant { access: Access::List, ..grant });
            }
        }
    }
}
