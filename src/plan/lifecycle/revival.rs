//! What takes stale and rotten off an issue again.

use jiff::Timestamp;

use super::schedule::{exemption, label_of, reached_step};
use crate::{
    commands::{parse, table::Family},
    model::{CloseReason, Comment, Event, Thread, marker::SweepStep},
    plan::{action::Action, draft::Draft},
    rules::policy::Sweep,
};

/// When the issue's present lifecycle label was set, by whomever.
pub(super) fn marked_at(thread: &Thread, sweep: &Sweep) -> Option<Timestamp> {
    let label = label_of(reached_step(&thread.issue, sweep)?, sweep)?;
    Some(
        thread
            .label_event(label)
            .map_or(thread.issue.updated_at, |event| event.created_at),
    )
}

/// Lifts stale and rotten from an issue that is no longer idle, and says whether it did.
pub(in crate::plan) fn revive(draft: &mut Draft) -> bool {
    let sweep = &draft.rules.sweep;
    let Some(marked) = marked_at(draft.thread, sweep) else {
        return false;
    };
    let owns_lifecycle = sweep.enabled || Family::Lifecycle.is_on(&draft.rules.commands);
    let has_just_changed =
        reached_step(&draft.issue, sweep) != reached_step(&draft.thread.issue, sweep);
    if !owns_lifecycle || !sweep.revive || draft.is_off() || has_just_changed {
        return false;
    }
    if draft.issue.is_open() && is_active_since(draft.thread, marked) {
        lift_labels(draft);
        return true;
    }
    let is_settled = if draft.issue.is_open() {
        is_accepted_since(draft, marked)
    } else {
        is_fixed_since(draft, marked)
    };
    if is_settled {
        draft.remove_label(&sweep.stale_label);
        draft.remove_label(&sweep.rotten_label);
    }
    is_settled
}

pub(in crate::plan) fn reopen(draft: &mut Draft) {
    if !draft.issue.is_open() {
        draft.issue.state = "open".into();
        draft.write(Action::Reopen);
        lift_labels(draft);
    }
}

fn lift_labels(draft: &mut Draft) {
    let sweep = &draft.rules.sweep;
    if reached_step(&draft.issue, sweep).is_none() {
        return;
    }
    draft.add_labels(&sweep.add_on_revival);
    for label in sweep.remove_on_revival.iter().chain(&sweep.close_label) {
        draft.remove_label(label);
    }
    draft.remove_label(&sweep.stale_label);
    draft.remove_label(&sweep.rotten_label);
}

/// Whether someone has replied, the reporter has edited, or the issue was reopened.
fn is_active_since(thread: &Thread, marked: Timestamp) -> bool {
    if thread.reporters_last_edit() > Some(marked) {
        return true;
    }
    // Within one second, a maintainer's comment goes with the label, and anyone else's answers it.
    let is_later = |reply: &&Comment| {
        reply.created_at > marked
            || (reply.created_at == marked && !thread.is_maintainer(&reply.user))
    };
    match thread.replies().rfind(is_later) {
        Some(last_word) => !parse::sets_lifecycle(&last_word.body),
        None => thread.was_reopened_since(marked),
    }
}

/// Whether the maintainers have taken the issue on, in a way that spares it.
fn is_accepted_since(draft: &Draft, marked: Timestamp) -> bool {
    let sweep = &draft.rules.sweep;
    let accepts = |event: &Event| match event.event.as_str() {
        "labeled" => event
            .label
            .as_ref()
            .is_some_and(|label| sweep.protects(&label.name)),
        kind => matches!(kind, "assigned" | "milestoned"),
    };
    let mut events_since = draft
        .thread
        .events
        .iter()
        .filter(|event| event.created_at >= marked);
    exemption(&draft.issue, sweep).is_some() && !draft.issue.locked && events_since.any(accepts)
}

/// Whether the issue was closed as done. A sweep may give that reason too, whether it is ours or Prow's.
fn is_fixed_since(draft: &Draft, marked: Timestamp) -> bool {
    let thread = draft.thread;
    let is_done = draft.issue.state_reason.as_deref() == Some(CloseReason::Completed.as_str());
    let by_prow = thread.comments.iter().any(|comment| {
        comment.created_at >= marked
            && thread.is_bot(&comment.user)
            && parse::has(&comment.body, "close", "")
    });
    let closed_by_us = thread
        .last_event("closed")
        .is_some_and(|event| event.actor.is(&thread.me));
    let posts_no_notice = draft.rules.sweep.close_message.as_deref() == Some("");
    let by_our_sweep = closing_notice(thread).is_some()
        || (posts_no_notice && closed_by_us && !is_active_since(thread, marked));
    is_done && !by_prow && !by_our_sweep
}

/// The sweep's closing notice, unless the issue has been reopened since.
pub(in crate::plan) fn closing_notice(thread: &Thread) -> Option<&Comment> {
    let notice = thread.last_notice(SweepStep::Close)?;
    if thread.was_reopened_since(notice.created_at) {
        None
    } else {
        Some(notice)
    }
}
