//! Following a source's changes: into the history (sync), and into the queue (catch-up).

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::task::block_in_place;

use super::{
    config::{Config, Configs, IDLE_FOR},
    indexes::Indexes,
    sources::Sources,
};
use crate::{
    github::{self, Api, GitHub, Optional, Page},
    history::{self, IssueRecord},
    model::{Comment, Issue, Source, Thread, marker::PostKey},
    report::template::Templates,
    rules::Rules,
    store::{
        Columns, HistoryChange, Note, Selection, Store,
        jobs::{NewJob, Task},
    },
    trackers::{Bug, BugCursor},
};

/// GitHub's lists can lag this far behind its writes.
const LIST_LAG: SignedDuration = SignedDuration::from_secs(60);

/// What GitHub lists in the order of its last change.
trait Listed: DeserializeOwned {
    fn updated_at(&self) -> Timestamp;
    fn first_page(api: &Api, since: Option<Timestamp>) -> String;
}

impl Listed for Issue {
    fn updated_at(&self) -> Timestamp {
        self.updated_at
    }

    fn first_page(api: &Api, since: Option<Timestamp>) -> String {
        api.issues_path(since)
    }
}

impl Listed for Comment {
    fn updated_at(&self) -> Timestamp {
        self.updated_at
    }

    fn first_page(api: &Api, since: Option<Timestamp>) -> String {
        api.comments_path(since)
    }
}

/// Where a walk through a list of changes stands.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    since: Option<Timestamp>,
    /// The next page, while a pass is under way.
    next: Option<String>,
    /// Some pass has reached the end.
    has_finished: bool,
    /// When the last pass of a sync over the issues began.
    synced_at: Option<Timestamp>,
}

impl Cursor {
    fn is_under_way(&self) -> bool {
        self.next.is_some()
    }

    /// Reads the next page, and moves past it. A new pass starts at `start`.
    async fn read_on<T: Listed>(
        &mut self,
        api: &Api,
        start: Option<Timestamp>,
    ) -> github::Result<Vec<T>> {
        let first = T::first_page(api, start);
        let read = match &self.next {
            Some(next) => api.page(next).await,
            None => api.poll(&first).await,
        };
        let page = match read {
            // A stored link can outlive its cursor or the repository's name.
            Err(github::Error::Refused { status: 422, .. } | github::Error::Moved { .. })
                if self.is_under_way() =>
            {
                api.page(&first).await?
            }
            page => page?,
        };
        self.move_past(&page, api);
        Ok(page.items)
    }

    fn move_past<T: Listed>(&mut self, page: &Page<Vec<T>>, api: &Api) {
        let mut latest = page.items.iter().map(T::updated_at).max();
        // `since` is inclusive. A second that is long past can gain nothing more, and is not read again.
        if let Some(latest) = &mut latest
            && page.next.is_none()
            && *latest < Timestamp::now() - LIST_LAG
        {
            *latest += SignedDuration::from_secs(1);
        }
        self.since = self.since.max(latest);
        self.next = page.next.clone();
        self.has_finished |= page.next.is_none();
        // What changes meanwhile moves to the end and shifts the pages, so the list is asked for anew where it can be.
        if self.is_under_way() && !page.items.iter().map(T::updated_at).all_equal() {
            self.next = Some(T::first_page(api, latest));
        }
    }

    /// Makes the next pass start no later than this time.
    fn rewind_to(&mut self, time: Timestamp) {
        self.since = self.since.min(Some(time - LIST_LAG));
    }
}

/// What one step of a sync did.
pub struct SyncProgress {
    /// What is being read, for a progress bar.
    pub what: &'static str,
    /// The issues or bugs that were read. One may come again on the next page.
    pub numbers: Vec<i64>,
    pub is_finished: bool,
}

/// What a source's issues are diagnosed with.
#[derive(Clone)]
struct Knowledge {
    rules: Arc<Rules>,
    templates: Arc<Templates>,
}

impl From<&Config> for Knowledge {
    fn from(config: &Config) -> Self {
        Self {
            rules: config.rules.clone(),
            templates: config.templates.clone(),
        }
    }
}

pub struct Syncer {
    pub(super) store: Store,
    pub(super) github: Arc<GitHub>,
    pub(super) sources: Arc<Sources>,
    pub(super) configs: Arc<Configs>,
    pub(super) indexes: Arc<Indexes>,
}

impl Syncer {
    /// Reads one page of what has changed. Every step is stored, so a sync can stop anywhere.
    pub async fn step(&self, source: &Source) -> anyhow::Result<SyncProgress> {
        if source.is_tracker() {
            self.step_tracker(source).await
        } else {
            self.step_repository(source).await
        }
    }

    /// Says whether the catch-up has seen no change since the last sync, so that another can be left out.
    pub async fn skip_if_idle(&self, source: &Source) -> anyhow::Result<bool> {
        let issues: Cursor = self.store.note(source.id, Note::IssuesCursor).await?;
        let comments: Cursor = self.store.note(source.id, Note::CommentsCursor).await?;
        let catch_up: Cursor = self.store.note(source.id, Note::CatchUpCursor).await?;
        let Some(synced_at) = issues.synced_at else {
            return Ok(false);
        };
        // The catch-up sees only what has changed since the first sight.
        let is_after_last_change = synced_at > source.first_seen
            && catch_up
                .since
                .is_none_or(|since| synced_at > since + LIST_LAG);
        let is_idle = comments.has_finished
            && !issues.is_under_way()
            && !comments.is_under_way()
            && is_after_last_change
            && synced_at + IDLE_FOR > Timestamp::now();
        if is_idle {
            let knowledge = Knowledge::from(&*self.configs.get_for_timer(source).await?);
            self.rediagnose_if_rules_changed(source, &knowledge).await?;
        }
        Ok(is_idle)
    }

    /// A pass reads all issues that changed, then all comments that did.
    async fn step_repository(&self, source: &Source) -> anyhow::Result<SyncProgress> {
        let api = self.github.api(source)?;
        let config = self.configs.get(source).await?;
        let knowledge = Knowledge::from(&*config);
        api.check_background_budget()?;
        let mut issues_cursor: Cursor = self.store.note(source.id, Note::IssuesCursor).await?;
        let mut comments_cursor: Cursor = self.store.note(source.id, Note::CommentsCursor).await?;
        let mut numbers = Vec::new();
        if !comments_cursor.is_under_way() {
            if !issues_cursor.is_under_way() {
                issues_cursor.synced_at = Some(Timestamp::now());
            }
            let mut issues: Vec<Issue> = issues_cursor.read_on(&api, issues_cursor.since).await?;
            issues.retain(|issue| !issue.is_pull_request());
            numbers = issues.iter().map(|issue| issue.number).collect();
            self.save_issues(source, issues, &knowledge).await?;
            self.store
                .set_note(source.id, Note::IssuesCursor, &issues_cursor)
                .await?;
            if issues_cursor.is_under_way() {
                return Ok(SyncProgress {
                    what: "issues",
                    numbers,
                    is_finished: false,
                });
            }
        }
        if let Some(comments) = comments_cursor
            .read_on(&api, comments_cursor.since)
            .await
            .optional()?
        {
            self.read_lessons(source, &comments, &config).await?;
            self.save_comments(source, comments, &knowledge.rules)
                .await?;
            // An issue that was opened during this pass is not in the history yet, so its comments were skipped.
            if !comments_cursor.is_under_way()
                && let Some(pass_began) = issues_cursor.synced_at
            {
                comments_cursor.rewind_to(pass_began);
            }
            self.store
                .set_note(source.id, Note::CommentsCursor, &comments_cursor)
                .await?;
        }
        let is_finished = !comments_cursor.is_under_way();
        if is_finished {
            self.rediagnose_if_rules_changed(source, &knowledge).await?;
        }
        Ok(SyncProgress {
            what: "issues, reading their comments",
            numbers,
            is_finished,
        })
    }

    async fn step_tracker(&self, source: &Source) -> anyhow::Result<SyncProgress> {
        let Some(tracker) = self
            .sources
            .trackers
            .iter()
            .find(|tracker| tracker.source_id() == source.id)
        else {
            return Ok(SyncProgress {
                what: "bugs",
                numbers: Vec::new(),
                is_finished: true,
            });
        };
        let knowledge = Knowledge {
            rules: self.configs.operators.rules.clone(),
            templates: Arc::default(),
        };
        let mut cursor: BugCursor = self.store.note(source.id, Note::BugsCursor).await?;
        let bugs = tracker
            .next_page(&mut cursor)
            .await?
            .into_iter()
            .filter_map(Bug::into_issue)
            .collect_vec();
        let numbers = bugs.iter().map(|bug| bug.number).collect();
        self.save_issues(source, bugs, &knowledge).await?;
        self.store
            .set_note(source.id, Note::BugsCursor, &cursor)
            .await?;
        let is_finished = !cursor.is_under_way();
        if is_finished {
            self.rediagnose_if_rules_changed(source, &knowledge).await?;
        }
        Ok(SyncProgress {
            what: "bugs",
            numbers,
            is_finished,
        })
    }

    /// Whether the history knows who has spoken on each issue.
    pub(super) async fn knows_activity(&self, source: &Source) -> sqlx::Result<bool> {
        let cursor: Cursor = self.store.note(source.id, Note::CommentsCursor).await?;
        Ok(cursor.has_finished)
    }

    async fn save_issues(
        &self,
        source: &Source,
        issues: Vec<Issue>,
        knowledge: &Knowledge,
    ) -> anyhow::Result<()> {
        let Knowledge { rules, templates } = knowledge.clone();
        let read_all = move || {
            issues
                .par_iter()
                .map(|issue| IssueRecord::read(issue, &rules, &templates))
                .collect()
        };
        let records: Vec<IssueRecord> = tokio::task::spawn_blocking(read_all).await?;
        let mut changes = records.iter().map(HistoryChange::Issue).collect_vec();
        // A bug comes with its comments.
        for record in records
            .iter()
            .filter(|record| !record.activity.error_lines.is_empty())
        {
            changes.push(HistoryChange::Thread {
                number: record.issue.number,
                activity: &record.activity,
                duplicate_of: None,
                summary: None,
            });
        }
        Ok(self.store.change_history(source.id, &changes).await?)
    }

    /// Finds the lessons whose issues have lost our label, or never could get it.
    async fn read_lessons(
        &self,
        source: &Source,
        comments: &[Comment],
        config: &Config,
    ) -> anyhow::Result<()> {
        let is_known = |comment: &Comment| {
            config
                .lessons
                .iter()
                .any(|lesson| lesson.confirmation == comment.id)
        };
        let confirmations = comments.iter().filter(|comment| {
            matches!(PostKey::of(&comment.body), Some(PostKey::Lesson(_))) && !is_known(comment)
        });
        for number in confirmations
            .filter_map(Comment::issue_number)
            .unique()
            .collect_vec()
        {
            self.configs.refresh_lessons(source, number, config).await?;
        }
        Ok(())
    }

    async fn save_comments(
        &self,
        source: &Source,
        comments: Vec<Comment>,
        rules: &Rules,
    ) -> anyhow::Result<()> {
        let mut threads = Vec::new();
        for (number, comments) in comments
            .into_iter()
            .into_group_map_by(Comment::issue_number)
        {
            let Some(number) = number else { continue };
            // The comments of pull requests are listed too, and have no issue here.
            let Some(record) = self.store.record(source.id, number).await? else {
                continue;
            };
            let thread = Thread {
                issue: record.issue,
                comments,
                robots: rules.commands.robots.clone(),
                ..Thread::default()
            };
            let mut activity = record.activity;
            history::add_activity(&mut activity, &thread);
            block_in_place(|| history::add_replies_lines(&mut activity, &thread, rules));
            threads.push((thread, activity));
        }
        let mut changes = Vec::new();
        for (thread, activity) in &threads {
            changes.push(HistoryChange::Thread {
                number: thread.issue.number,
                activity,
                duplicate_of: history::named_original(thread),
                summary: None,
            });
        }
        Ok(self.store.change_history(source.id, &changes).await?)
    }

    /// This takes no request. It also masks what the former rules did not know for a secret.
    async fn rediagnose_if_rules_changed(
        &self,
        source: &Source,
        knowledge: &Knowledge,
    ) -> anyhow::Result<()> {
        let digest = &knowledge.rules.digest;
        let is_outdated = match self
            .store
            .note::<Option<String>>(source.id, Note::IndexedWith)
            .await?
        {
            Some(former) => former != *digest,
            // A repository has this note from its first pass on, while 0.1.0 kept none for a tracker.
            None => source.is_tracker(),
        };
        if is_outdated {
            self.store.forget_outdated_scans(source.id, digest).await?;
            self.store.forget_unexplained(source.id).await?;
            let mut after = 0;
            loop {
                let rows = self
                    .store
                    .history_page(source.id, Selection::All, Columns::WithBody, after)
                    .await?;
                let Some(last) = rows.last() else { break };
                after = last.number;
                let mut issues = Vec::new();
                for row in &rows {
                    issues.extend(row.record()?.map(|record| record.issue));
                }
                self.save_issues(source, issues, knowledge).await?;
            }
        }
        Ok(self
            .store
            .set_note(source.id, Note::IndexedWith, digest)
            .await?)
    }

    /// Loads a source's index ahead of the first issue that needs it.
    pub async fn load_index(&self, source: &Source) -> sqlx::Result<()> {
        self.indexes.get(source).await?;
        Ok(())
    }

    /// Frees the indexes of sources that the store no longer has.
    pub fn forget_all_but(&self, sources: &[Source]) {
        self.indexes.forget_all_but(sources);
    }

    /// Queues a look at each issue that changed since the last catch-up, unless it has had one.
    pub async fn catch_up(&self, source: &Source) -> anyhow::Result<()> {
        let api = self.github.api(source)?;
        let mut cursor: Cursor = self.store.note(source.id, Note::CatchUpCursor).await?;
        let start = cursor.since.unwrap_or(source.first_seen) - LIST_LAG;
        loop {
            let mut jobs = Vec::new();
            for issue in cursor.read_on::<Issue>(&api, Some(start)).await? {
                let is_since_we_came =
                    issue.updated_at.as_second() >= source.first_seen.as_second();
                if is_since_we_came
                    && !issue.is_pull_request()
                    && !self.store.is_settled(source.id, &issue).await?
                {
                    jobs.push(NewJob::new(source.id, Task::Issue(issue.number)));
                }
            }
            self.store.enqueue(jobs).await?;
            self.store
                .set_note(source.id, Note::CatchUpCursor, &cursor)
                .await?;
            if !cursor.is_under_way() {
                return Ok(());
            }
        }
    }
}
