//! Reads the content of the files that have no Bloom filters yet, on threads of low priority.

use std::path::PathBuf;
use std::sync::mpsc;
use std::{io, panic, thread};

use parking_lot::Mutex;

use super::files::{FileId, FileKeys};
use super::ngrams::{Key, KeyExtractor};
use super::stamp::FileStamp;
use super::tree::Tree;
use crate::chunk_reader::{ChunkReader, ReadBuffers, WHOLE_FILE_BYTES};
use crate::work_queue;
use haft_base::{Cancel, is_shortage};
use haft_fs::{EntryKind, FileSystem};
use haft_media::notebook::is_notebook_name;

/// How many files' paths are held in memory at once.
const FILES_PER_ROUND: usize = 4096;
const FILES_PER_JOB: usize = 64;
/// A reading thread sends its keys on once it has read this many bytes.
const BYTES_PER_MESSAGE: u64 = 1 << 19;
/// These limits bound the memory for reading one file. A file past one of them is not indexed.
const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_CHUNK_KEYS: usize = 4 << 20;
/// The keys of a long line are extracted this much at a time, because extracting takes twenty times the text's memory.
const SEGMENT_BYTES: usize = 1 << 19;
/// Segments overlap by more than the text that one key can come from.
const SEGMENT_OVERLAP: usize = 32;

/// This gives about a tenth of an ordinary thread's share. At the lowest priority, a build on a busy machine would
/// never end.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

struct UnreadFile {
    id: FileId,
    version: u32,
    path: PathBuf,
    stamp: Option<FileStamp>,
}

/// What came of reading one file. `keys` is `None` if the file is not to be indexed.
struct ReadResult<'a> {
    file: &'a UnreadFile,
    keys: Option<FileKeys>,
}

/// Reads every unread file of the tree, and stores its keys.
///
/// The reading threads never take the tree's lock. On a busy machine they may get no turn for a long time, and a search
/// must not wait for them. They send the keys to the calling thread, which stores them.
pub fn index_unread_files(tree: &Mutex<Option<Tree>>, fs: &dyn FileSystem, max_bytes: usize, cancel: &Cancel) {
    let unread_ids: Vec<_> = match &*tree.lock() {
        Some(tree) => tree.files.unread().collect(),
        None => return,
    };
    for round in unread_ids.chunks(FILES_PER_ROUND) {
        if cancel.is_cancelled() {
            return;
        }
        let files: Vec<_> = match &*tree.lock() {
            Some(tree) => round.iter().filter_map(|id| unread_file(tree, *id)).collect(),
            None => return,
        };
        let (sender, receiver) = mpsc::sync_channel(8);
        let files = files.as_slice();
        thread::scope(|scope| {
            scope.spawn(move || in_background(move || read_in_parallel(fs, files, &sender, cancel)));
            for results in receiver {
                let mut guard = tree.lock();
                let Some(tree) = guard.as_mut() else { continue };
                for ReadResult { file, keys } in results {
                    tree.files.store_keys(file.id, file.version, keys, max_bytes);
                }
            }
        });
    }
}

fn read_in_parallel<'a>(
    fs: &dyn FileSystem,
    files: &'a [UnreadFile],
    sender: &mpsc::SyncSender<Vec<ReadResult<'a>>>,
    cancel: &Cancel,
) {
    let send = |results: Vec<ReadResult<'a>>| {
        if sender.send(results).is_err() {
            tracing::debug!("keys are discarded, because the index's thread has stopped");
        }
    };
    let read_batch = |(buffers, extractor): &mut (ReadBuffers, KeyExtractor), batch: &'a [UnreadFile]| {
        let mut results = Vec::new();
        let mut bytes = 0;
        for file in batch {
            match read_keys(fs, file, buffers, extractor, cancel) {
                Ok(keys) => results.push(ReadResult { file, keys }),
                Err(error) if is_shortage(&error) => {
                    tracing::debug!(path = ?file.path, %error, "the index will try a file again later");
                }
                Err(error) => {
                    tracing::debug!(path = ?file.path, %error, "a file is not indexed, because it cannot be read");
                    results.push(ReadResult { file, keys: None });
                }
            }
            bytes += file.stamp.map_or(0, |stamp| stamp.size);
            if bytes >= BYTES_PER_MESSAGE {
                send(std::mem::take(&mut results));
                bytes = 0;
            }
        }
        send(results);
        Vec::<&[UnreadFile]>::new()
    };
    work_queue::run(files.chunks(FILES_PER_JOB).collect(), &Default::default, &read_batch);
}

/// Runs `work` on a thread of low priority, which the threads that it starts inherit.
pub fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let lowered = || {
        // Only on Linux does a priority belong to one thread.
        #[cfg(target_os = "linux")]
        if let Err(error) = rustix::process::setpriority_process(None, NICENESS) {
            tracing::debug!(%error, "the index is built at normal priority");
        }
        work()
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().name("haft-index".into()).stack_size(8 << 20).spawn_scoped(scope, lowered);
        thread.expect("the system refused to start a thread").join().unwrap_or_else(|why| panic::resume_unwind(why))
    })
}

fn unread_file(tree: &Tree, id: FileId) -> Option<UnreadFile> {
    let file = tree.files.get_unread(id)?;
    Some(UnreadFile { id, version: file.version, path: tree.path_of(id), stamp: file.stamp })
}

/// `None` if the file is not to be indexed, for example because it has changed again or is too large.
fn read_keys(
    fs: &dyn FileSystem,
    unread: &UnreadFile,
    buffers: &mut ReadBuffers,
    extractor: &mut KeyExtractor,
    cancel: &Cancel,
) -> io::Result<Option<FileKeys>> {
    if cancel.is_cancelled() {
        return Ok(None);
    }
    let file = fs.open(&unread.path)?;
    let metadata = file.metadata()?;
    if metadata.kind != EntryKind::File || FileStamp::of(&metadata) != unread.stamp {
        return Ok(None);
    }
    // Whether so large a notebook is searched as cells or as JSON depends on each workspace's limits.
    if is_notebook_name(&unread.path) && metadata.size > WHOLE_FILE_BYTES as u64 {
        return Ok(None);
    }
    let is_recent = metadata.is_recent();
    let mut reader = ChunkReader::new(&unread.path, &*file, buffers, MAX_LINE_BYTES, cancel);
    reader.expected_size = Some(metadata.size);
    let mut chunks = Vec::new();
    while reader.advance()? {
        if metadata.size > MAX_FILE_BYTES || reader.span.end > metadata.size {
            return Ok(None);
        }
        let Some(keys) = keys_of(reader.text(), extractor) else { return Ok(None) };
        chunks.push((reader.span.start as u32, keys));
    }
    // A file whose length differs from its size is generated on each read, like those in /sys.
    let is_whole = reader.is_binary || reader.span.end == metadata.size;
    if !is_whole || cancel.is_cancelled() {
        return Ok(None);
    }
    Ok(Some(FileKeys { chunks, is_verbatim: reader.is_verbatim, is_recent }))
}

/// The keys of one chunk, or `None` if there are too many.
fn keys_of(chunk: &[u8], extractor: &mut KeyExtractor) -> Option<Vec<Key>> {
    if chunk.len() <= SEGMENT_BYTES {
        return Some(extractor.keys(chunk));
    }
    let mut keys = Vec::new();
    for start in (0..chunk.len()).step_by(SEGMENT_BYTES) {
        keys.extend(extractor.keys(&chunk[start..chunk.len().min(start + SEGMENT_BYTES + SEGMENT_OVERLAP)]));
        if keys.len() > MAX_CHUNK_KEYS {
            return None;
        }
    }
    keys.sort_unstable();
    keys.dedup();
    Some(keys)
}
