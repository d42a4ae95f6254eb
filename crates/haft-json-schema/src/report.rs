//! The faults that are reported, in the form that programs get.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{pointer_segment, stringify};
use super::walk::{Fault, Faults};
use haft_base::{Error, ErrorCode, Result};

const VALUE_CHARS: usize = 200;

/// Which errors are reported.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorMode {
    All,
    #[default]
    FirstPerPath,
    First,
}

/// One way in which JSON breaks its schema, in Ajv's terms.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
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
    /// For text that never got as far as the schema.
    pub fn of_text(path: &str, keyword: &'static str, message: String) -> Self {
        Self { path: path.to_owned(), message, keyword, instance_value: None, schema_path: None, params: None }
    }

    fn of(fault: &Fault<'_>, path: String) -> Self {
        let mut value = stringify(fault.place.value, VALUE_CHARS * 4);
        if let Some((end, _)) = value.char_indices().nth(VALUE_CHARS) {
            value.replace_range(end.., "...");
        }
        let complaint = &fault.complaint;
        Self {
            path,
            message: complaint.message.clone(),
            keyword: complaint.keyword,
            instance_value: Some(value),
            schema_path: Some(format!("{}/{}", fault.schema, complaint.keyword)),
            params: complaint.params.as_object().cloned(),
        }
    }
}

pub struct Report {
    /// Empty for valid JSON.
    pub errors: Vec<ValidationError>,
    /// Whether the limit may have left errors out.
    pub has_more: bool,
}

impl Report {
    pub fn of_one(error: ValidationError) -> Self {
        Self { errors: vec![error], has_more: false }
    }

    pub(super) fn of(faults: &Faults<'_>, mode: ErrorMode, most: usize) -> Self {
        let is_union = |fault: &Fault<'_>| ["anyOf", "oneOf"].contains(&fault.complaint.keyword);
        let all = faults.list.iter().map(|fault| &**fault);
        if matches!(mode, ErrorMode::First) {
            // The faults of a branch make no sense without their union's.
            let first = all.clone().find(|fault| is_union(fault)).or(all.clone().next());
            let errors = Vec::from_iter(first.map(|fault| ValidationError::of(fault, path_of(fault))));
            return Self { errors, has_more: false };
        }
        let mut paths = HashSet::new();
        let mut kept = all
            .map(|fault| (fault, path_of(fault)))
            .filter(|(fault, path)| matches!(mode, ErrorMode::All) || is_union(fault) || paths.insert(path.clone()));
        let errors = kept.by_ref().take(most).map(|(fault, path)| ValidationError::of(fault, path)).collect();
        Self { errors, has_more: faults.is_cut_short || kept.next().is_some() }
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

fn path_of(fault: &Fault<'_>) -> String {
    let pointer = fault.place.pointer();
    match fault.complaint.params["missingProperty"].as_str() {
        Some(name) if fault.complaint.keyword == "required" => format!("{pointer}/{}", pointer_segment(name)),
        _ if pointer.is_empty() => "/".to_owned(),
        _ => pointer,
    }
}
