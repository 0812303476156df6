//! Telling people that they have posted a secret.

use super::{commands::Demand, comment, draft::Draft, situation::SecretsByPost, triage};
use crate::model::{ThreadPost, marker::PostKey};

/// Someone who has had more replies than this from us in a day gets no further warning.
const MOST_EARLIER_REPLIES: usize = 3;

/// The posts to look for secrets in. On an issue that gets no diagnosis, those are only the new comments.
pub(super) fn posts_to_check<'a>(draft: &Draft<'a>, demand: Demand) -> Vec<ThreadPost<'a>> {
    let thread = draft.thread;
    let mut posts = Vec::new();
    if draft.is_off() {
        return posts;
    }
    if triage::wants_diagnosis(draft, demand) {
        posts.push(thread.body());
        posts.extend(thread.replies().map(ThreadPost::from));
    } else if draft.situation.occasion.follows_thread() && !draft.is_skipped() {
        posts.extend(
            thread
                .replies()
                .filter(|reply| draft.is_recent(reply))
                .map(ThreadPost::from),
        );
    }
    posts
}

pub(super) fn warn(draft: &mut Draft, post: &ThreadPost, secrets: &SecretsByPost) {
    let Some(found) = secrets.get(&post.id) else {
        return;
    };
    if post.author.is_deleted() || draft.thread.is_bot(post.author) {
        return;
    }
    let mut kinds = Vec::new();
    for secret in &draft.rules.secrets {
        if secret.any.iter().any(|probe| found.contains(probe)) {
            kinds.push(secret.name.as_str());
        }
    }
    if !kinds.is_empty() && draft.replies_to(post.author) <= MOST_EARLIER_REPLIES {
        draft.post_once(
            PostKey::SecretWarning(post.id),
            &comment::secret_warning(&post.author.login, &kinds),
        );
    }
}
