//! The error lines of logs that no signature knows.

use serde_json::Value;

use crate::support::{Desk, Scene, assert_has, assert_lacks, gzip, tar};

const FAILED_BUILD: &str = "\
cc -Wall -Werror -c feeder.c
feeder.c:9:3: warning: unused variable 'error'
feeder.c:41:7: error: 'tray' undeclared (first use in this function)
make: *** [Makefile:4: feeder.o] Error 1
";

/// A running service's log, a line a second from this minute on, with the errors that such logs have.
fn noise(minutes: std::ops::Range<u32>) -> String {
    let mut log = String::new();
    for minute in minutes {
        for second in 0..60 {
            let time = format!(
                "0501 {:02}:{:02}:{second:02}.000000",
                minute / 60,
                minute % 60
            );
            log += &format!("E{time} 7 sync.go:12] failed to get pod {second}: not found\n");
        }
    }
    log
}

#[test]
fn the_decisive_line_leads_and_not_its_wrapper() {
    let desk = Desk::new();
    for (log, line) in [
        (FAILED_BUILD, 3),
        (
            "Traceback (most recent call last):\n  File \"a.py\", line 2, in f\n    raise ValueError(x)\nValueError: no tray\nError: Process completed with exit code 1.",
            4,
        ),
        (
            "starting\npanic: runtime error: index out of range [3]\n\ngoroutine 1 [running]:\nmain.fail()\n\t/a/error.go:9 +0x1d\nexit status 2",
            2,
        ),
        (
            "test error_cases ... ok\nthread 'feeds' panicked at src/a.rs:3:5:\ntest result: FAILED. 1 passed; 1 failed",
            2,
        ),
        (
            "java.lang.RuntimeException: wrapped\n\tat a.B.c(B.java:1)\nCaused by: java.io.IOException: disk is gone\n\tat a.B.d(B.java:2)",
            3,
        ),
        (
            "May 01 10:00:00 host feeder[7]: Error: cannot open tray\nMay 01 10:00:01 host systemd[1]: feeder.service: Main process exited, code=exited, status=1/FAILURE",
            1,
        ),
        (
            "10%\r50%\r\x1b[31mERROR: the tray is stuck\x1b[0m\r\ndone\r\n",
            1,
        ),
        (
            "level=error msg=\"cannot reach it, retrying\"\nlevel=fatal msg=\"the tray is gone\"",
            2,
        ),
    ] {
        let found = desk.diagnose("a.log", log);
        assert_eq!(found["errors"][0]["line"], line, "{log}");
        assert_has(found["comment"].as_str().unwrap(), &format!("line {line}<"));
    }
}

#[test]
fn a_title_and_a_sentence_are_searched_but_a_complaint_is_no_error() {
    let desk = Desk::new();
    let issue = r#"{"title": "Cannot open tray 3", "body": "It fails and I cannot see why.\nIt says `error: the tray is stuck`."}"#;
    let errors = desk.diagnose("a.json", issue)["errors"].clone();
    let sources: Vec<&Value> = errors
        .as_array()
        .unwrap()
        .iter()
        .map(|error| &error["source"])
        .collect();
    assert_eq!(sources, ["title", "body"]);
    assert_eq!(errors[1]["line"], 2);
}

#[test]
fn only_a_log_that_ends_in_a_failure_is_shown() {
    let desk = Desk::new();
    let crash = "panic: the tray is gone\n";
    let long_log = noise(0..200);
    for (name, log, is_shown) in [
        ("noise alone", long_log.clone(), false),
        ("a crash at the end", long_log.clone() + crash, true),
        (
            "an error before blank lines",
            "ERROR: the tray is stuck".to_owned() + &"\r\n".repeat(20),
            true,
        ),
        (
            "a crash long ago",
            noise(0..1) + crash + &noise(1..200),
            false,
        ),
        (
            "a crash before a success",
            format!("{crash}INFO Install complete!\n"),
            false,
        ),
    ] {
        assert_eq!(
            desk.diagnose("a.log", log)["comment"].is_string(),
            is_shown,
            "{name}"
        );
    }
    let buried = desk.diagnose("a.log", noise(0..1) + crash + &noise(1..400));
    assert_eq!(buried["errors"][0]["line"], 61);

    let earlier_run = noise(0..1) + crash;
    let bundle = gzip(&tar(&[
        ("previous.log", earlier_run.as_bytes()),
        ("current.log", long_log.as_bytes()),
    ]));
    assert!(desk.diagnose("a.tgz", bundle)["comment"].is_null());
}

#[test]
fn one_failure_among_thousands_of_logs_is_found() {
    let names: Vec<String> = (0..2000)
        .map(|number| format!("a/b/c/d/{number}.log"))
        .collect();
    let mut files: Vec<(&str, &[u8])> = Vec::new();
    for name in &names {
        files.push((name, b"failed to get pod: not found\n"));
    }
    files[700].1 = b"panic: the tray is gone\n";
    let found = Desk::new().diagnose("a.tar", tar(&files));
    assert_eq!(found["errors"][0]["source"], "a.tar/a/b/c/d/700.log");
}

#[test]
fn a_secret_in_an_error_line_is_masked() {
    let log = "password: Vm18PGJgq7!\nFATAL the server refused Vm18PGJgq7!\n";
    let found = Desk::new().diagnose("a.log", log).to_string();
    assert_has(&found, "refused [redacted]");
    assert_lacks(&found, "Vm18PGJgq7");
}

#[test]
fn an_error_is_not_mistaken_for_a_count_or_for_the_name_of_a_test() {
    let desk = Desk::new();
    for (line, is_error) in [
        ("job 42 failed: cannot open the tray", true),
        ("worker 3 error: connection refused", true),
        ("a.rs:2:5: 2:6 error: no module `tray`", true),
        ("Error: the tray's name should not be empty", true),
        ("Tests: 3 failed: 2 passed", false),
        ("2 errors:", false),
        ("should not fail on an invalid tray", false),
    ] {
        let found = desk.diagnose("a.log", format!("Start\n{line}\n"));
        assert_eq!(found["errors"][0]["text"] == line, is_error, "{line}");
    }
}

#[test]
fn a_terminals_codes_are_neither_quoted_nor_in_the_way() {
    let log = "Start\n\x1b[?1h\x1b=\x1b[31m\x1b(BError: \x1b(B\x1b[mthe tray is stuck\x1b>\n";
    let found = Desk::new().diagnose("a.log", log);
    assert_has(
        found["comment"].as_str().unwrap(),
        "> `Error: the tray is stuck`",
    );
}

#[test]
fn a_long_error_keeps_the_reason_at_its_end() {
    let steps = "cannot prepare the tray: ".repeat(40);
    let log = format!("FATAL {steps}the paper is wet\n");
    let found = Desk::new().diagnose("a.log", log);
    let text = found["errors"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("FATAL cannot prepare"), "{text}");
    assert!(text.ends_with("tray: the paper is wet"), "{text}");
    assert_eq!(text.matches(" … ").count(), 1, "{text}");
}

#[test]
fn a_rules_file_can_add_a_sign() {
    let mut desk = Desk::new();
    desk.write(
        "rules.toml",
        "[errors.german]\npoints = 8\nany = ['Fehler:']",
    );
    desk.set("RULES", "rules.toml");
    assert_eq!(
        desk.diagnose("a.log", "Start\nFehler: kein Papier\n")["errors"][0]["line"],
        2
    );
}

#[tokio::test]
async fn an_attached_error_is_shown_unless_it_was_pasted_or_called_wrong() {
    let scene = Scene::serving("").await;
    let link = scene
        .github
        .host("/user-attachments/files/1/build.log", FAILED_BUILD);
    scene.open("The build fails", &link).await;
    insta::assert_snapshot!(scene.last_post(1));
    scene.say("alice", "/firstlook wrong").await;
    assert_lacks(&scene.posts(1).concat(), "undeclared");

    let pasted = "> error: 'tray' undeclared (first use\n> in this function)";
    scene
        .open("No binary", &format!("feeder.c:41:7:\n{pasted}\n\n{link}"))
        .await;
    assert_lacks(&scene.posts(2).concat(), "attached log");
}
