//! Versions as projects spell them, compared by their leading numbers.

use std::{cmp::Ordering, str::FromStr};

/// `v4.5.0-0.nightly` gives 4, 5, 0. A name such as `unreleased-master` gives none.
pub fn numbers(version: &str) -> Vec<u64> {
    let version = version.trim().trim_start_matches(['v', 'V']);
    let leading = version
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next()
        .unwrap_or_default();
    leading
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}

/// Compares as far as `bound` goes. `None` when `version` says too little: 3.11 against 3.11.119.
pub fn compare(version: &str, bound: &str) -> Option<Ordering> {
    let (version, bound) = (numbers(version), numbers(bound));
    let shared = version.len().min(bound.len());
    let order = version[..shared].cmp(&bound[..shared]);
    (shared > 0 && (order.is_ne() || bound[shared..].iter().all(|&part| part == 0)))
        .then_some(order)
}

type Holds = fn(Ordering) -> bool;

/// Bounds that must all hold, such as `>=3.10, <4`. A bare `4.2` is any 4.2.x.
pub struct VersionRange(Vec<(Holds, String)>);

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(range: &str) -> Result<Self, String> {
        let bound = |text: &str| {
            let version = text.trim_start_matches(['<', '>', '=', ' ']);
            let holds: Holds = match text[..text.len() - version.len()].trim() {
                "<" => Ordering::is_lt,
                "<=" => Ordering::is_le,
                ">" => Ordering::is_gt,
                ">=" => Ordering::is_ge,
                "" | "=" => Ordering::is_eq,
                _ => return None,
            };
            let is_one_version = !numbers(version).is_empty() && !version.trim().contains(' ');
            is_one_version.then(|| (holds, version.to_owned()))
        };
        let bounds = range.split(',').map(bound).collect::<Option<_>>();
        bounds.map(Self).ok_or_else(|| {
            format!("`{range}` is no version range; write it like \"4.2\" or \">=3.10, <4\"")
        })
    }
}

impl VersionRange {
    /// Some version within the range: one of its bounds, the next one after that, or else the lowest.
    pub fn sample(&self) -> String {
        let next = |bound: &str| {
            let mut parts = numbers(bound);
            parts
                .last_mut()
                .into_iter()
                .for_each(|last| *last = last.saturating_add(1));
            itertools::join(parts, ".")
        };
        let mut candidates = self
            .0
            .iter()
            .flat_map(|(_, bound)| [bound.clone(), next(bound)]);
        candidates
            .find(|version| self.contains(version) == Some(true))
            .unwrap_or_else(|| "0.0.0".into())
    }

    /// `None` when the version says too little to tell.
    pub fn contains(&self, version: &str) -> Option<bool> {
        let verdicts: Vec<_> = self
            .0
            .iter()
            .map(|(holds, bound)| compare(version, bound).map(holds))
            .collect();
        if verdicts.contains(&Some(false)) {
            Some(false)
        } else {
            verdicts.iter().all(Option::is_some).then_some(true)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::VersionRange;

    #[test]
    fn ranges_read_real_spellings() {
        for (range, version, expected) in [
            ("4.2", "v4.2.8", Some(true)),
            ("4.2", "4.20.1", Some(false)),
            (">=4.5", "4.5.0-0.nightly-2020-10-15-235428", Some(true)),
            (">=3.10, <4", "3.9.81", Some(false)),
            (">=3.10, <4", "v3.11.0+948efc6-96", Some(true)),
            ("<3.11.119", "3.11", None),
            (">=4.2.0", "4.2", Some(true)),
            ("<4", "unreleased-master-488", None),
        ] {
            assert_eq!(
                range.parse::<VersionRange>().unwrap().contains(version),
                expected,
                "{version} in {range}"
            );
        }
    }
}
