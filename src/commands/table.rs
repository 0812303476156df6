//! Every command: how it is written, who may use it, and what the manual says of it.
//! `/firstlook` and `docs/commands.md` are both made from this table.

use itertools::Itertools;

use super::parse::CommandLine;
use crate::{rules::policy::Commands, text::has_name};

/// What a command does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Diagnose,
    Withdraw,
    TurnOff,
    Remember,
    Forget,
    ListCommands,
    Duplicate,
    Close,
    Reopen,
    SetLifecycle,
    RemoveLifecycle,
    AddPrefixedLabels,
    RemovePrefixedLabels,
    AddListedLabel,
    RemoveListedLabel,
    Assign,
    Unassign,
    Retitle,
    HelpWanted,
    RemoveHelpWanted,
    GoodFirstIssue,
    RemoveGoodFirstIssue,
}

/// Commands that a repository turns on together.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// firstlook's own, which are always on. The rest are Prow's.
    Own,
    Close,
    Lifecycle,
    Label,
    Assign,
    Retitle,
    Help,
}

impl Family {
    pub fn is_on(self, settings: &Commands) -> bool {
        let switch = match self {
            Self::Own => Some(true),
            Self::Close => settings.close,
            Self::Lifecycle => settings.lifecycle,
            Self::Label => settings.label,
            Self::Assign => settings.assign,
            Self::Retitle => settings.retitle,
            Self::Help => settings.help,
        };
        switch.unwrap_or(settings.prow)
    }
}

/// What someone may do on an issue. Each rank may do all that those before it may.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Rank {
    Anyone,
    Reporter,
    Collaborator,
}

impl Rank {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Anyone => "anyone",
            Self::Reporter => "the reporter or a collaborator",
            Self::Collaborator => "a collaborator",
        }
    }
}

/// The words by which a command is known.
#[derive(Clone, Copy)]
enum Name {
    Word(&'static str),
    /// `/firstlook` and this word.
    Subcommand(&'static str),
    /// One of the repository's label prefixes, as in `/kind`.
    Prefix,
    /// The same after `remove-`.
    RemovePrefix,
}

impl Name {
    fn matches(self, line: &CommandLine, settings: &Commands) -> bool {
        match self {
            Self::Word(word) => line.word == word,
            Self::Subcommand(word) => line.word == "firstlook" && line.first_argument() == word,
            Self::Prefix => has_name(&settings.prefixes, &line.word),
            Self::RemovePrefix => line
                .word
                .strip_prefix("remove-")
                .is_some_and(|prefix| has_name(&settings.prefixes, prefix)),
        }
    }
}

pub struct Command {
    pub verb: Verb,
    name: Name,
    family: Family,
    pub least_rank: Rank,
    /// This and `help` are only shown to people.
    usage: &'static str,
    help: &'static str,
}

/// The first that matches a line is taken.
const COMMANDS: [Command; 22] = [
    Command {
        verb: Verb::Diagnose,
        name: Name::Word("diagnose"),
        family: Family::Own,
        least_rank: Rank::Reporter,
        usage: "diagnose",
        help: "Looks for known failures in this issue now, reading the files that anyone has attached.",
    },
    Command {
        verb: Verb::Withdraw,
        name: Name::Subcommand("wrong"),
        family: Family::Own,
        least_rank: Rank::Reporter,
        usage: "firstlook wrong",
        help: "Permanently removes firstlook's diagnosis, and the labels that came with it, from this issue.",
    },
    Command {
        verb: Verb::TurnOff,
        name: Name::Subcommand("off"),
        family: Family::Own,
        least_rank: Rank::Collaborator,
        usage: "firstlook off",
        help: "Stops firstlook from diagnosing this issue or marking it inactive, until a collaborator writes `/diagnose`.",
    },
    Command {
        verb: Verb::Remember,
        name: Name::Subcommand("remember"),
        family: Family::Own,
        least_rank: Rank::Collaborator,
        usage: "firstlook remember",
        help: "Saves your answer, and gives it to everyone who reports this error from now on.",
    },
    Command {
        verb: Verb::Forget,
        name: Name::Subcommand("forget"),
        family: Family::Own,
        least_rank: Rank::Collaborator,
        usage: "firstlook forget",
        help: "Stops giving the answer that was saved or repeated on this issue.",
    },
    Command {
        verb: Verb::ListCommands,
        name: Name::Word("firstlook"),
        family: Family::Own,
        least_rank: Rank::Anyone,
        usage: "firstlook [help]",
        help: "Lists the commands that work in this repository.",
    },
    Command {
        verb: Verb::Duplicate,
        name: Name::Word("duplicate"),
        family: Family::Own,
        least_rank: Rank::Collaborator,
        usage: "duplicate #N",
        help: "Closes this issue as a duplicate of issue N.",
    },
    Command {
        verb: Verb::Close,
        name: Name::Word("close"),
        family: Family::Close,
        least_rank: Rank::Reporter,
        usage: "close [not-planned]",
        help: "Closes this issue. You can give `fixed`, `not-planned` or `duplicate` as the reason.",
    },
    Command {
        verb: Verb::Reopen,
        name: Name::Word("reopen"),
        family: Family::Close,
        least_rank: Rank::Reporter,
        usage: "reopen",
        help: "Reopens this issue, and removes the stale and rotten labels, which mark it as inactive.",
    },
    Command {
        verb: Verb::SetLifecycle,
        name: Name::Word("lifecycle"),
        family: Family::Lifecycle,
        least_rank: Rank::Anyone,
        usage: "lifecycle STATE",
        help: "Labels this issue `active` (being worked on), `frozen` (never closed for inactivity), `stale` (inactive) or `rotten` (soon to be closed), and removes the other three.",
    },
    Command {
        verb: Verb::RemoveLifecycle,
        name: Name::Word("remove-lifecycle"),
        family: Family::Lifecycle,
        least_rank: Rank::Anyone,
        usage: "remove-lifecycle STATE",
        help: "Removes the lifecycle label that you name.",
    },
    Command {
        verb: Verb::AddPrefixedLabels,
        name: Name::Prefix,
        family: Family::Label,
        least_rank: Rank::Anyone,
        usage: "PREFIX NAME…",
        help: "Adds labels that the repository already has. For example, `/kind bug` adds `kind/bug`.",
    },
    Command {
        verb: Verb::RemovePrefixedLabels,
        name: Name::RemovePrefix,
        family: Family::Label,
        least_rank: Rank::Anyone,
        usage: "remove-PREFIX NAME…",
        help: "Removes labels. For example, `/remove-kind bug` removes `kind/bug`.",
    },
    Command {
        verb: Verb::AddListedLabel,
        name: Name::Word("label"),
        family: Family::Label,
        least_rank: Rank::Anyone,
        usage: "label NAME",
        help: "Adds a label, if the repository's rules allow it for this command.",
    },
    Command {
        verb: Verb::RemoveListedLabel,
        name: Name::Word("remove-label"),
        family: Family::Label,
        least_rank: Rank::Anyone,
        usage: "remove-label NAME",
        help: "Removes a label that `/label` can add.",
    },
    Command {
        verb: Verb::Assign,
        name: Name::Word("assign"),
        family: Family::Assign,
        least_rank: Rank::Anyone,
        usage: "assign [@LOGIN…]",
        help: "Assigns the people that you name, or you if you name nobody.",
    },
    Command {
        verb: Verb::Unassign,
        name: Name::Word("unassign"),
        family: Family::Assign,
        least_rank: Rank::Anyone,
        usage: "unassign [@LOGIN…]",
        help: "Unassigns you. A collaborator can name other people to unassign.",
    },
    Command {
        verb: Verb::Retitle,
        name: Name::Word("retitle"),
        family: Family::Retitle,
        least_rank: Rank::Collaborator,
        usage: "retitle TITLE",
        help: "Changes the title of this issue, if it is open.",
    },
    Command {
        verb: Verb::HelpWanted,
        name: Name::Word("help"),
        family: Family::Help,
        least_rank: Rank::Anyone,
        usage: "help",
        help: "Adds the label `help wanted`.",
    },
    Command {
        verb: Verb::RemoveHelpWanted,
        name: Name::Word("remove-help"),
        family: Family::Help,
        least_rank: Rank::Collaborator,
        usage: "remove-help",
        help: "Removes the labels `help wanted` and `good first issue`.",
    },
    Command {
        verb: Verb::GoodFirstIssue,
        name: Name::Word("good-first-issue"),
        family: Family::Help,
        least_rank: Rank::Anyone,
        usage: "good-first-issue",
        help: "Adds the labels `good first issue` and `help wanted`.",
    },
    Command {
        verb: Verb::RemoveGoodFirstIssue,
        name: Name::Word("remove-good-first-issue"),
        family: Family::Help,
        least_rank: Rank::Collaborator,
        usage: "remove-good-first-issue",
        help: "Removes the label `good first issue`.",
    },
];

/// The command that a line gives, if the repository has it.
pub fn find(line: &CommandLine, settings: &Commands) -> Option<&'static Command> {
    COMMANDS
        .iter()
        .find(|command| command.family.is_on(settings) && command.name.matches(line, settings))
}

/// The commands that are on, as a Markdown table.
pub fn listing(settings: &Commands) -> String {
    let mut table = "| Command | Who | What it does |\n|---|---|---|".to_owned();
    for command in &COMMANDS {
        if command.family.is_on(settings) {
            table += &format!(
                "\n| `/{}` | {} | {} |",
                command.usage,
                command.least_rank.describe(),
                command.help
            );
        }
    }
    if Family::Label.is_on(settings) {
        let prefixes = settings
            .prefixes
            .iter()
            .map(|prefix| format!("`{prefix}`"))
            .join(", ");
        table += &format!("\n\nPREFIX is one of {prefixes}.");
    }
    table
}
