//! Applies a [`Graph`] to a document.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use serde_json::Value;

use super::complaint::Complaint;
use super::json::identity;
use super::place::{Key, Place};
use super::rule::{ArrayRule, Graph, Items, NodeId, ObjectRule, Rule, Union, WholeRule};
use haft_base::{Cancel, Error, ErrorCode, Result};

/// Subschemas inside one another: several for each level of the deepest document.
const MAX_DEPTH: usize = 800;
/// Outcomes, and the faults and children in them, that are remembered at once.
const MAX_REMEMBERED: usize = 1_000_000;

#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether to go on after the first fault.
    pub finds_all: bool,
    pub uses_discriminator: bool,
    pub checks_formats: bool,
}

pub struct Fault<'a> {
    pub place: Rc<Place<'a>>,
    /// The path of the subschema.
    pub schema: &'a str,
    pub complaint: Cow<'a, Complaint>,
}

pub struct Faults<'a> {
    pub list: Vec<Rc<Fault<'a>>>,
    /// Whether the search stopped because it had found enough.
    pub is_cut_short: bool,
}

pub fn faults<'a>(
    graph: &'a Graph,
    value: &'a Value,
    settings: Settings,
    wanted: usize,
    cancel: &'a Cancel,
) -> Result<Faults<'a>> {
    // More than are wanted, since a mode may drop several for each that it keeps.
    let enough = if settings.finds_all { wanted.saturating_mul(10) } else { 1 };
    let mut walk = Walk { graph, settings, cancel, enough, depth: 0, known: HashMap::new(), remembered: 0 };
    let list = walk.visit(0, value, &Place::root(value))?.faults;
    Ok(Faults { is_cut_short: settings.finds_all && list.len() >= enough, list })
}

#[derive(Clone, Default)]
struct Outcome<'a> {
    faults: Vec<Rc<Fault<'a>>>,
    /// The children that some rule looked at.
    evaluated: HashSet<*const Value>,
}

impl Outcome<'_> {
    fn is_valid(&self) -> bool {
        self.faults.is_empty()
    }
}

/// One subschema at one place.
struct Visit<'a, 'v> {
    /// The place's value or, under `propertyNames`, one of its names.
    subject: &'v Value,
    place: &'v Rc<Place<'a>>,
    schema: &'a str,
    outcome: Outcome<'a>,
}

impl<'a> Visit<'a, '_> {
    fn complain(&mut self, complaint: Complaint) {
        self.record(Cow::Owned(complaint));
    }

    fn record(&mut self, complaint: Cow<'a, Complaint>) {
        self.outcome.faults.push(Rc::new(Fault { place: self.place.clone(), schema: self.schema, complaint }));
    }

    fn absorb(&mut self, other: Outcome<'a>) {
        self.outcome.faults.extend(other.faults);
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
    enough: usize,
    depth: usize,
    /// Without it, a union whose branches refer back to it takes time exponential in the document's depth.
    known: HashMap<(NodeId, *const Value), Outcome<'a>>,
    remembered: usize,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: NodeId, subject: &Value, place: &Rc<Place<'a>>) -> Result<Outcome<'a>> {
        self.cancel.check()?;
        if self.depth == MAX_DEPTH {
            let cause = format!("The schema's references go in a circle, or over {MAX_DEPTH} deep");
            return Err(Error::new(ErrorCode::TooLarge, cause, "Tell the user about the schema"));
        }
        self.depth += 1;
        let node = &self.graph.nodes[node];
        let mut visit = Visit { subject, place, schema: &node.path, outcome: Outcome::default() };
        for rule in &node.rules {
            match rule {
                _ if self.is_done(&visit) => break,
                Rule::Never => visit.complain(Complaint::never()),
                Rule::Assert(assertion)
                    if assertion.complaint().keyword == "format" && !self.settings.checks_formats => {}
                Rule::Assert(assertion) if !assertion.holds(subject)? => {
                    visit.record(Cow::Borrowed(assertion.complaint()));
                }
                Rule::Whole(rule) => self.apply_to_whole(rule, &mut visit)?,
                Rule::Array(rule) if subject.is_array() => self.apply_to_array(rule, &mut visit)?,
                Rule::Object(rule) if subject.is_object() => self.apply_to_object(rule, &mut visit)?,
                _ => {}
            }
        }
        self.depth -= 1;
        Ok(visit.outcome)
    }

    fn is_done(&self, visit: &Visit<'a, '_>) -> bool {
        visit.outcome.faults.len() >= self.enough
    }

    fn here(&mut self, node: NodeId, visit: &Visit<'a, '_>) -> Result<Outcome<'a>> {
        self.visit(node, visit.subject, visit.place)
    }

    fn include(&mut self, node: NodeId, visit: &mut Visit<'a, '_>) -> Result<()> {
        if !self.is_done(visit) {
            let outcome = self.here(node, visit)?;
            visit.absorb(outcome);
        }
        Ok(())
    }

    fn descend(&mut self, node: NodeId, key: Key<'a>, child: &'a Value, visit: &mut Visit<'a, '_>) -> Result<()> {
        if !self.is_done(visit) {
            visit.outcome.faults.extend(self.visit(node, child, &visit.place.child(key, child))?.faults);
            self.mark(child, visit);
        }
        Ok(())
    }

    fn mark(&self, child: &Value, visit: &mut Visit<'a, '_>) {
        if self.graph.has_unevaluated {
            visit.outcome.evaluated.insert(child);
        }
    }

    fn complain(&self, visit: &mut Visit<'a, '_>, complaint: impl FnOnce() -> Complaint) {
        if !self.is_done(visit) {
            visit.complain(complaint());
        }
    }

    fn apply_to_whole(&mut self, rule: &'a WholeRule, visit: &mut Visit<'a, '_>) -> Result<()> {
        match rule {
            WholeRule::Reference(node) => self.follow(*node, visit)?,
            WholeRule::Not(node) => {
                if self.here(*node, visit)?.is_valid() {
                    visit.complain(Complaint::not());
                }
            }
            WholeRule::AllOf(nodes) => nodes.iter().try_for_each(|node| self.include(*node, visit))?,
            WholeRule::AnyOf(union) => {
                let sufficient = if self.graph.has_unevaluated { usize::MAX } else { 1 };
                if self.try_branches(union, sufficient, visit)?.is_empty() {
                    visit.complain(Complaint::any_of());
                }
            }
            WholeRule::OneOf(union)
                if union.is_tagged && self.settings.uses_discriminator && visit.subject.is_object() => {}
            WholeRule::OneOf(union) => match self.try_branches(union, 2, visit)?.as_slice() {
                [_] => {}
                passing => visit.complain(Complaint::one_of(Some(passing).filter(|passing| !passing.is_empty()))),
            },
            WholeRule::If { condition, then, otherwise } => {
                let condition = self.here(*condition, visit)?;
                let (name, clause) = if condition.is_valid() { ("then", then) } else { ("else", otherwise) };
                if condition.is_valid() {
                    visit.absorb(condition);
                }
                let before = visit.outcome.faults.len();
                clause.map_or(Ok(()), |clause| self.include(clause, visit))?;
                if visit.outcome.faults.len() > before {
                    self.complain(visit, || Complaint::clause(name));
                }
            }
        }
        Ok(())
    }

    fn follow(&mut self, node: NodeId, visit: &mut Visit<'a, '_>) -> Result<()> {
        // A name under `propertyNames` has no lasting address.
        if !ptr::eq(visit.subject, visit.place.value) {
            return self.include(node, visit);
        }
        let key = (node, ptr::from_ref(visit.subject));
        if !self.known.contains_key(&key) {
            let outcome = self.here(node, visit)?;
            if self.remembered > MAX_REMEMBERED {
                (self.known, self.remembered) = (HashMap::new(), 0);
            }
            self.remembered += 4 + outcome.faults.len() + outcome.evaluated.len();
            self.known.insert(key, outcome);
        }
        visit.absorb(self.known[&key].clone());
        Ok(())
    }

    /// The branches that pass, up to `sufficient`. If none does, the faults are those of the one that was likely meant.
    fn try_branches(&mut self, union: &Union, sufficient: usize, visit: &mut Visit<'a, '_>) -> Result<Vec<usize>> {
        let mut passing = Vec::new();
        let mut nearest: Option<((bool, usize), Outcome<'a>)> = None;
        for (index, (node, constants)) in union.branches.iter().zip(&union.constants).enumerate() {
            let outcome = self.here(*node, visit)?;
            if outcome.is_valid() {
                visit.absorb(outcome);
                passing.push(index);
                if passing.len() == sufficient {
                    break;
                }
                continue;
            }
            let mut given = constants.iter().filter_map(|(name, value)| Some(visit.subject.get(name)? == value));
            let is_named = given.next() == Some(true) && given.all(|is_same| is_same);
            let distance = (!is_named, outcome.faults.len());
            if nearest.as_ref().is_none_or(|(least, _)| distance < *least) {
                nearest = Some((distance, outcome));
            }
        }
        if let Some((_, outcome)) = nearest.filter(|_| passing.is_empty()) {
            visit.outcome.faults.extend(outcome.faults);
        }
        Ok(passing)
    }

    fn apply_to_array(&mut self, rule: &'a ArrayRule, visit: &mut Visit<'a, '_>) -> Result<()> {
        let items = visit.place.items();
        let mut descend = |node: NodeId, index: usize, visit: &mut Visit<'a, '_>| {
            self.descend(node, Key::Index(index), &items[index], visit)
        };
        match rule {
            ArrayRule::Tuple(nodes) => {
                nodes.iter().zip(0..items.len()).try_for_each(|(node, index)| descend(*node, index, visit))?;
            }
            ArrayRule::Each(node) => (0..items.len()).try_for_each(|index| descend(*node, index, visit))?,
            ArrayRule::After { count, rest: Some(node), .. } => {
                (*count..items.len()).try_for_each(|index| descend(*node, index, visit))?;
            }
            ArrayRule::After { keyword, count, rest: None } => {
                if items.len() > *count {
                    visit.complain(Complaint::extra_items(keyword, *count));
                    items.iter().for_each(|item| self.mark(item, visit));
                }
            }
            ArrayRule::Contains { node, least, most } => self.count_matches(*node, *least, *most, visit)?,
            ArrayRule::Unique(kind) => {
                if let Some((i, j)) = duplicate(items, *kind) {
                    visit.complain(Complaint::duplicates(i, j));
                }
            }
            ArrayRule::Unevaluated(rest) => {
                let left: Vec<_> = (0..items.len()).filter(|index| !visit.has_evaluated(&items[*index])).collect();
                match (rest, left.first()) {
                    (Some(node), _) => left.into_iter().try_for_each(|index| descend(*node, index, visit))?,
                    (None, Some(first)) => visit.complain(Complaint::extra_items("unevaluatedItems", *first)),
                    (None, None) => {}
                }
            }
        }
        Ok(())
    }

    fn count_matches(
        &mut self,
        node: NodeId,
        least: usize,
        most: Option<usize>,
        visit: &mut Visit<'a, '_>,
    ) -> Result<()> {
        let (mut count, mut misses) = (0, Vec::new());
        for (index, item) in visit.place.items().iter().enumerate() {
            let outcome = self.visit(node, item, &visit.place.child(Key::Index(index), item))?;
            if outcome.is_valid() {
                count += 1;
                self.mark(item, visit);
            } else if self.settings.finds_all && misses.len() < self.enough {
                misses.extend(outcome.faults);
            }
            if most.is_some_and(|most| count > most) {
                break;
            }
        }
        if count < least || most.is_some_and(|most| count > most) {
            visit.outcome.faults.extend(misses);
            visit.complain(Complaint::contains(least, most));
        }
        Ok(())
    }

    fn apply_to_object(&mut self, rule: &'a ObjectRule, visit: &mut Visit<'a, '_>) -> Result<()> {
        let (object, fields) = (visit.place.value, visit.place.fields());
        let is_missing = |name: &&String| object.get(name).is_none();
        match rule {
            ObjectRule::Required(names) => {
                names.iter().filter(is_missing).for_each(|name| self.complain(visit, || Complaint::required(name)));
            }
            ObjectRule::Needs { keyword, property, needed } => {
                for missing in needed.iter().filter(is_missing).filter(|_| !is_missing(&property)) {
                    self.complain(visit, || Complaint::needs(keyword, property, needed, missing));
                }
            }
            ObjectRule::Implies(property, _) if is_missing(&property) => {}
            ObjectRule::Implies(_, node) => self.include(*node, visit)?,
            ObjectRule::Property(name, node) => {
                object.get(name).map_or(Ok(()), |child| self.descend(*node, Key::Name(name), child, visit))?;
            }
            ObjectRule::Tagged { .. } if !self.settings.uses_discriminator => {}
            ObjectRule::Tagged { tag, branches } => match object[tag].as_str().and_then(|value| branches.get(value)) {
                Some(node) => self.include(*node, visit)?,
                None => visit.complain(Complaint::tag(tag, object.get(tag))),
            },
            _ => {
                for (name, child) in fields {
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

    /// For the rules that go through every field.
    fn apply_to_field(
        &mut self,
        rule: &ObjectRule,
        name: &'a str,
        child: &'a Value,
        visit: &mut Visit<'a, '_>,
    ) -> Result<()> {
        let (rest, complaint): (_, fn(&str) -> Complaint) = match rule {
            ObjectRule::Names(node) => {
                let outcome = self.visit(*node, &name.into(), visit.place)?;
                if !outcome.is_valid() {
                    visit.absorb(outcome);
                    visit.complain(Complaint::property_name(name));
                }
                return Ok(());
            }
            ObjectRule::Matching(pattern, node) if pattern.holds(&name.into())? => {
                return self.descend(*node, Key::Name(name), child, visit);
            }
            ObjectRule::Additional { known, patterns, rest } if !known.contains(name) => {
                for pattern in patterns {
                    if pattern.holds(&name.into())? {
                        return Ok(());
                    }
                }
                (rest, Complaint::additional)
            }
            ObjectRule::Unevaluated(rest) if !visit.has_evaluated(child) => (rest, Complaint::unevaluated),
            _ => return Ok(()),
        };
        match rest {
            Some(node) => self.descend(*node, Key::Name(name), child, visit)?,
            None => visit.complain(complaint(name)),
        }
        self.mark(child, visit);
        Ok(())
    }
}

/// The pair that Ajv names. It searches from the end, and in another way where the items' type is a scalar one.
fn duplicate(items: &[Value], kind: Items) -> Option<(usize, usize)> {
    let mut seen = HashMap::new();
    let repeat = |(index, item)| Some((index, seen.insert(identity(item), index)?));
    let items = items.iter().enumerate();
    match kind {
        Items::Scalars => items.rev().find_map(repeat),
        Items::Any => items.filter_map(repeat).max(),
    }
}
