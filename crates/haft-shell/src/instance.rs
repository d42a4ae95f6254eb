//! A running supervisor, with all that is set up around it: the tier, the workers, the package caches and the proxy.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::{Error, ErrorCode, Result, runtime};
use haft_supervisor::{Confinement, Setup};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tracing::{debug, warn};

use crate::folders::{random_name, unusable_folder};
use crate::network::listen;
use crate::network::proxy::Proxy;
use crate::sandbox::caches::PackageCaches;
use crate::sandbox::{Enforcement, NetworkAccess, PathRules, PlanCache, Tier, seatbelt, unenforceable};
use crate::start_failure::{TRY_AGAIN, cannot_start, is_shortage};
use crate::system::{Supervisor, SupervisorStart};
use crate::worker_pool::WorkerPool;
use crate::{Environment, RunnerFolders, RunnerSettings};

/// One supervisor and what belongs to it. A runner replaces the whole instance when the supervisor dies.
pub(crate) struct SandboxInstance {
    pub supervisor: Arc<Supervisor>,
    pub workers: WorkerPool,
    /// `None` when commands run unconfined.
    pub enforcement: Option<Enforcement>,
    /// Why each stronger tier was passed over.
    pub skipped_tiers: Vec<String>,
    /// Holds the package managers' private caches.
    pub cache_folder: PathBuf,
    /// The inherited variables and the `env` option, without the sandbox's own. They say where toolchains are.
    pub user_environment: Environment,
    pub proxy: Option<Arc<Proxy>>,
    pub network_access: NetworkAccess,
    /// The variables that every command gets.
    command_environment: Environment,
    /// The cache, and the result of the `env` function for which it holds.
    plan_cache: Mutex<(Environment, Arc<PlanCache>)>,
    /// The task that serves the proxy.
    tasks: Mutex<JoinSet<()>>,
}

impl SandboxInstance {
    /// Starts a supervisor with the strongest tier that works here. It blocks.
    pub fn start(settings: &RunnerSettings, folders: &RunnerFolders, rules: PathRules) -> Result<Self> {
        let mut user_environment = settings.inherited.clone();
        user_environment.extend(settings.assigned.iter());
        // Each instance gets a new folder, since commands may have left links in the last one.
        let cache_name = random_name("cache").map_err(|error| unusable_folder(&folders.private, &error))?;
        let caches = PackageCaches::new(folders.private.join(cache_name), &user_environment, rules, &settings.network);
        let mut skipped_tiers = Vec::new();
        let (supervisor, enforcement) = start_strongest_tier(settings, folders, &caches, &mut skipped_tiers)?;
        let supervisor = Arc::new(supervisor);
        let mut instance = Self {
            workers: WorkerPool::new(supervisor.clone(), enforcement.map(|enforcement| enforcement.tier)),
            supervisor,
            enforcement,
            skipped_tiers,
            cache_folder: caches.folder().into(),
            user_environment,
            proxy: None,
            network_access: if settings.network.is_open() { NetworkAccess::Full } else { NetworkAccess::None },
            command_environment: settings.inherited.clone(),
            plan_cache: Mutex::default(),
            tasks: Mutex::default(),
        };
        if let Err(error) = instance.set_up(settings, folders, &caches) {
            instance.stop();
            return Err(error);
        }
        debug!(?enforcement, network = ?instance.network_access, folder = ?folders.private, "a sandbox is ready");
        Ok(instance)
    }

    /// Creates the folders and the caches, starts the proxy, and points the commands' variables at them.
    fn set_up(&mut self, settings: &RunnerSettings, folders: &RunnerFolders, caches: &PackageCaches) -> Result<()> {
        let _runtime = runtime().enter();
        folders.create_missing()?;
        self.command_environment.extend([("TMPDIR", folders.tmp.to_string_lossy())]);
        if self.enforcement.is_none() || settings.network.is_open() {
            // A proxy's password is a secret like any other.
            self.command_environment.extend(settings.host_proxies.filtered(|_, url| !url.contains('@')).iter());
        }
        if let Some(tier) = self.tier() {
            let variables = caches.create(tier).map_err(|error| unusable_folder(caches.folder(), &error))?;
            self.command_environment.extend(variables.iter().map(|(name, path)| (*name, path.to_string_lossy())));
            // If the check fails, the runner reports that for each command.
            if self.check_network(settings).is_ok() {
                self.start_proxy(settings, tier)?;
            }
        }
        self.command_environment.extend(settings.assigned.iter());
        Ok(())
    }

    /// `None` when commands run unconfined.
    pub fn tier(&self) -> Option<Tier> {
        self.enforcement.map(|enforcement| enforcement.tier)
    }

    /// The variables of one command, for which an `env` function gave `overrides`.
    pub fn environment_with(&self, overrides: &Environment) -> Environment {
        let mut environment = self.command_environment.clone();
        environment.extend(overrides.iter());
        if self.enforcement.is_some() {
            environment.point_java_at_tmpdir();
        }
        environment
    }

    /// The cache for the plan of a command with these `overrides`. Other variables may name other toolchains, so
    /// they get an empty cache.
    pub fn plan_cache_for(&self, overrides: &Environment) -> Arc<PlanCache> {
        let (cached_for, cache) = &mut *self.plan_cache.lock();
        if cached_for != overrides {
            debug!("the `env` function gave other variables, so the sandbox plan is rebuilt");
            *cached_for = overrides.clone();
            *cache = Arc::default();
        }
        cache.clone()
    }

    /// Fails if the network options ask for more than this tier can do.
    pub fn check_network(&self, settings: &RunnerSettings) -> Result<()> {
        let Some(tier) = self.tier() else { return Ok(()) };
        if tier != Tier::Namespaces && settings.exposed_ports().next().is_some() {
            return Err(unenforceable(tier, "sandbox.exposePorts without opening the whole network"));
        }
        Ok(())
    }

    /// Does nothing unless there are network rules to enforce.
    fn start_proxy(&mut self, settings: &RunnerSettings, tier: Tier) -> Result<()> {
        let Some(rules) = settings.network.proxy_rules() else { return Ok(()) };
        if !tier.has_proxy() {
            warn!(tier = tier.name(), "this tier has no proxy, so commands get no network");
            return Ok(());
        }
        let private_network = if tier == Tier::Namespaces { Some(self.supervisor.clone()) } else { None };
        let (listener, port) = listen_for_commands(private_network.as_deref()).map_err(|error| {
            cannot_start(format!("Commands cannot run, because the proxy's port cannot be opened: {error}"), TRY_AGAIN)
        })?;
        let proxy = Arc::new(Proxy::new(rules.clone(), &settings.host_proxies, private_network));
        self.command_environment.extend(proxy.variables(port));
        self.tasks.get_mut().spawn(proxy.clone().serve(listener));
        self.proxy = Some(proxy);
        self.network_access = NetworkAccess::Proxy(port);
        Ok(())
    }

    /// Ends the proxy, the workers and the supervisor. It blocks until the supervisor has exited.
    pub fn stop(&self) {
        self.tasks.lock().abort_all();
        self.workers.close();
        self.supervisor.stop();
    }
}

/// Listens on a free port of the commands' localhost, which is the host's unless they have a `private_network`.
fn listen_for_commands(private_network: Option<&Supervisor>) -> io::Result<(TcpListener, u16)> {
    let socket = match private_network {
        Some(supervisor) => supervisor.socket(Ipv4Addr::LOCALHOST.into())?,
        None => TcpSocket::new_v4()?,
    };
    let listener = listen(socket, 0)?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}

/// Tries each tier that the options allow, and adds to `skipped_tiers` why one did not work.
fn start_strongest_tier(
    settings: &RunnerSettings,
    folders: &RunnerFolders,
    caches: &PackageCaches,
    skipped_tiers: &mut Vec<String>,
) -> Result<(Supervisor, Option<Enforcement>)> {
    let start = |confinement| {
        let setup = Setup {
            confinement,
            host_network: settings.network.is_open(),
            max_landlock_abi: settings.sandbox.as_ref().and_then(|sandbox| sandbox.max_landlock_abi).unwrap_or(u8::MAX),
            folder: folders.private.clone().into(),
            overlays: caches.overlays(),
        };
        Supervisor::start(&settings.supervisor_program, &setup).map_err(|error| {
            let cause = format!(
                "Commands cannot run, because {} does not start: {error}",
                settings.supervisor_program.display()
            );
            cannot_start(cause, "Tell the user, who may need to reinstall @haft/tools")
        })
    };
    let Some(sandbox) = &settings.sandbox else {
        return match start(Confinement::None)? {
            SupervisorStart::Ready(supervisor, _) => Ok((supervisor, None)),
            SupervisorStart::SetupFailed(cause) => Err(unusable_folder(&folders.private, &io::Error::other(cause))),
        };
    };
    for &tier in Tier::OF_THIS_SYSTEM.iter().filter(|&&tier| sandbox.tier.is_none_or(|wanted| wanted == tier)) {
        let outcome = match tier {
            Tier::Namespaces => start(Confinement::Namespaces)?,
            Tier::Landlock => start(Confinement::Landlock)?,
            Tier::Seatbelt if Path::new(seatbelt::PROGRAM).exists() => start(Confinement::None)?,
            Tier::Seatbelt => SupervisorStart::SetupFailed(format!("{} is missing", seatbelt::PROGRAM)),
        };
        match outcome {
            SupervisorStart::Ready(supervisor, features) => {
                return Ok((supervisor, Some(Enforcement { tier, features })));
            }
            // A weaker tier would stay in use long after the shortage had passed.
            SupervisorStart::SetupFailed(cause) if is_shortage(&cause) => {
                return Err(cannot_start(format!("The sandbox could not be started ({cause})"), "Try again"));
            }
            SupervisorStart::SetupFailed(cause) => {
                warn!(tier = tier.name(), %cause, "passed over a sandbox tier");
                skipped_tiers.push(format!("{}: {cause}", tier.name()));
            }
        }
    }
    let causes =
        if skipped_tiers.is_empty() { "this system has no such tier".to_owned() } else { skipped_tiers.join("; ") };
    Err(Error::new(
        ErrorCode::Unavailable,
        format!("Commands cannot run, because no sandbox works here ({causes})"),
        "Tell the user, who can run commands unconfined with the option sandbox: false",
    )
    .with_reason("no-sandbox"))
}
