//! `sleep`: waits for a given time.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::{Effect, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::Result;

pub struct Sleep;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    #[schemars(range(min = 0))]
    duration_ms: f64,
    /// What you are waiting for.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// A longer sleep is cut to this. Default: 300,000.
    max_duration: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_duration: 300_000 }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    slept_ms: u64,
    /// Whether `maxDuration` cut it short.
    clamped: bool,
}

impl Tool for Sleep {
    const NAME: &'static str = "sleep";
    const LABEL: &'static str = "Sleep";
    const ORDER: CallOrder = CallOrder::Free;
    const EFFECT: Effect = Effect::ReadOnly;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        format!(
            "Wait, for at most {} ms: for a rate limit, or between looks at something outside.",
            options.max_duration
        )
    }

    fn activity(input: &Input) -> String {
        input.reason.clone().unwrap_or_else(|| "Waiting".into())
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let wanted = input.duration_ms.ceil() as u64;
        let start = Instant::now();
        context.cancel.sleep(Duration::from_millis(wanted.min(options.max_duration)))?;
        let data = Data { slept_ms: start.elapsed().as_millis() as u64, clamped: wanted > options.max_duration };
        let note = if data.clamped { ", which is the most at a time. Sleep again for the rest" } else { "" };
        Ok(Output::new(format!("Slept for {} ms{note}.", data.slept_ms), data))
    }
}
