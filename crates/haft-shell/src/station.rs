//! A running supervisor with all that is set up around it: the tier, the caches and the proxy.

use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use haft_supervisor::{Confinement, Ready, Setup};
use parking_lot::Mutex;
use tokio::net::TcpSocket;
use tokio::task::JoinSet;

use super::Environment;
use super::keepers::Keepers;
use super::network::listen;
use super::network::proxy::Proxy;
use super::sandbox::caches::Caches;
use super::sandbox::{Enforcement, Memory, PathRules, Reach, SandboxOptions, Tier, seatbelt, unenforceable};
use super::start_failure::{cannot_start, is_shortage};
use super::system::{self, Supervisor};
use haft_base::{Error, ErrorCode, Result, runtime};
use haft_fs::spelling::plain;
use haft_policy::network::Network;

/// What decides how a supervisor is set up, apart from the rules for paths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The supervisor's program.
    pub program: PathBuf,
    /// The host's folder for temporary files.
    pub temporary: PathBuf,
    /// `None` runs commands unconfined.
    pub sandbox: Option<SandboxOptions>,
    pub network: Network,
    pub inherited: Environment,
    /// The `env` option, which has the last word.
    pub assigned: Environment,
    pub host_proxies: Environment,
}

impl Settings {
    /// On the host's own network, every port is reachable already.
    pub fn exposed_ports(&self) -> impl Iterator<Item = u16> {
        let sandbox = self.sandbox.iter().filter(|_| !self.network.is_open());
        sandbox.flat_map(|sandbox| &sandbox.expose_ports).map(|port| port.get())
    }
}

/// Real paths, which stay the same when a supervisor is started again.
pub struct Folders {
    /// Holds the others, but for a `TMPDIR` that the program named.
    pub private: PathBuf,
    /// The commands' `TMPDIR`.
    pub scratch: PathBuf,
    pub saved_output: PathBuf,
}

impl Folders {
    /// The supervisor makes the private folder, so that there is no moment at which nobody would remove it.
    pub(super) fn name(settings: &Settings, rules: PathRules) -> Result<Self> {
        let name = format!("haft-{}", unguessable());
        let parent = fs::canonicalize(&settings.temporary).map_err(|error| broken(&settings.temporary, &error))?;
        let usual = plain(parent).join(&name);
        // If the allow rules cover the folder, as with `cwd: '/tmp'`, they open it to other workspaces as well.
        let is_closed =
            |folder: &PathBuf| !rules.allow_read.iter().chain(rules.allow_write).any(|rule| rule.reaches_into(folder));
        let private = if is_closed(&usual) {
            usual
        } else {
            system::usual_temporary_folders().iter().map(|parent| parent.join(&name)).find(is_closed).unwrap_or(usual)
        };
        let kept = settings.sandbox.as_ref().and_then(|sandbox| sandbox.tmp_dir.clone());
        Ok(Self { scratch: kept.unwrap_or_else(|| private.join("tmp")), saved_output: private.join("output"), private })
    }

    /// A command, or a cleaner of /tmp, may have removed them.
    pub(super) fn ensure(&self) -> Result<()> {
        [&self.scratch, &self.saved_output]
            .into_iter()
            .filter(|folder| !folder.is_dir())
            .try_for_each(|folder| system::create_private_folder(folder).map_err(|error| broken(folder, &error)))
    }

    /// For when the supervisor was killed before it could.
    pub(super) fn remove(&self) {
        let _ = fs::remove_dir_all(&self.private);
    }
}

fn unguessable() -> String {
    format!("{:012x}", RandomState::new().hash_one(std::process::id()) >> 16)
}

fn broken(folder: &Path, error: &io::Error) -> Error {
    let cause = format!("Commands cannot use the temporary folder {}: {error}", folder.display());
    cannot_start(cause, "Tell the user, who can free space or set TMPDIR")
}

pub struct Station {
    pub supervisor: Arc<Supervisor>,
    pub keepers: Keepers,
    /// `None` when commands run unconfined.
    pub enforcement: Option<Enforcement>,
    /// Why each stronger tier was passed over.
    pub passed_over: Vec<String>,
    pub caches: PathBuf,
    /// With the variables of the `env` function that it was made under.
    memory: Mutex<(Environment, Arc<Memory>)>,
    /// The host's variables and the user's, which say where toolchains are.
    pub outside: Environment,
    /// What every command gets.
    environment: Environment,
    pub proxy: Option<Arc<Proxy>>,
    pub reach: Reach,
    services: Mutex<JoinSet<()>>,
}

impl Station {
    pub fn start(settings: &Settings, folders: &Folders, rules: PathRules) -> Result<Self> {
        let mut outside = settings.inherited.clone();
        outside.extend(settings.assigned.iter());
        // A new folder each time, since commands may have left links in the last one.
        let folder = folders.private.join(format!("cache-{}", unguessable()));
        let caches = Caches::new(folder, &outside, rules, &settings.network);
        let mut passed_over = Vec::new();
        let (supervisor, enforcement) = start_strongest(settings, folders, &caches, &mut passed_over)?;
        let supervisor = Arc::new(supervisor);
        let mut station = Self {
            keepers: Keepers::new(supervisor.clone(), enforcement.map(|enforcement| enforcement.tier)),
            supervisor,
            enforcement,
            passed_over,
            caches: caches.folder().into(),
            memory: Mutex::default(),
            outside,
            environment: settings.inherited.clone(),
            proxy: None,
            reach: if settings.network.is_open() { Reach::Everything } else { Reach::Nothing },
            services: Mutex::default(),
        };
        station.furnish(settings, folders, &caches).inspect_err(|_| station.stop())?;
        Ok(station)
    }

    fn furnish(&mut self, settings: &Settings, folders: &Folders, caches: &Caches) -> Result<()> {
        let _runtime = runtime().enter();
        folders.ensure()?;
        self.environment.extend([("TMPDIR", folders.scratch.to_string_lossy())]);
        if self.enforcement.is_none() || settings.network.is_open() {
            // A proxy's password is a secret like any other.
            self.environment.extend(settings.host_proxies.filtered(|_, url| !url.contains('@')).iter());
        }
        if let Some(Enforcement { tier, .. }) = self.enforcement {
            let variables = caches.create(tier).map_err(|error| broken(caches.folder(), &error))?;
            self.environment.extend(variables.iter().map(|(name, path)| (*name, path.to_string_lossy())));
            if self.check_network(settings).is_ok() {
                self.open_network(settings, tier)?;
            }
        }
        self.environment.extend(settings.assigned.iter());
        Ok(())
    }

    /// The variables of one command, for which an `env` function gave `own`.
    pub fn environment_with(&self, own: &Environment) -> Environment {
        let mut environment = self.environment.clone();
        environment.extend(own.iter());
        if self.enforcement.is_some() {
            environment.lead_java_to_tmpdir();
        }
        environment
    }

    /// Earlier plans count only for the same variables, since those say where toolchains are.
    pub fn memory_for(&self, own: &Environment) -> Arc<Memory> {
        let mut last = self.memory.lock();
        if last.0 != *own {
            *last = (own.clone(), Arc::default());
        }
        last.1.clone()
    }

    /// Fails if the network options ask for more than this tier can do.
    pub fn check_network(&self, settings: &Settings) -> Result<()> {
        let Some(Enforcement { tier, .. }) = self.enforcement else { return Ok(()) };
        if tier != Tier::Namespaces && settings.exposed_ports().next().is_some() {
            return Err(unenforceable(tier, "sandbox.exposePorts without opening the whole network"));
        }
        Ok(())
    }

    fn open_network(&mut self, settings: &Settings, tier: Tier) -> Result<()> {
        let unusable = |what: String, error: io::Error| {
            let cause = format!("Commands cannot run, because {what} cannot be opened: {error}");
            cannot_start(cause, "Try again, and tell the user if it keeps failing")
        };
        if let Some(rules) = settings.network.filter().filter(|_| tier.has_proxy()) {
            let inside = (tier == Tier::Namespaces).then(|| self.supervisor.clone());
            let socket = inside.as_ref().map_or_else(TcpSocket::new_v4, |own| own.socket(Ipv4Addr::LOCALHOST.into()));
            let listener = socket.and_then(|socket| listen(socket, 0));
            let bound = listener.and_then(|listener| Ok((listener.local_addr()?.port(), listener)));
            let (port, listener) = bound.map_err(|error| unusable("the proxy's port".into(), error))?;
            let proxy = Arc::new(Proxy::new(rules.clone(), &settings.host_proxies, inside));
            self.environment.extend(proxy.variables(port));
            self.services.get_mut().spawn(proxy.clone().serve(listener));
            (self.proxy, self.reach) = (Some(proxy), Reach::Proxy(port));
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.services.lock().abort_all();
        self.keepers.close();
        self.supervisor.stop();
    }
}

fn start_strongest(
    settings: &Settings,
    folders: &Folders,
    caches: &Caches,
    passed_over: &mut Vec<String>,
) -> Result<(Supervisor, Option<Enforcement>)> {
    let start = |confinement| -> Result<std::result::Result<(Supervisor, Ready), String>> {
        let setup = Setup {
            confinement,
            host_network: settings.network.is_open(),
            max_landlock_abi: settings.sandbox.as_ref().and_then(|s| s.max_landlock_abi).unwrap_or(u8::MAX),
            folder: folders.private.clone().into(),
            overlays: caches.overlays(),
        };
        Supervisor::start(&settings.program, &setup).map_err(|error| {
            let cause = format!("Commands cannot run, because {} does not start: {error}", settings.program.display());
            cannot_start(cause, "Tell the user, who may need to reinstall @haft/tools")
        })
    };
    let Some(sandbox) = &settings.sandbox else {
        let started = start(Confinement::None)?.map_err(|why| broken(&folders.private, &io::Error::other(why)))?;
        return Ok((started.0, None));
    };
    for &tier in Tier::OF_THIS_SYSTEM.iter().filter(|&&tier| sandbox.tier.is_none_or(|wanted| wanted == tier)) {
        let outcome = match tier {
            Tier::Namespaces => start(Confinement::Namespaces)?,
            Tier::Landlock => start(Confinement::Landlock)?,
            Tier::Seatbelt if Path::new(seatbelt::PROGRAM).exists() => start(Confinement::None)?,
            Tier::Seatbelt => Err(format!("{} is missing", seatbelt::PROGRAM)),
        };
        match outcome {
            Ok((supervisor, ready)) => return Ok((supervisor, Some(Enforcement { tier, ready }))),
            // A weaker tier would stay in use long after the shortage had passed.
            Err(why) if is_shortage(&why) => {
                return Err(cannot_start(format!("The sandbox could not be started ({why})"), "Try again"));
            }
            Err(why) => passed_over.push(format!("{}: {why}", tier.name())),
        }
    }
    let why = if passed_over.is_empty() { "this system has no such tier".to_owned() } else { passed_over.join("; ") };
    Err(Error::new(
        ErrorCode::Unavailable,
        format!("Commands cannot run, because no sandbox works here ({why})"),
        "Tell the user, who can run commands unconfined with the option sandbox: false",
    ))
}
