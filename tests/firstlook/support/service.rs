//! A running `firstlook serve`, followed through its log.

use std::process::Stdio;

use hmac::{Hmac, KeyInit, Mac};
use reqwest::StatusCode;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    sync::watch,
    time::timeout,
};

use super::{Desk, PATIENCE, SECRET, world::Delivery};

pub struct Service {
    pub child: Child,
    pub url: String,
    pub pages: String,
    metrics: String,
    pub http: reqwest::Client,
    log: watch::Receiver<String>,
}

pub fn signature(body: &[u8]) -> String {
    let digest = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes())
        .unwrap()
        .chain_update(body)
        .finalize();
    format!("sha256={}", hex::encode(digest.into_bytes()))
}

impl Service {
    pub async fn start(desk: &Desk) -> Self {
        let mut command = Command::from(desk.command("serve"));
        command.envs(
            ["LISTEN", "ADMIN_LISTEN", "METRICS_LISTEN"]
                .map(|name| (format!("FIRSTLOOK_{name}"), "127.0.0.1:0")),
        );
        let mut child = command
            .env("FIRSTLOOK_LOG", "firstlook=debug")
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (mut lines, (writer, log)) = (
            BufReader::new(child.stderr.take().unwrap()).lines(),
            watch::channel(String::new()),
        );
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                writer.send_modify(|log| log.extend([&line, "\n"]));
            }
        });
        let mut service = Self {
            child,
            url: String::new(),
            pages: String::new(),
            metrics: String::new(),
            http: reqwest::Client::new(),
            log,
        };
        service.until_logged("listening for the webhook").await;
        let address = |what: &str| {
            let log = service.log();
            let line = log
                .lines()
                .find(|line| line.contains(&format!("listening for the {what}")))
                .unwrap();
            format!(
                "http://{}",
                regex::Regex::new(r"127\.0\.0\.1:[0-9]+")
                    .unwrap()
                    .find(line)
                    .unwrap()
                    .as_str()
            )
        };
        (service.url, service.pages, service.metrics) =
            (address("webhook"), address("pages"), address("metrics"));
        service
    }

    pub fn log(&self) -> String {
        self.log.borrow().clone()
    }

    pub async fn until_logged(&self, part: &str) {
        let seen = timeout(
            PATIENCE,
            self.log.clone().wait_for(|log| log.contains(part)),
        )
        .await
        .is_ok_and(|seen| seen.is_ok());
        assert!(seen, "{part:?} was never logged:\n{}", self.log());
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn post(
        &self,
        event: &str,
        content_type: &str,
        signature: &str,
        body: Vec<u8>,
    ) -> reqwest::Result<StatusCode> {
        let request = self
            .http
            .post(format!("{}/webhook", self.url))
            .header("x-github-event", event)
            .header("x-github-delivery", "d-1");
        Ok(request
            .header("content-type", content_type)
            .header("x-hub-signature-256", signature)
            .body(body)
            .send()
            .await?
            .status())
    }

    pub async fn deliver(&self, (event, payload): &Delivery) -> reqwest::Result<StatusCode> {
        let body = payload.to_string().into_bytes();
        self.post(event, "application/json", &signature(&body), body)
            .await
    }

    pub async fn get(&self, url: String) -> String {
        self.http
            .get(url)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    }

    pub async fn metrics(&self) -> String {
        self.get(format!("{}/metrics", self.metrics)).await
    }

    /// Waits until no issue is queued. A delivery is queued before it is answered, so this sees it through.
    pub async fn settle(&self) {
        let mut log = self.log.clone();
        loop {
            log.mark_unchanged();
            if self.metrics().await.contains("firstlook_queue_depth 0\n") {
                return;
            }
            let is_alive = timeout(PATIENCE, log.changed())
                .await
                .is_ok_and(|changed| changed.is_ok());
            assert!(is_alive, "the queue never emptied:\n{}", self.log());
        }
    }
}
