//! One repository's or tracker's history in memory, and the search for candidates in it.

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::terms::{Kind, Terms, Usage};

/// The most postings that one query reads, rarest terms first.
const POSTING_BUDGET: usize = 60_000;
const SHORTLIST: usize = 500;
/// Candidates are taken by likeness, discounted for age and for time since closing.
pub const MOST_CANDIDATES: usize = 65;
/// Of those, so many are taken by likeness alone.
const TIMELESS: usize = 15;
/// A young index is treated as if it had this many more issues, so that no term seems common by chance.
const PRIOR_DOCUMENTS: f32 = 20.0;
pub const DAY: f32 = 86_400.0;
/// Ids share a word with a byte of other data.
const MOST_IDS: usize = 1 << 24;

/// What the search knows of an issue besides its terms. Times are in seconds.
#[derive(Clone, Default)]
pub struct Entry {
    pub number: i64,
    pub created: i64,
    pub closed: Option<i64>,
    /// A hash of the login; 0 when unknown.
    pub author: u32,
    pub duplicate_of: Option<i64>,
    pub cause: Option<Box<str>>,
}

impl Entry {
    /// For how many days it had been closed at that time, if it had.
    pub fn closed_for(&self, time: i64) -> Option<f32> {
        self.closed
            .filter(|&closed| closed <= time)
            .map(|closed| (time - closed) as f32 / DAY)
    }

    pub fn age(&self, time: i64) -> f32 {
        (time - self.created).max(0) as f32 / DAY
    }
}

pub struct Document {
    pub entry: Entry,
    /// Each term's id above its usage. Empty once the document is removed.
    terms: Box<[u32]>,
}

#[derive(Default)]
pub struct Index {
    documents: Vec<Document>,
    by_number: HashMap<i64, u32>,
    by_cause: HashMap<Box<str>, Vec<i64>>,
    /// Sorted.
    creation_times: Vec<i64>,
    ids: HashMap<u32, u32>,
    frequencies: Vec<Frequency>,
    statistics: Vec<Statistics>,
    /// For each term, each document's index above the term's weight in it.
    postings: Vec<SmallVec<[u32; 4]>>,
}

#[derive(Clone, Copy)]
struct Statistics {
    log_frequency: f32,
    /// Above 1 for a word that people put in titles, below it for one that only fills sentences.
    topicality: f32,
}

impl Statistics {
    const UNSEEN: Self = Self {
        log_frequency: 0.0,
        topicality: 1.0,
    };

    fn of(kind: Kind, Frequency { all, in_titles }: Frequency) -> Self {
        // A rare word is taken to be in titles as often as words usually are.
        const USUAL_SHARE: f32 = 0.15;
        const PRIOR_USES: f32 = 20.0;
        const FLOOR: f32 = 0.02;
        let share = (in_titles as f32 + PRIOR_USES * USUAL_SHARE) / (all as f32 + PRIOR_USES);
        let topicality = if kind == Kind::Word {
            ((share + FLOOR) / (USUAL_SHARE + FLOOR)).sqrt()
        } else {
            1.0
        };
        Self {
            log_frequency: (all as f32).ln_1p(),
            topicality,
        }
    }
}

/// In how many documents a term is.
#[derive(Clone, Copy, Default)]
struct Frequency {
    all: u32,
    in_titles: u32,
}

fn is_searched(usage: Usage) -> bool {
    matches!(usage.kind(), Kind::Word | Kind::Error)
}

/// How much a term stands for its document, from 0 to 1, with repeats levelling off as in BM25.
fn salience(usage: Usage, words: usize) -> f32 {
    if usage.kind() != Kind::Word {
        return 0.15;
    }
    let count = f32::from(usage.in_all()) / (0.3 + 0.7 * words as f32 / 50.0)
        + if usage.in_title() { 3.0 } else { 0.0 };
    count / (count + 2.0)
}

fn word_count(terms: &Terms) -> usize {
    terms
        .0
        .iter()
        .filter(|(_, usage)| usage.kind() == Kind::Word)
        .count()
}

impl Index {
    pub fn get(&self, number: i64) -> Option<&Entry> {
        self.by_number
            .get(&number)
            .map(|&index| &self.documents[index as usize].entry)
    }

    pub fn with_cause<'a>(&'a self, cause: &'a str) -> impl Iterator<Item = &'a Entry> {
        let numbers = self.by_cause.get(cause).into_iter().flatten();
        numbers.filter_map(|&number| self.get(number))
    }

    /// Adds an issue, or replaces the one with its number.
    pub fn insert(&mut self, entry: Entry, terms: &Terms) {
        let packed: Box<[u32]> = terms
            .0
            .iter()
            .filter_map(|&(hash, usage)| Some(self.intern(hash)? << 8 | u32::from(usage.0)))
            .collect();
        let unchanged = self
            .by_number
            .get(&entry.number)
            .copied()
            .filter(|&index| self.documents[index as usize].terms == packed);
        self.remove(entry.number);
        let index = unchanged.unwrap_or(self.documents.len() as u32);
        let words = word_count(terms);
        for &term in &packed {
            self.count(term, 1);
            let usage = Usage(term as u8);
            if unchanged.is_none() && is_searched(usage) {
                self.postings[term as usize >> 8]
                    .push(index << 8 | (salience(usage, words) * 255.0) as u32);
            }
        }
        self.by_number.insert(entry.number, index);
        entry.cause.iter().for_each(|cause| {
            self.by_cause
                .entry(cause.clone())
                .or_default()
                .push(entry.number)
        });
        self.creation_times
            .insert(self.created_before(entry.created + 1), entry.created);
        let document = Document {
            entry,
            terms: packed,
        };
        match self.documents.get_mut(index as usize) {
            Some(slot) => *slot = document,
            None => self.documents.push(document),
        }
    }

    /// Its postings stay until the index is next loaded, and lead to a document without terms.
    pub fn remove(&mut self, number: i64) {
        let Some(index) = self.by_number.remove(&number) else {
            return;
        };
        let Document { entry, terms } = std::mem::replace(
            &mut self.documents[index as usize],
            Document {
                entry: Entry::default(),
                terms: [].into(),
            },
        );
        terms.iter().for_each(|&term| self.count(term, -1));
        self.creation_times
            .remove(self.created_before(entry.created));
        if let Some(numbers) = entry.cause.and_then(|cause| self.by_cause.get_mut(&cause)) {
            numbers.retain(|&other| other != number);
        }
    }

    fn intern(&mut self, hash: u32) -> Option<u32> {
        let next = self.frequencies.len();
        if !self.ids.contains_key(&hash) && next < MOST_IDS {
            self.ids.insert(hash, next as u32);
            self.frequencies.push(Frequency::default());
            self.statistics.push(Statistics::UNSEEN);
            self.postings.push(SmallVec::new());
        }
        self.id(hash)
    }

    fn count(&mut self, term: u32, change: i32) {
        let (id, usage) = (term as usize >> 8, Usage(term as u8));
        let Frequency { all, in_titles } = &mut self.frequencies[id];
        *all = all.saturating_add_signed(change);
        *in_titles = in_titles.saturating_add_signed(change * i32::from(usage.in_title()));
        self.statistics[id] = Statistics::of(usage.kind(), self.frequencies[id]);
    }

    /// How many issues it holds.
    pub fn size(&self) -> usize {
        self.by_number.len()
    }

    pub(super) fn id(&self, hash: u32) -> Option<u32> {
        self.ids.get(&hash).copied()
    }

    pub(super) fn created_before(&self, time: i64) -> usize {
        self.creation_times
            .partition_point(|&created| created < time)
    }

    /// A function from a term's id to its weight: its inverse document frequency, times its topicality.
    pub(super) fn rarity(&self) -> impl Fn(Option<u32>) -> f32 {
        let log_total = (self.size() as f32 + PRIOR_DOCUMENTS).ln();
        move |id| {
            let Statistics {
                log_frequency,
                topicality,
            } = id.map_or(Statistics::UNSEEN, |id| self.statistics[id as usize]);
            (log_total - log_frequency) * topicality
        }
    }

    /// The documents most worth a closer look, each with its rough score.
    pub(super) fn candidates(
        &self,
        terms: &Terms,
        time: i64,
        admit: impl Fn(&Entry) -> bool,
    ) -> Vec<(&Document, f32)> {
        let (rarity, words) = (self.rarity(), word_count(terms));
        let known = terms
            .0
            .iter()
            .filter(|(_, usage)| is_searched(*usage))
            .filter_map(|&(hash, usage)| {
                let id = self.id(hash)?;
                Some((
                    &self.postings[id as usize],
                    rarity(Some(id)).powf(1.5) * salience(usage, words) / 255.0,
                ))
            });
        let mut scores = vec![0.0_f32; self.documents.len()];
        let mut budget = POSTING_BUDGET;
        for (postings, weight) in
            known.sorted_by(|a, b| (b.1 / b.0.len() as f32).total_cmp(&(a.1 / a.0.len() as f32)))
        {
            let newest = &postings[postings.len().saturating_sub(budget)..];
            budget -= newest.len();
            newest.iter().for_each(|&posting| {
                scores[posting as usize >> 8] += weight * (posting & 0xFF) as f32
            });
        }
        let floor = scores.iter().copied().fold(0.0, f32::max) / 12.0;
        let scored = self
            .documents
            .iter()
            .zip(scores)
            .filter(|(document, score)| *score > floor && !document.terms.is_empty());
        let mut found = scored
            .filter(|(document, _)| admit(&document.entry))
            .collect_vec();
        if found.len() > SHORTLIST {
            found.select_nth_unstable_by(SHORTLIST, |a, b| b.1.total_cmp(&a.1));
            found.truncate(SHORTLIST);
        }
        // Positive floats order as their bits do.
        found.sort_unstable_by_key(|(document, score)| {
            (u32::MAX - score.to_bits(), document.entry.number)
        });
        let timely = |(Document { entry, .. }, score): &(&Document, f32)| {
            let closed = entry
                .closed_for(time)
                .map_or(0.0, |days| 0.15 + 0.06 * days.ln_1p());
            u32::MAX - (score * (-0.04 * entry.age(time).ln_1p() - closed).exp()).to_bits()
        };
        let rest = TIMELESS.min(found.len());
        found[rest..].sort_by_cached_key(timely);
        found.truncate(MOST_CANDIDATES);
        found
    }
}

impl Document {
    pub(super) fn terms(&self) -> impl ExactSizeIterator<Item = (u32, Usage)> {
        self.terms
            .iter()
            .map(|&term| (term >> 8, Usage(term as u8)))
    }
}
