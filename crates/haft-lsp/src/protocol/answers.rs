//! Reads a server's answers, in each of the shapes that the protocol allows. An item that fits no shape is skipped.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gen_lsp_types::{Position, SymbolKind, TextEdit};
use haft_base::{Error, ErrorCode, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::lenient::{self, RangeStart, TsserverPosition, items};
use super::path_to_uri;
use crate::SourceText;

/// Each kind of symbol, with its name in results.
pub(super) const SYMBOL_KINDS: [(SymbolKind, &str); 26] = [
    (SymbolKind::File, "file"),
    (SymbolKind::Module, "module"),
    (SymbolKind::Namespace, "namespace"),
    (SymbolKind::Package, "package"),
    (SymbolKind::Class, "class"),
    (SymbolKind::Method, "method"),
    (SymbolKind::Property, "property"),
    (SymbolKind::Field, "field"),
    (SymbolKind::Constructor, "constructor"),
    (SymbolKind::Enum, "enum"),
    (SymbolKind::Interface, "interface"),
    (SymbolKind::Function, "function"),
    (SymbolKind::Variable, "variable"),
    (SymbolKind::Constant, "constant"),
    (SymbolKind::String, "string"),
    (SymbolKind::Number, "number"),
    (SymbolKind::Boolean, "boolean"),
    (SymbolKind::Array, "array"),
    (SymbolKind::Object, "object"),
    (SymbolKind::Key, "key"),
    (SymbolKind::Null, "null"),
    (SymbolKind::EnumMember, "enum member"),
    (SymbolKind::Struct, "struct"),
    (SymbolKind::Event, "event"),
    (SymbolKind::Operator, "operator"),
    (SymbolKind::TypeParameter, "type parameter"),
];

/// How far after the start of a declaration its name is looked for. This leaves room for decorators and modifiers.
const NAME_SEARCH_BYTES: usize = 500;

/// A place in a file that a server has named.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// As the server spelled it. It may name something that is not a file.
    pub uri: String,
    /// Counted as that server counts.
    pub position: Position,
    /// The symbol that is declared there. For a call, the function that makes it.
    pub symbol: Option<Symbol>,
}

/// A declared name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    /// The server's name for it, which may be a phrase such as `impl Cart`.
    pub name: String,
    /// In plain words, such as `method` or `enum member`.
    pub kind: &'static str,
    /// How many symbols enclose it.
    depth: usize,
    /// Whether the location is the start of the whole declaration, with the name somewhere after it.
    is_at_declaration_start: bool,
}

/// The edits of each URI, in the order of the text. They do not overlap, and their line endings are `\n`.
pub(crate) type EditsByUri = BTreeMap<String, Vec<TextEdit>>;

impl Location {
    /// Where the symbol's name stands in `source`, the text of the file. A later request needs that position.
    pub fn name_position(&self, source: &SourceText) -> Position {
        let Some(symbol @ Symbol { is_at_declaration_start: true, .. }) = &self.symbol else { return self.position };
        let start = source.offset(self.position);
        let end = source.text().floor_char_boundary(start + NAME_SEARCH_BYTES);
        source.find_word(&symbol.name, start..end).next().map_or(self.position, |offset| source.position(offset))
    }

    /// The name of the symbol, if the location has one.
    pub fn symbol_name(&self) -> Option<&str> {
        self.symbol.as_ref().map(|symbol| symbol.name.as_str())
    }

    /// How many symbols enclose this one. It is 0 if the server gave a flat list, or no symbol.
    pub fn depth(&self) -> usize {
        self.symbol.as_ref().map_or(0, |symbol| symbol.depth)
    }

    #[cfg(test)]
    pub(crate) fn of_symbol(name: &str, kind: &'static str, depth: usize, position: Position) -> Self {
        let symbol = Symbol { name: name.into(), kind, depth, is_at_declaration_start: false };
        Self { uri: String::new(), position, symbol: Some(symbol) }
    }
}

/// The protocol's `Location`.
#[derive(Deserialize)]
struct PlainLocation {
    uri: String,
    range: RangeStart,
}

/// The protocol's `LocationLink`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LocationLink {
    target_uri: String,
    target_selection_range: RangeStart,
}

/// The protocol's `SymbolInformation` and `WorkspaceSymbol`.
#[derive(Deserialize)]
struct FlatSymbol {
    location: PlainLocation,
}

/// The protocol's `DocumentSymbol`, which has no `uri`, and `CallHierarchyItem`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SelectedSymbol {
    uri: Option<String>,
    selection_range: RangeStart,
}

/// What all forms of a symbol have.
#[derive(Deserialize)]
struct NameAndKind {
    name: String,
    #[serde(default, deserialize_with = "lenient::or_none")]
    kind: Option<SymbolKind>,
}

/// Reads the answer to a request for definitions, references or implementations.
pub(crate) fn locations(answer: &Value) -> Vec<Location> {
    let read_one = |item: &Value| {
        if let Some(link) = lenient::read::<LocationLink>(item) {
            return Some(Location { uri: link.target_uri, position: link.target_selection_range.start, symbol: None });
        }
        let plain: PlainLocation = lenient::read(item)?;
        Some(Location { uri: plain.uri, position: plain.range.start, symbol: None })
    };
    let locations: Vec<_> = items(answer).iter().filter_map(read_one).collect();
    lenient::log_skipped(items(answer).len(), locations.len());
    locations
}

/// Reads symbols, flat or nested, or the items of a call hierarchy. A symbol that names no file is in `default_uri`.
pub(crate) fn symbols(answer: &Value, default_uri: &str) -> Vec<Location> {
    let mut unread: Vec<_> = items(answer).iter().map(|item| (item, 0)).collect();
    let mut locations = Vec::new();
    let mut total = 0;
    while let Some((item, depth)) = unread.pop() {
        total += 1;
        unread.extend(items(&item["children"]).iter().map(|child| (child, depth + 1)));
        locations.extend(symbol_location(item, depth, default_uri));
    }
    lenient::log_skipped(total, locations.len());
    locations.reverse();
    locations
}

fn symbol_location(item: &Value, depth: usize, default_uri: &str) -> Option<Location> {
    let symbol = symbol(item, depth);
    if let Some(FlatSymbol { location }) = lenient::read(item) {
        let symbol = symbol.map(|symbol| Symbol { is_at_declaration_start: true, ..symbol });
        return Some(Location { uri: location.uri, position: location.range.start, symbol });
    }
    let SelectedSymbol { uri, selection_range } = lenient::read(item)?;
    Some(Location { uri: uri.unwrap_or_else(|| default_uri.to_owned()), position: selection_range.start, symbol })
}

fn symbol(item: &Value, depth: usize) -> Option<Symbol> {
    let NameAndKind { name, kind } = lenient::read(item)?;
    let known_kind = SYMBOL_KINDS.iter().find(|(known, _)| Some(*known) == kind);
    let kind = known_kind.map_or("symbol", |(_, kind_name)| kind_name);
    Some(Symbol { name, kind, depth, is_at_declaration_start: false })
}

/// Reads the answer to tsserver's own `navto`.
pub(crate) fn tsserver_symbols(answer: &Value) -> Vec<Location> {
    #[derive(Deserialize)]
    struct NavtoItem {
        name: String,
        kind: String,
        file: PathBuf,
        start: TsserverPosition,
    }

    let convert = |item: NavtoItem| {
        let kind = match item.kind.trim_start_matches("local ") {
            "const" => "constant",
            "getter" | "setter" => "method",
            other => SYMBOL_KINDS.iter().map(|(_, name)| *name).find(|name| *name == other).unwrap_or("variable"),
        };
        Some(Location {
            uri: path_to_uri(&item.file),
            position: item.start.to_position()?,
            symbol: Some(Symbol { name: item.name, kind, depth: 0, is_at_declaration_start: true }),
        })
    };
    lenient::read_each(answer).into_iter().filter_map(convert).collect()
}

/// Gives each call at the place where it is made, with the function that makes it as its symbol.
pub(crate) fn incoming_calls(answer: &Value) -> Vec<Location> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct IncomingCall {
        from: Value,
        #[serde(default)]
        from_ranges: Value,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Caller {
        uri: String,
        #[serde(default)]
        selection_range: Value,
    }

    let mut locations = Vec::new();
    for call in lenient::read_each::<IncomingCall>(answer) {
        let Some(caller) = lenient::read::<Caller>(&call.from) else { continue };
        // If the server names no call site, the caller's own name stands for it.
        let ranges = if items(&call.from_ranges).is_empty() { &caller.selection_range } else { &call.from_ranges };
        for range in lenient::read_each::<RangeStart>(ranges) {
            locations.push(Location { uri: caller.uri.clone(), position: range.start, symbol: symbol(&call.from, 0) });
        }
    }
    locations
}

/// Gives each called function at the place where it is declared.
pub(crate) fn outgoing_calls(answer: &Value) -> Vec<Location> {
    #[derive(Deserialize)]
    struct OutgoingCall {
        to: Value,
    }

    lenient::read_each::<OutgoingCall>(answer).iter().flat_map(|call| symbols(&call.to, "")).collect()
}

/// Gives the hover text as Markdown.
pub(crate) fn hover(answer: &Value) -> String {
    #[derive(Deserialize)]
    struct Hover {
        contents: Value,
    }

    /// The protocol's `MarkupContent`, or a `MarkedString` with a language.
    #[derive(Deserialize)]
    struct Markup {
        #[serde(default, deserialize_with = "lenient::or_none")]
        language: Option<String>,
        value: String,
    }

    let to_markdown = |part: &Value| {
        let markup = match part {
            Value::String(text) => Markup { language: None, value: text.clone() },
            other => lenient::read(other)?,
        };
        match (markup.language, markup.value.trim()) {
            (_, "") => None,
            (Some(language), code) => Some(format!("```{language}\n{code}\n```")),
            (None, text) => Some(text.to_owned()),
        }
    };
    let Some(Hover { contents }) = lenient::read(answer) else { return String::new() };
    items(&contents).iter().filter_map(to_markdown).collect::<Vec<_>>().join("\n\n")
}

/// Reads the answer to a rename. Here a malformed item fails the whole answer, because half a change would do harm.
pub(crate) fn workspace_edit(answer: &Value) -> Result<EditsByUri> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct WorkspaceEdit {
        #[serde(deserialize_with = "lenient::or_none")]
        document_changes: Option<Vec<Value>>,
        #[serde(deserialize_with = "lenient::or_none")]
        changes: Option<Map<String, Value>>,
    }

    /// A change that creates, moves or deletes a file does not have this shape.
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct DocumentEdit {
        text_document: DocumentId,
        #[serde(default)]
        edits: Value,
    }

    #[derive(Deserialize)]
    struct DocumentId {
        uri: String,
    }

    let workspace_edit: WorkspaceEdit = lenient::read(answer).unwrap_or_default();
    let mut files = EditsByUri::new();
    let mut add_edits = |uri: String, list: &Value| -> Result<()> {
        let edits = files.entry(uri).or_default();
        for item in items(list) {
            let edit: TextEdit = lenient::read(item).ok_or_else(unusable_answer)?;
            edits.push(TextEdit { range: edit.range, new_text: edit.new_text.replace("\r\n", "\n") });
        }
        Ok(())
    };
    if let Some(document_changes) = &workspace_edit.document_changes {
        for change in document_changes {
            let change: DocumentEdit = lenient::read(change).ok_or_else(unusable_answer)?;
            add_edits(change.text_document.uri, &change.edits)?;
        }
    } else {
        for (uri, list) in workspace_edit.changes.unwrap_or_default() {
            add_edits(uri, &list)?;
        }
    }
    for edits in files.values_mut() {
        sort_edits(edits);
        if !are_disjoint(edits) {
            return Err(unusable_answer());
        }
    }
    files.retain(|_, edits| !edits.is_empty());
    Ok(files)
}

fn unusable_answer() -> Error {
    let cause = "The language server's change moves files, or is not well formed";
    Error::new(ErrorCode::Unsupported, cause, "Make the change with `edit`, at the places that find_references gives")
}

/// Puts edits in the order of the text, and drops repeats.
pub(crate) fn sort_edits(edits: &mut Vec<TextEdit>) {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    edits.dedup();
}

/// Whether no edit overlaps the next one, and none ends before it starts.
pub(crate) fn are_disjoint(sorted_edits: &[TextEdit]) -> bool {
    sorted_edits.iter().flat_map(|edit| [edit.range.start, edit.range.end]).is_sorted()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;

    fn range(line: i64, start: i64, end: i64) -> Value {
        json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": end } })
    }

    /// Each location as `uri line:character depth kind name`.
    fn describe(locations: &[Location]) -> Vec<String> {
        let describe_one = |location: &Location| {
            let place = format!("{} {}:{}", location.uri, location.position.line, location.position.character);
            match &location.symbol {
                Some(symbol) => format!("{place} {} {} {}", symbol.depth, symbol.kind, symbol.name),
                None => place,
            }
        };
        locations.iter().map(describe_one).collect()
    }

    #[test]
    fn a_location_needs_only_a_uri_and_a_start_and_keeps_the_uri_as_it_came() {
        let answer = json!([
            { "uri": "no URL at all", "range": { "start": { "line": 1, "character": 2 } } },
            { "uri": "a", "range": range(-1, 0, 0) },
            null,
            { "targetUri": "JAR:/x/../y", "targetSelectionRange": range(3, 4, 5) },
        ]);
        assert_eq!(describe(&locations(&answer)), ["no URL at all 1:2", "JAR:/x/../y 3:4"]);
        assert_eq!(describe(&locations(&json!({ "uri": "a", "range": range(0, 1, 2) }))), ["a 0:1"]);
    }

    #[test]
    fn nested_symbols_get_their_depth_and_outlive_a_malformed_parent() {
        let answer = json!([
            { "name": "Broken", "children": [{ "name": "total", "kind": 6, "selectionRange": range(1, 2, 7) }] },
            { "name": "Cart", "kind": 99, "selectionRange": range(5, 6, 10) },
        ]);
        assert_eq!(describe(&symbols(&answer, "a")), ["a 1:2 1 method total", "a 5:6 0 symbol Cart"]);
    }

    #[test]
    fn the_name_of_a_flat_symbol_is_found_after_the_start_of_its_declaration() {
        let answer = json!([{ "name": "port", "kind": 14, "location": { "uri": "a", "range": range(0, 0, 21) } }]);
        let source = SourceText::new("export const port = 1", Path::new("a.ts"));
        assert_eq!(symbols(&answer, "")[0].name_position(&source), Position::new(0, 13));
    }

    #[test]
    fn a_call_with_no_site_is_shown_at_its_caller() {
        let caller = json!({ "name": "main", "kind": 12, "uri": "a", "selectionRange": range(0, 3, 7) });
        let answer = json!([{ "from": caller, "fromRanges": [range(1, 2, 3), range(2, 2, 3)] }, { "from": caller }]);
        assert_eq!(
            describe(&incoming_calls(&answer)),
            ["a 1:2 0 function main", "a 2:2 0 function main", "a 0:3 0 function main"]
        );
    }

    #[test]
    fn every_form_of_hover_text_becomes_markdown() {
        let contents = json!([" plain ", "", { "language": "ts", "value": "let a" }, { "value": "*marked*" }, 7]);
        assert_eq!(hover(&json!({ "contents": contents })), "plain\n\n```ts\nlet a\n```\n\n*marked*");
        assert_eq!(hover(&Value::Null), "");
    }

    #[test]
    fn edits_are_sorted_and_repeats_are_dropped() {
        let edit = |start, end, text| json!({ "range": range(0, start, end), "newText": text });
        let answer = json!({ "changes": { "a": [edit(4, 5, "y\r\n"), edit(0, 1, "x"), edit(0, 1, "x")], "b": [] } });
        let edits = serde_json::to_value(workspace_edit(&answer).unwrap()).unwrap();
        assert_eq!(edits, json!({ "a": [edit(0, 1, "x"), edit(4, 5, "y\n")] }));
    }

    #[test]
    fn one_unusable_edit_fails_the_whole_answer() {
        let edit = |start, end| json!({ "range": range(0, start, end), "newText": "x" });
        for answer in [
            json!({ "changes": { "a": [edit(0, 3), edit(2, 5)] } }),
            json!({ "changes": { "a": [edit(3, 0)] } }),
            json!({ "changes": { "a": [edit(0, 3), { "newText": "x" }] } }),
            json!({ "documentChanges": [{ "textDocument": { "uri": "a" }, "edits": [edit(0, 3)] }, { "kind": "rename" }] }),
        ] {
            assert_eq!(workspace_edit(&answer).unwrap_err().code, ErrorCode::Unsupported, "{answer}");
        }
    }
}
