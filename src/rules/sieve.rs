//! Finds every pattern's anchor in one pass, at a speed that hardly depends on how many there are.
//!
//! Any `LONG` bytes of text cover one whole gram that starts at a multiple of `STRIDE`. So it is enough
//! to look up those grams, in a table that holds `STRIDE` overlapping grams of each long anchor.

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::HashMap;
use itertools::Itertools;

use super::{ProbeId, pattern::Pattern};
use crate::text::page::Page;

const GRAM: usize = 5;
const STRIDE: usize = 3;
const LONG: usize = GRAM + STRIDE - 1;
const TABLE_BITS: u32 = 17;
/// The bytes by which the vectorised search for short anchors knows each of them.
const FINGERPRINT: usize = 4;

struct Anchor {
    probe: ProbeId,
    text: Vec<u8>,
}

/// The anchors that hold some piece of text, each with the piece's offset in it.
type Holders = Vec<(usize, usize)>;

pub struct Sieve {
    anchors: Vec<Anchor>,
    /// Whether some gram has this hash. It turns nearly all text away from the map.
    table: Box<[bool; 1 << TABLE_BITS]>,
    grams: HashMap<u64, Holders>,
    short_finder: AhoCorasick,
    /// For each text that `short_finder` finds.
    short: Vec<Holders>,
    unanchored: Vec<ProbeId>,
}

fn gram(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

fn slot(gram: u64) -> usize {
    (gram.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - TABLE_BITS)) as usize
}

/// Gives the offset in a text of the `run` neighbouring grams of this width that the anchors use least.
/// What many anchors share ("failed to", "kube") is common in logs too, so each is known by another part.
fn rarest_part(anchors: &[Anchor], width: usize, run: usize) -> impl Fn(&[u8]) -> usize + use<> {
    let mut usage = vec![0_u16; 1 << TABLE_BITS];
    for window in anchors.iter().flat_map(|anchor| anchor.text.windows(width)) {
        let uses = &mut usage[slot(gram(window))];
        *uses = uses.saturating_add(1);
    }
    move |text| {
        let uses = text
            .windows(width)
            .map(|window| u32::from(usage[slot(gram(window))]))
            .collect_vec();
        let middle = uses.len().saturating_sub(run) / 2;
        let runs = uses.windows(run).enumerate();
        runs.min_by_key(|(start, uses)| (uses.iter().sum::<u32>(), start.abs_diff(middle)))
            .map_or(0, |(start, _)| start)
    }
}

impl Sieve {
    pub fn new<'a>(
        patterns: impl Iterator<Item = (ProbeId, &'a Pattern)>,
    ) -> Result<Self, aho_corasick::BuildError> {
        let (mut anchors, mut unanchored) = (Vec::new(), Vec::new());
        for (probe, pattern) in patterns {
            unanchored.extend(pattern.anchors.is_empty().then_some(probe));
            anchors.extend(
                pattern
                    .anchors
                    .iter()
                    .cloned()
                    .map(|text| Anchor { probe, text }),
            );
        }
        let (rarest_grams, rarest_fingerprint) = (
            rarest_part(&anchors, GRAM, STRIDE),
            rarest_part(&anchors, FINGERPRINT, 1),
        );
        let mut table: Box<[bool; 1 << TABLE_BITS]> = vec![false; 1 << TABLE_BITS]
            .try_into()
            .expect("that length");
        let (mut grams, mut tails) = (HashMap::<u64, Holders>::default(), Vec::new());
        for (index, Anchor { text, .. }) in anchors.iter().enumerate() {
            if text.len() < LONG {
                let offset = rarest_fingerprint(text);
                tails.push((&text[offset..], index, offset));
                continue;
            }
            for offset in (rarest_grams(text)..).take(STRIDE) {
                let gram = gram(&text[offset..offset + GRAM]);
                table[slot(gram)] = true;
                grams.entry(gram).or_default().push((index, offset));
            }
        }
        let texts = tails.iter().map(|(tail, ..)| *tail).unique().collect_vec();
        let short_finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&texts)?;
        let holders = |text: &&[u8]| {
            tails
                .iter()
                .filter(|(tail, ..)| text.starts_with(tail))
                .map(|&(_, index, offset)| (index, offset))
                .collect()
        };
        let short = texts.iter().map(holders).collect();
        Ok(Self {
            anchors,
            table,
            grams,
            short_finder,
            short,
            unanchored,
        })
    }

    /// Each place where a pattern may match, as a squeezed offset: by probe, then from the page's end.
    pub fn candidates(&self, page: &Page) -> Vec<(ProbeId, usize)> {
        let (text, table, mut found) = (page.squeezed(), &*self.table, Vec::new());
        let mut at = 0;
        while let Some(window) = text.get(at..at + GRAM) {
            if table[slot(gram(window))]
                && let Some(holders) = self.grams.get(&gram(window))
            {
                self.confirm(text, at, holders, &mut found);
            }
            at += STRIDE;
        }
        let mut from = 0;
        while let Some(next) = self.short_finder.find(&text[from..]) {
            self.confirm(
                text,
                from + next.start(),
                &self.short[next.pattern()],
                &mut found,
            );
            from += next.start() + 1;
        }
        found.extend(
            self.unanchored
                .iter()
                .flat_map(|&probe| page.row_starts().map(move |at| (probe, at))),
        );
        found.sort_unstable_by_key(|&(probe, at)| (probe, usize::MAX - at));
        found
    }

    /// Kept out of the loop over the text, which nearly never gets here.
    #[cold]
    fn confirm(
        &self,
        text: &[u8],
        piece_at: usize,
        holders: &Holders,
        found: &mut Vec<(ProbeId, usize)>,
    ) {
        for &(index, offset) in holders {
            let anchor = &self.anchors[index];
            let at = piece_at
                .checked_sub(offset)
                .filter(|&at| text[at..].starts_with(&anchor.text));
            found.extend(at.map(|at| (anchor.probe, at)));
        }
    }
}
