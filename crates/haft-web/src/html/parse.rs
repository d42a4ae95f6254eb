//! Feeds html5gum's tokens to html5ever's tree builder.
//!
//! The standard's algorithm is quadratic in a page's depth, and in the number of a tag's attributes. This module bounds
//! both before the tree builder sees them.

use std::cell::Cell;
use std::collections::HashMap;

use html5ever::interface::{Tracer, TreeSink};
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{LocalName, local_name};
use html5gum::{Emitter, State, Tokenizer};
use tracing::debug;

use super::input::SliceReader;
use super::tag::{PartialTag, bare_tag, tendril};
use super::tree::{NodeId, Tree, TreeInProgress};
use haft_base::{Cancel, Reservation, max_job_memory};

/// Past this depth, tags that only wrap content are dropped. That is enough for a page of unclosed `<div>`s.
const WRAPPER_DEPTH: usize = 128;
/// Past this depth only text is kept.
const MAX_DEPTH: usize = 192;
const MAX_DEFERRED_SPANS: usize = 8;
const USUAL_BYTES_PER_NODE: usize = 32;
/// About three million nodes.
const MAX_TREE_BYTES: usize = 320_000_000;
/// How often the memory budget and the abort signal are checked.
const TAGS_PER_CHECK: usize = 64;

/// Builds the tree, and grows `memory` with it. Returns `None` after an abort, if the tree is too large, or if
/// misnested tags multiply into far more nodes than the page has bytes.
pub fn parse(html: &str, memory: &mut Reservation, cancel: &Cancel) -> Option<Tree> {
    // No script runs here, so the content of `<noscript>` is parsed and shown.
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(TreeInProgress::with_capacity(html.len() / USUAL_BYTES_PER_NODE), options);
    let forwarder = TokenForwarder {
        builder: &builder,
        max_nodes: (html.len() / 2 + 100_000).min(u32::MAX as usize / 2),
        must_stop: false,
        html_bytes: html.len(),
        tag_count: 0,
        memory,
        cancel,
        text: Vec::new(),
        deferred_spans: Vec::new(),
        tag: PartialTag::default(),
        raw_text_name: Vec::new(),
        depth_bound: 0,
        is_depth_exact: false,
        dropped_tags: HashMap::new(),
    };
    let must_stop = Tokenizer::new_with_emitter(SliceReader(html.as_bytes()), forwarder).next().is_some();
    if must_stop {
        debug!(html_bytes = html.len(), nodes = builder.sink.node_count(), "stopped parsing a page");
        return None;
    }
    Some(builder.sink.finish())
}

/// Receives the tokenizer's events, and passes them on to the tree builder as tokens.
struct TokenForwarder<'a> {
    builder: &'a TreeBuilder<NodeId, TreeInProgress>,
    max_nodes: usize,
    must_stop: bool,
    html_bytes: usize,
    tag_count: usize,
    memory: &'a mut Reservation,
    cancel: &'a Cancel,
    /// The text that has been read since the last token was sent.
    text: Vec<u8>,
    /// The offsets in `text` of the open `<span>`s without attributes that have not been sent. One that closes around
    /// nothing but text is never sent, which saves half of the nodes of a page of highlighted code.
    deferred_spans: Vec<usize>,
    tag: PartialTag,
    /// The element whose end tag ends the script or other raw text that is being read.
    raw_text_name: Vec<u8>,
    /// An upper bound on the number of open elements. They are counted only when this gets large.
    depth_bound: usize,
    is_depth_exact: bool,
    /// How many start tags of each name were left out, so that their end tags close nothing else.
    dropped_tags: HashMap<LocalName, usize>,
}

/// Counts the elements that the tree builder holds open.
struct OpenElementCounter(Cell<usize>);

impl Tracer for OpenElementCounter {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.set(self.0.get() + 1);
    }
}

impl TokenForwarder<'_> {
    fn send(&self, token: Token) -> TokenSinkResult<NodeId> {
        self.builder.process_token(token, 1)
    }

    /// Sends a token after which the tokenizer's state never changes.
    fn send_plain(&self, token: Token) {
        let _ = self.send(token);
    }

    fn send_text(&mut self) {
        let mut sent = 0;
        for &start in &self.deferred_spans {
            self.send_characters(&self.text[sent..start]);
            self.send_plain(Token::TagToken(bare_tag(TagKind::StartTag, local_name!("span"))));
            sent = start;
        }
        self.send_characters(&self.text[sent..]);
        self.depth_bound += self.deferred_spans.len();
        self.deferred_spans.clear();
        self.text.clear();
    }

    fn send_characters(&self, text: &[u8]) {
        if !text.is_empty() {
            self.send_plain(Token::CharacterTokens(tendril(text)));
        }
    }

    /// Defers a plain `<span>`, or cancels a deferred one at its end tag. Returns whether the tag needs nothing more.
    fn try_defer_span(&mut self) -> bool {
        if !self.tag.is_plain_span() {
            return false;
        }
        if self.tag.is_end {
            // This span is kept, because the writer treats a text node of only no-break spaces as a gap.
            return self.deferred_spans.pop_if(|start| !self.text[*start..].starts_with("\u{A0}".as_bytes())).is_some();
        }
        let has_room = self.deferred_spans.len() < MAX_DEFERRED_SPANS && self.depth_bound < WRAPPER_DEPTH;
        let is_deferred = has_room && !self.is_in_foreign_content();
        if is_deferred {
            self.deferred_spans.push(self.text.len());
        }
        is_deferred
    }

    /// Whether to send the tag on. A start tag that is too deep is dropped, and later so is its end tag.
    fn admit_tag(&mut self, tag: &Tag) -> bool {
        if tag.kind == TagKind::EndTag {
            if !self.dropped_tags.is_empty()
                && let Some(count @ 1..) = self.dropped_tags.get_mut(&tag.name)
            {
                *count -= 1;
                return false;
            }
            return true;
        }
        if self.depth_bound >= WRAPPER_DEPTH && !self.is_depth_exact {
            let counter = OpenElementCounter(Cell::new(0));
            self.builder.trace_handles(&counter);
            self.depth_bound = counter.0.get();
            self.is_depth_exact = true;
            if self.depth_bound < WRAPPER_DEPTH / 2 {
                self.dropped_tags.clear();
            }
        }
        let is_admitted = self.depth_bound < WRAPPER_DEPTH || self.depth_bound < self.depth_limit(&tag.name);
        if is_admitted {
            self.depth_bound += 1;
        } else {
            *self.dropped_tags.entry(tag.name.clone()).or_default() += 1;
        }
        is_admitted
    }

    fn depth_limit(&self, name: &str) -> usize {
        match name {
            // These hold no elements, except inside SVG or MathML.
            "br" | "img" | "script" | "style" if !self.is_in_foreign_content() => usize::MAX,
            "a" | "code" | "dd" | "dl" | "dt" | "li" | "ol" | "p" | "pre" | "ul" => MAX_DEPTH,
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "table" | "tbody" | "td" | "th" | "thead" | "tr" => MAX_DEPTH,
            _ => WRAPPER_DEPTH,
        }
    }

    /// Reserves the memory that the tree now needs, which may block. Returns false if parsing must stop.
    fn reserve_for_tree(&mut self) -> bool {
        let tree_bytes = self.builder.sink.bytes();
        // The text is in the tree, and then in the Markdown.
        let needed = tree_bytes + self.html_bytes * 4;
        tree_bytes <= MAX_TREE_BYTES.min(max_job_memory())
            && !self.cancel.is_cancelled()
            && self.memory.grow_to(needed, self.cancel).is_ok()
    }

    fn is_in_foreign_content(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

impl Emitter for TokenForwarder<'_> {
    /// The only token ever emitted tells [`parse`] to stop.
    type Token = ();

    fn pop_token(&mut self) -> Option<()> {
        self.must_stop.then_some(())
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        self.tag_count += 1;
        if self.tag_count.is_multiple_of(TAGS_PER_CHECK) && !self.reserve_for_tree() {
            self.must_stop = true;
        }
        self.tag.end_attribute();
        self.raw_text_name.clear();
        if self.try_defer_span() {
            return None;
        }
        let tag = self.tag.finish();
        if !self.admit_tag(&tag) {
            if super::markdown::is_block(&tag.name) {
                self.text.push(b'\n');
            }
            return None;
        }
        self.send_text();
        self.must_stop |= self.builder.sink.node_count() > self.max_nodes;
        self.is_depth_exact = false;
        // XHTML closes these in the start tag. Read as HTML, they would swallow the rest of the page.
        let is_closed = tag.self_closing && !self.is_in_foreign_content();
        let name = tag.name.clone();
        let state = match self.send(Token::TagToken(tag)) {
            TokenSinkResult::Plaintext => return Some(State::PlainText),
            TokenSinkResult::RawData(RawKind::Rcdata) => State::RcData,
            TokenSinkResult::RawData(RawKind::Rawtext) => State::RawText,
            TokenSinkResult::RawData(_) => State::ScriptData,
            _ => return None,
        };
        if is_closed {
            self.send_plain(Token::TagToken(bare_tag(TagKind::EndTag, name)));
            return None;
        }
        self.raw_text_name.clone_from(&self.tag.name);
        Some(state)
    }

    fn emit_eof(&mut self) {
        self.send_text();
        self.send_plain(Token::EOFToken);
        self.builder.end();
    }

    #[inline(always)]
    fn emit_string(&mut self, text: &[u8]) {
        // The tokenizer gives each NUL by itself.
        if text != b"\0" {
            self.text.extend_from_slice(text);
        }
    }

    fn init_start_tag(&mut self) {
        self.tag.begin(TagKind::StartTag);
    }

    fn init_end_tag(&mut self) {
        self.tag.begin(TagKind::EndTag);
    }

    fn push_tag_name(&mut self, part: &[u8]) {
        self.tag.name.extend_from_slice(part);
    }

    fn set_self_closing(&mut self) {
        self.tag.is_self_closing = true;
    }

    fn init_attribute(&mut self) {
        self.tag.end_attribute();
    }

    fn push_attribute_name(&mut self, part: &[u8]) {
        self.tag.attribute_name.extend_from_slice(part);
    }

    #[inline(always)]
    fn push_attribute_value(&mut self, part: &[u8]) {
        self.tag.attribute_value.extend_from_slice(part);
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.tag.is_end && !self.raw_text_name.is_empty() && self.tag.name == self.raw_text_name
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        self.is_in_foreign_content()
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_error(&mut self, _: html5gum::Error) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn set_force_quirks(&mut self) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}
