//! Bounds the lists in which ended jobs and sub-agents are remembered.

/// Removes the oldest entries that have ended, until `kept` of those remain. `entries` must be oldest first.
pub fn forget_oldest<T>(entries: &mut Vec<T>, kept: usize, has_ended: impl Fn(&T) -> bool) {
    let mut surplus = entries.iter().filter(|entry| has_ended(entry)).count().saturating_sub(kept);
    entries.retain(|entry| {
        if surplus > 0 && has_ended(entry) {
            surplus -= 1;
            return false;
        }
        true
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_ended_entries_are_forgotten() {
        let mut jobs = vec!["running 1", "ended 2", "ended 3", "running 4", "ended 5"];
        forget_oldest(&mut jobs, 2, |job| job.starts_with("ended"));
        assert_eq!(jobs, ["running 1", "ended 3", "running 4", "ended 5"]);
    }
}
