//! What a new reply from the reporter does: it ends the wait for information, and undoes the sweep's closing.

use super::{draft::Draft, lifecycle};
use crate::{commands::parse, model::Comment, text::has_name};

/// Returns the reply's id, if there is a new one. `wanted_labels` are those that the diagnosis calls for.
pub(super) fn follow_reporters_reply(draft: &mut Draft, wanted_labels: &[String]) -> Option<i64> {
    let reply = draft.thread.reporters_last_reply()?;
    if reply.id <= draft.memory.last_reply || !draft.is_recent(reply) {
        return None;
    }
    if !draft.is_off() && !draft.is_skipped() {
        end_wait(draft, reply, wanted_labels);
        undo_closing(draft, reply);
    }
    Some(reply.id)
}

/// Takes the needs-information label off, whoever set it before the reply.
fn end_wait(draft: &mut Draft, reply: &Comment, wanted_labels: &[String]) {
    let thread = draft.thread;
    let Some(label) = draft.current_name(&draft.rules.triage.needs_information) else {
        return;
    };
    let was_set_before = thread.issue.has_label(&label)
        && thread
            .label_event(&label)
            .is_none_or(|event| event.created_at <= reply.created_at);
    if was_set_before
        && !parse::asks_for_information(&reply.body)
        && !has_name(wanted_labels, &label)
    {
        draft.remove_label(&label);
    }
}

/// Reopens an issue that the sweep closed, unless a maintainer has had a say since.
fn undo_closing(draft: &mut Draft, reply: &Comment) {
    let thread = draft.thread;
    let Some(notice) = lifecycle::closing_notice(thread) else {
        return;
    };
    let mut replies_since = thread.replies().filter(|other| other.id > notice.id);
    let is_overruled = replies_since
        .any(|other| thread.is_maintainer(&other.user) && !thread.is_reporter(&other.user));
    let answers_notice = reply.id > notice.id && parse::has_prose(&reply.body);
    if draft.rules.sweep.revive && answers_notice && !is_overruled && !thread.issue.is_open() {
        lifecycle::reopen(draft);
    }
}
