//! Carries a file's owner and extended attributes (access lists and labels among them) over to its replacement.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::fs::{self as sys, XattrFlags};
use rustix::io::Errno;

pub fn inherit(heir: &File, original: &File) -> io::Result<()> {
    let (has, wants) = (heir.metadata()?, original.metadata()?);
    if (has.uid(), has.gid()) != (wants.uid(), wants.gid()) {
        fchown(heir, Some(wants.uid()), Some(wants.gid()))?;
    }
    let (has, wants) = (extended(heir)?, extended(original)?);
    // The folder's default access list must not open up a file that had none.
    for name in has.keys().filter(|name| name.starts_with(b"system.") && !wants.contains_key(*name)) {
        sys::fremovexattr(heir, name.as_slice())?;
    }
    for (name, value) in wants.iter().filter(|(name, value)| has.get(*name) != Some(value)) {
        sys::fsetxattr(heir, name.as_slice(), value, XattrFlags::empty())?;
    }
    Ok(())
}

fn extended(file: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let names = match sized(|buffer| sys::flistxattr(file, buffer)) {
        Err(Errno::NOTSUP) => Vec::new(),
        result => result?,
    };
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Ok((name.to_vec(), sized(|buffer| sys::fgetxattr(file, name, buffer))?))).collect()
}

/// These calls report the size that they need when given no room.
fn sized(fill: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> rustix::io::Result<Vec<u8>> {
    let mut buffer = vec![0; fill(&mut [])?];
    if !buffer.is_empty() {
        let length = fill(&mut buffer)?;
        buffer.truncate(length);
    }
    Ok(buffer)
}
