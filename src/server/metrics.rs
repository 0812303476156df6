//! `/metrics`: the counters, and gauges that are read on each request.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use jiff::Timestamp;
use prometheus_client::{
    encoding::text::encode,
    metrics::gauge::{ConstGauge, Gauge},
    registry::Registry,
};

use crate::{engine::Engine, metrics::Labelled, model::Access};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router(engine: Arc<Engine>) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .with_state(engine)
}

async fn metrics(State(engine): State<Arc<Engine>>) -> Response {
    match render(&engine).await {
        Ok(text) => ([("content-type", CONTENT_TYPE)], text).into_response(),
        Err(_) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database does not answer\n",
        )
            .into_response(),
    }
}

async fn render(engine: &Engine) -> anyhow::Result<String> {
    let backlog = engine.store.backlog().await?;
    let now = Timestamp::now();
    let age = now
        .duration_since(backlog.oldest.unwrap_or(now))
        .as_secs()
        .max(0);
    let budgets = Labelled::<Gauge, i64>::default();
    for (access, budget) in engine.github.budgets() {
        let installation = match access {
            Access::Installation(id) => id,
            Access::Token => 0,
        };
        budgets
            .get_or_create(&[("installation", installation)])
            .set(budget.remaining);
    }

    let mut registry = Registry::with_prefix("firstlook");
    registry.register(
        "queue_depth",
        "Issues waiting for a look",
        ConstGauge::new(backlog.waiting),
    );
    registry.register(
        "queue_age_seconds",
        "How long the oldest of them has waited",
        ConstGauge::new(age),
    );
    registry.register(
        "parked_jobs",
        "Work that keeps failing",
        ConstGauge::new(backlog.parked),
    );
    registry.register(
        "github_budget_remaining",
        "Requests left this hour",
        budgets,
    );
    engine.metrics.register(&mut registry);
    let mut text = String::new();
    encode(&mut text, &registry)?;
    Ok(text)
}
