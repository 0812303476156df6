//! `firstlook action`: no server, a token that cannot ask who it is, and a cache that can vanish.

use crate::support::{
    NO_WORKERS, Ran, Scene, assert_has, assert_lacks,
    github::{Fault, WORKFLOW_TOKEN},
    world::Delivery,
};

async fn scene_with(rules: &str) -> Scene {
    let mut scene = Scene::new().await;
    scene
        .desk
        .variables
        .retain(|name, _| name.contains("DATABASE") || name.contains("PER_MINUTE"));
    let url = scene.github.url.clone();
    for (name, value) in [
        ("API_URL", url.as_str()),
        ("TOKEN", WORKFLOW_TOKEN),
        ("REPOSITORY", "acme/widget"),
        ("EVENT_PATH", "event.json"),
        ("STEP_SUMMARY", "summary.md"),
    ] {
        scene.desk.set(&format!("GITHUB_{name}"), value);
    }
    scene.github.with(|repo| repo.push_rules(rules));
    scene
}

async fn run(scene: &mut Scene, (event, payload): &Delivery) -> Ran {
    scene.desk.set("GITHUB_EVENT_NAME", event);
    scene.desk.write("event.json", payload.to_string());
    scene.run("action").await
}

fn summary(scene: &Scene) -> String {
    std::fs::read_to_string(scene.desk.path("summary.md")).unwrap()
}

#[tokio::test]
async fn it_comments_before_it_syncs_and_only_once() {
    let mut scene = scene_with("").await;
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    scene.github.fail("POST .*/comments", Fault::LoseAnswer);
    run(&mut scene, &opened).await.ok();
    let position = |part: &str| {
        scene
            .github
            .world()
            .requests
            .iter()
            .position(|request| request.line.contains(part))
            .unwrap()
    };
    assert!(position("POST /repos/acme/widget/issues/1/comments") < position("sort=updated"));
    assert_has(
        &summary(&scene),
        "#1: post a comment (diagnosis), which GitHub did not confirm",
    );
    assert_lacks(&summary(&scene), "Nothing needed changing.");
    scene.new_database().await;
    run(&mut scene, &opened).await.ok();
    assert_has(&summary(&scene), "Nothing needed changing.");
    assert_eq!(scene.posts(1).len(), 1);
    assert_eq!(scene.labels(1).len(), 2);
}

#[tokio::test]
async fn a_run_handles_what_dropped_runs_left_and_replays_nothing() {
    let mut scene = scene_with("[commands]\nprow = true").await;
    let last = scene.github.with(|repo| {
        repo.back(30, |repo| {
            [
                repo.open("alice", "No workers", NO_WORKERS),
                repo.comment(1, "alice", "/close"),
            ]
        });
        repo.clock = jiff::SignedDuration::from_secs(-60);
        repo.comment(1, "alice", "/kind bug");
        repo.comment(1, "alice", "/kind feature")
    });
    run(&mut scene, &last).await.ok();
    assert_eq!(scene.labels(1).concat(), "kind/bugkind/feature");
    assert_eq!(scene.issue(1)["state"], "open");
    assert_eq!(scene.posts(1).len(), 0);
    assert_has(&summary(&scene), "#1: add kind/bug");
    scene
        .github
        .with(|repo| repo.remove_label(1, "maint", "kind/bug"));
    scene.new_database().await;
    run(&mut scene, &last).await.ok();
    assert_eq!(scene.labels(1), ["kind/feature"]);
}

#[tokio::test]
async fn the_scheduled_run_sweeps_and_lists() {
    let mut scene = scene_with("[sweep]\nenabled = true").await;
    scene.github.with(|repo| {
        repo.back(100, |repo| {
            [
                repo.open("alice", "Old", ""),
                repo.comment(1, "maint", "Logs?"),
                repo.open("bob", "`No` workers", NO_WORKERS),
            ]
        })
    });
    run(&mut scene, &("schedule", serde_json::json!({})))
        .await
        .ok();
    assert_eq!(scene.labels(1).concat(), "lifecycle/stale");
    assert_eq!(scene.posts(2).len(), 0);
    assert_has(
        &summary(&scene),
        "### Waiting on us\n\n- #2 `` `No` workers ``",
    );
    assert_has(&summary(&scene), "### Top failures\n\n- GCP worker");
}

#[tokio::test]
async fn work_that_failed_fails_the_run() {
    let mut scene = scene_with("").await;
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    for _ in 0..4 {
        scene
            .github
            .fail("POST .*/comments", Fault::Invalid("body is too long"));
    }
    assert_has(
        &run(&mut scene, &opened).await.failed(),
        "acme/widget #1 is unfinished",
    );
}
