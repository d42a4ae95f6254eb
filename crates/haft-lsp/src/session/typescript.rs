//! The requests that only TypeScript's servers have.
//!
//! These servers divide the files into projects, one for each `tsconfig.json`, and load only the projects of open files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use haft_base::{ErrorCode, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Session;
use crate::deadline::Deadline;
use crate::protocol::{answers, lenient, path_to_uri, requests};
use crate::{Diagnostic, Location, ServerKind};

/// TypeScript 7 loads a file's project to say which one it is. Once this many files have turned out to be in other
/// projects, the rest are assumed to be too.
const MAX_FILES_ASKED_OUTSIDE: usize = 100;

/// What the client reads of both servers' answers about a project.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProjectInfo {
    /// From tsserver.
    #[serde(deserialize_with = "lenient::valid_items")]
    file_names: Vec<PathBuf>,
    /// From TypeScript 7. It is empty for a file with no `tsconfig.json`.
    #[serde(deserialize_with = "lenient::or_none")]
    config_file_path: Option<String>,
}

impl Session {
    /// Those of `files` that are not in the project of the open file `path`. A server that knows no such projects
    /// gives all of them back.
    pub(crate) fn files_outside_project(
        &mut self,
        path: &Path,
        mut files: Vec<PathBuf>,
        deadline: Deadline<'_>,
    ) -> Result<Vec<PathBuf>> {
        match self.server_kind {
            ServerKind::Tsserver => {
                let arguments = json!({ "file": path_to_uri(path), "needFileNameList": true });
                let answer = self.request_tsserver("projectInfo", arguments, deadline)?;
                let project: ProjectInfo = lenient::read(&answer).unwrap_or_default();
                let members: HashSet<_> = project.file_names.into_iter().collect();
                files.retain(|file| !members.contains(file));
                Ok(files)
            }
            ServerKind::NativeTypeScript => {
                let own_config = self.tsconfig_of(path, deadline)?;
                let mut outside = Vec::new();
                for file in files.into_iter().filter(|file| file != path) {
                    let may_be_member = own_config.is_some() && outside.len() <= MAX_FILES_ASKED_OUTSIDE;
                    if !may_be_member || self.tsconfig_of(&file, deadline)? != own_config {
                        outside.push(file);
                    }
                }
                Ok(outside)
            }
            _ => Ok(files),
        }
    }

    /// The `tsconfig.json` that TypeScript 7 uses for the file. `None` if there is none, or the server will not say.
    fn tsconfig_of(&mut self, path: &Path, deadline: Deadline<'_>) -> Result<Option<String>> {
        let answer = match self.connection.request(&requests::native_typescript_project(path), deadline) {
            Ok(answer) => answer,
            Err(error) if matches!(error.code, ErrorCode::InvalidInput | ErrorCode::Unsupported) => return Ok(None),
            Err(error) => return Err(error),
        };
        let project: ProjectInfo = lenient::read(&answer).unwrap_or_default();
        Ok(project.config_file_path.filter(|path| !path.is_empty()))
    }

    /// The symbols that fit `query` in the project of the open file `path`.
    pub(super) fn tsserver_symbols(
        &mut self,
        path: &Path,
        query: &str,
        deadline: Deadline<'_>,
    ) -> Result<Vec<Location>> {
        let arguments = json!({ "file": path_to_uri(path), "searchValue": query });
        Ok(answers::tsserver_symbols(&self.request_tsserver("navto", arguments, deadline)?))
    }

    pub(super) fn tsserver_diagnostics(&mut self, path: &Path, deadline: Deadline<'_>) -> Result<Vec<Diagnostic>> {
        let mut diagnostics = Vec::new();
        for command in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
            let answer = self.request_tsserver(command, json!({ "file": path_to_uri(path) }), deadline)?;
            diagnostics.extend(Diagnostic::from_tsserver(&answer));
        }
        Ok(diagnostics)
    }

    pub(super) fn ensure_tsserver_is_alive(&mut self, deadline: Deadline<'_>) -> Result<()> {
        self.request_tsserver("status", json!({}), deadline)?;
        Ok(())
    }

    /// Returns the `body` of tsserver's response.
    fn request_tsserver(&mut self, command: &str, arguments: Value, deadline: Deadline<'_>) -> Result<Value> {
        let mut response = self.connection.request(&requests::tsserver(command, arguments), deadline)?;
        match response.get_mut("body") {
            Some(body) => Ok(body.take()),
            None => Err(self.connection.server_failure("lost its tsserver")),
        }
    }
}
