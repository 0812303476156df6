//! Properties of the parsers, on seeded input.

use std::sync::LazyLock;

use firstlook::{
    commands::parse,
    model::Issue,
    model::marker,
    plan::preview::Preview,
    report::{archive, template::Templates},
    rules::{
        Rules,
        layers::{Layer, Stack},
        problem::RulesText,
    },
    tools::suggest::suggest,
};
use proptest::{prelude::*, test_runner::RngSeed};
use pulldown_cmark::{Event, Parser};

use crate::support::{QUOTA_LINE, gzip};

static PACK: LazyLock<Rules> = LazyLock::new(|| Rules::compile(&Stack::pack()).unwrap());

/// Text made of the pieces that the parsers care about.
fn mess() -> impl Strategy<Value = String> {
    let pieces = vec![
        "\n",
        "\r\n",
        "\r",
        " ",
        "`",
        "```",
        "~~~",
        "<!--",
        "-->",
        "# ",
        "**",
        "> ",
        "\\",
        "\\n",
        "\u{1b}[31m",
        "[0m",
        "(",
        ")",
        ":",
        "?",
        "|",
        "é",
        "日本",
        "\u{A0}",
        "\0",
        "Version",
        "Platform",
        "OKD ",
        "v4.2.8",
        " to ",
        "aws",
        " but ",
        "e.g. ",
        "password=",
        "hunter2é",
        "/close",
        "@mallory",
        "#12",
        "</details>",
        "[x](http://evil.example)",
        "ERROR ",
        "error: ",
        "Sep 14 10:00:00 ",
        QUOTA_LINE,
    ];
    let piece = prop_oneof![8 => proptest::sample::select(pieces).prop_map(String::from), 1 => any::<char>().prop_map(String::from), 1 => "[a-zé ]{0,400}"];
    proptest::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

fn comment_on(issue: &Issue, attachment: Option<firstlook::report::scan::Scan>) -> Option<String> {
    Preview::new(issue, attachment, &PACK, &Templates::default())
        .plan(&[])
        .comment
}

/// What GitHub would read as Markdown rather than show as code.
fn outside_code(comment: &str) -> String {
    let live = |event| match event {
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => Some(text.to_string()),
        Event::Start(pulldown_cmark::Tag::Link { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    };
    Parser::new(marker::visible_text(comment))
        .filter_map(live)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_panics(title in mess(), body in mess()) {
        let issue = Issue { title, body, ..Issue::default() };
        let mut templates = Templates::default();
        templates.add("a.md", &issue.title).unwrap();
        templates.add("a.yml", &issue.title).ok();
        let record = firstlook::history::IssueRecord::read(&issue, &PACK, &templates);
        prop_assert!(!record.issue.body.contains('\0'));
        prop_assert!(parse::lines(&issue.body).iter().all(|line| line.text.starts_with('/')));
        prop_assert!(suggest(&[issue.clone(), issue], &PACK, &templates).iter().all(|found| found.issues.len() == 2));
    }

    #[test]
    fn quoted_text_never_escapes(before in mess(), after in mess(), name in mess()) {
        let one_line = |text: &str| text.replace(['\n', '\r', '\0'], "").replace("<!--", "");
        let body = format!("{}{QUOTA_LINE}{}", one_line(&before), one_line(&after));
        let attached = archive::scan(&name, body.as_bytes(), &PACK);
        let pasted = Issue { title: "openshift 4.2 on AWS".into(), body, ..Issue::default() };
        let bare = Issue { body: String::new(), ..pasted.clone() };
        for comment in [comment_on(&pasted, None), comment_on(&bare, Some(attached))].into_iter().flatten() {
            let live = outside_code(&comment);
            prop_assert!(["@mallory", "#12", "evil.example", "é"].iter().all(|theirs| !live.contains(theirs)), "{comment}");
            prop_assert!(comment.lines().all(|line| !line.trim_start().starts_with('/')), "{comment}");
        }
    }

    #[test]
    fn wrapping_and_spacing_do_not_hide_a_message(width in 40_usize..100, space in "[ \t]{1,3}") {
        let spaced: Vec<char> = format!("ERROR the step that makes the network ended with {}", &QUOTA_LINE[21..]).replace(' ', &space).chars().collect();
        let body = spaced.chunks(width).map(String::from_iter).collect::<Vec<_>>().join("\n");
        let preview = Preview::new(&Issue { body, ..Issue::default() }, None, &PACK, &Templates::default());
        prop_assert_eq!(preview.diagnosis.findings.len(), 1);
    }

    #[test]
    fn no_damage_to_an_archive_panics(magic in 0..4_usize, noise in proptest::collection::vec(any::<u8>(), 0..600), at in 0..100_usize) {
        let mut bytes = [gzip(QUOTA_LINE.as_bytes()), b"PK\x03\x04".to_vec(), [&[0; 257][..], b"ustar"].concat(), vec![0xFF, 0xFE]][magic].clone();
        let at = (at + 4).min(bytes.len());
        bytes.splice(at..at, noise);
        prop_assert!(archive::scan("a", bytes.as_slice(), &PACK).gaps.len() <= 11);
    }

    #[test]
    fn no_pattern_panics(pattern in mess(), text in mess(), is_regex in any::<bool>()) {
        let pattern = toml::Value::from(pattern);
        let pattern = if is_regex { format!("{{ regex = {pattern} }}") } else { pattern.to_string() };
        let source = RulesText::new("r", format!("[[signatures]]\nid = 'a'\ntitle = 'T'\nany = [{pattern}]"));
        static COMMON: LazyLock<Stack> = LazyLock::new(|| Stack::operator(Layer::parse(RulesText::new("r", ""), |_| unreachable!()).unwrap()).unwrap());
        match Layer::parse(source, |_| unreachable!()).and_then(|layer| Rules::compile(&COMMON.overlaid(layer)?)) {
            Ok(rules) => prop_assert!(archive::scan("a", text.as_bytes(), &rules).logs.len() <= 1),
            Err(problems) => prop_assert!(problems.to_string().contains("bad pattern"), "{}", problems),
        }
    }
}
