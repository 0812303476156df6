//! Proposes signatures: error lines that recur in issues which no signature explains.
//!
//! A line is worth a signature when the issues that share it are alike in other ways too. One that is
//! merely common, such as a tool's closing line, turns up in issues that have nothing else in common.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use regex::regex;

use crate::{
    diagnosis::is_error_line,
    duplicates::terms::{Kind, Terms},
    history::Record,
    report::{Report, secrets, template::Templates},
    rules::{
        Rules,
        pattern::{Pattern, PatternSpec},
    },
    text::{self, page::squeeze, words::key},
    thread::Issue,
};

const MOST_SUGGESTIONS: usize = 30;
const SHORTLIST: usize = 200;
const LINES_PER_ISSUE: usize = 30;
const LONGEST_LINE: usize = 500;
const SHORTEST_PATTERN: usize = 25;
const PATTERN_CHARS: usize = 130;
/// Words, other than the likes of "error", that a pattern must have.
const FEWEST_WORDS: usize = 2;
/// How many of a line's issues are compared with each other.
const COMPARED: usize = 16;
/// The least mean likeness of the issues that share a line.
const LEAST_COHESION: f32 = 0.13;
/// Issues that are less alike than this must also be close in time: the middle half of them within so many days.
const STRONG_COHESION: f32 = 0.35;
const WIDEST_SPREAD_DAYS: f32 = 60.0;
const CRASH_WEIGHT: f32 = 3.0;

#[derive(Serialize)]
pub struct Suggestion {
    pub id: String,
    pub title: String,
    pub any: Vec<String>,
    pub examples: Vec<String>,
    /// The unexplained issues that it would have matched.
    pub issues: Vec<i64>,
}

impl Suggestion {
    pub fn to_toml(&self) -> String {
        let quoted = |text: &String| toml::Value::from(text.as_str()).to_string();
        let shown = self
            .issues
            .iter()
            .take(12)
            .map(|number| format!("#{number}"))
            .join(" ");
        format!(
            "# {}: {shown}{}\n[[signatures]]\nid = {}\ntitle = {}\nany = [{}]\nexamples = [\n{}]\n",
            text::count(self.issues.len(), "issue"),
            if self.issues.len() > 12 { " …" } else { "" },
            quoted(&self.id),
            quoted(&self.title),
            self.any.iter().map(quoted).join(", "),
            self.examples
                .iter()
                .map(|example| format!("  {},\n", quoted(example)))
                .join(""),
        )
    }
}

struct Unexplained {
    number: i64,
    day: i64,
    closed_at_once: bool,
    author: String,
    /// Each error line's pattern, and the line.
    lines: Vec<(String, String)>,
    words: Vec<u32>,
}

/// The message of an error line, with `*` for what varies from one run to the next.
fn pattern_of(line: &str) -> Option<String> {
    // A level, a time and the logger's name come before the message. A stack frame has none.
    let tagged = regex!(r"(?-u)\[(?:ERROR|FATAL)\][ :]*|\b(?:ERROR|FATAL) +").find(line);
    let line = tagged.map_or(line, |tag| &line[tag.end()..]);
    if regex!(r"(?-u)(?:^|: +)at [\w$<>]+\.[\w$.<>]+|^(?:\w+: +)?[\w$]+(?:\.[\w$]+){3,}(?:\(|:\d|$)|^Traceback|Traceback \(most").is_match(line) {
        return None;
    }
    let message = regex!(
        r"(?i-u)\b(?:msg=|error|fatal|panic|fail|assertion|\w*exception|unable|cannot|could not)"
    )
    .find(line);
    let start = if tagged.is_some() {
        0
    } else {
        message?.start()
    };
    let message = line[start..].trim_start_matches("msg=");
    let is_assertion = regex!(r"(?i-u)assert").is_match(message);
    let message = if is_assertion {
        message.into()
    } else {
        regex!(r#"`[^`]*`|"[^" ]*"|(?-u:\B)'[^' ]*'"#).replace_all(message, "*")
    };
    let varying = regex!(
        r#"\{.*|\*|[^ '"`(\[=]*(?:/|\\[A-Za-z])[^ '"`,)\]]*|[A-Za-z0-9_.:-]*[0-9][A-Za-z0-9_.:-]*"#
    );
    let masked = varying.replace_all(&message, "*");
    let masked = regex!(r#"['"`(\[]*\*(?:[^A-Za-z]*\*)*['"`)\]]*"#).replace_all(&masked, "*");
    let cut: String = masked.chars().take(PATTERN_CHARS).collect();
    let cut = if cut.len() < masked.len() {
        cut.rsplit_once(' ')
            .map_or(cut.as_str(), |(whole_words, _)| whole_words)
    } else {
        &cut
    };
    let pattern = cut.trim_matches(|c: char| !c.is_alphanumeric() && c != ')');
    let is_filler = |word: &&str| {
        word.len() < 3 || regex!("^(?:errors?|fatal|fail(?:ed|ure|s)?|exit(?:ed)?|status|code|with|the|non|zero|command|process|returned|due|previous|aborting|such|file|directory|not|found|internal|unexpected|assertion|panicked)$").is_match(word)
    };
    (pattern.len() >= SHORTEST_PATTERN
        && key(pattern)
            .split(' ')
            .filter(|word| !is_filler(word))
            .unique()
            .count()
            >= FEWEST_WORDS)
        .then(|| pattern.into())
}

fn read(issue: &Issue, rules: &Rules, templates: &Templates) -> Option<Unexplained> {
    let report = Report::of(issue, rules, templates);
    let lines = report
        .posts
        .iter()
        .skip(1)
        .flat_map(|post| &post.lines)
        .filter(|line| is_error_line(&line.text));
    let lines = lines
        .filter(|line| line.voice != crate::report::post::Voice::Hidden)
        .map(|line| {
            let line = secrets::without_blobs(&line.text)
                .split_whitespace()
                .join(" ");
            line.chars()
                .filter(|c| !c.is_control())
                .take(LONGEST_LINE)
                .collect::<String>()
        });
    let lines = lines
        .filter_map(|line| Some((pattern_of(&line)?, line)))
        .unique_by(|(pattern, _)| pattern.clone())
        .take(LINES_PER_ISSUE)
        .collect_vec();
    if lines.is_empty()
        || crate::diagnosis::Diagnosis::of(&report, rules, &[])
            .cause()
            .is_some()
    {
        return None;
    }
    let is_explained = |line: &str| {
        rules
            .signatures
            .iter()
            .flat_map(|signature| &signature.any)
            .any(|probe| {
                report
                    .scans()
                    .flat_map(|scan| &scan.logs)
                    .any(|log| log.hits.contains_key(probe))
                    && rules.probes[*probe].pattern.is_in(line.as_bytes())
            })
    };
    let has_hits = report
        .scans()
        .flat_map(|scan| &scan.logs)
        .any(|log| !log.hits.is_empty());
    let lines = lines
        .into_iter()
        .filter(|(_, line)| !has_hits || !is_explained(line))
        .collect();
    let words = Terms::of(&report, rules)
        .0
        .into_iter()
        .filter(|(_, usage)| usage.kind() == Kind::Word)
        .map(|(hash, _)| hash)
        .collect();
    Some(Unexplained {
        number: issue.number,
        closed_at_once: issue
            .closed_at
            .is_some_and(|closed| closed.duration_since(issue.created_at).as_hours() < 48),
        day: issue.created_at.as_second() / 86_400,
        author: issue.user.login.clone(),
        lines,
        words,
    })
}

struct Corpus {
    issues: Vec<Unexplained>,
    /// The squared rarity of each word.
    weights: HashMap<u32, f32>,
    /// For each issue, its error lines squeezed together.
    squeezed: Vec<Vec<u8>>,
}

impl Corpus {
    fn new(issues: Vec<Unexplained>) -> Self {
        let total = issues.len() as f32 + 20.0;
        let weights = issues
            .iter()
            .flat_map(|issue| issue.words.iter().copied())
            .counts();
        let weights = weights
            .into_iter()
            .map(|(word, count)| (word, (total / count as f32).ln().powi(2)))
            .collect();
        let squeezed = issues
            .iter()
            .map(|issue| {
                squeeze(
                    issue
                        .lines
                        .iter()
                        .map(|(_, line)| line)
                        .join("\n")
                        .as_bytes(),
                )
            })
            .collect();
        Self {
            issues,
            weights,
            squeezed,
        }
    }

    /// The mean cosine between the issues' words.
    fn cohesion(&self, members: &[usize]) -> f32 {
        let sample = members
            .iter()
            .step_by(members.len().div_ceil(COMPARED).max(1))
            .map(|&member| &self.issues[member].words)
            .collect_vec();
        let shared = |a: &[u32], b: &[u32]| {
            a.iter()
                .filter(|word| b.binary_search(word).is_ok())
                .map(|word| self.weights[word])
                .sum::<f32>()
        };
        let norms = sample
            .iter()
            .map(|words| shared(words, words).sqrt().max(f32::MIN_POSITIVE))
            .collect_vec();
        let cosines = (0..sample.len())
            .array_combinations()
            .map(|[a, b]| shared(sample[a], sample[b]) / norms[a] / norms[b])
            .collect_vec();
        cosines.iter().sum::<f32>() / cosines.len().max(1) as f32
    }

    /// How much a signature for these issues is worth; `None` if they are too few or too unlike.
    fn worth(&self, pattern: &str, members: &[usize]) -> Option<f32> {
        let anonymous = members
            .iter()
            .filter(|&&member| self.issues[member].author.is_empty())
            .count();
        let authors = members
            .iter()
            .map(|&member| &self.issues[member].author)
            .filter(|author| !author.is_empty())
            .unique()
            .count()
            + anonymous;
        let cohesion = self.cohesion(members);
        // One failure's reports come together, between its arrival and its fix.
        let days = members
            .iter()
            .map(|&member| self.issues[member].day)
            .sorted()
            .collect_vec();
        let spread = (days.get(days.len() * 3 / 4)? - days[days.len() / 4]) as f32;
        // A crash names a place in the program, while an ordinary error may be anyone's own mistake.
        let is_crash = regex!(r"(?i-u)assert|panic|internal|exception\b|fatal|crash|segmentation")
            .is_match(pattern);
        let weight = if is_crash { CRASH_WEIGHT } else { 1.0 };
        let spread = spread / (WIDEST_SPREAD_DAYS * weight);
        let is_one_failure =
            cohesion >= STRONG_COHESION || (cohesion >= LEAST_COHESION && spread <= 1.0);
        // An issue that is closed at once was recognised, and a signature would have saved that work.
        let recognised = members
            .iter()
            .filter(|&&member| self.issues[member].closed_at_once)
            .count() as f32
            / (members.len() + 1) as f32;
        let worth = weight
            * (0.25 + recognised)
            * (authors as f32 + 0.5).ln().powi(2)
            * cohesion.min(STRONG_COHESION)
            / (1.0 + spread).sqrt();
        (members.len() >= 2 && is_one_failure).then_some(worth)
    }

    /// The issues that a pattern matches, each with its line.
    fn matches(&self, pattern: &str) -> Vec<(usize, &str)> {
        let Ok(pattern) = Pattern::new(&PatternSpec::Plain(pattern.into())) else {
            return Vec::new();
        };
        let anchor = memchr::memmem::Finder::new(&pattern.anchors[0]);
        let near = self
            .squeezed
            .iter()
            .positions(|text| anchor.find(text).is_some());
        let line_of = |member: usize| {
            self.issues[member]
                .lines
                .iter()
                .find(|(_, line)| pattern.is_in(line.as_bytes()))
        };
        near.filter_map(|member| Some((member, line_of(member)?.1.as_str())))
            .collect()
    }
}

pub fn suggest(issues: &[Issue], rules: &Rules, templates: &Templates) -> Vec<Suggestion> {
    let corpus = Corpus::new(
        issues
            .par_iter()
            .filter_map(|issue| read(issue, rules, templates))
            .collect(),
    );
    let lines = corpus
        .issues
        .iter()
        .enumerate()
        .flat_map(|(member, issue)| {
            issue
                .lines
                .iter()
                .map(move |(pattern, _)| (pattern.as_str(), member))
        });
    let recurring = lines
        .into_group_map()
        .into_iter()
        .filter(|(_, members)| members.len() > 1)
        .collect_vec();
    let by_worth = |a: &(f32, &str), b: &(f32, &str)| {
        b.0.total_cmp(&a.0)
            .then(b.1.len().cmp(&a.1.len()))
            .then(a.1.cmp(b.1))
    };
    let shortlist: Vec<_> = recurring
        .par_iter()
        .filter_map(|(pattern, members)| Some((corpus.worth(pattern, members)?, *pattern)))
        .collect();
    // A pattern also matches lines that were masked differently, so it is judged again on all that it matches.
    let judged = |&(_, pattern): &(f32, &str)| {
        let matches = corpus.matches(pattern);
        Some((
            corpus.worth(
                pattern,
                &matches.iter().map(|(member, _)| *member).collect_vec(),
            )?,
            pattern.to_owned(),
            matches,
        ))
    };
    let shortlist = shortlist
        .into_iter()
        .sorted_by(by_worth)
        .take(SHORTLIST)
        .collect_vec();
    let judged: Vec<_> = shortlist.par_iter().filter_map(judged).collect();

    let (mut suggestions, mut covered) = (Vec::<Suggestion>::new(), BTreeSet::new());
    for (_, pattern, matches) in judged
        .into_iter()
        .sorted_by(|a, b| by_worth(&(a.0, &a.1), &(b.0, &b.1)))
    {
        let is_new = matches
            .iter()
            .filter(|(member, _)| !covered.contains(member))
            .count()
            * 2
            > matches.len();
        // An example is read as a report, where markup could hide part of it.
        let fires = |line: &&str| {
            !regex!("<!--|[\\[]redacted").is_match(line)
                && Report::new("", line, rules, &Templates::default()).posts[1]
                    .lines
                    .len()
                    == 1
        };
        let examples = matches
            .iter()
            .map(|(_, line)| *line)
            .unique()
            .sorted_by_key(|line| line.len())
            .filter(fires)
            .take(2)
            .map(String::from)
            .collect_vec();
        if !is_new || examples.is_empty() || suggestions.len() == MOST_SUGGESTIONS {
            continue;
        }
        covered.extend(matches.iter().map(|(member, _)| *member));
        let title =
            regex!(r"(?i-u)^(?:(?:error|fatal|internal compiler error|fail(?:ed)? at|panic(?:ked at)?)[ :,.]+)+")
                .replace(&pattern, "")
                .replace('*', "…");
        let stem = key(&title)
            .split(' ')
            .filter(|word| word.is_ascii())
            .take(6)
            .join("-");
        let is_free = |id: &String| {
            !id.is_empty()
                && rules.signature(id).is_none()
                && suggestions.iter().all(|other| other.id != *id)
        };
        let id = [stem.clone()]
            .into_iter()
            .chain((2..).map(|count| format!("{stem}-{count}")))
            .find(is_free)
            .unwrap_or_default();
        let issues = matches
            .iter()
            .map(|(member, _)| corpus.issues[*member].number)
            .collect();
        // A title is Markdown, and these are a stranger's words.
        suggestions.push(Suggestion {
            id,
            title: text::quote::code(&text::clip(&title, 80)),
            any: vec![pattern],
            examples,
            issues,
        });
    }
    suggestions
}

/// How much of a stored history is searched for suggestions.
pub const NEWEST: usize = 20_000;

/// The same for the newest part of a stored history, where a cause may also have come from an attachment.
pub fn for_history(records: &[Record], rules: &Rules, templates: &Templates) -> Vec<Suggestion> {
    let unexplained = records
        .iter()
        .filter(|record| !record.outcome.is_cause)
        .tail(NEWEST);
    suggest(
        &unexplained.map(|record| record.issue.clone()).collect_vec(),
        rules,
        templates,
    )
}
