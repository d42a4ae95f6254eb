//! The host's named Unix sockets, for a Landlock too old to guard them. Those that commands could see are hidden.

use std::fs;
use std::path::{Path, PathBuf};

use super::real_path::RealPath;
use crate::system;

/// Finds them in the kernel's table, and in `/run`.
pub(super) fn of_host() -> Vec<RealPath> {
    let table = fs::read("/proc/self/net/unix").unwrap_or_else(|error| {
        tracing::warn!(%error, "cannot list the host's Unix sockets, so only those in /run are hidden");
        Vec::new()
    });
    let table = String::from_utf8_lossy(&table);
    let bound = table.lines().filter_map(|row| Some(PathBuf::from(&row[row.find(" /")? + 1..])));
    // A socket that was mounted into a container, such as Docker's, is in another network's table.
    let mounted = fs::read_dir("/run").into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = bound.chain(mounted).collect();
    paths.sort();
    paths.dedup();
    let is_socket = |path: &Path| fs::metadata(path).is_ok_and(|metadata| system::is_socket(&metadata));
    paths.iter().filter(|path| is_socket(path)).filter_map(|path| RealPath::for_protecting(path)).collect()
}
