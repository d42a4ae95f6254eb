//! Commands that the program runs: through its `runner` option, or in an AI SDK sandbox.
//!
//! A task stands in for the keeper, so that the [`Execution`] is the same as for a command on this machine.
//! `js/given-runner.ts` is the other end.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use haft_supervisor::{Exit, Input, Report, Stream, frame};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::launch::Site;
use super::output::Archive;
use super::system::{AsyncChannel, channel_pair};
use super::{Environment, Execution, Invocation, Launch, Launched};
use haft_base::text::clip;
use haft_base::{Application, Error, Result, runtime};
use haft_fs::spelling::shown;

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum News {
    /// Whether each piece is of standard error, and its bytes in base64.
    Output(Vec<(bool, String)>),
    End {
        exit_code: Option<i32>,
        signal: Option<i32>,
    },
}

pub fn delegate(
    application: &Application,
    launch: Launch,
    invocation: Invocation,
    env: &Environment,
) -> Result<Launched> {
    launch.cancel.check()?;
    let failed = |error| Error::io(&error, "a channel for the command");
    let (output, grace) = (launch.output(invocation, Arc::new(Archive::nowhere())), launch.grace());
    let (near, far) = channel_pair().map_err(failed)?;
    let _runtime = runtime().enter();
    let far = far.set_nonblocking(true).and_then(|()| AsyncChannel::from_std(far)).map_err(failed)?;
    let execution = Execution::follow(near, output, Input::Closed, grace, drop).map_err(failed)?;

    let env: Map<_, _> =
        env.iter().chain(launch.env.iter()).map(|(name, value)| (name.to_owned(), value.into())).collect();
    let request = json!([{ "command": invocation.text, "cwd": shown(launch.cwd), "env": env }]);
    let thrown = Arc::<OnceLock<String>>::default();
    runtime().spawn(keep(application.clone(), request, far, grace, thrown.clone()));
    Ok(Launched::new(execution, invocation.text, launch.cwd, Site::Elsewhere(thrown)))
}

async fn keep(
    application: Application,
    request: Value,
    mut channel: AsyncChannel,
    grace: Duration,
    thrown: Arc<OnceLock<String>>,
) {
    let running = application.ask("runner.run", request);
    let (mut reader, mut writer) = channel.split();
    // With its input closed, a command gets no order but to end. What it says within the grace still counts.
    let stopping = async {
        let _ = reader.read(&mut [0]).await;
        drop(running);
        tokio::time::sleep(grace).await;
    };
    let ended = tokio::select! { ended = relay(&application, &mut writer) => ended, () = stopping => Ok(None) };
    match ended {
        Ok(Some(exit)) => report(&mut writer, &Report::Exited(exit)).await,
        Ok(None) => {}
        Err(message) => _ = thrown.set(clip(&message, 1_000).trim_end_matches('.').to_owned()),
    }
    report(&mut writer, &Report::Done).await;
    // Closing with an order half read would reset the channel, and lose the reports.
    let _ = reader.read_to_end(&mut Vec::new()).await;
}

async fn relay(
    application: &Application,
    writer: &mut (impl AsyncWrite + Unpin),
) -> std::result::Result<Option<Exit>, String> {
    loop {
        let news = application.ask("runner.next", json!([])).await.map_err(|failure| failure.message)?;
        match serde_json::from_value(news).map_err(|_| "it gave no exit code")? {
            News::End { exit_code, signal } => return Ok(exit_code.map(Exit::Code).or(signal.map(Exit::Signal))),
            News::Output(pieces) => {
                for (is_error, piece) in pieces {
                    let stream = if is_error { Stream::Stderr } else { Stream::Stdout };
                    report(writer, &Report::Output(stream, &STANDARD.decode(piece).unwrap_or_default())).await;
                }
            }
        }
    }
}

async fn report(writer: &mut (impl AsyncWrite + Unpin), report: &Report<'_>) {
    let _ = writer.write_all(&frame::encode(report)).await;
}
