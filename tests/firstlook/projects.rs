//! Trying firstlook on a project: `init`, `backtest`, a checkout's own rules, and histories as people get them.

use serde_json::{Value, json};

use crate::support::{Desk, NO_WORKERS, Ran, Scene, assert_has, assert_lacks, github::Fault};

const FORM: &str = "labels: [bug]\nbody:\n  - attributes: { label: Operating system }\n";
const OWN_RULES: &str =
    "pack = 'none'\n[[responses]]\nid = 'ink'\ntitle = ['ink']\nlabels = ['supplies']\n";
const CRASH: &str = "```\npanic: recurrence rule has no frequency in exportCalendar\n```";

/// Every third issue is about the tray, and is on Windows.
fn labelled_history() -> impl Iterator<Item = Value> {
    (1..=60).map(|number| match number % 3 {
        0 => json!({
            "number": number,
            "title": format!("Tray {number} jams"),
            "body": "### Operating system\nWindows 11",
            "labels": ["bug", "area/tray", "platform:windows", "priority/high"],
        }),
        _ => json!({ "number": number, "title": format!("Page {number} jams"), "body": "### Operating system\nUbuntu", "labels": ["bug"] }),
    })
}

#[test]
fn init_learns_the_projects_own_labels_and_no_others() {
    let desk = Desk::new();
    desk.write(".github/ISSUE_TEMPLATE/bug.yml", FORM);
    desk.write_lines("all.jsonl", labelled_history());
    let rules = desk.run("init . --history all.jsonl").ok();
    assert_has(
        &rules,
        "[[responses]] # right on 4 of 4\nid = \"area-tray\"\ntitle = [\"tray\"]",
    );
    assert_has(
        &rules,
        "\nvalues.windows.label = \"platform:windows\" # right on 4 of 4",
    );
    assert_lacks(&rules, "\"bug\"");
    assert_lacks(&rules, "priority");

    desk.write(".github/firstlook.toml", rules);
    let ran = desk.run("backtest all.jsonl");
    assert_has(&ran.err, "Rules: .github/firstlook.toml");
    insta::assert_snapshot!(ran.ok());
}

#[test]
fn a_checkouts_rules_are_found_from_any_of_its_folders() {
    let desk = Desk::new();
    desk.write(".git/config", "");
    desk.write(".github/firstlook.toml", OWN_RULES);
    desk.write("src/issue.json", json!({ "title": "No ink" }).to_string());
    let output = desk
        .command("diagnose issue.json --json")
        .current_dir(desk.path("src"))
        .output()
        .unwrap();
    let ran = Ran::from(output);
    assert_has(&ran.err, "Rules: ../.github/firstlook.toml");
    assert_eq!(ran.json()[0]["labels"], json!(["supplies"]));
}

#[test]
fn a_version_given_under_another_of_the_products_names_is_not_asked_for() {
    let mut desk = Desk::new();
    let field = "[fields.version]\nheadings = ['Wdg version']\nnames = ['Wdg', 'Widget']\nask_for = 'the version'";
    desk.write("rules.toml", field);
    desk.set("RULES", "rules.toml");
    let missing = |heading| {
        desk.diagnose("a.md", format!("{CRASH}\n### {heading}\nlatest"))["missing"].clone()
    };
    assert_eq!(missing("Widget version"), json!([]));
    assert_eq!(missing("Python version"), json!(["version"]));
}

#[test]
fn what_gh_prints_is_read_oldest_first() {
    let issue = |number: i64, state: &str| {
        json!({
            "number": number,
            "title": format!("Export {number}"),
            "body": CRASH,
            "state": state,
            "stateReason": "NOT_PLANNED",
            "author": { "id": "MDQ6", "login": format!("user{number}"), "is_bot": false },
            "createdAt": format!("2026-0{number}-01T10:00:00Z"),
            "closedAt": if state == "OPEN" { "0001-01-01T00:00:00Z" } else { "2026-01-02T10:00:00Z" },
            "url": format!("https://github.example/acme/widget/issues/{number}"),
            "comments": [{
                "id": "IC_kw",
                "author": { "login": "maint" },
                "authorAssociation": "MEMBER",
                "body": "That is by design.",
                "createdAt": "2026-01-02T09:00:00Z",
                "url": "https://github.example/acme/widget/issues/1#issuecomment-77",
            }],
        })
    };
    let desk = Desk::new();
    desk.write(
        "gh.json",
        json!([issue(2, "OPEN"), issue(1, "CLOSED")]).to_string(),
    );
    let replayed = desk.run("backtest gh.json --json").json();
    assert_eq!(replayed[0]["title"], "Export 1");
    assert_eq!(replayed[0]["duplicates"], json!([]));
    assert_has(
        replayed[1]["comment"].as_str().unwrap(),
        "#1 (closed as not planned, with [this answer](https://github.example/acme/widget/issues/1#issuecomment-77))",
    );
    assert_eq!(
        desk.run("backtest gh.json --json --since 2026-02-01")
            .json(),
        replayed[1..]
    );
}

async fn repository_with_a_habit() -> Scene {
    let scene = Scene::new().await;
    scene.github.with(|repo| {
        for number in 1..=30 {
            repo.open("alice", &format!("Tray {number} needs ink"), "");
            repo.add_label(number, "maint", "area/tray");
        }
    });
    scene
}

#[tokio::test]
async fn a_repository_is_tried_in_one_command_and_nothing_is_posted() {
    let scene = repository_with_a_habit().await;
    assert_has(
        &scene.run("init acme/widget").await.ok(),
        "labels = [\"area/tray\"]",
    );
    let ran = scene.run("backtest acme/widget").await;
    assert_has(&ran.err, "what `firstlook init acme/widget` would write");
    assert_has(&ran.ok(), "area/tray  30      30 (100%)");

    scene.github.with(|repo| repo.push_rules(OWN_RULES));
    let ran = scene.run("backtest acme/widget").await;
    assert_has(&ran.err, ".github/firstlook.toml of acme/widget");
    assert_has(
        &ran.ok(),
        "supplies  30      never used here; it would be created",
    );
    assert_eq!(scene.writes(), 0);
}

#[tokio::test]
async fn without_a_token_it_says_when_one_is_needed_and_then_resumes() {
    let mut scene = repository_with_a_habit().await;
    scene
        .desk
        .variables
        .retain(|name, _| name.ends_with("API_URL"));
    let home = scene.desk.path("home").display().to_string();
    scene.desk.variables.insert("HOME".into(), home);
    scene
        .github
        .fail("GET .*/issues/comments", Fault::RateLimit { seconds: 3600 });
    let said = scene.run("backtest acme/widget").await.failed();
    assert_has(&said, "set FIRSTLOOK_GITHUB__TOKEN");
    assert!(!scene.desk.path("firstlook.db").exists());

    scene.use_token("maint");
    scene.github.world().requests.clear();
    assert_has(&scene.run("backtest acme/widget").await.ok(), "30 issues");
    let world = scene.github.world();
    let from_the_start = world.requests.iter().filter(|request| {
        request.line.contains("/issues?state=all&sort") && !request.line.contains("since=")
    });
    assert_eq!(from_the_start.count(), 0);
}

#[tokio::test]
async fn the_services_pages_show_an_issues_comment_and_name_an_unknown_address() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    let service = scene.service();
    let page = |path: &str| service.get(format!("{}{path}", service.pages));
    assert_has(&page("/issues?kind=cause").await, "No workers");
    assert_lacks(&page("/issues?kind=none").await, "No workers");
    assert_has(&page("/issues/1").await, "Likely cause");
    assert_has(&page("/issues/9").await, "There is no such page");
    assert_has(&page("/nowhere").await, "There is no such page");
}

#[tokio::test]
async fn a_live_issue_does_not_need_the_rules_of_the_checkout() {
    let scene = Scene::new().await;
    scene.desk.write(".github/firstlook.toml", "[[broken");
    scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    assert_has(
        &scene.run("diagnose acme/widget#1").await.ok(),
        "machine-without-node",
    );
}
