use std::{io::Write, path::PathBuf};

use anyhow::Context;

use super::{exit::Exit, input, project::ProjectRules, setup::Setup};
use crate::{duplicates::fit::fit, tools::backtest};

/// Fit the duplicate search's weights to histories, and print them for FIRSTLOOK_WEIGHTS
#[derive(clap::Args)]
pub struct Args {
    /// Histories whose duplicates are marked with `duplicate_of`; `sync --export` writes one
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
