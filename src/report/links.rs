//! What a post links to: attachments, which GitHub shows only as links in the Markdown, and other issues.

use std::collections::BTreeSet;

use itertools::Itertools;
use url::Url;

use regex::regex;

const NOT_LOGS: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "svg", "webp", "bmp", "tif", "tiff", "mp4", "mov", "webm", "mp3",
    "wav", "pdf", "doc", "docx", "xls", "xlsx", "xlsm", "pptx", "odt", "ods", "odp", "odg", "dmp",
    "pdb", "msg",
];

/// The links in a post that have an attachment's path. Which hosts may be asked is decided when fetching.
pub fn attachments(text: &str) -> Vec<Url> {
    let mut urls = Vec::new();
    for link in regex!(r#"https?://[^ \t\r\n<>()\[\]"'`]+"#).find_iter(text) {
        let link = link
            .as_str()
            .trim_end_matches(['.', ',', ';', ':', '!', '?']);
        if let Ok(url) = Url::parse(link)
            && may_be_log(&url)
        {
            urls.push(url);
        }
    }
    urls.into_iter().unique().collect()
}

fn may_be_log(url: &Url) -> bool {
    let is_attachment =
        regex!(r"^/(?:user-attachments|[^/]+/[^/]+)/files/[0-9]+/[^/]+$").is_match(url.path());
    let extension = url.path().rsplit('.').next().unwrap_or_default();
    is_attachment && !crate::text::has_name(NOT_LOGS, extension)
}

pub fn file_name(url: &Url) -> String {
    let name = url.path().rsplit('/').next().unwrap_or_default();
    percent_encoding::percent_decode_str(name)
        .decode_utf8_lossy()
        .into_owned()
}

/// The numbers of the repository's own issues that a text points to. `own_page` is the address of one of them.
pub fn cited_issues(text: &str, own_page: Option<&str>) -> BTreeSet<i64> {
    let mut numbers = BTreeSet::new();
    // A debugger numbers its frames `#1  0x…`.
    for found in regex!(r"(?-u)(?:^|[\s(\[,])#([0-9]+)\b( +0x|  )?").captures_iter(text) {
        if found.get(2).is_none() {
            numbers.extend(found[1].parse::<i64>());
        }
    }
    for found in regex!(r"(?-u)(/[\w.-]+/[\w.-]+/issues/)([0-9]+)").captures_iter(text) {
        if own_page.is_none_or(|page| page.to_lowercase().contains(&found[1].to_lowercase())) {
            numbers.extend(found[2].parse::<i64>());
        }
    }
    numbers
}
