use std::{
    io::{ErrorKind, Write},
    net::{TcpListener, ToSocketAddrs},
};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::{
    exit::Exit,
    setup::Setup,
    show::{BAD, DIM, GOOD, plain},
};
use crate::{
    diagnosis::examples,
    engine::Engine,
    github::{self, App, GitHub},
    rules::problem::Problems,
    settings::{DEFAULT_DATABASE, Settings},
    store::{IN_MEMORY, Store},
    text::count,
    trackers::Tracker,
};

const PERMISSIONS: [(&str, &str); 3] = [
    ("issues", "write"),
    ("contents", "read"),
    ("metadata", "read"),
];
const ESSENTIAL_EVENTS: [&str; 2] = ["issues", "issue_comment"];
/// Without these, changes are noticed late rather than never.
const USEFUL_EVENTS: [&str; 3] = ["push", "label", "repository"];

/// What was found, or what is wrong.
type CheckResult = anyhow::Result<String>;

struct Checklist<W> {
    out: W,
    exit: Exit,
}

impl<W: Write> Checklist<W> {
    /// Prints one check, and says whether it passed.
    fn add(&mut self, what: &str, result: CheckResult, remedy: &str) -> bool {
        let line = match &result {
            Ok(detail) => format!("{GOOD}ok{GOOD:#}    {what}: {}", plain(detail)),
            Err(error) => {
                self.exit = Exit::Failure;
                let reason = plain(&format!("{error:#}"));
                format!("{BAD}FAIL{BAD:#}  {what}: {reason}\n      {DIM}{remedy}{DIM:#}")
            }
        };
        // The exit status must tell the truth even when nobody reads on.
        writeln!(self.out, "{line}").ok();
        self.out.flush().ok();
        result.is_ok()
    }
}

pub async fn run(setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let setup = setup.without_new_database();
    let settings = &setup.settings;
    let mut list = Checklist {
        out,
        exit: Exit::Success,
    };
    list.add(
        "webhook secret",
        check_secret(settings),
        "Set FIRSTLOOK_GITHUB__WEBHOOK_SECRET to the webhook's secret. Only `serve` needs it.",
    );
    list.add(
        "addresses",
        check_addresses(settings),
        "Give each address as a host of this machine and a port, such as 0.0.0.0:8080.",
    );
    let has_rules = list.add(
        "rules",
        check_rules(&setup),
        "`firstlook rules check` lists each mistake with its line.",
    );
    let has_database = list.add(
        "database",
        check_database(settings).await,
        "Set FIRSTLOOK_DATABASE_URL to sqlite://PATH, in a folder that firstlook can write to, or to postgres://USER:PASSWORD@HOST/NAME.",
    );
    let has_credentials = check_credentials(&mut list, settings).await;
    for tracker in Tracker::all(&settings.trackers)? {
        list.add(
            &tracker.name(),
            check_tracker(&tracker, settings).await,
            "Check the tracker's `kind`, `url` and `product` in the settings. It must be readable without logging in.",
        );
    }
    if has_rules && has_database && has_credentials {
        check_repositories(&mut list, &setup).await?;
    }
    Ok(list.exit)
}

fn check_secret(settings: &Settings) -> CheckResult {
    ensure!(settings.github.webhook_secret().is_some(), "it is not set");
    Ok("it is set".into())
}

fn check_addresses(settings: &Settings) -> CheckResult {
    let addresses = [
        Some(&settings.listen),
        settings.admin_listen.as_ref(),
        settings.metrics_listen.as_ref(),
    ];
    for address in addresses.into_iter().flatten() {
        address
            .to_socket_addrs()
            .with_context(|| format!("`{address}` is not a valid address"))?;
    }
    let mut found = format!("the webhook is on {}", settings.listen);
    match TcpListener::bind(&settings.listen) {
        Ok(_) => {}
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            found += ", which is in use; unless firstlook is already running there, set FIRSTLOOK_LISTEN to another address";
        }
        Err(error) => bail!("firstlook cannot listen on {}: {error}", settings.listen),
    }
    Ok(found)
}

fn check_rules(setup: &Setup) -> CheckResult {
    let rules = setup.rules()?;
    let problems = examples::check(&rules);
    ensure!(problems.is_empty(), Problems(problems));
    setup.model()?;
    Ok(count(rules.signatures.len(), "signature"))
}

async fn check_database(settings: &Settings) -> CheckResult {
    let url = settings.database_url();
    let store = Store::open(&url).await?;
    store.check_integrity().await?;
    store.check().await?;
    let parked = store.parked_jobs().await?.len();
    ensure!(
        parked == 0,
        "{} failed repeatedly; run `firstlook parked` to see why",
        count(parked, "job")
    );
    Ok(if url == IN_MEMORY {
        format!("{DEFAULT_DATABASE} will be created here")
    } else {
        "firstlook can write to it".into()
    })
}

async fn check_tracker(tracker: &Tracker, settings: &Settings) -> CheckResult {
    let mut found = tracker.check().await?;
    // The database has a check of its own.
    if tracker.is_synced()
        && let Ok(store) = Store::open(&settings.database_url()).await
    {
        found += &format!(
            "; {} stored",
            count(store.history_size(tracker.source_id()).await?, "bug")
        );
    }
    Ok(found)
}

fn github_with_credentials(settings: &Settings) -> anyhow::Result<GitHub> {
    let github = GitHub::new(&settings.github)?;
    github.require_credentials()?;
    Ok(github)
}

/// Says whether GitHub accepts them.
async fn check_credentials(list: &mut Checklist<impl Write>, settings: &Settings) -> bool {
    let github = match github_with_credentials(settings) {
        Ok(github) => github,
        Err(error) => {
            return list.add(
                "credentials",
                Err(error),
                "docs/setup.md shows how to get them.",
            );
        }
    };
    let login = github
        .me()
        .await
        .map(|me| format!("firstlook will post as {}", me.login));
    let remedy = match login {
        Err(github::Error::Unavailable(_)) => "Check the network and FIRSTLOOK_GITHUB__API_URL.",
        _ if github.is_app() => {
            "Check that the App's id and key belong together, and that this machine's clock is right."
        }
        Err(github::Error::Unauthorized(_)) => "The token is wrong or has expired; make a new one.",
        _ => {
            "GitHub did not say whose token this is. Set FIRSTLOOK_GITHUB__LOGIN to the login of its account."
        }
    };
    if !list.add("credentials", login.map_err(Into::into), remedy) {
        return false;
    }
    if github.is_app()
        && let Ok(app) = github.app().await
    {
        list.add("App permissions", check_permissions(&app), "Grant them under the App's Permissions & events, then accept them in each installation.");
        list.add(
            "App events",
            check_events(&app),
            "Tick them under the App's Permissions & events.",
        );
        list.add(
            "installations",
            check_installations(&github).await,
            "Install the App on a repository, from the App's settings.",
        );
    }
    true
}

fn check_permissions(app: &App) -> CheckResult {
    let mut lacking = Vec::new();
    for (name, level) in PERMISSIONS {
        let given = app.permissions.get(name).map(String::as_str);
        if given != Some(level) && given != Some("write") {
            lacking.push(format!("{name}: {level}"));
        }
    }
    ensure!(lacking.is_empty(), "the App lacks {}", lacking.join(", "));
    Ok("the App has all that it needs".into())
}

fn check_events(app: &App) -> CheckResult {
    let is_lacking = |event: &&str| !app.events.iter().any(|given| given == event);
    let lacking = ESSENTIAL_EVENTS
        .into_iter()
        .chain(USEFUL_EVENTS)
        .filter(is_lacking)
        .join(", ");
    if ESSENTIAL_EVENTS.iter().any(is_lacking) {
        bail!("the App is not subscribed to {lacking}");
    }
    Ok(if lacking.is_empty() {
        "the App is subscribed to all that it uses".into()
    } else {
        format!(
            "the App has the essential ones; subscribe to {lacking} too, so that it notices changes at once"
        )
    })
}

async fn check_installations(github: &GitHub) -> CheckResult {
    let installations = github.installations().await?;
    ensure!(
        !installations.is_empty(),
        "the App is not installed anywhere"
    );
    Ok(installations.len().to_string())
}

async fn check_repositories(list: &mut Checklist<impl Write>, setup: &Setup) -> anyhow::Result<()> {
    let engine = setup.engine().await?;
    let mut names = setup.settings.repositories.clone();
    names.extend(
        engine
            .store
            .repositories()
            .await?
            .into_iter()
            .map(|source| source.name),
    );
    if names.is_empty() {
        list.add(
            "repositories",
            Ok(
                "none is known yet; list some in FIRSTLOOK_REPOSITORIES to have them checked"
                    .into(),
            ),
            "",
        );
    }
    for name in names.iter().unique() {
        list.add(
            name,
            check_repository(&engine, name).await,
            "The credentials need permission to write the repository's issues and read its contents. Its .github/firstlook.toml must pass `firstlook rules check`.",
        );
    }
    Ok(())
}

async fn check_repository(engine: &Engine, name: &str) -> CheckResult {
    let source = engine.sources.named(name).await?;
    // GitHub tells a person's role in the repository. For an App's token it says no to everything.
    let me = engine.github.me().await?;
    if !me.is_bot(&[])
        && engine
            .github
            .api(&source)?
            .repository()
            .await?
            .forbids_triage()
    {
        bail!("{} may not set labels there", me.login);
    }
    let config = engine.configs.get(&source).await?;
    ensure!(
        config.problems().is_empty(),
        "{}",
        config.problems().join("; ")
    );
    let stored = engine.store.history_size(source.id).await?;
    Ok(format!(
        "{} in force; {} stored",
        count(config.rules.signatures.len(), "signature"),
        count(stored, "issue")
    ))
}
