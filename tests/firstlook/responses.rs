//! Responses: a project's own labels and everyday replies.

use serde_json::Value;

use crate::support::{Desk, Mode, Scene, assert_has};

const RULES: &str = r####"
pack = "none"

[fields.os]
headings = ["System"]
values.windows = { label = "platform:windows" }
values.linux = {}

[fields.version]
headings = ["Version"]

[[responses]]
id = "lsp"
title = ["lsp", "language server"]
labels = ["lsp"]
examples = ["The language server hangs"]
counter_examples = ["Help with lspconfig"]

[[responses]]
id = "no-steps"
empty = "Steps to reproduce"
reply = "@{author} please give the steps."
examples = ["### Steps to reproduce\n\n_No response_"]

[[responses]]
id = "too-old"
needs = { version = "<0.11" }
reply = "That release is no longer supported."
mention = ["acme/releases"]

[[responses]]
id = "question"
labelled = "closed:question"
reply = "@{author} please ask in Discussions."
close = "not_planned"
"####;

#[tokio::test]
async fn labels_alone_post_nothing_and_replies_share_one_comment() {
    let scene = Scene::serving(RULES).await;
    scene.open("LSP: no hints", "### System\nWindows 11").await;
    assert_eq!(scene.labels(1), ["lsp", "platform:windows"]);
    assert!(scene.posts(1).is_empty());

    let body = "### Version\n0.9.5\n### System\nLinux\n### Steps to reproduce\n_No response_";
    scene.open("Slow start", body).await;
    assert!(scene.labels(2).is_empty());
    assert_eq!(scene.posts(2).len(), 1);
    insta::assert_snapshot!(scene.last_post(2));
}

#[tokio::test]
async fn a_templates_placeholder_is_no_answer() {
    let mut scene = Scene::new().await;
    let template = "### Steps to reproduce\nWrite down what you typed, in order.\n";
    scene.github.with(|repo| {
        repo.files
            .insert(".github/ISSUE_TEMPLATE/bug.md".into(), template.into());
        repo.push_rules(RULES)
    });
    scene.start().await;
    scene.open("Slow", template).await;
    assert_has(&scene.last_post(1), "please give the steps");
}

#[tokio::test]
async fn a_collaborators_label_is_answered_once() {
    let scene = Scene::serving(RULES).await;
    scene.open("How do I quit?", "Hello").await;
    scene
        .act(|repo| repo.add_label(1, "maint", "closed:question"))
        .await;
    assert_eq!(scene.last_post(1), "@alice please ask in Discussions.");
    assert_eq!(scene.issue(1)["state_reason"], "not_planned");

    // A person's reopening is final.
    scene
        .act(|repo| repo.set_state(1, "maint", "open", Value::Null))
        .await;
    assert_eq!(scene.issue(1)["state"], "open");
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn a_renamed_label_is_still_answered() {
    let mut scene = Scene::new().await;
    // GitHub keeps no former names, so only a database or a cache can know of a renaming.
    if scene.mode == Mode::ActionWithoutCache {
        scene.mode = Mode::ActionWithOldCache;
    }
    scene.github.with(|repo| {
        repo.back(30, |repo| repo.open("alice", "How do I quit?", "Hello"));
        repo.labels.push("closed:question".into());
        repo.push_rules(RULES)
    });
    scene.start().await;
    scene.open("LSP: no hints", "Hello").await;
    scene
        .github
        .with(|repo| repo.rename_label("closed:question", "support"));
    // A restart makes the service read the labels again, as each run of the Action does.
    if scene.mode == Mode::Service {
        scene.start().await;
    }
    scene
        .act(|repo| repo.add_label(1, "maint", "support"))
        .await;
    assert_eq!(scene.last_post(1), "@alice please ask in Discussions.");
}

#[test]
fn mistakes_in_responses_are_named_with_their_lines() {
    let desk = Desk::new();
    desk.write("good.toml", RULES);
    assert_has(&desk.run("rules check good.toml").ok(), "4 responses");
    desk.write(
        "bad.toml",
        "[[responses]]\nid = 'idle'\ntitle = ['x']\n\n\
         [[responses]]\nid = 'rash'\ntitle = ['x']\nclose = 'completed'\nassignees = ['acme/team']\n\n\
         [[responses]]\nid = 'always'\nreply = 'Hello {auther}'\n",
    );
    desk.write("unfit.toml", "[[responses]]\nid = 'a'\ntitle = ['x']\nlabels = ['x']\nexamples = ['y']\ncounter_examples = ['x']");
    let said = ["bad", "unfit"].map(|name| desk.run(&format!("rules check {name}.toml")).out);
    insta::assert_snapshot!(said.concat());
}
