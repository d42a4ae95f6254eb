//! Rewrites sentences for a model whose tools have other names, or that has fewer tools.
//!
//! A word in backticks names a tool or a field. A field belongs to the tool that its clause names, or else to the tool
//! whose message it is. A clause that names something which the model lacks is dropped. Text in double quotes came
//! from the caller, and is never changed.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{MessageRewriter, Signature};
use haft_base::regex;

/// The patterns below start with this alternative, so that they step over quoted text with no group set.
const QUOTED: &str = r#""(?:[^"\\]|\\.)*""#;
/// A name in backticks (group 2) with its article (group 1), or a number of milliseconds (group 3).
static NAME: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(\ba )?`([\w.\[\]]+)`|\b(\d+) ms\b")));
/// Advice to read on (group 1) from a line (group 2).
static READ_ON: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(`read` [a-z ]*with `offset` )(\d+)")));
static NAME_PAIR: LazyLock<Regex> = LazyLock::new(|| regex(r"`(\w+)` (?:or|and) `(\w+)`"));
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(\.(?: |$)|\n)")));
static CLAUSE_END: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(, or |, and |; )")));

/// Renames tools and fields, and drops the clauses that name one which the model lacks.
pub(super) fn rewrite(rewriter: &MessageRewriter<'_>, text: &str) -> String {
    let mut rewritten = String::new();
    for (sentence, end) in split_keeping_ends(&SENTENCE_END, text) {
        let kept = rewrite_sentence(rewriter, sentence);
        if !kept.is_empty() || sentence.is_empty() || end == "\n" {
            rewritten.push_str(&kept);
            rewritten.push_str(end);
        }
    }
    if !text.ends_with(' ') {
        rewritten.truncate(rewritten.trim_end_matches(' ').len());
    }
    rewritten
}

/// Renames tools and fields, and drops nothing.
pub(super) fn rename(rewriter: &MessageRewriter<'_>, text: &str) -> String {
    rename_clause(rewriter, text).text
}

fn rewrite_sentence(rewriter: &MessageRewriter<'_>, sentence: &str) -> String {
    let mut kept = String::new();
    let mut separator = "";
    for (index, (clause, next_separator)) in split_keeping_ends(&CLAUSE_END, sentence).into_iter().enumerate() {
        let clause = without_missing_choices(rewriter, clause);
        let mut clause = rename_clause(rewriter, &with_model_offset(rewriter, &clause));
        if clause.model_has_all_names {
            if !kept.is_empty() {
                kept.push_str(separator);
            } else if index > 0
                && let Some(first_letter) = clause.text.get_mut(..1)
            {
                // The clauses before this one were dropped, so it now starts the sentence.
                first_letter.make_ascii_uppercase();
            }
            kept.push_str(&clause.text);
        }
        separator = next_separator;
    }
    kept
}

/// "`ls` or `glob`" becomes "`glob`" for a model that has no `ls`, or that has one tool for both.
fn without_missing_choices(rewriter: &MessageRewriter<'_>, clause: &str) -> String {
    let choose = |pair: &Captures<'_>| {
        let first = model_name(rewriter, clause, &pair[1]);
        let second = model_name(rewriter, clause, &pair[2]);
        if first.is_none() {
            format!("`{}`", &pair[2])
        } else if second.is_none() || first == second {
            format!("`{}`", &pair[1])
        } else {
            pair[0].to_owned()
        }
    };
    NAME_PAIR.replace_all(clause, choose).into_owned()
}

/// "Call `read` with `offset` 5" names a line. A signature may count lines from 0, or want a pair of them.
fn with_model_offset(rewriter: &MessageRewriter<'_>, clause: &str) -> String {
    let convert = |found: &Captures<'_>| {
        let ToolLookup::Available(signature) = look_up_tool(rewriter, "read")? else { return None };
        let line = found.get(2)?.as_str().parse().ok()?;
        Some(format!("{}{}", &found[1], signature.offset_for(line)))
    };
    READ_ON
        .replace_all(clause, |found: &Captures<'_>| convert(found).unwrap_or_else(|| found[0].to_owned()))
        .into_owned()
}

struct RenamedClause {
    /// A name that the model lacks is left as it was.
    text: String,
    model_has_all_names: bool,
}

fn rename_clause(rewriter: &MessageRewriter<'_>, clause: &str) -> RenamedClause {
    let mut model_has_all_names = true;
    let text = NAME.replace_all(clause, |found: &Captures<'_>| {
        if let Some(millis) = found.get(3)
            && rewriter.signature.counts_seconds()
        {
            return format!("{} s", millis.as_str().parse::<f64>().unwrap_or_default() / 1e3);
        }
        let Some(word) = found.get(2).map(|word| word.as_str()) else { return found[0].to_owned() };
        let article = found.get(1).map_or("", |article| article.as_str());
        // After an article a word is always a field: "a `glob`" is not the tool `glob`.
        let is_own_field = !article.is_empty() || word.contains(['.', '[']);
        let renamed = if is_own_field {
            model_field_path(rewriter.signature, word)
        } else {
            model_name(rewriter, clause, word).map(str::to_owned)
        };
        model_has_all_names &= renamed.is_some();
        format!("{article}`{}`", renamed.as_deref().unwrap_or(word))
    });
    RenamedClause { text: text.into_owned(), model_has_all_names }
}

/// The model's name for `word`, which is a tool or a field in `clause`. `None` if the model lacks it.
fn model_name<'a>(rewriter: &MessageRewriter<'a>, clause: &str, word: &'a str) -> Option<&'a str> {
    match look_up_tool(rewriter, word) {
        Some(ToolLookup::Available(signature)) => return Some(signature.name().unwrap_or(word)),
        Some(ToolLookup::Missing) => return None,
        None => {}
    }
    let mut names_without_article = NAME.captures_iter(clause).filter(|found| found.get(1).is_none());
    match names_without_article.find_map(|found| look_up_tool(rewriter, found.get(2)?.as_str())) {
        Some(ToolLookup::Available(owner)) => owner.field_name(word),
        Some(ToolLookup::Missing) => None,
        None => rewriter.signature.field_name(word),
    }
}

/// Renames each step of a path such as `edits[0].old_string`. `None` if a step is hidden from the model.
fn model_field_path(signature: &Signature, path: &str) -> Option<String> {
    let mut steps = Vec::new();
    for step in path.split('.') {
        let (field, index) = step.split_at(step.find('[').unwrap_or(step.len()));
        steps.push(format!("{}{index}", signature.field_name(field)?));
    }
    Some(steps.join("."))
}

/// Whether the model has one of Haft's tools.
enum ToolLookup<'a> {
    Available(&'a Signature),
    Missing,
}

/// `None` if `word` is the name of no tool.
fn look_up_tool<'a>(rewriter: &MessageRewriter<'a>, word: &str) -> Option<ToolLookup<'a>> {
    if word == rewriter.tool {
        return Some(ToolLookup::Available(rewriter.signature));
    }
    let (_, in_workspace) = rewriter.tool_signatures.tools.iter().find(|(tool, _)| *tool == word)?;
    let signature = match &rewriter.signature.alongside {
        Some(other_tools) => other_tools.get(word),
        None => in_workspace.as_deref(),
    };
    Some(signature.map_or(ToolLookup::Missing, ToolLookup::Available))
}

/// Splits `text` wherever the first group of `ends` matches. Each piece comes with the match that ends it.
fn split_keeping_ends<'t>(ends: &Regex, text: &'t str) -> Vec<(&'t str, &'t str)> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for end in ends.captures_iter(text).filter_map(|found| found.get(1)) {
        pieces.push((&text[start..end.start()], end.as_str()));
        start = end.end();
    }
    pieces.push((&text[start..], ""));
    pieces
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use crate::naming::{MessageRewriter, Signature, ToolSignatures};

    fn rewritten_for_grep(text: &str) -> String {
        let signature = |value: Value| serde_json::from_value::<Signature>(value).unwrap();
        let tool_signatures = ToolSignatures::new(vec![
            ("read", Some(Arc::new(signature(json!({ "name": "view", "range": "lines" }))))),
            ("glob", Some(Arc::new(signature(json!({ "name": "search" }))))),
            ("ls", None),
        ]);
        let own = signature(json!({ "name": "search", "names": { "offset": "skip", "glob": "only", "type": false } }));
        MessageRewriter { tool: "grep", signature: &own, tool_signatures: &tool_signatures }.rewrite(text).into_owned()
    }

    #[test]
    fn a_field_belongs_to_the_tool_that_its_clause_names() {
        assert_eq!(
            rewritten_for_grep("Call `read` with `offset` 5, or lower `offset`. Give a `glob`, or use `glob`."),
            "Call `view` with `start_line` 5, or lower `skip`. Give a `only`, or use `search`."
        );
    }

    #[test]
    fn advice_that_the_model_cannot_follow_is_dropped() {
        assert_eq!(rewritten_for_grep("Find it with `glob` or `ls`"), "Find it with `search`");
        assert_eq!(rewritten_for_grep("Use `grep` or `glob`"), "Use `search`");
        assert_eq!(rewritten_for_grep("Set `type`, or narrow it. See `ls`."), "Narrow it.");
        assert_eq!(rewritten_for_grep("Name a file; `ls` shows them"), "Name a file");
    }

    #[test]
    fn quoted_text_is_left_alone() {
        assert_eq!(rewritten_for_grep(r#"No "`ls`. \" `read`" in `read`"#), r#"No "`ls`. \" `read`" in `view`"#);
    }
}
