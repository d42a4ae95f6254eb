//! Commands that run on after their call has returned.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::{JobListener, StartedCommand, StopReason};
use haft_base::{Error, ErrorCode, Result, counted, forget_oldest, listed, quoted};

/// A command that runs on, or ran on, after its call.
pub struct Job {
    /// Such as `job-3`.
    pub id: String,
    /// The command itself.
    pub command: StartedCommand,
}

impl Job {
    /// Whether any of its processes is left.
    pub fn is_running(&self) -> bool {
        !self.command.execution.status().is_done
    }
}

/// The running jobs of one folder, and the latest that have ended.
#[derive(Default)]
pub struct Jobs {
    /// The oldest first.
    jobs: Mutex<Vec<Arc<Job>>>,
    /// How many there have been. It stays locked from the check of the limit until the job is in the list.
    count: Mutex<u64>,
}

/// The right to add one job. While it is held, [`Jobs::reserve`] blocks.
pub struct JobPermit<'a> {
    jobs: &'a Jobs,
    count: MutexGuard<'a, u64>,
    max_jobs: usize,
}

impl Jobs {
    /// Reserves room for one more job. Fails if `max_jobs` are running.
    pub fn reserve(&self, max_jobs: usize) -> Result<JobPermit<'_>> {
        let count = self.count.lock();
        let running: Vec<_> = self.list().into_iter().filter(|job| job.is_running()).collect();
        if running.len() >= max_jobs {
            let ids = listed(running.iter().map(|job| &job.id));
            let cause = format!("The limit of {} is reached ({ids})", counted(max_jobs, "running job"));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Stop one with `job`, or wait until one has ended")
                .with_reason("too-many-jobs"));
        }
        Ok(JobPermit { jobs: self, count, max_jobs })
    }

    /// All jobs that are remembered, the oldest first.
    pub fn list(&self) -> Vec<Arc<Job>> {
        self.jobs.lock().clone()
    }

    /// Finds a job by its id, or by the number in it.
    pub fn get(&self, id: &str) -> Result<Arc<Job>> {
        let jobs = self.list();
        if let Some(job) = jobs.iter().find(|job| job.id == id || job.id.strip_prefix("job-") == Some(id)) {
            return Ok(job.clone());
        }
        let next = if jobs.is_empty() {
            "Start one with `run_in_background` in `bash`".to_owned()
        } else {
            format!("Use one of {}", listed(jobs.iter().rev().map(|job| &job.id)))
        };
        Err(Error::new(ErrorCode::NotFound, format!("There is no job {}", quoted(id)), next).with_reason("no-such-job"))
    }

    /// Forgets the jobs that have ended. Their ids are not used again.
    pub fn forget_ended(&self) {
        self.jobs.lock().retain(|job| job.is_running());
    }

    /// Stops all jobs side by side. It forgets them too, since even an ended job holds its sandbox's descriptors.
    pub async fn stop_all(&self) {
        let jobs = std::mem::take(&mut *self.jobs.lock());
        let stopping: Vec<_> = jobs.iter().map(|job| job.command.execution.stop(StopReason::Stopped)).collect();
        for stopped in stopping {
            stopped.await;
        }
    }
}

impl JobPermit<'_> {
    /// Makes a job of `started`. At most `max_jobs` ended jobs are remembered, so the oldest may be forgotten.
    pub fn add(mut self, started: StartedCommand, listener: Option<JobListener>) -> Arc<Job> {
        *self.count += 1;
        let job = Arc::new(Job { id: format!("job-{}", self.count), command: started });
        tracing::debug!(command = job.command.execution.id(), job = %job.id, "a command became a job");
        if let Some(listener) = listener {
            job.command.execution.subscribe(job.id.clone(), listener);
        }
        let mut jobs = self.jobs.jobs.lock();
        forget_oldest(&mut jobs, self.max_jobs, |job| !job.is_running());
        jobs.push(job.clone());
        job
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use haft_supervisor::{Exit, Input};

    use super::*;
    use crate::execution::tests::{attached, finish};
    use crate::launch::Executor;
    use crate::system::Channel;

    fn add(jobs: &Jobs, max_jobs: usize) -> Result<(Arc<Job>, Channel)> {
        let permit = jobs.reserve(max_jobs)?;
        let (execution, worker) = attached(Input::Closed, |_| {});
        let executor = Executor::Application { error: Arc::default() };
        Ok((permit.add(StartedCommand::new(execution, "true", Path::new("/"), executor), None), worker))
    }

    #[test]
    fn only_running_jobs_count_against_the_limit_and_ids_are_never_reused() {
        let jobs = Jobs::default();
        let (first, worker) = add(&jobs, 1).unwrap();
        assert_eq!(
            add(&jobs, 1).err().unwrap().to_string(),
            "The limit of 1 running job is reached (job-1). Stop one with `job`, or wait until one has ended."
        );
        finish(&first.command.execution, &worker, Exit::Code(0));
        jobs.forget_ended();
        let _second = add(&jobs, 1).unwrap();
        assert_eq!(jobs.list().iter().map(|job| job.id.clone()).collect::<Vec<_>>(), ["job-2"]);
        assert_eq!(jobs.get("2").unwrap().id, "job-2");
    }
}
