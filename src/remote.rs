//! The methods of `NativeWorkspace`, for a workspace on another machine.

use std::sync::{Arc, OnceLock};

use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result};
use napi_derive::napi;

use super::call::NativeTool;
use super::events::{EventCallback, listener};
use super::{deferred, from_json, promise};
use haft::tool::Configured;
use haft::tools::Toolbox;
use haft_base::run_blocking;
use haft_remote::{Plan, Remote};

#[napi]
pub struct NativeRemote {
    plan: Option<Plan>,
    remote: Arc<OnceLock<Remote>>,
}

impl NativeRemote {
    fn remote(&self) -> Result<&Remote> {
        self.remote.get().ok_or_else(|| Error::from_reason("The workspace is not connected"))
    }

    fn chore(&self, tool: std::result::Result<Arc<dyn Configured>, String>) -> Result<NativeTool> {
        let (remote, tool) = (self.remote()?, tool.map_err(Error::from_reason)?);
        let far = remote.chore(&*tool);
        Ok(NativeTool::new(remote.near.workspace.clone(), tool).forwarding(Some(far)))
    }
}

#[napi]
impl NativeRemote {
    #[napi(constructor, catch_unwind)]
    pub fn new(target: String, options: String, on_event: Option<EventCallback>) -> Result<Self> {
        let plan = Plan::new(from_json(&target)?, from_json(&options)?, on_event.map(listener));
        Ok(Self { plan: Some(plan.map_err(Error::from_reason)?), remote: Arc::default() })
    }

    #[napi(catch_unwind)]
    pub fn connect<'env>(&mut self, env: &'env Env) -> Result<Object<'env>> {
        let plan = self.plan.take().ok_or_else(|| Error::from_reason("It connects only once"))?;
        let ((failure, resolve), slot) = (deferred(env)?, self.remote.clone());
        run_blocking(move |thread| {
            let connected = thread.map_err(|error| error.to_string()).and_then(|()| Remote::connect(plan));
            resolve(connected.map(|remote| _ = slot.set(remote)).err());
        });
        Ok(failure)
    }

    #[napi(catch_unwind)]
    pub fn default_names(&self) -> Result<Vec<String>> {
        Ok(self.remote()?.default_names.clone())
    }

    #[napi(catch_unwind)]
    pub fn own_name(&self, name: String) -> Result<&'static str> {
        self.remote()?.near.own_name(&name).map_err(Error::from_reason)
    }

    #[napi(catch_unwind)]
    pub fn tool(&self, name: String, overrides: String) -> Result<NativeTool> {
        let remote = self.remote()?;
        let (tool, far) = remote.tool(&name, from_json(&overrides)?).map_err(Error::from_reason)?;
        Ok(NativeTool::new(remote.near.workspace.clone(), tool).forwarding(far))
    }

    #[napi(catch_unwind)]
    pub fn undo(&self) -> Result<NativeTool> {
        self.chore(Toolbox::undo())
    }

    #[napi(catch_unwind)]
    pub fn warmer(&self) -> Result<NativeTool> {
        self.chore(Toolbox::warmer())
    }

    #[napi(catch_unwind)]
    pub fn session(&self) -> Result<()> {
        Err(Error::from_reason("@haft/tools: a remote workspace has no `sandboxSession()`"))
    }

    #[napi(catch_unwind)]
    pub fn leave(&self, sandbox: i64) -> Result<()> {
        self.remote().map(|remote| remote.near.workspace.leave(sandbox as u64))
    }

    #[napi(catch_unwind)]
    pub fn forget_reads(&self, reader: Option<String>) -> Result<()> {
        self.remote().map(|remote| remote.forget_reads(reader))
    }

    #[napi(catch_unwind)]
    pub fn read_state(&self) -> Result<String> {
        Err(Error::from_reason(
            "@haft/tools: a remote workspace has no `readState()`: what was read is kept on the far side, for as long \
             as the connection lasts",
        ))
    }

    #[napi(catch_unwind)]
    pub fn close<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        let closed = self.remote()?.close();
        promise(env, async move {
            closed.await;
            None
        })
    }
}
