//! From a thread and what was found in it to a list of actions. Nothing here reads or writes anything.
//!
//! The service, the CLI, the Action and the sweep all call `plan`. Since commands decide whether there is a
//! diagnosis, and of which posts, a caller first asks `reading_list` what it must fetch.

mod acknowledgement;
pub mod action;
pub mod attached;
pub mod commands;
pub mod comment;
mod draft;
pub mod execution;
mod labels;
pub mod lifecycle;
pub mod memory;
pub mod preview;
mod replies;
mod responses;
mod secrets;
pub mod situation;
#[cfg(test)]
mod testing;
mod triage;

use itertools::Itertools;

use self::{
    commands::{CommandResults, Demand},
    draft::Draft,
    execution::Plan,
    situation::{Examination, Occasion, ReadingList, Situation},
    triage::Shown,
};
use crate::model::ThreadPost;

/// How many of a thread's last comments are read for its diagnosis.
const MOST_COMMENTS: usize = 50;

/// The writes that bring an issue from what it is to what it should be.
pub fn plan(situation: &Situation, examination: &Examination) -> Plan {
    let occasion = situation.occasion;
    let mut draft = Draft::new(situation);
    draft.delete_repeated_posts();

    // Commands come first, since they may ask for a diagnosis or withdraw one.
    let mut results = run_commands(&mut draft);
    let wants_diagnosis = triage::wants_diagnosis(&draft, results.demand);
    let mut shown = Shown::default();
    if wants_diagnosis && let Some(diagnosed) = &examination.diagnosed {
        shown = triage::diagnose(&mut draft, diagnosed, &mut results);
    }
    if results.turned_off && shown.comment.is_none() {
        triage::update_marker(&mut draft);
    }
    for post in secrets::posts_to_check(&draft, results.demand) {
        secrets::warn(&mut draft, &post, &examination.secrets);
    }

    let mut handled_reply = None;
    if occasion.follows_thread() {
        handled_reply = replies::follow_reporters_reply(&mut draft, &shown.labels);
        responses::answer_labels(&mut draft);
    }
    let mut sweep_verdict = None;
    if occasion.sweeps() {
        sweep_verdict = Some(lifecycle::sweep(&mut draft));
    } else if occasion.follows_thread() {
        lifecycle::revive(&mut draft);
    }

    for deferred in results.deferred {
        draft.acknowledge(deferred.acknowledgement);
    }
    Plan {
        steps: draft.steps,
        memory: draft.memory,
        labels: shown.labels,
        comment: shown.comment,
        duplicate_of: results.duplicate_of,
        handled_reply,
        sweep_verdict,
    }
}

/// What `plan` will need to have been read in this situation.
pub fn reading_list<'a>(situation: &'a Situation) -> ReadingList<'a> {
    let thread = &situation.thread;
    let mut draft = Draft::new(situation);
    let demand = run_commands(&mut draft).demand;
    let wants_diagnosis = triage::wants_diagnosis(&draft, demand);
    let posts_to_check = secrets::posts_to_check(&draft, demand);

    let mut report_posts = Vec::new();
    if wants_diagnosis {
        // Other people's attachments count once someone has asked for a diagnosis after them.
        let requested_after = draft.memory.decisions.requested_after;
        let comments = thread
            .replies()
            .filter(|reply| thread.is_reporter(&reply.user) || Some(reply.id) <= requested_after);
        report_posts.push(thread.body());
        report_posts.extend(comments.tail(MOST_COMMENTS).map(ThreadPost::from));
    } else {
        let reporters = posts_to_check
            .iter()
            .filter(|post| thread.is_reporter(post.author));
        report_posts.extend(reporters.tail(MOST_COMMENTS));
    }
    ReadingList {
        wants_diagnosis,
        shows_weak_matches: draft.memory.decisions.was_ever_requested(),
        withdrawn: draft.memory.decisions.withdrawn,
        report_posts,
        posts_to_check,
    }
}

fn run_commands(draft: &mut Draft) -> CommandResults {
    let mut results = commands::run_all(draft);
    if draft.situation.occasion == Occasion::Requested {
        draft.note_request();
        results.demand = Demand::Requested;
    }
    results
}
