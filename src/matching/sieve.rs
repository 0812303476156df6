//! Finds every pattern's anchor in a squeezed text, with the search that suits each anchor's length.

use std::{cmp::Reverse, sync::Arc};

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use itertools::Itertools;

use super::{grams::GramFinder, pattern::Pattern, squeezed::SqueezedText};

/// The number by which the sieve's owner knows a pattern.
pub type ProbeId = usize;

/// Longer grams are rarer in a log, and a longer stride makes for fewer lookups. Both need longer anchors.
type LongFinder = GramFinder<8, 4>;
type MediumFinder = GramFinder<4, 2>;
/// With many more texts than this, the search for short anchors is no longer vectorised.
const ANCHORS_PER_SHORT_FINDER: usize = 48;

/// A place where a pattern may match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AnchorHit {
    pub probe: ProbeId,
    /// Where its anchor starts, in the squeezed text.
    pub at: usize,
}

#[derive(Clone)]
pub(super) struct Anchor {
    pub probe: ProbeId,
    pub text: Arc<[u8]>,
}

pub struct Sieve {
    long_finder: LongFinder,
    medium_finder: MediumFinder,
    short_finders: Vec<ShortFinder>,
    unanchored: Vec<ProbeId>,
}

/// A vectorised search for a few anchors of one length. A shorter one among them would slow it for all.
struct ShortFinder {
    automaton: AhoCorasick,
    /// For each text that the automaton finds, the probes whose anchor it is.
    probes: Vec<Vec<ProbeId>>,
}

impl ShortFinder {
    fn new(anchors: &[Anchor]) -> Result<Self, BuildError> {
        let texts = anchors
            .iter()
            .map(|anchor| &anchor.text)
            .unique()
            .collect_vec();
        let mut probes = Vec::new();
        for &text in &texts {
            let alike = anchors.iter().filter(|anchor| anchor.text == *text);
            probes.push(alike.map(|anchor| anchor.probe).collect());
        }
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(texts)?;
        Ok(Self { automaton, probes })
    }

    fn find(&self, text: &[u8], found: &mut Vec<AnchorHit>) {
        let mut from = 0;
        while let Some(next) = self.automaton.find(&text[from..]) {
            let at = from + next.start();
            for &probe in &self.probes[next.pattern()] {
                found.push(AnchorHit { probe, at });
            }
            from = at + 1;
        }
    }
}

impl Sieve {
    pub fn new<'a>(
        patterns: impl Iterator<Item = (ProbeId, &'a Pattern)>,
    ) -> Result<Self, BuildError> {
        let mut all = Vec::new();
        let mut unanchored = Vec::new();
        for (probe, pattern) in patterns {
            if pattern.anchors.is_empty() {
                unanchored.push(probe);
            }
            for text in &pattern.anchors {
                all.push(Anchor {
                    probe,
                    text: text.as_slice().into(),
                });
            }
        }
        all.sort_by_key(|anchor| anchor.text.len());
        let shorter_than = |length| all.partition_point(|anchor| anchor.text.len() < length);
        let (rest, long) = all.split_at(shorter_than(LongFinder::SHORTEST_ANCHOR));
        let (short, medium) = rest.split_at(shorter_than(MediumFinder::SHORTEST_ANCHOR));

        let mut short_finders = Vec::new();
        for equally_long in short.chunk_by(|a, b| a.text.len() == b.text.len()) {
            for anchors in equally_long.chunks(ANCHORS_PER_SHORT_FINDER) {
                short_finders.push(ShortFinder::new(anchors)?);
            }
        }
        Ok(Self {
            long_finder: LongFinder::new(long, &all),
            medium_finder: MediumFinder::new(medium, &all),
            short_finders,
            unanchored,
        })
    }

    /// Each place where a pattern may match: by probe, then from the text's end.
    pub fn candidates(&self, squeezed: &SqueezedText) -> Vec<AnchorHit> {
        let text = squeezed.bytes();
        let mut found = Vec::new();
        self.long_finder.find(text, &mut found);
        self.medium_finder.find(text, &mut found);
        for finder in &self.short_finders {
            finder.find(text, &mut found);
        }
        for &probe in &self.unanchored {
            found.extend(squeezed.row_starts().map(|at| AnchorHit { probe, at }));
        }
        // Each probe's places are nearly in order already, so two sorts are much quicker than one by both keys.
        found.sort_by_key(|hit| hit.probe);
        for of_one_probe in found.chunk_by_mut(|a, b| a.probe == b.probe) {
            of_one_probe.sort_by_key(|hit| Reverse(hit.at));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    /// Every place where an anchor stands, by trying each at each offset.
    fn naive_candidates(patterns: &[Pattern], squeezed: &SqueezedText) -> Vec<AnchorHit> {
        let mut found = Vec::new();
        for (probe, pattern) in patterns.iter().enumerate() {
            for at in (0..squeezed.bytes().len()).rev() {
                if squeezed.bytes()[at..].starts_with(&pattern.anchors[0]) {
                    found.push(AnchorHit { probe, at });
                }
            }
        }
        found
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// With only two letters, anchors of every length occur, overlap and share their pieces.
        #[test]
        fn the_sieve_finds_what_a_naive_search_finds(texts in vec("[ab]{3,13}", 1..20), log in "[abAB \n]{0,600}") {
            let patterns = texts.iter().map(|text| Pattern::plain(text).unwrap()).collect_vec();
            let sieve = Sieve::new(patterns.iter().enumerate()).unwrap();
            let squeezed = SqueezedText::new(log.as_bytes());
            prop_assert_eq!(sieve.candidates(&squeezed), naive_candidates(&patterns, &squeezed));
        }
    }
}
