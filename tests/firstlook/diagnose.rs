//! `firstlook diagnose` on files: signatures, and the forms that input comes in.

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Desk, NO_WORKERS, QUOTA_LINE, Ran, assert_has, diagnose_all};

#[test]
fn the_readme_shows_what_the_example_gives() {
    let desk = Desk::new();
    let example = include_str!("../../examples/bootstrap-stuck.md");
    let comment = desk.diagnose("report.md", example)["comment"]
        .as_str()
        .unwrap()
        .to_owned();
    let quoted: Vec<_> = comment
        .lines()
        .skip(1)
        .map(|line| format!("> {line}").trim_end().to_owned())
        .collect();
    assert_has(include_str!("../../README.md"), &quoted.join("\n"));
}

#[test]
fn an_explanation_shows_where_each_finding_came_from() {
    let desk = Desk::new();
    desk.write("report.md", NO_WORKERS);
    insta::assert_snapshot!(desk.run("diagnose report.md --explain").ok());
}

#[test]
fn the_labelled_reports_are_read_right() {
    let desk = Desk::new();
    let cases = include_str!("../fixtures/reports.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    desk.write_lines("all.jsonl", cases.clone());
    let mut wrong = Vec::new();
    for (case, found) in cases.zip(desk.run("diagnose all.jsonl --json").json()) {
        let allowed = |key: &str| {
            case["expect"][key]
                .as_array()
                .cloned()
                .unwrap_or_else(|| vec![case["expect"][key].clone()])
        };
        let release = |version: &Value| {
            version.as_str().map(|text| {
                firstlook::rules::version::numbers(text)
                    .into_iter()
                    .take(3)
                    .collect::<Vec<_>>()
            })
        };
        let is_shown = |signature: &Value| {
            allowed("signature").contains(&signature["id"])
                || allowed("also_ok").contains(&signature["id"])
        };
        let causes_are_shown = found["signatures"]
            .as_array()
            .unwrap()
            .iter()
            .all(|signature| signature["role"] == "symptom" || is_shown(signature));
        assert!(causes_are_shown, "a wrong cause in {}", case["id"]);
        let is_right = allowed("platform").contains(&found["fields"]["platform"])
            && allowed("version")
                .iter()
                .any(|version| release(version) == release(&found["fields"]["version"]))
            && allowed("signature").contains(&found["signatures"][0]["id"]);
        if !is_right {
            wrong.push(case["id"].clone());
        }
    }
    // It fails on two platforms at once, and firstlook names neither.
    assert_eq!(wrong, ["ocp3-20"]);
}

#[test]
fn a_message_is_found_however_it_was_mangled() {
    let cases = [
        (
            2,
            "Hi\n> ERROR  Cannot  exceed: VpcLimitExceeded:   The maximum number of VPCs has been reached.",
        ),
        (
            1,
            "\u{1b}[31mERROR\u{1b}[0m Vpc\u{1b}[1mLimit\u{1b}[0mExceeded: The maximum number of VPCs has been reached.",
        ),
        (
            1,
            "^[[31mERROR^[[0m **VpcLimitExceeded**: The maximum number of VPCs has been reached.",
        ),
        (
            1,
            r#"{"stderr": "level=error msg=\"VpcLimitExceeded:\\n\\tThe maximum number of VPCs has been reached.\""}"#,
        ),
        (
            3,
            "<pre>\r\n\r\nERROR Error creating the network for this cluster: VpcLimi\r\ntExceeded: The maximum number of VPCs has been reached.",
        ),
    ];
    for ((line, body), found) in cases.iter().zip(diagnose_all(cases.map(|case| case.1))) {
        let signature = &found["signatures"][0];
        assert_eq!(signature["id"], json!("aws-resource-limit"), "{body}");
        assert_eq!(signature["evidence"][0]["line"], json!(line), "{body}");
    }
}

#[test]
fn failures_that_passed_are_not_reported() {
    let retry = "FAILED - RETRYING: Wait for control plane pods to appear (59 retries left).\n";
    let passed = [
        format!("{retry}{retry}ok: [master]"),
        format!("{QUOTA_LINE}\nINFO Install complete!"),
        "fatal: [m]: FAILED! => {\"msg\": \"Console install failed.\"}\n...ignoring".into(),
        format!("<!-- For example: {QUOTA_LINE} -->"),
        "There is no \"x509: certificate has expired or is not yet valid\" here.\n\n$ grep -c VpcLimitExceeded a.log"
            .into(),
        "We fixed the VpcLimitExceeded error.\n\nUnlike #12 (`storage backend not configured`), mine has storage."
            .into(),
    ];
    let standing = [
        format!("<!-- never closed\n{QUOTA_LINE}\nI never see \"Install complete!\""),
        format!("{retry}ok: [master]\n{retry}"),
        format!("```\n{QUOTA_LINE}\n```\nLast week:\n```\nINFO Install complete!\n```"),
    ];
    let found = diagnose_all(passed.iter().chain(&standing).map(String::as_str));
    assert_eq!(
        found
            .iter()
            .map(|found| found["signatures"].as_array().unwrap().len())
            .collect::<Vec<_>>(),
        [0, 0, 0, 0, 0, 0, 1, 1, 1]
    );
}

#[test]
fn a_long_line_is_cut_around_its_match() {
    let line = format!(
        "openshift {} {QUOTA_LINE} {}",
        "before ".repeat(3000),
        "after ".repeat(3000)
    );
    let evidence = diagnose_all([line.as_str()])[0]["signatures"][0]["evidence"][0]["text"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_has(&evidence, "VpcLimitExceeded: The maximum");
    assert!(evidence.len() < 320);
}

/// Rules as loose as a maintainer may have them: other programs' questions and names are among the version's.
#[test]
fn kubernetes_alone_is_not_the_packs_subject() {
    let reports = [
        "The kubelet fails on AWS:\n```\nERROR x509: certificate has expired or is not yet valid\n```",
        "Pods are stuck after `kind create cluster`, and with minikube and kubeadm too.",
        "The test fails while waiting for Kubernetes API, after I push to origin-master.",
    ];
    for (report, found) in reports.iter().zip(diagnose_all(reports)) {
        assert_eq!(found["comment"], Value::Null, "{report}");
        assert_eq!(found["labels"], json!([]), "{report}");
    }
}

#[test]
fn a_file_gives_the_same_however_it_was_saved() {
    let desk = Desk::new();
    let utf16 = |text: &str| {
        [0xFF, 0xFE]
            .into_iter()
            .chain(text.encode_utf16().flat_map(u16::to_le_bytes))
            .collect::<Vec<u8>>()
    };
    let clean = desk.diagnose("a.md", NO_WORKERS);
    let windows = NO_WORKERS.replace('\n', "\r\n");
    let issue = json!({ "body": NO_WORKERS, "id": "I_kwDO", "comments": [], "user": null, "labels": ["kind/bug"] });
    for (name, contents) in [
        ("a.txt", format!("\u{FEFF}{windows}").into_bytes()),
        ("a.md", NO_WORKERS.replace('\n', "\r").into_bytes()),
        ("A.MD", utf16(&windows)),
        ("a.json", format!("\u{FEFF}{issue:#}").into_bytes()),
        ("a.JSONL", utf16(&format!("\r\n{issue}\r\n\r\n"))),
        ("list", format!("[{issue}]").into_bytes()),
    ] {
        assert_eq!(desk.diagnose(name, contents), clean, "{name}");
    }
    let mut child = desk
        .command("diagnose - --json --explain")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(NO_WORKERS.as_bytes())
        .unwrap();
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).json(), [clean]);
}

#[test]
fn bad_input_is_named_and_costs_only_itself() {
    let desk = Desk::new();
    desk.write("good.md", NO_WORKERS);
    desk.write("a.jsonl", "{\"title\": \"a\"}\n\n{\"title\": \n");
    desk.write("b.jsonl", "{\"title\": \"a\"}\n{\"level\": \"info\"}\n");
    desk.write("c.json", "{\"title\": 7}");
    let ran = desk.run("diagnose absent.md a.jsonl b.jsonl c.json good.md --json");
    assert!(!ran.is_ok);
    assert_eq!(ran.out.lines().count(), 1);
    insta::assert_snapshot!(ran.err);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let desk = Desk::new();
    desk.write_lines("all.jsonl", (0..300).map(|_| json!({ "body": NO_WORKERS })));
    let mut child = desk
        .command("diagnose all.jsonl --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(ran.is_ok);
    assert_eq!(ran.err.as_str(), "");
}

#[test]
fn a_request_that_is_later_shown_as_approved_is_not_pending() {
    let row = |name: &str, state: &str| {
        format!("```\ncsr-{name}  3m  system:node:w1.example.com  {state}\n```\n")
    };
    for (report, fires) in [
        (
            row("aaaaa", "Pending") + &row("aaaaa", "Approved,Issued"),
            false,
        ),
        (
            row("aaaaa", "Pending")
                + "certificatesigningrequest.certificates.k8s.io/csr-aaaaa approved",
            false,
        ),
        (
            row("aaaaa", "Pending") + &row("bbbbb", "Approved,Issued"),
            true,
        ),
        (
            row("aaaaa", "Pending") + &row("bbbbb", "Pending") + &row("bbbbb", "Approved"),
            true,
        ),
    ] {
        let found = &diagnose_all([report.as_str()])[0];
        assert_eq!(
            found["signatures"][0]["id"] == "csr-pending",
            fires,
            "{report}"
        );
    }
}

#[test]
fn a_later_line_that_repeats_the_end_of_a_pattern_is_not_quoted_with_it() {
    let desk = Desk::new();
    desk.write("rules.toml", "[[signatures]]\nid = 'a'\ntitle = 'A'\nany = ['cannot log in*the certificate has expired']");
    desk.write("a.log", "cannot log in: the certificate has expired\nthe pull failed too: the certificate has expired\n");
    let said = desk.run("diagnose a.log --rules rules.toml").ok();
    assert_has(&said, "> `cannot log in: the certificate has expired`");
}
