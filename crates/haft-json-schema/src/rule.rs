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

/// One check of a subschema.
pub enum Rule {
    /// The schema `false`.
    Never,
    Assert(Assertion),
    InPlace(InPlaceRule),
    Array(ArrayRule),
    Object(ObjectRule),
}

/// Applies subschemas to the same value.
pub enum InPlaceRule {
    Reference(NodeId),
    Not(NodeId),
    AllOf(Vec<NodeId>),
    AnyOf(Union),
    OneOf(Union),
    If { condition: NodeId, then: Option<NodeId>, otherwise: Option<NodeId> },
}

/// The branches of an `anyOf` or a `oneOf`.
pub struct Union {
    pub branches: Vec<NodeId>,
    /// For each branch, the properties that it allows one value for. They tell which branch was meant.
    pub constants: Vec<Vec<(String, serde_json::Value)>>,
    /// Whether a discriminator stands in for it where the value is an object.
    pub is_tagged: bool,
}

/// What a schema says about the items or properties that its other keywords do not cover.
#[derive(Clone, Copy)]
pub enum Rest {
    /// The subschema is `false`, for which Ajv has special messages.
    Forbidden,
    Schema(NodeId),
}

pub enum ArrayRule {
    Tuple(Vec<NodeId>),
    Each(NodeId),
    /// Applies to the items after the first `count`.
    After {
        keyword: &'static str,
        count: usize,
        rest: Rest,
    },
    Contains {
        node: NodeId,
        min: usize,
        max: Option<usize>,
    },
    Unique(ItemTypes),
    Unevaluated(Rest),
}

/// What a schema says of the type of an array's items.
#[derive(Clone, Copy)]
pub enum ItemTypes {
    Scalars,
    Any,
}

pub enum ObjectRule {
    Required(Vec<String>),
    PropertyNames(NodeId),
    Additional {
        known: HashSet<String>,
        patterns: Vec<Assertion>,
        rest: Rest,
    },
    /// If `property` is present, the `needed` ones must be too.
    DependentRequired {
        keyword: &'static str,
        property: String,
        needed: Vec<String>,
    },
    /// If the property is present, the whole object must match the subschema.
    DependentSchema(String, NodeId),
    Property(String, NodeId),
    /// An entry of `patternProperties`.
    PatternProperty(Assertion, NodeId),
    Discriminator {
        tag: String,
        branches: HashMap<String, NodeId>,
    },
    Unevaluated(Rest),
}
