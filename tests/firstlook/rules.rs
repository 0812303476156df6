//! The rule language, and `rules check`.

use firstlook::rules::{Purpose, Rules, layers::Stack};
use serde_json::json;

use crate::support::{Desk, assert_has, assert_lacks};

const RULES: &str = r#"
[fields.version]
names = ["widget"]

[fields.os]
values = { linux = {}, windows = {} }

[[signatures]]
id = "jam"
title = "The feeder jams"
any = ['feeder * jammed', { regex = 'jam code [0-9]{3}' }]
all = ['while printing']
unless = ['in the simulator']
except = ['self-test']
when = { os = "linux", version = ">=2, <4" }
supersedes = ["stop"]
fixed_in = "2.5"
links = [
  { url = "https://bugs.example.com/show_bug.cgi?id=7", version = "2.1" },
  { url = "https://example.com/windows", os = "windows" },
]

[[signatures]]
id = "stop"
role = "symptom"
title = "It stops"
any = ['printing stopped']
links = ["https://bugs.example.com/show_bug.cgi?id=8", "https://example.com/manual"]
"#;

fn desk() -> Desk {
    let mut desk = Desk::new();
    desk.write(
        "rules.toml",
        format!("\u{FEFF}{}", RULES.replace('\n', "\r\n")),
    );
    desk.set("RULES", "rules.toml");
    desk
}

fn pack() -> Rules {
    Rules::compile(&Stack::pack()).unwrap()
}

#[test]
fn advice_of_several_lines_is_the_same_from_a_file_saved_on_windows() {
    let rules = "[[signatures]]\nid = 'a'\ntitle = 'T'\nany = ['jammed']\nadvice = '''Open it.\nShut it.'''";
    let desk = desk();
    desk.write("rules.toml", rules.replace('\n', "\r\n"));
    let found = desk.diagnose("a.md", "The feeder jammed");
    assert_has(found["comment"].as_str().unwrap(), "Open it.\nShut it.");
}

#[test]
fn the_pack_passes_its_own_check_with_an_example_for_each_signature() {
    assert_has(
        &Desk::new().run("rules check").ok(),
        &format!("ok: {} signatures", pack().signatures.len()),
    );
    // From disk, every regex is compiled too.
    Desk::new()
        .run(concat!(
            "rules check ",
            env!("CARGO_MANIFEST_DIR"),
            "/rules.toml"
        ))
        .ok();
    let pack = pack();
    for probe in &pack.probes {
        let pattern = &probe.pattern;
        assert_eq!(pattern.verify(), Ok(()), "{}", pattern.source);
        assert!(
            !pattern.anchors.is_empty() || probe.purpose == Purpose::ErrorSign,
            "{} would be tried on every line",
            pattern.source
        );
    }
    assert!(
        pack.signatures
            .iter()
            .all(|signature| !signature.spec.examples.is_empty())
    );
}

#[test]
fn each_condition_can_hold_a_signature_back_and_explains_itself() {
    let desk = desk();
    for (report, reason) in [
        ("feeder 2 jammed", "the report lacks `while printing`"),
        (
            "jam code 404 while printing, in the simulator",
            "the report also has `in the simulator`",
        ),
        (
            "on Windows: feeder 2 jammed while printing",
            "it is for os linux, and the report's is windows",
        ),
        (
            "widget 4.0: feeder 2 jammed while printing",
            "it is for version >=2, <4, and the report's is 4.0",
        ),
        (
            "feeder 2 jammed while printing stopped",
            "jam supersedes it",
        ),
    ] {
        assert_has(
            desk.diagnose("a.md", report)["explain"]["misses"][0]["reason"]
                .as_str()
                .unwrap(),
            reason,
        );
    }
    for report in [
        "self-test: feeder 2 jammed while printing",
        "ERROR the feeder is fine, and has been all day\nERROR door jammed while printing",
    ] {
        assert_eq!(
            desk.diagnose("a.md", report)["signatures"],
            json!([]),
            "{report}"
        );
    }
}

#[test]
fn advice_and_links_follow_the_version() {
    let desk = desk();
    let comment = |report: &str| {
        desk.diagnose("a.md", report)["comment"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let old = comment("widget 2.1.3 on Linux: feeder 2 jammed while printing");
    let new = comment("widget 3.0: feeder 2 jammed while printing");
    assert_has(&old, "fixed in 2.5, so upgrade");
    assert_has(&old, "id=7)\n");
    assert_lacks(&old, "example.com/windows");
    assert_has(&new, "may be a regression");
    assert_has(&new, "id=7), seen before on 2.1");
    let symptom = comment("printing stopped");
    assert_has(&symptom, "example.com/manual");
    assert_lacks(&symptom, "show_bug");
}

#[test]
fn mistakes_are_told_with_file_line_and_hint() {
    let desk = Desk::new();
    let signature =
        |id: &str, rest: &str| format!("[[signatures]]\nid = '{id}'\ntitle = 'T'\n{rest}\n");
    let files = [
        signature("a", "anny = ['a line']"),
        signature(
            "a",
            "any = [{ regex = 'open (bracket' }, '*', { regex = '.*' }]",
        ) + &signature("a", "any = ['a line']"),
        signature(
            "b",
            "any = ['a line']\nwhen = { version = '4' }\nsupersedes = ['c']",
        ) + &signature("empty", ""),
        signature(
            "a",
            "any = ['a line', { regex = '\\w+ \\w+' }]\nexamples = ['lines']\ncounter_examples = ['not a line']",
        ),
        "include = ['absent.toml']".into(),
        "[sweep]\nenabled = 'yes'".into(),
    ];
    let check = |text: &String| {
        desk.write("r.toml", text);
        desk.run("rules check --rules r.toml").failed()
    };
    insta::assert_snapshot!(files.iter().map(check).collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_repositorys_file_is_laid_over_the_pack() {
    let desk = Desk::new();
    desk.write(
        ".github/firstlook.toml",
        "include = ['more.toml']\ndisable = ['csr-pending']",
    );
    desk.write(
        ".github/more.toml",
        "[[signatures]]\nid = 'mine'\ntitle = 'T'\nany = ['a line']\nwhen = { platform = 'aws' }",
    );
    assert_has(
        &desk.run("rules check .github/firstlook.toml").ok(),
        &format!("{} signatures", pack().signatures.len()),
    );
}

#[test]
fn a_link_to_another_projects_issue_leaves_no_mention_there() {
    let mut desk = Desk::new();
    let rules = "[[signatures]]\nid = 'a'\ntitle = 'T'\nany = ['it wobbles']\nlinks = ['https://github.com/a/b/pull/14']";
    desk.write("rules.toml", rules);
    desk.set("RULES", "rules.toml");
    let found = desk.diagnose("a.md", "ERROR it wobbles");
    assert_has(
        found["comment"].as_str().unwrap(),
        "- [a/b#14](https://redirect.github.com/a/b/pull/14)",
    );
}

#[test]
fn the_packs_examples_are_not_held_against_a_repositorys_settings() {
    let desk = Desk::new();
    desk.write(".github/firstlook.toml", "fields.product.default = 'crc'");
    assert_has(
        &desk.run("rules check").ok(),
        "0 examples (.github/firstlook.toml)",
    );
}
