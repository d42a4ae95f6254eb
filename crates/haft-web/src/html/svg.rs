//! Extracts the text of an inline SVG.

use html5ever::local_name;

use super::content::SelectedContent;
use super::tree::{NodeId, Tree};
use super::writer::collapse_white_space;

/// A piece of an SVG's text.
#[derive(PartialEq, Eq)]
pub enum Part {
    Label(String),
    /// A `<foreignObject>`, which is how many diagrams set their labels.
    Html(NodeId),
}

/// The SVG's text, in document order. If a shape's title and its label are the same, the text comes once.
pub fn parts(content: &SelectedContent<'_>, svg: NodeId) -> Vec<Part> {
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
        local_name!("svg") => Some(Part::Label(collapse_white_space(tree.attribute(id, local_name!("alt"))?))),
        // Drawing programs put their own name here.
        local_name!("desc") => Some(label(tree, id)).filter(|text| !text.starts_with("Created with")).map(Part::Label),
        local_name!("text") => Some(Part::Label(label(tree, id))),
        local_name!("foreignObject") => Some(Part::Html(id)),
        _ => None,
    };
    let mut parts: Vec<_> = tree.walk(svg, enters).filter_map(part).collect();
    parts.retain(|part| *part != Part::Label(String::new()));
    parts.dedup();
    parts
}

/// The text inside `root`. A `<tspan>` with its own `y` starts a new line, so a space goes before it.
fn label(tree: &Tree, root: NodeId) -> String {
    let piece = |id| tree.text(id).or_else(|| tree.attribute(id, local_name!("y")).map(|_| " "));
    collapse_white_space(&tree.walk(root, |_| true).filter_map(piece).collect::<String>())
}

/// Whether the node is an unused alternative in a `<switch>`, which shows only its first element.
fn is_fallback(tree: &Tree, id: NodeId) -> bool {
    let switch = tree.parent(id).filter(|parent| tree.is(*parent, local_name!("switch")));
    switch.is_some_and(|switch| tree.children(switch).find(|child| tree.name(*child).is_some()) != Some(id))
}
