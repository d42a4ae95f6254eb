//! Separates a page's content from its boilerplate, such as menus, banners and footers.
//!
//! The page's own markup (`<main>`, roles) is trusted first. Class names are used only with care: a stray menu costs a
//! few tokens, but a lost paragraph misleads the model.

use html5ever::{LocalName, local_name};

use super::classes::ClassRole;
use super::tree::{NodeId, PerNode, Tree};

/// Classes and ids that mark the main content.
const CONTENT_NAMES: &[&str] =
    &["article", "content", "entry-content", "main", "main-content", "maincontent", "markdown-body", "post-content"];
/// Words in a class or an id that mark boilerplate.
const BOILERPLATE_WORDS: &[&str] = &[
    "ads",
    "advert",
    "breadcrumb",
    "breadcrumbs",
    "consent",
    "cookie",
    "editsection",
    "footer",
    "masthead",
    "menu",
    "nav",
    "navbar",
    "navbox",
    "navfooter",
    "navheader",
    "navigation",
    "newsletter",
    "pagination",
    "share",
    "sidebar",
    "social",
];
const BOILERPLATE_ROLES: &[&str] =
    &["alertdialog", "banner", "complementary", "contentinfo", "dialog", "menu", "menubar", "navigation", "search"];

/// How much of a page to convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The main content, without menus, banners and footers.
    Main,
    /// All that is visible.
    Whole,
}

/// Facts about a node together with its descendants.
#[derive(Clone, Copy, Default)]
pub struct SubtreeStats {
    text_bytes: u32,
    /// The part of `text_bytes` that is inside links.
    link_bytes: u32,
    /// Whether there is an `<h1>`.
    has_h1: bool,
    pub has_code_block: bool,
    /// Whether there is a table or a heading. A cell of a data table holds neither.
    pub has_structure: bool,
    /// Whether this node is left out of the Markdown, with all that it holds.
    is_left_out: bool,
}

/// A tree, and the selection of its nodes that the Markdown shows.
pub struct SelectedContent<'a> {
    pub tree: &'a Tree,
    /// The node that holds the content.
    pub root: NodeId,
    stats: PerNode<SubtreeStats>,
}

impl<'a> SelectedContent<'a> {
    pub fn select(tree: &'a Tree, extent: Extent) -> Self {
        let mut content = Self { tree, root: Tree::ROOT, stats: tree.per_node() };
        let elements = content.compute_stats();
        let page_bytes = content.text_bytes(Tree::ROOT);
        for &id in &elements {
            // A page that hides nearly all of its text would reveal it by script, so that text is kept.
            let holds_most_text = content.text_bytes(id) > page_bytes / 10 * 9;
            content.stats[id].is_left_out |= content.is_ornament(id) || (is_hidden(tree, id) && !holds_most_text);
        }
        if extent == Extent::Main {
            content.narrow_to_main_content();
        }
        content
    }

    pub fn shows(&self, id: NodeId) -> bool {
        !self.stats[id].is_left_out
    }

    pub fn stats_of(&self, id: NodeId) -> SubtreeStats {
        self.stats[id]
    }

    /// The children that are shown.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.tree.children(id).filter(|child| self.shows(*child))
    }

    /// The nodes that are shown, from `root` down, in document order.
    pub fn walk(&self, root: NodeId) -> impl Iterator<Item = NodeId> {
        self.tree.walk(root, |id| self.shows(id)).filter(|id| self.shows(*id))
    }

    pub fn text_bytes(&self, id: NodeId) -> u32 {
        self.stats[id].text_bytes
    }

    /// Computes the stats of every node, children first. Returns the elements that have attributes.
    fn compute_stats(&mut self) -> Vec<NodeId> {
        let tree = self.tree;
        let mut nodes: Vec<_> = tree.walk(Tree::ROOT, |id| !tree.name(id).is_some_and(holds_no_text)).collect();
        for &id in nodes.iter().rev() {
            let own = &mut self.stats[id];
            match tree.name(id) {
                None => own.text_bytes += tree.text(id).map_or(0, |text| text.trim_ascii().len() as u32),
                Some(&local_name!("a")) => own.link_bytes = own.text_bytes,
                Some(&local_name!("pre")) => own.has_code_block = true,
                Some(&local_name!("h1")) => {
                    own.has_h1 = true;
                    own.has_structure = true;
                }
                Some(&local_name!("table") | &local_name!("h2") | &local_name!("h3")) => own.has_structure = true,
                Some(&local_name!("script")) => own.is_left_out = !is_formula(tree, id),
                Some(name) => own.is_left_out = holds_no_text(name) && *name != local_name!("iframe"),
            }
            let own = *own;
            let Some(parent) = tree.parent(id).map(|parent| &mut self.stats[parent]) else { continue };
            parent.text_bytes += own.text_bytes;
            parent.link_bytes += own.link_bytes;
            parent.has_h1 |= own.has_h1;
            parent.has_code_block |= own.has_code_block;
            parent.has_structure |= own.has_structure;
        }
        nodes.retain(|id| tree.has_attributes(*id));
        nodes
    }

    /// Whether the element is a permalink or a line number. One with words is not: CSS grids use `gutter` too.
    fn is_ornament(&self, id: NodeId) -> bool {
        let tree = self.tree;
        let has_words =
            || tree.walk(id, |_| true).filter_map(|id| tree.text(id)).any(|text| text.contains(char::is_alphabetic));
        let is_link = tree.is(id, local_name!("a"));
        tree.has_class(id, ClassRole::Ornament) && (is_link || !has_words())
    }

    /// Moves the root to the main content, and leaves out the boilerplate inside it.
    fn narrow_to_main_content(&mut self) {
        let tree = self.tree;
        let prose_bytes = |id: NodeId| self.text_bytes(id) - self.stats[id].link_bytes;
        let elements: Vec<_> = self.walk(Tree::ROOT).filter(|id| tree.name(*id).is_some()).collect();
        let declared = elements.iter().copied().filter(|id| is_main(tree, *id)).max_by_key(|id| self.text_bytes(*id));
        let declared = declared.filter(|id| self.text_bytes(*id) > prose_bytes(Tree::ROOT) / 20);
        // A candidate must hold most of the prose, and the page's `<h1>` if there is one.
        let holds_most_prose = |id: &NodeId| {
            prose_bytes(*id) > prose_bytes(Tree::ROOT) / 4 * 3
                && self.stats[*id].has_h1 == self.stats[Tree::ROOT].has_h1
        };
        // One of several articles, such as a question above its answers, is not the whole content.
        let is_one_of_several = |id: NodeId| {
            let is_article = |id: &NodeId| tree.is(*id, local_name!("article"));
            is_article(&id)
                && tree.parent(id).is_some_and(|parent| self.children(parent).filter(is_article).nth(1).is_some())
        };
        // Candidates nest, so the last one is the innermost.
        let named = || {
            elements
                .iter()
                .copied()
                .filter(holds_most_prose)
                .rfind(|id| is_named_content(tree, *id) && !is_one_of_several(*id))
        };
        self.root = declared.or_else(named).unwrap_or(Tree::ROOT);
        let boilerplate: Vec<_> = self.walk(self.root).skip(1).filter(|id| self.is_boilerplate(*id)).collect();
        for id in boilerplate {
            self.stats[id].is_left_out = true;
        }
    }

    fn is_boilerplate(&self, id: NodeId) -> bool {
        let Self { tree, root, .. } = *self;
        let Some(name) = tree.name(id) else { return false };
        let SubtreeStats { text_bytes, link_bytes, has_h1, has_code_block, has_structure, .. } = self.stats[id];
        let is_mostly_links = link_bytes > text_bytes / 2;
        // An unclosed `<nav>` holds the rest of the page.
        if has_code_block || (!is_mostly_links && (has_h1 || text_bytes > self.text_bytes(root) / 2)) {
            return false;
        }
        let is_likely_boilerplate = || is_mostly_links || (root == Tree::ROOT && !is_in_article(tree, id));
        match *name {
            _ if BOILERPLATE_ROLES.contains(&role(tree, id)) => true,
            local_name!("nav") | local_name!("dialog") | local_name!("iframe") | local_name!("search") => true,
            local_name!("button") => !tree.parent(id).and_then(|id| tree.name(id)).is_some_and(is_running_text),
            local_name!("header") if has_structure && is_in_article(tree, id) => false,
            local_name!("header") => !has_h1 && is_likely_boilerplate(),
            local_name!("aside") => root == Tree::ROOT && !is_in_article(tree, id),
            local_name!("footer") => is_likely_boilerplate(),
            local_name!("div") | local_name!("ol") | local_name!("table") | local_name!("td") | local_name!("ul") => {
                // Older documentation makes the id of a section from its heading.
                let is_section = tree.classes(id).any(|class| class == "section");
                let is_prose = has_structure
                    && !is_mostly_links
                    && !classes_and_id(tree, id).any(|name| is_among(BOILERPLATE_WORDS, name));
                !has_h1 && !is_section && !is_prose && has_boilerplate_name(tree, id) && is_likely_boilerplate()
            }
            _ => false,
        }
    }
}

/// Whether the element's content is something other than the page's text.
fn holds_no_text(name: &LocalName) -> bool {
    matches!(
        *name,
        local_name!("datalist")
            | local_name!("head")
            | local_name!("iframe")
            | local_name!("noembed")
            | local_name!("noframes")
            | local_name!("script")
            | local_name!("select")
            | local_name!("style")
            | local_name!("template")
            | local_name!("title")
    )
}

/// Whether the script holds TeX for MathJax 2.
fn is_formula(tree: &Tree, script: NodeId) -> bool {
    tree.attribute(script, local_name!("type")).is_some_and(|kind| kind.starts_with("math/tex"))
}

/// A button inside one of these elements is part of the text, or the title of a column.
fn is_running_text(name: &LocalName) -> bool {
    matches!(name.as_bytes(), [b'h', b'1'..=b'6'] | b"p" | b"th")
}

pub fn is_main(tree: &Tree, id: NodeId) -> bool {
    tree.is(id, local_name!("main")) || role(tree, id) == "main"
}

fn role(tree: &Tree, id: NodeId) -> &str {
    tree.attribute(id, local_name!("role")).unwrap_or_default()
}

/// The `display` that an element's own `style` gives it.
pub fn display(tree: &Tree, id: NodeId) -> Option<&str> {
    let style = tree.attribute(id, local_name!("style"))?;
    let mut declarations = style.rsplit(';').filter_map(|declaration| declaration.split_once(':'));
    let (_, value) = declarations.find(|(property, _)| property.trim() == "display")?;
    value.trim_start().split([' ', '!']).next().map(str::trim_end)
}

fn is_hidden(tree: &Tree, id: NodeId) -> bool {
    let is_hidden = tree.attribute(id, local_name!("hidden")).is_some_and(|how| how != "until-found")
        || tree.attribute(id, local_name!("aria-hidden")) == Some("true")
        || display(tree, id) == Some("none");
    // The other tabs of an example are a click away, and React streams late content in hidden parts named `S:1`.
    is_hidden
        && role(tree, id) != "tabpanel"
        && !tree.attribute(id, local_name!("id")).is_some_and(|name| name.starts_with("S:"))
}

/// The element's classes and its id.
fn classes_and_id(tree: &Tree, id: NodeId) -> impl Iterator<Item = &str> {
    tree.classes(id).chain(tree.attribute(id, local_name!("id")))
}

fn is_among(known: &[&str], name: &str) -> bool {
    known.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn is_named_content(tree: &Tree, id: NodeId) -> bool {
    tree.is(id, local_name!("article")) || classes_and_id(tree, id).any(|name| is_among(CONTENT_NAMES, name))
}

fn has_boilerplate_name(tree: &Tree, id: NodeId) -> bool {
    classes_and_id(tree, id).flat_map(|name| name.split(['-', '_'])).any(|word| is_among(BOILERPLATE_WORDS, word))
}

fn is_in_article(tree: &Tree, id: NodeId) -> bool {
    let mut ancestors = std::iter::successors(tree.parent(id), |id| tree.parent(*id));
    ancestors.any(|id| tree.is(id, local_name!("article")) || tree.is(id, local_name!("section")))
}
