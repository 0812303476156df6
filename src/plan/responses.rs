//! Carries out the responses: those to a new issue with its diagnosis, and those to a collaborator's label.

use itertools::Itertools;
use jiff::SignedDuration;

use super::{
    action::Action,
    draft::{DAY, DELIVERY_DELAY, Draft},
    situation::Storage,
};
use crate::{
    diagnosis::Diagnosis,
    model::{Event, User, marker::PostKey},
    report::{Report, template::Templates},
    rules::responses::ResponseSpec,
    text::{add_name, has_name},
};

/// The Action may have lost its memory, so it answers a label only in the run that the label starts.
const FRESH_IN_ACTION: SignedDuration = SignedDuration::from_mins(15);

/// What a response adds to the diagnosis comment.
pub struct Reply<'r> {
    pub id: &'r str,
    pub text: String,
}

/// Whether a response may begin now, or only go on if it has begun.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Allowed,
    TooLate,
}

/// The replies that the diagnosis comment should hold.
pub(super) fn replies<'r>(
    draft: &mut Draft,
    diagnosis: &Diagnosis<'r>,
    start: Start,
) -> Vec<Reply<'r>> {
    let mut replies = Vec::new();
    if diagnosis.was_called_wrong {
        return replies;
    }
    for response in diagnosis.responses_to_report() {
        let Some(text) = text_for(draft, response) else {
            continue;
        };
        let replied = &mut draft.memory.decisions.replied;
        if start == Start::Allowed {
            add_name(replied, &response.id);
        }
        if has_name(replied.iter(), &response.id) {
            replies.push(Reply {
                id: &response.id,
                text,
            });
        }
    }
    replies
}

/// The reply and the mentions. A maintainer needs no stock reply on their own issue.
fn text_for(draft: &Draft, response: &ResponseSpec) -> Option<String> {
    let reporter = &draft.issue.user;
    let mut paragraphs = Vec::new();
    if let Some(reply) = &response.reply
        && (!draft.thread.is_maintainer(reporter) || draft.memory.decisions.was_ever_requested())
    {
        paragraphs.push(reporter.named_in(reply.trim()));
    }
    if !response.mention.is_empty() {
        let mut mentions = response
            .mention
            .iter()
            .map(|name| format!("@{}", name.trim_start_matches('@')));
        paragraphs.push(format!("cc {}", mentions.join(" ")));
    }
    if paragraphs.is_empty() {
        None
    } else {
        Some(paragraphs.join("\n\n"))
    }
}

/// Assigns only an issue that nobody has ever been assigned to, so that a person's choice is final.
pub(super) fn assign<'r>(draft: &mut Draft, responses: impl IntoIterator<Item = &'r ResponseSpec>) {
    let thread = draft.thread;
    // GitHub passes over a login that cannot be assigned, so only our memory may know of the attempt.
    let was_assigned = draft.memory.has_assigned
        || thread.last_event("assigned").is_some()
        || thread.last_event("unassigned").is_some();
    if was_assigned || !draft.issue.assignees.is_empty() || !draft.issue.is_open() {
        return;
    }
    let mut logins = Vec::new();
    for response in responses {
        for login in &response.assignees {
            add_name(&mut logins, login.trim_start_matches('@'));
        }
    }
    if !logins.is_empty() {
        draft.issue.assignees = logins.iter().map(|login| User::named(login)).collect();
        draft.write(Action::Assign { logins });
    }
}

/// Plans the responses to the labels that collaborators have just added. Each effect is skipped once it has
/// happened or has been undone, so that a retry finishes the rest.
pub(super) fn answer_labels(draft: &mut Draft) {
    if draft.is_off() || draft.issue.locked {
        return;
    }
    let thread = draft.thread;
    for response in draft.rules.responses() {
        let Some(event) = fresh_labelling(draft, response) else {
            continue;
        };
        if response.reads_report() && !fits_report(draft, response) {
            continue;
        }
        let may_close = draft.issue.is_open()
            && draft.may_comment()
            && !thread.was_reopened_since(event.created_at);
        let closing = response.close.filter(|_| may_close);
        // The closing comes last, so while it is due, a missing reply has not been posted yet.
        if let Some(text) = text_for(draft, response)
            && (closing.is_some() || !may_have_been_deleted(draft))
        {
            draft.post_once(PostKey::Response(response.id.clone()), &text);
        }
        let labels = response
            .labels
            .iter()
            .filter_map(|label| draft.current_name(label));
        let labels = labels
            .filter(|label| !thread.was_removed_by_person(label))
            .collect_vec();
        draft.add_labels(&labels);
        assign(draft, [response]);
        if let Some(reason) = closing {
            draft.close(reason, None);
        }
    }
}

/// The event in which a collaborator added the response's label, if that was just now.
fn fresh_labelling<'a>(draft: &Draft<'a>, response: &ResponseSpec) -> Option<&'a Event> {
    let situation = draft.situation;
    let label = draft.current_name(response.labelled.as_ref()?)?;
    let event = draft.thread.label_event(&label)?;
    // A template's labels are added in the reporter's name.
    let is_by_collaborator =
        draft.thread.is_maintainer(&event.actor) && !draft.thread.is_reporter(&event.actor);
    let greatest_age = match situation.storage {
        Storage::Database => DAY,
        Storage::Cache => FRESH_IN_ACTION,
    };
    let is_fresh = situation.now.duration_since(event.created_at) < greatest_age
        && event.created_at > situation.commands_since - DELIVERY_DELAY;
    if event.event == "labeled" && draft.issue.has_label(&label) && is_by_collaborator && is_fresh {
        Some(event)
    } else {
        None
    }
}

/// An old issue has no diagnosis to take this from.
fn fits_report(draft: &Draft, response: &ResponseSpec) -> bool {
    let report = Report::of(&draft.issue, draft.rules, &Templates::default());
    let diagnosis = Diagnosis::of(&report, draft.rules, &[]);
    diagnosis
        .responses
        .iter()
        .any(|fitting| fitting.id == response.id)
}

/// Without a database, a deleted reply shows only as an update that nothing in the thread accounts for.
fn may_have_been_deleted(draft: &Draft) -> bool {
    draft.situation.storage == Storage::Cache && draft.thread.unexplained_update().is_some()
}

#[cfg(test)]
mod tests {
    use crate::plan::testing::{CAUSE, Case};

    const COMMENT: &str = "post a comment (diagnosis)";
    const NO_STEPS: &str = "### Steps\n\n_No response_\n\n### Notes\n\nIt is slow.";
    const RULES: &str = r#"
responses = [
  { id = "tray", title = ["tray", "paper feed"], labels = ["area/tray"] },
  { id = "ink", title = ["ink"], assignees = ["@carol"] },
  { id = "mac", needs = { os = "macos" }, mention = ["acme/mac"] },
  { id = "steps", empty = "Steps", reply = "Please give the steps." },
  { id = "question", labelled = "question", reply = "Ask elsewhere.", close = "not_planned" },
  { id = "linux-crash", labelled = "crash", needs = { os = "linux" }, labels = ["kernel"] },
]
"#;

    fn issue(title: &str, body: &str) -> Case {
        Case::new(body).titled(title).rules(RULES)
    }

    #[test]
    fn a_response_to_a_new_issue_acts_once_and_with_manners() {
        for (name, case, expected) in [
            (
                "labels post nothing",
                issue("Paper Feed is slow", ""),
                vec!["add area/tray"],
            ),
            ("part of a word", issue("A stray line", ""), vec![]),
            ("only the title counts", issue("Slow", "The tray"), vec![]),
            ("an assignee", issue("No ink", ""), vec!["assign carol"]),
            (
                "a mention",
                issue("Slow", "On macOS"),
                vec!["add os/macos", COMMENT],
            ),
            ("an empty section", issue("Slow", NO_STEPS), vec![COMMENT]),
            (
                "bare numbers",
                issue("Slow", "### Steps\n1.\n2.\n"),
                vec![COMMENT],
            ),
            (
                "an answered one",
                issue("Slow", "### Steps\nPrint a page."),
                vec![],
            ),
            (
                "one with parts",
                issue("Slow", "### Steps\n#### First\nPrint a page."),
                vec![],
            ),
            (
                "under the reporter's heading",
                issue("Slow", "### Steps\n## My way\nPrint a page."),
                vec![],
            ),
            (
                "a link",
                issue("Slow", "### Steps\n<https://example.com/repro>"),
                vec![],
            ),
            (
                "a sentence",
                issue("Slow", "### Steps\nI print, and get no response from it."),
                vec![],
            ),
            ("no such section", issue("Slow", "Hello"), vec![]),
            (
                "by a maintainer",
                issue("Slow", NO_STEPS).opened_by("maint"),
                vec![],
            ),
            (
                "a maintainer has joined",
                issue("Slow", NO_STEPS).reply("maint", "I see it too."),
                vec![],
            ),
            (
                "a second look",
                issue("Slow", NO_STEPS).applied().reply("maint", "Well?"),
                vec![],
            ),
            (
                "filled in later",
                issue("Slow", NO_STEPS).applied().edit("### Steps\nPrint."),
                vec!["edit comment 1"],
            ),
            (
                "one comment with a cause",
                issue("Slow", &format!("{NO_STEPS}\n{CAUSE}")),
                vec!["add os/linux", COMMENT],
            ),
        ] {
            assert_eq!(case.planned(), expected, "{name}");
        }
    }

    #[test]
    fn only_a_collaborators_fresh_label_is_answered() {
        let answered = vec!["post a comment (response:question)", "close as not planned"];
        let new = || issue("How?", "Hello");
        for (name, case, expected) in [
            (
                "a collaborator's",
                new().label("maint", "question"),
                answered,
            ),
            ("a template's", new().label("alice", "question"), vec![]),
            ("a bot's", new().label("ci[bot]", "question"), vec![]),
            (
                "an old one",
                new().label("maint", "question").after_days(2),
                vec![],
            ),
            (
                "firstlook is off",
                new()
                    .reply("maint", "/firstlook off")
                    .label("maint", "question"),
                vec!["react with 👍"],
            ),
            (
                "the report does not fit",
                new().label("maint", "crash"),
                vec![],
            ),
            (
                "it fits",
                issue("Slow", "On Linux").label("maint", "crash"),
                vec!["add os/linux", "add kernel"],
            ),
        ] {
            assert_eq!(case.planned(), expected, "{name}");
        }
    }
}
