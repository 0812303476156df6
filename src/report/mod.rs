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

use self::{post::Post, scan::Scan, secrets::SecretValues, template::Templates};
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
    /// The secrets in any of the posts.
    pub secret_values: SecretValues,
}

impl Report {
    pub fn new(title: &str, body: &str, rules: &Rules, templates: &Templates) -> Self {
        let mut report = Self::default();
        report.add_post(TITLE, title, rules, templates);
        report.add_post(BODY, body, rules, templates);
        report
    }

    /// A secret in one post is masked in all of the others too.
    pub fn add_post(&mut self, source: &str, text: &str, rules: &Rules, templates: &Templates) {
        let post = Post::read(source, text, rules, templates);
        self.secret_values.extend(&post.scan.secret_values);
        self.posts.push(post);
        if !self.secret_values.is_empty() {
            for post in &mut self.posts {
                post.mask(&self.secret_values);
            }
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
