//! The files on a repository's default branch.

use base64::{Engine, prelude::BASE64_STANDARD};
use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{
    client::segment,
    error::{Error, Result},
    read::Api,
};
use crate::report::template;

const MOST_TEMPLATES: usize = 20;

/// What the contents API gives for a path.
#[derive(Deserialize)]
#[serde(untagged)]
enum PathContents {
    Folder(Vec<FolderEntry>),
    File {
        content: Option<String>,
        size: Option<u64>,
    },
}

#[derive(Deserialize)]
struct FolderEntry {
    name: String,
}

pub enum FileContents {
    Text(String),
    Absent,
    /// These credentials may not read the repository's files, so nobody knows whether it is there.
    Forbidden,
    /// It is there, and this is why it cannot be read.
    Unreadable(&'static str),
}

impl From<PathContents> for FileContents {
    fn from(contents: PathContents) -> Self {
        let PathContents::File {
            content: Some(encoded),
            size,
        } = contents
        else {
            return Self::Unreadable("it is not an ordinary file");
        };
        if encoded.is_empty() && size != Some(0) {
            return Self::Unreadable(
                "it is over 1 MB, which GitHub does not send; split it with `include`",
            );
        }
        let Ok(bytes) = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>())
        else {
            return Self::Unreadable("GitHub sent it damaged");
        };
        Self::Text(crate::text::read(bytes.as_slice()).unwrap_or_default())
    }
}

impl Api {
    async fn contents(&self, path: &str) -> Result<PathContents> {
        let path = path
            .split('/')
            .filter(|part| !matches!(*part, "" | "." | ".."))
            .map(segment)
            .join("/");
        self.client
            .get(&self.path(format!("contents/{path}")))
            .await
    }

    /// Only a 404 means that there is no such file.
    pub async fn file(&self, path: &str) -> Result<FileContents> {
        match self.contents(path).await {
            Ok(contents) => Ok(contents.into()),
            Err(Error::NotFound) => Ok(FileContents::Absent),
            Err(Error::Refused { status: 403, .. }) => Ok(FileContents::Forbidden),
            Err(error) => Err(error),
        }
    }

    /// When the rules or a workflow may last have changed.
    pub async fn last_change_of_setup(&self) -> Result<Option<Timestamp>> {
        let commits: Value = match self
            .client
            .get(&self.path("commits?path=.github&per_page=1"))
            .await
        {
            Ok(commits) => commits,
            // An empty repository answers 409.
            Err(Error::NotFound | Error::Refused { .. }) => return Ok(None),
            Err(error) => return Err(error),
        };
        Ok(commits[0]["commit"]["committer"]["date"]
            .as_str()
            .and_then(|date| date.parse().ok()))
    }

    /// The issue templates that can be read.
    pub async fn templates(&self) -> Result<template::Templates> {
        let paths: Vec<String> = match self.contents(template::FOLDER).await {
            Ok(PathContents::Folder(entries)) => entries
                .iter()
                .map(|entry| format!("{}/{}", template::FOLDER, entry.name))
                .collect(),
            Ok(PathContents::File { .. }) => vec![template::FOLDER.into()],
            Err(Error::NotFound) => vec![template::SINGLE_FILES[0].into()],
            Err(Error::Refused { status: 403, .. }) => Vec::new(),
            Err(error) => return Err(error),
        };
        let mut templates = template::Templates::default();
        for path in paths.iter().take(MOST_TEMPLATES) {
            if let FileContents::Text(text) = self.file(path).await?
                && templates.add(path, &text).is_err()
            {
                tracing::warn!(template = path, "cannot read this issue form");
            }
        }
        Ok(templates)
    }
}
