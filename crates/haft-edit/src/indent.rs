//! Carries indentation from the model's style over to the file's.

use std::collections::BTreeMap;

use super::fold::{BLANKS, Parts};

/// The columns of a tab. Only consistency matters.
const TAB: usize = 4;
/// Lines that are looked at to learn a file's style.
const SAMPLE_LINES: usize = 2_000;

pub struct Reindent<'a> {
    /// The file's indentation for each width of the model's that the matched lines show.
    known: BTreeMap<usize, &'a str>,
    uses_tabs: bool,
    /// The width of one level, for the model and in the file.
    levels: (usize, usize),
}

impl<'a> Reindent<'a> {
    /// `pairs` are the model's and the file's indentation of the matched lines, and `typed` all that the model wrote.
    /// `None` if the two nest differently, which in Python or YAML means different code.
    pub fn learn(pairs: &[(&str, &'a str)], typed: &[Parts<'_>], file: &str) -> Option<Self> {
        let mut known = BTreeMap::new();
        for (model, own) in pairs {
            if width(known.entry(width(model)).or_insert(*own)) != width(own) {
                return None;
            }
        }
        if !known.values().is_sorted_by(|a, b| width(a) < width(b)) {
            return None;
        }
        let (file_has_tabs, file_level) = style(file);
        let uses_tabs =
            known.values().rev().find(|own| !own.is_empty()).map_or(file_has_tabs, |own| own.starts_with('\t'));
        let file_level = if uses_tabs { TAB } else { file_level };
        let model_level = model_level(&known, typed, file_level, uses_tabs);
        Some(Self { known, uses_tabs, levels: (model_level, file_level) })
    }

    pub fn apply(&self, typed: &str) -> String {
        let columns = width(typed);
        let Some((&model, &own)) = self.known.range(..=columns).next_back().or(self.known.first_key_value()) else {
            return typed.to_owned();
        };
        let (model_level, file_level) = self.levels;
        let distance = columns.abs_diff(model);
        let (levels, alignment) = (distance / model_level, distance % model_level);
        let target = match columns.cmp(&model) {
            std::cmp::Ordering::Equal => return own.to_owned(),
            std::cmp::Ordering::Greater => width(own) + levels * file_level + alignment,
            std::cmp::Ordering::Less => width(own).saturating_sub(levels * file_level + alignment),
        };
        if self.uses_tabs { "\t".repeat(target / TAB) + &" ".repeat(target % TAB) } else { " ".repeat(target) }
    }
}

/// The model's width for one of the file's levels, from the best evidence that there is.
fn model_level(known: &BTreeMap<usize, &str>, typed: &[Parts<'_>], file_level: usize, uses_tabs: bool) -> usize {
    let known: Vec<_> = known.iter().map(|(model, own)| (*model, width(own))).collect();
    let per_level = |(model, own): (usize, usize)| {
        (own > 0 && own % file_level == 0 && model % (own / file_level) == 0).then(|| model / (own / file_level))
    };
    if let Some(shown) = known.windows(2).find_map(|pair| per_level((pair[1].0 - pair[0].0, pair[1].1 - pair[0].1))) {
        return shown;
    }
    let is_level = |step: &usize| matches!(step, 2 | 3 | 4 | 8);
    let typed: Vec<_> = typed.iter().filter(|line| !line.body.is_empty()).collect();
    let opening = typed.windows(2).filter(|pair| pair[0].body.trim_end().ends_with([':', '{', '(', '[']));
    let opened = opening.map(|pair| width(pair[1].indent).saturating_sub(width(pair[0].indent))).filter(is_level).min();

    // Other steps may only line up a continuation, so the matched lines' own depth counts for more.
    let mut widths: Vec<_> =
        typed.iter().map(|line| width(line.indent)).chain(known.iter().map(|pair| pair.0)).collect();
    widths.sort_unstable();
    let steps: Vec<_> = widths.windows(2).map(|pair| pair[1] - pair[0]).filter(is_level).collect();
    let to_scale = known.first().copied().and_then(per_level).filter(|level| steps.contains(level));
    match opened.or(to_scale).or(steps.iter().copied().min()) {
        Some(step) if uses_tabs || Some(step) == to_scale || step % file_level != 0 => step,
        Some(step) if opened.is_some() && step < 8 => step,
        _ => file_level,
    }
}

/// Whether the file is indented with tabs, and the usual step of its spaces.
fn style(file: &str) -> (bool, usize) {
    let (mut tabs, mut spaces, mut previous) = (0, 0, 0);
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
    (tabs > spaces, (2..=8).rev().filter(|step| steps[*step] > 0).max_by_key(|step| steps[*step]).unwrap_or(TAB))
}

fn width(indent: &str) -> usize {
    indent.bytes().map(|byte| if byte == b'\t' { TAB } else { 1 }).sum()
}
