//! Stale, rotten, closed: when each step is due, who is spared, and what brings an issue back.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::{
    Planner,
    action::Action,
    commands::{parse, table::Family},
};
use crate::{
    rules::policy::{CloseReason, FROZEN, Mode, Sweep, SweepScope},
    text::{count, has_name},
    thread::{Comment, Event, Issue, Thread},
};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Stale,
    Rotten,
    Close,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Spared(String),
    WaitingOnMaintainers,
    NotDue { until: Timestamp },
    Due { step: Step, since: Timestamp },
    Revived,
}

/// The step that comes next for an issue, and the quiet days that it takes.
pub fn next_step(issue: &Issue, sweep: &Sweep) -> Option<(Step, i32)> {
    let steps = [
        (Step::Stale, sweep.stale_days),
        (Step::Rotten, sweep.rotten_days),
        (Step::Close, sweep.close_days),
    ];
    let reached = stage(issue, sweep).map(|(step, _)| step);
    let mut ahead = steps.into_iter().filter(|(step, _)| Some(*step) > reached);
    // Without the first step, only a label set by hand starts the others.
    if reached.is_none() {
        ahead.next().filter(|(_, days)| *days >= 0)
    } else {
        ahead.find(|(_, days)| *days >= 0)
    }
}

/// The last step that an issue's labels show, with that label.
pub fn stage<'a>(issue: &Issue, sweep: &'a Sweep) -> Option<(Step, &'a str)> {
    let stages = [
        (Step::Rotten, sweep.rotten_label.as_str()),
        (Step::Stale, sweep.stale_label.as_str()),
    ];
    stages.into_iter().find(|(_, label)| issue.has_label(label))
}

pub fn after_days(since: Timestamp, days: i32) -> Timestamp {
    since
        .checked_add(SignedDuration::from_hours(24 * i64::from(days)))
        .unwrap_or(Timestamp::MAX)
}

/// Why the issue's own fields keep the sweep away, if they do.
pub fn exemption(issue: &Issue, sweep: &Sweep) -> Option<String> {
    let has = |label: &String| issue.has_label(label);
    let closing_is_next = next_step(issue, sweep).is_some_and(|(step, _)| step == Step::Close);
    let mut protective = sweep
        .exempt_labels
        .iter()
        .chain(sweep.exempt_from_closing.iter().filter(|_| closing_is_next));
    if let Some(label) = protective.find(|label| has(label)) {
        return Some(label.clone());
    }
    let is_assigned = issue
        .assignees
        .iter()
        .any(|user| sweep.exempt_all_assignees || has_name(&sweep.exempt_assignees, &user.login));
    let in_milestone = issue.milestone.iter().any(|milestone| {
        sweep.exempt_all_milestones || has_name(&sweep.exempt_milestones, &milestone.name)
    });
    let in_scope = sweep.only_labels.iter().all(has)
        && (sweep.any_of_labels.is_empty() || sweep.any_of_labels.iter().any(has))
        && (sweep.only_types.is_empty()
            || issue
                .kind
                .iter()
                .any(|kind| has_name(&sweep.only_types, &kind.name)))
        && (!sweep.only_assigned || !issue.assignees.is_empty())
        && sweep
            .start_date
            .is_none_or(|start| TimeZone::UTC.to_datetime(issue.created_at).date() >= start);
    let reasons = [
        (!issue.is_open(), "closed"),
        (issue.locked, "locked"),
        (issue.has_label(FROZEN), "frozen"),
        (is_assigned && !sweep.only_assigned, "assigned"),
        (in_milestone, "in a milestone"),
        (!in_scope, "outside the sweep's filters"),
    ];
    reasons
        .into_iter()
        .find_map(|(holds, reason)| holds.then(|| reason.into()))
}

pub fn sets_lifecycle(text: &str) -> bool {
    parse::has(text, "lifecycle", &["stale", "rotten"])
}

/// Whether a person's comment restarts the clock.
pub fn is_activity(text: &str) -> bool {
    !sets_lifecycle(text) || parse::has_prose(text)
}

/// Whether a maintainer's comment hands the issue back to the reporter. `/kind bug` alone does not.
pub fn addresses_reporter(text: &str) -> bool {
    parse::has_prose(text)
        || sets_lifecycle(text)
        || parse::has(text, "triage", &["needs-information"])
}

fn has_open_pull_request(thread: &Thread) -> bool {
    let mut sources = thread
        .events
        .iter()
        .filter_map(|event| event.source.as_ref()?.issue.as_ref());
    sources.any(|source| source.pull_request.is_some() && source.is_open())
        || thread
            .last_event(&["connected", "disconnected"])
            .is_some_and(|event| event.event == "connected")
}

impl<'a> Planner<'a> {
    fn people(&self) -> impl DoubleEndedIterator<Item = &'a Comment> + use<'a> {
        self.thread.replies(&self.rules.commands.robots)
    }

    /// When the present lifecycle label was set, by whomever.
    fn marked_at(&self) -> Option<Timestamp> {
        let (_, label) = stage(&self.thread.issue, &self.rules.sweep)?;
        Some(
            self.thread
                .label_event(label)
                .map_or(self.thread.issue.updated_at, |event| event.created_at),
        )
    }

    /// Whether someone has replied, the reporter has edited, or the issue was reopened, since it was marked.
    fn is_revived(&self, marked: Timestamp) -> bool {
        // Within one second, a maintainer's comment goes with the label, and anyone else's answers it.
        let is_later = |reply: &Comment| {
            reply.created_at > marked
                || (reply.created_at == marked && !self.thread.is_maintainer(&reply.user))
        };
        if self.thread.reporters_last_edit() > Some(marked) {
            return true;
        }
        match self.people().rfind(|reply| is_later(reply)) {
            Some(last_word) => !sets_lifecycle(&last_word.body),
            None => self
                .thread
                .last_event(&["reopened"])
                .is_some_and(|event| event.created_at >= marked),
        }
    }

    /// Whether the maintainers have taken the issue on since it was marked, in a way that spares it.
    fn is_accepted(&self, marked: Timestamp) -> bool {
        let sweep = &self.rules.sweep;
        let accepts = |event: &Event| match event.event.as_str() {
            "labeled" => event
                .label
                .as_ref()
                .is_some_and(|label| sweep.protects(&label.name)),
            kind => matches!(kind, "assigned" | "milestoned"),
        };
        let mut events_since = self
            .thread
            .events
            .iter()
            .filter(|event| event.created_at >= marked);
        exemption(&self.issue, sweep).is_some() && !self.issue.locked && events_since.any(accepts)
    }

    /// Whether the issue is closed as done. A sweep may give that reason too, whether it is ours or Prow's.
    fn is_fixed(&self, marked: Timestamp) -> bool {
        let is_done =
            !self.issue.is_open() && self.issue.state_reason.as_deref() == Some("completed");
        let robots = &self.rules.commands.robots;
        let by_prow = self.thread.comments.iter().any(|comment| {
            comment.created_at >= marked
                && comment.user.is_bot(robots)
                && parse::has(&comment.body, "close", &[""])
        });
        let closed_by_us = self
            .thread
            .last_event(&["closed"])
            .is_some_and(|event| event.actor.is(&self.thread.me));
        let has_no_notice = self.rules.sweep.close_message.as_deref() == Some("");
        let by_our_sweep = self.closing_notice().is_some()
            || (has_no_notice && closed_by_us && !self.is_revived(marked));
        is_done && !by_prow && !by_our_sweep
    }

    /// The sweep's closing notice, unless the issue has been reopened since.
    pub(super) fn closing_notice(&self) -> Option<&'a Comment> {
        let thread = self.thread;
        let is_notice = |comment: &&Comment| {
            thread
                .our_key(comment)
                .is_some_and(|key| key.starts_with("closed:"))
        };
        let notice = thread.comments.iter().rfind(is_notice)?;
        let was_reopened = thread
            .last_event(&["reopened"])
            .is_some_and(|event| event.created_at >= notice.created_at);
        if was_reopened { None } else { Some(notice) }
    }

    /// Lifts stale and rotten from an issue that is no longer idle, and says whether it did.
    pub fn revive(&mut self) -> bool {
        let sweep = &self.rules.sweep;
        let is_ours = (sweep.enabled || Family::Lifecycle.is_on(&self.rules.commands))
            && sweep.revive
            && !self.record().off;
        let just_changed = stage(&self.issue, sweep) != stage(&self.thread.issue, sweep);
        let Some(marked) = self.marked_at() else {
            return false;
        };
        if !is_ours || just_changed {
            return false;
        }
        if self.issue.is_open() && self.is_revived(marked) {
            self.lift_lifecycle();
            return true;
        }
        let is_settled = if self.issue.is_open() {
            self.is_accepted(marked)
        } else {
            self.is_fixed(marked)
        };
        if is_settled {
            self.remove_label(&sweep.stale_label);
            self.remove_label(&sweep.rotten_label);
        }
        is_settled
    }

    pub(super) fn reopen(&mut self) {
        if !self.issue.is_open() {
            self.issue.state = "open".into();
            self.plan.actions.push(Action::Reopen);
            self.lift_lifecycle();
        }
    }

    pub(super) fn lift_lifecycle(&mut self) {
        let sweep = &self.rules.sweep;
        if stage(&self.issue, sweep).is_some() {
            self.add_labels(sweep.add_on_revival.clone());
            let labels = sweep
                .remove_on_revival
                .iter()
                .chain(&sweep.close_label)
                .chain([&sweep.stale_label, &sweep.rotten_label]);
            labels.for_each(|label| self.remove_label(label));
        }
    }

    pub(super) fn close(&mut self, reason: CloseReason, original: Option<i64>) {
        if self.issue.is_open() {
            self.issue.state = "closed".into();
            self.issue.state_reason = Some(reason.as_str().into());
            self.plan.actions.push(Action::Close { reason, original });
        }
    }

    /// Plans the step that is due, if one is. `is_original` says that another issue was closed in its favour.
    pub fn sweep(&mut self, is_original: bool) -> Verdict {
        let verdict = if self.revive() {
            Verdict::Revived
        } else {
            self.verdict(is_original)
        };
        if let Verdict::Due { step, since } = verdict {
            self.take(step, since);
        } else if matches!(verdict, Verdict::NotDue { .. })
            && self.issue.has_label(&self.rules.sweep.rotten_label)
        {
            // The step to rotten was cut short.
            self.remove_label(&self.rules.sweep.stale_label);
        }
        verdict
    }

    fn verdict(&self, is_original: bool) -> Verdict {
        let (thread, sweep) = (self.thread, &self.rules.sweep);
        let reasons = [
            (self.record().off, "firstlook is off here"),
            (
                self.rules.triage.mode == Mode::Labels,
                "a notice cannot be posted in labels mode",
            ),
            (
                thread
                    .last_event(&["pinned", "unpinned"])
                    .is_some_and(|event| event.event == "pinned"),
                "pinned",
            ),
            (has_open_pull_request(thread), "it has an open pull request"),
            (is_original, "it is the original of a duplicate"),
            (self.issue.has_open_sub_issues(), "it has open sub-issues"),
        ];
        let spared = exemption(&self.issue, sweep).or_else(|| {
            reasons
                .into_iter()
                .find_map(|(holds, reason)| holds.then(|| reason.into()))
        });
        if let Some(reason) = spared {
            return Verdict::Spared(reason);
        }
        if sweep.scope == SweepScope::NeedsInformation
            && !self.issue.has_label(&self.rules.triage.needs_information)
        {
            return Verdict::Spared("it needs no information".into());
        }
        let Some(handed_over) = self.handed_over() else {
            return Verdict::WaitingOnMaintainers;
        };
        let Some((step, days)) = next_step(&self.issue, sweep) else {
            return Verdict::Spared("no step is left".into());
        };
        let label = if step == Step::Stale {
            &sweep.stale_label
        } else {
            &sweep.rotten_label
        };
        if step != Step::Close && !self.can_add(label) {
            return Verdict::Spared(format!("the repository has no label {label} to add"));
        }
        let lifted = [&sweep.stale_label, &sweep.rotten_label]
            .into_iter()
            .filter_map(|label| thread.label_event(label));
        let events = lifted
            .chain(thread.last_event(&["reopened"]))
            .map(|event| event.created_at);
        let comments = self
            .people()
            .filter(|reply| is_activity(&reply.body))
            .map(|reply| reply.created_at)
            .chain(thread.reporters_last_edit())
            .chain([handed_over]);
        let since = events
            .chain(comments.filter(|_| !sweep.ignore_updates))
            .chain(self.marked_at())
            .max();
        let since = since.unwrap_or(thread.issue.created_at);
        let until = after_days(since, days);
        if until <= self.now {
            Verdict::Due { step, since }
        } else {
            Verdict::NotDue { until }
        }
    }

    /// When the issue became the reporter's to move, or `None` if it is not theirs.
    fn handed_over(&self) -> Option<Timestamp> {
        let thread = self.thread;
        let scope = self.rules.sweep.scope;
        // A colleague may answer for the reporter, and nothing tells a colleague from any other outsider.
        let is_answer = |reply: &&Comment| {
            thread.is_reporter(&reply.user)
                || (!thread.is_maintainer(&reply.user) && parse::has_prose(&reply.body))
        };
        let answer = self.people().rfind(is_answer);
        let edited_at = thread.reporters_last_edit();
        let answered_at = answer.map(|reply| reply.created_at).max(edited_at);
        if scope == SweepScope::NeedsInformation
            && let Some(asked) = thread.label_event(&self.rules.triage.needs_information)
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
        if scope == SweepScope::All || self.people().any(has_last_word) {
            return Some(thread.issue.created_at);
        }
        None
    }

    /// The notice goes first and is keyed by its cycle, so that a retry neither skips nor repeats it.
    fn take(&mut self, step: Step, since: Timestamp) {
        let sweep = &self.rules.sweep;
        let (name, custom, label) = match step {
            Step::Stale => ("stale", &sweep.stale_message, Some(&sweep.stale_label)),
            Step::Rotten => ("rotten", &sweep.rotten_message, Some(&sweep.rotten_label)),
            Step::Close => ("closed", &sweep.close_message, sweep.close_label.as_ref()),
        };
        let notice = custom.clone().unwrap_or_else(|| self.notice(step));
        if !notice.is_empty() {
            self.say_once(format!("{name}:{}", since.as_second()), &notice);
        }
        self.add_labels(label.into_iter().cloned().collect());
        match step {
            Step::Stale => sweep
                .remove_on_stale
                .iter()
                .for_each(|label| self.remove_label(label)),
            Step::Rotten => self.remove_label(&sweep.stale_label),
            Step::Close => self.close(sweep.close_reason, None),
        }
    }

    fn notice(&self, step: Step) -> String {
        let sweep = &self.rules.sweep;
        let days = |days: i32| count(days.max(0) as usize, "day");
        let keep = if sweep.revive {
            "Any reply keeps it open"
        } else {
            "Removing the label keeps it open"
        };
        let outlook = |left: i32| match sweep.close_days {
            ..0 => String::new(),
            _ => format!(" {keep}; otherwise it will be closed in {}.", days(left)),
        };
        match step {
            Step::Stale => {
                let left = sweep.rotten_days.max(0).saturating_add(sweep.close_days);
                format!(
                    "This issue has been quiet for {}. Is it still a problem?{}",
                    days(sweep.stale_days),
                    outlook(left)
                )
            }
            Step::Rotten => format!("This issue is still quiet.{}", outlook(sweep.close_days)),
            Step::Close if Family::Close.is_on(&self.rules.commands) => {
                "Closed for lack of activity. If it still happens, the reporter or a collaborator can reply `/reopen`; \
                 anyone else can open a new issue."
                    .into()
            }
            Step::Close if sweep.revive => {
                "Closed for lack of activity. If it still happens, a reply from the reporter reopens it; \
                 anyone else can open a new issue.".into()
            }
            Step::Close => "Closed for lack of activity. If it still happens, please open a new issue.".into(),
        }
    }
}
