//! Replays a history in order. Each issue sees only the earlier ones, as they stood when it was filed.

use std::{collections::HashMap, convert::Infallible, sync::mpsc, thread};

use jiff::Timestamp;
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
    model::Issue,
    plan::{execution::Plan, preview::Preview},
    report::template::Templates,
    rules::Rules,
};

/// Issues that are read together, on all cores.
const BATCH: usize = 256;

/// What the issues are read with.
#[derive(Clone, Copy)]
pub struct Reader<'r> {
    pub rules: &'r Rules,
    pub templates: &'r Templates,
}

/// An issue as it was when it was filed.
pub struct Filed<'r> {
    pub preview: Preview<'r>,
    pub record: IssueRecord,
}

impl<'r> Filed<'r> {
    fn read(issue: &Issue, reader: Reader<'r>) -> Self {
        // Its labels came after its filing.
        let unlabelled = Issue {
            labels: Vec::new(),
            ..issue.clone()
        };
        let preview = Preview::new(&unlabelled, None, reader.rules, reader.templates);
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
    reader: Reader,
    mut visit: impl FnMut(&Filed, &mut History) -> Result<(), E>,
) -> Result<History, E> {
    let mut history = History::default();
    // The search must go in order, so the other cores read the next issues meanwhile.
    let (sender, batches) = mpsc::sync_channel::<Vec<Filed>>(1);
    thread::scope(|scope| {
        scope.spawn(move || {
            for batch in issues.chunks(BATCH) {
                let batch = batch.par_iter().map(|issue| Filed::read(issue, reader));
                if sender.send(batch.collect()).is_err() {
                    break;
                }
            }
        });
        for filed in batches.into_iter().flatten() {
            visit(&filed, &mut history)?;
            history
                .index
                .insert(filed.record.index_entry(), &filed.record.terms);
        }
        Ok(history)
    })
}

/// The issues as the search holds them, and nothing else.
pub fn history_of(issues: &[Issue], reader: Reader) -> History {
    let Ok(history) = walk::<Infallible>(issues, reader, |_, _| Ok(()));
    history
}

/// The earlier issues of a history for a report from elsewhere. One without a date is taken to be filed now.
pub fn search(
    history: &mut History,
    issue: &Issue,
    preview: &Preview,
    model: &Model,
) -> Vec<Related> {
    let record = filed_now(issue, preview);
    let query = record.query(&preview.diagnosis, model, Timestamp::now().as_second());
    query.search(history, Relation::Own, |other| {
        !issue.is_dated() || other.is_before(&query.entry)
    })
}

/// A report's record, with today's date if it has none.
pub fn filed_now(issue: &Issue, preview: &Preview) -> IssueRecord {
    let mut record = IssueRecord::new(issue, &preview.report, &preview.diagnosis);
    if !issue.is_dated() {
        record.issue.created_at = Timestamp::now();
    }
    record
}

/// Returns the history of all the issues.
pub fn replay<E>(
    issues: &[Issue],
    reader: Reader,
    model: &Model,
    mut visit: impl FnMut(Replayed) -> Result<(), E>,
) -> Result<History, E> {
    walk(issues, reader, |filed, history| {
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
    })
}

/// The groups of issues that maintainers have marked as duplicates of each other.
#[derive(Default)]
pub(super) struct Groups {
    oldest_by_number: HashMap<i64, i64>,
}

impl Groups {
    pub fn of<'a>(issues: impl IntoIterator<Item = &'a Issue>) -> Self {
        let mut oldest_by_number = HashMap::new();
        for issue in issues {
            let oldest = issue
                .duplicate_of
                .and_then(|original| oldest_by_number.get(&original).copied());
            oldest_by_number.insert(issue.number, oldest.unwrap_or(issue.number));
        }
        Self { oldest_by_number }
    }

    pub fn are_together(&self, a: i64, b: i64) -> bool {
        self.oldest_by_number.get(&a) == self.oldest_by_number.get(&b)
    }

    pub fn is_duplicate(&self, number: i64) -> bool {
        self.oldest_by_number[&number] != number
    }
}

/// What the model is fitted to.
pub fn examples(issues: &[Issue], reader: Reader) -> Vec<Example> {
    let groups = Groups::of(issues);
    let mut examples = Vec::new();
    let Ok(_) = walk::<Infallible>(issues, reader, |filed, history| {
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
