//! Putting other people's text into Markdown so that it stays text.

use itertools::Itertools;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, regex};

/// `text` as one code span, in which nothing mentions, links or closes anything.
pub fn code(text: &str) -> String {
    let invisible = |c: char| {
        c.is_whitespace()
            || c.is_control()
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    let text = text
        .split(invisible)
        .filter(|word| !word.is_empty())
        .join(" ");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if text.contains('`') || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// The same Markdown with no line that Prow would run as a command.
pub fn without_commands(markdown: &str) -> String {
    regex!(r"(?mR)^([ \t]*)/")
        .replace_all(markdown, "$1&#47;")
        .into_owned()
}

/// The same Markdown with its references to other repositories' issues led through `redirect.github.com`,
/// so that they leave no "mentioned this" entry there. `own_page` is the address of the issue that it is for.
pub fn without_mentions_elsewhere(markdown: &str, own_page: Option<&str>) -> String {
    let own_page = own_page.unwrap_or("https://github.com/").to_lowercase();
    let references = regex!(
        r"(?-u)(https?://(?:www\.)?github\.com/([\w.-]+/[\w.-]+)/(?:issues|pull|discussions)/[0-9])|\b([\w-]+/[\w.-]+)#([0-9]+)\b"
    );
    let code_and_links = Parser::new(markdown).into_offset_iter().collect_vec();
    let is_within = |at: usize, is_kind: fn(&Event) -> bool| {
        code_and_links
            .iter()
            .any(|(event, range)| is_kind(event) && range.contains(&at))
    };
    let redirect = |found: &Captures| {
        let reference = found.get_match();
        let repository = found
            .get(2)
            .or(found.get(3))
            .map_or("", |name| name.as_str());
        let is_own = own_page.contains(&format!("/{}/issues/", repository.to_lowercase()));
        let is_code = is_within(reference.start(), |event| {
            matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
        });
        if is_own || is_code {
            return reference.as_str().to_owned();
        }
        let Some(number) = found.get(4) else {
            return regex!(r"^https?://[^/]+")
                .replace(reference.as_str(), "https://redirect.github.com")
                .into_owned();
        };
        // A short reference is to the same GitHub instance, and only github.com has the redirect.
        let is_in_link = is_within(reference.start(), |event| {
            matches!(event, Event::Start(Tag::Link { .. }))
        });
        if is_in_link
            || markdown[..reference.start()].ends_with(['/', '.'])
            || !own_page.starts_with("https://github.com/")
        {
            return reference.as_str().to_owned();
        }
        format!(
            "[{}](https://redirect.github.com/{repository}/issues/{})",
            reference.as_str(),
            number.as_str()
        )
    };
    references.replace_all(markdown, redirect).into_owned()
}

#[cfg(test)]
mod tests {
    use super::without_mentions_elsewhere;

    #[test]
    fn only_references_to_other_repositories_are_redirected() {
        let unchanged = [
            "https://github.com/acme/widget/issues/7 and acme/widget#7 and #7",
            "`https://github.com/a/b/issues/7` `a/b#7`",
            "https://github.com/a/b/blob/main/README.md https://docs.test/guide/install#7",
        ];
        let changed = [
            (
                "[a/b#7](https://github.com/a/b/pull/7)",
                "[a/b#7](https://redirect.github.com/a/b/pull/7)",
            ),
            (
                "See http://github.com/a/b/issues/7.",
                "See https://redirect.github.com/a/b/issues/7.",
            ),
            (
                "See a/b#7.",
                "See [a/b#7](https://redirect.github.com/a/b/issues/7).",
            ),
        ];
        for (markdown, expected) in unchanged
            .map(|text| (text, text))
            .into_iter()
            .chain(changed)
        {
            assert_eq!(
                without_mentions_elsewhere(
                    markdown,
                    Some("https://github.com/Acme/widget/issues/1")
                ),
                expected
            );
        }
    }
}
