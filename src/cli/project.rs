//! The rules, templates and history that a command works on: a checkout's, a file's or a repository's.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow};
use itertools::Itertools;
use regex::regex;

use super::{
    setup::{self, Setup, read, repository_name},
    show::DIM,
    sync,
};
use crate::{
    engine::config::RulesInForce,
    github,
    model::Issue,
    report::template::{FOLDER, SINGLE_FILES, Templates},
    rules::{REPOSITORY_FILE, layers::Stack},
    tools::{backtest::Reader, init},
};

/// Rules with the templates that go with them.
pub struct ProjectRules {
    pub in_force: RulesInForce,
    pub templates: Arc<Templates>,
    pub origin: Origin,
}

#[derive(PartialEq)]
pub enum Origin {
    Pack,
    /// `--rules` or the settings name this file.
    Named(PathBuf),
    Checkout(PathBuf),
    Repository(String),
    Init(String),
}

impl ProjectRules {
    /// The rules that were named, else those of the checkout that we are in, else the pack.
    pub fn here(setup: &Setup) -> anyhow::Result<Self> {
        let origin = match (setup.settings.rules.clone(), checkouts_rules()) {
            (Some(named), _) => Origin::Named(named),
            (None, Some(found)) => Origin::Checkout(found),
            (None, None) => Origin::Pack,
        };
        let path = match &origin {
            Origin::Named(path) | Origin::Checkout(path) => Some(path.as_path()),
            _ => None,
        };
        let mut templates = Templates::default();
        if let Some(path) = path
            && let Some(root) = checkout_of(path)
        {
            // The service too goes on without a form that it cannot read.
            templates = templates_in(&root).unwrap_or_else(|error| {
                tracing::warn!("{error:#}");
                Templates::default()
            });
        }
        Ok(Self {
            in_force: RulesInForce::compile(setup::stack(path)?)?,
            templates: templates.into(),
            origin,
        })
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            rules: &self.in_force.rules,
            templates: &self.templates,
        }
    }

    /// Says on standard error which rules these are.
    pub fn announce(&self) {
        let name = match &self.origin {
            Origin::Pack => {
                "the built-in OpenShift pack; `firstlook init` writes rules for another project"
                    .into()
            }
            Origin::Named(path) | Origin::Checkout(path) => path.display().to_string(),
            Origin::Repository(name) => format!("{REPOSITORY_FILE} of {name}"),
            Origin::Init(name) => format!("what `firstlook init {name}` would write"),
        };
        writeln!(anstream::stderr(), "{DIM}Rules: {name}{DIM:#}").ok();
    }
}

/// The rules file of the checkout that holds the working folder, as a path from there.
pub fn checkouts_rules() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let levels_up = here
        .ancestors()
        .position(|folder| folder.join(".git").exists());
    let mut folder = PathBuf::new();
    for _ in 0..=levels_up.unwrap_or(0) {
        let path = folder.join(REPOSITORY_FILE);
        if path.is_file() {
            return Some(path);
        }
        folder.push("..");
    }
    None
}

/// Whether we are in a checkout that has rules, and this repository among its remotes.
pub fn is_checkout_of(repository: &str) -> bool {
    let root = checkouts_rules().and_then(|rules| checkout_of(&rules));
    let Some(Ok(config)) = root.map(|root| read(&root.join(".git/config"))) else {
        return false;
    };
    let remotes = regex!(r"(?m)^\s*url = .*[/:]([^/:\s]+/[^/\s]+?)(?:\.git)?/?\s*$");
    remotes
        .captures_iter(&config)
        .any(|remote| remote[1].eq_ignore_ascii_case(repository))
}

fn checkout_of(rules: &Path) -> Option<PathBuf> {
    let rules = rules.canonicalize().ok()?;
    if !rules.ends_with(REPOSITORY_FILE) {
        return None;
    }
    Some(rules.parent()?.parent()?.into())
}

pub fn templates_in(root: &Path) -> anyhow::Result<Templates> {
    let mut templates = Templates::default();
    for file in template_files(root)?.iter().filter(|file| file.is_file()) {
        templates
            .add(&file.to_string_lossy(), &read(file)?)
            .map_err(|reason| anyhow!("{} is no issue form: {reason}", file.display()))?;
    }
    Ok(templates)
}

fn template_files(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut places = Vec::new();
    for name in SINGLE_FILES.into_iter().chain([FOLDER]) {
        places.extend(root.join(name).canonicalize());
        places.extend(root.join(name.to_lowercase()).canonicalize());
    }
    let mut files = Vec::new();
    for place in places.into_iter().unique() {
        if place.is_dir() {
            let entries: Vec<PathBuf> = place
                .read_dir()?
                .map_ok(|entry| entry.path())
                .try_collect()?;
            files.extend(entries.into_iter().sorted());
        } else {
            files.push(place);
        }
    }
    Ok(files)
}

/// The repository that an argument names. A file or folder of that name comes first.
pub fn named_repository(argument: &Path) -> Option<String> {
    let text = argument.to_str()?;
    let is_missing_file = regex!(r"(?i)\.(?:jsonl|ndjson|gz)$").is_match(text);
    if argument.exists() || is_missing_file {
        return None;
    }
    repository_name(text).ok()
}

/// What GitHub has of a repository.
pub struct Fetched {
    pub name: String,
    /// Oldest first.
    pub issues: Vec<Issue>,
    pub templates: Arc<Templates>,
    /// `None` if it has no rules file.
    pub own_rules: Option<RulesInForce>,
}

impl Fetched {
    /// Reads what is new since the last time, and writes nothing to GitHub.
    pub async fn read(name: &str, setup: Setup) -> anyhow::Result<Self> {
        let engine = setup.with_cache_database()?.engine().await?;
        let fetch = async {
            let source = engine.sources.named(name).await?;
            sync::sync(&engine, &source).await?;
            let config = engine.configs.get(&source).await?;
            if let Some(problem) = config.problems().first() {
                anyhow::bail!("the rules of {name} cannot be used: {problem}");
            }
            let mut own_rules = None;
            if config.stack.has_file(REPOSITORY_FILE) {
                own_rules = Some(RulesInForce {
                    stack: config.stack.clone(),
                    rules: config.rules.clone(),
                });
            }
            Ok(Self {
                issues: sync::exported(&engine, &source).await?,
                name: source.name,
                templates: config.templates.clone(),
                own_rules,
            })
        };
        let fetched = fetch.await;
        engine.store.close().await;
        match fetched {
            Err(error) if engine.github.is_anonymous() && may_need_token(&error) => {
                Err(error).context("this needs a token; set FIRSTLOOK_GITHUB__TOKEN, for instance to what `gh auth token` prints")
            }
            other => other,
        }
    }

    /// The rules that `init` writes for it.
    pub fn starter_rules(&self) -> String {
        let project = self.name.rsplit('/').next().unwrap_or_default();
        init::rules(&self.templates, &self.issues, project)
    }

    /// Its own rules, or else those that `init` writes.
    pub fn rules(&self) -> anyhow::Result<ProjectRules> {
        let templates = self.templates.clone();
        if let Some(in_force) = self.own_rules.clone() {
            return Ok(ProjectRules {
                in_force,
                templates,
                origin: Origin::Repository(self.name.clone()),
            });
        }
        let stack = Stack::of_text(REPOSITORY_FILE, &self.starter_rules())?;
        Ok(ProjectRules {
            in_force: RulesInForce::compile(stack)?,
            templates,
            origin: Origin::Init(self.name.clone()),
        })
    }
}

/// Without a token, GitHub allows 60 requests an hour, and hides private repositories.
fn may_need_token(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        matches!(
            cause.downcast_ref(),
            Some(
                github::Error::RateLimited { .. }
                    | github::Error::HeldBack { .. }
                    | github::Error::NotFound
                    | github::Error::Unauthorized(_)
            )
        )
    })
}
