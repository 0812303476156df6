//! A good colleague's manners: when to comment, when to ask, and when to say nothing.

use itertools::Itertools;

use super::{
    Planner,
    action::Action,
    commands::parse,
    comment::{self, Ask, References},
    marker::{self, DIAGNOSIS, Marker},
    remember,
};
use crate::{
    diagnosis::Diagnosis,
    rules::schema::Role,
    text::{self, has_name},
    thread::Comment,
};

/// Withdrawn in place of a signature, when the comment had only links to similar issues.
pub(super) const LIKENESS: &str = "(likeness)";
/// How often one thread is told of a new cause.
const MOST_NOTICES: usize = 3;

impl<'a> Planner<'a> {
    /// Whether the repository's rules leave this issue alone.
    pub(super) fn is_skipped(&self) -> bool {
        let triage = &self.rules.triage;
        let title = self.issue.title.to_lowercase();
        let is_named = triage
            .skip_labels
            .iter()
            .any(|label| self.issue.has_label(label))
            || has_name(&triage.skip_authors, &self.issue.user.login)
            || triage
                .skip_titles
                .iter()
                .any(|part| title.contains(&part.to_lowercase()));
        is_named && self.record().requested_after.is_none()
    }

    pub fn wants_diagnosis(&self) -> bool {
        let memory = &self.plan.memory;
        let is_routine = self.issue.is_open() && !self.issue.locked && !self.is_skipped();
        memory.enrolled && (self.revised || (!memory.record.off && (is_routine || self.requested)))
    }

    /// The comments that are part of the report, with whether their text is, or only their attachments.
    pub fn comments_to_read(&self) -> impl Iterator<Item = (&'a Comment, bool)> + use<'a> {
        let (thread, requested_after) = (self.thread, self.record().requested_after);
        let replies = thread
            .replies(&self.rules.commands.robots)
            .map(|reply| (reply, thread.is_reporter(&reply.user)));
        replies.filter(move |(reply, is_reporters)| {
            *is_reporters || requested_after.is_some_and(|last| reply.id <= last)
        })
    }

    pub fn diagnose(&mut self, diagnosis: &Diagnosis, references: &References) {
        let (thread, record) = (self.thread, self.record());
        let existing = thread.our_post(DIAGNOSIS);
        let author = &thread.issue.user;
        let labels_suffice = (author.is_bot(&self.rules.commands.robots)
            || thread.is_maintainer(author))
            && record.requested_after.is_none();
        let was_deleted =
            existing.is_none() && self.plan.memory.said.contains(DIAGNOSIS) && !self.requested;
        let speaks = self.may_comment() && !labels_suffice && !was_deleted;
        let shows_likeness = !has_name(&record.withdrawn, LIKENESS);

        // Once it is off, a withdrawal only takes things away.
        let is_off = record.off;

        let asks = if speaks && !is_off {
            self.asks(diagnosis)
        } else {
            Vec::new()
        };
        self.review_ownership();
        let mut wanted = self.labels_for(diagnosis);
        if self.is_waiting(&asks) {
            wanted.extend(self.current_name(&self.rules.triage.needs_information));
        }
        if is_off {
            wanted.retain(|label| self.issue.has_label(label));
        }
        self.settle_labels(&wanted);
        self.plan.labels = wanted;

        let requested = self.record().requested_after.is_some();
        let related = references
            .related
            .iter()
            .filter(|other| shows_likeness && (other.suggested || requested))
            .collect_vec();
        let text = comment::diagnosis(
            diagnosis,
            &related,
            &references.bugs,
            &asks,
            self.issue.html_url.as_deref(),
        )
        .filter(|_| speaks && !is_off);
        self.answer_requests(diagnosis, existing, text.is_some());
        let cause = diagnosis
            .cause()
            .map(|finding| &finding.signature.spec)
            .filter(|_| text.is_some());
        let is_news = cause.is_some_and(|cause| !has_name(&self.record().told, &cause.id));
        // A new comment or an answer to a request notifies by itself. An edit does not.
        let notifies = existing.is_none() || self.requested;
        if let Some(cause) = cause.filter(|_| notifies) {
            remember(&mut self.plan.memory.record.told, cause.id.clone());
        }
        let lead = diagnosis
            .lead()
            .map(|finding| finding.signature.spec.id.clone());
        let emptied = || {
            existing
                .filter(|_| speaks)
                .map(|_| comment::emptied(!self.record().withdrawn.is_empty()).into())
        };
        if let Some(text) = text.or_else(emptied) {
            self.write_comment(&text, lead);
        }
        let notices = self
            .plan
            .memory
            .said
            .iter()
            .filter(|key| key.starts_with("cause:"))
            .count();
        if let Some(cause) = cause.filter(|_| is_news && !notifies && notices < MOST_NOTICES) {
            self.say_once(
                format!("cause:{}", cause.id),
                &comment::new_cause(&cause.title, &self.link_to(existing)),
            );
        }
    }

    /// Puts a new `off` into the comment's marker, unless the comment has been planned already.
    pub(super) fn record_silence(&mut self) {
        if self.silenced
            && self.plan.comment.is_none()
            && let Some(comment) = self.thread.our_post(DIAGNOSIS)
        {
            let lead = Marker::of(&comment.body).and_then(|marker| marker.lead);
            self.write_comment(marker::text(&comment.body), lead);
        }
    }

    /// Posts the diagnosis, or edits it if it or its marker would change.
    pub(super) fn write_comment(&mut self, text: &str, lead: Option<String>) {
        let mut after = self.plan.memory.clone();
        self.plan
            .actions
            .iter()
            .for_each(|action| after.note(action));
        let marker = Marker {
            digest: text::digest(text),
            lead,
            record: after.record,
        };
        let body = marker.above(text);
        self.plan.comment = Some(body.clone());
        match self.thread.our_post(DIAGNOSIS) {
            Some(existing)
                if Marker::of(&existing.body).is_some_and(|written| written == marker) => {}
            Some(existing) => self.plan.actions.push(Action::Edit {
                comment: existing.id,
                body,
            }),
            None => self.plan.actions.push(Action::Post {
                key: DIAGNOSIS.into(),
                body,
            }),
        }
    }

    /// What the comment asks for. It asks once, and for nothing more when a maintainer has joined.
    fn asks<'d>(&mut self, diagnosis: &'d Diagnosis) -> Vec<Ask<'d>> {
        let for_fields = diagnosis.missing().into_iter().filter_map(|field| {
            Some(Ask {
                id: &field.name,
                what: field.spec.ask_for.as_ref()?,
            })
        });
        let symptom = diagnosis
            .lead()
            .map(|finding| &finding.signature.spec)
            .filter(|spec| spec.role == Role::Symptom);
        let symptom = symptom.filter(|_| {
            diagnosis.is_failure && !diagnosis.has_attachments && self.record().withdrawn.is_empty()
        });
        let for_logs = symptom.and_then(|spec| {
            Some(Ask {
                id: &spec.id,
                what: spec.ask_for.as_ref()?,
            })
        });
        let mut asks = for_logs.into_iter().chain(for_fields).collect_vec();
        let is_first = self.record().asked.is_empty();
        if !asks.is_empty() && (self.requested || (is_first && !self.maintainer_joined())) {
            if is_first {
                self.plan.memory.record.asked_after = self.last_comment();
            }
            asks.iter()
                .for_each(|ask| remember(&mut self.plan.memory.record.asked, ask.id.into()));
        }
        asks.retain(|ask| has_name(&self.record().asked, ask.id));
        asks
    }

    fn maintainer_joined(&self) -> bool {
        let mut replies = self.thread.replies(&self.rules.commands.robots);
        let has_spoken = replies
            .any(|reply| self.thread.is_maintainer(&reply.user) && parse::has_prose(&reply.body));
        has_spoken || self.by_person(&self.rules.triage.needs_information, "labeled")
    }

    /// Any reply from the reporter ends the wait.
    fn is_waiting(&self, asks: &[Ask]) -> bool {
        let mut replies = self
            .thread
            .replies(&[])
            .filter(|reply| self.thread.is_reporter(&reply.user));
        let replied = replies.any(|reply| reply.id > self.record().asked_after);
        let may_start =
            !self.maintainer_joined() || self.issue.has_label(&self.rules.triage.needs_information);
        !asks.is_empty() && !replied && may_start && self.issue.is_open()
    }

    /// A request is answered by a diagnosis that was posted after it, or else by one line.
    fn answer_requests(
        &mut self,
        diagnosis: &Diagnosis,
        existing: Option<&Comment>,
        has_text: bool,
    ) {
        let link = self.link_to(existing);
        for (answer, _) in self
            .waiting
            .iter_mut()
            .filter(|(_, is_request)| *is_request)
        {
            if !has_text {
                answer.notes.push(comment::nothing_found(diagnosis));
            } else if existing.is_some_and(|existing| existing.id < answer.comment) {
                answer.notes.push(comment::looked_again(diagnosis, &link));
            }
        }
    }

    fn link_to(&self, comment: Option<&Comment>) -> String {
        let page = self.issue.html_url.as_deref().unwrap_or_default();
        comment.map_or_else(
            || page.into(),
            |comment| format!("{page}#issuecomment-{}", comment.id),
        )
    }
}
