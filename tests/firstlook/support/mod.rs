//! Runs the binary: in an empty folder, with no settings but the test's own.
//!
//! With `TEST_POSTGRES_URL` set, each test gets a database of its own on that server instead of SQLite.

pub mod github;
mod routes;
pub mod service;
pub mod world;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    process::{Command, Output},
    sync::LazyLock,
    time::Duration,
};

use aws_lc_rs::encoding::AsDer;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection};

use self::{
    github::GitHub,
    service::Service,
    world::{Delivery, Repo},
};

/// How long a test waits for a signal before it fails.
pub const PATIENCE: Duration = Duration::from_secs(90);
pub const SECRET: &str = "hook-secret";
pub const NO_WORKERS: &str = include_str!("../../../examples/no-workers.md");
pub const ONLY_A_SYMPTOM: &str = "openshift-install on AWS ends with:\n\n```\nFATAL waiting for Kubernetes API: context deadline exceeded\n```";
pub const QUOTA_LINE: &str =
    "ERROR Error creating VPC: VpcLimitExceeded: The maximum number of VPCs has been reached.";

static APP_KEY: LazyLock<String> = LazyLock::new(|| {
    let key = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let kind = "PRIVATE KEY";
    format!(
        "-----BEGIN {kind}-----\n{}\n-----END {kind}-----\n",
        BASE64_STANDARD.encode(key.as_der().unwrap().as_ref())
    )
});

/// A folder to run the binary in.
pub struct Desk {
    folder: tempfile::TempDir,
    pub variables: BTreeMap<String, String>,
}

pub struct Ran {
    pub is_ok: bool,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            is_ok: output.status.success(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Ran {
    /// The output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.is_ok, "it failed:\n{}{}", self.out, self.err);
        self.out
    }

    /// All that a run printed, which must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.is_ok, "it succeeded:\n{}", self.out);
        self.out + &self.err
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.ok()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl Desk {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            variables: BTreeMap::new(),
        }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(
            if name.starts_with("GITHUB_") && !name.contains("__") {
                name.into()
            } else {
                format!("FIRSTLOOK_{name}")
            },
            value.to_string(),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_lines(&self, name: &str, values: impl IntoIterator<Item = Value>) {
        self.write(
            name,
            values
                .into_iter()
                .map(|value| format!("{value}\n"))
                .collect::<String>(),
        );
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_firstlook"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path())
            .env_clear()
            .envs(&self.variables);
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// The JSON for one file.
    #[track_caller]
    pub fn diagnose(&self, name: &str, contents: impl AsRef<[u8]>) -> Value {
        self.write(name, contents);
        self.run(&format!("diagnose {name} --json --explain"))
            .json()
            .remove(0)
    }
}

pub fn scheduled() -> Delivery {
    ("schedule", Value::Null)
}

/// A fake GitHub, and a desk that is set up to talk to it as an App.
pub struct Scene {
    pub github: GitHub,
    pub desk: Desk,
    service: Option<Service>,
    pub mode: Mode,
}

/// What handles a scene's deliveries. `TEST_MODE` chooses, for the tests of manners and commands.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Service,
    /// Each run starts from the cache as it was when the scene started.
    ActionWithOldCache,
    ActionWithoutCache,
}

impl Mode {
    fn chosen() -> Self {
        match std::env::var("TEST_MODE").as_deref() {
            Err(_) => Self::Service,
            Ok("old-cache") => Self::ActionWithOldCache,
            Ok("no-cache") => Self::ActionWithoutCache,
            Ok(other) => panic!("TEST_MODE is old-cache or no-cache, not {other}"),
        }
    }
}

impl Scene {
    pub async fn new() -> Self {
        let github = GitHub::start().await;
        let mut desk = Desk::new();
        desk.write("app.pem", &*APP_KEY);
        for (name, value) in [
            ("GITHUB__API_URL", github.url.as_str()),
            ("GITHUB__APP_ID", "1"),
            ("GITHUB__PRIVATE_KEY_FILE", "app.pem"),
            ("GITHUB__WEBHOOK_SECRET", SECRET),
            ("GITHUB__WRITES_PER_MINUTE", "600000"),
        ] {
            desk.set(name, value);
        }
        let mut scene = Self {
            github,
            desk,
            service: None,
            mode: Mode::chosen(),
        };
        scene.new_database().await;
        scene
    }

    /// A scene with the service running, and these rules in the repository.
    pub async fn serving(rules: &str) -> Self {
        let mut scene = Self::new().await;
        if !rules.is_empty() {
            scene.github.with(|repo| repo.push_rules(rules));
        }
        scene.start().await;
        scene
    }

    pub fn use_token(&mut self, token: &str) {
        self.desk
            .variables
            .retain(|name, _| !name.contains("APP_ID") && !name.contains("KEY_FILE"));
        self.desk.set("GITHUB__TOKEN", token);
    }

    /// Also stands for losing the old one.
    pub async fn new_database(&mut self) {
        let name = format!("test_{:x}", fastrand::u64(..));
        let Ok(server) = std::env::var("TEST_POSTGRES_URL") else {
            return self.desk.set("DATABASE_URL", format!("sqlite://{name}.db"));
        };
        let mut connection = sqlx::PgConnection::connect(&server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut connection)
            .await
            .unwrap();
        self.desk.set(
            "DATABASE_URL",
            format!("{}/{name}", server.rsplit_once('/').unwrap().0),
        );
    }

    pub async fn database(&self) -> sqlx::AnyConnection {
        sqlx::any::install_default_drivers();
        let url = self.desk.variables["FIRSTLOOK_DATABASE_URL"].replace(
            "sqlite://",
            &format!("sqlite://{}", self.desk.path("").display()),
        );
        sqlx::AnyConnection::connect(&url).await.unwrap()
    }

    /// Starts the service, after killing the one that runs.
    pub async fn start(&mut self) {
        if self.mode != Mode::Service {
            std::fs::remove_file(self.desk.path("cache.db")).ok();
            self.run_action(&scheduled()).await.ok();
            if self.mode == Mode::ActionWithOldCache {
                self.save_cache();
            }
            return;
        }
        if let Some(mut old) = self.service.take() {
            old.kill().await;
        }
        self.service = Some(Service::start(&self.desk).await);
    }

    /// One run of the Action, which starts from the saved cache and does not save it.
    pub async fn run_action(&self, (event, payload): &Delivery) -> Ran {
        for file in [
            "run.db",
            "run.db-wal",
            "run.db-shm",
            "summary.md",
            "output.txt",
        ] {
            std::fs::remove_file(self.desk.path(file)).ok();
        }
        std::fs::copy(self.desk.path("cache.db"), self.desk.path("run.db")).ok();
        self.desk.write("event.json", payload.to_string());
        let mut command = tokio::process::Command::from(self.desk.command("action"));
        command.envs([
            ("FIRSTLOOK_DATABASE_URL", "sqlite://run.db"),
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_EVENT_PATH", "event.json"),
            ("GITHUB_REPOSITORY", "acme/widget"),
            ("GITHUB_STEP_SUMMARY", "summary.md"),
            ("GITHUB_OUTPUT", "output.txt"),
        ]);
        command.output().await.unwrap().into()
    }

    /// Keeps what the Action's last run left.
    pub fn save_cache(&self) {
        std::fs::copy(self.desk.path("run.db"), self.desk.path("cache.db")).unwrap();
    }

    pub fn service(&self) -> &Service {
        self.service.as_ref().expect("the service runs")
    }

    pub fn take_service(&mut self) -> Service {
        self.service.take().expect("the service runs")
    }

    pub async fn run(&self, arguments: &str) -> Ran {
        tokio::process::Command::from(self.desk.command(arguments))
            .output()
            .await
            .unwrap()
            .into()
    }

    /// Does something on GitHub, delivers it, and waits until the service has dealt with it.
    pub async fn act(&self, act: impl FnOnce(&mut Repo) -> Delivery) {
        let delivery = self.github.with(act);
        self.deliver(&delivery).await;
    }

    pub async fn deliver(&self, delivery: &Delivery) {
        if self.mode != Mode::Service {
            self.run_action(delivery).await.ok();
            self.run_action(&scheduled()).await.ok();
            return;
        }
        assert!(self.service().deliver(delivery).await.unwrap().is_success());
        self.service().settle().await;
    }

    /// Alice opens an issue.
    pub async fn open(&self, title: &str, body: &str) {
        self.act(|repo| repo.open("alice", title, body)).await;
    }

    /// Someone comments on the first issue.
    pub async fn say(&self, login: &str, text: &str) {
        self.act(|repo| repo.comment(1, login, text)).await;
    }

    pub fn posts(&self, number: i64) -> Vec<String> {
        self.github.with(|repo| repo.posts(number))
    }

    /// The text of the last post on an issue, without its marker.
    pub fn last_post(&self, number: i64) -> String {
        self.posts(number)
            .pop()
            .expect("a post")
            .split_once('\n')
            .unwrap()
            .1
            .into()
    }

    pub fn labels(&self, number: i64) -> Vec<String> {
        self.github.with(|repo| repo.labels_of(number))
    }

    pub fn issue(&self, number: i64) -> Value {
        self.github.with(|repo| repo.issue(number).clone())
    }

    pub fn writes(&self) -> usize {
        self.github.world().writes().len()
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, name, *contents).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn diagnose_all<'a>(bodies: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
    let desk = Desk::new();
    desk.write_lines(
        "all.jsonl",
        bodies
            .into_iter()
            .map(|body| serde_json::json!({ "body": body })),
    );
    desk.run("diagnose all.jsonl --json").json()
}
