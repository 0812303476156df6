//! `/assign` and `/unassign`.

use itertools::Itertools;
use regex::regex;

use super::invocation::{Invocation, Refusal};
use crate::{
    commands::table::Rank,
    model::{Thread, User},
    plan::{action::Action, draft::Draft},
    text::has_name,
};

const MOST_ASSIGNEES: usize = 10;

pub(super) fn assign(draft: &mut Draft, invocation: &Invocation) -> Result<(), Refusal> {
    let mut logins = named_logins(invocation, draft.thread)?;
    logins.retain(|login| !draft.issue.is_assigned_to(login));
    if !logins.is_empty() {
        draft
            .issue
            .assignees
            .extend(logins.iter().map(|login| User::named(login)));
        draft.write(Action::Assign { logins });
    }
    Ok(())
}

pub(super) fn unassign(draft: &mut Draft, invocation: &Invocation) -> Result<(), Refusal> {
    let mut logins = named_logins(invocation, draft.thread)?;
    logins.retain(|login| draft.issue.is_assigned_to(login));
    // An assignee keeps the sweep away.
    let names_others = logins
        .iter()
        .any(|login| !login.eq_ignore_ascii_case(invocation.sender()));
    if names_others && invocation.post.rank < Rank::Collaborator {
        return Err(Refusal::needs(Rank::Collaborator));
    }
    if !logins.is_empty() {
        draft
            .issue
            .assignees
            .retain(|user| !has_name(&logins, &user.login));
        draft.write(Action::Unassign { logins });
    }
    Ok(())
}

/// Whom the command names. Words without an @ may be a remark, such as "I will take this".
fn named_logins(invocation: &Invocation, thread: &Thread) -> Result<Vec<String>, Refusal> {
    let words = invocation.line.names();
    let speaks_of_self = regex!(r"(?i)^(?:i|me|myself|to me|to myself|self)(?:[ ,.!'’]|$)")
        .is_match(&invocation.line.arguments);
    if words.is_empty() || speaks_of_self {
        return Ok(vec![invocation.sender().into()]);
    }
    let has_mention = words.iter().any(|word| word.starts_with('@'));
    let mut logins = Vec::new();
    for word in &words {
        if word.starts_with('@') || words.len() == 1 || takes_part(word, thread) {
            logins.push(
                word.trim_start_matches('@')
                    .trim_end_matches(['.', '!', '?', ':'])
                    .to_owned(),
            );
        } else if !has_mention {
            return Err("write each login with an @, or the command alone to mean yourself".into());
        }
    }
    if logins.iter().any(|login| login.contains('/')) {
        return Err("a team cannot be assigned; name its members".into());
    }
    if !logins
        .iter()
        .all(|login| regex!("^[A-Za-z0-9_-]{1,39}$").is_match(login))
    {
        return Err("name people by their logins".into());
    }
    if logins.len() > MOST_ASSIGNEES {
        return Err("an issue can have ten assignees at most".into());
    }
    Ok(logins.into_iter().unique().collect())
}

fn takes_part(login: &str, thread: &Thread) -> bool {
    let commenters = thread.comments.iter().map(|comment| &comment.user.login);
    thread.issue.user.login.eq_ignore_ascii_case(login)
        || thread.issue.is_assigned_to(login)
        || has_name(commenters, login)
}
