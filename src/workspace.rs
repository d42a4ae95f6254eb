use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result};
use napi_derive::napi;

use super::call::NativeTool;
use super::events::{EventCallback, listener};
use super::memory::NativeMemory;
use super::{from_json, promise};
use haft::tools::Toolbox;
use haft::workspace::Origin;

#[napi]
pub struct NativeWorkspace {
    toolbox: Toolbox,
}

#[napi]
impl NativeWorkspace {
    #[napi(constructor, catch_unwind)]
    pub fn new(
        options: String,
        origin: String,
        on_event: Option<EventCallback>,
        memory: Option<&NativeMemory>,
    ) -> Result<Self> {
        let mut origin: Origin = from_json(&origin)?;
        origin.host.listener = on_event.map(listener);
        origin.back_ends.memory = memory.map(NativeMemory::shared);
        Ok(Self { toolbox: Toolbox::new(from_json(&options)?, origin).map_err(Error::from_reason)? })
    }

    #[napi(catch_unwind)]
    pub fn default_names(&self) -> Vec<&'static str> {
        self.toolbox.default_names()
    }

    #[napi(catch_unwind)]
    pub fn own_name(&self, name: String) -> Result<&'static str> {
        self.toolbox.own_name(&name).map_err(Error::from_reason)
    }

    #[napi(catch_unwind)]
    pub fn tool(&self, name: String, overrides: String) -> Result<NativeTool> {
        let tool = self.toolbox.tool(&name, from_json(&overrides)?).map_err(Error::from_reason)?;
        Ok(NativeTool::new(self.toolbox.workspace.clone(), tool))
    }

    #[napi(catch_unwind)]
    pub fn undo(&self) -> Result<NativeTool> {
        Ok(NativeTool::new(self.toolbox.workspace.clone(), Toolbox::undo().map_err(Error::from_reason)?))
    }

    #[napi(catch_unwind)]
    pub fn warmer(&self) -> Result<NativeTool> {
        Ok(NativeTool::new(self.toolbox.workspace.clone(), Toolbox::warmer().map_err(Error::from_reason)?))
    }

    #[napi(catch_unwind)]
    pub fn session(&self) -> Result<Vec<NativeTool>> {
        let tools = self.toolbox.session().map_err(Error::from_reason)?;
        Ok(tools.map(|tool| NativeTool::new(self.toolbox.workspace.clone(), tool)).into())
    }

    #[napi(catch_unwind)]
    pub fn sandbox_description(&self, cwd: Option<String>) -> String {
        haft::tools::describe_session(&self.toolbox.workspace, cwd.as_deref())
    }

    #[napi(catch_unwind)]
    pub fn leave(&self, sandbox: i64) {
        self.toolbox.workspace.leave(sandbox as u64);
    }

    #[napi(catch_unwind)]
    pub fn forget_reads(&self, reader: Option<String>) {
        self.toolbox.workspace.forget_reads(reader.as_deref());
    }

    #[napi(catch_unwind)]
    pub fn read_state(&self) -> String {
        serde_json::json!(self.toolbox.workspace.read_state()).to_string()
    }

    #[napi(catch_unwind)]
    pub fn forget_reads_in(&self, cwd: String) -> Result<()> {
        self.toolbox.workspace.forget_reads_in(&cwd).map_err(Error::from_reason)
    }

    #[napi(catch_unwind)]
    pub fn read_state_in(&self, cwd: String) -> Result<String> {
        let reads = self.toolbox.workspace.read_state_in(&cwd).map_err(Error::from_reason)?;
        Ok(serde_json::json!(reads).to_string())
    }

    #[napi(catch_unwind)]
    pub fn close<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        let closed = self.toolbox.workspace.close();
        promise(env, async move {
            closed.await;
            None
        })
    }
}
