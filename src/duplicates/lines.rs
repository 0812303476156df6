//! The error lines by which a report can be recognised, however old it is and whatever its title.

use itertools::Itertools;

use crate::{
    diagnosis::errors::{self, FoundError},
    report::{Report, message::MessagePattern, post::PostKind},
    rules::Rules,
};

/// A shorter line is an error only if it calls itself one. `status: "True"` may stand in a failure's output.
const FEWEST_WORDS_OF_PLAIN_LINE: usize = 4;

/// One of a report's errors that is no general message.
#[derive(Clone)]
pub struct DistinctLine {
    /// As it may be quoted.
    pub text: String,
    pub pattern: MessagePattern,
    pub telling_words: Vec<String>,
    /// A program surely wrote it. Another line may be a person's sentence, which can be found but is not searched for.
    pub is_clear: bool,
    /// It is from a reply or an attachment, and not from the issue itself.
    pub is_from_thread: bool,
}

/// Best first. A symptom's line is left out, since unrelated failures share it.
pub fn distinct_lines(report: &Report, rules: &Rules) -> Vec<DistinctLine> {
    let mut lines = Vec::new();
    for error in errors::decisive(report, rules) {
        let pattern = MessagePattern::of(&error.text);
        if is_message(&error, &pattern)
            && !pattern.is_general(&rules.wording)
            && !rules.shows_symptom(&error.text)
        {
            let is_from_thread = !matches!(error.post, Some(PostKind::Title | PostKind::Body));
            lines.push(DistinctLine {
                is_clear: error.is_clear,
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

/// Whether a failure is reported in this very line. One that ends in a colon only announces the next.
fn is_message(error: &FoundError, pattern: &MessagePattern) -> bool {
    let says_enough =
        error.calls_itself_error || pattern.word_count() >= FEWEST_WORDS_OF_PLAIN_LINE;
    !error.may_be_noise && says_enough && !error.text.ends_with(':')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{report::template::Templates, rules::layers::Stack};

    #[test]
    fn headings_code_release_notes_and_sentences_are_no_errors_to_know_a_report_by() {
        let rules = Rules::compile(&Stack::pack()).unwrap();
        for (body, expected) in [
            ("```\nKeyError: 'tray_id'\n```", 1),
            ("```\nspool cannot renew its lease on the tray\n```", 1),
            ("```\nError compiling Widget template:\n```", 0),
            ("```\nReason: \"Conflict\",\n```", 0),
            ("```\nprint(\"You have not defined a tray name\")\n```", 0),
            (
                "```\n- Fix missing trayStatus in Printer (#24, @alice)\n```",
                0,
            ),
            (
                "```markdown\nspool cannot renew its lease on the tray\n```",
                0,
            ),
            ("```md\nNotes\n```\n```\nKeyError: 'tray_id'\n```", 1),
            ("```\nIndexError: list index out of range\n```", 0),
            ("So the trayFeeder could not resolve the paper size.", 0),
        ] {
            let report = Report::new("", body, &rules, &Templates::default());
            let lines = distinct_lines(&report, &rules);
            let clear = lines.iter().filter(|line| line.is_clear);
            assert_eq!(clear.count(), expected, "{body}");
        }
    }
}
