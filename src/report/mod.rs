//! What a reporter gave us: posts split into sections and lines, and scans of their logs.

pub mod archive;
mod blocks;
pub mod heading;
pub mod links;
pub mod post;
pub mod scan;
pub mod secrets;
pub mod template;

use std::sync::Arc;

use self::{post::Post, scan::Scan, template::Templates};
use crate::{rules::Rules, thread::Issue};

pub const TITLE: &str = "title";
pub const BODY: &str = "body";

#[derive(Default)]
pub struct Report {
    /// The title and the body, then the comments that count.
    pub posts: Vec<Post>,
    pub attachments: Vec<Arc<Scan>>,
    /// The labels that the issue bears, and its type.
    pub labels: Vec<String>,
}

impl Report {
    pub fn new(title: &str, body: &str, rules: &Rules, templates: &Templates) -> Self {
        let posts = vec![
            Post::read(TITLE, title, rules, templates),
            Post::read(BODY, body, rules, templates),
        ];
        Self {
            posts,
            ..Self::default()
        }
    }

    pub fn of(issue: &Issue, rules: &Rules, templates: &Templates) -> Self {
        let labels = issue
            .labels
            .iter()
            .chain(&issue.kind)
            .map(|label| label.name.clone())
            .collect();
        Self {
            labels,
            ..Self::new(&issue.title, &issue.body, rules, templates)
        }
    }

    /// What was pasted, then what was attached.
    pub fn scans(&self) -> impl Iterator<Item = &Scan> {
        self.posts
            .iter()
            .map(|post| &post.scan)
            .chain(self.attachments.iter().map(Arc::as_ref))
    }

    /// Whether any of these presence probes matched anywhere.
    pub fn shows(&self, probes: &[crate::rules::ProbeId]) -> bool {
        self.scans().any(|scan| scan.shows(probes))
    }
}
