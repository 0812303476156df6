//! The rest of a report: the reporter's later comments, and the files attached to its posts.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use url::Url;

use super::{Config, Engine};
use crate::{
    plan::{Planner, action::BODY_ID},
    report::{Report, archive, links, post::Post, scan::Scan},
    rules::ProbeId,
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
    ) -> anyhow::Result<HashMap<i64, Vec<ProbeId>>> {
        let comments = planner.comments_to_read().tail(MOST_COMMENTS).collect_vec();
        for (comment, _) in comments.iter().filter(|(_, is_reporters)| *is_reporters) {
            let text = thread.own_words(comment);
            report.posts.push(Post::read(
                &format!("comment {}", comment.id),
                &text,
                &config.rules,
                &config.templates,
            ));
        }
        let posts = [(BODY_ID, &thread.issue.body)].into_iter().chain(
            comments
                .iter()
                .map(|(comment, _)| (comment.id, &comment.body)),
        );
        let links = posts.flat_map(|(post, text)| {
            links::attachments(text)
                .into_iter()
                .map(move |url| (post, url))
        });
        let links = links
            .filter(|(_, url)| self.attachments.is_ours(url))
            .unique_by(|(_, url)| url.clone())
            .collect_vec();
        let (skipped, read) = links.split_at(links.len().saturating_sub(MOST_ATTACHMENTS));
        let mut seen = HashMap::<_, Vec<_>>::new();
        for (post, url) in read {
            let scan = self.scan(source, config, thread.issue.number, url).await?;
            seen.entry(*post).or_default().extend(&scan.seen);
            report.attachments.push(Arc::new(scan));
        }
        let unread = |(_, url): &(i64, Url)| {
            Scan::unreadable(
                &links::file_name(url),
                "only the last ten attachments are read",
            )
            .into()
        };
        report.attachments.extend(skipped.iter().map(unread));
        Ok(seen)
    }

    /// Each attachment is downloaded once for a given set of rules.
    async fn scan(
        &self,
        source: &Source,
        config: &Config,
        number: i64,
        url: &Url,
    ) -> anyhow::Result<Scan> {
        let rules = config.rules.clone();
        if let Some(scan) = self
            .store
            .scan(source.id, number, url.as_str(), &rules.digest)
            .await?
        {
            return Ok(scan);
        }
        // Our token must not open another repository's files to this one's readers.
        let is_own = ["user-attachments", &source.name].iter().any(|owner| {
            url.path()
                .to_lowercase()
                .starts_with(&format!("/{}/", owner.to_lowercase()))
        });
        let token = if source.is_private() && is_own {
            self.github.token(source.installation).await?
        } else {
            None
        };
        let name = crate::report::secrets::redact(&links::file_name(url), &rules)
            .0
            .into_owned();
        let _turn = self.scans.acquire().await?;
        let scan = match self.attachments.open(url, token).await {
            Ok(reader) => {
                tokio::task::spawn_blocking(move || archive::scan(&name, reader, &rules)).await?
            }
            Err(reason) => Scan::unreadable(&name, reason),
        };
        if !scan.may_improve() {
            self.store
                .save_scan(source.id, number, url.as_str(), &config.rules.digest, &scan)
                .await?;
        }
        Ok(scan)
    }
}
