//! From the settings to rules, weights and an engine.

use std::{fs::File, path::Path, sync::Arc};

use anyhow::Context;
use regex::regex;

use super::checkout;
use crate::{
    duplicates::model::Model,
    engine::Engine,
    rules::{
        Rules,
        layers::{Layer, Stack, built_in},
        problem::RulesText,
    },
    settings::{DEFAULT_DATABASE, Settings},
    store::IN_MEMORY,
    text,
};

pub struct Setup {
    pub settings: Settings,
}

pub fn read(path: &Path) -> anyhow::Result<String> {
    File::open(path)
        .and_then(text::read)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The rules in a file, or the pack. A repository's file is laid over the pack, as the service does.
pub fn stack(path: Option<&Path>) -> anyhow::Result<Stack> {
    let Some(path) = path else {
        return Ok(Stack::pack());
    };
    let beside = |name: &str| {
        let included = path.with_file_name(name);
        match File::open(&included).and_then(text::read) {
            Ok(text) => Ok(RulesText::new(included.display().to_string(), text)),
            // A copy of the pack's main file keeps working away from its folder.
            Err(error) => built_in(name).ok_or_else(|| error.to_string()),
        }
    };
    let layer = Layer::parse(
        RulesText::new(path.display().to_string(), read(path)?),
        beside,
    )?;
    Ok(if checkout::root_of(path).is_some() {
        Stack::pack().overlaid(layer)?
    } else {
        Stack::operator(layer)?
    })
}

impl Setup {
    pub fn stack(&self) -> anyhow::Result<Stack> {
        stack(self.settings.rules.as_deref())
    }

    pub fn rules(&self) -> anyhow::Result<Rules> {
        Ok(Rules::compile(&self.stack()?)?)
    }

    pub fn model(&self) -> anyhow::Result<Model> {
        let Some(path) = &self.settings.weights else {
            return Ok(Model::shipped().clone());
        };
        Model::parse(&read(path)?).map_err(|reason| {
            anyhow::anyhow!(
                "{} is not a weights file from `firstlook fit`: {reason}",
                path.display()
            )
        })
    }

    pub async fn engine(&self) -> anyhow::Result<Arc<Engine>> {
        let engine = Engine::new(&self.settings, self.stack()?, self.model()?).await?;
        Ok(Arc::new(engine))
    }

    /// For a command that fetches a history to try things on. It is kept in the user's cache, so that a later
    /// run resumes and the working folder stays clean.
    pub fn with_cache_database(mut self) -> anyhow::Result<Self> {
        if self.settings.database_url.is_none() {
            let folder = dirs::cache_dir()
                .context("there is no home folder for a cache; set FIRSTLOOK_DATABASE_URL")?
                .join("firstlook");
            std::fs::create_dir_all(&folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
            self.settings.database_url =
                Some(format!("sqlite://{}", folder.join(DEFAULT_DATABASE).display()).into());
        }
        Ok(self)
    }

    /// For a command that can use a database but should not leave one behind.
    pub fn without_new_database(mut self) -> Self {
        if !Path::new(DEFAULT_DATABASE).exists() {
            self.settings
                .database_url
                .get_or_insert_with(|| IN_MEMORY.into());
        }
        self
    }
}

/// Checks an `owner/repo` argument, which may also be the repository's address.
pub fn repository_name(argument: &str) -> Result<String, String> {
    let pattern = regex!(r"^(?:https?://[^/]+/)?([A-Za-z0-9_-]+/[A-Za-z0-9_.-]+?)(?:\.git)?/?$");
    match pattern.captures(argument) {
        Some(found) => Ok(found[1].into()),
        None => Err("write it as owner/repo".into()),
    }
}

/// Starts a runtime for this work alone, so that commands on files need none.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
