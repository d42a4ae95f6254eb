//! A plan as the mounts and Landlock rules of the two Linux tiers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use haft_supervisor::{Access, Grant, Mount, MountKind, View};

use super::place::Place;
use super::{Plan, Tier};

/// What a plan says of one path. When it says several things, the last of these counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Visible,
    Protected,
    Writable,
    ReadOnly,
    Hidden,
}

impl Plan {
    pub fn view(&self, tier: Tier) -> View {
        let grants = self.grants.iter().map(|grant| Grant { path: (&grant.place.path).into(), access: grant.access });
        match tier {
            Tier::Seatbelt => View::default(),
            Tier::Landlock => View { grants: grants.collect(), ..View::default() },
            Tier::Namespaces => {
                // Some tools list every folder above their own. Only what is mounted can be seen there.
                let listing = self.write_only().is_none().then(|| Grant { path: "/".into(), access: Access::List });
                let is_masked = |path: &Path| self.hidden.iter().chain(&self.withheld).any(|place| place.holds(path));
                let grants = grants.filter(|grant| !is_masked(grant.path.as_ref()));
                View { grants: grants.chain(listing).collect(), ..self.mounts() }
            }
        }
    }

    fn claims(&self) -> BTreeMap<&Path, (Claim, &Place)> {
        let granted = self.grants.iter().map(|g| (if g.writes() { Claim::Writable } else { Claim::Visible }, &g.place));
        let taken = [
            (Claim::Protected, &self.protected),
            (Claim::ReadOnly, &self.read_only),
            (Claim::Hidden, &self.hidden),
            (Claim::Hidden, &self.withheld),
        ];
        let taken = taken.into_iter().flat_map(|(claim, places)| places.iter().map(move |place| (claim, place)));
        let mut claims = BTreeMap::new();
        for (claim, place) in granted.chain(taken) {
            let entry = claims.entry(place.path.as_path()).or_insert((claim, place));
            entry.0 = entry.0.max(claim);
        }
        claims
    }

    /// One mount wherever a path's access differs from that of the folder around it.
    fn mounts(&self) -> View {
        let is_granted = |path: &Path| self.grants.iter().any(|grant| grant.place.path == path);
        let mut mounts = Vec::new();
        let mut pinned = BTreeSet::new();
        let mut around: Vec<(&Place, MountKind)> = Vec::new();
        for (path, (claim, place)) in self.claims() {
            while around.pop_if(|(outer, _)| !outer.holds(path)).is_some() {}
            let outer = around.last().copied();
            let kind = match (claim, outer.map(|(_, kind)| kind)) {
                (_, Some(MountKind::Hidden)) => continue,
                (Claim::Visible, None) => MountKind::ReadOnly,
                (Claim::Protected | Claim::ReadOnly, None) if is_granted(path) => MountKind::ReadOnly,
                (Claim::Writable, None | Some(MountKind::ReadOnly)) => MountKind::Writable,
                (Claim::Protected | Claim::ReadOnly, Some(MountKind::Writable)) => MountKind::ReadOnly,
                (Claim::Hidden, Some(_)) => MountKind::Hidden,
                _ => continue,
            };
            if let Some((outer, MountKind::Writable)) = outer {
                pinned.extend(path.ancestors().skip(1).take_while(|&above| above != outer.path));
            }
            mounts.push(Mount { path: path.into(), is_folder: place.is_folder, kind });
            around.push((place, kind));
        }
        let is_mounted = |path: &Path| mounts.iter().any(|mount| path.starts_with(&mount.path));
        let links: BTreeMap<_, _> = self.links.iter().filter(|(link, _)| !is_mounted(link)).cloned().collect();
        View {
            grants: Vec::new(),
            links: links.into_iter().map(|(link, target)| (link.into(), target.into())).collect(),
            folders: self.folders.iter().map(Into::into).collect(),
            pinned: pinned.into_iter().map(Into::into).collect(),
            mounts,
        }
    }
}
