//! What a reporter gave us: posts split into sections and lines, and scans of their logs.

pub mod archive;
mod chunks;
pub mod ending;
pub mod errors;
mod excerpt;
pub mod format;
pub mod heading;
pub mod health;
pub mod links;
pub mod log;
mod markup;
pub mod message;
pub mod objects;
pub mod post;
pub mod scan;
pub mod secrets;
pub mod template;

use std::sync::Arc;

use self::{
    post::{Post, PostKind},
    scan::Scan,
    secrets::SecretValues,
    template::Templates,
};
use crate::{
    model::Issue,
    rules::{ProbeId, Rules},
};

#[derive(Default)]
pub struct Report {
    /// The title and the body, then the comments that count.
    pub posts: Vec<Post>,
    /// The issue's number, or 0 for a file.
    pub number: i64,
    pub attachments: Vec<Arc<Scan>>,
    /// The labels that the issue bears, and its type.
    pub labels: Vec<String>,
    /// The secrets in any of the posts.
    pub secret_values: SecretValues,
}

impl Report {
    pub fn new(title: &str, body: &str, rules: &Rules, templates: &Templates) -> Self {
        let mut report = Self::default();
        report.add_post(PostKind::Title, title, rules, templates);
        report.add_post(PostKind::Body, body, rules, templates);
        report
    }

    pub fn of(issue: &Issue, rules: &Rules, templates: &Templates) -> Self {
        let mut report = Self::new(&issue.title, &issue.body, rules, templates);
        report.number = issue.number;
        for label in issue.labels.iter().chain(&issue.kind) {
            report.labels.push(label.name.clone());
        }
        report
    }

    /// A secret in one post is masked in all of the others too.
    pub fn add_post(&mut self, kind: PostKind, text: &str, rules: &Rules, templates: &Templates) {
        let post = Post::read(kind, text, rules, templates);
        self.secret_values.extend(&post.scan.secret_values);
        self.posts.push(post);
        if !self.secret_values.is_empty() {
            for post in &mut self.posts {
                post.mask(&self.secret_values);
            }
        }
    }

    pub fn title(&self) -> &Post {
        &self.posts[0]
    }

    pub fn body(&self) -> &Post {
        &self.posts[1]
    }

    /// What was pasted, then what was attached.
    pub fn scans(&self) -> impl Iterator<Item = &Scan> {
        let pasted = self.posts.iter().map(|post| &post.scan);
        pasted.chain(self.attachments.iter().map(Arc::as_ref))
    }

    /// Whether any of these presence probes matched anywhere.
    pub fn shows(&self, probes: &[ProbeId]) -> bool {
        self.scans()
            .any(|scan| probes.iter().any(|probe| scan.seen.contains(probe)))
    }
}
