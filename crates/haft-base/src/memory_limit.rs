//! How much memory this process may use.

use std::fs;
use std::path::Path;

/// The bytes that the machine has, or that its container allows if that is less. `None` on systems other than Linux.
pub(crate) fn memory_limit() -> Option<usize> {
    let machine = fs::read_to_string("/proc/meminfo").ok().and_then(|info| {
        let total = info.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        let kilobytes: usize = total.trim_end_matches("kB").trim().parse().ok()?;
        Some(kilobytes * 1024)
    });
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    machine.into_iter().chain(cgroup_limit(&groups, Path::new("/sys/fs/cgroup"))).min()
}

/// The lowest limit of the process's control group and of those above it. A container sees its own group as the root.
fn cgroup_limit(groups: &str, mount: &Path) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse::<usize>().ok();
        Path::new(group).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use haft_test_support::Tree;

    #[test]
    fn the_lowest_limit_above_the_process_counts_in_both_versions_of_cgroups() {
        let tree = Tree::new(&[
            ("pod/memory.max", "500\n"),
            ("pod/app/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ]);
        let limit = |groups| cgroup_limit(groups, &tree.path(""));
        assert_eq!(limit("0::/pod/app\n"), Some(500));
        assert_eq!(limit("5:cpu:/docker/1\n4:memory:/docker/1\n0::/\n"), Some(700));
        assert_eq!(limit("0::/\n"), None);
    }
}
