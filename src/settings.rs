//! The operator's settings: an optional TOML file, then `FIRSTLOOK_*` variables.

use std::path::{Path, PathBuf};

use anyhow::Context;
use config::{Config, Environment, File, FileFormat};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::trackers::Tracker;

pub const DEFAULT_DATABASE: &str = "firstlook.db";
pub const DEFAULT_ADMIN_LISTEN: &str = "127.0.0.1:8081";
const PREFIX: &str = "FIRSTLOOK_";
/// Kubernetes adds variables of its own with our prefix, so only these are read.
const VARIABLES: [&str; 12] = [
    "LISTEN",
    "ADMIN_LISTEN",
    "ADMIN_HOSTS",
    "METRICS_LISTEN",
    "DATABASE_URL",
    "RULES",
    "WEIGHTS",
    "DRY_RUN",
    "LOG_FORMAT",
    "REPOSITORIES",
    "CATCH_UP_SECONDS",
    "SWEEP_SECONDS",
];

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: String,
    pub admin_listen: Option<String>,
    /// Names, besides localhost and addresses, under which the pages may be asked for.
    pub admin_hosts: Vec<String>,
    pub metrics_listen: Option<String>,
    pub database_url: Option<SecretString>,
    pub rules: Option<PathBuf>,
    pub weights: Option<PathBuf>,
    pub dry_run: bool,
    pub log_format: LogFormat,
    /// Repositories to watch from the start. An App finds its own.
    pub repositories: Vec<String>,
    pub catch_up_seconds: u32,
    pub sweep_seconds: u32,
    pub github: GitHubSettings,
    pub trackers: Vec<Tracker>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GitHubSettings {
    pub api_url: Option<String>,
    pub webhook_secret: Option<SecretString>,
    pub app_id: Option<u64>,
    pub private_key_file: Option<PathBuf>,
    pub token: Option<SecretString>,
    /// Whom the token writes as, for a token that cannot ask.
    pub login: Option<String>,
    pub writes_per_minute: u32,
    pub timeout_seconds: u64,
    /// Where attachments may redirect to, over HTTPS.
    pub attachment_hosts: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "0.0.0.0:8080".into(),
            admin_listen: None,
            admin_hosts: Vec::new(),
            metrics_listen: None,
            database_url: None,
            rules: None,
            weights: None,
            dry_run: false,
            log_format: LogFormat::Text,
            repositories: Vec::new(),
            catch_up_seconds: 300,
            sweep_seconds: 3600,
            github: GitHubSettings::default(),
            trackers: Vec::new(),
        }
    }
}

impl Default for GitHubSettings {
    fn default() -> Self {
        Self {
            api_url: None,
            webhook_secret: None,
            app_id: None,
            private_key_file: None,
            token: None,
            login: None,
            writes_per_minute: 60,
            timeout_seconds: 15,
            attachment_hosts: [
                "objects.githubusercontent.com",
                "github-production-*.s3.amazonaws.com",
            ]
            .map(String::from)
            .into(),
        }
    }
}

impl GitHubSettings {
    pub fn api_url(&self) -> anyhow::Result<Url> {
        let url = self.api_url.as_deref().unwrap_or("https://api.github.com");
        let parsed = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        parsed.with_context(|| {
            format!("the API URL `{url}` is no web address; write it like https://HOST/api/v3")
        })
    }
}

impl Settings {
    pub fn database_url(&self) -> String {
        self.database_url.as_ref().map_or_else(
            || format!("sqlite://{DEFAULT_DATABASE}"),
            |url| url.expose_secret().into(),
        )
    }

    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let mut sources = Config::builder();
        if let Some(path) = file {
            let text = std::fs::File::open(path).and_then(crate::text::read);
            let text =
                text.with_context(|| format!("cannot read the settings in {}", path.display()))?;
            sources = sources.add_source(File::from_str(&text, FileFormat::Toml));
        }
        let is_ours = |name: &str| {
            name.strip_prefix(PREFIX)
                .is_some_and(|name| VARIABLES.contains(&name) || name.starts_with("GITHUB__"))
        };
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let variables: Vec<(String, String)> = variables.collect();
        if let Some((name, _)) = variables
            .iter()
            .find(|(name, _)| name.starts_with("FIRSTLOOK_GITHUB_") && !is_ours(name))
        {
            anyhow::bail!(
                "{name} needs two underscores: {}",
                name.replacen("GITHUB_", "GITHUB__", 1)
            );
        }
        let variables = variables
            .into_iter()
            .filter(|(name, value)| is_ours(name) && !value.is_empty());
        // Only lists are parsed: a secret such as 007 must not pass through a number.
        let (lists, texts) = variables
            .partition(|(name, _)| name.ends_with("REPOSITORIES") || name.ends_with("HOSTS"));
        let environment = |source| {
            Environment::with_prefix("FIRSTLOOK")
                .prefix_separator("_")
                .separator("__")
                .source(Some(source))
        };
        let sources = sources
            .add_source(environment(texts))
            .add_source(environment(lists).try_parsing(true).list_separator(","));
        let settings: Self = sources.build().and_then(Config::try_deserialize).with_context(|| {
            let places = file.map(|path| format!("{} or ", path.display())).unwrap_or_default();
            format!("a setting is wrong, in {places}a {PREFIX}* variable (rules belong in a file of their own)")
        })?;
        anyhow::ensure!(
            settings.github.writes_per_minute > 0,
            "github.writes_per_minute must be at least 1; use dry_run to write nothing"
        );
        Ok(settings)
    }
}
