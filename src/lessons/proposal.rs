//! What a `/firstlook remember` would teach, or why it cannot.

use itertools::Itertools;

use super::{Taught, answer};
use crate::{
    diagnosis::errors,
    model::{Comment, Thread},
    report::{Report, message::MessagePattern, post::LineKind},
    rules::Rules,
    text::{count, quote::code},
};

/// A pattern is too general if it matches this share of the history, and at least so many issues.
const GENERAL_SHARE: usize = 5;
const GENERAL_COUNT: usize = 20;
const WHAT_TO_DO: &str = "Quote a line that only this failure prints, starting it with `>`, in a new comment with the command";

/// A lesson that is ready to be confirmed.
pub struct Proposal {
    pub taught: Taught,
    /// How many other issues its pattern matches.
    pub matches: usize,
}

/// The error is the reason for a refusal, as the end of a sentence.
pub fn draft(
    command: &Comment,
    thread: &Thread,
    report: &Report,
    rules: &Rules,
) -> Result<Taught, String> {
    // The command may come by itself, after the answer.
    let mut own_comments = thread
        .replies()
        .rev()
        .filter(|reply| reply.id <= command.id && reply.user.is(&command.user));
    let Some(comment) = own_comments.find(|comment| answer::says_something(&comment.body)) else {
        return Err("there is no answer of yours to remember; write it in the same comment".into());
    };

    let lines = report
        .posts
        .iter()
        .flat_map(|post| &post.lines)
        .collect_vec();
    let reported = lines.iter().map(|line| &line.text).join("\n");
    let output = lines
        .iter()
        .filter(|line| line.kind == LineKind::Code)
        .map(|line| line.text.as_str())
        .collect_vec();
    let quoted = |comment: &Comment| {
        answer::quoted_error(&comment.body, &reported, rules)
            .or_else(|| answer::quoted_output(&comment.body, &output, rules))
    };
    let example = match quoted(command).or_else(|| quoted(comment)) {
        Some(line) => line,
        None => decisive_line(report, rules)
            .ok_or_else(|| format!("this issue has no error line. {WHAT_TO_DO}"))?,
    };

    let pattern = MessagePattern::of(&example);
    if pattern.is_general(&rules.wording) {
        return Err(format!(
            "{} is too general, since other failures print it too. {WHAT_TO_DO}",
            code(&example)
        ));
    }
    Ok(Taught {
        answer: comment.id,
        pattern: pattern.as_str().into(),
        example,
    })
}

/// The best of the report's errors that a program wrote, passing over general ones if there is another.
fn decisive_line(report: &Report, rules: &Rules) -> Option<String> {
    let clear = errors::decisive(report, rules)
        .into_iter()
        .filter(|error| error.is_clear && !error.may_be_noise);
    let lines = clear.map(|error| error.text);
    lines.find_or_first(|line| !MessagePattern::of(line).is_general(&rules.wording))
}

impl Proposal {
    /// Judges a lesson by how many of the history's issues it matches.
    pub fn new(taught: Taught, matches: usize, history_size: usize) -> Result<Self, String> {
        if matches >= GENERAL_COUNT && matches * GENERAL_SHARE >= history_size {
            return Err(format!(
                "{} is too general, since it is in {} of {history_size}. {WHAT_TO_DO}",
                code(&taught.pattern),
                count(matches, "issue")
            ));
        }
        Ok(Self { taught, matches })
    }
}
