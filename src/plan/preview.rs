//! What would happen if a report were opened now: the service's own planning, on a thread of one post.

use std::sync::Arc;

use super::{
    execution::Plan,
    memory::Memory,
    plan,
    situation::{Diagnosed, Examination, Occasion, References, Situation},
};
use crate::{
    diagnosis::Diagnosis,
    duplicates::related::Related,
    model::{Issue, Thread, is_insider},
    report::{Report, scan::Scan, template::Templates},
    rules::Rules,
};

pub struct Preview<'r> {
    thread: Thread,
    pub report: Report,
    pub diagnosis: Diagnosis<'r>,
}

impl<'r> Preview<'r> {
    pub fn new(
        issue: &Issue,
        attachment: Option<Scan>,
        rules: &'r Rules,
        templates: &Templates,
    ) -> Self {
        let mut report = Report::of(issue, rules, templates);
        report.attachments.extend(attachment.map(Arc::new));
        let mut thread = Thread {
            issue: Issue {
                state: "open".into(),
                locked: false,
                ..issue.clone()
            },
            robots: rules.commands.robots.clone(),
            ..Thread::default()
        };
        if is_insider(&issue.author_association) {
            thread.maintainers.insert(issue.user.login.clone());
        }
        Self {
            thread,
            diagnosis: Diagnosis::of(&report, rules, &[]),
            report,
        }
    }

    pub fn plan(&self, related: &[Related]) -> Plan {
        let memory = Memory {
            enrolled: true,
            ..Memory::default()
        };
        let situation = Situation::new(
            Occasion::Opened,
            self.thread.clone(),
            self.diagnosis.rules,
            memory,
        );
        let references = References {
            related: related.to_vec(),
            ..References::default()
        };
        let diagnosed = Some(Diagnosed {
            diagnosis: self.diagnosis.clone(),
            references,
        });
        plan(
            &situation,
            &Examination {
                diagnosed,
                ..Examination::default()
            },
        )
    }
}
