//! The builtins, programs and variables that run something besides themselves.

use super::command::Word;

const SHELLS: [&str; 3] = ["bash", "sh", "dash"];
/// They run their arguments as a script or as arithmetic, now or later, or change what a name runs.
const EVALUATORS: &str = "alias bind compgen complete coproc declare enable eval fc hash let local mapfile readarray trap \
                          typeset";
/// The parser takes these for commands where it has lost the thread, as after `time`.
const KEYWORDS: &str = "if then elif else fi for select while until do done case esac function ! { }";
/// They run a command that stands among their arguments.
const RUNNERS: &str = "builtin busybox chroot chrt command doas env exec find flock ionice jobs nice nohup parallel \
                       setsid stdbuf strace su sudo taskset time timeout unshare watch xargs";
/// Bash evaluates what is assigned to these.
const LIVE_VARIABLES: &str =
    "ENV HISTCMD LINENO MAILCHECK OPTIND PROMPT_COMMAND PS0 PS1 PS2 PS4 RANDOM SECONDS SRANDOM";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&base_name(program))
}

pub fn is_runner(program: &str) -> bool {
    is_among(RUNNERS, base_name(program))
}

/// Whether setting the variable in `name` or `name=value` runs nothing. A subscript would be evaluated.
pub fn is_inert_variable(text: &str) -> bool {
    let name = text.split('=').next().unwrap_or_default().trim_end_matches('+');
    let is_plain = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_plain && !name.starts_with("BASH") && !is_among(LIVE_VARIABLES, name)
}

/// The script of `sh -c '…'`. `None` if the command runs something that cannot be known.
pub fn inner_script(mut words: &[Word]) -> Option<Option<&str>> {
    let is_prefix = |word: &Word| matches!(word.literal(), Some("command" | "builtin" | "exec"));
    while words.first().is_some_and(is_prefix) {
        let options = words[1..].iter().take_while(|word| word.literal().is_some_and(is_option)).count();
        words = &words[1 + options..];
    }
    let Some((first, arguments)) = words.split_first() else { return Some(None) };
    let name = first.literal().filter(|name| !is_among(EVALUATORS, name) && !is_among(KEYWORDS, name))?;
    let reach = if is_runner(name) { words.len() } else { 1 };
    match words[..reach].iter().position(|word| word.literal().is_some_and(is_shell)) {
        Some(at) => shell_script(&words[at + 1..]),
        None => evaluates_nothing(name, arguments).then_some(None),
    }
}

fn is_option(word: &str) -> bool {
    word.starts_with(['-', '+'])
}

/// A file is a program like any other. A device or a pipe holds a script that was made on the way.
fn is_file(word: &Word) -> bool {
    word.literal().is_some_and(|path| !is_option(path) && !path.contains("dev/") && !path.contains("proc/"))
}

fn shell_script(arguments: &[Word]) -> Option<Option<&str>> {
    if is_file(arguments.first()?) {
        return Some(None);
    }
    let (option, script) = (arguments[0].literal()?, arguments.get(1)?.literal()?);
    let flags = option.strip_prefix('-').filter(|flags| flags.chars().all(|flag| "celux".contains(flag)))?;
    (flags.contains('c') && !is_option(script)).then_some(Some(script))
}

/// Some builtins take the names of variables, and a name can hold a substitution.
fn evaluates_nothing(name: &str, arguments: &[Word]) -> bool {
    let written = |word: &Word| match word {
        Word::Literal(text) | Word::Expanded(text) => text.clone(),
    };
    match name {
        "source" | "." => arguments.first().is_some_and(is_file),
        "export" | "readonly" | "unset" | "read" | "getopts" => {
            let is_inert = |word: &Word| match word.literal() {
                Some("-r" | "-n" | "-f") => true,
                Some(text) => is_inert_variable(text),
                None => written(word).contains('=') && is_inert_variable(&written(word)),
            };
            arguments.iter().all(is_inert)
        }
        "wait" => arguments.iter().all(|word| word.literal().map_or(written(word) == "$!", |text| !text.contains('p'))),
        "jobs" => arguments.iter().all(|word| word.literal().is_some_and(|text| !text.contains('x'))),
        "printf" => arguments.first().is_none_or(|format| match format {
            Word::Literal(text) => !text.starts_with("-v"),
            Word::Expanded(text) => text.strip_prefix('"').is_some_and(|text| text.starts_with(char::is_alphanumeric)),
        }),
        // An expanded word could become `-v`, unless it stays one word and an operator or the end follows it.
        "test" | "[" => arguments.iter().enumerate().all(|(at, word)| match word {
            Word::Literal(text) => text != "-v" && text != "-R",
            Word::Expanded(text) => {
                let is_one_word = text.starts_with('"') && text.ends_with('"') && text.matches('"').count() == 2;
                let is_operator = |next: &str| next == "]" || !next.contains('[');
                is_one_word
                    && !text.contains('@')
                    && arguments.get(at + 1).is_none_or(|next| next.literal().is_some_and(is_operator))
            }
        }),
        _ => true,
    }
}
