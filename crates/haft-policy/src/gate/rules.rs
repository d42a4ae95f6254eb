//! The gate that comes with Haft: lists of what to allow, ask about and deny.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Intent;
use super::command::{Command, Redirection, Word};
use super::programs::{base_name, possible_programs};
use super::script::parse;
use haft_base::quoted;

/// An entry is a tool (`'edit'`), every tool (`'*'`), or the first words of a command (`'git status'`, or
/// `'bash(ls)'` where a tool has the same name).
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleOptions {
    /// Runs. A script runs only if each of its commands is allowed.
    allow: Vec<String>,
    /// Is suspended, even if allowed.
    ask: Vec<String>,
    /// Is refused, whatever the other lists say.
    deny: Vec<String>,
    /// For a call that no entry covers. Default: `'allow'` if it is read-only, and else `'ask'`.
    otherwise: Option<Verdict>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// A gate's answer for one call.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Decision {
    /// The call runs.
    Allow,
    /// The call waits for approval.
    Suspend {
        /// Why, as a phrase for whoever approves.
        reason: String,
    },
    /// The call does not run.
    Deny {
        /// Why, as a phrase for the model.
        reason: String,
    },
}

/// [`RuleOptions`], parsed and ready to decide calls.
pub struct GateRules {
    allow: Vec<Rule>,
    ask: Vec<Rule>,
    deny: Vec<Rule>,
    otherwise: Option<Verdict>,
}

/// One entry of a list. A single word can name both a tool and a program.
struct Rule {
    /// The entry as the user wrote it.
    entry: String,
    /// The first words of the commands that the rule covers. Empty if it covers no command.
    prefix: Vec<String>,
}

impl GateRules {
    /// Parses the lists. `tools` are Haft's own names for its tools. The error names the wrong entry and its list.
    pub fn new(options: RuleOptions, tools: &[&str]) -> Result<Self, String> {
        let parse_list = |list: &str, entries: Vec<String>| -> Result<Vec<Rule>, String> {
            entries.into_iter().map(|entry| Rule::parse(list, entry, tools)).collect()
        };
        let mut allow = parse_list("allow", options.allow)?;
        // Allowing the tool `grep` must not allow the program `grep`. In the other lists, covering both is safe.
        for rule in &mut allow {
            if tools.contains(&rule.entry.as_str()) {
                rule.prefix.clear();
            }
        }
        let ask = parse_list("ask", options.ask)?;
        let deny = parse_list("deny", options.deny)?;
        Ok(Self { allow, ask, deny, otherwise: options.otherwise })
    }

    /// Decides a call. `deny` wins over `ask`, and `ask` over `allow`.
    ///
    /// A script that only might run a command of `deny` or `ask`, as `xargs rm` might, is never allowed.
    pub fn decide(&self, intent: &Intent) -> Decision {
        let parsed = parse_commands(intent);
        let has_unknown_commands = parsed.is_none() && (intent.tool == "bash" || intent.tool_name == "bash");
        let commands = parsed.unwrap_or_default();

        let applies = |rule: &&Rule| rule.names_tool(intent) || commands.iter().any(|command| rule.matches(command));
        if let Some(rule) = self.deny.iter().find(applies) {
            return Decision::Deny { reason: format!("the rule {} forbids it", quoted(&rule.entry)) };
        }
        if let Some(rule) = self.ask.iter().find(applies) {
            return Decision::Suspend { reason: format!("the rule {} asks first", quoted(&rule.entry)) };
        }

        let unlisted_command = commands.iter().find(|command| !self.allow.iter().any(|rule| rule.allows(command)));
        let is_tool_allowed = self.allow.iter().any(|rule| rule.names_tool(intent));
        let are_commands_allowed = !commands.is_empty() && unlisted_command.is_none();
        let otherwise = self.otherwise.unwrap_or(if intent.read_only { Verdict::Allow } else { Verdict::Ask });
        let mut restrictions = self.deny.iter().chain(&self.ask).filter(|rule| !rule.prefix.is_empty());
        let possible_restriction =
            restrictions.find(|rule| has_unknown_commands || commands.iter().any(|command| rule.may_match(command)));
        if possible_restriction.is_none() && (is_tool_allowed || are_commands_allowed || otherwise == Verdict::Allow) {
            return Decision::Allow;
        }

        let reason = if has_unknown_commands {
            "the script's commands cannot be known before it runs".to_owned()
        } else if let Some(rule) = possible_restriction {
            format!("it may run {}", quoted(&rule.entry))
        } else if let Some(command) = unlisted_command {
            format!("no rule allows {}", quoted(&command.to_string()))
        } else {
            format!("no rule allows {}", intent.tool_name)
        };
        if otherwise == Verdict::Deny { Decision::Deny { reason } } else { Decision::Suspend { reason } }
    }
}

/// Turns the intent's commands from text back into words. `None` if there is no script, or a command is unknown.
fn parse_commands(intent: &Intent) -> Option<Vec<Command>> {
    let super::ScriptCommands::Known(texts) = &intent.commands else { return None };
    // The commands nested in one are in the list too, so only the outermost is taken from each text.
    texts.iter().map(|text| parse(text).ok()?.into_iter().next()).collect()
}

impl Rule {
    /// `list` is the name of the option that holds `entry`, for the error.
    fn parse(list: &str, entry: String, tools: &[&str]) -> Result<Self, String> {
        let normalize = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        let resembles_tool = tools.iter().any(|tool| normalize(tool) == normalize(&entry));
        if resembles_tool && !tools.contains(&entry.as_str()) {
            return Err(format!("`{list}` cannot use {entry:?}: tools are spelled like \"multi_edit\""));
        }
        match Self::parse_prefix(&entry) {
            Some(prefix) => Ok(Self { entry, prefix }),
            None => Err(format!("`{list}` cannot use {entry:?}: it is no tool, and not the start of one command")),
        }
    }

    /// The words of `git status`, `git status *`, or `bash(git status:*)`. `None` unless they are all plain words.
    fn parse_prefix(entry: &str) -> Option<Vec<String>> {
        match entry {
            "*" => return Some(Vec::new()),
            "[" => return Some(vec![entry.into()]),
            _ => {}
        }
        let text = entry.strip_prefix("bash(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(entry);
        let text = text.strip_suffix(" *").or(text.strip_suffix(":*")).unwrap_or(text);
        // As arguments of `true`, even `eval` and `sh` are plain words.
        let commands = parse(&format!("true {text}")).ok()?;
        let [command] = commands.as_slice() else { return None };
        let words = &command.words[1..];
        if words.is_empty() || !command.redirections.is_empty() {
            return None;
        }
        words.iter().map(|word| word.literal().map(str::to_owned)).collect()
    }

    fn names_tool(&self, intent: &Intent) -> bool {
        self.entry == "*" || self.entry == intent.tool || self.entry == intent.tool_name
    }

    /// The strict test, for `allow`: the command starts with exactly the prefix, and writes no file.
    ///
    /// Assignments count as words, because a variable such as `GIT_PAGER` can make a command do anything.
    fn allows(&self, command: &Command) -> bool {
        let assignments = command.assignments.iter().map(String::as_str).map(Some);
        let mut words = assignments.chain(command.words.iter().map(Word::literal));
        !self.prefix.is_empty()
            && self.prefix.iter().all(|expected| words.next().flatten() == Some(expected.as_str()))
            && !command.redirections.iter().any(Redirection::writes_a_file)
    }

    /// The wider test, for `ask` and `deny`: it ignores the program's folder, assignments and redirections.
    fn matches(&self, command: &Command) -> bool {
        let Some((program, arguments)) = self.prefix.split_first() else { return false };
        let mut words = command.words.iter().map(Word::literal);
        words.next().flatten().is_some_and(|name| base_name(name) == base_name(program))
            && arguments.iter().all(|expected| words.next().flatten() == Some(expected.as_str()))
    }

    /// Whether the command could turn out to match: through a program that runs others, as in `xargs rm`; with words
    /// in between, as in `git -C app push`; or once a word is expanded, as in `git $X`.
    fn may_match(&self, command: &Command) -> bool {
        let Some((program, arguments)) = self.prefix.split_first() else { return false };
        let has_program =
            |word: &str| word.split([' ', ';', '|', '&', '(', '\n']).any(|part| base_name(part) == base_name(program));
        let may_be_program = |word: &Word| word.literal().is_none_or(has_program);
        let Some(start) = possible_programs(&command.words).iter().position(may_be_program) else { return false };
        arguments.iter().all(|argument| {
            let has_argument = |word: &str| word.split(' ').any(|part| part == argument);
            command.words[start..].iter().any(|word| word.literal().is_none_or(has_argument))
        })
    }
}

#[cfg(test)]
mod tests;
