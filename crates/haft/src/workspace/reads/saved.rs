//! The stored form of a [`ReadState`], which `readState()` gives to the program.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::coverage::{Gap, Point};
use super::{EditableBecause, EditableVersion, ReadCoverage, ReadState};

const FORMAT_VERSION: u32 = 1;

/// What a workspace has read, as JSON. Store it as it is: its fields may change with `version`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReadState")]
pub struct SavedReads {
    version: u32,
    files: Vec<SavedRead>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    editable: Vec<SavedEditable>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct SavedRead {
    path: String,
    hash: String,
    // Each gap as its start line, start column, end line and end column.
    unseen: Vec<[u64; 4]>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct SavedEditable {
    path: String,
    hash: String,
    reason: EditableBecause,
}

impl ReadState {
    /// The stored form, sorted by path.
    pub fn save(&self) -> SavedReads {
        let mut saved = SavedReads { version: FORMAT_VERSION, files: Vec::new(), editable: Vec::new() };
        let sorted: BTreeMap<_, _> = self.files.iter().collect();
        for (real, record) in sorted {
            let path = real.to_string_lossy().into_owned();
            if let Some(ReadCoverage { fingerprint, gaps }) = &record.coverage {
                let unseen = gaps.iter().map(save_gap).collect();
                saved.files.push(SavedRead { path: path.clone(), hash: format!("{fingerprint:032x}"), unseen });
            }
            if let Some(EditableVersion { fingerprint, reason }) = record.editable {
                saved.editable.push(SavedEditable { path, hash: format!("{fingerprint:032x}"), reason });
            }
        }
        saved
    }

    /// Reads the stored form. Fails with a message that names the `readState` option.
    pub fn restore(saved: SavedReads) -> Result<Self, String> {
        let invalid = || "`readState` is not something that `readState()` gave".to_owned();
        let parse_hash = |hash: &str| u128::from_str_radix(hash, 16).map_err(|_| invalid());
        if saved.version != FORMAT_VERSION {
            return Err(invalid());
        }
        let mut state = Self::default();
        for SavedRead { path, hash, unseen } in saved.files {
            if !unseen.as_flattened().iter().all(|number| (1..=Point::FILE_END.line).contains(number)) {
                return Err(invalid());
            }
            let gaps = unseen.into_iter().map(restore_gap).collect();
            state.replace(Path::new(&path), ReadCoverage { fingerprint: parse_hash(&hash)?, gaps });
        }
        for SavedEditable { path, hash, reason } in saved.editable {
            state.allow_exact_edits(Path::new(&path), parse_hash(&hash)?, reason);
        }
        Ok(state)
    }
}

fn save_gap(Gap { start, end }: &Gap) -> [u64; 4] {
    [start.line, start.column, end.line, end.column]
}

fn restore_gap([start_line, start_column, end_line, end_column]: [u64; 4]) -> Gap {
    Gap { start: Point { line: start_line, column: start_column }, end: Point { line: end_line, column: end_column } }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn restore(saved: &Value) -> Result<ReadState, String> {
        ReadState::restore(serde_json::from_value(saved.clone()).unwrap())
    }

    #[test]
    fn version_1_is_saved_as_it_was_read() {
        let hash = "000000000000000000000000000000ab";
        let saved = json!({
            "version": 1,
            "files": [{ "path": "/a", "hash": hash, "unseen": [[3, 2, 9, 1]] }],
            "editable": [{ "path": "/b", "hash": hash, "reason": "reported-command" }],
        });
        assert_eq!(json!(restore(&saved).unwrap().save()), saved);
    }

    #[test]
    fn a_state_that_haft_cannot_have_saved_is_refused() {
        for saved in [
            json!({ "version": 2, "files": [] }),
            json!({ "version": 1, "files": [{ "path": "/a", "hash": "no hex", "unseen": [] }] }),
            json!({ "version": 1, "files": [{ "path": "/a", "hash": "ab", "unseen": [[0, 1, 2, 1]] }] }),
        ] {
            assert_eq!(restore(&saved).err().as_deref(), Some("`readState` is not something that `readState()` gave"));
        }
    }
}
