//! Sends one call's requests to a back end in the host program. No request waits for ever.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{SharedBytes, StoreError, StoreResult, single_result};
use haft_base::text::clip;
use haft_base::{Cancel, Error, ErrorCode, HostChannel, HostFailure, Limits, runtime};

/// Requests that are under way at once.
const MAX_CONCURRENT_REQUESTS: usize = 32;
/// After this many have gone unanswered, putting files back is given up.
const MAX_UNANSWERED: usize = 3;

/// One call's client for a back end in the host program.
///
/// After a request has gone unanswered, later ones fail at once. The exception is a call that has begun to change
/// files: it gets a few short tries to put them back.
pub struct HostClient {
    host: HostChannel,
    cancel: Cancel,
    timeout: Duration,
    /// The least time that a change may still take after an abort.
    abort_grace: Duration,
    state: Mutex<RequestHistory>,
}

#[derive(Default)]
struct RequestHistory {
    /// Why the first unanswered request was given up.
    first_timeout: Option<Error>,
    unanswered: usize,
    /// Something may have been changed, so an abort must leave time to finish or to put it back.
    is_changing: bool,
    slowest_batch: Duration,
}

struct WaitLimits {
    total: Duration,
    after_abort: Duration,
}

impl HostClient {
    /// A client that sends requests through `host` until `cancel` fires.
    pub fn new(host: HostChannel, cancel: Cancel, limits: &Limits) -> Self {
        let timeout = Duration::from_millis(limits.back_end_timeout);
        let abort_grace = Duration::from_millis(limits.kill_grace);
        Self { host, cancel, timeout, abort_grace, state: Mutex::default() }
    }

    /// The error of a request that went unanswered, if the call has changed nothing. The call may have taken that
    /// failure for a missing file, so it must return this error in place of its result.
    pub fn unanswered_read(&self) -> Option<Error> {
        let state = self.state.lock();
        if state.is_changing { None } else { state.first_timeout.clone() }
    }

    pub(super) fn request<T: DeserializeOwned>(&self, name: &'static str, args: Value) -> StoreResult<T> {
        single_result(self.request_each(name, &[args]))
    }

    /// Like [`Self::request`], for a request that changes a file.
    pub(super) fn request_change<T: DeserializeOwned>(&self, name: &'static str, args: Value) -> StoreResult<T> {
        let mut state = self.state.lock();
        state.is_changing |= state.first_timeout.is_none();
        drop(state);
        self.request(name, args)
    }

    pub(super) fn request_each<T: DeserializeOwned>(
        &self,
        name: &'static str,
        argument_lists: &[Value],
    ) -> Vec<StoreResult<T>> {
        let parse_reply = |answer: Value| {
            serde_json::from_value(answer).map_err(|error| {
                StoreError::with_message(ErrorKind::InvalidData, format!("{name} gave a wrong answer: {error}"))
            })
        };
        argument_lists
            .chunks(MAX_CONCURRENT_REQUESTS)
            .flat_map(|batch| self.request_batch(name, batch))
            .map(|answer| parse_reply(answer?))
            .collect()
    }

    fn request_batch(&self, name: &'static str, batch: &[Value]) -> Vec<StoreResult<Value>> {
        let limits = match self.wait_limits() {
            Ok(limits) => limits,
            Err(error) => return vec![Err(error); batch.len()],
        };
        let start = Instant::now();
        let requests: Vec<_> = batch.iter().map(|args| self.host.ask(name, args.clone())).collect();
        let mut answers = Vec::new();
        runtime().block_on(async {
            let answering = async {
                for request in requests {
                    answers.push(request.await.map_err(|failure| store_error_from_host(name, &failure)));
                }
            };
            let aborted = async {
                self.cancel.cancelled().await;
                tokio::time::sleep(limits.after_abort).await;
            };
            tokio::select! { _ = tokio::time::timeout(limits.total, answering) => {}, () = aborted => {} }
        });
        let mut state = self.state.lock();
        if answers.len() == batch.len() {
            state.slowest_batch = state.slowest_batch.max(start.elapsed());
            return answers;
        }
        let error = self.unanswered_error(name, limits.total, &state);
        tracing::warn!(request = name, code = %error.code, is_changing = state.is_changing, "the host did not answer");
        state.unanswered += 1;
        state.first_timeout.get_or_insert_with(|| error.clone());
        answers.resize(batch.len(), Err(StoreError::from_error(ErrorKind::TimedOut, error)));
        answers
    }

    /// How long the next batch may take. Fails if no more requests are to be sent.
    fn wait_limits(&self) -> StoreResult<WaitLimits> {
        let state = self.state.lock();
        let abort_grace = self.abort_grace.max(state.slowest_batch * 10).min(self.timeout);
        match &state.first_timeout {
            None if state.is_changing => Ok(WaitLimits { total: self.timeout, after_abort: abort_grace }),
            None => Ok(WaitLimits { total: self.timeout, after_abort: Duration::ZERO }),
            Some(_) if state.is_changing && state.unanswered < MAX_UNANSWERED => {
                Ok(WaitLimits { total: abort_grace, after_abort: abort_grace })
            }
            Some(error) => Err(StoreError::from_error(ErrorKind::TimedOut, error.clone())),
        }
    }

    fn unanswered_error(&self, name: &str, timeout: Duration, state: &RequestHistory) -> Error {
        let next = if state.is_changing {
            "The change may yet be made: check with `read`, and tell the user"
        } else {
            "Try again, and tell the user if it keeps failing"
        };
        if self.cancel.is_cancelled() {
            let cause = format!("The call was aborted while it waited for the application's {name}");
            return Error::new(ErrorCode::Aborted, cause, next);
        }
        let cause = format!("The application's {name} did not answer in {} ms", timeout.as_millis());
        Error::new(ErrorCode::Timeout, cause, next).with_reason("back-end-timeout")
    }
}

fn store_error_from_host(name: &str, HostFailure { message, code }: &HostFailure) -> StoreError {
    // Besides Node's codes, those of VS Code, S3 and `sandboxSession()`.
    let kind = match code.as_deref().or(message.split([':', ' ', ',']).next()).unwrap_or_default() {
        "ENOENT" | "FileNotFound" | "NoSuchKey" | "NotFound" => ErrorKind::NotFound,
        "ENOTDIR" | "FileNotADirectory" => ErrorKind::NotADirectory,
        "EISDIR" | "FileIsADirectory" => ErrorKind::IsADirectory,
        "EEXIST" | "FileExists" => ErrorKind::AlreadyExists,
        "EACCES" | "EPERM" | "NoPermissions" | "AccessDenied" | "denied" => ErrorKind::PermissionDenied,
        "EROFS" => ErrorKind::ReadOnlyFilesystem,
        "EFBIG" => return StoreError::new(ErrorKind::FileTooLarge, ErrorCode::TooLarge, clip(message, 1_000)),
        "ENOSPC" => ErrorKind::StorageFull,
        "ENAMETOOLONG" => ErrorKind::InvalidFilename,
        _ => ErrorKind::Other,
    };
    StoreError::with_message(
        kind,
        format!("the application's {name} failed: {}", clip(message, 1_000).trim_end_matches('.')),
    )
}

pub(super) fn encode_base64(bytes: &[u8]) -> Value {
    STANDARD.encode(bytes).into()
}

/// A file that came as base64, or as `null` if it is missing.
pub(super) fn decode_base64(answer: Option<String>) -> StoreResult<SharedBytes> {
    let bytes = STANDARD.decode(answer.ok_or(ErrorKind::NotFound)?);
    Ok(bytes.map_err(|_| ErrorKind::InvalidData)?.into())
}
