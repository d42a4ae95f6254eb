//! Applies a [`Graph`] to a document, and collects the violations.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use serde_json::Value;

use super::json::canonical_json;
use super::location::{Key, Location};
use super::message::Message;
use super::rule::{ArrayRule, Graph, InPlaceRule, ItemTypes, NodeId, ObjectRule, Rest, Rule, Union};
use haft_base::{Cancel, Error, ErrorCode, Result};

/// How deep subschemas may nest. It allows several for each level of the deepest document.
const MAX_DEPTH: usize = 800;
/// The size at which the cache of outcomes is emptied. It counts outcomes, and the violations and children in them.
const MAX_CACHE_SIZE: usize = 1_000_000;

/// How to validate. [`AjvOptions::settings`](crate::AjvOptions::settings) makes it.
#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether to go on after the first error.
    pub finds_all: bool,
    /// Whether a `discriminator` chooses the branch of its `oneOf`.
    pub uses_discriminator: bool,
    /// Whether `format` is checked.
    pub checks_formats: bool,
}

/// One way in which the document breaks the schema.
pub struct Violation<'a> {
    pub location: Rc<Location<'a>>,
    /// The path of the subschema.
    pub schema: &'a str,
    pub message: Cow<'a, Message>,
}

pub struct Violations<'a> {
    pub list: Vec<Rc<Violation<'a>>>,
    /// Whether the search stopped because it had found enough.
    pub is_cut_short: bool,
}

/// Validates `value`, and stops once it has enough violations for a report of `wanted` errors.
pub fn find_violations<'a>(
    graph: &'a Graph,
    value: &'a Value,
    settings: Settings,
    wanted: usize,
    cancel: &'a Cancel,
) -> Result<Violations<'a>> {
    // Collect more than are wanted, because the error mode may drop several for each one that it keeps.
    let max_violations = if settings.finds_all { wanted.saturating_mul(10) } else { 1 };
    let mut walk = Walk { graph, settings, cancel, max_violations, depth: 0, cache: HashMap::new(), cache_size: 0 };
    let list = walk.visit(0, value, &Location::root(value))?.violations;
    Ok(Violations { is_cut_short: settings.finds_all && list.len() >= max_violations, list })
}

/// The result of applying one subschema to one value.
#[derive(Clone, Default)]
struct Outcome<'a> {
    violations: Vec<Rc<Violation<'a>>>,
    /// The children that some rule looked at.
    evaluated: HashSet<*const Value>,
}

impl Outcome<'_> {
    fn is_valid(&self) -> bool {
        self.violations.is_empty()
    }
}

/// The application of one subschema to one value, while it is under way.
struct Visit<'a, 'v> {
    /// The value at the location or, under `propertyNames`, one of its property names.
    subject: &'v Value,
    location: &'v Rc<Location<'a>>,
    schema: &'a str,
    outcome: Outcome<'a>,
}

impl<'a> Visit<'a, '_> {
    fn report(&mut self, message: Message) {
        self.record(Cow::Owned(message));
    }

    fn record(&mut self, message: Cow<'a, Message>) {
        self.outcome.violations.push(Rc::new(Violation {
            location: self.location.clone(),
            schema: self.schema,
            message,
        }));
    }

    fn merge(&mut self, other: Outcome<'a>) {
        self.outcome.violations.extend(other.violations);
        self.outcome.evaluated.extend(other.evaluated);
    }

    fn has_evaluated(&self, child: &Value) -> bool {
        self.outcome.evaluated.contains(&ptr::from_ref(child))
    }
}

struct Walk<'a> {
    graph: &'a Graph,
    settings: Settings,
    cancel: &'a Cancel,
    max_violations: usize,
    depth: usize,
    /// The outcome of each reference at each value. Without this cache, a union whose branches refer back to it takes
    /// time exponential in the document's depth.
    cache: HashMap<(NodeId, *const Value), Outcome<'a>>,
    cache_size: usize,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: NodeId, subject: &Value, location: &Rc<Location<'a>>) -> Result<Outcome<'a>> {
        self.cancel.check()?;
        if self.depth == MAX_DEPTH {
            let cause = format!("The schema's references go in a circle, or over {MAX_DEPTH} deep");
            return Err(Error::new(ErrorCode::TooLarge, cause, "Tell the user about the schema"));
        }
        self.depth += 1;
        let node = &self.graph.nodes[node];
        let mut visit = Visit { subject, location, schema: &node.path, outcome: Outcome::default() };
        for rule in &node.rules {
            match rule {
                _ if self.is_done(&visit) => break,
                Rule::Never => visit.report(Message::never()),
                Rule::Assert(assertion) if assertion.message().keyword == "format" && !self.settings.checks_formats => {
                }
                Rule::Assert(assertion) if !assertion.holds(subject)? => {
                    visit.record(Cow::Borrowed(assertion.message()));
                }
                Rule::InPlace(rule) => self.apply_in_place(rule, &mut visit)?,
                Rule::Array(rule) if subject.is_array() => self.apply_to_array(rule, &mut visit)?,
                Rule::Object(rule) if subject.is_object() => self.apply_to_object(rule, &mut visit)?,
                _ => {}
            }
        }
        self.depth -= 1;
        Ok(visit.outcome)
    }

    fn is_done(&self, visit: &Visit<'a, '_>) -> bool {
        visit.outcome.violations.len() >= self.max_violations
    }

    /// Applies a subschema to the visit's own value, and leaves the outcome to the caller.
    fn visit_in_place(&mut self, node: NodeId, visit: &Visit<'a, '_>) -> Result<Outcome<'a>> {
        self.visit(node, visit.subject, visit.location)
    }

    /// Applies a subschema to the visit's own value, and adds the outcome to the visit.
    fn include(&mut self, node: NodeId, visit: &mut Visit<'a, '_>) -> Result<()> {
        if !self.is_done(visit) {
            let outcome = self.visit_in_place(node, visit)?;
            visit.merge(outcome);
        }
        Ok(())
    }

    /// Applies a subschema to a property or an item.
    fn descend(&mut self, node: NodeId, key: Key<'a>, child: &'a Value, visit: &mut Visit<'a, '_>) -> Result<()> {
        if !self.is_done(visit) {
            visit.outcome.violations.extend(self.visit(node, child, &visit.location.child(key, child))?.violations);
            self.mark_evaluated(child, visit);
        }
        Ok(())
    }

    fn mark_evaluated(&self, child: &Value, visit: &mut Visit<'a, '_>) {
        if self.graph.has_unevaluated {
            visit.outcome.evaluated.insert(child);
        }
    }

    fn report_unless_done(&self, visit: &mut Visit<'a, '_>, message: impl FnOnce() -> Message) {
        if !self.is_done(visit) {
            visit.report(message());
        }
    }

    fn apply_in_place(&mut self, rule: &'a InPlaceRule, visit: &mut Visit<'a, '_>) -> Result<()> {
        match rule {
            InPlaceRule::Reference(node) => self.apply_reference(*node, visit)?,
            InPlaceRule::Not(node) => {
                if self.visit_in_place(*node, visit)?.is_valid() {
                    visit.report(Message::not());
                }
            }
            InPlaceRule::AllOf(nodes) => nodes.iter().try_for_each(|node| self.include(*node, visit))?,
            InPlaceRule::AnyOf(union) => {
                let sufficient = if self.graph.has_unevaluated { usize::MAX } else { 1 };
                if self.try_branches(union, sufficient, visit)?.is_empty() {
                    visit.report(Message::any_of());
                }
            }
            InPlaceRule::OneOf(union)
                if union.is_tagged && self.settings.uses_discriminator && visit.subject.is_object() => {}
            InPlaceRule::OneOf(union) => match self.try_branches(union, 2, visit)?.as_slice() {
                [_] => {}
                [] => visit.report(Message::one_of(None)),
                passing => visit.report(Message::one_of(Some(passing))),
            },
            InPlaceRule::If { condition, then, otherwise } => {
                let condition = self.visit_in_place(*condition, visit)?;
                let (name, clause) = if condition.is_valid() { ("then", then) } else { ("else", otherwise) };
                if condition.is_valid() {
                    visit.merge(condition);
                }
                let before = visit.outcome.violations.len();
                if let Some(clause) = clause {
                    self.include(*clause, visit)?;
                }
                if visit.outcome.violations.len() > before {
                    self.report_unless_done(visit, || Message::clause(name));
                }
            }
        }
        Ok(())
    }

    fn apply_reference(&mut self, node: NodeId, visit: &mut Visit<'a, '_>) -> Result<()> {
        // A name under `propertyNames` is a temporary value, so its address cannot be a key of the cache.
        if !ptr::eq(visit.subject, visit.location.value) {
            return self.include(node, visit);
        }
        let key = (node, ptr::from_ref(visit.subject));
        if !self.cache.contains_key(&key) {
            let outcome = self.visit_in_place(node, visit)?;
            if self.cache_size > MAX_CACHE_SIZE {
                self.cache = HashMap::new();
                self.cache_size = 0;
            }
            self.cache_size += 4 + outcome.violations.len() + outcome.evaluated.len();
            self.cache.insert(key, outcome);
        }
        visit.merge(self.cache[&key].clone());
        Ok(())
    }

    /// Returns the indexes of the branches that pass, and stops at `sufficient` of them. If none passes, it records the
    /// violations of the branch that was probably meant: the one whose constants match, or else the one with the
    /// fewest.
    fn try_branches(&mut self, union: &Union, sufficient: usize, visit: &mut Visit<'a, '_>) -> Result<Vec<usize>> {
        let mut passing = Vec::new();
        let mut nearest: Option<((bool, usize), Outcome<'a>)> = None;
        for (index, (node, constants)) in union.branches.iter().zip(&union.constants).enumerate() {
            let outcome = self.visit_in_place(*node, visit)?;
            if outcome.is_valid() {
                visit.merge(outcome);
                passing.push(index);
                if passing.len() == sufficient {
                    break;
                }
                continue;
            }
            let mut given = constants.iter().filter_map(|(name, value)| Some(visit.subject.get(name)? == value));
            let constants_match = given.next() == Some(true) && given.all(|is_same| is_same);
            let distance = (!constants_match, outcome.violations.len());
            if nearest.as_ref().is_none_or(|(shortest, _)| distance < *shortest) {
                nearest = Some((distance, outcome));
            }
        }
        if let Some((_, outcome)) = nearest.filter(|_| passing.is_empty()) {
            visit.outcome.violations.extend(outcome.violations);
        }
        Ok(passing)
    }

    fn apply_to_array(&mut self, rule: &'a ArrayRule, visit: &mut Visit<'a, '_>) -> Result<()> {
        let items = visit.location.items();
        let mut descend = |node: NodeId, index: usize, visit: &mut Visit<'a, '_>| {
            self.descend(node, Key::Index(index), &items[index], visit)
        };
        match rule {
            ArrayRule::Tuple(nodes) => {
                nodes.iter().zip(0..items.len()).try_for_each(|(node, index)| descend(*node, index, visit))?;
            }
            ArrayRule::Each(node) => (0..items.len()).try_for_each(|index| descend(*node, index, visit))?,
            ArrayRule::After { count, rest: Rest::Schema(node), .. } => {
                (*count..items.len()).try_for_each(|index| descend(*node, index, visit))?;
            }
            ArrayRule::After { keyword, count, rest: Rest::Forbidden } => {
                if items.len() > *count {
                    visit.report(Message::extra_items(keyword, *count));
                    items.iter().for_each(|item| self.mark_evaluated(item, visit));
                }
            }
            ArrayRule::Contains { node, min, max } => self.count_matches(*node, *min, *max, visit)?,
            ArrayRule::Unique(kind) => {
                if let Some((i, j)) = find_duplicate(items, *kind) {
                    visit.report(Message::duplicates(i, j));
                }
            }
            ArrayRule::Unevaluated(rest) => {
                let left: Vec<_> = (0..items.len()).filter(|index| !visit.has_evaluated(&items[*index])).collect();
                match (rest, left.first()) {
                    (Rest::Schema(node), _) => left.into_iter().try_for_each(|index| descend(*node, index, visit))?,
                    (Rest::Forbidden, Some(first)) => visit.report(Message::extra_items("unevaluatedItems", *first)),
                    (Rest::Forbidden, None) => {}
                }
            }
        }
        Ok(())
    }

    fn count_matches(&mut self, node: NodeId, min: usize, max: Option<usize>, visit: &mut Visit<'a, '_>) -> Result<()> {
        let mut count = 0;
        let mut misses = Vec::new();
        for (index, item) in visit.location.items().iter().enumerate() {
            let outcome = self.visit(node, item, &visit.location.child(Key::Index(index), item))?;
            if outcome.is_valid() {
                count += 1;
                self.mark_evaluated(item, visit);
            } else if self.settings.finds_all && misses.len() < self.max_violations {
                misses.extend(outcome.violations);
            }
            if max.is_some_and(|max| count > max) {
                break;
            }
        }
        if count < min || max.is_some_and(|max| count > max) {
            visit.outcome.violations.extend(misses);
            visit.report(Message::contains(min, max));
        }
        Ok(())
    }

    fn apply_to_object(&mut self, rule: &'a ObjectRule, visit: &mut Visit<'a, '_>) -> Result<()> {
        let object = visit.location.value;
        let is_missing = |name: &&String| object.get(name).is_none();
        match rule {
            ObjectRule::Required(names) => {
                for name in names.iter().filter(is_missing) {
                    self.report_unless_done(visit, || Message::required(name));
                }
            }
            ObjectRule::DependentRequired { property, .. } if is_missing(&property) => {}
            ObjectRule::DependentRequired { keyword, property, needed } => {
                for missing in needed.iter().filter(is_missing) {
                    self.report_unless_done(visit, || Message::needs(keyword, property, needed, missing));
                }
            }
            ObjectRule::DependentSchema(property, _) if is_missing(&property) => {}
            ObjectRule::DependentSchema(_, node) => self.include(*node, visit)?,
            ObjectRule::Property(name, node) => {
                if let Some(child) = object.get(name) {
                    self.descend(*node, Key::Name(name), child, visit)?;
                }
            }
            ObjectRule::Discriminator { .. } if !self.settings.uses_discriminator => {}
            ObjectRule::Discriminator { tag, branches } => {
                match object[tag].as_str().and_then(|value| branches.get(value)) {
                    Some(node) => self.include(*node, visit)?,
                    None => visit.report(Message::tag(tag, object.get(tag))),
                }
            }
            _ => {
                for (name, child) in visit.location.fields() {
                    if self.is_done(visit) {
                        break;
                    }
                    self.cancel.check()?;
                    self.apply_to_field(rule, name, child, visit)?;
                }
            }
        }
        Ok(())
    }

    /// Applies to one property a rule that looks at all of them.
    fn apply_to_field(
        &mut self,
        rule: &ObjectRule,
        name: &'a str,
        child: &'a Value,
        visit: &mut Visit<'a, '_>,
    ) -> Result<()> {
        let (rest, message): (_, fn(&str) -> Message) = match rule {
            ObjectRule::PropertyNames(node) => {
                let outcome = self.visit(*node, &name.into(), visit.location)?;
                if !outcome.is_valid() {
                    visit.merge(outcome);
                    visit.report(Message::property_name(name));
                }
                return Ok(());
            }
            ObjectRule::PatternProperty(pattern, node) if pattern.holds(&name.into())? => {
                return self.descend(*node, Key::Name(name), child, visit);
            }
            ObjectRule::Additional { known, patterns, rest } if !known.contains(name) => {
                for pattern in patterns {
                    if pattern.holds(&name.into())? {
                        return Ok(());
                    }
                }
                (rest, Message::additional)
            }
            ObjectRule::Unevaluated(rest) if !visit.has_evaluated(child) => (rest, Message::unevaluated),
            _ => return Ok(()),
        };
        match rest {
            Rest::Schema(node) => self.descend(*node, Key::Name(name), child, visit)?,
            Rest::Forbidden => visit.report(message(name)),
        }
        self.mark_evaluated(child, visit);
        Ok(())
    }
}

/// The indexes of the two equal items that Ajv would name. Ajv searches differently if the items have a scalar type.
fn find_duplicate(items: &[Value], kind: ItemTypes) -> Option<(usize, usize)> {
    let mut seen = HashMap::new();
    let repeat = |(index, item)| Some((index, seen.insert(canonical_json(item), index)?));
    let items = items.iter().enumerate();
    match kind {
        ItemTypes::Scalars => items.rev().find_map(repeat),
        ItemTypes::Any => items.filter_map(repeat).max(),
    }
}
