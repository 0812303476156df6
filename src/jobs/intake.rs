//! From a delivery to the jobs that it calls for.

use std::collections::HashSet;

use itertools::Itertools;

use crate::{
    commands::parse,
    github::webhook::{DeliveredPost, Hint, IssueHint},
    model::{Access, Repository, SourceId},
    report::secrets,
    rules::Rules,
    store::{
        self, Batch, SourceDetails, Store,
        jobs::{NewJob, Task},
    },
};

/// A delivery, reduced to what is stored of it.
pub struct Delivery {
    id: String,
    /// Its post, if it has one, holds only command lines.
    hint: Hint,
}

impl Delivery {
    pub fn new(id: String, mut hint: Hint, rules: &Rules) -> Self {
        if let Hint::Issue(issue) = &mut hint {
            issue.post = issue
                .post
                .take()
                .and_then(|post| only_command_lines(post, rules));
        }
        Self { id, hint }
    }
}

/// Commands run as they were first posted, so that an edit cannot put words in a maintainer's mouth.
/// Of a post that is not the original, only the fact that it has commands is kept.
fn only_command_lines(post: DeliveredPost, rules: &Rules) -> Option<DeliveredPost> {
    let lines = parse::lines(&post.text);
    if lines.is_empty() {
        return None;
    }
    let mut text = String::new();
    if post.is_original {
        // PostgreSQL takes no NUL.
        let joined = lines
            .iter()
            .map(|line| &line.text)
            .join("\n")
            .replace('\0', " ");
        text = secrets::scrubbed(&joined, rules);
    }
    Some(DeliveredPost { text, ..post })
}

/// Stores the deliveries in one transaction. A repository that is new to us gets these timers.
pub async fn store(store: &Store, deliveries: &[Delivery], timers: &[Task]) -> store::Result<()> {
    let mut intake = Intake {
        batch: store.batch().await?,
        timers,
        watched: HashSet::new(),
    };
    for delivery in deliveries {
        match &delivery.hint {
            Hint::Issue(hint) => intake.add_issue(hint, &delivery.id).await?,
            Hint::Repositories {
                access,
                changed,
                removed,
            } => {
                for repository in changed {
                    intake.add_change(repository, *access).await?;
                }
                for &source in removed {
                    intake.batch.remove_source(source).await?;
                    intake.watched.remove(&source);
                }
            }
            Hint::Uninstalled(access) => {
                intake.batch.remove_repositories(*access).await?;
                intake.watched.clear();
            }
        }
    }
    intake.batch.commit().await
}

struct Intake<'a> {
    batch: Batch,
    timers: &'a [Task],
    /// The repositories that this batch has written, so that a burst from one writes it once.
    watched: HashSet<SourceId>,
}

impl Intake<'_> {
    async fn add_issue(&mut self, hint: &IssueHint, delivery: &str) -> store::Result<()> {
        let source = hint.repository.source_id();
        if !self.watched.contains(&source) {
            self.watch(&hint.repository, hint.access).await?;
        }
        if let Some(post) = &hint.post {
            self.batch
                .save_commands(source, hint.number, post.id, &post.text)
                .await?;
        }
        self.batch.enqueue(NewJob {
            is_new_issue: hint.is_new,
            delivery: delivery.into(),
            ..NewJob::new(source, Task::Issue(hint.number))
        });
        Ok(())
    }

    async fn add_change(&mut self, repository: &Repository, access: Access) -> store::Result<()> {
        let source = repository.source_id();
        self.watch(repository, access).await?;
        // A catch-up reads the rules again, and reports them if they have broken.
        if repository.takes_issues() {
            self.batch.enqueue(NewJob::new(source, Task::CatchUp));
        }
        self.batch.mark_revised(source).await
    }

    async fn watch(&mut self, repository: &Repository, access: Access) -> store::Result<()> {
        let source = repository.source_id();
        let is_new = self
            .batch
            .watch(&SourceDetails::of(repository, access))
            .await?;
        if is_new {
            for &timer in self.timers {
                self.batch.enqueue(NewJob::new(source, timer));
            }
        }
        self.watched.insert(source);
        Ok(())
    }
}
