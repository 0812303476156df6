//! The time at the start of a log line.

use std::sync::LazyLock;

use regex::bytes::Regex;

const DAY: i64 = 24 * 60 * 60;
const YEAR: i64 = 365 * DAY;
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];
const DAYS_BEFORE: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r#"(?-u)^(?:\[|time="|\{(?:"level":"\w+",)?"(?:ts|time)":")?"#,
        r"(?:(?:\d{4}[-/]|[IWEF])(\d\d)[-/]?|([A-Z][a-z]{2}) +)(\d\d?)[T ](\d\d):(\d\d):(\d\d)",
        r"(?:[.,]\d+)?(?: ?([+-]\d\d):?(\d\d))?",
    ))
    .expect("a valid built-in regex")
});

/// A second of the year. Journals and klog write no year, so none is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment(i64);

impl Moment {
    pub fn of(line: &[u8]) -> Option<Self> {
        let stamp = STAMP.captures(line)?;
        let number = |group| {
            str::from_utf8(stamp.get(group)?.as_bytes())
                .ok()?
                .parse::<i64>()
                .ok()
        };
        let month = match stamp.get(2) {
            Some(name) => MONTHS
                .iter()
                .position(|month| month.as_bytes() == name.as_bytes())?,
            None => usize::try_from(number(1)? - 1).ok()?,
        };
        let zone = number(7)
            .zip(number(8))
            .map_or(0, |(hours, minutes)| hours * 60 + hours.signum() * minutes);
        let days = DAYS_BEFORE.get(month)? + number(3)?;
        Some(Self(
            days * DAY + number(4)? * 3600 + (number(5)? - zone) * 60 + number(6)?,
        ))
    }

    /// Seconds from `earlier` to this, the short way round the year.
    pub fn since(self, earlier: Self) -> i64 {
        (self.0 - earlier.0 + YEAR / 2).rem_euclid(YEAR) - YEAR / 2
    }

    pub fn latest(moments: impl IntoIterator<Item = Self>) -> Option<Self> {
        moments
            .into_iter()
            .reduce(|a, b| if b.since(a) > 0 { b } else { a })
    }
}

#[cfg(test)]
mod tests {
    use super::Moment;

    fn at(line: &str) -> Moment {
        Moment::of(line.as_bytes()).expect(line)
    }

    #[test]
    fn every_spelling_of_one_moment_agrees() {
        let moment = at("2021-09-04T10:14:05.213Z ready");
        for line in [
            "Sep  4 10:14:05 host",
            "I0904 10:14:05.1 main.go",
            r#"time="2021-09-04T12:44:05+02:30""#,
        ] {
            assert_eq!(at(line), moment, "{line}");
        }
    }

    #[test]
    fn a_log_may_run_into_the_new_year() {
        assert_eq!(at("Jan 01 00:00:10").since(at("Dec 31 23:59:50")), 20);
    }
}
