//! Downloads and scans the files that are attached to an issue's posts.

use std::sync::Arc;

use indexmap::IndexMap;
use tokio::sync::Semaphore;
use url::Url;

use crate::{
    github::{
        GitHub,
        attachments::{Attachments, DownloadError},
    },
    model::{PostId, Source, ThreadPost},
    report::{
        archive, links,
        scan::{Gap, Scan},
        secrets::{self, SecretValues},
    },
    rules::Rules,
    store::Store,
};

/// The newest are read.
const MOST_ATTACHMENTS: usize = 10;
/// Each scan uses several threads and may hold a zip in memory.
const SCANS_AT_ONCE: usize = 2;

pub(super) struct AttachmentReader {
    store: Store,
    github: Arc<GitHub>,
    downloads: Attachments,
    scan_permits: Semaphore,
}

/// The issue whose attachments are read.
pub(super) struct AttachedTo<'a> {
    pub source: &'a Source,
    pub number: i64,
    pub rules: &'a Arc<Rules>,
    /// The secrets in its posts, which are masked in the scans too.
    pub secrets: &'a SecretValues,
}

pub(super) struct Attachment {
    pub post: PostId,
    pub scan: Scan,
}

impl AttachmentReader {
    pub fn new(store: Store, github: Arc<GitHub>, downloads: Attachments) -> Self {
        Self {
            store,
            github,
            downloads,
            scan_permits: Semaphore::new(SCANS_AT_ONCE),
        }
    }

    pub async fn read(
        &self,
        issue: &AttachedTo<'_>,
        posts: &[ThreadPost<'_>],
    ) -> anyhow::Result<Vec<Attachment>> {
        let mut links = IndexMap::new();
        for post in posts {
            for url in links::attachments(post.text) {
                if self.downloads.is_ours(&url) {
                    links.entry(url).or_insert(post.id);
                }
            }
        }
        let newest = links.split_off(links.len().saturating_sub(MOST_ATTACHMENTS));
        let mut attachments = Vec::new();
        for (url, post) in newest {
            attachments.push(Attachment {
                post,
                scan: self.scan(issue, &url).await?,
            });
        }
        for (url, post) in links {
            let gap = Gap::new(
                &file_name(&url, issue.rules),
                "only the last ten attachments are read",
            );
            attachments.push(Attachment {
                post,
                scan: gap.into(),
            });
        }
        Ok(attachments)
    }

    /// Each attachment is downloaded once for a given set of rules.
    async fn scan(&self, issue: &AttachedTo<'_>, url: &Url) -> anyhow::Result<Scan> {
        let AttachedTo {
            source,
            number,
            rules,
            secrets,
        } = *issue;
        let stored = self
            .store
            .scan(source.id, number, url.as_str(), &rules.digest)
            .await?;
        let is_new = stored.is_none();
        let mut scan = match stored {
            Some(scan) => scan,
            None => self.download(source, url, rules.clone()).await?,
        };
        let has_changed = scan.mask(secrets);
        if (is_new || has_changed) && !scan.may_improve() {
            self.store
                .save_scan(source.id, number, url.as_str(), &rules.digest, &scan)
                .await?;
        }
        Ok(scan)
    }

    async fn download(
        &self,
        source: &Source,
        url: &Url,
        rules: Arc<Rules>,
    ) -> anyhow::Result<Scan> {
        // Our token must not open another repository's files to this one's readers.
        let own_files = format!("/{}/files/", source.name.to_lowercase());
        let mut token = None;
        if source.is_private && url.path().to_lowercase().starts_with(&own_files) {
            token = self.github.token(source.access).await?;
        }
        let name = file_name(url, &rules);

        // The permit is taken after the answer, so that a host that hangs holds up no other issue.
        let mut opened = self.downloads.open(url, token.clone()).await;
        let mut permit = self.scan_permits.try_acquire().ok();
        if opened.is_ok() && permit.is_none() {
            // The wait must not count against the download's time limit, so the download starts again.
            drop(opened);
            permit = Some(self.scan_permits.acquire().await?);
            opened = self.downloads.open(url, token).await;
        }
        match opened {
            Ok(reader) => {
                let _held_during_scan = permit;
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

fn file_name(url: &Url, rules: &Rules) -> String {
    secrets::redact(&links::file_name(url), rules).text
}
