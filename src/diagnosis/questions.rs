//! What a failure report lacks that its maintainers would ask for.

use regex::regex;

use super::{Diagnosis, conditions::Facts, signatures::Finding};
use crate::{
    report::{
        Report, links,
        post::{Line, LineKind, Post},
    },
    rules::{
        Field, FieldKind, Rules,
        schema::{EvidenceSpec, Role},
    },
    text::time::Moment,
};

/// The id of the request for evidence of a failure that no signature recognises.
const LOGS: &str = "logs";
/// So many lines with a time or a level are a log, even if none of them is an error.
const FEWEST_LOG_LINES: usize = 3;

/// Something that the reporter is asked for.
#[derive(Clone, Copy)]
pub struct Question<'r> {
    /// The field's name, the signature's id, or `logs`.
    pub id: &'r str,
    /// A noun phrase, from the rules.
    pub wanted: &'r str,
}

/// The most that a report has to go by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Material {
    Words,
    PastedLog,
    /// An attached log or bundle, or a link to one.
    Files,
}

impl Material {
    pub fn of(report: &Report, rules: &Rules) -> Self {
        let has_link = report
            .posts
            .iter()
            .any(|post| links_to_logs(post, report, rules));
        if has_link || report.attachments.iter().any(|scan| scan.has_text) {
            Self::Files
        } else if report.posts.iter().any(has_pasted_log) {
            Self::PastedLog
        } else {
            Self::Words
        }
    }
}

fn links_to_logs(post: &Post, report: &Report, rules: &Rules) -> bool {
    let cues = &rules.wording.log_links;
    for line in post.visible_lines() {
        if !line.text.contains("://") {
            continue;
        }
        // An attachment that we tried to read speaks for itself.
        if !links::attachments(&line.text).is_empty() {
            if report.attachments.is_empty() {
                return true;
            }
        } else if may_lead_to_logs(line) && (cues.any_in(&line.text) || cues.any_in(&line.section))
        {
            return true;
        }
    }
    false
}

/// Whether a line has a link of the reporter's own, rather than one that a program printed or a manual's.
fn may_lead_to_logs(line: &Line) -> bool {
    let is_link_alone = regex!(r"^\s*https?://\S+$").is_match(&line.text);
    let mut links = regex!(r"https?://\S+").find_iter(&line.text);
    let is_manual = |link: &str| {
        regex!(r"//docs\.|/docs?/|/documentation/").is_match(link) && !link.contains("google.com")
    };
    (line.kind == LineKind::Prose || is_link_alone) && links.any(|link| !is_manual(link.as_str()))
}

fn has_pasted_log(post: &Post) -> bool {
    let has_level =
        regex!(r"^[ \t\[]*(?:level=|DEBU|INFO|WARN|ERRO|FATA|TASK \[|[0-9]{2}:[0-9]{2}:[0-9]{2})");
    let is_logged =
        |text: &str| Moment::of(text.trim().as_bytes()).is_some() || has_level.is_match(text);
    let log_lines = post.lines.iter().filter(|line| is_logged(&line.text));
    let is_pasted = |number| {
        let mut lines = post.lines.iter();
        lines.any(|line| line.number == number && line.kind == LineKind::Code)
    };
    post.clear_errors().any(|error| is_pasted(error.line)) || log_lines.count() >= FEWEST_LOG_LINES
}

/// The request whose words are in the title, or else in the text, or else the first that needs no words.
pub(super) fn fitting_request<'r>(
    report: &Report,
    rules: &'r Rules,
    facts: Facts,
) -> Option<&'r EvidenceSpec> {
    let mut possible = Vec::new();
    for request in &rules.evidence {
        if facts.meet(&request.needs) {
            possible.push(request);
            if request.words.is_none() {
                break;
            }
        }
    }
    for post in &report.posts {
        for &request in &possible {
            if let Some(words) = &request.words
                && post.visible_lines().any(|line| words.any_in(&line.text))
            {
                return Some(request);
            }
        }
    }
    possible.into_iter().find(|request| request.words.is_none())
}

impl<'r> Diagnosis<'r> {
    /// The logs that would tell the cause, then the required fields that the report lacks.
    pub fn questions(&self) -> Vec<Question<'r>> {
        let mut questions = Vec::new();
        if self.is_failure {
            questions.extend(self.symptoms_request());
            questions.extend(self.request_for_evidence());
            questions.extend(self.field_questions());
        }
        questions
    }

    /// The ids of the same, without what a symptom asks for.
    pub fn missing(&self) -> Vec<&'r str> {
        let ids = self.questions().into_iter().map(|question| question.id);
        ids.filter(|id| self.rules.signature(id).is_none())
            .collect()
    }

    fn symptoms_request(&self) -> Option<Question<'r>> {
        let spec = &self.lead()?.signature.spec;
        if spec.role != Role::Symptom || self.material == Material::Files || self.was_called_wrong {
            return None;
        }
        Some(Question {
            id: &spec.id,
            wanted: self.choose(&spec.ask_for)?,
        })
    }

    fn request_for_evidence(&self) -> Option<Question<'r>> {
        let may_ask = self.on_subject || !self.rules.evidence_from_pack;
        if !may_ask
            || self.lead().is_some()
            || self.material != Material::Words
            || self.was_called_wrong
        {
            return None;
        }
        Some(Question {
            id: LOGS,
            wanted: &self.fitting_request?.ask_for,
        })
    }

    fn field_questions(&self) -> Vec<Question<'r>> {
        let mut questions = Vec::new();
        for field in self.postable_fields() {
            let is_lacking = self
                .lacking
                .iter()
                .any(|lacking| lacking.name == field.name);
            let is_needless = self
                .cause()
                .is_some_and(|cause| self.is_clear_without(cause, field));
            if is_lacking
                && !is_needless
                && let Some(wanted) = self.choose(&field.spec.ask_for)
            {
                questions.push(Question {
                    id: &field.name,
                    wanted,
                });
            }
        }
        questions
    }

    /// Whether the reporter can act on a cause without first telling this version.
    fn is_clear_without(&self, cause: &Finding<'r>, field: &Field) -> bool {
        let spec = &cause.signature.spec;
        matches!(field.kind, FieldKind::Version(_))
            && self.choose(&spec.advice).is_some()
            && !spec.depends_on.contains(&field.name)
    }
}
