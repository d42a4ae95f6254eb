//! The words by which other files can refer to what a change has touched.

use std::path::Path;

use super::Source;
use super::answers::Place;
use haft_edit::diff::LineDiff;

/// Such a file is imported by the name of its folder.
const FOLDER_MODULES: [&str; 4] = ["index", "__init__", "mod", "lib"];

/// The word that an import of the file holds: `cart` for `cart.ts`, `cart.d.ts` and `cart/__init__.py`.
pub fn module_name(file: &Path) -> Option<&str> {
    let stem = file.file_stem()?.to_str()?;
    let stem = stem.strip_suffix(".d").unwrap_or(stem);
    if FOLDER_MODULES.contains(&stem) { file.parent()?.file_name()?.to_str() } else { Some(stem) }
}

/// The names of the declarations in `before`, and of their members, that the change to `after` lies in or removes.
/// `symbols` are those of `before`.
pub fn touched_names(symbols: &[Place], before: &Source, after: &Source) -> Vec<String> {
    let mut declarations: Vec<_> = symbols.iter().filter_map(|place| Declaration::of(place, before)).collect();
    declarations.sort_by_key(|declaration| (declaration.line, declaration.is_member));
    // For each declaration, the index of the top-level one that holds it.
    let mut owners = Vec::with_capacity(declarations.len());
    for (index, declaration) in declarations.iter().enumerate() {
        owners.push(owners.last().copied().filter(|_| declaration.is_member).unwrap_or(index));
    }
    let mut touched = Vec::new();
    for block in LineDiff::new(before.text(), after.text()).blocks() {
        let inside = declarations.partition_point(|declaration| declaration.line < block.old.start);
        let end = declarations.partition_point(|declaration| declaration.line < block.old.end);
        // A change that does not start at a declaration is taken to be in the body of the one above it.
        let starts_at_one = inside < end && declarations[inside].line == block.old.start;
        let first = if starts_at_one { inside } else { inside.saturating_sub(1) };
        touched.extend((first..end).flat_map(|index| [index, owners[index]]));
    }
    touched.sort_unstable();
    touched.dedup();
    touched.into_iter().map(|index| declarations[index].name.to_owned()).collect()
}

struct Declaration<'a> {
    name: &'a str,
    /// As `read` counts, but from 0.
    line: usize,
    is_member: bool,
}

impl<'a> Declaration<'a> {
    /// `None` for what no other file can name, such as a local variable.
    fn of(place: &Place, source: &'a Source) -> Option<Self> {
        let symbol = place.symbol.as_ref()?;
        let is_local = symbol.depth > 1 || (symbol.depth == 1 && matches!(symbol.kind, "variable" | "constant"));
        // A server's own name for a symbol may be a phrase, such as `impl Cart` or `(*Cart).Total`.
        let name = source.word_at(place.name_position(source));
        if is_local || name.is_empty() || !symbol.name.contains(name) {
            return None;
        }
        Some(Self { name, line: source.line_at(source.offset(place.position)), is_member: symbol.depth == 1 })
    }
}
