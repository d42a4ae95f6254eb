//! The simple commands inside a script.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::command::{Command, Redirection, Word};
use super::programs::{inner_script, is_inert_variable, is_shell};
use super::vetting::{is_opaque, is_sound};

const MAX_SCRIPT_BYTES: usize = 1_000_000;
/// A command's text holds those nested in it, so the list can be far longer than the script.
const MAX_LISTED_BYTES: usize = 4 * MAX_SCRIPT_BYTES;
/// Each `&&` of a chain is one level.
const MAX_DEPTH: usize = 400;
const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

/// Each command that `shell` could run for the script, in one spelling; or `None` if they cannot all be known.
pub fn simple_commands(shell: &str, script: &str) -> Option<Vec<String>> {
    is_shell(shell).then(|| parse(script))?.map(|commands| commands.iter().map(Command::to_string).collect())
}

/// A command comes before those that are nested in it.
pub(super) fn parse(script: &str) -> Option<Vec<Command>> {
    let mut found = Found { commands: Vec::new(), bytes: 0, deadline: Instant::now() + MAX_PARSE_TIME };
    found.script(script, 0).map(|()| found.commands)
}

struct Found {
    commands: Vec<Command>,
    bytes: usize,
    deadline: Instant,
}

impl Found {
    fn script(&mut self, source: &str, depth: usize) -> Option<()> {
        let tree = self.tree(source).filter(|tree| !tree.root_node().has_error())?;
        self.visit(tree.root_node(), source, depth, &[])
    }

    fn tree(&self, source: &str) -> Option<Tree> {
        if source.len() > MAX_SCRIPT_BYTES || source.contains('\0') {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let mut watch = |_: &ParseState| {
            if Instant::now() < self.deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut watch)))
    }

    /// `trailing` are redirections that the parser hung above the node, though they belong to its last command.
    fn visit<'t>(&mut self, node: Node<'t>, source: &str, depth: usize, trailing: &[Node<'t>]) -> Option<()> {
        if depth > MAX_DEPTH || !is_sound(node, source) {
            return None;
        }
        let parts: Vec<_> = node.children(&mut node.walk()).filter(|_| !is_opaque(node)).collect();
        let is_redirection = |part: &Node<'_>| part.kind().ends_with("_redirect");
        let mut heir = None;
        match node.kind() {
            "redirected_statement" => {
                let own = parts.iter().copied().filter(is_redirection);
                let trailing: Vec<_> = own.chain(trailing.iter().copied()).collect();
                match node.child_by_field_name("body") {
                    Some(body) => heir = Some((body, trailing)),
                    None => self.command(&trailing, source, depth)?,
                }
            }
            "list" | "pipeline" | "negated_command" => heir = Some((*parts.last()?, trailing.to_vec())),
            "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
                self.command(&[&parts, trailing].concat(), source, depth)?;
                return parts.iter().try_for_each(|part| self.visit_part(*part, source, depth + 1));
            }
            "variable_assignment" => self.command(&[&[node], trailing].concat(), source, depth)?,
            "test_command" => self.test(node, source, depth, trailing)?,
            // What is left of a compound command's redirections is a command with no words.
            _ => {
                let own =
                    parts.iter().copied().filter(|part| node.kind() != "heredoc_redirect" && is_redirection(part));
                self.command(&own.chain(trailing.iter().copied()).collect::<Vec<_>>(), source, depth)?;
                self.loop_variable(node, source)?;
            }
        }
        parts.into_iter().try_for_each(|part| match &heir {
            Some((heir, trailing)) if *heir == part => self.visit(part, source, depth + 1, trailing),
            _ => self.visit(part, source, depth + 1, &[]),
        })
    }

    /// Inside a command, an assignment is no command of its own.
    fn visit_part(&mut self, part: Node<'_>, source: &str, depth: usize) -> Option<()> {
        if part.kind() != "variable_assignment" {
            return self.visit(part, source, depth, &[]);
        }
        is_sound(part, source).then_some(())?;
        part.children(&mut part.walk()).try_for_each(|piece| self.visit(piece, source, depth + 1, &[]))
    }

    /// `for PATH in …` changes what later commands mean, as an assignment does.
    fn loop_variable(&mut self, node: Node<'_>, source: &str) -> Option<()> {
        let name = node.child_by_field_name("variable").map(|name| &source[name.byte_range()]);
        name.is_none_or(is_inert_variable).then_some(())?;
        if let Some(name) = name.filter(|name| name.len() > 1 && !name.contains(char::is_lowercase)) {
            self.commands.push(Command { assignments: vec![format!("{name}=")], ..Command::default() });
        }
        Some(())
    }

    /// `[` is a command, whose `||` and `>` are the shell's. `[[` is not, but its comparisons of numbers run text.
    fn test<'t>(&mut self, node: Node<'t>, source: &str, depth: usize, trailing: &[Node<'t>]) -> Option<()> {
        let (mut words, mut rest) = (Vec::new(), vec![node]);
        while let Some(part) = rest.pop() {
            match part.kind() {
                "test_command" | "binary_expression" | "unary_expression" => {
                    rest.extend(part.children(&mut part.walk()).collect::<Vec<_>>().into_iter().rev());
                }
                _ => words.push(part),
            }
        }
        let is_command = words.first()?.kind() == "[";
        let is_understood = |word: &Node<'_>| match (word.kind(), &source[word.byte_range()]) {
            ("[" | "]" | "!" | "=" | "==" | "!=", _) => true,
            ("[[" | "]]" | "&&" | "||" | "=~", _) | (_, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge") => {
                is_command == word.is_named()
            }
            (kind, _) => word.is_named() && kind != "redirected_statement",
        };
        let are_apart = words.windows(2).all(|pair| pair[0].end_byte() < pair[1].start_byte());
        (are_apart && words.iter().all(is_understood)).then_some(())?;
        self.command(&[if is_command { &words[..] } else { &[] }, trailing].concat(), source, depth)
    }

    fn command(&mut self, parts: &[Node<'_>], source: &str, depth: usize) -> Option<()> {
        let mut command = Command::default();
        for part in parts {
            self.bytes += part.byte_range().len();
            (self.bytes <= MAX_LISTED_BYTES).then_some(())?;
            add_part(&mut command, *part, source)?;
        }
        // `time` is a keyword that the parser does not know. After a pipe it is a program.
        while command.words.first().and_then(Word::literal) == Some("time") {
            let (before, rest) = source.split_at(parts.first()?.start_byte());
            let before = before.trim_end_matches([' ', '\t', '\n', '\\']);
            let is_piped = before.ends_with("|&") || (before.ends_with('|') && !before.ends_with("||"));
            (rest.starts_with("time ") && !is_piped).then_some(())?;
            command.words.remove(0);
            command.words.first()?.literal().filter(|name| !name.starts_with('-') && !name.contains('='))?;
        }
        command.assignments.iter().all(|assignment| is_inert_variable(assignment)).then_some(())?;
        let inner = inner_script(&command.words)?.map(str::to_owned);
        if !(command.words.is_empty() && command.assignments.is_empty() && command.redirections.is_empty()) {
            self.commands.push(command);
        }
        inner.map_or(Some(()), |inner| self.script(&inner, depth + 1))
    }
}

fn add_part(command: &mut Command, part: Node<'_>, source: &str) -> Option<()> {
    let field = |name| part.children_by_field_name(name, &mut part.walk()).collect::<Vec<_>>();
    match part.kind() {
        "variable_assignment" if command.words.is_empty() => command.assignments.push(source[part.byte_range()].into()),
        "file_redirect" => {
            let targets = field("destination");
            let (target, arguments) = targets.split_first()?;
            let operator = source[part.start_byte()..target.start_byte()].trim_end();
            // To sh, `&>` ends a command. Words that touch are one word, whatever the parser made of them.
            let are_apart = targets.windows(2).all(|pair| source[..pair[1].start_byte()].ends_with([' ', '\t']));
            let is_plain = are_apart && !operator.starts_with('&') && !command.words.is_empty();
            (!operator.contains(['-', '\\']) && (arguments.is_empty() || is_plain)).then_some(())?;
            command.redirections.push(Redirection { operator: operator.into(), target: Word::of(*target, source) });
            command.words.extend(arguments.iter().map(|argument| Word::of(*argument, source)));
        }
        "heredoc_redirect" => {
            (field("argument").is_empty() || !command.words.is_empty()).then_some(())?;
            [field("redirect"), field("argument")]
                .concat()
                .iter()
                .try_for_each(|more| add_part(command, *more, source))?;
        }
        "herestring_redirect" => {}
        _ => command.words.push(Word::of(part, source)),
    }
    Some(())
}
