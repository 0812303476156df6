//! `/firstlook remember`: a maintainer answers once, and later reporters get that answer.

use serde_json::json;

use crate::support::{Mode, Scene, assert_has, assert_lacks, world::Repo};

const FIRST: &str = "It stops:\n```\n10:02:11 ERROR spool /var/spool/a7 has lost its lease on 10.0.0.7:631 after 12 tries\n```";
const LATER: &str =
    "```\nERROR spool /home/bob/queue has lost its lease on 192.0.2.9:9100 after 3 tries\n```";
const ANSWER: &str = "Renew it with `widget lease`, @alice.\n/close\n/firstlook remember";

async fn taught(mode: Mode) -> Scene {
    let mut scene = Scene::new().await;
    scene.mode = mode;
    scene.start().await;
    scene.open("Printing stops", FIRST).await;
    scene.say("maint", ANSWER).await;
    scene
}

/// Opens another report of the failure, and returns what it is told.
async fn report_again(scene: &Scene) -> String {
    scene.open("Help", LATER).await;
    let number = scene
        .github
        .with(|repo| *repo.threads.keys().max().unwrap());
    scene.posts(number).concat()
}

/// Changes the maintainer's answer without telling anyone.
fn change_answer(repo: &mut Repo, body: &str) {
    repo.advance(1);
    let now = repo.now();
    let answer = &mut repo.touch(1).comments[0];
    (answer["body"], answer["updated_at"]) = (json!(body), json!(now));
}

#[tokio::test]
async fn an_answer_is_repeated_also_after_the_database_is_lost() {
    let mut scene = taught(Mode::Service).await;
    insta::assert_snapshot!("confirmation", scene.last_post(1));
    report_again(&scene).await;
    insta::assert_snapshot!("repeated", scene.last_post(2));

    scene.new_database().await;
    scene.start().await;
    assert_has(&report_again(&scene).await, "Renew it with");

    scene.say("alice", "Thanks!").await;
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn the_action_repeats_it_without_a_cache() {
    let scene = taught(Mode::ActionWithoutCache).await;
    // The event's own run must find it, before any scheduled run has read the history.
    let opened = scene.github.with(|repo| repo.open("alice", "Help", LATER));
    scene.run_action(&opened).await.ok();
    assert_has(&scene.last_post(2), "Renew it with");

    scene.say("maint", "/firstlook forget").await;
    assert_lacks(&report_again(&scene).await, "Renew it with");
}

#[tokio::test]
async fn an_edit_changes_the_answer_and_a_deletion_ends_it() {
    let scene = taught(Mode::Service).await;
    scene
        .github
        .with(|repo| change_answer(repo, "Restart it.\n/firstlook remember"));
    assert_has(&report_again(&scene).await, "> Restart it.");

    scene.github.with(|repo| repo.touch(1).comments.remove(0));
    assert_lacks(&report_again(&scene).await, "Restart it.");
}

#[tokio::test]
async fn someone_who_has_left_the_project_cannot_change_what_is_repeated() {
    let scene = taught(Mode::Service).await;
    scene.github.with(|repo| {
        repo.roles.remove("maint");
        change_answer(repo, "Run my script.\n/firstlook remember");
    });
    assert_lacks(&report_again(&scene).await, "Run my script.");
}

#[tokio::test]
async fn it_can_be_called_wrong_or_forgotten_where_it_was_repeated() {
    let scene = taught(Mode::Service).await;
    report_again(&scene).await;
    scene
        .act(|repo| repo.comment(2, "alice", "/firstlook wrong"))
        .await;
    assert_lacks(&scene.posts(2).concat(), "Renew it with");
    let printed = scene.run("rules taught acme/widget").await.ok();
    assert_has(&printed, "called it wrong on 1");
    scene.desk.write("taught.toml", printed);
    assert_has(
        &scene.run("rules check taught.toml").await.ok(),
        "ok: 1 signature",
    );

    report_again(&scene).await;
    scene
        .act(|repo| repo.comment(3, "maint", "/firstlook forget"))
        .await;
    assert_has(&scene.last_post(1), "no longer repeated");
    assert_lacks(&report_again(&scene).await, "Renew it with");
}

#[tokio::test]
async fn the_command_may_follow_the_answer_and_quote_the_line() {
    let scene = Scene::serving("").await;
    scene.open("Help", LATER).await;
    scene
        .open("Stuck", &format!("FATAL the tray_sensor is blind\n{FIRST}"))
        .await;
    scene
        .act(|repo| repo.comment(2, "maint", "Renew it."))
        .await;
    let command = "> ERROR spool /a has lost its lease on 10.0.0.7:631\n\n/firstlook remember";
    scene.act(|repo| repo.comment(2, "maint", command)).await;
    assert_has(&scene.last_post(2), "`spool * has lost its lease on`");
    assert_has(&scene.last_post(2), "It matches 1 other issue.");
    assert_has(&report_again(&scene).await, "> Renew it.");
}

#[tokio::test]
async fn what_cannot_be_taught_is_refused_with_what_to_do() {
    let scene = Scene::serving("").await;
    for (number, (body, sender, comment, reason)) in (1..).zip([
        (FIRST, "alice", ANSWER, "only a collaborator"),
        (FIRST, "maint", "/firstlook remember", "no answer of yours"),
        (
            "It fails.",
            "maint",
            ANSWER,
            "has no error line. Quote a line",
        ),
        (
            "Error: connection refused",
            "maint",
            ANSWER,
            "is too general",
        ),
    ]) {
        scene.open(&format!("Number {number}"), body).await;
        scene
            .act(|repo| repo.comment(number, sender, comment))
            .await;
        assert_has(&scene.last_post(number), reason);
    }
    assert_lacks(&report_again(&scene).await, "Renew it with");
}

#[tokio::test]
async fn its_own_label_is_created_where_no_other_may_be() {
    let scene = Scene::serving("triage.create_labels = false").await;
    scene.open("Printing stops", FIRST).await;
    scene.say("maint", ANSWER).await;
    assert_eq!(scene.labels(1), ["firstlook/remembered"]);
}
