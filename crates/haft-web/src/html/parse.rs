//! Feeds html5gum's tokens to html5ever's tree builder.
//!
//! The standard's algorithm takes time in the square of a page's depth, and of a tag's attributes. Between the two
//! crates is the place to bound both.

use std::cell::Cell;
use std::collections::HashMap;

use html5ever::interface::{Tracer, TreeSink};
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{LocalName, local_name};
use html5gum::{Emitter, State, Tokenizer};

use super::input::Input;
use super::tag::{PartialTag, bare_tag, tendril};
use super::tree::{Growing, Id, Tree};
use haft_base::{Cancel, Reservation, max_job_memory};

/// Past this depth mere wrappers are left out, which is all that a page of unclosed `<div>`s needs.
const WRAPPER_DEPTH: usize = 128;
/// Past this depth only text is kept.
const MAX_DEPTH: usize = 192;
const MAX_HELD_SPANS: usize = 8;
const USUAL_BYTES_PER_NODE: usize = 32;
/// About three million nodes.
const MAX_TREE_BYTES: usize = 320_000_000;
/// The memory and the abort are looked at after this many tags.
const TAGS_PER_CHECK: usize = 64;

/// `None` if misnested tags multiply into far more nodes than the page has bytes for, if the tree is too large, or
/// after an abort. `memory` grows with the tree.
pub fn parse(html: &str, memory: &mut Reservation, cancel: &Cancel) -> Option<Tree> {
    // No script runs here, so what a page offers in `<noscript>` is meant for us.
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(Growing::with_capacity(html.len() / USUAL_BYTES_PER_NODE), options);
    let bridge = Bridge {
        builder: &builder,
        max_nodes: (html.len() / 2 + 100_000).min(u32::MAX as usize / 2),
        is_overgrown: false,
        html_bytes: html.len(),
        tag_count: 0,
        memory,
        cancel,
        text: Vec::new(),
        held_spans: Vec::new(),
        tag: PartialTag::default(),
        raw_text_name: Vec::new(),
        depth_at_most: 0,
        is_depth_exact: false,
        left_out: HashMap::new(),
    };
    let is_overgrown = Tokenizer::new_with_emitter(Input(html.as_bytes()), bridge).next().is_some();
    (!is_overgrown).then(|| builder.sink.finish())
}

struct Bridge<'a> {
    builder: &'a TreeBuilder<Id, Growing>,
    max_nodes: usize,
    is_overgrown: bool,
    html_bytes: usize,
    tag_count: usize,
    memory: &'a mut Reservation,
    cancel: &'a Cancel,
    text: Vec<u8>,
    /// Where in `text` each plain `<span>` starts that is not yet sent. Half of a highlighted page is spans around
    /// nothing but text, and those never are.
    held_spans: Vec<usize>,
    tag: PartialTag,
    /// The element whose end tag ends the script or other raw text that is being read.
    raw_text_name: Vec<u8>,
    depth_at_most: usize,
    is_depth_exact: bool,
    /// How many start tags of each name were left out, so that their end tags close nothing else.
    left_out: HashMap<LocalName, usize>,
}

struct Counter(Cell<usize>);

impl Tracer for Counter {
    type Handle = Id;

    fn trace_handle(&self, _: &Id) {
        self.0.set(self.0.get() + 1);
    }
}

impl Bridge<'_> {
    fn send(&self, token: Token) -> TokenSinkResult<Id> {
        self.builder.process_token(token, 1)
    }

    fn send_text(&mut self) {
        let mut sent = 0;
        for &start in &self.held_spans {
            self.send_characters(&self.text[sent..start]);
            let _ = self.send(Token::TagToken(bare_tag(TagKind::StartTag, local_name!("span"))));
            sent = start;
        }
        self.send_characters(&self.text[sent..]);
        self.depth_at_most += self.held_spans.len();
        self.held_spans.clear();
        self.text.clear();
    }

    fn send_characters(&self, text: &[u8]) {
        if !text.is_empty() {
            let _ = self.send(Token::CharacterTokens(tendril(text)));
        }
    }

    /// Whether the tag is dealt with by that.
    fn holds_span(&mut self) -> bool {
        if !self.tag.is_plain_span() {
            return false;
        }
        if self.tag.is_end {
            // On its own, a no-break space is a mere gap.
            return self.held_spans.pop_if(|start| !self.text[*start..].starts_with("\u{A0}".as_bytes())).is_some();
        }
        let has_room = self.held_spans.len() < MAX_HELD_SPANS && self.depth_at_most < WRAPPER_DEPTH;
        let is_held = has_room && !self.is_in_foreign_content();
        self.held_spans.extend(is_held.then_some(self.text.len()));
        is_held
    }

    fn admits(&mut self, tag: &Tag) -> bool {
        if tag.kind == TagKind::EndTag {
            let owed = if self.left_out.is_empty() { None } else { self.left_out.get_mut(&tag.name) };
            return owed.filter(|count| **count > 0).map(|count| *count -= 1).is_none();
        }
        if self.depth_at_most >= WRAPPER_DEPTH && !self.is_depth_exact {
            let counter = Counter(Cell::new(0));
            self.builder.trace_handles(&counter);
            (self.depth_at_most, self.is_depth_exact) = (counter.0.get(), true);
            if self.depth_at_most < WRAPPER_DEPTH / 2 {
                self.left_out.clear();
            }
        }
        let is_admitted = self.depth_at_most < WRAPPER_DEPTH || self.depth_at_most < self.depth_limit(&tag.name);
        if is_admitted {
            self.depth_at_most += 1;
        } else {
            *self.left_out.entry(tag.name.clone()).or_default() += 1;
        }
        is_admitted
    }

    fn depth_limit(&self, name: &str) -> usize {
        match name {
            // These hold no elements, except in a drawing.
            "br" | "img" | "script" | "style" if !self.is_in_foreign_content() => usize::MAX,
            "a" | "code" | "dd" | "dl" | "dt" | "li" | "ol" | "p" | "pre" | "ul" => MAX_DEPTH,
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "table" | "tbody" | "td" | "th" | "thead" | "tr" => MAX_DEPTH,
            _ => WRAPPER_DEPTH,
        }
    }

    /// Waits for the memory that the tree has come to need.
    fn may_go_on(&mut self) -> bool {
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

impl Emitter for Bridge<'_> {
    /// The only token says that the tree must not grow further.
    type Token = ();

    fn pop_token(&mut self) -> Option<()> {
        self.is_overgrown.then_some(())
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        self.tag_count += 1;
        if self.tag_count.is_multiple_of(TAGS_PER_CHECK) && !self.may_go_on() {
            self.is_overgrown = true;
        }
        self.tag.end_attribute();
        self.raw_text_name.clear();
        if self.holds_span() {
            return None;
        }
        let tag = self.tag.finish();
        if !self.admits(&tag) {
            if super::markdown::is_block(&tag.name) {
                self.text.push(b'\n');
            }
            return None;
        }
        self.send_text();
        self.is_overgrown |= self.builder.sink.node_count() > self.max_nodes;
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
            let _ = self.send(Token::TagToken(bare_tag(TagKind::EndTag, name)));
            return None;
        }
        self.raw_text_name.clone_from(&self.tag.name);
        Some(state)
    }

    fn emit_eof(&mut self) {
        self.send_text();
        let _ = self.send(Token::EOFToken);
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
