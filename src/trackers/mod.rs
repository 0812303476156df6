//! Bug trackers. They are always asked anonymously, so a restricted bug is one that does not exist.
//!
//! A new kind of tracker is a module with `look_up`, `page` and a check of its product, and a variant of `TrackerKind`.

mod bug;
mod bugzilla;
mod jira;
mod site;

use jiff::{SignedDuration, Timestamp};
use regex::regex;
use url::Url;

pub use self::bug::{Bug, BugCursor};
use self::site::TrackerSite;
use crate::{
    model::{Source, SourceId},
    settings::{TrackerKind, TrackerSettings},
    text::{self, has_name, quote::code},
};

/// How many duplicates in a row are followed to their original.
const MOST_HOPS: usize = 5;
const LONGEST_SHOWN_VALUE: usize = 60;
/// Jira reads a query's times in its own zone, so each pass of a sync overlaps the last by a day.
const OVERLAP: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone)]
pub struct Tracker {
    settings: TrackerSettings,
    site: TrackerSite,
}

impl Tracker {
    pub fn all(settings: &[TrackerSettings]) -> anyhow::Result<Vec<Self>> {
        let tracker = |settings: &TrackerSettings| {
            Ok(Self {
                site: TrackerSite::new(&settings.url)?,
                settings: settings.clone(),
            })
        };
        settings.iter().map(tracker).collect()
    }

    fn product(&self) -> &str {
        self.settings.product.as_deref().unwrap_or_default()
    }

    /// Whether its bugs are synced into the search.
    pub fn is_synced(&self) -> bool {
        self.settings.product.is_some()
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.site.base, self.product())
            .trim()
            .into()
    }

    pub fn source_id(&self) -> SourceId {
        SourceId::Tracker(text::stable_hash(&[self.name().as_bytes()]))
    }

    /// Whether the operator has named this repository, or its owner, for it.
    pub fn is_tied_to(&self, repository: &Source) -> bool {
        let named = &self.settings.repositories;
        self.is_synced()
            && (has_name(named, &repository.name) || has_name(named, repository.owner()))
    }

    pub fn is_for_all(&self) -> bool {
        self.is_synced() && self.settings.repositories.is_empty()
    }

    pub fn key_of(&self, number: i64) -> String {
        match self.settings.kind {
            TrackerKind::Bugzilla => number.to_string(),
            TrackerKind::Jira => format!("{}-{number}", self.product()),
        }
    }

    pub fn name_of(&self, key: &str) -> String {
        match self.settings.kind {
            TrackerKind::Bugzilla => format!("Bugzilla {key}"),
            TrackerKind::Jira => key.into(),
        }
    }

    pub fn url_of(&self, key: &str) -> String {
        match self.settings.kind {
            TrackerKind::Bugzilla => format!("{}/show_bug.cgi?id={key}", self.site.base),
            TrackerKind::Jira => format!("{}/browse/{key}", self.site.base),
        }
    }

    /// The key of the bug that a link leads to, if it leads to this tracker.
    pub fn key_in(&self, link: &str) -> Option<String> {
        let target = Url::parse(link).ok()?;
        let is_same_host = |url: &String| {
            Url::parse(url)
                .is_ok_and(|url| url.host() == target.host() && url.port() == target.port())
        };
        if !is_same_host(&self.settings.url) && !self.settings.former_urls.iter().any(is_same_host)
        {
            return None;
        }
        let shape = match self.settings.kind {
            TrackerKind::Bugzilla => regex!(r"(?:show_bug\.cgi\?id=|/)([0-9]+)(?:#.*)?$"),
            TrackerKind::Jira => regex!(r"/browse/([A-Z][A-Z0-9_]*-[0-9]+)"),
        };
        Some(shape.captures(link)?[1].into())
    }

    /// `None` for a bug that is missing or restricted.
    pub async fn look_up(&self, key: &str) -> anyhow::Result<Option<Bug>> {
        match self.settings.kind {
            TrackerKind::Bugzilla => bugzilla::look_up(&self.site, key).await,
            TrackerKind::Jira => jira::look_up(&self.site, key).await,
        }
    }

    /// The next bugs that changed, with the cursor moved past them.
    pub async fn next_page(&self, cursor: &mut BugCursor) -> anyhow::Result<Vec<Bug>> {
        let started = *cursor.started.get_or_insert_with(Timestamp::now);
        let page = match self.settings.kind {
            TrackerKind::Bugzilla => bugzilla::page(&self.site, self.product(), cursor).await?,
            TrackerKind::Jira => jira::page(&self.site, self.product(), cursor).await?,
        };
        if page.is_last {
            *cursor = BugCursor::since(started - OVERLAP);
        } else {
            cursor.offset += page.received;
            cursor.token = page.next_token;
        }
        Ok(page.bugs)
    }

    /// Whether the tracker answers, in words for `doctor`.
    pub async fn check(&self) -> anyhow::Result<String> {
        if !self.is_synced() {
            self.look_up(&self.key_of(1)).await?;
            return Ok("it answers".into());
        }
        let product = self.product();
        let exists = match self.settings.kind {
            TrackerKind::Bugzilla => bugzilla::has_product(&self.site, product).await?,
            TrackerKind::Jira => jira::has_project(&self.site, product).await?,
        };
        anyhow::ensure!(exists, "it has no public product `{product}`");
        self.next_page(&mut BugCursor::since(Timestamp::now() - OVERLAP))
            .await?;
        Ok("it answers searches".into())
    }

    /// A bug's present state in words, following duplicates to their original.
    pub async fn describe(&self, mut bug: Bug) -> String {
        let mut duplicate_of = None;
        for _ in 0..MOST_HOPS {
            let key = match &bug.duplicate_of {
                Some(key) if !bug.is_open => key,
                _ => break,
            };
            let phrase = format!("duplicate of [{}]({})", self.name_of(key), self.url_of(key));
            let Ok(Some(original)) = self.look_up(key).await else {
                return phrase;
            };
            bug = original;
            duplicate_of = Some(phrase);
        }
        match duplicate_of {
            Some(phrase) => format!("{phrase}, {}", self.state_of(&bug)),
            None => self.state_of(&bug),
        }
    }

    fn state_of(&self, bug: &Bug) -> String {
        if bug.is_open {
            "open".into()
        } else if has_name(&self.settings.fixed_resolutions, &bug.resolution) {
            bug.fixed_in.first().map_or("fixed".into(), |version| {
                format!("fixed in {}", as_text(version))
            })
        } else if bug.resolution.is_empty() {
            "closed".into()
        } else {
            format!("closed as {}", as_text(&bug.resolution))
        }
    }
}

/// What a tracker's users typed is shown as code, unless it is plainly a version.
fn as_text(value: &str) -> String {
    if regex!(r"^[0-9][0-9.]*z?$").is_match(value) {
        value.into()
    } else {
        code(&text::clip(value, LONGEST_SHOWN_VALUE))
    }
}
