//! What the model is told about a report and each of its candidates.

use foldhash::HashMap;

use super::{
    index::{Document, Entry, Index},
    terms::{Kind, Terms, Usage},
};

/// The views of a report that are compared: one lane of a vector each.
const LANES: usize = 8;
const TITLE: usize = 0;
const PROSE: usize = 1;
const WHOLE: usize = 2;
const ERROR: usize = 4;
const TITLE_GRAMS: usize = 5;
type Lanes = [f32; LANES];

const LIKENESSES: [&str; 12] = [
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
];
const CIRCUMSTANCES: [&str; 9] = [
    "log_age",
    "log_issues_between",
    "open",
    "log_days_closed",
    "same_author",
    "same_author_same_day",
    "log_length",
    "log_title_length",
    "log_days_it_was_open",
];
pub const FEATURES: usize = 2 * LIKENESSES.len() + CIRCUMSTANCES.len();

pub fn names() -> Vec<String> {
    let relative = LIKENESSES.iter().map(|name| format!("{name}_to_best"));
    LIKENESSES.iter().map(|&name| name.into()).chain(relative).chain(CIRCUMSTANCES.map(String::from)).collect()
}

pub struct Candidate {
    pub entry: Entry,
    /// The likenesses, the same divided by the best among the candidates, then the circumstances.
    pub features: [f32; FEATURES],
}

impl Candidate {
    pub fn title_likeness(&self) -> f32 {
        self.features[TITLE].max(self.features[TITLE_GRAMS])
    }

    pub fn error_likeness(&self) -> f32 {
        self.features[ERROR]
    }

    pub fn text_likeness(&self) -> f32 {
        self.features[WHOLE]
    }
}

/// A term's weight in each lane, before its rarity.
static WEIGHTS: std::sync::LazyLock<[Lanes; 256]> = std::sync::LazyLock::new(|| {
    std::array::from_fn(|bits| {
        let usage = Usage(bits as u8);
        let damped = |count: u8| if count == 0 { 0.0 } else { 1.0 + f32::from(count).ln() };
        let mut lanes = [0.0; LANES];
        if usage.kind() == Kind::Word {
            lanes[TITLE] = f32::from(usage.in_title());
            lanes[PROSE] = damped(usage.in_prose());
            lanes[WHOLE] = damped(usage.in_all()) + lanes[TITLE];
            lanes[LANES - 1] = 1.0;
        } else {
            lanes[WHOLE + usage.kind() as usize] = 1.0;
        }
        lanes
    })
});

fn weights(usage: Usage, rarity: f32) -> Lanes {
    WEIGHTS[usize::from(usage.0)].map(|weight| weight * rarity)
}

fn add_products(sums: &mut Lanes, a: &Lanes, b: &Lanes) {
    (0..LANES).for_each(|lane| sums[lane] += a[lane] * b[lane]);
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// The candidates for a report, with their features.
pub fn candidates(index: &Index, query: &Entry, terms: &Terms, admit: impl Fn(&Entry) -> bool) -> Vec<Candidate> {
    let rarity = index.rarity();
    let (mut own, mut own_norms) = (HashMap::default(), [0.0; LANES]);
    for &(hash, usage) in &terms.0 {
        let id = index.id(hash);
        let weights = weights(usage, rarity(id));
        add_products(&mut own_norms, &weights, &weights);
        own.extend(id.map(|id| (id, weights)));
    }
    let describe = |(document, rough): (&Document, f32)| {
        let (mut norms, mut dots) = ([0.0; LANES], [0.0; LANES]);
        let (mut title_in_other, mut other_title, mut rarest, mut title_words) = (0.0, 0.0, 0.0_f32, 0.0_f32);
        for (id, usage) in document.terms() {
            let theirs = weights(usage, rarity(Some(id)));
            add_products(&mut norms, &theirs, &theirs);
            title_words += f32::from(theirs[TITLE] > 0.0);
            if let Some(ours) = own.get(&id) {
                add_products(&mut dots, ours, &theirs);
                title_in_other += ours[TITLE] * ours[TITLE];
                other_title += theirs[TITLE] * theirs[TITLE];
                rarest = rarest.max(ours[TITLE].max(theirs[TITLE]) / rarity(None));
            }
        }
        let cosines = (0..LANES).map(|lane| ratio(dots[lane], (norms[lane] * own_norms[lane]).sqrt()));
        let overlaps = [
            ratio(title_in_other, own_norms[TITLE]),
            ratio(other_title, norms[TITLE]),
            ratio(rough, own_norms[WHOLE].sqrt()) / 4.0,
            rarest,
        ];
        let (entry, time) = (&document.entry, query.created);
        let same_author = entry.author != 0 && entry.author == query.author;
        let closed_for = entry.closed_for(time);
        let circumstances = [
            entry.age(time).ln_1p(),
            (index.created_before(time).saturating_sub(index.created_before(entry.created)) as f32).ln_1p(),
            f32::from(closed_for.is_none()),
            closed_for.map_or(0.0, f32::ln_1p),
            f32::from(same_author),
            f32::from(same_author && entry.age(time) < 1.0),
            (document.terms().len() as f32).ln_1p(),
            title_words.ln_1p(),
            closed_for.map_or(0.0, |days| (entry.age(time) - days).max(0.0).ln_1p()),
        ];
        let mut features = [0.0; FEATURES];
        let values = cosines.chain(overlaps).chain([0.0; LIKENESSES.len()]).chain(circumstances);
        features.iter_mut().zip(values).for_each(|(feature, value)| *feature = value);
        Candidate { entry: entry.clone(), features }
    };
    let mut found: Vec<Candidate> = index.candidates(terms, query.created, admit).into_iter().map(describe).collect();
    for likeness in 0..LIKENESSES.len() {
        let best = found.iter().map(|candidate| candidate.features[likeness]).fold(0.0, f32::max);
        for Candidate { features, .. } in &mut found {
            features[LIKENESSES.len() + likeness] = ratio(features[likeness], best + 0.02);
        }
    }
    found
}
