//! Runs the rules' examples and counter-examples.

use super::{Diagnosis, Reading, signatures};
use crate::{
    report::{Report, template::Templates},
    rules::{Rules, Signature, problem::Problem, version::VersionRange},
    text::clip,
};

/// Ordinary text, none of which a pattern for one failure has any reason to match.
const ORDINARY: [&str; 2] = [
    "Thank you for the quick reply, that was it.",
    "INFO server listening on port 8080, 3 workers",
];

pub fn examples(rules: &Rules) -> Vec<Problem> {
    let mut problems = Vec::new();
    for signature in &rules.signatures {
        let (spec, place) = (&signature.spec, &signature.place);
        for example in &spec.examples {
            if let Err(reason) = fires(rules, signature, example, true) {
                let message = format!(
                    "`{}` does not fire on its example `{}`: {reason}",
                    spec.id,
                    clip(example.trim(), 60)
                );
                problems.push(place.problem(example.trim(), message));
            }
        }
        for example in spec
            .counter_examples
            .iter()
            .filter(|example| fires(rules, signature, example, false).is_ok())
        {
            let message = format!(
                "`{}` fires on its counter-example; narrow the pattern, or add `except` or `unless`",
                spec.id
            );
            problems.push(place.problem(example.trim(), message));
        }
        let patterns = signature
            .any
            .iter()
            .chain(&signature.all)
            .map(|&probe| &rules.probes[probe].pattern);
        for pattern in
            patterns.filter(|pattern| ORDINARY.iter().all(|text| pattern.is_in(text.as_bytes())))
        {
            let message = format!(
                "`{}` matches nearly everything; put more of the message in it",
                pattern.source
            );
            problems.push(place.problem(&pattern.source, message));
        }
    }
    problems
}

/// An example need not spell out the fields that its signature `needs`.
fn fires(
    rules: &Rules,
    signature: &Signature,
    text: &str,
    grant_needs: bool,
) -> Result<(), String> {
    let report = Report::new("", text, rules, &Templates::default());
    let mut fields = Diagnosis::of(&report, rules, &[]).fields;
    let needs = signature.spec.needs.iter().filter(|_| grant_needs);
    for (name, value) in
        needs.filter_map(|(name, allowed)| Some((name, allowed.as_slice().first()?)))
    {
        let value = value
            .parse::<VersionRange>()
            .map_or_else(|_| value.clone(), |range| range.sample());
        let granted = Reading {
            value,
            more_values: Vec::new(),
            basis: super::Basis::Answer,
            source: String::new(),
            line: 0,
        };
        fields
            .entry(name.clone())
            .or_default()
            .get_or_insert(granted);
    }
    let (findings, misses) = signatures::judge(&report, rules, &fields, &[]);
    if findings
        .iter()
        .any(|finding| finding.signature.spec.id == signature.spec.id)
    {
        return Ok(());
    }
    let miss = misses.into_iter().find(|miss| miss.id == signature.spec.id);
    Err(miss.map_or_else(
        || "no pattern matches it; put `*` where the text varies".into(),
        |miss| miss.reason,
    ))
}
