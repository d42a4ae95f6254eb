use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use haft_supervisor::{Command, Input, Order, Report, frame};
use parking_lot::Mutex;

use super::keepers::Fit;
use super::launch::Site;
use super::network::ports::PortClaim;
use super::output::Archive;
use super::sandbox::git::Guide;
use super::sandbox::{Capabilities, PathRules, Plan, Scene, Tier, seatbelt};
use super::script::{Script, find_shell};
use super::start_failure::cannot_start;
use super::station::Station;
use super::system::{self, Channel};
use super::{
    Environment, Execution, ExposedPorts, Folders, Invocation, Launch, Launched, Service, ServiceOutput, Settings,
};
use haft_base::{Error, ErrorCode, Result, run_blocking};

/// A start fails when a planned file has just gone, or the supervisor has just died, and then works at once.
const ATTEMPTS: usize = 3;

/// Runs the commands of one folder of one workspace. Its supervisor starts on first use, and again whenever it has died.
pub struct Runner {
    settings: Settings,
    folders: Arc<Folders>,
    archive: Arc<Archive>,
    git: Guide,
    ports: Option<Arc<ExposedPorts>>,
    station: Mutex<Option<Arc<Station>>>,
}

impl Runner {
    pub fn new(settings: Settings, rules: PathRules, ports: Option<Arc<ExposedPorts>>) -> Result<Self> {
        let folders = Arc::new(Folders::name(&settings, rules)?);
        let archive = Arc::new(Archive::new(folders.saved_output.clone()));
        let git = Guide::new(folders.saved_output.clone());
        Ok(Self { settings, folders, archive, git, ports, station: Mutex::default() })
    }

    pub fn folders(&self) -> Arc<Folders> {
        self.folders.clone()
    }

    pub fn start(&self, launch: Launch, invocation: Invocation) -> Result<Launched> {
        let Invocation { text, input, .. } = invocation;
        if input == Input::Terminal && !system::HAS_TERMINALS {
            let next = "Leave out `tty`; with `run_in_background`, `job` can still send input";
            return Err(Error::new(ErrorCode::Unsupported, "Commands cannot have a terminal on this system", next));
        }
        let told_until = Arc::new(Mutex::new(Instant::now()));
        let mut failure = String::new();
        for _ in 0..ATTEMPTS {
            let (station, shell, plan) = self.prepare(launch, &[])?;
            let ports = self.claim_ports(&station)?;
            let environment = station.environment_with(launch.env);
            let script =
                Script::new(text, &self.archive).map_err(|error| Error::io(&error, "a file for the script"))?;
            let mut command =
                command(&station, plan.as_deref(), &environment, shell, &script.arguments, launch.cwd, input);
            if let Some(plan) = &plan {
                command.env.extend(self.git.prepare(plan, launch.cwd, &environment, launch.cancel));
                launch.cancel.check()?;
            }
            let (channel, fit) = match hand_over(&station, &plan, command)? {
                Ok(keeper) => keeper,
                Err(why) => {
                    station.keepers.dismiss();
                    failure = why;
                    continue;
                }
            };
            let output = launch.output(invocation, self.archive.clone());
            let home = station.clone();
            let afterwards = move |reusable: Option<Channel>| {
                drop((script, ports));
                reusable.into_iter().for_each(|channel| home.keepers.put_back(channel, &fit));
            };
            let execution = Execution::follow(channel, output, input, launch.grace(), afterwards).map_err(lost)?;
            return Ok(Launched::new(execution, text, launch.cwd, Site::Here { station, plan, told_until }));
        }
        let cause = format!("The command could not be started ({failure})");
        Err(cannot_start(cause, "Try again, and tell the user if it keeps failing"))
    }

    /// Starts `program` with no shell around it. It may read its installation, and that of a script in `args`.
    pub fn serve(&self, launch: Launch, program: &Path, args: &[String]) -> Result<(Service, ServiceOutput)> {
        let scripts = args.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        let (station, _, plan) = self.prepare(launch, &scripts.chain([program.into()]).collect::<Vec<_>>())?;
        let args: Vec<_> = args.iter().map(OsString::from).collect();
        let ports = self.claim_ports(&station)?;
        let environment = station.environment_with(launch.env);
        let command = command(&station, plan.as_deref(), &environment, program.into(), &args, launch.cwd, Input::Pipe);
        let (channel, _) = hand_over(&station, &plan, command)?.map_err(|why| {
            station.keepers.dismiss();
            let cause = format!("{} could not be started ({why})", program.display());
            cannot_start(cause, "Try again, and tell the user if it keeps failing")
        })?;
        Service::follow(channel, ports).map_err(lost)
    }

    /// Gets ready for a command, and tells what would confine it.
    pub fn warm(&self, launch: Launch) -> (Capabilities, Option<Arc<Plan>>) {
        let describe = |station: &Station, plan: Option<&Plan>| Capabilities {
            fallback_reason: (!station.passed_over.is_empty()).then(|| station.passed_over.join("; ")),
            ..Capabilities::of(station.enforcement, &self.settings.network, plan)
        };
        match self.prepare(launch, &[]) {
            Ok((station, _, plan)) => {
                if let Ok((channel, fit)) = station.keepers.take(&plan) {
                    station.keepers.put_back(channel, &fit);
                }
                (describe(&station, plan.as_deref()), plan)
            }
            Err(error) => {
                let known = self.station.lock().as_deref().map(|station| describe(station, None)).unwrap_or_default();
                (Capabilities { available: false, problem: Some(error.to_string()), ..known }, None)
            }
        }
    }

    fn prepare(&self, launch: Launch, served: &[PathBuf]) -> Result<(Arc<Station>, PathBuf, Option<Arc<Plan>>)> {
        launch.cancel.check()?;
        let station = self.station(launch.rules)?;
        station.check_network(&self.settings)?;
        if let Some(ports) = &self.ports {
            ports.open()?;
        }
        self.folders.ensure()?;
        let mut outside = station.outside.clone();
        outside.extend(launch.env.iter());
        let memory = station.memory_for(launch.env);
        let shell = find_shell(launch.shell, &outside)?;
        let plan = station.enforcement.map(|enforcement| {
            let scene = Scene {
                enforcement,
                rules: launch.rules,
                cwd: launch.cwd,
                environment: &outside,
                program: &shell,
                served,
                scratch: [&self.folders.scratch, &station.caches],
                saved_output: &self.folders.saved_output,
                memory: &memory,
            };
            Plan::new(&scene, launch.cancel).map(Arc::new)
        });
        let plan = plan.transpose()?;
        Ok((station, shell, plan))
    }

    fn claim_ports(&self, station: &Station) -> Result<Option<Arc<PortClaim>>> {
        self.ports.as_ref().map(|ports| ports.claim(&station.supervisor)).transpose()
    }

    fn station(&self, rules: PathRules) -> Result<Arc<Station>> {
        let mut current = self.station.lock();
        if let Some(station) = current.as_ref().filter(|station| station.supervisor.is_alive()) {
            return Ok(station.clone());
        }
        if let Some(dead) = current.take() {
            dead.stop();
        }
        Ok(current.insert(Arc::new(Station::start(&self.settings, &self.folders, rules)?)).clone())
    }

    /// The work that ends the supervisor and removes its folder. It blocks.
    fn dismantle(&mut self) -> impl FnOnce() + use<> {
        let (station, folders) = (self.station.get_mut().take(), self.folders.clone());
        move || {
            station.inspect(|station| station.stop());
            folders.remove();
        }
    }

    /// Ends when nothing of it is left.
    pub async fn close(mut self) {
        let dismantle = self.dismantle();
        let (done, dismantled) = tokio::sync::oneshot::channel::<()>();
        run_blocking(move |_| {
            dismantle();
            drop(done);
        });
        let _ = dismantled.await;
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if self.station.get_mut().is_some() {
            // This may be the JavaScript thread, collecting a workspace that was never closed.
            let dismantle = self.dismantle();
            run_blocking(|_| dismantle());
        }
    }
}

/// The inner error means that the command has certainly not run.
fn hand_over(
    station: &Station,
    plan: &Option<Arc<Plan>>,
    command: Command,
) -> Result<std::result::Result<(Channel, Fit), String>> {
    let ordered =
        station.keepers.take(plan).and_then(|keeper| frame::write(&keeper.0, &Order::Start(command)).map(|()| keeper));
    let (channel, fit) = match ordered {
        Ok(keeper) => keeper,
        Err(error) => return Ok(Err(error.to_string())),
    };
    system::wait_until_readable(&channel);
    match frame::read_into(&channel, &mut Vec::new()) {
        Ok(Report::Started) => Ok(Ok((channel, fit))),
        Ok(Report::Failed(why)) => Ok(Err(why)),
        // A reset means that the order was never read.
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => Ok(Err(error.to_string())),
        Err(error) => Err(lost(error)),
        Ok(_) => Err(lost(io::ErrorKind::InvalidData.into())),
    }
}

fn command(
    station: &Station,
    plan: Option<&Plan>,
    environment: &Environment,
    shell: PathBuf,
    arguments: &[OsString],
    cwd: &Path,
    input: Input,
) -> Command {
    let (program, mut args): (OsString, _) = match plan.zip(station.enforcement) {
        Some((plan, by)) if by.tier == Tier::Seatbelt => {
            (seatbelt::PROGRAM.into(), [seatbelt::arguments(plan, station.reach), vec![shell.into()]].concat())
        }
        _ => (shell.into(), Vec::new()),
    };
    args.extend(arguments.iter().cloned());
    // With a terminal, the model can answer git's question itself.
    let no_prompt = (input != Input::Terminal).then_some(("GIT_TERMINAL_PROMPT", "0"));
    let env = no_prompt.into_iter().chain(environment.iter()).map(|(name, value)| (name.into(), value.into()));
    Command { program, args, env: env.chain([("PWD".into(), cwd.into())]).collect(), cwd: cwd.into(), input }
}

fn lost(error: io::Error) -> Error {
    let cause = format!("Contact with the command was lost ({error})");
    Error::new(ErrorCode::Io, cause, "Check whether it had any effect before running it again")
}
