//! `web_fetch`: downloads a page, and shows it a part at a time.

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;

use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

use super::wording::THIRD_PARTY_NOTICE;
use crate::tool::{Effect, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::clip;
use haft_base::{Error, ErrorCode, Result, byte_size};
use haft_media::MediaMode;
use haft_media::image::{Encoding, ImagePreparer, Part, PreparedImage};
use haft_policy::network::Network;
use haft_web::html::Extent;
use haft_web::{Page, PageContent, Request, parse_url, shown_url};

const NEEDS_SCRIPTS_NOTE: &str =
    "The page needs scripts to show its content, and none run here. `format` \"raw\" may show their data.";

pub struct WebFetch;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "WebFetchFormat")]
enum Format {
    #[default]
    Markdown,
    Full,
    Raw,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WebFetchInput")]
pub struct Input {
    url: String,
    /// markdown: the main content (default). full: the whole page. raw: unconverted.
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Format>,
    /// From the previous result, to read on.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// For the whole download, in milliseconds. Default: `limits.webTimeout`.
    timeout: Option<NonZeroU64>,
    /// Characters of content in one result, which `limits.maxTextBytes` bounds too.
    max_content_length: Option<NonZeroUsize>,
    /// Default: `Haft/` and the version.
    #[serde(default, deserialize_with = "header_value")]
    #[schemars(with = "Option<String>", skip_serializing_if = "Option::is_none")]
    user_agent: Option<HeaderValue>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    /// After redirects.
    url: String,
    /// Each URL that it was redirected to, in order.
    redirects: Vec<String>,
    status: u16,
    content_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    /// The part of the page that `text` shows.
    content: String,
    /// Whether `content` is Markdown that was made from HTML.
    markdown: bool,
    /// Present if the page is only a frame that its scripts would fill.
    #[serde(skip_serializing_if = "Option::is_none")]
    needs_scripts: Option<bool>,
    /// Whether there is more.
    truncated: bool,
    /// The input that reads on, if there is more and no signature hides `offset`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Input>")]
    next: Option<serde_json::Value>,
}

impl Tool for WebFetch {
    const NAME: &'static str = "web_fetch";
    const LABEL: &'static str = "Fetch page";
    // A page may come from a server that shows the files.
    const ORDER: CallOrder = CallOrder::Follows;
    const EFFECT: Effect = Effect::ReadOnly;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Fetch an http(s) URL: a page as Markdown, or JSON, text, a PDF or an image. No scripts run.".to_owned()
    }

    fn activity(input: &Input) -> String {
        format!("Fetching {}", input.url)
    }

    fn is_default(workspace: &Workspace) -> bool {
        workspace.web.url_policy.network != Network::Off
    }

    fn reaches_network(_: &Workspace) -> bool {
        true
    }

    fn has_work_failed(data: &Data) -> bool {
        data.status >= 400
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let mut url = parse_url(&input.url)?;
        url.set_fragment(None);
        let format = input.format.unwrap_or_default();
        let cache = &context.workspace.web.page_cache;
        let key = format!("{} {format:?} {url}", context.folder_id());
        // Only a call that reads on uses the cache. A fetch from the start is always fresh.
        let offset = input.offset.unwrap_or_default();
        let cached = if offset > 0 { cache.get(&key, context.limits) } else { None };
        let is_new = cached.is_none();
        let page = match cached {
            Some(page) => page,
            None => Arc::new(download(context, options, url, format)?),
        };
        let view = PageView { context, options, input: &input, page: &page, is_downloaded_again: is_new && offset > 0 };
        let output = match &page.content {
            PageContent::Text(text) => view.text(text, Some(text.len()), offset)?,
            PageContent::Pdf(pdf) => {
                let needed = offset.saturating_add(context.limits.max_text_bytes);
                let parser = &context.workspace.document_parser;
                let extracted = pdf.text(needed, &shown_url(&page.url), parser, context.limits, context.cancel)?;
                view.text(&extracted.text, extracted.is_whole().then_some(extracted.text.len()), offset)?
            }
            PageContent::Image(bytes) => view.image(bytes, offset)?,
            PageContent::Binary { kind, size } => return Err(view.binary(kind, *size)),
        };
        if is_new {
            cache.put(key, page, context.limits);
        }
        Ok(output)
    }
}

fn download(context: &ToolContext<'_>, options: &Options, url: Url, format: Format) -> Result<Page> {
    let (accept, extent) = match format {
        Format::Markdown => ("text/markdown, text/html;q=0.9, */*;q=0.8", Some(Extent::Main)),
        Format::Full => ("text/html, */*;q=0.8", Some(Extent::Whole)),
        Format::Raw => ("*/*", None),
    };
    let mut headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(accept))]);
    headers.extend(options.user_agent.clone().map(|agent| (header::USER_AGENT, agent)));
    let timeout = options.timeout.map_or(context.limits.web_timeout, NonZeroU64::get);
    let request = Request { method: Method::GET, url, headers, body: None };
    Page::new(context.workspace.web.send(request, timeout, context.limits, context.cancel)?, extent, context.cancel)
}

/// Words the part of a downloaded page that one call asks for.
struct PageView<'a> {
    context: &'a ToolContext<'a>,
    options: &'a Options,
    input: &'a Input,
    page: &'a Page,
    /// Whether the call reads on in a page that was no longer in the cache.
    is_downloaded_again: bool,
}

impl PageView<'_> {
    /// `total` is `None` while `text` is only the start of the content.
    fn text(&self, text: &str, total: Option<usize>, offset: usize) -> Result<Output<Data>> {
        if offset >= text.len().max(1) {
            let cause = format!("`offset` {offset} is past the end: the content has {} bytes", text.len());
            return Err(
                Error::invalid_input(cause, "Use the `offset` of the previous result, or none").with_reason("past-end")
            );
        }
        if text.is_empty() {
            return Ok(self.output(self.head("There is no text."), "", None));
        }
        let start = text.floor_char_boundary(offset);
        let title = self.page.title.as_deref().filter(|_| start == 0);
        let title = title.map(|title| format!("Title: {}\n\n", clip(title, 100))).unwrap_or_default();
        let of_total = total.map(|total| format!(" of {total}")).unwrap_or_default();
        let head = |end: usize| {
            let shown = format!("Bytes {start} to {end}{of_total}.{}", self.continuation(end));
            format!("{}\n{THIRD_PARTY_NOTICE}\n{title}", self.head(if end == text.len() { "" } else { &shown }))
        };
        let room = self.context.limits.max_text_bytes.saturating_sub(head(usize::MAX).len());
        let chunk = first_chunk(&text[start..], room, self.options.max_content_length);
        let end = start + chunk.len();
        Ok(self.output(head(end), chunk, (end < text.len()).then_some(end)))
    }

    /// `offset` counts the tiles of a tall image.
    fn image(&self, bytes: &[u8], offset: usize) -> Result<Output<Data>> {
        let name = shown_url(&self.page.url);
        let tile = u32::try_from(offset + 1).unwrap_or(u32::MAX);
        let ToolContext { workspace, limits, cancel, .. } = self.context;
        let images = ImagePreparer { parser: &workspace.document_parser, limits, cancel, encoding: Encoding::Auto };
        let prepared = images.prepare(bytes, &name, Part::Tile(tile)).map_err(|error| match error.code {
            ErrorCode::InvalidInput => {
                Error { next: "Use the `offset` of the previous result, or none".into(), ..error }
            }
            _ => error,
        });
        let PreparedImage { media, original: (_, (width, height)), sent, tiles } = prepared?;
        if self.context.workspace.media_mode() == MediaMode::Describe {
            let note =
                format!("An image of {width}×{height}. Images cannot be shown here; ask the user what it shows.");
            return Ok(self.output(self.head(&note), "", None));
        }
        let next = (tile < tiles).then_some(offset + 1);
        let part = if tiles > 1 { format!("tile {tile} of {tiles} ") } else { String::new() };
        let more = next.map(|next| self.continuation(next)).unwrap_or_default();
        let note = format!("An image of {width}×{height}, {part}shown at {}×{}.{more}", sent.0, sent.1);
        Ok(Output {
            media: vec![media],
            ..self.output(format!("{}\n{THIRD_PARTY_NOTICE}", self.head(&note)), "", next)
        })
    }

    fn binary(&self, kind: &str, size: usize) -> Error {
        let Page { url, status, .. } = self.page;
        let size = byte_size(size as u64);
        let cause = format!("{} ({status}) is binary: {kind}, {size}", shown_url(url));
        Error::new(ErrorCode::Binary, cause, "Download it with a command, and use a program that knows its format")
    }

    /// The status line and the notes. They all come before the page's text, so that a page cannot imitate them.
    fn head(&self, note: &str) -> String {
        let Page { url, status, media_type, .. } = self.page;
        let reason = status.canonical_reason().unwrap_or_default();
        let url = shown_url(url);
        let media_type = if media_type.is_empty() { "no type" } else { media_type };
        let url = clip(&url, self.context.limits.max_text_bytes / 8);
        let mut head = format!("{} {reason} from {url} ({})", status.as_str(), clip(media_type, 50));
        let again = if self.is_downloaded_again { "Downloaded anew, so offsets may have moved." } else { "" };
        let scripts = self.context.messages.rewrite(if self.page.needs_scripts { NEEDS_SCRIPTS_NOTE } else { "" });
        head.extend([again, note, &scripts].iter().filter(|note| !note.is_empty()).map(|note| format!("\n[{note}]")));
        head
    }

    /// The sentence on how to read on from `offset`. It starts with a space.
    fn continuation(&self, offset: usize) -> String {
        match self.next_input(offset) {
            None => " The rest is left out.".into(),
            Some(next) if self.input.url.len() < self.context.limits.max_text_bytes / 16 => {
                format!(" Continue with {next}")
            }
            Some(_) => self.context.messages.rewrite(&format!(" Continue with `offset` {offset}")).into(),
        }
    }

    /// The input that reads on, unless the tool's signature hides `offset`.
    fn next_input(&self, offset: usize) -> Option<serde_json::Value> {
        let messages = self.context.messages;
        messages
            .has_field("offset")
            .then(|| messages.model_input(&Input { offset: Some(offset), ..self.input.clone() }))
    }

    fn output(&self, head: String, content: &str, next: Option<usize>) -> Output<Data> {
        let Page { url, status, content_type, title, .. } = self.page;
        let data = Data {
            url: url.to_string(),
            redirects: self.page.redirects.iter().map(Url::to_string).collect(),
            status: status.as_u16(),
            content_type: content_type.clone(),
            title: title.clone(),
            content: content.to_owned(),
            markdown: self.page.is_converted,
            needs_scripts: self.page.needs_scripts.then_some(true),
            truncated: next.is_some(),
            next: next.and_then(|offset| self.next_input(offset)),
        };
        Output::new(head + content, data)
    }
}

/// The longest start of `text` that fits, ended at a line break if one is near. It is never empty.
fn first_chunk(text: &str, max_bytes: usize, max_chars: Option<NonZeroUsize>) -> &str {
    let mut chunk = clip(text, max_bytes.max(char::MAX.len_utf8()));
    if let Some((end, _)) = max_chars.and_then(|count| chunk.char_indices().nth(count.get())) {
        chunk = &chunk[..end];
    }
    let line_end = chunk.rfind('\n').filter(|at| chunk.len() < text.len() && *at > chunk.len() / 4 * 3);
    line_end.map_or(chunk, |at| &chunk[..=at])
}

fn header_value<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<HeaderValue>, D::Error> {
    let wrong = |_| serde::de::Error::custom("a header cannot hold a line break or another control character");
    HeaderValue::try_from(String::deserialize(from)?).map(Some).map_err(wrong)
}
