//! The decisive error lines of a whole report, and those among them that the reporter has not seen.

use itertools::Itertools;
use memchr::memmem;
use serde::Serialize;

use crate::{
    report::{
        Report,
        ending::quotable,
        errors::{self, ErrorLine, letters},
        post::PostKind,
    },
    rules::Rules,
};

const MOST_SHOWN: usize = 3;
/// A line is shown only with so many points, and within so many of the best line's.
const FEWEST_SHOWN_POINTS: i32 = 3;
const POINTS_BEHIND_BEST: i32 = 4;
/// A line was pasted if a post has so many of its last letters. Its start varies with the log's format.
const COMPARED_LETTERS: usize = 40;

#[derive(Clone, Serialize)]
pub struct FoundError {
    pub source: String,
    pub line: u64,
    pub text: String,
    /// `None` for a line of an attachment.
    #[serde(skip)]
    pub post: Option<PostKind>,
    /// A program surely wrote it.
    #[serde(skip)]
    pub is_clear: bool,
    /// It has more than an error's words, such as "not found".
    #[serde(skip)]
    pub calls_itself_error: bool,
    /// Its log does not end in a failure.
    #[serde(skip)]
    pub may_be_noise: bool,
}

/// An error line, with the post or the file that it is in.
struct Placed<'a> {
    source: String,
    post: Option<PostKind>,
    error: &'a ErrorLine,
    may_be_noise: bool,
}

impl Placed<'_> {
    fn found(self, rules: &Rules) -> FoundError {
        FoundError {
            source: self.source,
            post: self.post,
            line: self.error.line,
            text: quotable(&self.error.text, rules),
            is_clear: self.error.is_clear,
            calls_itself_error: self.error.strength >= errors::STRONG,
            may_be_noise: self.may_be_noise,
        }
    }
}

fn of_posts(report: &Report) -> Vec<Placed<'_>> {
    let mut placed = Vec::new();
    for post in &report.posts {
        for error in &post.errors {
            placed.push(Placed {
                source: post.kind.to_string(),
                post: Some(post.kind),
                error,
                may_be_noise: false,
            });
        }
    }
    placed
}

fn of_attachments(report: &Report) -> Vec<Placed<'_>> {
    let mut placed = Vec::new();
    for log in report.attachments.iter().flat_map(|scan| &scan.errors) {
        for error in &log.errors {
            placed.push(Placed {
                source: log.source.clone(),
                post: None,
                error,
                may_be_noise: !log.has_failed,
            });
        }
    }
    placed
}

/// Best first: what was pasted or ends a log, then what a sentence may quote, then what a log has that did not fail.
pub fn decisive(report: &Report, rules: &Rules) -> Vec<FoundError> {
    let mut clear = Vec::new();
    let mut vague = Vec::new();
    let mut noise = Vec::new();
    for placed in of_posts(report).into_iter().chain(of_attachments(report)) {
        if placed.may_be_noise {
            noise.push(placed);
        } else if placed.error.is_clear {
            clear.push(placed);
        } else {
            vague.push(placed);
        }
    }
    let ranked = [clear, vague, noise].map(|group| errors::best(group, |placed| placed.error));
    let distinct = ranked
        .into_iter()
        .flatten()
        .unique_by(|placed| letters(&placed.error.text));
    distinct
        .take(errors::MOST_ERRORS)
        .map(|placed| placed.found(rules))
        .collect()
}

/// The few lines for which nobody should have to open an attachment.
pub fn unseen(report: &Report, rules: &Rules) -> Vec<FoundError> {
    let mut attached = of_attachments(report);
    attached.retain(|placed| !placed.may_be_noise);
    let best = errors::best(attached, |placed| placed.error);
    let Some(first) = best.first() else {
        return Vec::new();
    };
    let fewest_points = FEWEST_SHOWN_POINTS.max(first.error.points - POINTS_BEHIND_BEST);
    let posted_lines = report.posts.iter().flat_map(|post| &post.lines);
    let posted = posted_lines
        .flat_map(|line| letters(&line.text))
        .collect_vec();

    let mut unseen = Vec::new();
    for placed in best {
        let letters = letters(&placed.error.text);
        let ending = &letters[letters.len().saturating_sub(COMPARED_LETTERS)..];
        let was_pasted = memmem::find(&posted, ending).is_some();
        if placed.error.points >= fewest_points && !was_pasted && unseen.len() < MOST_SHOWN {
            unseen.push(placed.found(rules));
        }
    }
    unseen
}
