//! The steps of a plan that ask for hundreds of paths are done again only when their outcome could differ.

use std::path::PathBuf;
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::Plan;
use super::place::Tracer;
use super::trail::Trail;

/// For scenes with one environment, one policy and the same temporary folders.
#[derive(Default)]
pub struct Memory {
    pub(super) built_in: Step,
    pub(super) secrets: Step,
    /// The real path of this process's own home folder.
    pub(super) users_home: OnceLock<Option<PathBuf>>,
}

#[derive(Default)]
pub struct Step(Mutex<Option<Done>>);

struct Done {
    before: Plan,
    paths: Vec<PathBuf>,
    after: Plan,
    trail: Trail,
}

impl Step {
    /// `work` may depend on the plan, on `paths`, and on what it sees through its tracer.
    pub fn apply(&self, plan: Plan, paths: &[PathBuf], work: impl FnOnce(&mut Plan, &mut Tracer)) -> Plan {
        let mut last = self.0.lock();
        let same = last.take().filter(|done| done.before == plan && done.paths == paths);
        let done = same.and_then(|mut done| done.trail.still_holds().then_some(done)).unwrap_or_else(|| {
            let (mut after, mut tracer) = (plan.clone(), Tracer::default());
            work(&mut after, &mut tracer);
            Done { before: plan, paths: paths.into(), after, trail: tracer.trail }
        });
        last.insert(done).after.clone()
    }
}
