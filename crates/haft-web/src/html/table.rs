//! Tables of data. Those that only lay a page out are left to be read as blocks.

use html5ever::{LocalName, local_name};

use super::content::Content;
use super::tree::Id;

/// The standard's own bound on `colspan`.
const MAX_SPAN: usize = 1_000;
/// A cell that spans rows is repeated in each, so that every row reads alone, unless it is longer than this.
const MAX_REPEATED_BYTES: usize = 200;

pub struct Table<'a> {
    content: &'a Content<'a>,
    rows: Vec<Row>,
    has_header: bool,
}

struct Row {
    cells: Vec<Id>,
    /// Its group, and its number there. A row with no cell of its own is not shown, but a span counts it.
    place: (usize, usize),
}

impl<'a> Table<'a> {
    /// `None` for a table that is there for layout.
    pub fn of_data(content: &'a Content<'a>, table: Id) -> Option<Self> {
        let tree = content.tree;
        let is_cell = |id: &Id| tree.is(*id, local_name!("td")) || tree.is(*id, local_name!("th"));
        let mut groups: Vec<_> = content.children(table).filter(|id| !tree.is(*id, local_name!("caption"))).collect();
        groups.sort_by_key(|id| (!tree.is(*id, local_name!("thead")), tree.is(*id, local_name!("tfoot"))));
        let rows = groups.iter().enumerate().flat_map(|(group, id)| {
            let rows = content.children(*id).filter(|id| tree.is(*id, local_name!("tr"))).enumerate();
            rows.map(move |(number, row)| ((group, number), row))
        });
        // A hidden cell still has its column.
        let rows = rows.map(|(place, row)| Row { cells: tree.children(row).filter(is_cell).collect(), place });
        let rows: Vec<_> = rows.filter(|row| !row.cells.is_empty()).collect();
        let is_header = |id: &Id| tree.is(*id, local_name!("th")) || content.text_bytes(*id) == 0;
        let has_header = rows.first()?.cells.iter().all(is_header) || tree.is(groups[0], local_name!("thead"));
        let mut measures = rows.iter().flat_map(|row| &row.cells).map(|cell| content.measure_of(*cell));
        let is_layout = matches!(tree.attribute(table, local_name!("role")), Some("presentation" | "none"))
            || (!has_header && rows.iter().all(|row| row.cells.len() == 1))
            || (!has_header && measures.any(|cell| cell.has_structure || cell.has_code_block));
        (!is_layout).then_some(Self { content, rows, has_header })
    }

    /// The lines of the table, or `None` once they are over `budget`. `render` gives a cell on one line.
    pub fn render(&self, budget: usize, render: impl Fn(Id, usize) -> Option<String>) -> Option<String> {
        // For each column, the cell that reaches down into it and for how many more rows.
        let mut reaching: Vec<(String, usize)> = Vec::new();
        let mut body = String::new();
        let mut first_row_columns = None;
        for (index, Row { cells, .. }) in self.rows.iter().enumerate() {
            let mut column = 0;
            for &cell in cells {
                while let Some((text, rows_left @ 1..)) = reaching.get_mut(column) {
                    body.extend(["| ", text, " "]);
                    *rows_left -= 1;
                    column += 1;
                }
                let mut text = render(cell, budget.checked_sub(body.len())?)?.replace('|', "\\|");
                let rows_left = self.rows_below(cell, index);
                for _ in 0..self.span(cell, local_name!("colspan")).clamp(1, MAX_SPAN) {
                    body.extend(["| ", &text, " "]);
                    let text = Some(std::mem::take(&mut text)).filter(|text| text.len() <= MAX_REPEATED_BYTES);
                    reaching.resize(reaching.len().max(column + 1), Default::default());
                    reaching[column] = (text.unwrap_or_default(), rows_left);
                    column += 1;
                }
            }
            for (text, rows_left) in &mut reaching[column..] {
                body.extend(["| ", if *rows_left > 0 { text } else { "" }, " "]);
                *rows_left = rows_left.saturating_sub(1);
            }
            body.push_str("|\n");
            first_row_columns.get_or_insert(column);
        }
        let (header, rest) = if self.has_header { body.split_once('\n')? } else { ("|", &*body) };
        let padding = reaching.len() - first_row_columns.filter(|_| self.has_header).unwrap_or_default();
        Some(format!("{header}{}\n|{}\n{rest}", "  |".repeat(padding), " --- |".repeat(reaching.len())))
    }

    /// How many later rows a cell of that row reaches into. A span ends with its group, and 0 means all of that.
    fn rows_below(&self, cell: Id, row: usize) -> usize {
        let (group, number) = self.rows[row].place;
        let end = match self.span(cell, local_name!("rowspan")) {
            1 => return 0,
            0 => usize::MAX,
            span => number.saturating_add(span),
        };
        self.rows[row + 1..].partition_point(|later| later.place < (group, end))
    }

    /// As in a browser, what follows the digits does not count.
    fn span(&self, cell: Id, direction: LocalName) -> usize {
        let written = self.content.tree.attribute(cell, direction).unwrap_or_default().trim_start();
        written.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(1)
    }
}
