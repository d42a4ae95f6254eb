//! A workspace's share of the pooled runners, and its jobs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::command_options::settings;
use super::{Call, Origin, Policy, WorkspaceOptions};
use crate::base::{Error, Result, runtime};
use crate::fs::FileSystem;
use crate::shell::sandbox::{Capabilities, PathRules, Plan};
use crate::shell::{Jobs, Launch, Listener, Runner, Settings};

/// When `cwd` moves, the folders that were used longest ago give up their runners, unless they have jobs.
const MAX_SEATS: usize = 64;

/// A working folder, and the options for paths as they were written.
type Site = (PathBuf, Arc<str>);

/// Everything here ends with its last user.
#[derive(Default)]
struct Pooled {
    runners: Vec<Weak<Runner>>,
    standalone_jobs: Weak<Jobs>,
}

static POOL: Mutex<BTreeMap<Site, Pooled>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Seat {
    cwd: PathBuf,
    runner: Arc<Runner>,
    jobs: Arc<Jobs>,
}

pub struct Commands {
    pub settings: Settings,
    pub listener: Option<Listener>,
    path_options: Arc<str>,
    /// `None` for a standalone tool, which shares the jobs of its site.
    own_jobs: Option<Arc<Jobs>>,
    /// The latest last.
    seats: Arc<Mutex<Vec<Seat>>>,
    /// A second `close()` must not resolve before the first has finished.
    closing: Arc<tokio::sync::Mutex<()>>,
}

impl Commands {
    /// Fails with a message that names the wrong option.
    pub fn new(
        options: &WorkspaceOptions,
        origin: &Origin,
        fs: &dyn FileSystem,
        cwd: &Path,
    ) -> std::result::Result<Self, String> {
        let WorkspaceOptions { allow_read, allow_write, deny_read, deny_write, .. } = options;
        Ok(Self {
            settings: settings(options, &origin.host, fs, cwd)?,
            listener: origin.host.listener.clone(),
            path_options: format!("{:?}", (allow_read, allow_write, deny_read, deny_write)).into(),
            own_jobs: (!origin.is_standalone).then(Arc::default),
            seats: Arc::default(),
            closing: Arc::default(),
        })
    }

    fn site(&self, cwd: &Path) -> Site {
        (cwd.into(), self.path_options.clone())
    }

    fn seat(&self, cwd: &Path) -> Result<Seat> {
        let mut seats = self.seats.lock();
        let seat = match seats.iter().position(|seat| seat.cwd == cwd) {
            Some(index) => seats.remove(index),
            None => self.take_seat(cwd)?,
        };
        if seats.len() >= MAX_SEATS {
            let has_jobs =
                |seat: &Seat| seat.jobs.list().iter().any(|job| job.is_running() && job.started.cwd == seat.cwd);
            let idle = seats.iter().position(|seat| !has_jobs(seat));
            idle.map(|index| seats.remove(index));
        }
        seats.push(seat.clone());
        Ok(seat)
    }

    fn take_seat(&self, cwd: &Path) -> Result<Seat> {
        let mut pool = POOL.lock();
        pool.retain(|_, pooled| {
            pooled.runners.retain(|runner| runner.strong_count() > 0);
            !pooled.runners.is_empty()
        });
        let pooled = pool.entry(self.site(cwd)).or_default();
        let running =
            pooled.runners.iter().filter_map(Weak::upgrade).find(|runner| *runner.settings() == self.settings);
        let runner = match running {
            Some(runner) => runner,
            None => {
                let runner = Arc::new(Runner::new(self.settings.clone())?);
                pooled.runners.push(Arc::downgrade(&runner));
                runner
            }
        };
        let jobs = self.own_jobs.clone().or_else(|| pooled.standalone_jobs.upgrade()).unwrap_or_else(|| {
            let jobs = Arc::default();
            pooled.standalone_jobs = Arc::downgrade(&jobs);
            jobs
        });
        Ok(Seat { cwd: cwd.into(), runner, jobs })
    }

    /// Lets the file tools use the commands' temporary folder, and read their saved output.
    pub(super) fn open_folders_in(&self, policy: &mut Policy) {
        let runners: Vec<_> = match self.own_jobs {
            Some(_) => self
                .seats
                .lock()
                .iter()
                .filter(|seat| seat.cwd == policy.cwd())
                .map(|seat| seat.runner.folders())
                .collect(),
            None => {
                let pool = POOL.lock();
                let runners = pool.get(&self.site(policy.cwd())).into_iter().flat_map(|pooled| &pooled.runners);
                runners.filter_map(Weak::upgrade).map(|runner| runner.folders()).collect()
            }
        };
        let kept = self.settings.sandbox.as_ref().and_then(|sandbox| sandbox.tmp_dir.as_ref());
        for scratch in
            kept.into_iter().chain(runners.iter().map(|folders| &folders.scratch).filter(|&own| Some(own) != kept))
        {
            policy.open_for_reading(scratch);
            policy.open_for_writing(scratch);
        }
        runners.iter().for_each(|folders| policy.open_for_reading(&folders.saved_output));
    }

    /// Ends the jobs, and each runner that nobody else uses. Poll it only once the last call has ended.
    pub(super) fn close(&self) -> impl Future<Output = ()> + use<> {
        let (jobs, seats, closing) = (self.own_jobs.clone(), self.seats.clone(), self.closing.clone());
        async move {
            let _alone = closing.lock().await;
            if let Some(jobs) = jobs {
                jobs.stop_all().await;
            }
            let seats = std::mem::take(&mut *seats.lock());
            for runner in seats.into_iter().filter_map(|seat| Arc::into_inner(seat.runner)) {
                let _ = runtime().spawn_blocking(|| runner.close()).await;
            }
        }
    }
}

/// Another standalone tool may yet ask for these jobs, so they must not end when this one is collected.
impl Drop for Commands {
    fn drop(&mut self) {
        for seat in self.seats.lock().iter().filter(|_| self.own_jobs.is_none()) {
            for job in seat.jobs.list().iter().filter(|job| job.is_running()) {
                let (ended, seat) = (job.started.execution.ended(), seat.clone());
                runtime().spawn(async move {
                    ended.await;
                    drop(seat);
                });
            }
        }
    }
}

impl Call<'_> {
    pub fn jobs(&self) -> Result<Arc<Jobs>> {
        let commands = &self.workspace.commands;
        commands.own_jobs.clone().map_or_else(|| Ok(commands.seat(self.cwd())?.jobs), Ok)
    }

    pub fn runner(&self) -> Result<Arc<Runner>> {
        self.ensure_cwd_exists()?;
        // With no right to enter it, nothing inside could be found and protected.
        self.fs.metadata(&self.cwd().join(".")).map_err(|error| Error::io(&error, "the working folder"))?;
        Ok(self.workspace.commands.seat(self.cwd())?.runner)
    }

    pub fn launch<'a>(&'a self, shell: Option<&'a str>) -> Launch<'a> {
        let Policy { given_allow: [allow_read, allow_write], deny_read, deny_write, .. } = &self.policy;
        let rules = PathRules { allow_read, allow_write, deny_read, deny_write };
        Launch { cwd: self.cwd(), rules, shell, limits: self.limits, cancel: self.cancel }
    }

    /// Starts the supervisor, and tells what would confine a command.
    pub fn warm(&self) -> (Capabilities, Option<Arc<Plan>>) {
        match self.runner() {
            Ok(runner) => runner.warm(self.launch(None)),
            Err(error) => (Capabilities::unavailable(&error), None),
        }
    }
}
