use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use super::{deferred, from_json};
use haft_base::{Cancel, run_blocking};
use haft_cli::Exit;

#[napi]
#[derive(Default)]
pub struct NativeCommand {
    interrupt: Cancel,
}

#[napi]
impl NativeCommand {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Resolves to the exit code.
    #[napi(catch_unwind)]
    pub fn run<'env>(&self, env: &'env Env, args: Vec<String>, origin: String) -> Result<Object<'env>> {
        let (origin, interrupt) = (from_json(&origin)?, self.interrupt.clone());
        let (code, resolve) = deferred(env)?;
        run_blocking(move |thread| {
            if let Err(error) = thread {
                haft_cli::complain(&error.to_string());
                return resolve(Exit::Failed as u32);
            }
            let exit = catch_unwind(AssertUnwindSafe(|| haft_cli::run(args, origin, &interrupt)));
            resolve(exit.unwrap_or(Exit::Failed) as u32);
        });
        Ok(code)
    }

    #[napi(catch_unwind)]
    pub fn interrupt(&self) {
        self.interrupt.cancel();
    }
}
