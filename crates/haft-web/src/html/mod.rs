//! HTML to Markdown.
//!
//! [`parse`] builds the [`tree`] that a browser would, within a bounded depth, and [`shadow`] unfolds its components.
//! [`content`] chooses what of it to show, and [`markdown`] walks that into a [`writer`], with [`code`] and [`table`]
//! for the blocks that must stay exact, and [`drawing`] for the words of an SVG. [`scripts`] tells a page whose
//! content is still to be drawn.

mod classes;
mod code;
mod content;
mod drawing;
mod input;
mod markdown;
mod parse;
mod scripts;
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
use haft_base::{Cancel, Error, ErrorCode, Result, max_job_memory, reserve_memory};

/// What the tree and the Markdown of an ordinary page take, for each of its bytes.
const USUAL_MEMORY_FACTOR: usize = 8;

pub struct Converted {
    pub title: Option<String>,
    pub markdown: String,
    /// The content is missing, since scripts would draw it.
    pub needs_scripts: bool,
}

/// Links are made absolute against `url`, or the page's own `<base>`.
pub fn to_markdown(html: &str, url: &Url, extent: Extent, cancel: &Cancel) -> Result<Converted> {
    let mut memory = reserve_memory(html.len() * USUAL_MEMORY_FACTOR, cancel)?;
    let tree = parse::parse(html, &mut memory, cancel);
    cancel.check()?;
    let mut tree = tree.ok_or_else(too_tangled)?;
    shadow::flatten(&mut tree);
    let base = tree.all(local_name!("base")).find_map(|base| tree.attribute(base, local_name!("href")));
    let base = base.and_then(|href| url.join(href).ok()).unwrap_or_else(|| url.clone());
    let main = Content::choose(&tree, Extent::Main);
    let needs_scripts = scripts::are_needed(&main);
    let mut markdown = if extent == Extent::Main { render(&main, &base, html.len(), cancel)? } else { String::new() };
    if markdown.is_empty() {
        markdown = render(&Content::choose(&tree, Extent::Whole), &base, html.len(), cancel)?;
    }
    if let Some(target) = refresh_target(&tree, &base).filter(|target| target != url) {
        let gap = if markdown.is_empty() { "" } else { "\n\n" };
        markdown.insert_str(0, &format!("Redirects to <{target}>{gap}"));
    }
    let title = tree.all(local_name!("title")).next().map(|title| writer::collapse(&tree.text_within(title)));
    Ok(Converted { title: title.filter(|title| !title.is_empty()), markdown, needs_scripts })
}

/// A few bytes of markup can ask for a long link or a wide table again and again. Only such a page is given the memory
/// for that, in a second attempt.
fn render(content: &Content<'_>, base: &Url, html_bytes: usize, cancel: &Cancel) -> Result<String> {
    // A table is held twice more while it is written.
    const COPIES: usize = 3;
    cancel.check()?;
    if let Some(markdown) = markdown::render(content, base, html_bytes * 2 + 100_000) {
        return Ok(markdown);
    }
    let max_bytes = (html_bytes * 8 + 1_000_000).min(max_job_memory() / 4 / COPIES);
    let _memory = reserve_memory(max_bytes * COPIES, cancel)?;
    cancel.check()?;
    markdown::render(content, base, max_bytes).ok_or_else(too_tangled)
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
