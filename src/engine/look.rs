//! One look at one issue: read it as it is now, plan, and write the difference.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use tokio::task::block_in_place;

use super::{
    attachments::{AttachedTo, AttachmentReader},
    config::{Config, Configs},
    references::ReferenceFinder,
    situation::ThreadReader,
    writer::Writer,
};
pub use super::{situation::Look, writer::Writes};
use crate::{
    diagnosis::Diagnosis,
    duplicates::related::Related,
    history::{self, IssueRecord},
    model::{Activity, PostId, Source, Thread},
    plan::{
        self,
        execution::Plan,
        situation::{Diagnosed, Examination, ReadingList, SecretsByPost, Situation, Storage},
    },
    report::{Report, post::PostKind, secrets},
    store::{HistoryChange, Note, Store},
};

pub struct Triager {
    pub(super) store: Store,
    pub(super) configs: Arc<Configs>,
    pub(super) threads: ThreadReader,
    pub(super) attachments: AttachmentReader,
    pub(super) references: ReferenceFinder,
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

/// What was found in an issue's posts and attachments, and in the history.
struct Examined<'a> {
    report: Report,
    examination: Examination<'a>,
    record: IssueRecord,
}

impl Triager {
    /// `None` for a pull request, and for our own issue about broken rules.
    pub async fn look(&self, look: Look<'_>, writes: Writes) -> anyhow::Result<Option<Looked>> {
        let source = look.source;

        // Read, unless the plan would have to wait so long that it would be made again.
        self.writer.check_turn_is_near(source, writes).await?;
        let config = self.configs.get(source).await?;
        let Some(mut situation) = self.threads.read(look, &config).await? else {
            return Ok(None);
        };
        let examined = self.examine(source, &config, &situation).await?;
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

        let related = examined
            .examination
            .diagnosed
            .map(|diagnosed| diagnosed.references.related);
        Ok(Some(Looked {
            plan,
            was_applied,
            report: examined.report,
            related: related.unwrap_or_default(),
        }))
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

    /// Works through the plan's reading list.
    async fn examine<'a>(
        &self,
        source: &Source,
        config: &'a Config,
        situation: &Situation<'_>,
    ) -> anyhow::Result<Examined<'a>> {
        let thread = &situation.thread;
        let to_read = block_in_place(|| plan::reading_list(situation));
        // Long work on text moves the runtime's other tasks to another thread first.
        let own_words = block_in_place(|| thread.own_words());
        let mut report = block_in_place(|| report_of_posts(thread, &own_words, &to_read, config));
        let mut secrets = block_in_place(|| secrets_in_posts(&own_words, &to_read, config));

        let issue = AttachedTo {
            source,
            number: thread.issue.number,
            rules: &config.rules,
            secrets: &report.secret_values,
        };
        for attachment in self.attachments.read(&issue, &to_read.report_posts).await? {
            secrets
                .entry(attachment.post)
                .or_default()
                .extend(&attachment.scan.seen);
            report.attachments.push(Arc::new(attachment.scan));
        }

        if !to_read.wants_diagnosis {
            let record = IssueRecord::read(&thread.issue, &config.rules, &config.templates);
            return Ok(Examined {
                report,
                examination: Examination {
                    diagnosed: None,
                    secrets,
                },
                record,
            });
        }
        let diagnosis =
            block_in_place(|| Diagnosis::of(&report, &config.rules, &to_read.withdrawn));
        let mut record = IssueRecord::new(&thread.issue, &report, &diagnosis);
        record.summary.withdrawn = to_read.withdrawn;
        let mut references = self.references.find(source, &record, &diagnosis).await?;
        if situation.storage == Storage::Cache {
            let is_shown = |other: &Related| other.suggested || to_read.shows_weak_matches;
            self.references
                .drop_gone(source, &mut references.related, is_shown)
                .await?;
        }
        let diagnosed = Some(Diagnosed {
            diagnosis,
            references,
        });
        Ok(Examined {
            report,
            examination: Examination { diagnosed, secrets },
            record,
        })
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
            activity: &activity_of(thread),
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
            activity: &activity_of(thread),
            duplicate_of: Some(original),
            summary: None,
        };
        self.store
            .change_history(source.id, &[HistoryChange::Issue(&record), from_thread])
            .await
    }
}

/// The title, the body and the reporter's comments.
fn report_of_posts(
    thread: &Thread,
    own_words: &HashMap<PostId, String>,
    to_read: &ReadingList,
    config: &Config,
) -> Report {
    let mut report = Report::of(&thread.issue, &config.rules, &config.templates);
    for post in &to_read.report_posts {
        if let PostId::Comment(id) = post.id
            && thread.is_reporter(post.author)
        {
            report.add_post(
                PostKind::Comment(id),
                &own_words[&post.id],
                &config.rules,
                &config.templates,
            );
        }
    }
    report
}

fn secrets_in_posts(
    own_words: &HashMap<PostId, String>,
    to_read: &ReadingList,
    config: &Config,
) -> SecretsByPost {
    let mut found = SecretsByPost::new();
    for post in &to_read.posts_to_check {
        found.insert(
            post.id,
            secrets::redact(&own_words[&post.id], &config.rules).probes,
        );
    }
    found
}

fn activity_of(thread: &Thread) -> Activity {
    let mut activity = Activity::default();
    history::add_activity(&mut activity, thread);
    activity
}
