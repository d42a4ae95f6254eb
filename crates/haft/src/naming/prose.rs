//! Rewords sentences for a model whose tools have other names, or are fewer.
//!
//! A word in backticks is a tool or a field. A field belongs to the tool that its clause names, or else to the
//! speaker. A clause that names something which the model lacks is dropped. Text in double quotes is the caller's.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Signature, Voice};
use haft_base::regex;

const QUOTED: &str = r#""(?:[^"\\]|\\.)*""#;
static NAME: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(\ba )?`([\w.\[\]]+)`|\b(\d+) ms\b")));
static READ_ON: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(`read` [a-z ]*with `offset` )(\d+)")));
static PAIR: LazyLock<Regex> = LazyLock::new(|| regex(r"`(\w+)` (?:or|and) `(\w+)`"));
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(\.(?: |$)|\n)")));
static CLAUSE_END: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{QUOTED}|(, or |, and |; )")));

pub fn reword(voice: &Voice<'_>, text: &str) -> String {
    let mut reworded = String::new();
    for (sentence, end) in pieces(&SENTENCE_END, text) {
        let kept = reword_sentence(voice, sentence);
        if !kept.is_empty() || sentence.is_empty() || end == "\n" {
            reworded.extend([&kept, end]);
        }
    }
    if !text.ends_with(' ') {
        reworded.truncate(reworded.trim_end_matches(' ').len());
    }
    reworded
}

/// Renames, and drops nothing.
pub fn rename(voice: &Voice<'_>, text: &str) -> String {
    renamed(voice, text).0
}

fn reword_sentence(voice: &Voice<'_>, sentence: &str) -> String {
    let (mut kept, mut joint) = (String::new(), "");
    for (index, (clause, next_joint)) in pieces(&CLAUSE_END, sentence).into_iter().enumerate() {
        let clause = without_missing_choices(voice, clause);
        if let (mut clause, true) = renamed(voice, &with_own_offset(voice, &clause)) {
            if !kept.is_empty() {
                kept.push_str(joint);
            } else if let Some(first) = clause.get_mut(..1).filter(|_| index > 0) {
                first.make_ascii_uppercase();
            }
            kept.push_str(&clause);
        }
        joint = next_joint;
    }
    kept
}

/// "`ls` or `glob`" becomes "`glob`" for a model that has no `ls`, or one tool for both.
fn without_missing_choices(voice: &Voice<'_>, clause: &str) -> String {
    let choose = |pair: &Captures<'_>| {
        let spoken = |word| spoken_word(voice, clause, word);
        match (spoken(&pair[1]), spoken(&pair[2])) {
            (None, _) => format!("`{}`", &pair[2]),
            (first, second) if second.is_none() || first == second => format!("`{}`", &pair[1]),
            _ => pair[0].to_owned(),
        }
    };
    PAIR.replace_all(clause, choose).into_owned()
}

/// "Call `read` with `offset` 5" names a line, which a signature may count from 0 or want in a pair.
fn with_own_offset(voice: &Voice<'_>, clause: &str) -> String {
    let recount = |found: &Captures<'_>| {
        let offset = signature_of(voice, "read")??.offset_for(found.get(2)?.as_str().parse().ok()?);
        Some(format!("{}{offset}", &found[1]))
    };
    READ_ON
        .replace_all(clause, |found: &Captures<'_>| recount(found).unwrap_or_else(|| found[0].to_owned()))
        .into_owned()
}

/// The clause in the model's names, and whether it has them all.
fn renamed(voice: &Voice<'_>, clause: &str) -> (String, bool) {
    let mut has_all = true;
    let text = NAME.replace_all(clause, |found: &Captures<'_>| {
        if let Some(millis) = found.get(3).filter(|_| voice.signature.counts_seconds()) {
            return format!("{} s", millis.as_str().parse::<f64>().unwrap_or_default() / 1e3);
        }
        let Some(word) = found.get(2).map(|word| word.as_str()) else { return found[0].to_owned() };
        // After an article, even `glob` is a field.
        let article = found.get(1).map_or("", |article| article.as_str());
        let spoken = match article {
            "" if !word.contains(['.', '[']) => spoken_word(voice, clause, word).map(str::to_owned),
            _ => spoken_path(voice.signature, word),
        };
        has_all &= spoken.is_some();
        format!("{article}`{}`", spoken.as_deref().unwrap_or(word))
    });
    (text.into_owned(), has_all)
}

fn spoken_word<'a>(voice: &Voice<'a>, clause: &str, word: &'a str) -> Option<&'a str> {
    if let Some(signature) = signature_of(voice, word) {
        return Some(signature?.name().unwrap_or(word));
    }
    let mut named = NAME.captures_iter(clause).filter(|found| found.get(1).is_none());
    let owner = named.find_map(|found| signature_of(voice, found.get(2)?.as_str()));
    owner.unwrap_or(Some(voice.signature))?.field(word)
}

/// Such as `edits[0].old_string`.
fn spoken_path(signature: &Signature, path: &str) -> Option<String> {
    let spoken = |step: &str| {
        let (field, index) = step.split_at(step.find('[').unwrap_or(step.len()));
        Some(format!("{}{index}", signature.field(field)?))
    };
    Some(path.split('.').map(spoken).collect::<Option<Vec<_>>>()?.join("."))
}

/// `None` if the word is no tool, and `Some(None)` if the model lacks it.
fn signature_of<'a>(voice: &Voice<'a>, word: &str) -> Option<Option<&'a Signature>> {
    if word == voice.tool {
        return Some(Some(voice.signature));
    }
    let (_, in_workspace) = voice.vocabulary.terms.iter().find(|(tool, _)| *tool == word)?;
    Some(voice.signature.alongside.as_ref().map_or(in_workspace.as_deref(), |others| others.get(word)))
}

/// The stretches between the matches of the pattern's group, each with the match that ends it.
fn pieces<'t>(ends: &Regex, text: &'t str) -> Vec<(&'t str, &'t str)> {
    let (mut pieces, mut start) = (Vec::new(), 0);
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

    use crate::naming::{Signature, Vocabulary, Voice};

    fn said_by_grep(text: &str) -> String {
        let signature = |value: Value| serde_json::from_value::<Signature>(value).unwrap();
        let vocabulary = Vocabulary::new(vec![
            ("read", Some(Arc::new(signature(json!({ "name": "view", "range": "lines" }))))),
            ("glob", Some(Arc::new(signature(json!({ "name": "search" }))))),
            ("ls", None),
        ]);
        let own = signature(json!({ "name": "search", "names": { "offset": "skip", "glob": "only", "type": false } }));
        Voice { tool: "grep", signature: &own, vocabulary: &vocabulary }.say(text).into_owned()
    }

    #[test]
    fn a_field_belongs_to_the_tool_that_its_clause_names() {
        assert_eq!(
            said_by_grep("Call `read` with `offset` 5, or lower `offset`. Give a `glob`, or use `glob`."),
            "Call `view` with `start_line` 5, or lower `skip`. Give a `only`, or use `search`."
        );
    }

    #[test]
    fn advice_that_the_model_cannot_follow_is_dropped() {
        assert_eq!(said_by_grep("Find it with `glob` or `ls`"), "Find it with `search`");
        assert_eq!(said_by_grep("Use `grep` or `glob`"), "Use `search`");
        assert_eq!(said_by_grep("Set `type`, or narrow it. See `ls`."), "Narrow it.");
        assert_eq!(said_by_grep("Name a file; `ls` shows them"), "Name a file");
    }

    #[test]
    fn quoted_text_is_left_alone() {
        assert_eq!(said_by_grep(r#"No "`ls`. \" `read`" in `read`"#), r#"No "`ls`. \" `read`" in `view`"#);
    }
}
