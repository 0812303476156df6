//! What each command does. Those for labels and assignees have files of their own.

use regex::regex;

use super::{
    assign,
    invocation::{Demand, Invocation, Refusal},
    labels::{self, Change, Invitation},
    lessons,
};
use crate::{
    commands::table::{self, Rank, Verb},
    model::CloseReason,
    plan::{action::Action, draft::Draft, lifecycle},
    text::{add_name, has_name, words::key},
};

const LONGEST_TITLE: usize = 256;

pub(super) fn run(
    verb: Verb,
    draft: &mut Draft,
    invocation: &mut Invocation,
) -> Result<(), Refusal> {
    // A person's later reopening or closing outweighs the command, whether or not that had run by then.
    let is_outweighed_by = |kind| {
        let last = draft.thread.last_event(kind);
        last.is_some_and(|event| {
            event.created_at > invocation.post.posted_at && !event.actor.is(&draft.thread.me)
        })
    };
    match verb {
        Verb::Close | Verb::Duplicate if is_outweighed_by("reopened") => {}
        Verb::Reopen if is_outweighed_by("closed") => {}
        Verb::Diagnose => diagnose(draft, invocation)?,
        Verb::Withdraw => withdraw(draft, invocation)?,
        Verb::TurnOff => turn_off(draft, invocation),
        Verb::Remember => lessons::remember(draft, invocation)?,
        Verb::Forget => lessons::forget(draft, invocation)?,
        Verb::ListCommands => list_commands(draft, invocation)?,
        Verb::Duplicate => close_as_duplicate(draft, invocation)?,
        Verb::Close => draft.close(close_reason(&invocation.line.arguments)?, None),
        Verb::Reopen => {
            invocation.results.duplicate_of = None;
            lifecycle::reopen(draft);
        }
        Verb::SetLifecycle => labels::set_lifecycle(draft, invocation)?,
        Verb::RemoveLifecycle => labels::remove_lifecycle(draft, invocation)?,
        Verb::AddPrefixedLabels => labels::change_prefixed(draft, invocation, Change::Add)?,
        Verb::RemovePrefixedLabels => labels::change_prefixed(draft, invocation, Change::Remove)?,
        Verb::AddListedLabel => labels::change_listed(draft, invocation, Change::Add)?,
        Verb::RemoveListedLabel => labels::change_listed(draft, invocation, Change::Remove)?,
        Verb::Assign => assign::assign(draft, invocation)?,
        Verb::Unassign => assign::unassign(draft, invocation)?,
        Verb::Retitle => retitle(draft, invocation)?,
        Verb::HelpWanted => help_wanted(draft, invocation)?,
        Verb::RemoveHelpWanted => {
            Invitation::HelpWanted.remove(draft);
            Invitation::GoodFirstIssue.remove(draft);
        }
        Verb::GoodFirstIssue => Invitation::GoodFirstIssue.add(draft)?,
        Verb::RemoveGoodFirstIssue => Invitation::GoodFirstIssue.remove(draft),
    }
    Ok(())
}

fn diagnose(draft: &mut Draft, invocation: &mut Invocation) -> Result<(), Refusal> {
    if draft.is_off() && invocation.post.rank != Rank::Collaborator {
        return Err("a collaborator has turned firstlook off here".into());
    }
    draft.note_request();
    invocation.post.demand = Demand::Requested;
    Ok(())
}

fn withdraw(draft: &mut Draft, invocation: &mut Invocation) -> Result<(), Refusal> {
    if draft.thread.diagnosis_comment().is_none() {
        return Err("firstlook has posted no diagnosis here to withdraw".into());
    }
    let post = invocation.post.acknowledgement.post;
    if draft.memory.withdrawn_by != Some(post) {
        draft.memory.withdrawn_by = Some(post);
        let lead = draft.thread.marker().and_then(|marker| marker.lead);
        draft.memory.decisions.withdraw(lead.as_deref());
    }
    invocation.post.demand = invocation.post.demand.max(Demand::Revised);
    Ok(())
}

fn turn_off(draft: &mut Draft, invocation: &mut Invocation) {
    draft.memory.decisions.off = true;
    invocation.results.turned_off = true;
    // Nothing would take the label off again.
    let needs_information = &draft.rules.triage.needs_information;
    if has_name(&draft.memory.decisions.labels, needs_information) {
        draft.remove_label(needs_information);
    }
}

fn list_commands(draft: &Draft, invocation: &mut Invocation) -> Result<(), Refusal> {
    // Whoever mistypes `/firstlook remember` must not be told that it worked.
    if !matches!(invocation.line.first_argument().as_str(), "" | "help") {
        return Err("there is no such command; write `/firstlook` alone to list them".into());
    }
    let note = format!(
        "these commands work here:\n\n{}",
        table::listing(&draft.rules.commands)
    );
    add_name(&mut invocation.post.acknowledgement.notes, &note);
    Ok(())
}

fn close_as_duplicate(draft: &mut Draft, invocation: &mut Invocation) -> Result<(), Refusal> {
    let number = invocation
        .line
        .issue_number()
        .ok_or("name the original, as in `/duplicate #12`")?;
    let original = match draft.situation.originals.get(&number) {
        Some(original) if !original.is_pull_request() => original,
        _ => return Err("this repository has no such issue".into()),
    };
    if number == draft.issue.number {
        return Err("an issue cannot be its own duplicate".into());
    }
    invocation.results.duplicate_of = Some(number);
    draft.close(CloseReason::Duplicate, Some(original.id));
    Ok(())
}

/// The reason that the words after `/close` open with. Any others might mean anything, such as "only when it is fixed".
fn close_reason(arguments: &str) -> Result<CloseReason, Refusal> {
    let words = key(arguments);
    let words = words.strip_prefix("as ").unwrap_or(&words);
    if words.is_empty()
        || regex!("^(?:completed|fixed|done|resolved|solved)(?: |$)").is_match(words)
    {
        Ok(CloseReason::Completed)
    } else if regex!("^(?:not planned|wontfix|won t fix)(?: |$)").is_match(words) {
        Ok(CloseReason::NotPlanned)
    } else if regex!("^(?:a )?duplicate(?: |$)").is_match(words) {
        Ok(CloseReason::Duplicate)
    } else {
        Err("write `/close` alone, or with `fixed`, `not-planned` or `duplicate`".into())
    }
}

fn retitle(draft: &mut Draft, invocation: &mut Invocation) -> Result<(), Refusal> {
    let title = &invocation.line.arguments;
    let closing_keyword = regex!(
        r"(?i-u)\b(?:clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed))[: ]+(?:[\w.-]+/[\w.-]+)?#[0-9]"
    );
    if !draft.issue.is_open() {
        return Err("the issue is closed".into());
    }
    if title.is_empty() || title.chars().count() > LONGEST_TITLE {
        return Err("a title must have 1 to 256 characters".into());
    }
    if closing_keyword.is_match(title) {
        return Err(
            "a title must not contain words that close an issue, such as `fixes #12`".into(),
        );
    }
    if !invocation.post.has_retitled && draft.issue.title != *title {
        draft.issue.title.clone_from(title);
        draft.write(Action::Retitle {
            title: title.clone(),
        });
    }
    invocation.post.has_retitled = true;
    Ok(())
}

fn help_wanted(draft: &mut Draft, invocation: &Invocation) -> Result<(), Refusal> {
    // "/help me" asks for help, and not for a label.
    if !invocation.line.arguments.is_empty() {
        return Err(
            "written alone, it adds the label `help wanted`; `/firstlook` lists the commands"
                .into(),
        );
    }
    Invitation::HelpWanted.add(draft)
}
