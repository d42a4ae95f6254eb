//! Compiles a schema into a [`Graph`]. It uses a work list and not recursion, because references can form chains of any
//! length.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use referencing::{Draft, Registry, Resolver};
use serde_json::Value;

use super::assertion::AssertionCache;
use super::discriminator;
use super::json::pointer_segment;
use super::rule::{ArrayRule, Graph, InPlaceRule, ItemTypes, Node, NodeId, ObjectRule, Rest, Rule, Union};

type Result<T> = std::result::Result<T, String>;

const BASE: &str = "json-schema:///";
/// The most memory for a graph, roughly, in bytes. A subschema is compiled once for each way in which it is referred
/// to.
const MAX_GRAPH_SIZE: usize = 64_000_000;
const NODE_SIZE: usize = 256;
const MAX_ALIASES: usize = 2;
/// What `encodeURIComponent` escapes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

pub fn compile(schema: &Value) -> Result<Graph> {
    let draft = checked_draft(schema)?;
    let resource = draft.create_resource_ref(schema);
    // With no retriever, a reference to another document is an error.
    let registry = Registry::new().draft(draft).add(BASE, resource).and_then(|registry| registry.prepare());
    let registry = registry.map_err(unresolved)?;
    let resolver = registry.resolver(referencing::uri::from_str(BASE).map_err(unresolved)?);
    let resolver = resolver.in_subresource(resource).map_err(unresolved)?;
    let mut compiler = Compiler {
        graph: Graph { nodes: Vec::new(), has_unevaluated: false },
        queue: Vec::new(),
        targets: HashMap::new(),
        has_references: HashMap::new(),
        assertions: AssertionCache::default(),
        size: 0,
    };
    compiler.enqueue(Subschema { value: schema, path: "#".to_owned(), resolver, draft })?;
    while let Some((id, subschema)) = compiler.queue.pop() {
        compiler.graph.nodes[id] = Node { rules: compiler.rules(&subschema)?, path: subschema.path };
    }
    Ok(compiler.graph)
}

/// Finds the schema's draft, and validates the schema against it. One that names no draft is taken as 2020-12, unless
/// only draft 7 allows it.
fn checked_draft(schema: &Value) -> Result<Draft> {
    let draft = match schema["$schema"].as_str().map(Draft::from_schema_uri) {
        None if jsonschema::draft202012::meta::is_valid(schema) => return Ok(Draft::Draft202012),
        None | Some(Draft::Draft6 | Draft::Draft7) => Draft::Draft7,
        Some(draft @ (Draft::Draft201909 | Draft::Draft202012)) => draft,
        Some(_) => return Err("`$schema` must name draft 7, 2019-09 or 2020-12".to_owned()),
    };
    let verdict = match draft {
        Draft::Draft7 => jsonschema::draft7::meta::validate(schema),
        Draft::Draft201909 => jsonschema::draft201909::meta::validate(schema),
        _ => jsonschema::draft202012::meta::validate(schema),
    };
    verdict.map(|()| draft).map_err(|error| format!("at #{}, {error}", error.instance_path()))
}

fn unresolved(error: referencing::Error) -> String {
    format!("a reference leads nowhere in the schema, and none is ever fetched ({error})")
}

struct Subschema<'a> {
    value: &'a Value,
    path: String,
    resolver: Resolver<'a>,
    draft: Draft,
}

impl<'a> Subschema<'a> {
    fn get(&self, keyword: &str) -> Option<&'a Value> {
        // Later drafts split `dependencies` in two, and Ajv still honours it.
        self.value.get(keyword).filter(|_| self.draft.is_known_keyword(keyword) || keyword == "dependencies")
    }

    fn entries(&self, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.get(keyword).and_then(Value::as_object).into_iter().flatten()
    }

    fn list(&self, keyword: &str) -> Option<&'a [Value]> {
        self.get(keyword)?.as_array().map(Vec::as_slice)
    }

    fn count(&self, keyword: &str) -> Option<usize> {
        self.get(keyword)?.as_f64().map(|count| count as usize)
    }

    /// The branches of a union. A branch with a `$ref` and no properties of its own is replaced by its target.
    fn resolved_branches(&self, keyword: &str) -> Vec<&'a Value> {
        let resolve = |branch: &'a Value| {
            let reference = branch["$ref"].as_str().filter(|_| branch.get("properties").is_none());
            reference.and_then(|reference| self.resolver.lookup(reference).ok()).map_or(branch, |to| to.contents())
        };
        self.list(keyword).unwrap_or_default().iter().map(resolve).collect()
    }
}

/// Identifies a compiled target of a reference. References with equal keys share one node.
#[derive(PartialEq, Eq, Hash)]
struct Target {
    schema: *const Value,
    path: String,
    /// The resources that were entered on the way. They decide where a dynamic reference leads.
    scope: Vec<String>,
}

struct Compiler<'a> {
    graph: Graph,
    queue: Vec<(NodeId, Subschema<'a>)>,
    targets: HashMap<Target, NodeId>,
    has_references: HashMap<*const Value, bool>,
    assertions: AssertionCache,
    size: usize,
}

impl<'a> Compiler<'a> {
    /// Adds an empty node for the subschema, and queues it to be compiled.
    fn enqueue(&mut self, subschema: Subschema<'a>) -> Result<NodeId> {
        self.count_size(NODE_SIZE + subschema.path.len())?;
        let id = self.graph.nodes.len();
        self.graph.nodes.push(Node::default());
        self.queue.push((id, subschema));
        Ok(id)
    }

    /// Counts `size` bytes against [`MAX_GRAPH_SIZE`].
    fn count_size(&mut self, size: usize) -> Result<()> {
        self.size += size;
        if self.size > MAX_GRAPH_SIZE {
            Err("its references unfold into too many subschemas".to_owned())
        } else {
            Ok(())
        }
    }

    fn child(&mut self, parent: &Subschema<'a>, keyword: &str, key: Option<&str>, value: &'a Value) -> Result<NodeId> {
        let key = key.map(|key| format!("/{}", utf8_percent_encode(&pointer_segment(key), ESCAPED)));
        let path = format!("{}/{keyword}{}", parent.path, key.unwrap_or_default());
        let resolver = parent.resolver.descend_into(parent.draft.create_resource_ref(value)).map_err(unresolved)?;
        self.enqueue(Subschema { value, path, resolver, draft: parent.draft })
    }

    fn subschema_at(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<NodeId>> {
        schema.get(keyword).map(|value| self.child(schema, keyword, None, value)).transpose()
    }

    fn subschemas_at(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<Vec<NodeId>>> {
        let child = |(index, value): (usize, _)| self.child(schema, keyword, Some(&index.to_string()), value);
        schema.list(keyword).map(|list| list.iter().enumerate().map(child).collect()).transpose()
    }

    fn rest(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<Rest>> {
        match schema.get(keyword) {
            Some(Value::Bool(false)) => Ok(Some(Rest::Forbidden)),
            _ => Ok(self.subschema_at(schema, keyword)?.map(Rest::Schema)),
        }
    }

    /// A rule for each of the `keywords` that the schema has.
    fn assertion_rules(&mut self, schema: &Subschema<'a>, keywords: &[&'static str]) -> Result<Vec<Rule>> {
        let present = keywords.iter().filter_map(|keyword| Some((*keyword, schema.get(keyword)?)));
        present.map(|(keyword, value)| self.assertions.get(keyword, value).map(Rule::Assert)).collect()
    }

    fn rules(&mut self, schema: &Subschema<'a>) -> Result<Vec<Rule>> {
        if *schema.value == false {
            return Ok(vec![Rule::Never]);
        }
        if schema.value["$async"] == true {
            return Err(
                "Async JSON Schemas are not supported: remove `$async` and the keywords that need it".to_owned()
            );
        }
        let (whole, tagged) = self.in_place_rules(schema)?;
        let numbers = ["maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"];
        let mut groups = [
            ("", whole),
            ("number", self.assertion_rules(schema, &numbers)?),
            ("string", self.assertion_rules(schema, &["maxLength", "minLength", "pattern", "format"])?),
            ("array", self.array_rules(schema)?),
            ("object", self.object_rules(schema, tagged)?),
        ];
        if let Some(kind) = schema.get("type") {
            let mut kind = kind.clone();
            if schema.value["nullable"] == true {
                let kinds = kind.as_array().cloned().unwrap_or_else(|| vec![kind]);
                kind = kinds.into_iter().filter(|kind| kind != "null").chain(["null".into()]).collect();
            }
            // Ajv checks a single `type` together with that type's own keywords, and any other `type` before everything
            // else.
            let is_only = |name: &str| kind == name || kind.as_array().is_some_and(|kinds| *kinds == [name]);
            let group = groups.iter().position(|(name, rules)| is_only(name) && !rules.is_empty()).unwrap_or(0);
            groups[group].1.insert(0, Rule::Assert(self.assertions.get("type", &kind)?));
        }
        Ok(groups.into_iter().flat_map(|(_, rules)| rules).collect())
    }

    /// The rules that apply to a value of any type. Also returns the discriminator's rule, which goes among those for
    /// objects.
    fn in_place_rules(&mut self, schema: &Subschema<'a>) -> Result<(Vec<Rule>, Option<ObjectRule>)> {
        let mut rules = Vec::new();
        for keyword in ["$dynamicRef", "$recursiveRef", "$ref"] {
            if let Some(reference) = schema.get(keyword).and_then(Value::as_str) {
                rules.push(Rule::InPlace(InPlaceRule::Reference(self.reference_target(schema, keyword, reference)?)));
            }
        }
        rules.extend(self.assertion_rules(schema, &["const", "enum"])?);
        let not = self.subschema_at(schema, "not")?;
        let any_of = self.union(schema, "anyOf")?;
        let mut one_of = self.union(schema, "oneOf")?;
        let tagged = one_of.as_mut().and_then(|union| {
            let (tag, indexes) = discriminator::mapping(schema.value, &schema.resolved_branches("oneOf"))?;
            union.is_tagged = true;
            let branches = indexes.into_iter().map(|(value, index)| (value.to_owned(), union.branches[index]));
            Some(ObjectRule::Discriminator { tag: tag.to_owned(), branches: branches.collect() })
        });
        let all_of = self.subschemas_at(schema, "allOf")?;
        let then = self.subschema_at(schema, "then")?;
        let otherwise = self.subschema_at(schema, "else")?;
        let applied = [
            not.map(InPlaceRule::Not),
            any_of.map(InPlaceRule::AnyOf),
            one_of.map(InPlaceRule::OneOf),
            all_of.map(InPlaceRule::AllOf),
            self.subschema_at(schema, "if")?.map(|condition| InPlaceRule::If { condition, then, otherwise }),
        ];
        rules.extend(applied.into_iter().flatten().map(Rule::InPlace));
        Ok((rules, tagged))
    }

    fn union(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<Union>> {
        let Some(branches) = self.subschemas_at(schema, keyword)? else { return Ok(None) };
        let mut constants = Vec::new();
        for branch in schema.resolved_branches(keyword) {
            self.count_size(branch["properties"].as_object().map_or(0, |properties| properties.len() * 32))?;
            constants.push(discriminator::constants(branch));
        }
        Ok(Some(Union { branches, constants, is_tagged: false }))
    }

    fn reference_target(&mut self, schema: &Subschema<'a>, keyword: &str, reference: &str) -> Result<NodeId> {
        let target = match keyword {
            "$dynamicRef" => schema.resolver.lookup_dynamic_ref(reference),
            "$recursiveRef" => schema.resolver.lookup_recursive_ref(),
            _ => schema.resolver.lookup(reference),
        };
        let (mut value, mut resolver, mut draft) = target.map_err(unresolved)?.into_inner();
        // Ajv skips over a target that is only another reference.
        for _ in 0..MAX_ALIASES {
            let is_alias = value.as_object().is_some_and(|keywords| keywords.len() == 1);
            let Some(next) = value["$ref"].as_str().filter(|_| is_alias) else { break };
            (value, resolver, draft) = resolver.lookup(next).map_err(unresolved)?.into_inner();
        }
        if !value.is_object() && !value.is_boolean() {
            return Err(format!("the reference {reference} leads to no schema"));
        }
        // Ajv's `schemaPath` starts again at `#` in a target that has references of its own.
        let is_nested = *self.has_references.entry(value).or_insert_with(|| has_references(value));
        let path = if is_nested { "#" } else { reference }.to_owned();
        let mut scope = Vec::new();
        for resource in resolver.dynamic_scope().iter().map(ToString::to_string) {
            self.count_size(resource.len() * (1 + scope.len()))?;
            // Only the outermost visit to a resource counts, and the outermost comes last.
            scope.retain(|earlier| *earlier != resource);
            scope.push(resource);
        }
        let target = Target { schema: std::ptr::from_ref(value), path: path.clone(), scope };
        if let Some(id) = self.targets.get(&target) {
            return Ok(*id);
        }
        let id = self.enqueue(Subschema { value, path, resolver, draft })?;
        self.targets.insert(target, id);
        Ok(id)
    }

    fn array_rules(&mut self, schema: &Subschema<'a>) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        if let Some(tuple) = self.subschemas_at(schema, "items")? {
            let keyword = "additionalItems";
            let count = tuple.len();
            rules.extend(self.rest(schema, keyword)?.map(|rest| ArrayRule::After { keyword, count, rest }));
            rules.push(ArrayRule::Tuple(tuple));
        } else if let Some(tuple) = self.subschemas_at(schema, "prefixItems")? {
            let keyword = "items";
            let count = tuple.len();
            rules.push(ArrayRule::Tuple(tuple));
            rules.extend(self.rest(schema, keyword)?.map(|rest| ArrayRule::After { keyword, count, rest }));
        } else {
            rules.extend(self.subschema_at(schema, "items")?.map(ArrayRule::Each));
        }
        let min = schema.count("minContains").unwrap_or(1);
        let max = schema.count("maxContains");
        rules.extend(self.subschema_at(schema, "contains")?.map(|node| ArrayRule::Contains { node, min, max }));
        if schema.value["uniqueItems"] == true {
            let kind = &schema.value["items"]["type"];
            let kinds = kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice);
            let is_scalar = |kind: &Value| kind.as_str().is_some_and(|kind| !["array", "object"].contains(&kind));
            let item_types = if kinds.iter().all(is_scalar) { ItemTypes::Scalars } else { ItemTypes::Any };
            rules.push(ArrayRule::Unique(item_types));
        }
        rules.extend(self.unevaluated(schema, "unevaluatedItems")?.map(ArrayRule::Unevaluated));
        let sizes = self.assertion_rules(schema, &["maxItems", "minItems"])?;
        Ok(sizes.into_iter().chain(rules.into_iter().map(Rule::Array)).collect())
    }

    fn object_rules(&mut self, schema: &Subschema<'a>, tagged: Option<ObjectRule>) -> Result<Vec<Rule>> {
        let mut rules = Vec::from_iter(schema.list("required").map(|required| ObjectRule::Required(names(required))));
        rules.extend(self.subschema_at(schema, "propertyNames")?.map(ObjectRule::PropertyNames));
        let pattern = |(pattern, _): (&String, _)| self.assertions.get("pattern", &pattern.as_str().into());
        let patterns: Vec<_> = schema.entries("patternProperties").map(pattern).collect::<Result<_>>()?;
        if let Some(rest) = self.rest(schema, "additionalProperties")? {
            let known = schema.entries("properties").map(|(name, _)| name.clone()).collect();
            rules.push(ObjectRule::Additional { known, patterns: patterns.clone(), rest });
        }
        rules.extend(self.dependencies(schema, "dependencies")?);
        for (name, value) in schema.entries("properties") {
            rules.push(ObjectRule::Property(name.clone(), self.child(schema, "properties", Some(name), value)?));
        }
        for ((text, value), pattern) in schema.entries("patternProperties").zip(patterns) {
            let node = self.child(schema, "patternProperties", Some(text), value)?;
            rules.push(ObjectRule::PatternProperty(pattern, node));
        }
        rules.extend(self.dependencies(schema, "dependentRequired")?);
        rules.extend(self.dependencies(schema, "dependentSchemas")?);
        rules.extend(tagged);
        rules.extend(self.unevaluated(schema, "unevaluatedProperties")?.map(ObjectRule::Unevaluated));
        let sizes = self.assertion_rules(schema, &["maxProperties", "minProperties"])?;
        Ok(sizes.into_iter().chain(rules.into_iter().map(Rule::Object)).collect())
    }

    fn dependencies(&mut self, schema: &Subschema<'a>, keyword: &'static str) -> Result<Vec<ObjectRule>> {
        let mut lists = Vec::new();
        let mut schemas = Vec::new();
        for (name, value) in schema.entries(keyword) {
            match value.as_array() {
                Some(needed) => {
                    lists.push(ObjectRule::DependentRequired { keyword, property: name.clone(), needed: names(needed) })
                }
                None => {
                    let node = self.child(schema, keyword, Some(name), value)?;
                    schemas.push(ObjectRule::DependentSchema(name.clone(), node));
                }
            }
        }
        lists.extend(schemas);
        Ok(lists)
    }

    fn unevaluated(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<Rest>> {
        self.graph.has_unevaluated |= schema.get(keyword).is_some();
        self.rest(schema, keyword)
    }
}

fn names(list: &[Value]) -> Vec<String> {
    list.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn has_references(value: &Value) -> bool {
    const KEYWORDS: [&str; 5] = ["$ref", "$recursiveRef", "$recursiveAnchor", "$dynamicRef", "$dynamicAnchor"];
    match value {
        Value::Array(items) => items.iter().any(has_references),
        Value::Object(fields) => fields.iter().any(|(key, value)| KEYWORDS.contains(&&**key) || has_references(value)),
        _ => false,
    }
}
