//! Replays a history in order. Each issue sees only the earlier ones, as they stood when it was filed.

use std::{cmp::Reverse, collections::HashMap, convert::Infallible};

use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    duplicates::{
        features,
        fit::Example,
        model::Model,
        query::{History, Relation},
        related::Related,
    },
    history::IssueRecord,
    model::{Issue, marker},
    plan::{execution::Plan, preview::Preview},
    report::template::Templates,
    rules::Rules,
};

/// Issues that are read together, on all cores.
const BATCH: usize = 256;
const MOST_SAMPLES: usize = 3;

/// An issue as it was when it was filed.
pub struct Filed<'r> {
    pub preview: Preview<'r>,
    pub record: IssueRecord,
}

impl<'r> Filed<'r> {
    fn read(issue: &Issue, rules: &'r Rules) -> Self {
        // Its labels came after its filing.
        let unlabelled = Issue {
            labels: Vec::new(),
            ..issue.clone()
        };
        let preview = Preview::new(&unlabelled, None, rules, &Templates::default());
        let mut record = IssueRecord::new(issue, &preview.report, &preview.diagnosis);
        record.activity.answered |= issue.answered == Some(true);
        Self { preview, record }
    }
}

/// What would have been done about one issue.
pub struct Replayed<'a> {
    pub filed: &'a Filed<'a>,
    pub related: Vec<Related>,
    pub plan: Plan,
}

/// Calls `visit` for each issue with the history of those before it, and returns the history of all.
fn walk<E>(
    issues: &[Issue],
    rules: &Rules,
    mut visit: impl FnMut(&Filed, &mut History) -> Result<(), E>,
) -> Result<History, E> {
    let mut history = History::default();
    for batch in issues.chunks(BATCH) {
        let batch: Vec<_> = batch
            .par_iter()
            .map(|issue| Filed::read(issue, rules))
            .collect();
        for filed in batch {
            visit(&filed, &mut history)?;
            history
                .index
                .insert(filed.record.index_entry(), &filed.record.terms);
        }
    }
    Ok(history)
}

/// The issues as the search holds them.
pub fn history_of(issues: &[Issue], rules: &Rules) -> History {
    let Ok(history) = walk::<Infallible>(issues, rules, |_, _| Ok(()));
    history
}

pub fn replay<E>(
    issues: &[Issue],
    rules: &Rules,
    model: &Model,
    mut visit: impl FnMut(Replayed) -> Result<(), E>,
) -> Result<(), E> {
    walk(issues, rules, |filed, history| {
        let issue = &filed.record.issue;
        let query = filed.record.query(
            &filed.preview.diagnosis,
            model,
            issue.created_at.as_second(),
        );
        let related = query.search(history, Relation::Own, |other| other.number != issue.number);
        visit(Replayed {
            filed,
            plan: filed.preview.plan(&related),
            related,
        })
    })?;
    Ok(())
}

/// The history, as the service would have stored it.
pub fn records(issues: &[Issue], rules: &Rules) -> Vec<IssueRecord> {
    issues
        .par_iter()
        .map(|issue| Filed::read(issue, rules).record)
        .collect()
}

/// The groups of issues that maintainers have marked as duplicates of each other.
#[derive(Default)]
struct Groups {
    oldest_by_number: HashMap<i64, i64>,
}

impl Groups {
    fn of(issues: &[Issue]) -> Self {
        let mut oldest_by_number = HashMap::new();
        for issue in issues {
            let oldest = issue
                .duplicate_of
                .and_then(|original| oldest_by_number.get(&original).copied());
            oldest_by_number.insert(issue.number, oldest.unwrap_or(issue.number));
        }
        Self { oldest_by_number }
    }

    fn are_together(&self, a: i64, b: i64) -> bool {
        self.oldest_by_number.get(&a) == self.oldest_by_number.get(&b)
    }

    fn is_duplicate(&self, number: i64) -> bool {
        self.oldest_by_number[&number] != number
    }
}

/// What the model is fitted to.
pub fn examples(issues: &[Issue], rules: &Rules) -> Vec<Example> {
    let groups = Groups::of(issues);
    let mut examples = Vec::new();
    let Ok(_) = walk::<Infallible>(issues, rules, |filed, history| {
        let record = &filed.record;
        let candidates =
            features::candidates(&history.index, &record.index_entry(), &record.terms, |_| {
                true
            });
        let numbers = candidates.iter().map(|candidate| candidate.entry.number);
        let right = numbers
            .filter(|&number| groups.are_together(number, record.issue.number))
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

/// One would-be comment.
pub struct Sample {
    pub number: i64,
    signature: Option<String>,
    pub text: String,
}

/// A backtest in figures. Each number counts issues.
#[derive(Default)]
pub struct Summary {
    groups: Groups,
    pub issues: usize,
    pub labelled: usize,
    pub explained: usize,
    pub symptom_only: usize,
    pub asked: usize,
    pub linked: usize,
    pub commented: usize,
    by_signature: HashMap<String, usize>,
    /// The latest comments, one for each leading signature.
    pub samples: Vec<Sample>,
    pub marked_duplicates: usize,
    /// For each marked duplicate whose original was found, the original's rank from 0.
    ranks: Vec<usize>,
    pub linked_rightly: usize,
}

impl Summary {
    pub fn of(issues: &[Issue], rules: &Rules, model: &Model) -> Self {
        let mut summary = Self {
            groups: Groups::of(issues),
            ..Self::default()
        };
        let Ok(()) = replay::<Infallible>(issues, rules, model, |replayed| {
            summary.add(&replayed);
            Ok(())
        });
        summary
    }

    fn add(&mut self, replayed: &Replayed) {
        let Replayed {
            filed,
            related,
            plan,
        } = replayed;
        let number = filed.record.issue.number;
        let summary = &filed.record.summary;
        self.issues += 1;
        self.labelled += usize::from(!plan.labels.is_empty());
        self.explained += usize::from(summary.is_cause);
        self.symptom_only += usize::from(summary.signature.is_some() && !summary.is_cause);
        self.asked += usize::from(!plan.memory.decisions.asked.is_empty());
        if let Some(id) = &summary.signature {
            *self.by_signature.entry(id.clone()).or_default() += 1;
        }

        let is_right = |other: &Related| self.groups.are_together(other.number, number);
        self.marked_duplicates += usize::from(self.groups.is_duplicate(number));
        self.ranks.extend(related.iter().position(is_right));
        self.linked += usize::from(related.iter().any(|other| other.suggested));
        self.linked_rightly += usize::from(
            related
                .iter()
                .any(|other| other.suggested && is_right(other)),
        );

        if let Some(comment) = &plan.comment {
            self.commented += 1;
            self.samples
                .retain(|sample| sample.signature != summary.signature);
            let sample = Sample {
                number,
                signature: summary.signature.clone(),
                text: marker::visible_text(comment).into(),
            };
            self.samples.insert(0, sample);
            self.samples.truncate(MOST_SAMPLES);
        }
    }

    /// How many marked duplicates had their original among the first so many.
    pub fn found_within(&self, count: usize) -> usize {
        self.ranks.iter().filter(|&&rank| rank < count).count()
    }

    /// Each signature's id with its count, the commonest first.
    pub fn top_signatures(&self) -> impl Iterator<Item = (&str, usize)> {
        let counts = self
            .by_signature
            .iter()
            .map(|(id, count)| (id.as_str(), *count));
        counts.sorted_by_key(|&(id, count)| (Reverse(count), id))
    }
}
