//! Runs slash commands: each post's run once and in order, and get one acknowledgement.

mod assign;
mod effects;
mod invocation;
mod labels;
mod lessons;

use std::collections::HashMap;

pub(super) use self::invocation::{CommandResults, Deferred, Demand};
use self::invocation::{Invocation, PostRun, Refusal};
use super::{
    acknowledgement::Acknowledgement,
    draft::{DAY, Draft, Step},
    memory::CommandUse,
    situation::{GivenCommand, PendingCommands, Situation, Storage},
};
use crate::{
    commands::{
        parse,
        table::{self, Rank},
    },
    model::{BodyEdit, PostId, Thread, ThreadPost, User, marker::PostKey},
    report::secrets,
    rules::Rules,
    text::{clip, quote::code},
};

// In one thread and day, someone without a role gets this many replies, and has this many posts' commands run.
const MOST_REPLIES: usize = 3;
const MOST_POSTS: usize = 10;
/// And each of their posts stops after this many writes.
const MOST_WRITES: usize = 8;
const MOST_REFUSALS: usize = 10;
const LONGEST_SHOWN_COMMAND: usize = 60;

/// The posts whose commands are still to run, oldest first. A post whose commands are all unknown or off is
/// listed with none, so that it can be marked as run, and does not come to life when its family is turned on.
///
/// `delivered` has the command lines of posts as first posted. Another post counts only if it is recent
/// enough, and was never edited.
pub fn pending(situation: &Situation, delivered: &HashMap<PostId, String>) -> Vec<PendingCommands> {
    let Situation {
        thread,
        memory,
        rules,
        ..
    } = situation;
    let mut posts = vec![thread.body()];
    posts.extend(thread.replies().map(ThreadPost::from));
    let mut pending = Vec::new();
    for post in posts {
        let has_run = memory.commands_run.contains(&post.id)
            || memory.posted.contains(&PostKey::Reply(post.id));
        if has_run || post.author.is_deleted() || thread.is_bot(post.author) {
            continue;
        }
        let lines = match delivered.get(&post.id) {
            Some(lines) => parse::lines(lines),
            None if may_catch_up(&post, situation) => parse::lines(post.text),
            None => continue,
        };
        if lines.is_empty() {
            continue;
        }
        let mut commands = Vec::new();
        for line in lines {
            if let Some(command) = table::find(&line, &rules.commands) {
                commands.push(GivenCommand { command, line });
            }
        }
        pending.push(PendingCommands {
            post: post.id,
            sender: post.author.clone(),
            posted_at: post.created_at,
            is_caught_up: !delivered.contains_key(&post.id),
            may_have_reactions: post.may_have_reactions(),
            commands,
        });
    }
    pending
}

/// Whether the commands of a post that was not delivered to us may run.
fn may_catch_up(post: &ThreadPost, situation: &Situation) -> bool {
    let thread = &situation.thread;
    // A label or a comment updates the issue too, so for the body that is no sign of an edit.
    let is_unedited = !post.may_be_edited()
        || (post.id == PostId::Body && matches!(thread.body_edit, BodyEdit::Never));
    post.created_at > situation.commands_since && is_unedited
}

/// Runs every pending post's commands.
pub(super) fn run_all(draft: &mut Draft) -> CommandResults {
    let mut results = CommandResults::default();
    for pending in &draft.situation.pending_commands {
        let run = run_post(draft, pending, &mut results);
        results.demand = results.demand.max(run.demand);
        if run.demand == Demand::Routine {
            draft.acknowledge(run.acknowledgement);
        } else {
            // A post that asks for a diagnosis, or withdraws one, is acknowledged once that is written.
            draft.steps.push(Step::Defer(pending.post));
            results.deferred.push(Deferred {
                acknowledgement: run.acknowledgement,
                demand: run.demand,
            });
        }
    }
    results
}

/// Runs one post's commands, within the limits for its sender.
fn run_post(draft: &mut Draft, pending: &PendingCommands, results: &mut CommandResults) -> PostRun {
    let rank = rank_of(&pending.sender, draft.thread);
    let is_limited = rank != Rank::Collaborator;
    let may_reply = draft.may_comment()
        && !(is_limited && has_had_enough_replies(draft, &pending.sender, results));
    let acknowledgement = Acknowledgement {
        post: pending.post,
        sender: pending.sender.login.clone(),
        succeeded: false,
        notes: Vec::new(),
        refusals: Vec::new(),
        may_reply,
        storage: draft.situation.storage,
    };
    let mut run = PostRun {
        rank,
        posted_at: pending.posted_at,
        acknowledgement,
        demand: Demand::Routine,
        has_retitled: false,
    };
    if is_limited && !take_from_daily_allowance(draft, pending) {
        return run;
    }

    let steps_before = draft.steps.len();
    for given in &pending.commands {
        let result = if rank < given.command.least_rank {
            Err(Refusal::needs(given.command.least_rank))
        } else if is_limited && draft.steps.len() - steps_before >= MOST_WRITES {
            Err("that is too many changes at once".into())
        } else {
            effects::run(
                given.command.verb,
                draft,
                &mut Invocation {
                    line: &given.line,
                    post: &mut run,
                    results,
                },
            )
        };
        let acknowledgement = &mut run.acknowledgement;
        match result {
            Ok(()) => acknowledgement.succeeded = true,
            Err(refusal) if acknowledgement.refusals.len() < MOST_REFUSALS => {
                acknowledgement.refusals.push(describe_refusal(
                    &given.line.text,
                    &refusal,
                    draft.rules,
                ));
            }
            Err(_) => {}
        }
    }
    run
}

fn rank_of(user: &User, thread: &Thread) -> Rank {
    if thread.is_maintainer(user) {
        Rank::Collaborator
    } else if thread.is_reporter(user) {
        Rank::Reporter
    } else {
        Rank::Anyone
    }
}

fn has_had_enough_replies(draft: &Draft, user: &User, results: &CommandResults) -> bool {
    let deferred = results
        .deferred
        .iter()
        .filter(|deferred| deferred.acknowledgement.sender == user.login);
    draft.replies_to(user) + deferred.count() >= MOST_REPLIES
}

/// Counts a post against its sender's day, and says whether there was room. Deleting comments does not help.
fn take_from_daily_allowance(draft: &mut Draft, pending: &PendingCommands) -> bool {
    if draft.situation.storage == Storage::Cache
        && earlier_posts_that_day(draft.thread, pending) >= MOST_POSTS
    {
        return false;
    }
    let now = draft.situation.now;
    let recent = &mut draft.memory.recent_commands;
    recent.retain(|used| used.post != pending.post && now.duration_since(used.at) < DAY);
    if recent
        .iter()
        .filter(|used| used.sender == pending.sender.login)
        .count()
        >= MOST_POSTS
    {
        return false;
    }
    recent.push(CommandUse {
        post: pending.post,
        sender: pending.sender.login.clone(),
        at: now,
    });
    true
}

/// How many posts with commands the sender has in the thread, from the day before this one.
fn earlier_posts_that_day(thread: &Thread, pending: &PendingCommands) -> usize {
    let PostId::Comment(id) = pending.post else {
        return 0;
    };
    let earlier = thread
        .replies()
        .filter(|reply| reply.id < id && reply.user.is(&pending.sender));
    let that_day = earlier.filter(|reply| pending.posted_at.duration_since(reply.created_at) < DAY);
    that_day
        .filter(|reply| !parse::lines(&reply.body).is_empty())
        .take(MOST_POSTS)
        .count()
}

fn describe_refusal(line: &str, refusal: &Refusal, rules: &Rules) -> String {
    let shown = secrets::scrubbed(line, rules);
    // The reason may repeat the command's arguments, and with them a secret.
    let reason = if shown == line {
        &refusal.0
    } else {
        "it was not done"
    };
    format!("{}: {reason}.", code(&clip(&shown, LONGEST_SHOWN_COMMAND)))
}

#[cfg(test)]
mod tests {
    use crate::plan::{
        action::{Action, ActionResult},
        situation::Occasion,
        testing::{CAUSE, Case},
    };

    #[test]
    fn what_github_refuses_is_told_to_the_one_who_asked_for_it() {
        let case = Case::new(CAUSE)
            .rules("[commands]\nprow = true")
            .reply("alice", "/diagnose\n/assign")
            .reply("bob", "/kind bug");
        let plan = case.plan(Occasion::Changed);
        let mut execution = plan.start();
        let mut replies = Vec::new();
        while let Some(action) = execution.next_action() {
            replies.extend(
                action
                    .body()
                    .and_then(|body| body.split_once('@'))
                    .map(|(_, reply)| reply.to_owned()),
            );
            let result = match action {
                Action::Assign { .. } => ActionResult::Refused("No.".into()),
                _ => ActionResult::Done,
            };
            execution.record(&action, result);
        }
        assert_eq!(replies, ["alice No."]);
    }

    #[test]
    fn commands_are_run_or_refused_by_the_senders_rank() {
        let done = "react with 👍";
        let reply = "post a comment (reply:1)";
        for (sender, text, expected) in [
            ("alice", "/close", vec!["close as completed", done]),
            (
                "alice",
                "/close not-planned\n/reopen",
                vec!["close as not planned", "reopen", done],
            ),
            ("bob", "/close", vec![reply]),
            (
                "bob",
                "/kind bug\n/close",
                vec!["add kind/bug", reply, done],
            ),
            ("bob", "/triage accepted", vec![reply]),
            (
                "maint",
                "/triage accepted",
                vec!["add triage/accepted", done],
            ),
            ("bob", "/lifecycle stale", vec![reply]),
            (
                "bob",
                "/lifecycle frozen",
                vec!["add lifecycle/frozen", done],
            ),
            ("bob", "/assign", vec!["assign bob", done]),
            (
                "bob",
                "/assign @alice, @maint",
                vec!["assign alice and maint", done],
            ),
            ("maint", "/retitle Fixes #2", vec![reply]),
            ("maint", "/duplicate #99", vec![reply]),
            ("maint", "/firstlook Help", vec![reply, done]),
            ("maint", "/firstlook remeber", vec![reply]),
            ("ci[bot]", "/close", vec![]),
            ("maint", "/unknown", vec![]),
        ] {
            let case = Case::new("Hello")
                .rules("[commands]\nprow = true")
                .reply(sender, text);
            assert_eq!(case.planned(), expected, "{sender}: {text}");
        }
    }
}
