//! `insert`: inserts lines after a numbered line.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::if_reads_required;
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ChangePipeline, ChangeReport, ToolContext, Workspace};
use haft_base::text::{Document, Splice, apply_splices};
use haft_base::{Error, ErrorCode, Result, counted};
use haft_edit::diff::LineDiff;
use haft_media::notebook::Notebook;

pub struct Insert;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    file_path: String,
    /// The line that the text will follow; 0 for the start of the file.
    after_line: usize,
    /// Whole lines.
    text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    path: String,
    /// In git's format.
    diff: String,
}

impl Tool for Insert {
    const NAME: &'static str = "insert";
    const LABEL: &'static str = "Insert lines";
    const ORDER: CallOrder = CallOrder::Changes;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, workspace: &Workspace) -> String {
        format!(
            "Insert lines into a file, after the line with a given number.{}",
            if_reads_required(workspace, " Read the file first.")
        )
    }

    fn activity(input: &Input) -> String {
        format!("Editing {}", input.file_path)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        let target = context.paths().locate_writable(&input.file_path)?;
        let mut pipeline = ChangePipeline::begin(context, &[&target])?;
        let bytes = pipeline.bytes_to_edit(&target)?;
        pipeline.ensure_read(&target)?;
        let document = Document::decode(&bytes).ok_or_else(|| target.binary())?;
        let before = document.text();
        if Notebook::parse(&target.real, before).is_some() {
            let cause = format!("{} is a notebook, whose lines are not those that `read` numbers", target.shown);
            let next = "Use `edit` on the source of a cell";
            return Err(Error::new(ErrorCode::Unsupported, cause, next).with_reason("notebook"));
        }
        let Some(splice) = insertion(before, &input) else {
            let lines = counted(before.lines().count(), "line");
            let cause = format!("`after_line` {} is past the end: {} has {lines}", input.after_line, target.shown);
            return Err(Error::invalid_input(cause, "Use a smaller `after_line`").with_reason("past-end"));
        };
        let splices = [splice];
        let excerpt = LineDiff::new(before, &apply_splices(before, &splices)).excerpt();
        pipeline.update(&target, document.apply(&splices)?)?;
        let ChangeReport { summary, notes } = pipeline.finish()?;
        let lines = counted(input.text.lines().count().max(1), "line");
        let text = format!("Inserted {lines} into {}.{excerpt}{notes}", target.shown);
        Ok(Output::new(text, Data { path: target.shown, diff: summary.diff }))
    }
}

/// The splice that inserts the lines, or `None` if the file is too short. A file with no final line break gets none.
fn insertion(text: &str, input: &Input) -> Option<Splice<'static>> {
    let line_ends = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    let at = std::iter::once(0).chain(line_ends).nth(input.after_line)?;
    let lines = input.text.replace("\r\n", "\n");
    let lines = lines.strip_suffix('\n').unwrap_or(&lines);
    let is_at_line_start = at == 0 || text[..at].ends_with('\n');
    let new = if is_at_line_start { format!("{lines}\n") } else { format!("\n{lines}") };
    Some(Splice { range: at..at, text: new.into() })
}
