//! The files behind `memoryFs()`.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use napi::bindgen_prelude::{Buffer, Uint8Array};
use napi::{Error, Result};
use napi_derive::napi;
use serde::Serialize;

use crate::to_json;
use haft_fs::EntryKind;
use haft_fs::stores::{MemoryStore, Store, StoreResult};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FileStat<Version> {
    r#type: &'static str,
    size: u64,
    mtime_ms: f64,
    mode: u32,
    version: Version,
}

#[derive(Serialize)]
struct FolderEntry<'a> {
    name: Option<&'a str>,
    r#type: Option<&'static str>,
}

/// Files in memory. The message of each error starts with the code that Node would give it, such as `ENOENT`.
#[napi]
#[derive(Default)]
pub struct NativeMemory {
    memory: Arc<MemoryStore>,
}

impl NativeMemory {
    pub fn store(&self) -> Arc<MemoryStore> {
        self.memory.clone()
    }
}

#[napi]
impl NativeMemory {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi(catch_unwind)]
    pub fn stat(&self, path: String) -> Option<String> {
        let stat = self.memory.stat(&[absolute(&path)]).pop()?.ok()?;
        Some(to_json(&FileStat {
            r#type: type_name(stat.kind),
            size: stat.size,
            mtime_ms: stat.modified as f64 / 1e6,
            mode: stat.mode,
            version: stat.version.unwrap_or_default(),
        }))
    }

    #[napi(catch_unwind)]
    pub fn read_file(&self, path: String) -> Result<Buffer> {
        Ok(to_js_result(self.memory.read(&[(absolute(&path), 0)]).remove(0), &path)?.to_vec().into())
    }

    #[napi(catch_unwind)]
    pub fn read_dir(&self, path: String) -> Result<String> {
        let entries = to_js_result(self.memory.list(&[absolute(&path)]).remove(0), &path)?;
        let entries: Vec<_> = entries
            .iter()
            .map(|entry| FolderEntry { name: entry.name.to_str(), r#type: entry.kind.map(type_name) })
            .collect();
        Ok(to_json(&entries))
    }

    #[napi(catch_unwind)]
    pub fn write_file(&self, path: String, bytes: Uint8Array, mode: Option<u32>) -> Result<()> {
        let file = absolute(&path);
        let made = self.memory.create_folders(file.parent().unwrap_or(&file));
        to_js_result(made.and_then(|()| self.memory.write(&file, &bytes.to_vec().into(), mode)), &path)
    }

    #[napi(catch_unwind)]
    pub fn mkdir(&self, path: String) -> Result<()> {
        to_js_result(self.memory.create_folders(&absolute(&path)), &path)
    }

    #[napi(catch_unwind)]
    pub fn remove(&self, path: String) -> Result<()> {
        to_js_result(self.memory.remove(&absolute(&path), EntryKind::File), &path)
    }

    #[napi(catch_unwind)]
    pub fn rename(&self, from: String, to: String) -> Result<()> {
        to_js_result(self.memory.rename(&absolute(&from), &absolute(&to)), &format!("{from} to {to}"))
    }
}

/// `path` from the root, with `.` and `..` resolved.
fn absolute(path: &str) -> PathBuf {
    let mut resolved = PathBuf::from("/");
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => {
                resolved.pop();
            }
            Component::Normal(name) => resolved.push(name),
            Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
        }
    }
    resolved
}

fn type_name(kind: EntryKind) -> &'static str {
    if kind == EntryKind::Folder { "directory" } else { "file" }
}

fn to_js_result<T>(outcome: StoreResult<T>, path: &str) -> Result<T> {
    outcome.map_err(|fault| {
        let code = match fault.kind {
            ErrorKind::NotFound => "ENOENT",
            ErrorKind::NotADirectory => "ENOTDIR",
            ErrorKind::IsADirectory => "EISDIR",
            ErrorKind::DirectoryNotEmpty => "ENOTEMPTY",
            ErrorKind::InvalidFilename => "ENAMETOOLONG",
            _ => "EPERM",
        };
        Error::from_reason(format!("{code}: {}, {path}", io::Error::from(fault)))
    })
}
