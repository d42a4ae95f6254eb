//! `ask_user`: puts a question to the user through the program's `onQuestion`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::tool::{Effect, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Callback, Error, Result};

pub struct AskUser;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    question: String,
    /// Answers to choose from. The user may give another.
    options: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Puts the question to the user. It may take as long as they do.
    #[schemars(extend("tsType" = "OnQuestion"))]
    on_question: Option<Callback>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    answer: String,
}

impl Tool for AskUser {
    const NAME: &'static str = "ask_user";
    const LABEL: &'static str = "Ask the user";
    const ORDER: CallOrder = CallOrder::Free;
    const EFFECT: Effect = Effect::ReadOnly;
    const NEEDS_HOST_FUNCTION: bool = true;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Ask the user one question, and wait for the answer. Use it for a choice that is theirs, not for what you can find out.".into()
    }

    fn activity(input: &Input) -> String {
        format!("Asking: {}", input.question)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if input.question.trim().is_empty() {
            return Err(Error::invalid_input("`question` is empty", "Say what you need to know"));
        }
        let args = json!([input.question, input.options]);
        let answer = context.callbacks().call("onQuestion", options.on_question.as_ref(), args, None)?;
        let text = if answer.trim().is_empty() { "[The user gave no answer.]" } else { &answer };
        Ok(Output::new(text.into(), Data { answer }))
    }
}
