//! The one door into a tool's work, where order, abort, progress and panics are handled.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, watch};

use super::result::within;
use super::{Configured, RawInput, render_error};
use crate::workspace::{Admission, Basis, Progress, Turn, Workspace, misconfigured, parse_options};
use haft_base::{
    Application, Cancel, Error, ErrorCode, Limits, Questions, Result, byte_size, run_blocking, runtime, start_runtime,
};
use haft_shell::Environment;

/// What a call brings besides its input.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub cwd: Option<String>,
    pub limits: Option<Map<String, Value>>,
    /// What an `env` function gave.
    pub env: Environment,
    pub is_aborted: bool,
    /// Work out the result, and change nothing.
    pub is_preview: bool,
    /// Add to a preview's result the `basis` on which it rests.
    pub wants_basis: bool,
    /// Refuse the change unless its files are as they were in that preview.
    pub basis: Option<Basis>,
    /// The sub-agent that makes the call, and has a read state of its own.
    pub reader: Option<String>,
    /// The AI SDK sandbox to work in.
    pub sandbox: Option<u64>,
    /// Whether the caller will answer [`Running::questions`].
    pub is_listening: bool,
    /// The JavaScript side found that the call cannot be made.
    pub refusal: Option<Error>,
    /// What an option that is a function threw.
    pub mistake: Option<String>,
}

/// The caller's hold on a call.
pub struct Running {
    pub cancel: Cancel,
    pub questions: Option<Questions>,
    progress: Arc<Mutex<watch::Receiver<String>>>,
    cap: usize,
}

impl Running {
    /// For a call that runs elsewhere. It is over when the sender of `progress` is dropped.
    pub fn elsewhere(cancel: Cancel, progress: watch::Receiver<String>, cap: usize) -> Self {
        Self { cancel, questions: None, progress: Arc::new(Mutex::new(progress)), cap }
    }

    /// Progress that is newer than the last that this gave, or `None` once the call is over.
    pub fn next_progress(&self) -> impl Future<Output = Option<String>> + use<> {
        let (progress, cap) = (self.progress.clone(), self.cap);
        async move {
            let mut progress = progress.lock().await;
            progress.changed().await.ok()?;
            Some(within(progress.borrow_and_update().clone(), cap))
        }
    }
}

/// Returns at once. `finish` gets the result as JSON exactly once, on any thread.
pub fn start(
    workspace: &Arc<Workspace>,
    tool: Arc<dyn Configured>,
    input: RawInput,
    request: Request,
    finish: impl FnOnce(String) + Send + 'static,
) -> Running {
    let (sender, progress) = watch::channel(String::new());
    let progress = Arc::new(Mutex::new(progress));
    let (application, questions) = Application::connect();
    let (questions, wants_basis) = (request.is_listening.then_some(questions), request.wants_basis);
    let mut admission = match admit(workspace, &*tool, &input, request, application) {
        Ok(admission) => admission,
        Err(error) => {
            let cap = tool.max_text_bytes(workspace.limits());
            finish(render_error(tool.face().name(), &error, cap));
            return Running { cancel: Cancel::default(), questions, progress, cap };
        }
    };
    let cancel = admission.cancel.clone();
    let running = Running { cancel: cancel.clone(), questions, progress, cap: tool.max_text_bytes(&admission.limits) };
    let turn = admission.take_turn(tool.order(&input));
    let work = move |hold| {
        run_blocking(move |thread| {
            let mut result = match thread {
                Ok(()) => run(&*tool, &admission, &sender, &input),
                Err(error) => render_error(tool.face().name(), &error, tool.max_text_bytes(&admission.limits)),
            };
            if wants_basis {
                result = format!("{{\"basis\":{},{}", json!(admission.found.lock().take()), &result[1..]);
            }
            drop((hold, sender));
            finish(result);
        });
    };
    match turn {
        Turn::Now(hold) => work(hold),
        // An aborted call leaves the queue, and `run` then words its result.
        Turn::Later(turn) => drop(runtime().spawn(async move {
            work(tokio::select! { hold = turn => hold, () = cancel.cancelled() => None });
        })),
    }
    running
}

/// What the gate is told of a call, as JSON; or the error result, if its input is wrong. It may block.
pub fn intent(workspace: &Workspace, tool: &dyn Configured, input: &RawInput, request: Request) -> String {
    let limits = request.limits.and_then(|limits| parse_options::<Limits>("limits.", limits).ok());
    let limits = limits.as_ref().unwrap_or(workspace.limits());
    match ensure_size(input, limits).and_then(|()| guarded(|| tool.intent(workspace, input))) {
        Ok(intent) => json!(intent).to_string(),
        Err(error) => render_error(tool.face().name(), &error, tool.max_text_bytes(limits)),
    }
}

fn admit(
    workspace: &Arc<Workspace>,
    tool: &dyn Configured,
    input: &RawInput,
    request: Request,
    application: Application,
) -> Result<Admission> {
    if let Some(refusal) = request.refusal.or(request.mistake.as_deref().map(misconfigured)) {
        return Err(refusal);
    }
    start_runtime()?;
    if request.is_preview && !tool.has_preview() {
        return Err(Error::new(
            ErrorCode::Unsupported,
            "Only the tools that change files have a preview",
            "Call it instead",
        ));
    }
    let limits =
        request.limits.map(|limits| parse_options("limits.", limits)).transpose().map_err(|why| misconfigured(&why))?;
    let workspace = request.sandbox.map_or_else(|| workspace.clone(), |sandbox| workspace.inside(sandbox));
    let mut admission = workspace.admit(request.cwd.as_deref(), limits, request.reader, application)?;
    admission.env = request.env;
    admission.basis = request.basis;
    admission.is_preview = request.is_preview;
    if request.is_aborted {
        admission.cancel.cancel();
    }
    ensure_size(input, &admission.limits).map(|()| admission)
}

pub fn ensure_size(input: &RawInput, limits: &Limits) -> Result<()> {
    if input.size() > limits.max_input_bytes {
        let cause = format!("The input is over {}", byte_size(limits.max_input_bytes as u64));
        return Err(Error::new(ErrorCode::TooLarge, cause, "Send less at a time"));
    }
    Ok(())
}

fn run(tool: &dyn Configured, admission: &Admission, progress: &Progress, input: &RawInput) -> String {
    let voice = tool.face().voice(&admission.workspace);
    guarded(|| Ok(tool.run(&admission.open(progress, voice)?, input)))
        .unwrap_or_else(|error| render_error(voice.name(), &voice.error(error), tool.max_text_bytes(&admission.limits)))
}

fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let cause = format!("The tool failed through a fault of its own: {}", message.unwrap_or("no message"));
        Err(Error::new(ErrorCode::Internal, cause, "Try another way, and tell the user"))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::tool::{Entry, NoOptions, Output, Tool};
    use crate::workspace::{Call, Order, Origin, WorkspaceOptions};

    struct Probe;

    #[derive(Deserialize, schemars::JsonSchema)]
    struct Input {
        action: String,
    }

    impl Tool for Probe {
        const NAME: &'static str = "probe";
        const LABEL: &'static str = "Probe";
        const ORDER: Order = Order::Changes;
        type Input = Input;
        type Data = ();
        type Options = NoOptions;

        fn description(_: &NoOptions, _: &Workspace) -> String {
            String::new()
        }

        fn activity(input: &Input) -> String {
            input.action.clone()
        }

        fn run(call: &Call<'_>, _: &NoOptions, input: Input) -> Result<Output<()>> {
            match input.action.as_str() {
                "panic" => panic!("out of cheese"),
                "flood" => Ok(Output::new("🧀".repeat(100_000), ())),
                _ => {
                    call.progress("waiting".into());
                    runtime().block_on(call.cancel.cancelled());
                    Err(call.cancel.check().unwrap_err())
                }
            }
        }
    }

    fn workspace() -> Arc<Workspace> {
        Arc::new(Workspace::new(WorkspaceOptions::default(), Origin::default()).unwrap())
    }

    fn begin(workspace: &Arc<Workspace>, action: &str) -> (Running, impl FnOnce() -> Value + use<>) {
        let tool = (Entry::of::<Probe>().configure)(Map::new()).unwrap();
        let (sender, receiver) = mpsc::channel();
        let input = serde_json::json!({ "action": action }).to_string();
        let running = start(workspace, tool, input.into(), Request::default(), move |json| sender.send(json).unwrap());
        (running, move || serde_json::from_str(&receiver.recv().unwrap()).unwrap())
    }

    #[test]
    fn a_panic_is_an_internal_error_and_frees_the_queue() {
        let workspace = workspace();
        let (first, second) = (begin(&workspace, "panic").1, begin(&workspace, "flood").1);
        let result = first();
        assert_eq!(result["code"], "internal");
        assert!(result["text"].as_str().unwrap().contains("out of cheese"));
        assert_eq!(second()["status"], "ok");
    }

    #[test]
    fn text_past_the_cap_is_cut_between_characters_and_says_so() {
        let result = begin(&workspace(), "flood").1();
        let text = result["text"].as_str().unwrap();
        assert!((49_900..=50_000).contains(&text.len()));
        assert!(text.ends_with("🧀\n[Cut off at the size limit. Ask for less at a time.]"));
    }

    #[test]
    fn a_queued_call_can_be_aborted_and_closing_aborts_the_running_one() {
        let workspace = workspace();
        let (running, running_result) = begin(&workspace, "wait");
        assert_eq!(runtime().block_on(running.next_progress()).as_deref(), Some("waiting"));
        let (queued, queued_result) = begin(&workspace, "flood");
        queued.cancel.cancel();
        assert_eq!(queued_result()["code"], "aborted");
        runtime().block_on(workspace.close());
        assert_eq!(running_result()["code"], "aborted");
        assert_eq!(runtime().block_on(running.next_progress()), None);
    }
}
