use std::{
    io::Write,
    path::{Path, PathBuf},
};

use itertools::Itertools;

use super::{
    checkout,
    exit::Exit,
    input,
    project::{ProjectRules, templates_beside},
    setup::{self, Setup, block_on, repository_name},
    show::{self, BAD, GOOD},
    tell,
};
use crate::{
    diagnosis::examples,
    report::{secrets, template::Templates},
    rules::{Rules, problem::Problems},
    store::{Columns, Selection},
    text::count,
    tools::{
        changes::{self, ChangeKind},
        suggest::suggest,
    },
};

const MOST_NAMED_ISSUES: usize = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check rules for mistakes, and test them on their examples
    ///
    /// This prints each mistake with its file and line, and exits with status 1 if there is one. With --against, it
    /// also shows how a change to the rules would affect past issues. It does not contact GitHub.
    #[command(after_help = "Examples:
  firstlook rules check .github/firstlook.toml
  firstlook rules check new.toml --base old.toml --against issues.jsonl")]
    Check {
        /// The rules file to check. The default is the file that --rules names, or else the built-in rules and this
        /// checkout's .github/firstlook.toml
        file: Option<PathBuf>,
        /// Show which issues in this file the rules diagnose differently from the --base rules
        #[arg(long, value_name = "FILE.jsonl")]
        against: Option<PathBuf>,
        /// The earlier rules to compare with [default: the built-in rules]
        #[arg(long, value_name = "FILE", requires = "against")]
        base: Option<PathBuf>,
    },
    /// Suggest rules for errors that keep being reported
    ///
    /// This finds error lines that appear in several issues with no known cause. For each, it prints a signature,
    /// which is a rule that recognises a failure by its error text. Add your advice to it and paste it into your
    /// rules. It does not contact GitHub.
    #[command(after_help = "Example:
  firstlook rules suggest issues.jsonl")]
    Suggest {
        /// A file of issues as JSON Lines, plain or gzipped. `firstlook sync --export` writes such a file
        file: PathBuf,
        /// Print one line of JSON for each signature
        #[arg(long)]
        json: bool,
    },
    /// Apply a new rule to issues that are already open
    ///
    /// A signature is a rule that recognises a failure by its error text. After you add one, this lists the open
    /// issues that it matches and what firstlook would do on each. It writes to GitHub only with --apply.
    #[command(after_help = "Examples:
  firstlook rules tell owner/repo disk-full
  firstlook rules tell owner/repo disk-full --apply")]
    Tell(tell::Args),
    /// Print the answers that were saved with `/firstlook remember`
    ///
    /// Each answer is printed as a rule that you can paste into your rules file, with the number of issues that it
    /// explains and the number on which someone called it wrong. This needs GitHub credentials, but writes nothing
    /// to GitHub.
    #[command(after_help = "Example:
  firstlook rules taught owner/repo")]
    Taught {
        /// The repository in which the answers were saved
        #[arg(value_name = "OWNER/REPO", value_parser = repository_name)]
        repository: String,
    },
}

pub fn run(command: Command, mut setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    match command {
        Command::Check {
            file,
            against,
            base,
        } => {
            setup.settings.rules = file.or(setup.settings.rules);
            // In a checkout, its own rules are in force too.
            if setup.settings.rules.is_none()
                && let Some(own) = checkout::rules_file()
            {
                if check(&setup, out)?.is_none() {
                    return Ok(Exit::Failure);
                }
                setup.settings.rules = Some(own);
            }
            let Some(rules) = check(&setup, out)? else {
                return Ok(Exit::Failure);
            };
            if let Some(history) = against {
                let before = Rules::compile(&setup::stack(base.as_deref())?)?;
                let templates = templates_beside(setup.settings.rules.as_deref());
                match &base {
                    Some(path) => writeln!(out, "Compared with {}.", path.display())?,
                    None => writeln!(
                        out,
                        "Compared with the built-in rules. Use --base to compare with others."
                    )?,
                }
                print_changes(&history, &before, &rules, &templates, out)?;
            }
        }
        Command::Suggest { file, json } => {
            let rules = ProjectRules::here(&setup)?;
            rules.announce();
            let suggestions = suggest(
                &input::history(&file)?,
                &rules.in_force.rules,
                &rules.templates,
            );
            if suggestions.is_empty() && !json {
                writeln!(
                    out,
                    "# No error line appears in several of the issues that have no known cause."
                )?;
            }
            for suggestion in suggestions {
                let text = if json {
                    serde_json::to_string(&suggestion)?
                } else {
                    suggestion.to_toml()
                };
                writeln!(out, "{text}")?;
            }
        }
        Command::Taught { repository } => block_on(print_taught(&repository, setup, out))?,
        Command::Tell(args) => block_on(tell::run(&args, &setup, out))?,
    }
    Ok(Exit::Success)
}

/// Prints what is wrong with the rules, and returns them if nothing is.
fn check(setup: &Setup, out: &mut impl Write) -> anyhow::Result<Option<Rules>> {
    let problems = match setup.rules() {
        Ok(rules) => {
            let problems = examples::check(&rules);
            if problems.is_empty() {
                print_counts(&rules, setup.settings.rules.as_deref(), out)?;
                return Ok(Some(rules));
            }
            Problems(problems)
        }
        // Any other error means that a file could not be read.
        Err(error) => error.downcast::<Problems>()?,
    };
    let messages = problems.messages();
    for message in &messages {
        writeln!(out, "{}", show::plain(message))?;
    }
    writeln!(out, "{BAD}{}{BAD:#}", count(messages.len(), "mistake"))?;
    Ok(None)
}

fn print_counts(rules: &Rules, file: Option<&Path>, out: &mut impl Write) -> std::io::Result<()> {
    let mut counts = vec![count(rules.signatures.len(), "signature")];
    if !rules.responses.is_empty() {
        counts.push(count(rules.responses.len(), "response"));
    }
    counts.push(count(rules.fields.len(), "field"));
    counts.push(count(examples::count(rules), "example"));
    let name = match file {
        Some(path) => path.display().to_string(),
        None => "the built-in rules".into(),
    };
    writeln!(out, "{GOOD}ok{GOOD:#}: {} ({name})", counts.join(", "))
}

fn print_changes(
    history: &Path,
    before: &Rules,
    after: &Rules,
    templates: &Templates,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let issues = input::history(history)?;
    let changes = changes::between(before, after, templates, &issues);
    let count_of = |kind| changes.iter().filter(|change| change.kind == kind).count();
    let rows = changes::grouped(&changes).into_iter().map(|group| {
        let first = group[0];
        let newest = group.iter().rev().take(MOST_NAMED_ISSUES);
        [
            first.kind.name().into(),
            first.before.clone(),
            first.after.clone(),
            group.len().to_string(),
            newest
                .map(|change| format!("#{}", change.issue.number))
                .join(" "),
            show::title_cell(&secrets::scrubbed(
                &group[group.len() - 1].issue.title,
                after,
            )),
        ]
    });
    if !changes.is_empty() {
        let header = [
            "Change",
            "Before",
            "After",
            "Issues",
            "The newest",
            "Its title",
        ];
        writeln!(
            out,
            "
{}
",
            show::table(header, rows)
        )?;
    }
    writeln!(
        out,
        "Of {}, {} gained a diagnosis, {} lost one, {} got a different one, {} got different responses, and {} got different field values.",
        count(issues.len(), "issue"),
        count_of(ChangeKind::Gained),
        count_of(ChangeKind::Lost),
        count_of(ChangeKind::Changed),
        count_of(ChangeKind::Responses),
        count_of(ChangeKind::Fields),
    )?;
    Ok(())
}

async fn print_taught(repository: &str, setup: Setup, out: &mut impl Write) -> anyhow::Result<()> {
    let engine = setup.without_new_database().engine().await?;
    engine.github.require_credentials()?;
    let source = engine.sources.named(repository).await?;
    let config = engine.configs.get(&source).await?;
    let records = engine
        .store
        .history(source.id, Selection::All, Columns::Brief)
        .await?;
    if config.lessons.is_empty() {
        let me = &engine.github.me().await?.login;
        writeln!(
            out,
            "# Found no answer in {repository} that was confirmed by {me} or by the Action."
        )?;
        writeln!(
            out,
            "# If firstlook posts under another name, set FIRSTLOOK_GITHUB__LOGIN to that name."
        )?;
    }
    for lesson in &config.lessons {
        let id = lesson.id();
        let summaries = || records.iter().map(|record| &record.summary);
        let matched = summaries()
            .filter(|summary| summary.cause() == Some(&id))
            .count();
        let wrong = summaries()
            .filter(|summary| summary.withdrawn.contains(&id))
            .count();
        if !records.is_empty() {
            writeln!(
                out,
                "# It explains {}, and someone called it wrong on {wrong}.",
                count(matched, "stored issue")
            )?;
        }
        writeln!(out, "{}", lesson.to_toml())?;
    }
    Ok(())
}
