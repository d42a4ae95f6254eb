//! The files of an AI SDK sandbox.
//!
//! All that every such sandbox offers is to run a command, and to read or write a whole file. The rest is done by
//! scripts that GNU's tools, BusyBox and just-bash agree on, each of which serves many paths.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::line::{decoded, encoded};
use super::{Bytes, Fault, Line, Listed, Outcome, Stat, Store, Traits};
use crate::Kind;
use crate::spelling::shown;
use haft_base::ErrorCode;
use haft_base::text::clip;

/// A script holds each path up to five times, and Linux takes 128 KiB in one argument.
const MAX_NAME_BYTES_IN_SCRIPT: usize = 16_000;
/// A larger file is worth a request of its own.
const MAX_BUNDLED_BYTES: u64 = 256_000;
const MAX_REMEMBERED_FOLDERS: usize = 1024;

/// What lasts between calls.
pub struct Sandbox {
    pub id: u64,
    survey: OnceLock<Survey>,
    /// The working folder that stands for each of the program's.
    folders: Mutex<HashMap<PathBuf, PathBuf>>,
}

#[derive(Clone)]
struct Survey {
    start: PathBuf,
    home: Option<PathBuf>,
    has_find_printf: bool,
    /// Whether `find` knows links. That of just-bash does not.
    has_find_links: bool,
}

struct SandboxStore {
    id: u64,
    survey: Survey,
    shell: Shell,
}

struct Shell {
    line: Arc<Line>,
    /// Ends a record. No name holds it, and unlike a NUL it survives any transport.
    mark: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ran {
    exit_code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// The text as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Paths are absolute, so none is taken for an option.
fn word(path: &Path) -> String {
    shell_word(&shown(path))
}

impl Sandbox {
    pub fn new(id: u64) -> Self {
        Self { id, survey: OnceLock::new(), folders: Mutex::default() }
    }

    /// Gives the working folder too: `wanted` if the sandbox has it, or else the one that its commands start in.
    pub fn open(&self, line: Arc<Line>, wanted: Option<&Path>) -> Outcome<(Arc<dyn Store>, PathBuf)> {
        let shell = Shell { line, mark: format!("/{:012x}", fastrand::u64(..) >> 16) };
        let survey = match self.survey.get() {
            Some(survey) => survey,
            None => shell.survey().map(|survey| self.survey.get_or_init(|| survey))?,
        };
        let known = wanted.map_or(Some(survey.start.clone()), |wanted| self.folders.lock().get(wanted).cloned());
        let cwd = match (known, wanted) {
            (None, Some(wanted)) => {
                let is_there = shell.records(&[format!("[ -d {} ] && echo {}", word(wanted), shell.mark)]).remove(0)?;
                let mut folders = self.folders.lock();
                if folders.len() == MAX_REMEMBERED_FOLDERS {
                    folders.clear();
                }
                folders
                    .entry(wanted.into())
                    .or_insert(if is_there.is_empty() { &survey.start } else { wanted }.into())
                    .clone()
            }
            (known, _) => known.unwrap_or_default(),
        };
        Ok((Arc::new(SandboxStore { id: self.id, survey: survey.clone(), shell }), cwd))
    }
}

impl Shell {
    fn survey(&self) -> Outcome<Survey> {
        let mark = &self.mark;
        let script = format!(
            "pwd -P; echo {mark}; echo \"$HOME\"; echo {mark}; find / -maxdepth 0 -printf %T@; echo {mark}; \
             find / -maxdepth 0 -exec stat -c %Y {{}} +; echo {mark}; find / -maxdepth 0 -type l; echo $?{mark}"
        );
        let records = self.records(&[script]).remove(0)?;
        let folder =
            |index: usize| Some(PathBuf::from(records.get(index)?.strip_suffix('\n')?)).filter(|path| path.has_root());
        let start =
            folder(0).ok_or_else(|| Fault::saying(ErrorKind::Other, "the sandbox has no working folder".into()))?;
        let gives_time = |index: usize| records.get(index).is_some_and(|time| time.trim().parse::<f64>().is_ok());
        let has_find_printf = gives_time(2);
        if !has_find_printf && !gives_time(3) {
            let cause = "it has no find and stat programs like GNU's or BusyBox's";
            return Err(Fault::new(ErrorKind::Unsupported, ErrorCode::Unavailable, cause));
        }
        let has_find_links = records.get(4).is_some_and(|status| status == "0");
        Ok(Survey { start, home: folder(1), has_find_printf, has_find_links })
    }

    /// What each script printed before each of its marks. Output that was cut off is an error.
    fn records(&self, scripts: &[String]) -> Vec<Outcome<Vec<String>>> {
        let (separator, last) = (format!("{}\n", self.mark), format!("{}.", self.mark));
        let args: Vec<_> = scripts.iter().map(|script| json!([format!("{script}\necho {last}")])).collect();
        let split = |ran: Ran| {
            let whole = ran.stdout.trim_end().strip_suffix(&last).ok_or_else(|| failure(&ran))?;
            Ok(whole.split_terminator(&separator).map(String::from).collect())
        };
        self.line.ask_each("sandbox.run", &args).into_iter().map(|ran| split(ran?)).collect()
    }

    fn change(&self, script: &str) -> Outcome<()> {
        let ran: Ran = self.line.change("sandbox.run", json!([script]))?;
        if ran.exit_code == Some(0) { Ok(()) } else { Err(failure(&ran)) }
    }
}

fn failure(ran: &Ran) -> Fault {
    let kinds = [
        ("File exists", ErrorKind::AlreadyExists),
        ("Permission denied", ErrorKind::PermissionDenied),
        ("Read-only file system", ErrorKind::ReadOnlyFilesystem),
        ("No space left", ErrorKind::StorageFull),
    ];
    let said = ran.stderr.trim().lines().last().unwrap_or("its output was cut off");
    let kind = kinds.into_iter().find(|(words, _)| said.contains(words)).map_or(ErrorKind::Other, |(_, kind)| kind);
    Fault::saying(kind, format!("a command in the sandbox failed: {}", clip(said, 500).trim_end_matches('.')))
}

/// As many at a time as fit in a script.
fn batches<T>(items: &[T], path: impl Fn(&T) -> &Path) -> Vec<&[T]> {
    let mut bytes = 0;
    let fits = |last: &T, _: &T| {
        bytes += word(path(last)).len() + 8;
        bytes = if bytes < MAX_NAME_BYTES_IN_SCRIPT { bytes } else { 0 };
        bytes > 0
    };
    items.chunk_by(fits).collect()
}

/// By path. `None` stands for a folder that cannot be listed.
type Found = HashMap<PathBuf, Option<Stat>>;

impl SandboxStore {
    /// A script that describes `paths`, and with a `depth` of 1 their entries.
    fn describing(&self, paths: &[PathBuf], depth: usize) -> String {
        let (mark, words) = (&self.shell.mark, paths.iter().map(|path| word(path)).collect::<Vec<_>>());
        let roots = words.join(" ");
        let find = |(letter, test): (char, &str)| match self.survey.has_find_printf {
            true => {
                format!("find {roots} -maxdepth {depth} {test} -printf '{letter} %s %T@ %m %U:%G %n %p{mark}\\n'\n")
            }
            false => {
                format!(
                    "find {roots} -maxdepth {depth} {test} -exec stat -c '{letter} %s %Y %a %u:%g %h %n{mark}' {{}} +\n"
                )
            }
        };
        let mut script = [('d', "-type d"), ('f', "-type f"), ('s', "! -type d ! -type f")].map(find).concat();
        // These records come last, and so win over what `find` took a link for.
        let links = format!(
            "do if [ -L \"$p\" ]; then printf 'l 0 0 777 - 1 %s{mark}\\n' \"$p\"; readlink \"$p\"; echo {mark}; fi; done"
        );
        let entries = r#""${d%/}"/* "${d%/}"/.*"#;
        // just-bash runs only 10,000 commands in a script, so it must pass over folders with no link.
        let skip = match self.survey.has_find_links {
            true => String::new(),
            false => format!("[ -n \"$(readlink {entries})\" ] || continue; "),
        };
        script += &match depth {
            0 => format!("for p in {roots}; {links}"),
            _ => format!(
                "for d in {roots}; do [ -r \"$d\" ] || printf 'x 0 0 0 - 1 %s{mark}\\n' \"$d\"; \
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
        answer: impl Fn(&[PathBuf], Found) -> Vec<Outcome<T>>,
    ) -> Vec<Outcome<T>> {
        let batches = batches(paths, |path| path);
        let scripts: Vec<_> = batches.iter().map(|batch| self.describing(batch, depth)).collect();
        let answers = |(batch, records): (&[PathBuf], Outcome<Vec<String>>)| match records.and_then(parse) {
            Ok(found) => answer(batch, found),
            Err(fault) => batch.iter().map(|_| Err(fault.clone())).collect(),
        };
        batches.into_iter().zip(self.shell.records(&scripts)).flat_map(answers).collect()
    }

    /// Those of the small files that came through whole.
    fn read_bundled(&self, files: &[(PathBuf, u64)]) -> HashMap<PathBuf, Bytes> {
        let small: Vec<_> = files.iter().filter(|(_, size)| files.len() > 1 && *size <= MAX_BUNDLED_BYTES).collect();
        let batches = batches(&small, |(path, _)| path);
        let script = |batch: &&[&(PathBuf, u64)]| {
            let words: Vec<_> = batch.iter().map(|(path, _)| word(path)).collect();
            format!("for p in {}; do base64 \"$p\" || echo !; echo {}; done", words.join(" "), self.shell.mark)
        };
        let records = self.shell.records(&batches.iter().map(script).collect::<Vec<_>>());
        let pairs =
            batches.into_iter().zip(records).flat_map(|(batch, records)| batch.iter().zip(records.unwrap_or_default()));
        let whole = |((path, size), text): (&&(PathBuf, u64), String)| {
            let bytes = decoded(Some(text.split_whitespace().collect())).ok()?;
            (bytes.len() as u64 == *size).then(|| (path.clone(), bytes))
        };
        pairs.filter_map(whole).collect()
    }
}

fn parse(records: Vec<String>) -> Outcome<Found> {
    let (mut records, mut found) = (records.into_iter(), Found::new());
    while let Some(record) = records.next() {
        let mut entry = || {
            let [letter, size, time, mode, owner, links, path] = record.splitn(7, ' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let (kind, target) = match letter {
                "d" => (Kind::Folder, None),
                "f" => (Kind::File, None),
                "l" => (Kind::Link, Some(records.next()?.strip_suffix('\n')?.into())),
                "s" => (Kind::Special, None),
                _ => return (letter == "x").then(|| (path.into(), None)),
            };
            let (size, mode) = (size.parse().ok()?, u32::from_str_radix(mode, 8).ok()? & 0o7777);
            let (owner, hard_links) = (owner.into(), links.parse().unwrap_or(1));
            let modified = (time.parse::<f64>().ok()? * 1e9) as i128;
            Some((path.into(), Some(Stat { kind, size, modified, mode, version: None, target, owner, hard_links })))
        };
        let unreadable = || format!("the sandbox described a file as {:?}", clip(&record, 200));
        let (path, stat) = entry().ok_or_else(|| Fault::saying(ErrorKind::InvalidData, unreadable()))?;
        // What is missing cannot be listed either.
        if stat.is_some() || found.contains_key(&path) {
            found.insert(path, stat);
        }
    }
    Ok(found)
}

impl Store for SandboxStore {
    fn stat(&self, paths: &[PathBuf]) -> Vec<Outcome<Stat>> {
        self.describe(paths, 0, |batch, found| {
            batch.iter().map(|path| found.get(path).cloned().flatten().ok_or(ErrorKind::NotFound.into())).collect()
        })
    }

    fn list(&self, folders: &[PathBuf]) -> Vec<Outcome<Vec<Listed>>> {
        self.describe(folders, 1, |batch, found| {
            let mut inside: HashMap<&Path, Vec<Listed>> = HashMap::new();
            for (path, stat) in &found {
                let Some((folder, name)) = path.parent().zip(path.file_name()) else { continue };
                let kind = Some(stat.as_ref().map_or(Kind::Folder, |stat| stat.kind));
                inside.entry(folder).or_default().push(Listed { name: name.into(), kind, stat: stat.clone() });
            }
            let listing = |folder: &PathBuf| match found.get(folder).ok_or(ErrorKind::NotFound)? {
                Some(Stat { kind: Kind::Folder, .. }) => Ok(inside.remove(&**folder).unwrap_or_default()),
                Some(_) => Err(ErrorKind::NotADirectory.into()),
                None => Err(ErrorKind::PermissionDenied.into()),
            };
            batch.iter().map(listing).collect()
        })
    }

    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<Outcome<Bytes>> {
        let bundled = self.read_bundled(files);
        let rest = files.iter().filter(|(path, _)| !bundled.contains_key(path));
        let args: Vec<_> = rest.map(|(path, _)| json!([shown(path)])).collect();
        let mut answers = self.shell.line.ask_each("sandbox.readBinaryFile", &args).into_iter();
        let bytes = |(path, _): &(PathBuf, u64)| match bundled.get(path) {
            Some(bytes) => Ok(bytes.clone()),
            None => decoded(answers.next().ok_or(ErrorKind::InvalidData)??),
        };
        files.iter().map(bytes).collect()
    }

    fn write(&self, path: &Path, bytes: &Bytes, mode: Option<u32>) -> Outcome<()> {
        self.shell.line.change::<()>("sandbox.writeBinaryFile", json!([shown(path), encoded(bytes)]))?;
        mode.map_or(Ok(()), |mode| self.shell.change(&format!("chmod {mode:03o} {}", word(path))))
    }

    fn create_folder(&self, path: &Path) -> Outcome<()> {
        self.shell.change(&format!("mkdir {}", word(path)))
    }

    fn remove(&self, path: &Path, kind: Kind) -> Outcome<()> {
        self.shell.change(&format!("{} {}", if kind == Kind::Folder { "rmdir" } else { "rm -f" }, word(path)))
    }

    fn rename(&self, from: &Path, to: &Path) -> Outcome<()> {
        // Into a folder, or a link to one, `mv` would move it.
        self.shell.change(&format!("[ ! -d {1} ] && mv -f {0} {1}", word(from), word(to)))
    }

    fn create_link(&self, path: &Path, target: &Path) -> Outcome<()> {
        self.shell.change(&format!("ln -s -- {} {}", word(target), word(path)))
    }

    fn traits(&self) -> Traits {
        Traits { id: self.id, uses_drafts: true, has_links: true, is_distant: true, home: self.survey.home.clone() }
    }
}
