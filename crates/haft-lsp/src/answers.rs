//! Reads a server's answers, in each of the shapes that the protocol allows. What fits none of them is passed over.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Position, Source, uri_of};
use haft_base::{Error, ErrorCode, Result};

/// The protocol numbers these from 1.
pub(super) const KINDS: &str = "file,module,namespace,package,class,method,property,field,constructor,enum,interface,function,\
    variable,constant,string,number,boolean,array,object,key,null,enum member,struct,event,operator,type parameter";

/// Room for decorators and modifiers.
const NAME_SEARCH_BYTES: usize = 500;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub uri: String,
    pub position: Position,
    pub symbol: Option<Symbol>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub name: String,
    pub kind: &'static str,
    /// How many symbols enclose it.
    pub depth: usize,
    /// The place is the start of its declaration, and its name is somewhere after that.
    pub is_before_name: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct TextEdit {
    pub range: Range<Position>,
    pub text: String,
}

impl Place {
    /// Where its name stands, which is what a later question needs.
    pub fn name_position(&self, source: &Source) -> Position {
        let Some(symbol) = self.symbol.as_ref().filter(|symbol| symbol.is_before_name) else { return self.position };
        let start = source.offset(self.position);
        let end = source.text().floor_char_boundary(start + NAME_SEARCH_BYTES);
        source.find_word(&symbol.name, start..end).next().map_or(self.position, |offset| source.position(offset))
    }
}

/// A list's items, or the one value that stands in for a list.
pub fn items(answer: &Value) -> &[Value] {
    match answer {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub fn locations(answer: &Value) -> Vec<Place> {
    let one = |item: &Value| match item.get("targetUri") {
        Some(uri) => place(uri, &item["targetSelectionRange"], None),
        None => place(&item["uri"], &item["range"], None),
    };
    items(answer).iter().filter_map(one).collect()
}

/// Symbols, flat or nested, or the items of a call hierarchy. Those that name no file are in `uri`.
pub fn symbols(answer: &Value, uri: &str) -> Vec<Place> {
    let uri = Value::from(uri);
    let mut unread: Vec<_> = items(answer).iter().map(|item| (item, 0)).collect();
    let mut places = Vec::new();
    while let Some((item, depth)) = unread.pop() {
        unread.extend(items(&item["children"]).iter().map(|child| (child, depth + 1)));
        places.extend(match item.get("location") {
            Some(at) => {
                place(&at["uri"], &at["range"], symbol(item, depth).map(|s| Symbol { is_before_name: true, ..s }))
            }
            None => place(item.get("uri").unwrap_or(&uri), &item["selectionRange"], symbol(item, depth)),
        });
    }
    places.reverse();
    places
}

/// The answer to tsserver's own `navto`, which counts from 1.
pub fn symbols_of_tsserver(answer: &Value) -> Vec<Place> {
    let one = |item: &Value| {
        let index = |name| (u32::try_from(item["start"][name].as_u64()?).ok()? as usize).checked_sub(1);
        let kind = match item["kind"].as_str()?.trim_start_matches("local ") {
            "const" => "constant",
            "getter" | "setter" => "method",
            own => KINDS.split(',').find(|kind| *kind == own).unwrap_or("variable"),
        };
        Some(Place {
            uri: uri_of(Path::new(item["file"].as_str()?)),
            position: Position { line: index("line")?, character: index("offset")? },
            symbol: Some(Symbol { name: item["name"].as_str()?.to_owned(), kind, depth: 0, is_before_name: true }),
        })
    };
    items(answer).iter().filter_map(one).collect()
}

/// Each call, where it is made, under the name of the function that makes it.
pub fn incoming_calls(answer: &Value) -> Vec<Place> {
    let sites = |call: &Value| {
        let (caller, ranges) = (&call["from"], items(&call["fromRanges"]));
        let ranges = if ranges.is_empty() { items(&caller["selectionRange"]) } else { ranges };
        ranges.iter().filter_map(|range| place(&caller["uri"], range, symbol(caller, 0))).collect::<Vec<_>>()
    };
    items(answer).iter().flat_map(sites).collect()
}

/// Each function that is called, where it is declared.
pub fn outgoing_calls(answer: &Value) -> Vec<Place> {
    items(answer).iter().flat_map(|call| symbols(&call["to"], "")).collect()
}

/// As Markdown.
pub fn hover(answer: &Value) -> String {
    let part = |part: &Value| match (part["language"].as_str(), part.as_str().or(part["value"].as_str())?.trim()) {
        (_, "") => None,
        (Some(language), code) => Some(format!("```{language}\n{code}\n```")),
        (None, text) => Some(text.to_owned()),
    };
    items(&answer["contents"]).iter().filter_map(part).collect::<Vec<_>>().join("\n\n")
}

/// The edits of each URI, in the order of the text. Here nothing is passed over, since half a change would do harm.
pub fn edits(answer: &Value) -> Result<BTreeMap<String, Vec<TextEdit>>> {
    let unusable = || {
        let cause = "The language server's change moves files, or is not well formed";
        Error::new(
            ErrorCode::Unsupported,
            cause,
            "Make the change with `edit`, at the places that find_references gives",
        )
    };
    let by_file: Vec<_> = match answer["documentChanges"].as_array() {
        Some(changes) => {
            changes.iter().map(|change| (change["textDocument"]["uri"].as_str(), &change["edits"])).collect()
        }
        None => answer["changes"].as_object().into_iter().flatten().map(|(uri, edits)| (Some(&**uri), edits)).collect(),
    };
    let edit = |edit: &Value| {
        let [start, end] = ["start", "end"].map(|side| Position::deserialize(&edit["range"][side]).ok());
        Some(TextEdit { range: start?..end?, text: edit["newText"].as_str()?.replace("\r\n", "\n") })
    };
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (uri, edits) in by_file {
        let edits: Option<Vec<_>> = items(edits).iter().map(edit).collect();
        files.entry(uri.ok_or_else(unusable)?.to_owned()).or_default().extend(edits.ok_or_else(unusable)?);
    }
    if !files.values_mut().all(put_in_order) {
        return Err(unusable());
    }
    files.retain(|_, edits| !edits.is_empty());
    Ok(files)
}

/// Drops repeats, and tells whether the rest are apart.
pub fn put_in_order(edits: &mut Vec<TextEdit>) -> bool {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    edits.dedup();
    edits.iter().flat_map(|edit| [edit.range.start, edit.range.end]).is_sorted()
}

fn place(uri: &Value, range: &Value, symbol: Option<Symbol>) -> Option<Place> {
    Some(Place { uri: uri.as_str()?.to_owned(), position: Position::deserialize(&range["start"]).ok()?, symbol })
}

fn symbol(item: &Value, depth: usize) -> Option<Symbol> {
    let kind = item["kind"].as_u64().and_then(|kind| KINDS.split(',').nth((kind as usize).checked_sub(1)?));
    Some(Symbol {
        name: item["name"].as_str()?.to_owned(),
        kind: kind.unwrap_or("symbol"),
        depth,
        is_before_name: false,
    })
}
