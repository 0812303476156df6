//! A database that firstlook 0.1.0 wrote. `fixtures/README.md` says how it came about.

use std::io::Read;

use crate::{
    duplicates::CRASH,
    support::{Scene, assert_has},
};

const RULES: &str = "[commands]\nprow = true
[[signatures]]\nid = 'wobble'\ntitle = 'It wobbles'\nany = ['the widget wobbles']\nlabels = ['kind/bug']";

#[tokio::test]
async fn a_released_database_keeps_its_history_queue_and_withdrawals() {
    let mut scene = Scene::new().await;
    let mut database = Vec::new();
    let packed = include_bytes!("../fixtures/released-1.db.gz");
    flate2::read::GzDecoder::new(&packed[..])
        .read_to_end(&mut database)
        .unwrap();
    scene.desk.write("released.db", database);
    scene.desk.set("DATABASE_URL", "sqlite://released.db");
    // GitHub shows no trace of the withdrawal, and the queued command has been edited away.
    scene.github.with(|repo| {
        repo.push_rules(RULES);
        repo.open("alice", CRASH.0, CRASH.1);
        repo.open("alice", "Wobble", "ERROR the widget wobbles");
        repo.comment(1, "alice", "Edited");
        // These take the ids of the comments that the database remembers.
        repo.comment(2, "alice", "Edited");
        repo.comment(2, "alice", "Edited");
        repo.advance(1);
        repo.open("bob", CRASH.0, CRASH.1);
    });
    assert_has(
        &scene.run("diagnose acme/widget#3").await.ok(),
        "Possibly related: #1",
    );

    scene.start().await;
    scene
        .github
        .until(|world| world.repos[0].labels_of(1) == ["kind/feature"])
        .await;
    scene
        .act(|repo| repo.comment(2, "alice", "/diagnose"))
        .await;
    assert_eq!(
        scene.last_post(2),
        "@alice this report shows no known failure."
    );
    assert!(scene.labels(2).is_empty());
}
