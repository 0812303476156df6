use anyhow::Context;
use secrecy::ExposeSecret;

use super::Setup;
use crate::{
    github::{GitHub, webhook::Verifier},
    service,
};

/// Run the webhook service, with its timers and the maintainers' pages
#[derive(clap::Args)]
pub struct Args {
    /// Log each plan, and write nothing to GitHub [env: FIRSTLOOK_DRY_RUN]
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, mut setup: Setup) -> anyhow::Result<bool> {
    setup.settings.dry_run |= args.dry_run;
    let secret = setup
        .settings
        .github
        .webhook_secret
        .as_ref()
        .map(ExposeSecret::expose_secret)
        .filter(|secret| !secret.trim().is_empty());
    let hint = "set FIRSTLOOK_GITHUB__WEBHOOK_SECRET to the webhook's secret; without one, anyone could send deliveries";
    let verifier = Verifier::new(secret.context(hint)?);
    GitHub::new(&setup.settings.github)?.require_credentials()?;
    service::serve(setup.engine().await?, verifier)
        .await
        .map(|()| true)
}
