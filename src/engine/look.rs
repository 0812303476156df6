//! One look at one issue: read it as it is now, plan, and write the difference.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::task::block_in_place;

use super::{
    attachments::AttachmentReader,
    config::{Config, Configs},
    examine::Examined,
    references::ReferenceFinder,
    situation::ThreadReader,
    writer::Writer,
};
pub use super::{situation::Look, writer::Writes};
use crate::{
    duplicates::related::Related,
    history::{self, IssueRecord},
    lessons::{self, Lesson},
    model::{Activity, Source, Thread},
    plan::{
        self,
        execution::Plan,
        situation::{Examination, Situation, Storage},
    },
    report::Report,
    store::{HistoryChange, Note, Store},
};

const MOST_ATTEMPTS: usize = 5;

pub struct Triager {
    pub(super) store: Store,
    pub(super) configs: Arc<Configs>,
    pub(super) threads: ThreadReader,
    pub(super) attachments: AttachmentReader,
    pub references: ReferenceFinder,
    pub(super) writer: Writer,
}

pub struct Looked {
    pub plan: Plan,
    /// The plan was carried out: it was meant to be, and neither a dry run nor shadow mode held it back.
    pub was_applied: bool,
    /// Without a diagnosis, it has only what was searched for secrets.
    pub report: Report,
    pub related: Vec<Related>,
}

enum Attempt {
    Done(Box<Looked>),
    NotAnIssue,
    /// The rules that it was read with are out of date.
    LessonChanged,
}

impl Triager {
    /// `None` for a pull request, and for our own issue about broken rules.
    pub async fn look(&self, look: Look<'_>, writes: Writes) -> anyhow::Result<Option<Looked>> {
        for _ in 0..MOST_ATTEMPTS {
            match self.attempt(look, writes).await? {
                Attempt::Done(looked) => return Ok(Some(*looked)),
                Attempt::NotAnIssue => return Ok(None),
                Attempt::LessonChanged => {}
            }
        }
        anyhow::bail!("the taught answers keep changing")
    }

    async fn attempt(&self, look: Look<'_>, writes: Writes) -> anyhow::Result<Attempt> {
        let source = look.source;

        // Read, unless the plan would have to wait so long that it would be made again.
        self.writer.check_turn_is_near(source, writes).await?;
        let config = self.configs.get(source).await?;
        let Some(mut situation) = self.threads.read(look, &config).await? else {
            return Ok(Attempt::NotAnIssue);
        };
        situation.proposals = self.propose_lessons(source, &config, &situation).await?;
        let examined = self.examine(source, &config, &situation).await?;
        // No answer is repeated that has since been edited, forgotten or deleted.
        if let Some(lesson) = repeated_lesson(&examined.examination, &config)
            && self
                .configs
                .refresh_lessons(source, lesson.issue, &config)
                .await?
        {
            return Ok(Attempt::LessonChanged);
        }
        if look.storage == Storage::Cache {
            self.threads
                .recall_deleted_posts(source, &mut situation, &examined.examination)
                .await?;
        }
        self.save_to_history(source, &situation.thread, &examined)
            .await?;

        // Plan.
        let plan = block_in_place(|| plan::plan(&situation, &examined.examination));

        // Apply.
        let was_applied = self
            .writer
            .apply(source, &config, &situation, &plan, writes)
            .await?;
        if was_applied && let Some(original) = plan.duplicate_of {
            self.save_as_duplicate(source, &situation.thread, examined.record, original)
                .await?;
        }

        if was_applied && has_lessons(&situation) {
            self.configs
                .refresh_lessons(source, look.number, &config)
                .await?;
        }

        let related = examined
            .examination
            .diagnosed
            .map(|diagnosed| diagnosed.references.related);
        Ok(Attempt::Done(Box::new(Looked {
            plan,
            was_applied,
            report: examined.report,
            related: related.unwrap_or_default(),
        })))
    }

    /// Whether a dry run or shadow mode keeps plans from being carried out.
    pub async fn only_logs(&self, source: &Source) -> anyhow::Result<bool> {
        Ok(self.writer.only_logs(&*self.configs.get(source).await?))
    }

    /// Opens an issue about a repository's rules, if they have newly broken.
    pub async fn report_broken_rules(&self, source: &Source) -> anyhow::Result<()> {
        let mut config = self.configs.get_for_timer(source).await?;
        let was_reported: bool = self.store.note(source.id, Note::ProblemsReported).await?;
        // Nothing is written on the word of a configuration that may be a day old.
        if config.trouble.is_some() != was_reported {
            config = self.configs.get(source).await?;
        }
        self.writer.report_broken_rules(source, &config).await
    }

    async fn save_to_history(
        &self,
        source: &Source,
        thread: &Thread,
        examined: &Examined<'_>,
    ) -> sqlx::Result<()> {
        let record = &examined.record;
        let is_diagnosed = examined.examination.diagnosed.is_some();
        let from_thread = HistoryChange::Thread {
            number: thread.issue.number,
            activity: &self.activity_of(source, thread, record).await?,
            duplicate_of: history::named_original(thread),
            summary: if is_diagnosed {
                Some(&record.summary)
            } else {
                None
            },
        };
        self.store
            .change_history(source.id, &[HistoryChange::Issue(record), from_thread])
            .await
    }

    /// What the thread tells now, with what was learnt of it by other means.
    async fn activity_of(
        &self,
        source: &Source,
        thread: &Thread,
        record: &IssueRecord,
    ) -> sqlx::Result<Activity> {
        let stored = self
            .store
            .record(source.id, thread.issue.number)
            .await?
            .unwrap_or_default();
        let mut activity = Activity {
            closing: stored.activity.closing,
            ..Activity::default()
        };
        history::add_activity(&mut activity, thread);
        activity.error_lines = stored.activity.error_lines;
        history::add_lines(&mut activity, &record.lines);
        Ok(activity)
    }

    /// No delivery will tell us of our own closing.
    async fn save_as_duplicate(
        &self,
        source: &Source,
        thread: &Thread,
        mut record: IssueRecord,
        original: i64,
    ) -> sqlx::Result<()> {
        if record.issue.is_open() {
            record.issue.state = "closed".into();
            record.issue.closed_at = Some(Timestamp::now());
        }
        let from_thread = HistoryChange::Thread {
            number: thread.issue.number,
            activity: &self.activity_of(source, thread, &record).await?,
            duplicate_of: Some(original),
            summary: None,
        };
        self.store
            .change_history(source.id, &[HistoryChange::Issue(&record), from_thread])
            .await
    }
}

fn repeated_lesson<'a>(examination: &Examination, config: &'a Config) -> Option<&'a Lesson> {
    let lead = examination.diagnosed.as_ref()?.diagnosis.lead()?;
    config
        .lessons
        .iter()
        .find(|lesson| lesson.id() == lead.signature.spec.id)
}

/// Whether a lesson has been taught in the issue, or is about to be.
fn has_lessons(situation: &Situation) -> bool {
    let thread = &situation.thread;
    situation.proposals.values().any(Result::is_ok)
        || situation
            .lessons
            .iter()
            .any(|lesson| lesson.issue == thread.issue.number)
        || !lessons::in_thread(thread, situation.rules).is_empty()
}
