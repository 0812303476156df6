use std::io::Write;

use super::{exit::Exit, setup::Setup, show};
use crate::text::count;

/// List the jobs that keep failing, or retry them
///
/// When a job, such as triaging one issue, fails repeatedly, the service parks it, which means that it tries the
/// job only every six hours. This lists the parked jobs with their last errors. It writes nothing to GitHub itself,
/// but the service may do so when it retries a job.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook parked
  firstlook parked --retry")]
pub struct Args {
    /// Ask the running service to try the failing jobs again now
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
        writeln!(out, "No job has been parked for failing repeatedly.")?;
    } else {
        let rows = parked.into_iter().map(|job| [job.name, job.error]);
        writeln!(out, "{}", show::table(["Job", "Last error"], rows))?;
    }
    Ok(Exit::Success)
}
