//! A finished plan, and the bookkeeping while it is carried out.

use std::collections::{HashMap, VecDeque};

use super::{
    action::{Action, ActionResult},
    draft::Step,
    lifecycle::SweepVerdict,
    memory::Memory,
};
use crate::{
    model::PostId,
    text::{list, quote::code},
};

pub struct Plan {
    pub(super) steps: Vec<Step>,
    /// The memory before the first action.
    pub memory: Memory,
    /// The labels and the comment that the diagnosis calls for, whether or not they are there already.
    pub labels: Vec<String>,
    pub comment: Option<String>,
    /// The number of the issue that this one is closed in favour of.
    pub duplicate_of: Option<i64>,
    /// The reporter's reply that has had its effect once all the actions are done.
    pub(super) handled_reply: Option<i64>,
    pub sweep_verdict: Option<SweepVerdict>,
}

impl Plan {
    /// Every write, in order. If GitHub refuses one that a command asked for, the reply will say so too.
    pub fn actions(&self) -> Vec<Action> {
        let mut actions = Vec::new();
        for step in &self.steps {
            match step {
                Step::Write(action) => actions.push(action.clone()),
                Step::Acknowledge(acknowledgement) => actions.extend(acknowledgement.actions()),
                Step::Defer(_) => {}
            }
        }
        actions
    }

    pub fn start(&self) -> Execution<'_> {
        Execution {
            plan: self,
            steps: self.steps.iter(),
            memory: self.memory.clone(),
            refusals: Vec::new(),
            deferred_refusals: HashMap::new(),
            acknowledging: None,
            acknowledgement_actions: VecDeque::new(),
        }
    }
}

/// Hands out a plan's actions one by one, and keeps the memory in step with what has been done.
pub struct Execution<'a> {
    plan: &'a Plan,
    steps: std::slice::Iter<'a, Step>,
    memory: Memory,
    /// What GitHub has refused since the last post's commands ended.
    refusals: Vec<String>,
    deferred_refusals: HashMap<PostId, Vec<String>>,
    /// The post whose commands count as run once the rest of `acknowledgement_actions` are done.
    acknowledging: Option<PostId>,
    acknowledgement_actions: VecDeque<Action>,
}

impl Execution<'_> {
    /// The next write. The one before it must have been passed to `record`.
    pub fn next_action(&mut self) -> Option<Action> {
        loop {
            if let Some(action) = self.acknowledgement_actions.pop_front() {
                return Some(action);
            }
            if let Some(post) = self.acknowledging.take() {
                self.memory.commands_run.insert(post);
            }
            match self.steps.next() {
                Some(Step::Write(action)) => return Some(action.clone()),
                Some(Step::Defer(post)) => {
                    self.deferred_refusals
                        .insert(*post, std::mem::take(&mut self.refusals));
                }
                Some(Step::Acknowledge(planned)) => {
                    let mut acknowledgement = planned.clone();
                    let deferred = self.deferred_refusals.remove(&planned.post);
                    acknowledgement
                        .refusals
                        .extend(deferred.unwrap_or_default());
                    acknowledgement.refusals.append(&mut self.refusals);
                    self.acknowledging = Some(acknowledgement.post);
                    self.acknowledgement_actions = acknowledgement.actions().into();
                }
                None => {
                    if let Some(reply) = self.plan.handled_reply {
                        self.memory.last_reply = reply;
                    }
                    return None;
                }
            }
        }
    }

    pub fn record(&mut self, action: &Action, result: ActionResult) {
        match result {
            ActionResult::Done => {}
            ActionResult::Refused(sentence) => self.refusals.push(sentence),
            ActionResult::LabelsRefused(labels) => {
                self.memory.adding.retain(|label| !labels.contains(label));
                // Nobody asked for the diagnosis's labels, so nobody is told of them.
                if !labels.iter().any(|label| self.plan.labels.contains(label)) {
                    let names: Vec<_> = labels.iter().map(|label| code(label)).collect();
                    self.refusals
                        .push(format!("GitHub would not add {}.", list(&names)));
                }
            }
        }
        self.memory.note(action);
    }

    /// What is to be stored now, in case the next write is the last.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }
}
