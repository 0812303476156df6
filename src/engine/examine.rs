//! Reads what a plan needs beyond the thread: the report, its attachments, its secrets and the earlier issues.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use tokio::task::block_in_place;

use super::{attachments::AttachedTo, config::Config, look::Triager};
use crate::{
    commands::table::Verb,
    diagnosis::Diagnosis,
    duplicates::related::Related,
    history::IssueRecord,
    lessons::proposal::{self, Proposal},
    model::{PostId, Source, Thread, ThreadPost},
    plan::{
        self,
        situation::{Diagnosed, Examination, ReadingList, SecretsByPost, Situation, Storage},
    },
    report::{Report, post::PostKind, secrets},
};

/// What was found in an issue's posts and attachments, and in the history.
pub(super) struct Examined<'a> {
    pub report: Report,
    pub examination: Examination<'a>,
    pub record: IssueRecord,
}

impl Triager {
    /// Works through the plan's reading list.
    pub(super) async fn examine<'a>(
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

    /// Works out what each pending `/firstlook remember` of a maintainer would teach.
    pub(super) async fn propose_lessons(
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
