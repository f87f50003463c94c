//! Results on stdout. Whatever came from a plugin is shown, and never acted on by the terminal.

use std::io::{self, Write};

use serde_json::Value;
use toolcrib_core::text::{is_terminal_control, terminal_safe, terminal_safe_json};

use super::failure::Result;

/// A longer cell is shown whole, but does not widen its column for the other rows.
const MAX_COLUMN_WIDTH: usize = 80;

pub fn line(text: &str) -> Result {
    writeln!(io::stdout(), "{}", terminal_safe(text))?;
    Ok(())
}

/// Prints text of several lines.
pub fn lines(text: &str) -> Result {
    for one_line in text.lines() {
        line(one_line)?;
    }
    Ok(())
}

/// Prints text of several lines, and then a blank one. Prints nothing if there is no text.
pub fn paragraph(text: &str) -> Result {
    let text = text.trim();
    if text.is_empty() {
        return Ok(());
    }
    lines(text)?;
    line("")
}

pub fn json(value: &Value) -> Result {
    writeln!(io::stdout(), "{}", terminal_safe_json(value))?;
    Ok(())
}

/// Prints columns that are as wide as their widest cell. The last is not padded.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result {
    let mut all_rows = vec![header.map(String::from)];
    for row in rows {
        all_rows.push(row.map(|cell| terminal_safe(&cell).into_owned()));
    }
    let mut widths = [0_usize; N];
    for row in &all_rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            let cell_width = cell.chars().count().min(MAX_COLUMN_WIDTH);
            *width = cell_width.max(*width);
        }
    }
    for row in &all_rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        line(cells.join("  ").trim_end())?;
    }
    Ok(())
}

/// What a script or a tool printed, as whole lines that keep their tabs and no other control character.
pub fn without_control_characters(text: &str) -> String {
    text.lines().map(|line| line.replace(|c| is_terminal_control(c) && c != '\t', "") + "\n").collect()
}

/// The string in `value`, or an empty one if it is not a string.
pub fn string_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// The items of `value`, or none if it is not an array.
pub fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}
