//! Where the pages get their issues and rules: the service's database, or a history that has been replayed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::frame::{Choices, Frame, ListedRepository, PERIODS};
use crate::{
    engine::{Engine, config::RulesInForce},
    history::IssueRecord,
    model::{Issue, Source, SourceId},
    report::template::Templates,
    store::{Columns, HistoryRow, Note, Selection},
    text::count,
    tools::{
        backtest::Reader,
        outcome::{NEWEST_REPLAYED, Replay},
        overview::{Period, WaitingIssue},
    },
};

/// The pages matter most when GitHub is down, so after this they make do with the operator's rules.
const CONFIG_WAIT: Duration = Duration::from_secs(2);
/// How long a replay of the database serves the next pages.
const REPLAY_LIFE: Duration = Duration::from_mins(1);

pub enum Site {
    Live(LiveSite),
    File(FileSite),
}

pub struct LiveSite {
    pub(super) engine: Arc<Engine>,
    last_replay: Mutex<Option<KeptReplay>>,
}

struct KeptReplay {
    source: SourceId,
    rules_digest: String,
    made_at: Instant,
    replay: Arc<Replay>,
}

pub struct FileSite {
    name: String,
    replay: Arc<Replay>,
    in_force: RulesInForce,
    templates: Arc<Templates>,
    caveats: Vec<String>,
    /// The time of its last issue.
    now: Timestamp,
}

/// One repository or file.
pub(super) struct View {
    pub frame: Frame,
    source: Option<Source>,
    pub in_force: RulesInForce,
    pub templates: Arc<Templates>,
    now: Timestamp,
}

impl View {
    fn new(name: &str, choices: Choices, in_force: &RulesInForce) -> Self {
        Self {
            frame: Frame {
                name: name.into(),
                choices,
                ..Frame::default()
            },
            source: None,
            in_force: in_force.clone(),
            templates: Arc::default(),
            now: Timestamp::now(),
        }
    }

    pub fn period(&self) -> Period {
        let weeks = match self.frame.choices.weeks {
            0 => None,
            weeks => Some(weeks),
        };
        Period {
            end: self.now,
            weeks,
        }
    }
}

/// What a history leaves open, in sentences.
fn caveats(issues: &[Issue]) -> Vec<String> {
    let mut caveats = Vec::new();
    if !issues.iter().any(Issue::is_dated) {
        caveats.push("This history has no dates, so nothing here depends on time.".into());
    }
    let is_untold = |issue: &&Issue| {
        let names_roles = issue
            .comments
            .listed
            .iter()
            .any(|comment| !comment.author_association.is_empty());
        issue.is_open() && issue.comments.count > 0 && issue.answered.is_none() && !names_roles
    };
    let untold = issues.iter().filter(is_untold).count();
    if untold > 0 {
        caveats.push(format!(
            "For {} with comments, this history does not tell whether a maintainer wrote one. They count as waiting.",
            count(untold, "open issue")
        ));
    }
    if issues
        .iter()
        .all(|issue| issue.state.is_empty() && issue.closed_at.is_none())
    {
        caveats.push(
            "This history does not tell which issues are closed, so all count as open.".into(),
        );
    }
    caveats
}

impl Site {
    pub fn live(engine: Arc<Engine>) -> Self {
        Self::Live(LiveSite {
            engine,
            last_replay: Mutex::default(),
        })
    }

    pub fn of_history(
        name: String,
        issues: Vec<Issue>,
        replay: Replay,
        in_force: RulesInForce,
        templates: Arc<Templates>,
    ) -> Self {
        Self::File(FileSite {
            name,
            replay: replay.into(),
            in_force,
            templates,
            caveats: caveats(&issues),
            now: issues
                .iter()
                .map(|issue| issue.created_at)
                .max()
                .unwrap_or_default(),
        })
    }

    pub(super) async fn view(&self, mut choices: Choices) -> anyhow::Result<View> {
        choices.weeks = choices.weeks.min(PERIODS[PERIODS.len() - 1]);
        match self {
            Self::Live(live) => live.view(choices).await,
            Self::File(file) => {
                let mut view = View::new(&file.name, choices, &file.in_force);
                view.templates = file.templates.clone();
                view.now = file.now;
                view.frame.caveats = file.caveats.clone();
                view.frame.is_undated = file.now == Timestamp::UNIX_EPOCH;
                Ok(view)
            }
        }
    }

    /// The issues of the view's period, and perhaps others.
    pub(super) async fn records(
        &self,
        view: &View,
        selection: Selection,
        columns: Columns,
    ) -> anyhow::Result<Arc<[IssueRecord]>> {
        let engine = match self {
            Self::File(file) => return Ok(file.replay.records.clone()),
            Self::Live(live) => &live.engine,
        };
        let Some(source) = &view.source else {
            return Ok(Arc::default());
        };
        let period = view.period();
        let pick = |_: &HistoryRow, record: IssueRecord| {
            if period.holds(&record.issue) {
                Some(record)
            } else {
                None
            }
        };
        Ok(engine
            .store
            .pick_history(source.id, selection, columns, pick)
            .await?
            .into())
    }

    /// The issues of the view's period that wait for a maintainer, oldest first.
    pub(super) async fn waiting(&self, view: &View) -> anyhow::Result<Vec<WaitingIssue>> {
        let period = view.period();
        let pick = |record: &IssueRecord| {
            if period.holds(&record.issue) {
                WaitingIssue::of(record)
            } else {
                None
            }
        };
        let mut waiting = match (self, &view.source) {
            (Self::File(file), _) => file.replay.records.iter().filter_map(pick).collect(),
            (Self::Live(live), Some(source)) => {
                let store = &live.engine.store;
                store
                    .pick_history(source.id, Selection::Open, Columns::Brief, |_, record| {
                        pick(&record)
                    })
                    .await?
            }
            (Self::Live(_), None) => Vec::new(),
        };
        waiting.sort();
        Ok(waiting)
    }

    /// A file's whole history, or a repository's newest issues under its present rules.
    pub(super) async fn replay(&self, view: &View) -> anyhow::Result<Arc<Replay>> {
        let live = match self {
            Self::File(file) => return Ok(file.replay.clone()),
            Self::Live(live) => live,
        };
        let mut last = live.last_replay.lock().await;
        let source = view.source.as_ref().map(|source| source.id);
        if let Some(kept) = &*last
            && Some(kept.source) == source
            && kept.rules_digest == view.in_force.rules.digest
            && kept.made_at.elapsed() < REPLAY_LIFE
        {
            return Ok(kept.replay.clone());
        }
        let replay = live
            .replay(view, Selection::Newest(NEWEST_REPLAYED as i64))
            .await?;
        *last = source.map(|source| KeptReplay {
            source,
            rules_digest: view.in_force.rules.digest.clone(),
            made_at: Instant::now(),
            replay: replay.clone(),
        });
        Ok(replay)
    }

    /// A replay that holds this issue, if there is such an issue.
    pub(super) async fn replay_with(
        &self,
        view: &View,
        number: i64,
    ) -> anyhow::Result<Arc<Replay>> {
        let replay = self.replay(view).await?;
        match self {
            Self::Live(live) if replay.place_of(number).is_none() => {
                live.replay(view, Selection::One(number)).await
            }
            _ => Ok(replay),
        }
    }
}

impl LiveSite {
    async fn view(&self, choices: Choices) -> anyhow::Result<View> {
        let engine = &self.engine;
        let repositories = engine.store.repositories().await?;
        let wanted = choices.repository.map(SourceId::Repository);
        let chosen = repositories.iter().find(|source| Some(source.id) == wanted);
        let Some(source) = chosen.or(repositories.first()) else {
            return Ok(View::new(
                "No repository yet",
                choices,
                &engine.configs.operators,
            ));
        };

        let mut view = View::new(&source.name, choices, &engine.configs.operators);
        view.source = Some(source.clone());
        if let Ok(Ok(config)) = tokio::time::timeout(CONFIG_WAIT, engine.configs.get(source)).await
        {
            view.in_force = RulesInForce {
                stack: config.stack.clone(),
                rules: config.rules.clone(),
            };
            view.templates = config.templates.clone();
        }
        view.frame.problems = engine.store.note(source.id, Note::RuleProblems).await?;
        for repository in &repositories {
            let SourceId::Repository(id) = repository.id else {
                continue;
            };
            view.frame.repositories.push(ListedRepository {
                id,
                name: repository.name.clone(),
            });
            if repository.id == source.id {
                view.frame.choices.repository = Some(id);
            }
        }
        Ok(view)
    }

    async fn replay(&self, view: &View, selection: Selection) -> anyhow::Result<Arc<Replay>> {
        let mut records = Vec::new();
        if let Some(source) = &view.source {
            records = self
                .engine
                .store
                .history(source.id, selection, Columns::WithBody)
                .await?;
        }
        let reader = Reader {
            rules: &view.in_force.rules,
            templates: &view.templates,
        };
        let model = self.engine.model();
        Ok(tokio::task::block_in_place(|| Replay::of_stored(&records, reader, model)).into())
    }
}
