//! The results of calls, and the cap on their text.
//!
//! A result stays typed until a front end asks for its JSON. The tool's data is then serialised straight into that
//! text, with no tree of values in between.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;
use serde_json::Value;
use tracing::debug;

use super::Tool;
use super::panic::{catch_panic, internal_error};
use crate::workspace::FileHashes;
use haft_base::text::clip;
use haft_base::{Error, ErrorCode};
use haft_media::Media;

/// What [`Tool::run`] returns.
pub struct Output<Data> {
    /// For the model.
    pub text: String,
    /// For the program.
    pub data: Data,
    /// Images or files for the model.
    pub media: Vec<Media>,
}

impl<Data> Output<Data> {
    /// An output with no media.
    pub fn new(text: String, data: Data) -> Self {
        Self { text, data, media: Vec::new() }
    }
}

/// A successful call of any tool.
pub struct ToolOutput {
    /// For the model. It is within the tool's cap.
    pub text: String,
    /// Images or files for the model.
    pub media: Vec<Media>,
    /// What [`Tool::has_work_failed`] says of this call.
    pub has_work_failed: bool,
    /// What [`Tool::running_job`] says of this call.
    pub running_job: Option<String>,
    tool: &'static str,
    data: Box<dyn DynData>,
}

impl ToolOutput {
    pub(super) fn new<T: Tool>(Output { text, data, media }: Output<T::Data>, max_text_bytes: usize) -> Self {
        Self {
            text: cap_text(text, max_text_bytes),
            media,
            has_work_failed: T::has_work_failed(&data),
            running_job: T::running_job(&data).map(str::to_owned),
            tool: T::NAME,
            data: Box::new(data),
        }
    }

    /// A copy of the data for the program, in the shape that the tool's reference page gives.
    pub fn data(&self) -> serde_json::Result<Value> {
        self.data.to_value()
    }
}

impl fmt::Debug for ToolOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ToolOutput").field("tool", &self.tool).field("text", &self.text).finish_non_exhaustive()
    }
}

/// A failed call. It serialises to a whole error result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "status", rename = "error")]
pub struct ToolError {
    /// For the model: `Error [tool:code]: Cause. Next step.`, and perhaps more lines.
    pub text: String,
    /// The kind of failure.
    pub code: ErrorCode,
    /// A stable word that is finer than `code`, such as the rule that refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cow<'static, str>>,
    /// What went wrong, without the advice that is meant for a model.
    #[serde(skip)]
    pub cause: String,
}

impl ToolError {
    /// Words `error` for a model that knows the tool as `tool_name`.
    pub fn new(tool_name: &str, error: &Error, max_text_bytes: usize) -> Self {
        // However long the cause is, the next step must still fit.
        let mut cause = clip(&error.cause, max_text_bytes / 2).to_owned();
        if cause.len() < error.cause.len() {
            cause.push('…');
        }
        let mut text = format!("Error [{tool_name}:{}]: {cause}. {}.", error.code, error.next);
        if !error.detail.is_empty() {
            text.push('\n');
            text.push_str(&error.detail);
        }
        Self { text: cap_text(text, max_text_bytes), code: error.code, reason: error.reason.clone(), cause }
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl std::error::Error for ToolError {}

/// All that a finished call gives its caller.
#[derive(Debug)]
pub struct CallResult {
    /// Whether the call succeeded, and what it gave.
    pub outcome: Result<ToolOutput, ToolError>,
    /// A hash of each file that a preview would change, by its real path. Present only if the caller asked for it.
    pub preview_hashes: Option<FileHashes>,
}

impl From<ToolError> for CallResult {
    fn from(error: ToolError) -> Self {
        Self { outcome: Err(error), preview_hashes: None }
    }
}

impl CallResult {
    /// The result as JavaScript and the remote protocol take it. Data that cannot be serialised gives an `internal`
    /// error result. A large result takes milliseconds, so do not call this on the JavaScript thread.
    pub fn to_json(&self) -> String {
        let basis = self.preview_hashes.as_ref();
        let output = match &self.outcome {
            Ok(output) => output,
            Err(error) => return error_json(basis, error),
        };
        let frame = OkJson { basis, status: "ok", text: &output.text, data: (), media: &output.media };
        catch_panic(|| output.data.to_json_in(frame).map_err(|error| internal_error(&error.to_string())))
            .unwrap_or_else(|error| {
                debug!(tool = output.tool, "the data of a result cannot be serialised");
                error_json(basis, &ToolError::new(output.tool, &error, usize::MAX))
            })
    }

    /// The same fields as [`Self::to_json`] gives, for a library that takes only a tree of values.
    pub fn to_value(&self) -> serde_json::Result<Value> {
        let basis = self.preview_hashes.as_ref();
        match &self.outcome {
            Ok(output) => {
                let data = output.data()?;
                serde_json::to_value(OkJson { basis, status: "ok", text: &output.text, data, media: &output.media })
            }
            Err(error) => serde_json::to_value(ErrorJson { basis, error }),
        }
    }
}

#[derive(Serialize)]
struct OkJson<'a, Data> {
    #[serde(skip_serializing_if = "Option::is_none")]
    basis: Option<&'a FileHashes>,
    status: &'static str,
    text: &'a str,
    data: Data,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    media: &'a [Media],
}

#[derive(Serialize)]
struct ErrorJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    basis: Option<&'a FileHashes>,
    #[serde(flatten)]
    error: &'a ToolError,
}

fn error_json(basis: Option<&FileHashes>, error: &ToolError) -> String {
    serde_json::to_string(&ErrorJson { basis, error }).expect("an error holds only strings")
}

/// A tool's data with its type erased. `Serialize` cannot be a trait object, so the data serialises the whole result.
trait DynData: Send {
    /// The JSON of `frame`, with this as its `data`.
    fn to_json_in(&self, frame: OkJson<'_, ()>) -> serde_json::Result<String>;
    fn to_value(&self) -> serde_json::Result<Value>;
}

impl<Data: Serialize + Send> DynData for Data {
    fn to_json_in(&self, OkJson { basis, status, text, media, .. }: OkJson<'_, ()>) -> serde_json::Result<String> {
        serde_json::to_string(&OkJson { basis, status, text, data: self, media })
    }

    fn to_value(&self) -> serde_json::Result<Value> {
        serde_json::to_value(self)
    }
}

/// Cuts `text` to `max_bytes`, and says so in it. Tools keep to the cap themselves; this catches what gets past them.
pub(super) fn cap_text(mut text: String, max_bytes: usize) -> String {
    const NOTE: &str = "\n[Cut off at the size limit. Ask for less at a time.]";
    if text.len() > max_bytes {
        text.truncate(clip(&text, max_bytes.saturating_sub(NOTE.len())).len());
        text.push_str(NOTE);
    }
    text
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;

    fn success(data: impl Serialize + Send + 'static) -> CallResult {
        let output = ToolOutput {
            text: "Done".into(),
            media: Vec::new(),
            has_work_failed: false,
            running_job: None,
            tool: "probe",
            data: Box::new(data),
        };
        CallResult { outcome: Ok(output), preview_hashes: None }
    }

    #[test]
    fn a_success_has_its_data_and_the_hashes_of_a_preview() {
        let mut result = success([1, 2]);
        assert_eq!(result.to_json(), r#"{"status":"ok","text":"Done","data":[1,2]}"#);
        result.preview_hashes = Some([("/a".into(), "ff".into())].into());
        assert_eq!(result.to_json(), r#"{"basis":{"/a":"ff"},"status":"ok","text":"Done","data":[1,2]}"#);
        assert_eq!(result.to_value().unwrap().to_string(), result.to_json());
    }

    #[test]
    fn an_error_has_a_reason_only_if_it_was_given_one() {
        let as_json = |error: &Error| CallResult::from(ToolError::new("view", error, 500)).to_json();
        let error = Error::new(ErrorCode::Denied, "It is closed", "Ask");
        assert_eq!(
            as_json(&error),
            r#"{"status":"error","text":"Error [view:denied]: It is closed. Ask.","code":"denied"}"#
        );
        assert_eq!(
            as_json(&error.with_reason("deny-read")),
            r#"{"status":"error","text":"Error [view:denied]: It is closed. Ask.","code":"denied","reason":"deny-read"}"#
        );
    }

    #[test]
    fn a_long_cause_leaves_room_for_the_next_step() {
        let error = ToolError::new("read", &Error::invalid_input("x".repeat(1_000), "Send less"), 500);
        assert_eq!(error.text, format!("Error [read:invalid-input]: {}…. Send less.", "x".repeat(250)));
    }

    #[test]
    fn data_that_is_no_json_gives_an_internal_error() {
        let result: Value = serde_json::from_str(&success(BTreeMap::from([([1], 2)])).to_json()).unwrap();
        let text = "Error [probe:internal]: The tool failed through a fault of its own: key must be a string. \
                    Try another way, and tell the user.";
        assert_eq!(result, json!({ "status": "error", "text": text, "code": "internal" }));
    }
}
