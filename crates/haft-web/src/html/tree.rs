//! A document as one flat list of nodes, so that neither walking nor dropping it recurses.

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::iter::successors;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::StrTendril;
use html5ever::{Attribute, LocalName, QualName, ns};

use super::classes::{Meaning, meaning};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id(NonZeroU32);

#[derive(Clone, Copy)]
pub enum Edge {
    Start(Id),
    End(Id),
}

/// A value for each node.
pub struct PerNode<T>(Vec<T>);

impl<T> Index<Id> for PerNode<T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.0[id.0.get() as usize - 1]
    }
}

impl<T> IndexMut<Id> for PerNode<T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.0[id.0.get() as usize - 1]
    }
}

#[derive(Default)]
enum Data {
    #[default]
    Empty,
    Element(QualName, Vec<Attribute>),
    Text(StrTendril),
}

#[derive(Default)]
struct Node {
    data: Data,
    parent: Option<Id>,
    previous: Option<Id>,
    next: Option<Id>,
    first: Option<Id>,
    last: Option<Id>,
}

pub struct Tree {
    nodes: PerNode<Node>,
    attribute_count: usize,
}

impl Tree {
    pub const ROOT: Id = Id(NonZeroU32::MIN);

    pub fn per_node<T: Default + Clone>(&self) -> PerNode<T> {
        PerNode(vec![T::default(); self.nodes.0.len()])
    }

    pub fn name(&self, id: Id) -> Option<&LocalName> {
        if let Data::Element(name, _) = &self.nodes[id].data { Some(&name.local) } else { None }
    }

    pub fn is(&self, id: Id, name: LocalName) -> bool {
        self.name(id) == Some(&name)
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        if let Data::Text(text) = &self.nodes[id].data { Some(text) } else { None }
    }

    pub fn attribute(&self, id: Id, name: LocalName) -> Option<&str> {
        let Data::Element(_, attributes) = &self.nodes[id].data else { return None };
        attributes.iter().find(|attribute| attribute.name.local == name).map(|attribute| &*attribute.value)
    }

    pub fn classes(&self, id: Id) -> impl Iterator<Item = &str> {
        self.attribute(id, html5ever::local_name!("class")).unwrap_or_default().split_ascii_whitespace()
    }

    pub fn has_class(&self, id: Id, wanted: Meaning) -> bool {
        self.classes(id).any(|class| meaning(class.as_bytes()) == Some(wanted))
    }

    pub fn has_attributes(&self, id: Id) -> bool {
        matches!(&self.nodes[id].data, Data::Element(_, attributes) if !attributes.is_empty())
    }

    pub fn parent(&self, id: Id) -> Option<Id> {
        self.nodes[id].parent
    }

    pub fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        successors(self.nodes[id].first, |child| self.nodes[*child].next)
    }

    /// `root` and all beneath it in the order of the document, except beneath a node that `enters` turns down.
    pub fn walk(&self, root: Id, enters: impl Fn(Id) -> bool) -> impl Iterator<Item = Id> {
        successors(Some(root), move |&id| {
            let mut upwards = successors(Some(id), |id| self.parent(*id)).take_while(|id| *id != root);
            self.nodes[id].first.filter(|_| enters(id)).or_else(|| upwards.find_map(|id| self.nodes[id].next))
        })
    }

    /// The same, with the end of each node too.
    pub fn edges(&self, root: Id, enters: impl Fn(Id) -> bool) -> impl Iterator<Item = Edge> {
        successors(Some(Edge::Start(root)), move |&edge| match edge {
            Edge::Start(id) => Some(self.nodes[id].first.filter(|_| enters(id)).map_or(Edge::End(id), Edge::Start)),
            Edge::End(id) if id == root => None,
            Edge::End(id) => self.nodes[id].next.map(Edge::Start).or(self.parent(id).map(Edge::End)),
        })
    }

    pub fn find(&self, root: Id, name: LocalName) -> Option<Id> {
        self.walk(root, |_| true).find(|id| self.name(*id) == Some(&name))
    }

    /// In the order of their start tags. Those of drawings, which have a `<title>` of their own, are left aside.
    pub fn all(&self, wanted: LocalName) -> impl Iterator<Item = Id> {
        let is_wanted = move |node: &Node| matches!(&node.data, Data::Element(name, _) if name.local == wanted && name.ns == ns!(html));
        let found = self.nodes.0.iter().zip(1..).filter(move |(node, _)| is_wanted(node));
        found.filter_map(|(_, number)| NonZeroU32::new(number).map(Id))
    }

    pub fn text_within(&self, root: Id) -> String {
        self.walk(root, |_| true).filter_map(|id| self.text(id)).collect()
    }

    pub fn append(&mut self, parent: Id, child: Id) {
        self.insert(parent, None, NodeOrText::AppendNode(child));
    }

    pub fn remove_children(&mut self, parent: Id) {
        while let Some(child) = self.nodes[parent].first {
            self.detach(child);
        }
    }

    pub fn replace_by_children(&mut self, id: Id) {
        let Some(parent) = self.parent(id) else { return };
        while let Some(child) = self.nodes[id].first {
            self.insert(parent, Some(id), NodeOrText::AppendNode(child));
        }
        self.detach(id);
    }

    fn add(&mut self, data: Data) -> Id {
        self.nodes.0.push(Node { data, ..Node::default() });
        Id(NonZeroU32::new(self.nodes.0.len() as u32).expect("the parser stops long before the count wraps"))
    }

    fn detach(&mut self, id: Id) {
        let Node { parent, previous, next, .. } = &mut self.nodes[id];
        let (Some(parent), previous, next) = (parent.take(), previous.take(), next.take()) else { return };
        *self.link_after(parent, previous) = next;
        *self.link_before(parent, next) = previous;
    }

    /// Puts `child` in `parent`, before `next` or else last.
    fn insert(&mut self, parent: Id, next: Option<Id>, child: NodeOrText<Id>) {
        let id = match child {
            NodeOrText::AppendNode(id) => id,
            NodeOrText::AppendText(text) => {
                let previous = *self.link_before(parent, next);
                if let Some(Data::Text(earlier)) = previous.map(|previous| &mut self.nodes[previous].data) {
                    return earlier.push_tendril(&text);
                }
                self.add(Data::Text(text))
            }
        };
        self.detach(id);
        let previous = self.link_before(parent, next).replace(id);
        *self.link_after(parent, previous) = Some(id);
        let node = &mut self.nodes[id];
        (node.parent, node.previous, node.next) = (Some(parent), previous, next);
    }

    fn link_after(&mut self, parent: Id, sibling: Option<Id>) -> &mut Option<Id> {
        match sibling {
            Some(sibling) => &mut self.nodes[sibling].next,
            None => &mut self.nodes[parent].first,
        }
    }

    fn link_before(&mut self, parent: Id, sibling: Option<Id>) -> &mut Option<Id> {
        match sibling {
            Some(sibling) => &mut self.nodes[sibling].previous,
            None => &mut self.nodes[parent].last,
        }
    }
}

/// A tree that html5ever is building.
pub struct Growing(RefCell<Tree>);

impl Growing {
    pub fn with_capacity(node_count: usize) -> Self {
        let mut nodes = Vec::with_capacity(node_count);
        nodes.push(Node::default());
        Self(RefCell::new(Tree { nodes: PerNode(nodes), attribute_count: 0 }))
    }

    pub fn node_count(&self) -> usize {
        self.0.borrow().nodes.0.len()
    }

    /// About what the nodes take, with what later steps note about each. Text is not counted.
    pub fn bytes(&self) -> usize {
        const NOTES_BYTES: usize = 32;
        let tree = self.0.borrow();
        tree.nodes.0.len() * (size_of::<Node>() + NOTES_BYTES) + tree.attribute_count * size_of::<Attribute>()
    }
}

impl TreeSink for Growing {
    type Handle = Id;
    type Output = Tree;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Tree {
        self.0.into_inner()
    }

    fn get_document(&self) -> Id {
        Tree::ROOT
    }

    fn elem_name<'a>(&'a self, target: &'a Id) -> Ref<'a, QualName> {
        Ref::map(self.0.borrow(), |tree| match &tree.nodes[*target].data {
            Data::Element(name, _) => name,
            _ => unreachable!("only elements are asked for their names"),
        })
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> Id {
        let mut tree = self.0.borrow_mut();
        tree.attribute_count += attributes.len();
        tree.add(Data::Element(name, attributes))
    }

    fn create_comment(&self, _: StrTendril) -> Id {
        self.0.borrow_mut().add(Data::Empty)
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Id {
        self.0.borrow_mut().add(Data::Empty)
    }

    fn append(&self, parent: &Id, child: NodeOrText<Id>) {
        self.0.borrow_mut().insert(*parent, None, child);
    }

    fn append_before_sibling(&self, sibling: &Id, child: NodeOrText<Id>) {
        let mut tree = self.0.borrow_mut();
        if let Some(parent) = tree.parent(*sibling) {
            tree.insert(parent, Some(*sibling), child);
        }
    }

    fn append_based_on_parent_node(&self, element: &Id, previous: &Id, child: NodeOrText<Id>) {
        let has_parent = self.0.borrow().parent(*element).is_some();
        if has_parent { self.append_before_sibling(element, child) } else { self.append(previous, child) }
    }

    fn remove_from_parent(&self, target: &Id) {
        self.0.borrow_mut().detach(*target);
    }

    fn reparent_children(&self, node: &Id, new_parent: &Id) {
        let mut tree = self.0.borrow_mut();
        while let Some(child) = tree.nodes[*node].first {
            tree.append(*new_parent, child);
        }
    }

    fn get_template_contents(&self, target: &Id) -> Id {
        *target
    }

    /// They stay templates until the tree is whole.
    fn allow_declarative_shadow_roots(&self, _: &Id) -> bool {
        false
    }

    fn same_node(&self, x: &Id, y: &Id) -> bool {
        x == y
    }

    fn parse_error(&self, _: Cow<'static, str>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn add_attrs_if_missing(&self, _: &Id, _: Vec<Attribute>) {}
}
