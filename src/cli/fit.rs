use std::{io::Write, path::PathBuf};

use anyhow::Context;

use super::{exit::Exit, input, project::ProjectRules, setup::Setup};
use crate::{duplicates::fit::fit, tools::backtest};

/// Tune the search for duplicates on your own issues
///
/// This learns from issues that were marked as duplicates how much each kind of similarity should count, and prints
/// those weights as TOML. To use them, save them in a file and set FIRSTLOOK_WEIGHTS to its path. It does not
/// contact GitHub.
#[derive(clap::Args)]
#[command(after_help = "Example:
  firstlook fit issues.jsonl > weights.toml")]
pub struct Args {
    /// Files of issues in which each duplicate names its original in `duplicate_of`. `firstlook sync --export`
    /// writes such a file
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args, setup: &Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let rules = ProjectRules::here(setup)?;
    rules.announce();
    let mut examples = Vec::new();
    for file in &args.files {
        examples.extend(backtest::examples(&input::history(file)?, rules.reader()));
    }
    let model = fit(&examples)
        .context("there is nothing to learn from: no issue has an earlier, similar one as its `duplicate_of`")?;
    let marked = examples
        .iter()
        .filter(|example| !example.right.is_empty())
        .count();
    write!(
        out,
        "# Written by `firstlook fit`, from {marked} duplicates among {} issues.\n{}",
        examples.len(),
        toml::to_string(&model)?
    )?;
    Ok(Exit::Success)
}
