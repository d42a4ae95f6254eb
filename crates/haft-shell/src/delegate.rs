//! Commands that the application runs: through its `runner` option, or in an AI SDK sandbox.
//!
//! A task plays the part of the worker, so that the [`Execution`] is the same as for a command on this machine.
//! `js/backends/custom-runner.ts` is the other end.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use haft_base::text::clip;
use haft_base::{Error, HostChannel, Result, runtime};
use haft_fs::spelling::shown;
use haft_supervisor::{Exit, Input, Stream, WorkerEvent, frame};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tracing::debug;

use crate::launch::Executor;
use crate::output::OutputFolder;
use crate::system::{AsyncChannel, channel_pair};
use crate::{Environment, Execution, Invocation, LaunchContext, StartedCommand};

const MAX_ERROR_BYTES: usize = 1_000;

/// The application's answer to `runner.next`.
#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum RunnerUpdate {
    /// For each chunk: whether it is standard error, and its bytes in base64.
    Output(Vec<(bool, String)>),
    End {
        exit_code: Option<i32>,
        signal: Option<i32>,
    },
}

/// Has the application run a command. Haft does not confine it, and it takes no input.
///
/// The command gets the variables of `env`, and on top of them those of `context`.
pub fn start_delegated(
    host: &HostChannel,
    context: LaunchContext,
    invocation: Invocation,
    env: &Environment,
) -> Result<StartedCommand> {
    context.cancel.check()?;
    let channel_error = |error| Error::io(&error, "a channel for the command");
    let output = context.new_output(invocation, Arc::new(OutputFolder::disabled()));
    let grace = context.kill_grace();
    let (host_end, worker_end) = channel_pair().map_err(channel_error)?;
    let _runtime = runtime().enter();
    worker_end.set_nonblocking(true).map_err(channel_error)?;
    let worker_end = AsyncChannel::from_std(worker_end).map_err(channel_error)?;
    let execution = Execution::attach(host_end, output, Input::Closed, grace, |_| {}).map_err(channel_error)?;
    debug!(command = execution.id(), "handed a command to the application's runner");

    let env: Map<_, _> =
        env.iter().chain(context.env.iter()).map(|(name, value)| (name.to_owned(), value.into())).collect();
    let request = json!([{ "command": invocation.text, "cwd": shown(context.cwd), "env": env }]);
    let error = Arc::<OnceLock<String>>::default();
    runtime().spawn(act_as_worker(host.clone(), request, worker_end, grace, error.clone()));
    Ok(StartedCommand::new(execution, invocation.text, context.cwd, Executor::Application { error }))
}

async fn act_as_worker(
    host: HostChannel,
    request: Value,
    mut channel: AsyncChannel,
    grace: Duration,
    error: Arc<OnceLock<String>>,
) {
    let running = host.ask("runner.run", request);
    let (mut reader, mut writer) = channel.split();
    let stopped = async {
        // The command has no input, so any request means that it must end. So does a closed or broken channel.
        let _ = reader.read(&mut [0]).await;
        // This aborts the runner. What the command prints within the grace still counts.
        drop(running);
        tokio::time::sleep(grace).await;
    };
    let outcome = tokio::select! {
        outcome = relay_output(&host, &mut writer) => outcome,
        () = stopped => Ok(None),
    };
    match outcome {
        Ok(Some(exit)) => send_event(&mut writer, &WorkerEvent::Exited(exit)).await,
        Ok(None) => {}
        Err(message) => {
            debug!("the application's runner failed");
            error.get_or_init(|| clip(&message, MAX_ERROR_BYTES).trim_end_matches('.').to_owned());
        }
    }
    send_event(&mut writer, &WorkerEvent::Done).await;
    // Closing with a request half read would reset the channel, and lose the events.
    if let Err(error) = reader.read_to_end(&mut Vec::new()).await {
        debug!(%error, "could not drain the channel of a delegated command");
    }
}

/// Passes the command's output on until it ends. The error is the message of what the runner threw.
async fn relay_output(
    host: &HostChannel,
    writer: &mut (impl AsyncWrite + Unpin),
) -> std::result::Result<Option<Exit>, String> {
    loop {
        let update = host.ask("runner.next", json!([])).await.map_err(|failure| failure.message)?;
        let chunks = match serde_json::from_value(update).map_err(|_| "it gave no exit code")? {
            RunnerUpdate::End { exit_code, signal } => {
                return Ok(exit_code.map(Exit::Code).or(signal.map(Exit::Signal)));
            }
            RunnerUpdate::Output(chunks) => chunks,
        };
        for (is_stderr, encoded) in chunks {
            let stream = if is_stderr { Stream::Stderr } else { Stream::Stdout };
            let bytes = STANDARD.decode(encoded).unwrap_or_else(|_| {
                debug!("dropped a chunk of a delegated command's output that is not base64");
                Vec::new()
            });
            send_event(writer, &WorkerEvent::Output(stream, &bytes)).await;
        }
    }
}

async fn send_event(writer: &mut (impl AsyncWrite + Unpin), event: &WorkerEvent<'_>) {
    if let Err(error) = writer.write_all(&frame::encode(event)).await {
        debug!(%error, "could not pass on an event of a delegated command");
    }
}
