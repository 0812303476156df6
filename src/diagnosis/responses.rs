//! Which of the responses fit what a report says.

use super::{answers, conditions::Facts};
use crate::{report::Report, rules::responses::ResponseSpec};

pub(super) fn fitting<'r>(
    report: &Report,
    facts: Facts,
    all: impl Iterator<Item = &'r ResponseSpec>,
) -> Vec<&'r ResponseSpec> {
    all.filter(|response| unmet_condition(response, report, facts).is_none())
        .collect()
}

/// Why a response does not fit, if it does not. Its `labelled` is for the planner to judge.
pub(super) fn unmet_condition(
    response: &ResponseSpec,
    report: &Report,
    facts: Facts,
) -> Option<String> {
    if let Some(words) = &response.title
        && !report
            .title()
            .lines
            .iter()
            .any(|line| words.any_in(&line.text))
    {
        return Some("the title has none of its words".into());
    }
    for (field, allowed) in &response.needs {
        if facts.satisfies(field, allowed.as_slice()) != Some(true) {
            return Some(facts.describe_mismatch(field, allowed.as_slice()));
        }
    }
    if let Some(heading) = &response.empty
        && !answers::is_left_empty(report, heading, &facts.rules.wording)
    {
        return Some(format!("the report has no empty section \"{heading}\""));
    }
    None
}
