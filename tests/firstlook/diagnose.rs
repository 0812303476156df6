//! `firstlook diagnose` on files: fields, signatures, secrets and the forms that input comes in.

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Desk, NO_WORKERS, QUOTA_LINE, Ran, assert_has};

fn diagnose_all<'a>(bodies: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
    let desk = Desk::new();
    desk.write_lines(
        "all.jsonl",
        bodies.into_iter().map(|body| json!({ "body": body })),
    );
    desk.run("diagnose all.jsonl --json").json()
}

#[test]
fn the_readme_shows_what_the_example_gives() {
    let desk = Desk::new();
    let comment = desk.diagnose("report.md", NO_WORKERS)["comment"]
        .as_str()
        .unwrap()
        .to_owned();
    let quoted: Vec<_> = comment
        .lines()
        .skip(1)
        .map(|line| format!("> {line}").trim_end().to_owned())
        .collect();
    assert_has(include_str!("../../README.md"), &quoted.join("\n"));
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

/// A report's text, with the platform and the version that it gives.
type FieldsCase = (&'static str, Option<&'static str>, Option<&'static str>);

fn assert_fields<const N: usize>(cases: [FieldsCase; N]) {
    let diagnoses = diagnose_all(cases.map(|(body, _, _)| body));
    for ((body, platform, version), found) in cases.into_iter().zip(diagnoses) {
        assert_eq!(
            json!([found["fields"]["platform"], found["fields"]["version"]]),
            json!([platform, version]),
            "{body}"
        );
    }
}

#[test]
fn fields_are_read_from_every_kind_of_form() {
    assert_fields([
        (
            "### Platform\n\n_No response_\n\n### Version\n\n4.14.2",
            None,
            Some("4.14.2"),
        ),
        (
            "| Platform | vSphere |\n| OKD version | 4.9 |",
            Some("vsphere"),
            Some("4.9"),
        ),
        (
            "- Platform (e.g. AWS): Azure\n- Version => v4.3.1",
            Some("azure"),
            Some("4.3.1"),
        ),
        (
            "1. Which version? 4.7.2\n2. Platform? e.g. aws",
            None,
            Some("4.7.2"),
        ),
        (
            "# Version\n```\n$ openshift-install version\n4.6.8\n# Platform:\nGCE",
            Some("gcp"),
            Some("4.6.8"),
        ),
        (
            "# Version\n**4.4.9**\n# Platform:\n**MS AZURE**",
            Some("azure"),
            Some("4.4.9"),
        ),
        (
            "<details><summary>Form</summary>\n\n**Platform**\nbare\u{A0}metal\n</details>",
            Some("baremetal"),
            None,
        ),
        (
            "# Platform\n<!-- aws or gcp -->\naws, libvirt, openstack or baremetal",
            None,
            None,
        ),
        (
            "# Platform\nopenstack\n# Logs\n```\nINFO Credentials loaded from default AWS environment variables\n```",
            Some("openstack"),
            None,
        ),
    ]);
}

#[test]
fn fields_are_told_apart_from_what_only_looks_like_them() {
    assert_fields([
        (
            "OKD works fine on AWS, but fails on Azure.",
            Some("azure"),
            None,
        ),
        (
            "It does not work on oVirt. OKD 4.5 worked, OKD 4.6 does not.",
            Some("ovirt"),
            Some("4.6"),
        ),
        (
            "Upgrading OpenShift from 4.9.1 to 4.10.3 stalls",
            None,
            Some("4.10.3"),
        ),
        (
            "OpenShift with\n## Version\nansible 2.9.4\npython version = 3.6.8\nkubernetes v1.11.0",
            None,
            None,
        ),
        (
            "**Podman version**\nVersion: 4.4.1\n\n**OKD version**\n4.12.0-0.okd-2023-04-16-041331",
            None,
            Some("4.12.0-0.okd-2023-04-16-041331"),
        ),
        (
            "```\n#openshift_release=v3.7\nopenshift_release=v3.9\n#openshift_cloudprovider_kind=aws\n```",
            None,
            Some("3.9"),
        ),
        (
            "[root@vsphere ~]# oc get nodes shows 10.4.2.8 and 4.5 GB free in openshift",
            None,
            None,
        ),
        ("Our app 4.2.1 crashes", None, None),
        (
            "| Platform | Version |\n|--|--|\n| Azure | ~~4.11.1~~ 4.11.2 |",
            Some("azure"),
            Some("4.11.2"),
        ),
        (
            "OpenShift 4.10 was OK, 4.11 fails. We log in with Azure AD.",
            None,
            Some("4.11"),
        ),
        (
            "The docs say this was fixed in OpenShift 4.8, but I see it on 4.10",
            None,
            Some("4.10"),
        ),
    ]);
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

#[test]
fn a_question_with_any_real_answer_is_not_asked_again() {
    let desk = desk_with(EDITOR_RULES);
    let systems = [
        "arch",
        "Pop!_OS 22.04",
        "- macOS 15",
        "windows 11, arch, fedora 44",
        "n/a",
        "Haiku",
    ];
    let versions = [
        "NVIM v0.12.4",
        "neovim-0.12.2 release",
        "latest master",
        "ea124068f246",
        "nightly",
        "HEAD",
    ];
    for (system, version) in systems.into_iter().zip(versions) {
        let found = desk.diagnose("a.md", editor_report("It crashes.", version, system));
        assert_eq!(found["missing"], json!([]), "{system}, {version}");
    }
    for unanswered in ["_No response_", "", "TODO", "<your output here>"] {
        let found = desk.diagnose("a.md", editor_report("It crashes.", unanswered, unanswered));
        assert_eq!(found["missing"], json!(["version", "os"]), "{unanswered}");
    }
    let reworded =
        "It crashes.\n### Neovim version (nvim -v)\n0.9.5\n### Operating system and version\nHaiku";
    assert_eq!(
        desk.diagnose("a.md", reworded)["labels"],
        json!(["version/0.9"])
    );
}

/// Rules as loose as a maintainer may have them: other programs' questions and names are among the version's.
const EDITOR_RULES: &str = r#"
[fields.version]
headings = ["Nvim version (nvim -v)", "Terminal name/version"]
label = "version/{major}.{minor}"
ask_for = "the version"
names = ["Nvim", "Vim"]

[fields.os]
headings = ["Operating system/version"]
label = "os/{value}"
ask_for = "the operating system"
values = { linux = { aliases = ["Fedora"] }, macos = {}, windows = {} }
"#;

fn desk_with(rules: &str) -> Desk {
    let mut desk = Desk::new();
    desk.write("rules.toml", rules);
    desk.set("RULES", "rules.toml");
    desk
}

fn editor_report(problem: &str, version: &str, system: &str) -> String {
    format!(
        "### Problem\n\n{problem}\n\n### Nvim version (nvim -v)\n\n{version}\n\n\
         ### Vim (not Nvim) behaves the same?\n\nno, vim 9.2\n\n\
         ### Operating system/version\n\n{system}\n\n### Terminal name/version\n\n3.7"
    )
}

#[test]
fn another_programs_version_is_not_an_answer_under_a_shared_heading() {
    let report = "OpenShift fails to install.\n### Version\nansible 2.6.19\n  config file = /etc/ansible.cfg";
    assert_eq!(
        diagnose_all([report])[0]["missing"],
        json!(["logs", "version"])
    );
}

#[test]
fn a_security_advisory_is_asked_for_nothing() {
    let desk = desk_with(EDITOR_RULES);
    for title in [
        "Security: modeline crashes the sandbox",
        "CVE-2027-1234: parser crashes on a crafted file",
    ] {
        let found = desk.diagnose(
            "a.json",
            json!({ "title": title, "body": "It crashes." }).to_string(),
        );
        assert_eq!(found["comment"], Value::Null, "{title}");
    }
}

#[test]
fn an_answer_that_lists_several_values_gets_a_label_for_each() {
    let desk = desk_with(EDITOR_RULES);
    for (answer, labels) in [
        ("Windows, macOS", json!(["os/windows", "os/macos"])),
        (
            "Linux, macOS, Windows",
            json!(["os/linux", "os/macos", "os/windows"]),
        ),
        (
            "windows 11, arch, fedora 44",
            json!(["os/windows", "os/linux"]),
        ),
        (
            "- [x] Linux\n- [ ] macOS\n- [X] Windows",
            json!(["os/linux", "os/windows"]),
        ),
        ("Fedora Linux and macOS", json!(["os/linux", "os/macos"])),
        ("Linux, works fine on macOS", json!(["os/linux"])),
        ("Linux, macOS or Windows", json!([])),
    ] {
        assert_eq!(
            desk.diagnose("a.md", editor_report("Odd.", "HEAD", answer))["labels"],
            labels,
            "{answer}"
        );
    }
}

#[test]
fn a_field_with_nothing_of_a_version_is_free_text() {
    let desk =
        desk_with("[fields.repro]\nheadings = ['Steps to reproduce']\nask_for = 'the steps'");
    for (section, missing) in [
        ("### Steps to reproduce\n\nOpen a file.", json!([])),
        (
            "### Steps to reproduce with minimal.lua\n\n```\n:edit\n```",
            json!([]),
        ),
        ("### Steps to reproduce\n\n1.\n2.", json!(["repro"])),
        ("### Steps to reproduce\n\n_No response_", json!(["repro"])),
    ] {
        assert_eq!(
            desk.diagnose("a.md", format!("It crashes.\n\n{section}"))["missing"],
            missing,
            "{section}"
        );
    }
}

#[test]
fn an_everyday_word_is_a_value_only_where_it_is_used_as_a_name() {
    let desk = desk_with(EDITOR_RULES);
    for (sentence, system) in [
        ("The buffer is open in multiple windows.", None),
        ("Windows are resized at random.", None),
        ("It flickers on windows.", Some("windows")),
        ("I have Windows, and it flickers.", Some("windows")),
        ("windows 11 flickers.", Some("windows")),
    ] {
        assert_eq!(
            desk.diagnose("a.md", sentence)["fields"]["os"],
            json!(system),
            "{sentence}"
        );
    }
}

#[test]
fn other_numbers_are_not_taken_for_the_version() {
    let desk = desk_with(EDITOR_RULES);
    for report in [
        editor_report("It is odd.", "ea124068f246", "Haiku"),
        "### Nvim version (nvim -v)\n\n10:31:44.657".into(),
        "    Example: `notes --repo nvim --branch release-0.3`".into(),
        "Run `notes --repo nvim --branch release-0.3`".into(),
    ] {
        assert_eq!(
            desk.diagnose("a.md", &report)["fields"]["version"],
            Value::Null,
            "{report}"
        );
    }
}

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
fn a_platform_is_read_from_its_traces_and_not_from_other_programs_names() {
    assert_fields([
        ("ip-10-0-3-7 kubelet[9]: it stops", Some("aws"), None),
        (
            "openshift_openstack_num_masters: 3",
            Some("openstack"),
            None,
        ),
        (
            "systemd[1]: ironic.service: Failed",
            Some("baremetal"),
            None,
        ),
        (
            "Our Azure template worked for a year, but now fails.",
            Some("azure"),
            None,
        ),
        (
            "Our AWS cluster works fine, but this one fails.",
            None,
            None,
        ),
        ("OLM cannot install spark-gcp.", None, None),
        ("The aws-ebs-csi-driver pod fails.", None, None),
        ("Our aws-based cluster fails.", Some("aws"), None),
        ("The okd-vsphere job fails.", Some("vsphere"), None),
    ]);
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
