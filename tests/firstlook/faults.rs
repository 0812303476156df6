//! Nothing lost, nothing doubled.

use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use crate::support::{
    NO_WORKERS, PATIENCE, Scene, assert_has,
    github::{Fault, World},
    service::Service,
    world::{BOT, Repo},
};

const POSTING: &str = "POST .*/1/comments";

async fn open_unsettled(scene: &Scene) {
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    assert_eq!(scene.service().deliver(&opened).await.unwrap(), 202);
}

fn has_post(number: i64) -> impl Fn(&World) -> bool {
    move |world| {
        world.repos[0].threads.contains_key(&number) && !world.repos[0].posts(number).is_empty()
    }
}

#[tokio::test]
async fn a_write_that_landed_is_not_repeated() {
    for fault in [Fault::LoseAnswer, Fault::Hang] {
        let mut scene = Scene::new().await;
        scene.desk.set("GITHUB__TIMEOUT_SECONDS", 2);
        scene.start().await;
        scene.github.fail("POST .*/1/labels", Fault::LoseAnswer);
        scene.github.fail(POSTING, fault);
        scene.open("No workers", NO_WORKERS).await;
        let requests = scene
            .github
            .world()
            .count("POST /repos/acme/widget/issues/1/");
        assert_eq!(requests, 2);
        assert_eq!(scene.posts(1).len(), 1);
        scene
            .act(|repo| repo.edit(1, &NO_WORKERS.replace("4.2.12", "4.3.1")))
            .await;
        assert_eq!(
            scene.labels(1),
            ["platform/gcp", "version/4.3"],
            "the labels are still known to be ours"
        );
    }
}

#[tokio::test]
async fn the_later_of_two_twins_is_deleted() {
    let scene = Scene::serving("").await;
    scene.open("No workers", NO_WORKERS).await;
    let first = scene
        .github
        .with(|repo| repo.threads[&1].comments[0].clone());
    scene
        .github
        .with(|repo| repo.comment(1, BOT, first["body"].as_str().unwrap()));
    scene.say("alice", "Twice?").await;
    assert_eq!(scene.posts(1).len(), 1);
    assert_eq!(
        scene
            .github
            .with(|repo| repo.threads[&1].comments[0].clone()),
        first
    );
}

#[tokio::test]
async fn work_resumes_after_a_kill() {
    let mut scene = Scene::serving("").await;
    scene.github.fail("POST .*/1/labels", Fault::Hang);
    open_unsettled(&scene).await;
    scene.github.until(|world| world.faults.is_empty()).await;
    scene.start().await;
    scene.github.until(has_post(1)).await;
    assert_eq!(scene.labels(1).len(), 2);
}

#[tokio::test]
async fn sigterm_finishes_what_is_held() {
    let mut scene = Scene::new().await;
    scene.desk.set("GITHUB__WRITES_PER_MINUTE", 120);
    scene.start().await;
    open_unsettled(&scene).await;
    scene.github.until(|world| !world.writes().is_empty()).await;
    let mut service = scene.take_service();
    std::process::Command::new("sh")
        .args(["-c", &format!("kill {}", service.child.id().unwrap())])
        .status()
        .unwrap();
    assert!(service.child.wait().await.unwrap().success());
    assert_eq!(scene.posts(1).len(), 1);
    let world = scene.github.world();
    let times = world
        .requests
        .iter()
        .filter(|request| request.line.starts_with("POST /repos"))
        .map(|request| request.at)
        .collect_vec();
    assert!(
        times[3] - times[0] >= Duration::from_millis(1000),
        "writes are paced"
    );
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_by_everything() {
    let scene = Scene::serving("").await;
    scene.github.fail(POSTING, Fault::RateLimit { seconds: 2 });
    open_unsettled(&scene).await;
    scene
        .service()
        .until_logged("rate limit allows no more")
        .await;
    scene.open("No workers either", NO_WORKERS).await;
    let world = scene.github.world();
    let limited = world
        .requests
        .iter()
        .position(|request| request.line.ends_with("/1/comments"))
        .unwrap();
    let next = world.requests[limited + 1..]
        .iter()
        .find(|request| request.line.contains("/issues/") && !request.line.contains("sort=updated"))
        .unwrap();
    assert!(
        next.at - world.requests[limited].at >= Duration::from_secs(2),
        "{}",
        next.line
    );
    assert_eq!(
        [1, 2].map(|number| world.repos[0].posts(number).len()),
        [1, 1]
    );
}

#[tokio::test]
async fn work_that_cannot_succeed_is_parked_shown_and_retried() {
    let scene = Scene::serving("").await;
    for _ in 0..4 {
        scene
            .github
            .fail(POSTING, Fault::Invalid("body is too long"));
    }
    scene.open("No workers", NO_WORKERS).await;
    scene.service().until_logged("parked=true").await;
    scene.open("No workers either", NO_WORKERS).await;
    assert_eq!([1, 2].map(|number| scene.posts(number).len()), [0, 1]);
    assert_has(&scene.service().metrics().await, "firstlook_parked_jobs 1");
    assert_has(
        &scene.run("parked").await.ok(),
        "acme/widget #1  GitHub refused (422)",
    );
    assert_has(
        &scene
            .service()
            .get(format!("{}/waiting", scene.service().pages))
            .await,
        "Validation Failed; body is too long",
    );
    scene.run("parked --retry").await.ok();
    scene.github.until(has_post(1)).await;
}

#[tokio::test]
async fn a_repository_that_hangs_holds_up_no_other() {
    let scene = Scene::serving("").await;
    let mut busy = Repo::new(2, "acme/busy");
    let deliveries = (0..40)
        .map(|_| busy.open("alice", "No workers", NO_WORKERS))
        .collect_vec();
    scene.github.world().repos.push(busy);
    for delivery in &deliveries {
        scene
            .github
            .fail("GET /repos/acme/busy/issues/[0-9]+$", Fault::Hang);
        scene.service().deliver(delivery).await.unwrap();
    }
    open_unsettled(&scene).await;
    scene.github.until(has_post(1)).await;
    assert!(scene.github.world().faults.len() >= 32);
}

#[tokio::test]
async fn missed_deliveries_are_caught_up_but_edited_commands_are_not() {
    let mut scene = Scene::serving("[commands]\nprow = true").await;
    scene.open("Hello", "Only a greeting").await;
    scene.take_service().kill().await;
    scene.github.with(|repo| {
        repo.comment(1, "alice", "Hm");
        repo.edit_last_comment(1, "/close");
        repo.comment(1, "alice", "/kind bug");
        repo.open("alice", "No workers", NO_WORKERS)
    });
    scene.desk.set("CATCH_UP_SECONDS", 1);
    scene.start().await;
    scene
        .github
        .until(|world| has_post(2)(world) && !world.repos[0].reactions(1).is_empty())
        .await;
    assert_eq!(scene.labels(1).concat(), "kind/bug");
    assert_eq!(scene.issue(1)["state"], "open");
}

#[tokio::test]
async fn issues_and_repositories_that_change_under_us_end_cleanly() {
    let scene = Scene::serving("").await;
    scene.open("Hello", "Only a greeting").await;
    let changes: [fn(&mut Repo, i64); 5] = [
        |repo, number| repo.touch(number).gone = Some(410),
        |repo, number| repo.touch(number).gone = Some(301),
        |repo, number| repo.touch(number).issue["locked"] = true.into(),
        |repo, _| repo.former_name = Some(std::mem::replace(&mut repo.name, "acme/gadget".into())),
        |repo, _| repo.archived = true,
    ];
    for (number, change) in (2..).zip(changes) {
        let opened = scene
            .github
            .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
        scene.github.with(|repo| change(repo, number));
        scene.deliver(&opened).await;
    }
    assert_eq!(
        [2, 3, 4, 5, 6].map(|number| scene.posts(number).len()),
        [0, 0, 0, 1, 0]
    );
    assert_has(&scene.service().metrics().await, "firstlook_parked_jobs 0");
}

#[tokio::test]
async fn without_a_database_it_answers_503_and_recovers_alone() {
    let scene = Scene::serving("").await;
    let service = scene.service();
    let mut database = scene.database().await;
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    sqlx::raw_sql("ALTER TABLE jobs RENAME TO away; ALTER TABLE pacing RENAME TO gone")
        .execute(&mut database)
        .await
        .unwrap();
    assert_eq!(service.deliver(&opened).await.unwrap(), 503);
    assert_has(
        &service.get(format!("{}/readyz", service.url)).await,
        "takes no writes",
    );
    assert_eq!(
        service.get(format!("{}/healthz", service.url)).await,
        "ok\n"
    );
    sqlx::raw_sql("ALTER TABLE away RENAME TO jobs; ALTER TABLE gone RENAME TO pacing")
        .execute(&mut database)
        .await
        .unwrap();
    scene.deliver(&opened).await;
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn broken_rules_leave_the_last_good_ones_and_are_reported_once() {
    let mut scene = Scene::serving("[triage]\nmode = 'labels'").await;
    scene.open("Hello", "Only a greeting").await;
    scene
        .act(|repo| repo.push_rules("[triage]\nmdoe = 'full'"))
        .await;
    scene
        .github
        .until(|world| world.repos[0].threads.len() == 2)
        .await;
    assert_has(
        scene.issue(2)["body"].as_str().unwrap(),
        ".github/firstlook.toml:2: unknown key `mdoe`; did you mean `mode`?",
    );
    scene.start().await;
    scene.act(|repo| repo.push_rules("[triage")).await;
    scene.open("No workers", NO_WORKERS).await;
    assert_eq!(scene.labels(3).len(), 2);
    assert_eq!(scene.posts(3).len(), 0);
    assert_eq!(scene.github.with(|repo| repo.threads.len()), 3);
}

/// `FAULT_ISSUES` and `FAULT_SEED` make it a long run. On PostgreSQL there are three replicas.
#[tokio::test(flavor = "multi_thread")]
async fn under_every_fault_at_once_nothing_is_lost_or_doubled() {
    let setting = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |value| value.parse().unwrap())
    };
    let issues = setting("FAULT_ISSUES", 30) as i64;
    let mut random = fastrand::Rng::with_seed(setting("FAULT_SEED", 1));
    let mut scene = Scene::new().await;
    scene.desk.set("CATCH_UP_SECONDS", 2);
    scene
        .github
        .with(|repo| repo.push_rules("[commands]\nprow = true"));
    let mut replicas = Vec::new();
    for _ in 0..if std::env::var("TEST_POSTGRES_URL").is_ok() {
        3
    } else {
        1
    } {
        replicas.push(Service::start(&scene.desk).await);
    }
    scene
        .github
        .until(|world| world.count("sort=updated") > 0)
        .await;
    scene.github.world().chaos = Some(random.fork());

    let mut late = Vec::new();
    for number in 1..=issues {
        let deliveries = scene.github.with(|repo| {
            [
                repo.open("alice", "No workers", NO_WORKERS),
                repo.comment(number, "maint", "/kind bug\n/retitle Triaged"),
                repo.comment(number, "mallory", "/close"),
            ]
        });
        // Each is dropped, sent once or sent twice, and may be held back.
        late.extend(
            deliveries
                .into_iter()
                .flat_map(|delivery| vec![delivery; [0, 1, 1, 1, 2][random.usize(..5)]]),
        );
        random.shuffle(&mut late);
        for delivery in late.split_off(if number == issues {
            0
        } else {
            late.len().min(4)
        }) {
            replicas[random.usize(..replicas.len())]
                .deliver(&delivery)
                .await
                .ok();
        }
        if number % 25 == 15 {
            let victim = random.usize(..replicas.len());
            replicas[victim].kill().await;
            replicas[victim] = Service::start(&scene.desk).await;
        }
    }
    // The last unlucky few would back off for minutes, so GitHub recovers for them.
    let finished = |world: &World| {
        world.repos[0]
            .threads
            .values()
            .filter(|thread| thread.comments.len() >= 4 && !thread.reactions.is_empty())
            .count() as i64
    };
    let patience = PATIENCE + Duration::from_secs(issues.unsigned_abs());
    scene
        .github
        .until_within(patience, |world| finished(world) * 10 >= issues * 8)
        .await;
    scene.github.world().chaos = None;
    scene.run("parked --retry").await.ok();
    scene
        .github
        .until_within(patience, |world| finished(world) == issues)
        .await;
    let world = scene.github.world();
    let repo = &world.repos[0];
    assert_eq!(world.count("DELETE"), 0, "a post was repeated and deleted");
    for number in 1..=issues {
        let events = repo.threads[&number]
            .events
            .iter()
            .map(|event| event["event"].as_str().unwrap())
            .sorted()
            .join(" ");
        let outcome = json!([
            repo.posts(number).len(),
            repo.labels_of(number),
            events,
            repo.issue(number)["title"]
        ]);
        assert_eq!(
            outcome,
            json!([
                2,
                ["kind/bug", "platform/gcp", "version/4.2"],
                "labeled labeled labeled renamed",
                "Triaged"
            ]),
            "#{number}"
        );
    }
}

#[tokio::test]
async fn a_comment_that_is_refused_at_first_is_tried_again() {
    let scene = Scene::serving("").await;
    scene
        .github
        .fail(POSTING, Fault::Invalid("Could not resolve to a node"));
    scene.open("No workers", NO_WORKERS).await;
    assert_eq!(scene.posts(1).len(), 1);
}

#[tokio::test]
async fn a_job_that_keeps_killing_its_process_is_parked() {
    let scene = Scene::serving("").await;
    scene.open("Hello", "Nothing is wrong.").await;
    let abandoned = "INSERT INTO jobs (source, task, background, is_new, sweep, delivery, created, due, holder, attempts)
        VALUES (1, 1, 0, 0, 0, '', 0, 0, 'dead', 10)";
    sqlx::raw_sql(abandoned)
        .execute(&mut scene.database().await)
        .await
        .unwrap();
    scene.service().until_logged("parked=true").await;
    assert_has(&scene.service().metrics().await, "firstlook_parked_jobs 1");
}

#[tokio::test]
async fn work_that_was_queued_while_the_clock_was_ahead_is_done() {
    let mut scene = Scene::new().await;
    scene
        .github
        .with(|repo| repo.back(1, |repo| repo.open("alice", "No workers", NO_WORKERS)));
    scene.run("sync acme/widget").await.ok();
    let queued = "INSERT INTO jobs (source, task, background, is_new, sweep, delivery, created, due) VALUES (1, 1, 0, 1, 0, '', $1, $1)";
    let ahead = jiff::Timestamp::now().as_millisecond() + 2 * 3_600_000;
    sqlx::query(queued)
        .bind(ahead)
        .execute(&mut scene.database().await)
        .await
        .unwrap();
    scene.start().await;
    scene.github.until(has_post(1)).await;
}

#[tokio::test]
async fn a_thread_of_a_thousand_quoting_replies_is_diagnosed() {
    let scene = Scene::new().await;
    scene.github.with(|repo| {
        repo.open(
            "alice",
            "No workers",
            &format!("{NO_WORKERS}{}", "\r".repeat(60_000)),
        );
        for reply in 0..1000 {
            let quotes: Vec<_> = (0..40)
                .map(|line| format!("> line {line} of reply {reply}"))
                .collect();
            repo.comment(1, "bob", &quotes.join("\n"));
        }
    });
    assert_has(
        &scene.run("diagnose acme/widget#1").await.ok(),
        "Likely cause",
    );
}
