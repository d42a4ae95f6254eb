//! The `fs` option. `js/given-fs.ts` is the other end, and brings its answers into one shape.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::line::{decoded, encoded};
use super::{Bytes, Line, Listed, Outcome, PLAIN_MODE, Stat, Store, Traits};
use crate::Kind;
use crate::spelling::shown;

/// What JavaScript found the object able to do.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Given {
    pub id: u64,
    can_rename: bool,
    can_remove: bool,
    has_links: bool,
}

pub struct GivenStore {
    pub given: Given,
    pub line: Arc<Line>,
    pub max_file_bytes: u64,
}

#[derive(Deserialize)]
struct Told {
    #[serde(default)]
    name: String,
    kind: Option<Kind>,
    size: Option<f64>,
    /// Milliseconds since 1970.
    modified: Option<f64>,
    mode: Option<u32>,
    version: Option<String>,
    target: Option<PathBuf>,
    #[serde(default)]
    owner: String,
    links: Option<f64>,
}

impl Told {
    fn stat(self) -> Stat {
        Stat {
            kind: self.kind.unwrap_or(Kind::File),
            size: self.size.unwrap_or_default() as u64,
            modified: (self.modified.unwrap_or_default() * 1e6) as i128,
            mode: self.mode.map(|mode| mode & 0o7777).filter(|mode| *mode != 0).unwrap_or(PLAIN_MODE),
            version: self.version,
            target: self.target,
            owner: self.owner,
            hard_links: self.links.unwrap_or(1.0) as u64,
        }
    }
}

fn text(path: &Path) -> Value {
    shown(path).into()
}

fn each(paths: &[PathBuf]) -> Vec<Value> {
    paths.iter().map(|path| json!([text(path)])).collect()
}

impl Store for GivenStore {
    fn stat(&self, paths: &[PathBuf]) -> Vec<Outcome<Stat>> {
        let answers = self.line.ask_each::<Option<Told>>("fs.stat", &each(paths));
        answers.into_iter().map(|answer| Ok(answer?.ok_or(ErrorKind::NotFound)?.stat())).collect()
    }

    fn list(&self, folders: &[PathBuf]) -> Vec<Outcome<Vec<Listed>>> {
        let listed = |told: Told| Listed { name: told.name.into(), kind: told.kind, stat: None };
        let answers = self.line.ask_each::<Option<Vec<Told>>>("fs.readDir", &each(folders)).into_iter();
        answers.map(|answer| Ok(answer?.ok_or(ErrorKind::NotFound)?.into_iter().map(listed).collect())).collect()
    }

    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<Outcome<Bytes>> {
        let args: Vec<_> = files.iter().map(|(path, _)| json!([text(path), self.max_file_bytes])).collect();
        self.line.ask_each("fs.readFile", &args).into_iter().map(|answer| decoded(answer?)).collect()
    }

    fn write(&self, path: &Path, bytes: &Bytes, mode: Option<u32>) -> Outcome<()> {
        self.line.change("fs.writeFile", json!([text(path), encoded(bytes), mode]))
    }

    fn create_folder(&self, path: &Path) -> Outcome<()> {
        self.line.change("fs.mkdir", json!([text(path)]))
    }

    fn remove(&self, path: &Path, kind: Kind) -> Outcome<()> {
        self.line.change("fs.remove", json!([text(path), kind]))
    }

    fn rename(&self, from: &Path, to: &Path) -> Outcome<()> {
        self.line.change("fs.rename", json!([text(from), text(to)]))
    }

    fn can_remove(&self) -> bool {
        self.given.can_remove
    }

    fn traits(&self) -> Traits {
        let Given { id, can_rename, has_links, .. } = self.given;
        Traits { id, uses_drafts: can_rename, has_links, is_distant: true, home: None }
    }
}
