//! Tools and their calls.

use std::sync::Arc;

use napi::bindgen_prelude::{Object, Utf16String};
use napi::{Env, Result};
use napi_derive::napi;

use crate::long_strings::split_long_strings;
use crate::promise::{deferred, promise_of};
use crate::{from_json, to_json};
use haft::ToolError;
use haft::tool::{self, CallHandle, CallRequest, CallResult, DynTool, RawInput, Utf16Text};
use haft::workspace::Workspace;
use haft_base::{HostFailure, HostRequests, run_blocking};
use haft_remote::Forwarder;

/// One tool of one workspace.
#[napi]
pub struct NativeTool {
    workspace: Arc<Workspace>,
    tool: Arc<dyn DynTool>,
    /// Present if its calls run on another machine.
    forwarder: Option<Forwarder>,
}

impl NativeTool {
    pub fn new(workspace: &Arc<Workspace>, tool: Arc<dyn DynTool>, forwarder: Option<Forwarder>) -> Self {
        Self { workspace: workspace.clone(), tool, forwarder }
    }
}

#[napi]
impl NativeTool {
    #[napi(catch_unwind)]
    pub fn definition(&self) -> String {
        let mut definition = self.tool.definition(&self.workspace);
        if let Some(forwarder) = &self.forwarder {
            definition.description =
                self.tool.spec().description(&self.workspace, || forwarder.own_description.clone());
        }
        to_json(&definition)
    }

    #[napi(catch_unwind)]
    pub fn inspect(&self, input: String) -> String {
        to_json(&self.tool.inspect(&input.into()))
    }

    #[napi(catch_unwind)]
    pub fn repaired(&self, input: String) -> Option<String> {
        self.tool.repaired(&input.into()).map(|input| to_json(&input))
    }

    /// Gives the call, and a promise for its result.
    #[napi(catch_unwind)]
    pub fn start<'env>(
        &self,
        env: &'env Env,
        input: String,
        long_fields: Vec<(String, Utf16String)>,
        request: String,
    ) -> Result<(NativeCall, Object<'env>)> {
        let input = raw_input(input, long_fields);
        let request = parse_request(&request);
        let (promise, resolve) = deferred(env)?;
        let handle = match &self.forwarder {
            Some(forwarder) => forwarder.start(input, request, |json| resolve(split_long_strings(json))),
            None => tool::start(&self.workspace, self.tool.clone(), input, request, |result: CallResult| {
                let json = result.to_json();
                // Free a large result before its JSON is copied for JavaScript.
                drop(result);
                resolve(split_long_strings(json));
            }),
        };
        Ok((NativeCall { handle }, promise))
    }

    /// Resolves to what the gate is told about the call, or to an error result.
    #[napi(catch_unwind)]
    pub fn intent<'env>(
        &self,
        env: &'env Env,
        input: String,
        long_fields: Vec<(String, Utf16String)>,
        request: String,
    ) -> Result<Object<'env>> {
        let input = raw_input(input, long_fields);
        let request = parse_request(&request);
        let workspace = self.workspace.clone();
        let tool = self.tool.clone();
        let (promise, resolve) = deferred(env)?;
        run_blocking(move |thread| {
            let intent = thread
                .map_err(|error| ToolError::new(tool.spec().name(), &error, tool.max_text_bytes(workspace.limits())))
                .and_then(|()| tool::intent(&workspace, &*tool, &input, request));
            let json = match intent {
                Ok(intent) => to_json(&intent),
                Err(error) => to_json(&error),
            };
            resolve(split_long_strings(json));
        });
        Ok(promise)
    }
}

fn raw_input(json: String, long_fields: Vec<(String, Utf16String)>) -> RawInput {
    let long_fields = long_fields.into_iter().map(|(field, text)| (field, Box::new(text) as Utf16Text)).collect();
    RawInput { json, long_fields }
}

/// A call never throws, so a request that cannot be read becomes one that fails with the reason.
fn parse_request(json: &str) -> CallRequest {
    from_json(json)
        .unwrap_or_else(|error| CallRequest { settings_error: Some(error.reason.clone()), ..Default::default() })
}

/// A call that has started.
#[napi]
pub struct NativeCall {
    handle: CallHandle,
}

#[napi]
impl NativeCall {
    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.handle.cancel.cancel();
    }

    #[napi(catch_unwind)]
    pub fn next_progress<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        promise_of(env, self.handle.next_progress())
    }

    #[napi(catch_unwind)]
    pub fn next_host_message<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        let next = self.handle.host_requests.as_ref().map(HostRequests::next);
        promise_of(env, async move {
            let message = next?.await?;
            Some(to_json(&message))
        })
    }

    #[napi(catch_unwind)]
    pub fn reply(&self, id: u32, reply: String) {
        let unreadable =
            |error| Err(HostFailure { message: format!("its answer cannot be used: {error}"), code: None });
        if let Some(requests) = &self.handle.host_requests {
            requests.answer(id, serde_json::from_str(&reply).unwrap_or_else(unreadable));
        }
    }
}

/// JavaScript holds a call until it settles. So if one is dropped earlier, its worker thread was terminated.
impl Drop for NativeCall {
    fn drop(&mut self) {
        self.handle.cancel.cancel();
    }
}
