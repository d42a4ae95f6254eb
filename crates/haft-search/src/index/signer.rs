//! Reads the files that the tree has no signatures for, at low priority.

use std::path::PathBuf;
use std::sync::mpsc;
use std::{io, panic, thread};

use parking_lot::Mutex;

use super::files::{FileId, Reading};
use super::grams::{Extractor, Key};
use super::stamp::Stamp;
use super::tree::Tree;
use crate::pieces::{Buffers, Pieces, WHOLE_FILE_BYTES};
use crate::shortage::optional;
use crate::work_queue;
use haft_base::Cancel;
use haft_fs::{FileSystem, Kind};
use haft_media::notebook::is_notebook_name;

/// Files whose paths are held at once.
const ROUND: usize = 4096;
const BATCH: usize = 64;
/// Readings are handed over once they come from this many bytes.
const HANDFUL_BYTES: u64 = 1 << 19;
/// These bound the memory that one reading takes. Files past them are scanned.
const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_PIECE_KEYS: usize = 4 << 20;
/// The keys of a long line are found this much at a time, which takes twenty times the memory.
const STRETCH_BYTES: usize = 1 << 19;
/// More than the text that one key can come from.
const STRETCH_OVERLAP: usize = 32;

/// About a tenth of an ordinary thread's share. With the least, a build on a busy machine would never end.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

struct Task {
    id: FileId,
    version: u32,
    path: PathBuf,
    stamp: Option<Stamp>,
}

/// The readers never take the tree's lock: a search must not wait for a thread that gets no turn on a busy machine.
pub fn sign_unread(tree: &Mutex<Option<Tree>>, fs: &dyn FileSystem, max_bytes: usize, cancel: &Cancel) {
    let unread: Vec<_> = tree.lock().iter().flat_map(|tree| tree.files.unread()).collect();
    for round in unread.chunks(ROUND).take_while(|_| !cancel.is_cancelled()) {
        let tasks: Vec<_> = tree.lock().iter().flat_map(|tree| round.iter().filter_map(|id| task(tree, *id))).collect();
        let (sender, readings) = mpsc::sync_channel(8);
        let work = move |(buffers, extractor): &mut (Buffers, Extractor), batch| {
            let (mut handful, mut bytes): (Vec<(&Task, _)>, _) = (Vec::new(), 0);
            for task in batch {
                // After a shortage the file stays unread, and is tried again.
                if let Ok(reading) = optional(read(fs, task, buffers, extractor, cancel)) {
                    handful.push((task, reading.flatten()));
                }
                bytes += task.stamp.map_or(0, |stamp| stamp.size);
                if bytes >= HANDFUL_BYTES {
                    (_, bytes) = (sender.send(std::mem::take(&mut handful)), 0);
                }
            }
            let _ = sender.send(handful);
            Vec::<&[Task]>::new()
        };
        let batches = tasks.chunks(BATCH).collect();
        thread::scope(|scope| {
            scope.spawn(move || in_background(|| drop(work_queue::run(batches, &Default::default, &work))));
            for handful in readings {
                let mut tree = tree.lock();
                for (task, reading) in handful {
                    tree.iter_mut()
                        .zip([reading])
                        .for_each(|(tree, reading)| tree.files.sign(task.id, task.version, reading, max_bytes));
                }
            }
        });
    }
}

/// Runs `work` on a thread of low priority, which the threads that it starts inherit.
pub fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let lowered = || {
        // Only on Linux does a priority belong to one thread.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(None, NICENESS);
        work()
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().name("haft-index".into()).stack_size(8 << 20).spawn_scoped(scope, lowered);
        thread.expect("the system refused to start a thread").join().unwrap_or_else(|why| panic::resume_unwind(why))
    })
}

fn task(tree: &Tree, id: FileId) -> Option<Task> {
    let file = tree.files.get_unread(id)?;
    Some(Task { id, version: file.version, path: tree.path_of(id), stamp: file.stamp })
}

fn read(
    fs: &dyn FileSystem,
    task: &Task,
    buffers: &mut Buffers,
    extractor: &mut Extractor,
    cancel: &Cancel,
) -> io::Result<Option<Reading>> {
    if cancel.is_cancelled() {
        return Ok(None);
    }
    let file = fs.open(&task.path)?;
    let metadata = file.metadata()?;
    if metadata.kind != Kind::File || Stamp::of(&metadata) != task.stamp {
        return Ok(None);
    }
    // Whether so large a notebook is searched as cells or as JSON depends on each workspace's limits.
    if is_notebook_name(&task.path) && metadata.size > WHOLE_FILE_BYTES as u64 {
        return Ok(None);
    }
    let is_recent = metadata.is_recent();
    let mut text = Pieces::new(&task.path, &*file, buffers, MAX_LINE_BYTES, cancel);
    text.expected_size = Some(metadata.size);
    let mut pieces = Vec::new();
    while text.advance()? {
        if metadata.size > MAX_FILE_BYTES || text.span.end > metadata.size {
            return Ok(None);
        }
        let Some(keys) = keys_of(text.text(), extractor) else { return Ok(None) };
        pieces.push((text.span.start as u32, keys));
    }
    // A file that is not as long as it says is made up on each read, like those in /sys.
    let is_whole = text.is_binary || text.span.end == metadata.size;
    Ok((is_whole && !cancel.is_cancelled()).then_some(Reading { pieces, is_verbatim: text.is_verbatim, is_recent }))
}

/// `None` if there are too many.
fn keys_of(piece: &[u8], extractor: &mut Extractor) -> Option<Vec<Key>> {
    if piece.len() <= STRETCH_BYTES {
        return Some(extractor.keys(piece));
    }
    let mut keys = Vec::new();
    for start in (0..piece.len()).step_by(STRETCH_BYTES) {
        keys.extend(extractor.keys(&piece[start..piece.len().min(start + STRETCH_BYTES + STRETCH_OVERLAP)]));
        if keys.len() > MAX_PIECE_KEYS {
            return None;
        }
    }
    keys.sort_unstable();
    keys.dedup();
    Some(keys)
}
