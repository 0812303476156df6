use std::io::Write;

use super::{exit::Exit, setup::Setup, show};
use crate::text::count;

/// List the work that keeps failing, or retry it
#[derive(clap::Args)]
pub struct Args {
    /// Have the service try it again now
    #[arg(long)]
    retry: bool,
}

pub async fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let engine = setup.without_new_database().engine().await?;
    let parked = engine.store.parked_jobs().await?;
    if args.retry {
        let retried = engine.store.retry_failing().await?;
        writeln!(
            out,
            "{} will be tried again.",
            count(retried as usize, "job")
        )?;
    } else if parked.is_empty() {
        writeln!(out, "Nothing is parked.")?;
    } else {
        let rows = parked.into_iter().map(|job| [job.name, job.error]);
        writeln!(out, "{}", show::table(["Work", "Last error"], rows))?;
    }
    Ok(Exit::Success)
}
