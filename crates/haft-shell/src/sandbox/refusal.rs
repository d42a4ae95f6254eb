//! The kernel does not say which rule refused a command, so this guesses it from what the command printed.

use std::path::Path;

use haft_supervisor::ABI_NAMED_SOCKETS;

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
/// How git speaks of the device that covers a denied file.
const MASKED: [&str; 2] = ["can only add regular files", "unsupported file type"];
/// What git says when it leaves something undone, and what can then be done.
const GIT_STEPS: [(&[&str], &str); 2] = [
    (
        &["open(\"", MASKED[0], MASKED[1]],
        "git cannot read it, so name your own paths to `git add`, `git diff` and `git stash`, and commit without `-a`",
    ),
    (
        &["unable to unlink", "unable to create file", "unable to create symlink", "cannot create directory at"],
        "git left it as it was. To undo a change of branch, run `git reset @{-1} -- :/PATH` for each such path, and \
         then `git checkout -`",
    ),
];
const OFFLINE: [&str; 14] = [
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
const CURL_OFFLINE: [i32; 2] = [6, 7];
const MAX_LINES: usize = 20;

pub struct Failure<'a> {
    pub script: &'a str,
    pub exit_code: Option<i32>,
    pub output: &'a str,
    pub cwd: &'a Path,
    pub rules: PathRules<'a>,
}

impl Failure<'_> {
    fn runs(&self, programs: &[&str]) -> bool {
        self.script.split(|c: char| !c.is_alphanumeric()).any(|word| programs.contains(&word))
    }
}

pub fn explain(failure: &Failure, plan: &Plan, enforcement: Enforcement, reach: Reach) -> Option<String> {
    if failure.exit_code == Some(0) {
        // Git often carries on past a refusal.
        return failure.runs(&["git"]).then(|| about_paths(failure, plan))?;
    }
    let output = failure.output.to_lowercase();
    let missed = says(&output, &["no such process", "no process found", "not permitted"]) || output.is_empty();
    if missed && failure.exit_code == Some(1) && failure.runs(&["kill", "pkill", "killall"]) {
        return Some("a command can signal only the processes that it started; stop a job with `job`".into());
    }
    about_paths(failure, plan).or_else(|| about_network(failure, &output, enforcement, reach).map(str::to_owned))
}

fn says(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

fn about_network(failure: &Failure, output: &str, enforcement: Enforcement, reach: Reach) -> Option<&'static str> {
    let curl_failed = failure.runs(&["curl"]) && failure.exit_code.is_some_and(|code| CURL_OFFLINE.contains(&code));
    let no_socket = says(output, &["not permitted", "eperm"]) && says(output, &["socket", "listen", "connect"]);
    let named_socket_refused = (curl_failed && failure.script.contains("--unix-socket"))
        || output.lines().any(|line| {
            line.contains("connect") && line.contains("sock") && says(line, &["eacces", "permission denied"])
        });
    match (reach, enforcement.tier) {
        _ if named_socket_refused && enforcement.ready.landlock_abi >= ABI_NAMED_SOCKETS => {
            Some("a Unix socket of another command can be reached only in $TMPDIR, and the host's not at all")
        }
        _ if !(curl_failed || no_socket || says(output, &OFFLINE)) => None,
        (Reach::Nothing, Tier::Namespaces) => Some("the network is off, and localhost is the sandbox's own"),
        (Reach::Nothing, _) => {
            Some("the network is off, and on this machine even localhost needs the network option on, as `true`")
        }
        (Reach::Proxy(_), _) => Some("only HTTP and HTTPS through $HTTPS_PROXY can leave the sandbox"),
        _ if no_socket && !enforcement.ready.unix_sockets => Some("Unix sockets cannot be used on this machine"),
        _ => None,
    }
}

fn about_paths(failure: &Failure, plan: &Plan) -> Option<String> {
    let runs_git = failure.runs(&["git"]);
    let complaints = failure.output.lines().filter_map(|line| Complaint::in_line(line, runs_git));
    let mut complaints: Vec<_> =
        complaints.filter(|complaint| failure.exit_code != Some(0) || complaint.git_left_something_out()).collect();
    // What git left undone matters more than what it only warns of.
    complaints.sort_by_key(|complaint| complaint.next_step.is_none());
    let work_tree = plan.repository.as_ref().map(|repository| repository.work_tree.as_path());
    complaints.iter().take(MAX_LINES).find_map(|complaint| {
        let base = work_tree.filter(|_| complaint.is_gits).unwrap_or(failure.cwd);
        let explained =
            |written| Some((written, rule_for(&base.join(written), failure, plan, complaint.was_forbidden)?));
        let (written, rule) = complaint.paths().find_map(explained)?;
        Some(format!("{written} {rule}{}", complaint.next_step.map(|step| format!("; {step}")).unwrap_or_default()))
    })
}

/// A line of output that may tell of a refusal.
struct Complaint<'a> {
    line: &'a str,
    /// Or else something was missing.
    was_forbidden: bool,
    /// Git names paths from the top of its work tree.
    is_gits: bool,
    next_step: Option<&'static str>,
}

impl<'a> Complaint<'a> {
    fn in_line(line: &'a str, runs_git: bool) -> Option<Self> {
        let lower = line.to_lowercase();
        let is_gits = runs_git
            && line.split_once(": ").is_some_and(|(first, rest)| {
                ["error", "fatal", "warning"].contains(&first) || (rest == "Permission denied" && !first.contains(' '))
            });
        let step = GIT_STEPS.iter().find(|(signs, _)| is_gits && says(&lower, signs));
        let was_forbidden = says(&lower, &FORBIDDEN) || (is_gits && says(&lower, &MASKED));
        let next_step = step.map(|(_, step)| *step);
        (was_forbidden || says(&lower, &MISSING)).then_some(Self { line, was_forbidden, is_gits, next_step })
    }

    fn git_left_something_out(&self) -> bool {
        self.is_gits && self.was_forbidden && (self.next_step.is_some() || !self.line.starts_with("warning"))
    }

    /// What may be a path, the likeliest first.
    fn paths(&self) -> impl Iterator<Item = &'a str> {
        let quoted = self.line.split(['\'', '"', '‘', '’', '`']).skip(1).step_by(2);
        // The first field names the program that complains, or how gravely, unless it is the path.
        let names_first = self.is_gits && self.line.split(": ").next().is_some_and(|first| first.contains('/'));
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

fn rule_for(whole: &Path, failure: &Failure, plan: &Plan, was_forbidden: bool) -> Option<&'static str> {
    let Failure { cwd, rules, .. } = *failure;
    let path =
        whole.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(whole.strip_prefix(part).ok()?)))?;
    let within = |places: &[Place]| places.iter().any(|place| place.holds(&path));
    let holds_guarded = || {
        let mut guarded = plan.hidden.iter().chain(&plan.read_only).chain(&plan.protected);
        path != cwd && plan.can_write(&path) && guarded.any(|place| place.path.starts_with(&path))
    };
    let is_saved_output =
        plan.grants.iter().any(|g| g.purpose == Purpose::Temporary && !g.writes() && g.place.holds(&path));
    Some(match (plan.can_read(&path), plan.can_write(&path)) {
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
