use std::{io::Write, path::PathBuf};

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;

use super::setup::read;
use crate::{
    insights::init,
    report::template::{FOLDER, SINGLE_FILES, Templates},
};

/// Print starter rules from a checkout's issue forms and templates
#[derive(clap::Args)]
pub struct Args {
    /// The checkout
    #[arg(default_value = ".")]
    path: PathBuf,
}

pub fn run(args: Args, out: &mut impl Write) -> anyhow::Result<bool> {
    let root = args
        .path
        .canonicalize()
        .with_context(|| format!("cannot read {}", args.path.display()))?;
    ensure!(
        root.is_dir(),
        "{} is a file; name the checkout's folder",
        args.path.display()
    );
    let places = SINGLE_FILES
        .into_iter()
        .chain([FOLDER])
        .flat_map(|place| [root.join(place), root.join(place.to_lowercase())]);
    let mut files = Vec::new();
    for place in places
        .filter_map(|place| place.canonicalize().ok())
        .unique()
    {
        match place.is_dir() {
            true => files.extend(
                place
                    .read_dir()?
                    .map_ok(|entry| entry.path())
                    .collect::<Result<Vec<_>, _>>()?
                    .into_iter()
                    .sorted(),
            ),
            false => files.push(place),
        }
    }
    let (mut templates, mut texts) = (Templates::default(), String::new());
    for file in files.iter().filter(|file| file.is_file()) {
        let text = read(file)?;
        templates
            .add(&file.to_string_lossy(), &text)
            .map_err(|reason| anyhow!("{} is no issue form: {reason}", file.display()))?;
        texts += &text;
    }
    if files.is_empty() {
        tracing::warn!(
            "{} has no {FOLDER}, so these rules define no fields",
            args.path.display()
        );
    }
    write!(
        out,
        "{}",
        init::rules(
            &templates.questions,
            &texts,
            &root.file_name().unwrap_or_default().to_string_lossy()
        )
    )?;
    Ok(true)
}
