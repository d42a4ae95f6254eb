//! `http_request`: sends one HTTP request, and shows the response unconverted.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use url::Url;

use super::command_wording::timeout_unit_note;
use super::wording::THIRD_PARTY_NOTICE;
use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::clip;
use haft_base::{Error, ErrorCode, Result, byte_size};
use haft_policy::network::{Host, HostPattern, NetworkRules};
use haft_web::{Body, Request, first_credential, header_map, parse_url, shown_url};

pub struct HttpRequest;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[schemars(rename = "HttpMethod")]
enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
    Head,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    method: Method,
    url: String,
    #[serde(default, deserialize_with = "header_texts")]
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
    /// In milliseconds.
    timeout: Option<NonZeroU64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Sent with each request, unless the call sets the same header. A credential needs a list of hosts:
    /// `defaultHeaderHosts`, `network.allowedDomains` or `network.allowedUrls`.
    #[serde(default, deserialize_with = "sendable_headers")]
    #[schemars(with = "Option<BTreeMap<String, String>>", skip_serializing_if = "Option::is_none")]
    default_headers: Option<HeaderMap>,
    /// The only hosts that get `defaultHeaders`, written as in `network.allowedDomains`.
    #[serde(default, deserialize_with = "host_patterns")]
    #[schemars(with = "Option<Vec<String>>", skip_serializing_if = "Option::is_none")]
    default_header_hosts: Option<Vec<HostPattern>>,
    /// For a call that gives none, in milliseconds. Default: `limits.webTimeout`.
    timeout: Option<NonZeroU64>,
}

impl Options {
    fn default_headers_for(&self, url: &Url) -> HeaderMap {
        let host = url.host_str().and_then(|name| name.parse::<Host>().ok());
        let is_listed = |entry: &HostPattern| {
            host.as_ref().zip(url.port_or_known_default()).is_some_and(|(host, port)| entry.matches(host, port))
        };
        match &self.default_header_hosts {
            Some(hosts) if !hosts.iter().any(is_listed) => HeaderMap::new(),
            _ => self.default_headers.clone().unwrap_or_default(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    /// After redirects.
    url: String,
    status: u16,
    status_text: &'static str,
    /// Names are in lower case, and the values of a repeated header are joined by commas.
    headers: BTreeMap<String, String>,
    /// All of it, or a description if it is binary.
    body: String,
    binary: bool,
}

impl Tool for HttpRequest {
    const NAME: &'static str = "http_request";
    const LABEL: &'static str = "HTTP request";
    const ORDER: CallOrder = CallOrder::Follows;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Send an HTTP request, and get the status, headers and unconverted body. Redirects are followed.".to_owned()
    }

    fn activity(input: &Input) -> String {
        format!("{} {}", input.method.to_reqwest(), input.url)
    }

    fn is_read_only(input: &Input) -> bool {
        input.method.to_reqwest().is_safe()
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    /// The model chooses the URL, so it could have a credential sent to a host of its own.
    fn check(options: &Options, workspace: &Workspace) -> std::result::Result<(), String> {
        let Some(name) = options.default_headers.as_ref().and_then(first_credential) else { return Ok(()) };
        let own_list = options.default_header_hosts.as_ref();
        if own_list.is_some_and(|hosts| hosts.iter().all(HostPattern::is_specific))
            || workspace.web.url_policy.network.web_rules().is_none_or(NetworkRules::lists_specific_hosts)
        {
            return Ok(());
        }
        Err(format!(
            "`httpRequest.defaultHeaders` has {name}, which may be a credential, and it would go to any host that the \
             model names. List its hosts in `httpRequest.defaultHeaderHosts`, `network.allowedDomains` or \
             `network.allowedUrls`, with no entry for every host"
        ))
    }

    fn reaches_network(_: &Workspace) -> bool {
        true
    }

    fn has_work_failed(data: &Data) -> bool {
        data.status >= 400
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let url = parse_url(&input.url)?;
        let mut headers = options.default_headers_for(&url);
        let given_headers = header_map(&input.headers.unwrap_or_default());
        headers.extend(given_headers.map_err(|why| Error::invalid_input(why, "Correct `headers`"))?);
        let body = input.body.filter(|body| !body.is_empty()).map(Into::into);
        let request = Request { method: input.method.to_reqwest(), url, headers, body };
        let max_timeout = context.limits.max_web_timeout;
        let asked_timeout = input.timeout.map(NonZeroU64::get);
        let timeout = input.timeout.or(options.timeout).map_or(context.limits.web_timeout, NonZeroU64::get);
        let sent = context.workspace.web.send(request, timeout.min(max_timeout), context.limits, context.cancel);
        let response = sent.map_err(|error| with_unit_note(context, error, asked_timeout))?;
        let mut note = String::new();
        if asked_timeout.is_some_and(|asked| asked > max_timeout) {
            note = context.messages.note(&format!("`timeout` was lowered to the maximum of {max_timeout} ms."));
        }

        let (body, binary) = match response.body() {
            Body::Html(text) | Body::Text(text) => (text.into_owned(), false),
            Body::Binary(kind) => (format!("[Binary data: {kind}, {}]", byte_size(response.bytes.len() as u64)), true),
        };
        let data = Data {
            url: response.url.to_string(),
            status: response.status.as_u16(),
            status_text: response.status.canonical_reason().unwrap_or_default(),
            headers: joined_headers(&response.headers),
            body,
            binary,
        };
        Ok(Output::new(describe_response(context, &data, &shown_url(&response.url), &note), data))
    }
}

fn with_unit_note(context: &ToolContext<'_>, error: Error, asked_timeout: Option<u64>) -> Error {
    match asked_timeout.and_then(|asked| timeout_unit_note(context, Duration::from_millis(asked))) {
        Some(note) if error.code == ErrorCode::Timeout => Error { next: format!("{note} {}", error.next), ..error },
        _ => error,
    }
}

/// The text of the result. `note` is empty, or starts with a line break.
fn describe_response(context: &ToolContext<'_>, data: &Data, url: &str, note: &str) -> String {
    let cap = context.limits.max_text_bytes;
    let status = format!("{} {} from {url}{note}\n", data.status, data.status_text);
    let headers: String =
        data.headers.iter().map(|(name, value)| format!("{name}: {}\n", clip(value, 1_000))).collect();
    let answer = format!("{THIRD_PARTY_NOTICE}\n{headers}\n{}", clip(&data.body, cap));
    if status.len() + answer.len() <= cap {
        return status + answer.trim_end_matches('\n');
    }
    let size = byte_size(data.body.len() as u64);
    let next = context.messages.rewrite("Ask for less, or page through a GET with `web_fetch`");
    let note = format!("[The body of {size} is cut off. {next}.]\n");
    [&status, &note, clip(&answer, cap.saturating_sub(status.len() + note.len()))].concat()
}

fn joined_headers(headers: &HeaderMap) -> BTreeMap<String, String> {
    let values = |name| headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    headers.keys().map(|name| (name.to_string(), values(name).collect::<Vec<_>>().join(", "))).collect()
}

impl Method {
    fn to_reqwest(self) -> reqwest::Method {
        match self {
            Self::Get => reqwest::Method::GET,
            Self::Post => reqwest::Method::POST,
            Self::Put => reqwest::Method::PUT,
            Self::Patch => reqwest::Method::PATCH,
            Self::Delete => reqwest::Method::DELETE,
            Self::Head => reqwest::Method::HEAD,
        }
    }
}

/// Reads headers. A number or a boolean is taken as its text, and a `null` header is left out.
fn header_texts<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<BTreeMap<String, String>>, D::Error> {
    let text = |(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some(Ok((name, text))),
        Value::Bool(_) | Value::Number(_) => Some(Ok((name, value.to_string()))),
        _ => Some(Err(serde::de::Error::custom(format!("the value of {name} must be a string")))),
    };
    BTreeMap::<String, Value>::deserialize(from)?
        .into_iter()
        .filter_map(text)
        .collect::<std::result::Result<_, _>>()
        .map(Some)
}

fn sendable_headers<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<HeaderMap>, D::Error> {
    header_map(&BTreeMap::deserialize(from)?).map(Some).map_err(serde::de::Error::custom)
}

fn host_patterns<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<Vec<HostPattern>>, D::Error> {
    let parse = |entry: String| entry.parse().map_err(|why| serde::de::Error::custom(format!("{entry:?}: {why}")));
    Vec::<String>::deserialize(from)?.into_iter().map(parse).collect::<std::result::Result<_, _>>().map(Some)
}
