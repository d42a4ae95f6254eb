//! Reads git's config, to learn which files it names. Git's stored credentials are not among them.
//!
//! `gix-config` only parses text here. The caller decides which files are read and how, and includes are followed by
//! this module, because commands can write some of these files.

use std::path::{Path, PathBuf};

use gix_config::parse::{EventRef, Events};
use tracing::debug;

use crate::Environment;

/// Files may include one another in a circle.
const MAX_FILES: usize = 32;

/// What a set of config files refers to.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ReferencedFiles {
    /// The config files that exist, and the files and folders that they name, which may not exist.
    pub files: Vec<PathBuf>,
    /// The `core.excludesFile` that counts. `None` if it is relative, or if an `includeIf` decides it.
    pub excludes: Option<PathBuf>,
}

/// The user's own config files, in the order in which git reads them.
pub(crate) fn user_files(environment: &Environment) -> Vec<PathBuf> {
    if let Some(file) = environment.path("GIT_CONFIG_GLOBAL") {
        return vec![file];
    }
    let mut files = Vec::new();
    files.extend(user_folder(environment).map(|folder| folder.join("config")));
    files.extend(environment.path("HOME").map(|home| home.join(".gitconfig")));
    files
}

fn user_folder(environment: &Environment) -> Option<PathBuf> {
    let config_home = environment.path("XDG_CONFIG_HOME").or_else(|| Some(environment.path("HOME")?.join(".config")));
    Some(config_home?.join("git"))
}

/// Goes through `config_files` and what they include, as far as `read` gives their text.
///
/// `read` is called for missing files too, so that a cache can notice when one appears.
pub(crate) fn referenced_files(
    config_files: &[PathBuf],
    environment: &Environment,
    read: impl FnMut(&Path) -> Option<String>,
) -> ReferencedFiles {
    let default_file = |name| Some(user_folder(environment)?.join(name));
    let referenced = ReferencedFiles {
        files: ["ignore", "attributes"].into_iter().filter_map(default_file).collect(),
        excludes: Some(default_file("ignore").unwrap_or_default()),
    };
    let mut collector = Collector { referenced, home: environment.path("HOME").unwrap_or_default(), read };
    for file in config_files {
        collector.visit(file, Inclusion::Always);
    }
    collector.referenced
}

/// The last value of `key` in `text`, in whichever section. `key` is in lower case. No include is followed.
pub(super) fn last_value(text: &str, key: &str) -> Option<String> {
    parse(text).into_iter().rfind(|setting| setting.key == key).map(|setting| setting.value)
}

/// Whether git reads a file at all.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inclusion {
    Always,
    /// An `includeIf` leads to it.
    Conditional,
}

struct Collector<Read> {
    referenced: ReferencedFiles,
    home: PathBuf,
    read: Read,
}

impl<Read: FnMut(&Path) -> Option<String>> Collector<Read> {
    fn visit(&mut self, file: &Path, inclusion: Inclusion) {
        if self.referenced.files.len() >= MAX_FILES {
            debug!(?file, "skipped a git config file, because too many files are named");
            return;
        }
        let text = (self.read)(file).unwrap_or_default();
        if !file.is_file() {
            return;
        }
        self.referenced.files.push(file.into());
        for Setting { section, key, value } in parse(&text) {
            let path = match value.strip_prefix("~/") {
                Some(in_home) => self.home.join(in_home),
                None => file.with_file_name("").join(&value),
            };
            // Only an include starts from this file's folder, which may hold credentials. Others start in the work
            // tree.
            let absolute = (value.starts_with('/') || value.starts_with("~/")).then(|| path.clone());
            match (section, key.as_str()) {
                (Section::Include, "path") => self.visit(&path, inclusion),
                (Section::IncludeIf, "path") => self.visit(&path, Inclusion::Conditional),
                (_, "excludesfile") => {
                    self.referenced.excludes = if inclusion == Inclusion::Always { absolute.clone() } else { None };
                    self.referenced.files.extend(absolute);
                }
                (_, "attributesfile" | "hookspath" | "template" | "templatedir") => {
                    self.referenced.files.extend(absolute);
                }
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Section {
    Include,
    IncludeIf,
    /// In these, `path` names a program or a work tree, and includes nothing.
    Other,
}

/// One `key = value`.
struct Setting {
    section: Section,
    /// In lower case.
    key: String,
    /// Without its quotes, escapes and comment.
    value: String,
}

/// The settings in `text`, in order. A key without `=` is left out, and so is a line that is not valid.
fn parse(text: &str) -> Vec<Setting> {
    let mut settings = Vec::new();
    let mut section = Section::Other;
    match Events::from_str(text) {
        Ok(events) => collect_settings(&events, &mut section, &mut settings),
        Err(error) => {
            // The parser gives all or nothing, and one bad line, or a text that was cut off, must not hide the rest.
            debug!(line = error.line_number(), "a git config file is not valid, so it is read line by line");
            for line in text.lines() {
                match Events::from_str(line) {
                    Ok(events) => collect_settings(&events, &mut section, &mut settings),
                    Err(_) if line.trim_start().starts_with('[') => section = Section::Other,
                    Err(_) => {}
                }
            }
        }
    }
    settings
}

/// `section` is the one in which `events` start, and is left as the one in which they end.
fn collect_settings(events: &Events, section: &mut Section, settings: &mut Vec<Setting>) {
    let mut key = String::new();
    let mut has_value = false;
    let mut written = Vec::new();
    for event in events.iter() {
        match event {
            EventRef::SectionHeader { name, subsection_name, .. } => {
                *section = match subsection_name {
                    None if name.eq_ignore_ascii_case(b"include") => Section::Include,
                    Some(_) if name.eq_ignore_ascii_case(b"includeif") => Section::IncludeIf,
                    _ => Section::Other,
                };
            }
            EventRef::SectionValueName(name) => {
                key = name.to_string().to_ascii_lowercase();
                has_value = false;
                written.clear();
            }
            EventRef::KeyValueSeparator => has_value = true,
            EventRef::ValueNotDone(part) => written.extend_from_slice(part),
            EventRef::Value(part) | EventRef::ValueDone(part) if has_value => {
                written.extend_from_slice(part);
                let value = gix_config::value::normalize(written.as_slice()).to_string();
                settings.push(Setting { section: *section, key: std::mem::take(&mut key), value });
            }
            _ => {}
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use haft_test_support::Tree;

    use super::*;

    /// What `.gitconfig` refers to, when `tree` is the home folder and `unreadable` may not be read.
    fn referenced(tree: &Tree, unreadable: &str) -> ReferencedFiles {
        let mut environment = Environment::default();
        environment.extend([("HOME", tree.path("").to_str().unwrap())]);
        let read = |file: &Path| std::fs::read_to_string(file).ok().filter(|_| file != tree.path(unreadable));
        referenced_files(&user_files(&environment), &environment, read)
    }

    fn expected(tree: &Tree, files: &[&str], excludes: Option<&str>) -> ReferencedFiles {
        let files = [".config/git/ignore", ".config/git/attributes", ".gitconfig"].iter().chain(files);
        ReferencedFiles {
            files: files.map(|name| tree.path(name)).collect(),
            excludes: excludes.map(|name| tree.path(name)),
        }
    }

    #[test]
    fn values_are_read_as_git_reads_them() {
        let config = "[Core] ExcludesFile = \"~/my \\\"ignores\\\"\" # mine\n\thooksPath = ~/ho\\\noks\n\ttemplate\n";
        let tree = Tree::new(&[(".gitconfig", config)]);
        assert_eq!(referenced(&tree, ""), expected(&tree, &["my \"ignores\"", "hooks"], Some("my \"ignores\"")));
    }

    #[test]
    fn a_line_that_is_not_valid_hides_no_other() {
        let config = "[include]\npath = more\nbad = \"open\n[broken\npath = secret\n[core]\nexcludesFile = ~/ignores\n";
        let tree = Tree::new(&[(".gitconfig", config), ("more", ""), ("secret", "")]);
        assert_eq!(referenced(&tree, ""), expected(&tree, &["more", "ignores"], Some("ignores")));
    }

    #[test]
    fn an_include_names_nothing_unless_the_caller_reads_it() {
        let tree = Tree::new(&[(".gitconfig", "[include]\npath = more\n"), ("more", "[core]\nhooksPath = ~/hooks\n")]);
        assert_eq!(referenced(&tree, ""), expected(&tree, &["more", "hooks"], Some(".config/git/ignore")));
        assert_eq!(referenced(&tree, "more"), expected(&tree, &["more"], Some(".config/git/ignore")));
    }

    #[test]
    fn a_conditional_include_leaves_the_excludes_file_unknown() {
        let config = "[includeIf \"gitdir:~/work/\"]\npath = work\n[difftool \"x\"]\npath = tool\n";
        let tree = Tree::new(&[(".gitconfig", config), ("work", "[core]\nexcludesFile = ~/ignores\n"), ("tool", "")]);
        assert_eq!(referenced(&tree, ""), expected(&tree, &["work", "ignores"], None));
    }

    #[test]
    fn a_file_that_includes_itself_is_followed_only_so_far() {
        let tree = Tree::new(&[(".gitconfig", "[include]\npath = .gitconfig\n")]);
        assert_eq!(referenced(&tree, "").files.len(), MAX_FILES);
    }
}
