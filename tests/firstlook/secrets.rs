//! Secrets are masked generously, and warned of precisely. Every credential here is made up.

use serde_json::{Value, json};

use crate::support::{Desk, NO_WORKERS, QUOTA_LINE, Scene, assert_has, assert_lacks};

const RANDOM: &str = "q7Rk2Lw9Zp4Tn8Vb3Xc6Jm1Hd5Fs0GaY6uEw";
const PASSWORD: &str = "Vm18PGJgq7!";

/// The diagnosis of a report that has this text on the line that the comment quotes.
fn on_the_evidence_line(desk: &Desk, text: &str) -> Value {
    let found = desk.diagnose("a.md", format!("openshift {QUOTA_LINE} {text}"));
    assert_has(found["comment"].as_str().unwrap(), "VpcLimitExceeded");
    found
}

fn pem(lines: &str) -> String {
    format!(
        "-----BEGIN RSA {0}-----\n{lines}\n-----END RSA {0}-----",
        "PRIVATE KEY"
    )
}

#[test]
fn a_credential_is_warned_of_and_never_quoted() {
    // The braces stand for the secret.
    let cases = [
        (
            "password",
            "https://administrator@vsphere.local:{}@vc.lab/sdk",
            PASSWORD,
        ),
        (
            "password",
            "redfish://root:{}@10.0.0.1/redfish/v1",
            "Ca1@vin#77",
        ),
        (
            "password",
            "postgresql+psycopg2://app:{}@db/app",
            "correcthorse",
        ),
        ("password", "password: '{}'", "$tr0ngVc9!"),
        ("password", "password: {} # idrac", "SuperMicroAdm"),
        (
            "password",
            "ipmitool -I lanplus -H bmc -U root -P {} power status",
            PASSWORD,
        ),
        (
            "password",
            "az login --service-principal -u app -p {} --tenant t",
            PASSWORD,
        ),
        (
            "password",
            "podman login r.test \\\n  -u bob \\\n  -p='{}'",
            PASSWORD,
        ),
        ("password", "open app:{}@tcp(db:3306)/app", PASSWORD),
        ("password", "CREATE USER app IDENTIFIED BY '{}';", PASSWORD),
        ("password", "oreg_auth_password={}", RANDOM),
        ("password", "docker login -u bob -p {} r.test", RANDOM),
        ("password", "curl -s -u admin:{}", RANDOM),
        ("password", "**Password:** pass-{}", RANDOM),
        (
            "password",
            "users={'admin': 'XXXX'} #encrypted password of: {}?",
            RANDOM,
        ),
        (
            "cloud-key",
            "? AWS Secret Access Key [? for help] {}",
            RANDOM,
        ),
        ("cloud-key", "AWS Secret Access Key [None]: {}", RANDOM),
        ("cloud-key", "aws_secret_access_key = {}/1234", RANDOM),
        ("cloud-key", "key ASIA{}", "Q7RK2LW5ZP4TN3VB"),
        (
            "cloud-key",
            "https://a.blob.core.windows.net/c?sv=2022-11-02&sp=r&sig={}%3D",
            RANDOM,
        ),
        ("access-token", "https://{}@git.test/a/b.git", RANDOM),
        ("access-token", r#"{"Authorization": "Bearer {}"}"#, RANDOM),
        ("access-token", "map[Authorization:[Basic {}]]", RANDOM),
        (
            "access-token",
            r#"http.Header{"Authorization":[]string{"Token {}"}}"#,
            RANDOM,
        ),
        ("access-token", "X-Auth-Token: {}", RANDOM),
        ("access-token", "api_key = '{}'", RANDOM),
        ("access-token", "    token: {}", RANDOM),
        ("access-token", "oc login --token={}", RANDOM),
        (
            "access-token",
            "eyJ0eXAiOiJKV1QifQ.eyJzdWIiOiJhIn0.{}",
            RANDOM,
        ),
        (
            "access-token",
            "eyJraWQiOiJhYmMifQ.eyJzdWIiOiJhIn0.{}",
            RANDOM,
        ),
        ("access-token", "with glpat-{}", RANDOM),
        ("access-token", "with xoxb-{}", RANDOM),
        ("github-token", "export TOKEN=ghp_{}", RANDOM),
        ("private-key", "tls.key: LS0tLS1CRUdJTiBSU0EgUFJJ{}", RANDOM),
        ("private-key", &pem("{}"), RANDOM),
        (
            "pull-secret",
            r#"pullSecret: '{\"auths\":{\"quay.io\":{\"auth\":\"{}==\"}}}'"#,
            RANDOM,
        ),
    ];
    let desk = Desk::new();
    for (kind, text, secret) in cases {
        let found = on_the_evidence_line(&desk, &text.replace("{}", secret));
        assert_eq!(found["secrets"], json!([kind]), "{text}");
        assert_lacks(&found.to_string(), &secret[..8]);
        assert_lacks(&found.to_string(), &secret[secret.len() - 6..]);
    }
}

#[test]
fn what_only_might_be_a_secret_is_masked_without_a_warning() {
    let cases = [
        ("https://s3.test/a?X-Amz-Signature={}", RANDOM),
        (
            "https://private-user-images.githubusercontent.com/1/a.png?jwt=eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJhIn0.{}",
            RANDOM,
        ),
        ("https://github.com/a/b/issues/1?email_token={}", RANDOM),
        (r#"FLAG: --storage-driver-password="{}""#, "root"),
        ("session={}", "4f9c0a77b1"),
        ("The login page refuses {} for me", "Tr0ub4dor3"),
        ("secret: {}", "opensesame"),
    ];
    let desk = Desk::new();
    for (text, value) in cases {
        let found = on_the_evidence_line(&desk, &text.replace("{}", value));
        assert_eq!(found["secrets"], json!([]), "{text}");
        assert_lacks(&found["signatures"][0]["evidence"].to_string(), value);
    }
}

#[test]
fn code_messages_and_stand_ins_raise_no_alarm() {
    let desk = Desk::new();
    for text in [
        "container_pass = np.ndarray(shape=(3, 2))",
        "password = args.password2",
        "parse::token::to_string::he340146fdd57640a5BQ",
        "token: kueue-controller-manager-token-x7k2p",
        "My password is correct! The password is base64-encoded\npassword: incorrect",
        "password: ********\nansible_ssh_pass='{{ vault_pass }}'\npassword=<redacted>\npassword: $DB_PASS1",
        r#"pullSecret: '{"auths":{"fake":{"auth":"aWQ6cGFzcwo="}}}'"#,
        "ssh://git@git.test:2222/a.git docker://r.test:5000/a@sha256:4f9c0a77b1",
        &pem("<snip>"),
        &format!("sshKey: ssh-rsa AAAAB3NzaC1yc2E{RANDOM}{RANDOM} core@host"),
    ] {
        assert_eq!(
            on_the_evidence_line(&desk, text)["secrets"],
            json!([]),
            "{text}"
        );
    }
}

#[test]
fn a_mask_hides_no_message_from_a_signature() {
    let mut desk = Desk::new();
    desk.write(
        "rules.toml",
        "[[signatures]]\nid = 'a'\ntitle = 'T'\nany = ['bad token: signature_mismatch']",
    );
    desk.set("RULES", "rules.toml");
    assert_eq!(
        desk.diagnose("a.md", "ERROR bad token: signature_mismatch")["signatures"][0]["id"],
        "a"
    );
}

#[test]
fn a_password_from_one_line_of_a_log_is_masked_on_every_other() {
    let desk = Desk::new();
    let filler = "INFO all is well\n".repeat(40_000);
    // The quote of a long line is cut at one of these places, in the middle of the password.
    for padding in 0..12 {
        let uses = format!("{}{}", "-".repeat(padding), PASSWORD.repeat(30));
        let found = desk.diagnose(
            "a.log",
            format!("password: {PASSWORD}\n{filler}{QUOTA_LINE} {uses}\n"),
        );
        assert_eq!(found["signatures"][0]["id"], "aws-resource-limit");
        assert_lacks(&found.to_string(), "Vm1");
    }
}

#[tokio::test]
async fn no_part_of_a_secret_is_stored_or_exported() {
    let scene = Scene::serving("").await;
    let last_line = "k9Zq2w==";
    let log = scene.github.host(
        "/user-attachments/files/1/a.log",
        format!("{QUOTA_LINE} as {PASSWORD}"),
    );
    let key = pem(&(format!("{RANDOM}\n").repeat(30) + last_line));
    let body = format!("{log}\npassword: {PASSWORD}\n\n{key}");
    scene
        .open(&format!("openshift refuses {PASSWORD}"), &body)
        .await;
    scene.run("sync acme/widget --export all.jsonl").await.ok();
    let stored = "SELECT body || issue FROM history UNION ALL SELECT scan FROM scans";
    let stored: Vec<String> = sqlx::query_scalar(stored)
        .fetch_all(&mut scene.database().await)
        .await
        .unwrap();
    let exported = std::fs::read_to_string(scene.desk.path("all.jsonl")).unwrap();
    assert_has(&scene.posts(1).concat(), "VpcLimitExceeded");
    for kept in [stored.concat(), exported, scene.posts(1).concat()] {
        for secret in [PASSWORD, RANDOM, last_line] {
            assert_lacks(&kept, secret);
        }
    }
}

#[tokio::test]
async fn a_new_secret_is_warned_of_on_an_old_or_closed_issue_and_an_old_one_is_not() {
    let setting = format!("password: {PASSWORD}");
    let mut scene = Scene::new().await;
    scene.github.with(|repo| {
        repo.back(30, |repo| {
            repo.open("alice", "Old", &setting);
            repo.comment(1, "alice", &setting);
        })
    });
    scene.start().await;
    scene.say("alice", "Any news?").await;
    assert_eq!(scene.writes(), 0);
    scene.say("bob", &setting).await;
    assert_eq!(scene.posts(1).len(), 1);
    assert_has(&scene.last_post(1), "@bob something you posted");

    scene.open("Hello", "Only a greeting").await;
    scene
        .act(|repo| repo.set_state(2, "maint", "closed", "completed".into()))
        .await;
    let log = scene
        .github
        .host("/user-attachments/files/1/a.log", setting);
    scene.act(|repo| repo.comment(2, "alice", &log)).await;
    assert_has(&scene.last_post(2), "@alice something you posted");
}

#[tokio::test]
async fn a_deleted_account_is_never_mentioned() {
    let scene = Scene::serving("").await;
    scene
        .act(|repo| repo.open("ghost", "Hello", &format!("password: {PASSWORD}")))
        .await;
    scene.say("ghost", "/firstlook").await;
    assert_eq!(scene.writes(), 0);
}

#[tokio::test]
async fn our_token_goes_only_to_a_file_that_names_this_repository() {
    let scene = Scene::serving("").await;
    scene.github.with(|repo| repo.private = true);
    let paths = [
        "/acme/widget/files/1/a.log",
        "/acme/other/files/2/a.log",
        "/user-attachments/files/3/a.log",
    ];
    let links = paths.map(|path| scene.github.host(path, NO_WORKERS));
    scene.open("No workers", &links.join("\n")).await;
    let world = scene.github.world();
    let with_token = world
        .requests
        .iter()
        .filter(|request| request.line.contains("/files/") && !request.authorization.is_empty());
    let with_token: Vec<_> = with_token.map(|request| request.line.as_str()).collect();
    assert_eq!(with_token, ["GET /acme/widget/files/1/a.log"]);
}

#[test]
fn a_colour_code_hides_no_secret_wherever_it_falls_in_a_long_line() {
    let bodies: Vec<_> = (990..1030)
        .map(|length| {
            format!(
                "{} password=\x1b[38;5;196mXk9fLq2vZr81abcd5 done",
                &"ab ".repeat(400)[..length]
            )
        })
        .collect();
    for found in crate::support::diagnose_all(bodies.iter().map(String::as_str)) {
        assert_eq!(found["secrets"], serde_json::json!(["password"]));
    }
}
