//! Settings, logs, metrics and `doctor`.

use crate::support::{
    Desk, NO_WORKERS, SECRET, Scene, assert_has, assert_lacks, github::Fault, world::Repo,
};

#[tokio::test]
async fn a_dry_run_logs_its_plans_and_leaves_no_command_for_later() {
    let mut scene = Scene::new().await;
    scene.desk.set("DRY_RUN", true);
    scene.desk.set("LOG_FORMAT", "json");
    scene
        .github
        .with(|repo| repo.push_rules("[commands]\nprow = true"));
    scene.start().await;
    scene.open("No workers", NO_WORKERS).await;
    scene.say("alice", "/close").await;
    scene.service().until_logged("would close").await;
    let log = scene.service().log();
    let line: serde_json::Value = serde_json::from_str(
        log.lines()
            .find(|line| line.contains("would close"))
            .unwrap(),
    )
    .unwrap();
    assert_eq!(line["span"]["issue"].as_str(), Some("#1"));
    assert_eq!(line["span"]["delivery"].as_str(), Some("d-1"));
    assert_eq!(scene.writes(), 0);
    assert_lacks(&log, SECRET);

    scene.desk.set("DRY_RUN", false);
    scene.start().await;
    scene.say("alice", "Hello?").await;
    assert_eq!(scene.issue(1)["state"], "open");
}

#[tokio::test]
async fn metrics_are_on_their_own_address() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    let service = scene.service();
    let metrics = scene.service().metrics().await;
    for line in [
        r#"signatures_fired_total{signature="machine-without-node"} 1"#,
        "time_to_comment_seconds_count 1",
        r#"deliveries_total{status="202"} 1"#,
    ] {
        assert_has(&metrics, &format!("firstlook_{line}"));
    }
    for path in ["metrics", "", "playground"] {
        assert_eq!(service.get(format!("{}/{path}", service.url)).await, "");
    }
}

#[tokio::test]
async fn doctor_says_what_is_wrong_and_how_to_mend_it() {
    let mut scene = Scene::new().await;
    scene.desk.set("REPOSITORIES", "acme/widget,acme/absent");
    insta::assert_snapshot!(scene.run("doctor").await.failed());
    scene.use_token("maint-token");
    scene.desk.set("REPOSITORIES", "acme/widget");
    assert_has(&scene.run("doctor").await.ok(), "will post as maint");
    scene.use_token("bob-token");
    assert_has(
        &scene.run("doctor").await.failed(),
        "bob may not set labels there",
    );
}

#[tokio::test]
async fn a_damaged_database_is_named() {
    let mut scene = Scene::new().await;
    scene.desk.set("DATABASE_URL", "sqlite://a.db");
    scene.desk.set("REPOSITORIES", "acme/widget");
    scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    scene.run("sync acme/widget").await.ok();
    assert_has(&scene.run("doctor").await.failed(), "1 issue stored");

    // The history's pages come after those that opening the database reads.
    let mut file = std::fs::read(scene.desk.path("a.db")).unwrap();
    let history = memchr::memmem::find(&file, b"No workers").unwrap();
    let page = history - history % 4096;
    file[page..page + 4096].fill(0xFF);
    scene.desk.write("a.db", file);
    assert_has(
        &scene.run("doctor").await.failed(),
        "the database is damaged",
    );
    assert_has(
        &scene.run("serve").await.failed(),
        "the database is damaged",
    );
    scene.desk.write("a.db", "x".repeat(8192));
    assert_has(
        &scene.run("doctor").await.failed(),
        "file is not a database",
    );
}

#[tokio::test]
async fn a_misspelt_repository_costs_only_itself() {
    let mut scene = Scene::new().await;
    scene.use_token("maint-token");
    scene.desk.set("REPOSITORIES", "acme/wigdet,acme/widget");
    scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    scene.start().await;
    scene
        .github
        .until(|world| !world.repos[0].threads[&1].comments.is_empty())
        .await;
    assert_has(&scene.service().log(), "cannot read acme/wigdet");
}

#[tokio::test]
async fn github_is_reached_through_the_proxy() {
    let mut scene = Scene::new().await;
    scene.use_token("maint-token");
    let proxy = crate::support::github::GitHub::start().await;
    proxy.with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    scene
        .desk
        .variables
        .insert("HTTP_PROXY".into(), proxy.url.clone());
    assert_has(
        &scene.run("diagnose acme/widget#1").await.ok(),
        "platform/gcp",
    );
    assert!(scene.github.world().requests.is_empty());
}

#[test]
fn wrong_settings_are_named() {
    let mut desk = Desk::new();
    desk.write("settings.toml", "lisen = '0.0.0.0:1'");
    assert_has(
        &desk.run("doctor --config settings.toml").failed(),
        "unknown field `lisen`",
    );
    desk.set("PORT", "tcp://10.0.0.1:8080");
    desk.set("DATABASE_URL", "mysql://me:hunter2@db/x");
    let printed = desk.run("doctor").failed();
    assert_has(&printed, "must start with sqlite:// or postgres://");
    assert_lacks(&printed, "hunter2");
    desk.set("GITHUB__APP_ID", "one");
    assert_has(&desk.run("doctor").failed(), "github.app_id");
}

#[tokio::test]
async fn reading_a_repository_by_hand_does_not_make_the_service_work_there() {
    let mut scene = Scene::new().await;
    scene.use_token("maint-token");
    let mut theirs = Repo::new(2, "other/theirs");
    theirs.open("bob", "No workers", NO_WORKERS);
    scene.github.world().repos.push(theirs);
    for command in [
        "diagnose other/theirs#1",
        "sync other/theirs",
        "sweep other/theirs",
        "sync acme/widget",
    ] {
        scene.run(command).await.ok();
    }
    scene.github.world().requests.clear();
    scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    scene.desk.set("REPOSITORIES", "acme/widget");
    scene.start().await;
    scene
        .github
        .until(|world| !world.repos[0].threads[&1].comments.is_empty())
        .await;
    scene.service().settle().await;
    assert_eq!(scene.github.world().count("other/theirs"), 0);
}

#[tokio::test]
async fn rules_that_cannot_be_read_do_not_end_shadow_mode() {
    const SHADOW: &str = "[triage]\nmode = 'shadow'\n";
    let mut scene = Scene::serving(SHADOW).await;
    scene.open("No workers", NO_WORKERS).await;
    scene
        .act(|repo| repo.push_rules(&format!("{SHADOW}#{}", "-".repeat(1_000_000))))
        .await;
    scene.open("Too large", NO_WORKERS).await;
    for _ in 0..50 {
        scene.github.fail(
            "contents/",
            Fault::Refuse(403, "Resource not accessible by integration"),
        );
    }
    scene.start().await;
    scene.open("Forbidden", NO_WORKERS).await;
    assert_eq!(scene.writes(), 0);

    scene.take_service().kill().await;
    scene.new_database().await;
    let never_read = scene.run("diagnose acme/widget#1 --apply").await.failed();
    assert_has(
        &never_read,
        "cannot read .github/firstlook.toml: the credentials need the permission to read contents",
    );
    assert_eq!(scene.writes(), 0);
}

#[tokio::test]
async fn a_rehearsed_duplicate_is_not_stored_as_done() {
    let scene = Scene::serving("[triage]\nmode = 'shadow'").await;
    scene.open("First", "Text").await;
    scene.open("Second", "Text").await;
    scene
        .act(|repo| repo.comment(2, "maint", "/duplicate #1"))
        .await;
    let marked = "SELECT COUNT(*) FROM history WHERE state <> 1 OR duplicate_of IS NOT NULL";
    let marked: i64 = sqlx::query_scalar(marked)
        .fetch_one(&mut scene.database().await)
        .await
        .unwrap();
    assert_eq!(marked, 0);
}
