//! The files of an AI SDK sandbox.
//!
//! Such a sandbox can only run a command, and read or write a whole file. All else is done by scripts that work with
//! GNU's tools, BusyBox and just-bash. Each script serves many paths, to save round trips.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::host_client::{decode_base64, encode_base64};
use super::{HostClient, ListedEntry, SharedBytes, Stat, Store, StoreError, StoreProperties, StoreResult};
use crate::EntryKind;
use crate::spelling::shown;
use haft_base::ErrorCode;
use haft_base::text::clip;

/// A script holds each path up to five times, and Linux takes 128 KiB in one argument.
const MAX_NAME_BYTES_IN_SCRIPT: usize = 16_000;
/// A larger file is worth a request of its own.
const MAX_BUNDLED_BYTES: u64 = 256_000;
const MAX_REMEMBERED_FOLDERS: usize = 1024;

/// What is remembered about one AI SDK sandbox between calls.
pub struct SdkSandbox {
    /// Tells this sandbox's files from those of every other store.
    pub id: u64,
    info: OnceLock<SandboxInfo>,
    /// The working folder to use for each `cwd` that the program has asked for.
    folders: Mutex<HashMap<PathBuf, PathBuf>>,
}

/// What the first call learns about a sandbox's folders and programs.
#[derive(Clone)]
struct SandboxInfo {
    start_folder: PathBuf,
    home: Option<PathBuf>,
    has_find_printf: bool,
    /// Whether `find` knows links. That of just-bash does not.
    has_find_links: bool,
}

/// The sandbox's files, for one call.
struct SandboxStore {
    id: u64,
    info: SandboxInfo,
    shell: Shell,
}

/// Runs scripts in the sandbox.
struct Shell {
    client: Arc<HostClient>,
    /// Ends a record in a script's output. It is random, so no name holds it, and unlike a NUL it survives any
    /// transport.
    record_end: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommandOutput {
    exit_code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// The text as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The path as one word of a script. Paths are absolute, so none is taken for an option.
fn quoted_path(path: &Path) -> String {
    shell_word(&shown(path))
}

impl SdkSandbox {
    /// Sends nothing to the sandbox yet.
    pub fn new(id: u64) -> Self {
        Self { id, info: OnceLock::new(), folders: Mutex::default() }
    }

    /// Returns the store for one call, and its working folder: `wanted` if the sandbox has that folder, or else the one
    /// in which its commands start.
    pub fn open(&self, client: Arc<HostClient>, wanted: Option<&Path>) -> StoreResult<(Arc<dyn Store>, PathBuf)> {
        let shell = Shell { client, record_end: format!("/{:012x}", fastrand::u64(..) >> 16) };
        let info = match self.info.get() {
            Some(info) => info,
            None => shell.probe().map(|info| self.info.get_or_init(|| info))?,
        };
        let cwd = match wanted {
            Some(wanted) => self.working_folder(&shell, wanted, &info.start_folder)?,
            None => info.start_folder.clone(),
        };
        Ok((Arc::new(SandboxStore { id: self.id, info: info.clone(), shell }), cwd))
    }

    fn working_folder(&self, shell: &Shell, wanted: &Path, start_folder: &Path) -> StoreResult<PathBuf> {
        if let Some(known) = self.folders.lock().get(wanted) {
            return Ok(known.clone());
        }
        let script = format!("[ -d {} ] && echo {}", quoted_path(wanted), shell.record_end);
        let exists = !shell.run_for_records(&[script]).remove(0)?.is_empty();
        if !exists {
            tracing::debug!(?wanted, ?start_folder, "the sandbox has no such folder, so its own is used");
        }
        let cwd = if exists { wanted } else { start_folder };
        let mut folders = self.folders.lock();
        if folders.len() == MAX_REMEMBERED_FOLDERS {
            folders.clear();
        }
        Ok(folders.entry(wanted.into()).or_insert_with(|| cwd.into()).clone())
    }
}

impl Shell {
    fn probe(&self) -> StoreResult<SandboxInfo> {
        let end = &self.record_end;
        let script = format!(
            "pwd -P; echo {end}; echo \"$HOME\"; echo {end}; find / -maxdepth 0 -printf %T@; echo {end}; \
             find / -maxdepth 0 -exec stat -c %Y {{}} +; echo {end}; find / -maxdepth 0 -type l; echo $?{end}"
        );
        let records = self.run_for_records(&[script]).remove(0)?;
        let folder =
            |index: usize| Some(PathBuf::from(records.get(index)?.strip_suffix('\n')?)).filter(|path| path.has_root());
        let start_folder = folder(0)
            .ok_or_else(|| StoreError::with_message(ErrorKind::Other, "the sandbox has no working folder".into()))?;
        let gives_time = |index: usize| records.get(index).is_some_and(|time| time.trim().parse::<f64>().is_ok());
        let has_find_printf = gives_time(2);
        if !has_find_printf && !gives_time(3) {
            let cause = "it has no find and stat programs like GNU's or BusyBox's";
            return Err(StoreError::new(ErrorKind::Unsupported, ErrorCode::Unavailable, cause));
        }
        let has_find_links = records.get(4).is_some_and(|status| status == "0");
        Ok(SandboxInfo { start_folder, home: folder(1), has_find_printf, has_find_links })
    }

    /// Runs the scripts, and returns the records that each printed. Output that was cut off is an error.
    fn run_for_records(&self, scripts: &[String]) -> Vec<StoreResult<Vec<String>>> {
        let (separator, last) = (format!("{}\n", self.record_end), format!("{}.", self.record_end));
        let args: Vec<_> = scripts.iter().map(|script| json!([format!("{script}\necho {last}")])).collect();
        let split = |output: CommandOutput| {
            let complete = output.stdout.trim_end().strip_suffix(&last).ok_or_else(|| command_error(&output))?;
            Ok(complete.split_terminator(&separator).map(String::from).collect())
        };
        self.client.request_each("sandbox.run", &args).into_iter().map(|output| split(output?)).collect()
    }

    fn run_change(&self, script: &str) -> StoreResult<()> {
        let output: CommandOutput = self.client.request_change("sandbox.run", json!([script]))?;
        if output.exit_code == Some(0) { Ok(()) } else { Err(command_error(&output)) }
    }
}

fn command_error(output: &CommandOutput) -> StoreError {
    let kinds = [
        ("File exists", ErrorKind::AlreadyExists),
        ("Permission denied", ErrorKind::PermissionDenied),
        ("Read-only file system", ErrorKind::ReadOnlyFilesystem),
        ("No space left", ErrorKind::StorageFull),
    ];
    let last_line = output.stderr.trim().lines().last().unwrap_or("its output was cut off");
    let kind =
        kinds.into_iter().find(|(words, _)| last_line.contains(words)).map_or(ErrorKind::Other, |(_, kind)| kind);
    StoreError::with_message(
        kind,
        format!("a command in the sandbox failed: {}", clip(last_line, 500).trim_end_matches('.')),
    )
}

/// Splits `items` into batches whose paths fit in one script.
fn batches<T>(items: &[T], path: impl Fn(&T) -> &Path) -> Vec<&[T]> {
    let mut bytes = 0;
    let fits = |last: &T, _: &T| {
        bytes += quoted_path(path(last)).len() + 8;
        if bytes < MAX_NAME_BYTES_IN_SCRIPT {
            return true;
        }
        bytes = 0;
        false
    };
    items.chunk_by(fits).collect()
}

/// What a script found at each path. `None` stands for a folder that cannot be listed.
type StatsByPath = HashMap<PathBuf, Option<Stat>>;

impl SandboxStore {
    /// A script that describes `paths`, and with a `depth` of 1 their entries.
    fn describe_script(&self, paths: &[PathBuf], depth: usize) -> String {
        let end = &self.shell.record_end;
        let roots = paths.iter().map(|path| quoted_path(path)).collect::<Vec<_>>().join(" ");
        let find = |(letter, test): (char, &str)| {
            let action = if self.info.has_find_printf {
                format!("-printf '{letter} %s %T@ %m %U:%G %n %p{end}\\n'")
            } else {
                format!("-exec stat -c '{letter} %s %Y %a %u:%g %h %n{end}' {{}} +")
            };
            format!("find {roots} -maxdepth {depth} {test} {action}\n")
        };
        let mut script = [('d', "-type d"), ('f', "-type f"), ('s', "! -type d ! -type f")].map(find).concat();
        // These records come last, and so win over what `find` took a link for.
        let links = format!(
            "do if [ -L \"$p\" ]; then printf 'l 0 0 777 - 1 %s{end}\\n' \"$p\"; readlink \"$p\"; echo {end}; fi; done"
        );
        let entries = r#""${d%/}"/* "${d%/}"/.*"#;
        // just-bash runs only 10,000 commands in a script, so the script skips folders that hold no link.
        let skip = if self.info.has_find_links {
            String::new()
        } else {
            format!("[ -n \"$(readlink {entries})\" ] || continue; ")
        };
        script += &match depth {
            0 => format!("for p in {roots}; {links}"),
            _ => format!(
                "for d in {roots}; do [ -r \"$d\" ] || printf 'x 0 0 0 - 1 %s{end}\\n' \"$d\"; \
                 {skip}for p in {entries}; {links}; done"
            ),
        };
        script
    }

    /// Gives `answer` each batch of paths with what was found for it.
    fn describe<T>(
        &self,
        paths: &[PathBuf],
        depth: usize,
        answer: impl Fn(&[PathBuf], StatsByPath) -> Vec<StoreResult<T>>,
    ) -> Vec<StoreResult<T>> {
        let batches = batches(paths, |path| path);
        let scripts: Vec<_> = batches.iter().map(|batch| self.describe_script(batch, depth)).collect();
        let answers =
            |(batch, records): (&[PathBuf], StoreResult<Vec<String>>)| match records.and_then(parse_stat_records) {
                Ok(stats) => answer(batch, stats),
                Err(error) => batch.iter().map(|_| Err(error.clone())).collect(),
            };
        batches.into_iter().zip(self.shell.run_for_records(&scripts)).flat_map(answers).collect()
    }

    /// Reads small files through a few scripts. A file that did not arrive whole is left out, for the caller to
    /// request.
    fn read_bundled(&self, files: &[(PathBuf, u64)]) -> HashMap<PathBuf, SharedBytes> {
        let small: Vec<_> = files.iter().filter(|(_, size)| files.len() > 1 && *size <= MAX_BUNDLED_BYTES).collect();
        let batches = batches(&small, |(path, _)| path);
        let script = |batch: &&[&(PathBuf, u64)]| {
            let words: Vec<_> = batch.iter().map(|(path, _)| quoted_path(path)).collect();
            format!("for p in {}; do base64 \"$p\" || echo !; echo {}; done", words.join(" "), self.shell.record_end)
        };
        let records = self.shell.run_for_records(&batches.iter().map(script).collect::<Vec<_>>());
        let pairs =
            batches.into_iter().zip(records).flat_map(|(batch, records)| batch.iter().zip(records.unwrap_or_default()));
        let complete = |((path, size), text): (&&(PathBuf, u64), String)| {
            let bytes = decode_base64(Some(text.split_whitespace().collect())).ok()?;
            (bytes.len() as u64 == *size).then(|| (path.clone(), bytes))
        };
        pairs.filter_map(complete).collect()
    }
}

fn parse_stat_records(records: Vec<String>) -> StoreResult<StatsByPath> {
    let (mut records, mut stats) = (records.into_iter(), StatsByPath::new());
    while let Some(record) = records.next() {
        let mut entry = || {
            let [letter, size, time, mode, owner, links, path] = record.splitn(7, ' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let (kind, target) = match letter {
                "d" => (EntryKind::Folder, None),
                "f" => (EntryKind::File, None),
                "l" => (EntryKind::Link, Some(records.next()?.strip_suffix('\n')?.into())),
                "s" => (EntryKind::Special, None),
                _ => return (letter == "x").then(|| (path.into(), None)),
            };
            let (size, mode) = (size.parse().ok()?, u32::from_str_radix(mode, 8).ok()? & 0o7777);
            let (owner, hard_links) = (owner.into(), links.parse().unwrap_or(1));
            let modified = (time.parse::<f64>().ok()? * 1e9) as i128;
            Some((path.into(), Some(Stat { kind, size, modified, mode, version: None, target, owner, hard_links })))
        };
        let unreadable = || format!("the sandbox described a file as {:?}", clip(&record, 200));
        let (path, stat) = entry().ok_or_else(|| StoreError::with_message(ErrorKind::InvalidData, unreadable()))?;
        // The script also reports a missing folder as one that cannot be listed. Ignore that record.
        if stat.is_some() || stats.contains_key(&path) {
            stats.insert(path, stat);
        }
    }
    Ok(stats)
}

impl Store for SandboxStore {
    fn stat(&self, paths: &[PathBuf]) -> Vec<StoreResult<Stat>> {
        self.describe(paths, 0, |batch, stats| {
            batch.iter().map(|path| stats.get(path).cloned().flatten().ok_or(ErrorKind::NotFound.into())).collect()
        })
    }

    fn list(&self, folders: &[PathBuf]) -> Vec<StoreResult<Vec<ListedEntry>>> {
        self.describe(folders, 1, |batch, stats| {
            let mut entries_by_folder: HashMap<&Path, Vec<ListedEntry>> = HashMap::new();
            for (path, stat) in &stats {
                let Some((folder, name)) = path.parent().zip(path.file_name()) else { continue };
                let kind = Some(stat.as_ref().map_or(EntryKind::Folder, |stat| stat.kind));
                entries_by_folder.entry(folder).or_default().push(ListedEntry {
                    name: name.into(),
                    kind,
                    stat: stat.clone(),
                });
            }
            let listing = |folder: &PathBuf| match stats.get(folder).ok_or(ErrorKind::NotFound)? {
                Some(Stat { kind: EntryKind::Folder, .. }) => {
                    Ok(entries_by_folder.remove(&**folder).unwrap_or_default())
                }
                Some(_) => Err(ErrorKind::NotADirectory.into()),
                None => Err(ErrorKind::PermissionDenied.into()),
            };
            batch.iter().map(listing).collect()
        })
    }

    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<StoreResult<SharedBytes>> {
        let bundled = self.read_bundled(files);
        let rest = files.iter().filter(|(path, _)| !bundled.contains_key(path));
        let args: Vec<_> = rest.map(|(path, _)| json!([shown(path)])).collect();
        let mut answers = self.shell.client.request_each("sandbox.readBinaryFile", &args).into_iter();
        let bytes = |(path, _): &(PathBuf, u64)| match bundled.get(path) {
            Some(bytes) => Ok(bytes.clone()),
            None => decode_base64(answers.next().ok_or(ErrorKind::InvalidData)??),
        };
        files.iter().map(bytes).collect()
    }

    fn write(&self, path: &Path, bytes: &SharedBytes, mode: Option<u32>) -> StoreResult<()> {
        self.shell
            .client
            .request_change::<()>("sandbox.writeBinaryFile", json!([shown(path), encode_base64(bytes)]))?;
        mode.map_or(Ok(()), |mode| self.shell.run_change(&format!("chmod {mode:03o} {}", quoted_path(path))))
    }

    fn create_folder(&self, path: &Path) -> StoreResult<()> {
        self.shell.run_change(&format!("mkdir {}", quoted_path(path)))
    }

    fn remove(&self, path: &Path, kind: EntryKind) -> StoreResult<()> {
        self.shell.run_change(&format!(
            "{} {}",
            if kind == EntryKind::Folder { "rmdir" } else { "rm -f" },
            quoted_path(path)
        ))
    }

    fn rename(&self, from: &Path, to: &Path) -> StoreResult<()> {
        // If `to` is a folder, or a link to one, `mv` would move the file into it.
        self.shell.run_change(&format!("[ ! -d {1} ] && mv -f {0} {1}", quoted_path(from), quoted_path(to)))
    }

    fn create_link(&self, path: &Path, target: &Path) -> StoreResult<()> {
        self.shell.run_change(&format!("ln -s -- {} {}", quoted_path(target), quoted_path(path)))
    }

    fn properties(&self) -> StoreProperties {
        StoreProperties {
            id: self.id,
            writes_by_rename: true,
            has_links: true,
            is_remote: true,
            home: self.info.home.clone(),
        }
    }
}
