use std::io::Write;

use super::{Setup, show};
use crate::text::count;

/// List the work that keeps failing, or retry it
#[derive(clap::Args)]
pub struct Args {
    /// Have the service try it again now
    #[arg(long)]
    retry: bool,
}

pub async fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<bool> {
    let engine = setup.without_new_database().engine().await?;
    let parked = engine
        .store
        .failures(crate::store::jobs::PARKED_AFTER)
        .await?;
    if args.retry {
        writeln!(
            out,
            "{} will be tried again.",
            count(engine.store.retry_failing().await? as usize, "job")
        )?;
    } else if parked.is_empty() {
        writeln!(out, "Nothing is parked.")?;
    } else {
        writeln!(
            out,
            "{}",
            show::table(["Work", "Last error"], parked.into_iter().map(Into::into))
        )?;
    }
    Ok(true)
}
