//! What a comment can point to: earlier issues, similar bugs, and the present state of linked bugs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::timeout;

use super::{indexes::Indexes, sources::Sources};
use crate::{
    diagnosis::Diagnosis,
    duplicates::{
        entry::Entry,
        model::Model,
        query::{Query, Relation},
        related::{self, MOST_SUGGESTED, Related},
    },
    history::IssueRecord,
    model::{Closing, Source},
    plan::situation::References,
    report::secrets,
    rules::Rules,
    store::{HistoryChange, Store},
    text::has_name,
    trackers::Tracker,
};

/// The most that all trackers together may delay a comment.
const TRACKER_PATIENCE: Duration = Duration::from_secs(5);
/// How often a search is made again because an issue that it found turned out to be a duplicate.
const MOST_SEARCHES: usize = 4;

pub struct ReferenceFinder {
    pub(super) store: Store,
    pub(super) sources: Arc<Sources>,
    pub(super) indexes: Arc<Indexes>,
    pub(super) model: Model,
}

enum BugLookup {
    Public {
        title: String,
        state: String,
    },
    /// Or it does not exist; a tracker does not tell the two apart.
    Restricted,
    TrackerUnavailable,
}

impl ReferenceFinder {
    pub async fn find(
        &self,
        source: &Source,
        record: &IssueRecord,
        diagnosis: &Diagnosis<'_>,
    ) -> anyhow::Result<References> {
        let now = Timestamp::now().max(record.issue.created_at);
        let query = record.query(diagnosis, &self.model, now.as_second());
        let mut issues = self.own_issues(source, &query).await?;
        issues.extend(self.issues_next_door(source, &query).await?);
        let (bugs, bug_states) = tokio::join!(
            self.similar_bugs(source, &query, diagnosis),
            self.states_of_linked_bugs(diagnosis)
        );
        Ok(References {
            related: related::merged(issues, bugs?),
            bug_states,
        })
    }

    /// Searches everything that has been synced, for a report that belongs to no repository.
    pub async fn find_anywhere(
        &self,
        record: &IssueRecord,
        diagnosis: &Diagnosis<'_>,
    ) -> anyhow::Result<Vec<Related>> {
        let query = record.query(diagnosis, &self.model, Timestamp::now().as_second());
        let mut issues = Vec::new();
        for source in self.store.repositories().await? {
            let found = query.search(
                &mut self.indexes.get(&source).await?.history,
                Relation::Foreign,
                |_| true,
            );
            issues.extend(
                found
                    .into_iter()
                    .map(|issue| issue.in_repository(&source.name)),
            );
        }
        let bugs = self
            .bugs_in(
                self.sources.trackers.iter().collect(),
                &query,
                diagnosis.rules,
            )
            .await?;
        Ok(related::merged(issues, bugs))
    }

    async fn own_issues(&self, source: &Source, query: &Query<'_>) -> anyhow::Result<Vec<Related>> {
        let mut found = Vec::new();
        for _ in 0..MOST_SEARCHES {
            let is_earlier = |other: &_| Entry::is_before(other, &query.entry);
            found = query.search(
                &mut self.indexes.get(source).await?.history,
                Relation::Own,
                is_earlier,
            );
            let mut has_learnt = false;
            for issue in found.iter().filter(|issue| issue.suggested) {
                if issue
                    .ending
                    .as_ref()
                    .is_some_and(|ending| !ending.was_looked_up)
                {
                    has_learnt |= self.look_up_closing(source, issue.number).await?;
                }
            }
            if !has_learnt {
                break;
            }
        }
        Ok(found)
    }

    /// Asks GitHub what closed an issue, once for each closing, and says whether it answered.
    async fn look_up_closing(&self, source: &Source, number: i64) -> anyhow::Result<bool> {
        let Some(closing) = self.sources.github.closing(source, number).await else {
            return Ok(false);
        };
        let Some(mut record) = self.store.record(source.id, number).await? else {
            return Ok(false);
        };
        let duplicate_of = closing.duplicate_of;
        record.activity.closing = Some(Closing {
            closed_at: record.closed_at(),
            ..closing
        });
        let change = HistoryChange::Thread {
            number,
            activity: &record.activity,
            duplicate_of,
            summary: None,
        };
        self.store.change_history(source.id, &[change]).await?;
        Ok(true)
    }

    /// Of the repository's own issues that a comment would link, drops and erases those that are gone.
    pub async fn drop_gone(
        &self,
        source: &Source,
        related: &mut Vec<Related>,
        is_shown: impl Fn(&Related) -> bool,
    ) -> anyhow::Result<()> {
        let api = self.sources.github.api(source)?;
        let mut confirmed = 0;
        for other in std::mem::take(related) {
            let is_own = other.name == format!("#{}", other.number);
            if is_own && is_shown(&other) && confirmed < MOST_SUGGESTED {
                if api.issue_if_there(other.number).await?.is_none() {
                    self.store
                        .change_history(source.id, &[HistoryChange::Gone(other.number)])
                        .await?;
                    continue;
                }
                confirmed += 1;
            }
            related.push(other);
        }
        Ok(())
    }

    /// Searches the other repositories that the rules name, if they are public and have the same owner.
    async fn issues_next_door(
        &self,
        source: &Source,
        query: &Query<'_>,
    ) -> anyhow::Result<Vec<Related>> {
        let names = &query.settings.repositories;
        let mut issues = Vec::new();
        if names.is_empty() {
            return Ok(issues);
        }
        for other in self.store.repositories().await? {
            let is_named = other.id != source.id && has_name(names, &other.name);
            if !is_named || !other.owner().eq_ignore_ascii_case(source.owner()) || other.is_private
            {
                continue;
            }
            let found = query.search(
                &mut self.indexes.get(&other).await?.history,
                Relation::Foreign,
                |entry| entry.created < query.entry.created,
            );
            // A delivery that says it went private may have been lost, so GitHub is asked.
            if !found.is_empty()
                && self
                    .sources
                    .refresh(&other)
                    .await
                    .is_ok_and(|other| !other.is_private)
            {
                issues.extend(
                    found
                        .into_iter()
                        .map(|issue| issue.in_repository(&other.name)),
                );
            }
        }
        Ok(issues)
    }

    async fn similar_bugs(
        &self,
        source: &Source,
        query: &Query<'_>,
        diagnosis: &Diagnosis<'_>,
    ) -> anyhow::Result<Vec<Related>> {
        // One that is for any repository holds the pack's bugs, as far as we know.
        let is_searched = |tracker: &&Tracker| {
            tracker.is_tied_to(source) || (tracker.is_for_all() && diagnosis.on_subject)
        };
        let trackers = self.sources.trackers.iter().filter(is_searched).collect();
        self.bugs_in(trackers, query, diagnosis.rules).await
    }

    async fn bugs_in(
        &self,
        trackers: Vec<&Tracker>,
        query: &Query<'_>,
        rules: &Rules,
    ) -> anyhow::Result<Vec<Related>> {
        let mut confirmations = Vec::new();
        for tracker in trackers {
            let Some(synced) = self.store.source(tracker.source_id()).await? else {
                continue;
            };
            let found = query.search(
                &mut self.indexes.get(&synced).await?.history,
                Relation::Foreign,
                |_| true,
            );
            for bug in found
                .into_iter()
                .take(MOST_SUGGESTED)
                .filter(|bug| bug.suggested)
            {
                confirmations.push(self.confirm(tracker, bug, rules));
            }
        }
        Ok(join_all(confirmations)
            .await
            .into_iter()
            .flatten()
            .collect())
    }

    /// A synced bug as it is now. It may have been restricted since, so only a fresh answer supplies its title.
    async fn confirm(&self, tracker: &Tracker, found: Related, rules: &Rules) -> Option<Related> {
        let key = tracker.key_of(found.number);
        let link = Related {
            name: tracker.name_of(&key),
            url: Some(tracker.url_of(&key)),
            state: None,
            ending: None,
            ..found
        };
        match look_up_bug(tracker, &key).await {
            BugLookup::Public { title, state } => Some(Related {
                title: secrets::scrubbed(&title, rules),
                state: Some(state),
                ..link
            }),
            BugLookup::TrackerUnavailable => Some(Related {
                title: String::new(),
                ..link
            }),
            BugLookup::Restricted => {
                // If this fails, the next issue that is like the bug tries again.
                self.store
                    .change_history(tracker.source_id(), &[HistoryChange::Gone(link.number)])
                    .await
                    .ok();
                None
            }
        }
    }

    async fn states_of_linked_bugs(&self, diagnosis: &Diagnosis<'_>) -> HashMap<String, String> {
        let Some(lead) = diagnosis.lead() else {
            return HashMap::new();
        };
        let mut urls = Vec::new();
        let mut lookups = Vec::new();
        for link in &lead.links {
            for tracker in &self.sources.trackers {
                if let Some(key) = tracker.key_in(link.url) {
                    urls.push(link.url);
                    lookups.push(async move { look_up_bug(tracker, &key).await });
                    break;
                }
            }
        }
        let mut states = HashMap::new();
        for (url, lookup) in urls.into_iter().zip(join_all(lookups).await) {
            if let BugLookup::Public { state, .. } = lookup {
                states.insert(url.into(), state);
            }
        }
        states
    }
}

async fn look_up_bug(tracker: &Tracker, key: &str) -> BugLookup {
    let lookup = async {
        let Some(bug) = tracker.look_up(key).await? else {
            return Ok(BugLookup::Restricted);
        };
        anyhow::Ok(BugLookup::Public {
            title: bug.title.clone(),
            state: tracker.describe(bug).await,
        })
    };
    let error = match timeout(TRACKER_PATIENCE, lookup).await {
        Ok(Ok(lookup)) => return lookup,
        Ok(Err(error)) => error,
        Err(elapsed) => elapsed.into(),
    };
    tracing::warn!(tracker = tracker.name(), "cannot look up {key}: {error}");
    BugLookup::TrackerUnavailable
}
