//! What a walk does with the symbolic links that it meets.
//!
//! A link to a file counts as that file, under the link's name. A link to a folder is entered only where a glob leads
//! through it by a part other than `**`, so no loop can keep a walk going. The policy must allow both ends of a link.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use super::shortage::ok_unless_shortage;
use super::walk::{FoundFile, Visitor, VisitorPool, WalkGoal};
use super::{Omissions, Scope, Walk};
use haft_base::{Error, Result};
use haft_fs::{EntryKind, Prefetch, beneath};

/// How many links to folders one search enters. The rest are reported as unreadable.
const MAX_ENTERED_LINKS: usize = 5_000;
/// How many unfollowed links are examined to find one that is worth reporting.
const MAX_EXAMINED_LINKS: usize = 32;

/// A symbolic link that a walk has met.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// The path that results show, which may lead through other links.
    pub path: PathBuf,
    /// The link itself, in its real folder.
    pub location: PathBuf,
}

enum LinkTarget {
    File(PathBuf),
    Folder(PathBuf),
    /// The policy does not allow the target, whether it exists or not.
    Denied,
    /// The target is missing, a loop of links, or a device.
    Unusable,
}

impl Walk<'_> {
    /// Follows the links in `omissions` that the search asks for, and leaves the others there.
    pub(super) fn follow_links<V: Visitor>(
        &self,
        goal: WalkGoal<'_>,
        visitors: &VisitorPool<'_, V>,
        omissions: &mut Omissions,
    ) -> Result<()> {
        let mut links_found = BTreeSet::from_iter(std::mem::take(&mut omissions.links));
        let failed = |error: io::Error| Error::io(&error, "a link");
        if omissions.has_ignored {
            for path in self.filter.leading_paths() {
                links_found.extend(self.first_link_towards(path).map_err(failed)?);
            }
        }
        // Each batch comes with the number of links to folders that led to it.
        let mut batches = VecDeque::from([(Vec::from_iter(links_found), 0)]);
        let mut entered = 0;
        while let Some((links, depth)) = batches.pop_front() {
            let may_enter =
                |link: &Link| depth < self.filter.max_named_levels() && self.filter.leads_through(&link.path);
            let (links, unwanted): (Vec<_>, Vec<_>) =
                links.into_iter().partition(|link| self.wants_as_file(link, goal) || may_enter(link));
            omissions.links.extend(unwanted);
            if self.scope.fs.is_remote() {
                self.scope
                    .fs
                    .prefetch(Prefetch::Resolving, &Vec::from_iter(links.iter().map(|link| link.location.clone())));
            }
            for link in links {
                self.scope.cancel.check()?;
                match self.target_of(&link).map_err(failed)? {
                    LinkTarget::File(real)
                        if self.wants_as_file(&link, goal) && !self.is_duplicate(&link, &real, goal) =>
                    {
                        let mut visitor = visitors.take();
                        let found = FoundFile::new(self.scope.fs, &link.path, &real);
                        omissions.record_visit(&link.path, visitor.visit(&found));
                        visitors.give_back(visitor);
                    }
                    LinkTarget::Folder(_) if may_enter(&link) && entered == MAX_ENTERED_LINKS => {
                        omissions.unreadable.push(link.path)
                    }
                    LinkTarget::Folder(real) if may_enter(&link) => {
                        entered += 1;
                        let scope = Scope { root: &real, root_kind: EntryKind::Folder, ..self.scope };
                        let inner = Walk { scope, index: None, link_to_root: Some(&link.path), ..*self };
                        let mut inside = inner.visit_files(goal, visitors)?;
                        inside.links.sort();
                        batches.push_back((std::mem::take(&mut inside.links), depth + 1));
                        omissions.merge(inside);
                    }
                    LinkTarget::Folder(_) => {
                        if self.filter.matches_folder(&link.path) {
                            omissions.matching_folders.push(link.path.clone());
                        }
                        omissions.links.push(link);
                    }
                    LinkTarget::File(_) | LinkTarget::Denied => omissions.links.push(link),
                    LinkTarget::Unusable => {}
                }
            }
        }
        Ok(())
    }

    /// One of the links that were not followed, if any may lead to what the search is for. It looks at the disk.
    pub(super) fn relevant_unfollowed_link(&self, omissions: &Omissions) -> Option<PathBuf> {
        let is_relevant = |link: &&Link| match self.target_of(link) {
            Ok(LinkTarget::File(_)) => self.filter.admits(&link.path, EntryKind::File),
            Ok(LinkTarget::Folder(_)) => self.filter.admits(&link.path, EntryKind::Folder),
            Ok(LinkTarget::Denied) | Err(_) => true,
            Ok(LinkTarget::Unusable) => false,
        };
        let link = omissions
            .links
            .iter()
            .take(MAX_EXAMINED_LINKS)
            .find(is_relevant)
            .or(omissions.links.get(MAX_EXAMINED_LINKS))?;
        Some(link.path.clone())
    }

    /// Whether the search wants the link if it leads to a file. A text search with no glob or type wants none: each
    /// link costs several system calls, and most lead to a file that is searched anyway.
    fn wants_as_file(&self, link: &Link, goal: WalkGoal<'_>) -> bool {
        (matches!(goal, WalkGoal::Names) || self.filter.selects_files())
            && self.filter.admits(&link.path, EntryKind::File)
    }

    /// Whether the text behind a link is searched under its own name anyway, and the link was not asked for by name.
    fn is_duplicate(&self, link: &Link, real: &Path, goal: WalkGoal<'_>) -> bool {
        matches!(goal, WalkGoal::Text { .. })
            && !self.filter.names_exactly(&link.path)
            && self.filter.admits(real, EntryKind::File)
            && self.reaches(real)
    }

    /// Whether `path` lies beneath the root, in folders that the filter and the policy let the walk enter.
    fn reaches(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != self.scope.root);
        beneath(path, self.scope.root).is_some() && folders.all(|folder| self.admits(folder, EntryKind::Folder))
    }

    /// The first link along the literal start of a glob. Such a link is followed even inside an ignored folder, as it
    /// would be if it were the search's `path`.
    fn first_link_towards(&self, leading_path: &Path) -> io::Result<Option<Link>> {
        let mut path = self.scope.root.to_owned();
        for name in beneath(leading_path, self.scope.root).into_iter().flatten() {
            path.push(name);
            if name == ".git" || !self.admits(&path, EntryKind::Folder) {
                break;
            }
            match ok_unless_shortage(self.scope.fs.metadata(&path))?.map(|metadata| metadata.kind) {
                Some(EntryKind::Folder) => {}
                Some(EntryKind::Link) if self.filter.leads_through(&path) => {
                    return Ok(Some(Link { location: path.clone(), path }));
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn target_of(&self, link: &Link) -> io::Result<LinkTarget> {
        let Scope { fs, is_visible, .. } = self.scope;
        let Some(real) = ok_unless_shortage(fs.resolve(&link.location))? else { return Ok(LinkTarget::Unusable) };
        let is_allowed = |kind| is_visible(&real, kind) && is_visible(&link.path, kind);
        Ok(match ok_unless_shortage(fs.metadata(&real))?.map(|metadata| metadata.kind) {
            Some(EntryKind::Folder) if is_allowed(EntryKind::Folder) => LinkTarget::Folder(real),
            Some(EntryKind::File) if is_allowed(EntryKind::File) => LinkTarget::File(real),
            _ if is_visible(&real, EntryKind::File) => LinkTarget::Unusable,
            _ => LinkTarget::Denied,
        })
    }
}
