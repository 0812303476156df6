//! The only code that knows GitHub: credentials, reading, writing, attachments and deliveries.

pub mod attachments;
mod client;
mod error;
mod files;
mod graphql;
pub mod pacing;
mod read;
pub mod webhook;
mod write;

use std::{collections::HashMap, path::Path, sync::Mutex};

use anyhow::{Context, bail};
use octocrab::Octocrab;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::OnceCell;

use self::{client::Client, graphql::GraphQl};
pub use self::{
    client::{Budget, Page},
    error::{Error, Optional, Result},
    files::FileContents,
    read::Api,
    write::Performed,
};
use crate::{
    model::{Access, BodyEdit, Closing, Repository, Source, User},
    settings::GitHubSettings,
};

pub struct GitHub {
    settings: GitHubSettings,
    /// With the token, the App's own key, or nothing.
    root: Client,
    /// One client is kept for each installation, since each caches its token.
    installations: Mutex<HashMap<i64, Client>>,
    graphql: GraphQl,
    me: OnceCell<User>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct App {
    pub slug: String,
    pub permissions: HashMap<String, String>,
    pub events: Vec<String>,
}

#[derive(Deserialize)]
struct Installation {
    id: i64,
}

fn octocrab(settings: &GitHubSettings) -> anyhow::Result<Octocrab> {
    let builder = Octocrab::builder().base_uri(settings.api_url()?.as_str())?;
    let builder = match (settings.app_id, &settings.private_key_file, &settings.token) {
        (Some(id), Some(path), None) => {
            let Ok(builder) = builder.app_from_rsa_pem(id.into(), read_key(path)?) else {
                bail!(
                    "{} is not an RSA private key; use the .pem file from the App's settings",
                    path.display()
                );
            };
            builder
        }
        (None, None, Some(token)) => builder.personal_token(token.expose_secret().trim()),
        (None, None, None) => builder,
        (.., Some(_)) => bail!("both a token and an App are set; keep one"),
        _ => bail!(
            "an App needs both FIRSTLOOK_GITHUB__APP_ID and FIRSTLOOK_GITHUB__PRIVATE_KEY_FILE"
        ),
    };
    builder
        .build_with_reqwest(http_client(settings)?)
        .context("cannot set up the GitHub client")
}

/// It follows no redirect, and honours `HTTPS_PROXY` and `NO_PROXY`.
fn http_client(settings: &GitHubSettings) -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent("firstlook")
        .redirect(reqwest::redirect::Policy::none())
        .timeout(settings.timeout())
        .build()
}

fn read_key(path: &Path) -> anyhow::Result<String> {
    let key = std::fs::File::open(path).and_then(crate::text::read);
    key.with_context(|| format!("cannot read the App's private key in {}", path.display()))
}

impl GitHub {
    pub fn new(settings: &GitHubSettings) -> anyhow::Result<Self> {
        Ok(Self {
            settings: settings.clone(),
            root: Client::new(octocrab(settings)?, settings.timeout()),
            installations: Mutex::default(),
            graphql: GraphQl::new(settings)?,
            me: OnceCell::new_with(settings.login.as_deref().map(User::named)),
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

    fn client(&self, access: Access) -> Result<Client> {
        let id = match access {
            Access::Installation(id) if self.is_app() => id,
            _ => return Ok(self.root.clone()),
        };
        let mut clients = self.installations.lock().expect("never poisoned");
        if let Some(client) = clients.get(&id) {
            return Ok(client.clone());
        }
        let crab = self.root.crab.installation(id.unsigned_abs().into())?;
        let client = Client::new(crab, self.settings.timeout());
        clients.insert(id, client.clone());
        Ok(client)
    }

    pub fn api(&self, source: &Source) -> Result<Api> {
        self.api_named(&source.name, source.access)
    }

    pub fn api_named(&self, repository: &str, access: Access) -> Result<Api> {
        Ok(Api::new(self.client(access)?, repository))
    }

    /// The budgets that GitHub has told us of.
    pub fn budgets(&self) -> HashMap<Access, Budget> {
        let mut budgets = HashMap::from([(Access::Token, self.root.budget())]);
        for (&id, client) in self.installations.lock().expect("never poisoned").iter() {
            budgets.insert(Access::Installation(id), client.budget());
        }
        budgets.retain(|_, budget| budget.limit > 0);
        budgets
    }

    /// The account that our writes appear under.
    pub async fn me(&self) -> Result<&User> {
        self.me.get_or_try_init(|| self.ask_who_we_are()).await
    }

    async fn ask_who_we_are(&self) -> Result<User> {
        if self.is_app() {
            Ok(User::named(&format!("{}[bot]", self.app().await?.slug)))
        } else if let Some(token) = &self.settings.token {
            self.owner_of(token).await
        } else {
            Ok(User::default())
        }
    }

    /// REST tells only a person who they are. Any other token is an App's or a workflow's.
    async fn owner_of(&self, token: &SecretString) -> Result<User> {
        let asked = self.root.get("/user").await;
        if let Err(Error::Refused { .. } | Error::NotFound) = asked
            && let Some(login) = self.graphql.viewer(token).await?
        {
            return Ok(User::named(&format!(
                "{}[bot]",
                login.trim_end_matches("[bot]")
            )));
        }
        asked
    }

    /// Our account without a request, once it has been asked for.
    pub fn known_me(&self) -> Option<&User> {
        self.me.get()
    }

    /// Takes this login for ours, unless one is known.
    pub fn assume_login(&self, login: &str) {
        self.me.set(User::named(login)).ok();
    }

    pub async fn app(&self) -> Result<App> {
        self.root.get("/app").await
    }

    pub async fn installations(&self) -> Result<Vec<Access>> {
        let installations: Vec<Installation> = self
            .root
            .all("/app/installations", client::Asked::Often)
            .await?;
        Ok(installations
            .iter()
            .map(|installation| Access::Installation(installation.id))
            .collect())
    }

    /// How `owner/repo` is reached.
    pub async fn access_to(&self, repository: &str) -> Result<Access> {
        if !self.is_app() {
            return Ok(Access::Token);
        }
        let installation: Installation = self
            .root
            .get(&format!("/repos/{repository}/installation"))
            .await?;
        Ok(Access::Installation(installation.id))
    }

    pub async fn repositories_of(&self, installation: Access) -> Result<Vec<Repository>> {
        #[derive(Deserialize)]
        struct Listing {
            repositories: Vec<Repository>,
        }
        let listings: Vec<Listing> = self
            .client(installation)?
            .all_pages("/installation/repositories", client::Asked::Often)
            .await?;
        Ok(listings
            .into_iter()
            .flat_map(|listing| listing.repositories)
            .collect())
    }

    pub async fn token(&self, access: Access) -> Result<Option<SecretString>> {
        if self.is_app() {
            Ok(Some(self.client(access)?.crab.installation_token().await?))
        } else {
            Ok(self.settings.token.clone())
        }
    }

    /// Who last edited an issue's body, and when.
    /// `None` when GitHub does not answer now.
    pub async fn closing(&self, source: &Source, number: i64) -> Option<Closing> {
        let token = self.token(source.access).await.ok()??;
        self.graphql
            .closing(&token, &source.name, number)
            .await
            .ok()
    }

    pub async fn body_edit(&self, source: &Source, number: i64) -> BodyEdit {
        match self.token(source.access).await {
            Ok(Some(token)) => self.graphql.body_edit(&token, &source.name, number).await,
            _ => BodyEdit::Unknown,
        }
    }
}
