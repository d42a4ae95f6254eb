use serde_json::{Value, json};

use super::*;
use crate::gate::{ScriptCommands, simple_commands};

const TOOLS: [&str; 5] = ["bash", "edit", "grep", "ls", "multi_edit"];

fn try_rules(options: Value) -> Result<GateRules, String> {
    GateRules::new(serde_json::from_value(options).unwrap(), &TOOLS)
}

fn rules(options: Value) -> GateRules {
    try_rules(options).unwrap()
}

/// Intents reach the rules as JSON, so these tests make them that way.
fn decide(rules: &GateRules, intent: Value) -> Decision {
    rules.decide(&serde_json::from_value(intent).unwrap())
}

fn decide_script(rules: &GateRules, script: &str) -> Decision {
    let commands = ScriptCommands::from(simple_commands("bash", script));
    decide(rules, json!({ "tool": "bash", "toolName": "bash", "commands": commands }))
}

fn suspend(reason: &str) -> Decision {
    Decision::Suspend { reason: reason.to_owned() }
}

fn deny(reason: &str) -> Decision {
    Decision::Deny { reason: reason.to_owned() }
}

fn project_rules() -> GateRules {
    rules(json!({
        "allow": ["git status", "bash(ls:*)", "npm", "xargs"],
        "ask": ["npm publish"],
        "deny": ["rm", "git push"],
    }))
}

#[test]
fn a_script_runs_if_each_of_its_commands_is_allowed() {
    let rules = project_rules();
    for script in
        ["git status", r#"git  "status" -s 2>&1 >/dev/null"#, "ls $(git status) | xargs wc", "npm test && ls *.ts"]
    {
        assert_eq!(decide_script(&rules, script), Decision::Allow, "{script}");
    }
}

#[test]
fn a_rule_allows_its_command_and_nothing_more() {
    let rules = project_rules();
    for (script, reason) in [
        ("git status; mv a b", r#"no rule allows "mv a b""#),
        ("git statusx", r#"no rule allows "git statusx""#),
        ("git status $(mv a b)", r#"it may run "git push""#),
        ("git status > .bashrc", r#"no rule allows "git status > .bashrc""#),
        ("GIT_PAGER=x git status", r#"no rule allows "GIT_PAGER=x git status""#),
        ("PATH=.; ls", r#"no rule allows "PATH=.""#),
        ("./ls", r#"no rule allows "./ls""#),
        ("$X", "the script's commands cannot be known before it runs"),
        ("npm publish", r#"the rule "npm publish" asks first"#),
        ("npm --tag x publish", r#"it may run "npm publish""#),
        ("npm $X", r#"it may run "npm publish""#),
        ("ls | xargs rm", r#"it may run "rm""#),
        ("{ ls; } > f", r#"no rule allows "> f""#),
    ] {
        assert_eq!(decide_script(&rules, script), suspend(reason), "{script}");
    }
}

#[test]
fn a_denied_command_is_denied_wherever_and_however_it_is_written() {
    let rules = project_rules();
    for script in ["git status; rm -r x", "ls $(rm x)", "/bin/rm x", r#"A=1 "r"m x"#] {
        assert_eq!(decide_script(&rules, script), deny(r#"the rule "rm" forbids it"#), "{script}");
    }
    for script in ["sh -c 'git push'", "npm publish; git push -f"] {
        assert_eq!(decide_script(&rules, script), deny(r#"the rule "git push" forbids it"#), "{script}");
    }
}

#[test]
fn allowing_everything_still_asks_about_what_may_be_denied() {
    let rules = rules(json!({ "allow": ["*"], "deny": ["rm"] }));
    assert_eq!(
        ["mv a b", "echo rm", "sudo rm x", r#"eval "$x""#].map(|script| decide_script(&rules, script)),
        [
            Decision::Allow,
            Decision::Allow,
            suspend(r#"it may run "rm""#),
            suspend("the script's commands cannot be known before it runs"),
        ]
    );
}

#[test]
fn a_name_allows_only_the_tool_but_denies_the_program_too() {
    let allowing = rules(json!({ "allow": ["grep"] }));
    assert_eq!(decide(&allowing, json!({ "tool": "grep", "toolName": "search" })), Decision::Allow);
    assert_eq!(decide_script(&allowing, "grep a b"), suspend(r#"no rule allows "grep a b""#));
    assert_eq!(decide_script(&rules(json!({ "deny": ["grep"] })), "grep a b"), deny(r#"the rule "grep" forbids it"#));
}

#[test]
fn a_call_that_no_entry_covers_is_left_to_otherwise() {
    let edit = json!({ "tool": "edit", "toolName": "change" });
    let list = json!({ "tool": "ls", "toolName": "ls", "readOnly": true });
    for (otherwise, expected) in [
        (Value::Null, [suspend("no rule allows change"), Decision::Allow]),
        (json!("allow"), [Decision::Allow, Decision::Allow]),
        (json!("ask"), [suspend("no rule allows change"), suspend("no rule allows ls")]),
        (json!("deny"), [deny("no rule allows change"), deny("no rule allows ls")]),
    ] {
        let rules = rules(json!({ "otherwise": otherwise }));
        assert_eq!([decide(&rules, edit.clone()), decide(&rules, list.clone())], expected);
    }
}

#[test]
fn a_wrong_entry_is_named_with_its_list() {
    for (list, entry, why) in [
        ("allow", "a; b", "it is no tool, and not the start of one command"),
        ("deny", "edit(src/**)", "it is no tool, and not the start of one command"),
        ("ask", "", "it is no tool, and not the start of one command"),
        ("deny", "multiEdit", r#"tools are spelled like "multi_edit""#),
    ] {
        assert_eq!(try_rules(json!({ list: [entry] })).err(), Some(format!("`{list}` cannot use {entry:?}: {why}")));
    }
}
