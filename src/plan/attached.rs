//! The words for what the attachments show by themselves: broken objects, error lines, and files that were not read.

use itertools::Itertools;

use crate::{
    diagnosis::errors::FoundError,
    report::{
        health::{MOST_LISTED, Unhealthy},
        scan::Gap,
    },
    text::{clip, count, quote::code},
};

const MOST_ROWS: usize = 7;
/// Of objects that have one problem, so many are shown before others have had their turn.
const MOST_ALIKE: usize = 4;
const LONGEST_MESSAGE: usize = 240;

/// The attachment's name and the end of the path within it.
fn short_path(path: &str) -> String {
    const SHORT_ENOUGH: usize = 100;
    const LONGEST: usize = 240;
    const LAST_PARTS: usize = 5;
    let parts = path.split('/').collect_vec();
    if path.len() <= SHORT_ENOUGH || parts.len() <= LAST_PARTS + 1 {
        return clip(path, LONGEST);
    }
    let end = parts[parts.len() - LAST_PARTS..].join("/");
    clip(&format!("{}/…/{end}", parts[0]), LONGEST)
}

/// A line of an attachment, with its place under it.
pub fn quoted_line(text: &str, source: &str, line: u64) -> String {
    format!(
        "{}<br><sub>{}, line {line}</sub>",
        code(text),
        code(&short_path(source))
    )
}

pub fn errors(errors: &[FoundError]) -> Option<String> {
    let heading = match errors {
        [] => return None,
        [_] => "An error in the attached log",
        _ => "Errors in the attached logs",
    };
    let quote =
        |error: &FoundError| format!("> {}", quoted_line(&error.text, &error.source, error.line));
    Some(format!(
        "**{heading}**\n\n{}",
        errors.iter().map(quote).join("\n\n")
    ))
}

pub fn unhealthy(objects: &[Unhealthy]) -> Option<String> {
    if objects.is_empty() {
        return None;
    }
    let mut shown: Vec<&Unhealthy> = Vec::new();
    for object in objects {
        let is_alike =
            |other: &&&Unhealthy| other.kind == object.kind && other.state == object.state;
        if shown.len() < MOST_ROWS && shown.iter().filter(is_alike).count() < MOST_ALIKE {
            shown.push(object);
        }
    }
    let mut text = String::from(
        "**Unhealthy in the attached dump**\n\n| Problem | Duration | Message |\n|---|---|---|\n",
    );
    text += &shown.iter().map(|object| row(object)).join("\n");
    if objects.len() > shown.len() {
        let bound = if objects.len() >= MOST_LISTED {
            "at least "
        } else {
            ""
        };
        text += &format!(
            "\n\nThe table leaves out {bound}{}.",
            count(objects.len() - shown.len(), "other")
        );
    }
    if !objects.iter().map(|object| &object.kind).all_equal() {
        text += "\n\nStart with the first row, since the others may follow from it.";
    }
    Some(text)
}

fn row(object: &Unhealthy) -> String {
    // A bar ends a table's cell even inside a code span.
    let cell = |text: &str| code(text).replace('|', "¦");
    let mut message = String::new();
    if !object.message.is_empty() {
        message = cell(&clip(&object.message, LONGEST_MESSAGE));
    }
    format!(
        "| {} {} is {} | {} | {message} |",
        object.kind,
        cell(&object.full_name()),
        object.state,
        object.minutes.map(duration).unwrap_or_default(),
    )
}

/// In the largest unit of which there are at least two.
pub fn duration(minutes: i64) -> String {
    let minutes = minutes as usize;
    let hours = minutes / 60;
    if hours >= 48 {
        count(hours / 24, "day")
    } else if hours >= 2 {
        count(hours, "hour")
    } else {
        count(minutes, "minute")
    }
}

pub fn gaps(gaps: &[Gap]) -> Option<String> {
    let (first, others) = gaps.split_first()?;
    let mut text = format!(
        "Could not read all of {} ({})",
        code(&short_path(&first.source)),
        first.reason
    );
    if !others.is_empty() {
        text += &format!(", nor {} more", others.len());
    }
    Some(text + ".")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_duration_is_told_in_one_unit() {
        for (minutes, expected) in [
            (1, "1 minute"),
            (119, "119 minutes"),
            (120, "2 hours"),
            (4000, "2 days"),
        ] {
            assert_eq!(super::duration(minutes), expected);
        }
    }
}
