use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use haft_supervisor::{Command, Input, Order, Report, View, frame};
use parking_lot::Mutex;

use super::output::{Archive, Budget, Output};
use super::sandbox::refusal::{self, Failure};
use super::sandbox::{Capabilities, PathRules, Plan, Scene, Tier, seatbelt};
use super::script::{Script, find_shell};
use super::station::Station;
use super::{Execution, Folders, Settings};
use crate::base::{Cancel, Error, ErrorCode, Limits, Result, listed, runtime};
use crate::text::clip;

/// A start fails when a planned file has just gone, or the supervisor has just died, and then works at once.
const ATTEMPTS: usize = 3;
/// A waiting keeper does not see what the host has mounted since.
const MAX_SPARE_AGE: Duration = Duration::from_secs(30);
const SCRIPT_BYTES_KEPT: usize = 1_000;

/// Where, and under which rules, a command would run.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub cwd: &'a Path,
    pub rules: PathRules<'a>,
    pub shell: Option<&'a str>,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
}

/// Runs the commands of one folder and policy. Its supervisor starts on first use, and again whenever it has died.
pub struct Runner {
    settings: Settings,
    folders: Arc<Folders>,
    archive: Arc<Archive>,
    station: Mutex<Option<Arc<Station>>>,
    spare: Mutex<Option<Keeper>>,
}

/// Building a command's root takes longer than running a small command, so a keeper does it ahead of time. It is
/// used only if the next command's plan is the same to the last inode.
struct Keeper {
    channel: UnixStream,
    plan: Option<Arc<Plan>>,
    made_at: Instant,
}

/// A command that is under way, or was.
#[derive(Clone)]
pub struct Started {
    pub execution: Arc<Execution>,
    /// The start of its text.
    pub script: String,
    pub cwd: PathBuf,
    asked_at: Instant,
    plan: Option<Arc<Plan>>,
    station: Arc<Station>,
}

impl Runner {
    pub fn new(settings: Settings) -> Result<Self> {
        let folders = Arc::new(Folders::name(&settings)?);
        let archive = Arc::new(Archive::new(folders.saved_output.clone()));
        Ok(Self { settings, folders, archive, station: Mutex::default(), spare: Mutex::default() })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn folders(&self) -> Arc<Folders> {
        self.folders.clone()
    }

    /// With `is_announced`, output is kept for events from its first byte.
    pub fn start(&self, launch: Launch, text: &str, input: Input, is_announced: bool) -> Result<Started> {
        let asked_at = Instant::now();
        let mut failure = String::new();
        for _ in 0..ATTEMPTS {
            let (station, shell, plan) = self.prepare(launch)?;
            let script =
                Script::new(text, &self.archive).map_err(|error| Error::io(&error, "a file for the script"))?;
            let command = command(&station, plan.as_deref(), shell, &script, launch.cwd, input);
            let channel = match self.hand_over(&station, &plan, command)? {
                Ok(channel) => channel,
                Err(why) => {
                    failure = why;
                    continue;
                }
            };
            let Limits { max_output_bytes: bytes, max_output_lines: lines, .. } = *launch.limits;
            let mut output =
                Output::new(Budget { bytes, lines }, self.archive.clone(), launch.limits.max_saved_output_bytes);
            if is_announced {
                output.take_announced();
            }
            let grace = Duration::from_millis(launch.limits.kill_grace);
            let execution = Arc::new(Execution::follow(channel, script, output, input, grace).map_err(lost)?);
            self.keep_spare(&station, &plan);
            let script = clip(text, SCRIPT_BYTES_KEPT).to_owned();
            return Ok(Started { execution, script, asked_at, cwd: launch.cwd.into(), plan, station });
        }
        let cause = format!("The command could not be started ({failure})");
        Err(Error::new(ErrorCode::Unavailable, cause, "Try again, and tell the user if it keeps failing"))
    }

    /// Gets ready for a command, and tells what would confine it.
    pub fn warm(&self, launch: Launch) -> (Capabilities, Option<Arc<Plan>>) {
        let describe = |station: &Station| Capabilities {
            fallback_reason: (!station.passed_over.is_empty()).then(|| station.passed_over.join("; ")),
            ..Capabilities::of(station.enforcement, &self.settings.network)
        };
        match self.prepare(launch) {
            Ok((station, _, plan)) => {
                self.keep_spare(&station, &plan);
                (describe(&station), plan)
            }
            Err(error) => {
                let known = self.station.lock().as_deref().map(describe).unwrap_or_default();
                (Capabilities { available: false, problem: Some(error.to_string()), ..known }, None)
            }
        }
    }

    fn prepare(&self, launch: Launch) -> Result<(Arc<Station>, PathBuf, Option<Arc<Plan>>)> {
        launch.cancel.check()?;
        let station = self.station(launch.rules)?;
        station.check_network(&self.settings)?;
        self.folders.ensure()?;
        let shell = find_shell(launch.shell, &station.outside)?;
        let plan = station.enforcement.map(|enforcement| {
            let scene = Scene {
                enforcement,
                rules: launch.rules,
                cwd: launch.cwd,
                environment: &station.outside,
                program: &shell,
                scratch: [&self.folders.scratch, &station.caches],
                saved_output: &self.folders.saved_output,
            };
            Plan::new(&scene, launch.cancel).map(Arc::new)
        });
        let plan = plan.transpose()?;
        Ok((station, shell, plan))
    }

    fn station(&self, rules: PathRules) -> Result<Arc<Station>> {
        let mut current = self.station.lock();
        if let Some(station) = current.as_ref().filter(|station| station.supervisor.is_alive()) {
            return Ok(station.clone());
        }
        if let Some(dead) = current.take() {
            self.spare.lock().take();
            dead.stop();
        }
        Ok(current.insert(Arc::new(Station::start(&self.settings, &self.folders, rules)?)).clone())
    }

    /// The inner error means that the command has certainly not run.
    fn hand_over(
        &self,
        station: &Station,
        plan: &Option<Arc<Plan>>,
        command: Command,
    ) -> Result<std::result::Result<UnixStream, String>> {
        let spare =
            self.spare.lock().take().filter(|spare| spare.plan == *plan && spare.made_at.elapsed() < MAX_SPARE_AGE);
        let keeper = spare.map_or_else(|| Keeper::new(station, plan), Ok);
        let channel =
            match keeper.and_then(|keeper| frame::write(&keeper.channel, &Order::Start(command)).map(|()| keeper)) {
                Ok(keeper) => keeper.channel,
                Err(error) => return Ok(Err(error.to_string())),
            };
        match frame::read_into(&channel, &mut Vec::new()) {
            Ok(Report::Started) => Ok(Ok(channel)),
            Ok(Report::Failed(why)) => Ok(Err(why)),
            // A reset means that the order was never read.
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => Ok(Err(error.to_string())),
            Err(error) => Err(lost(error)),
            Ok(_) => Err(lost(io::ErrorKind::InvalidData.into())),
        }
    }

    fn keep_spare(&self, station: &Station, plan: &Option<Arc<Plan>>) {
        if let Some(mut spare) = self.spare.try_lock().filter(|spare| spare.is_none()) {
            *spare = Keeper::new(station, plan).ok();
        }
    }

    /// The work that ends the supervisor and removes its folder. It blocks.
    fn dismantle(&mut self) -> impl FnOnce() + use<> {
        self.spare.get_mut().take();
        let (station, folders) = (self.station.get_mut().take(), self.folders.clone());
        move || {
            station.inspect(|station| station.stop());
            folders.remove();
        }
    }

    /// Returns when nothing of it is left.
    pub fn close(mut self) {
        self.dismantle()();
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if self.station.get_mut().is_some() {
            // This may be the JavaScript thread, collecting a workspace that was never closed.
            runtime().spawn_blocking(self.dismantle());
        }
    }
}

impl Keeper {
    fn new(station: &Station, plan: &Option<Arc<Plan>>) -> io::Result<Self> {
        let view = plan.as_ref().zip(station.enforcement).map_or_else(View::default, |(plan, by)| plan.view(by.tier));
        let channel = station.supervisor.keeper()?;
        frame::write(&channel, &Order::Prepare(view))?;
        Ok(Self { channel, plan: plan.clone(), made_at: Instant::now() })
    }
}

fn command(
    station: &Station,
    plan: Option<&Plan>,
    shell: PathBuf,
    script: &Script,
    cwd: &Path,
    input: Input,
) -> Command {
    let (program, mut args): (OsString, _) = match plan.zip(station.enforcement) {
        Some((plan, by)) if by.tier == Tier::Seatbelt => {
            (seatbelt::PROGRAM.into(), [seatbelt::arguments(plan, station.reach), vec![shell.into()]].concat())
        }
        _ => (shell.into(), Vec::new()),
    };
    args.extend(script.arguments.iter().cloned());
    // With a terminal, the model can answer git's question itself.
    let no_prompt = (input != Input::Terminal).then_some(("GIT_TERMINAL_PROMPT", "0"));
    let env = no_prompt.into_iter().chain(station.environment.iter()).map(|(name, value)| (name.into(), value.into()));
    Command { program, args, env: env.chain([("PWD".into(), cwd.into())]).collect(), cwd: cwd.into(), input }
}

fn lost(error: io::Error) -> Error {
    let cause = format!("Contact with the command was lost ({error})");
    Error::new(ErrorCode::Io, cause, "Check whether it had any effect before running it again")
}

impl Started {
    /// Which rule the command probably met, going by `output`.
    pub fn refusal(&self, output: &str) -> Option<String> {
        let (plan, enforcement) = self.plan.as_ref().zip(self.station.enforcement)?;
        let refused = self.station.proxy.as_ref().map(|proxy| proxy.refusals_since(self.asked_at)).unwrap_or_default();
        if !refused.is_empty() {
            return Some(listed(refused.iter().take(3)));
        }
        let exit_code = self.execution.status().exit_code();
        let failure = Failure { script: &self.script, exit_code, output, cwd: &self.cwd };
        refusal::explain(&failure, plan, enforcement, self.station.reach)
    }
}
