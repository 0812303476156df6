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
    let version = numbers(version);
    let bound = numbers(bound);
    let shared = version.len().min(bound.len());
    let order = version[..shared].cmp(&bound[..shared]);
    let rest_would_decide = order.is_eq() && bound[shared..].iter().any(|&part| part != 0);
    if shared == 0 || rest_would_decide {
        None
    } else {
        Some(order)
    }
}

/// Whether any of several tests holds. `None` when none does, but one could not be made.
pub fn any_holds(results: &[Option<bool>]) -> Option<bool> {
    if results.contains(&Some(true)) {
        Some(true)
    } else if results.contains(&None) {
        None
    } else {
        Some(false)
    }
}

/// One comparison of a range, such as `>=3.10`.
struct Bound {
    /// Whether a version that compares so with the bound's is within it.
    admits: fn(Ordering) -> bool,
    version: String,
}

impl Bound {
    fn parse(text: &str) -> Option<Self> {
        let version = text.trim_start_matches(['<', '>', '=', ' ']);
        let operator = text[..text.len() - version.len()].trim();
        let admits = match operator {
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            ">" => Ordering::is_gt,
            ">=" => Ordering::is_ge,
            "" | "=" => Ordering::is_eq,
            _ => return None,
        };
        if numbers(version).is_empty() || version.trim().contains(' ') {
            return None;
        }
        Some(Self {
            admits,
            version: version.into(),
        })
    }

    /// `None` when the version says too little to tell.
    fn excludes(&self, version: &str) -> Option<bool> {
        let order = compare(version, &self.version)?;
        Some(!(self.admits)(order))
    }
}

/// Bounds that must all hold, such as `>=3.10, <4`. A bare `4.2` is any 4.2.x.
pub struct VersionRange(Vec<Bound>);

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(range: &str) -> Result<Self, String> {
        match range.split(',').map(Bound::parse).collect() {
            Some(bounds) => Ok(Self(bounds)),
            None => Err(format!(
                "`{range}` is not a version range; write it like \"4.2\" or \">=3.10, <4\""
            )),
        }
    }
}

impl VersionRange {
    /// Some version within the range: one of its bounds, the next one after that, or else the lowest.
    pub fn sample(&self) -> String {
        for bound in &self.0 {
            for version in [bound.version.clone(), next_version(&bound.version)] {
                if self.contains(&version) == Some(true) {
                    return version;
                }
            }
        }
        "0.0.0".into()
    }

    /// `None` when the version says too little to tell.
    pub fn contains(&self, version: &str) -> Option<bool> {
        let exclusions: Vec<_> = self.0.iter().map(|bound| bound.excludes(version)).collect();
        let is_excluded = any_holds(&exclusions)?;
        Some(!is_excluded)
    }
}

fn next_version(version: &str) -> String {
    let mut parts = numbers(version);
    if let Some(last) = parts.last_mut() {
        *last = last.saturating_add(1);
    }
    itertools::join(parts, ".")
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
