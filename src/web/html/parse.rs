//! Feeds html5gum's tokens to html5ever's tree builder.
//!
//! The standard's algorithm takes time in the square of a page's depth, and of a tag's attributes. Between the two
//! crates is the place to bound both.

use std::cell::Cell;
use std::collections::HashMap;

use html5ever::interface::{Tracer, TreeSink};
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{Attribute, LocalName, QualName, local_name, ns};
use html5gum::{Emitter, State, Tokenizer};

use super::tree::{Growing, Id, Tree};

/// Past this depth mere wrappers are left out, which is all that a page of unclosed `<div>`s needs.
const WRAPPER_DEPTH: usize = 128;
/// Past this depth only text is kept.
const MAX_DEPTH: usize = 192;
const MAX_ATTRIBUTE_BYTES: usize = 4096;

/// `None` if misnested tags multiply into far more nodes than the page has bytes for.
pub fn parse(html: &str) -> Option<Tree> {
    // No script runs here, so what a page offers in `<noscript>` is meant for us.
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(Growing::new(), options);
    let bridge = Bridge {
        builder: &builder,
        max_nodes: (html.len() / 2 + 100_000).min(u32::MAX as usize / 2),
        text: Vec::new(),
        tag: PartialTag::default(),
        raw_text_name: Vec::new(),
        depth_at_most: 0,
        is_depth_exact: false,
        left_out: HashMap::new(),
    };
    let is_overgrown = Tokenizer::new_with_emitter(html, bridge).next().is_some();
    (!is_overgrown).then(|| builder.sink.finish())
}

struct Bridge<'a> {
    builder: &'a TreeBuilder<Id, Growing>,
    max_nodes: usize,
    text: Vec<u8>,
    tag: PartialTag,
    /// The element whose end tag ends the script or other raw text that is being read.
    raw_text_name: Vec<u8>,
    depth_at_most: usize,
    is_depth_exact: bool,
    /// How many start tags of each name were left out, so that their end tags close nothing else.
    left_out: HashMap<LocalName, usize>,
}

#[derive(Default)]
struct PartialTag {
    is_end: bool,
    is_self_closing: bool,
    name: Vec<u8>,
    attributes: Vec<Attribute>,
    attribute_name: Vec<u8>,
    attribute_value: Vec<u8>,
}

impl PartialTag {
    fn begin(&mut self, is_end: bool) {
        (self.is_end, self.is_self_closing) = (is_end, false);
        self.name.clear();
        self.attributes.clear();
        self.attribute_name.clear();
        self.attribute_value.clear();
    }

    fn end_attribute(&mut self) {
        if let Some(name) = useful_attribute(&self.attribute_name)
            && self.attribute_value.len() <= MAX_ATTRIBUTE_BYTES
            && self.attributes.iter().all(|earlier| earlier.name.local != name)
        {
            let value = tendril(&self.attribute_value);
            self.attributes.push(Attribute { name: QualName::new(None, ns!(), name), value });
        }
        self.attribute_name.clear();
        self.attribute_value.clear();
    }

    fn finish(&mut self) -> Tag {
        self.end_attribute();
        let kind = if self.is_end { TagKind::EndTag } else { TagKind::StartTag };
        let name = str::from_utf8(&self.name).unwrap_or_default().into();
        Tag { self_closing: self.is_self_closing, attrs: std::mem::take(&mut self.attributes), ..bare_tag(kind, name) }
    }
}

/// Attributes that mean the same to the conversion go under one name.
fn useful_attribute(name: &[u8]) -> Option<LocalName> {
    Some(match name {
        b"class" => local_name!("class"),
        b"href" => local_name!("href"),
        b"id" => local_name!("id"),
        b"role" => local_name!("role"),
        b"alt" | b"alttext" => local_name!("alt"),
        b"aria-hidden" => local_name!("aria-hidden"),
        b"checked" => local_name!("checked"),
        b"colspan" => local_name!("colspan"),
        b"data-lang" | b"data-language" => local_name!("language"),
        b"data-src" => local_name!("data"),
        b"hidden" => local_name!("hidden"),
        b"rowspan" => local_name!("rowspan"),
        b"src" => local_name!("src"),
        b"start" => local_name!("start"),
        b"style" => local_name!("style"),
        b"type" => local_name!("type"),
        _ => return None,
    })
}

fn bare_tag(kind: TagKind, name: LocalName) -> Tag {
    Tag { kind, name, self_closing: false, attrs: Vec::new(), had_duplicate_attributes: false }
}

fn tendril(bytes: &[u8]) -> StrTendril {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).as_ref().into(), StrTendril::from_slice)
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
        if self.text.contains(&0) {
            self.text.retain(|byte| *byte != 0);
        }
        if !self.text.is_empty() {
            let _ = self.send(Token::CharacterTokens(tendril(&self.text)));
            self.text.clear();
        }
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

    fn is_in_foreign_content(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

impl Emitter for Bridge<'_> {
    /// The only token says that the tree has grown too large.
    type Token = ();

    fn pop_token(&mut self) -> Option<()> {
        (self.builder.sink.node_count() > self.max_nodes).then_some(())
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let tag = self.tag.finish();
        self.raw_text_name.clear();
        if !self.admits(&tag) {
            if super::markdown::is_block(&tag.name) {
                self.text.push(b'\n');
            }
            return None;
        }
        self.send_text();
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

    fn emit_string(&mut self, text: &[u8]) {
        self.text.extend_from_slice(text);
    }

    fn init_start_tag(&mut self) {
        self.tag.begin(false);
    }

    fn init_end_tag(&mut self) {
        self.tag.begin(true);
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
