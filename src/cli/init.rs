use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

use super::{
    checkout::templates_in,
    exit::Exit,
    fetched::{Fetched, named_repository},
    input,
    setup::{Setup, block_on},
};
use crate::{report::template::FOLDER, tools::init};

/// Print starter rules for your project
///
/// This reads the project's issue templates to learn what reporters are asked. If it has past issues, it also
/// learns which words in a title lead the maintainers to add which label. Save the output as
/// .github/firstlook.toml. It writes nothing to GitHub.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook init owner/repo > .github/firstlook.toml
  firstlook init . --history issues.jsonl")]
pub struct Args {
    /// A local checkout, or a GitHub repository whose templates and issues are downloaded
    #[arg(default_value = ".", value_name = "PATH|OWNER/REPO")]
    project: PathBuf,
    /// Learn how the maintainers label issues from this file, which `firstlook sync --export` writes
    #[arg(long, value_name = "FILE.jsonl")]
    history: Option<PathBuf>,
}

pub fn run(args: &Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let rules = match named_repository(&args.project) {
        Some(name) if args.history.is_none() => {
            block_on(Fetched::read(&name, setup))?.starter_rules()
        }
        _ => for_checkout(&args.project, args.history.as_deref())?,
    };
    write!(out, "{rules}")?;
    Ok(Exit::Success)
}

fn for_checkout(path: &Path, history: Option<&Path>) -> anyhow::Result<String> {
    let shown_path = path.display();
    let root = path
        .canonicalize()
        .with_context(|| format!("cannot read {shown_path}"))?;
    ensure!(
        root.is_dir(),
        "{shown_path} is a file; name the checkout's folder"
    );
    let templates = templates_in(&root)?;
    if templates.text.is_empty() {
        tracing::warn!(
            "{shown_path} has no {FOLDER}, so these rules do not read details such as the version from reports"
        );
    }
    let mut issues = Vec::new();
    if let Some(history) = history {
        issues = input::history(history)?;
        ensure!(!issues.is_empty(), "{} holds no issue", history.display());
    }
    let project = root.file_name().unwrap_or_default().to_string_lossy();
    Ok(init::rules(&templates, &issues, &project))
}
