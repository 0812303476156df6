//! Telling people that they have posted a secret.

use std::collections::{BTreeSet, HashMap};

use super::{Planner, action::BODY_ID, comment};
use crate::{
    report::secrets::redact,
    rules::ProbeId,
    thread::{Comment, User},
};

/// Someone who has had this many replies from us in a day gets no further warning.
const MOST_EARLIER_REPLIES: usize = 3;

/// The probes that matched in the attachments of each post.
pub type AttachedProbes = HashMap<i64, BTreeSet<ProbeId>>;

impl<'a> Planner<'a> {
    /// The comments to look for secrets in. On an issue that gets no diagnosis, those are only the new ones.
    pub fn comments_to_check(&self) -> Vec<&'a Comment> {
        if self.record().off || (self.is_skipped() && !self.wants_diagnosis()) {
            return Vec::new();
        }
        let replies = self.thread.replies(&self.rules.commands.robots);
        replies
            .filter(|reply| self.wants_diagnosis() || self.is_recent(reply))
            .collect()
    }

    pub fn warn_of_secrets(&mut self, attached: &AttachedProbes) {
        let thread = self.thread;
        if self.wants_diagnosis() && !self.record().off {
            let text = format!("{}\n\n{}", thread.issue.title, thread.issue.body);
            self.check_post(BODY_ID, &thread.issue.user, &text, attached);
        }
        for reply in self.comments_to_check() {
            self.check_post(reply.id, &reply.user, &thread.own_words(reply), attached);
        }
    }

    fn check_post(&mut self, post: i64, author: &User, text: &str, attached: &AttachedProbes) {
        if author.is_deleted() || author.is_bot(&self.rules.commands.robots) {
            return;
        }
        let mut found = redact(text, self.rules).probes;
        found.extend(attached.get(&post).into_iter().flatten());
        let mut kinds = Vec::new();
        for secret in &self.rules.secrets {
            if secret.any.iter().any(|probe| found.contains(probe)) {
                kinds.push(secret.name.as_str());
            }
        }
        if !kinds.is_empty() && self.replies_to(author) <= MOST_EARLIER_REPLIES {
            self.say_once(
                format!("secret:{post}"),
                &comment::secret_warning(&author.login, &kinds),
            );
        }
    }
}
