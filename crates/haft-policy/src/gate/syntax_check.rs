//! Checks that bash reads each node of a parsed script the same way as the parser did.
//!
//! The parser is made for editors, so it accepts some rare forms that a shell reads differently. Other forms make bash
//! run the text of a variable. The commands of a script with either form cannot be known, so each check here fails when
//! in doubt.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use haft_base::regex;

/// A `${…}` with no assignment, indirection, prompt expansion or arithmetic. Quotes are excluded too, because their
/// meaning depends on the text around the expansion.
static PLAIN_EXPANSION: LazyLock<Regex> = LazyLock::new(|| {
    let operand = r#"[^'"`\\{}()\[\]<>\n]*"#;
    regex(&format!(r"^\$\{{#?(\w+|[@*#?])(\[([0-9]+|@|\*)\])?((:?[-+?]|[#%/^,]){operand}|(:[0-9]+){{1,2}})?\}}$"))
});
static PLAIN_ARITHMETIC: LazyLock<Regex> = LazyLock::new(|| regex(r"^\$\(\([-+*/% 0-9]*\)\)$"));
static PLAIN_VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\$([A-Za-z0-9_]+|[-@*#?$!])$"));
static PLAIN_WORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"^([^\s\\'"`$<>()|&;]|\\[^\n])+$"#));
static PLAIN_PATTERN: LazyLock<Regex> = LazyLock::new(|| regex(r#"^[^\s\\'"`$<>()|&;]+\$?$"#));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z_][A-Za-z0-9_]*\+?="));
static PLAIN_DELIMITER: LazyLock<Regex> = LazyLock::new(|| regex(r#"^([\w-]+|'[\w -]+'|"[\w -]+")$"#));
/// What may stand between two words of one command: spaces, tabs and line continuations.
static BLANKS: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\\\n)*([ \t]([ \t]|\\\n)*)?$"));

/// Whether [`is_unambiguous`] checks all of the node's text, so that its children need no visit.
pub(super) fn is_checked_as_a_whole(node: Node<'_>) -> bool {
    matches!(node.kind(), "expansion" | "simple_expansion" | "arithmetic_expansion" | "brace_expression")
}

/// Whether bash is sure to read `node` as the parser did. The caller checks the node's children separately.
pub(super) fn is_unambiguous(node: Node<'_>, source: &str) -> bool {
    let text = &source[node.byte_range()];
    let parts = || node.children(&mut node.walk()).collect::<Vec<_>>();
    let gaps = || gaps_between_children(node, source);
    // `{name}>` assigns to a variable, and evaluates its subscript.
    if node.kind().ends_with("_redirect") && source[..node.start_byte()].trim_end_matches("\\\n").ends_with('}') {
        return false;
    }
    match node.kind() {
        "expansion" => PLAIN_EXPANSION.is_match(text),
        "arithmetic_expansion" => PLAIN_ARITHMETIC.is_match(text),
        "simple_expansion" => PLAIN_VARIABLE.is_match(text),
        "word" | "number" | "variable_name" | "file_descriptor" | "brace_expression" => PLAIN_WORD.is_match(text),
        "test_operator" => PLAIN_WORD.is_match(text) && text != "-v" && text != "-R",
        "extglob_pattern" | "regex" => PLAIN_PATTERN.is_match(text),
        "raw_string" | "string_content" | "heredoc_start" | "heredoc_content" | "heredoc_end" => true,
        "ansi_c_string" => !text.contains(r"\'") && !text.contains(r"\\"),
        "comment" => starts_a_word(&source[..node.start_byte()]),
        "string" => text.starts_with('"') && !has_substitution(&text_outside_expansions(node, source)),
        "heredoc_body" => true,
        "heredoc_redirect" => is_unambiguous_heredoc(node, source),
        // In bash, a backquote ends at the next one even inside quotes or a comment, and escapes inside are removed.
        "command_substitution" if !text.starts_with("$(") => {
            let inside = text.strip_prefix('`').and_then(|text| text.strip_suffix('`'));
            inside.is_some_and(|inside| !inside.contains(['`', '\\', '#']))
                && gaps().iter().all(|gap| is_separator(gap))
        }
        "concatenation" | "command_name" => gaps().iter().all(|gap| gap.is_empty()),
        "variable_assignment" => ASSIGNMENT.is_match(text) && gaps().iter().all(|gap| gap.is_empty()),
        "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
            let is_separated = |(gap, next): (&&str, &Node<'_>)| {
                BLANKS.is_match(gap) && (gap.contains([' ', '\t']) || next.kind().ends_with("redirect"))
            };
            let parts = parts();
            parts.iter().all(|part| part.kind() != "subshell") && gaps().iter().zip(&parts[1..]).all(is_separated)
        }
        "redirected_statement"
        | "file_redirect"
        | "herestring_redirect"
        | "negated_command"
        | "test_command"
        | "binary_expression"
        | "unary_expression" => gaps().iter().all(|gap| BLANKS.is_match(gap)),
        "program" => {
            let parts = parts();
            let before = &source[..parts.first().map_or(0, Node::start_byte)];
            let after = &source[parts.last().map_or(0, Node::end_byte)..];
            is_separator(before) && is_separator(after) && gaps().iter().all(|gap| is_separator(gap))
        }
        "compound_statement" | "command_substitution" if text.trim_start_matches('$').starts_with("((") => false,
        "array" => !text.contains('[') && gaps().iter().all(|gap| is_separator(gap)),
        "list"
        | "pipeline"
        | "subshell"
        | "compound_statement"
        | "command_substitution"
        | "process_substitution"
        | "if_statement"
        | "elif_clause"
        | "else_clause"
        | "while_statement"
        | "for_statement"
        | "do_group"
        | "case_statement"
        | "case_item"
        | "function_definition" => gaps().iter().all(|gap| is_separator(gap)),
        // What is left must be a token such as `&&`. The parser sometimes includes preceding text in a token.
        kind => {
            !node.is_named() && text == kind && kind != "``" && (!is_reserved_word(node) || stands_alone(node, source))
        }
    }
}

/// Whether the token is a word such as `if` or `{`. If other text touches it, bash takes it for a program's name.
fn is_reserved_word(token: Node<'_>) -> bool {
    let kind = token.kind();
    matches!(kind, "!" | "{" | "}" | "[" | "]" | "[[" | "]]") || kind.starts_with(char::is_alphabetic)
}

fn stands_alone(token: Node<'_>, source: &str) -> bool {
    let is_boundary = |neighbour: char| " \t\n;&|()`".contains(neighbour);
    let previous = source[..token.start_byte()].chars().next_back();
    let next = source[token.end_byte()..].chars().next();
    previous.is_none_or(is_boundary) && next.is_none_or(is_boundary)
}

/// The text between each two neighbouring children. Children that overlap give `?`, which no check accepts.
fn gaps_between_children<'s>(node: Node<'_>, source: &'s str) -> Vec<&'s str> {
    let parts: Vec<_> = node.children(&mut node.walk()).collect();
    parts.windows(2).map(|pair| source.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or("?")).collect()
}

/// Whether a gap is empty or white space. A line continuation alone is neither: it joins the words around it.
fn is_separator(gap: &str) -> bool {
    let rest = gap.replace("\\\n", "");
    rest.bytes().all(|byte| b" \t\n".contains(&byte)) && (gap.is_empty() || !rest.is_empty())
}

/// Whether a new word starts after the text `before`. Only there does `#` start a comment.
fn starts_a_word(before: &str) -> bool {
    let mut last = before.chars().rev();
    last.next().is_none_or(|blank| " \t\n;".contains(blank) && last.next() != Some('\\'))
}

/// The text of a string or a here-document, with a space in place of each expansion that the parser found. Children
/// that overlap give a backquote, which the caller then rejects.
fn text_outside_expansions(node: Node<'_>, source: &str) -> String {
    let mut text = String::new();
    let mut start = node.start_byte();
    for part in node.named_children(&mut node.walk()).filter(|part| !part.kind().ends_with("_content")) {
        text.extend([source.get(start..part.start_byte()).unwrap_or("`"), " "]);
        start = part.end_byte();
    }
    text + source.get(start..node.end_byte()).unwrap_or("`")
}

/// Whether the text has an unescaped backquote, `$(`, `${` or `$[`.
fn has_substitution(text: &str) -> bool {
    let text = text.replace(r"\\", "  ").replace("\\\n", "").replace(r"\$", "  ").replace(r"\`", "  ");
    ["`", "$(", "${", "$["].iter().any(|start| text.contains(start))
}

/// Finds the body and the end of a here-document by bash's rules, and checks that the parser found the same.
fn is_unambiguous_heredoc(node: Node<'_>, source: &str) -> bool {
    let parts: Vec<_> = node.children(&mut node.walk()).collect();
    let part = |kind: &str| parts.iter().find(|part| part.kind() == kind).copied();
    let (Some(start), Some(end)) = (part("heredoc_start"), part("heredoc_end")) else { return false };
    let written_delimiter = &source[start.byte_range()];
    if !PLAIN_DELIMITER.is_match(written_delimiter) {
        return false;
    }
    let delimiter = written_delimiter.trim_matches(['\'', '"']);

    // The body starts on the line after the operator. The parser must have read all of the operator's line.
    let Some((rest_of_line, following)) = source[start.end_byte()..].split_once('\n') else { return false };
    let body_start = start.end_byte() + rest_of_line.len() + 1;
    let is_in_place =
        |part: &Node<'_>| matches!(part.kind(), "heredoc_body" | "heredoc_end" | "\n") || part.end_byte() < body_start;
    let parsed_line_end = parts.iter().map(Node::end_byte).filter(|end| *end < body_start).max().unwrap_or_default();
    let is_operator_line_plain = rest_of_line.chars().next().is_none_or(|next| " \t|&<>".contains(next))
        && !rest_of_line.contains("<<")
        && source[parsed_line_end..body_start].trim_matches([' ', '\t']) == "\n"
        && parts.iter().all(is_in_place);
    if !is_operator_line_plain {
        return false;
    }

    // The first line that is the delimiter ends the body.
    let indent: &[char] = if part("<<-").is_some() { &['\t'] } else { &[] };
    let is_end = |line: &str| line.trim_end_matches('\n').trim_start_matches(indent) == delimiter;
    let body_length: usize = following.split_inclusive('\n').take_while(|line| !is_end(line)).map(str::len).sum();
    let last_line = following[body_length..].split('\n').next().unwrap_or_default();
    if !is_end(last_line) || end.end_byte() != body_start + body_length + last_line.len() {
        return false;
    }

    // With a quoted delimiter, bash expands nothing. Otherwise the parser must have found every substitution.
    if written_delimiter != delimiter {
        return true;
    }
    let Some(body) = part("heredoc_body") else { return body_length == 0 };
    let skipped = source.get(body_start..body.start_byte()).unwrap_or_default();
    let text = format!("{skipped}{}", text_outside_expansions(body, source));
    !has_substitution(&text) && !following[..body_length].contains("\\\n")
}
