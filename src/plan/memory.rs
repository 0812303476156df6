//! What is kept about an issue from one look to the next. It is stored as JSON, under the released names.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::action::Action;
use crate::{
    commands::parse,
    model::{
        PostId, Thread,
        marker::{Decisions, PostKey},
    },
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The part that the diagnosis comment's marker holds too.
    #[serde(rename = "record")]
    pub decisions: Decisions,
    /// The issue gets a diagnosis. Those from before firstlook came do not, until someone asks.
    pub enrolled: bool,
    /// Labels that we set out to add; the write may not have landed.
    pub adding: Vec<String>,
    /// The keys of our posts, so that one which a person deleted stays deleted.
    #[serde(rename = "said")]
    pub posted: BTreeSet<PostKey>,
    /// The posts whose commands have run.
    #[serde(rename = "done")]
    pub commands_run: BTreeSet<PostId>,
    /// The last day's posts with commands from people without a role.
    #[serde(rename = "heard")]
    pub recent_commands: Vec<CommandUse>,
    /// The last post that withdrew a finding, which must not withdraw the next one on a retry.
    pub withdrawn_by: Option<PostId>,
    /// The reporter's last reply that has had its effect.
    pub last_reply: i64,
    /// We have asked GitHub to assign someone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_assigned: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "(PostId, String, Timestamp)")]
pub struct CommandUse {
    pub post: PostId,
    pub sender: String,
    pub at: Timestamp,
}

impl From<CommandUse> for (PostId, String, Timestamp) {
    fn from(used: CommandUse) -> Self {
        (used.post, used.sender, used.at)
    }
}

impl Memory {
    /// Brings the memory up to date with an action that was carried out.
    pub(super) fn note(&mut self, action: &Action) {
        match action {
            Action::AddLabels { labels } => {
                let landed = self.adding.extract_if(.., |label| labels.contains(label));
                self.decisions.labels.extend(landed);
            }
            Action::RemoveLabel { label } => self
                .decisions
                .labels
                .retain(|ours| !ours.eq_ignore_ascii_case(label)),
            Action::Post { key, .. } => {
                self.posted.insert(key.clone());
            }
            Action::Assign { .. } => self.has_assigned = true,
            _ => {}
        }
    }

    /// Takes in what our posts tell, which is all there is after a database is lost.
    pub fn recall(&mut self, thread: &Thread) {
        self.posted.extend(
            thread
                .comments
                .iter()
                .filter_map(|comment| thread.our_key(comment)),
        );
        if thread.diagnosis_comment().is_none() {
            return;
        }
        let mut marked = thread.marker().unwrap_or_default().decisions;
        // The marker may still list a label that we have removed since, as the stored memory would know.
        if self.enrolled {
            marked.labels.retain(|label| thread.issue.has_label(label));
        }
        self.decisions.merge(&marked);
        self.enrolled = true;
    }

    /// A maintainer's own comment shows an `off`, should there be no comment of ours to keep it.
    pub(super) fn recall_off(&mut self, thread: &Thread) {
        for reply in thread.replies().rev() {
            let is_unedited = reply.updated_at <= reply.created_at;
            let is_after_request = Some(reply.id) > self.decisions.requested_after;
            if !thread.is_maintainer(&reply.user) || !is_unedited || !is_after_request {
                continue;
            }
            if parse::has(&reply.body, "firstlook", "off") {
                self.decisions.off = true;
                return;
            }
            if parse::has(&reply.body, "diagnose", "") {
                return;
            }
        }
    }
}
