use std::io::Write;

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    setup::{Setup, repository_name},
    show,
    sync::sync,
};
use crate::{
    engine::look::{Look, Writes},
    github::pacing::Priority,
    history::{DiagnosisSummary, IssueRecord},
    plan::situation::Occasion,
    rules::problem::hint,
    store::{Columns, Selection},
};

#[derive(clap::Args)]
pub struct Args {
    /// The repository whose open issues are checked
    #[arg(value_name = "OWNER/REPO", value_parser = repository_name)]
    repository: String,
    /// The `id` of the signature in the rules
    signature: String,
    /// Post or update the diagnosis on each matching issue
    #[arg(long)]
    apply: bool,
}

pub async fn run(args: &Args, setup: &Setup, out: &mut impl Write) -> anyhow::Result<()> {
    let id = args.signature.as_str();
    let engine = setup.engine().await?;
    let mut writes = Writes::None;
    if args.apply {
        engine.github.require_credentials()?;
        writes = Writes::Paced(Priority::Background);
    }
    let source = engine.sources.named(&args.repository).await?;
    let config = engine.configs.get(&source).await?;
    if config.rules.signature(id).is_none() {
        let ids = config
            .rules
            .signatures
            .iter()
            .map(|signature| signature.spec.id.as_str());
        anyhow::bail!(
            "the rules of {} have no signature `{id}`; {}",
            args.repository,
            hint(id, ids)
        );
    }

    sync(&engine, &source).await?;
    let is_explained = |record: &IssueRecord| {
        let summary = DiagnosisSummary::read(&record.issue, &config.rules, &config.templates);
        summary.signature.as_deref() == Some(id)
    };
    let open = engine
        .store
        .history(source.id, Selection::Open, Columns::WithBody)
        .await?;
    let explained: Vec<_> = open.into_par_iter().filter(is_explained).collect();
    let mut rows = Vec::new();
    for IssueRecord { issue, .. } in explained {
        let look = Look::new(&source, issue.number, Occasion::NewSignature);
        let Some(looked) = engine.triager.look(look, writes).await? else {
            continue;
        };
        let actions = looked.plan.actions();
        if !actions.is_empty() {
            let verb = if looked.was_applied { "done" } else { "would" };
            rows.push([
                format!("#{}", issue.number),
                show::title_cell(&issue.title),
                format!("{verb}: {}", actions.iter().join("; ")),
            ]);
        }
    }

    if rows.is_empty() {
        writeln!(out, "No open issue needs a change because of `{id}`.")?;
    } else {
        writeln!(out, "{}", show::table(["Issue", "Title", "Plan"], rows))?;
        if !args.apply {
            writeln!(out, "\nAdd --apply to make these changes.")?;
        }
    }
    engine.store.close().await;
    Ok(())
}
