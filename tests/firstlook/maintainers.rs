//! `init`, `rules suggest`, replays, `rules tell` and the pages.

use serde_json::json;

use crate::support::{Desk, NO_WORKERS, Scene, assert_has, assert_lacks};

const FORM: &str = "
name: Bug
body:
  - type: input
    attributes: { label: Widget version, description: 'From `widget --version`' }
    validations: { required: true }
  - type: input
    attributes: { label: Python version }
  - type: dropdown
    attributes: { label: Operating system, options: [Ubuntu, macOS, Plan 9, Other] }
  - type: dropdown
    attributes: { label: Install method, options: [Homebrew, From source] }
  - type: checkboxes
    attributes: { label: Checks, options: [{ label: I searched }] }
";
const WOBBLE: &str =
    "[[signatures]]\nid = 'wobble'\ntitle = 'It wobbles'\nany = ['axle * wobbles under load']\n";

/// What `init` writes, once a maintainer has uncommented its labels.
fn rules_with_labels(desk: &Desk) -> String {
    desk.run("init .").ok().replace("# label =", "label =")
}

#[test]
fn init_turns_a_form_into_rules_that_read_it() {
    let mut desk = Desk::new();
    desk.write(".github/ISSUE_TEMPLATE/bug.yml", FORM);
    let rules = desk.run("init .").ok();
    insta::assert_snapshot!(rules);
    desk.write("rules.toml", rules);
    desk.set("RULES", "rules.toml");
    desk.run("rules check").ok();
    let report = "### Widget version\n\n2.4.1\n\n### Python version\n\n3.12\n\n### Operating system\n\nUbuntu\n\n### Install method\n\nFrom source";
    assert_eq!(desk.diagnose("a.md", report)["labels"], json!([]));
    assert_eq!(
        desk.diagnose("a.md", "It crashes:\n```\npanic: oh no\n```")["comment"],
        json!(null)
    );
    desk.write("rules.toml", rules_with_labels(&desk));
    assert_eq!(
        desk.diagnose("a.md", report)["labels"],
        json!(["version/2.4", "os/linux", "install-method/from-source"])
    );
    desk.write(".github/ISSUE_TEMPLATE/broken.yml", "body: [");
    assert_has(
        &desk.run("init .").failed(),
        "broken.yml is not a valid issue form",
    );
}

#[test]
fn init_keeps_unusual_options_apart_and_reads_checkboxes() {
    let options = [
        ".NET",
        "Node.js",
        "@scope/cli",
        "my_module",
        "C",
        "C++",
        "C#",
        "Übersetzung",
        "播放器",
        "Logs",
    ];
    let names = [
        ".net",
        "node.js",
        "scope-cli",
        "my_module",
        "c",
        "c++",
        "c#",
        "übersetzung",
        "播放器",
        "logs",
    ];
    let form = json!({ "body": [
        { "type": "dropdown", "attributes": { "label": "Area", "options": options } },
        { "type": "checkboxes", "attributes": { "label": "Client", "options": [{ "label": "Web" }, { "label": "Mobile" }] } },
        { "type": "checkboxes", "attributes": { "label": "Checks", "options": [{ "label": "I searched" }, { "label": "I agree" }] } },
    ] });
    let mut desk = Desk::new();
    desk.write(".github/ISSUE_TEMPLATE/bug.yml", form.to_string());
    desk.write("rules.toml", rules_with_labels(&desk));
    desk.set("RULES", "rules.toml");
    for (option, name) in options.iter().zip(names) {
        let found = desk.diagnose("a.md", format!("### Area\n\n{option}"));
        assert_eq!(found["labels"], json!([format!("area/{name}")]));
    }
    let report = "### Area\n\nC, C#\n\n### Client\n\n- [x] Web\n- [x] Mobile\n\n### Checks\n\n- [x] I searched";
    assert_eq!(
        desk.diagnose("a.md", report)["labels"],
        json!(["area/c", "area/c#", "client/web", "client/mobile"])
    );
}

#[test]
fn init_takes_no_other_programs_version_for_the_projects() {
    let question = |label| json!({ "type": "input", "attributes": { "label": label, "description": "Note the Vim version." } });
    let form = json!({ "body": [question("Nvim version"), question("Terminal name/version"), question("Plugin version")] });
    let desk = Desk::new();
    desk.write("neovim/.github/ISSUE_TEMPLATE/bug.yml", form.to_string());
    desk.write(
        "neovim/.github/ISSUE_TEMPLATE/release.md",
        "- [ ] Prepare the next version:",
    );
    let rules = desk.run("init neovim").ok();
    assert_has(&rules, "headings = [\"Nvim version\"]\n");
    assert_has(&rules, "names = [\"Nvim\"]\n");
}

fn history() -> Desk {
    let desk = Desk::new();
    let topics = [
        "login button",
        "dark theme",
        "csv import",
        "slow search",
        "mail footer",
        "time zones",
    ];
    let issue = |(number, topic): (usize, &str)| {
        let own = if number % 2 == 0 {
            format!("10:0{number} ERROR axle /dev/ax{number} wobbles under load of {number}00 kg")
        } else {
            format!("The {topic} is odd")
        };
        json!({ "number": number, "title": topic, "body": format!("{own}\n\nError: command failed with exit status 1") })
    };
    desk.write_lines("all.jsonl", (1..).zip(topics).map(issue));
    desk
}

#[test]
fn a_recurring_line_becomes_a_signature_and_a_common_one_does_not() {
    let desk = history();
    let suggested = desk.run("rules suggest all.jsonl").ok();
    insta::assert_snapshot!(suggested);
    assert_eq!(
        desk.run("rules suggest all.jsonl --json").json()[0]["issues"],
        json!([2, 4, 6])
    );
    desk.write("new.toml", suggested);
    desk.run("rules check new.toml").ok();
    assert_eq!(
        desk.run("rules suggest all.jsonl --json --rules new.toml")
            .ok(),
        ""
    );
}

#[test]
fn a_replay_shows_what_a_change_gains_and_loses() {
    let desk = history();
    desk.write(
        "old.toml",
        "[[signatures]]\nid = 'odd'\ntitle = 'T'\nany = ['button is odd', 'load of 200']",
    );
    desk.write("new.toml", WOBBLE);
    insta::assert_snapshot!(
        desk.run("rules check new.toml --against all.jsonl --base old.toml")
            .ok()
    );
}

#[tokio::test]
async fn open_issues_can_be_told_of_a_new_signature() {
    let scene = Scene::new().await;
    scene.github.with(|repo| {
        for body in [
            "ERROR axle 1 wobbles under load",
            "ERROR axle 2 wobbles under load",
            "Something else",
        ] {
            repo.back(9, |repo| repo.open("alice", "Odd", body));
        }
        [
            repo.set_state(2, "maint", "closed", "completed".into()),
            repo.push_rules(WOBBLE),
        ]
    });
    assert_has(
        &scene.run("rules tell acme/widget woble").await.failed(),
        "did you mean `wobble`?",
    );
    assert_has(
        &scene.run("rules tell acme/widget wobble").await.ok(),
        "#1     Odd    would: post a comment",
    );
    assert_eq!(scene.writes(), 0);
    scene
        .run("rules tell acme/widget wobble --apply")
        .await
        .ok();
    assert_eq!([1, 2, 3].map(|number| scene.posts(number).len()), [1, 0, 0]);
    assert_has(
        &scene.run("rules tell acme/widget wobble").await.ok(),
        "No open issue",
    );
}

#[tokio::test]
async fn on_the_pages_issue_text_stays_text() {
    let scene = Scene::serving("").await;
    let service = scene.service();
    scene.open("<script>alert(1)</script>", NO_WORKERS).await;
    assert_has(
        &service.get(service.pages.clone()).await,
        "GCP worker Machines",
    );
    let waiting = service.get(format!("{}/waiting", service.pages)).await;
    assert_has(&waiting, "&#60;script&#62;alert(1)");

    let rules = format!("{WOBBLE}advice = '<img src=x onerror=alert(1)> [a](javascript:alert(1))'");
    let form = serde_urlencoded::to_string([
        ("report", "</textarea><script>axle 1 wobbles under load"),
        ("rules", &rules),
    ])
    .unwrap();
    let request = service
        .http
        .post(format!("{}/playground", service.pages))
        .header("content-type", "application/x-www-form-urlencoded");
    let played = request
        .body(form)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert_has(&played, "<mark>");
    for live in ["<script", "<img", "href=\"javascript"] {
        assert_lacks(&played, live);
        assert_lacks(&waiting, live);
    }
}

#[tokio::test]
async fn another_site_can_neither_read_the_pages_nor_post_to_them() {
    let scene = Scene::serving("").await;
    let http = &scene.service().http;
    let pages = &scene.service().pages;
    assert_eq!(
        http.get(pages)
            .header("host", "evil.example")
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
    for (name, value, status) in [
        ("origin", "http://evil.example", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "same-site", 403),
        ("origin", pages, 200),
    ] {
        assert_eq!(
            http.post(format!("{pages}/retry"))
                .header(name, value)
                .send()
                .await
                .unwrap()
                .status(),
            status,
            "{value}"
        );
    }
    assert_has(
        http.get(pages).send().await.unwrap().headers()["content-security-policy"]
            .to_str()
            .unwrap(),
        "frame-ancestors 'none'",
    );
}
