//! Runs the rules' examples and counter-examples.

use super::{
    conditions::Facts,
    read_fields,
    reading::{Basis, Reading, Readings},
    responses, signatures,
};
use crate::{
    report::{Report, template::Templates},
    rules::{
        Rules, Signature,
        problem::{Place, Problem},
        responses::Response,
        version::VersionRange,
    },
    text::clip,
};

/// Ordinary text, none of which a pattern for one failure has any reason to match.
const ORDINARY: [&str; 2] = [
    "Thank you for the quick reply, that was it.",
    "INFO server listening on port 8080, 3 workers",
];
const LONGEST_SHOWN_EXAMPLE: usize = 60;

pub fn check(rules: &Rules) -> Vec<Problem> {
    check_where(rules, |place| is_checked(place, rules))
}

/// How many examples and counter-examples `check` runs.
pub fn count(rules: &Rules) -> usize {
    let mut count = 0;
    for Signature { spec, place, .. } in &rules.signatures {
        if is_checked(place, rules) {
            count += spec.examples.len() + spec.counter_examples.len();
        }
    }
    for Response { spec, .. } in &rules.responses {
        count += spec.examples.len() + spec.counter_examples.len();
    }
    count
}

/// Built-in examples need not hold under someone's own settings, such as another default product.
fn is_checked(place: &Place, rules: &Rules) -> bool {
    !place.source.built_in || rules.are_all_built_in
}

/// The same for the rules of one file.
pub fn check_file(rules: &Rules, name: &str) -> Vec<Problem> {
    check_where(rules, |place| place.source.name == name)
}

fn check_where(rules: &Rules, is_wanted: impl Fn(&Place) -> bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    for signature in rules
        .signatures
        .iter()
        .filter(|signature| is_wanted(&signature.place))
    {
        problems.extend(check_signature(signature, rules));
    }
    for response in rules
        .responses
        .iter()
        .filter(|response| is_wanted(&response.place))
    {
        problems.extend(check_response(response, rules));
    }
    problems
}

fn check_response(Response { spec, place }: &Response, rules: &Rules) -> Vec<Problem> {
    let unmet_condition = |example: &str| {
        let title = example.trim().lines().next().unwrap_or_default();
        let report = Report::new(title, example, rules, &Templates::default());
        let fields = &read_fields(&report, rules);
        responses::unmet_condition(spec, &report, Facts { rules, fields })
    };
    let id = &spec.id;
    let mut problems = Vec::new();
    for example in &spec.examples {
        if let Some(reason) = unmet_condition(example) {
            let shown = clip(&example.trim().replace('\n', " "), LONGEST_SHOWN_EXAMPLE);
            let message = format!("`{id}` does not match its example `{shown}`: {reason}");
            problems.push(place.problem(example.trim(), message));
        }
    }
    for example in &spec.counter_examples {
        if unmet_condition(example).is_none() {
            let message = format!("`{id}` matches its counter-example; narrow its conditions");
            problems.push(place.problem(example.trim(), message));
        }
    }
    problems
}

fn check_signature(signature: &Signature, rules: &Rules) -> Vec<Problem> {
    let id = &signature.spec.id;
    let mut problems = Vec::new();
    for example in &signature.spec.examples {
        let report = Report::new("", example, rules, &Templates::default());
        let mut fields = read_fields(&report, rules);
        grant_needs(&mut fields, signature);
        if let Err(reason) = fires(signature, &report, &fields, rules) {
            let shown = clip(example.trim(), LONGEST_SHOWN_EXAMPLE);
            let message = format!("`{id}` does not match its example `{shown}`: {reason}");
            problems.push(signature.place.problem(example.trim(), message));
        }
    }
    for example in &signature.spec.counter_examples {
        let report = Report::new("", example, rules, &Templates::default());
        if fires(signature, &report, &read_fields(&report, rules), rules).is_ok() {
            let message = format!(
                "`{id}` matches its counter-example; narrow the pattern, or add `except` or `unless`"
            );
            problems.push(signature.place.problem(example.trim(), message));
        }
    }
    for probe in signature.evidence_probes() {
        let pattern = &rules.probes[probe].pattern;
        if ORDINARY.iter().all(|text| pattern.is_in(text.as_bytes())) {
            let message = format!(
                "`{}` matches nearly everything; put more of the message in it",
                pattern.source
            );
            problems.push(signature.place.problem(&pattern.source, message));
        }
    }
    problems
}

/// An example need not spell out the fields that its signature `needs`.
fn grant_needs(fields: &mut Readings, signature: &Signature) {
    for (name, allowed) in &signature.spec.needs {
        let Some(first) = allowed.as_slice().first() else {
            continue;
        };
        let value = match first.parse::<VersionRange>() {
            Ok(range) => range.sample(),
            Err(_) => first.clone(),
        };
        let reading = fields.entry(name.clone()).or_default();
        if reading
            .as_ref()
            .is_none_or(|reading| reading.basis == Basis::Default)
        {
            *reading = Some(Reading::assumed(&value));
        }
    }
}

/// The error says why the signature does not fire.
fn fires(
    signature: &Signature,
    report: &Report,
    fields: &Readings,
    rules: &Rules,
) -> Result<(), String> {
    let id = &signature.spec.id;
    let judgement = signatures::judge(report, rules, fields, &[]);
    if judgement
        .findings
        .iter()
        .any(|finding| finding.signature.spec.id == *id)
    {
        return Ok(());
    }
    match judgement.misses.into_iter().find(|miss| miss.id == *id) {
        Some(miss) => Err(miss.reason),
        None => Err("no pattern matches it; put `*` where the text varies".into()),
    }
}
