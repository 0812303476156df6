//! From a delivery to labels and one comment.

use serde_json::json;

use crate::support::{NO_WORKERS, Scene, assert_has, service::signature, world::user};

#[tokio::test]
async fn a_new_issue_gets_its_labels_and_one_comment() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    assert_eq!(scene.labels(1), ["platform/gcp", "version/4.2"]);
    assert_eq!(scene.posts(1).len(), 1);
    insta::assert_snapshot!(scene.last_post(1));
}

#[tokio::test]
async fn a_new_issue_costs_four_reads_and_two_writes_at_most() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    scene.github.world().requests.clear();
    scene
        .act(|repo| repo.open("bob", "No workers here either", NO_WORKERS))
        .await;
    let world = scene.github.world();
    // The lists of changes belong to the timers.
    let reads = world.count("GET /repos") - world.count("sort=updated");
    assert!(reads <= 4, "{reads} reads");
    assert_eq!(world.writes().len(), 2);
}

#[tokio::test]
async fn only_signed_and_well_formed_deliveries_are_taken() {
    let scene = Scene::serving("").await;
    let service = scene.service();
    let json = "application/json";
    let payload = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS))
        .1
        .to_string()
        .into_bytes();
    for wrong in ["", "sha256=zz", &signature(b"something else")] {
        assert_eq!(
            service
                .post("issues", json, wrong, payload.clone())
                .await
                .unwrap(),
            401
        );
    }
    for malformed in [&b"{"[..], b"[]", br#"{"action":"opened"}"#, b"\xFF"] {
        assert_eq!(
            service
                .post("issues", json, &signature(malformed), malformed.into())
                .await
                .unwrap(),
            400
        );
    }
    assert_eq!(scene.writes(), 0);
    let form = format!(
        "payload={}",
        url::form_urlencoded::byte_serialize(&payload).collect::<String>()
    )
    .into_bytes();
    assert_eq!(
        service
            .post(
                "issues",
                "application/x-www-form-urlencoded",
                &signature(&form),
                form
            )
            .await
            .unwrap(),
        202
    );
    service.settle().await;
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn a_delivery_may_be_as_large_as_github_sends() {
    let scene = Scene::serving("").await;
    let (event, mut payload) = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    payload["padding"] = "x".repeat(24 << 20).into();
    scene.deliver(&(event, payload)).await;
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn what_is_not_ours_is_ignored() {
    let scene = Scene::serving("").await;
    scene.open("Hello", "Only a greeting").await;
    let (_, opened) = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    let changed = |change: fn(&mut serde_json::Value)| {
        let mut payload = opened.clone();
        change(&mut payload);
        ("issues", payload)
    };
    for delivery in [
        ("star", json!({ "action": "created" })),
        changed(|payload| payload["action"] = "summarised".into()),
        changed(|payload| payload["issue"]["pull_request"] = json!({})),
        changed(|payload| payload["sender"] = user("firstlook[bot]")),
    ] {
        assert_eq!(scene.service().deliver(&delivery).await.unwrap(), 200);
    }
}

#[tokio::test]
async fn repeated_and_reordered_deliveries_and_a_restart_leave_one_comment() {
    let mut scene = Scene::serving("").await;
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "No workers", "Soon."));
    let edited = scene.github.with(|repo| repo.edit(1, NO_WORKERS));
    for delivery in [&edited, &opened, &opened] {
        scene.deliver(delivery).await;
    }
    let writes = scene.writes();
    scene.start().await;
    scene.deliver(&opened).await;
    scene.new_database().await;
    scene.start().await;
    scene.deliver(&edited).await;
    assert_eq!(scene.posts(1).len(), 1);
    assert_eq!(scene.writes(), writes);
}

#[tokio::test]
async fn a_strangers_marker_changes_nothing() {
    let scene = Scene::serving("").await;
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    let forged =
        r#"<!-- firstlook:diagnosis {"off":true,"withdrawn":["machine-without-node"]} -->"#;
    scene.github.with(|repo| repo.comment(1, "mallory", forged));
    scene.deliver(&opened).await;
    assert_has(&scene.last_post(1), "1779866");
    assert_eq!(
        scene
            .github
            .with(|repo| repo.threads[&1].comments[0]["body"].clone()),
        forged
    );
}

#[tokio::test]
async fn with_a_persons_token_their_own_comments_are_still_theirs() {
    let mut scene = Scene::new().await;
    scene.use_token("maint-token");
    scene
        .github
        .with(|repo| repo.back(30, |repo| repo.open("alice", "No workers", NO_WORKERS)));
    scene.start().await;
    scene.say("maint", "/diagnose").await;
    scene.act(|repo| repo.edit(1, NO_WORKERS)).await;
    let comments = scene.github.with(|repo| repo.threads[&1].comments.clone());
    assert_eq!(comments.len(), 2);
    assert_eq!(comments[0]["body"].as_str(), Some("/diagnose"));
}

#[tokio::test]
async fn it_will_not_serve_without_a_secret_or_credentials() {
    let mut scene = Scene::new().await;
    scene
        .desk
        .variables
        .retain(|name, _| !name.contains("APP_ID") && !name.contains("KEY_FILE"));
    assert_has(
        &scene.run("serve").await.failed(),
        "FIRSTLOOK_GITHUB__TOKEN",
    );
    scene.desk.set("GITHUB__WEBHOOK_SECRET", "");
    assert_has(
        &scene.run("serve").await.failed(),
        "FIRSTLOOK_GITHUB__WEBHOOK_SECRET",
    );
}

#[tokio::test]
async fn a_live_issue_is_written_to_only_with_apply() {
    let scene = Scene::new().await;
    scene
        .github
        .with(|repo| repo.back(30, |repo| repo.open("alice", "No workers", NO_WORKERS)));
    assert_has(
        &scene.run("diagnose acme/widget#1").await.ok(),
        "add platform/gcp and version/4.2",
    );
    assert_eq!(scene.writes(), 0);
    scene
        .run("diagnose https://github.com/acme/widget/issues/1 --apply")
        .await
        .ok();
    assert_eq!(scene.posts(1).len(), 1);
    assert_eq!(scene.labels(1).len(), 2);
    assert_has(
        &scene.run("diagnose acme/widget#1 --apply").await.ok(),
        "There is nothing to change",
    );
    assert_has(
        &scene.run("diagnose acme/widget#9").await.failed(),
        "cannot diagnose acme/widget#9",
    );
}

#[tokio::test]
async fn clients_that_stall_are_dropped_and_shut_no_delivery_out() {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };
    let scene = Scene::serving("").await;
    let address = scene.service().url.trim_start_matches("http://");
    let mut in_headers = TcpStream::connect(address).await.unwrap();
    in_headers
        .write_all(b"POST /webhook HTTP/1.1\r\n")
        .await
        .unwrap();
    let mut uploads = Vec::new();
    for _ in 0..4 {
        let mut upload = TcpStream::connect(address).await.unwrap();
        upload
            .write_all(b"POST /webhook HTTP/1.1\r\nhost: a\r\ncontent-length: 25000000\r\n\r\n")
            .await
            .unwrap();
        // Those for which there is no room are cut off.
        upload.write_all(&vec![b' '; 24_000_000]).await.ok();
        uploads.push(upload);
    }
    scene.open("No workers", NO_WORKERS).await;
    assert_eq!(scene.posts(1).len(), 1);
    assert_has(&scene.service().metrics().await, "status=\"503\"");

    let mut answer = String::new();
    uploads[0].read_to_string(&mut answer).await.unwrap();
    assert_has(&answer, "408 Request Timeout");
    in_headers.read_to_end(&mut Vec::new()).await.unwrap();
}
