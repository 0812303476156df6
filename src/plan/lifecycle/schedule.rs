//! The sweep's timing and exemptions. Both the survey of a whole history and the plan for one issue use these.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::{
    commands::parse,
    model::{Activity, Issue, marker::SweepStep},
    rules::{
        Rules,
        policy::{FROZEN, Sweep, SweepScope},
    },
    text::has_name,
};

/// The last step that an issue's labels show.
pub fn reached_step(issue: &Issue, sweep: &Sweep) -> Option<SweepStep> {
    if issue.has_label(&sweep.rotten_label) {
        Some(SweepStep::Rotten)
    } else if issue.has_label(&sweep.stale_label) {
        Some(SweepStep::Stale)
    } else {
        None
    }
}

pub fn label_of(step: SweepStep, sweep: &Sweep) -> Option<&str> {
    match step {
        SweepStep::Stale => Some(&sweep.stale_label),
        SweepStep::Rotten => Some(&sweep.rotten_label),
        SweepStep::Close => sweep.close_label.as_deref(),
    }
}

/// The quiet days before a step, or `None` if the rules leave the step out.
pub fn days_before(step: SweepStep, issue: &Issue, sweep: &Sweep) -> Option<u32> {
    let for_label = sweep
        .by_label
        .iter()
        .find(|(label, _)| issue.has_label(label));
    let own = for_label.map(|(_, days)| *days).unwrap_or_default();
    let days = match step {
        SweepStep::Stale => own.stale_days.unwrap_or(sweep.stale_days),
        SweepStep::Rotten => own.rotten_days.unwrap_or(sweep.rotten_days),
        SweepStep::Close => own.close_days.unwrap_or(sweep.close_days),
    };
    u32::try_from(days).ok()
}

pub fn next_step(issue: &Issue, sweep: &Sweep) -> Option<SweepStep> {
    // Without the first step, only a label set by hand starts the others.
    let steps_ahead: &[SweepStep] = match reached_step(issue, sweep) {
        None => &[SweepStep::Stale],
        Some(SweepStep::Stale) => &[SweepStep::Rotten, SweepStep::Close],
        Some(_) => &[SweepStep::Close],
    };
    steps_ahead
        .iter()
        .copied()
        .find(|&step| days_before(step, issue, sweep).is_some())
}

/// What an issue's quiet days are counted from.
pub struct Clock {
    /// When a person last did something that counts.
    pub active_at: Option<Timestamp>,
    /// When the issue last took a step, or was brought back from one.
    pub stepped_at: Option<Timestamp>,
}

/// An issue's next step, and its time.
pub struct Due {
    pub step: SweepStep,
    pub at: Timestamp,
}

impl Clock {
    pub fn quiet_since(&self, issue: &Issue, sweep: &Sweep) -> Timestamp {
        let active_at = if sweep.ignore_updates {
            None
        } else {
            self.active_at
        };
        active_at.max(self.stepped_at).unwrap_or(issue.created_at)
    }

    pub fn next_due(&self, issue: &Issue, sweep: &Sweep) -> Option<Due> {
        let step = next_step(issue, sweep)?;
        let wait = SignedDuration::from_hours(24 * i64::from(days_before(step, issue, sweep)?));
        let at = self
            .quiet_since(issue, sweep)
            .checked_add(wait)
            .unwrap_or(Timestamp::MAX);
        Some(Due { step, at })
    }
}

/// From the history alone: the earliest that an issue can have fallen quiet, if by that a step or a revival
/// may be due. The history knows comments but no events, so reading the issue can only move this time on.
pub fn may_be_due_since(
    issue: &Issue,
    activity: &Activity,
    rules: &Rules,
    now: Timestamp,
) -> Option<Timestamp> {
    let sweep = &rules.sweep;
    let is_marked = reached_step(issue, sweep).is_some();
    let clock = Clock {
        active_at: activity.active_at,
        stepped_at: if is_marked { activity.noticed_at } else { None },
    };
    let is_due = clock
        .next_due(issue, sweep)
        .is_some_and(|due| due.at <= now);
    // With no comment since the last notice, a change to the issue may be its reopening.
    let may_be_revived = is_marked
        && (activity.has_reply_to_notice() || issue.state_reason.as_deref() == Some("reopened"));
    if (is_due && is_in_scope(issue, rules)) || may_be_revived {
        Some(clock.quiet_since(issue, sweep))
    } else {
        None
    }
}

pub fn is_in_scope(issue: &Issue, rules: &Rules) -> bool {
    rules.sweep.scope != SweepScope::NeedsInformation
        || issue.has_label(&rules.triage.needs_information)
}

/// Why the issue's own fields keep the sweep away, if they do.
pub fn exemption(issue: &Issue, sweep: &Sweep) -> Option<String> {
    let mut protective = sweep.exempt_labels.iter().collect::<Vec<_>>();
    if next_step(issue, sweep) == Some(SweepStep::Close) {
        protective.extend(&sweep.exempt_from_closing);
    }
    let reason = if let Some(label) = protective.into_iter().find(|label| issue.has_label(label)) {
        label
    } else if !issue.is_open() {
        "it is closed"
    } else if issue.locked {
        "it is locked"
    } else if issue.has_label(FROZEN) {
        "it is frozen"
    } else if sweep.exempt_upvotes > 0 && issue.upvotes() >= sweep.exempt_upvotes {
        "many people have given it a 👍"
    } else if issue.has_type_among(&sweep.exempt_types) {
        "its type is exempt"
    } else if has_name(&sweep.exempt_authors, &issue.user.login) {
        "its author is exempt"
    } else if has_exempt_assignee(issue, sweep) {
        "it is assigned"
    } else if has_exempt_milestone(issue, sweep) {
        "it is in a milestone"
    } else if !passes_filters(issue, sweep) {
        "the sweep's filters leave it out"
    } else {
        return None;
    };
    Some(reason.into())
}

fn has_exempt_assignee(issue: &Issue, sweep: &Sweep) -> bool {
    let mut logins = issue.assignees.iter().map(|user| &user.login);
    !sweep.only_assigned
        && logins
            .any(|login| sweep.exempt_all_assignees || has_name(&sweep.exempt_assignees, login))
}

fn has_exempt_milestone(issue: &Issue, sweep: &Sweep) -> bool {
    let Some(milestone) = &issue.milestone else {
        return false;
    };
    sweep.exempt_all_milestones || has_name(&sweep.exempt_milestones, &milestone.name)
}

fn passes_filters(issue: &Issue, sweep: &Sweep) -> bool {
    let has = |label: &String| issue.has_label(label);
    let has_labels = sweep.only_labels.iter().all(has)
        && (sweep.any_of_labels.is_empty() || sweep.any_of_labels.iter().any(has));
    let has_type = sweep.only_types.is_empty() || issue.has_type_among(&sweep.only_types);
    let has_assignee = !sweep.only_assigned || !issue.assignees.is_empty();
    let is_new_enough = sweep
        .start_date
        .is_none_or(|start| TimeZone::UTC.to_datetime(issue.created_at).date() >= start);
    has_labels && has_type && has_assignee && is_new_enough
}

/// Whether a person's comment restarts the clock.
pub fn is_activity(text: &str) -> bool {
    !parse::sets_lifecycle(text) || parse::has_prose(text)
}

/// Whether a maintainer's comment hands the issue back to the reporter. `/kind bug` alone does not.
pub fn addresses_reporter(text: &str) -> bool {
    parse::has_prose(text) || parse::sets_lifecycle(text) || parse::asks_for_information(text)
}
