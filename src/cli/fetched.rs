//! A repository's issues, templates and rules, read from GitHub for a command to try things on.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use regex::regex;

use super::{
    project::{Origin, ProjectRules},
    setup::{Setup, repository_name},
    sync,
};
use crate::{
    engine::config::RulesInForce,
    github,
    model::Issue,
    report::template::Templates,
    rules::{REPOSITORY_FILE, layers::Stack},
    tools::init,
};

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
