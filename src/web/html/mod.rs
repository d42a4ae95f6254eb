//! HTML to Markdown.
//!
//! [`parse`] builds the [`tree`] that a browser would, within a bounded depth. [`content`] chooses what of it to show,
//! and [`markdown`] walks that into a [`writer`], with [`code`] and [`table`] for the blocks that must stay exact.

mod code;
mod content;
mod markdown;
mod parse;
mod table;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use html5ever::local_name;
use url::Url;

pub use content::Extent;

use self::content::Content;
use self::tree::Tree;
use crate::base::{Error, ErrorCode, Result};

pub struct Converted {
    pub title: Option<String>,
    pub markdown: String,
}

/// Links are made absolute against `url`, or the page's own `<base>`.
pub fn to_markdown(html: &str, url: &Url, extent: Extent) -> Result<Converted> {
    let tree = parse::parse(html).ok_or_else(too_tangled)?;
    let base = tree.find(Tree::ROOT, local_name!("base")).and_then(|base| tree.attribute(base, local_name!("href")));
    let base = base.and_then(|href| url.join(href).ok()).unwrap_or_else(|| url.clone());
    // A few bytes of markup can ask for a long link or a wide table again and again.
    let budget = html.len() * 8 + 1_000_000;
    let render = |extent| markdown::render(&Content::choose(&tree, extent), &base, budget).ok_or_else(too_tangled);
    let mut markdown = render(extent)?;
    if markdown.is_empty() && extent == Extent::Main {
        markdown = render(Extent::Whole)?;
    }
    let title = tree.find(Tree::ROOT, local_name!("title")).map(|title| writer::collapse(&tree.text_within(title)));
    Ok(Converted { title: title.filter(|title| !title.is_empty()), markdown })
}

fn too_tangled() -> Error {
    Error::new(ErrorCode::TooLarge, "The page's markup unfolds to many times its size", "Set `format` to \"raw\"")
}
