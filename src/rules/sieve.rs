//! Finds every pattern's anchor in one pass, at a speed that hardly depends on how many there are.
//!
//! Any `LONG` bytes of text cover one whole gram that starts at a multiple of `STRIDE`. So it is enough
//! to look up those grams, in a table that holds `STRIDE` overlapping grams of each long anchor.

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::HashMap;

use super::{ProbeId, pattern::Pattern};
use crate::text::page::Page;

const GRAM: usize = 8;
const STRIDE: usize = 4;
const LONG: usize = GRAM + STRIDE - 1;
const TABLE_BITS: u32 = 17;

struct Anchor {
    probe: ProbeId,
    text: Vec<u8>,
}

pub struct Sieve {
    long: Vec<Anchor>,
    /// Whether some gram has this hash. It turns nearly all text away from the map.
    table: Box<[bool; 1 << TABLE_BITS]>,
    /// For each gram, the anchors that hold it and its offset in them.
    grams: HashMap<u64, Vec<(usize, usize)>>,
    short: Vec<Anchor>,
    short_finder: AhoCorasick,
    unanchored: Vec<ProbeId>,
}

fn gram(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes[..GRAM].try_into().expect("a slice of that length"))
}

fn slot(gram: u64) -> usize {
    (gram.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - TABLE_BITS)) as usize
}

impl Sieve {
    pub fn new<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> Result<Self, aho_corasick::BuildError> {
        let (mut long, mut short, mut unanchored) = (Vec::new(), Vec::new(), Vec::new());
        for (probe, pattern) in patterns.enumerate() {
            unanchored.extend(pattern.anchors.is_empty().then_some(probe));
            for text in pattern.anchors.iter().cloned() {
                if text.len() >= LONG { &mut long } else { &mut short }.push(Anchor { probe, text });
            }
        }
        let mut table: Box<[bool; 1 << TABLE_BITS]> = vec![false; 1 << TABLE_BITS].try_into().expect("that length");
        let mut grams = HashMap::<u64, Vec<_>>::default();
        for (index, anchor) in long.iter().enumerate() {
            // Messages start and end alike ("failed to", "not found"), and differ in the middle.
            let middle = (anchor.text.len() - LONG) / 2;
            for offset in middle..middle + STRIDE {
                let gram = gram(&anchor.text[offset..]);
                table[slot(gram)] = true;
                grams.entry(gram).or_default().push((index, offset));
            }
        }
        let texts = short.iter().map(|anchor| &anchor.text);
        let short_finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(texts)?;
        Ok(Self { long, table, grams, short, short_finder, unanchored })
    }

    /// Each place where a pattern may match, as a squeezed offset: by probe, then from the page's end.
    pub fn candidates(&self, page: &Page) -> Vec<(ProbeId, usize)> {
        let text = page.squeezed();
        let mut found = Vec::new();
        let mut confirm = |anchor: &Anchor, at: usize| {
            if text[at..].starts_with(&anchor.text) {
                found.push((anchor.probe, at));
            }
        };
        for (step, window) in text.windows(GRAM).step_by(STRIDE).enumerate() {
            let gram = gram(window);
            if self.table[slot(gram)] {
                for &(index, offset) in self.grams.get(&gram).into_iter().flatten() {
                    if let Some(at) = (step * STRIDE).checked_sub(offset) {
                        confirm(&self.long[index], at);
                    }
                }
            }
        }
        let mut from = 0;
        while let Some(next) = self.short_finder.find(&text[from..]) {
            let at = from + next.start();
            self.short.iter().filter(|anchor| anchor.text[0] == text[at]).for_each(|anchor| confirm(anchor, at));
            from = at + 1;
        }
        found.extend(self.unanchored.iter().flat_map(|&probe| page.row_starts().map(move |at| (probe, at))));
        found.sort_unstable_by_key(|&(probe, at)| (probe, usize::MAX - at));
        found
    }
}
