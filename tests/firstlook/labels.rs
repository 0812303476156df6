//! Labels that people rename or archive, and labels that GitHub refuses.

use crate::support::{NO_WORKERS, ONLY_A_SYMPTOM, Scene, assert_has, github::Fault};

#[tokio::test]
async fn a_renamed_label_is_used_under_its_new_name() {
    let mut scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    scene
        .github
        .with(|repo| repo.rename_label("version/4.2", "release 4.2"));
    scene.start().await;
    scene.open("No workers either", NO_WORKERS).await;
    assert_eq!(scene.labels(2), ["platform/gcp", "release 4.2"]);
    scene
        .act(|repo| repo.edit(1, &NO_WORKERS.replace("4.2.12", "4.3.1")))
        .await;
    assert_eq!(
        scene.labels(1),
        ["platform/gcp", "version/4.3"],
        "the renamed label is still ours to correct"
    );
}

#[tokio::test]
async fn a_deleted_label_is_not_created_again() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    assert_eq!(
        scene.github.with(|repo| repo.labels.pop()).unwrap(),
        "version/4.2"
    );
    scene.open("No workers either", NO_WORKERS).await;
    assert_eq!(scene.labels(2), ["platform/gcp"]);
}

#[tokio::test]
async fn an_archived_label_is_left_out_whether_or_not_we_knew() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    scene.open("Soon", "Details follow.").await;
    scene
        .github
        .with(|repo| repo.archived_labels.push("platform/gcp".into()));
    scene.act(|repo| repo.edit(2, NO_WORKERS)).await;
    scene.open("No workers either", NO_WORKERS).await;
    for number in [2, 3] {
        assert_eq!(scene.labels(number), ["version/4.2"]);
        assert_has(&scene.last_post(number), "Likely cause");
    }
}

#[tokio::test]
async fn without_the_right_to_label_the_comment_the_warning_and_the_history_stay() {
    let scene = Scene::serving("").await;
    for _ in 0..20 {
        scene
            .github
            .fail("POST .*/labels", Fault::Refuse(404, "Not Found"));
    }
    scene
        .open(
            "No workers",
            &format!("{NO_WORKERS}\n\npassword: Vm18PGJgq7!"),
        )
        .await;
    assert_has(&scene.posts(1)[0], "Likely cause");
    assert_has(&scene.posts(1)[1], "Please rotate it");
    scene.open("No workers either", NO_WORKERS).await;
    assert_has(&scene.last_post(2), "The same known failure: #1");
}

#[tokio::test]
async fn a_command_is_told_when_github_refuses_its_label() {
    let scene = Scene::serving("[commands]\nprow = true").await;
    scene.open("Hello", "Only a greeting").await;
    scene
        .github
        .fail("POST .*/labels", Fault::Refuse(404, "Not Found"));
    scene.say("bob", "/kind bug").await;
    assert_eq!(scene.last_post(1), "@bob GitHub would not add `kind/bug`.");
}

#[tokio::test]
async fn the_reporters_reply_clears_needs_information_whoever_set_it() {
    const WAITING: &str = "triage/needs-information";
    let mut scene = Scene::new().await;
    scene.github.with(|repo| {
        repo.back(30, |repo| {
            repo.open("alice", "From before firstlook", ONLY_A_SYMPTOM)
        })
    });
    scene.start().await;
    scene.open("Hello", "Only a greeting").await;
    for number in [1, 2] {
        scene
            .act(|repo| repo.comment(number, "alice", "Anyone?"))
            .await;
        scene
            .act(|repo| repo.add_label(number, "maint", WAITING))
            .await;
        scene
            .act(|repo| repo.comment(number, "bob", "Same here"))
            .await;
        assert_eq!(scene.labels(number), [WAITING]);
        scene
            .act(|repo| repo.comment(number, "alice", "Here it is"))
            .await;
        assert!(scene.labels(number).is_empty(), "#{number}");
    }
}
