//! `/firstlook remember` and `/firstlook forget`.

use super::invocation::{Demand, Invocation, Refusal};
use crate::{
    lessons::{self, Lesson, proposal::Proposal},
    model::{PostId, marker::PostKey},
    plan::{action::Action, draft::Draft},
    text::{count, quote::code},
};

pub(super) fn remember(draft: &mut Draft, invocation: &Invocation) -> Result<(), Refusal> {
    let PostId::Comment(command) = invocation.post.acknowledgement.post else {
        return Err("write the answer and the command in a comment".into());
    };
    if !draft.may_comment() {
        return Err(
            "firstlook saves an answer by posting a comment, and it may not comment here".into(),
        );
    }
    let proposal = match draft.situation.proposals.get(&command) {
        Some(Ok(proposal)) => proposal,
        Some(Err(reason)) => return Err(Refusal(reason.clone())),
        None => return Ok(()),
    };
    let key = PostKey::Lesson(command);
    if !draft.memory.posted.contains(&key) {
        let body = key.with_contents(
            &proposal.taught,
            &confirmation(invocation.sender(), proposal),
        );
        draft.write(Action::Post { key, body });
    }
    draft.add_own_label(lessons::LABEL);
    Ok(())
}

fn confirmation(sender: &str, proposal: &Proposal) -> String {
    let matches = match proposal.matches {
        0 => "no other issue so far".into(),
        several => count(several, "other issue"),
    };
    format!(
        "@{sender} from now on, whoever reports this error gets your answer:\n\n> {}\n\n\
         It matches {matches}. Edit your answer to change it, or reply `/firstlook forget` to end this.",
        code(&proposal.taught.pattern),
    )
}

/// Ends the lessons that were taught here, or else the one that was repeated here.
pub(super) fn forget(draft: &mut Draft, invocation: &mut Invocation) -> Result<(), Refusal> {
    let mut taught_here = lessons::in_thread(draft.thread, draft.rules);
    taught_here
        .retain(|lesson| PostId::Comment(lesson.command) < invocation.post.acknowledgement.post);
    if !taught_here.is_empty() {
        for lesson in &taught_here {
            end(draft, lesson);
        }
        draft.remove_label(lessons::LABEL);
        return Ok(());
    }

    let lead = draft.thread.marker().and_then(|marker| marker.lead);
    let repeated = draft
        .situation
        .lessons
        .iter()
        .find(|lesson| Some(lesson.id()) == lead);
    end(
        draft,
        repeated.ok_or("no answer was taught or repeated here")?,
    );
    draft.memory.decisions.withdraw(lead.as_deref());
    invocation.post.demand = invocation.post.demand.max(Demand::Revised);
    Ok(())
}

/// A confirmation without its pattern teaches nothing.
fn end(draft: &mut Draft, lesson: &Lesson) {
    draft.write(Action::Edit {
        comment: lesson.confirmation,
        body: PostKey::Lesson(lesson.command)
            .above("<sub>firstlook · This answer is no longer repeated.</sub>"),
    });
}
