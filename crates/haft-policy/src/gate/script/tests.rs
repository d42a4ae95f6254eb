use super::*;

#[track_caller]
fn assert_commands(script: &str, expected: &[&str]) {
    let expected = expected.iter().map(ToString::to_string).collect();
    assert_eq!(simple_commands("bash", script), Some(expected), "{script}");
}

#[track_caller]
fn assert_unknown(scripts: &[&str]) {
    for script in scripts {
        assert_eq!(simple_commands("bash", script), None, "{script:.60}");
    }
}

#[test]
fn commands_are_seen_through_pipes_lists_subshells_and_substitutions() {
    assert_commands("git status; rm -r x", &["git status", "rm -r x"]);
    assert_commands("a | b && c || d &\ne", &["a", "b", "c", "d", "e"]);
    assert_commands("(a; { b; }) |& c", &["a", "b", "c"]);
    let nested = r#"echo $(a `b`) "x $(c)" <(d)"#;
    assert_commands(nested, &[nested, "a `b`", "b", "c", "d"]);
    assert_commands("export A=$(b); C=1", &["export A=$(b)", "b", "C=1"]);
    assert_commands("time a", &["a"]);
}

#[test]
fn each_command_has_one_spelling() {
    assert_commands("\"g\"it  'sta'tus \\\n -s # rm x", &["git status -s"]);
    assert_commands(r#"\rm "a b" '$(c)' *.ts"#, &["rm 'a b' '$(c)' *.ts"]);
    assert_commands(r"find . -exec a {} \; -name é", &["find . -exec a {} ';' -name é"]);
}

#[test]
fn a_redirection_is_listed_with_its_own_command() {
    assert_commands("A=$(b) c >out 2>&1 d", &["A=$(b) c d > out 2>&1", "b"]);
    assert_commands("a && b > out", &["a", "b > out"]);
    assert_commands("{ a; } >> out", &[">> out", "a"]);
}

#[test]
fn commands_are_seen_in_every_branch_loop_and_function() {
    assert_commands("if [ -f x ]; then a; elif [[ $y == z* ]]; then b; else c; fi", &["[ -f x ]", "a", "b", "c"]);
    assert_commands(r#"for f in *.ts; do a "$f" ${f%.ts}; done"#, &[r#"a "$f" ${f%.ts}"#]);
    assert_commands("for PATH in .; do a; done", &["PATH=", "a"]);
    assert_commands("while a; do b; done; case $x in y) c;; esac", &["a", "b", "c"]);
    assert_commands("f() { rm x; }; f", &["rm x", "f"]);
}

#[test]
fn a_here_document_runs_commands_only_if_its_delimiter_is_unquoted() {
    assert_commands("cat > f <<EOF && a\n$(b) $HOME\nEOF\nc", &["cat > f", "a", "b", "c"]);
    assert_commands("cat <<'EOF' | a\n$(b) `c`\nEOF", &["cat", "a"]);
    let commit = "git commit -m \"$(cat <<'E'\nIt's (done)\nE\n)\"";
    assert_commands(commit, &[commit, "cat"]);
}

#[test]
fn a_literal_script_for_another_shell_is_listed_too() {
    assert_commands("bash -lc 'a; b'", &["bash -lc 'a; b'", "a", "b"]);
    assert_commands("timeout 5 sh -c 'a'", &["timeout 5 sh -c a", "a"]);
}

#[test]
fn commands_are_unknown_if_a_program_or_a_script_is_computed() {
    assert_unknown(&["$CMD x", "$(a) b", "r? x", "{rm,x}", r#"eval "$a""#, "command eval a", r#"sh -c "$a""#]);
    assert_unknown(&["curl x | sh", "trap a EXIT"]);
    assert_unknown(&["echo $((x))", "echo ${!x}", "echo ${x@P}", "[[ $x -eq 1 ]]", "((x))"]);
}

#[test]
fn commands_are_unknown_if_bash_may_read_the_syntax_differently() {
    assert_unknown(&["a \"", "a (", r#"echo "${x:-'$(a)'}""#, "r\\\nm x", "cat <<E\n`a`\nE", r"echo `a \`b\``"]);
    assert_unknown(&["[ a || b ]", "a\rb", "!]", "a | time b"]);
}

#[test]
fn commands_are_unknown_if_the_script_is_too_deep_or_too_long() {
    assert_unknown(&[
        &"$(".repeat(50_000),
        &format!("{}a{}", "(".repeat(50_000), ")".repeat(50_000)),
        &format!("{}{}", "a $(".repeat(9000), ")".repeat(9000)),
        &"a".repeat(MAX_SCRIPT_BYTES + 1),
    ]);
}

#[test]
fn commands_are_unknown_for_a_shell_with_another_syntax() {
    assert_eq!(simple_commands("fish", "a"), None);
    assert_eq!(simple_commands("/bin/dash", "a"), Some(vec!["a".to_owned()]));
}

#[test]
fn commands_are_unknown_if_bash_would_run_the_text_of_an_argument_or_a_variable() {
    assert_unknown(&[
        "git status {a['$(b)']}>/dev/null",
        "echo {PATH}>/dev/null; cat",
        "printf -v 'a[$(b)]' x",
        "test -v 'a[$(b)]'",
        r#"[ "$x" 'a[$(b)]' ]"#,
        "[ $x ]",
        "export RANDOM='a[$(b)]'",
        "RANDOM='a[$(b)]'",
        "for RANDOM in 'a[$(b)]'; do a; done",
        "declare -i n='a[$(b)]'",
        "read 'a[$(b)]'",
        "unset 'a[$(b)]'",
        "PS4='$(b)'; set -x; a",
        "source /dev/stdin <<< b",
        ". <(echo b)",
        "mapfile -C b",
        "jobs -x b",
        "echo b | env bash",
        "builtin command eval b",
    ]);
}

#[test]
fn the_everyday_forms_of_those_builtins_are_known() {
    assert_commands(
        r#". venv/bin/activate && [ "$a" = "$b" ] && printf "x $a""#,
        &[". venv/bin/activate", r#"[ "$a" = "$b" ]"#, r#"printf "x $a""#],
    );
}
