//! Text as files hold it and as the model sees it.
//!
//! A [`Format`] is a file's encoding, byte order mark and line break. A [`Document`] is a whole decoded file; it turns
//! changes to its text into the smallest changes to its bytes. [`page`] reads a part of a file of any size, and
//! [`StreamDecoder`] decodes a command's output while it arrives. Files, web pages and output all get their encoding
//! from [`Charset::detect`].

mod charset;
mod compare;
mod declaration;
mod detect;
mod document;
mod format;
mod glob;
mod json;
mod normalize;
pub mod page;
mod stream;
#[cfg(test)]
mod tests;
mod truncate;

pub use charset::Charset;
pub use compare::{Difference, differences, line_differences, line_ops};
pub use declaration::{encoding_from_content_type, is_utf16};
pub use detect::{Markup, decode_download};
pub use document::{Document, Splice, apply_splices};
pub use format::Format;
pub use glob::PathGlob;
pub use json::parse_json_lossy;
pub use normalize::{fold_case, plain_form, plain_punctuation};
pub use stream::StreamDecoder;
pub use truncate::{clip, excerpt_around};

/// The number of line feeds.
#[inline]
pub fn count_newlines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// The offset at which the line that holds `offset` starts.
#[inline]
pub fn line_start(text: &str, offset: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..offset]).map_or(0, |at| at + 1)
}

/// The offset of the line feed that ends the line that holds `offset`, or the end of the text.
#[inline]
pub fn line_end(text: &str, offset: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[offset..]).map_or(text.len(), |at| offset + at)
}

/// The lengths in bytes of the longest common start and, in what remains, the longest common end.
pub fn common_ends(old: &str, new: &str) -> (usize, usize) {
    let mut prefix = common_prefix_length(old.as_bytes(), new.as_bytes());
    while !old.is_char_boundary(prefix) {
        prefix -= 1;
    }
    let mut suffix = common_suffix_length(&old.as_bytes()[prefix..], &new.as_bytes()[prefix..]);
    while !old.is_char_boundary(old.len() - suffix) {
        suffix -= 1;
    }
    (prefix, suffix)
}

/// Comparing whole blocks first is much faster than comparing single bytes.
const BLOCK_BYTES: usize = 256;

fn common_prefix_length(old: &[u8], new: &[u8]) -> usize {
    let blocks = old.chunks_exact(BLOCK_BYTES).zip(new.chunks_exact(BLOCK_BYTES));
    let in_blocks = blocks.take_while(|(old, new)| old == new).count() * BLOCK_BYTES;
    let rest = old[in_blocks..].iter().zip(&new[in_blocks..]);
    in_blocks + rest.take_while(|(old, new)| old == new).count()
}

fn common_suffix_length(old: &[u8], new: &[u8]) -> usize {
    let blocks = old.rchunks_exact(BLOCK_BYTES).zip(new.rchunks_exact(BLOCK_BYTES));
    let in_blocks = blocks.take_while(|(old, new)| old == new).count() * BLOCK_BYTES;
    let rest = old.iter().rev().skip(in_blocks).zip(new.iter().rev().skip(in_blocks));
    in_blocks + rest.take_while(|(old, new)| old == new).count()
}
