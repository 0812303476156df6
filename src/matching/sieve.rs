//! Finds every pattern's anchor in one pass, at a speed that hardly depends on how many there are.
//!
//! A gram is `GRAM` neighbouring bytes. Any `LONG` bytes of text cover one whole gram that starts at a
//! multiple of `STRIDE`. So it is enough to look up those grams, in a table that holds `STRIDE` overlapping
//! grams of each long anchor. Shorter anchors are left to a vectorised search.

use std::cmp::Reverse;

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use foldhash::HashMap;
use itertools::Itertools;

use super::{pattern::Pattern, squeezed::SqueezedText};

/// The number by which the sieve's owner knows a pattern.
pub type ProbeId = usize;

const GRAM: usize = 5;
const STRIDE: usize = 3;
const LONG: usize = GRAM + STRIDE - 1;
const TABLE_BITS: u32 = 17;
const TABLE_SIZE: usize = 1 << TABLE_BITS;
/// The bytes by which the vectorised search for short anchors knows each of them.
const FINGERPRINT: usize = 4;
/// With many more texts than this, the search is no longer vectorised.
const PIECES_PER_FINDER: usize = 48;

/// A place where a pattern may match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AnchorHit {
    pub probe: ProbeId,
    /// Where its anchor starts, in the squeezed text.
    pub at: usize,
}

struct Anchor {
    probe: ProbeId,
    text: Vec<u8>,
}

/// A piece of an anchor, by which the anchor is looked for.
#[derive(Clone, Copy)]
struct Piece {
    /// An index into the sieve's anchors.
    anchor: usize,
    /// Where the piece starts in the anchor.
    offset: usize,
}

pub struct Sieve {
    anchors: Vec<Anchor>,
    /// Whether some gram has this hash. It turns nearly all text away from the map.
    table: Box<[bool; TABLE_SIZE]>,
    grams: HashMap<u64, Vec<Piece>>,
    short_finders: Vec<ShortFinder>,
    unanchored: Vec<ProbeId>,
}

struct ShortFinder {
    automaton: AhoCorasick,
    /// For each text that the automaton finds, the pieces that it starts with.
    pieces: Vec<Vec<Piece>>,
}

impl ShortFinder {
    fn new(pieces: &[Piece], anchors: &[Anchor]) -> Result<Self, BuildError> {
        let text_of = |piece: &Piece| &anchors[piece.anchor].text[piece.offset..];
        let texts = pieces.iter().map(text_of).unique().collect_vec();
        let starting = |text: &&[u8]| {
            pieces
                .iter()
                .filter(|piece| text.starts_with(text_of(piece)))
                .copied()
                .collect()
        };
        Ok(Self {
            automaton: AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&texts)?,
            pieces: texts.iter().map(starting).collect(),
        })
    }
}

fn gram(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

/// A gram's place in the table, by Fibonacci hashing.
fn slot(gram: u64) -> usize {
    (gram.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - TABLE_BITS)) as usize
}

/// How often the anchors use each run of bytes of one width. What many anchors share ("failed to", "kube")
/// is common in logs too, so each anchor is looked for by another part.
struct Popularity {
    width: usize,
    uses_by_slot: Vec<u16>,
}

impl Popularity {
    fn of(anchors: &[Anchor], width: usize) -> Self {
        let mut uses_by_slot = vec![0_u16; TABLE_SIZE];
        for window in anchors.iter().flat_map(|anchor| anchor.text.windows(width)) {
            let uses = &mut uses_by_slot[slot(gram(window))];
            *uses = uses.saturating_add(1);
        }
        Self {
            width,
            uses_by_slot,
        }
    }

    /// Where the `count` neighbouring runs start that are used least. Of equals, the one nearest the middle.
    fn rarest_part(&self, text: &[u8], count: usize) -> usize {
        let uses = text
            .windows(self.width)
            .map(|window| u32::from(self.uses_by_slot[slot(gram(window))]))
            .collect_vec();
        let middle = uses.len().saturating_sub(count) / 2;
        let starts = 0..uses.windows(count).len();
        let cost = |&start: &usize| {
            (
                uses[start..start + count].iter().sum::<u32>(),
                start.abs_diff(middle),
            )
        };
        starts.min_by_key(cost).unwrap_or(0)
    }
}

impl Sieve {
    pub fn new<'a>(
        patterns: impl Iterator<Item = (ProbeId, &'a Pattern)>,
    ) -> Result<Self, BuildError> {
        let mut anchors = Vec::new();
        let mut unanchored = Vec::new();
        for (probe, pattern) in patterns {
            if pattern.anchors.is_empty() {
                unanchored.push(probe);
            }
            anchors.extend(pattern.anchors.iter().map(|text| Anchor {
                probe,
                text: text.clone(),
            }));
        }

        let gram_popularity = Popularity::of(&anchors, GRAM);
        let fingerprint_popularity = Popularity::of(&anchors, FINGERPRINT);
        let mut table: Box<[bool; TABLE_SIZE]> =
            vec![false; TABLE_SIZE].try_into().expect("that length");
        let mut grams = HashMap::<u64, Vec<Piece>>::default();
        let mut short = Vec::new();
        // One anchor that is shorter than a fingerprint would shorten all of them, so those have their own search.
        let mut shortest = Vec::new();
        for (anchor, Anchor { text, .. }) in anchors.iter().enumerate() {
            if text.len() < FINGERPRINT {
                shortest.push(Piece { anchor, offset: 0 });
            } else if text.len() < LONG {
                short.push(Piece {
                    anchor,
                    offset: fingerprint_popularity.rarest_part(text, 1),
                });
            } else {
                let first = gram_popularity.rarest_part(text, STRIDE);
                for offset in first..first + STRIDE {
                    let gram = gram(&text[offset..offset + GRAM]);
                    table[slot(gram)] = true;
                    grams
                        .entry(gram)
                        .or_default()
                        .push(Piece { anchor, offset });
                }
            }
        }
        let mut short_finders = Vec::new();
        for pieces in short
            .chunks(PIECES_PER_FINDER)
            .chain(shortest.chunks(PIECES_PER_FINDER))
        {
            short_finders.push(ShortFinder::new(pieces, &anchors)?);
        }
        Ok(Self {
            anchors,
            table,
            grams,
            short_finders,
            unanchored,
        })
    }

    /// Each place where a pattern may match: by probe, then from the text's end.
    pub fn candidates(&self, squeezed: &SqueezedText) -> Vec<AnchorHit> {
        let text = squeezed.bytes();
        let mut found = Vec::new();
        self.find_long_anchors(text, &mut found);
        for finder in &self.short_finders {
            let mut from = 0;
            while let Some(next) = finder.automaton.find(&text[from..]) {
                self.confirm(
                    text,
                    from + next.start(),
                    &finder.pieces[next.pattern()],
                    &mut found,
                );
                from += next.start() + 1;
            }
        }
        for &probe in &self.unanchored {
            found.extend(squeezed.row_starts().map(|at| AnchorHit { probe, at }));
        }
        found.sort_unstable_by_key(|candidate| (candidate.probe, Reverse(candidate.at)));
        found
    }

    fn find_long_anchors(&self, text: &[u8], found: &mut Vec<AnchorHit>) {
        let table = &*self.table;
        let mut at = 0;
        while let Some(window) = text.get(at..at + GRAM) {
            if table[slot(gram(window))]
                && let Some(pieces) = self.grams.get(&gram(window))
            {
                self.confirm(text, at, pieces, found);
            }
            at += STRIDE;
        }
    }

    /// Adds the anchors that are whole around a piece. It is kept out of the loop over the text, which
    /// nearly never gets here.
    #[cold]
    fn confirm(&self, text: &[u8], piece_at: usize, pieces: &[Piece], found: &mut Vec<AnchorHit>) {
        for piece in pieces {
            let anchor = &self.anchors[piece.anchor];
            if let Some(at) = piece_at.checked_sub(piece.offset)
                && text[at..].starts_with(&anchor.text)
            {
                found.push(AnchorHit {
                    probe: anchor.probe,
                    at,
                });
            }
        }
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
        fn the_sieve_finds_what_a_naive_search_finds(texts in vec("[ab]{3,10}", 1..20), log in "[abAB \n]{0,600}") {
            let patterns = texts.iter().map(|text| Pattern::plain(text).unwrap()).collect_vec();
            let sieve = Sieve::new(patterns.iter().enumerate()).unwrap();
            let squeezed = SqueezedText::new(log.as_bytes());
            prop_assert_eq!(sieve.candidates(&squeezed), naive_candidates(&patterns, &squeezed));
        }
    }
}
