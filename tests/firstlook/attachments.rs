//! Logs and archives, as files and as attachments.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::support::{
    Desk, QUOTA_LINE, Scene, assert_has, assert_lacks,
    github::{Fault, GitHub},
    gzip, tar,
};

const DNS_LINE: &str =
    "dial tcp: lookup oauth-openshift.apps.demo.example.com on 172.30.0.10:53: no such host";

/// Written as a stream, with sizes after the data, as macOS and Go do.
fn zip(name: &str, contents: &[u8]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut archive = zip::ZipWriter::new_stream(&mut bytes);
    archive
        .start_file(name, zip::write::SimpleFileOptions::default())
        .unwrap();
    archive.write_all(contents).unwrap();
    archive.finish().unwrap();
    bytes.into_inner()
}

/// A line a second, from this minute of the hour to that one.
fn chatter(minutes: std::ops::Range<u32>) -> String {
    minutes
        .flat_map(|minute| {
            (0..60).map(move |second| {
                format!("2024-05-01T10:{minute:02}:{second:02}Z kubelet: all is well\n")
            })
        })
        .collect()
}

fn lead(found: &Value) -> Value {
    let signature = &found["signatures"][0];
    json!([
        signature["id"],
        signature["evidence"][0]["source"],
        signature["evidence"][0]["line"]
    ])
}

#[test]
fn evidence_in_nested_archives_names_its_file_and_line() {
    let long_name = format!(
        "{}/journal.log.gz",
        "deep/".repeat(40).trim_end_matches('/')
    );
    let log = gzip(format!("{}{QUOTA_LINE}\n{}", chatter(0..1), chatter(1..30)).as_bytes());
    let found = Desk::new().diagnose(
        "all.zip",
        zip(
            "bundle.tgz",
            &gzip(&tar(&[("core", &[0; 900]), (&long_name, &log)])),
        ),
    );
    assert_eq!(
        lead(&found),
        json!([
            "aws-resource-limit",
            format!("all.zip/bundle.tgz/{long_name}"),
            61
        ])
    );
    assert_eq!(found["unread"], json!([]));
}

#[test]
fn a_line_is_found_wherever_the_blocks_of_a_long_log_part() {
    let desk = Desk::new();
    let filler = format!("INFO {}\n", "x".repeat(1018));
    let wrapped = "ERROR Unsupported: Your requested instance type (m4.large) is not supported in your reque\nsted Availability Zone (us-east-1e).\n";
    let places = 240..260;
    for before in places.clone() {
        desk.write(
            &format!("{before}.log"),
            filler.repeat(before) + wrapped + &filler.repeat(40),
        );
    }
    let found = desk
        .run(&format!(
            "diagnose --json {}",
            places
                .clone()
                .map(|before| format!("{before}.log "))
                .collect::<String>()
        ))
        .json();
    for (before, found) in places.zip(found) {
        assert_eq!(
            lead(&found),
            json!([
                "aws-instance-type-unavailable",
                format!("{before}.log"),
                before + 1
            ])
        );
    }
}

#[test]
fn start_up_noise_is_no_cause_but_what_still_goes_on_is() {
    let desk = Desk::new();
    let bundle = |console: String| {
        gzip(&tar(&[
            (
                "mg/cluster-scoped-resources/config.openshift.io/clusterversions/version.yaml",
                b"message: Cluster version is 4.8.11",
            ),
            (
                "mg/cluster-scoped-resources/config.openshift.io/infrastructures/cluster.yaml",
                b"status:\n  platform: VSphere\n",
            ),
            ("mg/namespaces/a/core/events.yaml", QUOTA_LINE.as_bytes()),
            ("mg/console/previous.log", console.as_bytes()),
            ("mg/kubelet.log", chatter(0..40).as_bytes()),
        ]))
    };
    let healthy = desk.diagnose(
        "mg.tar.gz",
        bundle(format!(
            "{}2024-05-01T10:02:00Z {DNS_LINE}\n",
            chatter(0..2)
        )),
    );
    assert_eq!(
        healthy["fields"],
        json!({ "product": "openshift", "platform": "vsphere", "version": "4.8.11" })
    );
    assert_eq!(healthy["signatures"], json!([]));
    assert_has(
        &healthy["explain"]["misses"].to_string(),
        "had stopped before the log ended",
    );
    for ending in [
        format!("2024-05-01T10:39:00Z {DNS_LINE}\n"),
        format!("ERROR {DNS_LINE}\n"),
    ] {
        assert_eq!(
            desk.diagnose("mg.tar.gz", bundle(chatter(0..2) + &ending))["signatures"][0]["id"],
            "apps-dns-unresolved"
        );
    }
}

#[test]
fn what_cannot_be_read_is_said_and_the_rest_stands() {
    let desk = Desk::new();
    let whole = gzip(&tar(&[
        ("a.log", QUOTA_LINE.as_bytes()),
        ("b.log", chatter(0..59).as_bytes()),
    ]));
    let cut = desk.diagnose("cut.tgz", &whole[..whole.len() / 2]);
    assert_eq!(cut["signatures"][0]["id"], "aws-resource-limit");
    assert_has(&cut["unread"].to_string(), "it ends too early");
    let nested = (0..20).fold(QUOTA_LINE.as_bytes().to_vec(), |bytes, _| gzip(&bytes));
    assert_has(
        &desk.diagnose("deep.gz", nested)["unread"].to_string(),
        "nested too deeply",
    );
    assert_has(
        &desk.diagnose("a.7z", b"7z\xBC\xAFabc")["unread"].to_string(),
        "7z and rar are not read",
    );
}

#[test]
fn an_archive_that_unpacks_without_end_is_refused() {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::GNULongName);
    header.set_size(1 << 32);
    header.set_cksum();
    let bomb = [
        gzip(&tar(&[("a.log", QUOTA_LINE.as_bytes())])[..1024]),
        gzip(header.as_bytes()),
        gzip(&[0; 1 << 20]).repeat(4096),
    ]
    .concat();
    let found = Desk::new().diagnose("bomb.tgz", bomb);
    assert_has(&found["unread"].to_string(), "it unpacks to over 1 GiB");
    assert_eq!(found["signatures"][0]["id"], "aws-resource-limit");
}

#[tokio::test]
async fn an_attachment_is_read_once_and_without_our_token() {
    let scene = Scene::serving("").await;
    let stored = scene.github.host(
        "/storage/1",
        gzip(format!("OpenShift Installer v4.9.9\n{QUOTA_LINE}").as_bytes()),
    );
    let path = "/user-attachments/files/1/install.log.gz";
    scene
        .github
        .world()
        .canned
        .insert(path.into(), (302, stored, Vec::new()));
    scene
        .open(
            "Install fails",
            &format!("[install.log.gz]({}{path})", scene.github.url),
        )
        .await;
    scene.say("alice", "Any idea?").await;
    assert_has(&scene.last_post(1), "<sub>`install.log.gz`, line 2</sub>");
    assert_eq!(scene.labels(1), ["platform/aws", "version/4.9"]);
    let world = scene.github.world();
    let downloads: Vec<_> = world
        .requests
        .iter()
        .filter(|request| request.line.contains("/files/") || request.line.contains("/storage/"))
        .collect();
    assert_eq!(
        downloads
            .iter()
            .map(|request| request.authorization.as_str())
            .collect::<Vec<_>>(),
        ["", ""]
    );
}

#[tokio::test]
async fn a_download_that_failed_is_tried_again() {
    let scene = Scene::serving("").await;
    scene.github.fail("/files/5", Fault::Refuse(502, "down"));
    let url = scene
        .github
        .host("/user-attachments/files/5/a.log", QUOTA_LINE);
    let opened = scene
        .github
        .with(|repo| repo.open("alice", "openshift-install 4.9.9 is odd", &url));
    scene.service().deliver(&opened).await.unwrap();
    scene
        .github
        .until(|world| {
            world.repos[0]
                .posts(1)
                .concat()
                .contains("VpcLimitExceeded")
        })
        .await;
}

#[tokio::test]
async fn no_link_or_redirect_leads_to_another_host() {
    let scene = Scene::serving("").await;
    let elsewhere = GitHub::start().await;
    let foreign = elsewhere.host("/user-attachments/files/1/a.log", QUOTA_LINE);
    scene.github.world().canned.insert(
        "/acme/widget/files/2/b.log".into(),
        (302, foreign.clone(), Vec::new()),
    );
    let not_a_file = scene.github.host("/raw/c.log", QUOTA_LINE);
    scene
        .open(
            "openshift-install fails",
            &format!(
                "{foreign} {not_a_file} {}/acme/widget/files/2/b.log",
                scene.github.url
            ),
        )
        .await;
    assert_has(
        &scene.last_post(1),
        "Could not read all of `b.log` (it leads to a host that is not allowed).",
    );
    assert_eq!(elsewhere.world().requests.len(), 0);
    assert_eq!(scene.github.world().count("/raw/"), 0);
}

#[tokio::test]
async fn other_peoples_attachments_count_only_on_request() {
    let scene = Scene::serving("").await;
    scene
        .open("openshift-install 4.9.9 is odd", "I have no log")
        .await;
    scene
        .say(
            "bob",
            &format!(
                "Mine: {}",
                scene
                    .github
                    .host("/user-attachments/files/3/bob.log", QUOTA_LINE)
            ),
        )
        .await;
    assert_lacks(&scene.posts(1).concat(), "VpcLimitExceeded");
    scene.say("maint", "/diagnose").await;
    assert_has(&scene.last_post(1), "VpcLimitExceeded");
}

#[tokio::test]
async fn a_secret_in_an_attachment_is_reported_to_its_poster() {
    let scene = Scene::serving("").await;
    let log = format!(
        "INFO Login to the console with user: \"kubeadmin\", and password: \"{}\"",
        ["aB3dE"; 4].join("-")
    );
    scene
        .open(
            "openshift-install 4.9.9 is odd",
            &scene
                .github
                .host("/user-attachments/files/4/install.log", log),
        )
        .await;
    assert_has(
        &scene.last_post(1),
        "@alice something you posted here seems to hold",
    );
    assert_lacks(&scene.last_post(1), "aB3dE");
}

#[test]
fn a_short_match_at_the_end_of_a_long_line_is_in_its_quote() {
    let desk = Desk::new();
    desk.write(
        "r.toml",
        "[[signatures]]\nid = 'jam'\ntitle = 'T'\nany = ['feeder jammed']",
    );
    desk.write(
        "a.log",
        format!(
            "ERROR {}feeder jammed\nINFO the next line\n",
            "while printing ".repeat(40)
        ),
    );
    let found = desk.run("diagnose a.log --rules r.toml --json").json();
    assert_has(
        found[0]["signatures"][0]["evidence"][0]["text"]
            .as_str()
            .unwrap(),
        "feeder jammed",
    );
}

#[test]
fn a_cause_is_found_among_thousands_of_logs_where_it_passed() {
    let desk = Desk::new();
    desk.write("r.toml", "[[signatures]]\nid = 'jam'\ntitle = 'T'\nany = ['feeder jammed']\npassed = ['feeder is free']");
    let mut archive = tar::Builder::new(Vec::new());
    for number in 0..3000 {
        let text = if number == 1500 {
            "ERROR feeder jammed\n"
        } else {
            "ERROR feeder jammed\nINFO feeder is free\n"
        };
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive
            .append_data(&mut header, format!("{number}.log"), text.as_bytes())
            .unwrap();
    }
    desk.write("all.tar", archive.into_inner().unwrap());
    let found = desk.run("diagnose all.tar --rules r.toml --json").json();
    assert_has(
        found[0]["signatures"][0]["evidence"][0]["source"]
            .as_str()
            .unwrap(),
        "1500.log",
    );
}

#[tokio::test]
async fn attachments_that_hang_hold_up_no_other_issue() {
    let scene = Scene::serving("").await;
    let link = scene
        .github
        .host("/user-attachments/files/1/a.log", "INFO all is well");
    for _ in 0..4 {
        scene.github.fail("/files/1/a.log", Fault::Hang);
        let opened = scene
            .github
            .with(|repo| repo.open("alice", "It fails", &format!("[a.log]({link})")));
        scene.service().deliver(&opened).await.unwrap();
    }
    scene
        .github
        .until(|world| world.count("/files/1/a.log") == 4)
        .await;
    let opened = scene
        .github
        .with(|repo| repo.open("bob", "No workers", crate::support::NO_WORKERS));
    scene.service().deliver(&opened).await.unwrap();
    scene
        .github
        .until(|world| !world.repos[0].posts(5).is_empty())
        .await;
    assert_eq!(
        scene.github.world().count("/files/1/a.log"),
        4,
        "the downloads had not timed out yet"
    );
}

#[test]
fn every_packing_and_a_folder_give_the_same() {
    let desk = Desk::new();
    let log = format!("{}{QUOTA_LINE}\n", chatter(0..1));
    let packed = tar(&[("logs/a.log", log.as_bytes())]);
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&packed).unwrap();
    let with_hole = [&[0; 100_000], log.as_bytes()].concat();
    for (packing, bytes) in [
        ("xz", liblzma::encode_all(&*packed, 1).unwrap()),
        ("zstd", zstd::encode_all(&*packed, 1).unwrap()),
        ("bzip2", bzip2.finish().unwrap()),
        ("a hole", tar(&[("logs/a.log", &with_hole)])),
    ] {
        let found = desk.diagnose("packed", bytes);
        assert_eq!(
            lead(&found),
            json!(["aws-resource-limit", "packed/logs/a.log", 61]),
            "{packing}"
        );
    }

    std::fs::create_dir_all(desk.path("folder/logs")).unwrap();
    assert_has(&desk.run("diagnose folder").failed(), "holds no text file");
    desk.write("folder/logs/a.log", log);
    let found = &desk.run("diagnose folder/ --json").json()[0];
    assert_eq!(
        lead(found),
        json!(["aws-resource-limit", "folder/logs/a.log", 61])
    );
}

#[tokio::test]
async fn an_unread_attachment_is_mentioned_on_its_own_and_a_screenshot_is_not() {
    let scene = Scene::serving("").await;
    let screenshot = zip("screen.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0");
    for (name, bytes) in [
        ("1/logs.7z", b"7z\xBC\xAFabc".to_vec()),
        ("2/shots.zip", screenshot),
    ] {
        let link = scene
            .github
            .host(&format!("/user-attachments/files/{name}"), bytes);
        scene.open(name, &link).await;
    }
    assert_has(&scene.last_post(1), "Could not read all of `logs.7z`");
    assert!(scene.posts(2).is_empty());
}
