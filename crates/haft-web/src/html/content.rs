//! Tells a page's content from what surrounds it.
//!
//! It goes by what the page declares, and guesses from names only with care: a stray menu costs a few tokens, but a
//! lost paragraph misleads.

use html5ever::{LocalName, local_name};

use super::classes::Meaning;
use super::tree::{Id, PerNode, Tree};

const CONTENT_NAMES: &[&str] =
    &["article", "content", "entry-content", "main", "main-content", "maincontent", "markdown-body", "post-content"];
/// Words of a class or an id.
const SURROUNDING_WORDS: &[&str] = &[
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
const SURROUNDING_ROLES: &[&str] =
    &["alertdialog", "banner", "complementary", "contentinfo", "dialog", "menu", "menubar", "navigation", "search"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Main,
    Whole,
}

/// What a node holds, itself included.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    text_bytes: u32,
    link_bytes: u32,
    has_title: bool,
    pub has_code_block: bool,
    /// A table or a heading, which no cell of a data table holds.
    pub has_structure: bool,
    is_left_out: bool,
}

pub struct Content<'a> {
    pub tree: &'a Tree,
    pub root: Id,
    measures: PerNode<Measure>,
}

impl<'a> Content<'a> {
    pub fn choose(tree: &'a Tree, extent: Extent) -> Self {
        let mut content = Self { tree, root: Tree::ROOT, measures: tree.per_node() };
        let elements = content.measure();
        let page_bytes = content.text_bytes(Tree::ROOT);
        for &id in &elements {
            // A page that hides all of itself means to show it by script.
            let is_all = content.text_bytes(id) > page_bytes / 10 * 9;
            content.measures[id].is_left_out |= content.is_ornament(id) || (is_hidden(tree, id) && !is_all);
        }
        if extent == Extent::Main {
            content.narrow();
        }
        content
    }

    pub fn shows(&self, id: Id) -> bool {
        !self.measures[id].is_left_out
    }

    pub fn measure_of(&self, id: Id) -> Measure {
        self.measures[id]
    }

    pub fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        self.tree.children(id).filter(|child| self.shows(*child))
    }

    pub fn walk(&self, root: Id) -> impl Iterator<Item = Id> {
        self.tree.walk(root, |id| self.shows(id)).filter(|id| self.shows(*id))
    }

    pub fn text_bytes(&self, id: Id) -> u32 {
        self.measures[id].text_bytes
    }

    /// Gives the elements that have attributes.
    fn measure(&mut self) -> Vec<Id> {
        let tree = self.tree;
        let mut nodes: Vec<_> = tree.walk(Tree::ROOT, |id| !tree.name(id).is_some_and(is_opaque)).collect();
        for &id in nodes.iter().rev() {
            let own = &mut self.measures[id];
            match tree.name(id) {
                None => own.text_bytes += tree.text(id).map_or(0, |text| text.trim_ascii().len() as u32),
                Some(&local_name!("a")) => own.link_bytes = own.text_bytes,
                Some(&local_name!("pre")) => own.has_code_block = true,
                Some(&local_name!("h1")) => (own.has_title, own.has_structure) = (true, true),
                Some(&local_name!("table") | &local_name!("h2") | &local_name!("h3")) => own.has_structure = true,
                Some(&local_name!("script")) => own.is_left_out = !is_formula(tree, id),
                Some(name) => own.is_left_out = is_opaque(name) && *name != local_name!("iframe"),
            }
            let own = *own;
            let Some(parent) = tree.parent(id).map(|parent| &mut self.measures[parent]) else { continue };
            parent.text_bytes += own.text_bytes;
            parent.link_bytes += own.link_bytes;
            parent.has_title |= own.has_title;
            parent.has_code_block |= own.has_code_block;
            parent.has_structure |= own.has_structure;
        }
        nodes.retain(|id| tree.has_attributes(*id));
        nodes
    }

    /// A grid's `gutter` has the name of one, but holds words.
    fn is_ornament(&self, id: Id) -> bool {
        let tree = self.tree;
        let has_words =
            || tree.walk(id, |_| true).filter_map(|id| tree.text(id)).any(|text| text.contains(char::is_alphabetic));
        let is_link = tree.is(id, local_name!("a"));
        tree.has_class(id, Meaning::Ornament) && (is_link || !has_words())
    }

    fn narrow(&mut self) {
        let tree = self.tree;
        let prose = |id: Id| self.text_bytes(id) - self.measures[id].link_bytes;
        let elements: Vec<_> = self.walk(Tree::ROOT).filter(|id| tree.name(*id).is_some()).collect();
        let declared = elements.iter().copied().filter(|id| is_main(tree, *id)).max_by_key(|id| self.text_bytes(*id));
        let declared = declared.filter(|id| self.text_bytes(*id) > prose(Tree::ROOT) / 20);
        // The last is the innermost, and it must not leave the page's heading behind.
        let is_most = |id: &Id| {
            prose(*id) > prose(Tree::ROOT) / 4 * 3
                && self.measures[*id].has_title == self.measures[Tree::ROOT].has_title
        };
        // One of several articles, such as a question above its answers, is not the whole content.
        let is_one_of_several = |id: Id| {
            let is_article = |id: &Id| tree.is(*id, local_name!("article"));
            is_article(&id)
                && tree.parent(id).is_some_and(|parent| self.children(parent).filter(is_article).nth(1).is_some())
        };
        let named = || {
            elements.iter().copied().filter(is_most).rfind(|id| is_named_content(tree, *id) && !is_one_of_several(*id))
        };
        self.root = declared.or_else(named).unwrap_or(Tree::ROOT);
        let surroundings: Vec<_> = self.walk(self.root).skip(1).filter(|id| self.is_surrounding(*id)).collect();
        surroundings.into_iter().for_each(|id| self.measures[id].is_left_out = true);
    }

    fn is_surrounding(&self, id: Id) -> bool {
        let Self { tree, root, .. } = *self;
        let Some(name) = tree.name(id) else { return false };
        let Measure { text_bytes, link_bytes, has_title, has_code_block, has_structure, .. } = self.measures[id];
        let is_mostly_links = link_bytes > text_bytes / 2;
        // An unclosed `<nav>` holds the rest of the page.
        if has_code_block || (!is_mostly_links && (has_title || text_bytes > self.text_bytes(root) / 2)) {
            return false;
        }
        let is_suspect = || is_mostly_links || (root == Tree::ROOT && !is_in_article(tree, id));
        match *name {
            _ if SURROUNDING_ROLES.contains(&role(tree, id)) => true,
            local_name!("nav") | local_name!("dialog") | local_name!("iframe") | local_name!("search") => true,
            local_name!("button") => !tree.parent(id).and_then(|id| tree.name(id)).is_some_and(is_running_text),
            local_name!("header") if has_structure && is_in_article(tree, id) => false,
            local_name!("header") => !has_title && is_suspect(),
            local_name!("aside") => root == Tree::ROOT && !is_in_article(tree, id),
            local_name!("footer") => is_suspect(),
            local_name!("div") | local_name!("ol") | local_name!("table") | local_name!("td") | local_name!("ul") => {
                // Older documentation makes the id of a section from its heading.
                let is_section = tree.classes(id).any(|class| class == "section");
                let is_prose =
                    has_structure && !is_mostly_links && !names(tree, id).any(|name| is_among(SURROUNDING_WORDS, name));
                !has_title && !is_section && !is_prose && has_surrounding_name(tree, id) && is_suspect()
            }
            _ => false,
        }
    }
}

/// What these hold is no text of the page.
fn is_opaque(name: &LocalName) -> bool {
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

/// As MathJax 2 takes them.
fn is_formula(tree: &Tree, script: Id) -> bool {
    tree.attribute(script, local_name!("type")).is_some_and(|kind| kind.starts_with("math/tex"))
}

/// A button in one of these is a word of the text, or the title of a column.
fn is_running_text(name: &LocalName) -> bool {
    matches!(name.as_bytes(), [b'h', b'1'..=b'6'] | b"p" | b"th")
}

pub fn is_main(tree: &Tree, id: Id) -> bool {
    tree.is(id, local_name!("main")) || role(tree, id) == "main"
}

fn role(tree: &Tree, id: Id) -> &str {
    tree.attribute(id, local_name!("role")).unwrap_or_default()
}

/// The `display` that an element's own `style` gives it.
pub fn display(tree: &Tree, id: Id) -> Option<&str> {
    let style = tree.attribute(id, local_name!("style"))?;
    let mut declarations = style.rsplit(';').filter_map(|declaration| declaration.split_once(':'));
    let (_, value) = declarations.find(|(property, _)| property.trim() == "display")?;
    value.trim_start().split([' ', '!']).next().map(str::trim_end)
}

fn is_hidden(tree: &Tree, id: Id) -> bool {
    let is_hidden = tree.attribute(id, local_name!("hidden")).is_some_and(|how| how != "until-found")
        || tree.attribute(id, local_name!("aria-hidden")) == Some("true")
        || display(tree, id) == Some("none");
    // The other tabs of an example are a click away, and React streams late content in hidden parts named `S:1`.
    is_hidden
        && role(tree, id) != "tabpanel"
        && !tree.attribute(id, local_name!("id")).is_some_and(|name| name.starts_with("S:"))
}

fn names(tree: &Tree, id: Id) -> impl Iterator<Item = &str> {
    tree.classes(id).chain(tree.attribute(id, local_name!("id")))
}

fn is_among(known: &[&str], name: &str) -> bool {
    known.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn is_named_content(tree: &Tree, id: Id) -> bool {
    tree.is(id, local_name!("article")) || names(tree, id).any(|name| is_among(CONTENT_NAMES, name))
}

fn has_surrounding_name(tree: &Tree, id: Id) -> bool {
    names(tree, id).flat_map(|name| name.split(['-', '_'])).any(|word| is_among(SURROUNDING_WORDS, word))
}

fn is_in_article(tree: &Tree, id: Id) -> bool {
    let mut ancestors = std::iter::successors(tree.parent(id), |id| tree.parent(*id));
    ancestors.any(|id| tree.is(id, local_name!("article")) || tree.is(id, local_name!("section")))
}
