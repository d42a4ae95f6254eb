//! Code, freed from the markup of its highlighter.

use html5ever::local_name;

use super::content::Content;
use super::markdown::is_block;
use super::tree::{Id, Tree};

const LANGUAGE_PREFIXES: [&str; 5] = ["language-", "lang-", "highlight-source-", "highlight-text-", "highlight-"];
const NO_LANGUAGE: [&str; 5] = ["default", "none", "plain", "plaintext", "text"];

/// The text with its white space, and a line break for each `<br>` and each line that is an element of its own.
pub fn text(content: &Content<'_>, root: Id) -> String {
    let tree = content.tree;
    let is_button = |id| tree.is(id, local_name!("button"));
    let mut code = String::new();
    for id in tree.walk(root, |id| content.shows(id) && !is_button(id)) {
        match tree.name(id) {
            None => code.push_str(tree.text(id).unwrap_or_default()),
            Some(&local_name!("br")) => code.push('\n'),
            Some(name) if is_block(name) && !code.is_empty() && !code.ends_with('\n') => code.push('\n'),
            Some(_) => {}
        }
    }
    if code.contains('\u{A0}') { code.replace('\u{A0}', " ") } else { code }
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
