//! Secrets, in two separate jobs. Masking is generous: whatever might be a secret stays out of quotes
//! and the store. Warning is precise: only a value that is very likely one is reported to its author.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;
use serde_json::Value;

use crate::{
    matching::{normal::clean, pattern::Match, squeezed::SqueezedText},
    rules::{ProbeId, Purpose, Rules, Secret},
    text::has_name,
};

const MASK: &str = "[redacted]";
const SHORTEST_SECRET: usize = 4;
/// The most values that are remembered of one report, to be masked wherever else they stand.
const MOST_VALUES: usize = 1000;

/// What a value is that stands where a secret would.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    /// A variable, a mask or a sample. It is left as it is.
    StandIn,
    /// It is masked, and nobody is warned.
    Doubtful,
    /// It is masked everywhere in the report, and its author is warned.
    Real,
}

fn judge(value: &str, secret: &Secret, rules: &Rules) -> Verdict {
    if is_stand_in(value, rules) {
        return Verdict::StandIn;
    }
    if is_code(value) || is_sample(value, rules) || (secret.random && !looks_random(value)) {
        return Verdict::Doubtful;
    }
    Verdict::Real
}

fn is_stand_in(value: &str, rules: &Rules) -> bool {
    let is_variable = regex!(
        r"(?-u)^(?:\$[{(]|\$[A-Z_][A-Z0-9_]*$|\$[a-z_]+$|\{\{|\{\w*\}$|%(?:\(\w+\))?[a-z]$|%\w+%$|<[\w <>.:-]*>?$)"
    )
    .is_match(value);
    let without_placeholders = rules.wording.placeholders.removed_from(value);
    let is_blanked = regex!(r"^[xX*#•…._ \[\]<>()-]*$").is_match(&without_placeholders);
    is_variable || is_blanked || value.chars().count() < SHORTEST_SECRET
}

/// Whether a value is a piece of a program or of a command, which only refers to the secret.
fn is_code(value: &str) -> bool {
    let is_call =
        regex!(r"(?-u)^(?:[A-Za-z_:]+|[A-Za-z_]\w*[._][\w.:]+)(?:\(|\[|->)").is_match(value);
    let is_attribute = regex!(r"(?-u)^[a-z_]\w*(?:\.[A-Za-z_]+[0-9]?)+\)*$").is_match(value);
    let is_variable = regex!(
        r"^(?:[A-Z]+(?:_[A-Z0-9]+)+|[a-z]+(?:_[a-z]+[0-9]?)+)\)*$|^\$[A-Za-z_]+(?:$|[:.\[])"
    )
    .is_match(value);
    let is_path_or_option = regex!(r"(?-u)^[.~]?/[\w./-]+$|^--[a-z]").is_match(value);
    let is_bracketed = regex!(r"^[<\[({].*[>\])}]$").is_match(value);
    is_call || is_attribute || is_variable || is_path_or_option || is_bracketed
}

/// A value from a manual, a program's default, or one that its author has partly blanked.
fn is_sample(value: &str, rules: &Rules) -> bool {
    let is_abridged = regex!(r"(?i)\*\*\*|xxxx|\.\.\.|####|…|•|example|^redacted").is_match(value);
    // "my-password" is a sample, and "password-7Qx2k9" is not.
    let rest = rules.wording.placeholders.removed_from(value);
    let has_placeholder = rest.len() < value.len();
    let rest_is_a_password =
        rest.len() >= 6 && rest.contains(char::is_numeric) && rest.contains(char::is_alphabetic);
    is_abridged
        || has_name(&rules.wording.default_secrets, value)
        || (has_placeholder && !rest_is_a_password)
}

/// Whether some part of a value is jumbled as a machine would make it, and as no name is.
fn looks_random(value: &str) -> bool {
    const SHORTEST_PART: usize = 10;
    if regex!(r"(?i-u)^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$").is_match(value) {
        return !regex!("0000|1234").is_match(value);
    }
    if has_mixed_case(value) && value.contains(char::is_numeric) {
        return true;
    }
    let mut parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    parts.any(|part| {
        let switches = part
            .as_bytes()
            .windows(2)
            .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
            .count();
        part.len() >= SHORTEST_PART && (switches >= 3 || has_mixed_case(part))
    })
}

/// More capitals than `camelCase` has, and small letters too.
fn has_mixed_case(text: &str) -> bool {
    let capitals = text.bytes().filter(u8::is_ascii_uppercase).count();
    let small = text.bytes().filter(u8::is_ascii_lowercase).count();
    capitals * 4 >= text.len() && small * 5 >= text.len()
}

/// The real secrets that were found in a report. They are held in memory only.
#[derive(Clone, Default)]
pub struct SecretValues(BTreeSet<String>);

impl SecretValues {
    /// Keeps the real secrets of a probe's match, and says whether it had any.
    pub(super) fn collect(
        &mut self,
        probe: ProbeId,
        squeezed: &SqueezedText,
        found: &Match,
        rules: &Rules,
    ) -> bool {
        let Purpose::Secret(kind) = rules.probes[probe].purpose else {
            return false;
        };
        let secret = &rules.secrets[kind];
        if secret.is_excepted(squeezed.raw_row(squeezed.row_at(found.span.start))) {
            return false;
        }
        let mut has_real = false;
        for value in &found.values {
            // A token's general patterns must not report again what an earlier kind has found.
            let is_claimed = secret.random && self.0.contains(value);
            if !is_claimed && judge(value, secret, rules) == Verdict::Real {
                has_real = true;
                for word in value.split_whitespace() {
                    self.insert(word);
                }
            }
        }
        has_real
    }

    fn insert(&mut self, value: &str) {
        // A short plain word would take every other use of the word with it.
        let is_plain_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
        let shortest = if is_plain_word { 8 } else { 5 };
        if value.len() >= shortest && self.0.len() < MOST_VALUES {
            self.0.insert(value.into());
        }
    }

    pub fn extend(&mut self, other: &Self) {
        for value in &other.0 {
            self.insert(value);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mask(&self, text: &str) -> String {
        mask_values(text, &self.0)
    }

    /// The same for a text that was cut short at either end, perhaps in the middle of a secret.
    pub fn mask_excerpt(&self, excerpt: &str) -> String {
        let mut excerpt = self.mask(excerpt);
        for value in &self.0 {
            for (cut, _) in value.char_indices().skip(1) {
                let (head, tail) = value.split_at(cut);
                if let Some(rest) = excerpt
                    .strip_suffix('…')
                    .and_then(|text| text.strip_suffix(head))
                {
                    excerpt = format!("{rest}…");
                }
                if let Some(rest) = excerpt
                    .strip_prefix('…')
                    .and_then(|text| text.strip_prefix(tail))
                {
                    excerpt = format!("…{rest}");
                }
            }
        }
        excerpt
    }
}

/// Masks every byte that is part of one of the values, also where two of them overlap.
fn mask_values(text: &str, values: &BTreeSet<String>) -> String {
    let mut places = Vec::new();
    for value in values {
        for (start, _) in text.match_indices(value) {
            places.push(start..start + value.len());
        }
    }
    places.sort_by_key(|place| place.start);
    let mut masked = String::new();
    let mut copied = 0;
    for place in places {
        if place.start >= copied {
            masked.push_str(&text[copied..place.start]);
            masked.push_str(MASK);
        }
        copied = copied.max(place.end);
    }
    masked + &text[copied..]
}

pub struct Redacted {
    /// Every line is still in its place.
    pub text: String,
    /// The probes that found a real secret.
    pub probes: BTreeSet<ProbeId>,
    pub values: SecretValues,
}

/// Masks what the rules take for a secret, or for something that may be one.
pub fn redact(text: &str, rules: &Rules) -> Redacted {
    let squeezed = SqueezedText::new(text.as_bytes());
    let mut probes = BTreeSet::new();
    let mut values = SecretValues::default();
    let mut to_mask_by_line = BTreeMap::<u64, BTreeSet<String>>::new();
    rules.search_secrets(&squeezed, |probe, matches| {
        for found in matches {
            let row = squeezed.row_at(found.span.start);
            if values.collect(probe, &squeezed, &found, rules) {
                probes.insert(probe);
            }
            let suspects = found
                .values
                .iter()
                .filter(|value| !is_stand_in(value, rules));
            for row in squeezed.message(row) {
                let to_mask = to_mask_by_line.entry(squeezed.line_of(row)).or_default();
                let pieces = suspects.clone().flat_map(|value| value.lines());
                to_mask.extend(pieces.filter(|piece| !piece.is_empty()).map(String::from));
            }
        }
    });

    let mut lines = Vec::new();
    for (number, line) in (0..).zip(text.split('\n')) {
        let mut to_mask = to_mask_by_line.remove(&number).unwrap_or_default();
        if rules.wording.secret_cues.any_in(line) {
            to_mask.extend(password_like_words(line));
        }
        lines.push(mask_line(line, &to_mask));
    }
    Redacted {
        text: values.mask(&without_private_keys(&lines.join("\n"))),
        probes,
        values,
    }
}

/// The words that mix digits with both cases of letters, or with the signs that people put into passwords.
fn password_like_words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in regex!(r#"[^\s"'`,;:=\\]{8,}"#)
        .find_iter(line)
        .map(|word| word.as_str())
    {
        let is_mixed =
            word.contains(char::is_uppercase) || word.contains(['!', '#', '$', '%', '^', '*']);
        let has_letter_and_digit =
            word.contains(char::is_lowercase) && word.contains(char::is_numeric);
        if is_mixed && has_letter_and_digit && !word.contains('/') && !is_code(word) {
            words.push(word.to_owned());
        }
    }
    words
}

/// Patterns see a line without its escapes and colour codes, so a value may be spelled otherwise in the raw line.
/// Only then does the line lose its own spelling.
fn mask_line(line: &str, values: &BTreeSet<String>) -> String {
    if values.is_empty() {
        return line.into();
    }
    let cleaned = String::from_utf8_lossy(&clean(line.as_bytes())).into_owned();
    let is_escaped = |value: &String| cleaned.matches(value).count() > line.matches(value).count();
    let line = if values.iter().any(is_escaped) {
        &cleaned
    } else {
        line
    };
    mask_values(line, values)
}

/// Masks a PEM key to its last line, which is too short to be known by its looks.
fn without_private_keys(text: &str) -> String {
    if !text.contains("PRIVATE KEY") {
        return text.into();
    }
    // A whole key, whatever stands before its lines; one that has lost its end; one that has lost its start.
    let keys = regex!(
        r"(?s)(BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----)(?:(.*?)(-----END)|((?:[ \t\r\n>]|\\[nr]|[A-Za-z0-9+/=]{16,})+))|([A-Za-z0-9+/=]+(?:[ \t\r\n>]|\\[nr])*)(-----END [A-Z ]*PRIVATE KEY)"
    );
    let base64 =
        regex!(r#"[A-Za-z0-9+/=]{16,}|[A-Za-z0-9+/=]+((?:[ \t\r"',]|\\[nr])*(?:\n.*)?)\z"#);
    let mask_key = |key: &regex::Captures| {
        let part = |group| key.get(group).map_or("", |part| part.as_str());
        let contents = [part(2), part(4), part(5)].concat();
        let masked = base64.replace_all(&contents, format!("{MASK}$1"));
        [part(1), &masked, part(3), part(6)].concat()
    };
    keys.replace_all(text, mask_key).into_owned()
}

/// Masks long runs of base64, which may be a secret that no rule knows.
pub fn without_blobs(text: &str) -> String {
    let mask_if_random = |run: &regex::Captures| {
        if has_mixed_case(&run[0]) {
            MASK.to_owned()
        } else {
            run[0].to_owned()
        }
    };
    regex!(r"[A-Za-z0-9+/]{32,}={0,2}")
        .replace_all(text, mask_if_random)
        .into_owned()
}

/// A text without the values of an object's settings that are named like secrets, such as a pod's variables.
pub fn without_settings_of(object: &Value, text: &str) -> String {
    let mut values = BTreeSet::new();
    let mut to_visit = vec![object];
    while let Some(value) = to_visit.pop() {
        if let (Some(name), Some(setting)) = (value["name"].as_str(), value["value"].as_str())
            && regex!(r"(?i-u)pass|pwd|secret|token|key|credential").is_match(name)
            && setting.len() >= SHORTEST_SECRET
        {
            values.insert(setting.to_owned());
        }
        to_visit.extend(value.as_array().into_iter().flatten());
        to_visit.extend(
            value
                .as_object()
                .into_iter()
                .flat_map(|members| members.values()),
        );
    }
    mask_values(text, &values)
}

/// A text as it may be quoted, stored or indexed.
pub fn scrubbed(text: &str, rules: &Rules) -> String {
    without_blobs(&redact(text, rules).text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::layers::Stack;

    #[test]
    fn a_value_is_judged_by_its_looks_and_its_kind() {
        let rules = Rules::compile(&Stack::pack()).unwrap();
        for (kind, value, expected) in [
            ("password", "$tr0ngVc9!", Verdict::Real),
            ("password", "password-7Qx2k9", Verdict::Real),
            ("password", "my-password", Verdict::Doubtful),
            ("password", "root", Verdict::Doubtful),
            ("password", "np.ndarray(3)", Verdict::Doubtful),
            ("password", "/run/secrets/db", Verdict::Doubtful),
            ("password", "${DB_PASS}", Verdict::StandIn),
            ("password", "<redacted>", Verdict::StandIn),
            ("password", "XXXXXXXX", Verdict::StandIn),
            ("access-token", "9a08jv.c0izixk7cxtmnze7", Verdict::Real),
            ("access-token", "abcdef.0123456789abcdef", Verdict::Doubtful),
            ("access-token", "getAccessTokenFromCache", Verdict::Doubtful),
        ] {
            let secret = rules
                .secrets
                .iter()
                .find(|secret| secret.id == kind)
                .unwrap();
            assert_eq!(judge(value, secret, &rules), expected, "{kind} {value}");
        }
    }

    #[test]
    fn redaction_masks_the_secret_and_keeps_the_rest_in_its_place() {
        let rules = Rules::compile(&Stack::pack()).unwrap();
        for (text, expected) in [
            (
                "  password: Vm18PGJgq7!\n  user: bob",
                "  password: [redacted]\n  user: bob",
            ),
            (
                "Vm18PGJgq7! fails\n\npassword=Vm18PGJgq7!",
                "[redacted] fails\n\npassword=[redacted]",
            ),
            (
                "db_password=root\n\nlog in as root",
                "db_password=[redacted]\n\nlog in as root",
            ),
            (
                r#"{\"password\":\"a\u0026b-7Qx2k\"}"#,
                r#"{"password":"[redacted]"}"#,
            ),
            (
                "cannot get token: unauthorized by the server",
                "cannot get token: unauthorized by the server",
            ),
            (
                "k9Zq2w==\n-----END EC PRIVATE KEY-----",
                "[redacted]\n-----END EC PRIVATE KEY-----",
            ),
        ] {
            assert_eq!(redact(text, &rules).text, expected);
        }
    }
}
