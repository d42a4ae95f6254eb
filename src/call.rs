use std::sync::Arc;

use napi::bindgen_prelude::{Object, Utf16String};
use napi::{Env, Result};
use napi_derive::napi;

use super::transport::unbundle;
use super::{deferred, from_json, promise};
use haft::tool::{self, Configured, RawInput, Request, Running, Utf16, render_error};
use haft::workspace::Workspace;
use haft_base::{Failure, Questions, run_blocking};
use haft_remote::FarTool;

#[napi]
pub struct NativeTool {
    workspace: Arc<Workspace>,
    tool: Arc<dyn Configured>,
    /// Present if its calls run on another machine.
    far: Option<FarTool>,
}

impl NativeTool {
    pub fn new(workspace: Arc<Workspace>, tool: Arc<dyn Configured>) -> Self {
        Self { workspace, tool, far: None }
    }

    pub fn forwarding(self, far: Option<FarTool>) -> Self {
        Self { far, ..self }
    }
}

#[napi]
impl NativeTool {
    #[napi(catch_unwind)]
    pub fn definition(&self) -> String {
        let mut definition = self.tool.definition(&self.workspace);
        if let Some(far) = &self.far {
            definition["description"] = self.tool.face().description(&self.workspace, || far.wording.clone()).into();
        }
        definition.to_string()
    }

    #[napi(catch_unwind)]
    pub fn inspect(&self, input: String) -> String {
        self.tool.inspect(&input.into()).to_string()
    }

    #[napi(catch_unwind)]
    pub fn repaired(&self, input: String) -> Option<String> {
        self.tool.repaired(&input.into()).map(|input| input.to_string())
    }

    #[napi(catch_unwind)]
    pub fn start<'env>(
        &self,
        env: &'env Env,
        input: String,
        long: Vec<(String, Utf16String)>,
        request: String,
    ) -> Result<(NativeCall, Object<'env>)> {
        let (input, request) = (raw_input(input, long), parse_request(&request));
        let (result, resolve) = deferred(env)?;
        let finish = |json| resolve(unbundle(json));
        let running = match &self.far {
            Some(far) => far.start(input, request, Box::new(finish)),
            None => tool::start(&self.workspace, self.tool.clone(), input, request, finish),
        };
        Ok((NativeCall { running }, result))
    }

    #[napi(catch_unwind)]
    pub fn intent<'env>(
        &self,
        env: &'env Env,
        input: String,
        long: Vec<(String, Utf16String)>,
        request: String,
    ) -> Result<Object<'env>> {
        let (input, request) = (raw_input(input, long), parse_request(&request));
        let (workspace, tool) = (self.workspace.clone(), self.tool.clone());
        let (intent, resolve) = deferred(env)?;
        run_blocking(move |thread| {
            let json = match thread {
                Ok(()) => tool::intent(&workspace, &*tool, &input, request),
                Err(error) => render_error(tool.face().name(), &error, tool.max_text_bytes(workspace.limits())),
            };
            resolve(unbundle(json));
        });
        Ok(intent)
    }
}

fn raw_input(json: String, long: Vec<(String, Utf16String)>) -> RawInput {
    RawInput { json, long: long.into_iter().map(|(field, text)| (field, Box::new(text) as Utf16)).collect() }
}

fn parse_request(json: &str) -> Request {
    from_json(json).unwrap_or_else(|error| Request { mistake: Some(error.reason.clone()), ..Request::default() })
}

#[napi]
pub struct NativeCall {
    running: Running,
}

#[napi]
impl NativeCall {
    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.running.cancel.cancel();
    }

    #[napi(catch_unwind)]
    pub fn next_progress<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        promise(env, self.running.next_progress())
    }

    #[napi(catch_unwind)]
    pub fn next_question<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        let next = self.running.questions.as_ref().map(Questions::next);
        promise(env, async move { Some(serde_json::json!(next?.await?).to_string()) })
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, id: u32, answer: String) {
        let unreadable = |error| Err(Failure { message: format!("its answer cannot be used: {error}"), code: None });
        if let Some(questions) = &self.running.questions {
            questions.answer(id, serde_json::from_str(&answer).unwrap_or_else(unreadable));
        }
    }
}

/// JavaScript holds a call until it settles, so one that is dropped earlier belongs to a thread that was ended.
impl Drop for NativeCall {
    fn drop(&mut self) {
        self.running.cancel.cancel();
    }
}
