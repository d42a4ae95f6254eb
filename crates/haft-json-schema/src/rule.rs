//! A compiled schema.

use std::collections::{HashMap, HashSet};

use super::assertion::Assertion;

/// An index into [`Graph::nodes`]. The root is 0.
pub type NodeId = usize;

pub struct Graph {
    pub nodes: Vec<Node>,
    /// Whether any rule asks which children the other rules looked at.
    pub has_unevaluated: bool,
}

#[derive(Default)]
pub struct Node {
    /// What Ajv's `schemaPath` starts with for this subschema.
    pub path: String,
    /// In the order in which Ajv applies them.
    pub rules: Vec<Rule>,
}

pub enum Rule {
    Never,
    Assert(Assertion),
    Whole(WholeRule),
    Array(ArrayRule),
    Object(ObjectRule),
}

/// Applies subschemas to the same value.
pub enum WholeRule {
    Reference(NodeId),
    Not(NodeId),
    AllOf(Vec<NodeId>),
    AnyOf(Union),
    OneOf(Union),
    If { condition: NodeId, then: Option<NodeId>, otherwise: Option<NodeId> },
}

pub struct Union {
    pub branches: Vec<NodeId>,
    /// For each branch, the properties that it allows one value for. They tell which branch was meant.
    pub constants: Vec<Vec<(String, serde_json::Value)>>,
    /// Whether a discriminator stands in for it where the value is an object.
    pub is_tagged: bool,
}

/// A subschema for the children that are left over. `None` is `false`, which has messages of its own.
pub type Rest = Option<NodeId>;

pub enum ArrayRule {
    Tuple(Vec<NodeId>),
    Each(NodeId),
    After { keyword: &'static str, count: usize, rest: Rest },
    Contains { node: NodeId, least: usize, most: Option<usize> },
    Unique(Items),
    Unevaluated(Rest),
}

/// What a schema says of the type of an array's items.
#[derive(Clone, Copy)]
pub enum Items {
    Scalars,
    Any,
}

pub enum ObjectRule {
    Required(Vec<String>),
    Names(NodeId),
    Additional { known: HashSet<String>, patterns: Vec<Assertion>, rest: Rest },
    Needs { keyword: &'static str, property: String, needed: Vec<String> },
    Implies(String, NodeId),
    Property(String, NodeId),
    Matching(Assertion, NodeId),
    Tagged { tag: String, branches: HashMap<String, NodeId> },
    Unevaluated(Rest),
}
