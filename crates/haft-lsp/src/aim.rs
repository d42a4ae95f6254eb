//! From a place as the model names it to positions in the file.

use std::ops::Range;

use super::answers::Place;
use super::{Position, Source};
use haft_base::text::window;
use haft_base::{Error, ErrorCode, Result, counted, listed, quoted};

const MAX_CANDIDATES: usize = 10;

/// `line` and `character` count from 1, in characters.
pub struct Aim<'a> {
    pub line: Option<usize>,
    pub character: Option<usize>,
    pub symbol: Option<&'a str>,
}

impl Aim<'_> {
    /// The positions that it may mean, the likeliest first. `declarations` gives the file's symbols.
    pub fn positions(
        &self,
        source: &Source,
        declarations: impl FnOnce() -> Result<Vec<Place>>,
    ) -> Result<Vec<Position>> {
        let symbol = self.symbol.map(|symbol| symbol.trim().trim_end_matches("()")).filter(|symbol| !symbol.is_empty());
        let line = self.line.map(|line| line_range(source, line)).transpose()?;
        let offsets = match (line, self.character, symbol) {
            (Some(line), Some(character), None) => vec![offset_in(source, line, character)?],
            (Some(line), None, Some(symbol)) => occurrences(source, symbol, line)?,
            (Some(line), Some(character), Some(symbol)) => {
                let guess = offset_in(source, line.clone(), character).unwrap_or(line.end);
                let middle = |start: &usize| (start + last_name(symbol).len() / 2).abs_diff(guess);
                occurrences(source, symbol, line)?.into_iter().min_by_key(middle).into_iter().collect()
            }
            (None, _, Some(symbol)) => declared(source, symbol, &declarations()?)?,
            _ => {
                return Err(Error::invalid_input(
                    "The position is missing",
                    "Give `line`, and the `symbol` on that line",
                ));
            }
        };
        Ok(offsets.into_iter().take(MAX_CANDIDATES).map(|offset| source.position(offset)).collect())
    }
}

fn line_range(source: &Source, line: usize) -> Result<Range<usize>> {
    if !(1..=source.line_count()).contains(&line) {
        let cause = format!("`line` {line} is past the end: the file has {}", counted(source.line_count(), "line"));
        return Err(Error::invalid_input(cause, "Check it with `read`"));
    }
    Ok(source.line_range(line - 1))
}

fn offset_in(source: &Source, line: Range<usize>, character: usize) -> Result<usize> {
    let text = &source.text()[line.clone()];
    let mut offsets = text.char_indices().map(|(at, _)| line.start + at).chain([line.end]);
    offsets.nth(character.saturating_sub(1)).ok_or_else(|| {
        let cause = format!("`character` is past the end: the line has {}", counted(text.chars().count(), "character"));
        Error::invalid_input(cause, "Give `symbol` instead")
    })
}

/// `c` of `a.b.c`, `a::c`, `a->c` or `class c`.
fn last_name(symbol: &str) -> &str {
    symbol.rsplit(['.', ':', '>', ' ']).next().filter(|name| !name.is_empty()).unwrap_or(symbol)
}

fn occurrences(source: &Source, symbol: &str, range: Range<usize>) -> Result<Vec<usize>> {
    let name = last_name(symbol);
    let mut found: Vec<_> = source.find_word(symbol, range.clone()).map(|at| at + symbol.len() - name.len()).collect();
    if found.is_empty() {
        found.extend(source.find_word(name, range.clone()));
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let elsewhere = lines_of(source, source.find_word(name, 0..source.text().len()));
    if elsewhere.is_empty() {
        let cause = format!("{} is not in the file", quoted(name));
        return Err(Error::new(ErrorCode::NoMatch, cause, "Find it with workspace_symbol or `grep`"));
    }
    let cause = format!(
        "{} is not on that line, which is {}",
        quoted(name),
        quoted(&window(source.text()[range].trim(), 0, 100))
    );
    Err(Error::new(ErrorCode::NoMatch, cause, format!("Give a `line` that has it: {}", listed(elsewhere))))
}

fn declared(source: &Source, symbol: &str, declarations: &[Place]) -> Result<Vec<usize>> {
    let name = last_name(symbol);
    let is_named = |place: &Place, name: &str| place.symbol.as_ref().is_some_and(|found| found.name == name);
    // `Dog.run` is not the `run` of another class.
    let container = symbol
        .strip_suffix(name)
        .filter(|rest| !rest.ends_with(' '))
        .map(|rest| last_name(rest.trim_end_matches(['.', ':', '>', '-'])));
    let depth = |place: &Place| place.symbol.as_ref().map_or(0, |found| found.depth);
    let is_nested = declarations.iter().any(|place| depth(place) > 0);
    let is_contained = |place: &Place| match container
        .filter(|container| is_nested && !["", "this", "self"].contains(container))
    {
        None => true,
        Some(container) => {
            let outer =
                declarations.iter().filter(|outer| depth(outer) < depth(place) && outer.position <= place.position);
            let outer = outer.max_by_key(|outer| outer.position);
            outer.is_some_and(|outer| {
                outer.symbol.as_ref().is_some_and(|found| found.name.split([' ', '<']).any(|word| word == container))
            })
        }
    };
    let named = declarations.iter().filter(|place| is_named(place, name) && is_contained(place));
    let mut offsets: Vec<_> = named.map(|place| source.offset(place.name_position(source))).collect();
    offsets.sort();
    match &lines_of(source, offsets.iter().copied())[..] {
        [] if symbol != name
            && declarations.iter().any(|place| is_named(place, name))
            && source.find_word(symbol, 0..source.text().len()).next().is_none() =>
        {
            let cause = format!("{} is not declared in the file, though another {} is", quoted(symbol), quoted(name));
            Err(Error::new(ErrorCode::NoMatch, cause, "Give the `line` that has it, or the file that declares it"))
        }
        [] => occurrences(source, symbol, 0..source.text().len()),
        [_] => Ok(offsets),
        lines => {
            let cause = format!("{} is declared at lines {}", quoted(symbol), listed(lines));
            Err(Error::new(ErrorCode::Ambiguous, cause, "Give the `line` of the one that is meant"))
        }
    }
}

fn lines_of(source: &Source, offsets: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut lines: Vec<_> = offsets.map(|offset| source.line_at(offset) + 1).collect();
    lines.dedup();
    lines
}
