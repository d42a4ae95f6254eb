//! Detects a page that is an empty shell until its scripts run, as a single-page app is.

use html5ever::local_name;

use super::content::{SelectedContent, is_main};
use super::tree::{NodeId, Tree};

/// The ids of the elements that frameworks render into.
const MOUNT_IDS: &[&str] =
    &["___gatsby", "__next", "__nuxt", "app", "main", "q-app", "react-app", "react-root", "root"];
/// A page with more text than this, not counting links and boilerplate, has content of its own.
const MAX_SHELL_TEXT_BYTES: usize = 500;
const MAX_PLACEHOLDER_BYTES: u32 = 200;

/// Whether the page shows its content only once scripts have run. `content` must be its main content.
pub fn needs_scripts(content: &SelectedContent<'_>) -> bool {
    let tree = content.tree;
    // In an empty shell the footer holds most of the text, so it was selected as content. Skip it here.
    let is_counted = |id| content.shows(id) && !tree.is(id, local_name!("a")) && !tree.is(id, local_name!("footer"));
    let mut text_bytes = 0;
    for text in tree.walk(content.root, is_counted).filter_map(|id| tree.text(id)) {
        text_bytes += text.trim_ascii().len();
        if text_bytes > MAX_SHELL_TEXT_BYTES {
            return false;
        }
    }
    if !tree.all(local_name!("script")).any(|script| is_program(tree, script)) {
        return false;
    }
    let shows_nothing = content.walk(content.root).all(|id| !is_visible(tree, id));
    // The parser moves the text of a `<noscript>` in the head out into the body.
    let asks_for_scripts =
        tree.all(local_name!("noscript")).next().is_some() && contains_word(tree, Tree::ROOT, "javascript");
    let has_empty_mount = content.walk(Tree::ROOT).any(|id| is_mount_point(tree, id) && is_placeholder(content, id));
    shows_nothing || has_empty_mount || (asks_for_scripts && content.root == Tree::ROOT)
}

/// Whether the `<script>` holds code, rather than data, a template or a formula.
fn is_program(tree: &Tree, script: NodeId) -> bool {
    let kind = tree.attribute(script, local_name!("type")).unwrap_or_default().to_ascii_lowercase();
    kind.is_empty() || kind.ends_with("module") || kind.ends_with("script")
}

fn is_mount_point(tree: &Tree, id: NodeId) -> bool {
    is_main(tree, id)
        || tree.name(id).is_some_and(|name| &**name == "app-root")
        || tree.attribute(id, local_name!("id")).is_some_and(|name| MOUNT_IDS.contains(&name))
}

/// Whether the element is empty, or only says something like "Loading…".
fn is_placeholder(content: &SelectedContent<'_>, id: NodeId) -> bool {
    let tree = content.tree;
    let has_placeholder_word = || ["loading", "javascript"].iter().any(|word| contains_word(tree, id, word));
    match content.text_bytes(id) {
        0 => content.walk(id).all(|id| !is_visible(tree, id)),
        bytes => bytes <= MAX_PLACEHOLDER_BYTES && has_placeholder_word(),
    }
}

fn is_visible(tree: &Tree, id: NodeId) -> bool {
    let is_media = tree.name(id).is_some_and(|name| matches!(&**name, "audio" | "img" | "video"));
    is_media || tree.text(id).is_some_and(|text| !text.trim_ascii().is_empty())
}

fn contains_word(tree: &Tree, id: NodeId, word: &str) -> bool {
    let texts = tree.walk(id, |id| !tree.is(id, local_name!("script"))).filter_map(|id| tree.text(id));
    let mut words = texts.flat_map(|text| text.split(|character: char| !character.is_alphabetic()));
    words.any(|found| found.eq_ignore_ascii_case(word))
}
