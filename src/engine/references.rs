//! What a comment can point to: earlier issues, similar bugs, and the present state of linked bugs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::timeout;

use super::{indexes::Indexes, sources::Sources};
use crate::{
    diagnosis::Diagnosis,
    duplicates::{
        model::Model,
        query::{Query, gathering_issue},
        related::{self, MOST_SUGGESTED, Related},
    },
    history::IssueRecord,
    model::Source,
    plan::situation::References,
    report::secrets,
    rules::Rules,
    store::{HistoryChange, Store},
    text::has_name,
    trackers::Tracker,
};

/// The most that all trackers together may delay a comment.
const TRACKER_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct ReferenceFinder {
    pub store: Store,
    pub sources: Arc<Sources>,
    pub indexes: Arc<Indexes>,
    pub model: Model,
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
        let own = record.index_entry();
        let mut query = Query {
            entry: own.clone(),
            terms: &record.terms,
            gathering_issue: gathering_issue(diagnosis, own.number),
            now: Timestamp::now().as_second().max(own.created),
            settings: &diagnosis.rules.duplicates,
            model: &self.model,
        };
        let mut issues = query.search(&self.indexes.get(source).await?.index, |other| {
            (other.created, other.number) < (own.created, own.number)
        });
        // That number means nothing in another repository.
        query.gathering_issue = None;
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
            let found = query.search(&self.indexes.get(&other).await?.index, |entry| {
                entry.created < query.entry.created
            });
            // A delivery that says it went private may have been lost, so GitHub is asked.
            if !found.is_empty()
                && self
                    .sources
                    .refresh(&other)
                    .await
                    .is_ok_and(|other| !other.is_private)
            {
                for mut issue in found {
                    issue.name.insert_str(0, &other.name);
                    issues.push(issue);
                }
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
        if !diagnosis.on_subject {
            return Ok(Vec::new());
        }
        let mut confirmations = Vec::new();
        for tracker in self
            .sources
            .trackers
            .iter()
            .filter(|tracker| tracker.serves(source))
        {
            let Some(synced) = self.store.source(tracker.source_id()).await? else {
                continue;
            };
            let found = query.search(&self.indexes.get(&synced).await?.index, |_| true);
            for bug in found
                .into_iter()
                .take(MOST_SUGGESTED)
                .filter(|bug| bug.suggested)
            {
                confirmations.push(self.confirm(tracker, bug, diagnosis.rules));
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
