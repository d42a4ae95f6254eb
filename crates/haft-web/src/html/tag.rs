//! Collects a tag from the tokenizer, and keeps only the attributes that the conversion uses.

use html5ever::tendril::StrTendril;
use html5ever::tokenizer::{Tag, TagKind};
use html5ever::{Attribute, LocalName, QualName, local_name, ns};

use super::classes;

const MAX_ATTRIBUTE_BYTES: usize = 4096;

/// The tag that is being read. One value is reused for all tags, to keep its buffers.
#[derive(Default)]
pub struct PartialTag {
    pub is_end: bool,
    pub is_self_closing: bool,
    pub name: Vec<u8>,
    attributes: Vec<Attribute>,
    pub attribute_name: Vec<u8>,
    pub attribute_value: Vec<u8>,
}

impl PartialTag {
    #[inline]
    pub fn begin(&mut self, kind: TagKind) {
        self.is_end = kind == TagKind::EndTag;
        self.is_self_closing = false;
        self.name.clear();
        if !self.attributes.is_empty() {
            self.attributes.clear();
        }
        self.attribute_name.clear();
        self.attribute_value.clear();
    }

    #[inline]
    pub fn end_attribute(&mut self) {
        if !self.attribute_name.is_empty() {
            self.take_attribute();
        }
    }

    fn take_attribute(&mut self) {
        if let Some(name) = useful_attribute(&self.name, &self.attribute_name)
            && self.attribute_value.len() <= MAX_ATTRIBUTE_BYTES
            && (name != local_name!("class") || classes::may_matter(&self.name, &self.attribute_value))
            && self.attributes.iter().all(|earlier| earlier.name.local != name)
        {
            let value = tendril(&self.attribute_value);
            self.attributes.reserve_exact(1);
            self.attributes.push(Attribute { name: QualName::new(None, ns!(), name), value });
        }
        self.attribute_name.clear();
        self.attribute_value.clear();
    }

    pub fn is_plain_span(&self) -> bool {
        self.name == b"span" && self.attributes.is_empty()
    }

    pub fn finish(&mut self) -> Tag {
        let kind = if self.is_end { TagKind::EndTag } else { TagKind::StartTag };
        // The most common names skip the lookup in the table of atoms.
        let name = match &*self.name {
            b"a" => local_name!("a"),
            b"code" => local_name!("code"),
            b"div" => local_name!("div"),
            b"li" => local_name!("li"),
            b"p" => local_name!("p"),
            b"td" => local_name!("td"),
            rarer => str::from_utf8(rarer).unwrap_or_default().into(),
        };
        Tag { self_closing: self.is_self_closing, attrs: std::mem::take(&mut self.attributes), ..bare_tag(kind, name) }
    }
}

/// The name to store an attribute under, or `None` to drop it. Attributes that mean the same share one name.
fn useful_attribute(tag: &[u8], name: &[u8]) -> Option<LocalName> {
    Some(match name {
        b"class" => local_name!("class"),
        b"href" => local_name!("href"),
        b"id" => local_name!("id"),
        b"role" => local_name!("role"),
        b"alt" | b"alttext" => local_name!("alt"),
        b"aria-label" if tag == b"svg" => local_name!("alt"),
        b"name" | b"title" if tag.ends_with(b"frame") => local_name!("alt"),
        b"aria-hidden" => local_name!("aria-hidden"),
        b"checked" => local_name!("checked"),
        b"colspan" => local_name!("colspan"),
        b"content" if tag == b"meta" => local_name!("content"),
        b"data-lang" | b"data-language" => local_name!("language"),
        b"data-src" => local_name!("data"),
        b"hidden" => local_name!("hidden"),
        b"http-equiv" => local_name!("http-equiv"),
        b"name" if tag == b"slot" => local_name!("name"),
        b"reversed" => local_name!("reversed"),
        b"rowspan" => local_name!("rowspan"),
        b"shadowrootmode" if tag == b"template" => local_name!("shadowrootmode"),
        b"slot" => local_name!("slot"),
        b"src" => local_name!("src"),
        b"start" => local_name!("start"),
        b"style" => local_name!("style"),
        b"type" => local_name!("type"),
        b"value" if tag == b"li" => local_name!("value"),
        b"y" | b"dy" if tag == b"tspan" => local_name!("y"),
        _ => return None,
    })
}

pub fn bare_tag(kind: TagKind, name: LocalName) -> Tag {
    Tag { kind, name, self_closing: false, attrs: Vec::new(), had_duplicate_attributes: false }
}

pub fn tendril(bytes: &[u8]) -> StrTendril {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).as_ref().into(), StrTendril::from_slice)
}
