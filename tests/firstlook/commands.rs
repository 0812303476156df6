//! Slash commands.

use firstlook::{commands::table, rules::policy::Commands};
use serde_json::json;

use crate::support::{Mode, Scene, assert_has, assert_lacks, github::Fault, world::user};

const PROW: &str = "[commands]\nprow = true\nadditional_labels = ['needs review']\n";

async fn with_an_issue(rules: &str) -> Scene {
    let scene = Scene::serving(rules).await;
    scene.open("Hello", "Only a greeting").await;
    scene
}

#[tokio::test]
async fn prows_commands_are_off_until_turned_on_and_are_not_replayed_then() {
    let scene = with_an_issue("").await;
    scene.say("maint", "/kind bug\n/close").await;
    scene
        .act(|repo| repo.push_rules("[commands]\nlabel = true"))
        .await;
    scene.say("maint", "/kind feature\n/close").await;
    assert_eq!(scene.labels(1), vec!["kind/feature"]);
    assert_eq!(scene.issue(1)["state"], "open");
}

#[tokio::test]
async fn commands_run_once_in_order_as_first_posted() {
    let scene = with_an_issue(PROW).await;
    let posted = scene.github.with(|repo| {
        repo.comment(
            1,
            "alice",
            "/kind bug feature\n/remove-kind bug\n/close not-planned",
        )
    });
    scene
        .github
        .with(|repo| repo.edit_last_comment(1, "/area docs"));
    scene.deliver(&posted).await;
    assert_eq!(scene.labels(1), vec!["kind/feature"]);
    assert_eq!(scene.issue(1)["state_reason"], "not_planned");
    assert_eq!(
        scene
            .github
            .with(|repo| (repo.reactions(1).concat(), repo.posts(1).len())),
        ("+1".into(), 0)
    );

    scene
        .act(|repo| repo.set_state(1, "maint", "open", json!(null)))
        .await;
    let writes = scene.writes();
    scene.deliver(&posted).await;
    scene.say("alice", "Nothing here").await;
    // So quick an edit leaves the comment's times equal.
    scene
        .github
        .with(|repo| repo.clock -= jiff::SignedDuration::from_secs(1));
    scene.act(|repo| repo.edit_last_comment(1, "/close")).await;
    assert_eq!(scene.writes(), writes);
}

#[tokio::test]
async fn a_lost_database_replays_nothing() {
    let mut scene = with_an_issue(PROW).await;
    let posted = scene.github.with(|repo| repo.comment(1, "alice", "/close"));
    scene.deliver(&posted).await;
    scene
        .github
        .with(|repo| repo.set_state(1, "maint", "open", json!(null)));
    scene.new_database().await;
    scene.start().await;
    scene.deliver(&posted).await;
    assert_eq!(scene.issue(1)["state"], "open");
}

#[tokio::test]
async fn they_work_in_a_new_issues_body_but_not_from_robots_or_pasted_paths() {
    let scene = Scene::serving(PROW).await;
    scene
        .open("Hello", "It is odd.\r\n\r\n/kind bug\r\n/assign @maint\r\n")
        .await;
    assert_eq!(scene.labels(1), vec!["kind/bug"]);
    assert_eq!(scene.issue(1)["assignees"][0]["login"], "maint");
    let writes = scene.writes();
    scene.say("k8s-triage-robot", "/lifecycle frozen").await;
    scene.say("prow[bot]", "/kind feature").await;
    scene
        .say(
            "alice",
            "/usr/bin/oc get nodes\n/tmp is full\n/close/to/the/edge",
        )
        .await;
    assert_eq!(scene.writes(), writes);
}

#[tokio::test]
async fn assigning_retitling_and_inviting() {
    let scene = with_an_issue(PROW).await;
    scene.say("bob", "/assign\n/assign @nobody").await;
    assert_has(&scene.last_post(1), "GitHub would not assign `nobody`");
    scene.say("carol", "/unassign @bob").await;
    assert_eq!(scene.issue(1)["assignees"][0]["login"], "bob");
    scene.say("bob", "/unassign").await;
    assert_eq!(scene.issue(1)["assignees"], json!([]));

    for (login, command) in [
        ("alice", "/retitle Mine"),
        ("triager", "/retitle Fixes #2"),
        ("triager", "/retitle Clearer\n/retitle Second"),
    ] {
        scene.say(login, command).await;
    }
    assert_eq!(scene.issue(1)["title"], "Clearer");

    let posts = scene.posts(1).len();
    scene.say("bob", "/good-first-issue").await;
    assert_eq!(scene.labels(1), vec!["good first issue", "help wanted"]);
    assert_eq!(scene.posts(1).len(), posts + 1);
    scene.say("maint", "/remove-help").await;
    assert_eq!(scene.labels(1).len(), 0);
    assert_eq!(scene.posts(1).len(), posts);
}

#[tokio::test]
async fn restricted_labels_bind_the_prefix_commands_too() {
    let scene = with_an_issue(&format!(
        "{PROW}restricted_labels = {{ 'kind/feature' = ['bob'] }}"
    ))
    .await;
    scene.say("maint", "/kind feature").await;
    assert_has(&scene.last_post(1), "only `bob` can change");
    scene.say("bob", "/label kind/feature").await;
    assert_eq!(scene.labels(1), ["kind/feature"]);
}

#[tokio::test]
async fn a_stranger_cannot_flood_a_thread() {
    let scene = with_an_issue(PROW).await;
    for _ in 0..14 {
        scene.say("mallory", "/firstlook\n/close").await;
        // Only a database remembers comments that were deleted.
        if scene.mode == Mode::Service {
            scene.github.with(|repo| {
                repo.touch(1)
                    .comments
                    .retain(|comment| comment["user"]["login"] != "mallory")
            });
        }
    }
    assert_eq!(scene.posts(1).len(), 3);
    assert_eq!(scene.github.with(|repo| repo.reactions(1).len()), 10);
}

#[tokio::test]
async fn the_listing_has_what_this_repository_has() {
    let scene = with_an_issue("[commands]\nclose = true").await;
    scene.say("bob", "/firstlook").await;
    insta::assert_snapshot!(scene.last_post(1));
}

#[test]
fn the_manual_has_the_whole_table() {
    assert_has(
        include_str!("../../docs/commands.md"),
        &table::listing(&Commands {
            prow: true,
            ..Commands::default()
        }),
    );
}

#[tokio::test]
async fn code_quotes_and_html_hold_no_commands() {
    let scene = with_an_issue(PROW).await;
    for text in [
        "```\n/close\n```",
        "~~~\n/close",
        "    /close",
        "> /close",
        "> They said:\n/close",
        "<!--\n/close\n-->",
        "a <!--\n\n/close\n-->",
        "<pre>\n/close\n</pre>",
        "`a\n/close\n`",
        "<blockquote>\n\n/close\n\n</blockquote>",
        "<details><summary>They said</summary>\n\n/close\n\n</details>",
        "<DETAILS>\n\n<details>\n\n</details>\n\n/close",
    ] {
        scene.say("maint", text).await;
    }
    assert_eq!(scene.writes(), 0);
}

#[tokio::test]
async fn letter_case_does_not_matter() {
    let scene = with_an_issue(PROW).await;
    scene.say("bob", "/Kind BUG\n/AREA docs").await;
    assert_eq!(scene.labels(1), ["area/Docs", "kind/bug"]);
}

#[tokio::test]
async fn a_command_is_whole_words_on_one_line() {
    let scene = with_an_issue(PROW).await;
    scene.say("maint", "/kindly see this\n/retitled it").await;
    assert_eq!(scene.writes(), 0);
    scene.say("maint", "/kind\nfeature\n/kind  bug").await;
    assert_eq!(scene.labels(1), ["kind/bug"]);
}

#[tokio::test]
async fn a_stranger_has_no_way_toward_closing() {
    let scene = with_an_issue(PROW).await;
    scene
        .say(
            "mallory",
            "/lifecycle stale\n/triage accepted\n/kind invented",
        )
        .await;
    assert!(scene.labels(1).is_empty());
    scene
        .say("triager", "/lifecycle frozen\n/triage accepted")
        .await;
    scene
        .say("mallory", "/lifecycle stale\n/lifecycle active\n/remove-lifecycle frozen\n/remove-triage accepted")
        .await;
    assert_eq!(scene.labels(1), ["lifecycle/frozen", "triage/accepted"]);
    scene.say("triager", "/lifecycle rotten").await;
    scene.say("mallory", "/close\n/duplicate #1").await;
    assert_eq!(scene.issue(1)["state"], "open");
}

#[tokio::test]
async fn a_reply_or_a_reopening_lifts_the_label() {
    let scene = with_an_issue(PROW).await;
    scene
        .say("maint", "Is this still so?\n/lifecycle stale")
        .await;
    scene.say("prow[bot]", "Beep").await;
    assert_eq!(scene.labels(1), ["lifecycle/stale"]);
    scene.say("alice", "It is").await;
    assert!(scene.labels(1).is_empty());
    scene.say("maint", "/lifecycle rotten\n/close").await;
    scene.say("alice", "/reopen").await;
    assert_eq!(scene.labels(1).len(), 0);
    assert_eq!(scene.issue(1)["state"], "open");
}

#[tokio::test]
async fn labels_may_have_spaces_and_teams_get_an_answer() {
    let scene = with_an_issue(PROW).await;
    scene
        .say("bob", "/label needs review\n/assign @acme/team")
        .await;
    assert_eq!(scene.labels(1), ["needs review"]);
    assert_has(&scene.last_post(1), "a team cannot be assigned");
}

#[tokio::test]
async fn all_refusals_come_in_one_reply() {
    let scene = with_an_issue(PROW).await;
    scene
        .say(
            "bob",
            "/kind bug `@everyone`\n/remove-area docs\n/label urgent\n/close",
        )
        .await;
    assert_eq!(scene.labels(1), vec!["kind/bug"]);
    assert_eq!(scene.posts(1).len(), 1);
    insta::assert_snapshot!(scene.last_post(1));
}

#[tokio::test]
async fn a_failed_check_of_rights_is_retried() {
    let scene = with_an_issue(PROW).await;
    scene
        .github
        .fail("maint/permission", Fault::Refuse(500, "down"));
    let posted = scene.github.with(|repo| repo.comment(1, "maint", "/close"));
    scene.deliver(&posted).await;
    scene
        .github
        .until(|world| !world.repos[0].reactions(1).is_empty())
        .await;
    assert_eq!(scene.issue(1)["state"], "closed");
    assert_lacks(&scene.posts(1).concat(), "only");
}

#[tokio::test]
async fn a_command_with_a_remark_is_run_or_answered() {
    let scene = with_an_issue(PROW).await;
    for (command, reason) in [
        ("/close duplicate", "duplicate"),
        ("/close fixed in 2.5", "completed"),
        (
            "<details>\n\nA log\n\n</details>\n\n/close as not planned.",
            "not_planned",
        ),
    ] {
        scene.say("maint", command).await;
        assert_eq!(scene.issue(1)["state_reason"], reason);
        scene.say("alice", "/reopen, it still happens").await;
    }
    scene.say("alice", "/close enough for me").await;
    assert_eq!(scene.issue(1)["state"], "open");
    assert_has(&scene.last_post(1), "write `/close` alone, or with");
    scene.say("alice", "/help me please").await;
    assert!(scene.labels(1).is_empty());
}

#[tokio::test]
async fn a_sentence_after_assign_names_nobody() {
    let scene = with_an_issue(PROW).await;
    scene.say("bob", "/assign I will take this").await;
    scene.say("bob", "/assign @maint please have a look").await;
    assert_eq!(
        scene.issue(1)["assignees"],
        json!([user("bob"), user("maint")])
    );
    assert!(scene.posts(1).is_empty());
    scene.say("bob", "/assign somebody from docs").await;
    assert_has(&scene.last_post(1), "write each login with an @");
}

#[tokio::test]
async fn a_prefixed_label_may_have_spaces() {
    let scene = with_an_issue(PROW).await;
    scene
        .github
        .with(|repo| repo.labels.push("area/cloud provider".into()));
    scene.say("bob", "/area \"cloud provider\" docs").await;
    assert_eq!(scene.labels(1), ["area/Docs", "area/cloud provider"]);
    scene.say("bob", "/remove-area cloud provider").await;
    assert_eq!(scene.labels(1), ["area/Docs"]);
}
