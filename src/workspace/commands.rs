//! A workspace's share of the pooled runners, and its jobs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::back_ends::GivenRunner;
use super::command_options::settings;
use super::{Call, Origin, Policy, WorkspaceOptions};
use crate::base::{Error, ErrorCode, Result, runtime};
use crate::shell::sandbox::{Capabilities, PathRules, Plan};
use crate::shell::{
    Input, Invocation, Jobs, Launch, Launched, Listener, Runner, Service, ServiceOutput, Settings, delegate, find_shell,
};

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
    /// The program's own way to run a command.
    pub runner: Option<GivenRunner>,
    path_options: Arc<str>,
    /// `None` for a standalone tool, which shares the jobs of its site.
    own_jobs: Option<Arc<Jobs>>,
    /// The latest last.
    seats: Arc<Mutex<Vec<Seat>>>,
    /// A second `close()` must not resolve before the first has finished.
    closing: Arc<tokio::sync::Mutex<()>>,
}

/// Standalone tools that have the same runner share their jobs.
fn jobs_of(runner: Option<&GivenRunner>, is_standalone: bool) -> Option<Arc<Jobs>> {
    static SHARED: Mutex<BTreeMap<u64, Weak<Jobs>>> = Mutex::new(BTreeMap::new());
    if !is_standalone {
        return Some(Arc::default());
    }
    let (key, mut shared) = (runner?.key, SHARED.lock());
    shared.retain(|_, jobs| jobs.strong_count() > 0);
    let jobs = shared.get(&key).and_then(Weak::upgrade).unwrap_or_default();
    shared.insert(key, Arc::downgrade(&jobs));
    Some(jobs)
}

impl Commands {
    /// Fails with a message that names the wrong option.
    pub fn new(options: &WorkspaceOptions, origin: &Origin, cwd: &Path) -> std::result::Result<Self, String> {
        let WorkspaceOptions { allow_read, allow_write, deny_read, deny_write, .. } = options;
        Ok(Self {
            settings: settings(options, &origin.host, cwd)?,
            listener: origin.host.listener.clone(),
            path_options: format!("{:?}", (allow_read, allow_write, deny_read, deny_write)).into(),
            own_jobs: jobs_of(origin.back_ends.runner.as_ref(), origin.is_standalone),
            runner: origin.back_ends.runner.clone(),
            seats: Arc::default(),
            closing: Arc::default(),
        })
    }

    /// The same settings for commands that `runner` runs.
    pub(super) fn through(&self, runner: GivenRunner, is_standalone: bool) -> Self {
        Self {
            settings: self.settings.clone(),
            listener: self.listener.clone(),
            path_options: self.path_options.clone(),
            own_jobs: jobs_of(Some(&runner), is_standalone),
            runner: Some(runner),
            seats: Arc::default(),
            closing: Arc::default(),
        }
    }

    /// The folders of the commands' `PATH`.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let Settings { assigned, inherited, .. } = &self.settings;
        if assigned.get("PATH").is_some() { assigned } else { inherited }.search_path().collect()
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
        let none = || (!self.workspace.is_here()).then(Arc::default);
        commands.own_jobs.clone().or_else(none).map_or_else(|| Ok(commands.seat(self.cwd())?.jobs), Ok)
    }

    pub fn start_command(&self, shell: Option<&str>, invocation: Invocation) -> Result<Launched> {
        let commands = &self.workspace.commands;
        match (&commands.runner, invocation.input) {
            (None, _) => self.runner()?.start(self.launch(shell), invocation),
            (Some(_), Input::Terminal) => {
                let cause = "Commands that the application runs cannot have a terminal";
                Err(Error::new(
                    ErrorCode::Unsupported,
                    cause,
                    "Leave out `tty`, and give the command its input by a pipe",
                ))
            }
            _ => delegate(self.application, self.launch(shell), invocation, &commands.settings.assigned),
        }
    }

    /// A confined shell whose input and output go byte for byte.
    pub fn serve_shell(&self, shell: Option<&str>, script: &str) -> Result<(Service, ServiceOutput)> {
        let runner = self.runner()?;
        let program = find_shell(shell, &self.workspace.commands.settings.inherited)?;
        runner.serve(self.launch(shell), &program, &["-c".into(), script.into()])
    }

    /// Lets what a shell has left running go on.
    pub fn keep_until_closed(&self, service: Arc<Service>, output: ServiceOutput) {
        let (closing, counted) = (self.workspace.closing.clone(), self.workspace.calls.token());
        let mut drained = runtime().spawn_blocking(|| output.drain());
        runtime().spawn(async move {
            tokio::select! { _ = &mut drained => return, () = closing.cancelled() => service.stop() }
            let _ = drained.await;
            drop(counted);
        });
    }

    /// This machine's.
    pub fn runner(&self) -> Result<Arc<Runner>> {
        if !self.workspace.is_here() {
            let cause = match self.workspace.commands.runner {
                Some(_) => "Commands do not run on the application's machine",
                None => "No commands can be run: the application gave its own file system, and no runner",
            };
            return Err(Error::new(ErrorCode::Unavailable, cause, "Use the file and search tools"));
        }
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
            Err(_) if self.workspace.commands.runner.is_some() => {
                let text = "The application runs the commands, and decides what confines them: the path and network \
                            rules bind only the other tools. They have no terminal and take no input.";
                let mut unconfined = Capabilities::of(None, &self.workspace.commands.settings.network, None);
                unconfined.unmet.iter_mut().for_each(|unmet| unmet.text = text);
                (unconfined, None)
            }
            Ok(runner) => runner.warm(self.launch(None)),
            Err(error) => (Capabilities::unavailable(&error), None),
        }
    }
}
