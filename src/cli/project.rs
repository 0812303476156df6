//! The rules and templates that a command works with, and where they came from.

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    checkout,
    setup::{self, Setup},
    show::DIM,
};
use crate::{
    engine::config::RulesInForce, report::template::Templates, rules::REPOSITORY_FILE,
    tools::backtest::Reader,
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
        let origin = match (setup.settings.rules.clone(), checkout::rules_file()) {
            (Some(named), _) => Origin::Named(named),
            (None, Some(found)) => Origin::Checkout(found),
            (None, None) => Origin::Pack,
        };
        let path = match &origin {
            Origin::Named(path) | Origin::Checkout(path) => Some(path.as_path()),
            _ => None,
        };
        Ok(Self {
            in_force: RulesInForce::compile(setup::stack(path)?)?,
            templates: templates_beside(path).into(),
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
                "the built-in OpenShift rules; `firstlook init` writes rules for another project"
                    .into()
            }
            Origin::Named(path) | Origin::Checkout(path) => path.display().to_string(),
            Origin::Repository(name) => format!("{REPOSITORY_FILE} of {name}"),
            Origin::Init(name) => format!("what `firstlook init {name}` would write"),
        };
        writeln!(anstream::stderr(), "{DIM}Rules: {name}{DIM:#}").ok();
    }
}

/// The templates of the checkout that a rules file belongs to.
pub fn templates_beside(rules: Option<&Path>) -> Templates {
    let Some(root) = rules.and_then(checkout::root_of) else {
        return Templates::default();
    };
    // The service too goes on without a form that it cannot read.
    checkout::templates_in(&root).unwrap_or_else(|error| {
        tracing::warn!("{error:#}");
        Templates::default()
    })
}
