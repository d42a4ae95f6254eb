//! Folders, a page of entries at a time.

use super::{Data, Details, FolderEntry, Input, ReadRequest};
use crate::tool::Output;
use crate::tools::wording::{Rows, entry_row};
use haft_base::{Error, Result};

impl ReadRequest<'_> {
    pub fn folder(&self) -> Result<Output<Data>> {
        let Self { context, target, input, .. } = self;
        let offset = input.offset.unwrap_or(1);
        if offset < 0 {
            return Err(Error::invalid_input("`offset` cannot be negative for a folder", "Count its entries from 1"));
        }
        let skip = (offset as usize).saturating_sub(1);
        let listing = context.searcher().list(
            target,
            1,
            skip,
            input.limit.unwrap_or(usize::MAX).min(context.limits.list_entries),
        )?;
        let rows = Rows::new(context).fill(listing.entries.iter().map(|entry| entry_row(context, entry)));
        let has_more = listing.is_truncated || rows.count < listing.entries.len();
        let next = has_more.then(|| Input { offset: Some((skip + rows.count + 1) as i64), ..Input::clone(input) });
        let note = next
            .as_ref()
            .map(|next| self.continuation_note(&format!("Entries {} to {}.", skip + 1, skip + rows.count), next));
        let details = Details::Folder { entries: FolderEntry::from_listing(context, &listing.entries[..rows.count]) };
        let if_empty = if skip == 0 { "The folder is empty." } else { "There are no more entries." };
        Ok(self.output(rows.finish(if_empty, note), details, next))
    }
}
