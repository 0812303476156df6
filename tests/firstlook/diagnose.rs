//! `firstlook diagnose` on files: fields, signatures, secrets and the forms that input comes in.

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Desk, NO_WORKERS, QUOTA_LINE, Ran, assert_has, assert_lacks};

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
        wrong.extend((!is_right).then(|| case["id"].clone()));
    }
    // It fails on two platforms at once, and firstlook names neither.
    assert_eq!(wrong, ["ocp3-20"]);
}

#[test]
fn fields_are_read_from_every_kind_of_mess() {
    let cases = [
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
    ];
    for ((body, platform, version), found) in
        cases.iter().zip(diagnose_all(cases.map(|case| case.0)))
    {
        assert_eq!(
            found["fields"],
            json!({ "platform": platform, "version": version }),
            "{body}"
        );
    }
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
        assert_eq!(
            (&signature["id"], &signature["evidence"][0]["line"]),
            (&json!("aws-resource-limit"), &json!(line)),
            "{body}"
        );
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
fn secrets_are_spotted_and_stand_ins_are_not() {
    let random = "q7Rk2Lw9Zp4Tn8Vb3Xc6Jm1Hd5Fs0Ga";
    let key = |body: &str| {
        format!(
            "-----BEGIN RSA {0}-----\n{body}\n-----END RSA {0}-----",
            "PRIVATE KEY"
        )
    };
    let cases = [
        (format!(r#"pullSecret: '{{\"auths\":{{\"quay.io\":{{\"auth\":\"{random}==\"}}}}}}'"#), Some("pull-secret")),
        (key(&random.repeat(2)), Some("private-key")),
        (format!("export TOKEN={}_{random}abcde", "ghp"), Some("github-token")),
        (format!("aws_secret_access_key = {random}/12345678"), Some("cloud-key")),
        (format!("oc login --token={random}"), Some("access-token")),
        (format!("oreg_auth_password={random}"), Some("password")),
        (format!("users={{'admin': 'XXXX'}} #encrypted password of: {random}?"), Some("password")),
        (format!("docker login -u bob -p {random} r.example"), Some("password")),
        (format!("curl -s -u admin:{random}"), Some("password")),
        (format!("**Password:** pass-{random}"), Some("password")),
        (format!("postgres://bob:{random}@db/app"), Some("password")),
        (format!("https://s3.example/a?X-Amz-Signature={random}"), None),
        ("My password is correct! The password is base64-encoded\npassword: incorrect".into(), None),
        (key("<snip>"), None),
        (r#"pullSecret: '{"auths":{"fake":{"auth":"aWQ6cGFzcwo="}}}'"#.into(), None),
        (
            "password: ********\nansible_ssh_pass='{{ vault_pass }}'\npassword=<redacted>\nThe password is wrong"
                .into(),
            None,
        ),
        (format!("sshKey: ssh-rsa AAAAB3NzaC1yc2E{random}{random} core@host"), None),
    ];
    let bodies = cases
        .each_ref()
        .map(|(text, _)| format!("openshift {QUOTA_LINE} {text}"));
    for ((text, kind), found) in cases
        .iter()
        .zip(diagnose_all(bodies.iter().map(String::as_str)))
    {
        assert_eq!(found["secrets"], json!(Vec::from_iter(*kind)), "{text}");
        assert_lacks(&found.to_string(), random);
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
    let (clean, windows) = (
        desk.diagnose("a.md", NO_WORKERS),
        NO_WORKERS.replace('\n', "\r\n"),
    );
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
    assert_eq!((ran.is_ok, ran.out.lines().count()), (false, 1));
    insta::assert_snapshot!(ran.err);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let desk = Desk::new();
    desk.write_lines("all.jsonl", (0..300).map(|_| json!({ "body": NO_WORKERS })));
    let mut child = desk
        .command("diagnose all.jsonl")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!((ran.is_ok, ran.err.as_str()), (true, ""));
}
