//! The answers that maintainers teach with `/firstlook remember`.
//!
//! A lesson lives in two comments on GitHub: the maintainer's answer, and our confirmation, whose marker holds the
//! pattern. The store keeps only a copy. From there on, a lesson is a signature like any other.

mod answer;
pub mod proposal;

use serde::{Deserialize, Serialize};
use toml::Value;

use crate::{
    commands::{parse, table},
    model::{
        Comment, Thread,
        marker::{self, PostKey},
    },
    report::message::MessagePattern,
    rules::Rules,
};

/// Marks the issues that have a lesson, so that they can be found without a database.
pub const LABEL: &str = "firstlook/remembered";

/// What the marker of our confirmation holds, until the lesson is forgotten.
#[derive(Clone, Serialize, Deserialize)]
pub struct Taught {
    /// The id of the comment with the answer.
    pub answer: i64,
    pub pattern: String,
    /// The line that the pattern was made from.
    pub example: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub issue: i64,
    /// The ids of the comment with the command, and of our confirmation.
    pub command: i64,
    pub confirmation: i64,
    pub pattern: String,
    pub example: String,
    /// As it is repeated.
    pub answer: String,
    pub address: String,
    /// The answer's author, if it was edited after it was taught.
    pub edited_by: Option<String>,
}

/// The lessons that stand in a thread now.
pub fn in_thread(thread: &Thread, rules: &Rules) -> Vec<Lesson> {
    let read = |comment| Lesson::confirmed_by(comment, thread, rules);
    thread.comments.iter().filter_map(read).collect()
}

impl Lesson {
    fn confirmed_by(confirmation: &Comment, thread: &Thread, rules: &Rules) -> Option<Self> {
        let PostKey::Lesson(command) = thread.our_key(confirmation)? else {
            return None;
        };
        let mut taught: Taught = marker::contents(&confirmation.body)?;
        let find = |id: i64| thread.comments.iter().find(|comment| comment.id == id);
        let teaches = |line| {
            table::find(line, &rules.commands)
                .is_some_and(|found| found.verb == table::Verb::Remember)
        };
        if !parse::lines(&find(command)?.body).iter().any(teaches) {
            return None;
        }

        let comment = find(taught.answer)?;
        let is_edited = comment.updated_at > comment.created_at;
        if is_edited
            && let Some(line) = answer::quoted_error(&comment.body, &thread.issue.body, rules)
        {
            let pattern = MessagePattern::of(&line);
            if !pattern.is_general(&rules.wording) {
                taught.pattern = pattern.as_str().into();
                taught.example = line;
            }
        }
        let page = thread.issue.html_url.as_deref()?;
        Some(Self {
            issue: thread.issue.number,
            command,
            confirmation: confirmation.id,
            answer: answer::repeatable(&comment.body, &taught.pattern, rules)?,
            pattern: taught.pattern,
            example: taught.example,
            address: format!("{page}#issuecomment-{}", comment.id),
            edited_by: if is_edited {
                Some(comment.user.login.clone())
            } else {
                None
            },
        })
    }

    /// The id of its signature.
    pub fn id(&self) -> String {
        format!("taught-{}-{}", self.issue, self.command)
    }

    pub fn to_toml(&self) -> String {
        let quoted: String = self
            .answer
            .lines()
            .map(|line| format!("\n> {line}"))
            .collect();
        let advice = format!(
            "A maintainer [answered it]({}) like this:\n{quoted}",
            self.address
        );
        format!(
            "[[signatures]]\nid = \"{}\"\ntitle = \"The failure that was answered in #{}\"\nany = [{}]\nanswered_in = {}\nadvice = {}\nexamples = [{}]\n",
            self.id(),
            self.issue,
            Value::from(self.pattern.as_str()),
            self.issue,
            Value::from(advice),
            Value::from(self.example.as_str()),
        )
    }
}
