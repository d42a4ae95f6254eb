//! A gate made of three lists.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Intent;
use super::command::{Command, Redirection, Word};
use super::programs::{base_name, is_runner};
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

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Suspend { reason: String },
    Deny { reason: String },
}

pub struct Rules {
    allow: Vec<Rule>,
    ask: Vec<Rule>,
    deny: Vec<Rule>,
    otherwise: Option<Verdict>,
}

struct Rule {
    entry: String,
    /// The start of the commands that it covers, if any. One word may be a tool's name as well.
    words: Vec<String>,
}

impl Rules {
    /// Fails with a message that names the wrong entry.
    pub fn new(options: RuleOptions, tools: &[&str]) -> Result<Self, String> {
        let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        let list = |name: &str, entries: Vec<String>| {
            let rule = |entry: String| match Rule::words(&entry) {
                _ if !tools.contains(&&*entry) && tools.iter().any(|tool| letters(tool) == letters(&entry)) => {
                    Err(format!("`{name}` cannot use {entry:?}: tools are spelled like \"multi_edit\""))
                }
                // Allowing the tool `grep` must not allow the program. Refusing it may as well refuse both.
                Some(_) if name == "allow" && tools.contains(&&*entry) => Ok(Rule { entry, words: Vec::new() }),
                Some(words) => Ok(Rule { entry, words }),
                None => Err(format!("`{name}` cannot use {entry:?}: it is no tool, and not the start of one command")),
            };
            entries.into_iter().map(rule).collect::<Result<Vec<_>, _>>()
        };
        let RuleOptions { allow, ask, deny, otherwise } = options;
        Ok(Self { allow: list("allow", allow)?, ask: list("ask", ask)?, deny: list("deny", deny)?, otherwise })
    }

    pub fn decide(&self, intent: &Intent) -> Decision {
        let first = |text: &String| parse(text)?.into_iter().next();
        let commands: Option<Vec<_>> =
            intent.commands.as_ref().and_then(Option::as_ref).and_then(|texts| texts.iter().map(first).collect());
        let known = commands.as_deref().unwrap_or_default();
        let is_unknown = commands.is_none() && [&intent.tool, &intent.tool_name].iter().any(|name| *name == "bash");
        let hit = |rules: &[Rule]| {
            let rule =
                rules.iter().find(|rule| rule.names(intent) || known.iter().any(|command| rule.catches(command)));
            rule.map(|rule| quoted(&rule.entry))
        };
        if let Some(entry) = hit(&self.deny) {
            return Decision::Deny { reason: format!("the rule {entry} forbids it") };
        }
        if let Some(entry) = hit(&self.ask) {
            return Decision::Suspend { reason: format!("the rule {entry} asks first") };
        }

        let stranger = known.iter().find(|command| !self.allow.iter().any(|rule| rule.admits(command)));
        let is_allowed = self.allow.iter().any(|rule| rule.names(intent)) || (!known.is_empty() && stranger.is_none());
        let otherwise = self.otherwise.unwrap_or(if intent.read_only { Verdict::Allow } else { Verdict::Ask });
        let mut guards = self.deny.iter().chain(&self.ask).filter(|rule| !rule.words.is_empty());
        let doubt = guards.find(|rule| is_unknown || known.iter().any(|command| rule.may_catch(command)));
        let reason = match (doubt, stranger) {
            (None, _) if is_allowed || otherwise == Verdict::Allow => return Decision::Allow,
            _ if is_unknown => "the script's commands cannot be known before it runs".into(),
            (Some(rule), _) => format!("it may run {}", quoted(&rule.entry)),
            (None, Some(command)) => format!("no rule allows {}", quoted(&command.to_string())),
            (None, None) => format!("no rule allows {}", intent.tool_name),
        };
        if otherwise == Verdict::Deny { Decision::Deny { reason } } else { Decision::Suspend { reason } }
    }
}

impl Rule {
    fn words(entry: &str) -> Option<Vec<String>> {
        match entry {
            "*" => return Some(Vec::new()),
            "[" => return Some(vec![entry.into()]),
            _ => {}
        }
        let text = entry.strip_prefix("bash(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(entry);
        let text = text.strip_suffix(" *").or(text.strip_suffix(":*")).unwrap_or(text);
        // As arguments, even `eval` and `sh` are plain words.
        let [Command { words, redirections, .. }] = &parse(&format!("true {text}"))?[..] else { return None };
        let words = words[1..].iter().map(|word| word.literal().map(str::to_owned)).collect::<Option<Vec<_>>>();
        words.filter(|words| !words.is_empty() && redirections.is_empty())
    }

    fn names(&self, intent: &Intent) -> bool {
        self.entry == "*" || self.entry == intent.tool || self.entry == intent.tool_name
    }

    /// For allowing: the command is this one and nothing more, since a variable or a redirection can make it anything.
    fn admits(&self, command: &Command) -> bool {
        let assignments = command.assignments.iter().map(|assignment| Some(assignment.as_str()));
        let mut words = assignments.chain(command.words.iter().map(Word::literal));
        !self.words.is_empty()
            && self.words.iter().all(|word| words.next() == Some(Some(word)))
            && !command.redirections.iter().any(Redirection::writes_a_file)
    }

    /// For refusing: the command is this one, from whatever folder and with whatever variables.
    fn catches(&self, command: &Command) -> bool {
        let mut words = command.words.iter().map(Word::literal);
        self.words.split_first().is_some_and(|(program, arguments)| {
            words.next().flatten().is_some_and(|name| base_name(name) == base_name(program))
                && arguments.iter().all(|argument| words.next() == Some(Some(argument)))
        })
    }

    /// Whether it could be: through a program that runs others, as in `xargs rm`; with words between, as in
    /// `git -C app push`; or once a word is expanded.
    fn may_catch(&self, command: &Command) -> bool {
        let Some((program, arguments)) = self.words.split_first() else { return false };
        let name = command.words.first().and_then(Word::literal).unwrap_or_default();
        let reach = if is_runner(name) { command.words.len() } else { 1 };
        let has_program =
            |word: &str| word.split([' ', ';', '|', '&', '(', '\n']).any(|part| base_name(part) == base_name(program));
        let Some(at) = command.words.iter().take(reach).position(|word| word.literal().is_none_or(has_program)) else {
            return false;
        };
        let rest = &command.words[at..];
        let has = |argument: &String| {
            rest.iter().any(|word| word.literal().is_none_or(|word| word.split(' ').any(|part| part == argument)))
        };
        arguments.iter().all(has)
    }
}
