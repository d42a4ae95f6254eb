//! Whether a piece of a parsed script means to bash just what it means to the parser.
//!
//! The parser is made for editors, and reads some rare forms more kindly than a shell does. Other forms make bash run
//! the text of a variable. A script with either has commands that cannot be known, so every doubt here is a no.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use haft_base::regex;

/// No assignment, indirection, prompt or arithmetic, and no quotes, whose meaning depends on what is around them.
static PLAIN_EXPANSION: LazyLock<Regex> = LazyLock::new(|| {
    let operand = r#"[^'"`\\{}()\[\]<>\n]*"#;
    regex(&format!(r"^\$\{{#?(\w+|[@*#?])(\[([0-9]+|@|\*)\])?((:?[-+?]|[#%/^,]){operand}|(:[0-9]+){{1,2}})?\}}$"))
});
static PLAIN_ARITHMETIC: LazyLock<Regex> = LazyLock::new(|| regex(r"^\$\(\([-+*/% 0-9]*\)\)$"));
static PLAIN_VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\$([A-Za-z0-9_]+|[-@*#?$!])$"));
static PLAIN_WORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"^([^\s\\'"`$<>()|&;]|\\[^\n])+$"#));
static PLAIN_PATTERN: LazyLock<Regex> = LazyLock::new(|| regex(r#"^[^\s\\'"`$<>()|&;]+\$?$"#));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z_][A-Za-z0-9_]*\+?="));
static DELIMITER: LazyLock<Regex> = LazyLock::new(|| regex(r#"^([\w-]+|'[\w -]+'|"[\w -]+")$"#));
static BLANKS: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\\\n)*([ \t]([ \t]|\\\n)*)?$"));

/// Whether the node has parts that need a look of their own.
pub fn is_opaque(node: Node<'_>) -> bool {
    matches!(node.kind(), "expansion" | "simple_expansion" | "arithmetic_expansion" | "brace_expression")
}

pub fn is_sound(node: Node<'_>, source: &str) -> bool {
    let text = &source[node.byte_range()];
    let parts = || node.children(&mut node.walk()).collect::<Vec<_>>();
    let gaps = || gaps(node, source);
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
        "string" => text.starts_with('"') && !has_substitution(&outside_of_expansions(node, source)),
        "heredoc_body" => true,
        "heredoc_redirect" => is_sound_heredoc(node, source),
        // Backquotes end at the next one, whatever is between, and unescape what they hold.
        "command_substitution" if !text.starts_with("$(") => {
            let inside = text.strip_prefix('`').and_then(|text| text.strip_suffix('`'));
            inside.is_some_and(|inside| !inside.contains(['`', '\\', '#'])) && gaps().iter().all(|gap| is_break(gap))
        }
        "concatenation" | "command_name" => gaps().iter().all(|gap| gap.is_empty()),
        "variable_assignment" => ASSIGNMENT.is_match(text) && gaps().iter().all(|gap| gap.is_empty()),
        "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
            let is_apart = |(gap, next): (&&str, &Node<'_>)| {
                BLANKS.is_match(gap) && (gap.contains([' ', '\t']) || next.kind().ends_with("redirect"))
            };
            let parts = parts();
            parts.iter().all(|part| part.kind() != "subshell") && gaps().iter().zip(&parts[1..]).all(is_apart)
        }
        "redirected_statement"
        | "file_redirect"
        | "herestring_redirect"
        | "negated_command"
        | "test_command"
        | "binary_expression"
        | "unary_expression" => gaps().iter().all(|gap| BLANKS.is_match(gap)),
        "program" => {
            let (start, end) = (parts().first().map(Node::start_byte), parts().last().map(Node::end_byte));
            let edges = [&source[..start.unwrap_or_default()], &source[end.unwrap_or_default()..]];
            edges.iter().chain(&gaps()).all(|gap| is_break(gap))
        }
        "compound_statement" | "command_substitution" if text.trim_start_matches('$').starts_with("((") => false,
        "array" => !text.contains('[') && gaps().iter().all(|gap| is_break(gap)),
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
        | "function_definition" => gaps().iter().all(|gap| is_break(gap)),
        // A token of the grammar, which the scanner may have stretched over what came before it.
        kind => !node.is_named() && text == kind && kind != "``" && (!is_reserved(node) || stands_alone(node, source)),
    }
}

/// A word of the grammar. Glued to other text, it is a part of some program's name.
fn is_reserved(token: Node<'_>) -> bool {
    let kind = token.kind();
    matches!(kind, "!" | "{" | "}" | "[" | "]" | "[[" | "]]") || kind.starts_with(char::is_alphabetic)
}

fn stands_alone(token: Node<'_>, source: &str) -> bool {
    let neighbours = [source[..token.start_byte()].chars().next_back(), source[token.end_byte()..].chars().next()];
    neighbours.into_iter().flatten().all(|neighbour| " \t\n;&|()`".contains(neighbour))
}

/// The text between a node's parts.
fn gaps<'s>(node: Node<'_>, source: &'s str) -> Vec<&'s str> {
    let parts: Vec<_> = node.children(&mut node.walk()).collect();
    parts.windows(2).map(|pair| source.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or("?")).collect()
}

/// A backslash and a line break alone would join what is on either side.
fn is_break(gap: &str) -> bool {
    let rest = gap.replace("\\\n", "");
    rest.bytes().all(|byte| b" \t\n".contains(&byte)) && (gap.is_empty() || !rest.is_empty())
}

fn starts_a_word(before: &str) -> bool {
    let mut last = before.chars().rev();
    last.next().is_none_or(|blank| " \t\n;".contains(blank) && last.next() != Some('\\'))
}

/// A string's or a here-document's own text, with a blank for each part that the parser saw as an expansion.
fn outside_of_expansions(node: Node<'_>, source: &str) -> String {
    let (mut text, mut start) = (String::new(), node.start_byte());
    for part in node.named_children(&mut node.walk()).filter(|part| !part.kind().ends_with("_content")) {
        text.extend([source.get(start..part.start_byte()).unwrap_or("`"), " "]);
        start = part.end_byte();
    }
    text + source.get(start..node.end_byte()).unwrap_or("`")
}

fn has_substitution(text: &str) -> bool {
    let text = text.replace(r"\\", "  ").replace("\\\n", "").replace(r"\$", "  ").replace(r"\`", "  ");
    ["`", "$(", "${", "$["].iter().any(|start| text.contains(start))
}

fn is_sound_heredoc(node: Node<'_>, source: &str) -> bool {
    let parts: Vec<_> = node.children(&mut node.walk()).collect();
    let part = |kind: &str| parts.iter().find(|part| part.kind() == kind).copied();
    let (Some(start), Some(end)) = (part("heredoc_start"), part("heredoc_end")) else { return false };
    let written = &source[start.byte_range()];
    let delimiter = written.trim_matches(['\'', '"']);
    // The body starts below the operator's line, and the first line that is the delimiter ends it.
    let Some((head, rest)) = source[start.end_byte()..].split_once('\n') else { return false };
    let body_start = start.end_byte() + head.len() + 1;
    let indent: &[char] = if part("<<-").is_some() { &['\t'] } else { &[] };
    let is_end = |line: &&str| line.trim_end_matches('\n').trim_start_matches(indent) == delimiter;
    let length: usize = rest.split_inclusive('\n').take_while(|line| !is_end(line)).map(str::len).sum();
    let last_line = rest[length..].split('\n').next().unwrap_or_default();
    let is_on_first_line =
        |part: &Node<'_>| matches!(part.kind(), "heredoc_body" | "heredoc_end" | "\n") || part.end_byte() < body_start;
    let head_end = parts.iter().map(Node::end_byte).filter(|end| *end < body_start).max().unwrap_or_default();
    let is_plain_body = |body: Node<'_>| {
        let skipped = source.get(body_start..body.start_byte()).unwrap_or_default();
        let text = format!("{skipped}{}", outside_of_expansions(body, source));
        !has_substitution(&text) && !rest[..length].contains("\\\n")
    };
    DELIMITER.is_match(written)
        && head.chars().next().is_none_or(|next| " \t|&<>".contains(next))
        && !head.contains("<<")
        && source[head_end..body_start].trim_matches([' ', '\t']) == "\n"
        && parts.iter().all(is_on_first_line)
        && is_end(&last_line)
        && end.end_byte() == body_start + length + last_line.len()
        && (written != delimiter || part("heredoc_body").map_or(length == 0, is_plain_body))
}
