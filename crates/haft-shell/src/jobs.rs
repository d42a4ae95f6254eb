//! Commands that run on after their call has returned.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{Ending, Launched, Listener};
use haft_base::{Error, ErrorCode, Result, counted, forget_oldest, listed, quoted};

pub struct Job {
    pub id: String,
    pub started: Launched,
}

impl Job {
    pub fn is_running(&self) -> bool {
        !self.started.execution.status().is_done
    }
}

#[derive(Default)]
pub struct Jobs {
    /// The oldest first.
    jobs: Mutex<Vec<Arc<Job>>>,
    /// How many there have been. It stays locked from the check of the limit until the job is in the list.
    count: Mutex<u64>,
}

/// The right to add one job.
pub struct Vacancy<'a> {
    jobs: &'a Jobs,
    count: MutexGuard<'a, u64>,
    max_jobs: usize,
}

impl Jobs {
    pub fn vacancy(&self, max_jobs: usize) -> Result<Vacancy<'_>> {
        let count = self.count.lock();
        let running: Vec<_> = self.list().into_iter().filter(|job| job.is_running()).collect();
        if running.len() >= max_jobs {
            let ids = listed(running.iter().map(|job| &job.id));
            let cause = format!("The limit of {} is reached ({ids})", counted(max_jobs, "running job"));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Stop one with `job`, or wait until one has ended"));
        }
        Ok(Vacancy { jobs: self, count, max_jobs })
    }

    pub fn list(&self) -> Vec<Arc<Job>> {
        self.jobs.lock().clone()
    }

    pub fn get(&self, id: &str) -> Result<Arc<Job>> {
        let jobs = self.list();
        jobs.iter().find(|job| job.id == id || job.id.strip_prefix("job-") == Some(id)).cloned().ok_or_else(|| {
            let next = match jobs.is_empty() {
                true => "Start one with `run_in_background` in `bash`".to_owned(),
                false => format!("Use one of {}", listed(jobs.iter().rev().map(|job| &job.id))),
            };
            Error::new(ErrorCode::NotFound, format!("There is no job {}", quoted(id)), next)
        })
    }

    /// Their ids are not used again.
    pub fn forget_ended(&self) {
        self.jobs.lock().retain(|job| job.is_running());
    }

    /// Forgets them too, since even an ended job holds its sandbox's descriptors.
    pub async fn stop_all(&self) {
        let jobs = std::mem::take(&mut *self.jobs.lock());
        let stopping: Vec<_> = jobs.iter().map(|job| job.started.execution.stop(Ending::Stopped)).collect();
        for stopped in stopping {
            stopped.await;
        }
    }
}

impl Vacancy<'_> {
    /// As many ended jobs are remembered as may run.
    pub fn fill(mut self, started: Launched, listener: Option<Listener>) -> Arc<Job> {
        *self.count += 1;
        let job = Arc::new(Job { id: format!("job-{}", self.count), started });
        if let Some(listener) = listener {
            job.started.execution.announce_to(job.id.clone(), listener);
        }
        let mut jobs = self.jobs.jobs.lock();
        forget_oldest(&mut jobs, self.max_jobs, |job| !job.is_running());
        jobs.push(job.clone());
        job
    }
}
