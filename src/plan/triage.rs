//! A good colleague's manners: when to comment, when to ask, and when to say nothing.

use itertools::Itertools;

use super::{
    action::Action,
    commands::{CommandResults, Deferred, Demand},
    comment::{self, Contents},
    draft::Draft,
    labels,
    responses::{self, Start},
    situation::{Diagnosed, Storage},
};
use crate::{
    commands::parse,
    diagnosis::{Diagnosis, questions::Question},
    model::{
        PostId,
        marker::{self, Marker, PostKey},
    },
    text::{self, add_name, has_name},
};

/// How often one thread is told of a new cause.
const MOST_NEW_CAUSES: usize = 3;

/// What an issue should show for its diagnosis.
#[derive(Default)]
pub(super) struct Shown {
    pub labels: Vec<String>,
    /// With its marker.
    pub comment: Option<String>,
}

pub(super) fn wants_diagnosis(draft: &Draft, demand: Demand) -> bool {
    if !draft.memory.enrolled || draft.situation.occasion.is_sweep_only() {
        return false;
    }
    match demand {
        Demand::Routine => {
            !draft.is_off() && draft.issue.is_open() && !draft.issue.locked && !draft.is_skipped()
        }
        // A later `/firstlook off` outweighs a request, but not a withdrawal beside it.
        Demand::Requested => !draft.is_off() || !draft.memory.decisions.withdrawn.is_empty(),
        Demand::Revised => true,
    }
}

/// Plans the labels and the comment for a diagnosis, and the replies to those who asked for it.
pub(super) fn diagnose(
    draft: &mut Draft,
    diagnosed: &Diagnosed,
    commands: &mut CommandResults,
) -> Shown {
    let diagnosis = &diagnosed.diagnosis;
    let may_touch_comment = may_touch_comment(draft, commands.demand);
    // On an issue that is off, a withdrawal only takes things away.
    let may_say_anything = may_touch_comment && !draft.is_off();

    let mut questions = Vec::new();
    if may_say_anything && !gets_only_links(draft) {
        questions = decide_questions(draft, diagnosis, commands.demand);
    }
    let labels = plan_labels(draft, diagnosis, &questions);

    let mut start = Start::TooLate;
    if commands.demand == Demand::Requested || !has_maintainer_joined(draft) {
        start = Start::Allowed;
    }
    if start == Start::Allowed && !draft.is_off() && draft.may_comment() {
        responses::assign(draft, diagnosis.responses_to_report());
    }

    let mut text = None;
    if may_say_anything {
        let replies = responses::replies(draft, diagnosis, start);
        text = comment_text(draft, diagnosed, &questions, &replies);
    }
    answer_requests(draft, diagnosis, text.as_deref(), &mut commands.deferred);

    let lead = diagnosis
        .lead()
        .map(|finding| finding.signature.spec.id.clone());
    let comment = match text {
        Some(text) if gets_only_links(draft) => Some(write_comment(draft, &text, None)),
        Some(text) => Some(write_and_notify(draft, &text, diagnosis, commands.demand)),
        // Nothing is left to say, so our earlier comment is emptied.
        None if may_touch_comment && draft.thread.diagnosis_comment().is_some() => {
            let text = comment::emptied(&draft.memory.decisions);
            Some(write_comment(draft, text, lead))
        }
        None => None,
    };
    Shown { labels, comment }
}

fn may_touch_comment(draft: &Draft, demand: Demand) -> bool {
    let thread = draft.thread;
    if thread.is_bot(&thread.issue.user) && !draft.memory.decisions.was_ever_requested() {
        return false;
    }
    let was_deleted =
        thread.diagnosis_comment().is_none() && draft.memory.posted.contains(&PostKey::Diagnosis);
    if was_deleted && demand != Demand::Requested {
        return false;
    }
    draft.may_comment()
}

/// A maintainer needs no advice and no questions, unless they ask for a diagnosis.
fn gets_only_links(draft: &Draft) -> bool {
    draft.thread.is_maintainer(&draft.thread.issue.user)
        && !draft.memory.decisions.was_ever_requested()
}

/// What the comment asks. It asks once, and nothing new when a maintainer has joined, unless on request.
fn decide_questions<'d>(
    draft: &mut Draft,
    diagnosis: &'d Diagnosis,
    demand: Demand,
) -> Vec<Question<'d>> {
    let mut questions = diagnosis.questions();
    let is_first_time = draft.memory.decisions.asked.is_empty();
    let may_ask_anew =
        demand == Demand::Requested || (is_first_time && !has_maintainer_joined(draft));
    let decisions = &mut draft.memory.decisions;
    if may_ask_anew && !questions.is_empty() {
        if is_first_time {
            decisions.asked_after = draft.thread.last_reply_id();
        }
        for question in &questions {
            add_name(&mut decisions.asked, question.id);
        }
    }
    questions.retain(|question| has_name(&decisions.asked, question.id));
    questions
}

fn has_maintainer_joined(draft: &Draft) -> bool {
    let thread = draft.thread;
    let has_spoken = thread
        .replies()
        .any(|reply| thread.is_maintainer(&reply.user) && parse::has_prose(&reply.body));
    has_spoken || thread.was_added_by_person(&draft.rules.triage.needs_information)
}

/// Returns the labels that the issue should have.
fn plan_labels(draft: &mut Draft, diagnosis: &Diagnosis, questions: &[Question]) -> Vec<String> {
    labels::claim_from_timeline(draft, diagnosis);
    labels::review_ownership(draft);
    let mut wanted = labels::called_for(draft, diagnosis);
    if !questions.is_empty() && is_waiting_for_reporter(draft) {
        wanted.extend(draft.current_name(&draft.rules.triage.needs_information));
    }
    if draft.is_off() {
        wanted.retain(|label| draft.issue.has_label(label));
    }
    labels::set_ours(draft, &wanted);
    wanted
}

/// Any reply from the reporter ends the wait, and it does not start once a maintainer has joined.
fn is_waiting_for_reporter(draft: &Draft) -> bool {
    let last_reply = draft.thread.reporters_last_reply();
    let has_replied = last_reply.is_some_and(|reply| reply.id > draft.memory.decisions.asked_after);
    let is_waiting_already = draft.issue.has_label(&draft.rules.triage.needs_information);
    draft.issue.is_open() && !has_replied && (is_waiting_already || !has_maintainer_joined(draft))
}

fn comment_text(
    draft: &Draft,
    diagnosed: &Diagnosed,
    questions: &[Question],
    replies: &[responses::Reply],
) -> Option<String> {
    let decisions = &draft.memory.decisions;
    let mut related = Vec::new();
    if decisions.shows_similar_issues() {
        // Whoever asks for a diagnosis also gets the weaker matches.
        let all = diagnosed.references.related.iter();
        related = all
            .filter(|other| other.suggested || (decisions.was_ever_requested() && !other.is_known))
            .collect_vec();
    }
    comment::diagnosis(&Contents {
        diagnosis: &diagnosed.diagnosis,
        related,
        bug_states: &diagnosed.references.bug_states,
        questions,
        replies,
        own_page: draft.issue.html_url.as_deref(),
        only_links: gets_only_links(draft),
    })
}

/// A `/diagnose` is answered by a diagnosis that is posted after it, or else by one line.
fn answer_requests(
    draft: &Draft,
    diagnosis: &Diagnosis,
    text: Option<&str>,
    deferred: &mut [Deferred],
) {
    for request in deferred
        .iter_mut()
        .filter(|deferred| deferred.demand == Demand::Requested)
    {
        let acknowledgement = &mut request.acknowledgement;
        if text.is_none() {
            acknowledgement
                .notes
                .push(comment::nothing_found(diagnosis));
        } else if let Some(existing) = draft.thread.diagnosis_comment()
            && PostId::Comment(existing.id) < acknowledgement.post
        {
            acknowledgement
                .notes
                .push(comment::looked_again(diagnosis, &link_to_diagnosis(draft)));
        }
    }
}

/// Writes the comment, and makes sure that the reporter is notified of its cause. Returns the whole comment.
fn write_and_notify(
    draft: &mut Draft,
    text: &str,
    diagnosis: &Diagnosis,
    demand: Demand,
) -> String {
    let lead = diagnosis
        .lead()
        .map(|finding| finding.signature.spec.id.clone());
    let Some(cause) = diagnosis.cause().map(|finding| &finding.signature.spec) else {
        return write_comment(draft, text, lead);
    };
    // A new comment notifies by itself, as does the answer to a request. An edit does not.
    if draft.thread.diagnosis_comment().is_none() || demand == Demand::Requested {
        add_name(&mut draft.memory.decisions.told, &cause.id);
    }
    // If the comment leads with this cause already, the notice was posted then, and may have been deleted since.
    let led_before = draft
        .thread
        .marker()
        .is_some_and(|marker| marker.lead == lead);
    let was_told = has_name(&draft.memory.decisions.told, &cause.id)
        || (led_before && draft.situation.storage == Storage::Cache);
    let earlier_causes = draft
        .memory
        .posted
        .iter()
        .filter(|key| matches!(key, PostKey::NewCause(_)))
        .count();
    if !was_told && earlier_causes < MOST_NEW_CAUSES {
        let notice = comment::new_cause(&cause.title, &link_to_diagnosis(draft));
        draft.post_once(PostKey::NewCause(cause.id.clone()), &notice);
    }
    // The edit comes last, so that a failure in between cannot lose the notice.
    write_comment(draft, text, lead)
}

/// Posts the diagnosis, or edits it if it or its marker would change. Returns the whole comment.
fn write_comment(draft: &mut Draft, text: &str, lead: Option<String>) -> String {
    let marker = Marker {
        digest: text::digest(text),
        lead,
        decisions: draft.expected_memory().decisions,
    };
    let body = marker.above(text);
    match draft.thread.diagnosis_comment() {
        None => draft.write(Action::Post {
            key: PostKey::Diagnosis,
            body: body.clone(),
        }),
        Some(_) if draft.thread.marker() == Some(marker) => {}
        Some(existing) => draft.write(Action::Edit {
            comment: existing.id,
            body: body.clone(),
        }),
    }
    body
}

/// Puts the present decisions into the comment's marker, and leaves its text.
pub(super) fn update_marker(draft: &mut Draft) {
    if let Some(comment) = draft.thread.diagnosis_comment() {
        let lead = draft.thread.marker().and_then(|marker| marker.lead);
        write_comment(draft, marker::visible_text(&comment.body), lead);
    }
}

fn link_to_diagnosis(draft: &Draft) -> String {
    let page = draft.issue.html_url.as_deref().unwrap_or_default();
    match draft.thread.diagnosis_comment() {
        Some(comment) => format!("{page}#issuecomment-{}", comment.id),
        None => page.into(),
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::testing::{CAUSE, Case, SYMPTOM};

    #[test]
    fn a_new_issue_gets_labels_and_a_comment_as_manners_allow() {
        let comment = "post a comment (diagnosis)";
        let waiting = "add os/linux and triage/needs-information";
        for (name, case, expected) in [
            ("a cause", Case::new(CAUSE), vec!["add os/linux", comment]),
            ("a symptom", Case::new(SYMPTOM), vec![waiting, comment]),
            ("nothing known", Case::new("Hello"), vec![]),
            (
                "by a maintainer",
                Case::new(CAUSE).opened_by("maint"),
                vec!["add os/linux"],
            ),
            (
                "by a bot",
                Case::new(CAUSE).opened_by("renovate[bot]"),
                vec!["add os/linux"],
            ),
            (
                "a maintainer has joined",
                Case::new(SYMPTOM).reply("maint", "Logs?"),
                vec!["add os/linux", comment],
            ),
            (
                "a person chose another value",
                Case::new(CAUSE).label("maint", "os/macos"),
                vec![comment],
            ),
            (
                "labels mode",
                Case::new(CAUSE).rules("[triage]\nmode = 'labels'"),
                vec!["add os/linux"],
            ),
            (
                "a skipped author",
                Case::new(CAUSE).rules("[triage]\nskip_authors = ['alice']"),
                vec![],
            ),
        ] {
            assert_eq!(case.planned(), expected, "{name}");
        }
    }

    #[test]
    fn a_later_look_writes_only_the_difference() {
        let edit = "edit comment 1";
        for (name, case, expected) in [
            ("nothing has changed", Case::new(CAUSE).applied(), vec![]),
            (
                "a stranger replies",
                Case::new(SYMPTOM).applied().reply("bob", "Same"),
                vec![],
            ),
            (
                "the reporter replies",
                Case::new(SYMPTOM).applied().reply("alice", "Soon"),
                vec!["remove triage/needs-information", edit],
            ),
            (
                "an edit reveals the cause",
                Case::new(SYMPTOM).applied().edit(CAUSE),
                vec![
                    "remove triage/needs-information",
                    "post a comment (cause:jam)",
                    edit,
                ],
            ),
            (
                "the system was another",
                Case::new(CAUSE)
                    .applied()
                    .edit(&CAUSE.replace("Linux", "macOS")),
                vec!["add os/macos", "remove os/linux", edit],
            ),
            (
                "it is called wrong",
                Case::new(CAUSE)
                    .applied()
                    .reply("alice", "/firstlook wrong"),
                vec![edit, "react with 👍"],
            ),
        ] {
            assert_eq!(case.planned(), expected, "{name}");
        }
    }
}
