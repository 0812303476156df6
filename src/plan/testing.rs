//! Builds threads for the planner's table tests, with no server.

use jiff::{SignedDuration, Timestamp};

use super::{
    action::{Action, ActionResult},
    commands,
    execution::Plan,
    memory::Memory,
    plan,
    situation::{Diagnosed, Examination, Occasion, References, Situation},
};
use crate::{
    diagnosis::Diagnosis,
    model::{Comment, Event, Issue, Named, Thread, User},
    report::{Report, template::Templates},
    rules::{Rules, layers::Stack},
};

pub const CAUSE: &str = "On Linux it fails:\nERROR the feeder has jammed";
pub const SYMPTOM: &str = "On Linux it fails:\nERROR printing has stopped";
const ME: &str = "firstlook[bot]";
const RULES: &str = r#"
fields.os = { label = "os/{value}", values = { linux = {}, macos = {} } }
signatures = [
  { id = "jam", title = "The feeder jams", any = ["feeder has jammed"] },
  { id = "stop", title = "It stops", any = ["printing has stopped"], role = "symptom", ask_for = "the log" },
]
"#;

/// An issue by alice, in a repository whose only maintainer is maint. Each thing happens a minute after the last.
pub struct Case {
    thread: Thread,
    more_rules: String,
    memory: Memory,
    now: Timestamp,
}

impl Case {
    pub fn new(body: &str) -> Self {
        let issue = Issue {
            body: body.into(),
            user: User::named("alice"),
            ..Issue::default()
        };
        Self {
            thread: Thread {
                issue,
                me: User::named(ME),
                maintainers: ["maint".into()].into(),
                ..Thread::default()
            },
            more_rules: String::new(),
            memory: Memory {
                enrolled: true,
                ..Memory::default()
            },
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn rules(mut self, toml: &str) -> Self {
        self.more_rules = toml.into();
        self
    }

    pub fn titled(mut self, title: &str) -> Self {
        self.thread.issue.title = title.into();
        self
    }

    pub fn with_issue(mut self, change: impl FnOnce(&mut Issue)) -> Self {
        change(&mut self.thread.issue);
        self
    }

    pub fn opened_by(mut self, login: &str) -> Self {
        self.thread.issue.user = User::named(login);
        self
    }

    pub fn after_days(mut self, days: i64) -> Self {
        self.now += SignedDuration::from_hours(24 * days);
        self
    }

    fn touch(&mut self) -> Timestamp {
        self.now += SignedDuration::from_mins(1);
        self.thread.issue.updated_at = self.now;
        self.now
    }

    pub fn edit(mut self, body: &str) -> Self {
        self.touch();
        self.thread.issue.body = body.into();
        self
    }

    pub fn reply(mut self, login: &str, text: &str) -> Self {
        let at = self.touch();
        self.thread.comments.push(Comment {
            id: self.thread.comments.len() as i64 + 1,
            user: User::named(login),
            body: text.into(),
            created_at: at,
            updated_at: at,
            ..Comment::default()
        });
        self
    }

    pub fn label(mut self, login: &str, name: &str) -> Self {
        self.thread.issue.labels.push(Named { name: name.into() });
        self.label_event(login, "labeled", name)
    }

    fn label_event(mut self, login: &str, event: &str, name: &str) -> Self {
        let created_at = self.touch();
        self.thread.events.push(Event {
            event: event.into(),
            actor: User::named(login),
            label: Some(Named { name: name.into() }),
            created_at,
            source: None,
        });
        self
    }

    pub fn plan(&self, occasion: Occasion) -> Plan {
        let stack = Stack::of_text("rules", &format!("{RULES}{}", self.more_rules)).unwrap();
        let rules = Rules::compile(&stack).unwrap();
        let mut situation =
            Situation::new(occasion, self.thread.clone(), &rules, self.memory.clone());
        situation.now = self.now;
        if occasion.follows_thread() {
            situation.pending_commands = commands::pending(&situation, &Default::default());
        }
        let report = Report::of(&self.thread.issue, &rules, &Templates::default());
        let diagnosis = Diagnosis::of(&report, &rules, &super::reading_list(&situation).withdrawn);
        let diagnosed = Some(Diagnosed {
            diagnosis,
            references: References::default(),
        });
        plan(
            &situation,
            &Examination {
                diagnosed,
                ..Examination::default()
            },
        )
    }

    /// What a delivery would lead to, in the words of a dry run.
    pub fn planned(&self) -> Vec<String> {
        self.plan(Occasion::Changed)
            .actions()
            .iter()
            .map(Action::to_string)
            .collect()
    }

    /// The case after a delivery's labels and posts have been written.
    pub fn applied(mut self) -> Self {
        let plan = self.plan(Occasion::Changed);
        let mut execution = plan.start();
        while let Some(action) = execution.next_action() {
            match &action {
                Action::Post { body, .. } => self = self.reply(ME, body),
                Action::AddLabels { labels } => {
                    self = labels.iter().fold(self, |case, name| case.label(ME, name))
                }
                other => panic!("the test cannot {other}"),
            }
            execution.record(&action, ActionResult::Done);
        }
        self.memory = execution.memory().clone();
        self
    }
}
