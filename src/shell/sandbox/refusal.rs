//! The kernel does not say which rule refused a command, so this guesses it from what the command printed.

use std::path::Path;

use haft_supervisor::Access;

use super::place::Place;
use super::{Enforcement, PathRules, Plan, Purpose, Reach, Tier};

const MISSING: [&str; 4] = ["no such file", "enoent", "nonexistent", "cannot find"];
const FORBIDDEN: [&str; 9] = [
    "permission denied",
    "not permitted",
    "read-only file system",
    "resource busy",
    "cross-device",
    "eacces",
    "eperm",
    "erofs",
    "ebusy",
];
const OFFLINE: [&str; 10] = [
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "network is unreachable",
    "failed to connect",
    "couldn't connect",
    "enotfound",
    "eai_again",
    "enetunreach",
    "econnrefused",
];
/// The exit codes with which a silent `curl` says the same.
const CURL_OFFLINE: [i32; 2] = [6, 7];
const MAX_LINES: usize = 20;

pub struct Failure<'a> {
    pub script: &'a str,
    pub exit_code: Option<i32>,
    pub output: &'a str,
    pub cwd: &'a Path,
    pub rules: PathRules<'a>,
}

pub fn explain(failure: &Failure, plan: &Plan, enforcement: Enforcement, reach: Reach) -> Option<String> {
    if failure.exit_code == Some(0) {
        return about_git(failure, plan);
    }
    let output = failure.output.to_lowercase();
    let lines = failure.output.lines().zip(output.lines());
    let complaints = lines.filter(|(_, lower)| says(lower, &FORBIDDEN) || says(lower, &MISSING)).take(MAX_LINES);
    let about_path = complaints.into_iter().find_map(|(line, lower)| {
        paths_in(line).find_map(|written| rule_for(written, failure, plan, says(lower, &FORBIDDEN)))
    });

    let curl_failed = failure.script.contains("curl") && failure.exit_code.is_some_and(|c| CURL_OFFLINE.contains(&c));
    let no_socket = says(&output, &["not permitted", "eperm"]) && says(&output, &["socket", "listen", "connect"]);
    let about_network = match (reach, enforcement.tier) {
        _ if !(curl_failed || no_socket || says(&output, &OFFLINE)) => None,
        (Reach::Nothing, Tier::Namespaces) => Some("the network is off, and localhost is the sandbox's own"),
        (Reach::Nothing, _) => {
            Some("the network is off, and on this machine even localhost needs the network option on")
        }
        (Reach::Proxy(_), _) => Some("only HTTP and HTTPS through $HTTPS_PROXY can leave the sandbox"),
        _ if no_socket && !enforcement.ready.unix_sockets => Some("Unix sockets cannot be used on this machine"),
        _ => None,
    };
    let kills =
        failure.script.split(|c: char| !c.is_alphanumeric()).any(|word| ["kill", "pkill", "killall"].contains(&word));
    let missed = says(&output, &["no such process", "no process found", "not permitted"]) || output.is_empty();
    let about_processes = (kills && missed && failure.exit_code == Some(1))
        .then_some("a command can signal only the processes that it started; stop a job with `job`");
    let about_path = about_path.or_else(|| about_git(failure, plan));
    about_processes.map(str::to_owned).or(about_path).or(about_network.map(str::to_owned))
}

fn says(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

/// Git names paths from the top of the repository, and often carries on past a refusal and exits with 0.
fn about_git(failure: &Failure, plan: &Plan) -> Option<String> {
    let words = || failure.script.split(|c: char| !c.is_alphanumeric());
    if !words().any(|word| word == "git") {
        return None;
    }
    let output = failure.output.to_lowercase();
    let mut complaints = output.lines().filter(|line| line.starts_with("error: ") && says(line, &FORBIDDEN)).peekable();
    let sees_part = plan.grants.iter().any(|grant| grant.purpose == Purpose::Git && grant.access == Access::List);
    let stages = words().any(|word| ["add", "commit", "stash"].contains(&word));
    let hidden = plan.hidden.iter().find(|place| place.path.starts_with(failure.cwd));
    match complaints.peek() {
        Some(line) if says(line, &["config", "worktrees"]) => {
            Some("git's settings are write-protected unless allowWrite names them, so that step was left undone".into())
        }
        Some(_) if sees_part => {
            Some("the rest of the repository is outside the allowed paths; stage with `git add .`, and do not switch branches".into())
        }
        _ => hidden.filter(|place| stages && if place.is_folder { tracks_everything(failure.script) } else { output.contains("regular files") || output.contains("unsupported file type") }).map(|place| {
            let path = place.path.display();
            format!("{path} is in denyRead, so git may take it for deleted or broken; check `git show --stat`, and stage files by name")
        }),
    }
}

/// Whether git is told to stage whatever has changed.
fn tracks_everything(script: &str) -> bool {
    let is_flag =
        |word: &str| word.strip_prefix('-').is_some_and(|flags| flags.len() <= 4 && flags.contains(['a', 'A', 'u']));
    script.split_whitespace().any(|word| word == "." || is_flag(word))
}

/// What may be a path in a complaint, the likeliest first.
fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['\'', '"', '‘', '’', '`']).skip(1).step_by(2);
    // The first field names the program that complains.
    let fields = line.split(": ").skip(1);
    let last_words =
        fields.clone().filter_map(|field| field.rsplit(' ').next()).filter(|word| word.contains(['/', '.']));
    let bare = fields.filter(|field| !field.contains([' ', '\'']));
    quoted
        .chain(bare)
        .chain(last_words.filter(|word| !word.contains('\'')))
        .filter(|path| (1..300).contains(&path.len()))
}

fn rule_for(written: &str, failure: &Failure, plan: &Plan, was_forbidden: bool) -> Option<String> {
    let Failure { cwd, rules, .. } = *failure;
    let whole = cwd.join(written);
    let path =
        whole.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(whole.strip_prefix(part).ok()?)))?;
    let within = |places: &[Place]| places.iter().any(|place| place.holds(&path));
    let holds_guarded = || {
        let mut guarded = plan.hidden.iter().chain(&plan.read_only).chain(&plan.protected);
        path != cwd && plan.can_write(&path) && guarded.any(|place| place.path.starts_with(&path))
    };
    let is_saved_output =
        plan.grants.iter().any(|g| g.purpose == Purpose::Temporary && !g.writes() && g.place.holds(&path));
    let rule = match (plan.can_read(&path), plan.can_write(&path)) {
        _ if path.starts_with("/dev") || path.starts_with("/proc") => return None,
        _ if within(&plan.hidden) => "is in denyRead",
        _ if within(&plan.withheld) => "is one of the host's secrets or sockets",
        _ if was_forbidden && within(&plan.read_only) => "is in denyWrite",
        _ if was_forbidden && is_saved_output => "is saved output, which commands may only read",
        _ if was_forbidden && within(&plan.protected) => {
            "is among git's hooks and settings, which are write-protected unless allowWrite names them"
        }
        _ if was_forbidden && holds_guarded() => "holds a denied or protected path, so it cannot be moved or removed",
        (_, false) if was_forbidden && rules.deny_write.iter().any(|rule| rule.covers(&path)) => "is in denyWrite",
        (false, _) if rules.deny_read.iter().any(|rule| rule.covers(&path)) => "is in denyRead",
        (_, false) if was_forbidden && rules.allow_write.iter().any(|rule| rule.covers(&path)) => {
            "is in allowWrite, but commands get only those of its paths that exist; make it with `write` first"
        }
        (false, false) if path.parent() == Some(Path::new("/tmp")) => {
            "is outside allowRead and allowWrite; temporary files go in $TMPDIR"
        }
        (false, false) => "is outside allowRead and allowWrite",
        (false, true) => "is outside allowRead",
        (true, false) if was_forbidden => "is outside allowWrite",
        _ => return None,
    };
    Some(format!("{written} {rule}"))
}
