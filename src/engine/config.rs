//! What a repository says about itself: its rules, templates, labels and roles, each kept for a while.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use regex::regex;

use super::{lessons::Lessons, per_source::PerSource};
use crate::{
    github::{self, Api, FileContents, GitHub},
    lessons::Lesson,
    model::{
        Source,
        labels::{Label, RepositoryLabels},
    },
    report::template::Templates,
    rules::{
        REPOSITORY_FILE, Rules,
        layers::{Layer, Stack},
        problem::{Problems, RulesText},
    },
    store::{Note, Store},
};

/// How long a change can go unnoticed when its delivery is lost.
const FRESH_FOR: Duration = Duration::from_secs(600);
/// The same where no issue has changed. Reading a configuration costs a request for each file that is not there.
pub(super) const IDLE_FOR: Duration = Duration::from_hours(24);
const MOST_INCLUDES: usize = 50;

/// The text of a repository's rules file and of those that it includes, by path.
type RuleFiles = BTreeMap<String, String>;

#[derive(Clone)]
pub struct RulesInForce {
    pub stack: Stack,
    pub rules: Arc<Rules>,
}

impl RulesInForce {
    pub fn compile(stack: Stack) -> Result<Self, Problems> {
        Ok(Self {
            rules: Arc::new(Rules::compile(&stack)?),
            stack,
        })
    }

    /// These rules with a repository's files laid over them.
    fn overlaid(&self, files: &RuleFiles) -> Result<Self, Problems> {
        let read = |path: &str| match files.get(path) {
            Some(text) => Ok(RulesText::new(path, text)),
            None => Err("there is no such file".to_owned()),
        };
        let Ok(main) = read(REPOSITORY_FILE) else {
            return Ok(self.clone());
        };
        let layer = Layer::parse(main, |include| read(&beside_main(include)))?;
        Self::compile(self.stack.overlaid(layer)?)
    }

    /// These rules with the lessons' signatures on top. One that the rules have taken in is theirs now.
    fn taught(self, lessons: &[Lesson]) -> Result<Self, Problems> {
        let new = lessons
            .iter()
            .filter(|lesson| self.rules.signature(&lesson.id()).is_none());
        let text: String = new.map(Lesson::to_toml).collect();
        if text.is_empty() {
            return Ok(self);
        }
        let layer = Layer::of_text("the taught answers", &text)?;
        Self::compile(self.stack.overlaid(layer)?)
    }
}

/// Why a repository's own rules file is not in force.
pub enum RulesTrouble {
    Mistakes(Vec<String>),
    /// Our credentials may not read it, which is the operator's to mend.
    Forbidden(String),
    Unreadable(String),
}

impl RulesTrouble {
    pub fn messages(&self) -> &[String] {
        match self {
            Self::Mistakes(messages) => messages,
            Self::Forbidden(message) | Self::Unreadable(message) => std::slice::from_ref(message),
        }
    }
}

/// Whether something that was read a few minutes ago will do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Freshness {
    MayBeCached,
    MustBeFresh,
}

/// One repository's configuration.
pub struct Config {
    pub stack: Stack,
    pub rules: Arc<Rules>,
    pub templates: Arc<Templates>,
    pub lessons: Vec<Lesson>,
    pub trouble: Option<RulesTrouble>,
    source: Source,
    api: Api,
    store: Store,
    read_at: Instant,
    labels: Mutex<Option<RepositoryLabels>>,
    /// Whether each login is a maintainer's.
    roles: Mutex<HashMap<String, bool>>,
}

impl Config {
    pub fn problems(&self) -> &[String] {
        self.trouble.as_ref().map_or(&[], RulesTrouble::messages)
    }

    fn is_current_for(&self, source: &Source, greatest_age: Duration) -> bool {
        let is_reached_alike =
            self.source.name == source.name && self.source.access == source.access;
        is_reached_alike
            && self.source.revision >= source.revision
            && self.read_at.elapsed() < greatest_age
    }

    pub(super) async fn labels(&self, freshness: Freshness) -> anyhow::Result<RepositoryLabels> {
        let cached = self.labels.lock().expect("never poisoned").clone();
        if let Some(labels) = cached
            && freshness == Freshness::MayBeCached
        {
            return Ok(labels);
        }
        let present = self.api.labels().await?;
        let labels = RepositoryLabels::new(
            present,
            self.store.note(self.source.id, Note::SeenLabels).await?,
        );
        self.keep_labels(labels.clone()).await?;
        Ok(labels)
    }

    pub(super) async fn add_label(&self, created: Label) -> anyhow::Result<()> {
        let mut labels = self.labels(Freshness::MayBeCached).await?;
        labels.add(created);
        self.keep_labels(labels).await
    }

    async fn keep_labels(&self, labels: RepositoryLabels) -> anyhow::Result<()> {
        self.store
            .set_note(self.source.id, Note::SeenLabels, labels.seen())
            .await?;
        *self.labels.lock().expect("never poisoned") = Some(labels);
        Ok(())
    }

    pub(super) async fn is_maintainer(
        &self,
        login: &str,
        freshness: Freshness,
    ) -> github::Result<bool> {
        let cached = self
            .roles
            .lock()
            .expect("never poisoned")
            .get(login)
            .copied();
        if let Some(is_maintainer) = cached
            && freshness == Freshness::MayBeCached
        {
            return Ok(is_maintainer);
        }
        let is_maintainer = self.api.is_maintainer(login).await?;
        self.roles
            .lock()
            .expect("never poisoned")
            .insert(login.into(), is_maintainer);
        Ok(is_maintainer)
    }
}

/// Every repository's configuration.
pub struct Configs {
    store: Store,
    github: Arc<GitHub>,
    pub(super) lessons: Lessons,
    /// The operator's rules, on which a repository's are laid.
    pub operators: RulesInForce,
    cache: PerSource<Option<Arc<Config>>>,
}

impl Configs {
    pub(super) fn new(store: Store, github: Arc<GitHub>, operators: RulesInForce) -> Self {
        Self {
            lessons: Lessons {
                store: store.clone(),
                github: github.clone(),
            },
            store,
            github,
            operators,
            cache: PerSource::default(),
        }
    }

    pub async fn get(&self, source: &Source) -> anyhow::Result<Arc<Config>> {
        self.get_within(source, FRESH_FOR).await
    }

    /// Stores the repository's label names, by which a later renaming or deletion is recognised.
    pub async fn note_labels(&self, source: &Source) -> anyhow::Result<()> {
        let config = self.get(source).await?;
        config.labels(Freshness::MayBeCached).await?;
        Ok(())
    }

    /// For a timer that decides only whether there is work. What it leads to reads the configuration again.
    pub async fn get_for_timer(&self, source: &Source) -> anyhow::Result<Arc<Config>> {
        self.get_within(source, IDLE_FOR).await
    }

    async fn get_within(
        &self,
        source: &Source,
        greatest_age: Duration,
    ) -> anyhow::Result<Arc<Config>> {
        let mut cached = self.cache.lock(source.id).await;
        if let Some(config) = &*cached
            && config.is_current_for(source, greatest_age)
        {
            return Ok(config.clone());
        }
        let config = Arc::new(self.read(source, cached.as_deref()).await?);
        self.store
            .set_note(source.id, Note::RuleProblems, &config.problems())
            .await?;
        *cached = Some(config.clone());
        Ok(config)
    }

    /// Reads one issue's lessons again, and says whether the rules have changed by that.
    pub(super) async fn refresh_lessons(
        &self,
        source: &Source,
        number: i64,
        config: &Config,
    ) -> anyhow::Result<bool> {
        self.lessons.refresh(source, number, &config.rules).await?;
        let has_changed = self.lessons.in_force(source).await? != config.lessons;
        if has_changed {
            *self.cache.lock(source.id).await = None;
        }
        Ok(has_changed)
    }

    pub fn forget_all_but(&self, sources: &[Source]) {
        self.cache.forget_all_but(sources);
    }

    async fn read(&self, source: &Source, former: Option<&Config>) -> anyhow::Result<Config> {
        let api = self.github.api(source)?;
        let mut files = RuleFiles::new();
        let (unread, templates) =
            tokio::try_join!(read_rule_files(&api, &mut files), api.templates())?;
        let compiled = match unread {
            Some(trouble) => Err(trouble),
            None => self
                .operators
                .overlaid(&files)
                .map_err(|problems| RulesTrouble::Mistakes(problems.messages())),
        };
        let in_force = match &compiled {
            Ok(in_force) => {
                self.store
                    .set_note(source.id, Note::LastGoodRules, &files)
                    .await?;
                in_force.clone()
            }
            Err(trouble) => self.last_good_rules(source, &files, trouble).await?,
        };
        // After the first time, every new lesson passes through a look or a sync.
        if former.is_none() {
            self.lessons.discover(source, &in_force.rules).await?;
        }
        let lessons = self.lessons.in_force(source).await?;
        let in_force = in_force
            .clone()
            .taught(&lessons)
            .unwrap_or_else(|problems| {
                tracing::warn!(
                    repository = source.name,
                    "its taught answers are left out: {problems}"
                );
                in_force
            });
        Ok(Config {
            lessons,
            stack: in_force.stack,
            rules: in_force.rules,
            templates: templates.into(),
            trouble: compiled.err(),
            source: source.clone(),
            api,
            store: self.store.clone(),
            read_at: Instant::now(),
            labels: Mutex::default(),
            roles: Mutex::default(),
        })
    }

    async fn last_good_rules(
        &self,
        source: &Source,
        present: &RuleFiles,
        trouble: &RulesTrouble,
    ) -> anyhow::Result<RulesInForce> {
        let reason = &trouble.messages()[0];
        let last_good = match self.store.note(source.id, Note::LastGoodRules).await? {
            Some(last_good) => last_good,
            None if matches!(trouble, RulesTrouble::Mistakes(_)) => only_the_mode(present),
            // They may ask for shadow mode, so nothing is done until they have been read.
            None => anyhow::bail!("{reason}"),
        };
        tracing::warn!(
            repository = source.name,
            "its last good rules stay in force: {reason}"
        );
        // Even those may have mistakes by now, if the operator's rules have changed under them.
        match self.operators.overlaid(&last_good) {
            Ok(in_force) => Ok(in_force),
            Err(_) => Ok(self.operators.overlaid(&only_the_mode(&last_good))?),
        }
    }
}

/// What is kept of rules with mistakes: a wish to have less done must not be lost to a typo elsewhere.
fn only_the_mode(files: &RuleFiles) -> RuleFiles {
    let quiet_mode = regex!(r#"(?m)^mode *= *["'](?:shadow|labels)["']"#);
    let mut kept = RuleFiles::new();
    if let Some(mode) = files.values().find_map(|text| quiet_mode.find(text)) {
        kept.insert(
            REPOSITORY_FILE.into(),
            format!("[triage]\n{}", mode.as_str()),
        );
    }
    kept
}

fn beside_main(include: &str) -> String {
    format!(".github/{include}")
}

/// Reads the main file and its includes into `files`. Stops at one that may be there but cannot be read, and says why.
async fn read_rule_files(api: &Api, files: &mut RuleFiles) -> github::Result<Option<RulesTrouble>> {
    let mut paths = vec![REPOSITORY_FILE.to_owned()];
    while let Some(path) = paths.pop() {
        let text = match api.file(&path).await? {
            FileContents::Text(text) => text,
            FileContents::Absent => continue,
            FileContents::Forbidden => {
                let message = format!(
                    "cannot read {path}: the credentials need the permission to read contents"
                );
                return Ok(Some(RulesTrouble::Forbidden(message)));
            }
            FileContents::Unreadable(reason) => {
                return Ok(Some(RulesTrouble::Unreadable(format!(
                    "cannot read {path}: {reason}"
                ))));
            }
        };
        if files.is_empty() {
            let includes = Layer::includes(&RulesText::new(&path, &text));
            paths.extend(
                includes
                    .iter()
                    .take(MOST_INCLUDES)
                    .map(|include| beside_main(include)),
            );
        }
        files.insert(path, text);
    }
    Ok(None)
}
