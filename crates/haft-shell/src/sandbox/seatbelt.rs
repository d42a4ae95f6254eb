//! A plan as a profile for macOS. Of two rules that match, the later one counts.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use haft_supervisor::Access;

use super::{NetworkAccess, Plan};

pub(crate) const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// `(deny default)` does not cover every operation. The terminal of `tty` is opened outside, so it has no extension,
/// and a program must still be able to set its modes.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info* nvram* file-link)
(allow process-exec process-fork)
(allow process-info* (target self))
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.ngroups"
  "kern.secure_kernel" "kern.sysv.semmns" "kern.usrstack64" "kern.version" "sysctl.proc_translated" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd")
  (literal "/dev/null" "/dev/zero" "/dev/random" "/dev/urandom" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper"))
(allow file-read* file-write-data (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow system-socket (socket-domain AF_UNIX))
"#;

const CERTIFICATES: &str = r#"(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.ocspd"))
"#;

const INTERNET: &str = r#"(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket (socket-domain AF_ROUTE))
(allow sysctl-read (sysctl-name-prefix "net.routetable"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd"))
"#;

/// The arguments of [`PROGRAM`] that come before the command. Paths are parameters, so none is ever parsed as a rule.
pub(crate) fn arguments(plan: &Plan, network: NetworkAccess) -> Vec<OsString> {
    let mut profile = Profile { text: BASE.into(), parameters: Vec::new() };
    let granted = |wanted: fn(Access) -> bool| {
        plan.grants.iter().filter(move |grant| wanted(grant.access)).map(|grant| grant.path())
    };
    let writable = || granted(|access| access >= Access::Write);
    let protected = || plan.protected.iter().map(|real| real.path.as_path());
    let read_only = || plan.read_only.iter().map(|real| real.path.as_path());
    let hidden = || plan.hidden.iter().chain(&plan.withheld).map(|real| real.path.as_path());

    let listed = "(require-all (vnode-type DIRECTORY) (subpath ?))";
    profile.rule("allow file-read-data", listed, granted(|access| access == Access::List));
    let readable = granted(|access| matches!(access, Access::Read | Access::Scratch));
    profile.rule("allow file-read* file-map-executable", "(subpath ?)", readable);
    profile.rule("allow file-write* file-link", "(subpath ?)", writable());
    profile.rule("deny file-write* file-link", "(subpath ?)", protected());
    let named = writable().filter(|path| protected().any(|guarded| path.starts_with(guarded)));
    profile.rule("allow file-write*", "(subpath ?)", named);
    profile.rule("deny file-write* file-link", "(subpath ?)", read_only());
    // The rule for listing names one operation, which a wildcard may not override.
    profile.rule("deny file-read* file-read-data file-write* file-link", "(subpath ?)", hidden());
    // Renaming a folder would carry what it holds away from the rules.
    let above = protected().chain(read_only()).chain(hidden()).flat_map(|path| path.ancestors().skip(1));
    let pinned: BTreeSet<_> = above.filter(|folder| plan.can_write(folder)).collect();
    profile.rule("deny file-write-unlink", "(literal ?)", pinned.into_iter());
    let scratch = granted(|access| access == Access::Scratch);
    profile.rule("allow network-bind network-inbound network-outbound", "(subpath ?)", scratch);

    profile.text += &match network {
        NetworkAccess::None => String::new(),
        NetworkAccess::Proxy(port) => {
            format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n{CERTIFICATES}")
        }
        NetworkAccess::Full => [INTERNET, CERTIFICATES].concat(),
    };
    ["-p".into(), profile.text.into()].into_iter().chain(profile.parameters).chain(["--".into()]).collect()
}

struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    /// `filter` has a `?` where the path goes. With no path there is no rule, since one with no filter matches all.
    fn rule<'a>(&mut self, action: &str, filter: &str, paths: impl Iterator<Item = &'a Path>) {
        let mut filters = String::new();
        for path in paths {
            let name = format!("P{}", self.parameters.len());
            filters += &format!(" {}", filter.replace('?', &format!("(param \"{name}\")")));
            self.parameters.push([format!("-D{name}=").as_ref(), path.as_os_str()].into_iter().collect());
        }
        if !filters.is_empty() {
            self.text += &format!("({action}{filters})\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use haft_supervisor::SandboxFeatures;

    use super::*;
    use crate::Environment;
    use crate::sandbox::{Enforcement, PathRules, PlanInputs, Tier};
    use haft_base::Cancel;
    use haft_fs::PathRule;
    use haft_test_support::Tree;

    const APP: &str = "app \") (allow default) (\"";

    fn profile_of(tree: &Tree, allow_write: &[&str], network: NetworkAccess) -> Vec<String> {
        let rules = |names: &[&str]| -> Vec<_> {
            let base = |name| tree.path(APP).join(name).components().collect();
            names
                .iter()
                .map(|name| PathRule { base: base(name), glob: None, is_anywhere: false, ignores_case: false })
                .collect()
        };
        let (allow_read, deny_read, deny_write) = (rules(&[""]), rules(&["config/.env"]), rules(&["vendor"]));
        let inputs = PlanInputs {
            enforcement: Enforcement {
                tier: Tier::Seatbelt,
                features: SandboxFeatures { landlock_abi: 0, unix_sockets: true },
            },
            rules: PathRules {
                allow_read: &allow_read,
                allow_write: &rules(allow_write),
                deny_read: &deny_read,
                deny_write: &deny_write,
                monorepo: Some(&Default::default()),
            },
            cwd: &tree.path(APP),
            environment: &Environment::default(),
            shell: Path::new("/bin/sh"),
            service_programs: &[],
            tmp_folder: &tree.path("tmp"),
            cache_folder: &tree.path("cache"),
            saved_output: &tree.path("output"),
            cache: &Default::default(),
        };
        let plan = Plan::new(&inputs, &Cancel::default()).unwrap();
        arguments(&plan, network).into_iter().map(|argument| argument.into_string().unwrap()).collect()
    }

    fn project() -> Tree {
        let inside =
            ["file", "config/.env", "vendor/a", ".git/config", ".git/hooks/a"].map(|name| format!("{APP}/{name}"));
        let names = inside.iter().map(String::as_str).chain(["outside/a", "tmp/a", "output/a"]);
        Tree::new(&names.map(|name| (name, "")).collect::<Vec<_>>())
    }

    /// Reads the rules for paths as Seatbelt does: the last one that matches decides.
    fn allows(arguments: &[String], operation: &str, path: &Path) -> bool {
        let matches = |line: &&str| {
            let is_operation = |word: &str| {
                word == operation || word.strip_suffix('*').is_some_and(|stem| operation.starts_with(stem))
            };
            let mut parameters = arguments.iter().filter_map(|argument| argument.strip_prefix("-D")?.split_once('='));
            line.split(' ').any(is_operation)
                && parameters.any(|(name, value)| {
                    (line.contains(&format!("(subpath (param \"{name}\"))")) && path.starts_with(value))
                        || (line.contains(&format!("(literal (param \"{name}\"))")) && path == value)
                })
        };
        arguments[1].lines().rfind(matches).is_some_and(|line| line.starts_with("(allow"))
    }

    #[test]
    fn the_profile_gives_what_the_policy_does() {
        let tree = project();
        let profile = profile_of(&tree, &[""], NetworkAccess::None);
        for (name, expected) in [
            ("file", [true, true, true]),
            ("config/.env", [false, false, false]),
            ("config", [true, true, false]),
            ("vendor/a", [true, false, false]),
            (".git/hooks/a", [true, false, false]),
            (".git/index", [true, true, true]),
            ("/outside/a", [false, false, false]),
            ("/tmp/a", [true, true, true]),
            ("/output/a", [true, false, false]),
        ] {
            let path = name.strip_prefix('/').map_or_else(|| tree.path(APP).join(name), |name| tree.path(name));
            let found =
                ["file-read-data", "file-write-data", "file-write-unlink"].map(|it| allows(&profile, it, &path));
            assert_eq!(found, expected, "{name}");
        }
    }

    #[test]
    fn naming_the_hooks_opens_them_and_not_the_config() {
        let tree = project();
        let profile = profile_of(&tree, &["", ".git/hooks"], NetworkAccess::None);
        let writable =
            [".git/hooks/a", ".git/config"].map(|name| allows(&profile, "file-write-data", &tree.path(APP).join(name)));
        assert_eq!(writable, [true, false]);
    }

    #[test]
    fn a_repository_around_the_folder_is_open_only_to_a_package_that_it_tracks() {
        let manifest = format!("{APP}/package.json");
        let tree = Tree::new(&[(&manifest, "{}"), ("package.json", "{}"), ("node_modules/a", ""), ("other/a", "")]);
        let git = |arguments: &[&str]| {
            let status = std::process::Command::new("git").args(arguments).current_dir(tree.path("")).status();
            assert!(status.unwrap().success());
        };
        let access = || {
            let profile = profile_of(&tree, &[""], NetworkAccess::None);
            let read = [".git/HEAD", "package.json", "node_modules/a", "other"].map(|name| ("file-read-data", name));
            let all = read.into_iter().chain([("file-write-data", ".git/index")]);
            all.map(|(operation, name)| allows(&profile, operation, &tree.path(name))).collect::<Vec<_>>()
        };
        git(&["init", "-q"]);
        git(&["add", "package.json"]);
        assert_eq!(access(), [false; 5]);
        git(&["add", &manifest]);
        assert_eq!(access(), [true; 5]);
    }

    #[test]
    fn no_path_is_part_of_the_text_and_no_rule_lacks_its_filter() {
        let profile = profile_of(&project(), &[], NetworkAccess::None);
        let text = &profile[1];
        assert!(text.starts_with("(version 1)\n(deny default)\n") && !text.contains("allow default"));
        assert_eq!(text.matches('(').count(), text.matches(')').count());
        assert!(text[BASE.len()..].lines().all(|rule| rule.contains("(param ")));
    }

    #[test]
    fn addresses_are_reachable_only_as_far_as_the_network_option_says() {
        let tree = project();
        let remotes = |network| {
            let text = profile_of(&tree, &[""], network).swap_remove(1);
            text.split("(remote ").skip(1).map(|rest| rest[..rest.find(')').unwrap()].to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(remotes(NetworkAccess::None), [""; 0]);
        assert_eq!(remotes(NetworkAccess::Proxy(8123)), ["tcp \"localhost:8123\""]);
        assert_eq!(remotes(NetworkAccess::Full), ["ip \"*:*\""]);
    }
}
