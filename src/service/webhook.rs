//! The public routes.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};

use super::{inbox::Inbox, worker::Worker};
use crate::{
    engine::Engine,
    github::webhook::{self, Verifier},
};

struct Door {
    engine: Arc<Engine>,
    verifier: Verifier,
    inbox: Inbox,
}

pub fn router(worker: Arc<Worker>, verifier: Verifier) -> Router {
    let door = Door {
        engine: worker.engine.clone(),
        verifier,
        inbox: Inbox::new(worker),
    };
    Router::new()
        .route(
            "/webhook",
            post(receive).layer(DefaultBodyLimit::max(webhook::SIZE_LIMIT)),
        )
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(Arc::new(door))
}

async fn ready(State(door): State<Arc<Door>>) -> (StatusCode, &'static str) {
    match door.engine.store.check().await {
        Ok(()) => (StatusCode::OK, "ready\n"),
        Err(_) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database takes no writes\n",
        ),
    }
}

async fn receive(
    State(door): State<Arc<Door>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let (status, words) = door.answer(&headers, &body).await;
    door.engine
        .metrics
        .deliveries
        .get_or_create(&[("status", status.as_u16())])
        .inc();
    (status, words + "\n")
}

impl Door {
    async fn answer(&self, headers: &HeaderMap, body: &[u8]) -> (StatusCode, String) {
        let header = |name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        if !self.verifier.accepts(header("x-hub-signature-256"), body) {
            return (
                StatusCode::UNAUTHORIZED,
                "the signature is missing or wrong; check the webhook's secret".into(),
            );
        }
        let me = self.engine.github.known_me();
        match webhook::json(header("content-type"), body)
            .and_then(|json| webhook::read(header("x-github-event"), &json, me))
        {
            Err(reason) => (StatusCode::BAD_REQUEST, reason),
            Ok(None) => (StatusCode::OK, "ignored".into()),
            Ok(Some(hint)) => match self
                .inbox
                .store(
                    crate::text::clip(header("x-github-delivery"), 64),
                    self.engine.scrubbed(hint),
                )
                .await
            {
                true => (StatusCode::ACCEPTED, "stored".into()),
                false => (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the database takes no writes".into(),
                ),
            },
        }
    }
}
