//! Carries a file's owner and extended attributes (Linux's access lists among them) over to its replacement.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::io::Errno;
use xattr::FileExt;

pub(crate) fn copy_from_original(replacement: &File, original: &File) -> io::Result<()> {
    let (current, wanted) = (replacement.metadata()?, original.metadata()?);
    if (current.uid(), current.gid()) != (wanted.uid(), wanted.gid()) {
        fchown(replacement, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    let (current, wanted) = (extended_attributes(replacement)?, extended_attributes(original)?);
    // The folder's default access list must not open up a file that had none.
    for name in
        current.keys().filter(|name| name.as_encoded_bytes().starts_with(b"system.") && !wanted.contains_key(*name))
    {
        replacement.remove_xattr(name)?;
    }
    for (name, value) in wanted.iter().filter(|(name, value)| current.get(*name) != Some(value)) {
        replacement.set_xattr(name, value)?;
    }
    Ok(())
}

fn extended_attributes(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    match file.list_xattr() {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NOTSUP) => Ok(BTreeMap::new()),
        names => names?.map(|name| Ok((name.clone(), file.get_xattr(name)?.unwrap_or_default()))).collect(),
    }
}
