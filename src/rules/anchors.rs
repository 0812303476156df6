//! The squeezed text that every match of a regex must hold. The longer it is, the rarer the regex is run.

use itertools::Itertools;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::text::page::squeeze;

pub const SHORTEST_ANCHOR: usize = 3;
/// Longer anchors are no rarer in practice, so fewer of them are preferred.
const LONG_ENOUGH: usize = 14;
const MOST_SPELLINGS: usize = 48;
const MOST_IN_CLASS: usize = 4;

type Spellings = Vec<Vec<u8>>;

fn few(spellings: impl Iterator<Item = Vec<u8>>, most: usize) -> Option<Spellings> {
    Some(spellings.unique().take(most + 1).collect_vec())
        .filter(|spellings| spellings.len() <= most)
}

fn joined(first: &Spellings, second: &Spellings) -> Option<Spellings> {
    few(
        first
            .iter()
            .cartesian_product(second)
            .map(|(a, b)| [a.as_slice(), b].concat()),
        MOST_SPELLINGS,
    )
}

/// All that a part of a regex can match, squeezed, if that is only a few things.
fn spellings(syntax: &Hir) -> Option<Spellings> {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(vec![Vec::new()]),
        HirKind::Literal(literal) => Some(vec![squeeze(&literal.0)]),
        HirKind::Class(class) => {
            let ascii = match class {
                Class::Bytes(bytes) => Some(bytes.clone()),
                Class::Unicode(characters) => characters.to_byte_class(),
            };
            let bytes = ascii?
                .iter()
                .flat_map(|range| range.start()..=range.end())
                .collect_vec();
            few(
                bytes.into_iter().map(|byte| squeeze(&[byte])),
                MOST_IN_CLASS,
            )
        }
        HirKind::Capture(group) => spellings(&group.sub),
        HirKind::Repetition(repeated) => match spellings(&repeated.sub)? {
            once if once.iter().all(Vec::is_empty) => Some(once),
            once if repeated.max == Some(1) => {
                few(once.into_iter().chain([Vec::new()]), MOST_SPELLINGS)
            }
            _ => None,
        },
        HirKind::Concat(parts) => parts.iter().try_fold(vec![Vec::new()], |run, part| {
            joined(&run, &spellings(part)?)
        }),
        HirKind::Alternation(choices) => few(
            choices
                .iter()
                .map(spellings)
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .flatten(),
            MOST_SPELLINGS,
        ),
    }
}

/// Literals of which every match holds one.
pub fn required(syntax: &Hir) -> Option<Spellings> {
    let mut options = Vec::from_iter(spellings(syntax));
    match syntax.kind() {
        HirKind::Capture(group) => options.extend(required(&group.sub)),
        HirKind::Repetition(repeated) if repeated.min > 0 => {
            options.extend(required(&repeated.sub))
        }
        HirKind::Alternation(choices) => options.extend(
            choices
                .iter()
                .map(required)
                .collect::<Option<Vec<_>>>()
                .map(|sets| sets.concat()),
        ),
        HirKind::Concat(_) => {
            let parts = sequence(syntax);
            let spelled = parts.iter().map(|part| spellings(part)).collect_vec();
            for (start, part) in parts.iter().enumerate() {
                let longer = |run: &mut Spellings, next: &Option<Spellings>| {
                    *run = joined(run, next.as_ref()?).filter(|_| shortest(run) < LONG_ENOUGH)?;
                    Some(run.clone())
                };
                options.extend(spelled[start..].iter().scan(vec![Vec::new()], longer));
                options.extend(spelled[start].is_none().then(|| required(part)).flatten());
            }
        }
        _ => {}
    }
    options.retain(|option| shortest(option) >= SHORTEST_ANCHOR);
    options
        .into_iter()
        .max_by_key(|option| (shortest(option).min(LONG_ENOUGH), usize::MAX - option.len()))
}

/// The parts that must match one after another, whatever groups they are in.
fn sequence(syntax: &Hir) -> Vec<&Hir> {
    match syntax.kind() {
        HirKind::Capture(group) => sequence(&group.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(sequence).collect(),
        _ => vec![syntax],
    }
}

/// The literals that every match holds, squeezed. Looking for them is far cheaper than running the regex.
pub fn literals(syntax: &Hir) -> impl Iterator<Item = Vec<u8>> {
    let literal = |part: &Hir| {
        if let HirKind::Literal(literal) = part.kind() {
            Some(squeeze(&literal.0))
        } else {
            None
        }
    };
    sequence(syntax)
        .into_iter()
        .filter_map(literal)
        .filter(|literal| !literal.is_empty())
}

fn shortest(spellings: &Spellings) -> usize {
    spellings.iter().map(Vec::len).min().unwrap_or(0)
}
