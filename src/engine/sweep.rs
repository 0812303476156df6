//! Chooses the issues that a sweep would change. The history rules most out; the rest are read.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    config::{Config, Configs, Freshness},
    look::{Look, Triager, Writes},
    sync::Syncer,
};
use crate::{
    github::{self, GitHub},
    history::IssueRecord,
    model::{Issue, Source},
    plan::{
        lifecycle::{SweepVerdict, schedule},
        situation::Occasion,
    },
    rules::{Rules, policy::SweepScope},
    store::{Columns, HistoryChange, HistoryRow, Selection, Store},
};

/// A run reads at most this many issues for each one that it may change.
const READS_PER_CHANGE: usize = 10;
/// A pull request can close, or a role change, without touching the issue.
const VERDICT_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub struct Sweeper {
    pub(super) store: Store,
    pub(super) github: Arc<GitHub>,
    pub(super) configs: Arc<Configs>,
    pub(super) syncer: Arc<Syncer>,
    pub(super) triager: Arc<Triager>,
}

#[derive(Default)]
pub struct Survey {
    /// Each issue that was quiet for long enough, longest quiet first.
    pub issues: Vec<Surveyed>,
    /// Candidates that the cap leaves for the next run.
    pub left: usize,
}

pub struct Surveyed {
    pub issue: Issue,
    pub verdict: SweepVerdict,
}

impl Survey {
    pub fn numbers_to_change(&self) -> Vec<i64> {
        let to_change = self
            .issues
            .iter()
            .filter(|surveyed| surveyed.verdict.changes_issue());
        to_change.map(|surveyed| surveyed.issue.number).collect()
    }
}

/// A verdict that holds while neither the issue nor the rules change.
#[derive(Serialize, Deserialize)]
struct StoredVerdict {
    updated: Timestamp,
    rules: String,
    until: Timestamp,
    verdict: SweepVerdict,
}

/// An issue that the history alone cannot show to be too young for a step.
struct QuietIssue {
    record: IssueRecord,
    quiet_since: Timestamp,
    /// What is known without a request.
    verdict: Option<SweepVerdict>,
}

impl QuietIssue {
    fn of(row: &HistoryRow, record: IssueRecord, rules: &Rules, now: Timestamp) -> Option<Self> {
        let quiet_since = schedule::may_be_due_since(&record.issue, &record.activity, rules, now)?;
        let verdict = match row.swept::<StoredVerdict>() {
            Some(stored)
                if stored.updated == record.issue.updated_at
                    && stored.rules == rules.digest
                    && stored.until > now =>
            {
                Some(stored.verdict)
            }
            _ => schedule::exemption(&record.issue, &rules.sweep).map(SweepVerdict::Spared),
        };
        Some(Self {
            record,
            quiet_since,
            verdict,
        })
    }
}

impl Sweeper {
    /// Changes nothing on GitHub. The history must be synced first.
    pub async fn survey(&self, source: &Source, now: Timestamp) -> anyhow::Result<Survey> {
        let config = self.configs.get_for_timer(source).await?;
        let limit = config.rules.sweep.limit;
        let knows_activity = self.syncer.knows_activity(source).await?;
        let as_candidate =
            |row: &HistoryRow, record| QuietIssue::of(row, record, &config.rules, now);
        let mut candidates = self
            .store
            .pick_history(source.id, Selection::Open, Columns::Brief, as_candidate)
            .await?;
        candidates.sort_by_key(|candidate| (candidate.quiet_since, candidate.record.issue.number));

        let mut survey = Survey::default();
        let mut changes = 0;
        let mut reads = 0;
        for QuietIssue {
            record,
            mut verdict,
            ..
        } in candidates
        {
            if verdict.is_none() {
                if changes >= limit || reads >= limit.saturating_mul(READS_PER_CHANGE) {
                    survey.left += 1;
                } else if knows_activity && self.plainly_waits(source, &config, &record).await? {
                    verdict = Some(SweepVerdict::WaitingOnMaintainers);
                } else {
                    verdict = self
                        .read_verdict(source, &config, &record.issue, now)
                        .await?;
                    reads += 1;
                    changes +=
                        usize::from(verdict.as_ref().is_some_and(SweepVerdict::changes_issue));
                }
            }
            match verdict {
                None | Some(SweepVerdict::NotDue { .. }) => {}
                Some(verdict) => survey.issues.push(Surveyed {
                    issue: record.issue,
                    verdict,
                }),
            }
        }
        Ok(survey)
    }

    /// Whether the history and people's roles show that no maintainer has spoken since the reporter did.
    async fn plainly_waits(
        &self,
        source: &Source,
        config: &Config,
        record: &IssueRecord,
    ) -> anyhow::Result<bool> {
        let IssueRecord {
            issue, activity, ..
        } = record;
        let sweep = &config.rules.sweep;
        let may_be_revived =
            schedule::reached_step(issue, sweep).is_some() && activity.has_reply_to_notice();
        if sweep.scope != SweepScope::AwaitingReporter || may_be_revived {
            return Ok(false);
        }
        for login in activity.others.keys() {
            self.github.api(source)?.check_background_budget()?;
            match config.is_maintainer(login, Freshness::MayBeCached).await {
                Ok(false) => {}
                Ok(true) | Err(github::Error::Refused { .. } | github::Error::Unauthorized(_)) => {
                    return Ok(false);
                }
                Err(error) => return Err(error.into()),
            }
        }
        if !activity.others.is_empty() {
            self.keep_verdict(source, config, issue, &SweepVerdict::WaitingOnMaintainers)
                .await?;
        }
        Ok(true)
    }

    /// `None` for an issue that turns out to be gone.
    async fn read_verdict(
        &self,
        source: &Source,
        config: &Config,
        issue: &Issue,
        now: Timestamp,
    ) -> anyhow::Result<Option<SweepVerdict>> {
        self.github.api(source)?.check_background_budget()?;
        let look = Look {
            now,
            ..Look::new(source, issue.number, Occasion::SweepOnly)
        };
        let verdict = match self.triager.look(look, Writes::None).await {
            Ok(looked) => looked.and_then(|looked| looked.plan.sweep_verdict),
            Err(error) if error.downcast_ref().is_some_and(github::Error::is_gone) => {
                self.store
                    .change_history(source.id, &[HistoryChange::Gone(issue.number)])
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
        verdict: &SweepVerdict,
    ) -> sqlx::Result<()> {
        let until = match verdict {
            SweepVerdict::NotDue { until } => *until,
            SweepVerdict::Spared(_) | SweepVerdict::WaitingOnMaintainers => {
                Timestamp::now() + VERDICT_LIFE
            }
            SweepVerdict::Due { .. } | SweepVerdict::Revived => return Ok(()),
        };
        let stored = StoredVerdict {
            updated: issue.updated_at,
            rules: config.rules.digest.clone(),
            until,
            verdict: verdict.clone(),
        };
        self.store
            .save_swept(source.id, issue.number, &stored)
            .await
    }
}
