//! One look at one issue: read it as it is now, plan, and write the difference.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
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
    commands::table::Verb,
    diagnosis::Diagnosis,
    duplicates::related::Related,
    history::{self, IssueRecord},
    lessons::{
        self, Lesson,
        proposal::{self, Proposal},
    },
    model::{Activity, PostId, Source, Thread, ThreadPost},
    plan::{
        self,
        execution::Plan,
        situation::{Diagnosed, Examination, ReadingList, SecretsByPost, Situation, Storage},
    },
    report::{Report, post::PostKind, secrets},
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

/// What was found in an issue's posts and attachments, and in the history.
struct Examined<'a> {
    report: Report,
    examination: Examination<'a>,
    record: IssueRecord,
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

    /// Works out what each pending `/firstlook remember` of a maintainer would teach.
    async fn propose_lessons(
        &self,
        source: &Source,
        config: &Config,
        situation: &Situation<'_>,
    ) -> anyhow::Result<HashMap<i64, Result<Proposal, String>>> {
        let thread = &situation.thread;
        let mut proposals = HashMap::new();
        for pending in &situation.pending_commands {
            if !pending.has(Verb::Remember) || !thread.is_maintainer(&pending.sender) {
                continue;
            }
            let Some(command) = thread
                .replies()
                .find(|reply| PostId::Comment(reply.id) == pending.post)
            else {
                continue;
            };
            let reporters = thread
                .replies()
                .filter(|reply| thread.is_reporter(&reply.user) && reply.id < command.id);
            let posts = std::iter::once(thread.body())
                .chain(reporters.map(ThreadPost::from))
                .collect_vec();
            let mut report =
                block_in_place(|| report_of_posts(thread, &thread.own_words(), &posts, config));
            self.add_attachments(
                source,
                config,
                &posts,
                &mut report,
                &mut SecretsByPost::new(),
            )
            .await?;
            let proposal = match proposal::draft(command, thread, &report, &config.rules) {
                Ok(taught) => {
                    self.configs
                        .lessons
                        .try_out(source, thread.issue.number, taught)
                        .await?
                }
                Err(reason) => Err(reason),
            };
            proposals.insert(command.id, proposal);
        }
        Ok(proposals)
    }

    /// Adds the posts' attachments to the report, and their secrets to those of the posts.
    async fn add_attachments(
        &self,
        source: &Source,
        config: &Config,
        posts: &[ThreadPost<'_>],
        report: &mut Report,
        secrets: &mut SecretsByPost,
    ) -> anyhow::Result<()> {
        let issue = AttachedTo {
            source,
            number: report.number,
            rules: &config.rules,
            secrets: &report.secret_values,
        };
        for attachment in self.attachments.read(&issue, posts).await? {
            secrets
                .entry(attachment.post)
                .or_default()
                .extend(&attachment.scan.seen);
            report.attachments.push(Arc::new(attachment.scan));
        }
        Ok(())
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
        let mut report =
            block_in_place(|| report_of_posts(thread, &own_words, &to_read.report_posts, config));
        let mut secrets = block_in_place(|| secrets_in_posts(&own_words, &to_read, config));

        self.add_attachments(
            source,
            config,
            &to_read.report_posts,
            &mut report,
            &mut secrets,
        )
        .await?;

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

/// The title, the body and the reporter's comments.
fn report_of_posts(
    thread: &Thread,
    own_words: &HashMap<PostId, String>,
    posts: &[ThreadPost],
    config: &Config,
) -> Report {
    let mut report = Report::of(&thread.issue, &config.rules, &config.templates);
    for post in posts {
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
