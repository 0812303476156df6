//! Finds the issues that were deleted or transferred without our hearing of it. No list of changes shows those.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::sync::Syncer;
use crate::{
    github::{self, Api},
    model::{Issue, Source},
    store::{Columns, HistoryChange, Note, Selection},
};

/// The most requests for pages in one call, and the most for single issues.
const MOST_PAGES: usize = 20;
const MOST_CHECKS: usize = 50;

/// A walk through the list of all issues, which may take several calls.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Walk {
    next: Option<String>,
    listed: BTreeSet<i64>,
}

impl Walk {
    /// Says whether it has reached the end.
    async fn read_on(&mut self, api: &Api) -> github::Result<bool> {
        for _ in 0..MOST_PAGES {
            api.check_background_budget()?;
            // After a failure the walk starts again, since a stored link may have expired.
            let path = self.next.take().unwrap_or_else(|| api.all_issues_path());
            let page = api.page::<Issue>(&path).await?;
            self.listed
                .extend(page.items.iter().map(|issue| issue.number));
            self.next = page.next;
            if self.next.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Syncer {
    /// Walks on, and at the end of the list erases the stored issues that were not in it.
    pub async fn erase_gone(&self, source: &Source) -> anyhow::Result<()> {
        let api = self.github.api(source)?;
        let mut walk: Walk = self.store.note(source.id, Note::ListWalk).await?;
        let read = walk.read_on(&api).await;
        self.store
            .set_note(source.id, Note::ListWalk, &walk)
            .await?;
        if !read? {
            return Ok(());
        }
        self.store
            .set_note(source.id, Note::ListWalk, &Walk::default())
            .await?;
        let mut unlisted = self
            .store
            .pick_history(source.id, Selection::All, Columns::Brief, |row, _| {
                Some(row.number)
            })
            .await?;
        unlisted.retain(|number| !walk.listed.contains(number));
        // Pages shift while they are read, so only a read of the issue itself can tell.
        for number in unlisted.into_iter().take(MOST_CHECKS) {
            if api.issue_if_there(number).await?.is_none() {
                self.store
                    .change_history(source.id, &[HistoryChange::Gone(number)])
                    .await?;
            }
        }
        Ok(())
    }
}
