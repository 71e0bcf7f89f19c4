//! Tables and figures, the same in the terminal and on a page.

use std::fmt;

use comfy_table::{CellAlignment, presets};

/// Columns of labels, then columns of figures. It displays as terminal text, or as nothing if empty.
#[derive(serde::Serialize)]
pub struct Table {
    /// What it shows.
    pub title: String,
    /// Each column's name.
    pub headers: Vec<String>,
    /// How many of the columns are labels.
    pub labels: usize,
    /// A cell for each column.
    pub rows: Vec<Vec<String>>,
    /// One for each row, or none.
    #[serde(skip)]
    roles: Vec<Role>,
}

/// What a page does with a row, besides showing it.
#[derive(Default)]
pub(crate) struct Role {
    /// The step that a click on it opens.
    pub step: Option<usize>,
    /// Whether its figures do not compare with the others', so that it sorts last.
    pub is_unranked: bool,
    /// The numbers that its labels sort by, where they stand for numbers.
    pub keys: Vec<Option<f64>>,
}

impl Table {
    /// A table whose columns are `labels`, then `figures`.
    pub fn new(
        title: impl Into<String>,
        labels: &[&str],
        figures: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let headers = labels.iter().chain(figures).map(|&header| header.into()).collect();
        Self {
            title: title.into(),
            headers,
            labels: labels.len(),
            rows: rows.into_iter().collect(),
            roles: Vec::new(),
        }
    }

    pub(crate) fn with_roles(self, roles: impl IntoIterator<Item = Role>) -> Self {
        Self { roles: roles.into_iter().collect(), ..self }
    }

    pub(crate) fn rows_with_roles(&self) -> impl Iterator<Item = (&Vec<String>, &Role)> {
        static PLAIN: Role = Role { step: None, is_unranked: false, keys: Vec::new() };
        self.rows.iter().zip(self.roles.iter().chain(std::iter::repeat(&PLAIN)))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.headers);
        table.add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((2, 0));
            if index >= self.labels {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(out, "\n{}\n{}", printable(&self.title), table.trim_fmt())
    }
}

/// Keeps a user's names from moving the cursor or recolouring the terminal, and drops what XML forbids.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// Each item on its own line, after `prefix`.
pub fn lines(prefix: &str, items: &[String]) -> String {
    items.iter().map(|item| format!("{prefix}{}\n", printable(item))).collect()
}

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `12.5%`.
pub fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Whether `cell` came from [`share`].
pub(crate) fn is_share(cell: &str) -> bool {
    cell.strip_suffix('%').is_some_and(|number| number.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')))
}
