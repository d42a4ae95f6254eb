//! Converts the indentation that a model typed to the style of the file.

use std::collections::BTreeMap;

use super::fold::{BLANKS, LineParts};

/// The columns of a tab. Only consistency matters.
const TAB_WIDTH: usize = 4;
/// Lines that are looked at to learn a file's style.
const SAMPLE_LINES: usize = 2_000;

pub(crate) struct Reindenter<'a> {
    /// For each width that the model typed in the matched lines, the indentation that the file has there.
    known: BTreeMap<usize, &'a str>,
    uses_tabs: bool,
    /// The width of one level as the model types it.
    model_level: usize,
    /// The width of one level in the file.
    file_level: usize,
}

impl<'a> Reindenter<'a> {
    /// Learns the conversion from `pairs`: the model's and the file's indentation of each matched line. `typed` is the
    /// model's new text. Returns `None` if the two nest differently, which in Python or YAML means different code.
    pub fn learn(pairs: &[(&str, &'a str)], typed: &[LineParts<'_>], file: &str) -> Option<Self> {
        let mut known = BTreeMap::new();
        for (model, in_file) in pairs {
            if width(known.entry(width(model)).or_insert(*in_file)) != width(in_file) {
                return None;
            }
        }
        if !known.values().is_sorted_by(|a, b| width(a) < width(b)) {
            return None;
        }
        let (file_has_tabs, file_level) = detect_style(file);
        let uses_tabs = known
            .values()
            .rev()
            .find(|in_file| !in_file.is_empty())
            .map_or(file_has_tabs, |in_file| in_file.starts_with('\t'));
        let file_level = if uses_tabs { TAB_WIDTH } else { file_level };
        let model_level = model_level(&known, typed, file_level, uses_tabs);
        Some(Self { known, uses_tabs, model_level, file_level })
    }

    /// The file's indentation for a line that the model indented with `typed`.
    pub fn apply(&self, typed: &str) -> String {
        let columns = width(typed);
        let Some((&model, &in_file)) = self.known.range(..=columns).next_back().or(self.known.first_key_value()) else {
            return typed.to_owned();
        };
        let Self { model_level, file_level, .. } = *self;
        let distance = columns.abs_diff(model);
        let (levels, alignment) = (distance / model_level, distance % model_level);
        let target = match columns.cmp(&model) {
            std::cmp::Ordering::Equal => return in_file.to_owned(),
            std::cmp::Ordering::Greater => width(in_file) + levels * file_level + alignment,
            std::cmp::Ordering::Less => width(in_file).saturating_sub(levels * file_level + alignment),
        };
        if self.uses_tabs {
            "\t".repeat(target / TAB_WIDTH) + &" ".repeat(target % TAB_WIDTH)
        } else {
            " ".repeat(target)
        }
    }
}

/// How wide the model types one level. The best evidence is two matched lines of different depth, then a line after one
/// that opens a block, and then any step between widths.
fn model_level(known: &BTreeMap<usize, &str>, typed: &[LineParts<'_>], file_level: usize, uses_tabs: bool) -> usize {
    let known: Vec<_> = known.iter().map(|(model, in_file)| (*model, width(in_file))).collect();
    let per_level = |(model, in_file): (usize, usize)| {
        (in_file > 0 && in_file % file_level == 0 && model % (in_file / file_level) == 0)
            .then(|| model / (in_file / file_level))
    };
    if let Some(level) = known.windows(2).find_map(|pair| per_level((pair[1].0 - pair[0].0, pair[1].1 - pair[0].1))) {
        return level;
    }
    let is_level = |step: &usize| matches!(step, 2 | 3 | 4 | 8);
    let typed: Vec<_> = typed.iter().filter(|line| !line.body.is_empty()).collect();
    let opening = typed.windows(2).filter(|pair| pair[0].body.trim_end().ends_with([':', '{', '(', '[']));
    let after_opener =
        opening.map(|pair| width(pair[1].indent).saturating_sub(width(pair[0].indent))).filter(is_level).min();

    // Other steps may only align a continuation line, so a level that fits the matched lines' depth is preferred.
    let mut widths: Vec<_> =
        typed.iter().map(|line| width(line.indent)).chain(known.iter().map(|pair| pair.0)).collect();
    widths.sort_unstable();
    let steps: Vec<_> = widths.windows(2).map(|pair| pair[1] - pair[0]).filter(is_level).collect();
    let proportional_level = known.first().copied().and_then(per_level).filter(|level| steps.contains(level));
    match after_opener.or(proportional_level).or(steps.iter().copied().min()) {
        Some(step) if uses_tabs || Some(step) == proportional_level || step % file_level != 0 => step,
        Some(step) if after_opener.is_some() && step < 8 => step,
        _ => file_level,
    }
}

/// Whether the file is indented with tabs, and the usual step of its spaces.
fn detect_style(file: &str) -> (bool, usize) {
    let mut tabs = 0;
    let mut spaces = 0;
    let mut previous = 0;
    let mut steps = [0; 9];
    for line in file.lines().take(SAMPLE_LINES).filter(|line| !line.trim().is_empty()) {
        let columns = width(&line[..line.len() - line.trim_start_matches(BLANKS).len()]);
        tabs += usize::from(line.starts_with('\t'));
        spaces += usize::from(line.starts_with("  "));
        if let step @ 2..=8 = columns.saturating_sub(previous) {
            steps[step] += 1;
        }
        previous = columns;
    }
    (tabs > spaces, (2..=8).rev().filter(|step| steps[*step] > 0).max_by_key(|step| steps[*step]).unwrap_or(TAB_WIDTH))
}

fn width(indent: &str) -> usize {
    indent.bytes().map(|byte| if byte == b'\t' { TAB_WIDTH } else { 1 }).sum()
}
