//! `output_validator`: checks the model's final answer against the program's JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wording::{Rows, one_line};
use crate::tool::{Effect, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::excerpt_around;
use haft_base::{Error, ErrorCode, Result};
use haft_json_schema::{AjvOptions, ErrorMode, Report, ValidationError, Validator, stringify};

/// A longer schema would cost more on every request than it saves.
const MAX_DESCRIBED_BYTES: usize = 20_000;

pub struct OutputValidator;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Your whole final answer, as JSON text. Always give it.
    content: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// A JSON Schema of draft 7, 2019-09 or 2020-12.
    #[schemars(with = "Option<Value>")]
    schema: Option<Validator>,
    /// Named in results. Default: the schema's `$id`, `id` or `title`.
    schema_id: Option<String>,
    #[serde(default, deserialize_with = "AjvOptions::deserialize_checked")]
    #[schemars(with = "Option<AjvOptions>", skip_serializing_if = "Option::is_none")]
    ajv_options: Option<AjvOptions>,
    /// A valid answer, shown to the model.
    example: Option<Value>,
    /// Default: `first-per-path`.
    error_mode: Option<ErrorMode>,
}

impl Options {
    fn schema_id(&self) -> Option<String> {
        self.schema_id.clone().or_else(|| self.schema.as_ref()?.label.clone())
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    valid: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_id: Option<String>,
    /// The first 12 hex digits of the SHA-256 of `JSON.stringify(schema)`.
    schema_hash: String,
    message: String,
    /// Only where `valid` is false.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<ValidationError>,
}

impl Tool for OutputValidator {
    const NAME: &'static str = "output_validator";
    const LABEL: &'static str = "Validate output";
    const ORDER: CallOrder = CallOrder::Free;
    const EFFECT: Effect = Effect::ReadOnly;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        let task = "Check your final JSON answer against the application's schema before you give it. Correct every \
                    error and check again, then answer with exactly the JSON that passed.";
        let schema = options.schema.as_ref().map(|validator| &validator.json);
        let lines = [
            Some(task.to_owned()),
            options.schema_id().map(|id| format!("Schema id: {id}")),
            schema.filter(|json| json.len() <= MAX_DESCRIBED_BYTES).map(|json| format!("Schema: {json}")),
            options.example.as_ref().map(|example| format!("Example: {}", stringify(example, usize::MAX))),
        ];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    fn activity(_: &Input) -> String {
        "Checking the answer".to_owned()
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let Some(validator) = &options.schema else {
            let next = "Tell the user to give this tool the option `schema`";
            return Err(Error::new(ErrorCode::Unavailable, "No schema configured", next).with_reason("not-configured"));
        };
        let no_content = |keyword| {
            let message =
                context.messages.rewrite("`content` must be a string with the whole JSON document").into_owned();
            Report::of_one(ValidationError::of_text("/content", keyword, message))
        };
        let Report { errors, has_more } = match input.content {
            None => no_content("required"),
            Some(content) if content.is_empty() => no_content("required"),
            Some(content) if content.trim().is_empty() => no_content("minLength"),
            Some(content) => validator.check(
                content,
                options.ajv_options.unwrap_or_default().settings(),
                options.error_mode.unwrap_or_default(),
                context.limits,
                context.cancel,
            )?,
        };
        let message = context.messages.rewrite(&verdict(&errors, has_more)).into_owned();
        let rows = Rows::new(context).fill(errors.iter().map(row));
        let left_out = (rows.count < errors.len()).then(|| format!("{} more not shown.", errors.len() - rows.count));
        let text = format!("{message}\n{}", rows.finish("", left_out)).trim_end().to_owned();
        let schema_id = options.schema_id();
        let schema_hash = validator.hash.clone();
        Ok(Output::new(text, Data { valid: errors.is_empty(), schema_id, schema_hash, message, errors }))
    }
}

fn verdict(errors: &[ValidationError], has_more: bool) -> String {
    let cause = match errors.first() {
        None => return "Output matches the configured schema.".to_owned(),
        Some(first) if first.schema_path.is_some() => "Output does not match the configured schema.",
        Some(first) if first.keyword == "parse" => "Content is not valid JSON.",
        Some(_) => "No content was given.",
    };
    let more = if has_more { " Only the first errors are listed." } else { "" };
    format!("{cause}{more} Call `output_validator` again with the whole corrected JSON as `content`.")
}

/// One error in a line: Ajv's message, and the parameter that the message does not mention.
fn row(error: &ValidationError) -> String {
    const USEFUL_PARAMS: [&str; 5] =
        ["allowedValue", "allowedValues", "additionalProperty", "unevaluatedProperty", "propertyName"];
    let param = USEFUL_PARAMS.iter().find_map(|name| error.params.as_ref()?.get(*name));
    let param =
        param.map(|value| format!(": {}", excerpt_around(&stringify(value, 2_000), 0, 500))).unwrap_or_default();
    let found = error.instance_value.as_ref().filter(|value| !value.starts_with('{'));
    let found = found.map(|value| format!(" (found {value})")).unwrap_or_default();
    format!("{}: {}{param}{found}", one_line(&error.path), error.message)
}
