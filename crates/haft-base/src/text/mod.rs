//! Text as files hold it and as the model sees it.
//!
//! [`Format`] says how bytes spell text. A [`Document`] is a whole file, decoded, that turns changes to its text into
//! the smallest changes to its bytes. [`page`] streams a part of a file of any size, and
//! [`StreamDecoder`] the output of a command. Files, web pages and output all get their encoding from
//! [`Charset::detect`].

mod charset;
mod declaration;
mod document;
mod format;
mod glob;
mod json;
pub mod page;
mod plain;
mod rewrite;
mod stream;
mod truncate;

pub use charset::Charset;
pub use declaration::{is_utf16, labelled};
pub use document::{Document, Splice, spliced};
pub use format::{Format, Markup, decode_labelled};
pub use glob::PathGlob;
pub use json::parse_leniently;
pub use plain::{fold_case, plain_form, plain_punctuation};
pub use rewrite::{Difference, differences, line_differences, line_ops};
pub use stream::StreamDecoder;
pub use truncate::{clip, window};

/// The number of line feeds.
pub fn count_newlines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// The offset at which the line that holds `offset` starts.
pub fn line_start(text: &str, offset: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..offset]).map_or(0, |at| at + 1)
}

/// The offset of the line feed that ends the line that holds `offset`, or the end of the text.
pub fn line_end(text: &str, offset: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[offset..]).map_or(text.len(), |at| offset + at)
}

/// The lengths in bytes of the longest common start and, in what remains, the longest common end.
pub fn common_ends(old: &str, new: &str) -> (usize, usize) {
    const BLOCK: usize = 256;
    let (a, b) = (old.as_bytes(), new.as_bytes());
    let blocks = a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count() * BLOCK;
    let mut prefix = blocks + a[blocks..].iter().zip(&b[blocks..]).take_while(|(a, b)| a == b).count();
    while !old.is_char_boundary(prefix) {
        prefix -= 1;
    }
    let (a, b) = (&a[prefix..], &b[prefix..]);
    let blocks = a.rchunks_exact(BLOCK).zip(b.rchunks_exact(BLOCK)).take_while(|(a, b)| a == b).count() * BLOCK;
    let rest = a.iter().rev().skip(blocks).zip(b.iter().rev().skip(blocks));
    let mut suffix = blocks + rest.take_while(|(a, b)| a == b).count();
    while !old.is_char_boundary(old.len() - suffix) {
        suffix -= 1;
    }
    (prefix, suffix)
}
