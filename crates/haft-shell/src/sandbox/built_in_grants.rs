//! The system, the toolchains and the temporary folders. None of them may open what lies around the working folder, or
//! the application that hosts Haft.

use std::fs;
use std::path::{Path, PathBuf};

use haft_supervisor::Access;

use super::monorepo::MANIFESTS;
use super::place::{Link, Place, Tracer};
use super::{Plan, Purpose, Scene, git, toolchains};
use haft_fs::beneath;

/// A path's real place, and the links on the way to it.
type Traced = (Place, Vec<Link>);

/// The folders that no built-in grant may hold.
struct Private<'a> {
    homes: &'a [PathBuf],
    cwd: &'a Path,
    /// The host's own working folder, if it holds a project.
    application: Option<PathBuf>,
}

impl<'a> Private<'a> {
    fn new(cwd: &'a Path, homes: &'a [PathBuf], tracer: &mut Tracer) -> Self {
        let is_below_homes = |folder: &Path| !homes.iter().any(|home| home.starts_with(folder));
        let application = std::env::current_dir().ok().filter(|own| is_below_homes(own) && is_project(own, tracer));
        Self { homes, cwd, application }
    }

    fn projects(&self) -> impl Iterator<Item = &Path> {
        [self.cwd].into_iter().chain(self.application.as_deref())
    }
}

impl Plan {
    pub(super) fn grant_built_in(&mut self, scene: &Scene, homes: &[PathBuf], tracer: &mut Tracer) {
        let private = &Private::new(scene.cwd, homes, tracer);
        for path in toolchains::SYSTEM {
            if let Some((place, links)) = tracer.follow(Path::new(path)).filter(|found| is_grantable(found, homes)) {
                self.links.extend(links);
                self.grant_system(place, private, tracer);
            }
        }
        self.grant_toolchains(scene, private, tracer);
        // A file that commands can write does not get to name others.
        let read = |file: &Path| {
            tracer.follow(file).filter(|found| file.is_file() && !self.is_changeable(found))?;
            fs::read_to_string(file).ok()
        };
        for path in git::settings::named_by(&git::settings::of_user(scene.environment), scene.environment, read).files {
            self.grant_behind(tracer.follow(&path), Purpose::Git, private);
        }
        if let Some(root) = self.monorepo.clone() {
            // Links are not followed here, since the commands of another package may have put them there.
            let ancestors = scene.cwd.ancestors().skip(1).take_while(|above| above.starts_with(root.path()));
            let wanted = ancestors.flat_map(|above| toolchains::IN_ANCESTORS.iter().map(|name| above.join(name)));
            self.grant(wanted.filter_map(|path| tracer.exactly_at(&path)), Access::Read, Purpose::Ancestor);
        }
        let scratch = scene.scratch.into_iter().filter_map(|folder| tracer.exactly_at(folder));
        self.grant(scratch, Access::Scratch, Purpose::Temporary);
        self.grant(tracer.exactly_at(scene.saved_output), Access::Read, Purpose::Temporary);
        // The host writes there, so no command may put a link in its place, even if the policy covers it.
        self.protected.extend(tracer.exactly_at(scene.saved_output));
    }

    /// A folder of the system's that holds a project, as `/usr` holds `/usr/src/app`, gives way to its other entries.
    fn grant_system(&mut self, place: Place, private: &Private, tracer: &mut Tracer) {
        if self.can_read(&place.path) {
            return;
        }
        if !private.projects().any(|project| place.holds(project) && place.path != project) {
            return self.grant([place], Access::Read, Purpose::System);
        }
        for entry in tracer.trail.list(&place.path).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_systems = toolchains::SYSTEM_SUBFOLDERS.iter().any(|name| path.ends_with(name));
            let leads_to_project = private.projects().any(|project| project.starts_with(&path));
            if path.ends_with(".git") || (leads_to_project && !is_systems) {
                continue;
            }
            if let Some(inner) = tracer.exactly_at(&path) {
                self.grant_system(inner, private, tracer);
            } else if let Ok(target) = fs::read_link(&path) {
                self.links.push((path, target));
            }
        }
    }

    fn grant_toolchains(&mut self, scene: &Scene, private: &Private, tracer: &mut Tracer) {
        // An application has its own `bin` or `node_modules/.bin` on `PATH`, and its code is no toolchain.
        let closed_projects = self.closed_projects(private, tracer);
        let is_closed_code = |place: &Place| {
            let mut inside = closed_projects.iter().filter_map(|project| beneath(&place.path, project));
            inside.any(|path| {
                toolchains::BESIDE_BIN.iter().chain(&["node_modules/.bin"]).any(|name| path == Path::new(name))
            })
        };
        for path in toolchains::candidates(scene.environment) {
            let found = tracer.follow(&path).filter(|(place, _)| !is_closed_code(place));
            self.grant_behind(found, Purpose::Toolchain, private);
        }
        self.grant_behind(tracer.follow(scene.program), Purpose::Toolchain, private);
        for path in scene.served {
            // A command could have put a link there, to open up a folder of its choice.
            let found = tracer.follow(path).filter(|found| !self.is_changeable(found));
            let installation = found.as_ref().map(|(place, _)| toolchains::installation(&place.path));
            for folder in installation.into_iter().flatten() {
                self.grant_behind(tracer.follow(&folder), Purpose::Toolchain, private);
            }
            self.grant_behind(found, Purpose::Toolchain, private);
        }
    }

    /// The application, and the projects around the working folder, apart from its monorepo.
    fn closed_projects<'a>(&self, private: &'a Private, tracer: &mut Tracer) -> Vec<&'a Path> {
        let around = git::folders_above(private.cwd, private.homes).filter(|above| is_project(above, tracer));
        let is_open = |folder: &Path| self.monorepo.as_ref().is_some_and(|root| folder.starts_with(root.path()));
        around.chain(private.application.as_deref()).filter(|project| !is_open(project)).collect()
    }

    /// Grants reading where a path leads, unless it holds a project, or a command could have chosen it.
    fn grant_behind(&mut self, found: Option<Traced>, purpose: Purpose, private: &Private) {
        let Some((place, links)) = found.filter(|found| is_grantable(found, private.homes)) else { return };
        if links.iter().any(|(link, _)| self.can_write(link)) {
            return;
        }
        self.links.extend(links);
        if !self.can_read(&place.path) && !private.projects().any(|project| place.holds(project)) {
            self.grant([place], Access::Read, purpose);
        }
    }

    fn is_changeable(&self, (place, links): &Traced) -> bool {
        self.can_write(&place.path) || links.iter().any(|(link, _)| self.can_write(link))
    }
}

fn is_project(folder: &Path, tracer: &mut Tracer) -> bool {
    [".git"].iter().chain(MANIFESTS).any(|name| tracer.follow(&folder.join(name)).is_some())
}

/// False for what would open all of a home folder, and for what each command has of its own.
fn is_grantable((place, links): &Traced, homes: &[PathBuf]) -> bool {
    let opens_home = place.path == Path::new("/") || homes.iter().any(|home| place.holds(home));
    let is_special = |path: &Path| path.starts_with("/dev") || path.starts_with("/proc");
    !opens_home && !is_special(&place.path) && !links.iter().any(|(link, _)| is_special(link))
}
