//! The squeezed text that every match of a regex must hold. The longer it is, the rarer the regex is run.

use std::cmp::Reverse;

use itertools::Itertools;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::squeezer::squeeze;

pub const SHORTEST_ANCHOR: usize = 3;
/// Longer anchors are no rarer in practice, so fewer of them are preferred.
pub const LONG_ENOUGH: usize = 14;
const MOST_SPELLINGS: usize = 48;
const MOST_IN_CLASS: usize = 4;

/// Squeezed texts, of which a match holds one.
type Spellings = Vec<Vec<u8>>;

/// The only spelling of something that matches no text.
fn empty() -> Spellings {
    vec![Vec::new()]
}

/// The different spellings, if there are at most so many.
fn at_most(most: usize, spellings: impl Iterator<Item = Vec<u8>>) -> Option<Spellings> {
    let mut different = Vec::new();
    for spelling in spellings {
        if !different.contains(&spelling) {
            different.push(spelling);
        }
        if different.len() > most {
            return None;
        }
    }
    Some(different)
}

/// Each of the first spellings, followed by each of the second.
fn joined(first: &Spellings, second: &Spellings) -> Option<Spellings> {
    let pairs = first.iter().cartesian_product(second);
    at_most(
        MOST_SPELLINGS,
        pairs.map(|(start, end)| [start.as_slice(), end].concat()),
    )
}

fn shortest(spellings: &Spellings) -> usize {
    spellings.iter().map(Vec::len).min().unwrap_or(0)
}

/// All that a part of a regex can match, if that is only a few things.
fn spellings(syntax: &Hir) -> Option<Spellings> {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(empty()),
        HirKind::Literal(literal) => Some(vec![squeeze(&literal.0)]),
        HirKind::Class(class) => {
            let class = match class {
                Class::Bytes(bytes) => bytes.clone(),
                Class::Unicode(characters) => characters.to_byte_class()?,
            };
            let bytes = class.iter().flat_map(|range| range.start()..=range.end());
            at_most(MOST_IN_CLASS, bytes.map(|byte| squeeze(&[byte])))
        }
        HirKind::Capture(group) => spellings(&group.sub),
        HirKind::Repetition(repetition) => {
            let once = spellings(&repetition.sub)?;
            if once.iter().all(Vec::is_empty) {
                Some(once)
            } else if repetition.max == Some(1) {
                at_most(MOST_SPELLINGS, once.into_iter().chain(empty()))
            } else {
                None
            }
        }
        HirKind::Concat(parts) => {
            let mut whole = empty();
            for part in parts {
                whole = joined(&whole, &spellings(part)?)?;
            }
            Some(whole)
        }
        HirKind::Alternation(choices) => {
            at_most(MOST_SPELLINGS, of_each(choices, spellings)?.into_iter())
        }
    }
}

/// The spellings of all the choices together, if each has some.
fn of_each(choices: &[Hir], find: fn(&Hir) -> Option<Spellings>) -> Option<Spellings> {
    let mut all = Vec::new();
    for choice in choices {
        all.extend(find(choice)?);
    }
    Some(all)
}

/// The best anchors for a regex: every match holds one of them.
pub fn required(syntax: &Hir) -> Option<Spellings> {
    let mut options = Vec::from_iter(spellings(syntax));
    match syntax.kind() {
        HirKind::Capture(group) => options.extend(required(&group.sub)),
        HirKind::Repetition(repetition) if repetition.min > 0 => {
            options.extend(required(&repetition.sub))
        }
        HirKind::Alternation(choices) => options.extend(of_each(choices, required)),
        HirKind::Concat(_) => options.extend(runs(&sequence(syntax))),
        _ => {}
    }
    options.retain(|option| shortest(option) >= SHORTEST_ANCHOR);
    options
        .into_iter()
        .max_by_key(|option| (shortest(option).min(LONG_ENOUGH), Reverse(option.len())))
}

/// The spellings of every run of neighbouring parts, and the anchors inside the parts that have too many.
fn runs(parts: &[&Hir]) -> Vec<Spellings> {
    let spelled = parts.iter().map(|part| spellings(part)).collect_vec();
    let mut runs = Vec::new();
    for (start, part) in parts.iter().enumerate() {
        if spelled[start].is_none() {
            runs.extend(required(part));
        }
        let mut run = empty();
        for next in spelled[start..].iter().map_while(Option::as_ref) {
            let Some(longer) = joined(&run, next) else {
                break;
            };
            run = longer;
            runs.push(run.clone());
            if shortest(&run) >= LONG_ENOUGH {
                break;
            }
        }
    }
    runs
}

/// The parts that must match one after another, whatever groups they are in.
fn sequence(syntax: &Hir) -> Vec<&Hir> {
    match syntax.kind() {
        HirKind::Capture(group) => sequence(&group.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(sequence).collect(),
        _ => vec![syntax],
    }
}

/// The literals that every match holds, squeezed and in order. Looking for them is far cheaper than running the regex.
pub fn literals(syntax: &Hir) -> Vec<Vec<u8>> {
    let mut literals = Vec::new();
    for part in sequence(syntax) {
        if let HirKind::Literal(literal) = part.kind() {
            literals.push(squeeze(&literal.0));
        }
    }
    literals.retain(|literal| !literal.is_empty());
    literals
}
