//! `rules.toml`: its schema, its layers, and the matchers that it compiles to.
//!
//! Rules are read raw (`schema`, `policy`), merged (`layers`) and then compiled (`compile`). Every pattern
//! becomes a numbered probe, so one pass over a log serves signatures, fields and secrets alike.

mod compile;
pub mod errors;
pub mod layers;
mod mistakes;
pub mod objects;
pub mod policy;
pub mod problem;
pub mod responses;
pub mod schema;
pub mod version;

use std::{collections::HashSet, sync::Arc};

use globset::GlobSet;
use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

use self::{
    errors::ErrorSigns,
    objects::Check,
    policy::{Commands, Duplicates, LabelStyle, Sweep, Triage},
    problem::Place,
    responses::{Response, ResponseSpec},
    schema::{EvidenceSpec, FieldSpec, Role, SignatureSpec, Wording},
};
pub use crate::matching::sieve::ProbeId;
use crate::{
    matching::{
        normal::message_of,
        pattern::{Match, Pattern},
        sieve::Sieve,
        squeezed::SqueezedText,
    },
    text::{
        has_name,
        words::{Words, heading_key, is_reworded},
    },
};

/// Where a repository keeps its rules.
pub const REPOSITORY_FILE: &str = ".github/firstlook.toml";

/// What a scan must keep of a pattern's matches.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Only that some such sign is there.
    Subject,
    /// Only that it is there.
    Presence,
    /// That it is there with a real value, and never the value. The number is an index into `Rules::secrets`.
    Secret(usize),
    /// Nothing. What it captures is masked wherever a text is quoted or stored.
    Mask,
    /// Its last line in each log, and the value that it captured.
    Position,
    /// The same, with the line's text.
    Evidence,
    /// Everything that it captured.
    Items,
    /// Nothing. It is tried on the lines that are searched for errors.
    ErrorSign,
    /// The same, and the lines around its last match are searched for errors.
    Stop,
}

/// One of the rules' patterns, with what it is looked for.
pub struct Probe {
    pub pattern: Pattern,
    pub purpose: Purpose,
    except: Arc<[Pattern]>,
}

impl Probe {
    fn match_at(&self, squeezed: &SqueezedText, at: usize) -> Option<Match> {
        if self.purpose == Purpose::Stop {
            let row = squeezed.row_at(at);
            if !self.pattern.may_be_in(squeezed, row..row + 1)
                || !self
                    .pattern
                    .is_in_message(&message_of(squeezed.raw_row(row)))
            {
                return None;
            }
            return Some(Match {
                span: at..at + 1,
                values: Vec::new(),
            });
        }
        let found = self.pattern.match_at(squeezed, at)?;
        let is_excepted = self
            .except
            .iter()
            .any(|veto| veto.is_in(squeezed.raw(squeezed.message(squeezed.row_at(at)))));
        if is_excepted { None } else { Some(found) }
    }
}

pub struct Signature {
    pub spec: SignatureSpec,
    pub place: Place,
    /// It came with a pack, and is posted only on the pack's subject.
    pub from_pack: bool,
    pub any: Vec<ProbeId>,
    pub all: Vec<ProbeId>,
    pub unless: Vec<ProbeId>,
    pub passed: Vec<ProbeId>,
    pub failing_items: Vec<ProbeId>,
    pub settled_items: Vec<ProbeId>,
}

pub struct Field {
    pub name: String,
    pub spec: FieldSpec,
    pub from_pack: bool,
    /// The field's headings as `heading_key` gives them.
    pub headings: Vec<String>,
    pub ask_unless: Vec<ProbeId>,
    pub ignore: Words,
    pub kind: FieldKind,
}

impl Signature {
    /// The probes whose matches are its evidence.
    pub fn evidence_probes(&self) -> impl Iterator<Item = ProbeId> {
        self.any.iter().chain(&self.all).copied()
    }
}

pub enum FieldKind {
    Choice(Choice),
    Version(VersionField),
    /// Free text, which is either answered or not.
    Text,
}

pub struct Choice {
    /// The values' names and aliases, then the phrases to ignore.
    pub words: Words,
    /// What each of the names and aliases means.
    pub spellings: Vec<Spelling>,
    pub clues: Vec<Clue>,
    /// For each value, the keys of its own headings.
    pub headings: Vec<Vec<String>>,
}

pub struct Spelling {
    /// An index into the field's values.
    pub value: usize,
    /// It counts only in an answer.
    pub is_common_word: bool,
}

/// A pattern in a log that shows a value.
pub struct Clue {
    pub probe: ProbeId,
    pub value: usize,
}

pub struct VersionField {
    pub shape: Regex,
    /// Matches the versions that can hardly be another product's.
    pub telling: Option<Regex>,
    pub names: Words,
    /// Best first.
    pub clues: Vec<ProbeId>,
}

pub struct Secret {
    pub id: String,
    pub name: String,
    pub any: Vec<ProbeId>,
    pub random: bool,
    except: Vec<Pattern>,
}

impl Secret {
    /// Whether the line is known to hold nothing to warn of.
    pub fn is_excepted(&self, line: &[u8]) -> bool {
        self.except.iter().any(|pattern| pattern.is_in(line))
    }
}

/// A failure on a `line` like this is over when the `next` line is like that.
pub struct Recovery {
    pub line: Pattern,
    pub next: Pattern,
}

/// What a sentence says around a message to disown it, squeezed.
pub struct Denials {
    pub before: Vec<Vec<u8>>,
    pub after: Vec<Vec<u8>>,
}

pub struct Rules {
    /// Changes with the rules' text; scans are cached under it.
    pub digest: String,
    pub are_all_built_in: bool,
    pub signatures: Vec<Signature>,
    pub responses: Vec<Response>,
    pub fields: Vec<Field>,
    pub secrets: Vec<Secret>,
    /// Whether a report must show a sign of the pack's subject to get anything from it.
    pub has_subject: bool,
    /// Signs that everything earlier in a log has passed.
    pub success: Vec<ProbeId>,
    pub recoveries: Vec<Recovery>,
    pub errors: ErrorSigns,
    /// For the objects of a dump.
    pub checks: Vec<Check>,
    /// The keys under which objects tell the time.
    pub clock_keys: Vec<String>,
    pub evidence: Vec<EvidenceSpec>,
    /// The requests for evidence came with a pack, and are made only on the pack's subject.
    pub evidence_from_pack: bool,
    pub state_files: GlobSet,
    pub skipped_files: GlobSet,
    pub wording: Wording,
    pub denials: Denials,
    /// Every heading that the rules know, as `heading_key` gives it.
    pub headings: HashSet<String>,
    pub labels: IndexMap<String, LabelStyle>,
    pub triage: Triage,
    pub duplicates: Duplicates,
    pub commands: Commands,
    pub sweep: Sweep,
    pub probes: Vec<Probe>,
    sieve: Sieve,
    /// Apart, since a log that has one sign of the subject usually has thousands.
    subject_sieve: Sieve,
    /// The secrets and the masks. Masks are too general to be tried on every line of a log.
    secrets_sieve: Sieve,
}

impl Rules {
    /// Calls `visit` for each probe that may be in the text, with its matches from the last one back.
    /// Matches are worked out only as far as they are taken.
    pub fn search(
        &self,
        squeezed: &SqueezedText,
        visit: impl FnMut(ProbeId, &mut dyn Iterator<Item = Match>),
    ) {
        self.search_with(&self.sieve, squeezed, visit);
    }

    /// The same for the probes that find secrets, and what may be secrets.
    pub fn search_secrets(
        &self,
        squeezed: &SqueezedText,
        visit: impl FnMut(ProbeId, &mut dyn Iterator<Item = Match>),
    ) {
        self.search_with(&self.secrets_sieve, squeezed, visit);
    }

    fn search_with(
        &self,
        sieve: &Sieve,
        squeezed: &SqueezedText,
        mut visit: impl FnMut(ProbeId, &mut dyn Iterator<Item = Match>),
    ) {
        for candidates in sieve
            .candidates(squeezed)
            .chunk_by(|a, b| a.probe == b.probe)
        {
            let id = candidates[0].probe;
            let probe = &self.probes[id];
            // A regex is run on its whole row, so once for each row is enough.
            let distinct = candidates.iter().dedup_by(|a, b| {
                probe.pattern.is_regex() && squeezed.row_at(a.at) == squeezed.row_at(b.at)
            });
            visit(
                id,
                &mut distinct.filter_map(|candidate| probe.match_at(squeezed, candidate.at)),
            );
        }
    }

    pub fn shows_subject(&self, squeezed: &SqueezedText) -> bool {
        if !self.has_subject {
            return false;
        }
        let candidates = self.subject_sieve.candidates(squeezed);
        candidates.iter().any(|candidate| {
            self.probes[candidate.probe]
                .match_at(squeezed, candidate.at)
                .is_some()
        })
    }

    /// Whether the next line shows that this line's failure is over.
    pub fn is_recovery(&self, line: &[u8], next: &[u8]) -> bool {
        self.recoveries
            .iter()
            .any(|recovery| recovery.next.is_in(next) && recovery.line.is_in(line))
    }

    /// Whether a line shows a symptom, which unrelated failures share.
    pub fn shows_symptom(&self, line: &str) -> bool {
        let mut matched = Vec::new();
        self.search(&SqueezedText::new(line.as_bytes()), |probe, matches| {
            if self.probes[probe].purpose == Purpose::Evidence && matches.next().is_some() {
                matched.push(probe);
            }
        });
        let mut symptoms = self
            .signatures
            .iter()
            .filter(|signature| signature.spec.role == Role::Symptom);
        !matched.is_empty()
            && symptoms.any(|symptom| {
                symptom
                    .evidence_probes()
                    .any(|probe| matched.contains(&probe))
            })
    }

    /// The key of the field's heading that this question is another wording of.
    pub fn reworded_heading(&self, question: &str) -> Option<String> {
        let mut headings = self.fields.iter().flat_map(|field| &field.spec.headings);
        let heading = headings.find(|heading| is_reworded(question, heading))?;
        Some(heading_key(heading))
    }

    pub fn signature(&self, id: &str) -> Option<&Signature> {
        self.signatures
            .iter()
            .find(|signature| signature.spec.id == id)
    }

    pub fn responses(&self) -> impl Iterator<Item = &ResponseSpec> {
        self.responses.iter().map(|response| &response.spec)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Whether a word is one of those that stand before a version.
    pub fn is_product_name(&self, word: &str) -> bool {
        self.fields
            .iter()
            .any(|field| has_name(&field.spec.names, word))
    }

    /// The field that `fixed_in` speaks of.
    pub fn version_field(&self) -> Option<&Field> {
        self.fields
            .iter()
            .find(|field| matches!(field.kind, FieldKind::Version(_)))
    }

    /// How to create a label: its own style, or else that of its prefix, such as `platform/`.
    pub fn label_style(&self, label: &str) -> LabelStyle {
        let prefix = label.split_inclusive('/').next().unwrap_or_default();
        let style = self.labels.get(label).or(self.labels.get(prefix));
        style.cloned().unwrap_or_default()
    }
}
