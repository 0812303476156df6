//! The long-running service: its listeners, its worker, and a clean stop.

mod body;
mod inbox;
mod listener;
mod metrics;
mod webhook;

use std::{sync::Arc, time::Duration};

use anyhow::Context;

use jiff::Timestamp;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use self::{body::BodyReader, inbox::Inbox, listener::answer_requests, webhook::Receiver};
use crate::{
    engine::Engine,
    github::webhook::Verifier,
    jobs::{discovery::Discovery, tasks::Lifetime, worker::Worker},
    settings::{DEFAULT_ADMIN_LISTEN, Settings},
    web,
};

/// Under Kubernetes' and systemd's usual patience. What is cut off resumes when its lease runs out.
const DRAIN_TIME: Duration = Duration::from_secs(25);
/// A repository that was set up longer ago than this, and never served, counts as installed now.
const LONGEST_SETUP: Duration = Duration::from_hours(24);

pub async fn bind(what: &str, address: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address} for the {what}"))?;
    tracing::info!(address = %listener.local_addr()?, "listening for the {what}");
    Ok(listener)
}

/// Runs until SIGTERM or Ctrl-C, then finishes what it holds.
pub async fn serve(
    settings: &Settings,
    engine: Arc<Engine>,
    verifier: Verifier,
) -> anyhow::Result<()> {
    let signal = stop_signal()?;
    engine.store.check_integrity().await?;
    engine
        .store
        .reset_first_sight_before(Timestamp::now() - LONGEST_SETUP)
        .await?;
    engine.store.retry_failing().await?;

    let catch_up = Duration::from_secs(settings.catch_up_seconds.max(1).into());
    let sweep = Duration::from_secs(settings.sweep_seconds.max(1).into());
    let worker = Worker::new(&engine, Lifetime::Service { catch_up, sweep });
    let inbox = Inbox::start(engine.store.clone(), worker.clone());
    let receiver = Receiver {
        engine: engine.clone(),
        verifier,
        inbox,
        bodies: BodyReader::new(),
    };

    let stop = CancellationToken::new();
    let mut running = JoinSet::new();
    if let Some(listener) = bind_pages(settings).await? {
        let router = web::router(web::Site::live(engine.clone()), &settings.admin_hosts);
        running.spawn(answer_requests(listener, router, stop.clone()));
    }
    if let Some(address) = &settings.metrics_listen {
        let listener = bind("metrics", address).await?;
        running.spawn(answer_requests(
            listener,
            metrics::router(engine.clone()),
            stop.clone(),
        ));
    }
    let listener = bind("webhook", &settings.listen)
        .await
        .context("FIRSTLOOK_LISTEN is not usable")?;
    running.spawn(answer_requests(
        listener,
        webhook::router(receiver),
        stop.clone(),
    ));
    running.spawn(worker.clone().run(stop.clone()));

    let discovery = Discovery::new(engine.clone(), worker, settings.repositories.clone());
    tokio::select! {
        () = signal => tracing::info!("draining"),
        () = discovery.run(catch_up) => {}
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

/// The service does without the pages if nobody asked for them and their usual port is taken.
async fn bind_pages(settings: &Settings) -> anyhow::Result<Option<TcpListener>> {
    if let Some(address) = &settings.admin_listen {
        let listener = bind("pages", address)
            .await
            .context("FIRSTLOOK_ADMIN_LISTEN is not usable")?;
        return Ok(Some(listener));
    }
    match bind("pages", DEFAULT_ADMIN_LISTEN).await {
        Ok(listener) => Ok(Some(listener)),
        Err(error) => {
            tracing::warn!("{error:#}; set FIRSTLOOK_ADMIN_LISTEN to have them");
            Ok(None)
        }
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}
