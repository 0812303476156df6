//! Reads an issue as it is now, with no more requests than its plan can need.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use itertools::Itertools;
use jiff::Timestamp;

use super::config::{Config, Freshness};
use crate::{
    commands::parse,
    github::{self, Api, GitHub},
    model::{
        Event, Issue, PostId, Source, Thread, ThreadPost, is_insider,
        labels::RepositoryLabels,
        marker::{PostKey, SweepStep},
    },
    plan::{
        action::Receipt,
        commands,
        lifecycle::schedule,
        memory::Memory,
        situation::{Examination, Occasion, PendingCommands, Situation, Storage},
    },
    rules::Rules,
    store::Store,
};

/// How many people's roles are looked up in one thread, besides those who sent commands.
const MOST_ROLES: usize = 30;

/// Which issue is looked at, and why.
#[derive(Clone, Copy)]
pub struct Look<'a> {
    pub source: &'a Source,
    pub number: i64,
    pub occasion: Occasion,
    pub now: Timestamp,
    /// What was posted before this was posted before firstlook came.
    pub watched_since: Timestamp,
    /// An older command runs only if it was delivered to us.
    pub commands_since: Timestamp,
    pub storage: Storage,
}

impl<'a> Look<'a> {
    pub fn new(source: &'a Source, number: i64, occasion: Occasion) -> Self {
        Self {
            source,
            number,
            occasion,
            now: Timestamp::now(),
            watched_since: source.first_seen,
            commands_since: source.first_seen,
            storage: Storage::Database,
        }
    }
}

pub(super) struct ThreadReader {
    pub store: Store,
    pub github: Arc<GitHub>,
}

impl ThreadReader {
    /// `None` for a pull request, and for our own issue about broken rules.
    pub async fn read<'r>(
        &self,
        look: Look<'_>,
        config: &'r Config,
    ) -> anyhow::Result<Option<Situation<'r>>> {
        let api = self.github.api(look.source)?;
        let (issue, comments, me) = tokio::try_join!(
            api.issue(look.number),
            api.comments(look.number),
            self.github.me()
        )?;
        if issue.is_pull_request() || (issue.user.is(me) && PostKey::of(&issue.body).is_some()) {
            return Ok(None);
        }
        let thread = Thread {
            issue,
            comments,
            me: me.clone(),
            robots: config.rules.commands.robots.clone(),
            ..Thread::default()
        };
        let memory = self.recall(look, &thread).await?;
        let mut situation = Situation::new(look.occasion, thread, &config.rules, memory);
        situation.lessons = &config.lessons;
        situation.now = look.now;
        situation.watched_since = look.watched_since;
        situation.commands_since = look.commands_since;
        situation.storage = look.storage;
        situation.labels = Some(RepositoryLabels::default());
        if look.occasion.follows_thread() {
            self.find_pending_commands(look, &api, &mut situation)
                .await?;
        }
        if may_need_changes(&situation)
            || !answered_labels(&situation.thread.issue, config)
                .await?
                .is_empty()
        {
            self.read_details(look, &api, config, &mut situation)
                .await?;
        }
        if look.storage == Storage::Cache {
            drop_unrecordable_commands(&api, &mut situation).await?;
        }
        Ok(Some(situation))
    }

    async fn recall(&self, look: Look<'_>, thread: &Thread) -> sqlx::Result<Memory> {
        let mut memory = self.store.memory(look.source.id, look.number).await?;
        memory.recall(thread);
        memory.enrolled |= match look.occasion {
            Occasion::Opened | Occasion::NewSignature => true,
            Occasion::Changed | Occasion::DueForSweep => {
                thread.issue.created_at > look.source.first_seen.min(look.commands_since)
            }
            Occasion::SweepOnly | Occasion::Requested => false,
        };
        Ok(memory)
    }

    async fn find_pending_commands(
        &self,
        look: Look<'_>,
        api: &Api,
        situation: &mut Situation<'_>,
    ) -> anyhow::Result<()> {
        let delivered = self
            .store
            .delivered_commands(look.source.id, look.number)
            .await?;
        let body = situation.thread.body();
        let has_undelivered_body = body.created_at > look.commands_since
            && !delivered.contains_key(&body.id)
            && !situation.memory.commands_run.contains(&body.id);
        if has_undelivered_body && body.may_be_edited() && !parse::lines(body.text).is_empty() {
            situation.thread.body_edit = self.github.body_edit(look.source, look.number).await;
        }
        for pending in commands::pending(situation, &delivered) {
            let mut is_done = pending.commands.is_empty();
            // Our reaction is the record of a command's having run that outlives the database.
            if !is_done && pending.may_have_reactions {
                let ours = api
                    .reactions_by(&situation.thread.me, look.number, pending.post)
                    .await?;
                is_done = ours
                    .iter()
                    .any(|&reaction| reaction.acknowledges(pending.post));
            }
            if is_done {
                situation.memory.commands_run.insert(pending.post);
            } else {
                situation.pending_commands.push(pending);
            }
        }

        Ok(())
    }

    /// Adds to the memory the posts that are not in the thread, but whose receipts show that we made them.
    pub async fn recall_deleted_posts(
        &self,
        source: &Source,
        situation: &mut Situation<'_>,
        examination: &Examination<'_>,
    ) -> github::Result<()> {
        let Situation { thread, memory, .. } = situation;
        let mut keys = Vec::new();
        // On an issue that has just been opened, the reaction is another workflow's.
        if examination.diagnosed.is_some()
            && thread.body().may_have_reactions()
            && situation.occasion != Occasion::Opened
        {
            keys.push(PostKey::Diagnosis);
        }
        for (&post, secrets) in &examination.secrets {
            if !secrets.is_empty() {
                keys.push(PostKey::SecretWarning(post));
            }
        }
        keys.retain(|key| !memory.posted.contains(key));
        let api = self.github.api(source)?;
        for key in keys {
            let Some(receipt) = Receipt::of(&key) else {
                continue;
            };
            if api
                .reactions_by(&thread.me, thread.issue.number, receipt.post)
                .await?
                .contains(&receipt.reaction)
            {
                memory.posted.insert(key);
            }
        }
        Ok(())
    }

    /// Adds the events, the roles, the repository's labels, and what commands or a sweep must know.
    async fn read_details(
        &self,
        look: Look<'_>,
        api: &Api,
        config: &Config,
        situation: &mut Situation<'_>,
    ) -> anyhow::Result<()> {
        let Situation {
            thread,
            pending_commands,
            ..
        } = situation;
        if look.occasion != Occasion::Opened || !is_untouched(thread) {
            thread.events = api.events(look.number).await?;
        }
        if look.occasion.sweeps() {
            thread
                .events
                .extend(api.cross_references(look.number).await?);
            situation.is_original = self.store.is_original(look.source.id, look.number).await?;
        }
        if look.occasion.sweeps() || may_be_revived(&thread.issue, &config.rules) {
            thread.body_edit = self.github.body_edit(look.source, look.number).await;
        }
        thread.maintainers = self
            .find_maintainers(thread, pending_commands, config)
            .await?
            .into_iter()
            .collect();
        for login in labellers(thread, &answered_labels(&thread.issue, config).await?) {
            let is_maintainer = match config.is_maintainer(&login, Freshness::MayBeCached).await {
                Err(github::Error::Refused { .. }) => false,
                answer => answer?,
            };
            if is_maintainer {
                thread.maintainers.insert(login);
            }
        }

        // Adding a label that was just renamed would create it again.
        let will_add_labels = look.occasion == Occasion::Opened || !pending_commands.is_empty();
        let freshness = if will_add_labels {
            Freshness::MustBeFresh
        } else {
            Freshness::MayBeCached
        };
        situation.labels = Some(config.labels(freshness).await?);
        situation.originals = read_originals(api, pending_commands).await?;
        Ok(())
    }

    async fn find_maintainers(
        &self,
        thread: &Thread,
        pending: &[PendingCommands],
        config: &Config,
    ) -> github::Result<Vec<String>> {
        let mut posts = vec![thread.body()];
        posts.extend(thread.replies().rev().map(ThreadPost::from));
        posts.retain(|post| !post.author.login.is_empty() && !thread.is_bot(post.author));
        let one_for_each_author = posts
            .into_iter()
            .unique_by(|post| &post.author.login)
            .collect_vec();

        let mut maintainers = Vec::new();
        for (index, post) in one_for_each_author.into_iter().enumerate() {
            let login = &post.author.login;
            let is_maintainer = if pending
                .iter()
                .any(|commands| commands.sender.login == *login)
            {
                // Rights are never taken from a cache, nor from the association.
                config.is_maintainer(login, Freshness::MustBeFresh).await?
            } else if index >= MOST_ROLES || self.github.is_anonymous() {
                is_insider(post.association)
            } else {
                match config.is_maintainer(login, Freshness::MayBeCached).await {
                    // Only those who can push may ask for others' roles.
                    Err(github::Error::Refused { .. }) => is_insider(post.association),
                    answer => answer?,
                }
            };
            if is_maintainer {
                maintainers.push(login.clone());
            }
        }
        Ok(maintainers)
    }
}

/// Most issues from before firstlook came need nothing, and cost no further request.
fn may_need_changes(situation: &Situation<'_>) -> bool {
    let Situation { thread, rules, .. } = situation;
    situation.memory.enrolled
        || situation.occasion != Occasion::Changed
        || !situation.pending_commands.is_empty()
        || thread.issue.has_label(&rules.triage.needs_information)
        || schedule::reached_step(&thread.issue, &rules.sweep).is_some()
        || thread.last_notice(SweepStep::Close).is_some()
}

/// The issue's labels that a response waits for, by their present names.
async fn answered_labels(issue: &Issue, config: &Config) -> anyhow::Result<Vec<String>> {
    let mut answered = Vec::new();
    let awaited = config
        .rules
        .responses()
        .filter_map(|response| response.labelled.as_ref())
        .collect_vec();
    if awaited.is_empty() || issue.labels.is_empty() {
        return Ok(answered);
    }
    let labels = config.labels(Freshness::MayBeCached).await?;
    for label in awaited {
        if let Some(name) = labels.current_name(label)
            && issue.has_label(name)
        {
            answered.push(name.into());
        }
    }
    Ok(answered)
}

/// The people who added these labels, unless they are known as maintainers or as the reporter.
fn labellers(thread: &Thread, labels: &[String]) -> BTreeSet<String> {
    let mut logins = BTreeSet::new();
    for label in labels {
        if let Some(Event { actor, .. }) = thread.label_event(label)
            && !actor.is_deleted()
            && !thread.is_bot(actor)
            && !thread.is_reporter(actor)
            && !thread.is_maintainer(actor)
        {
            logins.insert(actor.login.clone());
        }
    }
    logins
}

/// Drops the commands that an earlier run may have seen without leaving a record. That is so on a locked issue,
/// which takes no reaction, and before a change to the rules or the workflow, which may have ended a dry run.
async fn drop_unrecordable_commands(
    api: &Api,
    situation: &mut Situation<'_>,
) -> github::Result<()> {
    let Situation {
        thread,
        pending_commands,
        ..
    } = situation;
    if !pending_commands.iter().any(|pending| pending.is_caught_up) {
        return Ok(());
    }
    let unlocked = thread.last_event("unlocked").map(|event| event.created_at);
    let recorded_since = api.last_change_of_setup().await?.max(unlocked);
    let is_recordable = |pending: &PendingCommands| {
        !thread.issue.locked && Some(pending.posted_at) > recorded_since
    };
    pending_commands.retain(|pending| !pending.is_caught_up || is_recordable(pending));
    Ok(())
}

/// An issue to which nothing has happened has no events.
fn is_untouched(thread: &Thread) -> bool {
    thread.issue.updated_at == thread.issue.created_at
        && thread.issue.labels.is_empty()
        && thread.comments.is_empty()
}

fn may_be_revived(issue: &Issue, rules: &Rules) -> bool {
    rules.sweep.enabled && issue.is_open() && schedule::reached_step(issue, &rules.sweep).is_some()
}

async fn read_originals(
    api: &Api,
    pending: &[PendingCommands],
) -> github::Result<HashMap<i64, Issue>> {
    let mut originals = HashMap::new();
    for number in pending
        .iter()
        .flat_map(PendingCommands::named_originals)
        .unique()
        .collect_vec()
    {
        if let Some(original) = api.issue_if_there(number).await? {
            originals.insert(number, original);
        }
    }
    Ok(originals)
}

/// The posts whose commands a plan for this situation runs.
pub(super) fn posts_with_commands(situation: &Situation<'_>) -> impl Iterator<Item = PostId> {
    situation
        .pending_commands
        .iter()
        .map(|pending| pending.post)
}
