//! What the rules' probes found in a post or an attachment. A scan holds no secret, so it can be stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    ending::LogErrors,
    health::Unhealthy,
    log::{Log, Passage},
    secrets::SecretValues,
};
use crate::{
    matching::{pattern::Match, squeezed::SqueezedText},
    rules::{ProbeId, Purpose, Rules},
    text::stable_hash,
};

const MOST_ITEMS: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Scan {
    /// The presence and secret probes that matched.
    pub seen: BTreeSet<ProbeId>,
    pub shows_subject: bool,
    pub logs: Vec<Log>,
    /// For each probe that captures items, the hashes of their names.
    pub items: BTreeMap<ProbeId, BTreeSet<u32>>,
    /// An attachment's logs with the best error lines.
    pub errors: Vec<LogErrors>,
    pub unhealthy: Vec<Unhealthy>,
    /// It is an attachment, and some of it could be read.
    pub has_text: bool,
    pub gaps: Vec<Gap>,
    #[serde(skip)]
    pub secret_values: SecretValues,
}

/// A file that was cut short or could not be read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub source: String,
    /// In the reporter's terms.
    pub reason: String,
    /// Another try may read it. A scan with such a gap is not stored.
    #[serde(skip)]
    pub is_temporary: bool,
}

impl Gap {
    pub fn new(source: &str, reason: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            reason: reason.into(),
            is_temporary: false,
        }
    }
}

impl From<Gap> for Scan {
    fn from(gap: Gap) -> Self {
        Self {
            gaps: vec![gap],
            ..Self::default()
        }
    }
}

impl Scan {
    /// Whether reading the same again might read more.
    pub fn may_improve(&self) -> bool {
        self.gaps.iter().any(|gap| gap.is_temporary)
    }

    pub fn has_hit(&self, probe: ProbeId) -> bool {
        self.logs.iter().any(|log| log.hits.contains_key(&probe))
    }

    /// Runs the probes on a passage of a log. Passages may come in any order. Where the place of a match
    /// matters it is kept in `log`, and otherwise in this scan.
    pub(super) fn read(&mut self, log: &mut Log, passage: &Passage, rules: &Rules) {
        let squeezed = SqueezedText::new(passage.text);
        if !self.shows_subject {
            self.shows_subject = rules.shows_subject(&squeezed);
        }
        let kind = log.kind;
        rules.search(&squeezed, |probe, matches| {
            let mut matches = matches.filter(|found| {
                passage.owns(&squeezed, found) && !kind.disowns(&squeezed, found, rules)
            });
            match rules.probes[probe].purpose {
                Purpose::Presence => {
                    if !self.seen.contains(&probe) && matches.next().is_some() {
                        self.seen.insert(probe);
                    }
                }
                Purpose::Secret(_) => self.note_secrets(probe, &squeezed, matches, rules),
                Purpose::Position | Purpose::Evidence => {
                    if let Some(last) = matches.next() {
                        log.add_hit(probe, &squeezed, &last, passage, rules);
                    }
                }
                Purpose::Items => {
                    let names = matches.flat_map(|found| found.values);
                    self.add_items(probe, names.map(|name| stable_hash(&[name.as_bytes()])));
                }
                Purpose::Stop => {
                    if passage.seeks_errors
                        && let Some(last) = matches.next()
                    {
                        log.add_errors_around(&squeezed, &last, passage, rules);
                    }
                }
                Purpose::Subject | Purpose::Mask | Purpose::ErrorSign => {}
            }
        });
        log.extend_over(&squeezed, passage);
    }

    pub(super) fn add_items(&mut self, probe: ProbeId, hashes: impl IntoIterator<Item = u32>) {
        let items = self.items.entry(probe).or_default();
        let room = MOST_ITEMS.saturating_sub(items.len());
        items.extend(hashes.into_iter().take(room));
    }

    fn note_secrets(
        &mut self,
        probe: ProbeId,
        squeezed: &SqueezedText,
        matches: impl Iterator<Item = Match>,
        rules: &Rules,
    ) {
        for found in matches {
            if self.secret_values.collect(probe, squeezed, &found, rules) {
                self.seen.insert(probe);
            }
        }
    }

    /// Masks secrets that were found elsewhere in the report, and says whether there were any to mask.
    pub fn mask(&mut self, values: &SecretValues) -> bool {
        let mut has_changed = false;
        let hits = self.logs.iter_mut().flat_map(|log| log.hits.values_mut());
        let errors = self.errors.iter_mut().flat_map(|log| &mut log.errors);
        let texts = itertools::chain!(
            hits.map(|hit| &mut hit.text),
            errors.map(|error| &mut error.text),
            self.unhealthy.iter_mut().map(|object| &mut object.message),
        );
        for text in texts {
            let masked = values.mask_excerpt(text);
            has_changed |= masked != *text;
            *text = masked;
        }
        has_changed
    }
}
