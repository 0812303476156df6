//! The operator's settings: an optional TOML file, then `FIRSTLOOK_*` variables.

use std::path::{Path, PathBuf};

use anyhow::Context;
use config::{Config, Environment, File, FileFormat, Map};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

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
    pub trackers: Vec<TrackerSettings>,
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
    webhook_secret: Option<SecretString>,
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

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum TrackerKind {
    Bugzilla,
    Jira,
}

impl TryFrom<String> for TrackerKind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "bugzilla" => Ok(Self::Bugzilla),
            "jira" => Ok(Self::Jira),
            _ => Err(format!(
                "a tracker's kind is \"bugzilla\" or \"jira\", not \"{name}\""
            )),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrackerSettings {
    pub kind: TrackerKind,
    pub url: String,
    /// What is synced. Without it, only the bugs that rules link are looked up.
    #[serde(alias = "project")]
    pub product: Option<String>,
    /// Addresses that the tracker had before, which old links still use.
    #[serde(default)]
    pub former_urls: Vec<String>,
    /// The `owner` or `owner/repo` whose issues are compared with its bugs. Empty means all.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// Closed does not mean fixed: any other resolution is shown as it stands.
    #[serde(default = "usual_fixed_resolutions")]
    pub fixed_resolutions: Vec<String>,
}

fn usual_fixed_resolutions() -> Vec<String> {
    [
        "FIXED",
        "ERRATA",
        "CURRENTRELEASE",
        "NEXTRELEASE",
        "Done",
        "Done-Errata",
    ]
    .map(String::from)
    .into()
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
        match Url::parse(url) {
            Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => Ok(parsed),
            _ => anyhow::bail!(
                "the API URL `{url}` is not a web address; write it like https://HOST/api/v3"
            ),
        }
    }

    /// A blank secret would let anyone sign a delivery, so it counts as none.
    pub fn webhook_secret(&self) -> Option<&str> {
        let secret = self.webhook_secret.as_ref()?.expose_secret();
        if secret.trim().is_empty() {
            None
        } else {
            Some(secret)
        }
    }

    pub fn timeout(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.timeout_seconds)
    }
}

impl Settings {
    pub fn database_url(&self) -> String {
        match &self.database_url {
            Some(url) => url.expose_secret().into(),
            None => format!("sqlite://{DEFAULT_DATABASE}"),
        }
    }

    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let mut sources = Config::builder();
        let mut places = format!("a {PREFIX}* variable");
        if let Some(path) = file {
            let text = std::fs::File::open(path).and_then(crate::text::read);
            let text =
                text.with_context(|| format!("cannot read the settings in {}", path.display()))?;
            sources = sources.add_source(File::from_str(&text, FileFormat::Toml));
            places = format!("{} or {places}", path.display());
        }
        // Only lists are parsed: a secret such as 007 must not pass through a number.
        let is_list = |name: &str| name.ends_with("REPOSITORIES") || name.ends_with("HOSTS");
        let (lists, texts) = our_variables()?
            .into_iter()
            .partition(|(name, _)| is_list(name));
        let environment = |variables| {
            Environment::with_prefix("FIRSTLOOK")
                .prefix_separator("_")
                .separator("__")
                .source(Some(variables))
        };
        let settings: Self = sources
            .add_source(environment(texts))
            .add_source(environment(lists).try_parsing(true).list_separator(","))
            .build()
            .and_then(Config::try_deserialize)
            .with_context(|| {
                format!("a setting is wrong, in {places} (rules are not settings, and go in the file that --rules names)")
            })?;
        anyhow::ensure!(
            settings.github.writes_per_minute > 0,
            "github.writes_per_minute must be at least 1; use dry_run to write nothing"
        );
        Ok(settings)
    }
}

/// The environment's settings. An empty variable counts as not set.
fn our_variables() -> anyhow::Result<Map<String, String>> {
    let mut variables = Map::new();
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else {
            continue;
        };
        let Some(key) = name.strip_prefix(PREFIX) else {
            continue;
        };
        let is_ours = VARIABLES.contains(&key) || key.starts_with("GITHUB__");
        if !is_ours && key.starts_with("GITHUB_") {
            anyhow::bail!(
                "{name} needs two underscores after GITHUB; rename it to {}",
                name.replacen("GITHUB_", "GITHUB__", 1)
            );
        }
        if is_ours && !value.is_empty() {
            variables.insert(name.into(), value.into());
        }
    }
    Ok(variables)
}
