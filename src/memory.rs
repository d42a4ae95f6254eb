use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use napi::bindgen_prelude::{Buffer, Uint8Array};
use napi::{Error, Result};
use napi_derive::napi;
use serde_json::{Value, json};

use haft_fs::Kind;
use haft_fs::stores::{Memory, Outcome, Store};

/// Each error's message starts with the code that Node would give it.
#[napi]
#[derive(Default)]
pub struct NativeMemory {
    memory: Arc<Memory>,
}

impl NativeMemory {
    pub fn shared(&self) -> Arc<Memory> {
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
        let (kind, size, time) = (type_of(stat.kind), stat.size, stat.modified as f64 / 1e6);
        let version = stat.version.unwrap_or_default();
        Some(json!({ "type": kind, "size": size, "mtimeMs": time, "mode": stat.mode, "version": version }).to_string())
    }

    #[napi(catch_unwind)]
    pub fn read_file(&self, path: String) -> Result<Buffer> {
        Ok(thrown(self.memory.read(&[(absolute(&path), 0)]).remove(0), &path)?.to_vec().into())
    }

    #[napi(catch_unwind)]
    pub fn read_dir(&self, path: String) -> Result<String> {
        let entries = thrown(self.memory.list(&[absolute(&path)]).remove(0), &path)?.into_iter();
        let entries = entries.map(|entry| json!({ "name": entry.name.to_str(), "type": entry.kind.map(type_of) }));
        Ok(Value::from_iter(entries).to_string())
    }

    #[napi(catch_unwind)]
    pub fn write_file(&self, path: String, bytes: Uint8Array, mode: Option<u32>) -> Result<()> {
        let file = absolute(&path);
        let made = self.memory.create_folders(file.parent().unwrap_or(&file));
        thrown(made.and_then(|()| self.memory.write(&file, &bytes.to_vec().into(), mode)), &path)
    }

    #[napi(catch_unwind)]
    pub fn mkdir(&self, path: String) -> Result<()> {
        thrown(self.memory.create_folders(&absolute(&path)), &path)
    }

    #[napi(catch_unwind)]
    pub fn remove(&self, path: String) -> Result<()> {
        thrown(self.memory.remove(&absolute(&path), Kind::File), &path)
    }

    #[napi(catch_unwind)]
    pub fn rename(&self, from: String, to: String) -> Result<()> {
        thrown(self.memory.rename(&absolute(&from), &absolute(&to)), &format!("{from} to {to}"))
    }
}

fn absolute(path: &str) -> PathBuf {
    Path::new(path).components().fold(PathBuf::from("/"), |mut whole, part| {
        match part {
            Component::ParentDir => drop(whole.pop()),
            Component::Normal(name) => whole.push(name),
            _ => {}
        }
        whole
    })
}

fn type_of(kind: Kind) -> &'static str {
    if kind == Kind::Folder { "directory" } else { "file" }
}

fn thrown<T>(outcome: Outcome<T>, path: &str) -> Result<T> {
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
