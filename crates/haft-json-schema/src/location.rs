//! Tracks where a value is in the document.

use std::rc::Rc;

use serde_json::Value;

use super::json::pointer_segment;
use haft_base::text::clip;

/// A value of the document, with a link to its parent. The JSON pointer is built only for errors that are reported.
pub struct Location<'a> {
    pub value: &'a Value,
    parent: Option<(Rc<Self>, Key<'a>)>,
}

#[derive(Clone, Copy)]
pub enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

impl<'a> Location<'a> {
    pub fn root(value: &'a Value) -> Rc<Self> {
        Rc::new(Self { value, parent: None })
    }

    pub fn child(self: &Rc<Self>, key: Key<'a>, value: &'a Value) -> Rc<Self> {
        Rc::new(Self { value, parent: Some((self.clone(), key)) })
    }

    /// The properties of an object. Empty for any other value.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        self.value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    /// The items of an array. Empty for any other value.
    pub fn items(&self) -> &'a [Value] {
        self.value.as_array().map_or(&[], Vec::as_slice)
    }

    pub fn pointer(&self) -> String {
        match &self.parent {
            None => String::new(),
            Some((parent, Key::Index(index))) => format!("{}/{index}", parent.pointer()),
            Some((parent, Key::Name(name))) => format!("{}/{}", parent.pointer(), pointer_segment(clipped_name(name))),
        }
    }
}

/// A property's name, cut to the length that an error repeats.
pub fn clipped_name(name: &str) -> &str {
    clip(name, 1_000)
}
