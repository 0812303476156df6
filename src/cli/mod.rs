//! The command line: one file for each subcommand, with argument parsing and printing only.

mod action;
mod backtest;
mod checkout;
mod diagnose;
mod diagnosis_view;
mod doctor;
mod earlier;
mod exit;
mod fetched;
mod fit;
mod gh_export;
mod init;
mod input;
mod job_summary;
mod parked;
mod project;
mod rules;
mod serve;
mod setup;
mod show;
mod sweep;
mod sync;
mod tell;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use self::{
    exit::{Exit, is_closed_pipe, print_error},
    setup::{Setup, block_on},
};
use crate::settings::{LogFormat, Settings};

/// firstlook is a triage bot for GitHub issues.
///
/// It labels new issues, recognises known failures, links earlier reports of the same problem, answers commands in
/// comments, and can close issues that have gone quiet. Only `serve`, `action` and commands that are given --apply
/// write to GitHub.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Examples:
  firstlook diagnose report.md          # Show what it would say about one report.
  firstlook backtest owner/repo --open  # Show what it would do in your repository.

Run `firstlook COMMAND --help` to learn more about a command."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Use the rules in this file instead of the built-in OpenShift rules [env: FIRSTLOOK_RULES]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    rules: Option<PathBuf>,
    /// Read settings from this TOML file. FIRSTLOOK_* environment variables override them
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
    /// Check your rules, find new ones, or apply one to open issues
    ///
    /// Rules are TOML files that tell firstlook what to recognise and what to do about it. A repository keeps its
    /// own in .github/firstlook.toml. A signature is a rule that recognises one known failure by its error text. Of
    /// these commands, only `rules tell --apply` writes to GitHub.
    #[command(
        subcommand,
        after_help = "Examples:
  firstlook rules check
  firstlook rules suggest issues.jsonl"
    )]
    Rules(rules::Command),
    Init(init::Args),
    /// Check your set-up, and explain how to fix any problem
    ///
    /// This checks the settings, the rules, the database, the GitHub credentials, and access to each repository and
    /// bug tracker. It writes nothing to GitHub, and exits with status 1 if a check fails.
    #[command(after_help = "Examples:
  firstlook doctor
  firstlook doctor --config settings.toml")]
    Doctor,
    Parked(parked::Args),
    Fit(fit::Args),
    /// Print a tab-completion script for your shell
    ///
    /// Load the script from your shell's start-up file to complete firstlook's commands and options with the Tab
    /// key. This does not contact GitHub.
    #[command(after_help = "Examples:
  source <(firstlook completions bash)
  firstlook completions fish > ~/.config/fish/completions/firstlook.fish")]
    Completions {
        /// The shell that will run the script
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(Exit::Success) => ExitCode::SUCCESS,
        Ok(Exit::Failure) => ExitCode::FAILURE,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            print_error(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    let mut settings = Settings::load(cli.config.as_deref())?;
    settings.rules = cli.rules.or(settings.rules);
    start_logging(settings.log_format, &cli.command);
    let setup = Setup { settings };
    // This drops the colours where they are not wanted.
    let out = &mut io::BufWriter::new(anstream::stdout());
    let ended = match cli.command {
        Command::Diagnose(args) => diagnose::run(&args, setup, out),
        Command::Serve(args) => block_on(serve::run(args, setup)),
        Command::Action(args) => block_on(action::run(args, setup)),
        Command::Backtest(args) => backtest::run(&args, setup, out),
        Command::Sync(args) => block_on(sync::run(args, setup, out)),
        Command::Sweep(args) => block_on(sweep::run(args, setup, out)),
        Command::Rules(command) => rules::run(command, setup, out),
        Command::Init(args) => init::run(&args, setup, out),
        Command::Doctor => block_on(doctor::run(setup, out)),
        Command::Parked(args) => block_on(parked::run(args, setup, out)),
        Command::Fit(args) => fit::run(&args, &setup, out),
        Command::Completions { shell } => print_completions(shell, out),
    };
    let flushed = out.flush();
    let exit = ended?;
    // A closed pipe must not turn a failure into a success.
    if exit == Exit::Success {
        flushed?;
    }
    Ok(exit)
}

fn print_completions(shell: clap_complete::Shell, out: &mut impl Write) -> anyhow::Result<Exit> {
    // `generate` would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "firstlook", &mut script);
    out.write_all(&script)?;
    Ok(Exit::Success)
}

fn start_logging(format: LogFormat, command: &Command) {
    let runs_unattended = matches!(command, Command::Serve(_) | Command::Action(_));
    let default = if runs_unattended {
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
    let wants_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    match format {
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        LogFormat::Text if runs_unattended => logs.with_ansi(wants_colour).init(),
        LogFormat::Text => logs.with_ansi(wants_colour).without_time().init(),
    }
}
