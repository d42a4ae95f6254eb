//! Renders data tables. A table that is only there for layout is rendered as ordinary blocks instead.

use html5ever::{LocalName, local_name};

use super::content::SelectedContent;
use super::markdown::{OverBudget, Result};
use super::tree::NodeId;

/// The standard's own bound on `colspan`.
const MAX_SPAN: usize = 1_000;
/// A cell that spans rows is repeated in each, so that every row reads alone, unless it is longer than this.
const MAX_REPEATED_BYTES: usize = 200;

pub struct Table<'a> {
    content: &'a SelectedContent<'a>,
    rows: Vec<Row>,
    has_header: bool,
}

struct Row {
    cells: Vec<NodeId>,
    /// The index of its `<thead>`, `<tbody>` or `<tfoot>`.
    group: usize,
    /// Its index in that group. A row with no cells is not shown, but is counted here, because `rowspan` counts it.
    number: usize,
}

impl<'a> Table<'a> {
    /// `None` for a table that is there for layout.
    pub fn from_data_table(content: &'a SelectedContent<'a>, table: NodeId) -> Option<Self> {
        let tree = content.tree;
        let is_cell = |id: &NodeId| tree.is(*id, local_name!("td")) || tree.is(*id, local_name!("th"));
        let mut groups: Vec<_> = content.children(table).filter(|id| !tree.is(*id, local_name!("caption"))).collect();
        groups.sort_by_key(|id| (!tree.is(*id, local_name!("thead")), tree.is(*id, local_name!("tfoot"))));
        let mut rows = Vec::new();
        for (group, &group_id) in groups.iter().enumerate() {
            let row_ids = content.children(group_id).filter(|id| tree.is(*id, local_name!("tr")));
            for (number, row_id) in row_ids.enumerate() {
                // A hidden cell still takes up its column.
                let cells: Vec<_> = tree.children(row_id).filter(is_cell).collect();
                if !cells.is_empty() {
                    rows.push(Row { cells, group, number });
                }
            }
        }
        let is_header = |id: &NodeId| tree.is(*id, local_name!("th")) || content.text_bytes(*id) == 0;
        let has_header = rows.first()?.cells.iter().all(is_header) || tree.is(groups[0], local_name!("thead"));
        let mut cell_stats = rows.iter().flat_map(|row| &row.cells).map(|cell| content.stats_of(*cell));
        let is_layout = matches!(tree.attribute(table, local_name!("role")), Some("presentation" | "none"))
            || (!has_header && rows.iter().all(|row| row.cells.len() == 1))
            || (!has_header && cell_stats.any(|cell| cell.has_structure || cell.has_code_block));
        if is_layout {
            return None;
        }
        Some(Self { content, rows, has_header })
    }

    /// Renders the table in about `budget` bytes. `render_cell` renders one cell on one line, within a budget.
    pub fn render(&self, budget: usize, render_cell: impl Fn(NodeId, usize) -> Result<String>) -> Result<String> {
        // For each column, the text of the cell that spans down into it, and for how many more rows it does.
        let mut row_spans: Vec<(String, usize)> = Vec::new();
        let mut body = String::new();
        let mut first_row_columns = None;
        for (index, Row { cells, .. }) in self.rows.iter().enumerate() {
            let mut column = 0;
            for &cell in cells {
                while let Some((text, rows_left @ 1..)) = row_spans.get_mut(column) {
                    body.extend(["| ", text, " "]);
                    *rows_left -= 1;
                    column += 1;
                }
                let cell_budget = budget.checked_sub(body.len()).ok_or(OverBudget)?;
                let mut text = render_cell(cell, cell_budget)?.replace('|', "\\|");
                let rows_left = self.rows_below(cell, index);
                for _ in 0..self.span(cell, local_name!("colspan")).clamp(1, MAX_SPAN) {
                    body.extend(["| ", &text, " "]);
                    // Only the first of the columns that a cell spans gets its text.
                    let written = std::mem::take(&mut text);
                    let repeated = if written.len() <= MAX_REPEATED_BYTES { written } else { String::new() };
                    row_spans.resize(row_spans.len().max(column + 1), Default::default());
                    row_spans[column] = (repeated, rows_left);
                    column += 1;
                }
            }
            for (text, rows_left) in &mut row_spans[column..] {
                body.extend(["| ", if *rows_left > 0 { text } else { "" }, " "]);
                *rows_left = rows_left.saturating_sub(1);
            }
            body.push_str("|\n");
            first_row_columns.get_or_insert(column);
        }
        let (header, rest, header_columns) = match body.split_once('\n') {
            Some((header, rest)) if self.has_header => (header, rest, first_row_columns.unwrap_or_default()),
            // Markdown needs a header row, so an empty one is written.
            _ => ("|", &*body, 0),
        };
        let padding = row_spans.len() - header_columns;
        Ok(format!("{header}{}\n|{}\n{rest}", "  |".repeat(padding), " --- |".repeat(row_spans.len())))
    }

    /// How many later rows the cell spans. A span ends with its group, and `rowspan="0"` means the rest of the group.
    fn rows_below(&self, cell: NodeId, row: usize) -> usize {
        let Row { group, number, .. } = self.rows[row];
        let end = match self.span(cell, local_name!("rowspan")) {
            1 => return 0,
            0 => usize::MAX,
            span => number.saturating_add(span),
        };
        self.rows[row + 1..].partition_point(|later| (later.group, later.number) < (group, end))
    }

    /// Reads `rowspan` or `colspan`. As in a browser, anything after the digits is ignored.
    fn span(&self, cell: NodeId, attribute: LocalName) -> usize {
        let written = self.content.tree.attribute(cell, attribute).unwrap_or_default().trim_start();
        written.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(1)
    }
}
