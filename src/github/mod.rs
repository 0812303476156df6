//! The only code that knows GitHub: credentials, reading, writing, attachments and deliveries.

pub mod attachments;
mod client;
mod error;
mod graphql;
pub mod pacing;
mod read;
pub mod webhook;
mod write;

use std::{collections::HashMap, sync::Mutex, time::Duration};

use anyhow::{Context, bail};
use octocrab::Octocrab;
use secrecy::SecretString;
use serde::Deserialize;
use tokio::sync::OnceCell;

pub use self::{
    client::{Budget, Client, Page},
    error::{Error, Optional, Result},
    read::{Api, FileContents, Repository},
    write::Performed,
};
use crate::{settings::GitHubSettings, thread::User};

/// Stands for the token where an installation's id is expected.
pub const TOKEN: i64 = 0;

pub struct GitHub {
    settings: GitHubSettings,
    /// With the token, the App's own key, or nothing.
    root: Client,
    installations: Mutex<HashMap<i64, Client>>,
    me: OnceCell<User>,
    graphql: graphql::GraphQl,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct App {
    pub slug: String,
    pub permissions: HashMap<String, String>,
    pub events: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Installation {
    pub id: i64,
}

impl GitHub {
    pub fn new(settings: &GitHubSettings) -> anyhow::Result<Self> {
        let timeout = Duration::from_secs(settings.timeout_seconds);
        let builder = Octocrab::builder()
            .base_uri(settings.api_url()?.as_str())?
            .set_connect_timeout(Some(timeout))
            .set_read_timeout(Some(timeout))
            .set_write_timeout(Some(timeout));
        let builder = match (settings.app_id, &settings.private_key_file, &settings.token) {
            (Some(id), Some(path), None) => {
                let key = std::fs::File::open(path).and_then(crate::text::read);
                let key = key.with_context(|| {
                    format!("cannot read the App's private key in {}", path.display())
                })?;
                let not_a_key = || {
                    format!(
                        "{} is no RSA private key; use the .pem file from the App's settings",
                        path.display()
                    )
                };
                builder
                    .app_from_rsa_pem(id.into(), key)
                    .ok()
                    .with_context(not_a_key)?
            }
            (None, None, Some(token)) => {
                builder.personal_token(secrecy::ExposeSecret::expose_secret(token).trim())
            }
            (None, None, None) => builder,
            (.., Some(_)) => bail!("both a token and an App are set; keep one"),
            _ => bail!(
                "an App needs both FIRSTLOOK_GITHUB__APP_ID and FIRSTLOOK_GITHUB__PRIVATE_KEY_FILE"
            ),
        };
        let root = Client {
            crab: builder.build().context("cannot set up the GitHub client")?,
            timeout,
            budget: Default::default(),
        };
        let me = settings.login.clone().map(|login| User {
            login,
            ..User::default()
        });
        Ok(Self {
            graphql: graphql::GraphQl::new(settings)?,
            settings: settings.clone(),
            root,
            installations: Mutex::default(),
            me: OnceCell::new_with(me),
        })
    }

    pub fn is_app(&self) -> bool {
        self.settings.app_id.is_some()
    }

    pub fn is_anonymous(&self) -> bool {
        !self.is_app() && self.settings.token.is_none()
    }

    pub fn require_credentials(&self) -> anyhow::Result<()> {
        let hint = "set FIRSTLOOK_GITHUB__TOKEN, or FIRSTLOOK_GITHUB__APP_ID and FIRSTLOOK_GITHUB__PRIVATE_KEY_FILE";
        anyhow::ensure!(
            !self.is_anonymous(),
            "writing to GitHub needs credentials; {hint}"
        );
        Ok(())
    }

    /// One client is kept for each installation, since each caches its token.
    pub fn client(&self, installation: i64) -> Result<Client> {
        if !self.is_app() {
            return Ok(self.root.clone());
        }
        let mut clients = self.installations.lock().expect("never poisoned");
        if let Some(client) = clients.get(&installation) {
            return Ok(client.clone());
        }
        let crab = self
            .root
            .crab
            .installation(installation.unsigned_abs().into())?;
        Ok(clients
            .entry(installation)
            .or_insert(Client {
                crab,
                budget: Default::default(),
                ..self.root
            })
            .clone())
    }

    pub fn budgets(&self) -> Vec<(i64, Budget)> {
        let clients = self.installations.lock().expect("never poisoned");
        let all = clients
            .iter()
            .map(|(&id, client)| (id, client.budget()))
            .chain([(TOKEN, self.root.budget())]);
        all.filter(|(_, budget)| budget.limit > 0).collect()
    }

    /// The account that our writes appear under.
    pub async fn me(&self) -> Result<&User> {
        let ask = async || match self.is_app() {
            true => Ok(User {
                login: format!("{}[bot]", self.app().await?.slug),
                ..User::default()
            }),
            false if self.is_anonymous() => Ok(User::default()),
            false => self.root.get("/user").await,
        };
        self.me.get_or_try_init(ask).await
    }

    /// The same without a request, once it has been asked.
    pub fn known_me(&self) -> Option<&User> {
        self.me.get()
    }

    /// Takes this login for ours, unless one is known.
    pub fn assume_login(&self, login: &str) {
        self.me
            .set(User {
                login: login.into(),
                ..User::default()
            })
            .ok();
    }

    pub async fn app(&self) -> Result<App> {
        self.root.get("/app").await
    }

    pub async fn installations(&self) -> Result<Vec<Installation>> {
        self.root.all("/app/installations").await
    }

    /// The installation that covers `owner/repo`.
    pub async fn installation_of(&self, name: &str) -> Result<i64> {
        match self.is_app() {
            true => Ok(self
                .root
                .get::<Installation>(&format!("/repos/{name}/installation"))
                .await?
                .id),
            false => Ok(TOKEN),
        }
    }

    pub async fn repositories_of(&self, installation: i64) -> Result<Vec<Repository>> {
        #[derive(Deserialize)]
        struct Listing {
            repositories: Vec<Repository>,
        }
        self.client(installation)?
            .all_in("/installation/repositories", |listing: Listing| {
                listing.repositories
            })
            .await
    }

    pub async fn token(&self, installation: i64) -> Result<Option<SecretString>> {
        match self.is_app() {
            true => Ok(Some(
                self.client(installation)?.crab.installation_token().await?,
            )),
            false => Ok(self.settings.token.clone()),
        }
    }
}
