//! What a new reply from the reporter does: it ends the wait for information, and undoes the sweep's closing.

use super::{Planner, commands::parse};
use crate::{text::has_name, thread::Comment};

impl Planner<'_> {
    pub fn follow_reporters_reply(&mut self) {
        let thread = self.thread;
        let mut replies = thread.replies(&self.rules.commands.robots);
        let Some(reply) = replies.rfind(|reply| thread.is_reporter(&reply.user)) else {
            return;
        };
        if reply.id <= self.plan.memory.last_reply || !self.is_recent(reply) {
            return;
        }
        if !self.record().off && !self.is_skipped() {
            self.end_wait(reply);
            self.undo_closing(reply);
        }
        self.plan.handled_reply = Some(reply.id);
    }

    /// Takes the needs-information label off, whoever set it before the reply.
    fn end_wait(&mut self, reply: &Comment) {
        let Some(label) = self.current_name(&self.rules.triage.needs_information) else {
            return;
        };
        let was_set_before = self.thread.issue.has_label(&label)
            && self
                .thread
                .label_event(&label)
                .is_none_or(|event| event.created_at <= reply.created_at);
        let is_asking = parse::has(&reply.body, "triage", &["needs-information"]);
        if was_set_before && !is_asking && !has_name(&self.plan.labels, &label) {
            self.remove_label(&label);
        }
    }

    /// Reopens an issue that the sweep closed, unless a maintainer has had a say since.
    fn undo_closing(&mut self, reply: &Comment) {
        let thread = self.thread;
        let Some(notice) = self.closing_notice() else {
            return;
        };
        let mut replies_since = thread
            .replies(&self.rules.commands.robots)
            .filter(|other| other.id > notice.id);
        let is_overruled = replies_since
            .any(|other| thread.is_maintainer(&other.user) && !thread.is_reporter(&other.user));
        let answers_notice = reply.id > notice.id && parse::has_prose(&reply.body);
        if self.rules.sweep.revive && answers_notice && !is_overruled && !thread.issue.is_open() {
            self.reopen();
        }
    }
}
