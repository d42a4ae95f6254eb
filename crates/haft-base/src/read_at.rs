use std::fs::File;
use std::io::{self, Read};

/// Bytes that can be read at any offset.
pub trait ReadAt {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// `length` bytes from `offset`; fewer only at the end.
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
            let rest = Reader { source: self, offset: bytes.len() as u64 };
            rest.take(limit as u64 - size).read_to_end(&mut bytes)?;
        }
        Ok((bytes.len() <= limit).then_some(bytes))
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
struct Reader<'a, Source: ?Sized> {
    source: &'a Source,
    offset: u64,
}

impl<Source: ReadAt + ?Sized> Read for Reader<'_, Source> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
