//! HTML to Markdown.
//!
//! [`parse`] builds the [`tree`] that a browser would, within a bounded depth, and [`shadow`] unfolds its components.
//! [`content`] chooses what of it to show, and [`markdown`] walks that into a [`writer`], with [`code`] and [`table`]
//! for the blocks that must stay exact, and [`drawing`] for the words of an SVG.

mod classes;
mod code;
mod content;
mod drawing;
mod input;
mod markdown;
mod parse;
mod shadow;
mod table;
mod tag;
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
    let mut tree = parse::parse(html).ok_or_else(too_tangled)?;
    shadow::flatten(&mut tree);
    let base = tree.all(local_name!("base")).find_map(|base| tree.attribute(base, local_name!("href")));
    let base = base.and_then(|href| url.join(href).ok()).unwrap_or_else(|| url.clone());
    // A few bytes of markup can ask for a long link or a wide table again and again.
    let budget = html.len() * 8 + 1_000_000;
    let render = |extent| markdown::render(&Content::choose(&tree, extent), &base, budget).ok_or_else(too_tangled);
    let mut markdown = render(extent)?;
    if markdown.is_empty() && extent == Extent::Main {
        markdown = render(Extent::Whole)?;
    }
    if let Some(target) = refresh_target(&tree, &base).filter(|target| target != url) {
        let gap = if markdown.is_empty() { "" } else { "\n\n" };
        markdown.insert_str(0, &format!("Redirects to <{target}>{gap}"));
    }
    let title = tree.all(local_name!("title")).next().map(|title| writer::collapse(&tree.text_within(title)));
    Ok(Converted { title: title.filter(|title| !title.is_empty()), markdown })
}

/// Where `<meta http-equiv=refresh content="0; url=…">` leads.
fn refresh_target(tree: &Tree, base: &Url) -> Option<Url> {
    let is_refresh = |id: &_| {
        tree.attribute(*id, local_name!("http-equiv")).is_some_and(|name| name.eq_ignore_ascii_case("refresh"))
    };
    let content = tree.attribute(tree.all(local_name!("meta")).find(is_refresh)?, local_name!("content"))?;
    let rest = content.trim_start_matches(|c: char| c.is_ascii_digit() || c.is_ascii_whitespace() || c == '.');
    let rest = rest.trim_start_matches([';', ',']).trim();
    let named = rest.split_once('=').filter(|(key, _)| key.trim_end().eq_ignore_ascii_case("url"));
    let reference = named.map_or(rest, |(_, value)| value).trim().trim_matches(['\'', '"']);
    base.join(reference).ok().filter(|url| !reference.is_empty() && matches!(url.scheme(), "http" | "https"))
}

fn too_tangled() -> Error {
    Error::new(ErrorCode::TooLarge, "The page's markup unfolds to many times its size", "Set `format` to \"raw\"")
}
