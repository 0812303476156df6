use anyhow::Context;

use super::{exit::Exit, setup::Setup};
use crate::{
    github::{GitHub, webhook::Verifier},
    server,
};

/// Run the bot as a service that receives GitHub webhooks
///
/// The service triages issues as GitHub reports them, checks regularly for events that it missed, and serves web
/// pages for maintainers. It labels, comments on and closes issues as the rules say, unless you add --dry-run. It
/// needs GitHub credentials and the webhook's secret, which `firstlook doctor` checks.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook serve --config settings.toml --dry-run
  firstlook serve --config settings.toml")]
pub struct Args {
    /// Log what would be done, and write nothing to GitHub [env: FIRSTLOOK_DRY_RUN]
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, mut setup: Setup) -> anyhow::Result<Exit> {
    setup.settings.dry_run |= args.dry_run;
    let settings = &setup.settings;
    let secret = settings.github.webhook_secret().context(
        "set FIRSTLOOK_GITHUB__WEBHOOK_SECRET to the webhook's secret; without one, anyone could send events in GitHub's name",
    )?;
    // This is checked before a database is created.
    GitHub::new(&settings.github)?.require_credentials()?;
    server::serve(settings, setup.engine().await?, Verifier::new(secret)).await?;
    Ok(Exit::Success)
}
