//! Finds the installed server for a file under `lsp: 'auto'`: the project's own, or else one on `PATH`.

use std::path::{Path, PathBuf};

use haft_fs::{EntryKind, FileSystem, LocalDisk};
use haft_shell::executable_at;
use serde_json::{Value, json};
use tracing::debug;

use super::ServerConfig;
use super::well_known::WellKnownServer;
use crate::project::is_in_installed_package;

/// From this version on, TypeScript has no `tsserver.js`, and `tsc` is the language server.
const FIRST_NATIVE_TYPESCRIPT: u64 = 7;
/// The usual names of a Python virtual environment.
const VIRTUAL_ENVIRONMENTS: [&str; 4] = [".venv", "venv", "env", ".env"];
/// The folder of a virtual environment that holds its programs.
const ENVIRONMENT_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
const MAX_MANIFEST_BYTES: usize = 1_000_000;
/// The sticky bit together with write access for all, as on `/tmp`.
const PUBLIC_FOLDER_MODE: u32 = 0o1002;

/// Where servers are looked for.
pub struct ServerDiscovery<'a> {
    /// The real path of the working folder.
    pub cwd: &'a Path,
    /// The folders of the commands' `PATH`.
    pub search_path: &'a [PathBuf],
    /// Whether a command may read the file at a real path. A project's own server counts only if it may.
    pub commands_may_read: &'a dyn Fn(&Path) -> bool,
}

/// The TypeScript that a project has installed.
enum ProjectTypeScript {
    /// Version 7 or later, with the program that starts it.
    Native(PathBuf),
    /// An older version, which typescript-language-server finds by itself.
    Legacy,
}

impl ServerDiscovery<'_> {
    /// The first of `candidates` in the nearest folder of the project that has one, or else the first on `PATH`.
    pub(super) fn find(&self, file: &Path, candidates: &[&WellKnownServer]) -> Option<ServerConfig> {
        let folders = self.project_folders(file);
        let is_typescript = candidates.iter().any(|known| known.serves_typescript());
        let mut typescript = None;
        if is_typescript {
            typescript = folders.iter().find_map(|folder| self.typescript_in(folder));
        }
        if let Some(ProjectTypeScript::Native(program)) = &typescript {
            return native_typescript().installed_in_project(program);
        }
        if let Some(server) = folders.iter().find_map(|folder| self.server_in(folder, candidates)) {
            return Some(self.with_python_interpreter(server, &folders));
        }
        // A project on an older TypeScript would get errors from a newer one that its own build does not have.
        if is_typescript && typescript.is_none() && self.has_native_typescript_on_path() {
            return Some(native_typescript());
        }
        let mut servers = candidates.iter().map(|known| known.config());
        let server = servers.find(|server| server.program(self.cwd, self.search_path).is_ok())?;
        Some(self.with_python_interpreter(server, &folders))
    }

    /// The folders that may hold the tools for `file`, the nearest first.
    fn project_folders<'a>(&'a self, file: &'a Path) -> Vec<&'a Path> {
        let start = file.parent().filter(|folder| folder.starts_with(self.cwd)).unwrap_or(self.cwd);
        let belongs_to_project = |folder: &&Path| match folder.strip_prefix(self.cwd) {
            Ok(inside) => !is_in_installed_package(inside),
            // Any user of the machine can put a program into a folder such as /tmp.
            Err(_) => LocalDisk
                .metadata(folder)
                .is_ok_and(|metadata| metadata.mode & PUBLIC_FOLDER_MODE != PUBLIC_FOLDER_MODE),
        };
        start.ancestors().filter(belongs_to_project).collect()
    }

    fn typescript_in(&self, folder: &Path) -> Option<ProjectTypeScript> {
        let packages = folder.join("node_modules");
        let launcher = [".bin/tsc", "typescript/bin/tsc"].iter().find_map(|path| self.runnable(packages.join(path)))?;
        let Some(package) = native_package_behind(&launcher) else { return Some(ProjectTypeScript::Legacy) };
        // pnpm gives each package a launcher of its own. With the real program, all packages share one server.
        Some(ProjectTypeScript::Native(self.runnable(package.join("bin/tsc")).unwrap_or(launcher)))
    }

    fn has_native_typescript_on_path(&self) -> bool {
        let launcher = native_typescript().program(self.cwd, self.search_path);
        launcher.is_ok_and(|launcher| native_package_behind(&launcher).is_some())
    }

    /// The first of `candidates` that is in a virtual environment or the `node_modules` of `folder`.
    fn server_in(&self, folder: &Path, candidates: &[&WellKnownServer]) -> Option<ServerConfig> {
        let mut program_folders: Vec<_> =
            virtual_environments(folder).map(|environment| environment.join(ENVIRONMENT_PROGRAMS)).collect();
        program_folders.push(folder.join("node_modules/.bin"));
        candidates.iter().find_map(|known| {
            let server = known.config();
            let program = program_folders.iter().find_map(|programs| self.runnable(programs.join(&server.command)))?;
            server.installed_in_project(&program)
        })
    }

    /// By default pyright uses the Python on `PATH`, and finds none of the packages in the project's environment.
    fn with_python_interpreter(&self, mut server: ServerConfig, folders: &[&Path]) -> ServerConfig {
        if server.command.contains("pyright-langserver") {
            let python = folders
                .iter()
                .flat_map(|folder| virtual_environments(folder))
                .find_map(|environment| self.runnable(environment.join(ENVIRONMENT_PROGRAMS).join("python")));
            server.settings = python.map(|python| json!({ "python": { "pythonPath": python.to_string_lossy() } }));
        }
        server
    }

    /// The program at `path`, if a command could run it by that path. If it is a link, the command must be able to read
    /// both the link and its target.
    fn runnable(&self, path: PathBuf) -> Option<PathBuf> {
        let program = executable_at(path)?;
        let link = LocalDisk.resolve(program.parent()?).ok()?.join(program.file_name()?);
        let target = LocalDisk.resolve(&program).ok()?;
        if !(self.commands_may_read)(&link) || !(self.commands_may_read)(&target) {
            debug!(program = %program.display(), "skipped a project's program that commands may not read");
            return None;
        }
        Some(program)
    }
}

fn native_typescript() -> ServerConfig {
    ServerConfig::from_command_line("tsc --lsp --stdio")
}

fn virtual_environments(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let candidates = VIRTUAL_ENVIRONMENTS.iter().map(|name| folder.join(name));
    candidates.filter(|environment| environment.join("pyvenv.cfg").is_file())
}

/// The real folder of the package that the `tsc` at `launcher` starts, if that is TypeScript 7 or later.
fn native_package_behind(launcher: &Path) -> Option<PathBuf> {
    let real = LocalDisk.resolve(launcher).ok()?;
    let folder = launcher.parent()?;
    // A launcher is a link into the package, or (with pnpm, and on Windows) a script beside the package.
    let candidates =
        [real.parent()?.parent()?.to_owned(), folder.join("../typescript"), folder.join("node_modules/typescript")];
    for candidate in candidates {
        let Ok(package) = LocalDisk.resolve(&candidate) else { continue };
        let Some(major_version) = typescript_major_version(&package) else { continue };
        return if major_version >= FIRST_NATIVE_TYPESCRIPT { Some(package) } else { None };
    }
    None
}

/// `None` if the folder is not a package that provides `tsc`.
fn typescript_major_version(package: &Path) -> Option<u64> {
    let manifest = read_manifest(package)?;
    manifest["bin"].get("tsc")?;
    let version = manifest["version"].as_str()?;
    version.split('.').next()?.parse().ok()
}

/// `None` if the folder has no `package.json` that is valid and of a sensible size.
fn read_manifest(package: &Path) -> Option<Value> {
    let file = LocalDisk.open(&package.join("package.json")).ok()?;
    let metadata = file.metadata().ok()?;
    if metadata.kind != EntryKind::File {
        return None;
    }
    let Ok(Some(bytes)) = file.read_all(metadata.size, MAX_MANIFEST_BYTES) else { return None };
    serde_json::from_slice(&bytes).ok()
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::ServerSet;
    use crate::test_project::TestProject;

    fn install(folder: &TestProject, program: &str) {
        folder.write(program, "");
        fs::set_permissions(folder.path(program), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The command of the server for `file`, relative to the project. `PATH` is the project's folder `path`.
    fn command_for(folder: &TestProject, file: &str) -> String {
        let project = folder.project();
        let discovery = ServerDiscovery {
            cwd: project.root,
            search_path: &[folder.path("path")],
            commands_may_read: &|real| project.files.can_read(real),
        };
        let server = ServerSet::Auto.for_file(&folder.path(file), &discovery).unwrap();
        project.files.display_path(Path::new(&server.command))
    }

    #[test]
    fn the_nearest_server_of_the_project_comes_before_one_on_path() {
        let folder = TestProject::new(&[("api/.venv/pyvenv.cfg", "")]);
        install(&folder, "path/pyright-langserver");
        install(&folder, "api/.venv/bin/pylsp");
        assert_eq!(command_for(&folder, "api/src/a.py"), "api/.venv/bin/pylsp");
        assert_eq!(command_for(&folder, "other/a.py"), "pyright-langserver");
    }

    #[test]
    fn tsc_is_the_server_only_from_typescript_7_on() {
        for (version, expected) in
            [("7.0.2", "node_modules/typescript/bin/tsc"), ("5.9.3", "typescript-language-server")]
        {
            let manifest = json!({ "version": version, "bin": { "tsc": "bin/tsc" } }).to_string();
            let folder = TestProject::new(&[("node_modules/typescript/package.json", &manifest)]);
            install(&folder, "node_modules/typescript/bin/tsc");
            install(&folder, "path/typescript-language-server");
            assert_eq!(command_for(&folder, "a.ts"), expected);
        }
    }
}
