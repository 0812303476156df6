//! What is broken among the objects of a dump, by the rules' checks.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use jiff::Timestamp;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    ending::quotable,
    errors::{self, Voice},
    objects::ObjectFile,
    scan::{Gap, Scan},
    secrets::{self, SecretValues},
};
use crate::{
    matching::squeezed::SqueezedText,
    rules::{
        Rules,
        objects::{Check, Requirements, ValuePath},
    },
    text::{clip, stable_hash, time::Moment},
};

/// How many problems are listed, and how many of each check are held until the dump has been read.
pub const MOST_LISTED: usize = 100;
const MOST_HELD: usize = 1000;
const LONGEST_HELD_TEXT: usize = 4000;
/// Logs name no year, so one that seems to end much later than the objects is from the year before.
const MOST_SECONDS_AFTER_OBJECTS: i64 = 30 * 24 * 60 * 60;

/// An object with a problem.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unhealthy {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    /// A few words from the rules, such as "not ready".
    pub state: String,
    pub message: String,
    /// How long it had lasted when the dump was taken.
    pub minutes: Option<i64>,
    pub source: String,
}

impl Unhealthy {
    pub fn full_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.clone(),
        }
    }

    /// The state and the message as one text.
    pub fn problem(&self) -> String {
        if self.message.is_empty() {
            self.state.clone()
        } else {
            format!("{}: {}", self.state, self.message)
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectName {
    namespace: Option<String>,
    name: String,
}

/// What a check found in one object. Its text has not been masked yet.
struct Problem {
    message: String,
    since: Option<Timestamp>,
    source: String,
}

/// The problems in the files that have been read so far.
pub(super) struct Dump<'r> {
    rules: &'r Rules,
    /// For each check.
    problems: Vec<BTreeMap<ObjectName, Problem>>,
    /// The latest time that any object tells of.
    latest: Option<Timestamp>,
    /// The hashes of the paths of the files with objects of a kind that is checked.
    sources: HashSet<u32>,
}

/// The part of an object that a check looks at. Its paths start there, and failing that at the object.
struct Part<'a> {
    part: &'a Value,
    object: &'a Value,
}

impl Part<'_> {
    fn texts(&self, path: &ValuePath) -> Vec<String> {
        let mut values = path.follow(self.part);
        if values.is_empty() {
            values = path.follow(self.object);
        }
        let as_text = |value: &Value| match value {
            Value::String(text) => text.clone(),
            // YAML reads an unquoted True as a boolean.
            Value::Bool(true) => "True".into(),
            Value::Bool(false) => "False".into(),
            other => other.to_string(),
        };
        values.into_iter().map(as_text).collect()
    }

    fn first_text(&self, paths: &[ValuePath]) -> Option<String> {
        let mut texts = paths.iter().flat_map(|path| self.texts(path));
        texts.find(|text| !text.trim().is_empty())
    }

    fn meets(&self, requirements: &Requirements) -> bool {
        requirements.iter().all(|(path, allowed)| {
            let mut pairs = self
                .texts(path)
                .into_iter()
                .cartesian_product(allowed.as_slice());
            pairs.any(|(text, allowed)| match allowed.strip_suffix('*') {
                Some(start) => text.starts_with(start),
                None => text == *allowed,
            })
        })
    }
}

/// Whether YAML or JSON may have this value, rather than only its words in some sentence.
fn may_have_value(text: &str, value: &str) -> bool {
    if let Some(start) = value.strip_suffix('*') {
        return text.contains(start);
    }
    memmem::find_iter(text.as_bytes(), value).any(|at| {
        let after = &text.as_bytes()[at + value.len()..];
        let next = after.iter().find(|byte| !b" \t".contains(byte));
        next.is_none_or(|byte| b"\"'\r\n,]}#".contains(byte))
    })
}

/// Whether a text has the values without which the check cannot find anything in it.
fn may_fail(text: &str, check: &Check) -> bool {
    check.spec.has.values().all(|allowed| {
        let mut values = allowed.as_slice().iter();
        values.any(|value| may_have_value(text, value))
    })
}

fn names_kind(text: &str, kind: &str) -> bool {
    memmem::find_iter(text.as_bytes(), kind).any(|at| {
        let before = text[..at].trim_end_matches([' ', '"', '\'', ':']);
        let after = text[at + kind.len()..].trim_start_matches("List");
        before.ends_with("kind") && !after.starts_with(char::is_alphabetic)
    })
}

impl<'r> Dump<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self {
            rules,
            problems: rules.checks.iter().map(|_| BTreeMap::new()).collect(),
            latest: None,
            sources: HashSet::new(),
        }
    }

    /// Whether a file is an object by its path alone.
    pub fn knows_file(&self, path: &str) -> bool {
        self.rules
            .checks
            .iter()
            .any(|check| check.files.is_match(path))
    }

    /// Fails if some objects that might be broken cannot be parsed. The others have been checked then.
    pub fn read(&mut self, path: &str, text: &str) -> Result<(), Gap> {
        if self.knows_file(path) {
            self.read_known_file(path, text);
            return Ok(());
        }
        let checks = &self.rules.checks;
        let all_kinds = checks.iter().map(|check| check.spec.kind.as_str()).unique();
        let kinds = all_kinds
            .filter(|kind| names_kind(text, kind))
            .collect_vec();
        if kinds.is_empty() {
            return Ok(());
        }
        self.sources.insert(stable_hash(&[path.as_bytes()]));
        self.note_times(text);

        let applicable = checks
            .iter()
            .filter(|check| kinds.contains(&&*check.spec.kind) && may_fail(text, check))
            .collect_vec();
        if applicable.is_empty() {
            return Ok(());
        }
        let file = ObjectFile::new(text);
        let is_wanted = |piece: &str| applicable.iter().any(|check| may_fail(piece, check));
        let mut outcome = Ok(());
        for objects in file.objects(is_wanted) {
            if objects.is_none() {
                outcome = Err(Gap::new(path, "it is not valid YAML or JSON"));
            }
            for object in objects.unwrap_or_default() {
                let kind = object["kind"].as_str().or(file.item_kind());
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                for (index, check) in checks.iter().enumerate() {
                    if kind == Some(&check.spec.kind) && check.files.is_empty() {
                        self.check(index, &object, name, path);
                    }
                }
            }
        }
        outcome
    }

    /// The file is one object, and has that object's name.
    fn read_known_file(&mut self, path: &str, text: &str) {
        let Ok(object) = serde_saphyr::from_str::<Value>(text) else {
            return;
        };
        self.note_times(text);
        let name = std::path::Path::new(path).file_stem().unwrap_or_default();
        for (index, check) in self.rules.checks.iter().enumerate() {
            if check.files.is_match(path) {
                self.check(index, &object, &name.to_string_lossy(), path);
            }
        }
    }

    fn note_times(&mut self, text: &str) {
        for key in &self.rules.clock_keys {
            let value_at = |at: usize| {
                let rest = text[at + key.len()..].trim_start_matches([' ', '"', '\'', ':']);
                rest.split(['"', '\'', '\r', '\n']).next()
            };
            let values = memmem::find_iter(text.as_bytes(), key).filter_map(value_at);
            let times = values.filter_map(|value| value.parse::<Timestamp>().ok());
            self.latest = self.latest.max(times.max());
        }
    }

    fn check(&mut self, index: usize, object: &Value, own_name: &str, source: &str) {
        let check = &self.rules.checks[index];
        let Some(part) = failing_part(object, check) else {
            return;
        };
        let mut name = part.first_text(&check.spec.name).unwrap_or(own_name.into());
        let mut message = part.first_text(&check.spec.message).unwrap_or_default();
        if let Some(pattern) = &check.pattern {
            let Some(groups) = pattern.captures(&message) else {
                return;
            };
            let group = |group| groups.name(group).map(|found| found.as_str().to_owned());
            name = group("name").unwrap_or(name);
            message = group("message").unwrap_or(message.clone());
        }
        let namespace = object["metadata"]["namespace"].as_str();
        let key = ObjectName {
            namespace: namespace.map(|name| clip(name, LONGEST_HELD_TEXT)),
            name: clip(&name, LONGEST_HELD_TEXT),
        };
        let problem = Problem {
            message: clip(
                &secrets::without_settings_of(object, &message),
                LONGEST_HELD_TEXT,
            ),
            since: part
                .first_text(&check.spec.since)
                .and_then(|time| time.parse().ok()),
            source: source.into(),
        };
        if self.problems[index].len() < MOST_HELD {
            self.problems[index].entry(key).or_insert(problem);
        }
    }

    /// When the dump was taken, as far as its objects and the end of its logs tell.
    fn taken_at(&self, logs_end: Option<Moment>) -> Option<i64> {
        let latest = self.latest?;
        let latest_moment = Moment::of(latest.to_string().as_bytes());
        let logs_lead = logs_end
            .filter(|end| end.has_zone)
            .zip(latest_moment)
            .map(|(end, latest)| end.since(latest));
        let logs_lead = logs_lead.filter(|lead| (0..MOST_SECONDS_AFTER_OBJECTS).contains(lead));
        Some(latest.as_second() + logs_lead.unwrap_or(0))
    }

    /// The message that another object gives for this one's problem.
    fn explanation(&self, check: &Check, object: &ObjectName) -> Option<&Problem> {
        let mut all = self.rules.checks.iter().zip(&self.problems);
        all.find_map(|(other, problems)| {
            let explains_it = other.spec.explains.as_ref() == Some(&check.id);
            problems.get(object).filter(|_| explains_it)
        })
    }

    /// Adds the unhealthy objects to a scan of the same files, and corrects what their text alone suggested.
    pub fn conclude(&self, scan: &mut Scan, logs_end: Option<Moment>) {
        let lasting = self.lasting(logs_end);

        // An object's file also has conditions that are harmless or minutes old. Those are not going on.
        let messages = lasting
            .iter()
            .map(|one| &one.problem.message)
            .unique()
            .take(MOST_LISTED)
            .join("\n\n");
        let mut in_messages = HashSet::new();
        self.rules
            .search(&SqueezedText::new(messages.as_bytes()), |probe, matches| {
                if matches.next().is_some() {
                    in_messages.insert(probe);
                }
            });
        for log in &mut scan.logs {
            if self
                .sources
                .contains(&stable_hash(&[log.source.as_bytes()]))
            {
                for (probe, hit) in &mut log.hits {
                    hit.ongoing = in_messages.contains(probe);
                }
            }
        }

        let distinct = lasting
            .into_iter()
            .unique_by(|one| (one.kind(), &one.object.namespace, &one.object.name));
        for one in distinct.take(MOST_LISTED) {
            scan.unhealthy
                .push(self.describe(&one, &scan.secret_values));
        }
    }

    pub fn has_objects(&self) -> bool {
        !self.sources.is_empty()
    }

    /// The problems that have lasted, with those first that others follow from.
    fn lasting(&self, logs_end: Option<Moment>) -> Vec<Lasting<'_>> {
        let taken_at = self.taken_at(logs_end);
        let mut lasting = Vec::new();
        for (check, problems) in self.rules.checks.iter().zip(&self.problems) {
            for (object, problem) in problems {
                let mut minutes = taken_at
                    .zip(problem.since)
                    .map(|(now, since)| (now - since.as_second()).max(0) / 60);
                let is_recent = |minutes: &i64| *minutes < check.spec.minutes.into();
                // In a file by itself, the latest time may be no more than the start of its problem.
                if self.sources.len() == 1 && logs_end.is_none() {
                    minutes.take_if(|minutes| is_recent(minutes));
                }
                let is_past = |minutes: i64| {
                    check
                        .spec
                        .most_minutes
                        .is_some_and(|most| minutes > most.into())
                };
                if check.spec.explains.is_none()
                    && minutes.is_none_or(|minutes| !is_recent(&minutes) && !is_past(minutes))
                {
                    lasting.push(Lasting {
                        check,
                        object,
                        problem,
                        minutes,
                    });
                }
            }
        }
        lasting.sort_by_key(Lasting::order);
        lasting
    }

    fn describe(&self, lasting: &Lasting, values: &SecretValues) -> Unhealthy {
        let Lasting {
            check,
            object,
            problem,
            minutes,
        } = *lasting;
        let masked = |text: &str| quotable(&values.mask(text), self.rules);
        let message = &self.explanation(check, object).unwrap_or(problem).message;
        Unhealthy {
            kind: lasting.kind().into(),
            name: masked(&object.name),
            namespace: object.namespace.as_deref().map(masked),
            state: check.spec.problem.clone(),
            message: masked(telling_part(message, self.rules)),
            minutes,
            source: problem.source.clone(),
        }
    }
}

/// A message that is the tail of a log is cut to start at its best error.
fn telling_part<'a>(message: &'a str, rules: &Rules) -> &'a str {
    let mut lines = message.split_inclusive('\n');
    if !lines
        .clone()
        .any(|line| Moment::of(line.as_bytes()).is_some())
    {
        return message;
    }
    let marks = errors::mark(message.as_bytes(), |_| Voice::Program, rules);
    let best = marks.errors.iter().max_by_key(|error| error.points);
    best.and_then(|error| lines.nth(error.line as usize))
        .unwrap_or(message)
}

/// The last part of the object that has what the check looks for.
fn failing_part<'a>(object: &'a Value, check: &Check) -> Option<Part<'a>> {
    let spec = &check.spec;
    let mut parts = spec
        .at
        .iter()
        .flat_map(|path| path.follow(object))
        .collect_vec();
    if spec.at.is_empty() {
        parts.push(object);
    }
    let fails = |part: &Part| {
        let whole = Part {
            part: object,
            object,
        };
        part.meets(&spec.has) && (spec.unless.is_empty() || !whole.meets(&spec.unless))
    };
    parts
        .into_iter()
        .map(|part| Part { part, object })
        .rfind(fails)
}

/// A problem that is no passing state.
#[derive(Clone, Copy)]
struct Lasting<'a> {
    check: &'a Check,
    object: &'a ObjectName,
    problem: &'a Problem,
    minutes: Option<i64>,
}

impl<'a> Lasting<'a> {
    fn kind(&self) -> &'a str {
        let spec = &self.check.spec;
        spec.about.as_ref().unwrap_or(&spec.kind)
    }

    /// By the rules' order, and then the oldest first, since a later problem may follow from it.
    fn order(&self) -> impl Ord + use<> {
        let place = self
            .check
            .first
            .iter()
            .position(|name| *name == self.object.name);
        (
            self.check.spec.rank,
            place.unwrap_or(usize::MAX),
            self.problem.since.unwrap_or(Timestamp::MAX),
        )
    }
}
