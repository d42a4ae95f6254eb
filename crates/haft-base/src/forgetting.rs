/// Of the entries that have ended, keeps only the last `kept`.
pub fn forget_oldest<T>(entries: &mut Vec<T>, kept: usize, has_ended: impl Fn(&T) -> bool) {
    let mut surplus = entries.iter().filter(|entry| has_ended(entry)).count().saturating_sub(kept);
    entries.retain(|entry| {
        let is_forgotten = surplus > 0 && has_ended(entry);
        surplus -= usize::from(is_forgotten);
        !is_forgotten
    });
}
