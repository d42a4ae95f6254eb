//! A server's complaints about a file.

use std::collections::HashMap;
use std::hash::Hash;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Position, Source};
use haft_base::text::{clip, window};

const MAX_MESSAGE_CHARS: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Severity {
    Error,
    Warning,
    Information,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub position: Position,
    pub severity: Severity,
    pub code: Option<String>,
    pub message: String,
}

impl Diagnostic {
    /// From a list in the protocol's form. Hints, such as "is never read", are left out.
    pub fn all(list: &Value) -> Vec<Self> {
        let one = |item: &Value| {
            let severity = match item["severity"].as_u64().unwrap_or(1) {
                1 => Severity::Error,
                2 => Severity::Warning,
                3 => Severity::Information,
                _ => return None,
            };
            Self::new(Position::deserialize(&item["range"]["start"]).ok()?, severity, &item["code"], &item["message"])
        };
        list.as_array().into_iter().flatten().filter_map(one).collect()
    }

    /// From a list in tsserver's own form, which counts from 1.
    pub fn all_of_tsserver(list: &Value) -> Vec<Self> {
        let one = |item: &Value| {
            let index = |name| (item["start"][name].as_u64()? as usize).checked_sub(1);
            let severity = if item["category"] == "error" { Severity::Error } else { Severity::Warning };
            Self::new(
                Position { line: index("line")?, character: index("offset")? },
                severity,
                &item["code"],
                &item["text"],
            )
        };
        list.as_array().into_iter().flatten().filter_map(one).collect()
    }

    /// With its source line below.
    pub fn row(&self, path: &str, source: &Source) -> String {
        let Self { position, severity, code, message } = self;
        let severity = format!("{severity:?}").to_lowercase();
        let code = code.as_ref().map(|code| format!(" {code}")).unwrap_or_default();
        let ((line, column), excerpt) = (source.line_and_column(*position), source.excerpt(*position));
        format!("{path}:{line}:{column}: {severity}{code}: {message}\n    {excerpt}").trim_end().to_owned()
    }

    fn new(position: Position, severity: Severity, code: &Value, message: &Value) -> Option<Self> {
        let code = code.as_str().map(str::to_owned).or_else(|| code.as_i64().map(|code| code.to_string()));
        let message = message.as_str()?.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Self { position, severity, code, message: window(&message, 0, MAX_MESSAGE_CHARS).into_owned() })
    }
}

/// The errors that were not there before, at least in these words.
pub struct Comparison {
    pub introduced: Vec<Diagnostic>,
    /// Each stands where an older one did, as when that named what has been renamed.
    pub reworded: Vec<Diagnostic>,
}

/// Each list comes with the text that it is about. An error that has only moved is not new, and of several alike the new
/// ones are those on new lines.
pub fn compare(before: (&[Diagnostic], &Source), after: (&[Diagnostic], &Source)) -> Comparison {
    fn errors<'a>((list, source): (&'a [Diagnostic], &'a Source)) -> Vec<Located<'a>> {
        list.iter().filter(|item| item.severity == Severity::Error).map(|error| (error, source)).collect()
    }
    let (mut old, mut new) = (errors(before), errors(after));
    take_pairs(&mut old, &mut new, |(error, source)| {
        (&error.message, clip(source.line(error.position).trim_start(), 200))
    });
    take_pairs(&mut old, &mut new, |(error, _)| &error.message);
    let mut reworded = take_pairs(&mut old, &mut new, |(error, _)| (error.position.line, &error.code));
    // A hint such as "Did you mean" comes and goes with a name, and has a code of its own.
    reworded.extend(take_pairs(&mut old, &mut new, |(error, source)| {
        (error.position.line, source.word_at(error.position))
    }));
    let owned = |errors: Vec<Located<'_>>| errors.into_iter().map(|(error, _)| error.clone()).collect();
    Comparison { introduced: owned(new), reworded: owned(reworded) }
}

type Located<'a> = (&'a Diagnostic, &'a Source);

/// Takes the pairs with equal keys out of both lists, and gives the new one of each.
fn take_pairs<'a, Key: Hash + Eq>(
    old: &mut Vec<Located<'a>>,
    new: &mut Vec<Located<'a>>,
    key: impl Fn(Located<'a>) -> Key,
) -> Vec<Located<'a>> {
    let mut unmatched: HashMap<_, Vec<_>> = HashMap::new();
    old.drain(..).for_each(|error| unmatched.entry(key(error)).or_default().push(error));
    let paired = new.extract_if(.., |error| unmatched.get_mut(&key(*error)).and_then(Vec::pop).is_some()).collect();
    old.extend(unmatched.into_values().flatten());
    paired
}
