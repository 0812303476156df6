use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;

use super::{exit::Exit, setup::read};
use crate::{
    report::template::{FOLDER, SINGLE_FILES, Templates},
    tools::init,
};

/// Print starter rules from a checkout's issue forms and templates
#[derive(clap::Args)]
pub struct Args {
    /// The checkout
    #[arg(default_value = ".")]
    path: PathBuf,
}

pub fn run(args: &Args, out: &mut impl Write) -> anyhow::Result<Exit> {
    let shown_path = args.path.display();
    let root = args
        .path
        .canonicalize()
        .with_context(|| format!("cannot read {shown_path}"))?;
    ensure!(
        root.is_dir(),
        "{shown_path} is a file; name the checkout's folder"
    );
    let files = template_files(&root)?;
    if files.is_empty() {
        tracing::warn!("{shown_path} has no {FOLDER}, so these rules define no fields");
    }

    let mut templates = Templates::default();
    let mut texts = String::new();
    for file in files.iter().filter(|file| file.is_file()) {
        let text = read(file)?;
        templates
            .add(&file.to_string_lossy(), &text)
            .map_err(|reason| anyhow!("{} is no issue form: {reason}", file.display()))?;
        texts += &text;
    }
    let project = root.file_name().unwrap_or_default().to_string_lossy();
    write!(
        out,
        "{}",
        init::rules(&templates.questions, &texts, &project)
    )?;
    Ok(Exit::Success)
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
