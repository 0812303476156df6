//! Chooses the issues that a sweep would change. The history rules most out; the rest are read.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Config, Engine, Intent, sync::leave_reserve};
use crate::{
    github::{self, Api},
    history::Record,
    plan::lifecycle::{self, Verdict, after_days},
    rules::policy::SweepScope,
    store::{Change, Detail, Row, Select, Source},
    thread::Issue,
};

/// A run reads at most this many issues for each one that it may change.
const READS_PER_CHANGE: usize = 10;
/// A pull request can close, or a role change, without touching the issue.
const VERDICT_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A verdict that holds while neither the issue nor the rules change.
#[derive(Serialize, Deserialize)]
struct Swept {
    updated: Timestamp,
    rules: String,
    until: Timestamp,
    verdict: Verdict,
}

#[derive(Default)]
pub struct Survey {
    /// Each issue that was quiet for long enough, with its verdict, longest quiet first.
    pub entries: Vec<(Issue, Verdict)>,
    /// Candidates that the cap leaves for the next run.
    pub left: usize,
}

impl Survey {
    pub fn to_change(&self) -> impl Iterator<Item = i64> {
        self.entries
            .iter()
            .filter(|(_, verdict)| matches!(verdict, Verdict::Due { .. } | Verdict::Revived))
            .map(|(issue, _)| issue.number)
    }
}

impl Engine {
    /// Changes nothing on GitHub. The history must be synced first.
    pub async fn survey(&self, source: &Source, now: Timestamp) -> anyhow::Result<Survey> {
        let (api, config) = (self.api(source)?, self.config(source).await?);
        let (rules, knows_talk) = (&config.rules, self.knows_talk(source).await?);
        let candidate = |row: &Row, record: Record| {
            let holds = |swept: &Swept| {
                swept.updated == record.issue.updated_at
                    && swept.rules == rules.digest
                    && swept.until > now
            };
            Some((
                quiet_since(&record, &config, now)?,
                row.swept().filter(holds).map(|swept| swept.verdict),
                record,
            ))
        };
        let mut candidates = self
            .store
            .pick_history(source.id, Select::Open, Detail::Brief, candidate)
            .await?;
        candidates.sort_by_key(|(since, _, record)| (*since, record.issue.number));

        let (mut survey, mut changes, mut reads) = (Survey::default(), 0, 0);
        for (_, known, record) in candidates {
            let known = known
                .or_else(|| lifecycle::exemption(&record.issue, &rules.sweep).map(Verdict::Spared));
            let verdict = match known {
                Some(verdict) => verdict,
                None if changes >= rules.sweep.limit
                    || reads >= rules.sweep.limit.saturating_mul(READS_PER_CHANGE) =>
                {
                    survey.left += 1;
                    continue;
                }
                None if knows_talk
                    && self.plainly_waits(source, &api, &config, &record).await? =>
                {
                    Verdict::WaitingOnMaintainers
                }
                None => {
                    reads += 1;
                    leave_reserve(&api)?;
                    let Some(verdict) = self
                        .read_verdict(source, &config, &record.issue, now)
                        .await?
                    else {
                        continue;
                    };
                    changes +=
                        usize::from(matches!(verdict, Verdict::Due { .. } | Verdict::Revived));
                    verdict
                }
            };
            if !matches!(verdict, Verdict::NotDue { .. }) {
                survey.entries.push((record.issue, verdict));
            }
        }
        Ok(survey)
    }

    /// Whether the history alone shows that no maintainer has spoken since the reporter did.
    async fn plainly_waits(
        &self,
        source: &Source,
        api: &Api,
        config: &Config,
        Record { issue, talk, .. }: &Record,
    ) -> anyhow::Result<bool> {
        let sweep = &config.rules.sweep;
        let may_be_revived = lifecycle::stage(issue, sweep).is_some() && talk.has_reply_to_notice();
        if sweep.scope != SweepScope::AwaitingReporter || may_be_revived {
            return Ok(false);
        }
        for login in talk.others.keys() {
            leave_reserve(api)?;
            match config.is_maintainer(api, login, false).await {
                Ok(false) => {}
                Ok(true) | Err(github::Error::Refused { .. } | github::Error::Unauthorized(_)) => {
                    return Ok(false);
                }
                Err(error) => return Err(error.into()),
            }
        }
        if !talk.others.is_empty() {
            self.keep_verdict(source, config, issue, &Verdict::WaitingOnMaintainers)
                .await?;
        }
        Ok(true)
    }

    async fn read_verdict(
        &self,
        source: &Source,
        config: &Config,
        issue: &Issue,
        now: Timestamp,
    ) -> anyhow::Result<Option<Verdict>> {
        let verdict = match self
            .look(
                source,
                issue.number,
                Intent {
                    sweep: true,
                    now: Some(now),
                    ..Intent::default()
                },
            )
            .await
        {
            Ok(looked) => looked.and_then(|looked| looked.verdict),
            Err(error) if error.downcast_ref().is_some_and(github::Error::is_gone) => {
                self.store
                    .change_history(source.id, &[Change::Gone(issue.number)])
                    .await?;
                None
            }
            Err(error) => return Err(error),
        };
        if let Some(verdict) = &verdict {
            self.keep_verdict(source, config, issue, verdict).await?;
        }
        Ok(verdict)
    }

    async fn keep_verdict(
        &self,
        source: &Source,
        config: &Config,
        issue: &Issue,
        verdict: &Verdict,
    ) -> sqlx::Result<()> {
        let until = match verdict {
            Verdict::NotDue { until } => *until,
            Verdict::Spared(_) | Verdict::WaitingOnMaintainers => Timestamp::now() + VERDICT_LIFE,
            Verdict::Due { .. } | Verdict::Revived => return Ok(()),
        };
        let swept = Swept {
            updated: issue.updated_at,
            rules: config.rules.digest.clone(),
            until,
            verdict: verdict.clone(),
        };
        self.store.save_swept(source.id, issue.number, &swept).await
    }
}

/// The earliest that the issue's clock can have started, if by that a step or a revival may be due.
fn quiet_since(
    Record { issue, talk, .. }: &Record,
    config: &Config,
    now: Timestamp,
) -> Option<Timestamp> {
    let (rules, sweep) = (&config.rules, &config.rules.sweep);
    let is_marked = lifecycle::stage(issue, sweep).is_some();
    let times = [
        talk.active_at.filter(|_| !sweep.ignore_updates),
        talk.noticed_at.filter(|_| is_marked),
    ];
    let since = times
        .into_iter()
        .flatten()
        .fold(issue.created_at, Timestamp::max);
    let in_scope = sweep.scope != SweepScope::NeedsInformation
        || issue.has_label(&rules.triage.needs_information);
    let is_due =
        lifecycle::next_step(issue, sweep).is_some_and(|(_, days)| after_days(since, days) <= now);
    // With no comment since the last notice, a change to the issue may be its reopening.
    let may_be_revived = is_marked
        && (talk.has_reply_to_notice() || issue.state_reason.as_deref() == Some("reopened"));
    ((is_due && in_scope) || may_be_revived).then_some(since)
}
