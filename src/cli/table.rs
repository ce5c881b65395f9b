//! Lays results out in aligned columns: all of a result page by page, or its start fitted to a screen.

use arrow::datatypes::Schema;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width};

use super::cells::{Cell, Cells, printable};
use crate::sql::error::excerpt;

/// Rules between the columns and under the header, and none around, so that one page continues another.
const RULES: &str = "     -+ |          ";
const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;
/// Wider columns would pad every other row as much, so longer values wrap.
const MAX_COLUMN_WIDTH: u16 = 1000;
const MAX_CHARS_ON_SCREEN: usize = 4000;
/// If the screen cannot give columns this much, each row is shown as a list instead.
const MIN_COLUMN_WIDTH: u16 = 24;

fn shown(cell: Cell) -> String {
    printable(cell.text.unwrap_or("NULL")).into_owned()
}

fn header(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| printable(field.name()).into_owned()).collect()
}

pub(super) fn ruled_table() -> Table {
    let mut table = Table::new();
    table.load_preset(RULES);
    table
}

fn align_numbers(table: &mut Table, schema: &Schema) {
    for (column, _) in table.column_iter_mut().zip(schema.fields()).filter(|(_, field)| field.data_type().is_numeric())
    {
        column.set_cell_alignment(CellAlignment::Right);
    }
}

/// A table of any length. Columns only ever widen, and do so between pages.
pub(super) struct TablePages<'a> {
    schema: &'a Schema,
    page: Table,
    page_bytes: usize,
    widths: Vec<u16>,
}

impl<'a> TablePages<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let mut page = ruled_table();
        page.set_header(header(schema));
        Self { schema, page, page_bytes: 0, widths: vec![1; schema.fields().len()] }
    }

    /// Returns the pages that these rows complete.
    pub fn push(&mut self, cells: &Cells) -> String {
        let mut text = String::new();
        for row in cells.rows() {
            if self.page.row_count() == PAGE_ROWS || self.page_bytes > PAGE_BYTES {
                text.push_str(&self.take_page());
            }
            self.page.add_row(row.map(shown).inspect(|cell| self.page_bytes += cell.len()).collect::<Vec<_>>());
        }
        text
    }

    pub fn finish(mut self) -> String {
        self.take_page() + "\n"
    }

    fn take_page(&mut self) -> String {
        let mut page = std::mem::replace(&mut self.page, ruled_table());
        self.page_bytes = 0;
        for (width, needed) in self.widths.iter_mut().zip(page.column_max_content_widths()) {
            *width = needed.clamp(*width, MAX_COLUMN_WIDTH);
        }
        page.set_constraints(self.widths.iter().map(|width| ColumnConstraint::Absolute(Width::Fixed(width + 2))));
        align_numbers(&mut page, self.schema);
        page.trim_fmt() + "\n"
    }
}

/// A few rows, wrapped to `screen_width`.
pub(super) fn fit_to_screen(schema: &Schema, batches: &[Cells], screen_width: u16) -> String {
    let shortened = |cell| excerpt(&shown(cell), MAX_CHARS_ON_SCREEN);
    let rows: Vec<Vec<String>> = batches.iter().flat_map(Cells::rows).map(|row| row.map(shortened).collect()).collect();
    let mut table = ruled_table();
    table.set_header(header(schema)).add_rows(rows.clone());
    align_numbers(&mut table, schema);
    let widths =
        table.column_max_content_widths().into_iter().map(|width| usize::from(width.min(MIN_COLUMN_WIDTH)) + 3);
    if widths.sum::<usize>() > usize::from(screen_width) + 1 {
        table = ruled_table();
        for (number, row) in rows.into_iter().enumerate() {
            if number > 0 {
                table.add_row(["", ""]);
            }
            table.add_rows(header(schema).into_iter().zip(row).map(<[String; 2]>::from));
        }
    }
    table.set_content_arrangement(ContentArrangement::Dynamic).set_width(screen_width).trim_fmt() + "\n"
}
