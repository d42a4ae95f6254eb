use super::{Data, Details, FolderEntry, Input, Reading};
use crate::tool::Output;
use crate::tools::wording::{Rows, entry_row};
use haft_base::{Error, Result};

impl Reading<'_> {
    pub fn folder(&self) -> Result<Output<Data>> {
        let Self { call, target, input, .. } = self;
        let offset = input.offset.unwrap_or(1);
        if offset < 0 {
            return Err(Error::invalid_input("`offset` cannot be negative for a folder", "Count its entries from 1"));
        }
        let skip = (offset as usize).saturating_sub(1);
        let listing = call.list(target, 1, skip, input.limit.unwrap_or(usize::MAX).min(call.limits.list_entries))?;
        let rows = Rows::new(call).fill(listing.entries.iter().map(|entry| entry_row(call, entry)));
        let has_more = listing.is_truncated || rows.count < listing.entries.len();
        let next = has_more.then(|| Input { offset: Some((skip + rows.count + 1) as i64), ..Input::clone(input) });
        let note = next
            .as_ref()
            .map(|next| self.continuation(&format!("Entries {} to {}.", skip + 1, skip + rows.count), next));
        let details = Details::Folder { entries: FolderEntry::all(call, &listing.entries[..rows.count]) };
        Ok(self.output(
            rows.finish(if skip == 0 { "The folder is empty." } else { "There are no more entries." }, note),
            details,
            next,
        ))
    }
}
