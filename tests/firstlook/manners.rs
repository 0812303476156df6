//! When firstlook speaks, and when it keeps quiet.

use crate::support::{
    Mode, NO_WORKERS, ONLY_A_SYMPTOM, QUOTA_LINE, Scene, assert_has, assert_lacks,
};

const WAITING: &str = "triage/needs-information";

#[tokio::test]
async fn a_symptom_is_called_one_and_a_reply_can_reveal_the_cause() {
    let scene = Scene::serving("").await;
    scene.open("Install fails", ONLY_A_SYMPTOM).await;
    insta::assert_snapshot!(scene.last_post(1));
    assert_eq!(scene.labels(1), ["platform/aws", WAITING]);

    scene
        .say(
            "alice",
            &format!("OKD 4.12, and further up:\n```\n{QUOTA_LINE}\n```"),
        )
        .await;
    assert_eq!(scene.labels(1), ["platform/aws", "version/4.12"]);
    let posts = scene.posts(1);
    assert_eq!(posts.len(), 2);
    assert_has(&posts[0], "**Likely cause");
    assert_has(&posts[1], "The report now shows a likely cause");

    let writes = scene.writes();
    scene.say("alice", "Thanks!").await;
    assert_eq!(scene.writes(), writes);
}

#[tokio::test]
async fn any_reply_ends_the_wait_and_it_asks_only_once() {
    let scene = Scene::serving("").await;
    scene.open("Install fails", ONLY_A_SYMPTOM).await;
    scene.say("bob", "Same here").await;
    assert!(scene.labels(1).contains(&WAITING.into()));
    scene.say("alice", "I will look tomorrow").await;
    scene
        .act(|repo| repo.edit(1, &format!("{ONLY_A_SYMPTOM}\nStill so.")))
        .await;
    assert_eq!(scene.labels(1), vec!["platform/aws"]);
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn requests_questions_and_other_subjects_get_no_comment() {
    let scene = Scene::serving("").await;
    scene
        .open(
            "RFE: let openshift-install skip a check that fails",
            "On Azure it would save time.",
        )
        .await;
    scene
        .open(
            "Why does openshift-install fail without DNS?",
            "Only curious.",
        )
        .await;
    scene
        .open("Add a flag to retry on failure", "For openshift-install.")
        .await;
    scene
        .open(
            "Login fails",
            "Our Rails app on AWS logs:\n```\nERROR x509: certificate has expired or is not yet valid\n```",
        )
        .await;
    assert_eq!([1, 2, 3, 4].map(|number| scene.posts(number).len()), [0; 4]);
    assert_eq!(scene.labels(1), vec!["platform/azure"]);
    assert!(scene.labels(4).is_empty());
}

#[tokio::test]
async fn it_asks_for_nothing_once_a_maintainer_has_joined() {
    let scene = Scene::serving("").await;
    scene.open("Something odd", "Details follow.").await;
    scene.say("triager", "What do you see?").await;
    scene.act(|repo| repo.edit(1, ONLY_A_SYMPTOM)).await;
    assert_lacks(&scene.last_post(1), "Please add");
    assert_eq!(scene.labels(1), ["platform/aws"]);
}

#[tokio::test]
async fn collaborators_and_bots_get_labels_only() {
    let scene = Scene::serving("").await;
    for (number, login) in [(1, "triager"), (2, "renovate[bot]")] {
        scene
            .act(|repo| repo.open(login, "No workers", NO_WORKERS))
            .await;
        assert_eq!(scene.labels(number).len(), 2);
        assert_eq!(scene.posts(number).len(), 0);
    }
    scene.say("triager", "/diagnose").await;
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn existing_issues_are_left_alone_until_someone_asks() {
    let mut scene = Scene::new().await;
    scene.github.with(|repo| {
        repo.back(30, |repo| {
            [
                repo.open("alice", "No workers", NO_WORKERS),
                repo.comment(1, "alice", "/diagnose"),
            ]
        })
    });
    scene.start().await;
    scene.act(|repo| repo.edit(1, NO_WORKERS)).await;
    scene.say("alice", "Any news?").await;
    assert_eq!(scene.writes(), 0);

    scene.say("bob", "/diagnose").await;
    assert_eq!(
        scene.last_post(1),
        "@bob `/diagnose`: only the reporter or a collaborator can do that here."
    );
    scene.say("alice", "/diagnose").await;
    assert_has(&scene.last_post(1), "1779866");
    scene.say("alice", "/diagnose").await;
    assert_has(&scene.last_post(1), "is up to date: **GCP worker");
    assert_eq!(scene.posts(1).len(), 3);
}

#[tokio::test]
async fn a_request_is_answered_also_when_nothing_is_found_or_the_issue_is_closed() {
    let scene = Scene::serving("").await;
    scene.open("Hello", "Only a greeting").await;
    scene
        .act(|repo| repo.set_state(1, "alice", "closed", "completed".into()))
        .await;
    scene.act(|repo| repo.edit(1, NO_WORKERS)).await;
    assert_eq!(scene.writes(), 0);
    scene.act(|repo| repo.edit(1, "Never mind")).await;
    scene.say("alice", "/diagnose").await;
    assert_eq!(
        scene.last_post(1),
        "@alice this report shows no known failure."
    );
}

#[tokio::test]
async fn it_corrects_its_own_labels_and_never_a_persons() {
    let mut scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    scene
        .act(|repo| repo.edit(1, &NO_WORKERS.replace("4.2.12", "4.3.1")))
        .await;
    assert_eq!(scene.labels(1), ["platform/gcp", "version/4.3"]);

    scene
        .act(|repo| repo.remove_label(1, "maint", "platform/gcp"))
        .await;
    scene.github.with(|repo| {
        [
            repo.remove_label(1, "maint", "version/4.3"),
            repo.add_label(1, "maint", "version/4.3"),
        ]
    });
    scene.new_database().await;
    scene.start().await;
    scene.act(|repo| repo.edit(1, NO_WORKERS)).await;
    scene.say("alice", "/diagnose").await;
    assert_eq!(scene.labels(1), ["version/4.3"]);
}

#[tokio::test]
async fn a_finding_called_wrong_is_gone_for_good() {
    let rules = "[[signatures]]\nid = 'wobble'\ntitle = 'It wobbles'\nany = ['the widget wobbles']\nlabels = ['kind/bug']";
    let mut scene = Scene::serving(rules).await;
    scene.open("Wobble", "ERROR the widget wobbles").await;
    assert_eq!(scene.labels(1), ["kind/bug"]);
    scene.say("alice", "/firstlook wrong").await;
    if scene.mode == Mode::Service {
        let service = scene.service();
        assert_has(
            &service.metrics().await,
            r#"firstlook_signatures_withdrawn_total{signature="wobble"} 1"#,
        );
        assert_has(
            &service.get(service.pages.clone()).await,
            "<code>wobble</code>",
        );
    }
    scene.new_database().await;
    scene.start().await;
    scene
        .act(|repo| repo.edit(1, "ERROR the widget wobbles again"))
        .await;
    assert_eq!(scene.labels(1).len(), 0);
    assert_eq!(scene.posts(1).len(), 1);
    assert_eq!(
        scene.last_post(1),
        "<sub>firstlook · The finding was withdrawn.</sub>"
    );
}

#[tokio::test]
async fn off_silences_an_issue_until_a_collaborator_asks() {
    let scene = Scene::serving("").await;
    scene.open("Install fails", ONLY_A_SYMPTOM).await;
    scene.say("maint", "/firstlook off").await;
    let writes = scene.writes();
    scene.act(|repo| repo.edit(1, NO_WORKERS)).await;
    assert_eq!(scene.writes(), writes);
    assert_eq!(scene.labels(1), vec!["platform/aws"]);
    scene.say("alice", "/diagnose").await;
    assert_has(&scene.last_post(1), "turned firstlook off");
    scene.say("maint", "/diagnose").await;
    assert_has(&scene.posts(1)[0], "1779866");
}

#[tokio::test]
async fn a_deleted_comment_comes_back_only_on_request() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    scene.github.with(|repo| repo.touch(1).comments.clear());
    scene.say("alice", "Anyone?").await;
    assert!(scene.posts(1).is_empty());
    scene.say("alice", "/diagnose").await;
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn another_bots_edit_of_our_comment_is_left_standing() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    let edited = scene.posts(1)[0].clone() + " [OCPBUGS-1](https://example.com)";
    let writes = scene.writes();
    scene.act(|repo| repo.edit_last_comment(1, &edited)).await;
    assert_eq!(scene.writes(), writes);
}

#[tokio::test]
async fn a_secret_gets_one_warning_and_is_kept_nowhere() {
    let password = ["Tr0ub4dor", "horse"].join("-");
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    let line = format!("openshift_master_admin_password={password}");
    scene.say("bob", &line).await;
    scene
        .say(
            "alice",
            &format!("> {line}\n\nCareful! Mine is password=XXXXXXXX"),
        )
        .await;
    scene
        .act(|repo| {
            repo.edit(
                1,
                &format!("{NO_WORKERS}\nssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQDb core@host"),
            )
        })
        .await;
    assert_eq!(scene.posts(1).len(), 2);
    insta::assert_snapshot!(scene.last_post(1));

    scene
        .open(
            "Quota",
            &format!(
                "openshift-install: {QUOTA_LINE} proxy=http://me:{password}@proxy.example.com"
            ),
        )
        .await;
    assert_has(&scene.posts(2)[0], "VpcLimitExceeded");
    scene.run("sync acme/widget --export all.jsonl").await.ok();
    let export = std::fs::read_to_string(scene.desk.path("all.jsonl")).unwrap();
    for text in [scene.posts(1).concat(), scene.posts(2).concat(), export] {
        assert_lacks(&text, &password);
    }
    if scene.mode == Mode::Service {
        assert_lacks(&scene.service().log(), &password);
    }
}

#[tokio::test]
async fn a_repository_chooses_how_much_is_done() {
    for (rules, labels, posts) in [
        ("[triage]\nmode = 'shadow'", 0, 0),
        ("[triage]\nmode = 'shadow'\nmisspelt = true", 0, 0),
        ("[triage]\nmode = 'labels'", 2, 0),
        ("[triage]\ncreate_labels = false", 0, 1),
        ("[triage]\nskip_authors = ['ALICE']", 0, 0),
        ("[triage]\nskip_titles = ['workers']", 0, 0),
        (
            "disable = ['machine-without-node', 'cluster-init-timeout']",
            2,
            0,
        ),
        ("pack = 'none'", 0, 0),
    ] {
        let scene = Scene::serving(rules).await;
        scene.open("No workers", NO_WORKERS).await;
        assert_eq!(scene.labels(1).len(), labels, "{rules}");
        assert_eq!(scene.posts(1).len(), posts, "{rules}");
    }
}

#[tokio::test]
async fn a_repository_that_chooses_the_pack_gets_it_on_any_report() {
    let scene = Scene::serving("pack = 'openshift'").await;
    scene
        .open(
            "Login fails",
            "Unable to connect to the server: x509: certificate has expired or is not yet valid",
        )
        .await;
    assert_has(&scene.last_post(1), "A certificate has expired");
}

#[tokio::test]
async fn the_repositorys_templates_tell_its_words_from_the_reporters() {
    let template = "# Platform\n\nMost of our users run on AWS.\n<!-- Mine is on vSphere, say -->\n\n# Version\nOKD 4.11 is the oldest we support.\n";
    let mut scene = Scene::new().await;
    scene.github.with(|repo| {
        repo.files
            .insert(".github/ISSUE_TEMPLATE/bug.md".into(), template.into())
    });
    scene.start().await;
    scene.open("Untouched", template).await;
    scene
        .open(
            "Filled in",
            &template
                .replace("on vSphere, say", "on Azure")
                .replace("support.", "support. 4.14.2"),
        )
        .await;
    assert!(scene.labels(1).is_empty());
    assert_eq!(scene.labels(2), vec!["platform/azure", "version/4.14"]);
}

#[tokio::test]
async fn off_outlives_the_database_also_without_a_comment_of_ours() {
    let mut scene = Scene::serving("").await;
    scene.open("Hello", "Only a greeting").await;
    scene.say("maint", "/firstlook off").await;
    scene.new_database().await;
    scene.start().await;
    scene.act(|repo| repo.edit(1, NO_WORKERS)).await;
    assert_eq!(scene.labels(1).len(), 0);
    assert_eq!(scene.posts(1).len(), 0);
}

#[tokio::test]
async fn a_label_that_a_command_removed_stays_off() {
    let scene = Scene::serving("[commands]\nprow = true").await;
    scene.open("Hello", "Only a greeting").await;
    scene.act(|repo| repo.add_label(1, "maint", WAITING)).await;
    scene.say("maint", "/remove-triage needs-information").await;
    scene.act(|repo| repo.edit(1, ONLY_A_SYMPTOM)).await;
    assert_eq!(scene.labels(1), ["platform/aws"]);
}

#[tokio::test]
async fn a_withdrawal_counts_with_a_remark_and_beside_off() {
    for comments in [
        &["/firstlook wrong, it was DNS"][..],
        &["/firstlook wrong\n/firstlook off"],
        &["/firstlook off\n/firstlook wrong"],
        &["/firstlook off. Enough!", "/firstlook wrong"],
    ] {
        let scene = Scene::serving("").await;
        scene.open("No workers", NO_WORKERS).await;
        for comment in comments {
            scene.say("maint", comment).await;
        }
        assert_eq!(scene.posts(1).len(), 1, "{comments:?}");
        assert_lacks(&scene.last_post(1), "Likely cause");
    }
}
