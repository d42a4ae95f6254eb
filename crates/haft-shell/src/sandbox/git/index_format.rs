//! Reads git's index, entry by entry and in constant memory. The format is described in git's `gitformat-index`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

use crate::system::open_untrusted;

pub(crate) const SHA1_BYTES: usize = 20;
pub(crate) const SHA256_BYTES: usize = 32;

/// The times, the mode, the size and the like, which come before an entry's hash.
const STAT_BYTES: usize = 40;
const MAX_PATH_BYTES: usize = 4096;
/// Several million entries.
const MAX_INDEX_BYTES: u64 = 1 << 30;

pub(crate) struct Entry<'a> {
    /// From the top of the work tree. It is empty where a split index replaces an entry of the shared one.
    pub name: &'a [u8],
    /// When the file was last written, in seconds since 1970.
    pub modified_seconds: u32,
    pub size: u32,
    /// The hash of its content.
    pub object: &'a [u8],
}

pub(crate) struct IndexReader<Source> {
    source: Source,
    version: u32,
    entries_left: u32,
    /// The last entry's status, hash and flags.
    fixed: Vec<u8>,
    name: Vec<u8>,
}

impl<Source: BufRead> IndexReader<Source> {
    pub fn new(mut source: Source, hash_bytes: usize) -> io::Result<Self> {
        let signature: [u8; 4] = read_array(&mut source)?;
        let version = read_u32(&mut source)?;
        if &signature != b"DIRC" || !(2..=4).contains(&version) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let entries_left = read_u32(&mut source)?;
        Ok(Self { source, version, entries_left, fixed: vec![0; STAT_BYTES + hash_bytes + 2], name: Vec::new() })
    }

    pub fn next_entry(&mut self) -> io::Result<Option<Entry<'_>>> {
        if self.entries_left == 0 {
            return Ok(None);
        }
        self.entries_left -= 1;
        self.source.read_exact(&mut self.fixed)?;
        let flags_at = self.fixed.len() - 2;
        let flags = u16::from_be_bytes([self.fixed[flags_at], self.fixed[flags_at + 1]]);
        let extended_bytes = if flags & 0x4000 == 0 { 0 } else { 2 };
        self.source.read_exact(&mut [0; 2][..extended_bytes])?;
        self.read_name()?;
        // This also detects an index whose hashes have another length.
        if usize::from(flags & 0xfff) != self.name.len().min(0xfff) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if self.version < 4 {
            let length = self.fixed.len() + extended_bytes + self.name.len() + 1;
            self.source.read_exact(&mut [0; 8][..length.next_multiple_of(8) - length])?;
        }
        Ok(Some(Entry {
            name: &self.name,
            modified_seconds: read_u32(&mut &self.fixed[8..])?,
            size: read_u32(&mut &self.fixed[36..])?,
            object: &self.fixed[STAT_BYTES..flags_at],
        }))
    }

    /// What follows the last entry.
    pub fn into_extensions(self) -> Source {
        self.source
    }

    fn read_name(&mut self) -> io::Result<()> {
        // From version 4, a name starts with a part of the last one.
        let dropped = if self.version == 4 { self.read_dropped_bytes()? } else { self.name.len() };
        let kept = self.name.len().checked_sub(dropped).ok_or(io::ErrorKind::InvalidData)?;
        self.name.truncate(kept);
        (&mut self.source).take((MAX_PATH_BYTES + 1 - kept) as u64).read_until(0, &mut self.name)?;
        if self.name.pop() == Some(0) { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    /// Reads how many bytes to drop from the end of the last name. Two bytes of git's variable-length number suffice.
    fn read_dropped_bytes(&mut self) -> io::Result<usize> {
        let [first] = read_array(&mut self.source)?;
        if first < 0x80 {
            return Ok(first.into());
        }
        match read_array(&mut self.source)? {
            [second @ ..0x80] => Ok(((usize::from(first & 0x7f) + 1) << 7) | usize::from(second)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// Whether the index in `git_folder` has an entry with one of the `names`.
pub(crate) fn has_any(git_folder: &Path, hash_bytes: usize, names: &[Vec<u8>]) -> io::Result<bool> {
    let is_wanted = |entry: &Entry| names.iter().any(|name| name == entry.name);
    let mut index = open(&git_folder.join("index"), hash_bytes)?;
    while let Some(entry) = index.next_entry()? {
        if is_wanted(&entry) {
            return Ok(true);
        }
    }

    // A split index holds only the changes to a shared one.
    let Some(link) = extension(index.into_extensions(), *b"link") else { return Ok(false) };
    let (hash, deleted) = link.split_at_checked(hash_bytes).ok_or(io::ErrorKind::InvalidData)?;
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    let mut shared = open(&git_folder.join(format!("sharedindex.{hash}")), hash_bytes)?;
    let mut position = 0;
    while let Some(entry) = shared.next_entry()? {
        if is_wanted(&entry) && !is_bit_set(deleted, position)? {
            return Ok(true);
        }
        position += 1;
    }
    Ok(false)
}

fn open(path: &Path, hash_bytes: usize) -> io::Result<IndexReader<BufReader<Take<File>>>> {
    IndexReader::new(BufReader::new(open_untrusted(path)?.take(MAX_INDEX_BYTES)), hash_bytes)
}

fn extension(mut extensions: impl Read, wanted: [u8; 4]) -> Option<Vec<u8>> {
    loop {
        let signature: [u8; 4] = read_array(&mut extensions).ok()?;
        let size = read_u32(&mut extensions).ok()?;
        let mut content = (&mut extensions).take(size.into());
        if signature == wanted {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).ok()?;
            return Some(bytes);
        }
        io::copy(&mut content, &mut io::sink()).ok()?;
    }
}

/// Looks into an EWAH bitmap, where each marker word tells of a run of equal words, and then of some literal ones.
fn is_bit_set(mut bitmap: &[u8], position: u64) -> io::Result<bool> {
    if bitmap.is_empty() {
        return Ok(false);
    }
    let _bit_count = read_u32(&mut bitmap)?;
    let word_count = read_u32(&mut bitmap)?;
    let mut words = bitmap.as_chunks::<8>().0.iter().take(word_count as usize).map(|word| u64::from_be_bytes(*word));
    let mut words_before = position / 64;
    while let Some(marker) = words.next() {
        let run_length = (marker >> 1) & 0xffff_ffff;
        if words_before < run_length {
            return Ok(marker & 1 == 1);
        }
        words_before -= run_length;
        for literal in words.by_ref().take((marker >> 33) as usize) {
            if words_before == 0 {
                return Ok((literal >> (position % 64)) & 1 == 1);
            }
            words_before -= 1;
        }
    }
    Ok(false)
}

fn read_array<const LENGTH: usize>(source: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    source.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_u32(source: &mut impl Read) -> io::Result<u32> {
    read_array(source).map(u32::from_be_bytes)
}
