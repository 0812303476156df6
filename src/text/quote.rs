//! Putting other people's text into Markdown so that it stays text.

use itertools::Itertools;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex, regex};

/// `text` as one code span, in which nothing mentions, links or closes anything.
pub fn code(text: &str) -> String {
    let text = text
        .split(is_invisible)
        .filter(|word| !word.is_empty())
        .join(" ");
    let most_backticks = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(most_backticks + 1);
    let padding = if most_backticks > 0 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn is_invisible(character: char) -> bool {
    let changes_direction = matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    character.is_whitespace() || character.is_control() || changes_direction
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
    let own_page = own_page.unwrap_or(GITHUB).to_lowercase();
    let is_own =
        |repository: &str| own_page.contains(&format!("/{}/issues/", repository.to_lowercase()));

    let addresses = regex!(
        r"(?-u)https?://(?:www\.)?github\.com/(([\w.-]+/[\w.-]+)/(?:issues|pull|discussions)/[0-9])"
    );
    let markdown = replace_outside(markdown, is_code, addresses, |found| {
        if is_own(&found[2]) {
            found[0].to_owned()
        } else {
            format!("{REDIRECT}{}", &found[1])
        }
    });
    // A short reference is to the same GitHub instance, and only github.com has the redirect.
    if !own_page.starts_with(GITHUB) {
        return markdown;
    }
    let short_references = regex!(r"(?-u)(^|[\s(])([\w-]+/[\w.-]+)#([0-9]+)\b");
    replace_outside(&markdown, is_code_or_link, short_references, |found| {
        let (whole, [before, repository, number]) = found.extract();
        if is_own(repository) {
            whole.to_owned()
        } else {
            format!("{before}[{repository}#{number}]({REDIRECT}{repository}/issues/{number})")
        }
    })
}

/// The same Markdown with each mention of a person or a team as code, however its `@` is spelled.
pub fn without_pings(markdown: &str) -> String {
    let mentions = regex!(
        r"(?i)(^|[^a-z0-9/`\\])(?:\\?@|&#0*64;|&#x0*40;|&commat;)([a-z0-9][a-z0-9-]*(?:/[a-z0-9_-]+)?)"
    );
    replace_outside(markdown, is_code, mentions, |found| {
        format!("{}`@{}`", &found[1], &found[2])
    })
}

const GITHUB: &str = "https://github.com/";
const REDIRECT: &str = "https://redirect.github.com/";

fn is_code(event: &Event) -> bool {
    matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
}

fn is_code_or_link(event: &Event) -> bool {
    is_code(event) || matches!(event, Event::Start(Tag::Link { .. }))
}

/// Replaces a pattern's matches, except those that end inside a protected element.
fn replace_outside(
    markdown: &str,
    is_protected: fn(&Event) -> bool,
    pattern: &Regex,
    replace: impl Fn(&Captures) -> String,
) -> String {
    let elements = Parser::new(markdown).into_offset_iter();
    let protected = elements
        .filter(|(event, _)| is_protected(event))
        .map(|(_, place)| place)
        .collect_vec();
    let replace_one = |found: &Captures| {
        let last_byte = found.get_match().end() - 1;
        if protected.iter().any(|place| place.contains(&last_byte)) {
            found[0].to_owned()
        } else {
            replace(found)
        }
    };
    pattern.replace_all(markdown, replace_one).into_owned()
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
