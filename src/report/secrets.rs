//! Finding secrets, and taking them out of a text before anything else reads it.

use std::{borrow::Cow, collections::BTreeSet};

use aho_corasick::{AhoCorasick, MatchKind};

use crate::{
    rules::{ProbeId, Purpose, Rules},
    text::{normal::clean, page::Page, regex},
};

const MASK: &str = "[redacted]";

/// Whether a value that stands where a secret would is one, rather than a mask, a variable or a sample.
pub(super) fn is_real(value: &str, rules: &Rules) -> bool {
    let stand_in = regex!(
        r"(?i-u)^[<\[({$%*/~]|^--|\*\*|xxx|\.\.\.|###|^redacted|example(?:key)?$|(?u:^.?.?.?$|…|•)"
    );
    // "my-password" is a stand-in, and "password-7Qx2k9" is not.
    let rest = rules.wording.placeholders.removed_from(value);
    let is_random =
        rest.len() >= 8 && rest.contains(char::is_numeric) && rest.contains(char::is_uppercase);
    !stand_in.is_match(value) && (rest.len() == value.len() || is_random)
}

/// The text with each secret masked and every line in its place, and the probes that found them.
pub fn redact<'a>(text: &'a str, rules: &Rules) -> (Cow<'a, str>, BTreeSet<ProbeId>) {
    let page = Page::new(text.as_bytes());
    let (mut found, mut secret_lines, mut pieces) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    rules.search(&page, |probe, matches| {
        if rules.probes[probe].purpose != Purpose::Secret {
            return;
        }
        for matched in matches {
            for value in matched.values.iter().filter(|value| is_real(value, rules)) {
                found.insert(probe);
                secret_lines.extend(
                    page.record(page.row_at(matched.span.start))
                        .map(|row| page.line_of(row)),
                );
                pieces.extend(value.split_whitespace().map(String::from));
            }
        }
    });
    if found.is_empty() {
        return (text.into(), found);
    }
    // A password that is a plain word would take every other use of the word with it.
    let distinctive =
        |piece: &&String| piece.len() >= 8 && !piece.bytes().all(|byte| byte.is_ascii_lowercase());
    let finder = |pieces: Vec<&String>| {
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(pieces)
            .ok()
    };
    let (near, far) = (
        finder(pieces.iter().collect()),
        finder(pieces.iter().filter(distinctive).collect()),
    );
    let mask = |finder: &Option<AhoCorasick>, line: &str| match finder {
        Some(finder) => {
            let mut masked = String::new();
            finder.replace_all_with(line, &mut masked, |_, _, masked| {
                masked.push_str(MASK);
                true
            });
            without_blobs(&masked)
        }
        None => MASK.into(),
    };
    let lines =
        (0..)
            .zip(text.split('\n'))
            .map(|(number, line)| match secret_lines.contains(&number) {
                true => mask(&near, &String::from_utf8_lossy(&clean(line.as_bytes()))),
                false => mask(&far, line),
            });
    (lines.collect::<Vec<_>>().join("\n").into(), found)
}

/// Masks what may be a secret that no rule knows: long runs of base64, and the likes of a URL's signature.
pub fn without_blobs(text: &str) -> String {
    let text = regex!(r"(?i-u)((?:signature|sig|token|key|secret|credential)=)[\w%+/=~.-]{20,}")
        .replace_all(text, format!("${{1}}{MASK}"));
    let mask_random = |run: &regex::Captures| {
        let share =
            |class: fn(&u8) -> bool| run[0].bytes().filter(class).count() * 100 / run[0].len();
        let is_random = share(u8::is_ascii_uppercase) >= 25 && share(u8::is_ascii_lowercase) >= 20;
        if is_random { MASK } else { &run[0] }.to_owned()
    };
    regex!(r"[A-Za-z0-9+/]{32,}={0,2}")
        .replace_all(&text, mask_random)
        .into_owned()
}

/// A text as it may be stored or indexed.
pub fn scrubbed(text: &str, rules: &Rules) -> String {
    without_blobs(&redact(text, rules).0)
}
