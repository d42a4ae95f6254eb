//! A plan as a profile for macOS. Of two rules that match, the later one counts.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use haft_supervisor::Access;

use super::{Plan, Reach};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.ngroups"
  "kern.secure_kernel" "kern.usrstack64" "kern.version" "sysctl.proc_translated" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd")
  (literal "/dev/null" "/dev/zero" "/dev/random" "/dev/urandom" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper"))
(allow file-read* file-write-data file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX))
"#;

const CERTIFICATES: &str = r#"(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.ocspd"))
"#;

const INTERNET: &str = r#"(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket (socket-domain AF_ROUTE))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd"))
"#;

/// The arguments of [`PROGRAM`] that come before the command. Paths are parameters, so none is ever parsed as a rule.
pub fn arguments(plan: &Plan, reach: Reach) -> Vec<OsString> {
    let mut profile = Profile { text: BASE.into(), parameters: Vec::new() };
    let granted = |wanted: fn(Access) -> bool| {
        plan.grants.iter().filter(move |grant| wanted(grant.access)).map(|grant| grant.place.path.as_path())
    };
    let writable = || granted(|access| access >= Access::Write);
    let protected = || plan.protected.iter().map(|place| place.path.as_path());
    let read_only = || plan.read_only.iter().map(|place| place.path.as_path());
    let hidden = || plan.hidden.iter().chain(&plan.withheld).map(|place| place.path.as_path());

    let listed = "(require-all (vnode-type DIRECTORY) (subpath ?))";
    profile.rule("allow file-read-data", listed, granted(|access| access == Access::List));
    let readable = granted(|access| matches!(access, Access::Read | Access::Scratch));
    profile.rule("allow file-read* file-map-executable", "(subpath ?)", readable);
    profile.rule("allow file-write* file-link", "(subpath ?)", writable());
    profile.rule("deny file-write* file-link", "(subpath ?)", protected());
    let named = writable().filter(|path| protected().any(|guarded| path.starts_with(guarded)));
    profile.rule("allow file-write*", "(subpath ?)", named);
    profile.rule("deny file-write* file-link", "(subpath ?)", read_only());
    profile.rule("deny file-read* file-write* file-link", "(subpath ?)", hidden());
    // Renaming a folder would carry what it holds away from the rules.
    let above = protected().chain(read_only()).chain(hidden()).flat_map(|path| path.ancestors().skip(1));
    let pinned: BTreeSet<_> = above.filter(|folder| plan.can_write(folder)).collect();
    profile.rule("deny file-write-unlink", "(literal ?)", pinned.into_iter());
    let scratch = granted(|access| access == Access::Scratch);
    profile.rule("allow network-bind network-inbound network-outbound", "(subpath ?)", scratch);

    profile.text += &match reach {
        Reach::Nothing => String::new(),
        Reach::Proxy(port) => format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n{CERTIFICATES}"),
        Reach::Everything => [INTERNET, CERTIFICATES].concat(),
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
