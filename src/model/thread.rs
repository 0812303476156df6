//! An issue with its comments and events, and what can be told from them together.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    ending::Closing,
    issue::{Comment, Event, Issue, PostId, Reactions, User},
    marker::{Marker, PostKey, SweepStep},
};
use crate::text::has_name;

#[derive(Clone, Default)]
pub struct Thread {
    pub issue: Issue,
    /// Oldest first, as are the events.
    pub comments: Vec<Comment>,
    pub events: Vec<Event>,
    pub body_edit: BodyEdit,
    /// The account that firstlook writes as.
    pub me: User,
    /// The logins, among those who took part, with the triage role or a higher one.
    pub maintainers: HashSet<String>,
    /// The logins of programs that use a person's kind of account.
    pub robots: Vec<String>,
}

/// The last edit of an issue's body, which REST does not tell.
#[derive(Clone, Default)]
pub enum BodyEdit {
    #[default]
    Unknown,
    Never,
    By {
        login: String,
        at: Timestamp,
    },
}

/// The issue's body or one of its comments, for code that treats them alike.
#[derive(Clone, Copy)]
pub struct ThreadPost<'a> {
    pub id: PostId,
    pub author: &'a User,
    pub association: &'a str,
    pub text: &'a str,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    reactions: Option<&'a Reactions>,
}

impl ThreadPost<'_> {
    pub fn may_be_edited(&self) -> bool {
        self.updated_at > self.created_at
    }

    pub fn may_have_reactions(&self) -> bool {
        self.reactions
            .is_none_or(|reactions| reactions.total_count > 0)
    }
}

impl<'a> From<&'a Comment> for ThreadPost<'a> {
    fn from(comment: &'a Comment) -> Self {
        Self {
            id: PostId::Comment(comment.id),
            author: &comment.user,
            association: &comment.author_association,
            text: &comment.body,
            created_at: comment.created_at,
            updated_at: comment.updated_at,
            reactions: comment.reactions.as_ref(),
        }
    }
}

impl Thread {
    pub fn is_maintainer(&self, user: &User) -> bool {
        self.maintainers.contains(&user.login)
    }

    pub fn is_reporter(&self, user: &User) -> bool {
        self.issue.user.is(user)
    }

    pub fn is_bot(&self, user: &User) -> bool {
        user.is_bot(&self.robots)
    }

    pub fn body(&self) -> ThreadPost<'_> {
        let issue = &self.issue;
        ThreadPost {
            id: PostId::Body,
            author: &issue.user,
            association: &issue.author_association,
            text: &issue.body,
            created_at: issue.created_at,
            updated_at: issue.updated_at,
            reactions: issue.reactions.as_ref(),
        }
    }

    /// A post is ours by key and author together: with a token, our login may also be a person's.
    /// What the Action posted stays ours after a move to the App.
    pub fn our_key(&self, comment: &Comment) -> Option<PostKey> {
        if comment.user.is(&self.me) || comment.user.is_workflow() {
            PostKey::of(&comment.body)
        } else {
            None
        }
    }

    pub fn our_post(&self, key: &PostKey) -> Option<&Comment> {
        self.comments
            .iter()
            .find(|comment| self.our_key(comment).as_ref() == Some(key))
    }

    pub fn diagnosis_comment(&self) -> Option<&Comment> {
        self.our_post(&PostKey::Diagnosis)
    }

    /// Our last notice of this step of the sweep.
    pub fn last_notice(&self, step: SweepStep) -> Option<&Comment> {
        self.comments.iter().rfind(|comment| {
            self.our_key(comment)
                .is_some_and(|key| key.sweep_step() == Some(step))
        })
    }

    pub fn marker(&self) -> Option<Marker> {
        Marker::of(&self.diagnosis_comment()?.body)
    }

    /// The comments that people wrote.
    pub fn replies(&self) -> impl DoubleEndedIterator<Item = &Comment> {
        self.comments
            .iter()
            .filter(|comment| !self.is_bot(&comment.user) && self.our_key(comment).is_none())
    }

    /// The id of the last of them, or 0 if there is none.
    pub fn last_reply_id(&self) -> i64 {
        self.replies().next_back().map_or(0, |comment| comment.id)
    }

    pub fn reporters_last_reply(&self) -> Option<&Comment> {
        self.replies().rfind(|reply| self.is_reporter(&reply.user))
    }

    /// What the author of each post wrote themselves. For the body that includes the title. A comment has
    /// blank lines where it quotes an earlier post of the thread, such as ours.
    pub fn own_words(&self) -> HashMap<PostId, String> {
        let first_places = self.first_places_of_quotes();
        let mut words = HashMap::from([(
            PostId::Body,
            format!("{}\n\n{}", self.issue.title, self.issue.body),
        )]);
        for (place, comment) in (1..).zip(&self.comments) {
            let is_from_earlier = |line| match quoted_text(line) {
                Some("") => true,
                Some(text) => first_places.get(text).is_some_and(|&first| first < place),
                None => false,
            };
            let mut lines = comment
                .body
                .lines()
                .map(|line| if is_from_earlier(line) { "" } else { line });
            words.insert(PostId::Comment(comment.id), lines.join("\n"));
        }
        words
    }

    /// For each text that some comment quotes, the first post that holds it, with the body as 0.
    fn first_places_of_quotes(&self) -> HashMap<&str, usize> {
        let comments = || self.comments.iter().map(|comment| comment.body.as_str());
        let quotes = comments().flat_map(str::lines).filter_map(quoted_text);
        let quotes = quotes
            .filter(|text| !text.is_empty())
            .unique()
            .collect_vec();
        let mut places = vec![usize::MAX; quotes.len()];
        // The other kinds of automaton are slower to build than this one is to run.
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(&quotes);
        let Ok(finder) = finder else {
            return HashMap::new();
        };
        for (place, text) in std::iter::once(self.issue.body.as_str())
            .chain(comments())
            .enumerate()
        {
            for found in finder.find_overlapping_iter(text) {
                places[found.pattern()] = place.min(places[found.pattern()]);
            }
        }
        quotes.into_iter().zip(places).collect()
    }

    /// When the reporter last edited the title, the body or one of their comments.
    pub fn reporters_last_edit(&self) -> Option<Timestamp> {
        let mut edits = Vec::new();
        match &self.body_edit {
            BodyEdit::By { login, at } if login.eq_ignore_ascii_case(&self.issue.user.login) => {
                edits.push(*at)
            }
            BodyEdit::By { .. } | BodyEdit::Never => {}
            BodyEdit::Unknown => edits.extend(self.unexplained_update()),
        }
        for comment in &self.comments {
            if self.is_reporter(&comment.user) && comment.updated_at > comment.created_at {
                edits.push(comment.updated_at);
            }
        }
        for event in &self.events {
            if event.event == "renamed" && self.is_reporter(&event.actor) {
                edits.push(event.created_at);
            }
        }
        edits.into_iter().max()
    }

    /// The issue's last update, if no comment or event accounts for it. That is most likely an edit of the body.
    pub fn unexplained_update(&self) -> Option<Timestamp> {
        const LAG: SignedDuration = SignedDuration::from_secs(5);
        let comments = self.comments.iter().map(|comment| comment.updated_at);
        // A mention elsewhere does not update the issue.
        let events = self
            .events
            .iter()
            .filter(|event| event.source.is_none())
            .map(|event| event.created_at);
        let explained = comments
            .chain(events)
            .fold(self.issue.created_at, Timestamp::max);
        if self.issue.updated_at.duration_since(explained) > LAG {
            Some(self.issue.updated_at)
        } else {
            None
        }
    }

    /// The last event of this kind.
    pub fn last_event(&self, kind: &str) -> Option<&Event> {
        self.events.iter().rfind(|event| event.event == kind)
    }

    /// The last time that this label was added or removed.
    pub fn label_event(&self, label: &str) -> Option<&Event> {
        self.events
            .iter()
            .rfind(|event| has_name(&event.label, label))
    }

    pub fn was_added_by_person(&self, label: &str) -> bool {
        self.label_event(label)
            .is_some_and(|last| last.event == "labeled" && !last.actor.is(&self.me))
    }

    pub fn was_removed_by_person(&self, label: &str) -> bool {
        self.label_event(label)
            .is_some_and(|last| last.event == "unlabeled" && !last.actor.is(&self.me))
    }

    pub fn was_reopened_since(&self, time: Timestamp) -> bool {
        self.last_event("reopened")
            .is_some_and(|event| event.created_at >= time)
    }

    pub fn is_pinned(&self) -> bool {
        self.is_switched_on("pinned", "unpinned")
    }

    /// Whether an open pull request mentions the issue, or someone has linked one to it by hand.
    pub fn has_open_pull_request(&self) -> bool {
        let mut mentions = self
            .events
            .iter()
            .filter_map(|event| event.source.as_ref()?.issue.as_ref());
        mentions.any(|other| other.is_pull_request() && other.is_open())
            || self.is_switched_on("connected", "disconnected")
    }

    /// Whether the last of two opposite events was the first kind.
    fn is_switched_on(&self, on: &str, off: &str) -> bool {
        let last = self
            .events
            .iter()
            .rfind(|event| event.event == on || event.event == off);
        last.is_some_and(|event| event.event == on)
    }
}

/// What a line quotes, if it is a quote.
fn quoted_text(line: &str) -> Option<&str> {
    let quoted = line.strip_prefix('>')?;
    Some(quoted.trim_start_matches(['>', ' ']).trim_end())
}

/// What an issue's thread tells beyond the issue: above all who has spoken and when, which lets a sweep pass over
/// most issues without reading them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The last comment that restarts the sweep's clock.
    pub active_at: Option<Timestamp>,
    pub reporter_at: Option<Timestamp>,
    /// The last notice of a lifecycle step, ours or Prow's.
    pub noticed_at: Option<Timestamp>,
    /// When each of the others last addressed the reporter, if the reporter has not spoken since.
    pub others: BTreeMap<String, Timestamp>,
    /// A maintainer has answered.
    pub answered: bool,
    /// A maintainer's last comment up to the issue's closing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_answer: Option<Answer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closing: Option<Closing>,
    /// The fingerprints of the error lines in the reporter's replies and attachments.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub error_lines: BTreeSet<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Answer {
    pub at: Timestamp,
    pub comment: i64,
}

impl Activity {
    /// Whether someone may have spoken since the last lifecycle step.
    pub fn has_reply_to_notice(&self) -> bool {
        self.active_at.is_some() && self.active_at >= self.noticed_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_earlier_post_holds_is_a_quote() {
        let comment = |id, body: &str| Comment {
            id,
            body: body.into(),
            ..Comment::default()
        };
        let thread = Thread {
            issue: Issue {
                body: "The feeder jams daily.".into(),
                ..Issue::default()
            },
            comments: vec![
                comment(1, "> feeder jams\n> ERROR 7\n>\nSame."),
                comment(2, "> > ERROR 7\r\n> ERROR 8"),
            ],
            ..Thread::default()
        };
        let words = thread.own_words();
        assert_eq!(words[&PostId::Comment(1)], "\n> ERROR 7\n\nSame.");
        assert_eq!(words[&PostId::Comment(2)], "\n> ERROR 8");
    }
}
