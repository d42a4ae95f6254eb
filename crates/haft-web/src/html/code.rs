//! Code, freed from the markup of its highlighter.

use html5ever::local_name;

use super::classes::{LANGUAGE_PREFIXES, Meaning, meaning};
use super::content::{Content, display};
use super::markdown::is_block;
use super::tree::{Edge, Id, Tree};

const NO_LANGUAGE: [&str; 5] = ["default", "none", "plain", "plaintext", "text"];

/// The text with its white space, and a line break for each `<br>` and each line that is an element of its own.
pub fn text(content: &Content<'_>, root: Id) -> String {
    let tree = content.tree;
    let is_code = |id| content.shows(id) && !tree.is(id, local_name!("button")) && !tree.is(id, local_name!("svg"));
    // A span is a line only in a block of code.
    let is_block_of_code = content.measure_of(root).has_code_block;
    let is_line =
        |id| tree.name(id).is_some_and(|name| is_block(name) || (is_block_of_code && is_set_as_line(tree, id)));
    let mut code = String::new();
    // A line has ended, and the break that the markup may bring for it must not count twice.
    let (mut owes_break, mut is_line_blank) = (false, false);
    for edge in tree.edges(root, is_code) {
        let is_mid_line = !code.is_empty() && !code.ends_with('\n');
        match edge {
            Edge::Start(id) if is_line(id) => {
                code.extend((std::mem::take(&mut owes_break) || is_mid_line).then_some('\n'));
                is_line_blank = is_code(id) && may_be_blank_line(tree, id);
            }
            Edge::Start(id) => {
                let Some(text) = tree.text(id).or(tree.is(id, local_name!("br")).then_some("\n")) else { continue };
                code.extend((owes_break && !text.starts_with('\n')).then_some('\n'));
                code.push_str(text);
                (owes_break, is_line_blank) = (false, false);
            }
            Edge::End(id) if is_line(id) => owes_break |= std::mem::take(&mut is_line_blank) || is_mid_line,
            Edge::End(_) => {}
        }
    }
    if code.contains('\u{A0}') { code.replace('\u{A0}', " ") } else { code }
}

/// Prism has `line` as a later class of what is only the rest of one.
fn is_set_as_line(tree: &Tree, id: Id) -> bool {
    matches!(display(tree, id), Some("block" | "flex" | "grid" | "table-row"))
        || tree.classes(id).next().is_some_and(|class| meaning(class.as_bytes()) == Some(Meaning::LineOfCode))
}

/// An empty element at the start of a line is the place of its number.
fn may_be_blank_line(tree: &Tree, id: Id) -> bool {
    tree.parent(id).is_some_and(|parent| tree.children(parent).next() != Some(id))
}

/// Highlighters name the language on the block, on the `<code>` in it, or on a wrapper close around it.
pub fn language(tree: &Tree, block: Id) -> &str {
    let inner = tree.children(block).find(|id| tree.is(*id, local_name!("code")));
    let outwards = std::iter::successors(Some(block), |id| tree.parent(*id)).take(3);
    let named = inner.into_iter().chain(outwards).find_map(|id| {
        let by_class = |class| LANGUAGE_PREFIXES.iter().find_map(|prefix| str::strip_prefix(class, prefix));
        tree.attribute(id, local_name!("language")).or_else(|| tree.classes(id).find_map(by_class))
    });
    let is_word = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte));
    named.filter(is_word).filter(|name| !NO_LANGUAGE.contains(name)).unwrap_or_default()
}

/// At least `least` backticks, and more than any run of them in `code`.
pub fn fence(code: &str, least: usize) -> String {
    let longest = if code.contains('`') { code.split(|c| c != '`').map(str::len).max() } else { None };
    "`".repeat(least.max(longest.unwrap_or_default() + 1))
}
