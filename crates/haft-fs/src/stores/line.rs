//! One call's requests to a back end in JavaScript, none of which waits for ever.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Bytes, Fault, Outcome, only};
use haft_base::text::clip;
use haft_base::{Application, Cancel, Error, ErrorCode, Failure, Limits, runtime};

/// Requests that are under way at once.
const AT_ONCE: usize = 32;
/// After this many have gone unanswered, putting files back is given up.
const MAX_UNANSWERED: usize = 3;

pub struct Line {
    application: Application,
    cancel: Cancel,
    timeout: Duration,
    grace: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Why the first unanswered request was given up.
    silence: Option<Error>,
    unanswered: usize,
    /// Something may have been changed, so an abort must leave time to finish or to put it back.
    is_changing: bool,
    slowest: Duration,
}

impl Line {
    pub fn new(application: Application, cancel: Cancel, limits: &Limits) -> Self {
        let [timeout, grace] = [limits.back_end_timeout, limits.kill_grace].map(Duration::from_millis);
        Self { application, cancel, timeout, grace, state: Mutex::default() }
    }

    /// Set if a call that changed nothing went without an answer. Whatever it made of that cannot be trusted.
    pub fn silence(&self) -> Option<Error> {
        let state = self.state.lock();
        state.silence.clone().filter(|_| !state.is_changing)
    }

    pub(super) fn ask<T: DeserializeOwned>(&self, name: &'static str, args: Value) -> Outcome<T> {
        only(self.ask_each(name, &[args]))
    }

    pub(super) fn change<T: DeserializeOwned>(&self, name: &'static str, args: Value) -> Outcome<T> {
        let mut state = self.state.lock();
        state.is_changing |= state.silence.is_none();
        drop(state);
        self.ask(name, args)
    }

    pub(super) fn ask_each<T: DeserializeOwned>(&self, name: &'static str, all: &[Value]) -> Vec<Outcome<T>> {
        let typed = |answer: Value| {
            serde_json::from_value(answer)
                .map_err(|error| Fault::saying(ErrorKind::InvalidData, format!("{name} gave a wrong answer: {error}")))
        };
        all.chunks(AT_ONCE).flat_map(|wave| self.ask_at_once(name, wave)).map(|answer| typed(answer?)).collect()
    }

    fn ask_at_once(&self, name: &'static str, wave: &[Value]) -> Vec<Outcome<Value>> {
        let (timeout, grace) = match self.patience() {
            Ok(patience) => patience,
            Err(fault) => return vec![Err(fault); wave.len()],
        };
        let start = Instant::now();
        let questions: Vec<_> = wave.iter().map(|args| self.application.ask(name, args.clone())).collect();
        let mut answers = Vec::new();
        runtime().block_on(async {
            let answering = async {
                for question in questions {
                    answers.push(question.await.map_err(|failure| fault_of(name, &failure)));
                }
            };
            let aborted = async {
                self.cancel.cancelled().await;
                tokio::time::sleep(grace).await;
            };
            tokio::select! { _ = tokio::time::timeout(timeout, answering) => {}, () = aborted => {} }
        });
        let mut state = self.state.lock();
        if answers.len() == wave.len() {
            state.slowest = state.slowest.max(start.elapsed());
            return answers;
        }
        let error = self.unanswered(name, timeout, state.is_changing);
        state.unanswered += 1;
        state.silence.get_or_insert_with(|| error.clone());
        answers.resize(wave.len(), Err(Fault::worded(ErrorKind::TimedOut, error)));
        answers
    }

    /// How long to wait in all, and how long after an abort.
    fn patience(&self) -> Outcome<(Duration, Duration)> {
        let state = self.state.lock();
        let grace = self.grace.max(state.slowest * 10).min(self.timeout);
        match &state.silence {
            None if state.is_changing => Ok((self.timeout, grace)),
            None => Ok((self.timeout, Duration::ZERO)),
            Some(_) if state.is_changing && state.unanswered < MAX_UNANSWERED => Ok((grace, grace)),
            Some(error) => Err(Fault::worded(ErrorKind::TimedOut, error.clone())),
        }
    }

    fn unanswered(&self, name: &str, timeout: Duration, is_changing: bool) -> Error {
        let (code, cause) = match self.cancel.is_cancelled() {
            true => (ErrorCode::Aborted, format!("The call was aborted while it waited for the application's {name}")),
            false => {
                (ErrorCode::Timeout, format!("The application's {name} did not answer in {} ms", timeout.as_millis()))
            }
        };
        let next = match is_changing {
            true => "The change may yet be made: check with `read`, and tell the user",
            false => "Try again, and tell the user if it keeps failing",
        };
        Error::new(code, cause, next)
    }
}

fn fault_of(name: &str, Failure { message, code }: &Failure) -> Fault {
    // Besides Node's codes, those of VS Code, S3 and `sandboxSession()`.
    let kind = match code.as_deref().or(message.split([':', ' ', ',']).next()).unwrap_or_default() {
        "ENOENT" | "FileNotFound" | "NoSuchKey" | "NotFound" => ErrorKind::NotFound,
        "ENOTDIR" | "FileNotADirectory" => ErrorKind::NotADirectory,
        "EISDIR" | "FileIsADirectory" => ErrorKind::IsADirectory,
        "EEXIST" | "FileExists" => ErrorKind::AlreadyExists,
        "EACCES" | "EPERM" | "NoPermissions" | "AccessDenied" | "denied" => ErrorKind::PermissionDenied,
        "EROFS" => ErrorKind::ReadOnlyFilesystem,
        "EFBIG" => return Fault::new(ErrorKind::FileTooLarge, ErrorCode::TooLarge, clip(message, 1_000)),
        "ENOSPC" => ErrorKind::StorageFull,
        "ENAMETOOLONG" => ErrorKind::InvalidFilename,
        _ => ErrorKind::Other,
    };
    Fault::saying(kind, format!("the application's {name} failed: {}", clip(message, 1_000).trim_end_matches('.')))
}

pub(super) fn encoded(bytes: &[u8]) -> Value {
    STANDARD.encode(bytes).into()
}

/// A file that came as base64, or as `null` if it is missing.
pub(super) fn decoded(answer: Option<String>) -> Outcome<Bytes> {
    let bytes = STANDARD.decode(answer.ok_or(ErrorKind::NotFound)?);
    Ok(bytes.map_err(|_| ErrorKind::InvalidData)?.into())
}
