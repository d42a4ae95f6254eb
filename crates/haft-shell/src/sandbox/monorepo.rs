//! The project is the working folder, and commands cannot read a repository around it. The one exception is a package
//! of a monorepo: a folder that holds a manifest which that repository tracks.
//!
//! A monorepo that was copied into a container often has no repository. There, a package is a folder that the root's
//! list of workspaces names.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::Value;

use super::git::{self, Repository};
use haft_base::text::PathGlob;

/// The files that make a folder a package.
pub(super) const MANIFESTS: &[&str] = &[
    "BUILD",
    "BUILD.bazel",
    "CMakeLists.txt",
    "Cargo.toml",
    "Gemfile",
    "Package.swift",
    "Pipfile",
    "build.gradle",
    "build.gradle.kts",
    "build.sbt",
    "build.zig",
    "composer.json",
    "deno.json",
    "deno.jsonc",
    "go.mod",
    "mix.exs",
    "package.json",
    "pom.xml",
    "project.json",
    "pubspec.yaml",
    "pyproject.toml",
    "requirements.txt",
    "setup.cfg",
    "setup.py",
];
/// Manifests that are named for their package.
const MANIFEST_ENDINGS: &[&str] = &[".cabal", ".csproj", ".fsproj", ".gemspec"];

/// Remembers whether a workspace's folder is a package. That is decided before its first command, so no command can
/// open a repository by staging a manifest, or lock itself out by checking out a commit that lacks one.
#[derive(Debug, Default)]
pub struct Monorepo(OnceLock<Option<MonorepoRoot>>);

/// The top folder of a monorepo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MonorepoRoot {
    /// The work tree of the repository that tracks the package.
    Repository(PathBuf),
    /// The folder whose list of workspaces names the package. It has no repository.
    Workspaces(PathBuf),
}

impl MonorepoRoot {
    pub fn path(&self) -> &Path {
        match self {
            Self::Repository(path) | Self::Workspaces(path) => path,
        }
    }
}

impl Monorepo {
    /// `None` unless `cwd` is a package.
    pub(super) fn root(&self, cwd: &Path, homes: &[PathBuf]) -> Option<&MonorepoRoot> {
        self.0.get_or_init(|| find_root(cwd, homes)).as_ref()
    }
}

fn find_root(cwd: &Path, homes: &[PathBuf]) -> Option<MonorepoRoot> {
    let above = || git::folders_above(cwd, homes);
    if !above().any(|folder| fs::symlink_metadata(folder.join(".git")).is_ok()) {
        return above()
            .find(|folder| lists_workspace(folder, cwd))
            .map(|folder| MonorepoRoot::Workspaces(folder.into()));
    }
    let repository = Repository::above(cwd, homes)?;
    let is_manifest = |name: &str| MANIFESTS.contains(&name) || MANIFEST_ENDINGS.iter().any(|end| name.ends_with(end));
    let entries = fs::read_dir(cwd).ok()?.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_manifest));
    let manifests: Vec<_> = entries.map(|entry| entry.path()).collect();
    if manifests.is_empty() || !repository.tracks_any(&manifests) {
        return None;
    }
    Some(MonorepoRoot::Repository(repository.work_tree))
}

/// Whether `root` has `folder` among its workspaces for npm, Yarn, Bun or pnpm.
fn lists_workspace(root: &Path, folder: &Path) -> bool {
    let Ok(relative) = folder.strip_prefix(root) else { return false };
    let matches = |glob: &str| {
        PathGlob::new(glob.trim_start_matches("./").trim_end_matches('/')).is_ok_and(|glob| glob.is_match(relative))
    };
    let read = |name: &str| git::read_untrusted(&root.join(name)).unwrap_or_default();
    let globs = [npm_workspaces(&read("package.json")), pnpm_workspaces(&read("pnpm-workspace.yaml"))].concat();
    let is_left_out = globs.iter().filter_map(|glob| glob.strip_prefix('!')).any(matches);
    !is_left_out && globs.iter().any(|glob| matches(glob)) && folder.join("package.json").is_file()
}

fn npm_workspaces(manifest: &str) -> Vec<String> {
    // Most folders have no manifest, and one that is not valid lists no workspace.
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let workspaces = &manifest["workspaces"];
    let globs = workspaces.as_array().or(workspaces["packages"].as_array()).into_iter().flatten();
    globs.filter_map(Value::as_str).map(String::from).collect()
}

/// The list under `packages`, in either of YAML's styles.
fn pnpm_workspaces(settings: &str) -> Vec<String> {
    let mut lines = settings.lines().map(|line| line.split('#').next().unwrap_or_default());
    let Some(first) = lines.find_map(|line| line.strip_prefix("packages:")) else { return Vec::new() };
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '-']));
    let items = [first].into_iter().chain(rest).flat_map(|line| line.split(','));
    let globs = items.map(|item| item.trim_matches([' ', '-', '[', ']', '\'', '"']));
    globs.filter(|glob| !glob.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use haft_test_support::Tree;

    use super::*;

    #[test]
    fn pnpm_workspaces_are_read_in_both_styles() {
        let block = "packages:\n  - 'apps/*' # all\n  - \"!apps/old\"\ncatalog:\n  - other\n";
        assert_eq!(pnpm_workspaces(block), ["apps/*", "!apps/old"]);
        assert_eq!(pnpm_workspaces("packages: [apps/*, 'lib']\n"), ["apps/*", "lib"]);
    }

    #[test]
    fn a_workspace_needs_a_manifest_and_a_glob_that_is_not_negated() {
        let root = r#"{ "workspaces": ["apps/*", "!apps/old"] }"#;
        let tree = Tree::new(&[
            ("package.json", root),
            ("apps/web/package.json", "{}"),
            ("apps/old/package.json", "{}"),
            ("apps/notes/a.txt", ""),
            ("other/package.json", "{}"),
        ]);
        let listed = ["apps/web", "apps/old", "apps/notes", "other"]
            .map(|name| lists_workspace(&tree.path(""), &tree.path(name)));
        assert_eq!(listed, [true, false, false, false]);
    }
}
