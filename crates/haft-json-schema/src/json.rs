//! JSON as JavaScript reads and writes it.

use serde_json::Value;

use haft_base::text::clip;

pub fn parse(text: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(text)?;
    order_keys(&mut value);
    Ok(value)
}

/// JavaScript lists the keys that are array indexes first, by size.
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

/// What `JSON.stringify` gives. Once that is longer than `enough` bytes, the rest is not to be relied on.
pub fn stringify(value: &Value, enough: usize) -> String {
    let mut json = String::new();
    write(value, enough, &mut json);
    json
}

fn write(value: &Value, enough: usize, json: &mut String) {
    let string = |text: &str| Value::from(clip(text, enough.saturating_add(4))).to_string();
    let mut list = |brackets: [char; 2], entries: &mut dyn Iterator<Item = (Option<&String>, &Value)>| {
        json.push(brackets[0]);
        for (index, (key, item)) in entries.enumerate() {
            if json.len() > enough {
                break;
            }
            json.extend((index > 0).then_some(','));
            json.extend(key.map(|key| string(key) + ":"));
            write(item, enough, json);
        }
        json.push(brackets[1]);
    };
    match value {
        Value::Array(items) => list(['[', ']'], &mut items.iter().map(|item| (None, item))),
        Value::Object(fields) => list(['{', '}'], &mut fields.iter().map(|(key, item)| (Some(key), item))),
        Value::String(text) => json.push_str(&string(text)),
        Value::Number(value) => json.push_str(&number(value.as_f64().unwrap_or_default())),
        other => json.push_str(&other.to_string()),
    }
}

fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-6..1e21 => value.to_string(),
        1e21.. => format!("{value:e}").replace('e', "e+"),
        _ => format!("{value:e}"),
    }
}

/// Text that is the same for values that JSON Schema calls equal.
pub fn identity(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    stringify(&sorted, usize::MAX)
}

pub fn pointer_segment(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
