//! Slash commands: each comment's run once and in order, and get one answer.

mod effects;
pub mod parse;
pub mod table;

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use self::table::{Command, Who};
use super::{
    Memory, Planner,
    action::{Action, Answer, BODY_ID, reply_key},
    marker,
};
use crate::{
    rules::Rules,
    text::{clip, quote::code},
    thread::{Issue, Thread, User},
};

/// In a day and a thread, someone without a role gets this many replies, and this many comments obeyed.
const MOST_REPLIES: usize = 3;
const MOST_ORDERS: usize = 10;
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// And each of their comments stops after this many writes.
const MOST_ACTIONS: usize = 8;
const MOST_REFUSALS: usize = 10;

/// The commands of one comment.
pub struct Order {
    pub comment: i64,
    pub sender: User,
    /// The comment has reactions, of which one may be our sign that its commands have run.
    pub has_reactions: bool,
    lines: Vec<(String, &'static Command)>,
}

/// The issues that `/duplicate` names, by number. One that does not exist is absent.
pub type Originals = HashMap<i64, Issue>;

impl Order {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn named_originals(&self) -> impl Iterator<Item = i64> {
        self.lines
            .iter()
            .filter_map(|(line, _)| parse::named_original(line))
    }
}

/// The orders that are still to run, oldest first. One whose commands are all unknown or off is empty; it is
/// listed so that it can be marked as done, and does not come to life when its family is turned on.
///
/// `delivered` has the command lines of comments as first posted. Another comment counts only if it is
/// newer than `since` and was never edited.
pub fn outstanding(
    thread: &Thread,
    rules: &Rules,
    memory: &Memory,
    delivered: &HashMap<i64, String>,
    since: Timestamp,
) -> Vec<Order> {
    let issue = &thread.issue;
    let body = (
        BODY_ID,
        &issue.user,
        &issue.body,
        issue.created_at,
        issue.updated_at,
        &issue.reactions,
    );
    let replies = thread.replies(&[]).map(|reply| {
        (
            reply.id,
            &reply.user,
            &reply.body,
            reply.created_at,
            reply.updated_at,
            &reply.reactions,
        )
    });
    let mut orders = Vec::new();
    for (comment, sender, text, created, updated, reactions) in [body].into_iter().chain(replies) {
        let is_answered =
            memory.done.contains(&comment) || memory.said.contains(&reply_key(comment));
        let text = delivered
            .get(&comment)
            .or((created > since && updated <= created).then_some(text));
        let Some(text) = text.filter(|_| {
            !is_answered && !sender.is_deleted() && !sender.is_bot(&rules.commands.robots)
        }) else {
            continue;
        };
        let known = |line: &str| {
            let (word, arguments) = parse::split(line);
            Some((
                line.to_owned(),
                table::find(&word, arguments, &rules.commands)?,
            ))
        };
        let lines = parse::lines(text);
        if !lines.is_empty() {
            let lines = lines.into_iter().filter_map(known).collect();
            let has_reactions = reactions
                .as_ref()
                .is_none_or(|reactions| reactions.total_count > 0);
            orders.push(Order {
                comment,
                sender: sender.clone(),
                has_reactions,
                lines,
            });
        }
    }
    orders
}

/// Why a command was refused, as a sentence's end.
type Outcome = Result<(), String>;

/// One command being carried out.
struct Call<'a> {
    word: String,
    arguments: &'a str,
    standing: Who,
    originals: &'a Originals,
    answer: &'a mut Answer,
    /// Set when the answer must wait for the diagnosis: to true when it is to report on it.
    awaits_diagnosis: &'a mut Option<bool>,
    retitled: &'a mut bool,
}

impl Call<'_> {
    fn require(&self, who: Who) -> Outcome {
        if self.standing >= who {
            Ok(())
        } else {
            Err(format!("only {} can do that here", who.describe()))
        }
    }
}

impl Planner<'_> {
    pub fn obey(&mut self, orders: &[Order], originals: &Originals) {
        for order in orders {
            let standing = match &order.sender {
                sender if self.thread.is_maintainer(sender) => Who::Collaborator,
                sender if self.thread.is_reporter(sender) => Who::Reporter,
                _ => Who::Anyone,
            };
            let is_trusted = standing == Who::Collaborator;
            let is_heard = is_trusted || self.hear(order);
            let may_reply =
                self.may_comment() && (is_trusted || self.replies_to(&order.sender) < MOST_REPLIES);
            let most_actions = if is_trusted {
                usize::MAX
            } else {
                self.plan.actions.len() + MOST_ACTIONS
            };
            let mut answer = Answer {
                comment: order.comment,
                sender: order.sender.login.clone(),
                may_reply,
                ..Answer::default()
            };
            let (mut awaits_diagnosis, mut retitled) = (None, false);
            for (line, command) in order.lines.iter().filter(|_| is_heard) {
                let (word, arguments) = parse::split(line);
                let (awaits_diagnosis, retitled) = (&mut awaits_diagnosis, &mut retitled);
                let mut call = Call {
                    word,
                    arguments,
                    standing,
                    originals,
                    answer: &mut answer,
                    awaits_diagnosis,
                    retitled,
                };
                let has_room = effects::require(
                    self.plan.actions.len() < most_actions,
                    "that is too many changes at once",
                );
                match has_room
                    .and(call.require(command.who))
                    .and_then(|()| (command.run)(self, &mut call))
                {
                    Ok(()) => answer.succeeded = true,
                    Err(why) if answer.refusals.len() < MOST_REFUSALS => {
                        let shown = crate::report::secrets::scrubbed(line, self.rules);
                        let why = if shown == *line {
                            why
                        } else {
                            "it was not done".into()
                        };
                        answer
                            .refusals
                            .push(format!("{}: {why}.", code(&clip(&shown, 60))));
                    }
                    Err(_) => {}
                }
            }
            match awaits_diagnosis {
                Some(is_request) => self.waiting.push((answer, is_request)),
                None => self.plan.actions.push(Action::Answer(answer)),
            }
        }
    }

    /// Counts an order against its sender's day, and says whether it is within it. Deleting comments does not help.
    fn hear(&mut self, order: &Order) -> bool {
        let (heard, now) = (&mut self.plan.memory.heard, self.now);
        heard.retain(|(comment, _, at)| *comment != order.comment && now.duration_since(*at) < DAY);
        let is_within = heard
            .iter()
            .filter(|(_, login, _)| *login == order.sender.login)
            .count()
            < MOST_ORDERS;
        heard.extend(is_within.then(|| (order.comment, order.sender.login.clone(), now)));
        is_within
    }

    /// How many posts of ours, in the last day or in this plan, are addressed to someone.
    pub(super) fn replies_to(&self, user: &User) -> usize {
        let is_addressed =
            |body: &str| marker::text(body).starts_with(&format!("@{} ", user.login));
        let ours = self
            .thread
            .comments
            .iter()
            .filter(|comment| self.thread.our_key(comment).is_some());
        let posted = ours.filter(|comment| {
            self.now.duration_since(comment.created_at) < DAY && is_addressed(&comment.body)
        });
        let planned = self.plan.actions.iter().filter(|action| match action {
            Action::Answer(answer) => answer.sender == user.login && answer.reply().is_some(),
            other => other.body().is_some_and(is_addressed),
        });
        posted.count()
            + planned.count()
            + self
                .waiting
                .iter()
                .filter(|(answer, _)| answer.sender == user.login)
                .count()
    }
}
