//! Turns a comment into HTML that is safe to show.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::regex;

/// Of raw HTML only the comment's own bare tags are kept, and of links only those to the web.
pub fn to_html(markdown: &str) -> String {
    let has_foreign_tag = |html: &str| {
        regex!(r"</?(?:sub|br|details|summary)>")
            .replace_all(html, "")
            .contains('<')
    };
    let mut is_in_dropped_link = false;
    let mut events = Vec::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Html(html) | Event::InlineHtml(html) if has_foreign_tag(&html) => {
                events.push(Event::Text(html))
            }
            Event::Start(Tag::Link { dest_url, .. }) if !dest_url.starts_with("http") => {
                is_in_dropped_link = true
            }
            Event::End(TagEnd::Link) if is_in_dropped_link => is_in_dropped_link = false,
            event => events.push(event),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}
