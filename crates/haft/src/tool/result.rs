//! Results as JSON, and the last check on them. Rust's strings are always well-formed, which leaves the size.

use serde::Serialize;

use haft_base::text::clip;
use haft_base::{Error, ErrorCode};
use haft_media::Media;

/// A successful call: `text` and `media` for the model, `data` for the program.
#[derive(Serialize)]
pub struct Output<Data> {
    pub text: String,
    pub data: Data,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

impl<Data> Output<Data> {
    pub fn new(text: String, data: Data) -> Self {
        Self { text, data, media: Vec::new() }
    }
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Wire<Data> {
    Ok(Output<Data>),
    Error {
        text: String,
        code: ErrorCode,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<std::borrow::Cow<'static, str>>,
    },
}

pub fn render_output<Data: Serialize>(output: Output<Data>, cap: usize) -> String {
    to_json(&Wire::Ok(Output { text: within(output.text, cap), ..output }))
}

pub fn render_error(tool: &str, error: &Error, cap: usize) -> String {
    let Error { code, reason, cause, next, detail } = error;
    // However long the cause, the next step must still fit.
    let shortened = clip(cause, cap / 2);
    let mut text =
        format!("Error [{tool}:{code}]: {shortened}{}. {next}.", if shortened.len() < cause.len() { "…" } else { "" });
    if !detail.is_empty() {
        text = format!("{text}\n{detail}");
    }
    to_json(&Wire::<()>::Error { text: within(text, cap), code: *code, reason: reason.clone() })
}

/// Tools keep to the cap themselves and say how to go on. This is for whatever gets past them.
pub fn within(mut text: String, cap: usize) -> String {
    const NOTE: &str = "\n[Cut off at the size limit. Ask for less at a time.]";
    if text.len() > cap {
        text.truncate(clip(&text, cap.saturating_sub(NOTE.len())).len());
        text.push_str(NOTE);
    }
    text
}

fn to_json(result: &impl Serialize) -> String {
    serde_json::to_string(result).expect("results hold only strings, numbers and lists")
}
