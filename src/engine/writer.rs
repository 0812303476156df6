//! Carries out a plan, one paced write at a time, keeping the issue's memory in step.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    config::{Config, RulesTrouble},
    journal::Journal,
    situation::posts_with_commands,
    write_queues::WriteQueues,
};
use crate::{
    github::{
        self, GitHub,
        pacing::{Priority, Turn},
    },
    metrics::Metrics,
    model::{Issue, Source, marker::PostKey},
    plan::{
        action::{Action, ActionResult},
        comment,
        execution::Plan,
        memory::Memory,
        situation::Situation,
    },
    rules::policy::Mode,
    store::{Note, Store},
    text::list,
};

/// How often background work waits for a free turn before it goes back into the queue.
const MOST_WAITS: usize = 3;

/// Whether a look may write to GitHub.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    /// The plan is only returned.
    None,
    Paced(Priority),
}

pub(super) struct Writer {
    pub store: Store,
    pub github: Arc<GitHub>,
    pub metrics: Arc<Metrics>,
    pub journal: Arc<Journal>,
    pub queues: Arc<WriteQueues>,
    pub writes_per_minute: u32,
    pub is_dry_run: bool,
}

impl Writer {
    /// Carries out the plan, or in a dry run or shadow mode only logs it. Says whether it was carried out.
    pub async fn apply(
        &self,
        source: &Source,
        config: &Config,
        situation: &Situation<'_>,
        plan: &Plan,
        writes: Writes,
    ) -> anyhow::Result<bool> {
        let Writes::Paced(priority) = writes else {
            return Ok(false);
        };
        if self.only_logs(config) {
            self.log_only(source, situation, plan).await?;
            return Ok(false);
        }
        self.carry_out(source, config, situation, plan, priority)
            .await?;
        self.metrics.count_plan(plan, &situation.memory);
        Ok(true)
    }

    /// Fails if a write could not go soon.
    pub async fn check_turn_is_near(&self, source: &Source, writes: Writes) -> anyhow::Result<()> {
        let Writes::Paced(priority) = writes else {
            return Ok(());
        };
        // The turn is reserved in a copy of the pace, which is not saved.
        let mut pace = self.store.pace(source.access).await?;
        if let Turn::Postpone(time) = pace.reserve(
            Timestamp::now().as_millisecond(),
            self.writes_per_minute,
            priority,
        ) {
            return Err(github::Error::HeldBack {
                until: Timestamp::from_millisecond(time)?,
            }
            .into());
        }
        Ok(())
    }

    pub fn only_logs(&self, config: &Config) -> bool {
        self.is_dry_run || config.rules.triage.mode == Mode::Shadow
    }

    async fn log_only(
        &self,
        source: &Source,
        situation: &Situation<'_>,
        plan: &Plan,
    ) -> sqlx::Result<()> {
        for action in plan.actions() {
            tracing::info!(text = action.body(), "would {action}");
            self.journal.add(
                situation.thread.issue.number,
                format_args!("would {action}"),
            );
        }
        // Commands that were only rehearsed must not run when the repository goes live.
        let mut memory = situation.memory.clone();
        memory.commands_run.extend(posts_with_commands(situation));
        self.save_final_memory(source, situation, &memory).await
    }

    /// Nothing is tried twice here. After a failure the issue is read and planned again, and a write
    /// that landed all the same is then found by its key or its effect.
    async fn carry_out(
        &self,
        source: &Source,
        config: &Config,
        situation: &Situation<'_>,
        plan: &Plan,
        priority: Priority,
    ) -> anyhow::Result<()> {
        let number = situation.thread.issue.number;
        let mut execution = plan.start();
        let mut saved_memory = None;
        let mut place_in_queue = None;
        while let Some(action) = execution.next_action() {
            if place_in_queue.is_none() {
                place_in_queue = Some(self.queues.enter(source.access).await);
            }
            // The memory is saved before each write, since we may not live to see its answer.
            if saved_memory.as_ref() != Some(execution.memory()) {
                self.store
                    .save_memory(source.id, number, execution.memory(), None)
                    .await?;
                saved_memory = Some(execution.memory().clone());
            }
            self.wait_for_turn(source, priority).await?;
            let result = self.perform(source, config, number, &action).await?;
            execution.record(&action, result);
        }
        drop(place_in_queue);
        self.save_final_memory(source, situation, execution.memory())
            .await?;
        for post in posts_with_commands(situation) {
            self.store.forget_commands(source.id, number, post).await?;
        }
        Ok(())
    }

    /// After a look that followed the thread, catch-up passes the issue over until it changes again.
    async fn save_final_memory(
        &self,
        source: &Source,
        situation: &Situation<'_>,
        memory: &Memory,
    ) -> sqlx::Result<()> {
        let issue = &situation.thread.issue;
        let settled = if situation.occasion.follows_thread() {
            Some(issue)
        } else {
            None
        };
        self.store
            .save_memory(source.id, issue.number, memory, settled)
            .await
    }

    async fn perform(
        &self,
        source: &Source,
        config: &Config,
        number: i64,
        action: &Action,
    ) -> anyhow::Result<ActionResult> {
        let answer = self.github.api(source)?.perform(number, action).await;
        if let Err(github::Error::Unavailable(_)) = answer {
            self.journal.add(
                number,
                format_args!("{action}, which GitHub did not confirm"),
            );
        }
        let performed = answer?;
        self.journal.add(number, action);
        self.metrics.writes.inc();
        if let Some(label) = performed.created_label {
            config.add_label(label).await?;
        }
        match &performed.result {
            ActionResult::Done => tracing::info!("done: {action}"),
            ActionResult::LabelsRefused(labels) => {
                tracing::warn!("GitHub would not add {}", list(labels))
            }
            ActionResult::Refused(sentence) => tracing::info!("{sentence}"),
        }
        Ok(performed.result)
    }

    /// Fails if the wait would be long. The plan is then made again, from the issue as it will be by then.
    async fn wait_for_turn(&self, source: &Source, priority: Priority) -> anyhow::Result<()> {
        let mut waits = 0;
        loop {
            let reserve = |pace: &mut github::pacing::Pace| {
                pace.reserve(
                    Timestamp::now().as_millisecond(),
                    self.writes_per_minute,
                    priority,
                )
            };
            match self.store.update_pace(source.access, reserve).await? {
                Turn::At(time) => {
                    sleep_until(time).await;
                    return Ok(());
                }
                Turn::AskAgain(time) if waits < MOST_WAITS => sleep_until(time).await,
                Turn::AskAgain(time) | Turn::Postpone(time) => {
                    return Err(github::Error::HeldBack {
                        until: Timestamp::from_millisecond(time)?,
                    }
                    .into());
                }
            }
            waits += 1;
        }
    }

    /// Opens one issue for each time that the rules break, however they are edited meanwhile.
    pub async fn report_broken_rules(
        &self,
        source: &Source,
        config: &Config,
    ) -> anyhow::Result<()> {
        if self.only_logs(config) || matches!(config.trouble, Some(RulesTrouble::Forbidden(_))) {
            return Ok(());
        }
        let is_broken = config.trouble.is_some();
        let was_reported: bool = self.store.note(source.id, Note::ProblemsReported).await?;
        if is_broken && !was_reported {
            let api = self.github.api(source)?;
            let me = self.github.me().await?;
            let is_our_report = |issue: &Issue| {
                issue.user.is(me) && PostKey::of(&issue.body) == Some(PostKey::BrokenRules)
            };
            if !api
                .open_issues_by(&me.login)
                .await?
                .iter()
                .any(is_our_report)
            {
                self.wait_for_turn(source, Priority::Live).await?;
                let body = PostKey::BrokenRules.above(&comment::broken_rules(config.problems()));
                api.open_issue(&comment::broken_rules_title(), &body)
                    .await?;
            }
        }
        Ok(self
            .store
            .set_note(source.id, Note::ProblemsReported, &is_broken)
            .await?)
    }
}

async fn sleep_until(millisecond: i64) {
    let wait = millisecond - Timestamp::now().as_millisecond();
    if wait > 0 {
        tokio::time::sleep(Duration::from_millis(wait.unsigned_abs())).await;
    }
}
