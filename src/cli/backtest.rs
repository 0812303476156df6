use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use itertools::Itertools;

use super::{
    diagnosis_view::{Detail, DiagnosisView},
    exit::Exit,
    input,
    setup::{Setup, block_on},
    show::{self, BOLD},
};
use crate::{
    diagnosis::errors,
    engine::config::RulesInForce,
    server,
    text::count,
    tools::backtest::{self, Replayed, Summary},
    web::{self, Site},
};

const MOST_SIGNATURES: usize = 10;
const ANY_FREE_PORT: &str = "127.0.0.1:0";

/// Replay a history, to see what firstlook would have done
#[derive(clap::Args)]
pub struct Args {
    /// Issues as JSON Lines, oldest first, plain or gzipped; `sync --export` writes one
    file: PathBuf,
    /// Print one line of JSON for each issue
    #[arg(long)]
    json: bool,
    /// Show the maintainers' pages for this history in a browser
    #[arg(long, conflicts_with = "json")]
    open: bool,
}

pub fn run(args: &Args, setup: &Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let stack = setup.stack()?;
    let issues = input::history(&args.file)?;
    let in_force = RulesInForce::compile(stack)?;
    let rules = &in_force.rules;
    let model = setup.model()?;
    if args.json {
        backtest::replay(&issues, rules, &model, |replayed| {
            print_json(&replayed, out)
        })?;
    } else if args.open {
        let name = args
            .file
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let records = backtest::records(&issues, rules).into();
        block_on(serve_pages(
            Site::File {
                name,
                records,
                in_force,
            },
            setup,
            out,
        ))?;
    } else {
        print_summary(&Summary::of(&issues, rules, &model), out)?;
    }
    Ok(Exit::Success)
}

fn print_json(replayed: &Replayed, out: &mut impl Write) -> io::Result<()> {
    let preview = &replayed.filed.preview;
    let view = DiagnosisView {
        number: Some(replayed.filed.record.issue.number),
        diagnosis: &preview.diagnosis,
        errors: &errors::decisive(&preview.report, preview.diagnosis.rules),
        related: &replayed.related,
        searched: None,
        plan: &replayed.plan,
        detail: Detail::Brief,
    };
    writeln!(out, "{}", view.json())
}

async fn serve_pages(site: Site, setup: &Setup, out: &mut impl Write) -> anyhow::Result<()> {
    let address = setup
        .settings
        .admin_listen
        .as_deref()
        .unwrap_or(ANY_FREE_PORT);
    let listener = server::bind("pages", address).await?;
    let url = format!("http://{}/", listener.local_addr()?);
    writeln!(out, "The pages are at {url} until Ctrl-C.")?;
    out.flush()?;
    // Without a desktop there is no browser to open, and the address is enough.
    if io::stdout().is_terminal() {
        open::that_detached(&url).ok();
    }
    Ok(axum::serve(listener, web::router(site, &[])).await?)
}

fn print_summary(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}", count(summary.issues, "issue"))?;
    let shares = [
        ("labelled", summary.labelled),
        ("explained by a known cause", summary.explained),
        ("with only a symptom", summary.symptom_only),
        ("asked for more", summary.asked),
        ("linked to an earlier issue", summary.linked),
        ("commented on", summary.commented),
    ];
    print_shares(&shares, summary.issues, out)?;
    if summary.marked_duplicates > 0 {
        writeln!(
            out,
            "\n{BOLD}{}{BOLD:#}",
            count(summary.marked_duplicates, "marked duplicate")
        )?;
        let shares = [
            ("original first (recall@1)", summary.found_within(1)),
            ("among the best five (recall@5)", summary.found_within(5)),
            ("linked in the comment", summary.linked_rightly),
        ];
        print_shares(&shares, summary.marked_duplicates, out)?;
    }
    let signatures = summary.top_signatures().take(MOST_SIGNATURES).collect_vec();
    if !signatures.is_empty() {
        writeln!(out, "\n{BOLD}Top signatures{BOLD:#}")?;
        print_shares(&signatures, summary.issues, out)?;
    }
    for sample in &summary.samples {
        writeln!(out, "\n{BOLD}The comment on #{}{BOLD:#}", sample.number)?;
        show::quoted(out, &sample.text)?;
    }
    Ok(())
}

fn print_shares(parts: &[(&str, usize)], whole: usize, out: &mut impl Write) -> io::Result<()> {
    for &(name, part) in parts {
        let percent = 100.0 * part as f64 / whole.max(1) as f64;
        writeln!(out, "  {name:34}{part:>7} {percent:>6.1}%")?;
    }
    Ok(())
}
