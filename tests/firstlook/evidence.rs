//! What a failure report is asked for, product by product.

use serde_json::{Value, json};

use crate::support::{Desk, QUOTA_LINE, Scene, assert_has, assert_lacks};

fn diagnose(title: &str, body: &str) -> Value {
    Desk::new().diagnose(
        "a.json",
        json!({ "title": title, "body": body }).to_string(),
    )
}

#[test]
fn each_situation_is_asked_for_its_own_evidence() {
    for (title, wanted, unwanted) in [
        (
            "OKD 4.15 bootstrap hangs",
            "gather bootstrap",
            "must-gather",
        ),
        (
            "OKD 4.15 agent-based install hangs",
            "agent-gather",
            "must-gather",
        ),
        (
            "Upgrade to OKD 4.15 is stuck",
            "oc get mcp",
            "openshift-install",
        ),
        (
            "OKD 4.15 console fails after installation",
            "must-gather",
            "openshift_install",
        ),
        ("OKD 3.11 deploy_cluster.yml hangs", "-vvv", "must-gather"),
        (
            "crc start hangs",
            "crc start --log-level debug",
            "openshift-install",
        ),
        (
            "MicroShift crashes",
            "journalctl -u microshift",
            "must-gather",
        ),
        (
            "OLM fails to resolve my CatalogSource",
            "catalog-operator",
            "oc ",
        ),
    ] {
        let found = diagnose(title, "Every time.");
        assert_eq!(found["missing"][0], "logs", "{title}");
        assert_has(found["comment"].as_str().unwrap(), wanted);
        assert_lacks(found["comment"].as_str().unwrap(), unwanted);
    }
}

#[test]
fn nothing_is_asked_of_a_report_that_has_evidence_or_is_no_failure() {
    for (title, body) in [
        (
            "OKD 4.15 hangs",
            "The must-gather is at https://files.example.com/s/1",
        ),
        (
            "OKD 4.15 hangs",
            "### Log bundle\nhttps://files.example.com/s/1",
        ),
        (
            "OKD 4.15 hangs",
            "https://github.com/user-attachments/files/1/a.tar.gz",
        ),
        ("OKD 4.15 hangs", "```\nERROR the tray is gone\n```"),
        ("OKD 4.15 hangs", "INFO one\nINFO two\nINFO three"),
        ("Why does OKD 4.15 fail without DNS?", ""),
        ("RFE: OKD 4.15 should retry when it fails", ""),
        ("The printer hangs", "Nothing here is the pack's subject."),
    ] {
        assert_eq!(
            diagnose(title, body)["comment"],
            Value::Null,
            "{title}: {body}"
        );
    }
}

#[test]
fn each_product_has_its_own_version() {
    for (body, field, version) in [
        ("MicroShift Version: 4.14.3", "version", "4.14.3"),
        (
            "CRC version: 2.47.0+457b65\nMicroShift version: 4.17.1",
            "crc_version",
            "2.47.0",
        ),
        (
            "operator-sdk olm install --version v0.27.0",
            "olm_version",
            "0.27.0",
        ),
    ] {
        let found = diagnose("It fails", body);
        assert_eq!(found["fields"][field], version, "{body}");
        assert_eq!(found["missing"], json!(["logs"]), "{body}");
    }
}

#[test]
fn the_version_is_asked_for_only_if_the_remedy_depends_on_it() {
    let no_network = "network plugin is not ready: cni config uninitialized";
    assert_eq!(
        diagnose("openshift-install fails", QUOTA_LINE)["missing"],
        json!([])
    );
    assert_eq!(
        diagnose("OKD fails", no_network)["missing"],
        json!(["version"])
    );
}

#[test]
fn texts_and_documentation_are_limited_to_the_reports_that_they_fit() {
    let mut desk = Desk::new();
    let rules = r#"
fields.os.values = { linux = {}, windows = {}, macos = {} }
[[signatures]]
id = "jam"
title = "It jams"
any = ["feeder jammed"]
advice = [{ os = "linux", text = "Run lpq." }, { os = "macos", text = "" }, "Open the tray."]
links = [{ url = "https://example.com/linux", os = "linux" }]
"#;
    desk.write("rules.toml", rules);
    desk.set("RULES", "rules.toml");
    let comment = |report: &str| desk.diagnose("a.md", report)["comment"].to_string();
    assert_has(&comment("On Linux: feeder jammed"), "Run lpq.");
    assert_has(&comment("On Linux: feeder jammed"), "example.com/linux");
    assert_lacks(&comment("On macOS: feeder jammed"), "What to try");
    assert_has(&comment("feeder jammed"), "Open the tray.");
    assert_lacks(&comment("feeder jammed"), "example.com/linux");

    desk.write(
        "rules.toml",
        rules.replace(r#"os = "macos""#, r#"os = "mac""#),
    );
    assert_has(
        &desk.run("rules check").failed(),
        "`mac` is not a value of `os`",
    );
}

#[tokio::test]
async fn evidence_is_asked_for_once_and_a_log_ends_the_request() {
    let scene = Scene::serving("").await;
    scene.open("crc start hangs", "It never gets there.").await;
    insta::assert_snapshot!(scene.last_post(1));
    assert!(scene.labels(1).contains(&"triage/needs-information".into()));
    scene
        .say(
            "alice",
            "CRC version: 2.47.0\n```\nERRO the tray is gone\n```",
        )
        .await;
    assert_eq!(scene.posts(1).len(), 1);
    assert_has(&scene.last_post(1), "Nothing more is needed");
    assert_eq!(scene.labels(1), ["platform/crc"]);
}
