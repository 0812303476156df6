//! The sweep's verdict on one issue, and the step that follows from it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    revival::{marked_at, revive},
    schedule::{self, Clock, addresses_reporter, days_before, is_activity, label_of},
};
use crate::{
    commands::{parse, table::Family},
    model::{
        Comment, Issue, Thread,
        marker::{PostKey, SweepStep},
    },
    plan::draft::Draft,
    rules::{
        Rules,
        policy::{Mode, Sweep, SweepScope},
    },
    text::count,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SweepVerdict {
    Spared(String),
    WaitingOnMaintainers,
    NotDue { until: Timestamp },
    Due { step: SweepStep, since: Timestamp },
    Revived,
}

impl SweepVerdict {
    pub fn changes_issue(&self) -> bool {
        matches!(self, Self::Due { .. } | Self::Revived)
    }
}

/// Plans the step that is due, if one is.
pub(in crate::plan) fn sweep(draft: &mut Draft) -> SweepVerdict {
    if revive(draft) {
        return SweepVerdict::Revived;
    }
    let sweep = &draft.rules.sweep;
    let verdict = judge(draft);
    match verdict {
        SweepVerdict::Due { step, since } => take_step(draft, step, since),
        // An issue with both labels had its step to rotten cut short.
        SweepVerdict::NotDue { .. } if draft.issue.has_label(&sweep.rotten_label) => {
            draft.remove_label(&sweep.stale_label)
        }
        _ => {}
    }
    verdict
}

fn judge(draft: &Draft) -> SweepVerdict {
    let sweep = &draft.rules.sweep;
    if let Some(reason) = schedule::exemption(&draft.issue, sweep) {
        return SweepVerdict::Spared(reason);
    }
    if let Some(reason) = exemption_by_thread(draft) {
        return SweepVerdict::Spared(reason.into());
    }
    let Some(handed_over) = handed_over_at(draft.thread, draft.rules) else {
        return SweepVerdict::WaitingOnMaintainers;
    };
    let clock = clock(draft.thread, sweep, handed_over);
    let Some(due) = clock.next_due(&draft.issue, sweep) else {
        return SweepVerdict::Spared("the rules give it no further step".into());
    };
    if due.step != SweepStep::Close
        && let Some(label) = label_of(due.step, sweep)
        && !draft.can_add(label)
    {
        return SweepVerdict::Spared(format!("the repository has no label {label} to add"));
    }
    if due.at > draft.situation.now {
        return SweepVerdict::NotDue { until: due.at };
    }
    SweepVerdict::Due {
        step: due.step,
        since: clock.quiet_since(&draft.issue, sweep),
    }
}

/// The reasons to spare an issue that only reading it can tell.
fn exemption_by_thread(draft: &Draft) -> Option<&'static str> {
    if draft.is_off() {
        Some("firstlook is turned off on this issue")
    } else if draft.rules.triage.mode == Mode::Labels {
        Some("the mode `labels` allows no warning comment")
    } else if draft.thread.is_pinned() {
        Some("it is pinned")
    } else if draft.thread.has_open_pull_request() {
        Some("it has an open pull request")
    } else if draft.situation.is_original {
        Some("another issue is a duplicate of it")
    } else if draft.issue.has_open_sub_issues() {
        Some("it has open sub-issues")
    } else if !schedule::is_in_scope(&draft.issue, draft.rules) {
        Some("only issues that need information are swept")
    } else {
        None
    }
}

/// When the issue became the reporter's to move, or `None` if it is not theirs.
fn handed_over_at(thread: &Thread, rules: &Rules) -> Option<Timestamp> {
    // A colleague may answer for the reporter, and nothing tells a colleague from any other outsider.
    let is_answer = |reply: &&Comment| {
        thread.is_reporter(&reply.user)
            || (!thread.is_maintainer(&reply.user) && parse::has_prose(&reply.body))
    };
    let answer = thread.replies().rfind(is_answer);
    let edited_at = thread.reporters_last_edit();
    let answered_at = answer.map(|reply| reply.created_at).max(edited_at);
    if rules.sweep.scope == SweepScope::NeedsInformation
        && let Some(asked) = thread.label_event(&rules.triage.needs_information)
        && !asked.actor.is(&thread.me)
        && Some(asked.created_at) > answered_at
    {
        return Some(asked.created_at);
    }
    let has_last_word = |reply: &Comment| {
        thread.is_maintainer(&reply.user)
            && addresses_reporter(&reply.body)
            && answer.is_none_or(|answer| reply.id > answer.id)
            && Some(reply.created_at) > edited_at
    };
    if rules.sweep.scope == SweepScope::All || thread.replies().any(has_last_word) {
        return Some(thread.issue.created_at);
    }
    None
}

fn clock(thread: &Thread, sweep: &Sweep, handed_over: Timestamp) -> Clock {
    let last_comment = thread
        .replies()
        .filter(|reply| is_activity(&reply.body))
        .map(|reply| reply.created_at)
        .max();
    let events = [
        thread.label_event(&sweep.stale_label),
        thread.label_event(&sweep.rotten_label),
        thread.last_event("reopened"),
    ];
    let last_event = events
        .into_iter()
        .flatten()
        .map(|event| event.created_at)
        .max();
    Clock {
        active_at: Some(handed_over)
            .max(last_comment)
            .max(thread.reporters_last_edit()),
        stepped_at: last_event.max(marked_at(thread, sweep)),
    }
}

/// The notice goes first and is keyed by its cycle, so that a retry neither skips nor repeats it.
fn take_step(draft: &mut Draft, step: SweepStep, quiet_since: Timestamp) {
    let sweep = &draft.rules.sweep;
    let notice = notice(step, &draft.issue, draft.rules);
    if !notice.is_empty() {
        draft.post_once(
            PostKey::Notice {
                step,
                quiet_since: quiet_since.as_second(),
            },
            &notice,
        );
    }
    if let Some(label) = label_of(step, sweep) {
        draft.add_labels(&[label]);
    }
    match step {
        SweepStep::Stale => {
            for label in &sweep.remove_on_stale {
                draft.remove_label(label);
            }
        }
        SweepStep::Rotten => draft.remove_label(&sweep.stale_label),
        SweepStep::Close => draft.close(sweep.close_reason, None),
    }
}

fn notice(step: SweepStep, issue: &Issue, rules: &Rules) -> String {
    let sweep = &rules.sweep;
    let own_words = match step {
        SweepStep::Stale => &sweep.stale_message,
        SweepStep::Rotten => &sweep.rotten_message,
        SweepStep::Close => &sweep.close_message,
    };
    if let Some(words) = own_words {
        return issue.user.named_in(words);
    }
    let days = |step| days_before(step, issue, sweep).unwrap_or(0) as usize;
    match step {
        SweepStep::Stale => format!(
            "This issue has been quiet for {}. Is it still a problem?{}",
            count(days(SweepStep::Stale), "day"),
            outlook(
                days(SweepStep::Rotten) + days(SweepStep::Close),
                issue,
                sweep
            )
        ),
        SweepStep::Rotten => format!(
            "This issue is still quiet.{}",
            outlook(days(SweepStep::Close), issue, sweep)
        ),
        SweepStep::Close => format!(
            "This issue was closed for lack of activity. If it still happens, {}.",
            way_back(rules)
        ),
    }
}

/// A sentence on when the issue will be closed, if it ever will.
fn outlook(days_left: usize, issue: &Issue, sweep: &Sweep) -> String {
    if days_before(SweepStep::Close, issue, sweep).is_none() {
        return String::new();
    }
    let remedy = if sweep.revive {
        "Any reply"
    } else {
        "Removing the label"
    };
    format!(
        " {remedy} keeps it open; otherwise it will be closed in {}.",
        count(days_left, "day")
    )
}

fn way_back(rules: &Rules) -> &'static str {
    if Family::Close.is_on(&rules.commands) {
        "the reporter or a collaborator can reply `/reopen`; anyone else can open a new issue"
    } else if rules.sweep.revive {
        "a reply from the reporter reopens it; anyone else can open a new issue"
    } else {
        "please open a new issue"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Named, Reactions},
        plan::{situation::Occasion, testing::Case},
    };

    const STALE: &str = "lifecycle/stale";

    fn asked(more_settings: &str) -> Case {
        Case::new("Hello")
            .rules(&format!("[sweep]\nenabled = true\n{more_settings}"))
            .reply("maint", "Which version?")
    }

    fn verdict_after(case: Case, days: i64) -> String {
        match case
            .after_days(days)
            .plan(Occasion::SweepOnly)
            .sweep_verdict
            .unwrap()
        {
            SweepVerdict::Due { step, .. } => format!("{step:?} is due"),
            SweepVerdict::NotDue { .. } => "not due".into(),
            SweepVerdict::Spared(reason) => format!("spared: {reason}"),
            SweepVerdict::WaitingOnMaintainers => "waiting".into(),
            SweepVerdict::Revived => "revived".into(),
        }
    }

    #[test]
    fn each_step_takes_its_quiet_days() {
        for (name, case, days, expected) in [
            ("too early", asked(""), 89, "not due"),
            ("quiet", asked(""), 90, "Stale is due"),
            ("no step is skipped", asked(""), 1000, "Stale is due"),
            (
                "a maintainer asks again",
                asked("").after_days(60).reply("maint", "Well?"),
                60,
                "not due",
            ),
            (
                "a bot speaks",
                asked("").after_days(60).reply("ci[bot]", "Beep"),
                60,
                "Stale is due",
            ),
            (
                "marked by hand",
                asked("").after_days(80).label("maint", STALE),
                29,
                "not due",
            ),
            (
                "stale",
                asked("").label("maint", STALE),
                30,
                "Rotten is due",
            ),
            (
                "rotten",
                asked("").label("maint", "lifecycle/rotten"),
                30,
                "Close is due",
            ),
            (
                "without rotten",
                asked("rotten_days = -1").label("maint", STALE),
                30,
                "Close is due",
            ),
            (
                "without stale",
                asked("stale_days = -1"),
                1000,
                "spared: the rules give it no further step",
            ),
        ] {
            assert_eq!(verdict_after(case, days), expected, "{name}");
        }
    }

    #[test]
    fn days_and_exemptions_can_depend_on_the_issue() {
        let sooner = "by_label.waiting = { stale_days = 7 }";
        let liked = |upvotes| {
            move |issue: &mut Issue| {
                issue.reactions = Some(Reactions {
                    total_count: upvotes,
                    upvotes,
                })
            }
        };
        let epic = |issue: &mut Issue| {
            issue.kind = Some(Named {
                name: "Epic".into(),
            })
        };
        for (name, case, days, expected) in [
            (
                "its label's days",
                asked(sooner).label("maint", "waiting"),
                7,
                "Stale is due",
            ),
            ("without the label", asked(sooner), 7, "not due"),
            (
                "nine 👍",
                asked("").with_issue(liked(9)),
                90,
                "Stale is due",
            ),
            (
                "ten 👍",
                asked("").with_issue(liked(10)),
                90,
                "spared: many people have given it a 👍",
            ),
            (
                "👍 do not count",
                asked("exempt_upvotes = 0").with_issue(liked(10)),
                90,
                "Stale is due",
            ),
            (
                "a type",
                asked("exempt_types = ['epic']").with_issue(epic),
                90,
                "spared: its type is exempt",
            ),
            (
                "an author",
                asked("exempt_authors = ['Alice']"),
                90,
                "spared: its author is exempt",
            ),
        ] {
            assert_eq!(verdict_after(case, days), expected, "{name}");
        }
    }

    #[test]
    fn a_notice_names_the_author_unless_the_account_is_deleted() {
        for (login, expected) in [("alice", "Well, @alice?"), ("ghost", "Well, reporter?")] {
            let case = asked("stale_message = 'Well, @{author}?'").opened_by(login);
            let actions = case.after_days(90).plan(Occasion::SweepOnly).actions();
            assert!(actions[0].body().unwrap().ends_with(expected), "{login}");
        }
    }

    #[test]
    fn only_what_waits_on_its_reporter_is_swept() {
        for (name, case, expected) in [
            (
                "the reporter replied",
                asked("").reply("alice", "4.2"),
                "waiting",
            ),
            (
                "the reporter edited",
                asked("").edit("Version 4.2"),
                "waiting",
            ),
            (
                "a colleague replied",
                asked("").reply("bob", "We have 4.2"),
                "waiting",
            ),
            (
                "a command is no question",
                asked("").reply("alice", "4.2").reply("maint", "/kind bug"),
                "waiting",
            ),
            (
                "everything is in scope",
                asked("scope = 'all'").reply("alice", "4.2"),
                "Stale is due",
            ),
            (
                "no label",
                asked("scope = 'needs-information'"),
                "spared: only issues that need information are swept",
            ),
            (
                "frozen",
                asked("").label("maint", "lifecycle/frozen"),
                "spared: it is frozen",
            ),
            (
                "turned off",
                asked("").reply("maint", "/firstlook off"),
                "spared: firstlook is turned off on this issue",
            ),
            (
                "a reply to the notice",
                asked("").label("maint", STALE).reply("bob", "Me too"),
                "revived",
            ),
            (
                "accepted since",
                asked("")
                    .label("maint", STALE)
                    .label("maint", "triage/accepted"),
                "revived",
            ),
        ] {
            assert_eq!(verdict_after(case, 100), expected, "{name}");
        }
    }
}
