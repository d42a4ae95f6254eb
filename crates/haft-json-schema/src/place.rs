use std::rc::Rc;

use serde_json::Value;

use super::json::pointer_segment;
use haft_base::text::clip;

/// A value of the document, and the way to it. The path is spelled only for the faults that are reported.
pub struct Place<'a> {
    pub value: &'a Value,
    parent: Option<(Rc<Self>, Key<'a>)>,
}

#[derive(Clone, Copy)]
pub enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

impl<'a> Place<'a> {
    pub fn root(value: &'a Value) -> Rc<Self> {
        Rc::new(Self { value, parent: None })
    }

    pub fn child(self: &Rc<Self>, key: Key<'a>, value: &'a Value) -> Rc<Self> {
        Rc::new(Self { value, parent: Some((self.clone(), key)) })
    }

    /// Nothing, for a value that is no object.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        self.value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    /// Nothing, for a value that is no array.
    pub fn items(&self) -> &'a [Value] {
        self.value.as_array().map_or(&[], Vec::as_slice)
    }

    pub fn pointer(&self) -> String {
        match &self.parent {
            None => String::new(),
            Some((parent, Key::Index(index))) => format!("{}/{index}", parent.pointer()),
            Some((parent, Key::Name(name))) => format!("{}/{}", parent.pointer(), pointer_segment(shown(name))),
        }
    }
}

/// As much of a property's name as a fault repeats.
pub fn shown(name: &str) -> &str {
    clip(name, 1_000)
}
