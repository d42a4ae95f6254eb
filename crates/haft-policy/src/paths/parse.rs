//! Turns one entry of `allowRead`, `denyWrite` and the like into a [`Rule`].

use std::path::{Path, PathBuf};

use super::expand_home;
use haft_base::text::PathGlob;
use haft_fs::PathRule;
use haft_fs::spelling::with_slashes;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Allow,
    Deny,
}

/// How to read brackets and braces in an entry. `app/[id]` may be a glob, or the name of a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Brackets {
    /// They are part of a name if this machine's disk has that name. Only in this mode is `~` expanded at once.
    LiteralIfOnDisk,
    Literal,
    Glob,
}

/// Whether `.ENV` may name the file `.env`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LetterCase {
    Sensitive,
    MaybeInsensitive,
}

/// Parses the entries of one list.
#[derive(Clone, Copy)]
pub(super) struct EntryParser<'a> {
    pub cwd: &'a Path,
    pub effect: Effect,
    pub case: LetterCase,
}

impl EntryParser<'_> {
    /// A relative entry gives a rule with a relative base. The error is the end of a sentence about the entry.
    pub fn parse(&self, entry: &str, brackets: Brackets) -> Result<PathRule, String> {
        if entry.is_empty() || entry.contains('\0') || entry.starts_with('!') {
            return Err("it is empty, holds a NUL or starts with `!`".into());
        }
        if entry == "**" {
            return Ok(PathRule::tree("/".into()));
        }
        let entry = match brackets {
            Brackets::LiteralIfOnDisk => expand_home(entry),
            Brackets::Literal | Brackets::Glob => with_slashes(entry.into()),
        };
        let is_deny = self.effect == Effect::Deny;
        let ignores_case = is_deny && self.case == LetterCase::MaybeInsensitive;

        let literal = Path::new(&*entry).ancestors().find(|ancestor| self.is_literal(ancestor, brackets));
        let (literal, rest) = entry.split_at(literal.map_or(0, |ancestor| ancestor.as_os_str().len()));
        let (prefix, glob) = PathGlob::split(if literal.is_empty() { rest } else { rest.trim_start_matches('/') });
        let base: PathBuf = Path::new(literal).join(prefix).components().collect();

        let glob = glob.trim_end_matches('/');
        let matches_at_any_depth = !entry.trim_end_matches('/').contains('/') || entry.starts_with("**/");
        let glob = match glob {
            "" | "**" => return Ok(PathRule { ignores_case, ..PathRule::tree(base) }),
            // `**/secrets/**` must also hide the folder itself, as `secrets/**` does.
            _ if is_deny && glob.ends_with("/**") && entry.starts_with("**/") => {
                glob[..glob.len() - "/**".len()].to_owned()
            }
            _ if matches_at_any_depth && !glob.starts_with("**/") => format!("**/{glob}"),
            _ => glob.to_owned(),
        };
        let glob = if ignores_case { PathGlob::ignoring_case(&glob)? } else { PathGlob::new(&glob)? };
        Ok(PathRule { base, glob: Some(glob), is_anywhere: matches_at_any_depth && is_deny, ignores_case })
    }

    /// Whether the start of an entry is a plain path, even if it has brackets or braces.
    fn is_literal(&self, start: &Path, brackets: Brackets) -> bool {
        if start == self.cwd {
            return true;
        }
        // A relative deny rule moves with the working folder, so what exists in this one says nothing about it.
        if self.effect == Effect::Deny && !start.has_root() {
            return false;
        }
        if start.to_string_lossy().contains(['*', '?']) {
            return false;
        }
        match brackets {
            Brackets::LiteralIfOnDisk => self.cwd.join(start).exists(),
            Brackets::Literal => true,
            Brackets::Glob => false,
        }
    }
}
