//! Carries out a plan, one paced write at a time, keeping the issue's memory in step.

use std::time::Duration;

use jiff::Timestamp;

use super::{Config, Engine};
use crate::{
    github::{self, Api, Performed, pacing::Turn},
    plan::{Plan, action::Action},
    store::{self, Source},
    text::{list, quote::code},
    thread::Issue,
};

const MOST_ASKS: usize = 3;

impl Engine {
    /// Nothing is tried twice here. After a failure the issue is read and planned again, and a write
    /// that landed all the same is then found by its key or its effect.
    pub(super) async fn apply(
        &self,
        source: &Source,
        config: &Config,
        number: i64,
        plan: &Plan,
        is_background: bool,
        looked: Option<&Issue>,
    ) -> anyhow::Result<()> {
        let api = self.api(source)?;
        let (mut memory, mut saved) = (plan.memory.clone(), None);
        let mut declined = Vec::new();
        for action in &plan.actions {
            if saved.as_ref() != Some(&memory) {
                self.store
                    .save_memory(source.id, number, saved.insert(memory.clone()), None)
                    .await?;
            }
            let mut steps = vec![action.clone()];
            if let Action::Answer(answer) = &mut steps[0] {
                answer.refusals.append(&mut declined);
                let (reply, has_reaction) = (answer.reply(), answer.reaction().is_some());
                steps = reply
                    .into_iter()
                    .chain(steps.into_iter().filter(|_| has_reaction))
                    .collect();
            }
            for step in &steps {
                match self
                    .perform(source, &api, number, step, is_background)
                    .await?
                {
                    Performed::Done => {}
                    Performed::LabelCreated(label) => {
                        self.note_label(source, config, label).await?
                    }
                    Performed::LabelsRefused(labels) => {
                        tracing::warn!("GitHub would not add {}", list(&labels));
                        memory.adding.retain(|label| !labels.contains(label));
                        let labels: Vec<_> = labels.iter().map(|label| code(label)).collect();
                        if !plan
                            .labels
                            .iter()
                            .any(|wanted| labels.contains(&code(wanted)))
                        {
                            declined.push(format!("GitHub would not add {}.", list(&labels)));
                        }
                    }
                    Performed::Declined(sentence) => declined.push(sentence),
                }
                memory.note(step);
            }
            memory.note(action);
        }
        if let Some(reply) = plan.handled_reply {
            memory.last_reply = reply;
        }
        self.store
            .save_memory(source.id, number, &memory, looked)
            .await?;
        for action in &plan.actions {
            if let Action::Answer(answer) = action {
                self.store
                    .drop_order(source.id, number, answer.comment)
                    .await?;
            }
        }
        Ok(())
    }

    async fn perform(
        &self,
        source: &Source,
        api: &Api,
        number: i64,
        action: &Action,
        is_background: bool,
    ) -> anyhow::Result<Performed> {
        self.wait_for_turn(source, is_background).await?;
        let performed = api.perform(number, action).await?;
        self.metrics.writes.inc();
        if matches!(performed, Performed::Done | Performed::LabelCreated(_)) {
            tracing::info!("done: {action}");
        }
        Ok(performed)
    }

    pub(super) async fn wait_for_turn(
        &self,
        source: &Source,
        is_background: bool,
    ) -> anyhow::Result<()> {
        let per_minute = self.settings.github.writes_per_minute;
        let mut asked = 0;
        loop {
            let turn = self
                .store
                .update_pace(source.installation, |pace| {
                    pace.reserve(store::now(), per_minute, is_background)
                })
                .await?;
            asked += 1;
            // A plan that has waited long is made again, from the issue as it will be then.
            let (Turn::At(at) | Turn::AskAgain(at) | Turn::Postpone(at)) = turn;
            if turn == Turn::Postpone(at) || (turn == Turn::AskAgain(at) && asked > MOST_ASKS) {
                return Err(github::Error::RateLimited {
                    until: Timestamp::from_millisecond(at)?,
                    is_ours: true,
                }
                .into());
            }
            if let Ok(wait @ 1..) = u64::try_from(at - store::now()) {
                tokio::time::sleep(Duration::from_millis(wait)).await;
            }
            if turn == Turn::At(at) {
                return Ok(());
            }
        }
    }
}
