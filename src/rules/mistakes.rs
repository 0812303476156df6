//! The mistakes that a signature or a check can have, apart from those in its patterns.

use indexmap::IndexMap;
use regex::regex;

use super::{
    Field, FieldKind,
    objects::CheckSpec,
    problem::hint,
    schema::{Conditions, SignatureSpec},
    version::{self, VersionRange},
};
use crate::{model::labels::LONGEST_LABEL, text::has_name};

pub struct Mistake {
    /// A piece of the line that it is on.
    pub near: String,
    pub message: String,
}

impl Mistake {
    pub fn new(near: &str, message: String) -> Self {
        Self {
            near: near.into(),
            message,
        }
    }
}

pub fn in_signature(spec: &SignatureSpec, fields: &[Field]) -> Vec<Mistake> {
    let id = &spec.id;
    let mut mistakes = Vec::from_iter(in_id(id));
    mistakes.extend(in_labels(&spec.labels));
    let mut add = |near: &str, message| mistakes.push(Mistake::new(near, message));
    if spec.any.is_empty() && spec.all.is_empty() {
        add(
            id,
            format!("`{id}` has no pattern; give it `any = ['a line of the log']`"),
        );
    }
    if spec.supersedes.contains(id) {
        add(
            "supersedes",
            format!(
                "`{id}` lists itself in `supersedes`, so it could never be reported; remove it from that list"
            ),
        );
    }
    if let Some(fixed) = &spec.fixed_in
        && version::numbers(fixed).is_empty()
    {
        add(
            "fixed_in",
            format!("`{fixed}` is not a version; write it like \"3.11.119\""),
        );
    }
    for link in &spec.links {
        let url = link.url();
        if !url.starts_with("http") || url.contains([' ', '<', '>']) {
            add(
                url,
                format!("`{url}` is not a web address; it must start with https://"),
            );
        }
    }
    for name in &spec.depends_on {
        mistakes.extend(find_field(name, fields).err());
    }
    for conditions in spec.conditions() {
        mistakes.extend(in_conditions(conditions, fields));
    }
    mistakes
}

/// An id stands in markers, which are HTML comments.
pub fn in_id(id: &str) -> Option<Mistake> {
    if regex!("^[A-Za-z0-9_.-]+$").is_match(id) && !id.contains("--") {
        return None;
    }
    Some(Mistake::new(
        id,
        format!("`{id}` is not a valid id; use letters, digits and single hyphens"),
    ))
}

pub fn in_labels<'a>(labels: impl IntoIterator<Item = &'a String>) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for label in labels {
        if label.is_empty() || label.chars().count() > LONGEST_LABEL {
            mistakes.push(Mistake::new(
                label,
                format!("a label must have 1 to {LONGEST_LABEL} characters"),
            ));
        }
    }
    mistakes
}

pub fn in_check(id: &str, checks: &IndexMap<String, CheckSpec>) -> Vec<Mistake> {
    let spec = &checks[id];
    let mut messages = Vec::new();
    if spec.kind.is_empty() {
        messages.push(format!("`{id}` has no `kind`; say which objects it checks"));
    }
    if spec.has.is_empty() && spec.at.is_empty() && spec.unless.is_empty() {
        messages.push(format!(
            "`{id}` would report every object as broken; add `has` to say what a broken one looks like"
        ));
    }
    match &spec.explains {
        None if spec.problem.is_empty() => {
            messages.push(format!(
                "`{id}` has no `problem`; give it a few words, such as \"not ready\""
            ));
        }
        Some(other) if !checks.contains_key(other) => {
            let hint = hint(other, checks.keys().map(String::as_str));
            messages.push(format!("no check has the id `{other}`; {hint}"));
        }
        _ => {}
    }
    let near = format!("unhealthy.{id}");
    messages
        .into_iter()
        .map(|message| Mistake::new(&near, message))
        .collect()
}

pub fn in_conditions(conditions: &Conditions, fields: &[Field]) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for (name, allowed) in conditions {
        let field = match find_field(name, fields) {
            Ok(field) => field,
            Err(mistake) => {
                mistakes.push(mistake);
                continue;
            }
        };
        for value in allowed.as_slice() {
            if let Err(message) = check_value(field, value) {
                mistakes.push(Mistake::new(value, message));
            }
        }
    }
    mistakes
}

fn find_field<'a>(name: &str, fields: &'a [Field]) -> Result<&'a Field, Mistake> {
    fields
        .iter()
        .find(|field| field.name == name)
        .ok_or_else(|| {
            let hint = hint(name, fields.iter().map(|field| field.name.as_str()));
            Mistake::new(name, format!("no field is called `{name}`; {hint}"))
        })
}

fn check_value(field: &Field, value: &str) -> Result<(), String> {
    let name = &field.name;
    let values = field.spec.values.keys().map(String::as_str);
    match field.kind {
        FieldKind::Version(_) => value.parse::<VersionRange>().map(drop),
        FieldKind::Text => Err(format!(
            "`{name}` is free text, so a condition cannot test it; give the field `values`, or `names` if it is a version"
        )),
        FieldKind::Choice(_) if has_name(values.clone(), value) => Ok(()),
        FieldKind::Choice(_) => Err(format!(
            "`{value}` is not a value of `{name}`; {}",
            hint(value, values)
        )),
    }
}
