//! Text for a terminal: styles, tables and quotes.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::{model::marker, text::clip};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBT: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

const LONGEST_TITLE: usize = 50;

/// Someone else's text, without the characters that would command a terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn title_cell(title: &str) -> String {
    clip(title, LONGEST_TITLE)
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(header);
    for row in rows {
        table.add_row(row.map(|cell| plain(&cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

pub fn quoted(out: &mut impl Write, comment: &str) -> io::Result<()> {
    for line in marker::visible_text(comment).lines() {
        let text = format!(" {}", plain(line));
        writeln!(out, "  {DIM}│{DIM:#}{}", text.trim_end())?;
    }
    Ok(())
}
