//! The builtins, programs and variables that can make bash run further commands.

use super::command::Word;

const SHELLS: [&str; 3] = ["bash", "sh", "dash"];
/// Builtins that run their arguments as a script or as arithmetic, now or later, or that change what a name runs.
const EVALUATORS: &str = "alias bind compgen complete coproc declare enable eval fc hash let local mapfile readarray trap \
                          typeset";
/// The parser takes these for programs when it has misread what came before them, as it does after `time`.
const KEYWORDS: &str = "if then elif else fi for select while until do done case esac function ! { }";
/// Programs that run a command which is among their arguments.
const WRAPPERS: &str = "builtin busybox chroot chrt command doas env exec find flock ionice jobs nice nohup parallel \
                       setsid stdbuf strace su sudo taskset time timeout unshare watch xargs";
/// Bash evaluates the text that is assigned to these variables.
const EVALUATED_VARIABLES: &str =
    "ENV HISTCMD LINENO MAILCHECK OPTIND PROMPT_COMMAND PS0 PS1 PS2 PS4 RANDOM SECONDS SRANDOM";

/// `names` is one of the space-separated lists above.
fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// The program's name without its folder.
pub(super) fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Whether the program is a shell whose syntax the parser knows.
pub(super) fn is_shell(program: &str) -> bool {
    SHELLS.contains(&base_name(program))
}

/// The words of a command that may name a program: all of them after a wrapper such as `sudo`, or else the first.
pub(super) fn possible_programs(words: &[Word]) -> &[Word] {
    let Some(first) = words.first() else { return words };
    let is_wrapper = first.literal().is_some_and(|program| is_listed(WRAPPERS, base_name(program)));
    if is_wrapper { words } else { &words[..1] }
}

/// Whether setting the variable in `name` or `name=value` runs nothing. A subscript, as in `a[i]`, would be evaluated.
pub(super) fn is_inert_variable(text: &str) -> bool {
    let name = text.split('=').next().unwrap_or_default().trim_end_matches('+');
    let is_plain = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_plain && !name.starts_with("BASH") && !is_listed(EVALUATED_VARIABLES, name)
}

/// The shell code that a command runs, apart from the command itself.
pub(super) enum NestedScript<'a> {
    /// The command runs none, or only a script file, which counts as a program.
    None,
    /// The script of `sh -c '…'`.
    Known(&'a str),
    /// The command may run code that cannot be known yet, as `eval "$x"` does.
    Unknown,
}

/// Finds the shell code that the command with these `words` runs.
pub(super) fn nested_script(mut words: &[Word]) -> NestedScript<'_> {
    let is_prefix = |word: &Word| matches!(word.literal(), Some("command" | "builtin" | "exec"));
    while words.first().is_some_and(is_prefix) {
        let options = words[1..].iter().take_while(|word| word.literal().is_some_and(is_option)).count();
        words = &words[1 + options..];
    }
    let Some((first, arguments)) = words.split_first() else { return NestedScript::None };
    let Some(name) = first.literal() else { return NestedScript::Unknown };
    if is_listed(EVALUATORS, name) || is_listed(KEYWORDS, name) {
        return NestedScript::Unknown;
    }
    match possible_programs(words).iter().position(|word| word.literal().is_some_and(is_shell)) {
        Some(shell) => script_of_shell(&words[shell + 1..]),
        None if evaluates_nothing(name, arguments) => NestedScript::None,
        None => NestedScript::Unknown,
    }
}

fn is_option(word: &str) -> bool {
    word.starts_with(['-', '+'])
}

/// Whether the word names an ordinary file. A device or a pipe could hold a script that another command just made.
fn is_script_file(word: &Word) -> bool {
    word.literal().is_some_and(|path| !is_option(path) && !path.contains("dev/") && !path.contains("proc/"))
}

/// The script that a shell runs when it is given these arguments.
fn script_of_shell(arguments: &[Word]) -> NestedScript<'_> {
    let is_command_option = |option: &str| {
        let flags = option.strip_prefix('-').unwrap_or_default();
        flags.contains('c') && flags.chars().all(|flag| "celux".contains(flag))
    };
    match arguments {
        [file, ..] if is_script_file(file) => NestedScript::None,
        [Word::Literal(option), Word::Literal(script), ..] if is_command_option(option) && !is_option(script) => {
            NestedScript::Known(script)
        }
        _ => NestedScript::Unknown,
    }
}

/// Whether the program `name` is sure to run none of its arguments as code.
///
/// Several builtins take the name of a variable, and a name such as `a[$(b)]` runs a command.
fn evaluates_nothing(name: &str, arguments: &[Word]) -> bool {
    match name {
        "source" | "." => arguments.first().is_some_and(is_script_file),
        "export" | "readonly" | "unset" | "read" | "getopts" => arguments.iter().all(|word| match word {
            Word::Literal(text) => matches!(text.as_str(), "-r" | "-n" | "-f") || is_inert_variable(text),
            Word::Expanded(text) => text.contains('=') && is_inert_variable(text),
        }),
        // `wait -p NAME` sets a variable.
        "wait" => arguments.iter().all(|word| match word {
            Word::Literal(text) => !text.contains('p'),
            Word::Expanded(text) => text == "$!",
        }),
        // `jobs -x COMMAND` runs the command.
        "jobs" => arguments.iter().all(|word| word.literal().is_some_and(|text| !text.contains('x'))),
        // `printf -v NAME` sets a variable.
        "printf" => arguments.first().is_none_or(|format| match format {
            Word::Literal(text) => !text.starts_with("-v"),
            Word::Expanded(text) => text.strip_prefix('"').is_some_and(|text| text.starts_with(char::is_alphanumeric)),
        }),
        "test" | "[" => arguments.iter().enumerate().all(|(at, word)| is_inert_test_word(word, arguments.get(at + 1))),
        _ => true,
    }
}

/// `test -v NAME` and `test -R NAME` evaluate the name's subscript. An expanded word could become `-v`, so it must
/// stay a single word, and the `next` word must be a literal with no subscript.
fn is_inert_test_word(word: &Word, next: Option<&Word>) -> bool {
    match word {
        Word::Literal(text) => text != "-v" && text != "-R",
        Word::Expanded(text) => {
            let is_quoted = text.starts_with('"') && text.ends_with('"') && text.matches('"').count() == 2;
            // `"$@"` becomes several words in spite of its quotes.
            let stays_one_word = is_quoted && !text.contains('@');
            stays_one_word && next.is_none_or(|next| next.literal().is_some_and(|next| !next.contains('[')))
        }
    }
}
