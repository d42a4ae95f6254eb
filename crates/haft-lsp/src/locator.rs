//! Turns a place, as the model names it, into positions in the file.

use std::ops::Range;

use gen_lsp_types::Position;
use haft_base::text::excerpt_around;
use haft_base::{Error, ErrorCode, Result, counted, listed, quoted};

use crate::{Location, SourceText};

const MAX_CANDIDATES: usize = 10;

/// A place in a file: a line with a symbol or a column, or a symbol alone.
#[derive(Clone, Copy, Default)]
pub struct SymbolLocator<'a> {
    /// From 1, in the lines that `read` shows.
    pub line: Option<usize>,
    /// From 1, in characters. Together with `symbol` it only chooses the nearest occurrence on the line.
    pub character: Option<usize>,
    /// A name, which may be qualified: `total` or `Cart.total`.
    pub symbol: Option<&'a str>,
}

impl SymbolLocator<'_> {
    /// The positions that the locator may mean, the likeliest first. `declarations` gives the file's symbols, and is
    /// called only if there is no line.
    pub(crate) fn positions(
        &self,
        source: &SourceText,
        declarations: impl FnOnce() -> Result<Vec<Location>>,
    ) -> Result<Vec<Position>> {
        let symbol = self.symbol.map(|symbol| symbol.trim().trim_end_matches("()")).filter(|symbol| !symbol.is_empty());
        let line = self.line.map(|line| line_range(source, line)).transpose()?;
        let offsets = match (line, self.character, symbol) {
            (Some(line), Some(character), None) => vec![offset_of_column(source, line, character)?],
            (Some(line), None, Some(symbol)) => occurrences(source, symbol, line)?,
            (Some(line), Some(character), Some(symbol)) => {
                let column_offset = offset_of_column(source, line.clone(), character).unwrap_or(line.end);
                let half_name = unqualified_name(symbol).len() / 2;
                let starts = occurrences(source, symbol, line)?;
                let nearest = starts.into_iter().min_by_key(|start| (start + half_name).abs_diff(column_offset));
                Vec::from_iter(nearest)
            }
            (None, _, Some(symbol)) => declaration_offsets(source, symbol, &declarations()?)?,
            _ => {
                let next = "Give `line`, and the `symbol` on that line";
                return Err(Error::invalid_input("The position is missing", next));
            }
        };
        Ok(offsets.into_iter().take(MAX_CANDIDATES).map(|offset| source.position(offset)).collect())
    }
}

/// `line` counts from 1.
fn line_range(source: &SourceText, line: usize) -> Result<Range<usize>> {
    if !(1..=source.line_count()).contains(&line) {
        let cause = format!("`line` {line} is past the end: the file has {}", counted(source.line_count(), "line"));
        return Err(Error::invalid_input(cause, "Check it with `read`"));
    }
    Ok(source.line_range(line - 1))
}

/// `character` counts from 1, and may stand just after the last character.
fn offset_of_column(source: &SourceText, line: Range<usize>, character: usize) -> Result<usize> {
    let text = &source.text()[line.clone()];
    let mut offsets = text.char_indices().map(|(at, _)| line.start + at).chain([line.end]);
    offsets.nth(character.saturating_sub(1)).ok_or_else(|| {
        let cause = format!("`character` is past the end: the line has {}", counted(text.chars().count(), "character"));
        Error::invalid_input(cause, "Give `symbol` instead")
    })
}

/// The `c` of `a.b.c`, `a::c`, `a->c` or `class c`.
fn unqualified_name(symbol: &str) -> &str {
    symbol.rsplit(['.', ':', '>', ' ']).next().filter(|name| !name.is_empty()).unwrap_or(symbol)
}

/// The `b` of `a.b.c`. `None` if the symbol names no container, as in `c`, `class c` or `this.c`.
fn container_name(symbol: &str) -> Option<&str> {
    let qualifier = symbol.strip_suffix(unqualified_name(symbol))?;
    if qualifier.ends_with(' ') {
        return None;
    }
    match unqualified_name(qualifier.trim_end_matches(['.', ':', '>', '-'])) {
        "" | "this" | "self" => None,
        container => Some(container),
    }
}

/// The offsets of the symbol's own name within `range`. If the qualified form is there, only that counts.
fn occurrences(source: &SourceText, symbol: &str, range: Range<usize>) -> Result<Vec<usize>> {
    let name = unqualified_name(symbol);
    let qualifier_length = symbol.len() - name.len();
    let mut offsets: Vec<_> = source.find_word(symbol, range.clone()).map(|at| at + qualifier_length).collect();
    if offsets.is_empty() {
        offsets.extend(source.find_word(name, range.clone()));
    }
    if !offsets.is_empty() {
        return Ok(offsets);
    }
    let other_lines = line_numbers(source, source.find_word(name, source.whole_range()));
    if other_lines.is_empty() {
        let cause = format!("{} is not in the file", quoted(name));
        return Err(Error::new(ErrorCode::NoMatch, cause, "Find it with workspace_symbol or `grep`"));
    }
    let line_text = excerpt_around(source.text()[range].trim(), 0, 100);
    let cause = format!("{} is not on that line, which is {}", quoted(name), quoted(&line_text));
    Err(Error::new(ErrorCode::NoMatch, cause, format!("Give a `line` that has it: {}", listed(other_lines))))
}

/// Where the file declares `symbol`. If it does not, the places where the name occurs.
fn declaration_offsets(source: &SourceText, symbol: &str, declarations: &[Location]) -> Result<Vec<usize>> {
    let name = unqualified_name(symbol);
    let mut candidates: Vec<_> = declarations.iter().filter(|location| location.symbol_name() == Some(name)).collect();
    let is_name_declared = !candidates.is_empty();
    // `Dog.run` is not the `run` of another class. A flat list of symbols cannot tell them apart.
    let is_nested = declarations.iter().any(|location| location.depth() > 0);
    if is_nested && let Some(container) = container_name(symbol) {
        candidates.retain(|candidate| is_declared_in(candidate, container, declarations));
    }
    let mut offsets: Vec<_> = candidates.iter().map(|location| source.offset(location.name_position(source))).collect();
    offsets.sort();

    let lines = line_numbers(source, offsets.iter().copied());
    if lines.len() == 1 {
        return Ok(offsets);
    }
    if lines.len() > 1 {
        let cause = format!("{} is declared at lines {}", quoted(symbol), listed(lines));
        return Err(Error::new(ErrorCode::Ambiguous, cause, "Give the `line` of the one that is meant"));
    }
    if symbol != name && is_name_declared && source.find_word(symbol, source.whole_range()).next().is_none() {
        let cause = format!("{} is not declared in the file, though another {} is", quoted(symbol), quoted(name));
        return Err(Error::new(ErrorCode::NoMatch, cause, "Give the `line` that has it, or the file that declares it"));
    }
    occurrences(source, symbol, source.whole_range())
}

/// Whether the nearest declaration around `member` is named `container`.
fn is_declared_in(member: &Location, container: &str, declarations: &[Location]) -> bool {
    let enclosing = declarations
        .iter()
        .filter(|outer| outer.depth() < member.depth() && outer.position <= member.position)
        .max_by_key(|outer| outer.position);
    let Some(enclosing_name) = enclosing.and_then(Location::symbol_name) else { return false };
    // A server's name for a container may be a phrase, such as `impl Cart<T>`.
    enclosing_name.split([' ', '<']).any(|word| word == container)
}

/// The lines, from 1, of offsets that are in order. Each line comes once.
fn line_numbers(source: &SourceText, offsets: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut lines: Vec<_> = offsets.map(|offset| source.line_index_at(offset) + 1).collect();
    lines.dedup();
    lines
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const TEXT: &str = "class Dog {\n  run() {}\n}\nclass Cat {\n  run() { run(); }\n}\n";

    /// The lines and columns that the locator means, or the cause of its error.
    fn locate(line: Option<usize>, character: Option<usize>, symbol: &str) -> Outcome {
        let source = SourceText::new(TEXT, Path::new("a.ts"));
        let declarations = vec![
            Location::of_symbol("Dog", "class", 0, Position::new(0, 6)),
            Location::of_symbol("run", "method", 1, Position::new(1, 2)),
            Location::of_symbol("Cat", "class", 0, Position::new(3, 6)),
            Location::of_symbol("run", "method", 1, Position::new(4, 2)),
        ];
        let locator = SymbolLocator { line, character, symbol: Some(symbol) };
        let positions = locator.positions(&source, || Ok(declarations)).map_err(|error| error.cause)?;
        Ok(positions.into_iter().map(|position| source.line_and_column(position)).collect())
    }

    type Outcome = std::result::Result<Vec<(usize, usize)>, String>;

    #[test]
    fn a_symbol_on_a_line_means_each_occurrence_and_a_column_chooses_the_nearest() {
        assert_eq!(locate(Some(5), None, "run()"), Ok(vec![(5, 3), (5, 11)]));
        assert_eq!(locate(Some(5), Some(10), "run"), Ok(vec![(5, 11)]));
        assert_eq!(locate(Some(5), Some(99), "run"), Ok(vec![(5, 11)]));
    }

    #[test]
    fn a_qualified_name_chooses_the_member_of_that_container() {
        assert_eq!(locate(None, None, "Cat.run"), Ok(vec![(5, 3)]));
        assert_eq!(locate(None, None, "Dog::run"), Ok(vec![(2, 3)]));
        assert_eq!(locate(None, None, "class Cat"), Ok(vec![(4, 7)]));
    }

    #[test]
    fn a_place_that_is_unclear_or_absent_says_why() {
        let cause = |line, character, symbol| locate(line, character, symbol).unwrap_err();
        assert_eq!(cause(None, None, "this.run"), r#""this.run" is declared at lines 2, 5"#);
        assert_eq!(cause(None, None, "Fox.run"), r#""Fox.run" is not declared in the file, though another "run" is"#);
        assert_eq!(cause(Some(1), None, "run"), r#""run" is not on that line, which is "class Dog {""#);
        assert_eq!(cause(Some(1), None, "Do"), r#""Do" is not in the file"#);
        assert_eq!(cause(Some(7), None, "run"), "`line` 7 is past the end: the file has 6 lines");
        assert_eq!(cause(Some(3), Some(3), ""), "`character` is past the end: the line has 1 character");
        assert_eq!(cause(Some(3), None, ""), "The position is missing");
    }
}
