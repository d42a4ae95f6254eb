//! A text file's own characters, for programs that may write them back.

use super::{Data, Details, OpenedFile, ReadRequest};
use crate::tool::Output;
use haft_base::text::Format;
use haft_base::text::page::Position;
use haft_base::{Error, ErrorCode, Result, byte_size, reserve_memory};

/// How many copies of the content are in memory at once, such as the decoded text, `data` and `text`.
const CONTENT_COPIES: usize = 4;

impl ReadRequest<'_> {
    /// Whole lines with their own endings, in `data.content`. Only `offset` and `limit` leave any out.
    pub fn verbatim(&self, source: &OpenedFile, format: Format) -> Result<Output<Data>> {
        let Self { context, target, input, .. } = self;
        // `maxFileBytes` has been checked, and may be above what `read` takes in one piece.
        if source.whole.is_none() && self.options.max_file_bytes.is_none() {
            let limit = byte_size(context.limits.max_edit_bytes as u64);
            let cause = format!("{} is over the limit of {limit}", target.shown);
            return Err(Error::new(ErrorCode::TooLarge, cause, "Look at a part through `bash`"));
        }
        let (bytes, _loaded) = self.load(source)?;
        let _memory = reserve_memory(bytes.len() * CONTENT_COPIES, context.cancel)?;
        let bom = if format.bom_length > 0 { "\u{FEFF}" } else { "" };
        let text = format.charset.decode(&bytes[format.bom_length..]);
        let lines = || text.split_inclusive(format.line_break);
        let total = lines().count();
        let skipped = match input.offset.unwrap_or(1) {
            offset @ ..0 => total.saturating_sub(offset.unsigned_abs() as usize),
            offset => (offset as usize).saturating_sub(1),
        };
        let end = skipped.saturating_add(input.limit.unwrap_or(usize::MAX)).min(total);
        let mut content = if skipped == 0 { bom.to_owned() } else { String::new() };
        content.extend(lines().take(end).skip(skipped));

        let start_of = |index: usize| Position { line: index as i64 + 1, column: 1 };
        let rest = (end < total).then(|| start_of(end));
        if skipped < total.max(1) {
            context.reads().record_read(&target.real, &bytes, start_of(skipped), rest);
        }
        let total_lines = Some(total as u64);
        let details = Details::Text { encoding: format.charset.name(), total_lines, content: Some(content.clone()) };
        Ok(self.output(content, details, rest.map(|position| self.input_at(position))))
    }
}
