//! Following a source's changes: into the history (sync), and into the queue (catch-up).

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Config, Engine};
use crate::{
    github::{self, Api, Optional, Page},
    history::Record,
    report::template::Templates,
    rules::Rules,
    store::{
        Change, Detail, Select, Source,
        jobs::{Task, Wish},
    },
    thread::{Comment, Issue},
    trackers::{self, Bug},
};

const ISSUES: &str = "issues";
const COMMENTS: &str = "comments";
const CATCH_UP: &str = "catch-up";
const BUGS: &str = "bugs";
const INDEXED_WITH: &str = "indexed-with";
/// Background work stops with this part of the hour's requests left.
const RESERVE_PERCENT: i64 = 20;

/// Where a walk through a list of changes stands.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    since: Option<Timestamp>,
    /// The next page, while a pass is under way.
    next: Option<String>,
    has_finished: bool,
}

impl Cursor {
    fn advance<T>(
        &mut self,
        page: &Page<Vec<T>>,
        updated: impl Fn(&T) -> Timestamp,
        starting_at: impl Fn(Option<Timestamp>) -> String,
    ) {
        const SETTLED: SignedDuration = SignedDuration::from_secs(60);
        // `since` is inclusive. A second that is long past can gain nothing more, and is not read again.
        let past = |latest: Timestamp| {
            if latest < Timestamp::now() - SETTLED && page.next.is_none() {
                latest + SignedDuration::from_secs(1)
            } else {
                latest
            }
        };
        let latest = page.items.iter().map(&updated).max().map(past);
        self.since = self.since.max(latest);
        // What changes meanwhile moves to the end and shifts the pages, so the list is asked for anew where it can be.
        let spans_time = !page.items.iter().map(&updated).all_equal();
        self.next = page.next.clone().map(|next| {
            if spans_time {
                starting_at(latest)
            } else {
                next
            }
        });
        self.has_finished |= self.next.is_none();
    }

    async fn page<T: serde::de::DeserializeOwned>(
        &self,
        api: &Api,
        first: String,
    ) -> github::Result<Page<Vec<T>>> {
        match api.client.page(self.next.as_ref().unwrap_or(&first)).await {
            // A stored link can outlive its cursor or the repository's name.
            Err(github::Error::Refused { status: 422, .. } | github::Error::Moved { .. })
                if self.next.is_some() =>
            {
                api.client.page(&first).await
            }
            page => page,
        }
    }
}

/// What one step of a sync did.
pub struct Progress {
    pub what: &'static str,
    /// The issues or bugs that were read. One may come again on the next page.
    pub numbers: Vec<i64>,
    pub is_finished: bool,
}

async fn records(
    issues: Vec<Issue>,
    rules: Arc<Rules>,
    templates: Arc<Templates>,
) -> anyhow::Result<Vec<Record>> {
    let read = move || {
        issues
            .par_iter()
            .map(|issue| Record::read(issue, &rules, &templates))
            .collect()
    };
    Ok(tokio::task::spawn_blocking(read).await?)
}

impl Engine {
    /// Reads one page of what has changed. Every step is stored, so a sync can stop anywhere.
    pub async fn sync_step(&self, source: &Source) -> anyhow::Result<Progress> {
        if source.is_tracker() {
            return self.sync_bugs(source).await;
        }
        let (api, config) = (self.api(source)?, self.config(source).await?);
        leave_reserve(&api)?;
        let mut comments: Cursor = self.store.note(source.id, COMMENTS).await?;
        let mut numbers = Vec::new();
        if comments.next.is_none() {
            let mut issues: Cursor = self.store.note(source.id, ISSUES).await?;
            let page: Page<Vec<Issue>> = issues.page(&api, api.issues_path(issues.since)).await?;
            issues.advance(
                &page,
                |issue| issue.updated_at,
                |since| api.issues_path(since),
            );
            let listed = page
                .items
                .into_iter()
                .filter(|issue| issue.pull_request.is_none())
                .collect_vec();
            numbers = listed.iter().map(|issue| issue.number).collect();
            self.store_issues(
                source,
                listed,
                config.rules.clone(),
                config.templates.clone(),
            )
            .await?;
            self.store.set_note(source.id, ISSUES, &issues).await?;
            if issues.next.is_some() {
                return Ok(Progress {
                    what: "issues",
                    numbers,
                    is_finished: false,
                });
            }
        }
        if let Some(page) = comments
            .page(&api, api.comments_path(comments.since))
            .await
            .optional()?
        {
            comments.advance(
                &page,
                |comment: &Comment| comment.updated_at,
                |since| api.comments_path(since),
            );
            self.store_comments(source, &config, page.items).await?;
            self.store.set_note(source.id, COMMENTS, &comments).await?;
        }
        let is_finished = comments.next.is_none();
        if is_finished {
            self.reindex(source, &config.rules, &config.templates)
                .await?;
        }
        Ok(Progress {
            what: "issues, reading their comments",
            numbers,
            is_finished,
        })
    }

    /// Whether the history knows who has spoken on each issue.
    pub(super) async fn knows_talk(&self, source: &Source) -> sqlx::Result<bool> {
        Ok(self
            .store
            .note::<Cursor>(source.id, COMMENTS)
            .await?
            .has_finished)
    }

    async fn store_issues(
        &self,
        source: &Source,
        issues: Vec<Issue>,
        rules: Arc<Rules>,
        templates: Arc<Templates>,
    ) -> anyhow::Result<()> {
        let records = records(issues, rules, templates).await?;
        Ok(self
            .store
            .change_history(source.id, &records.iter().map(Change::Listed).collect_vec())
            .await?)
    }

    async fn store_comments(
        &self,
        source: &Source,
        config: &Config,
        comments: Vec<Comment>,
    ) -> anyhow::Result<()> {
        let number = |comment: &Comment| {
            comment
                .issue_url
                .rsplit('/')
                .next()
                .and_then(|number| number.parse().ok())
                .unwrap_or(0)
        };
        let mut heard = Vec::new();
        for (number, comments) in comments.into_iter().into_group_map_by(number) {
            let Some(Record {
                issue, mut talk, ..
            }) = self
                .store
                .history(source.id, Select::One(number), Detail::Brief)
                .await?
                .pop()
            else {
                continue;
            };
            let original =
                talk.hear_all(&comments, &issue, |_| false, &config.rules.commands.robots);
            heard.push((number, talk, original));
        }
        let changes = heard.iter().map(|(number, talk, original)| Change::Heard {
            number: *number,
            talk,
            original: *original,
            diagnosed: None,
        });
        Ok(self
            .store
            .change_history(source.id, &changes.collect_vec())
            .await?)
    }

    /// Diagnoses the stored issues again when the rules have changed, which takes no request.
    /// It also masks what the former rules did not know for a secret.
    async fn reindex(
        &self,
        source: &Source,
        rules: &Arc<Rules>,
        templates: &Arc<Templates>,
    ) -> anyhow::Result<()> {
        let indexed_with: Option<String> = self.store.note(source.id, INDEXED_WITH).await?;
        if indexed_with.map_or(source.is_tracker(), |digest| digest != rules.digest) {
            self.store
                .forget_outdated_scans(source.id, &rules.digest)
                .await?;
            self.store.forget_unexplained(source.id).await?;
            let mut after = 0;
            while let rows @ [.., last] = self
                .store
                .history_page(source.id, Select::All, Detail::Body, after)
                .await?
                .as_slice()
            {
                let issues = rows
                    .iter()
                    .filter_map(|row| row.record().transpose())
                    .map_ok(|record| record.issue)
                    .try_collect()?;
                self.store_issues(source, issues, rules.clone(), templates.clone())
                    .await?;
                after = last.number;
            }
        }
        self.store
            .set_note(source.id, INDEXED_WITH, &rules.digest)
            .await?;
        Ok(())
    }

    async fn sync_bugs(&self, source: &Source) -> anyhow::Result<Progress> {
        let Some(tracker) = self
            .settings
            .trackers
            .iter()
            .find(|tracker| tracker.source_id() == source.id)
        else {
            return Ok(Progress {
                what: "bugs",
                numbers: Vec::new(),
                is_finished: true,
            });
        };
        let mut cursor: trackers::Cursor = self.store.note(source.id, BUGS).await?;
        let bugs = tracker
            .page(&self.tracker_http, &mut cursor)
            .await?
            .into_iter()
            .filter_map(Bug::into_issue)
            .collect_vec();
        let numbers = bugs.iter().map(|bug| bug.number).collect();
        self.store_issues(source, bugs, self.rules.clone(), Arc::default())
            .await?;
        self.store.set_note(source.id, BUGS, &cursor).await?;
        if !cursor.is_under_way() {
            self.reindex(source, &self.rules, &Arc::default()).await?;
        }
        Ok(Progress {
            what: "bugs",
            numbers,
            is_finished: !cursor.is_under_way(),
        })
    }

    /// Loads a source's index ahead of the first issue that needs it.
    pub async fn warm(&self, source: &Source) -> sqlx::Result<()> {
        self.shelf(source).await.map(drop)
    }

    /// Queues a look at each issue that changed since the last catch-up, unless it has had one.
    pub async fn catch_up(&self, source: &Source) -> anyhow::Result<()> {
        // Lists can lag behind writes.
        const OVERLAP: SignedDuration = SignedDuration::from_secs(60);
        let api = self.api(source)?;
        let mut cursor: Cursor = self.store.note(source.id, CATCH_UP).await?;
        let first = api.issues_path(Some(cursor.since.unwrap_or(source.first_seen()) - OVERLAP));
        loop {
            let page: Page<Vec<Issue>> = cursor.page(&api, first.clone()).await?;
            let mut wishes = Vec::new();
            for issue in page
                .items
                .iter()
                .filter(|issue| issue.pull_request.is_none())
            {
                if issue.updated_at.as_second() >= source.first_seen().as_second()
                    && !self.store.has_looked(source.id, issue).await?
                {
                    wishes.push(Wish::new(source.id, Task::Issue(issue.number)));
                }
            }
            self.store.enqueue(wishes).await?;
            cursor.advance(
                &page,
                |issue| issue.updated_at,
                |since| api.issues_path(since),
            );
            self.store.set_note(source.id, CATCH_UP, &cursor).await?;
            if cursor.next.is_none() {
                return Ok(());
            }
        }
    }
}

/// Leaves the last of the hour's requests to new issues and commands.
pub(super) fn leave_reserve(api: &Api) -> github::Result<()> {
    let budget = api.client.budget();
    let is_low =
        budget.remaining * 100 < budget.limit * RESERVE_PERCENT && budget.reset > Timestamp::now();
    if is_low {
        Err(github::Error::RateLimited {
            until: budget.reset,
            is_ours: true,
        })
    } else {
        Ok(())
    }
}
