//! A document as one flat list of nodes, so that neither walking nor dropping it recurses.

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::iter::successors;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::StrTendril;
use html5ever::{Attribute, LocalName, QualName, ns};

use super::classes::{ClassRole, class_role};

/// A node's position in its tree's list, counted from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeId(NonZeroU32);

/// A step of a walk that reports both entering and leaving a node.
#[derive(Clone, Copy)]
pub enum Edge {
    Start(NodeId),
    End(NodeId),
}

/// A value for each node.
pub struct PerNode<T>(Vec<T>);

impl<T> Index<NodeId> for PerNode<T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        &self.0[id.0.get() as usize - 1]
    }
}

impl<T> IndexMut<NodeId> for PerNode<T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.0[id.0.get() as usize - 1]
    }
}

#[derive(Default)]
enum NodeData {
    /// The document itself, a comment or a processing instruction.
    #[default]
    Empty,
    Element(QualName, Vec<Attribute>),
    Text(StrTendril),
}

#[derive(Default)]
struct Node {
    data: NodeData,
    parent: Option<NodeId>,
    previous: Option<NodeId>,
    next: Option<NodeId>,
    first_child: Option<NodeId>,
    last_child: Option<NodeId>,
}

/// A parsed HTML document.
pub struct Tree {
    nodes: PerNode<Node>,
    attribute_count: usize,
}

impl Tree {
    pub const ROOT: NodeId = NodeId(NonZeroU32::MIN);

    pub fn per_node<T: Default + Clone>(&self) -> PerNode<T> {
        PerNode(vec![T::default(); self.nodes.0.len()])
    }

    pub fn name(&self, id: NodeId) -> Option<&LocalName> {
        if let NodeData::Element(name, _) = &self.nodes[id].data { Some(&name.local) } else { None }
    }

    pub fn is(&self, id: NodeId, name: LocalName) -> bool {
        self.name(id) == Some(&name)
    }

    pub fn text(&self, id: NodeId) -> Option<&str> {
        if let NodeData::Text(text) = &self.nodes[id].data { Some(text) } else { None }
    }

    pub fn attribute(&self, id: NodeId, name: LocalName) -> Option<&str> {
        let NodeData::Element(_, attributes) = &self.nodes[id].data else { return None };
        attributes.iter().find(|attribute| attribute.name.local == name).map(|attribute| &*attribute.value)
    }

    pub fn classes(&self, id: NodeId) -> impl Iterator<Item = &str> {
        self.attribute(id, html5ever::local_name!("class")).unwrap_or_default().split_ascii_whitespace()
    }

    pub fn has_class(&self, id: NodeId, wanted: ClassRole) -> bool {
        self.classes(id).any(|class| class_role(class.as_bytes()) == Some(wanted))
    }

    pub fn has_attributes(&self, id: NodeId) -> bool {
        matches!(&self.nodes[id].data, NodeData::Element(_, attributes) if !attributes.is_empty())
    }

    pub fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.nodes[id].parent
    }

    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        successors(self.nodes[id].first_child, |child| self.nodes[*child].next)
    }

    /// `root` and its descendants, in document order. It skips the descendants of a node for which `enters` is false.
    pub fn walk(&self, root: NodeId, enters: impl Fn(NodeId) -> bool) -> impl Iterator<Item = NodeId> {
        successors(Some(root), move |&id| {
            let mut upwards = successors(Some(id), |id| self.parent(*id)).take_while(|id| *id != root);
            self.nodes[id].first_child.filter(|_| enters(id)).or_else(|| upwards.find_map(|id| self.nodes[id].next))
        })
    }

    /// Like [`Self::walk`], but also reports the end of each node.
    pub fn edges(&self, root: NodeId, enters: impl Fn(NodeId) -> bool) -> impl Iterator<Item = Edge> {
        successors(Some(Edge::Start(root)), move |&edge| match edge {
            Edge::Start(id) => {
                Some(self.nodes[id].first_child.filter(|_| enters(id)).map_or(Edge::End(id), Edge::Start))
            }
            Edge::End(id) if id == root => None,
            Edge::End(id) => self.nodes[id].next.map(Edge::Start).or(self.parent(id).map(Edge::End)),
        })
    }

    pub fn find(&self, root: NodeId, name: LocalName) -> Option<NodeId> {
        self.walk(root, |_| true).find(|id| self.name(*id) == Some(&name))
    }

    /// All HTML elements with this name, in the order of their start tags. SVG elements, such as its `<title>`, are
    /// skipped.
    pub fn all(&self, wanted: LocalName) -> impl Iterator<Item = NodeId> {
        let is_wanted = move |node: &Node| matches!(&node.data, NodeData::Element(name, _) if name.local == wanted && name.ns == ns!(html));
        let found = self.nodes.0.iter().zip(1..).filter(move |(node, _)| is_wanted(node));
        found.filter_map(|(_, number)| NonZeroU32::new(number).map(NodeId))
    }

    pub fn text_within(&self, root: NodeId) -> String {
        self.walk(root, |_| true).filter_map(|id| self.text(id)).collect()
    }

    pub fn append(&mut self, parent: NodeId, child: NodeId) {
        self.insert(parent, None, NodeOrText::AppendNode(child));
    }

    pub fn remove_children(&mut self, parent: NodeId) {
        while let Some(child) = self.nodes[parent].first_child {
            self.detach(child);
        }
    }

    pub fn replace_by_children(&mut self, id: NodeId) {
        let Some(parent) = self.parent(id) else { return };
        while let Some(child) = self.nodes[id].first_child {
            self.insert(parent, Some(id), NodeOrText::AppendNode(child));
        }
        self.detach(id);
    }

    fn add(&mut self, data: NodeData) -> NodeId {
        self.nodes.0.push(Node { data, ..Node::default() });
        NodeId(NonZeroU32::new(self.nodes.0.len() as u32).expect("the parser stops long before the count wraps"))
    }

    fn detach(&mut self, id: NodeId) {
        let Node { parent, previous, next, .. } = &mut self.nodes[id];
        let previous = previous.take();
        let next = next.take();
        let Some(parent) = parent.take() else { return };
        *self.link_after(parent, previous) = next;
        *self.link_before(parent, next) = previous;
    }

    /// Puts `child` in `parent`, before `next` or else last.
    fn insert(&mut self, parent: NodeId, next: Option<NodeId>, child: NodeOrText<NodeId>) {
        let id = match child {
            NodeOrText::AppendNode(id) => id,
            NodeOrText::AppendText(text) => {
                let previous = *self.link_before(parent, next);
                if let Some(NodeData::Text(earlier)) = previous.map(|previous| &mut self.nodes[previous].data) {
                    earlier.push_tendril(&text);
                    return;
                }
                self.add(NodeData::Text(text))
            }
        };
        self.detach(id);
        let previous = self.link_before(parent, next).replace(id);
        *self.link_after(parent, previous) = Some(id);
        let node = &mut self.nodes[id];
        node.parent = Some(parent);
        node.previous = previous;
        node.next = next;
    }

    /// The link to the node after `sibling`, or to the first child if there is no `sibling`.
    fn link_after(&mut self, parent: NodeId, sibling: Option<NodeId>) -> &mut Option<NodeId> {
        match sibling {
            Some(sibling) => &mut self.nodes[sibling].next,
            None => &mut self.nodes[parent].first_child,
        }
    }

    /// The link to the node before `sibling`, or to the last child if there is no `sibling`.
    fn link_before(&mut self, parent: NodeId, sibling: Option<NodeId>) -> &mut Option<NodeId> {
        match sibling {
            Some(sibling) => &mut self.nodes[sibling].previous,
            None => &mut self.nodes[parent].last_child,
        }
    }
}

/// A tree that html5ever is building.
pub struct TreeInProgress(RefCell<Tree>);

impl TreeInProgress {
    pub fn with_capacity(node_count: usize) -> Self {
        let mut nodes = Vec::with_capacity(node_count);
        nodes.push(Node::default());
        Self(RefCell::new(Tree { nodes: PerNode(nodes), attribute_count: 0 }))
    }

    pub fn node_count(&self) -> usize {
        self.0.borrow().nodes.0.len()
    }

    /// About how much memory the nodes take, with the stats that later steps keep for each. Text is not counted.
    pub fn bytes(&self) -> usize {
        const STATS_BYTES: usize = 32;
        let tree = self.0.borrow();
        tree.nodes.0.len() * (size_of::<Node>() + STATS_BYTES) + tree.attribute_count * size_of::<Attribute>()
    }
}

impl TreeSink for TreeInProgress {
    type Handle = NodeId;
    type Output = Tree;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Tree {
        self.0.into_inner()
    }

    fn get_document(&self) -> NodeId {
        Tree::ROOT
    }

    fn elem_name<'a>(&'a self, target: &'a NodeId) -> Ref<'a, QualName> {
        Ref::map(self.0.borrow(), |tree| match &tree.nodes[*target].data {
            NodeData::Element(name, _) => name,
            _ => unreachable!("only elements are asked for their names"),
        })
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> NodeId {
        let mut tree = self.0.borrow_mut();
        tree.attribute_count += attributes.len();
        tree.add(NodeData::Element(name, attributes))
    }

    fn create_comment(&self, _: StrTendril) -> NodeId {
        self.0.borrow_mut().add(NodeData::Empty)
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> NodeId {
        self.0.borrow_mut().add(NodeData::Empty)
    }

    fn append(&self, parent: &NodeId, child: NodeOrText<NodeId>) {
        self.0.borrow_mut().insert(*parent, None, child);
    }

    fn append_before_sibling(&self, sibling: &NodeId, child: NodeOrText<NodeId>) {
        let mut tree = self.0.borrow_mut();
        if let Some(parent) = tree.parent(*sibling) {
            tree.insert(parent, Some(*sibling), child);
        }
    }

    fn append_based_on_parent_node(&self, element: &NodeId, previous: &NodeId, child: NodeOrText<NodeId>) {
        let has_parent = self.0.borrow().parent(*element).is_some();
        if has_parent { self.append_before_sibling(element, child) } else { self.append(previous, child) }
    }

    fn remove_from_parent(&self, target: &NodeId) {
        self.0.borrow_mut().detach(*target);
    }

    fn reparent_children(&self, node: &NodeId, new_parent: &NodeId) {
        let mut tree = self.0.borrow_mut();
        while let Some(child) = tree.nodes[*node].first_child {
            tree.append(*new_parent, child);
        }
    }

    fn get_template_contents(&self, target: &NodeId) -> NodeId {
        *target
    }

    /// Shadow roots stay templates here. The `shadow` module flattens them once the tree is complete.
    fn allow_declarative_shadow_roots(&self, _: &NodeId) -> bool {
        false
    }

    fn same_node(&self, x: &NodeId, y: &NodeId) -> bool {
        x == y
    }

    fn parse_error(&self, _: Cow<'static, str>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn add_attrs_if_missing(&self, _: &NodeId, _: Vec<Attribute>) {}
}
