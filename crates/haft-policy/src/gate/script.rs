//! Lists the simple commands inside a shell script.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::command::{Command, Redirection, Word};
use super::programs::{NestedScript, is_inert_variable, is_shell, nested_script};
use super::syntax_check::{is_checked_as_a_whole, is_unambiguous};

const MAX_SCRIPT_BYTES: usize = 1_000_000;
/// A command's text includes the commands nested in it, so the list can be far longer than the script.
const MAX_LISTED_BYTES: usize = 4 * MAX_SCRIPT_BYTES;
/// The deepest syntax tree that is followed. Each `&&` of a chain is one level.
const MAX_DEPTH: usize = 400;
const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

/// Lists each command that `shell` could run for `script`, in one canonical spelling: `"g"it  'status'` becomes
/// `git status`. A command comes before the commands that are nested in it.
///
/// Returns `None` if the commands cannot all be known, which is always so for a shell other than bash, sh or dash.
pub fn simple_commands(shell: &str, script: &str) -> Option<Vec<String>> {
    if !is_shell(shell) {
        return None;
    }
    match parse(script) {
        Ok(commands) => Some(commands.iter().map(Command::to_string).collect()),
        Err(Unknown(cause)) => {
            tracing::debug!(cause, "the commands of a script cannot be known");
            None
        }
    }
}

/// Why a script's commands cannot be known. It is logged, so it never holds text from the script.
pub(super) struct Unknown(&'static str);

/// Parses a script into its commands. A command comes before the commands that are nested in it.
pub(super) fn parse(script: &str) -> Result<Vec<Command>, Unknown> {
    let deadline = Instant::now() + MAX_PARSE_TIME;
    let mut collector = CommandCollector { commands: Vec::new(), listed_bytes: 0, deadline };
    collector.visit_script(script, 0)?;
    Ok(collector.commands)
}

/// Walks the syntax tree of a script, and of each script that it passes to `sh -c`.
struct CommandCollector {
    commands: Vec<Command>,
    /// The total size of the source text of `commands`.
    listed_bytes: usize,
    deadline: Instant,
}

impl CommandCollector {
    fn visit_script(&mut self, source: &str, depth: usize) -> Result<(), Unknown> {
        let tree = self.syntax_tree(source)?;
        if tree.root_node().has_error() {
            return Err(Unknown("a syntax error"));
        }
        self.visit(tree.root_node(), source, depth, &[])
    }

    fn syntax_tree(&self, source: &str) -> Result<Tree, Unknown> {
        if source.len() > MAX_SCRIPT_BYTES || source.contains('\0') {
            return Err(Unknown("the script is too long, or holds a NUL"));
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).map_err(|_| Unknown("the grammar did not load"))?;
        let mut check_deadline = |_: &ParseState| {
            if Instant::now() < self.deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        let options = ParseOptions::new().progress_callback(&mut check_deadline);
        parser.parse_with_options(&mut read, None, Some(options)).ok_or(Unknown("parsing took too long"))
    }

    /// `trailing` are redirections that belong to the node's last command, but that the parser attached to a parent.
    /// In `a && b > out`, it attaches `> out` to the whole list.
    fn visit<'t>(&mut self, node: Node<'t>, source: &str, depth: usize, trailing: &[Node<'t>]) -> Result<(), Unknown> {
        if depth > MAX_DEPTH {
            return Err(Unknown("the script is nested too deeply"));
        }
        check_syntax(node, source)?;
        let children: Vec<_> =
            if is_checked_as_a_whole(node) { Vec::new() } else { node.children(&mut node.walk()).collect() };
        let own_redirections = children.iter().copied().filter(|child| child.kind().ends_with("_redirect"));
        // The child that the trailing redirections are passed on to, with those redirections.
        let mut redirected_child = None;
        match node.kind() {
            "redirected_statement" => {
                let redirections: Vec<_> = own_redirections.chain(trailing.iter().copied()).collect();
                match node.child_by_field_name("body") {
                    Some(body) => redirected_child = Some((body, redirections)),
                    None => self.add_command(&redirections, source, depth)?,
                }
            }
            "list" | "pipeline" | "negated_command" => {
                let last = children.last().ok_or(Unknown("an empty list"))?;
                redirected_child = Some((*last, trailing.to_vec()));
            }
            "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
                self.add_command(&[&children, trailing].concat(), source, depth)?;
                return children.iter().try_for_each(|child| self.visit_command_part(*child, source, depth + 1));
            }
            "variable_assignment" => self.add_command(&[&[node], trailing].concat(), source, depth)?,
            "test_command" => self.add_test_command(node, source, depth, trailing)?,
            // The redirections of a compound command, as in `{ a; } > out`, are listed as a command with no words.
            _ => {
                let mut redirections = Vec::new();
                // Those inside a here-document's operator line were already added to its command.
                if node.kind() != "heredoc_redirect" {
                    redirections.extend(own_redirections);
                }
                redirections.extend(trailing);
                self.add_command(&redirections, source, depth)?;
                self.add_loop_variable(node, source)?;
            }
        }
        for child in children {
            let trailing = match &redirected_child {
                Some((redirected, redirections)) if *redirected == child => redirections.as_slice(),
                _ => &[],
            };
            self.visit(child, source, depth + 1, trailing)?;
        }
        Ok(())
    }

    /// Like [`Self::visit`], but an assignment inside a command is not listed as a command of its own.
    fn visit_command_part(&mut self, part: Node<'_>, source: &str, depth: usize) -> Result<(), Unknown> {
        if part.kind() != "variable_assignment" {
            return self.visit(part, source, depth, &[]);
        }
        check_syntax(part, source)?;
        part.children(&mut part.walk()).try_for_each(|child| self.visit(child, source, depth + 1, &[]))
    }

    /// Lists `for PATH in …` as the assignment `PATH=`, because it changes what later commands mean.
    fn add_loop_variable(&mut self, node: Node<'_>, source: &str) -> Result<(), Unknown> {
        let Some(variable) = node.child_by_field_name("variable") else { return Ok(()) };
        let name = &source[variable.byte_range()];
        if !is_inert_variable(name) {
            return Err(Unknown("a loop sets a variable that bash evaluates"));
        }
        let may_be_environment_variable = name.len() > 1 && !name.contains(char::is_lowercase);
        if may_be_environment_variable {
            self.commands.push(Command { assignments: vec![format!("{name}=")], ..Command::default() });
        }
        Ok(())
    }

    /// Handles `[ … ]` and `[[ … ]]`, which the parser treats alike and bash does not.
    ///
    /// `[` is an ordinary command, so a `||` or `>` inside it belongs to the shell. `[[` is syntax and is not listed,
    /// but its numeric comparisons evaluate their operands.
    fn add_test_command<'t>(
        &mut self,
        node: Node<'t>,
        source: &str,
        depth: usize,
        trailing: &[Node<'t>],
    ) -> Result<(), Unknown> {
        let words = words_of_test(node);
        let is_single_bracket = words.first().ok_or(Unknown("an empty test"))?.kind() == "[";
        let is_understood = |word: &Node<'_>| match (word.kind(), &source[word.byte_range()]) {
            ("[" | "]" | "!" | "=" | "==" | "!=", _) => true,
            // Tokens such as `&&` are unnamed nodes, and safe only in `[[`. `-eq` is named, and safe only in `[`.
            ("[[" | "]]" | "&&" | "||" | "=~", _) | (_, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge") => {
                is_single_bracket == word.is_named()
            }
            (kind, _) => word.is_named() && kind != "redirected_statement",
        };
        let are_separate = words.windows(2).all(|pair| pair[0].end_byte() < pair[1].start_byte());
        if !are_separate || !words.iter().all(is_understood) {
            return Err(Unknown("a test that bash may read differently"));
        }
        let listed_words = if is_single_bracket { words.as_slice() } else { &[] };
        self.add_command(&[listed_words, trailing].concat(), source, depth)
    }

    /// Lists the command that `parts` make up, if any, and then the commands of a script that it passes to a shell.
    fn add_command(&mut self, parts: &[Node<'_>], source: &str, depth: usize) -> Result<(), Unknown> {
        let mut command = Command::default();
        for part in parts {
            self.listed_bytes += part.byte_range().len();
            if self.listed_bytes > MAX_LISTED_BYTES {
                return Err(Unknown("the list of commands is too long"));
            }
            add_part(&mut command, *part, source)?;
        }
        if let Some(first) = parts.first() {
            strip_time_keyword(&mut command, source, first.start_byte())?;
        }
        if !command.assignments.iter().all(|assignment| is_inert_variable(assignment)) {
            return Err(Unknown("an assignment to a variable that bash evaluates"));
        }
        let nested = match nested_script(&command.words) {
            NestedScript::None => None,
            NestedScript::Known(script) => Some(script.to_owned()),
            NestedScript::Unknown => return Err(Unknown("a command runs text that is not known yet")),
        };
        if !command.is_empty() {
            self.commands.push(command);
        }
        match nested {
            Some(script) => self.visit_script(&script, depth + 1),
            None => Ok(()),
        }
    }
}

fn check_syntax(node: Node<'_>, source: &str) -> Result<(), Unknown> {
    if is_unambiguous(node, source) { Ok(()) } else { Err(Unknown("syntax that bash may read differently")) }
}

/// The operands and operators of a test, from left to right.
fn words_of_test(test: Node<'_>) -> Vec<Node<'_>> {
    let mut words = Vec::new();
    let mut stack = vec![test];
    while let Some(node) = stack.pop() {
        if matches!(node.kind(), "test_command" | "binary_expression" | "unary_expression") {
            let children: Vec<_> = node.children(&mut node.walk()).collect();
            stack.extend(children.into_iter().rev());
        } else {
            words.push(node);
        }
    }
    words
}

/// Removes a leading `time`, a keyword that the parser does not know. `start` is the command's offset in `source`.
fn strip_time_keyword(command: &mut Command, source: &str, start: usize) -> Result<(), Unknown> {
    while command.program() == Some("time") {
        let (before, rest) = source.split_at(start);
        let before = before.trim_end_matches([' ', '\t', '\n', '\\']);
        // After a pipe, or in quotes, `time` is a program instead.
        let follows_pipe = before.ends_with("|&") || (before.ends_with('|') && !before.ends_with("||"));
        if follows_pipe || !rest.starts_with("time ") {
            return Err(Unknown("`time` may be a program"));
        }
        command.words.remove(0);
        if command.program().is_none_or(|name| name.starts_with('-') || name.contains('=')) {
            return Err(Unknown("no plain program follows `time`"));
        }
    }
    Ok(())
}

/// Adds one assignment, word or redirection to `command`.
fn add_part(command: &mut Command, part: Node<'_>, source: &str) -> Result<(), Unknown> {
    match part.kind() {
        "variable_assignment" if command.words.is_empty() => command.assignments.push(source[part.byte_range()].into()),
        "file_redirect" => add_file_redirection(command, part, source)?,
        "heredoc_redirect" => {
            let arguments = children_in_field(part, "argument");
            if !arguments.is_empty() && command.words.is_empty() {
                return Err(Unknown("the program comes after a here-document"));
            }
            for child in children_in_field(part, "redirect").into_iter().chain(arguments) {
                add_part(command, child, source)?;
            }
        }
        "herestring_redirect" => {}
        _ => command.words.push(Word::from_node(part, source)),
    }
    Ok(())
}

/// In `a > out b`, the parser takes both `out` and `b` for destinations. To the shell, `b` is an argument of `a`.
fn add_file_redirection(command: &mut Command, node: Node<'_>, source: &str) -> Result<(), Unknown> {
    let destinations = children_in_field(node, "destination");
    let (target, arguments) = destinations.split_first().ok_or(Unknown("a redirection with no target"))?;
    let operator = source[node.start_byte()..target.start_byte()].trim_end();
    // Words that touch are one word to the shell, even if the parser split them.
    let are_separate = destinations.windows(2).all(|pair| source[..pair[1].start_byte()].ends_with([' ', '\t']));
    // To sh, the `&` of `&>` ends the command, so that the words after the target start a new one.
    let may_have_arguments = are_separate && !operator.starts_with('&') && !command.words.is_empty();
    if operator.contains(['-', '\\']) || (!arguments.is_empty() && !may_have_arguments) {
        return Err(Unknown("a redirection that the shell may read differently"));
    }
    command.redirections.push(Redirection { operator: operator.into(), target: Word::from_node(*target, source) });
    command.words.extend(arguments.iter().map(|argument| Word::from_node(*argument, source)));
    Ok(())
}

fn children_in_field<'t>(node: Node<'t>, field: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(field, &mut node.walk()).collect()
}

#[cfg(test)]
mod tests;
