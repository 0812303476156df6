//! The fields of a report, and the questions about those that it lacks.

use serde_json::{Value, json};

use crate::support::{Desk, diagnose_all};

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
