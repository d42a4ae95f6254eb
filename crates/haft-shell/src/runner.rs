//! Starts commands and services on this machine.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use haft_base::{Error, ErrorCode, Result, run_blocking};
use haft_supervisor::{Command, Input, WorkerEvent, WorkerRequest, frame};
use parking_lot::Mutex;
use tracing::{debug, warn};

use crate::instance::SandboxInstance;
use crate::launch::Executor;
use crate::network::ports::PortClaim;
use crate::output::OutputFolder;
use crate::sandbox::git::GitWorkarounds;
use crate::sandbox::{Capabilities, PathRules, Plan, PlanInputs, Tier, seatbelt};
use crate::script::{Script, find_shell};
use crate::start_failure::{TRY_AGAIN, cannot_start};
use crate::system::{self, Channel};
use crate::worker_pool::Worker;
use crate::{
    Environment, Execution, ExposedPorts, Invocation, LaunchContext, RunnerFolders, RunnerSettings, Service,
    ServiceOutput, StartedCommand,
};

/// A start fails if a planned file has just gone, or the supervisor has just died. The next attempt then works.
const START_ATTEMPTS: usize = 3;

/// Runs the commands of one folder of one workspace. Its supervisor starts on first use, and again whenever it has
/// died.
pub struct Runner {
    settings: RunnerSettings,
    folders: Arc<RunnerFolders>,
    output_folder: Arc<OutputFolder>,
    git: GitWorkarounds,
    ports: Option<Arc<ExposedPorts>>,
    instance: Mutex<Option<Arc<SandboxInstance>>>,
}

impl Runner {
    /// Chooses the runner's folders. It creates nothing and starts nothing.
    pub fn new(settings: RunnerSettings, rules: PathRules, ports: Option<Arc<ExposedPorts>>) -> Result<Self> {
        let folders = Arc::new(RunnerFolders::choose(&settings, rules)?);
        let output_folder = Arc::new(OutputFolder::new(folders.saved_output.clone()));
        let git = GitWorkarounds::new(folders.saved_output.clone());
        Ok(Self { settings, folders, output_folder, git, ports, instance: Mutex::default() })
    }

    /// Its private folders, which may not exist before the first command.
    pub fn folders(&self) -> Arc<RunnerFolders> {
        self.folders.clone()
    }

    /// Starts a script in the shell, and blocks until it runs. It tries again only if the script has certainly not run.
    pub fn start(&self, context: LaunchContext, invocation: Invocation) -> Result<StartedCommand> {
        let Invocation { text, input, .. } = invocation;
        if input == Input::Terminal && !system::HAS_TERMINALS {
            let next = "Leave out `tty`; with `run_in_background`, `job` can still send input";
            return Err(Error::new(ErrorCode::Unsupported, "Commands cannot have a terminal on this system", next)
                .with_reason("no-terminal"));
        }
        let refusals_reported_until = Arc::new(Mutex::new(Instant::now()));
        let mut last_failure = String::new();
        for attempt in 1..=START_ATTEMPTS {
            let prepared = self.prepare(context, &[])?;
            let ports = self.claim_ports(&prepared.instance)?;
            let environment = prepared.instance.environment_with(context.env);
            let script =
                Script::new(text, &self.output_folder).map_err(|error| Error::io(&error, "a file for the script"))?;
            let mut command = prepared.command(&prepared.shell, &script.arguments, &environment, context.cwd, input);
            if let Some(plan) = &prepared.plan {
                command.env.extend(self.git.prepare(plan, context.cwd, &environment, context.cancel));
                context.cancel.check()?;
            }
            let Worker { channel, key } = match prepared.send_to_worker(command)? {
                StartOutcome::Started(worker) => worker,
                StartOutcome::NotStarted(cause) => {
                    warn!(attempt, %cause, "a command did not start");
                    prepared.instance.workers.clear();
                    last_failure = cause;
                    continue;
                }
            };

            let Prepared { instance, shell, plan } = prepared;
            let output = context.new_output(invocation, self.output_folder.clone());
            let pool_owner = instance.clone();
            let on_end = move |reusable: Option<Channel>| {
                // The script's file and the claim on the ports had to last until now.
                drop(script);
                drop(ports);
                if let Some(channel) = reusable {
                    pool_owner.workers.put_back(Worker { channel, key });
                }
            };
            let execution =
                Execution::attach(channel, output, input, context.kill_grace(), on_end).map_err(contact_lost)?;
            debug!(
                command = execution.id(),
                ?shell,
                cwd = ?context.cwd,
                ?input,
                tier = ?instance.tier(),
                "started a command",
            );
            let executor = Executor::Supervisor { instance, plan, refusals_reported_until };
            return Ok(StartedCommand::new(execution, text, context.cwd, executor));
        }
        Err(cannot_start(format!("The command could not be started ({last_failure})"), TRY_AGAIN))
    }

    /// Starts `program` with no shell around it. It may read its installation, and that of a script in `args`.
    pub fn start_service(
        &self,
        context: LaunchContext,
        program: &Path,
        args: &[String],
    ) -> Result<(Service, ServiceOutput)> {
        let scripts = args.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        let service_programs: Vec<_> = scripts.chain([program.into()]).collect();
        let prepared = self.prepare(context, &service_programs)?;
        let args: Vec<_> = args.iter().map(OsString::from).collect();
        let ports = self.claim_ports(&prepared.instance)?;
        let environment = prepared.instance.environment_with(context.env);
        let command = prepared.command(program, &args, &environment, context.cwd, Input::Pipe);
        let worker = match prepared.send_to_worker(command)? {
            StartOutcome::Started(worker) => worker,
            StartOutcome::NotStarted(cause) => {
                prepared.instance.workers.clear();
                return Err(cannot_start(format!("{} could not be started ({cause})", program.display()), TRY_AGAIN));
            }
        };
        let (service, output) = Service::attach(worker.channel, ports).map_err(contact_lost)?;
        debug!(
            command = service.id(),
            ?program,
            cwd = ?context.cwd,
            tier = ?prepared.instance.tier(),
            "started a service",
        );
        Ok((service, output))
    }

    /// Starts the supervisor and a worker ahead of the first command, and returns what would confine that command.
    ///
    /// The plan is `None` if commands are unconfined, or cannot run.
    pub fn warm(&self, context: LaunchContext) -> (Capabilities, Option<Arc<Plan>>) {
        match self.prepare(context, &[]) {
            Ok(Prepared { instance, plan, .. }) => {
                match instance.workers.take(plan.as_ref()) {
                    Ok(worker) => instance.workers.put_back(worker),
                    Err(error) => debug!(%error, "could not start a worker ahead of time"),
                }
                (self.capabilities(&instance, plan.as_deref()), plan)
            }
            Err(error) => {
                let known = match self.instance.lock().as_deref() {
                    Some(instance) => self.capabilities(instance, None),
                    None => Capabilities::default(),
                };
                (Capabilities { available: false, problem: Some(error.to_string()), ..known }, None)
            }
        }
    }

    fn capabilities(&self, instance: &SandboxInstance, plan: Option<&Plan>) -> Capabilities {
        let mut capabilities = Capabilities::of(instance.enforcement, &self.settings.network, plan);
        if !instance.skipped_tiers.is_empty() {
            capabilities.fallback_reason = Some(instance.skipped_tiers.join("; "));
        }
        capabilities
    }

    /// Makes sure that a supervisor runs, finds the shell, and computes the plan.
    fn prepare(&self, context: LaunchContext, service_programs: &[PathBuf]) -> Result<Prepared> {
        context.cancel.check()?;
        let instance = self.running_instance(context.rules)?;
        instance.check_network(&self.settings)?;
        if let Some(ports) = &self.ports {
            ports.open()?;
        }
        self.folders.create_missing()?;
        let mut environment = instance.user_environment.clone();
        environment.extend(context.env.iter());
        let cache = instance.plan_cache_for(context.env);
        let shell = find_shell(context.shell, &environment)?;
        let Some(enforcement) = instance.enforcement else { return Ok(Prepared { instance, shell, plan: None }) };
        let inputs = PlanInputs {
            enforcement,
            rules: context.rules,
            cwd: context.cwd,
            environment: &environment,
            shell: &shell,
            service_programs,
            tmp_folder: &self.folders.tmp,
            cache_folder: &instance.cache_folder,
            saved_output: &self.folders.saved_output,
            cache: &cache,
        };
        let plan = Arc::new(Plan::new(&inputs, context.cancel)?);
        Ok(Prepared { instance, shell, plan: Some(plan) })
    }

    fn claim_ports(&self, instance: &SandboxInstance) -> Result<Option<Arc<PortClaim>>> {
        self.ports.as_ref().map(|ports| ports.claim(&instance.supervisor)).transpose()
    }

    /// The present instance, or a new one if there is none or its supervisor has died.
    fn running_instance(&self, rules: PathRules) -> Result<Arc<SandboxInstance>> {
        let mut current = self.instance.lock();
        if let Some(instance) = &*current
            && instance.supervisor.is_alive()
        {
            return Ok(instance.clone());
        }
        if let Some(dead) = current.take() {
            warn!("the supervisor has died, so another is started");
            dead.stop();
        }
        let instance = Arc::new(SandboxInstance::start(&self.settings, &self.folders, rules)?);
        *current = Some(instance.clone());
        Ok(instance)
    }

    /// Returns a function that stops the supervisor and removes the private folder. That function blocks.
    fn take_cleanup(&mut self) -> impl FnOnce() + use<> {
        let instance = self.instance.get_mut().take();
        let folders = self.folders.clone();
        move || {
            if let Some(instance) = instance {
                instance.stop();
            }
            folders.remove();
        }
    }

    /// Ends when the supervisor has gone and the private folder is removed.
    pub async fn close(mut self) {
        let cleanup = self.take_cleanup();
        let (done, is_done) = tokio::sync::oneshot::channel::<()>();
        run_blocking(move |_| {
            cleanup();
            drop(done);
        });
        // Dropping the sender is the signal, so this is always an error.
        let _ = is_done.await;
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if self.instance.get_mut().is_some() {
            // This may be the JavaScript thread, collecting a workspace that was never closed. It must not block.
            let cleanup = self.take_cleanup();
            run_blocking(|_| cleanup());
        }
    }
}

/// All that is needed to start one command.
struct Prepared {
    instance: Arc<SandboxInstance>,
    shell: PathBuf,
    /// `None` if commands are unconfined.
    plan: Option<Arc<Plan>>,
}

enum StartOutcome {
    Started(Worker),
    /// The command has certainly not run, for this reason, so it is safe to try again.
    NotStarted(String),
}

impl Prepared {
    /// The message that starts `program`. On macOS it goes through `sandbox-exec`.
    fn command(
        &self,
        program: &Path,
        args: &[OsString],
        environment: &Environment,
        cwd: &Path,
        input: Input,
    ) -> Command {
        let mut env: BTreeMap<OsString, OsString> = BTreeMap::new();
        // With a terminal, the model can answer git's question itself.
        if input != Input::Terminal {
            env.insert("GIT_TERMINAL_PROMPT".into(), "0".into());
        }
        env.extend(environment.iter().map(|(name, value)| (name.into(), value.into())));
        env.insert("PWD".into(), cwd.into());

        let mut command = Command { program: program.into(), args: Vec::new(), env, cwd: cwd.into(), input };
        if let Some(plan) = &self.plan
            && self.instance.tier() == Some(Tier::Seatbelt)
        {
            command.program = seatbelt::PROGRAM.into();
            command.args = seatbelt::arguments(plan, self.instance.network_access);
            command.args.push(program.into());
        }
        command.args.extend_from_slice(args);
        command
    }

    /// Has a worker start `command`, and waits for its answer. An error means that the command may have run.
    fn send_to_worker(&self, command: Command) -> Result<StartOutcome> {
        let worker = match self.instance.workers.take(self.plan.as_ref()) {
            Ok(worker) => worker,
            Err(error) => return Ok(StartOutcome::NotStarted(error.to_string())),
        };
        if let Err(error) = frame::write(&worker.channel, &WorkerRequest::Start(command)) {
            return Ok(StartOutcome::NotStarted(error.to_string()));
        }
        system::wait_until_readable(&worker.channel);
        match frame::read_into(&worker.channel, &mut Vec::new()) {
            Ok(WorkerEvent::Started) => Ok(StartOutcome::Started(worker)),
            Ok(WorkerEvent::Failed(cause)) => Ok(StartOutcome::NotStarted(cause)),
            // A reset means that the worker never read the request.
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => {
                Ok(StartOutcome::NotStarted(error.to_string()))
            }
            Err(error) => Err(contact_lost(error)),
            Ok(_) => Err(contact_lost(io::ErrorKind::InvalidData.into())),
        }
    }
}

fn contact_lost(error: io::Error) -> Error {
    let cause = format!("Contact with the command was lost ({error})");
    Error::new(ErrorCode::Io, cause, "Check whether it had any effect before running it again")
        .with_reason("command-lost")
}
