//! What a walk does with the symbolic links that it meets.
//!
//! A link to a file counts as that file, under the link's name. A link to a folder is entered only where a glob leads
//! through it by a part other than `**`, so no loop can keep a walk going. The policy must allow both ends of a link.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use super::shortage::optional;
use super::walk::{Found, Visitor, Visitors, Wanted};
use super::{Omissions, Scope, Walk};
use haft_base::{Error, Result};
use haft_fs::{Kind, Need, beneath};

/// Links to folders that one search enters. The rest are reported as unread.
const MAX_ENTERED: usize = 5_000;
/// Links that are looked at to find one that is worth a mention.
const MAX_EXAMINED: usize = 32;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// As results give it, which may be through other links.
    pub path: PathBuf,
    /// The link itself, in its real folder.
    pub location: PathBuf,
}

enum Target {
    File(PathBuf),
    Folder(PathBuf),
    /// The policy does not allow it, whether it exists or not.
    Denied,
    /// Nothing, a loop, or a device.
    Unusable,
}

impl Walk<'_> {
    /// Follows the links in `omissions` that the search asks for, and leaves the others there.
    pub(super) fn follow_links<V: Visitor>(
        &self,
        wanted: Wanted<'_>,
        visitors: &Visitors<'_, V>,
        omissions: &mut Omissions,
    ) -> Result<()> {
        let mut met = BTreeSet::from_iter(std::mem::take(&mut omissions.links));
        let failed = |error: io::Error| Error::io(&error, "a link");
        if omissions.has_ignored {
            for path in self.filter.leading_paths() {
                met.extend(self.first_link_towards(path).map_err(failed)?);
            }
        }
        // Each batch comes with the number of links to folders that led to it.
        let mut batches = VecDeque::from([(Vec::from_iter(met), 0)]);
        let mut entered = 0;
        while let Some((links, depth)) = batches.pop_front() {
            let may_enter = |link: &Link| depth < self.filter.named_levels() && self.filter.leads_through(&link.path);
            let (links, unwanted): (Vec<_>, Vec<_>) =
                links.into_iter().partition(|link| self.wants_as_file(link, wanted) || may_enter(link));
            omissions.links.extend(unwanted);
            if self.scope.fs.is_distant() {
                self.scope.fs.expect(Need::Resolving, &Vec::from_iter(links.iter().map(|link| link.location.clone())));
            }
            for link in links {
                self.scope.cancel.check()?;
                match self.target_of(&link).map_err(failed)? {
                    Target::File(real) if self.wants_as_file(&link, wanted) && !self.repeats(&link, &real, wanted) => {
                        let mut visitor = visitors.take();
                        let found = Found::alone(self.scope.fs, &link.path, &real);
                        omissions.note_visit(&link.path, visitor.visit(&found));
                        visitors.give_back(visitor);
                    }
                    Target::Folder(_) if may_enter(&link) && entered == MAX_ENTERED => {
                        omissions.unreadable.push(link.path)
                    }
                    Target::Folder(real) if may_enter(&link) => {
                        entered += 1;
                        let scope = Scope { root: &real, root_kind: Kind::Folder, ..self.scope };
                        let inner = Walk { scope, index: None, spelled_root: Some(&link.path), ..*self };
                        let mut inside = inner.visit_files(wanted, visitors)?;
                        inside.links.sort();
                        batches.push_back((std::mem::take(&mut inside.links), depth + 1));
                        omissions.merge(inside);
                    }
                    Target::Folder(_) => {
                        if self.filter.fits_folder(&link.path) {
                            omissions.fitting_folders.push(link.path.clone());
                        }
                        omissions.links.push(link);
                    }
                    Target::File(_) | Target::Denied => omissions.links.push(link),
                    Target::Unusable => {}
                }
            }
        }
        Ok(())
    }

    /// One of the links that were not followed, if any may lead to what the search is for. It looks at the disk.
    pub(super) fn link_passed_over(&self, omissions: &Omissions) -> Option<PathBuf> {
        let matters = |link: &&Link| match self.target_of(link) {
            Ok(Target::File(_)) => self.filter.admits(&link.path, Kind::File),
            Ok(Target::Folder(_)) => self.filter.admits(&link.path, Kind::Folder),
            Ok(Target::Denied) | Err(_) => true,
            Ok(Target::Unusable) => false,
        };
        let link = omissions.links.iter().take(MAX_EXAMINED).find(matters).or(omissions.links.get(MAX_EXAMINED))?;
        Some(link.path.clone())
    }

    /// A search of all text does not look at links: each would cost it several system calls, mostly for a repeat.
    fn wants_as_file(&self, link: &Link, wanted: Wanted<'_>) -> bool {
        (matches!(wanted, Wanted::Names) || self.filter.selects_files()) && self.filter.admits(&link.path, Kind::File)
    }

    /// Whether the text behind a link is searched under its own name anyway, and the link was not asked for by name.
    fn repeats(&self, link: &Link, real: &Path, wanted: Wanted<'_>) -> bool {
        matches!(wanted, Wanted::Text { .. })
            && !self.filter.spells_name_of(&link.path)
            && self.filter.admits(real, Kind::File)
            && self.reaches(real)
    }

    /// Whether `path` lies beneath the root, in folders that the filter and the policy let the walk enter.
    fn reaches(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != self.scope.root);
        beneath(path, self.scope.root).is_some() && folders.all(|folder| self.admits(folder, Kind::Folder))
    }

    /// A link that a glob names from its start is followed as a `path` is, even if it lies in an ignored folder.
    fn first_link_towards(&self, leading_path: &Path) -> io::Result<Option<Link>> {
        let mut path = self.scope.root.to_owned();
        for name in beneath(leading_path, self.scope.root).into_iter().flatten() {
            path.push(name);
            if name == ".git" || !self.admits(&path, Kind::Folder) {
                break;
            }
            match optional(self.scope.fs.metadata(&path))?.map(|metadata| metadata.kind) {
                Some(Kind::Folder) => {}
                Some(Kind::Link) if self.filter.leads_through(&path) => {
                    return Ok(Some(Link { location: path.clone(), path }));
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn target_of(&self, link: &Link) -> io::Result<Target> {
        let Scope { fs, shows, .. } = self.scope;
        let Some(real) = optional(fs.resolve(&link.location))? else { return Ok(Target::Unusable) };
        let is_allowed = |kind| shows(&real, kind) && shows(&link.path, kind);
        Ok(match optional(fs.metadata(&real))?.map(|metadata| metadata.kind) {
            Some(Kind::Folder) if is_allowed(Kind::Folder) => Target::Folder(real),
            Some(Kind::File) if is_allowed(Kind::File) => Target::File(real),
            _ if shows(&real, Kind::File) => Target::Unusable,
            _ => Target::Denied,
        })
    }
}
