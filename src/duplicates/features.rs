//! What the model is told about a report and each of its candidates.

use foldhash::HashMap;

use super::{
    index::{Document, Entry, Index, MOST_CANDIDATES},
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
    let relative = LIKENESSES.iter().map(|name| format!("{name}_to_best"));
    LIKENESSES
        .iter()
        .map(|&name| name.into())
        .chain(relative)
        .chain(CIRCUMSTANCES.map(String::from))
        .collect()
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
        let damped = |count: u8| {
            if count == 0 {
                0.0
            } else {
                1.0 + f32::from(count).ln()
            }
        };
        let mut lanes = [0.0; LANES];
        if usage.kind() == Kind::Word {
            lanes[TITLE] = f32::from(usage.in_title());
            lanes[PROSE] = damped(usage.in_prose());
            lanes[WHOLE] = damped(usage.in_all()) + 2.0 * lanes[TITLE];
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

/// The report that is searched for.
struct Subject<'a> {
    index: &'a Index,
    entry: &'a Entry,
    length: usize,
    /// For each term that the index knows: its weights, and its place in `holders`.
    terms: HashMap<u32, (Lanes, usize)>,
    norms: Lanes,
}

/// What a candidate shares with the report.
#[derive(Default)]
struct Overlap {
    norms: Lanes,
    dots: Lanes,
    /// How much of each title is anywhere in the other's text.
    own_title: f32,
    other_title: f32,
    rarest: f32,
    title_words: f32,
    /// For each shared word: its place, and its products with the report's whole text and with its title.
    words: Vec<(usize, f32, f32)>,
}

impl Subject<'_> {
    fn overlap(&self, document: &Document) -> Overlap {
        let (rarity, mut overlap) = (self.index.rarity(), Overlap::default());
        for (id, usage) in document.terms() {
            let theirs = weights(usage, rarity(Some(id)));
            add_products(&mut overlap.norms, &theirs, &theirs);
            overlap.title_words += f32::from(usage.in_title());
            let Some((ours, place)) = self.terms.get(&id) else {
                continue;
            };
            add_products(&mut overlap.dots, ours, &theirs);
            if usage.kind() == Kind::Word {
                overlap.own_title += ours[TITLE] * ours[TITLE];
                overlap.other_title += theirs[TITLE] * theirs[TITLE];
                overlap.rarest = overlap.rarest.max(ours[TITLE]).max(theirs[TITLE]);
                overlap.words.push((
                    *place,
                    ours[WHOLE] * theirs[WHOLE],
                    ours[TITLE] * theirs[WHOLE],
                ));
            }
        }
        overlap
    }

    /// `distinction` says, for each of the report's words, how few of the candidates have it.
    fn likenesses(
        &self,
        overlap: &Overlap,
        rough: f32,
        distinction: &[f32],
    ) -> impl Iterator<Item = f32> {
        let cosine = |dot: f32, own: usize, other: usize| {
            ratio(dot, (self.norms[own] * overlap.norms[other]).sqrt())
        };
        let weigh = |(whole, title): (f32, f32),
                     &(place, by_whole, by_title): &(usize, f32, f32)| {
            (
                whole + distinction[place] * by_whole,
                title + distinction[place] * by_title,
            )
        };
        let (distinctive, distinctive_in_title) = overlap.words.iter().fold((0.0, 0.0), weigh);
        let others = [
            ratio(overlap.own_title, self.norms[TITLE]),
            ratio(overlap.other_title, overlap.norms[TITLE]),
            ratio(rough, self.norms[WHOLE].sqrt()) / 4.0,
            overlap.rarest / self.index.rarity()(None),
            cosine(distinctive, WHOLE, WHOLE) / 3.0,
            cosine(distinctive_in_title, TITLE, WHOLE) / 3.0,
        ];
        std::array::from_fn::<_, LANES, _>(|lane| cosine(overlap.dots[lane], lane, lane))
            .into_iter()
            .chain(others)
    }

    fn circumstances(&self, document: &Document, overlap: &Overlap) -> [f32; CIRCUMSTANCES.len()] {
        let (entry, time) = (&document.entry, self.entry.created);
        let (age, closed_for) = (entry.age(time), entry.closed_for(time));
        let same_author = entry.author != 0 && entry.author == self.entry.author;
        let log_length = (document.terms().len() as f32).ln_1p();
        let missing =
            |title: f32, found: f32| (title - found).max(0.0).sqrt() / self.index.rarity()(None);
        [
            age.ln_1p(),
            (self
                .index
                .created_before(time)
                .saturating_sub(self.index.created_before(entry.created)) as f32)
                .ln_1p(),
            f32::from(closed_for.is_none()),
            closed_for.map_or(0.0, f32::ln_1p),
            f32::from(same_author),
            f32::from(same_author && age < 1.0),
            log_length,
            overlap.title_words.ln_1p(),
            closed_for.map_or(0.0, |days| (age - days).max(0.0).ln_1p()),
            missing(self.norms[TITLE], overlap.own_title),
            missing(overlap.norms[TITLE], overlap.other_title),
            (log_length - (self.length as f32).ln_1p()).abs(),
        ]
    }
}

/// The candidates for a report, with their features.
pub fn candidates(
    index: &Index,
    entry: &Entry,
    terms: &Terms,
    admit: impl Fn(&Entry) -> bool,
) -> Vec<Candidate> {
    let mut subject = Subject {
        index,
        entry,
        length: terms.0.len(),
        terms: HashMap::default(),
        norms: [0.0; LANES],
    };
    let rarity = index.rarity();
    for (place, &(hash, usage)) in terms.0.iter().enumerate() {
        let id = index.id(hash);
        let weights = weights(usage, rarity(id));
        add_products(&mut subject.norms, &weights, &weights);
        subject.terms.extend(id.map(|id| (id, (weights, place))));
    }
    let documents = index.candidates(terms, entry.created, admit);
    let overlaps: Vec<_> = documents
        .iter()
        .map(|(document, _)| subject.overlap(document))
        .collect();
    let mut holders = vec![0.0; terms.0.len()];
    overlaps
        .iter()
        .flat_map(|overlap| &overlap.words)
        .for_each(|(place, ..)| holders[*place] += 1.0);
    let distinction: Vec<_> = holders
        .iter()
        .map(|holders: &f32| ((MOST_CANDIDATES + 1) as f32 / holders).ln())
        .collect();

    let describe = |((document, rough), overlap): (&(&Document, f32), &Overlap)| {
        let values = subject
            .likenesses(overlap, *rough, &distinction)
            .chain([0.0; LIKENESSES.len()]);
        let mut features = [0.0; FEATURES];
        features
            .iter_mut()
            .zip(values.chain(subject.circumstances(document, overlap)))
            .for_each(|(feature, value)| *feature = value);
        Candidate {
            entry: document.entry.clone(),
            features,
        }
    };
    let mut found: Vec<Candidate> = documents.iter().zip(&overlaps).map(describe).collect();
    for likeness in 0..LIKENESSES.len() {
        let best = found
            .iter()
            .map(|candidate| candidate.features[likeness])
            .fold(0.0, f32::max);
        for Candidate { features, .. } in &mut found {
            features[LIKENESSES.len() + likeness] = features[likeness] / (best + 0.02);
        }
    }
    found
}
