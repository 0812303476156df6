//! What firstlook costs in requests to GitHub.

use itertools::Itertools;

use crate::support::{NO_WORKERS, Scene, github::World, world::Repo};

fn finished_issues(world: &World) -> usize {
    let posts = world.repos.iter().flat_map(|repo| repo.threads.values());
    posts.filter(|thread| !thread.comments.is_empty()).count()
}

#[tokio::test]
async fn a_burst_is_finished_issue_by_issue_and_none_is_read_twice() {
    let mut scene = Scene::new().await;
    scene.desk.set("GITHUB__WRITES_PER_MINUTE", "6000");
    for id in 2..=10 {
        scene
            .github
            .world()
            .repos
            .push(Repo::new(id, &format!("acme/repo{id}")));
    }
    scene.start().await;
    scene
        .github
        .until(|world| world.count("issues/comments?") >= 10)
        .await;
    for index in (0..10).cycle().take(40) {
        let opened = scene.github.world().repos[index].open("alice", "No workers", NO_WORKERS);
        scene.service().deliver(&opened).await.unwrap();
    }
    scene
        .github
        .until(|world| finished_issues(world) == 40)
        .await;

    let world = scene.github.world();
    let issue_of = |line: &str| {
        Some(
            regex::regex!(r"repos/\S+/issues/\d+")
                .find(line)?
                .as_str()
                .to_owned(),
        )
    };
    let written = world.writes().into_iter().filter_map(issue_of).dedup();
    assert_eq!(
        written.count(),
        40,
        "the writes of two issues were interleaved"
    );
    let is_read_of_issue = |line: &&String| regex::regex!(r"^GET \S+/issues/\d+$").is_match(line);
    assert_eq!(
        world
            .requests
            .iter()
            .map(|request| &request.line)
            .filter(is_read_of_issue)
            .count(),
        40
    );
}

#[tokio::test]
async fn an_idle_repository_costs_nothing_and_an_archived_one_is_not_asked() {
    let mut scene = Scene::new().await;
    scene.desk.set("CATCH_UP_SECONDS", "1");
    let mut archived = Repo::new(2, "acme/attic");
    archived.archived = true;
    scene.github.world().repos.push(archived);
    scene
        .github
        .with(|repo| repo.back(9, |repo| repo.open("alice", "Old", "")));
    scene.run("sync acme/widget").await.ok();
    scene.start().await;
    let polls = |world: &World| world.count("widget/issues?") - world.count("labels=");
    scene.github.until(|world| polls(world) >= 4).await;

    scene.github.world().requests.clear();
    scene.github.until(|world| polls(world) >= 3).await;
    assert_eq!(scene.github.world().counted_reads(), 0);
    assert_eq!(scene.github.world().count("attic"), 0);

    // A change is still noticed without its delivery.
    scene
        .github
        .with(|repo| repo.open("alice", "No workers", NO_WORKERS));
    scene
        .github
        .until(|world| finished_issues(world) == 1)
        .await;
}
