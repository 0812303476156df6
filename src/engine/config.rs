//! What a repository says about itself: its rules, templates, labels and roles, each kept for a while.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use regex::regex;

use super::Engine;
use crate::{
    github::{self, Api, FileContents},
    labels::{Label, RepositoryLabels},
    plan::marker,
    report::template::Templates,
    rules::{
        REPOSITORY_FILE, Rules,
        layers::{Layer, Stack},
        policy::Mode,
        problem::{self, Problems},
    },
    store::Source,
    text::{clip, quote::code},
};

/// How long a change can go unnoticed when its delivery is lost.
const FRESH_FOR: Duration = Duration::from_secs(600);
const MOST_INCLUDES: usize = 50;
const LAST_GOOD_RULES: &str = "rules";
/// The name of the note that holds the mistakes in a repository's rules, and the key of our issue about them.
pub const BROKEN_RULES: &str = "broken-rules";
const SEEN_LABELS: &str = "labels";
const COMPLAINED: &str = "complained";

/// The text of a repository's rules file and of those that it includes, by path.
type RuleFiles = BTreeMap<String, String>;

pub struct Config {
    pub stack: Stack,
    pub rules: Arc<Rules>,
    pub templates: Arc<Templates>,
    /// Why the repository's own file is not in force, if it is not.
    pub problems: Vec<String>,
    /// The problem is with our credentials, and so is the operator's to mend.
    is_forbidden: bool,
    revision: i64,
    read_at: Instant,
    labels: Mutex<Option<RepositoryLabels>>,
    roles: Mutex<HashMap<String, bool>>,
}

impl Config {
    pub(super) async fn is_maintainer(
        &self,
        api: &Api,
        login: &str,
        must_be_fresh: bool,
    ) -> github::Result<bool> {
        if let Some(known) = self
            .roles
            .lock()
            .expect("never poisoned")
            .get(login)
            .filter(|_| !must_be_fresh)
        {
            return Ok(*known);
        }
        let is_maintainer = api.is_maintainer(login).await?;
        self.roles
            .lock()
            .expect("never poisoned")
            .insert(login.into(), is_maintainer);
        Ok(is_maintainer)
    }
}

impl Engine {
    pub async fn config(&self, source: &Source) -> anyhow::Result<Arc<Config>> {
        let mut slot = self.configs.lock(source.id).await;
        if let Some(config) = slot.as_ref().filter(|config| {
            config.revision >= source.revision && config.read_at.elapsed() < FRESH_FOR
        }) {
            return Ok(config.clone());
        }
        let api = self.api(source)?;
        let (files, template_files) = tokio::try_join!(rule_files(&api), api.templates())?;
        let mut templates = Templates::default();
        for (name, text) in template_files {
            templates
                .add(&name, &text)
                .unwrap_or_else(|_| tracing::warn!(template = name, "cannot read this issue form"));
        }
        let is_forbidden = matches!(
            files,
            Err(Unread {
                is_forbidden: true,
                ..
            })
        );
        let (in_force, problems) = self.rules_in_force(source, files).await?;
        let (stack, rules) = in_force;
        self.store
            .set_note(source.id, BROKEN_RULES, &problems)
            .await?;
        let (revision, read_at) = (source.revision, Instant::now());
        let config = Config {
            stack,
            rules,
            templates: templates.into(),
            problems,
            is_forbidden,
            revision,
            read_at,
            labels: Mutex::default(),
            roles: Mutex::default(),
        };
        Ok(slot.insert(Arc::new(config)).clone())
    }

    /// The repository's rules, or else its last good ones with what is wrong with the present ones.
    async fn rules_in_force(
        &self,
        source: &Source,
        files: Result<RuleFiles, Unread>,
    ) -> anyhow::Result<((Stack, Arc<Rules>), Vec<String>)> {
        let problems = match &files {
            Ok(files) => match self.overlaid(files) {
                Ok(in_force) => {
                    self.store
                        .set_note(source.id, LAST_GOOD_RULES, files)
                        .await?;
                    return Ok((in_force, Vec::new()));
                }
                Err(Problems(problems)) => problems.iter().map(ToString::to_string).collect(),
            },
            Err(unread) => vec![unread.message.clone()],
        };
        let last_good = match (self.store.note(source.id, LAST_GOOD_RULES).await?, &files) {
            (Some(last_good), _) => last_good,
            (None, Ok(files)) => restraint(files),
            // They may ask for shadow mode, so nothing is done until they have been read.
            (None, Err(unread)) => anyhow::bail!("{}", unread.message),
        };
        tracing::warn!(
            repository = source.name,
            "its last good rules stay in force: {}",
            problems[0]
        );
        let in_force = self
            .overlaid(&last_good)
            .or_else(|_| self.overlaid(&restraint(&last_good)))?;
        Ok((in_force, problems))
    }

    pub(super) async fn labels(
        &self,
        source: &Source,
        config: &Config,
        must_be_fresh: bool,
    ) -> anyhow::Result<RepositoryLabels> {
        let cached = config.labels.lock().expect("never poisoned").clone();
        if let Some(labels) = cached
            && !must_be_fresh
        {
            return Ok(labels);
        }
        let present = self.api(source)?.labels().await?;
        let labels = RepositoryLabels::new(present, self.store.note(source.id, SEEN_LABELS).await?);
        self.keep_labels(source, config, labels.clone()).await?;
        Ok(labels)
    }

    pub(super) async fn note_label(
        &self,
        source: &Source,
        config: &Config,
        label: Label,
    ) -> anyhow::Result<()> {
        let mut labels = self.labels(source, config, false).await?;
        labels.add(label);
        self.keep_labels(source, config, labels).await
    }

    async fn keep_labels(
        &self,
        source: &Source,
        config: &Config,
        labels: RepositoryLabels,
    ) -> anyhow::Result<()> {
        self.store
            .set_note(source.id, SEEN_LABELS, labels.seen())
            .await?;
        *config.labels.lock().expect("never poisoned") = Some(labels);
        Ok(())
    }

    fn overlaid(&self, files: &RuleFiles) -> Result<(Stack, Arc<Rules>), Problems> {
        let read = |path: &str| {
            files
                .get(path)
                .map(|text| problem::RulesText::new(path, text))
                .ok_or_else(|| "there is no such file".to_owned())
        };
        let Ok(main) = read(REPOSITORY_FILE) else {
            return Ok((self.stack.clone(), self.rules.clone()));
        };
        let stack = self
            .stack
            .overlaid(Layer::parse(main, |path| read(&beside_main(path)))?)?;
        Rules::compile(&stack).map(|rules| (stack, Arc::new(rules)))
    }

    /// Opens an issue about broken rules: one for each time that they break, however they are edited meanwhile.
    pub async fn report_broken_rules(&self, source: &Source) -> anyhow::Result<()> {
        let config = self.config(source).await?;
        let is_broken = !config.problems.is_empty();
        if self.settings.dry_run
            || config.is_forbidden
            || config.rules.triage.mode == Mode::Shadow
            || self.store.note::<bool>(source.id, COMPLAINED).await? == is_broken
        {
            return Ok(());
        }
        let (api, me) = (self.api(source)?, self.github.me().await?);
        let is_ours = |issue: &crate::thread::Issue| {
            issue.user.is(me) && marker::key(&issue.body) == Some(BROKEN_RULES)
        };
        if is_broken && !api.open_issues_by(&me.login).await?.iter().any(is_ours) {
            let lines: String = config
                .problems
                .iter()
                .take(10)
                .map(|problem| format!("- {}\n", code(&clip(problem, 300))))
                .collect();
            let text = format!(
                "The last good rules stay in force until this is mended.\n\n{lines}\n\
                 `firstlook rules check --rules {REPOSITORY_FILE}` shows the same on your machine."
            );
            self.wait_for_turn(source, false).await?;
            api.open_issue(
                &format!("firstlook cannot read {REPOSITORY_FILE}"),
                &marker::post(BROKEN_RULES, &text),
            )
            .await?;
        }
        self.store
            .set_note(source.id, COMPLAINED, &is_broken)
            .await?;
        Ok(())
    }
}

/// What is kept of rules that never were good: a wish to have less done must not be lost to a typo elsewhere.
fn restraint(files: &RuleFiles) -> RuleFiles {
    let mode = files
        .values()
        .find_map(|text| regex!(r#"(?m)^mode *= *["'](?:shadow|labels)["']"#).find(text));
    mode.map(|mode| {
        (
            REPOSITORY_FILE.into(),
            format!("[triage]\n{}", mode.as_str()),
        )
    })
    .into_iter()
    .collect()
}

fn beside_main(path: &str) -> String {
    format!(".github/{path}")
}

/// A rules file that may be there, but could not be read.
struct Unread {
    message: String,
    is_forbidden: bool,
}

async fn rule_files(api: &Api) -> github::Result<Result<RuleFiles, Unread>> {
    let mut files = RuleFiles::new();
    let mut paths = vec![REPOSITORY_FILE.to_owned()];
    while let Some(path) = paths.pop() {
        let unread = |reason, is_forbidden| Unread {
            message: format!("cannot read {path}: {reason}"),
            is_forbidden,
        };
        let text = match api.file(&path).await? {
            FileContents::Text(text) => text,
            FileContents::Absent => continue,
            FileContents::Forbidden => {
                return Ok(Err(unread(
                    "the credentials need the permission to read contents",
                    true,
                )));
            }
            FileContents::Unreadable(reason) => return Ok(Err(unread(reason, false))),
        };
        if files.is_empty() {
            let includes = Layer::includes(&problem::RulesText::new(&path, &text));
            paths.extend(
                includes
                    .iter()
                    .take(MOST_INCLUDES)
                    .map(|include| beside_main(include)),
            );
        }
        files.insert(path, text);
    }
    Ok(Ok(files))
}
