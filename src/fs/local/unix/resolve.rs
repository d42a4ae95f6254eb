use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::io::Errno;

use crate::fs::is_missing;

/// The kernel's own bound on the links in one path.
const MAX_LINKS: usize = 40;

pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(error) if is_missing(&error) => follow_as_far_as_it_exists(path),
        result => result,
    }
}

fn follow_as_far_as_it_exists(path: &Path) -> io::Result<PathBuf> {
    let last_first = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut pending = last_first(path);
    let mut real = PathBuf::new();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        if name == ".." {
            real.pop();
        } else if name != "." {
            real.push(name);
            match fs::read_link(&real) {
                Ok(_) if links == MAX_LINKS => return Err(Errno::LOOP.into()),
                Ok(target) => {
                    links += 1;
                    real.pop();
                    pending.extend(last_first(&target));
                }
                // Where names ignore case, the policy must still see the spelling that is on disk.
                Err(error) if cfg!(target_os = "macos") && !is_missing(&error) => real = fs::canonicalize(&real)?,
                Err(_) => {}
            }
        }
    }
    Ok(real)
}
