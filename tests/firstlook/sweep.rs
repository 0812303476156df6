//! The sweep, with the clock in the test's hands.

use serde_json::json;

use crate::support::{
    ONLY_A_SYMPTOM, Scene, assert_has, assert_lacks,
    world::{Repo, user},
};

const ON: &str = "[sweep]\nenabled = true\n";

async fn scene_with(rules: &str) -> Scene {
    let scene = Scene::new().await;
    scene.github.with(|repo| repo.push_rules(rules));
    scene
}

/// An issue on which a maintainer had the last word so many days ago.
fn answered(repo: &mut Repo, days: i64) -> i64 {
    let number = repo.threads.len() as i64 + 1;
    repo.back(days, |repo| {
        [
            repo.open("alice", "It breaks", "Help"),
            repo.comment(number, "triager", "Which version?"),
        ]
    });
    number
}

async fn sweep_after(scene: &Scene, days: i64) -> String {
    let now = scene.github.with(|repo| {
        repo.advance(days);
        repo.now()
    });
    scene
        .run(&format!("sweep acme/widget --apply --now {now}"))
        .await
        .ok()
}

#[tokio::test]
async fn a_whole_cycle_a_revival_and_a_second_cycle() {
    let scene = scene_with(ON).await;
    scene.github.with(|repo| answered(repo, 0));
    for (days, labels, posts) in [
        (89, "", 0),
        (2, "lifecycle/stale", 1),
        (29, "lifecycle/stale", 1),
        (2, "lifecycle/rotten", 2),
    ] {
        sweep_after(&scene, days).await;
        assert_eq!(scene.labels(1).concat().as_str(), labels);
        assert_eq!(scene.posts(1).len(), posts);
    }
    scene
        .github
        .with(|repo| repo.comment(1, "alice", "Still so"));
    assert_has(&sweep_after(&scene, 0).await, "mark active");
    assert_has(
        &sweep_after(&scene, 200).await,
        "waiting on the maintainers",
    );
    assert!(scene.labels(1).is_empty());

    scene
        .github
        .with(|repo| repo.comment(1, "maint", "Try the new release?"));
    for (days, posts) in [(91, 3), (31, 4), (31, 5), (31, 5)] {
        sweep_after(&scene, days).await;
        assert_eq!(scene.posts(1).len(), posts);
    }
    assert_eq!(scene.issue(1)["state"], "closed");
    insta::assert_snapshot!(
        scene.posts(1)[2..]
            .iter()
            .map(|post| post.split_once('\n').unwrap().1)
            .collect::<Vec<_>>()
            .join("\n")
    );
}

#[tokio::test]
async fn it_closes_as_not_planned_and_says_who_can_reopen() {
    let scene = scene_with(&format!("{ON}[commands]\nprow = true")).await;
    scene.github.with(|repo| {
        answered(repo, 400);
        repo.labels.push("lifecycle/rotten".into());
        repo.back(31, |repo| {
            repo.add_label(1, "prow[bot]", "lifecycle/rotten")
        });
        repo.comment(1, "prow[bot]", "Beep")
    });
    sweep_after(&scene, 0).await;
    assert_eq!(scene.issue(1)["state_reason"], "not_planned");
    assert_has(
        &scene.last_post(1),
        "the reporter or a collaborator can reply `/reopen`",
    );
}

#[tokio::test]
async fn it_shows_what_it_would_do_and_whom_it_spares() {
    let scene = scene_with(ON).await;
    scene.github.with(|repo| {
        for _ in 0..10 { answered(repo, 1000); }
        repo.back(999, |repo| {
            repo.add_label(2, "maint", "lifecycle/frozen");
            repo.add_label(3, "maint", "lifecycle/active");
            repo.touch(4).issue["assignees"] = json!([user("maint")]);
            repo.touch(5).issue["milestone"] = json!({ "title": "Next" });
            repo.event(6, "maint", json!({ "event": "pinned" }));
            repo.event(
                7,
                "bob",
                json!({ "event": "cross-referenced", "source": { "issue": { "state": "open", "pull_request": {} } } }),
            );
            repo.comment(9, "maint", "Duplicate of #8");
            repo.set_state(9, "maint", "closed", "duplicate".into());
            repo.comment(10, "alice", "4.2, as I said");
            repo.comment(10, "maint", "/kind bug");
            repo.roles.insert("openshift-bot".into(), "admin");
            repo.comment(10, "openshift-bot", "Issues go stale after a while.");
        });
    });
    insta::assert_snapshot!(scene.run("sweep acme/widget").await.ok());
    assert_eq!(scene.writes(), 0);
    sweep_after(&scene, 0).await;
    sweep_after(&scene, 0).await;
    assert_eq!(
        (1..=10)
            .map(|number| scene.posts(number).len())
            .collect::<Vec<_>>(),
        [1, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    );
    assert_eq!(
        scene.labels(1),
        ["lifecycle/stale"],
        "no step is skipped, however old the issue"
    );
}

#[tokio::test]
async fn it_is_off_by_default() {
    let scene = Scene::new().await;
    scene.github.with(|repo| answered(repo, 400));
    assert_has(
        &scene.run("sweep acme/widget --apply").await.failed(),
        "[sweep] enabled = true",
    );
    assert_eq!(scene.writes(), 0);
}

#[tokio::test]
async fn our_own_request_never_starts_the_clock_but_a_maintainers_label_does() {
    let scene = Scene::serving(&format!("{ON}scope = 'needs-information'")).await;
    scene.open("Install fails", ONLY_A_SYMPTOM).await;
    scene.github.with(|repo| {
        repo.open("bob", "Odd", "Very odd");
        repo.add_label(2, "maint", "triage/needs-information");
        answered(repo, 0)
    });
    sweep_after(&scene, 91).await;
    assert_eq!(
        [1, 2, 3].map(|number| scene.labels(number).contains(&"lifecycle/stale".into())),
        [false, true, false]
    );
}

#[tokio::test]
async fn it_can_stand_in_for_actions_stale_and_is_capped_oldest_first() {
    let settings = "scope = 'all'\nstale_days = 60\nrotten_days = -1\nclose_days = 7\nstale_label = 'Stale'\nstale_message = '/quiet'\n\
        close_message = ''\nclose_label = 'expired'\nclose_reason = 'completed'\nlimit = 1\nstart_date = 2020-01-31";
    let scene = scene_with(&format!("{ON}{settings}")).await;
    scene.github.with(|repo| {
        [61, 70].map(|days| repo.back(days, |repo| repo.open("alice", "It breaks", "Help")))
    });
    assert_has(&sweep_after(&scene, 0).await, "1 left for the next run");
    assert_eq!(scene.labels(1).len(), 0);
    assert_eq!(scene.labels(2), vec!["Stale"]);
    assert_lacks(&scene.posts(2)[0], "\n/");
    sweep_after(&scene, 8).await;
    sweep_after(&scene, 0).await;
    assert_eq!(scene.labels(2), ["Stale", "expired"]);
    assert_eq!(scene.issue(2)["state_reason"], "completed");
    assert_eq!(scene.posts(2).len(), 1);
}

#[tokio::test]
async fn the_service_sweeps_by_itself_and_a_reply_revives_at_once() {
    let mut scene = scene_with(ON).await;
    scene.github.with(|repo| answered(repo, 100));
    scene.start().await;
    scene
        .github
        .until(|world| !world.repos[0].labels_of(1).is_empty())
        .await;
    scene.say("bob", "I have this too").await;
    assert_eq!(scene.labels(1).len(), 0);
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn ten_thousand_issues_with_nothing_due_cost_a_handful_of_requests() {
    let scene = scene_with(ON).await;
    scene.github.with(|repo| {
        for _ in 0..9_700 {
            repo.back(400, |repo| repo.open("alice", "Old", ""));
        }
        for _ in 0..300 {
            answered(repo, 10);
        }
    });
    scene.run("sync acme/widget").await.ok();
    scene.github.world().requests.clear();
    assert_has(
        &sweep_after(&scene, 0).await,
        "0 changed, 9700 waiting on the maintainers",
    );
    let requests: Vec<_> = scene
        .github
        .world()
        .requests
        .iter()
        .map(|request| request.line.clone())
        .collect();
    assert!(
        requests
            .iter()
            .filter(|line| line.contains("/issues"))
            .count()
            <= 3
            && requests.len() <= 13,
        "{requests:#?}"
    );
    assert_eq!(scene.writes(), 0);
}

#[tokio::test]
async fn an_edit_a_colleagues_answer_and_open_sub_issues_keep_the_sweep_away() {
    for lacks_graphql in [false, true] {
        let scene = scene_with(ON).await;
        scene.github.world().lacks_graphql = lacks_graphql;
        scene.github.with(|repo| {
            for _ in 1..=4 {
                answered(repo, 200);
            }
            repo.back(190, |repo| {
                repo.edit(1, "Version 4.2");
                repo.comment(2, "bob", "I work with Alice; it is 4.2");
            });
            repo.threads.get_mut(&3).unwrap().issue["sub_issues_summary"] =
                json!({ "total": 2, "completed": 1 });
            repo.threads.get_mut(&4).unwrap().issue["sub_issues_summary"] =
                json!({ "total": 2, "completed": 2 });
        });
        assert_has(
            &sweep_after(&scene, 0).await,
            "1 changed, 2 waiting on the maintainers, 1 skipped",
        );
        assert_eq!(scene.labels(4), ["lifecycle/stale"]);
    }
}

#[tokio::test]
async fn an_edit_counts_although_something_else_happened_later() {
    let scene = scene_with(ON).await;
    scene.github.with(|repo| {
        answered(repo, 200);
        repo.back(190, |repo| repo.edit(1, "Version 4.2"));
        repo.back(180, |repo| repo.add_label(1, "prow[bot]", "kind/bug"));
    });
    assert_has(
        &sweep_after(&scene, 0).await,
        "0 changed, 1 waiting on the maintainers",
    );
}

#[tokio::test]
async fn the_reporters_reply_reopens_what_the_sweep_closed() {
    let mut scene = scene_with(&format!("{ON}rotten_days = -1")).await;
    scene.github.with(|repo| answered(repo, 100));
    sweep_after(&scene, 0).await;
    sweep_after(&scene, 31).await;
    scene.start().await;
    scene.say("bob", "Me too").await;
    assert_eq!(scene.issue(1)["state"], "closed");
    scene.say("alice", "It still happens").await;
    assert_eq!(scene.issue(1)["state"], "open");
    assert!(scene.labels(1).is_empty());

    scene
        .act(|repo| repo.set_state(1, "maint", "closed", "not_planned".into()))
        .await;
    scene.say("alice", "A pity").await;
    assert_eq!(
        scene.issue(1)["state"],
        "closed",
        "a person's closing stands"
    );
}

#[tokio::test]
async fn stale_comes_off_an_issue_that_is_accepted_or_fixed() {
    let mut scene = scene_with(ON).await;
    for _ in 1..=3 {
        scene.github.with(|repo| answered(repo, 100));
    }
    sweep_after(&scene, 0).await;
    scene.start().await;
    scene
        .act(|repo| repo.add_label(1, "maint", "triage/accepted"))
        .await;
    scene
        .act(|repo| repo.set_state(2, "maint", "closed", "completed".into()))
        .await;
    scene
        .act(|repo| repo.add_label(3, "maint", "kind/bug"))
        .await;
    assert_eq!(scene.labels(1), ["triage/accepted"]);
    assert!(scene.labels(2).is_empty());
    assert_eq!(scene.labels(3), ["kind/bug", "lifecycle/stale"]);
}
