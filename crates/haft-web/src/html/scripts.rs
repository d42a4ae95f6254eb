//! Tells a page that is only a frame for what its scripts will draw.

use html5ever::local_name;

use super::content::{Content, is_main};
use super::tree::{Id, Tree};

/// The ids of the elements that frameworks draw into.
const MOUNT_IDS: &[&str] =
    &["___gatsby", "__next", "__nuxt", "app", "main", "q-app", "react-app", "react-root", "root"];
/// A page with more text than this, links and surroundings aside, has content of its own.
const MAX_FRAME_TEXT_BYTES: usize = 500;
const MAX_PLACEHOLDER_BYTES: u32 = 200;

/// `content` is the page's main content.
pub fn are_needed(content: &Content<'_>) -> bool {
    let tree = content.tree;
    // A footer counts as content where it holds most of the text, as it does in an empty frame.
    let is_read = |id| content.shows(id) && !tree.is(id, local_name!("a")) && !tree.is(id, local_name!("footer"));
    let mut text_bytes = 0;
    for text in tree.walk(content.root, is_read).filter_map(|id| tree.text(id)) {
        text_bytes += text.trim_ascii().len();
        if text_bytes > MAX_FRAME_TEXT_BYTES {
            return false;
        }
    }
    if !tree.all(local_name!("script")).any(|script| is_program(tree, script)) {
        return false;
    }
    let shows_nothing = content.walk(content.root).all(|id| !is_visible(tree, id));
    // The parser moves the text of a `<noscript>` in the head out into the body.
    let asks_for_scripts = tree.all(local_name!("noscript")).next().is_some() && says(tree, Tree::ROOT, "javascript");
    let has_empty_mount = content.walk(Tree::ROOT).any(|id| is_mount(tree, id) && is_placeholder(content, id));
    shows_nothing || has_empty_mount || (asks_for_scripts && content.root == Tree::ROOT)
}

/// Scripts also hold data, templates and formulas.
fn is_program(tree: &Tree, script: Id) -> bool {
    let kind = tree.attribute(script, local_name!("type")).unwrap_or_default().to_ascii_lowercase();
    kind.is_empty() || kind.ends_with("module") || kind.ends_with("script")
}

fn is_mount(tree: &Tree, id: Id) -> bool {
    is_main(tree, id)
        || tree.name(id).is_some_and(|name| &**name == "app-root")
        || tree.attribute(id, local_name!("id")).is_some_and(|name| MOUNT_IDS.contains(&name))
}

/// It is empty, or only asks for patience.
fn is_placeholder(content: &Content<'_>, id: Id) -> bool {
    let tree = content.tree;
    let is_excuse = || ["loading", "javascript"].iter().any(|word| says(tree, id, word));
    match content.text_bytes(id) {
        0 => content.walk(id).all(|id| !is_visible(tree, id)),
        bytes => bytes <= MAX_PLACEHOLDER_BYTES && is_excuse(),
    }
}

fn is_visible(tree: &Tree, id: Id) -> bool {
    let is_medium = tree.name(id).is_some_and(|name| matches!(&**name, "audio" | "img" | "video"));
    is_medium || tree.text(id).is_some_and(|text| !text.trim_ascii().is_empty())
}

fn says(tree: &Tree, id: Id, word: &str) -> bool {
    let texts = tree.walk(id, |id| !tree.is(id, local_name!("script"))).filter_map(|id| tree.text(id));
    let mut words = texts.flat_map(|text| text.split(|character: char| !character.is_alphabetic()));
    words.any(|found| found.eq_ignore_ascii_case(word))
}
