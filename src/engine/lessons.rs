//! Keeps the store's copy of a repository's lessons in step with GitHub.

use std::sync::Arc;

use crate::{
    github::{self, GitHub},
    lessons::{self, Lesson, Taught, proposal::Proposal},
    matching::pattern::Pattern,
    model::{Issue, Source, Thread},
    rules::Rules,
    store::{Columns, IssueLessons, Selection, Store},
};

/// The newest are in force.
const MOST_LESSONS: usize = 200;

#[derive(Clone)]
pub(super) struct Lessons {
    pub store: Store,
    pub github: Arc<GitHub>,
}

impl Lessons {
    pub async fn in_force(&self, source: &Source) -> sqlx::Result<Vec<Lesson>> {
        let stored = self.store.lessons(source.id).await?;
        let newest_first = stored
            .into_iter()
            .flat_map(|issue| issue.lessons.into_iter().rev());
        Ok(newest_first.take(MOST_LESSONS).collect())
    }

    /// Reads the issues that bear our label and have changed, since the store may be new or old.
    pub async fn discover(&self, source: &Source, rules: &Rules) -> anyhow::Result<()> {
        let stored = self.store.lessons(source.id).await?;
        let labelled = self
            .github
            .api(source)?
            .issues_with_label(lessons::LABEL)
            .await?;
        for issue in labelled.into_iter().take(MOST_LESSONS) {
            let is_known = |known: &IssueLessons| {
                known.number == issue.number && known.updated_at == issue.updated_at
            };
            if !stored.iter().any(is_known) {
                self.read(source, issue, rules).await?;
            }
        }
        Ok(())
    }

    /// Reads one issue's lessons again, and says whether they have changed.
    pub async fn refresh(
        &self,
        source: &Source,
        number: i64,
        rules: &Rules,
    ) -> anyhow::Result<bool> {
        match self.github.api(source)?.issue_if_there(number).await? {
            Some(issue) => self.read(source, issue, rules).await,
            None => {
                self.save(
                    source,
                    IssueLessons {
                        number,
                        updated_at: Default::default(),
                        lessons: Vec::new(),
                    },
                )
                .await
            }
        }
    }

    async fn read(&self, source: &Source, issue: Issue, rules: &Rules) -> anyhow::Result<bool> {
        let api = self.github.api(source)?;
        // Without credentials we cannot tell our own comments.
        if self.github.is_anonymous() {
            return Ok(false);
        }
        let thread = Thread {
            comments: api.comments(issue.number).await?,
            issue,
            me: self.github.me().await?.clone(),
            ..Thread::default()
        };
        let mut standing = Vec::new();
        for lesson in lessons::in_thread(&thread, rules) {
            // Someone who has left the project can still edit their old comments.
            let may_stand = match &lesson.edited_by {
                Some(author) => match api.is_maintainer(author).await {
                    Err(github::Error::Refused { .. }) => false,
                    answer => answer?,
                },
                None => true,
            };
            if may_stand {
                standing.push(lesson);
            }
        }
        let Issue {
            number, updated_at, ..
        } = thread.issue;
        self.save(
            source,
            IssueLessons {
                number,
                updated_at,
                lessons: standing,
            },
        )
        .await
    }

    async fn save(&self, source: &Source, issue: IssueLessons) -> anyhow::Result<bool> {
        let stored = self.store.lessons(source.id).await?;
        let former = stored
            .into_iter()
            .find(|former| former.number == issue.number);
        let has_changed = former.map_or(Vec::new(), |former| former.lessons) != issue.lessons;
        self.store.save_lessons(source.id, &issue).await?;
        if has_changed {
            // Every replica then compiles the rules anew.
            let mut batch = self.store.batch().await?;
            batch.mark_revised(source.id).await?;
            batch.commit().await?;
        }
        Ok(has_changed)
    }

    /// Tries a lesson that is about to be taught in one issue on all the others.
    pub async fn try_out(
        &self,
        source: &Source,
        number: i64,
        taught: Taught,
    ) -> anyhow::Result<Result<Proposal, String>> {
        let pattern = Pattern::plain(&taught.pattern).map_err(anyhow::Error::msg)?;
        let shows_it = |issue: &Issue| {
            pattern.is_in(issue.title.as_bytes()) || pattern.is_in(issue.body.as_bytes())
        };
        let matching = self
            .store
            .pick_history(source.id, Selection::All, Columns::WithBody, |_, record| {
                let is_match = record.issue.number != number && shows_it(&record.issue);
                is_match.then_some(())
            })
            .await?;
        Ok(Proposal::new(
            taught,
            matching.len(),
            self.store.history_size(source.id).await?,
        ))
    }
}
