//! What would happen if a report were opened now: the service's own planning, on a thread of one post.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    diagnosis::Diagnosis,
    duplicates::related::Related,
    plan::{Memory, Plan, Planner, comment::References},
    report::{Report, scan::Scan, template::Templates},
    rules::Rules,
    thread::{Issue, Thread, is_insider},
};

pub struct Rehearsal<'r> {
    thread: Thread,
    pub report: Report,
    pub diagnosis: Diagnosis<'r>,
}

impl<'r> Rehearsal<'r> {
    pub fn new(
        issue: &Issue,
        attachment: Option<Scan>,
        rules: &'r Rules,
        templates: &Templates,
    ) -> Self {
        let report = Report {
            attachments: attachment.map(Arc::new).into_iter().collect(),
            ..Report::of(issue, rules, templates)
        };
        let maintainers = is_insider(&issue.author_association)
            .then(|| issue.user.login.clone())
            .into_iter()
            .collect();
        let issue = Issue {
            state: "open".into(),
            locked: false,
            ..issue.clone()
        };
        Self {
            thread: Thread {
                issue,
                maintainers,
                ..Thread::default()
            },
            diagnosis: Diagnosis::of(&report, rules, &[]),
            report,
        }
    }

    pub fn plan(&self, related: &[Related]) -> Plan {
        let memory = Memory {
            enrolled: true,
            ..Memory::default()
        };
        let mut planner = Planner::new(
            &self.thread,
            self.diagnosis.rules,
            memory,
            None,
            Timestamp::UNIX_EPOCH,
            Timestamp::UNIX_EPOCH,
        );
        if planner.wants_diagnosis() {
            planner.diagnose(
                &self.diagnosis,
                &References {
                    related: related.to_vec(),
                    ..References::default()
                },
            );
        }
        planner.finish()
    }
}
