use std::io::Write;

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;

use super::{
    Setup,
    show::{BAD, DIM, GOOD, plain},
};
use crate::{
    diagnosis::examples,
    engine::Engine,
    github::{self, GitHub},
    rules::problem::Problems,
    settings::{DEFAULT_DATABASE, Settings},
    store::{IN_MEMORY, Store, jobs::PARKED_AFTER},
    text::count,
    trackers,
};

const PERMISSIONS: [(&str, &str); 3] = [
    ("issues", "write"),
    ("contents", "read"),
    ("metadata", "read"),
];
const EVENTS: [&str; 5] = ["issues", "issue_comment", "push", "label", "repository"];
/// Without the others, changes are noticed late rather than never.
const ESSENTIAL_EVENTS: usize = 2;

struct Chart<W> {
    out: W,
    all_well: bool,
}

impl<W: Write> Chart<W> {
    fn note(&mut self, what: &str, outcome: anyhow::Result<String>, remedy: &str) -> bool {
        let line = match &outcome {
            Ok(detail) => format!("{GOOD}ok{GOOD:#}    {what}: {}", plain(detail)),
            Err(error) => {
                format!(
                    "{BAD}FAIL{BAD:#}  {what}: {}\n      {DIM}{remedy}{DIM:#}",
                    plain(&format!("{error:#}"))
                )
            }
        };
        // The exit status must tell the truth even when nobody reads on.
        writeln!(self.out, "{line}")
            .and_then(|()| self.out.flush())
            .ok();
        self.all_well &= outcome.is_ok();
        outcome.is_ok()
    }
}

pub async fn run(setup: Setup, out: &mut impl Write) -> anyhow::Result<bool> {
    let (setup, mut chart) = (
        setup.without_new_database(),
        Chart {
            out,
            all_well: true,
        },
    );
    let settings = &setup.settings;
    let secret = settings
        .github
        .webhook_secret
        .as_ref()
        .map(|_| "set".into())
        .context("not set");
    chart.note(
        "webhook secret",
        secret,
        "Set FIRSTLOOK_GITHUB__WEBHOOK_SECRET to the webhook's secret. Only `serve` needs it.",
    );
    chart.note(
        "addresses",
        addresses(settings),
        "Write each as host:port, such as 0.0.0.0:8080.",
    );
    let rules = setup
        .rules()
        .and_then(|rules| match examples::check(&rules) {
            problems if problems.is_empty() => setup
                .model()
                .map(|_| count(rules.signatures.len(), "signature")),
            problems => Err(Problems(problems).into()),
        });
    let mut can_start = chart.note(
        "rules",
        rules,
        "`firstlook rules check` lists each mistake with its line.",
    );
    let remedy = "FIRSTLOOK_DATABASE_URL is sqlite://PATH in a folder that can be written, or postgres://USER:PASSWORD@HOST/NAME.";
    can_start &= chart.note("database", database(settings).await, remedy);
    can_start &= credentials(&mut chart, settings).await;
    let http = trackers::Http::new()?;
    for tracker in &settings.trackers {
        chart.note(
            &tracker.label(),
            tracker.check(&http).await,
            "Check its kind, url and product in the settings; it must answer without a login.",
        );
    }
    if can_start {
        repositories(&mut chart, &*setup.engine().await?).await?;
    }
    Ok(chart.all_well)
}

fn addresses(settings: &Settings) -> anyhow::Result<String> {
    for address in [
        Some(&settings.listen),
        settings.admin_listen.as_ref(),
        settings.metrics_listen.as_ref(),
    ]
    .into_iter()
    .flatten()
    {
        std::net::ToSocketAddrs::to_socket_addrs(address)
            .with_context(|| format!("`{address}` is no address"))?;
    }
    let is_taken = std::net::TcpListener::bind(&settings.listen).is_err();
    Ok(format!(
        "the webhook is on {}{}",
        settings.listen,
        if is_taken {
            ", which is in use: by firstlook, or else set FIRSTLOOK_LISTEN"
        } else {
            ""
        }
    ))
}

async fn database(settings: &Settings) -> anyhow::Result<String> {
    let url = settings.database_url();
    let store = Store::open(&url).await?;
    store.check().await?;
    let parked = store.failures(PARKED_AFTER).await?.len();
    ensure!(
        parked == 0,
        "{} parked; `firstlook parked` says why",
        count(parked, "job")
    );
    Ok(if url == IN_MEMORY {
        format!("{DEFAULT_DATABASE} will be created here")
    } else {
        "it takes writes".into()
    })
}

async fn credentials(chart: &mut Chart<impl Write>, settings: &Settings) -> bool {
    let github = match GitHub::new(&settings.github)
        .and_then(|github| github.require_credentials().map(|()| github))
    {
        Ok(github) => github,
        Err(error) => {
            return chart.note(
                "credentials",
                Err(error),
                "docs/setup.md shows how to get them.",
            );
        }
    };
    let login = github
        .me()
        .await
        .map(|me| format!("writing as {}", me.login));
    let remedy = match login {
        Err(github::Error::Unavailable(_)) => "Check the network and FIRSTLOOK_GITHUB__API_URL.",
        _ if github.is_app() => {
            "Check that the App's id and key belong together, and that this machine's clock is right."
        }
        Err(github::Error::Unauthorized(_)) => "The token is wrong or has expired; make a new one.",
        _ => "A token that cannot ask who it is needs FIRSTLOOK_GITHUB__LOGIN.",
    };
    if !chart.note("credentials", login.map_err(Into::into), remedy) {
        return false;
    }
    if github.is_app()
        && let Ok(app) = github.app().await
    {
        let has = |(name, level): &(&str, &str)| {
            app.permissions
                .get(*name)
                .is_some_and(|given| given == level || given == "write")
        };
        let lacking: Vec<_> = PERMISSIONS
            .iter()
            .filter(|needed| !has(needed))
            .map(|(name, level)| format!("{name}: {level}"))
            .collect();
        let outcome = if lacking.is_empty() {
            Ok("enough".into())
        } else {
            Err(anyhow!("lacks {}", lacking.join(", ")))
        };
        chart.note(
            "App permissions",
            outcome,
            "Grant them under the App's Permissions & events, then accept them in each installation.",
        );
        let lacking: Vec<_> = EVENTS
            .into_iter()
            .filter(|event| !app.events.iter().any(|given| given == event))
            .collect();
        let outcome = match lacking.first() {
            None => Ok("all are subscribed".into()),
            Some(event) if EVENTS[..ESSENTIAL_EVENTS].contains(event) => {
                Err(anyhow!("not subscribed to {}", lacking.join(", ")))
            }
            Some(_) => Ok(format!(
                "enough; with {} too, changes would be noticed at once",
                lacking.join(", ")
            )),
        };
        chart.note(
            "App events",
            outcome,
            "Tick them under the App's Permissions & events.",
        );
        let installed = github
            .installations()
            .await
            .map_err(Into::into)
            .and_then(|found| match found.len() {
                0 => Err(anyhow!("none")),
                found => Ok(found.to_string()),
            });
        chart.note(
            "installations",
            installed,
            "Install the App on a repository, from the App's settings.",
        );
    }
    true
}

async fn repositories(chart: &mut Chart<impl Write>, engine: &Engine) -> anyhow::Result<()> {
    let known = engine
        .store
        .sources()
        .await?
        .into_iter()
        .filter(|source| !source.is_tracker())
        .map(|source| source.name);
    let names = engine
        .settings
        .repositories
        .iter()
        .cloned()
        .chain(known)
        .unique()
        .collect_vec();
    if names.is_empty() {
        chart.note(
            "repositories",
            Ok("none is known yet; FIRSTLOOK_REPOSITORIES names some to check".into()),
            "",
        );
    }
    for name in names {
        let outcome = async {
            let config = engine.config(&engine.source_named(&name).await?).await?;
            ensure!(config.problems.is_empty(), "{}", config.problems.join("; "));
            Ok(format!(
                "{} in force",
                count(config.rules.signatures.len(), "signature")
            ))
        };
        chart.note(
            &name,
            outcome.await,
            "The credentials must reach the repository, and its .github/firstlook.toml must pass `rules check`.",
        );
    }
    Ok(())
}
