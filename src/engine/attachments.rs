//! The rest of a report: the reporter's later comments, and the files attached to its posts.

use std::sync::Arc;

use indexmap::IndexMap;

use itertools::Itertools;
use url::Url;

use super::{Config, Engine};
use crate::{
    github::attachments::DownloadError,
    plan::{AttachedProbes, Planner, action::BODY_ID},
    report::{
        Report, archive, links,
        post::PostKind,
        scan::{Gap, Scan},
        secrets::{self, SecretValues},
    },
    store::Source,
    thread::Thread,
};

/// The newest are read.
const MOST_ATTACHMENTS: usize = 10;
const MOST_COMMENTS: usize = 50;

impl Engine {
    /// Adds comments and attachments to the report, and returns the probes seen in each post's attachments.
    pub(super) async fn complete(
        &self,
        report: &mut Report,
        source: &Source,
        config: &Config,
        thread: &Thread,
        planner: &Planner<'_>,
    ) -> anyhow::Result<AttachedProbes> {
        let mut posts = vec![(BODY_ID, thread.issue.body.as_str())];
        for (comment, is_reporters) in planner.comments_to_read().tail(MOST_COMMENTS) {
            if is_reporters {
                let text = thread.own_words(comment);
                report.add_post(
                    PostKind::Comment(comment.id),
                    &text,
                    &config.rules,
                    &config.templates,
                );
            }
            posts.push((comment.id, &comment.body));
        }
        self.attach(report, source, config, thread, &posts).await
    }

    /// On an issue that gets no diagnosis, only the reporter's new attachments are read, for their secrets.
    pub(super) async fn check_attachments(
        &self,
        source: &Source,
        config: &Config,
        thread: &Thread,
        planner: &Planner<'_>,
    ) -> anyhow::Result<AttachedProbes> {
        let mut report = Report::of(&thread.issue, &config.rules, &config.templates);
        let mut posts = Vec::new();
        for comment in planner.comments_to_check().into_iter().tail(MOST_COMMENTS) {
            if thread.is_reporter(&comment.user) {
                report.add_post(
                    PostKind::Comment(comment.id),
                    &comment.body,
                    &config.rules,
                    &config.templates,
                );
                posts.push((comment.id, comment.body.as_str()));
            }
        }
        self.attach(&mut report, source, config, thread, &posts)
            .await
    }

    async fn attach(
        &self,
        report: &mut Report,
        source: &Source,
        config: &Config,
        thread: &Thread,
        posts: &[(i64, &str)],
    ) -> anyhow::Result<AttachedProbes> {
        let mut links = IndexMap::new();
        for (post, text) in posts {
            for url in links::attachments(text) {
                if self.attachments.is_ours(&url) {
                    links.entry(url).or_insert(*post);
                }
            }
        }
        let newest = links.split_off(links.len().saturating_sub(MOST_ATTACHMENTS));
        let mut seen = AttachedProbes::new();
        for (url, post) in newest {
            let scan = self
                .scan(
                    source,
                    config,
                    thread.issue.number,
                    &url,
                    &report.secret_values,
                )
                .await?;
            seen.entry(post).or_default().extend(&scan.seen);
            report.attachments.push(Arc::new(scan));
        }
        for url in links.keys() {
            let name = secrets::redact(&links::file_name(url), &config.rules).text;
            report.attachments.push(Arc::new(
                Gap::new(&name, "only the last ten attachments are read").into(),
            ));
        }
        Ok(seen)
    }

    /// Each attachment is downloaded once for a given set of rules. `posted` are the secrets in the thread's posts.
    async fn scan(
        &self,
        source: &Source,
        config: &Config,
        number: i64,
        url: &Url,
        posted: &SecretValues,
    ) -> anyhow::Result<Scan> {
        let digest = &config.rules.digest;
        let stored = self
            .store
            .scan(source.id, number, url.as_str(), digest)
            .await?;
        let is_new = stored.is_none();
        let mut scan = match stored {
            Some(scan) => scan,
            None => self.download(source, config, url).await?,
        };
        let has_changed = scan.mask(posted);
        if (is_new || has_changed) && !scan.may_improve() {
            self.store
                .save_scan(source.id, number, url.as_str(), digest, &scan)
                .await?;
        }
        Ok(scan)
    }

    async fn download(&self, source: &Source, config: &Config, url: &Url) -> anyhow::Result<Scan> {
        // Our token must not open another repository's files to this one's readers.
        let own_files = format!("/{}/files/", source.name.to_lowercase());
        let mut token = None;
        if source.is_private() && url.path().to_lowercase().starts_with(&own_files) {
            token = self.github.token(source.installation).await?;
        }
        let rules = config.rules.clone();
        let name = secrets::redact(&links::file_name(url), &rules).text;
        let _turn = self.scans.acquire().await?;
        match self.attachments.open(url, token).await {
            Ok(reader) => {
                Ok(
                    tokio::task::spawn_blocking(move || archive::scan(&name, reader, &rules))
                        .await?,
                )
            }
            Err(DownloadError::Failed) => {
                Ok(archive::gap_for(&name, &archive::download_failed()).into())
            }
            Err(DownloadError::Refused(reason)) => Ok(Gap::new(&name, reason).into()),
        }
    }
}
