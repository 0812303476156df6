//! A fake GitHub that notes each request, with switches for its faults.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::sync::watch;

use super::routes::{Call, refusal};
use super::world::Repo;

pub const WORKFLOW_TOKEN: &str = "workflow-token";

#[derive(Clone)]
pub enum Fault {
    /// Answers with this status and message, and does nothing.
    Refuse(u16, &'static str),
    /// Answers 422 with this among its `errors`, and does nothing.
    Invalid(&'static str),
    /// Does the work, then answers 502.
    LoseAnswer,
    /// Does the work, and never answers.
    Hang,
    RateLimit {
        seconds: u32,
    },
}

pub struct Request {
    /// "POST /repos/acme/widget/issues/1/comments"
    pub line: String,
    pub authorization: String,
    /// It was not answered with 304, which is free.
    pub is_counted: bool,
    pub at: std::time::Instant,
}

#[derive(Default)]
pub struct World {
    pub repos: Vec<Repo>,
    pub requests: Vec<Request>,
    /// Each applies once, to the first request whose line matches the regex.
    pub faults: Vec<(String, Fault)>,
    /// Makes one request in ten fail in some way.
    pub chaos: Option<fastrand::Rng>,
    pub lacks_graphql: bool,
    /// Answers by path, for attachments and trackers: a status, a location and a body.
    pub canned: HashMap<String, (u16, String, Vec<u8>)>,
}

impl World {
    /// The writes that were asked for, apart from tokens.
    pub fn writes(&self) -> Vec<&str> {
        self.requests
            .iter()
            .map(|request| request.line.as_str())
            .filter(|line| {
                !line.starts_with("GET") && !line.contains("/app/") && !line.ends_with("/graphql")
            })
            .collect()
    }

    /// The reads that count against the rate limit.
    pub fn counted_reads(&self) -> usize {
        self.requests
            .iter()
            .filter(|request| request.is_counted && request.line.starts_with("GET"))
            .count()
    }

    pub fn count(&self, part: &str) -> usize {
        self.requests
            .iter()
            .filter(|request| request.line.contains(part))
            .count()
    }

    fn fault_for(&mut self, line: &str) -> Option<Fault> {
        let matches =
            |(pattern, _): &(String, Fault)| regex::Regex::new(pattern).unwrap().is_match(line);
        if let Some(index) = self.faults.iter().position(matches) {
            return Some(self.faults.remove(index).1);
        }
        match self.chaos.as_mut()?.u32(..1000) {
            ..45 => Some(Fault::Refuse(503, "down")),
            45..98 => Some(Fault::LoseAnswer),
            98..100 => Some(Fault::RateLimit { seconds: 1 }),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct GitHub {
    pub url: String,
    world: Arc<Mutex<World>>,
    changed: watch::Sender<()>,
}

impl GitHub {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let world = Arc::new(Mutex::new(World {
            repos: vec![Repo::new(1, "acme/widget")],
            ..World::default()
        }));
        let github = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            world,
            changed: watch::channel(()).0,
        };
        tokio::spawn(
            axum::serve(
                listener,
                Router::new().fallback(answer).with_state(github.clone()),
            )
            .into_future(),
        );
        github
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Acts on, or reads, `acme/widget`.
    pub fn with<T>(&self, act: impl FnOnce(&mut Repo) -> T) -> T {
        act(&mut self.world().repos[0])
    }

    pub fn fail(&self, pattern: &str, fault: Fault) {
        self.world().faults.push((pattern.into(), fault));
    }

    /// Serves bytes at a path, and returns its URL.
    pub fn host(&self, path: &str, body: impl Into<Vec<u8>>) -> String {
        self.world()
            .canned
            .insert(path.into(), (200, String::new(), body.into()));
        format!("{}{path}", self.url)
    }

    /// Waits until a request leaves the world in this state.
    pub async fn until(&self, holds: impl Fn(&World) -> bool) {
        self.until_within(super::PATIENCE, holds).await;
    }

    pub async fn until_within(&self, patience: Duration, holds: impl Fn(&World) -> bool) {
        let mut changed = self.changed.subscribe();
        let wait = changed.wait_for(|()| holds(&self.world()));
        tokio::time::timeout(patience, wait)
            .await
            .expect("GitHub never reached the expected state")
            .unwrap();
    }
}

async fn answer(
    State(github): State<GitHub>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let authorization = headers
        .get("authorization")
        .map(|value| value.to_str().unwrap().to_owned())
        .unwrap_or_default();
    let (fault, response) = {
        let mut world = github.world();
        let line = format!("{method} {uri}");
        let fault = world.fault_for(&line);
        let call = Call {
            method: method.as_str(),
            uri: &uri,
            authorization: &authorization,
            if_none_match: headers
                .get("if-none-match")
                .map(|value| value.to_str().unwrap()),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        };
        let response = match fault {
            Some(Fault::Refuse(status, message)) => refusal(status, message),
            Some(Fault::Invalid(message)) => {
                let refusal = json!({ "message": "Validation Failed", "errors": [{ "code": "unprocessable", "message": message }] });
                (StatusCode::UNPROCESSABLE_ENTITY, axum::Json(refusal)).into_response()
            }
            Some(Fault::RateLimit { seconds }) => (
                [("retry-after", seconds.to_string())],
                refusal(403, "secondary rate limit"),
            )
                .into_response(),
            _ => call.route(&mut world),
        };
        world.requests.push(Request {
            line,
            authorization,
            is_counted: response.status() != StatusCode::NOT_MODIFIED,
            at: std::time::Instant::now(),
        });
        (fault, response)
    };
    github.changed.send_replace(());
    match fault {
        Some(Fault::LoseAnswer) => refusal(502, "bad gateway"),
        Some(Fault::Hang) => tokio::time::timeout(Duration::from_secs(600), std::future::pending())
            .await
            .unwrap_or(response),
        _ => response,
    }
}
