//! The words by which other files can refer to what a change has touched.

use std::path::Path;

use haft_edit::diff::LineDiff;

use crate::{Location, SourceText};

/// A file with one of these stems is imported by the name of its folder.
const FOLDER_MODULE_STEMS: [&str; 4] = ["index", "__init__", "mod", "lib"];

/// The word that an import of the file holds: `cart` for `cart.ts`, `cart.d.ts` and `cart/__init__.py`.
pub(super) fn module_name(file: &Path) -> Option<&str> {
    let stem = file.file_stem()?.to_str()?;
    let stem = stem.strip_suffix(".d").unwrap_or(stem);
    if FOLDER_MODULE_STEMS.contains(&stem) { file.parent()?.file_name()?.to_str() } else { Some(stem) }
}

/// The names of the declarations in `before` that the change to `after` lies in or removes. A member comes with the
/// declaration that holds it. `symbols` are those of `before`.
pub(super) fn touched_names(symbols: &[Location], before: &SourceText, after: &SourceText) -> Vec<String> {
    let mut declarations: Vec<_> = symbols.iter().filter_map(|symbol| Declaration::of(symbol, before)).collect();
    declarations.sort_by_key(|declaration| (declaration.line_index, declaration.is_member));
    // For each declaration, the index of the top-level declaration that holds it, or its own index.
    let mut owners = Vec::with_capacity(declarations.len());
    for (index, declaration) in declarations.iter().enumerate() {
        let owner = match owners.last() {
            Some(&previous_owner) if declaration.is_member => previous_owner,
            _ => index,
        };
        owners.push(owner);
    }
    let mut touched = Vec::new();
    for block in LineDiff::new(before.text(), after.text()).blocks() {
        let first_inside = declarations.partition_point(|declaration| declaration.line_index < block.old.start);
        let end = declarations.partition_point(|declaration| declaration.line_index < block.old.end);
        // A change that does not start at a declaration is assumed to be in the body of the one above it.
        let starts_at_declaration = first_inside < end && declarations[first_inside].line_index == block.old.start;
        let first = if starts_at_declaration { first_inside } else { first_inside.saturating_sub(1) };
        touched.extend(first..end);
        touched.extend(&owners[first..end]);
    }
    touched.sort_unstable();
    touched.dedup();
    touched.into_iter().map(|index| declarations[index].name.to_owned()).collect()
}

/// A top-level declaration, or a direct member of one.
struct Declaration<'a> {
    name: &'a str,
    /// Counted as `read` does, but from 0.
    line_index: usize,
    is_member: bool,
}

impl<'a> Declaration<'a> {
    /// `None` for a symbol that no other file can name, such as a local variable.
    fn of(location: &Location, source: &'a SourceText) -> Option<Self> {
        let symbol = location.symbol.as_ref()?;
        let depth = location.depth();
        let is_local = depth > 1 || (depth == 1 && matches!(symbol.kind, "variable" | "constant"));
        // A server's own name for a symbol may be a phrase, such as `impl Cart` or `(*Cart).Total`.
        let name = source.word_at(location.name_position(source));
        if is_local || name.is_empty() || !symbol.name.contains(name) {
            return None;
        }
        Some(Self { name, line_index: source.line_index_at(source.offset(location.position)), is_member: depth == 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Position;

    #[test]
    fn a_module_is_named_as_an_import_names_it() {
        for file in ["src/cart.ts", "src/cart.d.ts", "cart/__init__.py", "cart/mod.rs", "cart/index.d.ts"] {
            assert_eq!(module_name(Path::new(file)), Some("cart"), "{file}");
        }
    }

    #[test]
    fn a_change_touches_the_member_that_it_is_in_and_that_members_class() {
        let text = "class Cart {\n  add() {}\n  total() {\n    let sum = 1;\n  }\n}\nfunction pay() {}\n";
        let symbols = [
            Location::of_symbol("Cart", "class", 0, Position::new(0, 6)),
            Location::of_symbol("add", "method", 1, Position::new(1, 2)),
            Location::of_symbol("total", "method", 1, Position::new(2, 2)),
            Location::of_symbol("sum", "variable", 2, Position::new(3, 8)),
            Location::of_symbol("pay", "function", 0, Position::new(6, 9)),
        ];
        let source = |text: &str| SourceText::new(text, Path::new("a.ts"));
        let touched = |old, new| touched_names(&symbols, &source(text), &source(&text.replace(old, new)));
        assert_eq!(touched("= 1", "= 2"), ["Cart", "total"]);
        assert_eq!(touched("pay", "charge"), ["pay"]);
    }
}
