//! The words of an inline SVG.

use html5ever::local_name;

use super::content::Content;
use super::tree::{Id, Tree};
use super::writer::collapse;

#[derive(PartialEq, Eq)]
pub enum Part {
    Label(String),
    /// A `<foreignObject>`, which is how many diagrams set their labels.
    Html(Id),
}

/// In the order of the document. A shape's title that its label repeats comes once.
pub fn parts(content: &Content<'_>, drawing: Id) -> Vec<Part> {
    let tree = content.tree;
    let enters = |id| {
        let is_leaf = matches!(
            tree.name(id).map(|name| &**name),
            Some("defs" | "desc" | "foreignObject" | "metadata" | "symbol" | "text")
        );
        content.shows(id) && !is_leaf
    };
    let part = |id| match *tree.name(id)? {
        local_name!("title") => Some(Part::Label(label(tree, id))),
        _ if !content.shows(id) || is_fallback(tree, id) => None,
        local_name!("svg") => Some(Part::Label(collapse(tree.attribute(id, local_name!("alt"))?))),
        // Editors sign their work here.
        local_name!("desc") => Some(label(tree, id)).filter(|text| !text.starts_with("Created with")).map(Part::Label),
        local_name!("text") => Some(Part::Label(label(tree, id))),
        local_name!("foreignObject") => Some(Part::Html(id)),
        _ => None,
    };
    let mut parts: Vec<_> = tree.walk(drawing, enters).filter_map(part).collect();
    parts.retain(|part| *part != Part::Label(String::new()));
    parts.dedup();
    parts
}

/// A `<tspan>` with a height of its own is another line.
fn label(tree: &Tree, root: Id) -> String {
    let piece = |id| tree.text(id).or_else(|| tree.attribute(id, local_name!("y")).map(|_| " "));
    collapse(&tree.walk(root, |_| true).filter_map(piece).collect::<String>())
}

/// A `<switch>` shows only its first element.
fn is_fallback(tree: &Tree, id: Id) -> bool {
    let switch = tree.parent(id).filter(|parent| tree.is(*parent, local_name!("switch")));
    switch.is_some_and(|switch| tree.children(switch).find(|child| tree.name(*child).is_some()) != Some(id))
}
