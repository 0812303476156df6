//! Attachments, which GitHub shows only as links in the Markdown.

use itertools::Itertools;
use url::Url;

use regex::regex;

const NOT_LOGS: [&str; 12] = [
    "png", "jpg", "jpeg", "gif", "svg", "webp", "mp4", "mov", "pdf", "docx", "xlsx", "pptx",
];

/// The links in a post that have an attachment's path. Which hosts may be asked is decided when fetching.
pub fn attachments(text: &str) -> Vec<Url> {
    let links = regex!(r#"https?://[^ \t\r\n<>()\[\]"'`]+"#).find_iter(text);
    let urls = links.filter_map(|link| {
        Url::parse(
            link.as_str()
                .trim_end_matches(['.', ',', ';', ':', '!', '?']),
        )
        .ok()
    });
    let is_attachment = |url: &Url| {
        regex!(r"^/(?:user-attachments|[^/]+/[^/]+)/files/[0-9]+/[^/]+$").is_match(url.path())
            && !crate::text::among(NOT_LOGS, url.path().rsplit('.').next().unwrap_or_default())
    };
    urls.filter(is_attachment).unique().collect()
}

pub fn file_name(url: &Url) -> String {
    let name = url.path().rsplit('/').next().unwrap_or_default();
    percent_encoding::percent_decode_str(name)
        .decode_utf8_lossy()
        .into_owned()
}
