//! Two steps of a plan look at hundreds of paths. Their results are kept, and rebuilt only when they could differ.

use std::path::PathBuf;
use std::sync::OnceLock;

use parking_lot::Mutex;
use tracing::debug;

use super::Plan;
use super::real_path::PathResolver;
use super::stat_cache::StatCache;

/// What earlier plans computed. It holds only for one environment, one policy and the same temporary folders.
#[derive(Default)]
pub(crate) struct PlanCache {
    pub(super) built_in_grants: CachedStep,
    pub(super) secrets: CachedStep,
    /// The real path of this process's own home folder.
    pub(super) host_home: OnceLock<Option<PathBuf>>,
}

/// The last result of one step of building a plan.
#[derive(Default)]
pub(super) struct CachedStep(Mutex<Option<StepResult>>);

struct StepResult {
    before: Plan,
    programs: Vec<PathBuf>,
    after: Plan,
    /// The files that `after` was computed from.
    files: StatCache,
}

impl CachedStep {
    /// Returns `plan` as `step` changes it. `name` is for the log.
    ///
    /// `step` may depend only on the plan, on `programs`, and on what it sees through its resolver.
    pub fn apply(
        &self,
        name: &str,
        plan: Plan,
        programs: &[PathBuf],
        step: impl FnOnce(&mut Plan, &mut PathResolver),
    ) -> Plan {
        let mut last = self.0.lock();
        let cause = match last.take() {
            None => "nothing is cached",
            Some(result) if result.before != plan => "an earlier step gave another result",
            Some(result) if result.programs != programs => "the program is another",
            Some(mut result) => {
                if result.files.revalidate() {
                    return last.insert(result).after.clone();
                }
                "a file has changed"
            }
        };
        debug!(step = name, cause, "rebuilding a step of the sandbox plan");
        let mut after = plan.clone();
        let mut resolver = PathResolver::default();
        step(&mut after, &mut resolver);
        let result = StepResult { before: plan, programs: programs.into(), after, files: resolver.stat_cache };
        last.insert(result).after.clone()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use haft_test_support::Tree;

    use super::*;

    #[test]
    fn a_step_runs_again_only_when_what_it_looked_for_has_changed() {
        let tree = Tree::new(&[]);
        let cache = CachedStep::default();
        let step_runs = || {
            let mut has_run = false;
            cache.apply("test", Plan::default(), &[], |_, resolver| {
                resolver.resolve(&tree.path("wanted"));
                has_run = true;
            });
            has_run
        };
        assert!(step_runs());
        assert!(!step_runs());
        std::fs::write(tree.path("unrelated"), "").unwrap();
        assert!(!step_runs());
        std::fs::write(tree.path("wanted"), "").unwrap();
        assert!(step_runs());
    }
}
