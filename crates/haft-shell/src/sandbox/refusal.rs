//! The kernel does not say which rule refused a command, so this guesses it from what the command printed.

use std::path::Path;

use haft_supervisor::ABI_NAMED_SOCKETS;

use super::real_path::RealPath;
use super::{Enforcement, GrantPurpose, NetworkAccess, PathRules, Plan, Tier};

const MISSING_PHRASES: [&str; 4] = ["no such file", "enoent", "nonexistent", "cannot find"];
const FORBIDDEN_PHRASES: [&str; 9] = [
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
/// What git says of a denied file, which the sandbox covers with a device.
const GIT_MASKED_PHRASES: [&str; 2] = ["can only add regular files", "unsupported file type"];
/// What git says when it leaves something undone, and what can then be done.
const GIT_ADVICE: [(&[&str], &str); 2] = [
    (
        &["open(\"", GIT_MASKED_PHRASES[0], GIT_MASKED_PHRASES[1]],
        "git cannot read it, so name your own paths to `git add`, `git diff` and `git stash`, and commit without `-a`",
    ),
    (
        &["unable to unlink", "unable to create file", "unable to create symlink", "cannot create directory at"],
        "git left it as it was. To undo a change of branch, run `git reset @{-1} -- :/PATH` for each such path, and \
         then `git checkout -`",
    ),
];
const OFFLINE_PHRASES: [&str; 14] = [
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
    // The words of BusyBox, of musl, and of macOS.
    "bad address '",
    "network unreachable",
    "[errno -3] try again",
    "nodename nor servname",
];
/// The exit codes with which a silent `curl` says the same.
const CURL_OFFLINE_CODES: [i32; 2] = [6, 7];
const MAX_LINES: usize = 20;

/// What is known of a command whose output is being explained.
pub(crate) struct CommandOutcome<'a> {
    pub script: &'a str,
    pub exit_code: Option<i32>,
    pub output: &'a str,
    pub cwd: &'a Path,
    pub rules: PathRules<'a>,
}

impl CommandOutcome<'_> {
    /// Whether the name of one of `programs` is a word of the script.
    fn runs(&self, programs: &[&str]) -> bool {
        self.script.split(|c: char| !c.is_alphanumeric()).any(|word| programs.contains(&word))
    }
}

/// Returns the rule that the command probably met, as words for the model.
pub(crate) fn explain(
    outcome: &CommandOutcome,
    plan: &Plan,
    enforcement: Enforcement,
    network: NetworkAccess,
) -> Option<String> {
    if outcome.exit_code == Some(0) {
        // Git often carries on past a refusal.
        return if outcome.runs(&["git"]) { explain_path(outcome, plan) } else { None };
    }
    let output = outcome.output.to_lowercase();
    let found_no_process =
        contains_any(&output, &["no such process", "no process found", "not permitted"]) || output.is_empty();
    if found_no_process && outcome.exit_code == Some(1) && outcome.runs(&["kill", "pkill", "killall"]) {
        return Some("a command can signal only the processes that it started; stop a job with `job`".into());
    }
    explain_path(outcome, plan).or_else(|| explain_network(outcome, &output, enforcement, network).map(str::to_owned))
}

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn explain_network(
    outcome: &CommandOutcome,
    output: &str,
    enforcement: Enforcement,
    network: NetworkAccess,
) -> Option<&'static str> {
    let curl_failed =
        outcome.runs(&["curl"]) && outcome.exit_code.is_some_and(|code| CURL_OFFLINE_CODES.contains(&code));
    let no_socket =
        contains_any(output, &["not permitted", "eperm"]) && contains_any(output, &["socket", "listen", "connect"]);
    let named_socket_refused = (curl_failed && outcome.script.contains("--unix-socket"))
        || output.lines().any(|line| {
            line.contains("connect") && line.contains("sock") && contains_any(line, &["eacces", "permission denied"])
        });
    if named_socket_refused && enforcement.features.landlock_abi >= ABI_NAMED_SOCKETS {
        return Some("a Unix socket of another command can be reached only in $TMPDIR, and the host's not at all");
    }
    if !(curl_failed || no_socket || contains_any(output, &OFFLINE_PHRASES)) {
        return None;
    }
    match (network, enforcement.tier) {
        (NetworkAccess::None, Tier::Namespaces) => Some("the network is off, and localhost is the sandbox's own"),
        (NetworkAccess::None, _) => {
            Some("the network is off, and on this machine even localhost needs the network option on, as `true`")
        }
        (NetworkAccess::Proxy(_), _) => Some("only HTTP and HTTPS through $HTTPS_PROXY can leave the sandbox"),
        _ if no_socket && !enforcement.features.unix_sockets => Some("Unix sockets cannot be used on this machine"),
        _ => None,
    }
}

fn explain_path(outcome: &CommandOutcome, plan: &Plan) -> Option<String> {
    let runs_git = outcome.runs(&["git"]);
    let errors = outcome.output.lines().filter_map(|line| ErrorLine::parse(line, runs_git));
    let mut errors: Vec<_> =
        errors.filter(|error| outcome.exit_code != Some(0) || error.git_left_something_out()).collect();
    // What git left undone matters more than what it only warns of.
    errors.sort_by_key(|error| error.next_step.is_none());
    let work_tree = plan.repository.as_ref().map(|repository| repository.work_tree.as_path());
    for error in errors.iter().take(MAX_LINES) {
        let base = match work_tree {
            Some(work_tree) if error.is_from_git => work_tree,
            _ => outcome.cwd,
        };
        for written in error.paths() {
            if let Some(rule) = rule_for(&base.join(written), outcome, plan, error) {
                return Some(match error.next_step {
                    Some(step) => format!("{written} {rule}; {step}"),
                    None => format!("{written} {rule}"),
                });
            }
        }
    }
    None
}

/// A line of output that may tell of a refusal.
struct ErrorLine<'a> {
    line: &'a str,
    /// True if the line says that access was forbidden, and false if it says that something is missing.
    was_forbidden: bool,
    /// Git names paths from the top of its work tree.
    is_from_git: bool,
    next_step: Option<&'static str>,
}

impl<'a> ErrorLine<'a> {
    fn parse(line: &'a str, runs_git: bool) -> Option<Self> {
        let lower = line.to_lowercase();
        let is_from_git = runs_git
            && line.split_once(": ").is_some_and(|(first, rest)| {
                ["error", "fatal", "warning"].contains(&first) || (rest == "Permission denied" && !first.contains(' '))
            });
        let step = GIT_ADVICE.iter().find(|(phrases, _)| is_from_git && contains_any(&lower, phrases));
        let was_forbidden =
            contains_any(&lower, &FORBIDDEN_PHRASES) || (is_from_git && contains_any(&lower, &GIT_MASKED_PHRASES));
        let next_step = step.map(|(_, step)| *step);
        (was_forbidden || contains_any(&lower, &MISSING_PHRASES)).then_some(Self {
            line,
            was_forbidden,
            is_from_git,
            next_step,
        })
    }

    fn git_left_something_out(&self) -> bool {
        self.is_from_git && self.was_forbidden && (self.next_step.is_some() || !self.line.starts_with("warning"))
    }

    /// What may be a path, the likeliest first.
    fn paths(&self) -> impl Iterator<Item = &'a str> {
        let quoted = self.line.split(['\'', '"', '‘', '’', '`']).skip(1).step_by(2);
        // The first field names the program that complains, or how gravely, unless it is the path.
        let names_first = self.is_from_git && self.line.split(": ").next().is_some_and(|first| first.contains('/'));
        let fields = self.line.split(": ").skip(usize::from(!names_first));
        let last_words =
            fields.clone().filter_map(|field| field.rsplit(' ').next()).filter(|word| word.contains(['/', '.']));
        let bare = fields.filter(|field| !field.contains([' ', '\'']));
        quoted
            .chain(bare)
            .chain(last_words.filter(|word| !word.contains('\'')))
            .filter(|path| (1..300).contains(&path.len()))
    }
}

/// The rule that keeps commands from the path `whole`, which `error` names, as the rest of a sentence about that path.
fn rule_for(whole: &Path, outcome: &CommandOutcome, plan: &Plan, error: &ErrorLine) -> Option<&'static str> {
    let CommandOutcome { cwd, rules, .. } = *outcome;
    let was_forbidden = error.was_forbidden;
    // The path may not exist, so only the part of it that does is resolved.
    let path =
        whole.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(whole.strip_prefix(part).ok()?)))?;
    let is_within = |paths: &[RealPath]| paths.iter().any(|real| real.contains(&path));
    let contains_guarded = || {
        let mut guarded = plan.hidden.iter().chain(&plan.read_only).chain(&plan.protected);
        path != cwd && plan.can_write(&path) && guarded.any(|real| real.path.starts_with(&path))
    };
    let is_saved_output = plan
        .grants
        .iter()
        .any(|grant| grant.purpose == GrantPurpose::Temporary && !grant.writes() && grant.contains(&path));
    Some(match (plan.can_read(&path), plan.can_write(&path)) {
        _ if path.starts_with("/dev") || path.starts_with("/proc") => return None,
        _ if is_within(&plan.hidden) => "is in denyRead",
        _ if is_within(&plan.withheld) => "is one of the host's secrets or sockets",
        _ if was_forbidden && is_within(&plan.read_only) => "is in denyWrite",
        _ if was_forbidden && is_saved_output => "is saved output, which commands may only read",
        _ if was_forbidden && is_within(&plan.protected) => {
            "is among git's hooks and settings, which are write-protected unless allowWrite names them"
        }
        _ if was_forbidden && contains_guarded() => {
            "holds a denied or protected path, so it cannot be moved or removed"
        }
        (_, false) if was_forbidden && rules.deny_write.iter().any(|rule| rule.covers(&path)) => "is in denyWrite",
        (false, _) if rules.deny_read.iter().any(|rule| rule.covers(&path)) => "is in denyRead",
        (_, false) if was_forbidden && rules.allow_write.iter().any(|rule| rule.covers(&path)) => {
            "is in allowWrite, but commands get only those of its paths that exist; make it with `write` first"
        }
        (false, false) if path.starts_with("/private/var/folders") => {
            "is outside allowRead and allowWrite; temporary files go in $TMPDIR, as with `mktemp \"$TMPDIR/XXXXXX\"`"
        }
        (false, false) if path.parent().is_some_and(|folder| folder == "/tmp" || folder == "/private/tmp") => {
            "is outside allowRead and allowWrite; temporary files go in $TMPDIR, unless the user adds /tmp to both"
        }
        (false, false) => "is outside allowRead and allowWrite",
        (false, true) => "is outside allowRead",
        (true, false) if was_forbidden => "is outside allowWrite",
        _ => return None,
    })
}
