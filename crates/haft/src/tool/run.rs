//! Starts a call. Every front end goes through [`start`], which handles the queue, aborts, progress and panics.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{Mutex, watch};
use tracing::{debug, debug_span};

use super::panic::catch_panic;
use super::result::cap_text;
use super::{CallRequest, CallResult, DynTool, RawInput, ToolError, ToolOutput};
use crate::workspace::{ProgressSender, QueueTurn, QueuedCall, Workspace, misconfigured, parse_options};
use haft_base::{
    Cancel, Error, ErrorCode, HostChannel, HostRequests, Limits, Result, run_blocking, runtime, start_runtime,
};
use haft_policy::gate::Intent;

/// The caller's handle on a call that has started. Dropping it does not abort the call.
pub struct CallHandle {
    /// Aborts the call. The result still arrives, and says how far the call came.
    pub cancel: Cancel,
    /// The call's requests to the host, if [`CallRequest::is_listening`] was set.
    pub host_requests: Option<HostRequests>,
    progress: Arc<Mutex<watch::Receiver<String>>>,
    max_text_bytes: usize,
}

impl CallHandle {
    /// A handle with no requests to the host. The call is over when the sender of `progress` is dropped.
    pub fn new(cancel: Cancel, progress: watch::Receiver<String>, max_text_bytes: usize) -> Self {
        Self { cancel, host_requests: None, progress: Arc::new(Mutex::new(progress)), max_text_bytes }
    }

    /// Waits for progress that is newer than the last that this gave. Gives `None` once the call is over.
    pub fn next_progress(&self) -> impl Future<Output = Option<String>> + use<> {
        let progress = self.progress.clone();
        let max_text_bytes = self.max_text_bytes;
        async move {
            let mut progress = progress.lock().await;
            progress.changed().await.ok()?;
            Some(cap_text(progress.borrow_and_update().clone(), max_text_bytes))
        }
    }
}

/// Queues a call, and returns without blocking.
///
/// `finish` gets the result exactly once. It runs on the thread that did the work, so it is the place to serialise a
/// large result. If the call is refused at once, it runs on this thread, before `start` returns.
pub fn start(
    workspace: &Arc<Workspace>,
    tool: Arc<dyn DynTool>,
    input: RawInput,
    request: CallRequest,
    finish: impl FnOnce(CallResult) + Send + 'static,
) -> CallHandle {
    let queued_at = Instant::now();
    let (progress_sender, progress) = watch::channel(String::new());
    let (host, host_requests) = HostChannel::connect();
    let host_requests = request.is_listening.then_some(host_requests);
    let wants_preview_hashes = request.wants_preview_hashes;
    let mut call = match accept(workspace, &*tool, &input, request, host) {
        Ok(call) => call,
        Err(error) => {
            let max_text_bytes = tool.max_text_bytes(workspace.limits());
            let outcome = Err(ToolError::new(tool.spec().name(), &error, max_text_bytes));
            log_outcome(&*tool, &outcome, queued_at, Instant::now());
            finish(CallResult { outcome, preview_hashes: None });
            return CallHandle { host_requests, ..CallHandle::new(Cancel::default(), progress, max_text_bytes) };
        }
    };
    let cancel = call.cancel.clone();
    let max_text_bytes = tool.max_text_bytes(&call.limits);
    let handle = CallHandle { host_requests, ..CallHandle::new(cancel.clone(), progress, max_text_bytes) };
    let turn = call.take_turn(tool.order(&input));
    let run_on_pool = move |queue_guard| {
        run_blocking(move |thread| {
            let started_at = Instant::now();
            let outcome = thread
                .and_then(|()| run(&*tool, &call, &progress_sender, &input))
                .map_err(|error| ToolError::new(tool.spec().name(), &error, max_text_bytes));
            log_outcome(&*tool, &outcome, queued_at, started_at);
            let preview_hashes = if wants_preview_hashes { call.previewed_hashes.lock().take() } else { None };
            // Later calls need not wait while the result is serialised.
            drop(queue_guard);
            drop(progress_sender);
            finish(CallResult { outcome, preview_hashes });
        });
    };
    match turn {
        QueueTurn::Ready(queue_guard) => run_on_pool(queue_guard),
        QueueTurn::Waiting(turn) => {
            runtime().spawn(async move {
                // An aborted call leaves the queue. `run` then sees the abort, and does no work.
                let queue_guard = tokio::select! {
                    queue_guard = turn => queue_guard,
                    () = cancel.cancelled() => None,
                };
                run_on_pool(queue_guard);
            });
        }
    }
    handle
}

/// What the gate is told about a call, or the call's error if its input is wrong. It may block.
pub fn intent(
    workspace: &Workspace,
    tool: &dyn DynTool,
    input: &RawInput,
    request: CallRequest,
) -> std::result::Result<Intent, ToolError> {
    // Wrong limits are reported when the call itself is made.
    let limits = request.limits.and_then(|limits| parse_options::<Limits>("limits.", limits).ok());
    let limits = limits.as_ref().unwrap_or(workspace.limits());
    input
        .ensure_size(limits)
        .and_then(|()| catch_panic(|| tool.intent(workspace, input)))
        .map_err(|error| ToolError::new(tool.spec().name(), &error, tool.max_text_bytes(limits)))
}

/// Makes the checks that need no disk, and registers the call with its workspace. It never blocks.
fn accept(
    workspace: &Arc<Workspace>,
    tool: &dyn DynTool,
    input: &RawInput,
    request: CallRequest,
    host: HostChannel,
) -> Result<QueuedCall> {
    if let Some(refusal) = request.refusal {
        return Err(refusal.into());
    }
    if let Some(message) = request.settings_error {
        return Err(misconfigured(&message));
    }
    start_runtime()?;
    if request.is_preview && !tool.properties().has_preview {
        let cause = "Only the tools that change files have a preview";
        return Err(Error::new(ErrorCode::Unsupported, cause, "Call it instead"));
    }
    let limits = match request.limits {
        Some(limits) => Some(parse_options("limits.", limits).map_err(|why| misconfigured(&why))?),
        None => None,
    };
    let workspace = match request.sandbox {
        Some(sandbox) => workspace.for_sandbox(sandbox),
        None => workspace.clone(),
    };
    let mut call = workspace.queue_call(request.cwd.as_deref(), limits, request.sub_agent, host)?;
    call.env = request.env;
    call.approved_hashes = request.preview_hashes;
    call.is_preview = request.is_preview;
    if request.is_aborted {
        call.cancel.cancel();
    }
    input.ensure_size(&call.limits)?;
    Ok(call)
}

/// Does the work of a call, on a pool thread. The error is in the model's names.
fn run(tool: &dyn DynTool, call: &QueuedCall, progress: &ProgressSender, input: &RawInput) -> Result<ToolOutput> {
    let _span = debug_span!("call", tool = tool.spec().own_name).entered();
    let rewriter = tool.spec().rewriter(&call.workspace);
    // The tool rewrites its own errors. Those of opening the folder, and panics, are rewritten here.
    let opened = catch_panic(|| Ok(tool.run(&call.open(progress, rewriter)?, input)));
    opened.map_err(|error| rewriter.rewrite_error(error))?
}

/// The text of a result is never logged: it can quote a file or a command's output.
fn log_outcome(
    tool: &dyn DynTool,
    outcome: &std::result::Result<ToolOutput, ToolError>,
    queued_at: Instant,
    started_at: Instant,
) {
    let error = outcome.as_ref().err();
    debug!(
        tool = tool.spec().own_name,
        status = if error.is_none() { "ok" } else { "error" },
        code = error.map(|error| tracing::field::display(error.code)),
        reason = error.and_then(|error| error.reason.as_deref()),
        queue = ?started_at.duration_since(queued_at),
        work = ?started_at.elapsed(),
        "call ended"
    );
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use serde::Deserialize;
    use serde_json::{Map, json};

    use super::*;
    use crate::tool::{NoOptions, Output, RegistryEntry, Tool};
    use crate::workspace::{CallOrder, ToolContext, WorkspaceOptions, WorkspaceSetup};

    struct Probe;

    #[derive(Deserialize, schemars::JsonSchema)]
    struct Input {
        action: String,
    }

    impl Tool for Probe {
        const NAME: &'static str = "probe";
        const LABEL: &'static str = "Probe";
        const ORDER: CallOrder = CallOrder::Changes;
        type Input = Input;
        type Data = ();
        type Options = NoOptions;

        fn description(_: &NoOptions, _: &Workspace) -> String {
            String::new()
        }

        fn activity(input: &Input) -> String {
            input.action.clone()
        }

        fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<()>> {
            match input.action.as_str() {
                "panic" => panic!("out of cheese"),
                "flood" => Ok(Output::new("🧀".repeat(100_000), ())),
                _ => {
                    context.progress("waiting".into());
                    runtime().block_on(context.cancel.cancelled());
                    Err(context.cancel.check().unwrap_err())
                }
            }
        }
    }

    struct StartedProbe {
        handle: CallHandle,
        result: mpsc::Receiver<CallResult>,
    }

    impl StartedProbe {
        fn new(workspace: &Arc<Workspace>, action: &str) -> Self {
            let tool = RegistryEntry::of::<Probe>().configure(Map::new()).unwrap();
            let (sender, result) = mpsc::channel();
            let input = RawInput::from(&json!({ "action": action }));
            let handle =
                start(workspace, tool, input, CallRequest::default(), move |result| sender.send(result).unwrap());
            Self { handle, result }
        }

        fn outcome(&self) -> std::result::Result<ToolOutput, ToolError> {
            self.result.recv().unwrap().outcome
        }
    }

    fn workspace() -> Arc<Workspace> {
        Arc::new(Workspace::new(WorkspaceOptions::default(), WorkspaceSetup::default()).unwrap())
    }

    #[test]
    fn a_panic_is_an_internal_error_and_frees_the_queue() {
        let workspace = workspace();
        let first = StartedProbe::new(&workspace, "panic");
        let second = StartedProbe::new(&workspace, "flood");
        let error = first.outcome().unwrap_err();
        assert_eq!(error.code, ErrorCode::Internal);
        assert!(error.text.contains("out of cheese"));
        assert!(second.outcome().is_ok());
    }

    #[test]
    fn text_past_the_cap_is_cut_between_characters_and_says_so() {
        let text = StartedProbe::new(&workspace(), "flood").outcome().unwrap().text;
        assert!((49_900..=50_000).contains(&text.len()));
        assert!(text.ends_with("🧀\n[Cut off at the size limit. Ask for less at a time.]"));
    }

    #[test]
    fn a_queued_call_can_be_aborted_and_closing_aborts_the_running_one() {
        let workspace = workspace();
        let running = StartedProbe::new(&workspace, "wait");
        assert_eq!(runtime().block_on(running.handle.next_progress()).as_deref(), Some("waiting"));
        let queued = StartedProbe::new(&workspace, "flood");
        queued.handle.cancel.cancel();
        assert_eq!(queued.outcome().unwrap_err().code, ErrorCode::Aborted);
        runtime().block_on(workspace.close());
        assert_eq!(running.outcome().unwrap_err().code, ErrorCode::Aborted);
        assert_eq!(runtime().block_on(running.handle.next_progress()), None);
    }
}
