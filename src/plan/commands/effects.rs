//! What each command does, and the guards that go beyond the table's "who".

use itertools::Itertools;

use regex::regex;

use super::{
    Call, Outcome, parse,
    table::{self, Who},
};
use crate::{
    plan::{
        Planner,
        action::Action,
        marker::{DIAGNOSIS, Marker},
        remember,
        triage::LIKENESS,
    },
    rules::policy::{CloseReason, FROZEN, GOOD_FIRST_ISSUE, HELP_WANTED},
    text::{self, has_name, quote::code},
    thread::User,
};

const ACTIVE: &str = "lifecycle/active";
const ACCEPTED: &str = "triage/accepted";
const LONGEST_TITLE: usize = 256;
const MOST_NAMES: usize = 10;

pub(super) fn require(holds: bool, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

pub(super) fn diagnose(planner: &mut Planner, call: &mut Call) -> Outcome {
    require(
        !planner.record().off || call.standing == Who::Collaborator,
        "a collaborator has turned firstlook off here",
    )?;
    planner.request();
    *call.awaits_diagnosis = Some(true);
    Ok(())
}

pub(super) fn withdraw(planner: &mut Planner, call: &mut Call) -> Outcome {
    let comment = planner
        .thread
        .our_post(DIAGNOSIS)
        .ok_or("there is no finding to withdraw")?;
    let memory = &mut planner.plan.memory;
    if memory.withdrawn_by.replace(call.answer.comment) != Some(call.answer.comment) {
        let lead = Marker::of(&comment.body).and_then(|marker| marker.lead);
        lead.into_iter()
            .chain([LIKENESS.into()])
            .for_each(|id| remember(&mut memory.record.withdrawn, id));
    }
    planner.revised = true;
    call.awaits_diagnosis.get_or_insert(false);
    Ok(())
}

pub(super) fn silence(planner: &mut Planner, _: &mut Call) -> Outcome {
    planner.plan.memory.record.off = true;
    // Nothing would take the label off again.
    let waiting = &planner.rules.triage.needs_information;
    if has_name(&planner.record().labels, waiting) {
        planner.remove_label(waiting);
    }
    planner.silenced = true;
    Ok(())
}

pub(super) fn list_commands(planner: &mut Planner, call: &mut Call) -> Outcome {
    remember(
        &mut call.answer.notes,
        format!(
            "these commands work here:\n\n{}",
            table::listing(&planner.rules.commands)
        ),
    );
    Ok(())
}

pub(super) fn duplicate(planner: &mut Planner, call: &mut Call) -> Outcome {
    let number =
        parse::issue_number(call.arguments).ok_or("name the original, as in `/duplicate #12`")?;
    let original = call
        .originals
        .get(&number)
        .filter(|original| original.pull_request.is_none());
    let original = original.ok_or("this repository has no such issue")?;
    require(
        number != planner.issue.number,
        "an issue cannot be its own duplicate",
    )?;
    planner.plan.duplicate_of = Some(number);
    planner.close(CloseReason::Duplicate, Some(original.id));
    Ok(())
}

pub(super) fn close(planner: &mut Planner, call: &mut Call) -> Outcome {
    let reason = close_reason(call.arguments)
        .ok_or("write `/close` alone, or with `fixed`, `not-planned` or `duplicate`")?;
    planner.close(reason, None);
    Ok(())
}

/// The reason that the words after `/close` open with. Any others might mean anything, such as "only when it is fixed".
fn close_reason(arguments: &str) -> Option<CloseReason> {
    let words = text::words::key(arguments);
    let words = words.strip_prefix("as ").unwrap_or(&words);
    if words.is_empty()
        || regex!("^(?:completed|fixed|done|resolved|solved)(?: |$)").is_match(words)
    {
        Some(CloseReason::Completed)
    } else if regex!("^(?:not planned|wontfix|won t fix)(?: |$)").is_match(words) {
        Some(CloseReason::NotPlanned)
    } else if regex!("^(?:a )?duplicate(?: |$)").is_match(words) {
        Some(CloseReason::Duplicate)
    } else {
        None
    }
}

pub(super) fn reopen(planner: &mut Planner, _: &mut Call) -> Outcome {
    planner.reopen();
    Ok(())
}

/// Each state's name and label.
fn states<'a>(planner: &Planner<'a>) -> [(&'static str, &'a str); 4] {
    let sweep = &planner.rules.sweep;
    [
        ("active", ACTIVE),
        ("frozen", FROZEN),
        ("stale", &sweep.stale_label),
        ("rotten", &sweep.rotten_label),
    ]
}

fn state_label<'a>(planner: &Planner<'a>, call: &Call) -> Result<&'a str, String> {
    let state = states(planner)
        .into_iter()
        .find(|(name, _)| *name == parse::first_word(call.arguments));
    Ok(state
        .ok_or("the states are active, frozen, stale and rotten")?
        .1)
}

pub(super) fn set_lifecycle(planner: &mut Planner, call: &mut Call) -> Outcome {
    let label = state_label(planner, call)?;
    may_change(planner, call, label, true)?;
    let others = states(planner)
        .map(|(_, other)| other)
        .into_iter()
        .filter(|other| *other != label && planner.issue.has_label(other));
    let others = others.collect_vec();
    // Freezing protects no less than any state that it replaces.
    others
        .iter()
        .filter(|_| label != FROZEN)
        .try_for_each(|other| may_change(planner, call, other, false))?;
    add_fixed(planner, &[label])?;
    others
        .into_iter()
        .for_each(|other| planner.remove_label(other));
    Ok(())
}

pub(super) fn remove_lifecycle(planner: &mut Planner, call: &mut Call) -> Outcome {
    let label = state_label(planner, call)?;
    may_change(planner, call, label, false)?;
    planner.remove_label(label);
    Ok(())
}

/// A stranger can neither move an issue toward closing nor take away what protects it.
fn may_change(planner: &Planner, call: &Call, label: &str, is_adding: bool) -> Outcome {
    let (rules, sweep) = (planner.rules, &planner.rules.sweep);
    if let Some((_, logins)) = rules
        .commands
        .restricted_labels
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(label))
    {
        let allowed = text::list(
            &logins
                .iter()
                .take(20)
                .map(|login| code(login))
                .collect_vec(),
        );
        return require(
            has_name(logins, &call.answer.sender),
            &format!("only {allowed} can change {}", code(label)),
        );
    }
    let toward_closing = [
        &sweep.stale_label,
        &sweep.rotten_label,
        &rules.triage.needs_information,
    ];
    let who = match is_adding {
        true if label.eq_ignore_ascii_case(ACCEPTED) => Who::Collaborator,
        true if has_name(
            toward_closing
                .into_iter()
                .chain(&sweep.only_labels)
                .chain(&sweep.any_of_labels),
            label,
        ) =>
        {
            Who::Reporter
        }
        false if sweep.protects(label) || label.eq_ignore_ascii_case(ACCEPTED) => Who::Collaborator,
        _ => Who::Anyone,
    };
    require(
        call.standing >= who,
        &format!(
            "only {} can {} {}",
            who.describe(),
            if is_adding { "add" } else { "remove" },
            code(label)
        ),
    )
}

/// Adds labels that firstlook itself names, which it may therefore create.
fn add_fixed(planner: &mut Planner, labels: &[&str]) -> Outcome {
    planner.add_labels(labels.iter().map(|&label| label.into()).collect());
    let absent = labels.iter().find(|label| !planner.issue.has_label(label));
    absent.map_or(Ok(()), |label| {
        Err(format!("this repository has no label {}", code(label)))
    })
}

/// Changes each label that may be changed, and refuses the rest together.
fn change_labels(
    planner: &mut Planner,
    call: &mut Call,
    labels: Vec<String>,
    is_adding: bool,
) -> Outcome {
    require(!labels.is_empty(), "name a label")?;
    let check = |label: String| {
        may_change(planner, call, &label, is_adding)?;
        match is_adding {
            true => planner
                .existing_label(&label)
                .ok_or_else(|| format!("this repository has no label {}", code(&label))),
            false if planner.issue.has_label(&label) => Ok(label),
            false => Err(format!("{} is not on this issue", code(&label))),
        }
    };
    let (allowed, refused): (Vec<String>, Vec<String>) = labels
        .into_iter()
        .unique()
        .take(MOST_NAMES)
        .map(check)
        .partition_result();
    call.answer.succeeded |= !allowed.is_empty();
    // A command's label is a person's, whichever way it goes.
    let record = &mut planner.plan.memory.record;
    record.labels.retain(|ours| !has_name(&allowed, ours));
    allowed
        .iter()
        .filter(|_| !is_adding)
        .for_each(|label| remember(&mut record.yielded, label.clone()));
    if is_adding {
        planner.add_labels(allowed);
    } else {
        allowed.iter().for_each(|label| planner.remove_label(label));
    }
    require(refused.is_empty(), &refused.join("; "))
}

/// The labels that `/PREFIX NAME…` names. Several words are one name if the repository has such a label.
fn prefixed(planner: &Planner, call: &Call) -> Vec<String> {
    let prefix = call.word.trim_start_matches("remove-");
    let label = |name: &str| text::clip(&format!("{prefix}/{name}"), 50).to_lowercase();
    if planner.existing_label(&label(call.arguments)).is_some() {
        return vec![label(call.arguments)];
    }
    parse::names(call.arguments)
        .into_iter()
        .map(label)
        .collect()
}

pub(super) fn add_prefixed(planner: &mut Planner, call: &mut Call) -> Outcome {
    change_labels(planner, call, prefixed(planner, call), true)
}

pub(super) fn remove_prefixed(planner: &mut Planner, call: &mut Call) -> Outcome {
    change_labels(planner, call, prefixed(planner, call), false)
}

fn listed(planner: &Planner, call: &Call) -> Result<Vec<String>, String> {
    let settings = &planner.rules.commands;
    let labels = settings
        .additional_labels
        .iter()
        .chain(settings.restricted_labels.keys());
    let label = call.arguments.trim_matches(['"', '\'', '“', '”']);
    let why_not = match labels.clone().map(|label| code(label)).join(", ") {
        known if known.is_empty() => "the rules list no labels for this command".into(),
        known => format!("it takes one of {known}"),
    };
    if has_name(labels, label) {
        Ok(vec![label.into()])
    } else {
        Err(why_not)
    }
}

pub(super) fn add_listed(planner: &mut Planner, call: &mut Call) -> Outcome {
    change_labels(planner, call, listed(planner, call)?, true)
}

pub(super) fn remove_listed(planner: &mut Planner, call: &mut Call) -> Outcome {
    change_labels(planner, call, listed(planner, call)?, false)
}

/// Whom `/assign` or `/unassign` names. Words without an @ may be a remark, such as "I will take this".
fn logins(planner: &Planner, call: &Call) -> Result<Vec<String>, String> {
    let words = parse::names(call.arguments);
    let speaks_of_self =
        regex!(r"(?i)^(?:i|me|myself|to me|to myself|self)(?:[ ,.!'’]|$)").is_match(call.arguments);
    if words.is_empty() || speaks_of_self {
        return Ok(vec![call.answer.sender.clone()]);
    }
    let thread = planner.thread;
    let people = thread
        .comments
        .iter()
        .map(|comment| &comment.user)
        .chain(&thread.issue.assignees)
        .chain([&thread.issue.user]);
    let people = people.map(|user| &user.login).collect_vec();
    let has_mention = words.iter().any(|word| word.starts_with('@'));
    let mut logins = Vec::new();
    for word in &words {
        if word.starts_with('@') || words.len() == 1 || has_name(&people, word) {
            logins.push(
                word.trim_start_matches('@')
                    .trim_end_matches(['.', '!', '?', ':'])
                    .to_owned(),
            );
        } else if !has_mention {
            return Err("write each login with an @, or the command alone to mean yourself".into());
        }
    }
    require(
        !logins.iter().any(|login| login.contains('/')),
        "a team cannot be assigned; name its members",
    )?;
    require(
        logins
            .iter()
            .all(|login| regex!("^[A-Za-z0-9_-]{1,39}$").is_match(login)),
        "name people by their logins",
    )?;
    require(
        logins.len() <= MOST_NAMES,
        "an issue can have ten assignees at most",
    )?;
    Ok(logins.into_iter().unique().collect())
}

fn is_assigned(planner: &Planner, login: &str) -> bool {
    has_name(
        planner.issue.assignees.iter().map(|user| &user.login),
        login,
    )
}

pub(super) fn assign(planner: &mut Planner, call: &mut Call) -> Outcome {
    let logins = logins(planner, call)?
        .into_iter()
        .filter(|login| !is_assigned(planner, login))
        .collect_vec();
    planner
        .issue
        .assignees
        .extend(logins.iter().map(|login| User {
            login: login.clone(),
            ..User::default()
        }));
    planner
        .plan
        .actions
        .extend((!logins.is_empty()).then_some(Action::Assign { logins }));
    Ok(())
}

pub(super) fn unassign(planner: &mut Planner, call: &mut Call) -> Outcome {
    let logins = logins(planner, call)?
        .into_iter()
        .filter(|login| is_assigned(planner, login))
        .collect_vec();
    // An assignee keeps the sweep away.
    if logins
        .iter()
        .any(|login| !login.eq_ignore_ascii_case(&call.answer.sender))
    {
        call.require(Who::Collaborator)?;
    }
    planner
        .issue
        .assignees
        .retain(|user| !has_name(&logins, &user.login));
    planner
        .plan
        .actions
        .extend((!logins.is_empty()).then_some(Action::Unassign { logins }));
    Ok(())
}

pub(super) fn retitle(planner: &mut Planner, call: &mut Call) -> Outcome {
    let title = call.arguments;
    require(planner.issue.is_open(), "the issue is closed")?;
    require(
        !title.is_empty() && title.chars().count() <= LONGEST_TITLE,
        "a title has 1 to 256 characters",
    )?;
    let closes = regex!(
        r"(?i-u)\b(?:clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed))[: ]+(?:[\w.-]+/[\w.-]+)?#[0-9]"
    );
    require(
        !closes.is_match(title),
        "a title must not hold a keyword that closes issues",
    )?;
    if !std::mem::replace(call.retitled, true) && planner.issue.title != title {
        planner.issue.title = title.into();
        planner.plan.actions.push(Action::Retitle {
            title: title.into(),
        });
    }
    Ok(())
}

fn invitation_key(label: &str) -> String {
    label.replace(' ', "-")
}

/// Adds the labels, of which the first comes with a note.
fn invite(planner: &mut Planner, labels: &[&str], note: &str) -> Outcome {
    require(planner.issue.is_open(), "the issue is closed")?;
    let key = invitation_key(labels[0]);
    if !planner.issue.has_label(labels[0])
        && planner.may_comment()
        && planner.thread.our_post(&key).is_none()
    {
        planner.plan.actions.push(Action::post(key, note));
    }
    add_fixed(planner, labels)
}

fn uninvite(planner: &mut Planner, labels: &[&str]) -> Outcome {
    for label in labels {
        planner.remove_label(label);
        let note = planner.thread.our_post(&invitation_key(label));
        planner
            .plan
            .actions
            .extend(note.map(|note| Action::Delete { comment: note.id }));
    }
    Ok(())
}

pub(super) fn help_wanted(planner: &mut Planner, call: &mut Call) -> Outcome {
    // "/help me" asks for help, and not for a label.
    require(
        call.arguments.is_empty(),
        "written alone, it adds the label `help wanted`; `/firstlook` lists the commands",
    )?;
    invite(
        planner,
        &[HELP_WANTED],
        "Help is wanted here. It comes sooner when the issue says what to change, where, and how to test it.",
    )
}

pub(super) fn remove_help(planner: &mut Planner, _: &mut Call) -> Outcome {
    uninvite(planner, &[HELP_WANTED, GOOD_FIRST_ISSUE])
}

pub(super) fn good_first_issue(planner: &mut Planner, _: &mut Call) -> Outcome {
    let note = "This is marked as a good first issue. A newcomer will need to know what to change, where, and whom to ask.";
    invite(planner, &[GOOD_FIRST_ISSUE, HELP_WANTED], note)
}

pub(super) fn remove_good_first_issue(planner: &mut Planner, _: &mut Call) -> Outcome {
    uninvite(planner, &[GOOD_FIRST_ISSUE])
}
