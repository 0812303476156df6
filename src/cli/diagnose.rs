use std::{io::Write, path::Path, sync::Arc};

use anyhow::{Context, bail, ensure};
use rayon::prelude::*;

use regex::regex;

use super::{
    Setup, complain,
    input::{self, Input},
    is_closed_pipe,
    show::{self, Shown},
};
use crate::{
    diagnosis::Diagnosis,
    engine::{Engine, Intent},
    insights::rehearsal::Rehearsal,
    report::{archive, scan::Scan, secrets, template::Templates},
    rules::Rules,
    text::clip,
    thread::Issue,
};

const BATCH: usize = 256;

/// Diagnose reports, logs, archives or live issues
#[derive(clap::Args)]
pub struct Args {
    /// A text or Markdown report, a log, an archive, issues as JSON or JSON Lines, - for standard input,
    /// or a live issue as owner/repo#N or its URL
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// Print one line of JSON for each report
    #[arg(long)]
    json: bool,
    /// Show where each field came from, and why near signatures did not fire
    #[arg(long)]
    explain: bool,
    /// Carry out the plan for a live issue
    #[arg(long)]
    apply: bool,
}

fn live_issue(input: &str) -> Option<(String, i64)> {
    let parts = regex!(
        r"^(?:https?://[^/]+/)?([A-Za-z0-9_-]+/[A-Za-z0-9_.-]+)(?:#|/issues/)([0-9]+)/?(?:[?#].*)?$"
    )
    .captures(input)?;
    Some((parts[1].into(), parts[2].parse().ok()?)).filter(|_| !Path::new(input).exists())
}

pub fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<bool> {
    if args.apply && args.inputs.iter().any(|input| live_issue(input).is_none()) {
        bail!("--apply is for live issues, such as owner/repo#12");
    }
    if args.inputs.iter().all(|input| live_issue(input).is_none()) {
        let rules = setup.rules()?;
        return each(&args, |input| args.file(input, &rules, out));
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let engine = runtime.block_on(setup.without_new_database().engine())?;
    each(&args, |input| match live_issue(input) {
        Some((name, number)) => runtime.block_on(args.live(&engine, &name, number, out)),
        None => args.file(input, &engine.rules, out),
    })
}

/// One bad input does not cost the others.
fn each(args: &Args, mut diagnose: impl FnMut(&str) -> anyhow::Result<()>) -> anyhow::Result<bool> {
    let mut all_well = true;
    for input in &args.inputs {
        match diagnose(input) {
            Err(error) if is_closed_pipe(&error) => return Err(error),
            Err(error) => {
                complain(&error);
                all_well = false;
            }
            Ok(()) => {}
        }
    }
    Ok(all_well)
}

impl Args {
    fn render(
        &self,
        name: &str,
        issue: &Issue,
        attachment: Option<Scan>,
        rules: &Rules,
    ) -> std::io::Result<Vec<u8>> {
        let rehearsal = Rehearsal::new(issue, attachment, rules, &Templates::default());
        let number = if issue.number == 0 {
            String::new()
        } else {
            format!(" #{}", issue.number)
        };
        let name = format!(
            "{name}{number}  {}",
            clip(&secrets::scrubbed(&issue.title, rules), 70)
        )
        .trim_end()
        .to_owned();
        let shown = Shown {
            name: &name,
            number: issue.number,
            diagnosis: &rehearsal.diagnosis,
            related: &[],
            plan: &rehearsal.plan(&[]),
        };
        let mut text = Vec::new();
        if self.json {
            serde_json::to_writer(&mut text, &shown.json(self.explain))?
        } else {
            shown.print(&mut text, self.explain)?
        }
        text.push(b'\n');
        Ok(text)
    }

    fn file(&self, input: &str, rules: &Rules, out: &mut impl Write) -> anyhow::Result<()> {
        let path = Path::new(input);
        ensure!(
            !path.is_dir(),
            "{input} is a folder; pack it first, as in `tar cz {input} | firstlook diagnose -`"
        );
        ensure!(
            path.exists() || !regex!(r"^[A-Za-z0-9_-]+/[A-Za-z0-9_-]+$").is_match(input),
            "there is no file {input}; a live issue is written {input}#NUMBER"
        );
        match input::read(path)? {
            Input::Report(body) => out.write_all(&self.render(
                input,
                &Issue {
                    body,
                    ..Issue::default()
                },
                None,
                rules,
            )?)?,
            Input::Log(reader) => {
                let scan = archive::scan(
                    &path.file_name().unwrap_or_default().to_string_lossy(),
                    reader,
                    rules,
                );
                out.write_all(&self.render(input, &Issue::default(), Some(scan), rules)?)?;
            }
            Input::Issues(issues) if issues.is_empty() => tracing::warn!("{input} holds no issue"),
            Input::Issues(issues) => {
                for batch in issues.chunks(BATCH) {
                    let texts: Vec<_> = batch
                        .par_iter()
                        .map(|issue| self.render(input, issue, None, rules))
                        .collect();
                    texts
                        .into_iter()
                        .try_for_each(|text| out.write_all(&text?))?;
                }
            }
        }
        Ok(())
    }

    async fn live(
        &self,
        engine: &Arc<Engine>,
        repository: &str,
        number: i64,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        if self.apply {
            engine.github.require_credentials()?;
        }
        let (source, name) = (
            engine.source_named(repository).await?,
            format!("{repository}#{number}"),
        );
        let intent = Intent {
            request: true,
            apply: self.apply,
            ..Intent::default()
        };
        let looked = engine
            .look(&source, number, intent)
            .await
            .with_context(|| format!("cannot diagnose {name}"))?;
        let looked = looked.with_context(|| format!("{name} is a pull request, not an issue"))?;
        let ((report, related), plan) = (looked.diagnosed.unwrap_or_default(), &looked.plan);
        let config = engine.config(&source).await?;
        let diagnosis = Diagnosis::of(&report, &config.rules, &plan.memory.record.withdrawn);
        let shown = Shown {
            name: &name,
            number,
            diagnosis: &diagnosis,
            related: &related,
            plan,
        };
        if self.json {
            let mut json = shown.json(self.explain);
            (json["actions"], json["applied"]) =
                (serde_json::to_value(&plan.actions)?, looked.applied.into());
            return Ok(writeln!(out, "{json}")?);
        }
        shown.print(out, self.explain)?;
        writeln!(out)?;
        show::actions(out, &plan.actions, looked.applied)?;
        if self.apply && !looked.applied {
            writeln!(
                out,
                "Nothing was written: this is a dry run, or the repository is in shadow mode."
            )?;
        }
        Ok(())
    }
}
