//! Finds many anchors in one pass, at a speed that hardly depends on how many there are.
//!
//! A gram is `WIDTH` neighbouring bytes. Any `WIDTH + STRIDE - 1` bytes of text cover one whole gram that starts
//! at a multiple of `STRIDE`. So it is enough to look up those grams, in a table that holds `STRIDE` overlapping
//! grams of each anchor.

use foldhash::HashMap;
use itertools::Itertools;

use super::sieve::{Anchor, AnchorHit};

const TABLE_BITS: u32 = 17;
const TABLE_SIZE: usize = 1 << TABLE_BITS;
/// A gram is read as one number of so many bytes, from which the surplus is cut.
const WORD: usize = 8;
/// So many grams are looked up with one check of the text's bounds.
const GRAMS_PER_BLOCK: usize = 32;

pub(super) struct GramFinder<const WIDTH: usize, const STRIDE: usize> {
    /// Whether some gram has this hash. It turns nearly all text away from the map.
    table: Box<[bool; TABLE_SIZE]>,
    pieces_by_gram: HashMap<u64, Vec<Piece>>,
}

/// An anchor, and where one of its grams starts in it.
struct Piece {
    anchor: Anchor,
    offset: usize,
}

impl<const WIDTH: usize, const STRIDE: usize> GramFinder<WIDTH, STRIDE> {
    pub const SHORTEST_ANCHOR: usize = WIDTH + STRIDE - 1;

    /// It finds the `anchors`, which are among `all` of its sieve's.
    pub fn new(anchors: &[Anchor], all: &[Anchor]) -> Self {
        // What many anchors share ("failed to", "kube") is common in logs too, so each is looked for by another part.
        let mut uses_by_slot = vec![0_u8; TABLE_SIZE];
        for gram in all.iter().flat_map(Self::grams_of) {
            let uses = &mut uses_by_slot[slot(gram)];
            *uses = uses.saturating_add(1);
        }

        let mut table: Box<[bool; TABLE_SIZE]> =
            vec![false; TABLE_SIZE].try_into().expect("that length");
        let mut pieces_by_gram = HashMap::<u64, Vec<Piece>>::default();
        for anchor in anchors {
            let uses = Self::grams_of(anchor)
                .map(|gram| u32::from(uses_by_slot[slot(gram)]))
                .collect_vec();
            let first = least_used_run(&uses, STRIDE);
            for (offset, gram) in Self::grams_of(anchor).enumerate().skip(first).take(STRIDE) {
                table[slot(gram)] = true;
                pieces_by_gram.entry(gram).or_default().push(Piece {
                    anchor: anchor.clone(),
                    offset,
                });
            }
        }
        Self {
            table,
            pieces_by_gram,
        }
    }

    fn grams_of(anchor: &Anchor) -> impl Iterator<Item = u64> {
        anchor.text.windows(WIDTH).map(Self::gram)
    }

    /// The gram that these bytes start with.
    fn gram(bytes: &[u8]) -> u64 {
        if let Some(word) = bytes.first_chunk::<WORD>() {
            return u64::from_le_bytes(*word) & (u64::MAX >> (8 * (WORD - WIDTH)));
        }
        let mut word = [0; WORD];
        word[..WIDTH].copy_from_slice(&bytes[..WIDTH]);
        u64::from_le_bytes(word)
    }

    pub fn find(&self, text: &[u8], found: &mut Vec<AnchorHit>) {
        let table = &*self.table;
        let mut at = 0;
        while let Some(block) = text.get(at..at + GRAMS_PER_BLOCK * STRIDE + WORD) {
            // One bit for each gram that is in the table. Gathering them takes no branch.
            let mut known = 0_u32;
            for step in 0..GRAMS_PER_BLOCK {
                known |= u32::from(table[slot(Self::gram(&block[step * STRIDE..]))]) << step;
            }
            while known != 0 {
                self.confirm(text, at + known.trailing_zeros() as usize * STRIDE, found);
                known &= known - 1;
            }
            at += GRAMS_PER_BLOCK * STRIDE;
        }
        while at + WIDTH <= text.len() {
            self.confirm(text, at, found);
            at += STRIDE;
        }
    }

    /// Adds the anchors that are whole around the gram at this place.
    fn confirm(&self, text: &[u8], gram_at: usize, found: &mut Vec<AnchorHit>) {
        let Some(pieces) = self.pieces_by_gram.get(&Self::gram(&text[gram_at..])) else {
            return;
        };
        for Piece { anchor, offset } in pieces {
            if let Some(at) = gram_at.checked_sub(*offset)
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

/// A gram's place in the table, by Fibonacci hashing.
fn slot(gram: u64) -> usize {
    (gram.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - TABLE_BITS)) as usize
}

/// Where the run of this length starts that has the fewest uses. Of equals, the one nearest the middle.
fn least_used_run(uses: &[u32], length: usize) -> usize {
    let last_start = uses.len() - length;
    let cost = |&start: &usize| {
        let total: u32 = uses[start..start + length].iter().sum();
        (total, start.abs_diff(last_start / 2))
    };
    (0..=last_start).min_by_key(cost).unwrap_or(0)
}
