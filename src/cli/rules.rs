use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;
use itertools::Itertools;
use rayon::prelude::*;

use super::{
    Setup, block_on, input,
    setup::{self, repository_name},
    show::{self, BAD, GOOD},
    sync::sync,
};
use crate::{
    diagnosis::examples,
    engine::Intent,
    history::{Outcome, Record},
    insights::suggest::suggest,
    report::template::Templates,
    rules::{
        REPOSITORY_FILE, Rules,
        problem::{Problems, hint},
    },
    store::{Detail, Select},
    text::{clip, count},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Validate rules and run their examples
    Check {
        /// The rules [default: --rules, else the built-in pack and any .github/firstlook.toml here]
        file: Option<PathBuf>,
        /// Show which issues of this history the rules would diagnose differently
        #[arg(long, value_name = "FILE.jsonl")]
        against: Option<PathBuf>,
        /// The rules before the change [default: the built-in pack]
        #[arg(long, value_name = "FILE", requires = "against")]
        base: Option<PathBuf>,
    },
    /// Propose signatures for error lines that recur in unexplained issues
    Suggest {
        /// Issues as JSON Lines, plain or gzipped; `sync --export` writes one
        file: PathBuf,
        /// Print one line of JSON for each signature
        #[arg(long)]
        json: bool,
    },
    /// List the open issues that a signature explains, and with --apply, tell them
    Tell {
        #[arg(value_name = "OWNER/REPO", value_parser = repository_name)]
        repository: String,
        /// The signature's id
        signature: String,
        /// Post or update the diagnosis on each
        #[arg(long)]
        apply: bool,
    },
}

pub fn run(command: Command, mut setup: Setup, out: &mut impl Write) -> anyhow::Result<bool> {
    match command {
        Command::Check {
            file,
            against,
            base,
        } => {
            setup.settings.rules = file.or(setup.settings.rules);
            // In a checkout, its own rules are in force too.
            if setup.settings.rules.is_none() && Path::new(REPOSITORY_FILE).exists() {
                check(&setup, out)?;
                setup.settings.rules = Some(REPOSITORY_FILE.into());
            }
            let Some(rules) = check(&setup, out)? else {
                return Ok(false);
            };
            if let Some(history) = against {
                replay(
                    &history,
                    &Rules::compile(&setup::stack(base.as_deref())?)?,
                    &rules,
                    out,
                )?;
            }
        }
        Command::Suggest { file, json } => {
            let suggestions = suggest(
                &input::history(&file)?,
                &setup.rules()?,
                &Templates::default(),
            );
            if suggestions.is_empty() && !json {
                writeln!(out, "# No error line recurs in the unexplained issues.")?;
            }
            for suggestion in suggestions {
                writeln!(
                    out,
                    "{}",
                    if json {
                        serde_json::to_string(&suggestion)?
                    } else {
                        suggestion.to_toml()
                    }
                )?;
            }
        }
        Command::Tell {
            repository,
            signature,
            apply,
        } => block_on(tell(setup, &repository, &signature, apply, out))?,
    }
    Ok(true)
}

/// The rules, if they have no mistake.
fn check(setup: &Setup, out: &mut impl Write) -> anyhow::Result<Option<Rules>> {
    let (rules, problems) = match setup.rules().map_err(anyhow::Error::downcast) {
        Ok(rules) => {
            let problems = examples::check(&rules);
            (Some(rules), problems)
        }
        Err(Ok(Problems(problems))) => (None, problems),
        Err(Err(unreadable)) => return Err(unreadable),
    };
    let Some(rules) = rules.filter(|_| problems.is_empty()) else {
        problems
            .iter()
            .try_for_each(|problem| writeln!(out, "{}", show::plain(&problem.to_string())))?;
        writeln!(out, "{BAD}{}{BAD:#}", count(problems.len(), "mistake"))?;
        return Ok(None);
    };
    let examples = rules
        .signatures
        .iter()
        .map(|signature| signature.spec.examples.len() + signature.spec.counter_examples.len())
        .sum();
    let counts = [
        (rules.signatures.len(), "signature"),
        (rules.fields.len(), "field"),
        (examples, "example"),
    ];
    let name = setup.settings.rules.as_ref().map_or_else(
        || "the built-in pack".into(),
        |path| path.display().to_string(),
    );
    writeln!(
        out,
        "{GOOD}ok{GOOD:#}: {} ({name})",
        counts.map(|(n, noun)| count(n, noun)).join(", ")
    )?;
    Ok(Some(rules))
}

fn replay(
    history: &Path,
    before: &Rules,
    after: &Rules,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let (issues, templates) = (input::history(history)?, Templates::default());
    let compare = |issue| {
        let [old, new] = [before, after].map(|rules| Outcome::read(issue, rules, &templates));
        let fields = |outcome: &Outcome| {
            outcome
                .fields
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .join(" ")
        };
        let (change, old, new) = match (&old.signature, &new.signature) {
            (None, Some(new)) => ("gained", String::new(), new.clone()),
            (Some(old), None) => ("lost", old.clone(), String::new()),
            (Some(old), Some(new)) if old != new => ("changed", old.clone(), new.clone()),
            _ if old.fields != new.fields => ("fields", fields(&old), fields(&new)),
            _ => return None,
        };
        Some([
            format!("#{}", issue.number),
            change.into(),
            old,
            new,
            clip(&crate::report::secrets::scrubbed(&issue.title, after), 50),
        ])
    };
    let changes: Vec<_> = issues.par_iter().filter_map(compare).collect();
    let tally = ["gained", "lost", "changed", "fields"]
        .map(|kind| changes.iter().filter(|row| row[1] == kind).count());
    if !changes.is_empty() {
        writeln!(
            out,
            "\n{}\n",
            show::table(["Issue", "Change", "Before", "After", "Title"], changes)
        )?;
    }
    let [gained, lost, changed, fields] = tally;
    Ok(writeln!(
        out,
        "Of {}: {gained} gained, {lost} lost, {changed} changed, {fields} with other fields.",
        count(issues.len(), "issue")
    )?)
}

async fn tell(
    setup: Setup,
    repository: &str,
    id: &str,
    apply: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let engine = setup.engine().await?;
    if apply {
        engine.github.require_credentials()?;
    }
    let source = engine.source_named(repository).await?;
    let config = engine.config(&source).await?;
    let ids = config
        .rules
        .signatures
        .iter()
        .map(|signature| signature.spec.id.as_str());
    config.rules.signature(id).with_context(|| {
        format!(
            "the rules of {repository} have no signature `{id}`; {}",
            hint(id, ids)
        )
    })?;
    sync(&engine, &source).await?;
    let shows_it = |record: &Record| {
        Outcome::read(&record.issue, &config.rules, &config.templates)
            .signature
            .as_deref()
            == Some(id)
    };
    let explained: Vec<_> = engine
        .store
        .history(source.id, Select::Open, Detail::Body)
        .await?
        .into_par_iter()
        .filter(shows_it)
        .collect();
    let mut rows = Vec::new();
    for Record { issue, .. } in explained {
        let intent = Intent {
            enrol: true,
            apply,
            background: true,
            ..Intent::default()
        };
        let Some(looked) = engine.look(&source, issue.number, intent).await? else {
            continue;
        };
        if !looked.plan.actions.is_empty() {
            let verb = if looked.applied { "done" } else { "would" };
            rows.push([
                format!("#{}", issue.number),
                clip(&issue.title, 50),
                format!("{verb}: {}", looked.plan.actions.iter().join("; ")),
            ]);
        }
    }
    match rows.is_empty() {
        true => writeln!(out, "No open issue is waiting to be told of `{id}`.")?,
        false => writeln!(
            out,
            "{}{}",
            show::table(["Issue", "Title", "Plan"], rows),
            if apply { "" } else { "\n\n--apply tells them." }
        )?,
    }
    engine.store.close().await;
    Ok(())
}
