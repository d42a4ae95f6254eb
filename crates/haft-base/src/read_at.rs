//! Reading at an offset, from a file or from bytes in memory.

use std::fs::File;
use std::io::{self, Read};

/// Bytes that can be read at any offset.
pub trait ReadAt {
    /// Reads some bytes from `offset` and returns their number, which is 0 only at the end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Reads `length` bytes from `offset`. It returns fewer only at the end.
    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let mut filled = 0;
        while filled < length {
            match self.read_at(&mut bytes[filled..], offset + filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// All the bytes, or `None` if there are more than `limit`. `size` is a hint: files grow, and `/proc` reports 0.
    fn read_all(&self, size: u64, limit: usize) -> io::Result<Option<Vec<u8>>> {
        if size > limit as u64 {
            return Ok(None);
        }
        let mut bytes = self.read_range(0, size as usize + 1)?;
        if bytes.len() as u64 > size {
            let rest = SequentialReader { source: self, offset: bytes.len() as u64 };
            rest.take(limit as u64 - size).read_to_end(&mut bytes)?;
        }
        if bytes.len() > limit {
            return Ok(None);
        }
        Ok(Some(bytes))
    }
}

impl ReadAt for &[u8] {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

impl ReadAt for File {
    #[cfg(unix)]
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        loop {
            match std::os::unix::fs::FileExt::read_at(self, buffer, offset) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }

    #[cfg(windows)]
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_read(self, buffer, offset)
    }
}

/// Reads a [`ReadAt`] in order.
struct SequentialReader<'a, Source: ?Sized> {
    source: &'a Source,
    offset: u64,
}

impl<Source: ReadAt + ?Sized> Read for SequentialReader<'_, Source> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
