//! The time at the start of a log line.

use std::sync::LazyLock;

use regex::bytes::Regex;

const LONGEST_STAMP: usize = 80;
const DAY: i64 = 24 * 60 * 60;
const YEAR: i64 = 365 * DAY;
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];
const DAYS_BEFORE: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r#"(?:\[|time="|\{(?:"level":"\w+",)?"(?:ts|time)":")?"#;
    let date =
        r"(?:(?:\d{4}[-/]|[IWEF])(?<month>\d\d)[-/]?|(?<month_name>[A-Z][a-z]{2}) +)(?<day>\d\d?)";
    let time = r"(?<hour>\d\d):(?<minute>\d\d):(?<second>\d\d)(?:[.,]\d+)?";
    let zone = r"(?<zone>Z| ?(?<zone_hours>[+-]\d\d):?(?<zone_minutes>\d\d))?";
    Regex::new(&format!("(?-u)^{opening}{date}[T ]{time}{zone}")).expect("a valid built-in regex")
});

/// A second of the year. Journals and klog write no year, so none is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    second: i64,
    /// Without a zone it may be anyone's local time.
    pub has_zone: bool,
}

impl Moment {
    pub fn of(line: &[u8]) -> Option<Self> {
        // On a long line the regex would fall back to its slowest engine.
        let stamp = STAMP.captures(&line[..line.len().min(LONGEST_STAMP)])?;
        let text = |name| str::from_utf8(stamp.name(name)?.as_bytes()).ok();
        let number = |name| text(name)?.parse::<i64>().ok();
        let month = match text("month_name") {
            Some(name) => MONTHS.iter().position(|month| *month == name)?,
            None => usize::try_from(number("month")? - 1).ok()?,
        };
        let zone_hours = number("zone_hours").unwrap_or(0);
        let zone_minutes = zone_hours.signum() * number("zone_minutes").unwrap_or(0);
        let days = DAYS_BEFORE.get(month)? + number("day")?;
        let minutes = (number("hour")? - zone_hours) * 60 + number("minute")? - zone_minutes;
        Some(Self {
            second: days * DAY + minutes * 60 + number("second")?,
            has_zone: text("zone").is_some(),
        })
    }

    /// Seconds from `earlier` to this, the short way round the year.
    pub fn since(self, earlier: Self) -> i64 {
        (self.second - earlier.second + YEAR / 2).rem_euclid(YEAR) - YEAR / 2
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
            assert_eq!(at(line).since(moment), 0, "{line}");
        }
    }

    #[test]
    fn a_log_may_run_into_the_new_year() {
        assert_eq!(at("Jan 01 00:00:10").since(at("Dec 31 23:59:50")), 20);
    }
}
