//! One look at one issue: read it as it is now, plan, and write the difference.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::{Config, Engine};
use crate::{
    diagnosis::Diagnosis,
    duplicates::related::Related,
    github::{self, Api},
    history::{Outcome, Record, Talk},
    labels::RepositoryLabels,
    plan::{
        Memory, Plan, Planner,
        commands::{self, Order, Originals},
        lifecycle::{self, Verdict},
        marker,
    },
    report::Report,
    rules::policy::Mode,
    store::{Change, Source},
    thread::{Thread, is_insider},
};

/// How many people's roles are looked up in one thread, besides those who sent commands.
const MOST_ROLES: usize = 30;

/// What a look is for.
#[derive(Clone, Copy, Default)]
pub struct Intent {
    /// Run the commands that are outstanding, and diagnose the issue if it is enrolled.
    pub triage: bool,
    /// The issue was just opened, which enrols it.
    pub is_new: bool,
    /// Diagnose it, enrolled or not.
    pub request: bool,
    /// Diagnose it as if it were new, with the usual manners.
    pub enrol: bool,
    pub sweep: bool,
    pub apply: bool,
    /// Its writes yield to those of new issues and commands.
    pub background: bool,
    /// How long before the store's first sight of the repository an undelivered command still runs.
    pub command_grace: SignedDuration,
    /// Another time than the present.
    pub now: Option<Timestamp>,
}

pub struct Looked {
    pub plan: Plan,
    /// The actions were carried out: neither a dry run nor shadow mode held them back.
    pub applied: bool,
    pub verdict: Option<Verdict>,
    /// The report and its related issues, if it was diagnosed.
    pub diagnosed: Option<(Report, Vec<Related>)>,
}

impl Engine {
    /// `None` for a pull request, and for our own issue about broken rules.
    pub async fn look(
        &self,
        source: &Source,
        number: i64,
        intent: Intent,
    ) -> anyhow::Result<Option<Looked>> {
        let (api, config) = (self.api(source)?, self.config(source).await?);
        let rules = &*config.rules;
        let (issue, comments, me) =
            tokio::try_join!(api.issue(number), api.comments(number), self.github.me())?;
        if issue.pull_request.is_some() || (issue.user.is(me) && marker::key(&issue.body).is_some())
        {
            return Ok(None);
        }
        let mut thread = Thread {
            issue,
            comments,
            me: me.clone(),
            ..Thread::default()
        };
        let mut memory = self.store.memory(source.id, number).await?.recall(&thread);
        memory.enrolled |= intent.enrol
            || intent.triage && (intent.is_new || thread.issue.created_at > source.first_seen());
        let orders = if intent.triage {
            self.orders(source, &api, &config, &thread, &mut memory, intent)
                .await?
        } else {
            Vec::new()
        };

        let is_marked = lifecycle::stage(&thread.issue, &rules.sweep).is_some();
        let was_closed_by_us = thread.comments.iter().any(|comment| {
            thread
                .our_key(comment)
                .is_some_and(|key| key.starts_with("closed:"))
        });
        let has_work = thread.issue.has_label(&rules.triage.needs_information)
            || was_closed_by_us
            || memory.enrolled
            || intent.request
            || intent.sweep
            || is_marked
            || !orders.is_empty();
        let mut labels = RepositoryLabels::default();
        let mut originals = Originals::new();
        if has_work {
            self.read_details(&api, &config, &mut thread, &orders, intent)
                .await?;
            // Adding a label that was just renamed would create it again.
            labels = self
                .labels(source, &config, intent.is_new || !orders.is_empty())
                .await?;
            originals = read_originals(&api, &orders).await?;
        }
        if intent.sweep || (is_marked && rules.sweep.enabled && thread.issue.is_open()) {
            thread.body_edit = self
                .github
                .body_edit(source.installation, &source.name, number)
                .await;
        }

        let mut planner = Planner::new(
            &thread,
            rules,
            memory.clone(),
            Some(&labels),
            intent.now.unwrap_or_else(Timestamp::now),
            source.first_seen() - intent.command_grace,
        );
        planner.obey(&orders, &originals);
        if intent.request {
            planner.request();
        }
        let (record, diagnosed) =
            if (intent.triage || intent.request || intent.enrol) && planner.wants_diagnosis() {
                let mut report = Report::of(&thread.issue, rules, &config.templates);
                let secrets = self
                    .complete(&mut report, source, &config, &thread, &planner)
                    .await?;
                let diagnosis = Diagnosis::of(&report, rules, &planner.record().withdrawn);
                let record = Record::new(
                    &thread.issue,
                    &report,
                    Outcome::of(&diagnosis, &planner.record().withdrawn),
                    rules,
                );
                let references = self.references(source, &record, &diagnosis).await?;
                planner.diagnose(&diagnosis, &references);
                planner.warn_of_secrets(&secrets);
                (record, Some((report, references.related)))
            } else {
                if intent.triage {
                    let secrets = self
                        .check_attachments(source, &config, &thread, &planner)
                        .await?;
                    planner.warn_of_secrets(&secrets);
                }
                (Record::read(&thread.issue, rules, &config.templates), None)
            };
        if intent.triage {
            planner.follow_reporters_reply();
        }
        let verdict = match intent.sweep {
            true => Some(planner.sweep(self.store.is_original(source.id, number).await?)),
            false => (intent.triage && planner.revive()).then_some(Verdict::Revived),
        };
        let plan = planner.finish();

        self.remember(source, &config, &thread, &record, diagnosed.is_some(), None)
            .await?;
        let applied = intent.apply && !self.settings.dry_run && rules.triage.mode != Mode::Shadow;
        let looked = intent.triage.then_some(&thread.issue);
        if applied {
            self.apply(source, &config, number, &plan, intent.background, looked)
                .await?;
            self.metrics.count_plan(&plan, &memory);
            if plan.duplicate_of.is_some() {
                self.remember(
                    source,
                    &config,
                    &thread,
                    &record,
                    diagnosed.is_some(),
                    plan.duplicate_of,
                )
                .await?;
            }
        } else if intent.apply {
            plan.actions
                .iter()
                .for_each(|action| tracing::info!(text = action.body(), "would {action}"));
            // Commands that were only rehearsed must not run when the repository goes live.
            memory.done.extend(orders.iter().map(|order| order.comment));
            self.store
                .save_memory(source.id, number, &memory, looked)
                .await?;
        }
        Ok(Some(Looked {
            plan,
            applied,
            verdict,
            diagnosed,
        }))
    }

    /// The orders that are still to run. Those with nothing to run are marked as done.
    async fn orders(
        &self,
        source: &Source,
        api: &Api,
        config: &Config,
        thread: &Thread,
        memory: &mut Memory,
        intent: Intent,
    ) -> anyhow::Result<Vec<Order>> {
        let delivered = self
            .store
            .delivered_orders(source.id, thread.issue.number)
            .await?;
        let mut orders = Vec::new();
        for order in commands::outstanding(
            thread,
            &config.rules,
            memory,
            &delivered,
            source.first_seen() - intent.command_grace,
        ) {
            // Our reaction is the part of the ledger that outlives the database.
            if order.is_empty()
                || (order.has_reactions
                    && api
                        .has_reacted(thread.issue.number, order.comment, &thread.me)
                        .await?)
            {
                memory.done.insert(order.comment);
            } else {
                orders.push(order);
            }
        }
        Ok(orders)
    }

    /// Adds the thread's events and its people's roles.
    async fn read_details(
        &self,
        api: &Api,
        config: &Config,
        thread: &mut Thread,
        orders: &[Order],
        intent: Intent,
    ) -> github::Result<()> {
        let (issue, robots) = (&thread.issue, &config.rules.commands.robots);
        let is_untouched = intent.is_new
            && issue.updated_at == issue.created_at
            && issue.labels.is_empty()
            && thread.comments.is_empty();
        if !is_untouched {
            thread.events = api.events(issue.number).await?;
        }
        if intent.sweep {
            thread
                .events
                .extend(api.cross_references(issue.number).await?);
        }
        let repliers = thread
            .replies(robots)
            .rev()
            .map(|reply| (&reply.user, reply.author_association.as_str()));
        let people = [(&issue.user, issue.author_association.as_str())]
            .into_iter()
            .chain(repliers);
        let people = people
            .filter(|(user, _)| !user.login.is_empty() && !user.is_bot(robots))
            .unique_by(|(user, _)| &user.login)
            .collect_vec();
        let mut maintainers = Vec::new();
        for (index, (user, association)) in people.into_iter().enumerate() {
            // Rights are never taken from a cache, nor from the association.
            let is_sender = orders.iter().any(|order| order.sender.login == user.login);
            let is_maintainer =
                match is_sender || (index < MOST_ROLES && !self.github.is_anonymous()) {
                    true => match config.is_maintainer(api, &user.login, is_sender).await {
                        // Only those who can push may ask for others' roles.
                        Err(github::Error::Refused { .. }) if !is_sender => is_insider(association),
                        role => role?,
                    },
                    false => is_insider(association),
                };
            maintainers.extend(is_maintainer.then(|| user.login.clone()));
        }
        thread.maintainers.extend(maintainers);
        Ok(())
    }

    /// Brings the issue's history up to date.
    async fn remember(
        &self,
        source: &Source,
        config: &Config,
        thread: &Thread,
        record: &Record,
        is_diagnosed: bool,
        closed_for: Option<i64>,
    ) -> sqlx::Result<()> {
        let (issue, mut talk) = (&thread.issue, Talk::default());
        let original = talk.hear_all(
            &thread.comments,
            issue,
            |user| thread.is_maintainer(user),
            &config.rules.commands.robots,
        );
        // No delivery will tell us of our own closing.
        let closed = closed_for.filter(|_| issue.is_open()).map(|_| {
            let issue = crate::thread::Issue {
                state: "closed".into(),
                closed_at: Some(Timestamp::now()),
                ..record.issue.clone()
            };
            Record {
                issue,
                ..record.clone()
            }
        });
        let diagnosed = is_diagnosed.then_some(&record.outcome);
        let heard = Change::Heard {
            number: issue.number,
            talk: &talk,
            original: closed_for.or(original),
            diagnosed,
        };
        self.store
            .change_history(
                source.id,
                &[Change::Listed(closed.as_ref().unwrap_or(record)), heard],
            )
            .await
    }
}

async fn read_originals(api: &Api, orders: &[Order]) -> github::Result<Originals> {
    let mut originals = Originals::new();
    for number in orders
        .iter()
        .flat_map(Order::named_originals)
        .unique()
        .collect_vec()
    {
        match api.issue(number).await {
            Ok(original) => drop(originals.insert(number, original)),
            Err(error) if error.is_gone() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(originals)
}
