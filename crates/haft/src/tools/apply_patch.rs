//! `apply_patch`: adds, updates, moves and deletes several files in one change.

use schemars::JsonSchema;
use serde::Deserialize;

use super::wording::{Rows, if_reads_required, one_line};
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ChangePipeline, ChangeReport, ToolContext, Workspace};
use haft_base::text::Document;
use haft_base::{Error, ErrorCode, Result, listed};
use haft_edit::patch::{self, Chunk, Operation, RepeatedChunk};
use haft_edit::{ChangeSummary, FileAction, Target};

/// A result names at most this many chunks that also match at another line.
const MAX_REPEAT_NOTES: usize = 5;

pub struct ApplyPatch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The whole patch, from `*** Begin Patch` to `*** End Patch`.
    patch: String,
}

impl Tool for ApplyPatch {
    const NAME: &'static str = "apply_patch";
    const LABEL: &'static str = "Apply patch";
    const ORDER: CallOrder = CallOrder::Changes;
    type Input = Input;
    type Data = ChangeSummary;
    type Options = NoOptions;

    fn description(_: &NoOptions, workspace: &Workspace) -> String {
        let rule = if_reads_required(workspace, " Read a file before you update, move or delete it.");
        format!(
            "Add, update, move and delete files, all or nothing.{rule} The format:\n\n\
             *** Begin Patch\n*** Update File: src/cart.py\n*** Move to: src/basket.py\n@@ def total(items):\n     \
             subtotal = sum(items)\n-    return subtotal\n+    return round(subtotal, 2)\n*** Add File: NOTES.md\n\
             +Totals are rounded.\n*** Delete File: src/old.py\n*** End Patch\n\n\
             `*** Move to:` is optional. Each chunk starts with `@@`, and optionally a line of the file above it. Its \
             lines start with a space (context; give about three), `-` or `+`. Give chunks in the file's order."
        )
    }

    fn activity(_: &Input) -> String {
        "Applying a patch".to_owned()
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<ChangeSummary>> {
        let operations = patch::parse(&input.patch)?;
        if operations.len() > context.limits.max_patch_files {
            let cause = format!("The patch has more than {} files", context.limits.max_patch_files);
            return Err(Error::new(ErrorCode::TooLarge, cause, "Split it into several"));
        }
        let steps = operations
            .iter()
            .map(|operation| LocatedOperation::locate(context, operation))
            .collect::<Result<Vec<_>>>()?;
        let mut pipeline =
            ChangePipeline::begin(context, &steps.iter().flat_map(LocatedOperation::targets).collect::<Vec<_>>())?;
        let mut repeat_notes = Vec::new();
        for step in &steps {
            step.stage(context, &mut pipeline, &mut repeat_notes)?;
        }
        if repeat_notes.len() > MAX_REPEAT_NOTES {
            repeat_notes.truncate(MAX_REPEAT_NOTES);
            repeat_notes.push("More chunks fit in several places.".to_owned());
        }
        if !repeat_notes.is_empty() {
            repeat_notes.push("To choose another place, put a line from above it after `@@`.".to_owned());
        }
        let ChangeReport { summary, notes } = pipeline.finish()?;

        let rows = Rows::new(context).fill(summary.files.iter().map(|file| {
            let path = one_line(&file.path);
            match file.action {
                FileAction::Add => format!("Added {path}"),
                FileAction::Update => format!("Updated {path}"),
                FileAction::Move => format!("Moved {} to {path}", one_line(file.from.as_deref().unwrap_or_default())),
                FileAction::Delete => format!("Deleted {path}"),
            }
        }));
        let more =
            (rows.count < summary.files.len()).then(|| format!("And {} more.", summary.files.len() - rows.count));
        let text = rows.finish("The patch applies, and changes nothing.", more.into_iter().chain(repeat_notes));
        Ok(Output::new(text + &notes, summary))
    }
}

fn repeat_note(target: &Target, RepeatedChunk { chunk, line, other_lines }: &RepeatedChunk) -> String {
    let lines = listed(other_lines.iter().take(RepeatedChunk::MAX_OTHERS));
    let plural = if other_lines.len() > 1 { "s" } else { "" };
    let more = if other_lines.len() > RepeatedChunk::MAX_OTHERS { " and more" } else { "" };
    let path = one_line(&target.shown);
    format!(
        "Chunk {chunk} of {path} was applied at line {line}. It also fits at line{plural} {lines}{more}, left unchanged."
    )
}

/// An operation whose paths have passed the policy.
enum LocatedOperation<'a> {
    Add(Target, &'a str),
    Delete(Target),
    Update(Target, &'a [Chunk<'a>]),
    /// `entry` is removed from its folder. The content comes from `source`, which is another file if `entry` is a link.
    Move {
        entry: Target,
        source: Target,
        destination: Target,
        chunks: &'a [Chunk<'a>],
    },
}

impl<'a> LocatedOperation<'a> {
    fn locate(context: &ToolContext<'_>, operation: &'a Operation<'a>) -> Result<Self> {
        let paths = context.paths();
        Ok(match operation {
            Operation::Add { path, content } => Self::Add(paths.locate_writable(path)?, content),
            Operation::Delete { path } => Self::Delete(paths.locate_removable(path)?),
            Operation::Update { path, move_to: None, chunks } => Self::Update(paths.locate_writable(path)?, chunks),
            Operation::Update { path, move_to: Some(new_path), chunks } => {
                let entry = paths.locate_removable(path)?;
                let mut destination = paths.locate_writable(new_path)?;
                let source = if chunks.is_empty() { entry.clone() } else { paths.locate_writable(path)? };
                // A link may be moved even if the file that it leads to may not be changed.
                let file = paths.locate_writable(path).unwrap_or(source.clone());
                if destination == file && new_path != path {
                    // The move may be meant to replace a special space, quote or dash in the name by a plain one.
                    destination = paths.locate_writable_as_typed(new_path)?;
                }
                if destination == file {
                    return Ok(Self::Update(destination, chunks));
                }
                Self::Move { entry, source, destination, chunks }
            }
        })
    }

    fn targets(&self) -> Vec<&Target> {
        match self {
            Self::Add(target, _) | Self::Delete(target) | Self::Update(target, _) => vec![target],
            Self::Move { entry, source, destination, .. } => vec![entry, source, destination],
        }
    }

    /// Stages the operation, and adds a sentence to `repeat_notes` for each chunk that also matches at another line.
    fn stage(
        &self,
        context: &ToolContext<'_>,
        pipeline: &mut ChangePipeline<'_>,
        repeat_notes: &mut Vec<String>,
    ) -> Result<()> {
        let mut patched = |pipeline: &ChangePipeline<'_>, target: &Target, chunks| {
            let bytes = pipeline.bytes_to_edit(target)?;
            let document = Document::decode(&bytes).ok_or_else(|| target.binary())?;
            let located = patch::locate(&document, &target.shown, chunks, context.cancel)?;
            if !located.is_exact {
                pipeline.ensure_read(target)?;
            }
            repeat_notes.extend(located.repeated.iter().map(|repeated| repeat_note(target, repeated)));
            document.apply(&located.splices)
        };
        match self {
            Self::Add(target, content) => {
                pipeline.write(target, content)?;
                Ok(())
            }
            Self::Delete(target) => pipeline.remove(target),
            Self::Update(target, chunks) => pipeline.update(target, patched(pipeline, target, chunks)?),
            Self::Move { source, destination, chunks: [], .. } => pipeline.rename(source, destination),
            Self::Move { entry, source, destination, chunks } => {
                let bytes = patched(pipeline, source, chunks)?;
                if entry == source {
                    pipeline.rename(source, destination)?;
                } else {
                    pipeline.write(destination, "")?;
                    pipeline.remove(entry)?;
                }
                pipeline.update(destination, bytes)
            }
        }
    }
}
