//! Attachments, which GitHub shows only as links in the Markdown.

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
