//! What a repository's checkout holds: its rules file, its remotes and its issue templates.

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use itertools::Itertools;
use regex::regex;

use super::setup::read;
use crate::{
    report::template::{FOLDER, SINGLE_FILES, Templates},
    rules::REPOSITORY_FILE,
};

/// The rules file of the checkout that holds the working folder, as a path from there.
pub fn rules_file() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let levels_up = here
        .ancestors()
        .position(|folder| folder.join(".git").exists());
    let mut folder = PathBuf::new();
    for _ in 0..=levels_up.unwrap_or(0) {
        let path = folder.join(REPOSITORY_FILE);
        if path.is_file() {
            return Some(path);
        }
        folder.push("..");
    }
    None
}

/// Whether we are in a checkout that has rules, and this repository among its remotes.
pub fn is_clone_of(repository: &str) -> bool {
    let root = rules_file().and_then(|rules| root_of(&rules));
    let Some(Ok(config)) = root.map(|root| read(&root.join(".git/config"))) else {
        return false;
    };
    let remotes = regex!(r"(?m)^\s*url = .*[/:]([^/:\s]+/[^/\s]+?)(?:\.git)?/?\s*$");
    remotes
        .captures_iter(&config)
        .any(|remote| remote[1].eq_ignore_ascii_case(repository))
}

/// The root of the checkout whose rules file this is.
pub fn root_of(rules: &Path) -> Option<PathBuf> {
    let rules = std::path::absolute(rules).ok()?;
    if !rules.ends_with(REPOSITORY_FILE) {
        return None;
    }
    Some(rules.parent()?.parent()?.into())
}

pub fn templates_in(root: &Path) -> anyhow::Result<Templates> {
    let mut templates = Templates::default();
    for file in template_files(root)?.iter().filter(|file| file.is_file()) {
        templates
            .add(&file.to_string_lossy(), &read(file)?)
            .map_err(|reason| anyhow!("{} is not a valid issue form: {reason}", file.display()))?;
    }
    Ok(templates)
}

fn template_files(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut places = Vec::new();
    for name in SINGLE_FILES.into_iter().chain([FOLDER]) {
        places.extend(root.join(name).canonicalize());
        places.extend(root.join(name.to_lowercase()).canonicalize());
    }
    let mut files = Vec::new();
    for place in places.into_iter().unique() {
        if place.is_dir() {
            let entries: Vec<PathBuf> = place
                .read_dir()?
                .map_ok(|entry| entry.path())
                .try_collect()?;
            files.extend(entries.into_iter().sorted());
        } else {
            files.push(place);
        }
    }
    Ok(files)
}
