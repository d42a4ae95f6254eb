//! The files that git's settings name. Its stored credentials are not among them.

use std::path::{Path, PathBuf};

use crate::Environment;

/// Files may include one another in a circle.
const MAX_FILES: usize = 32;

#[derive(Default)]
pub struct Named {
    /// The settings themselves too. They may not exist.
    pub files: Vec<PathBuf>,
    /// The value of `core.excludesFile` that counts, unless a condition decides it.
    pub excludes: Option<PathBuf>,
}

/// The user's own files of settings, in the order in which git reads them.
pub fn of_user(environment: &Environment) -> Vec<PathBuf> {
    match environment.path("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file],
        None => {
            let in_home = environment.path("HOME").map(|home| home.join(".gitconfig"));
            user_folder(environment).map(|folder| folder.join("config")).into_iter().chain(in_home).collect()
        }
    }
}

fn user_folder(environment: &Environment) -> Option<PathBuf> {
    let settings = environment.path("XDG_CONFIG_HOME").or_else(|| Some(environment.path("HOME")?.join(".config")));
    Some(settings?.join("git"))
}

/// Follows `settings` and what they include, as far as `read` gives their text. It is asked for missing files too.
pub fn named_by(settings: &[PathBuf], environment: &Environment, read: impl FnMut(&Path) -> Option<String>) -> Named {
    let by_default = |name| Some(user_folder(environment)?.join(name));
    let files = ["ignore", "attributes"].into_iter().filter_map(by_default).collect();
    let named = Named { files, excludes: Some(by_default("ignore").unwrap_or_default()) };
    let mut reader = Reader { named, home: environment.path("HOME").unwrap_or_default(), read };
    for file in settings {
        reader.follow(file, Applies::Always);
    }
    reader.named
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Applies {
    Always,
    Perhaps,
}

struct Reader<Read> {
    named: Named,
    home: PathBuf,
    read: Read,
}

impl<Read: FnMut(&Path) -> Option<String>> Reader<Read> {
    fn follow(&mut self, file: &Path, applies: Applies) {
        if self.named.files.len() >= MAX_FILES {
            return;
        }
        let text = (self.read)(file).unwrap_or_default();
        if !file.is_file() {
            return;
        }
        self.named.files.push(file.into());
        // `None` in a section that includes nothing, where `path` names a program or a work tree.
        let mut included = None;
        for line in text.lines().map(str::trim) {
            let (section, setting) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')).unzip();
            if let Some(section) = section {
                included = match section.to_ascii_lowercase().as_str() {
                    "include" => Some(applies),
                    other => other.starts_with("includeif").then_some(Applies::Perhaps),
                };
            }
            let Some((key, value)) = setting.unwrap_or(line).split_once('=') else { continue };
            let value = unquoted(value.trim());
            let path =
                value.strip_prefix("~/").map_or_else(|| file.with_file_name("").join(value), |r| self.home.join(r));
            // Only an include starts from this file's folder, which may hold credentials. Others start in the work tree.
            let absolute = (value.starts_with('/') || value.starts_with("~/")).then(|| path.clone());
            match key.trim().to_ascii_lowercase().as_str() {
                "path" => included.into_iter().for_each(|applies| self.follow(&path, applies)),
                "excludesfile" => {
                    self.named.excludes = absolute.clone().filter(|_| applies == Applies::Always);
                    self.named.files.extend(absolute);
                }
                "attributesfile" | "hookspath" | "template" | "templatedir" => self.named.files.extend(absolute),
                _ => {}
            }
        }
    }
}

/// Without its quotes, or the comment that follows it.
fn unquoted(value: &str) -> &str {
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next().unwrap_or_default(),
        None => value.split(['#', ';']).next().unwrap_or_default().trim_end(),
    }
}
