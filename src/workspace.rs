//! Workspaces, on this machine or on another.

use std::sync::{Arc, OnceLock};

use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result};
use napi_derive::napi;

use crate::call::NativeTool;
use crate::events::{EventCallback, listener};
use crate::memory_fs::NativeMemory;
use crate::promise::{deferred, promise_of_end};
use crate::{from_json, to_json};
use haft::tools::{SessionTools, describe_session};
use haft::{Toolbox, WorkspaceSetup};
use haft_base::run_blocking;
use haft_remote::{ConnectOptions, RemoteWorkspace};

/// A workspace. The constructor makes a local one. `remote` makes a remote one, which must then `connect`.
#[napi]
pub struct NativeWorkspace {
    location: Location,
}

enum Location {
    Local(Toolbox),
    Remote {
        /// Taken by `connect`.
        options: Option<Box<ConnectOptions>>,
        /// Set by the thread that connects.
        connected: Arc<OnceLock<RemoteWorkspace>>,
    },
}

impl NativeWorkspace {
    /// `None` for a local workspace. Fails for a remote one that is not connected.
    fn as_remote(&self) -> Result<Option<&RemoteWorkspace>> {
        match &self.location {
            Location::Local(_) => Ok(None),
            Location::Remote { connected, .. } => connected.get().map(Some).ok_or_else(not_connected),
        }
    }

    /// The workspace's toolbox, or the client's toolbox of a remote workspace.
    fn toolbox(&self) -> Result<&Toolbox> {
        match &self.location {
            Location::Local(toolbox) => Ok(toolbox),
            Location::Remote { connected, .. } => {
                connected.get().map(|remote| &remote.toolbox).ok_or_else(not_connected)
            }
        }
    }

    /// The toolbox of a local workspace. For a remote one it fails, and says that it has no `feature`.
    fn local_toolbox(&self, feature: &str) -> Result<&Toolbox> {
        match &self.location {
            Location::Local(toolbox) => Ok(toolbox),
            Location::Remote { .. } => {
                Err(Error::from_reason(format!("@haft/tools: a remote workspace has no {feature}")))
            }
        }
    }

    fn internal_tool(&self, name: &str) -> Result<NativeTool> {
        let tool =
            Toolbox::internal_tool(name).ok_or_else(|| Error::from_reason(format!("There is no tool {name}")))?;
        let forwarder = self.as_remote()?.map(|remote| remote.internal_forwarder(&*tool));
        Ok(NativeTool::new(&self.toolbox()?.workspace, tool, forwarder))
    }
}

#[napi]
impl NativeWorkspace {
    #[napi(constructor, catch_unwind)]
    pub fn new(
        options: String,
        setup: String,
        on_event: Option<EventCallback>,
        memory: Option<&NativeMemory>,
    ) -> Result<Self> {
        let mut setup: WorkspaceSetup = from_json(&setup)?;
        setup.host.listener = on_event.map(listener);
        setup.back_ends.memory = memory.map(NativeMemory::store);
        let toolbox = Toolbox::new(from_json(&options)?, setup).map_err(Error::from_reason)?;
        Ok(Self { location: Location::Local(toolbox) })
    }

    /// Checks the options, and starts nothing.
    #[napi(factory, catch_unwind)]
    pub fn remote(transport: String, options: String, on_event: Option<EventCallback>) -> Result<Self> {
        let options = ConnectOptions::new(from_json(&transport)?, from_json(&options)?, on_event.map(listener))
            .map_err(Error::from_reason)?;
        Ok(Self { location: Location::Remote { options: Some(Box::new(options)), connected: Arc::default() } })
    }

    /// Resolves to `null`, or to why the server could not be reached.
    #[napi(catch_unwind)]
    pub fn connect<'env>(&mut self, env: &'env Env) -> Result<Object<'env>> {
        let Location::Remote { options, connected } = &mut self.location else {
            return Err(Error::from_reason("Only a remote workspace connects"));
        };
        let options = options.take().ok_or_else(|| Error::from_reason("It connects only once"))?;
        let connected = connected.clone();
        let (promise, resolve) = deferred(env)?;
        run_blocking(move |thread| {
            match thread.map_err(|error| error.to_string()).and_then(|()| RemoteWorkspace::connect(*options)) {
                Ok(remote) => {
                    connected.get_or_init(|| remote);
                    resolve(None);
                }
                Err(why) => resolve(Some(why)),
            }
        });
        Ok(promise)
    }

    #[napi(catch_unwind)]
    pub fn default_names(&self) -> Result<Vec<String>> {
        match self.as_remote()? {
            Some(remote) => Ok(remote.default_names.clone()),
            None => Ok(self.toolbox()?.default_names().into_iter().map(String::from).collect()),
        }
    }

    #[napi(catch_unwind)]
    pub fn own_name(&self, name: String) -> Result<&'static str> {
        self.toolbox()?.own_name(&name).map_err(Error::from_reason)
    }

    #[napi(catch_unwind)]
    pub fn tool(&self, name: String, overrides: String) -> Result<NativeTool> {
        let toolbox = self.toolbox()?;
        let overrides: serde_json::Map<String, serde_json::Value> = from_json(&overrides)?;
        let tool = toolbox.tool(&name, overrides.clone()).map_err(Error::from_reason)?;
        let forwarder = match self.as_remote()? {
            Some(remote) => remote.forwarder(&*tool, overrides).map_err(Error::from_reason)?,
            None => None,
        };
        Ok(NativeTool::new(&toolbox.workspace, tool, forwarder))
    }

    #[napi(catch_unwind)]
    pub fn undo_tool(&self) -> Result<NativeTool> {
        self.internal_tool("undo")
    }

    #[napi(catch_unwind)]
    pub fn warm_tool(&self) -> Result<NativeTool> {
        self.internal_tool("warm")
    }

    /// The tools for the files and for the commands of `sandboxSession()`, in that order.
    #[napi(catch_unwind)]
    pub fn session_tools(&self) -> Result<Vec<NativeTool>> {
        let toolbox = self.local_toolbox("`sandboxSession()`")?;
        let SessionTools { files, spawn } = toolbox.session_tools().map_err(Error::from_reason)?;
        Ok(vec![NativeTool::new(&toolbox.workspace, files, None), NativeTool::new(&toolbox.workspace, spawn, None)])
    }

    #[napi(catch_unwind)]
    pub fn sandbox_description(&self, cwd: Option<String>) -> Result<String> {
        Ok(describe_session(&self.local_toolbox("`sandboxSession()`")?.workspace, cwd.as_deref()))
    }

    #[napi(catch_unwind)]
    pub fn forget_sandbox(&self, sandbox: i64) -> Result<()> {
        self.toolbox()?.workspace.forget_sandbox(sandbox as u64);
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn forget_reads(&self, sub_agent: Option<String>) -> Result<()> {
        match self.as_remote()? {
            Some(remote) => remote.forget_reads(sub_agent),
            None => self.toolbox()?.workspace.forget_reads(sub_agent.as_deref()),
        }
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn read_state(&self) -> Result<String> {
        let feature = "`readState()`: what was read is kept on the far side, for as long as the connection lasts";
        Ok(to_json(&self.local_toolbox(feature)?.workspace.read_state()))
    }

    #[napi(catch_unwind)]
    pub fn forget_reads_in(&self, cwd: String) -> Result<()> {
        self.local_toolbox("`cwd` function")?.workspace.forget_reads_in(&cwd).map_err(Error::from_reason)
    }

    #[napi(catch_unwind)]
    pub fn read_state_in(&self, cwd: String) -> Result<String> {
        let reads = self.local_toolbox("`cwd` function")?.workspace.read_state_in(&cwd).map_err(Error::from_reason)?;
        Ok(to_json(&reads))
    }

    #[napi(catch_unwind)]
    pub fn close<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        match self.as_remote()? {
            Some(remote) => promise_of_end(env, remote.close()),
            None => promise_of_end(env, self.toolbox()?.workspace.close()),
        }
    }
}

fn not_connected() -> Error {
    Error::from_reason("The workspace is not connected")
}
