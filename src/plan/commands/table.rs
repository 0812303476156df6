//! Every command: its words, who may use it, what it does, and the function that does it.
//! `/firstlook` and `docs/commands.md` are both made from this table.

use itertools::Itertools;

use super::{Call, Outcome, effects};
use crate::{plan::Planner, rules::policy::Commands};

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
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

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Who {
    Anyone,
    Reporter,
    Collaborator,
}

impl Who {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Anyone => "anyone",
            Self::Reporter => "the reporter or a collaborator",
            Self::Collaborator => "a collaborator",
        }
    }
}

pub struct Command {
    /// The word, then any fixed argument, then capitals or brackets for what varies. The word `PREFIX`
    /// stands for each of the repository's label prefixes.
    pub usage: &'static str,
    pub family: Family,
    pub who: Who,
    pub help: &'static str,
    pub(super) run: fn(&mut Planner, &mut Call) -> Outcome,
}

const fn command(
    usage: &'static str,
    family: Family,
    who: Who,
    run: fn(&mut Planner, &mut Call) -> Outcome,
    help: &'static str,
) -> Command {
    Command {
        usage,
        family,
        who,
        help,
        run,
    }
}

#[rustfmt::skip]
pub const COMMANDS: &[Command] = {
    use {Family::*, Who::*, effects::*};
    &[
        command("diagnose", Own, Reporter, diagnose, "Diagnoses this issue now, with everyone's attachments"),
        command("firstlook wrong", Own, Reporter, withdraw, "Withdraws the finding and its labels for good"),
        command("firstlook off", Own, Collaborator, silence, "Stops diagnoses and sweeps here, until a collaborator's `/diagnose`"),
        command("firstlook [help]", Own, Anyone, list_commands, "Lists this repository's commands"),
        command("duplicate #N", Own, Collaborator, duplicate, "Closes this issue as a duplicate of another"),
        command("close [not-planned]", Close, Reporter, close, "Closes this issue; `duplicate` and `fixed` are reasons too"),
        command("reopen", Close, Reporter, reopen, "Reopens it, and lifts stale and rotten"),
        command("lifecycle STATE", Lifecycle, Anyone, set_lifecycle, "Sets `active`, `frozen`, `stale` or `rotten`, and drops the others"),
        command("remove-lifecycle STATE", Lifecycle, Anyone, remove_lifecycle, "Drops that state"),
        command("PREFIX NAME…", Label, Anyone, add_prefixed, "Adds existing labels: `/kind bug` adds `kind/bug`"),
        command("remove-PREFIX NAME…", Label, Anyone, remove_prefixed, "Removes them"),
        command("label NAME", Label, Anyone, add_listed, "Adds a label that the rules list"),
        command("remove-label NAME", Label, Anyone, remove_listed, "Removes it"),
        command("assign [@LOGIN…]", Assign, Anyone, assign, "Assigns them, or the sender"),
        command("unassign [@LOGIN…]", Assign, Anyone, unassign, "Unassigns the sender; a collaborator may name others"),
        command("retitle TITLE", Retitle, Collaborator, retitle, "Changes an open issue's title"),
        command("help", Help, Anyone, help_wanted, "Adds `help wanted`"),
        command("remove-help", Help, Collaborator, remove_help, "Removes it, and `good first issue`"),
        command("good-first-issue", Help, Anyone, good_first_issue, "Adds `good first issue` and `help wanted`"),
        command("remove-good-first-issue", Help, Collaborator, remove_good_first_issue, "Removes `good first issue`"),
    ]
};

impl Command {
    /// Whether a line is this command.
    fn accepts(&self, word: &str, arguments: &str, settings: &Commands) -> bool {
        let (own_word, own_arguments) = self.usage.split_once(' ').unwrap_or((self.usage, ""));
        let is_named = match own_word.strip_suffix("PREFIX") {
            Some(verb) => word
                .strip_prefix(verb)
                .is_some_and(|prefix| crate::text::has_name(&settings.prefixes, prefix)),
            None => word == own_word,
        };
        let is_other_subcommand = matches!(own_arguments, "wrong" | "off")
            && own_arguments != super::parse::first_word(arguments);
        is_named && !is_other_subcommand && self.family.is_on(settings)
    }
}

pub fn find(word: &str, arguments: &str, settings: &Commands) -> Option<&'static Command> {
    COMMANDS
        .iter()
        .find(|command| command.accepts(word, arguments, settings))
}

/// The commands that are on, as a Markdown table.
pub fn listing(settings: &Commands) -> String {
    let on = || {
        COMMANDS
            .iter()
            .filter(|command| command.family.is_on(settings))
    };
    let rows = on()
        .map(|command| {
            format!(
                "| `/{}` | {} | {} |",
                command.usage,
                command.who.describe(),
                command.help
            )
        })
        .join("\n");
    let prefixes = settings
        .prefixes
        .iter()
        .map(|prefix| format!("`{prefix}`"))
        .join(", ");
    let footnote = if Family::Label.is_on(settings) {
        format!("\n\nPREFIX is one of {prefixes}.")
    } else {
        String::new()
    };
    format!("| Command | Who | What it does |\n|---|---|---|\n{rows}{footnote}")
}
