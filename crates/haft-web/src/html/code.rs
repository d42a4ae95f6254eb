//! Extracts code as plain text from a syntax highlighter's markup.

use html5ever::local_name;

use super::classes::{ClassRole, LANGUAGE_PREFIXES, class_role};
use super::content::{SelectedContent, display};
use super::markdown::is_block;
use super::tree::{Edge, NodeId, Tree};

const NO_LANGUAGE: [&str; 5] = ["default", "none", "plain", "plaintext", "text"];

/// The text with its white space, and a line break for each `<br>` and each line that is an element of its own.
pub fn text(content: &SelectedContent<'_>, root: NodeId) -> String {
    let tree = content.tree;
    let is_code = |id| content.shows(id) && !tree.is(id, local_name!("button")) && !tree.is(id, local_name!("svg"));
    // A span is a line only in a block of code.
    let is_block_of_code = content.stats_of(root).has_code_block;
    let is_line =
        |id| tree.name(id).is_some_and(|name| is_block(name) || (is_block_of_code && is_displayed_as_line(tree, id)));
    let mut code = String::new();
    // Set when a line element has ended. Its break is written later, unless the markup brings one of its own.
    let mut is_break_pending = false;
    let mut is_line_blank = false;
    for edge in tree.edges(root, is_code) {
        let is_mid_line = !code.is_empty() && !code.ends_with('\n');
        match edge {
            Edge::Start(id) if is_line(id) => {
                if is_break_pending || is_mid_line {
                    code.push('\n');
                }
                is_break_pending = false;
                is_line_blank = is_code(id) && may_be_blank_line(tree, id);
            }
            Edge::Start(id) => {
                let text = match tree.text(id) {
                    Some(text) => text,
                    None if tree.is(id, local_name!("br")) => "\n",
                    None => continue,
                };
                if is_break_pending && !text.starts_with('\n') {
                    code.push('\n');
                }
                code.push_str(text);
                is_break_pending = false;
                is_line_blank = false;
            }
            Edge::End(id) if is_line(id) => {
                is_break_pending |= is_line_blank || is_mid_line;
                is_line_blank = false;
            }
            Edge::End(_) => {}
        }
    }
    if code.contains('\u{A0}') { code.replace('\u{A0}', " ") } else { code }
}

/// Whether the element is displayed as a line. Only its first class counts, because Prism adds `line` as a later class
/// to a mere part of a line.
fn is_displayed_as_line(tree: &Tree, id: NodeId) -> bool {
    matches!(display(tree, id), Some("block" | "flex" | "grid" | "table-row"))
        || tree.classes(id).next().is_some_and(|class| class_role(class.as_bytes()) == Some(ClassRole::LineOfCode))
}

/// Whether the element, if empty, stands for a blank line. An empty first child is only a placeholder for a line
/// number.
fn may_be_blank_line(tree: &Tree, id: NodeId) -> bool {
    tree.parent(id).is_some_and(|parent| tree.children(parent).next() != Some(id))
}

/// Highlighters name the language on the block, on the `<code>` in it, or on a wrapper close around it.
pub fn language(tree: &Tree, block: NodeId) -> &str {
    let inner = tree.children(block).find(|id| tree.is(*id, local_name!("code")));
    let outwards = std::iter::successors(Some(block), |id| tree.parent(*id)).take(3);
    let named = inner.into_iter().chain(outwards).find_map(|id| {
        let by_class = |class| LANGUAGE_PREFIXES.iter().find_map(|prefix| str::strip_prefix(class, prefix));
        tree.attribute(id, local_name!("language")).or_else(|| tree.classes(id).find_map(by_class))
    });
    let is_word = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte));
    named.filter(is_word).filter(|name| !NO_LANGUAGE.contains(name)).unwrap_or_default()
}

/// At least `min_length` backticks, and more than any run of them in `code`.
pub fn fence(code: &str, min_length: usize) -> String {
    let longest = if code.contains('`') { code.split(|c| c != '`').map(str::len).max() } else { None };
    "`".repeat(min_length.max(longest.unwrap_or_default() + 1))
}
