//! JSON as JavaScript reads and writes it.

use serde_json::Value;

use haft_base::text::clip;

/// Parses JSON, with the keys of each object in the order that JavaScript lists them.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(text)?;
    order_keys(&mut value);
    Ok(value)
}

/// JavaScript lists the keys that are array indexes first, in numeric order.
fn order_keys(value: &mut Value) {
    let index = |key: &str| key.parse::<u32>().ok().filter(|index| *index < u32::MAX && index.to_string() == key);
    match value {
        Value::Array(items) => items.iter_mut().for_each(order_keys),
        Value::Object(fields) => {
            fields.values_mut().for_each(order_keys);
            if fields.keys().any(|key| index(key).is_some()) {
                let mut entries: Vec<_> = std::mem::take(fields).into_iter().collect();
                entries.sort_by_cached_key(|(key, _)| index(key).unwrap_or(u32::MAX));
                fields.extend(entries);
            }
        }
        _ => {}
    }
}

/// Writes `value` as `JSON.stringify` does. To bound the work, the result is exact only in its first `exact_bytes`
/// bytes; a longer result may leave parts out after that.
pub fn stringify(value: &Value, exact_bytes: usize) -> String {
    let mut json = String::new();
    write(value, exact_bytes, &mut json);
    json
}

fn write(value: &Value, exact_bytes: usize, json: &mut String) {
    let string = |text: &str| Value::from(clip(text, exact_bytes.saturating_add(4))).to_string();
    let mut list = |open: char, close: char, entries: &mut dyn Iterator<Item = (Option<&String>, &Value)>| {
        json.push(open);
        for (index, (key, item)) in entries.enumerate() {
            if json.len() > exact_bytes {
                break;
            }
            if index > 0 {
                json.push(',');
            }
            if let Some(key) = key {
                json.push_str(&string(key));
                json.push(':');
            }
            write(item, exact_bytes, json);
        }
        json.push(close);
    };
    match value {
        Value::Array(items) => list('[', ']', &mut items.iter().map(|item| (None, item))),
        Value::Object(fields) => list('{', '}', &mut fields.iter().map(|(key, item)| (Some(key), item))),
        Value::String(text) => json.push_str(&string(text)),
        Value::Number(value) => json.push_str(&number(value.as_f64().unwrap_or_default())),
        other => json.push_str(&other.to_string()),
    }
}

/// Formats a number as JavaScript does.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-6..1e21 => value.to_string(),
        1e21.. => format!("{value:e}").replace('e', "e+"),
        _ => format!("{value:e}"),
    }
}

/// Text that is the same for values that JSON Schema calls equal.
pub fn canonical_json(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    stringify(&sorted, usize::MAX)
}

/// Escapes a key for use in a JSON pointer.
pub fn pointer_segment(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
