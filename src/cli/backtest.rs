use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use itertools::Itertools;
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{
    checkout,
    diagnosis_view::{Detail, DiagnosisView},
    exit::Exit,
    fetched::{Fetched, named_repository},
    input,
    project::ProjectRules,
    setup::{Setup, block_on},
    show::{self, BOLD},
};
use crate::{
    diagnosis::errors,
    model::Issue,
    rules::Rules,
    server,
    text::count,
    tools::{
        backtest::{self, Replayed},
        backtest_summary::{LabelUse, Summary},
        outcome::Replay,
    },
    web::{self, Site},
};

const MOST_SIGNATURES: usize = 10;
const ANY_FREE_PORT: &str = "127.0.0.1:0";

/// Show what firstlook would have done with past issues
///
/// This goes through a repository's issues from the oldest to the newest, counts the labels and comments that
/// firstlook would have added, and compares those labels with the maintainers' own. It writes nothing to GitHub.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook backtest owner/repo --open
  firstlook backtest issues.jsonl --since 2026-01-01")]
pub struct Args {
    /// A repository, or a file of issues from `sync --export` or `gh issue list --json`
    #[arg(value_name = "OWNER/REPO|FILE")]
    history: PathBuf,
    /// Show only the issues from this day on. The older ones are still searched for duplicates
    #[arg(long, value_name = "YYYY-MM-DD", conflicts_with = "open")]
    since: Option<Date>,
    /// Print one line of JSON for each issue
    #[arg(long)]
    json: bool,
    /// Show the results as web pages in your browser
    #[arg(long, conflicts_with = "json")]
    open: bool,
}

/// What is replayed, and with which rules.
struct Subject {
    name: String,
    issues: Vec<Issue>,
    rules: ProjectRules,
}

impl Subject {
    fn read(args: &Args, setup: Setup) -> anyhow::Result<Self> {
        let Some(repository) = named_repository(&args.history) else {
            return Ok(Self {
                name: args
                    .history
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                rules: ProjectRules::here(&setup)?,
                issues: input::history(&args.history)?,
            });
        };
        let mut local = None;
        if setup.settings.rules.is_some() || checkout::is_clone_of(&repository) {
            local = Some(ProjectRules::here(&setup)?);
        }
        let fetched = block_on(Fetched::read(&repository, setup))?;
        let rules = match local {
            Some(local) => ProjectRules {
                templates: fetched.templates.clone(),
                ..local
            },
            None => fetched.rules()?,
        };
        Ok(Self {
            name: fetched.name,
            issues: fetched.issues,
            rules,
        })
    }
}

pub fn run(args: &Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let model = setup.model()?;
    let address = setup.settings.admin_listen.clone();
    let Subject {
        name,
        issues,
        rules,
    } = Subject::read(args, setup)?;
    rules.announce();
    let mut since = Timestamp::MIN;
    if let Some(day) = args.since {
        anyhow::ensure!(
            issues.iter().any(Issue::is_dated),
            "--since cannot be used, because the issues in {name} have no dates"
        );
        since = TimeZone::UTC.to_timestamp(day.into())?;
    }

    if args.json {
        backtest::replay(&issues, rules.reader(), &model, |replayed| {
            if replayed.filed.record.issue.created_at < since {
                return Ok(());
            }
            print_json(&replayed, out)
        })?;
        return Ok(Exit::Success);
    }
    let replay = Replay::of(&issues, rules.reader(), &model);
    if args.open {
        let site = Site::of_history(name, issues, replay, rules.in_force, rules.templates);
        block_on(serve_pages(site, address.as_deref(), out))?;
    } else {
        print_summary(&Summary::of(&replay, since), &rules.in_force.rules, out)?;
    }
    Ok(Exit::Success)
}

fn print_json(replayed: &Replayed, out: &mut impl Write) -> io::Result<()> {
    let preview = &replayed.filed.preview;
    let issue = &replayed.filed.record.issue;
    let view = DiagnosisView {
        number: Some(issue.number),
        diagnosis: &preview.diagnosis,
        errors: &errors::decisive(&preview.report, preview.diagnosis.rules),
        related: &replayed.related,
        searched: None,
        plan: &replayed.plan,
        detail: Detail::Brief,
    };
    let mut json = view.json();
    json["title"] = issue.title.as_str().into();
    writeln!(out, "{json}")
}

async fn serve_pages(
    site: Site,
    address: Option<&str>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let listener = server::bind("pages", address.unwrap_or(ANY_FREE_PORT)).await?;
    let url = format!("http://{}/", listener.local_addr()?);
    writeln!(out, "The pages are at {url} until you press Ctrl-C.")?;
    out.flush()?;
    // Without a desktop there is no browser to open, and the address is enough.
    if io::stdout().is_terminal() {
        open::that_detached(&url).ok();
    }
    Ok(axum::serve(listener, web::router(site, &[])).await?)
}

fn print_summary(summary: &Summary, rules: &Rules, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}", count(summary.issues, "issue"))?;
    let shares = [
        ("would be labelled", summary.labelled),
        ("would get a comment", summary.commented),
    ];
    print_shares(&shares, summary.issues, out)?;

    if summary.labelled > 0 {
        let rows = summary.labels().map(|label| {
            [
                label.name.into(),
                label.added.to_string(),
                agreement(label, summary, rules),
            ]
        });
        writeln!(out, "\n{BOLD}Labels{BOLD:#}")?;
        for line in show::table(["Label", "Issues", "The maintainers agreed"], rows).lines() {
            writeln!(out, "  {line}")?;
        }
    }
    if summary.commented > 0 {
        writeln!(out, "\n{BOLD}Comments{BOLD:#}")?;
        let kinds = summary
            .comments
            .iter()
            .map(|(kind, comments)| (kind.describe(), comments.count));
        print_shares(&kinds.collect_vec(), summary.issues, out)?;
    }
    if summary.marked_duplicates > 0 {
        writeln!(
            out,
            "\n{BOLD}{}{BOLD:#}",
            count(summary.marked_duplicates, "marked duplicate")
        )?;
        let shares = [
            ("the original was the best match", summary.found_within(1)),
            ("it was among the best five", summary.found_within(5)),
            ("it was linked in the comment", summary.linked_rightly),
        ];
        print_shares(&shares, summary.marked_duplicates, out)?;
    }
    let signatures = summary.top_signatures().take(MOST_SIGNATURES).collect_vec();
    if !signatures.is_empty() {
        writeln!(out, "\n{BOLD}The most frequent known failures{BOLD:#}")?;
        print_shares(&signatures, summary.issues, out)?;
    }
    let waiting = rules
        .responses()
        .filter(|response| response.labelled.is_some());
    let ids = waiting.map(|response| &response.id).join(", ");
    if !ids.is_empty() {
        writeln!(
            out,
            "\nThese responses were left out, because they run only when a collaborator adds a label: {ids}."
        )?;
    }
    for (kind, comments) in &summary.comments {
        writeln!(
            out,
            "\n{BOLD}The latest comment with {}, on #{}{BOLD:#}",
            kind.describe(),
            comments.latest_issue
        )?;
        show::quoted(out, comments.latest_text)?;
    }
    Ok(())
}

fn agreement(label: &LabelUse, summary: &Summary, rules: &Rules) -> String {
    if !summary.knows_labels {
        "the history has no labels".into()
    } else if !label.is_new {
        format!("{} ({}%)", label.agreed, 100 * label.agreed / label.added)
    } else if rules.triage.create_labels {
        "never used here; it would be created".into()
    } else {
        "never used here; it is added only if it exists".into()
    }
}

fn print_shares(parts: &[(&str, usize)], whole: usize, out: &mut impl Write) -> io::Result<()> {
    for &(name, part) in parts {
        let percent = 100.0 * part as f64 / whole.max(1) as f64;
        writeln!(out, "  {name:34}{part:>7} {percent:>6.1}%")?;
    }
    Ok(())
}
