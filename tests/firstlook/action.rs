//! `firstlook action`: no server, a token that cannot ask who it is, and a cache that can vanish.

use crate::support::{
    NO_WORKERS, Ran, Scene, assert_has, assert_lacks,
    github::{Fault, WORKFLOW_TOKEN},
    scheduled,
    world::Delivery,
};

const PROW: &str = "[commands]\nprow = true";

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
    scene
        .github
        .with(|repo| repo.back(1, |repo| repo.push_rules(rules)));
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

/// A scene whose first scheduled run has saved the cache.
async fn cached_scene(rules: &str) -> Scene {
    let scene = scene_with(rules).await;
    scene.run_action(&scheduled()).await.ok();
    scene.save_cache();
    scene
}

async fn act(scene: &Scene, act: impl FnOnce(&mut crate::support::world::Repo) -> Delivery) {
    let delivery = scene.github.with(act);
    scene.run_action(&delivery).await.ok();
}

#[tokio::test]
async fn what_a_maintainer_deleted_stays_deleted() {
    let scene = cached_scene("").await;
    act(&scene, |repo| repo.open("alice", "No workers", NO_WORKERS)).await;
    act(&scene, |repo| {
        repo.comment(1, "bob", "password: Zq8v!kT29xLm")
    })
    .await;
    assert_eq!(scene.posts(1).len(), 2);
    scene.github.with(|repo| {
        repo.touch(1)
            .comments
            .retain(|comment| comment["user"]["type"] != "Bot")
    });
    scene.run_action(&scheduled()).await.ok();
    assert!(scene.posts(1).is_empty());
}

#[tokio::test]
async fn labels_without_a_comment_are_corrected_unless_a_command_set_them() {
    let scene = cached_scene("[commands]\nprow = true\nadditional_labels = ['platform/aws']").await;
    scene
        .github
        .with(|repo| repo.labels.push("platform/aws".into()));
    act(&scene, |repo| repo.open("maint", "No workers", NO_WORKERS)).await;
    act(&scene, |repo| {
        repo.comment(1, "maint", "/label platform/aws")
    })
    .await;
    act(&scene, |repo| {
        repo.edit(1, &NO_WORKERS.replace("4.2.12", "4.3.1"))
    })
    .await;
    assert_eq!(
        scene.labels(1),
        ["platform/aws", "platform/gcp", "version/4.3"]
    );
}

#[tokio::test]
async fn commands_seen_in_a_dry_run_do_not_run_later() {
    let mut scene = scene_with(PROW).await;
    scene.desk.set("DRY_RUN", "true");
    scene.run_action(&scheduled()).await.ok();
    scene.save_cache();
    scene.github.with(|repo| {
        repo.clock = jiff::SignedDuration::from_secs(-1);
        repo.open("alice", "Hello", "")
    });
    act(&scene, |repo| repo.comment(1, "alice", "/close")).await;
    scene.desk.set("DRY_RUN", "false");
    scene
        .github
        .with(|repo| repo.clock = jiff::SignedDuration::from_secs(30));
    scene
        .github
        .with(|repo| repo.comment(1, "alice", "/kind bug"));
    scene.run_action(&scheduled()).await.ok();
    assert_eq!(scene.labels(1), ["kind/bug"]);
    assert_eq!(scene.issue(1)["state"], "open");
}

#[tokio::test]
async fn a_close_that_left_no_record_does_not_run_again() {
    let scene = cached_scene(PROW).await;
    act(&scene, |repo| repo.open("alice", "Hello", "")).await;
    scene
        .github
        .with(|repo| repo.touch(1).issue["locked"] = true.into());
    act(&scene, |repo| repo.comment(1, "maint", "/close")).await;
    assert_eq!(scene.issue(1)["state"], "closed");
    act(&scene, |repo| {
        repo.set_state(1, "maint", "open", "reopened".into())
    })
    .await;
    assert_eq!(scene.issue(1)["state"], "open");

    // A run that failed after the closing left no record either.
    scene.github.with(|repo| {
        repo.open("alice", "No workers", NO_WORKERS);
        repo.comment(2, "maint", "/close\n/diagnose");
        repo.set_state(2, "github-actions[bot]", "closed", "completed".into());
        repo.advance(1);
    });
    act(&scene, |repo| {
        repo.set_state(2, "maint", "open", "reopened".into())
    })
    .await;
    assert_eq!(scene.issue(2)["state"], "open");
    assert_eq!(scene.posts(2).len(), 1);
}

#[tokio::test]
async fn with_an_apps_token_it_knows_its_own_comments_and_the_workflows() {
    let rules = "[[signatures]]\nid = 'wobble'\ntitle = 'It wobbles'\nany = ['the widget wobbles']\nlabels = ['kind/bug']";
    let mut scene = scene_with(rules).await;
    act(&scene, |repo| {
        repo.open("alice", "Wobble", "ERROR the widget wobbles")
    })
    .await;
    act(&scene, |repo| repo.comment(1, "alice", "/firstlook wrong")).await;
    scene.desk.set("GITHUB_TOKEN", "installation-token");
    act(&scene, |repo| {
        repo.edit(1, "ERROR the widget wobbles again")
    })
    .await;
    assert_eq!(scene.posts(1).len(), 1);
    assert!(scene.labels(1).is_empty());

    act(&scene, |repo| repo.open("alice", "No workers", NO_WORKERS)).await;
    scene
        .github
        .fail("/graphql", Fault::Refuse(502, "bad gateway"));
    act(&scene, |repo| repo.comment(2, "alice", "Thanks!")).await;
    assert_eq!(scene.posts(2).len(), 1);
}

#[tokio::test]
async fn an_issue_that_is_gone_is_neither_linked_nor_kept() {
    let scene = scene_with("").await;
    scene
        .github
        .with(|repo| repo.back(9, |repo| repo.open("alice", "Confidential", NO_WORKERS)));
    scene.run_action(&scheduled()).await.ok();
    scene.save_cache();
    act(&scene, |repo| repo.open("bob", "No workers", NO_WORKERS)).await;
    assert_has(&scene.last_post(2), "failure: #1");

    scene.github.with(|repo| repo.touch(1).gone = Some(410));
    act(&scene, |repo| repo.open("carol", "No workers", NO_WORKERS)).await;
    assert_lacks(&scene.last_post(3), "failure: #1");
    scene.run_action(&scheduled()).await.ok();
    let cache = std::fs::read(scene.desk.path("run.db")).unwrap();
    assert!(memchr::memmem::find(&cache, b"Confidential").is_none());
}

#[tokio::test]
async fn a_run_for_a_templates_label_does_what_the_cancelled_one_would_have() {
    let scene = scene_with(PROW).await;
    scene.github.with(|repo| {
        repo.clock = jiff::SignedDuration::from_secs(-40);
        repo.open(
            "alice",
            "No workers",
            &format!("/kind feature\n\n{NO_WORKERS}"),
        );
        repo.clock = jiff::SignedDuration::from_secs(-39);
    });
    act(&scene, |repo| repo.add_label(1, "alice", "kind/bug")).await;
    assert_eq!(scene.posts(1).len(), 1);
    assert!(scene.labels(1).contains(&"kind/feature".into()));
}

#[tokio::test]
async fn the_cache_is_saved_when_it_has_changed_or_was_damaged() {
    let scene = scene_with("").await;
    scene
        .github
        .with(|repo| repo.back(9, |repo| repo.open("alice", "Old", "")));
    let output_of_a_run = async || {
        scene.run_action(&scheduled()).await.ok();
        scene.save_cache();
        std::fs::read_to_string(scene.desk.path("output.txt")).unwrap()
    };
    assert_eq!(output_of_a_run().await, "history-changed=true\n");
    assert_eq!(output_of_a_run().await, "history-changed=false\n");
    scene.desk.write("cache.db", "x".repeat(8192));
    assert_eq!(output_of_a_run().await, "history-changed=true\n");
    assert_has(&summary(&scene), "#1 `Old`");
}

#[tokio::test]
async fn a_sync_that_has_only_paused_is_no_failure() {
    let scene = scene_with("").await;
    scene
        .github
        .fail("issues/comments", Fault::RateLimit { seconds: 3000 });
    scene.run_action(&scheduled()).await.ok();
    assert_eq!(scene.github.world().count("issues/comments"), 1);
}

#[tokio::test]
async fn other_reactions_are_not_taken_for_receipts() {
    let scene = cached_scene(PROW).await;
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    scene.github.with(|repo| {
        repo.touch(1)
            .reactions
            .push((0, "github-actions[bot]".into(), "eyes".into()))
    });
    scene.run_action(&opened).await.ok();
    assert_has(&scene.last_post(1), "Likely cause");
    act(&scene, |repo| repo.comment(1, "bob", "/close")).await;
    scene.github.with(|repo| repo.touch(1).comments.pop());
    act(&scene, |repo| {
        repo.edit_last_comment(1, "/close\npassword: Zq8v!kT29xLm")
    })
    .await;
    assert_has(&scene.posts(1)[1], "firstlook:secret");
}

#[tokio::test]
async fn a_command_on_a_locked_issue_does_not_run_again_once_it_is_unlocked() {
    let scene = cached_scene(PROW).await;
    act(&scene, |repo| repo.open("alice", "Hello", "")).await;
    scene
        .github
        .with(|repo| repo.touch(1).issue["locked"] = true.into());
    act(&scene, |repo| repo.comment(1, "maint", "/kind bug")).await;
    scene.github.with(|repo| {
        repo.remove_label(1, "maint", "kind/bug");
        repo.touch(1).issue["locked"] = false.into();
        repo.event(1, "maint", serde_json::json!({ "event": "unlocked" }));
    });
    scene.run_action(&scheduled()).await.ok();
    assert!(scene.labels(1).is_empty());
}

#[tokio::test]
async fn an_issue_that_is_edited_after_its_label_is_not_closed_without_the_reply() {
    let rules = "[[responses]]\nid = 'q'\nlabelled = 'question'\nreply = 'Ask elsewhere.'\nclose = 'not_planned'";
    let mut scene = scene_with(rules).await;
    let labelled = scene.github.with(|repo| {
        repo.clock = jiff::SignedDuration::from_secs(-60);
        repo.open("alice", "How?", "Hello");
        let labelled = repo.add_label(1, "maint", "question");
        repo.clock = jiff::SignedDuration::from_secs(-30);
        repo.edit(1, "Hello again");
        labelled
    });
    run(&mut scene, &labelled).await.ok();
    assert_eq!(scene.issue(1)["state"], "closed");
    assert_eq!(scene.last_post(1), "Ask elsewhere.");
}
