//! What the model is told about a report and each of its candidates.
//!
//! Two reports are compared in several *views*, such as their titles alone or their error lines alone.
//! In each view a report is a vector of term weights, and the likeness of two is their cosine.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{
    entry::Entry,
    index::{Document, Index, MOST_CANDIDATES, Rarity, Scored, TermId},
    terms::{TermKind, Terms, Usage},
};

const TITLE: usize = 0;
const PROSE: usize = 1;
const WHOLE: usize = 2;
const IDENTIFIERS: usize = 3;
const ERRORS: usize = 4;
const TITLE_LETTERS: usize = 5;
const PAIRS: usize = 6;
/// Every word, counted once.
const WHOLE_FLAT: usize = 7;
const VIEWS: usize = 8;
/// One number for each view.
type PerView = [f32; VIEWS];

/// The views' cosines come first, in the order above.
const LIKENESSES: [&str; 14] = [
    "title",
    "prose",
    "whole",
    "identifiers",
    "errors",
    "title_letters",
    "pairs",
    "whole_flat",
    "title_in_other",
    "other_title_in_this",
    "rough",
    "rarest_shared",
    "distinctive",
    "distinctive_in_title",
];
const CIRCUMSTANCES: [&str; 12] = [
    "log_age",
    "log_issues_between",
    "open",
    "log_days_closed",
    "same_author",
    "same_author_same_day",
    "log_length",
    "log_title_length",
    "log_days_it_was_open",
    "title_word_missing",
    "other_title_word_missing",
    "length_gap",
];
pub const FEATURES: usize = 2 * LIKENESSES.len() + CIRCUMSTANCES.len();

pub fn names() -> Vec<String> {
    let mut names = LIKENESSES.map(String::from).to_vec();
    names.extend(LIKENESSES.map(|name| format!("{name}_to_best")));
    names.extend(CIRCUMSTANCES.map(String::from));
    names
}

pub struct Candidate {
    pub entry: Entry,
    /// The likenesses, the same divided by the best among the candidates, then the circumstances.
    pub features: [f32; FEATURES],
}

impl Candidate {
    pub fn title_likeness(&self) -> f32 {
        self.features[TITLE].max(self.features[TITLE_LETTERS])
    }

    pub fn error_likeness(&self) -> f32 {
        self.features[ERRORS]
    }

    pub fn text_likeness(&self) -> f32 {
        self.features[WHOLE]
    }
}

/// The candidates for a report, with their features.
pub fn candidates(
    index: &Index,
    entry: &Entry,
    terms: &Terms,
    admit: impl Fn(&Entry) -> bool,
) -> Vec<Candidate> {
    let report = NewReport::new(index, entry, terms);
    let found = index.candidates(terms, entry.created, admit);
    let overlaps: Vec<_> = found
        .iter()
        .map(|scored| report.overlap(scored.document))
        .collect();
    let distinction = distinction(&overlaps, terms.all().len());

    let mut candidates = Vec::new();
    for (scored, overlap) in found.iter().zip(&overlaps) {
        let mut features = [0.0; FEATURES];
        features[..LIKENESSES.len()].copy_from_slice(&report.likenesses(
            scored,
            overlap,
            &distinction,
        ));
        features[2 * LIKENESSES.len()..]
            .copy_from_slice(&report.circumstances(scored.document, overlap));
        candidates.push(Candidate {
            entry: scored.document.entry.clone(),
            features,
        });
    }
    relate_to_best(&mut candidates);
    candidates
}

/// For each of the report's terms, how few of the candidates have it.
fn distinction(overlaps: &[Overlap], term_count: usize) -> Vec<f32> {
    let mut holders = vec![0.0_f32; term_count];
    for word in overlaps.iter().flat_map(|overlap| &overlap.words) {
        holders[word.place] += 1.0;
    }
    holders
        .iter()
        .map(|holders| ((MOST_CANDIDATES + 1) as f32 / holders).ln())
        .collect()
}

fn relate_to_best(candidates: &mut [Candidate]) {
    /// Keeps the best of several faint likenesses from looking strong.
    const FAINT: f32 = 0.02;
    for likeness in 0..LIKENESSES.len() {
        let best = candidates
            .iter()
            .map(|candidate| candidate.features[likeness])
            .fold(0.0, f32::max);
        for candidate in candidates.iter_mut() {
            candidate.features[LIKENESSES.len() + likeness] =
                candidate.features[likeness] / (best + FAINT);
        }
    }
}

/// A term's weight in each view.
fn weights(usage: Usage, rarity: f32) -> PerView {
    static BY_USAGE: LazyLock<[PerView; 256]> =
        LazyLock::new(|| std::array::from_fn(|bits| weights_before_rarity(Usage(bits as u8))));
    BY_USAGE[usize::from(usage.0)].map(|weight| weight * rarity)
}

fn weights_before_rarity(usage: Usage) -> PerView {
    let damped = |count: u8| {
        if count == 0 {
            0.0
        } else {
            1.0 + f32::from(count).ln()
        }
    };
    let mut weights = [0.0; VIEWS];
    match usage.kind() {
        TermKind::Word => {
            weights[TITLE] = f32::from(usage.in_title());
            weights[PROSE] = damped(usage.in_prose());
            weights[WHOLE] = damped(usage.in_all()) + 2.0 * weights[TITLE];
            weights[WHOLE_FLAT] = 1.0;
        }
        TermKind::Identifier => weights[IDENTIFIERS] = 1.0,
        TermKind::Error => weights[ERRORS] = 1.0,
        TermKind::TitleGram => weights[TITLE_LETTERS] = 1.0,
        TermKind::Pair => weights[PAIRS] = 1.0,
    }
    weights
}

fn add_products(sums: &mut PerView, a: &PerView, b: &PerView) {
    for view in 0..VIEWS {
        sums[view] += a[view] * b[view];
    }
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// The report that is searched for.
struct NewReport<'a> {
    index: &'a Index,
    rarity: Rarity<'a>,
    entry: &'a Entry,
    /// How many issues were created before it.
    earlier_issues: usize,
    term_count: usize,
    known_terms: HashMap<TermId, OwnTerm>,
    squared_norms: PerView,
}

struct OwnTerm {
    weights: PerView,
    /// Its place among the report's terms.
    place: usize,
}

/// What a candidate shares with the report.
#[derive(Default)]
struct Overlap {
    /// The candidate's.
    squared_norms: PerView,
    dot_products: PerView,
    /// How much of each title is anywhere in the other's text.
    own_title: f32,
    other_title: f32,
    /// The weight of the rarest shared word that is in either title.
    rarest: f32,
    /// How many words the candidate's title has.
    title_words: f32,
    words: Vec<SharedWord>,
}

struct SharedWord {
    /// Its place among the report's terms.
    place: usize,
    /// Its weight in the candidate's text, times that in the report's text, and in the report's title.
    by_text: f32,
    by_title: f32,
}

impl<'a> NewReport<'a> {
    fn new(index: &'a Index, entry: &'a Entry, terms: &Terms) -> Self {
        let rarity = index.rarity();
        let mut known_terms = HashMap::default();
        let mut squared_norms = [0.0; VIEWS];
        for (place, term) in terms.all().iter().enumerate() {
            let id = index.id(term.hash);
            let weights = weights(
                term.usage,
                id.map_or(rarity.of_unseen(), |id| rarity.of(id)),
            );
            add_products(&mut squared_norms, &weights, &weights);
            if let Some(id) = id {
                known_terms.insert(id, OwnTerm { weights, place });
            }
        }
        Self {
            index,
            rarity,
            entry,
            earlier_issues: index.created_before(entry.created),
            term_count: terms.all().len(),
            known_terms,
            squared_norms,
        }
    }

    fn overlap(&self, document: &Document) -> Overlap {
        let mut overlap = Overlap::default();
        // In a loop of their own, these lookups wait for memory together rather than one by one.
        let rarities: Vec<_> = document.terms().map(|(id, _)| self.rarity.of(id)).collect();
        for ((id, usage), rarity) in document.terms().zip(rarities) {
            let theirs = weights(usage, rarity);
            add_products(&mut overlap.squared_norms, &theirs, &theirs);
            overlap.title_words += f32::from(usage.in_title());
            let Some(OwnTerm {
                weights: ours,
                place,
            }) = self.known_terms.get(&id)
            else {
                continue;
            };
            add_products(&mut overlap.dot_products, ours, &theirs);
            if usage.kind() == TermKind::Word {
                overlap.own_title += ours[TITLE] * ours[TITLE];
                overlap.other_title += theirs[TITLE] * theirs[TITLE];
                overlap.rarest = overlap.rarest.max(ours[TITLE]).max(theirs[TITLE]);
                overlap.words.push(SharedWord {
                    place: *place,
                    by_text: ours[WHOLE] * theirs[WHOLE],
                    by_title: ours[TITLE] * theirs[WHOLE],
                });
            }
        }
        overlap
    }

    /// In the order of `LIKENESSES`. The divisors bring each to about the range of a cosine.
    fn likenesses(
        &self,
        scored: &Scored,
        overlap: &Overlap,
        distinction: &[f32],
    ) -> [f32; LIKENESSES.len()] {
        let normalised = |product: f32, own_view: usize, other_view: usize| {
            ratio(
                product,
                (self.squared_norms[own_view] * overlap.squared_norms[other_view]).sqrt(),
            )
        };
        let mut distinctive = 0.0;
        let mut distinctive_in_title = 0.0;
        for word in &overlap.words {
            distinctive += distinction[word.place] * word.by_text;
            distinctive_in_title += distinction[word.place] * word.by_title;
        }
        let mut likenesses = [0.0; LIKENESSES.len()];
        for (view, product) in overlap.dot_products.into_iter().enumerate() {
            likenesses[view] = normalised(product, view, view);
        }
        likenesses[VIEWS..].copy_from_slice(&[
            ratio(overlap.own_title, self.squared_norms[TITLE]),
            ratio(overlap.other_title, overlap.squared_norms[TITLE]),
            ratio(scored.score, self.squared_norms[WHOLE].sqrt()) / 4.0,
            overlap.rarest / self.rarity.of_unseen(),
            normalised(distinctive, WHOLE, WHOLE) / 3.0,
            normalised(distinctive_in_title, TITLE, WHOLE) / 3.0,
        ]);
        likenesses
    }

    /// In the order of `CIRCUMSTANCES`.
    fn circumstances(&self, document: &Document, overlap: &Overlap) -> [f32; CIRCUMSTANCES.len()] {
        let other = &document.entry;
        let time = self.entry.created;
        let days_old = other.days_old(time);
        let days_closed = other.days_closed(time);
        let issues_between = self
            .earlier_issues
            .saturating_sub(self.index.created_before(other.created));
        let same_author = other.author.is_some() && other.author == self.entry.author;
        let log_length = (document.terms().len() as f32).ln_1p();
        let missing =
            |title: f32, found: f32| (title - found).max(0.0).sqrt() / self.rarity.of_unseen();
        [
            days_old.ln_1p(),
            (issues_between as f32).ln_1p(),
            f32::from(days_closed.is_none()),
            days_closed.map_or(0.0, f32::ln_1p),
            f32::from(same_author),
            f32::from(same_author && days_old < 1.0),
            log_length,
            overlap.title_words.ln_1p(),
            days_closed.map_or(0.0, |days| (days_old - days).max(0.0).ln_1p()),
            missing(self.squared_norms[TITLE], overlap.own_title),
            missing(overlap.squared_norms[TITLE], overlap.other_title),
            (log_length - (self.term_count as f32).ln_1p()).abs(),
        ]
    }
}
