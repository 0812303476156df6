use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use rayon::prelude::*;
use regex::regex;

use super::{
    diagnosis_view::{Detail, DiagnosisView},
    earlier::Earlier,
    exit::{Exit, is_closed_pipe, print_error},
    input::{self, Input},
    project::{Origin, ProjectRules},
    setup::Setup,
    show::{self, BOLD},
};
use crate::{
    diagnosis::{Diagnosis, errors},
    engine::{
        Engine,
        look::{Look, Looked, Writes},
    },
    github::pacing::Priority,
    model::Issue,
    plan::{preview::Preview, situation::Occasion},
    report::{archive, scan::Scan, secrets},
    text::clip,
    tools::backtest::Reader,
};

/// Issues that are diagnosed together, on all cores.
const BATCH: usize = 256;
const LONGEST_TITLE: usize = 70;

/// Show what firstlook finds in a report, a log or a GitHub issue
///
/// This prints the known failures and error lines that firstlook finds, the labels that it would add, and the
/// comment that it would post. Files need no token. It writes to GitHub only if you name a GitHub issue and add
/// --apply.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook diagnose report.md --explain
  firstlook diagnose owner/repo#12")]
pub struct Args {
    /// What to diagnose: a text or Markdown report, a log, an archive, a folder, or issues as JSON or JSON Lines.
    /// Write - for standard input, and owner/repo#N or a URL for an issue on GitHub
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// Print one line of JSON for each report
    #[arg(long)]
    json: bool,
    /// Also show where each value, such as the version, was found, and why rules that nearly matched were rejected
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    search: Search,
    /// Make the changes on GitHub instead of only showing them. The input must be a GitHub issue
    #[arg(long)]
    apply: bool,
}

/// Where to look for earlier reports of what a file shows.
#[derive(clap::Args)]
struct Search {
    /// When diagnosing a file, search these issues for earlier reports of the same problem. `firstlook sync
    /// --export` writes such a list
    #[arg(long, value_name = "FILE.jsonl")]
    history: Option<PathBuf>,
    /// When diagnosing a file, search the issues and bugs that `firstlook sync` has stored
    #[arg(long, conflicts_with = "history")]
    synced: bool,
}

struct LiveIssue {
    repository: String,
    number: i64,
}

impl LiveIssue {
    /// A file of that name comes first.
    fn parse(input: &str) -> Option<Self> {
        let pattern = regex!(
            r"^(?:https?://[^/]+/)?([A-Za-z0-9_-]+/[A-Za-z0-9_.-]+)(?:#|/issues/)([0-9]+)/?(?:[?#].*)?$"
        );
        let parts = pattern.captures(input)?;
        if Path::new(input).exists() {
            return None;
        }
        Some(Self {
            repository: parts[1].into(),
            number: parts[2].parse().ok()?,
        })
    }
}

pub fn run(args: &Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    // A live issue is read with its own repository's rules, whatever those here are.
    let live_issues: Option<Vec<_>> = args
        .inputs
        .iter()
        .map(|input| LiveIssue::parse(input))
        .collect();
    if let Some(issues) = live_issues {
        let runtime = tokio::runtime::Runtime::new()?;
        let engine = runtime.block_on(setup.without_new_database().engine())?;
        return diagnose_each(&issues, |issue| {
            runtime.block_on(args.diagnose_live(&engine, issue, out))
        });
    }
    ensure!(
        !args.apply,
        "--apply works only on GitHub issues, such as owner/repo#12, and not on files"
    );

    let project = ProjectRules::here(&setup)?;
    // A program that reads the JSON is told only of rules that it may not expect.
    if !args.json || matches!(project.origin, Origin::Checkout(_)) {
        project.announce();
    }
    let mut files = Files {
        args,
        reader: project.reader(),
        earlier: Earlier::Nothing,
    };
    if let Some(path) = &args.search.history {
        files.earlier = Earlier::from_file(path, project.reader(), setup.model()?)?;
    }
    let has_live_issue = args
        .inputs
        .iter()
        .any(|input| LiveIssue::parse(input).is_some());
    if !args.search.synced && !has_live_issue {
        return diagnose_each(&args.inputs, |input| files.diagnose(input, out));
    }

    let runtime = tokio::runtime::Runtime::new()?;
    let engine = runtime.block_on(setup.without_new_database().engine())?;
    if args.search.synced {
        files.earlier = runtime.block_on(Earlier::from_store(engine.clone()))?;
    }
    diagnose_each(&args.inputs, |input| match LiveIssue::parse(input) {
        Some(issue) => runtime.block_on(args.diagnose_live(&engine, &issue, out)),
        None => files.diagnose(input, out),
    })
}

/// One bad input does not cost the others.
fn diagnose_each<T>(
    inputs: &[T],
    mut diagnose: impl FnMut(&T) -> anyhow::Result<()>,
) -> anyhow::Result<Exit> {
    let mut exit = Exit::Success;
    for input in inputs {
        match diagnose(input) {
            Ok(()) => {}
            Err(error) if is_closed_pipe(&error) => return Err(error),
            Err(error) => {
                print_error(&error);
                exit = Exit::Failure;
            }
        }
    }
    Ok(exit)
}

/// Diagnoses what is on disk.
struct Files<'a> {
    args: &'a Args,
    reader: Reader<'a>,
    earlier: Earlier,
}

impl Files<'_> {
    fn render(
        &self,
        input: &str,
        issue: &Issue,
        attachment: Option<Scan>,
    ) -> anyhow::Result<Vec<u8>> {
        let Reader { rules, templates } = self.reader;
        let preview = Preview::new(issue, attachment, rules, templates);
        let related = self.earlier.search(issue, &preview)?;
        let number = if issue.number == 0 {
            None
        } else {
            Some(issue.number)
        };
        let view = DiagnosisView {
            number,
            diagnosis: &preview.diagnosis,
            errors: &errors::decisive(&preview.report, rules),
            related: &related,
            searched: Some(self.earlier.size()),
            plan: &preview.plan(&related),
            detail: self.args.detail(),
        };
        let mut text = Vec::new();
        if self.args.json {
            serde_json::to_writer(&mut text, &view.json())?;
        } else {
            let title = clip(&secrets::scrubbed(&issue.title, rules), LONGEST_TITLE);
            let heading = match number {
                Some(number) => format!("{input} #{number}  {title}"),
                None => format!("{input}  {title}"),
            };
            view.print(heading.trim_end(), &mut text)?;
        }
        text.push(b'\n');
        Ok(text)
    }

    fn diagnose(&self, input: &str, out: &mut impl Write) -> anyhow::Result<()> {
        let rules = self.reader.rules;
        let path = Path::new(input);
        // "." and "logs/.." have a name only in their full form.
        let full_path = path.canonicalize().unwrap_or(path.into());
        let name = path
            .file_name()
            .or(full_path.file_name())
            .unwrap_or_default()
            .to_string_lossy();
        if path.is_dir() {
            let scan = archive::scan_folder(&name, input::folder_files(path), rules);
            ensure!(
                scan.has_text || !scan.gaps.is_empty(),
                "the folder {input} holds no text file"
            );
            out.write_all(&self.render(input, &Issue::default(), Some(scan))?)?;
            return Ok(());
        }
        let is_repository_name = regex!(r"^[A-Za-z0-9_-]+/[A-Za-z0-9_-]+$").is_match(input);
        ensure!(
            path.exists() || !is_repository_name,
            "there is no file {input}; to name a GitHub issue, write {input}#NUMBER"
        );
        match input::read(path)? {
            Input::Report(body) => {
                if self.args.explain && rules.responses().any(|response| response.title.is_some()) {
                    tracing::warn!(
                        "{input} has no title, so no response with `title` can match; to give it one, save it as JSON with a `title` and a `body`"
                    );
                }
                let issue = Issue {
                    body,
                    ..Issue::default()
                };
                out.write_all(&self.render(input, &issue, None)?)?;
            }
            Input::Log(reader) => {
                let scan = archive::scan(&name, reader, rules);
                out.write_all(&self.render(input, &Issue::default(), Some(scan))?)?;
            }
            Input::Issues(issues) if issues.is_empty() => tracing::warn!("{input} holds no issue"),
            Input::Issues(issues) => {
                for batch in issues.chunks(BATCH) {
                    let texts: Vec<_> = batch
                        .par_iter()
                        .map(|issue| self.render(input, issue, None))
                        .collect();
                    for text in texts {
                        out.write_all(&text?)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Args {
    fn detail(&self) -> Detail {
        if self.explain {
            Detail::Explained
        } else {
            Detail::Brief
        }
    }

    async fn diagnose_live(
        &self,
        engine: &Engine,
        issue: &LiveIssue,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let mut writes = Writes::None;
        if self.apply {
            engine.github.require_credentials()?;
            writes = Writes::Paced(Priority::Live);
        }
        let source = engine.sources.named(&issue.repository).await?;
        let name = format!("{}#{}", issue.repository, issue.number);
        let look = Look::new(&source, issue.number, Occasion::Requested);
        let looked = engine
            .triager
            .look(look, writes)
            .await
            .with_context(|| format!("cannot diagnose {name}"))?;
        let looked = looked.with_context(|| format!("{name} is a pull request, not an issue"))?;

        let config = engine.configs.get(&source).await?;
        let diagnosis = Diagnosis::of(
            &looked.report,
            &config.rules,
            &looked.plan.memory.decisions.withdrawn,
        );
        let view = DiagnosisView {
            number: Some(issue.number),
            diagnosis: &diagnosis,
            errors: &errors::decisive(&looked.report, &config.rules),
            related: &looked.related,
            searched: Some(
                engine
                    .store
                    .history_size(source.id)
                    .await?
                    .saturating_sub(1),
            ),
            plan: &looked.plan,
            detail: self.detail(),
        };
        if self.json {
            let mut json = view.json();
            json["actions"] = serde_json::to_value(looked.plan.actions())?;
            json["applied"] = looked.was_applied.into();
            writeln!(out, "{json}")?;
        } else {
            view.print(&name, out)?;
            writeln!(out)?;
            self.print_actions(&looked, out)?;
        }
        Ok(())
    }

    fn print_actions(&self, looked: &Looked, out: &mut impl Write) -> io::Result<()> {
        let actions = looked.plan.actions();
        if actions.is_empty() {
            writeln!(out, "There is nothing to change.")?;
        } else if looked.was_applied {
            writeln!(out, "{BOLD}Done:{BOLD:#}")?;
        } else {
            writeln!(out, "{BOLD}With --apply, firstlook would:{BOLD:#}")?;
        }
        for action in actions {
            writeln!(out, "  {}", show::plain(&action.to_string()))?;
        }
        if self.apply && !looked.was_applied {
            writeln!(
                out,
                "Nothing was written: this is a dry run, or the repository's rules set the mode to `shadow`, which only logs."
            )?;
        }
        Ok(())
    }
}
