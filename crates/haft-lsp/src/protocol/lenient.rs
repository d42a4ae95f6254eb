//! Reads what a server has sent without insisting on the specification.
//!
//! The complete types of `gen-lsp-types` refuse a whole answer if one field is missing or malformed, even a field that
//! the client never uses, and they rewrite URIs. Real servers make such mistakes. So each reader declares a small struct
//! of only the fields that it needs, and a malformed item of a list costs only that item.

use gen_lsp_types::Position;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tracing::debug;

/// A range, of which only the start is needed.
#[derive(Deserialize)]
pub(crate) struct RangeStart {
    pub start: Position,
}

/// A position in tsserver's own form, which counts from 1.
#[derive(Deserialize)]
pub(crate) struct TsserverPosition {
    line: u32,
    offset: u32,
}

impl TsserverPosition {
    /// `None` if one of the numbers is 0.
    pub fn to_position(&self) -> Option<Position> {
        Some(Position::new(self.line.checked_sub(1)?, self.offset.checked_sub(1)?))
    }
}

/// The items of a list. The protocol often allows `null` for no item, and a bare value for one.
pub(crate) fn items(answer: &Value) -> &[Value] {
    match answer {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// `None` unless the value is an object of the right shape.
pub(crate) fn read<'a, T: Deserialize<'a>>(value: &'a Value) -> Option<T> {
    // serde would also fill a struct from an array.
    if !value.is_object() {
        return None;
    }
    T::deserialize(value).ok()
}

/// Those of the [`items`] that have the right shape.
pub(crate) fn read_each<'a, T: Deserialize<'a>>(answer: &'a Value) -> Vec<T> {
    let items = items(answer);
    let valid: Vec<T> = items.iter().filter_map(read).collect();
    log_skipped(items.len(), valid.len());
    valid
}

/// For `deserialize_with`: a malformed field counts as absent. It works only in a struct that is read from a [`Value`],
/// because a parser of text could not go on after the error.
pub(crate) fn or_none<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    Ok(T::deserialize(field).ok())
}

/// For `deserialize_with`: the items of an array that have the right shape. Like [`or_none`], it needs a [`Value`].
pub(crate) fn valid_items<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Vec<T>, D::Error> {
    struct ItemOrNone<T>(Option<T>);

    impl<'de, T: Deserialize<'de>> Deserialize<'de> for ItemOrNone<T> {
        fn deserialize<D: Deserializer<'de>>(item: D) -> Result<Self, D::Error> {
            or_none(item).map(Self)
        }
    }

    let items = Vec::<ItemOrNone<T>>::deserialize(field).unwrap_or_default();
    let total = items.len();
    let valid: Vec<T> = items.into_iter().filter_map(|item| item.0).collect();
    log_skipped(total, valid.len());
    Ok(valid)
}

/// Logs only counts, because the items may quote a file.
pub(crate) fn log_skipped(total: usize, kept: usize) {
    if kept < total {
        debug!(total, kept, "skipped malformed items in a language server's answer");
    }
}
