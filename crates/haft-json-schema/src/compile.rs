//! Turns a schema into a [`Graph`], through a list of work and not the stack, since references chain without end.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use referencing::{Draft, Registry, Resolver};
use serde_json::Value;

use super::assertion::Assertions;
use super::discriminator;
use super::json::pointer_segment;
use super::rule::{ArrayRule, Graph, Items, Node, NodeId, ObjectRule, Rest, Rule, Union, WholeRule};

type Result<T> = std::result::Result<T, String>;

const BASE: &str = "json-schema:///";
/// Roughly, in bytes. A subschema is compiled once for each way in which it is referred to.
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
        waiting: Vec::new(),
        targets: HashMap::new(),
        holds_references: HashMap::new(),
        assertions: Assertions::default(),
        size: 0,
    };
    compiler.enlist(Subschema { value: schema, path: "#".to_owned(), resolver, draft })?;
    while let Some((id, subschema)) = compiler.waiting.pop() {
        compiler.graph.nodes[id] = Node { rules: compiler.rules(&subschema)?, path: subschema.path };
    }
    Ok(compiler.graph)
}

/// A schema that names no draft is of 2020-12, unless only draft 7 allows it.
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

    /// What each branch of a union says, behind its `$ref` if it has no properties of its own.
    fn resolved(&self, keyword: &str) -> Vec<&'a Value> {
        let resolve = |branch: &'a Value| {
            let reference = branch["$ref"].as_str().filter(|_| branch.get("properties").is_none());
            reference.and_then(|reference| self.resolver.lookup(reference).ok()).map_or(branch, |to| to.contents())
        };
        self.list(keyword).unwrap_or_default().iter().map(resolve).collect()
    }
}

/// A reference's target, its path, and the resources that were passed on the way, which settle a dynamic reference.
type Target = (*const Value, String, Vec<String>);

struct Compiler<'a> {
    graph: Graph,
    waiting: Vec<(NodeId, Subschema<'a>)>,
    targets: HashMap<Target, NodeId>,
    holds_references: HashMap<*const Value, bool>,
    assertions: Assertions,
    size: usize,
}

impl<'a> Compiler<'a> {
    fn enlist(&mut self, subschema: Subschema<'a>) -> Result<NodeId> {
        self.spend(NODE_SIZE + subschema.path.len())?;
        let id = self.graph.nodes.len();
        self.graph.nodes.push(Node::default());
        self.waiting.push((id, subschema));
        Ok(id)
    }

    fn spend(&mut self, size: usize) -> Result<()> {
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
        self.enlist(Subschema { value, path, resolver, draft: parent.draft })
    }

    fn single(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<NodeId>> {
        schema.get(keyword).map(|value| self.child(schema, keyword, None, value)).transpose()
    }

    fn several(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<Vec<NodeId>>> {
        let child = |(index, value): (usize, _)| self.child(schema, keyword, Some(&index.to_string()), value);
        schema.list(keyword).map(|list| list.iter().enumerate().map(child).collect()).transpose()
    }

    fn rest(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<Rest>> {
        match schema.get(keyword) {
            Some(Value::Bool(false)) => Ok(Some(None)),
            _ => Ok(self.single(schema, keyword)?.map(Some)),
        }
    }

    fn assert(&mut self, schema: &Subschema<'a>, keywords: &[&'static str]) -> Result<Vec<Rule>> {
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
        let (whole, tagged) = self.whole_rules(schema)?;
        let numbers = ["maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"];
        let mut groups = [
            ("", whole),
            ("number", self.assert(schema, &numbers)?),
            ("string", self.assert(schema, &["maxLength", "minLength", "pattern", "format"])?),
            ("array", self.array_rules(schema)?),
            ("object", self.object_rules(schema, tagged)?),
        ];
        if let Some(kind) = schema.get("type") {
            let mut kind = kind.clone();
            if schema.value["nullable"] == true {
                let kinds = kind.as_array().cloned().unwrap_or_else(|| vec![kind]);
                kind = kinds.into_iter().filter(|kind| kind != "null").chain(["null".into()]).collect();
            }
            // Ajv checks a lone type along with that type's own keywords, and any other before all else.
            let is_only = |name: &str| kind == name || kind.as_array().is_some_and(|kinds| *kinds == [name]);
            let group = groups.iter().position(|(name, rules)| is_only(name) && !rules.is_empty()).unwrap_or(0);
            groups[group].1.insert(0, Rule::Assert(self.assertions.get("type", &kind)?));
        }
        Ok(groups.into_iter().flat_map(|(_, rules)| rules).collect())
    }

    /// A discriminator is found here, and applied among the rules for objects.
    fn whole_rules(&mut self, schema: &Subschema<'a>) -> Result<(Vec<Rule>, Option<ObjectRule>)> {
        let mut rules = Vec::new();
        for keyword in ["$dynamicRef", "$recursiveRef", "$ref"] {
            if let Some(reference) = schema.get(keyword).and_then(Value::as_str) {
                rules.push(Rule::Whole(WholeRule::Reference(self.follow(schema, keyword, reference)?)));
            }
        }
        rules.extend(self.assert(schema, &["const", "enum"])?);
        let (not, any_of) = (self.single(schema, "not")?, self.union(schema, "anyOf")?);
        let mut one_of = self.union(schema, "oneOf")?;
        let tagged = one_of.as_mut().and_then(|union| {
            let (tag, indexes) = discriminator::mapping(schema.value, &schema.resolved("oneOf"))?;
            union.is_tagged = true;
            let branches = indexes.into_iter().map(|(value, index)| (value.to_owned(), union.branches[index]));
            Some(ObjectRule::Tagged { tag: tag.to_owned(), branches: branches.collect() })
        });
        let all_of = self.several(schema, "allOf")?;
        let (then, otherwise) = (self.single(schema, "then")?, self.single(schema, "else")?);
        let applied = [
            not.map(WholeRule::Not),
            any_of.map(WholeRule::AnyOf),
            one_of.map(WholeRule::OneOf),
            all_of.map(WholeRule::AllOf),
            self.single(schema, "if")?.map(|condition| WholeRule::If { condition, then, otherwise }),
        ];
        rules.extend(applied.into_iter().flatten().map(Rule::Whole));
        Ok((rules, tagged))
    }

    fn union(&mut self, schema: &Subschema<'a>, keyword: &str) -> Result<Option<Union>> {
        let Some(branches) = self.several(schema, keyword)? else { return Ok(None) };
        let mut constants = Vec::new();
        for branch in schema.resolved(keyword) {
            self.spend(branch["properties"].as_object().map_or(0, |properties| properties.len() * 32))?;
            constants.push(discriminator::constants(branch));
        }
        Ok(Some(Union { branches, constants, is_tagged: false }))
    }

    fn follow(&mut self, schema: &Subschema<'a>, keyword: &str, reference: &str) -> Result<NodeId> {
        let target = match keyword {
            "$dynamicRef" => schema.resolver.lookup_dynamic_ref(reference),
            "$recursiveRef" => schema.resolver.lookup_recursive_ref(),
            _ => schema.resolver.lookup(reference),
        };
        let (mut value, mut resolver, mut draft) = target.map_err(unresolved)?.into_inner();
        // Ajv sees through a target that is nothing but another reference.
        for _ in 0..MAX_ALIASES {
            let is_alias = value.as_object().is_some_and(|keywords| keywords.len() == 1);
            let Some(next) = value["$ref"].as_str().filter(|_| is_alias) else { break };
            (value, resolver, draft) = resolver.lookup(next).map_err(unresolved)?.into_inner();
        }
        if !value.is_object() && !value.is_boolean() {
            return Err(format!("the reference {reference} leads to no schema"));
        }
        // Ajv's paths start afresh in a target that has references of its own.
        let is_nested = *self.holds_references.entry(value).or_insert_with(|| holds_references(value));
        let path = if is_nested { "#" } else { reference }.to_owned();
        let mut scope = Vec::new();
        for resource in resolver.dynamic_scope().iter().map(ToString::to_string) {
            self.spend(resource.len() * (1 + scope.len()))?;
            // Only the outermost visit to a resource counts, and the outermost comes last.
            scope.retain(|earlier| *earlier != resource);
            scope.push(resource);
        }
        let target = (std::ptr::from_ref(value), path.clone(), scope);
        if let Some(id) = self.targets.get(&target) {
            return Ok(*id);
        }
        let id = self.enlist(Subschema { value, path, resolver, draft })?;
        self.targets.insert(target, id);
        Ok(id)
    }

    fn array_rules(&mut self, schema: &Subschema<'a>) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        if let Some(tuple) = self.several(schema, "items")? {
            let (keyword, count) = ("additionalItems", tuple.len());
            rules.extend(self.rest(schema, keyword)?.map(|rest| ArrayRule::After { keyword, count, rest }));
            rules.push(ArrayRule::Tuple(tuple));
        } else if let Some(tuple) = self.several(schema, "prefixItems")? {
            let (keyword, count) = ("items", tuple.len());
            rules.push(ArrayRule::Tuple(tuple));
            rules.extend(self.rest(schema, keyword)?.map(|rest| ArrayRule::After { keyword, count, rest }));
        } else {
            rules.extend(self.single(schema, "items")?.map(ArrayRule::Each));
        }
        let (least, most) = (schema.count("minContains").unwrap_or(1), schema.count("maxContains"));
        rules.extend(self.single(schema, "contains")?.map(|node| ArrayRule::Contains { node, least, most }));
        if schema.value["uniqueItems"] == true {
            let kind = &schema.value["items"]["type"];
            let kinds = kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice);
            let is_scalar = |kind: &Value| kind.as_str().is_some_and(|kind| !["array", "object"].contains(&kind));
            rules.push(ArrayRule::Unique(if kinds.iter().all(is_scalar) { Items::Scalars } else { Items::Any }));
        }
        rules.extend(self.unevaluated(schema, "unevaluatedItems")?.map(ArrayRule::Unevaluated));
        Ok(self
            .assert(schema, &["maxItems", "minItems"])?
            .into_iter()
            .chain(rules.into_iter().map(Rule::Array))
            .collect())
    }

    fn object_rules(&mut self, schema: &Subschema<'a>, tagged: Option<ObjectRule>) -> Result<Vec<Rule>> {
        let mut rules = Vec::from_iter(schema.list("required").map(|required| ObjectRule::Required(names(required))));
        rules.extend(self.single(schema, "propertyNames")?.map(ObjectRule::Names));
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
            rules.push(ObjectRule::Matching(pattern, self.child(schema, "patternProperties", Some(text), value)?));
        }
        rules.extend(self.dependencies(schema, "dependentRequired")?);
        rules.extend(self.dependencies(schema, "dependentSchemas")?);
        rules.extend(tagged);
        rules.extend(self.unevaluated(schema, "unevaluatedProperties")?.map(ObjectRule::Unevaluated));
        let sizes = self.assert(schema, &["maxProperties", "minProperties"])?;
        Ok(sizes.into_iter().chain(rules.into_iter().map(Rule::Object)).collect())
    }

    fn dependencies(&mut self, schema: &Subschema<'a>, keyword: &'static str) -> Result<Vec<ObjectRule>> {
        let (mut lists, mut schemas) = (Vec::new(), Vec::new());
        for (name, value) in schema.entries(keyword) {
            match value.as_array() {
                Some(needed) => {
                    lists.push(ObjectRule::Needs { keyword, property: name.clone(), needed: names(needed) })
                }
                None => {
                    schemas.push(ObjectRule::Implies(name.clone(), self.child(schema, keyword, Some(name), value)?))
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

fn holds_references(value: &Value) -> bool {
    const KEYWORDS: [&str; 5] = ["$ref", "$recursiveRef", "$recursiveAnchor", "$dynamicRef", "$dynamicAnchor"];
    match value {
        Value::Array(items) => items.iter().any(holds_references),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| KEYWORDS.contains(&&**key) || holds_references(value))
        }
        _ => false,
    }
}
