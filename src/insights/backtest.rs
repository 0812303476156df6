//! Replays a history in order. Each issue sees only the earlier ones, as they stood when it was filed.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::rehearsal::Rehearsal;
use crate::{
    duplicates::{
        features,
        fit::Example,
        index::Index,
        model::Model,
        query::{Query, gathering_issue},
        related::Related,
    },
    history::{Outcome, Record},
    plan::{Plan, marker},
    report::template::Templates,
    rules::Rules,
    thread::Issue,
};

/// Issues that are read together, on all cores.
const BATCH: usize = 256;
const SAMPLES: usize = 3;

pub struct Step<'a> {
    pub rehearsal: &'a Rehearsal<'a>,
    pub record: Record,
    pub related: Vec<Related>,
    pub plan: Plan,
}

/// Calls `visit` for each issue with the index of those before it.
fn walk<E>(
    issues: &[Issue],
    rules: &Rules,
    mut visit: impl FnMut(&Rehearsal, Record, &Index) -> Result<(), E>,
) -> Result<(), E> {
    let (mut index, templates) = (Index::default(), Templates::default());
    for batch in issues.chunks(BATCH) {
        let read = |issue: &Issue| {
            // Its labels came after its filing.
            let rehearsal = Rehearsal::new(
                &Issue {
                    labels: Vec::new(),
                    ..issue.clone()
                },
                None,
                rules,
                &templates,
            );
            let mut record = Record::new(
                issue,
                &rehearsal.report,
                Outcome::of(&rehearsal.diagnosis, &[]),
                rules,
            );
            record.talk.answered = issue.answered.unwrap_or(issue.comments > 0);
            (rehearsal, record)
        };
        for (rehearsal, record) in batch.par_iter().map(read).collect::<Vec<_>>() {
            let (entry, terms) = (record.entry(), record.terms.clone());
            visit(&rehearsal, record, &index)?;
            index.insert(entry, &terms);
        }
    }
    Ok(())
}

pub fn replay<E>(
    issues: &[Issue],
    rules: &Rules,
    model: &Model,
    mut visit: impl FnMut(Step) -> Result<(), E>,
) -> Result<(), E> {
    walk(issues, rules, |rehearsal, record, index| {
        let entry = record.entry();
        let gathering_issue = gathering_issue(&rehearsal.diagnosis, entry.number);
        let query = Query {
            now: entry.created,
            entry,
            terms: &record.terms,
            gathering_issue,
            settings: &rules.duplicates,
            model,
        };
        let related = query.search(index, |other| other.number != record.issue.number);
        visit(Step {
            rehearsal,
            plan: rehearsal.plan(&related),
            related,
            record,
        })
    })
}

/// For each issue, the oldest of its group of marked duplicates.
fn groups(issues: &[Issue]) -> HashMap<i64, i64> {
    let mut groups = HashMap::new();
    for issue in issues {
        let group = issue
            .duplicate_of
            .and_then(|original| groups.get(&original).copied());
        groups.insert(issue.number, group.unwrap_or(issue.number));
    }
    groups
}

/// What the model is fitted to.
pub fn examples(issues: &[Issue], rules: &Rules) -> Vec<Example> {
    let (groups, mut examples) = (groups(issues), Vec::new());
    let Ok(()) = walk::<std::convert::Infallible>(issues, rules, |_, record, index| {
        let candidates = features::candidates(index, &record.entry(), &record.terms, |_| true);
        let numbers = candidates.iter().map(|candidate| candidate.entry.number);
        let right = numbers
            .filter(|number| groups[number] == groups[&record.issue.number])
            .collect();
        examples.push(Example {
            candidates,
            right,
            term_count: record.terms.all().len(),
        });
        Ok(())
    });
    examples
}

/// A backtest in figures.
#[derive(Default)]
pub struct Summary {
    groups: HashMap<i64, i64>,
    pub issues: usize,
    pub labelled: usize,
    pub explained: usize,
    pub symptom_only: usize,
    pub asked: usize,
    pub linked: usize,
    pub commented: usize,
    signatures: HashMap<String, usize>,
    /// The latest comments, one for each leading signature: the issue's number, that signature, and the text.
    pub samples: Vec<(i64, Option<String>, String)>,
    pub marked: usize,
    /// For each marked duplicate that was found, its rank from 0.
    ranks: Vec<usize>,
    pub linked_rightly: usize,
}

impl Summary {
    pub fn of(issues: &[Issue]) -> Self {
        Self {
            groups: groups(issues),
            ..Self::default()
        }
    }

    pub fn add(
        &mut self,
        Step {
            record,
            related,
            plan,
            ..
        }: &Step,
    ) {
        let (number, outcome) = (record.issue.number, &record.outcome);
        let is_right = |other: &Related| self.groups.get(&other.number) == self.groups.get(&number);
        self.issues += 1;
        self.labelled += usize::from(!plan.labels.is_empty());
        self.explained += usize::from(outcome.is_cause);
        self.symptom_only += usize::from(outcome.signature.is_some() && !outcome.is_cause);
        self.asked += usize::from(!plan.memory.record.asked.is_empty());
        self.commented += usize::from(plan.comment.is_some());
        self.marked += usize::from(self.groups[&number] != number);
        self.ranks.extend(related.iter().position(is_right));
        self.linked += usize::from(related.iter().any(|other| other.suggested));
        self.linked_rightly += usize::from(
            related
                .iter()
                .any(|other| other.suggested && is_right(other)),
        );
        outcome
            .signature
            .iter()
            .for_each(|id| *self.signatures.entry(id.clone()).or_default() += 1);
        if let Some(comment) = &plan.comment {
            self.samples
                .retain(|(_, signature, _)| *signature != outcome.signature);
            self.samples.insert(
                0,
                (
                    number,
                    outcome.signature.clone(),
                    marker::text(comment).into(),
                ),
            );
            self.samples.truncate(SAMPLES);
        }
    }

    pub fn found_within(&self, rank: usize) -> usize {
        self.ranks.iter().filter(|&&found| found < rank).count()
    }

    pub fn top_signatures(&self) -> impl Iterator<Item = (&String, &usize)> {
        self.signatures
            .iter()
            .sorted_by_key(|&(id, count)| (std::cmp::Reverse(count), id))
    }
}
