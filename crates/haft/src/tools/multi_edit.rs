//! `multi_edit`: makes several replacements in one file, all or none.

use schemars::JsonSchema;
use serde::Deserialize;

use super::edit::{self, Data, Sequence, apply};
use crate::tool::{Output, SharedOption, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Error, ErrorCode, Result};
use haft_edit::replace::{Matcher, Replacement};

pub struct MultiEdit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    file_path: String,
    edits: Vec<TextEdit>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TextEdit {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The ways of matching to allow. An exact match is always tried first. Default: all.
    matchers: Option<Vec<Matcher>>,
    /// `'in-turn'` applies each edit to the result of the last. They still land as one change. Default: `'together'`.
    #[serde(default)]
    sequence: Sequence,
    /// `true` edits a notebook as its JSON text, never as cells. Default: `false`.
    #[serde(default)]
    verbatim: bool,
}

impl Tool for MultiEdit {
    const NAME: &'static str = "multi_edit";
    const LABEL: &'static str = "Edit file";
    const ORDER: CallOrder = CallOrder::Changes;
    const CLIENT_OPTIONS: &[&str] = &["matchers", "sequence", "verbatim"];
    const SHARED_OPTIONS: &[SharedOption] = &[SharedOption { name: "matchers", sources: &["edit"] }];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        if options.sequence == Sequence::InTurn {
            return "Make several edits to one file, all or none. Each is matched against the result of the one before. \
                    The rules of `edit` hold.".into();
        }
        "Make several edits to one file, all or none. Each is matched against the file as it is now, not against the \
         result of the others, and they must not overlap. The rules of `edit` hold."
            .into()
    }

    fn activity(input: &Input) -> String {
        format!("Editing {}", input.file_path)
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if input.edits.is_empty() {
            return Err(Error::invalid_input("`edits` is empty", "Give at least one edit"));
        }
        if input.edits.len() > context.limits.max_edits {
            let cause = format!("There are more than {} edits", context.limits.max_edits);
            return Err(Error::new(ErrorCode::TooLarge, cause, "Split them over several calls"));
        }
        let replacements = input.edits.iter().map(|edit| Replacement {
            old: &edit.old_string,
            new: &edit.new_string,
            replaces_all: edit.replace_all.unwrap_or_default(),
        });
        let edit_options =
            edit::Options { matchers: options.matchers.clone(), verbatim: options.verbatim, max_file_bytes: None };
        apply(context, &edit_options, &input.file_path, &replacements.collect::<Vec<_>>(), options.sequence)
    }
}
