//! Rewrites a PDF without the large drawings of some pages, such as maps and plots.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use lopdf::{DecompressError, Dictionary, Document, Error, LoadOptions, Object, ObjectId, Stream};

use super::{drawing, omissions};

/// Smaller content costs little to parse whole.
const LARGE_CONTENT_BYTES: usize = 256 << 10;
// These three are `pdf-inspector`'s own bounds.
const MAX_OBJECT_STREAM_BYTES: usize = 8 << 20;
const MAX_CONTENT_BYTES: usize = 64 << 20;
const MAX_OPERATIONS: usize = 1_000_000;

/// Removes large drawings from the `wanted` pages, and rewrites `bytes` only if there were any. Returns the number of
/// pages, or `None` if the document does not load without repair.
pub fn simplify(bytes: &mut Vec<u8>, wanted: &RangeInclusive<u32>) -> Option<u32> {
    let options = LoadOptions { max_decompressed_size: Some(MAX_OBJECT_STREAM_BYTES), ..LoadOptions::default() };
    let mut document = Document::load_mem_with_options(bytes, options).ok()?;
    let pages = document.get_pages();
    if document.is_encrypted() || pages.is_empty() {
        return None;
    }
    let mut is_changed = false;
    let mut forms = HashMap::new();
    for (&number, &page) in pages.iter().filter(|(number, _)| wanted.contains(number)) {
        let mut outcomes = vec![simplify_page(&mut document, page)?];
        for form in forms_of(&document, page) {
            outcomes.push(*forms.entry(form).or_insert_with(|| simplify_form(&mut document, form)));
        }
        if outcomes.contains(&Outcome::LeftOut) {
            omissions::add_page(number);
        }
        is_changed |= outcomes.iter().any(|outcome| *outcome != Outcome::Kept);
    }
    if is_changed {
        let mut simpler = Vec::new();
        document.save_to(&mut simpler).ok()?;
        *bytes = simpler;
    }
    u32::try_from(pages.len()).ok()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Kept,
    Simplified,
    /// It is too large even without its drawings.
    LeftOut,
}

fn simplify_page(document: &mut Document, page: ObjectId) -> Option<Outcome> {
    let (outcome, content) = simplified(document.get_page_content_with_limit(page, MAX_CONTENT_BYTES));
    if outcome != Outcome::Kept {
        let stream = document.add_object(Stream::new(Dictionary::new(), content));
        document.get_dictionary_mut(page).ok()?.set("Contents", stream);
    }
    Some(outcome)
}

fn simplify_form(document: &mut Document, form: ObjectId) -> Outcome {
    let Ok(stream) = document.get_object_mut(form).and_then(Object::as_stream_mut) else { return Outcome::Kept };
    let (outcome, content) = simplified(stream.get_plain_content_with_limit(MAX_CONTENT_BYTES));
    if outcome != Outcome::Kept {
        stream.set_plain_content(content);
    }
    outcome
}

/// The new content is empty unless it is [`Outcome::Simplified`].
fn simplified(content: lopdf::Result<Vec<u8>>) -> (Outcome, Vec<u8>) {
    match content {
        Ok(content) if content.len() >= LARGE_CONTENT_BYTES => match drawing::remove(&content) {
            rest if rest.operations > MAX_OPERATIONS => (Outcome::LeftOut, Vec::new()),
            rest => (Outcome::Simplified, rest.content),
        },
        Err(Error::Decompress(DecompressError::MemoryLimitExceeded { .. })) => (Outcome::LeftOut, Vec::new()),
        _ => (Outcome::Kept, Vec::new()),
    }
}

/// The form XObjects, which are pieces of content, that a page may draw: its own, and those that they draw in turn.
fn forms_of(document: &Document, page: ObjectId) -> HashSet<ObjectId> {
    let mut forms = HashSet::new();
    let Ok((own, inherited)) = document.get_page_resources(page) else { return forms };
    let inherited = inherited.into_iter().filter_map(|id| document.get_dictionary(id).ok());
    let mut unvisited: Vec<_> = own.into_iter().chain(inherited).collect();
    while let Some(resources) = unvisited.pop() {
        let Ok(objects) = resources.get_deref(b"XObject", document).and_then(Object::as_dict) else { continue };
        for id in objects.iter().filter_map(|(_, object)| object.as_reference().ok()) {
            let Ok(stream) = document.get_object(id).and_then(Object::as_stream) else { continue };
            let is_form = stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|name| name == b"Form");
            if is_form && forms.insert(id) {
                unvisited.extend(stream.dict.get_deref(b"Resources", document).and_then(Object::as_dict));
            }
        }
    }
    forms
}
