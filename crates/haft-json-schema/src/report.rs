//! Selects the violations to report, and puts them in the form that programs get.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{pointer_segment, stringify};
use super::walk::{Violation, Violations};
use haft_base::{Error, ErrorCode, Result};

const VALUE_CHARS: usize = 200;

/// Which errors are reported.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum ErrorMode {
    All,
    #[default]
    // The first error at each path, and every error of a union.
    FirstPerPath,
    First,
}

/// One way in which JSON breaks its schema, in Ajv's terms.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub struct ValidationError {
    /// A JSON pointer to the value, or to the property that is missing. The root is `/`.
    pub path: String,
    pub message: String,
    pub keyword: &'static str,
    /// The value that the keyword judged, as JSON, cut at 200 characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Map<String, Value>>,
}

impl ValidationError {
    /// An error about text that was never checked against the schema, such as text that is not JSON.
    pub fn of_text(path: &str, keyword: &'static str, message: String) -> Self {
        Self { path: path.to_owned(), message, keyword, instance_value: None, schema_path: None, params: None }
    }

    fn of(violation: &Violation<'_>, path: String) -> Self {
        let mut value = stringify(violation.location.value, VALUE_CHARS * 4);
        if let Some((end, _)) = value.char_indices().nth(VALUE_CHARS) {
            value.replace_range(end.., "...");
        }
        let message = &violation.message;
        Self {
            path,
            message: message.text.clone(),
            keyword: message.keyword,
            instance_value: Some(value),
            schema_path: Some(format!("{}/{}", violation.schema, message.keyword)),
            params: message.params.as_object().cloned(),
        }
    }
}

/// The verdict on one document.
pub struct Report {
    /// Empty for valid JSON.
    pub errors: Vec<ValidationError>,
    /// Whether the limit may have left errors out.
    pub has_more: bool,
}

impl Report {
    /// A report with a single error.
    pub fn of_one(error: ValidationError) -> Self {
        Self { errors: vec![error], has_more: false }
    }

    pub(super) fn of(violations: &Violations<'_>, mode: ErrorMode, max_errors: usize) -> Self {
        let is_union = |violation: &Violation<'_>| ["anyOf", "oneOf"].contains(&violation.message.keyword);
        let all = violations.list.iter().map(|violation| &**violation);
        if matches!(mode, ErrorMode::First) {
            // A union's own error is preferred, because the errors of its branch make no sense without it.
            let first = all.clone().find(|violation| is_union(violation)).or(all.clone().next());
            let first = first.map(|violation| ValidationError::of(violation, path_of(violation)));
            let errors = first.into_iter().collect();
            return Self { errors, has_more: false };
        }
        let mut paths = HashSet::new();
        let mut kept = all.map(|violation| (violation, path_of(violation))).filter(|(violation, path)| {
            matches!(mode, ErrorMode::All) || is_union(violation) || paths.insert(path.clone())
        });
        let errors =
            kept.by_ref().take(max_errors).map(|(violation, path)| ValidationError::of(violation, path)).collect();
        Self { errors, has_more: violations.is_cut_short || kept.next().is_some() }
    }

    pub(super) fn of_syntax(error: &serde_json::Error) -> Result<Self> {
        if error.to_string().contains("recursion") {
            return Err(Error::new(
                ErrorCode::TooLarge,
                "The JSON is nested 128 deep or more",
                "Give a flatter answer",
            ));
        }
        Ok(Self::of_one(ValidationError::of_text("/", "parse", format!("Content is not valid JSON: {error}"))))
    }
}

fn path_of(violation: &Violation<'_>) -> String {
    let pointer = violation.location.pointer();
    match violation.message.params["missingProperty"].as_str() {
        Some(name) if violation.message.keyword == "required" => format!("{pointer}/{}", pointer_segment(name)),
        _ if pointer.is_empty() => "/".to_owned(),
        _ => pointer,
    }
}
