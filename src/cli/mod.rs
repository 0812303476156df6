//! The command line: one file for each subcommand, with argument parsing and printing only.

mod action;
mod backtest;
mod diagnose;
mod doctor;
mod fit;
mod init;
mod input;
mod parked;
mod rules;
mod serve;
mod setup;
mod show;
mod sweep;
mod sync;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use self::setup::Setup;
use crate::settings::{LogFormat, Settings};

/// A triage bot for GitHub issues: labels, known failures, duplicates, commands and stale sweeps.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Start with: firstlook diagnose REPORT.md"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Rules to use in place of the built-in pack [env: FIRSTLOOK_RULES]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    rules: Option<PathBuf>,
    /// A TOML file of settings, which FIRSTLOOK_* variables override
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "FIRSTLOOK_CONFIG",
        display_order = 101
    )]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Diagnose(diagnose::Args),
    Serve(serve::Args),
    Action(action::Args),
    Backtest(backtest::Args),
    Sync(sync::Args),
    Sweep(sweep::Args),
    /// Check rules, propose new ones, or tell past issues of one
    #[command(subcommand)]
    Rules(rules::Command),
    Init(init::Args),
    /// Check a set-up, and say how to mend what is wrong
    Doctor,
    Parked(parked::Args),
    Fit(fit::Args),
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Standard output, without colour where that is not wanted.
fn stdout() -> impl Write {
    io::BufWriter::new(anstream::stdout())
}

fn complain(error: &anyhow::Error) {
    let (bad, causes) = (show::BAD, error.chain().map(ToString::to_string));
    // Many libraries repeat their cause in their own message.
    let message = causes.reduce(|text, cause| {
        if text.contains(&cause) {
            text
        } else {
            format!("{text}: {cause}")
        }
    });
    writeln!(
        anstream::stderr(),
        "{bad}error:{bad:#} {}",
        message.unwrap_or_default()
    )
    .ok();
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&error);
            ExitCode::FAILURE
        }
    }
}

/// `Ok(false)` is a failure that has been reported already.
fn run(cli: Cli) -> anyhow::Result<bool> {
    let mut settings = Settings::load(cli.config.as_deref())?;
    settings.rules = cli.rules.or(settings.rules);
    start_logging(
        &settings,
        matches!(cli.command, Command::Serve(_) | Command::Action(_)),
    );
    let (setup, out) = (Setup { settings }, &mut stdout());
    let outcome = match cli.command {
        Command::Diagnose(args) => diagnose::run(args, setup, out),
        Command::Serve(args) => block_on(serve::run(args, setup)),
        Command::Action(args) => block_on(action::run(args, setup)),
        Command::Backtest(args) => backtest::run(args, setup, out),
        Command::Sync(args) => block_on(sync::run(args, setup, out)),
        Command::Sweep(args) => block_on(sweep::run(args, setup, out)),
        Command::Rules(command) => rules::run(command, setup, out),
        Command::Init(args) => init::run(args, out),
        Command::Doctor => block_on(doctor::run(setup, out)),
        Command::Parked(args) => block_on(parked::run(args, setup, out)),
        Command::Fit(args) => fit::run(args, setup, out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "firstlook", &mut script);
            out.write_all(&script).map(|()| true).map_err(Into::into)
        }
    };
    let flushed = out.flush();
    if outcome? {
        Ok(flushed.map(|()| true)?)
    } else {
        Ok(false)
    }
}

/// Commands on files never start a runtime.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

fn start_logging(settings: &Settings, is_daemon: bool) {
    let default = if is_daemon {
        "firstlook=info"
    } else {
        "firstlook=warn"
    };
    let filter = EnvFilter::try_from_env("FIRSTLOOK_LOG").unwrap_or_else(|_| default.into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match settings.log_format {
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        LogFormat::Text => logs
            .with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
            .init(),
    }
}
