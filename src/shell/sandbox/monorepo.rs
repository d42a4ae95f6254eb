//! The project is the working folder, and a repository around it is closed. The one exception is a package of a
//! monorepo: a folder that holds a manifest which that repository tracks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::git::Repository;

/// The files that make a folder a package.
pub const MANIFESTS: &[&str] = &[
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
pub struct Monorepo(OnceLock<Option<PathBuf>>);

impl Monorepo {
    /// The work tree of the repository that `cwd` is a package of.
    pub(super) fn root(&self, cwd: &Path, homes: &[PathBuf]) -> Option<&Path> {
        self.0.get_or_init(|| find_root(cwd, homes)).as_deref()
    }
}

fn find_root(cwd: &Path, homes: &[PathBuf]) -> Option<PathBuf> {
    let repository = Repository::above(cwd, homes)?;
    let is_manifest = |name: &str| MANIFESTS.contains(&name) || MANIFEST_ENDINGS.iter().any(|end| name.ends_with(end));
    let entries = fs::read_dir(cwd).ok()?.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_manifest));
    let manifests: Vec<_> = entries.map(|entry| entry.path()).collect();
    if manifests.is_empty() || !repository.tracks_any(&manifests) {
        return None;
    }
    Some(repository.work_tree)
}
