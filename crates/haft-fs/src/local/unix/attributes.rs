//! Carries a file's owner and extended attributes (Linux's access lists among them) over to its replacement.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::io::Errno;
use xattr::FileExt;

pub fn inherit(heir: &File, original: &File) -> io::Result<()> {
    let (has, wants) = (heir.metadata()?, original.metadata()?);
    if (has.uid(), has.gid()) != (wants.uid(), wants.gid()) {
        fchown(heir, Some(wants.uid()), Some(wants.gid()))?;
    }
    let (has, wants) = (extended(heir)?, extended(original)?);
    // The folder's default access list must not open up a file that had none.
    for name in has.keys().filter(|name| name.as_encoded_bytes().starts_with(b"system.") && !wants.contains_key(*name))
    {
        heir.remove_xattr(name)?;
    }
    for (name, value) in wants.iter().filter(|(name, value)| has.get(*name) != Some(value)) {
        heir.set_xattr(name, value)?;
    }
    Ok(())
}

fn extended(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    match file.list_xattr() {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NOTSUP) => Ok(BTreeMap::new()),
        names => names?.map(|name| Ok((name.clone(), file.get_xattr(name)?.unwrap_or_default()))).collect(),
    }
}
