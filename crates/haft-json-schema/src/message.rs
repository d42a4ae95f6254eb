//! Ajv's keywords, messages and `params`. Programs match on them, so they must stay exact.

use serde_json::{Value, json};

use super::json::stringify;
use super::location::clipped_name;

/// What an error says, without where it occurred.
#[derive(Clone)]
pub struct Message {
    pub keyword: &'static str,
    pub text: String,
    pub params: Value,
}

impl Message {
    fn new(keyword: &'static str, text: impl Into<String>, params: Value) -> Self {
        Self { keyword, text: text.into(), params }
    }

    pub fn of_assertion(keyword: &'static str, value: &Value) -> Self {
        let plain = |value: &Value| value.as_str().map_or_else(|| stringify(value, usize::MAX), str::to_owned);
        let text =
            value.as_array().map_or_else(|| plain(value), |all| all.iter().map(plain).collect::<Vec<_>>().join(","));
        let bound = |sign: &str| (format!("must be {sign} {text}"), json!({ "comparison": sign, "limit": value }));
        let size = |noun: &str| {
            let side = if keyword.starts_with("max") { "more" } else { "fewer" };
            (format!("must NOT have {side} than {text} {noun}"), json!({ "limit": value }))
        };
        let (message, params) = match keyword {
            "type" => (format!("must be {text}"), json!({ "type": value })),
            "const" => ("must be equal to constant".to_owned(), json!({ "allowedValue": value })),
            "enum" => ("must be equal to one of the allowed values".to_owned(), json!({ "allowedValues": value })),
            "maximum" => bound("<="),
            "minimum" => bound(">="),
            "exclusiveMaximum" => bound("<"),
            "exclusiveMinimum" => bound(">"),
            "multipleOf" => (format!("must be multiple of {text}"), json!({ "multipleOf": value })),
            "maxLength" | "minLength" => size("characters"),
            "maxItems" | "minItems" => size("items"),
            "maxProperties" | "minProperties" => size("properties"),
            _ => (format!("must match {keyword} \"{text}\""), json!({ keyword: value })),
        };
        Self { keyword, text: message, params }
    }

    pub fn never() -> Self {
        Self::new("false schema", "boolean schema is false", json!({}))
    }

    pub fn not() -> Self {
        Self::new("not", "must NOT be valid", json!({}))
    }

    pub fn any_of() -> Self {
        Self::new("anyOf", "must match a schema in anyOf", json!({}))
    }

    pub fn one_of(passing: Option<&[usize]>) -> Self {
        Self::new("oneOf", "must match exactly one schema in oneOf", json!({ "passingSchemas": passing }))
    }

    pub fn clause(clause: &str) -> Self {
        Self::new("if", format!("must match \"{clause}\" schema"), json!({ "failingKeyword": clause }))
    }

    pub fn extra_items(keyword: &'static str, limit: usize) -> Self {
        Self::new(keyword, format!("must NOT have more than {limit} items"), json!({ "limit": limit }))
    }

    pub fn contains(min: usize, max: Option<usize>) -> Self {
        let (upper, params) = match max {
            None => (String::new(), json!({ "minContains": min })),
            Some(max) => (format!(" and no more than {max}"), json!({ "minContains": min, "maxContains": max })),
        };
        Self::new("contains", format!("must contain at least {min}{upper} valid item(s)"), params)
    }

    pub fn duplicates(i: usize, j: usize) -> Self {
        let message = format!("must NOT have duplicate items (items ## {j} and {i} are identical)");
        Self::new("uniqueItems", message, json!({ "i": i, "j": j }))
    }

    pub fn required(name: &str) -> Self {
        Self::new("required", format!("must have required property '{name}'"), json!({ "missingProperty": name }))
    }

    pub fn property_name(name: &str) -> Self {
        Self::new("propertyNames", "property name must be valid", json!({ "propertyName": clipped_name(name) }))
    }

    pub fn additional(name: &str) -> Self {
        let params = json!({ "additionalProperty": clipped_name(name) });
        Self::new("additionalProperties", "must NOT have additional properties", params)
    }

    pub fn unevaluated(name: &str) -> Self {
        let params = json!({ "unevaluatedProperty": clipped_name(name) });
        Self::new("unevaluatedProperties", "must NOT have unevaluated properties", params)
    }

    pub fn needs(keyword: &'static str, property: &str, needed: &[String], missing: &str) -> Self {
        let (deps, noun) = (needed.join(", "), if needed.len() == 1 { "property" } else { "properties" });
        let params =
            json!({ "property": property, "missingProperty": missing, "depsCount": needed.len(), "deps": deps });
        Self::new(keyword, format!("must have {noun} {deps} when property {property} is present"), params)
    }

    pub fn tag(tag: &str, found: Option<&Value>) -> Self {
        let (error, message) = match found {
            Some(Value::String(_)) => ("mapping", format!("value of tag \"{tag}\" must be in oneOf")),
            _ => ("tag", format!("tag \"{tag}\" must be string")),
        };
        let mut params = json!({ "error": error, "tag": tag });
        if let Some(found) = found {
            params["tagValue"] = found.clone();
        }
        Self::new("discriminator", message, params)
    }
}
