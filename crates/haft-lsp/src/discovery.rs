//! Finds the installed server for a file under `lsp: 'auto'`: the project's own, or else one on `PATH`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::PACKAGE_FOLDERS;
use super::servers::{Server, WellKnown};
use haft_fs::{FileSystem, Kind, LocalDisk};
use haft_shell::program_at;

/// From this version on, TypeScript has no `tsserver.js`, and `tsc` is the language server.
const FIRST_NATIVE_TYPESCRIPT: u64 = 7;
const VIRTUAL_ENVIRONMENTS: [&str; 4] = [".venv", "venv", "env", ".env"];
const ENVIRONMENT_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
const MAX_MANIFEST_BYTES: usize = 1_000_000;
/// The sticky bit with writing for all, as on `/tmp`.
const PUBLIC_FOLDER_MODE: u32 = 0o1002;

/// Where servers are looked for.
pub struct Lookup<'a> {
    pub cwd: &'a Path,
    /// The folders of the commands' `PATH`.
    pub search_path: &'a [PathBuf],
    /// Whether a command may read the file at a real path.
    pub commands_may_read: &'a dyn Fn(&Path) -> bool,
}

enum Compiler {
    /// TypeScript 7 or later, with the program that starts it.
    Native(PathBuf),
    /// An older one, which typescript-language-server finds by itself.
    Legacy,
}

impl Lookup<'_> {
    /// The first of `candidates` in the nearest folder of the project that has one, or else the first on `PATH`.
    pub(super) fn find(&self, file: &Path, candidates: &[&WellKnown]) -> Option<Server> {
        let folders = self.project_folders(file);
        let is_typescript = candidates.iter().any(|known| known.is_for_typescript());
        let mut compiler = None;
        if is_typescript {
            compiler = folders.iter().find_map(|folder| self.own_compiler(folder));
        }
        if let Some(Compiler::Native(program)) = &compiler {
            return native_typescript().in_project(program);
        }
        if let Some(server) = folders.iter().find_map(|folder| self.own_server(folder, candidates)) {
            return Some(self.with_interpreter(server, &folders));
        }
        // A project on an older TypeScript would get errors from a newer one that its own build does not have.
        if is_typescript && compiler.is_none() && self.has_native_typescript_on_path() {
            return Some(native_typescript());
        }
        let mut servers = candidates.iter().map(|known| known.server());
        let server = servers.find(|server| server.program(self.cwd, self.search_path).is_ok())?;
        Some(self.with_interpreter(server, &folders))
    }

    /// The folders that may hold the tools for `file`, the nearest first.
    fn project_folders<'a>(&'a self, file: &'a Path) -> Vec<&'a Path> {
        let start = file.parent().filter(|folder| folder.starts_with(self.cwd)).unwrap_or(self.cwd);
        let is_of_project = |folder: &&Path| match folder.strip_prefix(self.cwd) {
            Ok(inside) => !inside.iter().any(|name| PACKAGE_FOLDERS.iter().any(|known| name == *known)),
            // Any user of the machine can put a program into a folder such as /tmp.
            Err(_) => LocalDisk.metadata(folder).is_ok_and(|own| own.mode & PUBLIC_FOLDER_MODE != PUBLIC_FOLDER_MODE),
        };
        start.ancestors().filter(is_of_project).collect()
    }

    fn own_compiler(&self, folder: &Path) -> Option<Compiler> {
        let packages = folder.join("node_modules");
        let launcher = [".bin/tsc", "typescript/bin/tsc"].iter().find_map(|path| self.runnable(packages.join(path)))?;
        let Some(package) = native_package_behind(&launcher) else { return Some(Compiler::Legacy) };
        // pnpm gives each package a launcher of its own. By the real program, all of them share one server.
        Some(Compiler::Native(self.runnable(package.join("bin/tsc")).unwrap_or(launcher)))
    }

    fn has_native_typescript_on_path(&self) -> bool {
        let launcher = native_typescript().program(self.cwd, self.search_path);
        launcher.is_ok_and(|launcher| native_package_behind(&launcher).is_some())
    }

    fn own_server(&self, folder: &Path, candidates: &[&WellKnown]) -> Option<Server> {
        let environments = virtual_environments(folder).map(|environment| environment.join(ENVIRONMENT_PROGRAMS));
        let program_folders: Vec<_> = environments.chain([folder.join("node_modules/.bin")]).collect();
        candidates.iter().find_map(|known| {
            let server = known.server();
            let program = program_folders.iter().find_map(|programs| self.runnable(programs.join(&server.command)))?;
            server.in_project(&program)
        })
    }

    /// Left alone, pyright takes the Python on `PATH`, and finds none of the packages in the project's environment.
    fn with_interpreter(&self, mut server: Server, folders: &[&Path]) -> Server {
        if server.command.contains("pyright-langserver") {
            let mut environments = folders.iter().flat_map(|folder| virtual_environments(folder));
            let python = environments.find_map(|own| self.runnable(own.join(ENVIRONMENT_PROGRAMS).join("python")));
            server.settings = python.map(|python| json!({ "python": { "pythonPath": python.to_string_lossy() } }));
        }
        server
    }

    /// The program at `path`, if a command could run it by that path.
    fn runnable(&self, path: PathBuf) -> Option<PathBuf> {
        let program = program_at(path)?;
        let entry = LocalDisk.resolve(program.parent()?).ok()?.join(program.file_name()?);
        let real = LocalDisk.resolve(&program).ok()?;
        if (self.commands_may_read)(&entry) && (self.commands_may_read)(&real) { Some(program) } else { None }
    }
}

fn native_typescript() -> Server {
    Server::from_command_line("tsc --lsp --stdio")
}

fn virtual_environments(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let candidates = VIRTUAL_ENVIRONMENTS.iter().map(|name| folder.join(name));
    candidates.filter(|environment| environment.join("pyvenv.cfg").is_file())
}

/// The real folder of the package that the `tsc` at `launcher` starts, if that is TypeScript 7 or later.
fn native_package_behind(launcher: &Path) -> Option<PathBuf> {
    let (real, folder) = (LocalDisk.resolve(launcher).ok()?, launcher.parent()?);
    // A launcher is a link into the package, or (with pnpm, and on Windows) a script beside it.
    let candidates =
        [real.parent()?.parent()?.to_owned(), folder.join("../typescript"), folder.join("node_modules/typescript")];
    let (package, major) = candidates.iter().find_map(|candidate| {
        let package = LocalDisk.resolve(candidate).ok()?;
        let major = typescript_major_version(&package)?;
        Some((package, major))
    })?;
    if major >= FIRST_NATIVE_TYPESCRIPT { Some(package) } else { None }
}

/// `None` if the folder is not a package that provides `tsc`.
fn typescript_major_version(package: &Path) -> Option<u64> {
    let file = LocalDisk.open(&package.join("package.json")).ok()?;
    let metadata = file.metadata().ok().filter(|metadata| metadata.kind == Kind::File)?;
    let bytes = file.read_all(metadata.size, MAX_MANIFEST_BYTES).ok()??;
    let manifest: Value = serde_json::from_slice(&bytes).ok()?;
    manifest["bin"].get("tsc")?;
    manifest["version"].as_str()?.split('.').next()?.parse().ok()
}
