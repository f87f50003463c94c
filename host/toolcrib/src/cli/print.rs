//! Results on stdout. Whatever came from a plugin is shown, and never acted on by the terminal.

use std::io::{self, Write};

use serde_json::Value;
use toolcrib_core::text::{is_terminal_control, terminal_safe, terminal_safe_json};

use super::Result;

pub fn line(text: &str) -> Result {
    Ok(writeln!(io::stdout(), "{}", terminal_safe(text))?)
}

/// Text of several lines, followed by a blank one. Nothing, if there is no text.
pub fn paragraph(text: &str) -> Result {
    text.trim().lines().chain((!text.trim().is_empty()).then_some("")).try_for_each(line)
}

/// What a script printed, as whole lines that keep their tabs.
pub fn lines(text: &str) -> String {
    text.lines().map(|line| line.replace(|c| is_terminal_control(c) && c != '\t', "") + "\n").collect()
}

pub fn json(value: &Value) -> Result {
    Ok(writeln!(io::stdout(), "{}", terminal_safe_json(value))?)
}

/// Columns as wide as their widest cell. The last is not padded.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result {
    let rows = rows.into_iter().map(|row| row.map(|cell| terminal_safe(&cell).into_owned()));
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: [_; N] = std::array::from_fn(|column| if column + 1 < N { width(column).min(80) } else { 0 });
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        line(cells.join("  ").trim_end())
    })
}

/// The string in `value`, or none.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
