//! What the sender of a post's commands gets back: a reaction, one reply, or both.

use super::{
    action::{Action, Reaction},
    situation::Storage,
};
use crate::model::{PostId, marker::PostKey};

#[derive(Clone)]
pub(super) struct Acknowledgement {
    pub post: PostId,
    pub sender: String,
    /// At least one of the commands did something.
    pub succeeded: bool,
    /// What the commands asked to be told.
    pub notes: Vec<String>,
    pub refusals: Vec<String>,
    pub may_reply: bool,
    pub storage: Storage,
}

impl Acknowledgement {
    pub fn actions(&self) -> Vec<Action> {
        let mut actions = Vec::new();
        if let Some(text) = self.reply() {
            actions.push(Action::post(PostKey::Reply(self.post), &text));
        }
        if let Some(reaction) = self.reaction() {
            actions.push(Action::React {
                post: self.post,
                reaction,
            });
        }
        actions
    }

    pub fn reply(&self) -> Option<String> {
        let mut paragraphs = self.notes.clone();
        match self.refusals.as_slice() {
            [] => {}
            [only] => paragraphs.push(only.clone()),
            several => paragraphs.push(format!(
                "some of that was not done:\n\n- {}",
                several.join("\n- ")
            )),
        }
        if paragraphs.is_empty() || !self.may_reply {
            return None;
        }
        Some(format!("@{} {}", self.sender, paragraphs.join("\n\n")))
    }

    fn reaction(&self) -> Option<Reaction> {
        // Without a database, a reply that someone deletes would leave no record.
        let reply_is_enough = self.may_reply && self.storage == Storage::Database;
        if self.succeeded {
            Some(Reaction::ThumbsUp)
        } else if !self.refusals.is_empty()
            && !reply_is_enough
            && Reaction::Confused.acknowledges(self.post)
        {
            Some(Reaction::Confused)
        } else {
            None
        }
    }
}
