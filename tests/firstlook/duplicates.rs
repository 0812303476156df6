//! History, duplicates and backtests.

use serde_json::{Value, json};

use crate::support::{
    Desk, NO_WORKERS, ONLY_A_SYMPTOM, Scene, assert_has, assert_lacks,
    github::Fault,
    world::{INSTALLATION, Repo},
};

pub const CRASH: (&str, &str) = (
    "Exporting a calendar with recurring events crashes",
    "Exporting any calendar that has a recurring event crashes at once.\n```\npanic: recurrence rule has no frequency in exportCalendar\n```",
);
const SAME_CRASH: (&str, &str) = (
    "Crash when exporting a calendar with a recurring event",
    "It crashes when I export my calendar.\n```\npanic: recurrence rule has no frequency in exportCalendar\n```",
);

#[tokio::test]
async fn a_shared_cause_links_one_issue() {
    let scene = Scene::serving("").await;
    for title in ["No workers", "Stuck at 99%", "Only masters"] {
        scene.open(title, NO_WORKERS).await;
    }
    assert_lacks(&scene.last_post(1), "same known failure");
    assert_has(
        &scene.last_post(3),
        "- The same known failure: #1 (open)\n\n",
    );

    scene.say("maint", "/duplicate #2").await;
    assert_eq!(scene.issue(1)["state_reason"], json!("duplicate"));
    assert_eq!(scene.issue(1)["duplicate_issue_id"], scene.issue(2)["id"]);
    scene.open("Again", NO_WORKERS).await;
    assert_has(&scene.last_post(4), "The same known failure: #2 (open)");

    scene
        .act(|repo| {
            repo.touch(2).gone = Some(410);
            repo.delivery("issues", "deleted", 2, "maint")
        })
        .await;
    scene.open("And again", NO_WORKERS).await;
    assert_has(&scene.last_post(5), "The same known failure: #3 (open)");
}

#[tokio::test]
async fn a_rule_can_name_where_its_cause_is_gathered() {
    let scene = Scene::serving(
        "[[signatures]]\nid = 'a'\ntitle = 'T'\nany = ['has no frequency']\nissue = 2",
    )
    .await;
    for (title, body) in [CRASH, ("Tracking", "All about exports"), SAME_CRASH] {
        scene.open(title, body).await;
    }
    assert_has(&scene.last_post(3), "The same known failure: #2 (open)");
}

#[tokio::test]
async fn likeness_is_possibly_related_and_a_shared_symptom_is_none() {
    let scene = Scene::serving("").await;
    for (title, body) in [
        CRASH,
        (
            "Dark mode has unreadable links",
            "Links are dark blue on black.",
        ),
        SAME_CRASH,
    ] {
        scene.open(title, body).await;
    }
    assert_eq!([1, 2].map(|number| scene.posts(number).len()), [0, 0]);
    insta::assert_snapshot!(scene.last_post(3));
    scene.say("alice", "Thanks").await;
    assert!(scene.posts(1).is_empty(), "only earlier issues are linked");

    scene.open("Proxy trouble", ONLY_A_SYMPTOM).await;
    scene.open("Cannot install", ONLY_A_SYMPTOM).await;
    assert_lacks(&scene.last_post(5), "#4");
}

#[tokio::test]
async fn a_repository_can_tighten_the_gate_and_a_request_looks_below_it() {
    for (rules, is_shown) in [
        ("[duplicates]\nmin_score = 1.0", true),
        ("[duplicates]\ntextual = false", false),
    ] {
        let scene = Scene::serving(rules).await;
        scene.open(CRASH.0, CRASH.1).await;
        scene.open(SAME_CRASH.0, SAME_CRASH.1).await;
        assert!(scene.posts(2).is_empty());
        scene
            .act(|repo| repo.comment(2, "alice", "/diagnose"))
            .await;
        assert_eq!(
            scene.last_post(2).contains("A weaker match: #1 (open)"),
            is_shown
        );
    }
}

#[tokio::test]
async fn only_public_repositories_of_one_owner_are_searched_together() {
    for (name, is_private, is_linked) in [
        ("acme/other", false, true),
        ("acme/other", true, false),
        ("rival/other", false, false),
    ] {
        let mut scene = Scene::new().await;
        let mut other = Repo::new(2, name);
        other.back(5, |repo| repo.open("bob", "No workers", NO_WORKERS));
        scene.github.world().repos.push(other);
        scene
            .github
            .with(|repo| repo.push_rules(&format!("[duplicates]\nrepositories = ['{name}']")));
        scene.run(&format!("sync {name}")).await.ok();
        scene.start().await;
        scene
            .github
            .until(|world| world.count("/installation/repositories") > 0)
            .await;
        // No delivery says so.
        scene.github.world().repos[1].private = is_private;
        scene.open("No workers", NO_WORKERS).await;
        assert_eq!(
            scene.last_post(1).contains(&format!("{name}#1")),
            is_linked,
            "{name} {is_private}"
        );
    }
}

#[tokio::test]
async fn sync_resumes_reads_only_what_changed_and_exports() {
    let scene = Scene::new().await;
    scene.github.with(|repo| {
        for number in 1..=250 {
            repo.back(300 - number, |repo| {
                repo.open("alice", &format!("Issue {number}"), "Text")
            });
        }
        repo.back(20, |repo| {
            repo.touch(3).issue["pull_request"] = json!({});
            repo.comment(2, "maint", "Duplicate of #1");
            repo.set_state(2, "maint", "closed", "duplicate".into())
        })
    });
    let third_page = scene
        .github
        .with(|repo| repo.issue(201)["updated_at"].as_str().unwrap()[..10].to_owned());
    scene.github.fail(
        &format!("since={third_page}"),
        Fault::Refuse(403, "Forbidden"),
    );
    assert_has(
        &scene.run("sync acme/widget").await.failed(),
        "resumes when run again",
    );
    assert_has(
        &scene.run("sync acme/widget").await.ok(),
        "read 51 new or changed issues",
    );
    assert_has(
        &scene.run("sync acme/widget --export all.jsonl").await.ok(),
        "read 0 new or changed issues.\nall.jsonl: wrote 249 issues.",
    );
    let second: Value = serde_json::from_str(
        std::fs::read_to_string(scene.desk.path("all.jsonl"))
            .unwrap()
            .lines()
            .nth(1)
            .unwrap(),
    )
    .unwrap();
    assert_eq!(second["duplicate_of"], json!(1));
    assert_eq!(second["answered"], json!(true));
    assert_eq!(
        scene.run("backtest all.jsonl --json").await.json().len(),
        249
    );
    assert_eq!(scene.writes(), 0);
}

#[tokio::test]
async fn an_issue_opened_during_a_sync_gets_its_comments() {
    let scene = Scene::new().await;
    let second_page = scene.github.with(|repo| {
        repo.back(200, |repo| repo.open("alice", "A long thread", "Text"));
        for days in (1..=150).rev() {
            repo.back(days, |repo| repo.comment(1, "bob", "Still so."));
        }
        repo.touch(1).comments[99]["updated_at"].as_str().unwrap()[..10].to_owned()
    });
    let refusal = Fault::Refuse(403, "Forbidden");
    scene.github.fail(&format!("since={second_page}"), refusal);
    scene.run("sync acme/widget").await.failed();

    scene.github.with(|repo| {
        repo.open("alice", "Opened meanwhile", "Text");
        repo.comment(2, "maint", "Try the next release.");
        repo.advance(1);
        repo.comment(1, "bob", "And today.");
    });
    scene.run("sync acme/widget").await.ok();
    scene.run("sync acme/widget --export all.jsonl").await.ok();
    let exported = std::fs::read_to_string(scene.desk.path("all.jsonl")).unwrap();
    assert_has(exported.lines().nth(1).unwrap(), r#""answered":true"#);
}

#[tokio::test]
async fn an_installation_is_synced_and_an_uninstall_removes_its_data() {
    let mut scene = Scene::new().await;
    scene
        .github
        .with(|repo| repo.back(30, |repo| repo.open("bob", "No workers", NO_WORKERS)));
    scene.start().await;
    scene
        .github
        .until(|world| world.count("issues/comments?") > 0)
        .await;
    scene.open("No workers", NO_WORKERS).await;
    assert_has(&scene.last_post(2), "#1 (open)");
    scene
        .deliver(&(
            "installation",
            json!({ "action": "deleted", "installation": { "id": INSTALLATION } }),
        ))
        .await;
    let count = "SELECT (SELECT COUNT(*) FROM history) + (SELECT COUNT(*) FROM memories) + (SELECT COUNT(*) FROM notes)";
    assert_eq!(
        sqlx::query_scalar::<_, i64>(count)
            .fetch_one(&mut scene.database().await)
            .await
            .unwrap(),
        0
    );
}

fn history() -> Desk {
    let desk = Desk::new();
    let reports = [
        CRASH,
        ("No workers", NO_WORKERS),
        ("Install fails", ONLY_A_SYMPTOM),
        SAME_CRASH,
    ];
    let mut issues = Vec::new();
    for (number, (title, body)) in (1..).zip(reports) {
        let created_at = format!("2024-05-0{number}T10:00:00Z");
        issues.push(
            json!({ "number": number, "title": title, "body": body, "created_at": created_at }),
        );
    }
    issues[3]["duplicate_of"] = json!(1);
    desk.write_lines("all.jsonl", issues);
    desk
}

#[test]
fn a_backtest_reports_what_would_have_been_done() {
    let desk = history();
    insta::assert_snapshot!(desk.run("backtest all.jsonl").ok());
    let found = desk.run("backtest all.jsonl --json").json();
    assert_eq!(found[0]["duplicates"], json!([]));
    assert_eq!(found[3]["duplicates"][0]["number"], json!(1));
    assert_eq!(found[3]["duplicates"][0]["suggested"], json!(true));
}

#[test]
fn weights_can_be_fitted_and_used() {
    let mut desk = history();
    desk.write("weights.toml", desk.run("fit all.jsonl").ok());
    desk.set("WEIGHTS", "weights.toml");
    assert_eq!(
        desk.run("backtest all.jsonl --json").json()[3]["duplicates"][0]["number"],
        1
    );
    desk.write("none.jsonl", "{\"title\": \"a\"}");
    assert_has(
        &desk.run("fit none.jsonl").failed(),
        "nothing to learn from",
    );
}

const ONLY_THE_ERROR: &str = "Since Tuesday:\n```\n/home/bob/a.log:7: panic: recurrence rule has no frequency in exportCalendar\n```";

#[tokio::test]
async fn an_old_issue_with_the_same_error_is_linked_with_how_it_ended() {
    let mut scene = Scene::new().await;
    scene.github.with(|repo| {
        repo.back(2000, |repo| {
            repo.open("bob", "Nothing is saved", "It just ends.");
            repo.comment(1, "bob", CRASH.1);
            repo.comment(1, "maint", "The next release mends this.");
            repo.set_state(1, "maint", "closed", json!("completed"));
        });
        repo.touch(1).closer =
            Some(json!({ "number": 9, "repository": { "nameWithOwner": "acme/widget" } }));
    });
    scene.run("sync acme/widget").await.ok();
    scene.start().await;
    scene.open("Odd on Mondays", ONLY_THE_ERROR).await;
    insta::assert_snapshot!(scene.last_post(2));

    scene.open("Is #1 back?", ONLY_THE_ERROR).await;
    assert_lacks(&scene.posts(3).concat(), "#1 (");
    assert_eq!(scene.github.world().count("/graphql"), 1);
}

#[tokio::test]
async fn a_duplicate_from_the_menu_leads_to_its_original() {
    let scene = Scene::serving("").await;
    scene.open("Plans for dates", "Dates need work.").await;
    scene.open(CRASH.0, CRASH.1).await;
    scene
        .act(|repo| {
            repo.touch(2).original =
                Some(json!({ "number": 1, "repository": { "nameWithOwner": "acme/widget" } }));
            repo.set_state(2, "maint", "closed", json!("duplicate"))
        })
        .await;
    scene.open(SAME_CRASH.0, SAME_CRASH.1).await;
    assert_has(&scene.last_post(3), "#1 (open)");
    assert_lacks(&scene.last_post(3), "#2");
}

#[tokio::test]
async fn a_maintainer_gets_links_and_no_advice() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    scene
        .act(|repo| repo.open("maint", "Only masters", NO_WORKERS))
        .await;
    assert!(
        scene
            .last_post(2)
            .starts_with("- The same known failure: #1 (open)\n\n<sub>")
    );
}

/// Whether the second of two issues is linked to the first.
fn is_linked(first: Value, second: Value, rules: &str) -> bool {
    let mut desk = Desk::new();
    desk.write("rules.toml", rules);
    desk.set("RULES", "rules.toml");
    desk.write_lines("all.jsonl", [first, second]);
    desk.run("backtest all.jsonl --json").json()[1]["duplicates"][0]["suggested"] == true
}

#[test]
fn general_lines_and_siblings_are_not_linked_and_the_gate_can_be_lowered() {
    let sanitizer = "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x61 at pc 0x55 bp 0x7f sp 0x7f";
    let with_heading =
        |title: &str, text: &str| json!({ "title": title, "body": format!("{text}\n{sanitizer}") });
    assert!(!is_linked(
        with_heading(
            "Scrolling far",
            "Holding the wheel down in a long table ends everything abruptly."
        ),
        with_heading(
            "Printing a memo",
            "Choosing landscape paper from that dialog closes my window."
        ),
        ""
    ));

    let part =
        |parent: &str| json!({ "title": CRASH.0, "body": CRASH.1, "parent_issue_url": parent });
    assert!(!is_linked(part("issues/7"), part("issues/7"), ""));
    assert!(is_linked(part("issues/7"), part("issues/8"), ""));

    let (first, second) = (
        json!({ "title": "Calendar export is slow on Mondays" }),
        json!({ "title": "Calendar export lacks colours" }),
    );
    assert!(!is_linked(first.clone(), second.clone(), ""));
    assert!(is_linked(first, second, "duplicates.min_score = 0.001"));
}

#[tokio::test]
async fn a_file_is_searched_against_a_history_or_the_synced_issues() {
    let scene = Scene::new().await;
    scene.github.with(|repo| repo.open("bob", CRASH.0, CRASH.1));
    scene.desk.write("report.md", ONLY_THE_ERROR);
    assert_has(
        &scene.run("diagnose report.md").await.ok(),
        "no issues were searched",
    );
    assert_has(
        &scene.run("diagnose report.md --synced").await.failed(),
        "nothing has been synced",
    );
    assert_has(
        &scene.run("sync").await.failed(),
        "there is nothing to read",
    );

    scene.run("sync acme/widget --export all.jsonl").await.ok();
    assert_has(
        &scene
            .run("diagnose report.md --history all.jsonl")
            .await
            .ok(),
        "The same error is in #1 (open)",
    );
    assert_has(
        &scene.run("diagnose report.md --synced").await.ok(),
        "acme/widget#1, same error line",
    );
}
