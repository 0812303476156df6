use std::{
    io::{self, Write},
    path::PathBuf,
};

use super::{
    Setup, block_on, input,
    show::{self, BOLD, Shown},
};
use crate::{
    insights::backtest::{self, Step, Summary},
    rules::Rules,
    service, text,
    web::{self, Site},
};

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

pub fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<bool> {
    let (stack, issues) = (setup.stack()?, input::history(&args.file)?);
    let rules = Rules::compile(&stack)?;
    let (mut summary, mut records) = (Summary::of(&issues), Vec::new());
    backtest::replay(&issues, &rules, &setup.model()?, |step: Step| {
        if args.json {
            let shown = Shown {
                name: "",
                number: step.record.issue.number,
                diagnosis: &step.rehearsal.diagnosis,
                related: &step.related,
                plan: &step.plan,
            };
            return writeln!(out, "{}", shown.json(false));
        }
        summary.add(&step);
        records.extend(args.open.then_some(step.record));
        Ok(())
    })?;
    if args.open {
        let name = args
            .file
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let router = web::router(Site::File {
            name,
            records: records.into(),
            stack,
            rules: rules.into(),
        });
        return block_on(async {
            let listener = service::bind(
                "pages",
                setup
                    .settings
                    .admin_listen
                    .as_deref()
                    .unwrap_or("127.0.0.1:0"),
            )
            .await?;
            let url = format!("http://{}/", listener.local_addr()?);
            writeln!(out, "The pages are at {url} until Ctrl-C.").and_then(|()| out.flush())?;
            // Without a desktop there is no browser to open, and the address is enough.
            if io::IsTerminal::is_terminal(&io::stdout()) {
                open::that_detached(&url).ok();
            }
            Ok(axum::serve(listener, router).await.is_ok())
        });
    }
    if !args.json {
        print(&summary, out)?;
    }
    Ok(true)
}

fn print(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    let share = |name: &str, part: usize, whole: usize| {
        format!(
            "  {name:34}{part:>7} {:>6.1}%\n",
            100.0 * part as f64 / whole.max(1) as f64
        )
    };
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}",
        text::count(summary.issues, "issue")
    )?;
    for (name, part) in [
        ("labelled", summary.labelled),
        ("explained by a known cause", summary.explained),
        ("with only a symptom", summary.symptom_only),
        ("asked for more", summary.asked),
        ("linked to an earlier issue", summary.linked),
        ("commented on", summary.commented),
    ] {
        write!(out, "{}", share(name, part, summary.issues))?;
    }
    if summary.marked > 0 {
        writeln!(
            out,
            "\n{BOLD}{}{BOLD:#}",
            text::count(summary.marked, "marked duplicate")
        )?;
        write!(
            out,
            "{}",
            share(
                "original first (recall@1)",
                summary.found_within(1),
                summary.marked
            )
        )?;
        write!(
            out,
            "{}",
            share(
                "among the best five (recall@5)",
                summary.found_within(5),
                summary.marked
            )
        )?;
        write!(
            out,
            "{}",
            share(
                "linked in the comment",
                summary.linked_rightly,
                summary.marked
            )
        )?;
    }
    for (rank, (id, count)) in summary.top_signatures().take(10).enumerate() {
        if rank == 0 {
            writeln!(out, "\n{BOLD}Top signatures{BOLD:#}")?;
        }
        write!(out, "{}", share(id, *count, summary.issues))?;
    }
    for (number, _, comment) in &summary.samples {
        writeln!(out, "\n{BOLD}The comment on #{number}{BOLD:#}")?;
        show::quoted(out, comment)?;
    }
    Ok(())
}
