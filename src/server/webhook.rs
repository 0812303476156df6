//! The public routes.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};

use super::{
    body::{BodyError, BodyReader},
    inbox::Inbox,
};
use crate::{
    engine::Engine,
    github::webhook::{self, Verifier},
    jobs::intake::Delivery,
    text::clip,
};

const LONGEST_DELIVERY_ID: usize = 64;
const NO_WRITES: &str = "the database takes no writes";

pub struct Receiver {
    pub engine: Arc<Engine>,
    pub verifier: Verifier,
    pub inbox: Inbox,
    pub bodies: BodyReader,
}

/// A status with one line of text.
type TextResponse = (StatusCode, String);

fn answer(status: StatusCode, line: &str) -> TextResponse {
    (status, format!("{line}\n"))
}

pub fn router(receiver: Receiver) -> Router {
    Router::new()
        .route("/webhook", post(receive))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(Arc::new(receiver))
}

async fn ready(State(receiver): State<Arc<Receiver>>) -> TextResponse {
    match receiver.engine.store.check().await {
        Ok(()) => answer(StatusCode::OK, "ready"),
        Err(_) => answer(StatusCode::SERVICE_UNAVAILABLE, NO_WRITES),
    }
}

async fn receive(
    State(receiver): State<Arc<Receiver>>,
    headers: HeaderMap,
    body: Body,
) -> TextResponse {
    let (status, line) = match receiver.bodies.read(body).await {
        Ok(body) => receiver.receive(&headers, &body.bytes).await,
        Err(BodyError::TooLarge) => {
            answer(StatusCode::PAYLOAD_TOO_LARGE, "a delivery may hold 25 MiB")
        }
        Err(BodyError::NoRoom) => answer(
            StatusCode::SERVICE_UNAVAILABLE,
            "too many large deliveries are being read",
        ),
        Err(BodyError::Incomplete) => answer(
            StatusCode::REQUEST_TIMEOUT,
            "the body did not arrive in time",
        ),
    };
    receiver.engine.metrics.count_delivery(status.as_u16());
    (status, line)
}

impl Receiver {
    async fn receive(&self, headers: &HeaderMap, body: &[u8]) -> TextResponse {
        let header = |name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        if !self.verifier.accepts(header("x-hub-signature-256"), body) {
            return answer(
                StatusCode::UNAUTHORIZED,
                "the signature is missing or wrong; check the webhook's secret",
            );
        }
        let me = self.engine.github.known_me();
        let json = webhook::json(header("content-type"), body);
        let hint = match json.and_then(|json| webhook::read(header("x-github-event"), &json, me)) {
            Ok(Some(hint)) => hint,
            Ok(None) => return answer(StatusCode::OK, "ignored"),
            Err(reason) => return answer(StatusCode::BAD_REQUEST, &reason),
        };
        let id = clip(header("x-github-delivery"), LONGEST_DELIVERY_ID);
        let delivery = Delivery::new(id, hint, &self.engine.configs.operators.rules);
        if self.inbox.store(delivery).await {
            answer(StatusCode::ACCEPTED, "stored")
        } else {
            answer(StatusCode::SERVICE_UNAVAILABLE, NO_WRITES)
        }
    }
}
