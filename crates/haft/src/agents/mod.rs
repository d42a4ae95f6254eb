//! Keeps track of sub-agents: how many run, for how long, and what they answered.
//!
//! The host runs each sub-agent, since only it has the model. A run is one request to the host, which stays open until
//! the run ends. Withdrawing the request stops the run.

mod task;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;
use tracing::debug;

pub use task::{SubAgentStatus, SubAgentTask, SubAgentUsage};

use self::task::Ending;
use haft_base::{Cancel, Error, ErrorCode, HostChannel, Result, counted, forget_oldest, listed, quoted, runtime};

/// What a new sub-agent is to do.
pub struct SubAgentSpec<'a> {
    /// The kind of agent, among those that the program configured.
    pub agent: &'a str,
    /// The task, as the sub-agent reads it.
    pub prompt: &'a str,
    /// A few words that name the task in lists.
    pub description: String,
    /// After this time the run is stopped.
    pub timeout: Duration,
}

/// The limits of one registry.
pub struct SubAgentLimits {
    /// The most sub-agents that run at once.
    pub max_running: usize,
    /// The most ended sub-agents that are remembered.
    pub max_ended: usize,
    /// The most characters that are kept of an answer.
    pub max_result_chars: usize,
}

/// The argument of the host's `run` function.
#[derive(Serialize)]
struct RunRequest<'a> {
    id: &'a str,
    agent: &'a str,
    prompt: &'a str,
}

struct SubAgent {
    task: SubAgentTask,
    started: Instant,
    stop: Cancel,
    /// Whether a wait has returned its result.
    is_reported: bool,
}

impl SubAgent {
    fn is_running(&self) -> bool {
        self.task.status == SubAgentStatus::Running
    }

    /// A copy of the task, with its elapsed time up to date.
    fn snapshot(&self) -> SubAgentTask {
        let mut task = self.task.clone();
        if self.is_running() {
            task.elapsed_ms = self.started.elapsed().as_millis() as u64;
        }
        task
    }
}

/// Identifies one `agent` tool, for as long as that tool exists.
#[derive(Default)]
pub struct SubAgentRegistryKey(Arc<()>);

/// One folder's registries: one for each `agent` tool that was called there.
#[derive(Default)]
pub struct SubAgentRegistries(Mutex<Vec<(Weak<()>, SubAgentRegistry)>>);

impl SubAgentRegistries {
    /// The registry of `tool`, made on first use. Idle registries of tools that no longer exist are dropped.
    pub fn for_tool(&self, tool: &SubAgentRegistryKey) -> SubAgentRegistry {
        let mut registries = self.0.lock();
        registries.retain(|(owner, registry)| owner.strong_count() > 0 || registry.has_running());
        let key = Arc::downgrade(&tool.0);
        if let Some((_, registry)) = registries.iter().find(|(owner, _)| owner.ptr_eq(&key)) {
            return registry.clone();
        }
        let registry = SubAgentRegistry::default();
        registries.push((key, registry.clone()));
        registry
    }

    /// Whether any sub-agent runs in the folder.
    pub fn has_running(&self) -> bool {
        self.0.lock().iter().any(|(_, registry)| registry.has_running())
    }
}

/// The sub-agents of one `agent` tool in one folder, the oldest first. Clones share the list.
#[derive(Clone, Default)]
pub struct SubAgentRegistry(Arc<watch::Sender<Vec<SubAgent>>>);

impl SubAgentRegistry {
    /// Has the host start a sub-agent, and returns at once. The run is stopped when `parent` fires. Fails if too many
    /// are running.
    pub fn start(
        &self,
        spec: SubAgentSpec<'_>,
        limits: &SubAgentLimits,
        host: &HostChannel,
        parent: &Cancel,
    ) -> Result<SubAgentTask> {
        let SubAgentSpec { agent, prompt, description, timeout } = spec;
        let task = SubAgentTask::new(agent, description);
        let stop = parent.child();
        if !self.try_add(&task, &stop, limits) {
            let cause = format!("The limit of {} is reached", counted(limits.max_running, "concurrent sub-agent"));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Wait for one, or stop one"));
        }
        debug!(id = task.id, "sub-agent started");
        let run = host.ask("run", json!([RunRequest { id: &task.id, agent, prompt }]));
        let registry = self.clone();
        let id = task.id.clone();
        let max_result_chars = limits.max_result_chars;
        runtime().spawn(async move {
            let ending = tokio::select! {
                biased;
                () = stop.cancelled() => Ending::Stopped,
                reply = tokio::time::timeout(timeout, run) => reply.map_or(Ending::TimedOut(timeout), Ending::Replied),
            };
            registry.record_ending(&id, ending, max_result_chars);
        });
        Ok(task)
    }

    /// All the tasks that are remembered.
    pub fn list(&self) -> Vec<SubAgentTask> {
        self.0.borrow().iter().map(SubAgent::snapshot).collect()
    }

    /// One task. If there is none with this id, the error lists the ids that there are.
    pub fn get(&self, id: &str) -> Result<SubAgentTask> {
        self.with_agent(id, SubAgent::snapshot)
    }

    /// The ids of the tasks whose result no wait has returned yet. If there are none, the ids of all tasks.
    pub fn outstanding(&self) -> Vec<String> {
        let agents = self.0.borrow();
        let are_all_reported = agents.iter().all(|agent| agent.is_reported);
        agents
            .iter()
            .filter(|agent| are_all_reported || !agent.is_reported)
            .map(|agent| agent.task.id.clone())
            .collect()
    }

    /// Stops a sub-agent, and blocks until it has ended.
    pub fn stop(&self, id: &str, cancel: &Cancel) -> Result<SubAgentTask> {
        self.with_agent(id, |agent| agent.stop.cancel())?;
        Ok(self.wait(&[id.into()], 1, Duration::MAX, cancel)?.remove(0))
    }

    /// Blocks until `count` of the tasks have ended, or `timeout` has passed. Gives all of them, ended or not.
    pub fn wait(&self, ids: &[String], count: usize, timeout: Duration, cancel: &Cancel) -> Result<Vec<SubAgentTask>> {
        let mut tasks = ids.iter().map(|id| self.get(id)).collect::<Result<Vec<_>>>()?;
        let have_enough_ended = |agents: &Vec<SubAgent>| {
            let running = agents.iter().filter(|agent| agent.is_running() && ids.contains(&agent.task.id)).count();
            ids.len() - running >= count
        };
        let mut changes = self.0.subscribe();
        cancel.wait_for(timeout, changes.wait_for(have_enough_ended));
        cancel.check()?;
        self.0.send_modify(|agents| {
            for task in &mut tasks {
                if let Some(agent) = agents.iter_mut().find(|agent| agent.task.id == task.id) {
                    *task = agent.snapshot();
                    agent.is_reported = !agent.is_running();
                }
            }
        });
        Ok(tasks)
    }

    fn has_running(&self) -> bool {
        self.0.borrow().iter().any(SubAgent::is_running)
    }

    /// Adds a running task, and gives `false` if there is no room for it.
    fn try_add(&self, task: &SubAgentTask, stop: &Cancel, limits: &SubAgentLimits) -> bool {
        self.0.send_if_modified(|agents| {
            if agents.iter().filter(|agent| agent.is_running()).count() >= limits.max_running {
                return false;
            }
            forget_oldest(agents, limits.max_ended, |agent| !agent.is_running());
            agents.push(SubAgent {
                task: task.clone(),
                started: Instant::now(),
                stop: stop.clone(),
                is_reported: false,
            });
            true
        })
    }

    fn record_ending(&self, id: &str, ending: Ending, max_result_chars: usize) {
        self.0.send_modify(|agents| {
            if let Some(agent) = agents.iter_mut().find(|agent| agent.task.id == id) {
                agent.task = agent.snapshot();
                agent.task.record_ending(ending, max_result_chars);
                debug!(id, status = ?agent.task.status, elapsed_ms = agent.task.elapsed_ms, "sub-agent ended");
            }
        });
    }

    fn with_agent<T>(&self, id: &str, action: impl FnOnce(&SubAgent) -> T) -> Result<T> {
        let agents = self.0.borrow();
        if let Some(agent) = agents.iter().find(|agent| agent.task.id == id) {
            return Ok(action(agent));
        }
        let next = if agents.is_empty() {
            "Start one first".to_owned()
        } else {
            format!("Use one of {}", listed(agents.iter().rev().map(|agent| &agent.task.id)))
        };
        Err(Error::new(ErrorCode::NotFound, format!("The sub-agent task {} was not found", quoted(id)), next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: SubAgentLimits = SubAgentLimits { max_running: 1, max_ended: 10, max_result_chars: 3 };

    fn start(registry: &SubAgentRegistry, host: &HostChannel) -> Result<SubAgentTask> {
        let spec =
            SubAgentSpec { agent: "general", prompt: "Count", description: "Count".into(), timeout: Duration::MAX };
        registry.start(spec, &LIMITS, host, &Cancel::default())
    }

    #[test]
    fn a_long_answer_is_cut_by_characters() {
        let registry = SubAgentRegistry::default();
        let (host, requests) = HostChannel::connect();
        let id = start(&registry, &host).unwrap().id;
        let usage = json!({ "steps": 2, "inputTokens": 10, "outputTokens": 5 });
        requests.answer(1, Ok(json!({ "text": "äöüß", "usage": usage, "isOutOfSteps": false })));
        let mut task =
            registry.wait(std::slice::from_ref(&id), 1, Duration::MAX, &Cancel::default()).unwrap().remove(0);
        task.elapsed_ms = 0;
        let expected = json!({
            "id": id, "agent": "general", "description": "Count", "status": "completed", "elapsedMs": 0,
            "result": "äöü", "truncated": true, "usage": usage,
        });
        assert_eq!(json!(task), expected);
    }

    #[test]
    fn stopping_a_sub_agent_makes_room_for_the_next() {
        let registry = SubAgentRegistry::default();
        let (host, _requests) = HostChannel::connect();
        let first = start(&registry, &host).unwrap();
        assert_eq!(start(&registry, &host).err().map(|error| error.code), Some(ErrorCode::TooLarge));
        assert_eq!(registry.stop(&first.id, &Cancel::default()).unwrap().status, SubAgentStatus::Stopped);
        let second = start(&registry, &host).unwrap();
        assert_eq!(registry.outstanding(), [second.id]);
    }
}
