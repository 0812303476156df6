//! The long-running service: deliveries in, jobs out, and the timers that make up for lost deliveries.

mod inbox;
mod tasks;
mod webhook;
pub mod worker;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{
    Router, extract::State, http::StatusCode, response::IntoResponse, routing::get,
    serve::ListenerExt,
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use self::worker::Worker;
use crate::{
    engine::Engine,
    github::{Optional, webhook::Verifier},
    settings::DEFAULT_ADMIN_LISTEN,
    store::{
        self,
        jobs::{Task, Wish},
    },
    web,
};

/// Under Kubernetes' and systemd's usual patience. What is cut off resumes when its lease runs out.
const DRAIN_TIME: Duration = Duration::from_secs(25);
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;

pub async fn bind(what: &str, address: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address} for the {what}"))?;
    tracing::info!(address = %listener.local_addr()?, "listening for the {what}");
    Ok(listener)
}

/// Runs until SIGTERM or Ctrl-C, then finishes what it holds.
pub async fn serve(engine: Arc<Engine>, verifier: Verifier) -> anyhow::Result<()> {
    let (settings, stop) = (&engine.settings, CancellationToken::new());
    let signal = stop_signal()?;
    engine
        .store
        .forget_early_sight(store::now() - DAY_MILLIS)
        .await?;
    engine.store.retry_failing().await?;
    let worker = Arc::new(Worker::new(engine.clone()));
    let mut sites = Vec::new();
    match bind(
        "pages",
        settings
            .admin_listen
            .as_deref()
            .unwrap_or(DEFAULT_ADMIN_LISTEN),
    )
    .await
    {
        Ok(listener) => sites.push((listener, web::router(web::Site::live(engine.clone())))),
        Err(error) if settings.admin_listen.is_none() => {
            tracing::warn!("{error:#}; set FIRSTLOOK_ADMIN_LISTEN to have them")
        }
        Err(error) => return Err(error.context("FIRSTLOOK_ADMIN_LISTEN is not usable")),
    }
    if let Some(address) = &settings.metrics_listen {
        sites.push((
            bind("metrics", address).await?,
            Router::new()
                .route("/metrics", get(metrics))
                .with_state(engine.clone()),
        ));
    }
    sites.push((
        bind("webhook", &settings.listen)
            .await
            .context("FIRSTLOOK_LISTEN is not usable")?,
        webhook::router(worker.clone(), verifier),
    ));

    let mut running = JoinSet::new();
    for (listener, router) in sites {
        let listener =
            listener.tap_io(|connection| connection.set_nodelay(true).unwrap_or_default());
        running.spawn(
            axum::serve(listener, router)
                .with_graceful_shutdown(stop.clone().cancelled_owned())
                .into_future(),
        );
    }
    let working = (worker.clone(), stop.clone());
    running.spawn(async move {
        working.0.run(&working.1).await;
        Ok(())
    });
    tokio::select! {
        () = signal => tracing::info!("draining"),
        () = keep_discovering(&worker) => {}
    }
    stop.cancel();
    if tokio::time::timeout(DRAIN_TIME, running.join_all())
        .await
        .is_ok()
    {
        engine.store.close().await;
    }
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}

async fn metrics(State(engine): State<Arc<Engine>>) -> impl IntoResponse {
    let text = engine.render_metrics().await.map_err(|_| {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database does not answer\n",
        )
    });
    text.map(|text| {
        (
            [(
                "content-type",
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text,
        )
    })
}

/// Starts every source's timers, then looks now and then for repositories whose deliveries were lost.
async fn keep_discovering(worker: &Worker) {
    let engine = &worker.engine;
    let (mut started, mut pause) = (Vec::new(), Duration::from_secs(1));
    let interval = Duration::from_secs(engine.settings.catch_up_seconds.max(1).into());
    loop {
        let known = start_timers(worker, &mut started).await;
        let found = discover(engine).await;
        pause = match known
            .and(found)
            .and(start_timers(worker, &mut started).await)
        {
            Ok(()) => interval,
            Err(error) => {
                tracing::warn!("cannot list the repositories: {error:#}");
                (pause * 2).min(interval)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

async fn start_timers(worker: &Worker, started: &mut Vec<i64>) -> anyhow::Result<()> {
    let mut sources = worker.engine.store.sources().await?;
    worker.engine.forget_all_but(&sources);
    sources.retain(store::Source::is_watched);
    let timers = |source: &store::Source| {
        if source.is_tracker() {
            &[Task::Sync][..]
        } else {
            &Task::TIMERS
        }
    };
    let new = sources
        .iter()
        .filter(|source| !started.contains(&source.id));
    let wishes: Vec<_> = new
        .flat_map(|source| {
            timers(source)
                .iter()
                .map(|&timer| Wish::new(source.id, timer))
        })
        .collect();
    worker.engine.store.enqueue(wishes).await?;
    worker.wake();
    *started = sources.iter().map(|source| source.id).collect();
    Ok(())
}

/// Brings the store's sources into line with the settings and the App's installations.
async fn discover(engine: &Engine) -> anyhow::Result<()> {
    let known = engine.store.sources().await?;
    let trackers = engine.tracker_sources().await?;
    for dropped in known
        .iter()
        .filter(|source| source.is_tracker() && !trackers.iter().any(|kept| kept.id == source.id))
    {
        engine.store.remove_source(dropped.id).await?;
    }
    engine.github.me().await?;
    for name in &engine.settings.repositories {
        if !known
            .iter()
            .any(|source| source.is_watched() && source.name.eq_ignore_ascii_case(name))
        {
            engine.watch_named(name).await?;
        }
    }
    if !engine.github.is_app() {
        return Ok(());
    }
    let mut unlisted: Vec<_> = known.iter().filter(|source| !source.is_tracker()).collect();
    for installation in engine
        .github
        .installations()
        .await
        .optional()?
        .unwrap_or_default()
    {
        match engine
            .github
            .repositories_of(installation.id)
            .await
            .optional()
        {
            Ok(listed) => {
                for repository in listed.iter().flatten() {
                    engine
                        .store
                        .watch_source(repository, installation.id)
                        .await?;
                    unlisted.retain(|source| source.id != repository.id);
                }
                unlisted
                    .retain(|source| listed.is_some() || source.installation != installation.id);
            }
            Err(error) => {
                tracing::warn!(
                    installation = installation.id,
                    "cannot list its repositories: {error}"
                );
                unlisted.retain(|source| source.installation != installation.id);
            }
        }
    }
    for source in unlisted {
        if engine
            .github
            .installation_of(&source.name)
            .await
            .optional()?
            .is_none()
        {
            tracing::info!(
                repository = source.name,
                "no longer installed here; removing its data"
            );
            engine.store.remove_source(source.id).await?;
        }
    }
    Ok(())
}
