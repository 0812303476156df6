//! The error lines by which a report can be recognised, however old it is and whatever its title.

use itertools::Itertools;

use crate::{
    diagnosis::errors,
    report::{Report, message::MessagePattern, post::PostKind},
    rules::Rules,
};

/// One of a report's errors that is no general message.
#[derive(Clone)]
pub struct DistinctLine {
    /// As it may be quoted.
    pub text: String,
    pub pattern: MessagePattern,
    pub telling_words: Vec<String>,
    /// It is from a reply or an attachment, and not from the issue itself.
    pub is_from_thread: bool,
}

/// Best first. A symptom's line is left out, since unrelated failures share it.
pub fn distinct_lines(report: &Report, rules: &Rules) -> Vec<DistinctLine> {
    let mut lines = Vec::new();
    for error in errors::decisive(report, rules) {
        let pattern = MessagePattern::of(&error.text);
        if !error.may_be_noise
            && !pattern.is_general(&rules.wording)
            && !rules.shows_symptom(&error.text)
        {
            let own_posts = [PostKind::Title, PostKind::Body];
            let is_from_thread = own_posts
                .iter()
                .all(|post| post.to_string() != error.source);
            lines.push(DistinctLine {
                text: error.text,
                telling_words: pattern.telling_words(&rules.wording),
                pattern,
                is_from_thread,
            });
        }
    }
    lines
        .into_iter()
        .unique_by(|line| line.pattern.fingerprint())
        .collect()
}
