//! A plan as the mounts and Landlock rules of the two Linux tiers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use haft_supervisor::{Access, FileSystemView, Grant, Mount, MountKind};

use super::real_path::RealPath;
use super::{Plan, Tier};

/// What a plan says of one path. When it says several things, the one that is listed last here counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PathAccess {
    Visible,
    Protected,
    Writable,
    ReadOnly,
    Hidden,
}

impl Plan {
    /// What a worker of `tier` needs in order to confine a command.
    pub(crate) fn view(&self, tier: Tier) -> FileSystemView {
        let grants = self.grants.iter().map(|grant| Grant { path: grant.path().into(), access: grant.access });
        match tier {
            Tier::Seatbelt => FileSystemView::default(),
            Tier::Landlock => FileSystemView { grants: grants.collect(), ..FileSystemView::default() },
            Tier::Namespaces => {
                // Some tools list every folder above their own. Only what is mounted can be seen there.
                let listing =
                    self.write_only_grant().is_none().then(|| Grant { path: "/".into(), access: Access::List });
                let is_masked = |path: &Path| self.hidden.iter().chain(&self.withheld).any(|real| real.contains(path));
                let grants = grants.filter(|grant| !is_masked(grant.path.as_ref()));
                FileSystemView { grants: grants.chain(listing).collect(), ..self.mounts() }
            }
        }
    }

    fn access_by_path(&self) -> BTreeMap<&Path, (PathAccess, &RealPath)> {
        let granted = self
            .grants
            .iter()
            .map(|grant| (if grant.writes() { PathAccess::Writable } else { PathAccess::Visible }, &grant.target));
        let taken = [
            (PathAccess::Protected, &self.protected),
            (PathAccess::ReadOnly, &self.read_only),
            (PathAccess::Hidden, &self.hidden),
            (PathAccess::Hidden, &self.withheld),
        ];
        let taken = taken.into_iter().flat_map(|(access, paths)| paths.iter().map(move |real| (access, real)));
        let mut strongest = BTreeMap::new();
        for (access, real) in granted.chain(taken) {
            let (known, _) = strongest.entry(real.path.as_path()).or_insert((access, real));
            *known = access.max(*known);
        }
        strongest
    }

    /// One mount wherever a path's access differs from that of the folder around it.
    fn mounts(&self) -> FileSystemView {
        let is_granted = |path: &Path| self.grants.iter().any(|grant| grant.path() == path);
        let mut mounts = Vec::new();
        let mut pinned = BTreeSet::new();
        let mut enclosing: Vec<(&RealPath, MountKind)> = Vec::new();
        for (path, (access, real)) in self.access_by_path() {
            // The paths are sorted, so a mount that does not contain this one contains no later one either.
            while enclosing.pop_if(|(outer, _)| !outer.contains(path)).is_some() {}
            let outer = enclosing.last().copied();
            let kind = match (access, outer.map(|(_, kind)| kind)) {
                (_, Some(MountKind::Hidden)) => continue,
                (PathAccess::Visible, None) => MountKind::ReadOnly,
                (PathAccess::Protected | PathAccess::ReadOnly, None) if is_granted(path) => MountKind::ReadOnly,
                (PathAccess::Writable, None | Some(MountKind::ReadOnly)) => MountKind::Writable,
                (PathAccess::Protected | PathAccess::ReadOnly, Some(MountKind::Writable)) => MountKind::ReadOnly,
                (PathAccess::Hidden, Some(_)) => MountKind::Hidden,
                _ => continue,
            };
            if let Some((outer, MountKind::Writable)) = outer {
                // Renaming a folder between the two mounts would carry this path away from its rule.
                pinned.extend(path.ancestors().skip(1).take_while(|&above| above != outer.path));
            }
            mounts.push(Mount { path: path.into(), is_folder: real.is_folder, kind });
            enclosing.push((real, kind));
        }
        let is_mounted = |path: &Path| mounts.iter().any(|mount| path.starts_with(&mount.path));
        let links: BTreeMap<_, _> = self.links.iter().filter(|(link, _)| !is_mounted(link)).cloned().collect();
        FileSystemView {
            grants: Vec::new(),
            links: links.into_iter().map(|(link, target)| (link.into(), target.into())).collect(),
            folders: self.folders.iter().map(Into::into).collect(),
            pinned: pinned.into_iter().map(Into::into).collect(),
            mounts,
        }
    }
}
