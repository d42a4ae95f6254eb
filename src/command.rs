//! The `haft` command.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use crate::from_json;
use crate::promise::deferred;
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
    pub fn run<'env>(&self, env: &'env Env, args: Vec<String>, setup: String) -> Result<Object<'env>> {
        let setup = from_json(&setup)?;
        let interrupt = self.interrupt.clone();
        let (promise, resolve) = deferred(env)?;
        run_blocking(move |thread| {
            if let Err(error) = thread {
                haft_cli::complain(&error.to_string());
                return resolve(Exit::Failed as u32);
            }
            let exit = catch_unwind(AssertUnwindSafe(|| haft_cli::run(args, setup, &interrupt)));
            resolve(exit.unwrap_or(Exit::Failed) as u32);
        });
        Ok(promise)
    }

    /// Makes the command stop and clean up, as after a signal.
    #[napi(catch_unwind)]
    pub fn interrupt(&self) {
        self.interrupt.cancel();
    }
}
