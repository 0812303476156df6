//! Bugzilla, from the recorded answers of a real one, and Jira.

use serde_json::json;

use crate::{
    duplicates::CRASH,
    support::{
        Scene, assert_has, assert_lacks,
        github::{Fault, GitHub},
    },
};

fn replay(tracker: &GitHub, path: &str, status: u16, file: &str) {
    let body = std::fs::read(format!(
        "{}/tests/fixtures/bugzilla/{file}.json",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    tracker
        .world()
        .canned
        .insert(path.into(), (status, String::new(), body));
}

/// A scene with one tracker, and a rule that links each of these paths on it.
async fn scene_with(settings: &str, links: &[&str]) -> (Scene, GitHub) {
    let mut scene = Scene::new().await;
    let tracker = GitHub::start().await;
    scene.desk.write(
        "settings.toml",
        format!("[[trackers]]\nurl = '{}'\n{settings}", tracker.url),
    );
    scene.desk.set("CONFIG", "settings.toml");
    let links: Vec<_> = links
        .iter()
        .map(|path| format!("{}{path}", tracker.url))
        .collect();
    let rules = format!(
        "pack = 'none'\n[[signatures]]\nid = 'a'\ntitle = 'T'\nany = ['it wobbles']\nlinks = {links:?}"
    );
    scene.github.with(|repo| repo.push_rules(&rules));
    (scene, tracker)
}

fn links_in(scene: &Scene, tracker: &GitHub, number: i64) -> String {
    scene
        .last_post(number)
        .replace(&tracker.url, "")
        .lines()
        .filter(|line| line.starts_with("- "))
        .collect::<Vec<_>>()
        .join("\n")
}

#[tokio::test]
async fn linked_bugs_show_their_state_and_a_slow_tracker_leaves_a_plain_link() {
    let links = [1, 2, 3, 4, 5, 6, 7, 8, 999].map(|id| format!("/show_bug.cgi?id={id}"));
    let (mut scene, tracker) =
        scene_with("kind = 'bugzilla'", &links.each_ref().map(String::as_str)).await;
    for (id, status, file) in [
        (1, 200, "get-open"),
        (2, 200, "get-duplicate"),
        (3, 401, "error-102-private"),
        (4, 200, "get-fixed"),
        (999, 404, "error-101-missing"),
    ] {
        replay(&tracker, &format!("/rest/bug/{id}"), status, file);
    }
    replay(&tracker, "/rest/bug/5", 200, "get-private-authenticated");
    for (id, resolution) in [(6, "ERRATA"), (7, "MIGRATED")] {
        let red_hat = json!({ "id": id, "is_open": false, "resolution": resolution, "cf_fixed_in": "", "target_release": ["4.3.0"] });
        tracker.host(
            &format!("/rest/bug/{id}"),
            json!({ "bugs": [red_hat] }).to_string(),
        );
    }
    tracker.fail("/rest/bug/8", Fault::Hang);
    scene.start().await;
    scene.open("Wobble", "ERROR it wobbles").await;
    insta::assert_snapshot!(links_in(&scene, &tracker, 1));
    assert!(
        tracker
            .world()
            .requests
            .iter()
            .all(|request| request.authorization.is_empty())
    );
}

#[tokio::test]
async fn a_similar_bug_is_linked_without_a_rule_unless_it_has_been_restricted() {
    let (mut scene, tracker) = scene_with("kind = 'bugzilla'\nproduct = 'TestProduct'", &[]).await;
    for (path, file) in [
        ("@0", "search-page-1"),
        ("@2", "search-page-2"),
        ("@3", "search-empty"),
        ("/1/comment", "comments-anonymous"),
        ("/1", "get-open"),
    ] {
        replay(&tracker, &format!("/rest/bug{path}"), 200, file);
    }
    for path in [
        "/rest/bug/2/comment",
        "/rest/bug/3/comment",
        "/rest/bug/4/comment",
    ] {
        replay(&tracker, path, 401, "error-102-private");
    }
    tracker.fail("/1/comment", Fault::Refuse(503, "down"));
    assert_has(&scene.run("sync acme/widget").await.failed(), "503");
    assert_has(
        &scene.run("sync acme/widget").await.ok(),
        "read 3 new or changed bugs",
    );
    scene.start().await;
    let title = "Installer hangs waiting for bootstrap";
    let body = "level=fatal msg=\"Bootstrap failed to complete\"";
    scene.open(title, body).await;
    assert_has(
        &links_in(&scene, &tracker, 1),
        "- The same error is in [Bugzilla 1](/show_bug.cgi?id=1) `Installer hangs waiting for bootstrap` (open)",
    );
    tracker.fail("/rest/bug/1", Fault::Refuse(503, "down"));
    scene.open(title, body).await;
    assert_has(
        &links_in(&scene, &tracker, 2),
        "[Bugzilla 1](/show_bug.cgi?id=1): ",
    );
    replay(&tracker, "/rest/bug/1", 401, "error-102-private");
    scene.open(title, body).await;
    assert_lacks(&scene.last_post(3), "Bugzilla");
}

#[tokio::test]
async fn jira_cloud_is_synced_by_its_own_search() {
    let (mut scene, tracker) =
        scene_with("kind = 'jira'\nproject = 'APP'", &["/browse/APP-2"]).await;
    let issue = |key: &str, mut fields: serde_json::Value| {
        (fields["created"], fields["updated"]) = (
            json!("2024-06-20T16:50:35.000+0300"),
            json!("2024-06-21T16:50:35.000+0300"),
        );
        fields["status"] = json!({ "statusCategory": { "key": "done" } });
        json!({ "key": key, "fields": fields })
    };
    let paragraphs: Vec<_> = CRASH
        .1
        .lines()
        .map(|line| json!({ "type": "paragraph", "content": [{ "type": "text", "text": line }] }))
        .collect();
    let fixed = issue(
        "APP-1",
        json!({ "summary": CRASH.0, "description": { "content": paragraphs }, "resolution": { "name": "Done" }, "fixVersions": [{ "name": "2.0" }] }),
    );
    let link = json!([{ "type": { "name": "Duplicate" }, "outwardIssue": { "key": "APP-1" } }]);
    let duplicate = issue(
        "APP-2",
        json!({ "summary": "Other words", "resolution": { "name": "Duplicate" }, "issuelinks": link }),
    );
    tracker.world().canned.insert(
        "/rest/api/2/search".into(),
        (410, String::new(), Vec::new()),
    );
    tracker.host(
        "/rest/api/3/search/jql",
        json!({ "issues": [duplicate], "nextPageToken": "more" }).to_string(),
    );
    tracker.host(
        "/rest/api/3/search/jql@more",
        json!({ "issues": [fixed] }).to_string(),
    );
    tracker.fail(
        "nextPageToken=more",
        Fault::Refuse(400, "The token has expired"),
    );
    tracker.host("/rest/api/2/issue/APP-1", fixed.to_string());
    tracker.host("/rest/api/2/issue/APP-2", duplicate.to_string());
    assert_has(
        &scene.run("sync acme/widget").await.ok(),
        "read 2 new or changed bugs",
    );
    scene.start().await;
    scene.open("Wobble", "ERROR it wobbles").await;
    scene.open(CRASH.0, CRASH.1).await;
    assert_eq!(
        links_in(&scene, &tracker, 1),
        "- [APP-2](/browse/APP-2) (duplicate of [APP-1](/browse/APP-1), fixed in 2.0)"
    );
    assert_has(
        &links_in(&scene, &tracker, 2),
        "[APP-1](/browse/APP-1) `Exporting a calendar with recurring events crashes` (fixed in 2.0)",
    );
}

#[tokio::test]
async fn doctor_knows_a_misspelt_product() {
    let (scene, tracker) = scene_with("kind = 'bugzilla'\nproduct = 'TestProdcut'", &[]).await;
    replay(&tracker, "/rest/bug@0", 200, "search-empty");
    tracker.host("/rest/product", json!({ "products": [] }).to_string());
    assert_has(
        &scene.run("doctor").await.failed(),
        "it has no public product `TestProdcut`",
    );
    tracker.host(
        "/rest/product",
        json!({ "products": [{ "name": "TestProdcut" }] }).to_string(),
    );
    assert_has(
        &scene.run("doctor").await.failed(),
        "it answers searches; 0 bugs stored",
    );
}

#[tokio::test]
async fn a_tied_tracker_is_synced_alone_and_its_later_comments_are_searched() {
    let (mut scene, tracker) = scene_with(
        "kind = 'jira'\nproject = 'CAL'\nrepositories = ['acme']",
        &[],
    )
    .await;
    scene.github.with(|repo| repo.push_rules(""));
    let fields = json!({
        "summary": "Nothing is saved", "description": "It just ends.", "created": "2019-01-02T03:04:05.000+0000",
        "status": { "statusCategory": { "key": "done" } }, "comment": { "comments": [{ "body": CRASH.1 }] },
    });
    let bug = json!({ "key": "CAL-7", "fields": fields });
    tracker.host(
        "/rest/api/2/search",
        json!({ "issues": [bug], "total": 1 }).to_string(),
    );
    tracker.host("/rest/api/2/issue/CAL-7", bug.to_string());
    assert_has(&scene.run("sync").await.ok(), "read 1 new or changed bug");

    scene.start().await;
    scene.open("Odd on Mondays", CRASH.1).await;
    assert_has(
        &links_in(&scene, &tracker, 1),
        "The same error is in [CAL-7]",
    );
}
