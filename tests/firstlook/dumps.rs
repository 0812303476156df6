//! The broken objects of a cluster's dump.

use serde_json::{Value, json};

use crate::support::{Desk, assert_has, assert_lacks, gzip, tar};

const LONG_AGO: &str = "2024-05-01T07:00:00Z";
const JUST_NOW: &str = "2024-05-01T09:58:00Z";
const NOW: &str = "2024-05-01T10:00:00Z";

/// An object whose one condition is written like `Ready=False`.
fn object(kind: &str, name: &str, condition: &str, since: &str, message: &str) -> Value {
    let (condition, status) = condition.split_once('=').unwrap();
    let conditions = json!([{ "type": condition, "status": status, "lastTransitionTime": since, "message": message }]);
    json!({ "kind": kind, "metadata": { "name": name }, "status": { "conditions": conditions } })
}

fn pod(name: &str, state: &Value, since: &str) -> Value {
    let mut pod = object("Pod", name, "Ready=False", since, "");
    pod["metadata"]["namespace"] = "shop".into();
    pod["status"]["containerStatuses"] = json!([{ "state": state }]);
    pod
}

/// The objects as one list, in a dump that was taken at `NOW`.
fn dump(objects: &[Value]) -> Value {
    let clock = object("Node", "clock", "Ready=True", NOW, "").to_string();
    let list = json!({ "kind": "List", "items": objects }).to_string();
    let files = [
        ("a/resources/clock.json", clock.as_bytes()),
        ("a/resources/all.json", list.as_bytes()),
    ];
    Desk::new().diagnose("dump.tgz", gzip(&tar(&files)))
}

fn names(found: &Value) -> Vec<&str> {
    let objects = found["unhealthy"].as_array().unwrap();
    objects
        .iter()
        .map(|object| object["name"].as_str().unwrap())
        .collect()
}

#[test]
fn what_others_follow_from_comes_first() {
    let found = dump(&[
        pod(
            "cart",
            &json!({ "waiting": { "reason": "CrashLoopBackOff" } }),
            LONG_AGO,
        ),
        object(
            "ClusterOperator",
            "console",
            "Available=False",
            LONG_AGO,
            "a | b `c` @maint\n/close",
        ),
        object(
            "ClusterOperator",
            "ingress",
            "Degraded=True",
            "2024-05-01T09:00:00Z",
            "no router",
        ),
        object(
            "Node",
            "worker-1",
            "Ready=Unknown",
            LONG_AGO,
            "password: Vm18PGJgq7!",
        ),
        json!({ "kind": "Machine", "metadata": { "name": "w-1" }, "status": { "phase": "Failed", "errorMessage": "no quota" } }),
    ]);
    assert_eq!(
        names(&found),
        ["w-1", "worker-1", "ingress", "console", "cart"]
    );
    assert_eq!(
        found["unhealthy"][0]["problem"],
        "in a failed state: no quota"
    );
    assert_lacks(&found.to_string(), "Vm18PGJgq7");
    insta::assert_snapshot!(
        found["comment"]
            .as_str()
            .unwrap()
            .split_once('\n')
            .unwrap()
            .1
    );
}

#[test]
fn what_a_working_cluster_has_is_not_worth_a_word() {
    let found = dump(&[
        object(
            "Node",
            "rebooting",
            "Ready=Unknown",
            JUST_NOW,
            "Kubelet stopped posting node status.",
        ),
        object(
            "ClusterOperator",
            "etcd",
            "Degraded=True",
            JUST_NOW,
            "StaticPodsDegraded: pod/etcd is waiting",
        ),
        object("ClusterOperator", "dns", "Progressing=True", LONG_AGO, ""),
        object(
            "ClusterOperator",
            "network",
            "Upgradeable=False",
            LONG_AGO,
            "",
        ),
        object("Tuned", "profile", "Degraded=True", LONG_AGO, ""),
        pod(
            "installer-3",
            &json!({ "terminated": { "reason": "Error", "exitCode": 1 } }),
            LONG_AGO,
        ),
        pod(
            "new",
            &json!({ "waiting": { "reason": "ContainerCreating" } }),
            JUST_NOW,
        ),
    ]);
    assert_eq!(found["unhealthy"], json!([]));
    assert_eq!(found["comment"], Value::Null);
}

#[test]
fn a_stuck_pod_gets_its_message_from_its_event() {
    let event = |pod: &str| {
        json!({
            "kind": "Event", "metadata": { "namespace": "shop" }, "reason": "FailedMount",
            "involvedObject": { "name": pod }, "message": "secret \"tls\" not found",
        })
    };
    let stuck = pod(
        "cart",
        &json!({ "waiting": { "reason": "ContainerCreating" } }),
        LONG_AGO,
    );
    let found = dump(&[event("since-started"), stuck, event("cart")]);
    assert_eq!(names(&found), ["cart"]);
    assert_has(
        found["unhealthy"][0]["problem"].as_str().unwrap(),
        "\"tls\" not found",
    );
}

#[test]
fn a_single_yaml_file_is_read_however_it_was_saved_and_logs_tell_its_age() {
    let node = format!(
        "apiVersion: v1\nkind: Node\nmetadata:\n  name: w1\nstatus:\n  conditions:\n  - type: Ready\n    status: False\n    lastTransitionTime: {LONG_AGO}\n"
    );
    let desk = Desk::new();
    for text in [
        node.clone(),
        format!("\u{FEFF}\r\n{}", node.replace('\n', "\r\n")),
    ] {
        let log = format!("{NOW} the end\n");
        let found = desk.diagnose(
            "a.tar",
            tar(&[("node.txt", text.as_bytes()), ("a.log", log.as_bytes())]),
        );
        assert_eq!(found["unhealthy"][0]["minutes"], 180);
    }
}

#[test]
fn a_bootstrap_service_has_failed_unless_its_last_record_is_a_success() {
    let failure =
        json!({ "phase": "service end", "result": "failure", "errorMessage": "no such image" });
    let success = json!({ "phase": "service end", "result": "success" });
    let restart = json!({ "phase": "service start" });
    for (records, expected) in [
        (json!([failure, restart]), vec!["release-image"]),
        (json!([failure, restart, success]), vec![]),
        (json!([restart]), vec![]),
    ] {
        let text = records.to_string();
        let bundle = tar(&[("b/bootstrap/services/release-image.json", text.as_bytes())]);
        assert_eq!(
            names(&Desk::new().diagnose("b.tar", bundle)),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_rules_file_can_add_a_check_and_is_told_of_its_mistakes() {
    let mut desk = Desk::new();
    let rules =
        "[unhealthy.jam]\nkind = 'Printer'\nhas = { 'status.tray' = 'Jam*' }\nproblem = 'jammed'\n";
    desk.write("rules.toml", rules);
    desk.set("RULES", "rules.toml");
    let printer = "kind: Printer\nmetadata: {name: p1}\nstatus: {tray: Jammed}\n";
    assert_eq!(names(&desk.diagnose("printer.yaml", printer)), ["p1"]);
    for (old, new, complaint) in [
        ("status.tray", "status[", "is not a valid path"),
        ("kind = 'Printer'", "", "has no `kind`"),
        (
            "problem = 'jammed'",
            "explains = 'jams'",
            "no check has the id `jams`",
        ),
    ] {
        desk.write("rules.toml", rules.replace(old, new));
        assert_has(&desk.run("rules check").failed(), complaint);
    }
}

#[test]
fn a_lone_object_is_broken_in_an_archive_too() {
    let node = object("Node", "w1", "Ready=False", NOW, "It stopped").to_string();
    let desk = Desk::new();
    assert_eq!(names(&desk.diagnose("node.json", &node)), ["w1"]);
    let packed = tar(&[("out/node.json", node.as_bytes())]);
    assert_eq!(names(&desk.diagnose("node.tar", packed)), ["w1"]);
}

#[test]
fn a_value_counts_however_yaml_spells_it() {
    for status in [
        "\"False\"",
        "'False'",
        "False",
        "False # since the reboot",
        "False  \r",
    ] {
        let node = format!(
            "kind: Node\nmetadata: {{name: w1}}\nstatus:\n  conditions:\n  - type: Ready\n    status: {status}\n"
        );
        assert_eq!(
            names(&Desk::new().diagnose("node.yaml", node)),
            ["w1"],
            "{status}"
        );
    }
}

#[test]
fn a_check_may_look_for_an_empty_value() {
    let desk = Desk::new();
    desk.write(
        "rules.toml",
        "[unhealthy.blank]\nkind = 'Pod'\nhas = { 'status.phase' = '' }\nproblem = 'blank'",
    );
    desk.write(
        "pod.yaml",
        "apiVersion: vé\nkind: Pod\nmetadata: {name: cart}\nstatus: {phase: ''}\n",
    );
    let found = desk
        .run("diagnose pod.yaml --rules rules.toml --json")
        .json();
    assert_eq!(names(&found[0]), ["cart"]);
}
