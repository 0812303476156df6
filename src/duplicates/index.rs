//! One repository's or tracker's history in memory, and the search for candidates in it.
//!
//! It is an inverted index: for each term it has *postings*, one for each document that uses the term.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::{
    entry::Entry,
    shortlist::{self, Listed},
    terms::{Term, TermKind, Terms, Usage},
};

/// The most postings that one query reads.
const POSTING_BUDGET: usize = 60_000;
/// A document that scores this many times less than the best is not looked at again.
const WORST_RATIO: f32 = 12.0;
const SHORTLIST: usize = 500;
pub const MOST_CANDIDATES: usize = 65;
/// So many of the candidates are taken by their score alone, however old they are.
const TIMELESS_CANDIDATES: usize = 15;
/// A young index is treated as if it had this many more issues, so that no term seems common by chance.
const PRIOR_DOCUMENTS: f32 = 20.0;
/// An id has three bytes in `Packed`.
const MOST_IDS: usize = 1 << 24;

/// An id and a byte in four bytes. These make up most of the service's memory.
#[derive(Clone, Copy, PartialEq)]
struct Packed(u32);

impl Packed {
    fn new(id: usize, byte: u8) -> Self {
        Self(((id as u32) << 8) | u32::from(byte))
    }

    fn id(self) -> usize {
        (self.0 >> 8) as usize
    }

    fn byte(self) -> u8 {
        self.0 as u8
    }
}

/// The index's own number for a term.
pub(super) type TermId = usize;

#[derive(Default)]
pub struct Document {
    pub entry: Entry,
    /// Each term's id and usage. Empty once the document is removed.
    terms: Box<[Packed]>,
}

impl Document {
    pub(super) fn terms(&self) -> impl ExactSizeIterator<Item = (TermId, Usage)> {
        self.terms
            .iter()
            .map(|term| (term.id(), Usage(term.byte())))
    }
}

/// A document with its rough score for a query.
pub(super) struct Scored<'a> {
    pub document: &'a Document,
    pub score: f32,
}

/// In how many documents a term is.
#[derive(Clone, Copy, Default)]
struct Frequency {
    all: u32,
    in_titles: u32,
}

/// What a term's frequency comes to, kept since each query needs it thousands of times.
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

    fn of(kind: TermKind, frequency: Frequency) -> Self {
        // A rare word is taken to be in titles as often as words usually are.
        const USUAL_SHARE: f32 = 0.15;
        const PRIOR_USES: f32 = 20.0;
        const FLOOR: f32 = 0.02;
        let mut topicality = 1.0;
        if kind == TermKind::Word {
            let share = (frequency.in_titles as f32 + PRIOR_USES * USUAL_SHARE)
                / (frequency.all as f32 + PRIOR_USES);
            topicality = ((share + FLOOR) / (USUAL_SHARE + FLOOR)).sqrt();
        }
        Self {
            log_frequency: (frequency.all as f32).ln_1p(),
            topicality,
        }
    }
}

/// The weight of each term: its inverse document frequency, times its topicality.
#[derive(Clone, Copy)]
pub(super) struct Rarity<'a> {
    log_documents: f32,
    statistics: &'a [Statistics],
}

impl Rarity<'_> {
    pub fn of(self, term: TermId) -> f32 {
        let statistics = self.statistics[term];
        (self.log_documents - statistics.log_frequency) * statistics.topicality
    }

    pub fn of_unseen(self) -> f32 {
        self.log_documents
    }
}

/// Only words and error lines find candidates. The other terms help to order them.
fn is_searched(usage: Usage) -> bool {
    matches!(usage.kind(), TermKind::Word | TermKind::Error)
}

/// How much a term stands for a document of so many words, from 0 to 1. Repeats level off as in BM25.
fn salience(usage: Usage, words: usize) -> f32 {
    const OF_ERROR_TERM: f32 = 0.15;
    const USUAL_WORDS: f32 = 50.0;
    const USES_FOR_TITLE: f32 = 3.0;
    const USES_FOR_HALF: f32 = 2.0;
    if usage.kind() != TermKind::Word {
        return OF_ERROR_TERM;
    }
    let relative_length = 0.3 + 0.7 * words as f32 / USUAL_WORDS;
    let mut uses = f32::from(usage.in_all()) / relative_length;
    if usage.in_title() {
        uses += USES_FOR_TITLE;
    }
    uses / (uses + USES_FOR_HALF)
}

/// A posting keeps a salience of 1 as this byte.
const FULL_SALIENCE: f32 = 255.0;

/// A term of a query that the index knows.
struct QueryTerm<'a> {
    postings: &'a [Packed],
    weight: f32,
}

impl QueryTerm<'_> {
    fn weight_per_posting(&self) -> f32 {
        self.weight / self.postings.len() as f32
    }
}

#[derive(Default)]
pub struct Index {
    documents: Vec<Document>,
    /// Each issue's place in `documents`.
    by_number: BTreeMap<i64, u32>,
    by_line: HashMap<u32, SmallVec<[i64; 2]>>,
    by_cause: HashMap<Box<str>, Vec<i64>>,
    /// Sorted.
    creation_times: Vec<i64>,
    ids_by_hash: HashMap<u32, u32>,
    // These three have one item for each term.
    hashes: Vec<u32>,
    frequencies: Vec<Frequency>,
    statistics: Vec<Statistics>,
    /// For the id of each term that is searched: each document's place, and the term's salience in it.
    postings: HashMap<u32, SmallVec<[Packed; 4]>>,
}

impl Index {
    /// How many issues it holds.
    pub fn size(&self) -> usize {
        self.by_number.len()
    }

    pub fn get(&self, number: i64) -> Option<&Entry> {
        Some(&self.documents[self.place_of(number)?].entry)
    }

    fn place_of(&self, number: i64) -> Option<usize> {
        Some(*self.by_number.get(&number)? as usize)
    }

    pub fn with_cause<'a>(&'a self, cause: &str) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let numbers = self.by_cause.get(cause).into_iter().flatten();
        numbers.filter_map(|&number| self.get(number))
    }

    pub fn with_line(&self, fingerprint: u32) -> impl Iterator<Item = &Entry> + use<'_> {
        let numbers = self.by_line.get(&fingerprint).into_iter().flatten();
        numbers.filter_map(|&number| self.get(number))
    }

    /// The issues' numbers, from the highest down.
    pub(super) fn newest(&self) -> impl Iterator<Item = i64> {
        self.by_number.keys().rev().copied()
    }

    pub(super) fn terms_of(&self, number: i64) -> Terms {
        let document = self.place_of(number).map(|place| &self.documents[place]);
        let terms = document.into_iter().flat_map(Document::terms);
        Terms(
            terms
                .map(|(id, usage)| Term {
                    hash: self.hashes[id],
                    usage,
                })
                .collect(),
        )
    }

    /// How many issues have a term.
    pub(super) fn frequency(&self, hash: u32) -> usize {
        self.id(hash)
            .map_or(0, |id| self.frequencies[id].all as usize)
    }

    /// Adds an issue, or replaces the one with its number.
    pub fn insert(&mut self, entry: Entry, terms: &Terms) {
        let mut packed = Vec::with_capacity(terms.all().len());
        for term in terms.all() {
            if let Some(id) = self.intern(term.hash) {
                packed.push(Packed::new(id, term.usage.0));
            }
        }
        // Most changes to an issue leave its text as it was, and its postings then stay valid.
        let same_text = self
            .place_of(entry.number)
            .filter(|&place| *self.documents[place].terms == *packed);
        self.remove(entry.number);
        let place = match same_text {
            Some(place) => place,
            None => self.add_postings(&packed, terms.words().count()),
        };
        for &term in &packed {
            self.change_frequency(term, 1);
        }
        self.by_number.insert(entry.number, place as u32);
        for &line in &entry.lines {
            self.by_line.entry(line).or_default().push(entry.number);
        }
        if let Some(cause) = &entry.cause {
            self.by_cause
                .entry(cause.clone())
                .or_default()
                .push(entry.number);
        }
        self.creation_times
            .insert(self.created_before(entry.created + 1), entry.created);
        self.documents[place] = Document {
            entry,
            terms: packed.into(),
        };
    }

    /// Makes room for a document with these terms, and returns its place.
    fn add_postings(&mut self, terms: &[Packed], words: usize) -> usize {
        let place = self.documents.len();
        self.documents.push(Document::default());
        for term in terms {
            let usage = Usage(term.byte());
            if is_searched(usage) {
                let salience = salience(usage, words) * FULL_SALIENCE;
                let postings = self.postings.entry(term.id() as u32).or_default();
                // Growing by a quarter leaves less unused than doubling.
                if postings.len() == postings.capacity() {
                    postings.reserve_exact(postings.len() / 4);
                }
                postings.push(Packed::new(place, salience as u8));
            }
        }
        place
    }

    /// Its postings stay until the index is next loaded, and lead to a document without terms.
    pub fn remove(&mut self, number: i64) {
        let Some(place) = self.by_number.remove(&number) else {
            return;
        };
        let document = std::mem::take(&mut self.documents[place as usize]);
        for &term in &document.terms {
            self.change_frequency(term, -1);
        }
        self.creation_times
            .remove(self.created_before(document.entry.created));
        for line in &document.entry.lines {
            if let Some(numbers) = self.by_line.get_mut(line) {
                numbers.retain(|other| *other != number);
            }
        }
        if let Some(cause) = &document.entry.cause
            && let Some(numbers) = self.by_cause.get_mut(cause)
        {
            numbers.retain(|&other| other != number);
        }
    }

    /// The id for a term's hash, new if need be. `None` when the ids have run out.
    fn intern(&mut self, hash: u32) -> Option<TermId> {
        let next = self.frequencies.len();
        if !self.ids_by_hash.contains_key(&hash) && next < MOST_IDS {
            self.ids_by_hash.insert(hash, next as u32);
            self.hashes.push(hash);
            self.frequencies.push(Frequency::default());
            self.statistics.push(Statistics::UNSEEN);
        }
        self.id(hash)
    }

    fn change_frequency(&mut self, term: Packed, change: i32) {
        let usage = Usage(term.byte());
        let frequency = &mut self.frequencies[term.id()];
        frequency.all = frequency.all.saturating_add_signed(change);
        if usage.in_title() {
            frequency.in_titles = frequency.in_titles.saturating_add_signed(change);
        }
        self.statistics[term.id()] = Statistics::of(usage.kind(), *frequency);
    }

    pub(super) fn id(&self, hash: u32) -> Option<TermId> {
        Some(*self.ids_by_hash.get(&hash)? as usize)
    }

    /// How many issues were created before this time.
    pub(super) fn created_before(&self, time: i64) -> usize {
        self.creation_times
            .partition_point(|&created| created < time)
    }

    pub(super) fn rarity(&self) -> Rarity<'_> {
        Rarity {
            log_documents: (self.size() as f32 + PRIOR_DOCUMENTS).ln(),
            statistics: &self.statistics,
        }
    }

    /// The documents most worth a closer look by a report with these terms, filed at `time`. The first
    /// `TIMELESS_CANDIDATES` are the best by score, and the rest are the best once recency counts too.
    pub(super) fn candidates(
        &self,
        terms: &Terms,
        time: i64,
        admit: impl Fn(&Entry) -> bool,
    ) -> Vec<Scored<'_>> {
        let scores = self.rough_scores(terms);
        let mut candidates = self.shortlist(&scores, admit);
        let rest = candidates.split_off(TIMELESS_CANDIDATES.min(candidates.len()));

        let with_recency = rest
            .into_iter()
            .map(|scored| (scored.score * scored.document.entry.recency(time), scored));
        let best_first = with_recency.sorted_by(|(a, _), (b, _)| b.total_cmp(a));
        candidates.extend(best_first.map(|(_, scored)| scored));
        candidates.truncate(MOST_CANDIDATES);
        candidates
    }

    /// For each document, the sum over the terms that it shares with the query. Common terms have many postings
    /// and little weight, so they come last, and get what is left of the budget for their newest postings.
    fn rough_scores(&self, terms: &Terms) -> Vec<f32> {
        let mut query = self.query_terms(terms);
        query.sort_by(|a, b| b.weight_per_posting().total_cmp(&a.weight_per_posting()));
        let mut scores = vec![0.0; self.documents.len()];
        let mut budget = POSTING_BUDGET;
        for term in query {
            let newest = &term.postings[term.postings.len().saturating_sub(budget)..];
            budget -= newest.len();
            for posting in newest {
                scores[posting.id()] += term.weight * f32::from(posting.byte());
            }
        }
        scores
    }

    fn query_terms(&self, terms: &Terms) -> Vec<QueryTerm<'_>> {
        const RARITY_EXPONENT: f32 = 1.5;
        let rarity = self.rarity();
        let words = terms.words().count();
        let mut query = Vec::new();
        for term in terms.all() {
            if is_searched(term.usage)
                && let Some(id) = self.id(term.hash)
                && let Some(postings) = self.postings.get(&(id as u32))
            {
                let weight = rarity.of(id).powf(RARITY_EXPONENT) * salience(term.usage, words)
                    / FULL_SALIENCE;
                query.push(QueryTerm { postings, weight });
            }
        }
        query
    }

    /// The admitted documents with the highest scores, best first.
    fn shortlist(&self, scores: &[f32], admit: impl Fn(&Entry) -> bool) -> Vec<Scored<'_>> {
        // Looking at a document is slow, so only those with the highest scores are looked at. Nearly all pass.
        let mut looked_at = SHORTLIST + SHORTLIST / 10;
        let mut shortlist = Vec::new();
        loop {
            let highest = shortlist::highest(scores, looked_at);
            for &Listed { place, score } in &highest {
                let document = &self.documents[place];
                // A removed document has no terms.
                if !document.terms.is_empty() && admit(&document.entry) {
                    shortlist.push(Scored { document, score });
                }
            }
            // A document that was not looked at may still tie with the last that was.
            let lowest_score = highest.last().map_or(0.0, |listed| listed.score);
            let is_full = shortlist
                .get(SHORTLIST - 1)
                .is_some_and(|last| last.score > lowest_score);
            if is_full || highest.len() < looked_at {
                break;
            }
            shortlist.clear();
            looked_at *= 4;
        }
        // The order of the places depends on how the index was loaded, and that of the numbers does not.
        shortlist.sort_by(|a, b| {
            let by_number = a.document.entry.number.cmp(&b.document.entry.number);
            b.score.total_cmp(&a.score).then(by_number)
        });
        shortlist.truncate(SHORTLIST);
        let best_score = shortlist.first().map_or(0.0, |best| best.score);
        shortlist.retain(|scored| scored.score > best_score / WORST_RATIO);
        shortlist
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;
    use crate::{
        report::{Report, template::Templates},
        rules::{Rules, layers::Stack},
    };

    const DAY: i64 = 86_400;

    fn terms(title: &str) -> Terms {
        static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::compile(&Stack::pack()).unwrap());
        Terms::of(
            &Report::new(title, "", &RULES, &Templates::default()),
            &RULES,
        )
    }

    /// Issue N is filed on day N.
    fn index_of(titles: &[&str]) -> Index {
        let mut index = Index::default();
        for (number, title) in (1..).zip(titles) {
            index.insert(
                Entry {
                    number,
                    created: number * DAY,
                    ..Entry::default()
                },
                &terms(title),
            );
        }
        index
    }

    #[test]
    fn an_issue_finds_the_same_candidates_once_it_is_indexed_itself() {
        let title = "kubelet panics while mounting ceph volumes after rebooting tainted spot workers overnight \
            behind squid proxy using fips ipv6 dualstack ovn hugepages sriov numa realtime kernel";
        let index = index_of(&["kubelet logs rotate slowly", title]);
        let candidates = index.candidates(&terms(title), 3 * DAY, |entry| entry.number != 2);
        let numbers: Vec<_> = candidates
            .iter()
            .map(|scored| scored.document.entry.number)
            .collect();
        assert_eq!(numbers, [1]);
    }

    fn search(index: &Index, title: &str) -> Vec<i64> {
        let candidates = index.candidates(&terms(title), 1000 * DAY, |_| true);
        candidates
            .iter()
            .map(|scored| scored.document.entry.number)
            .collect()
    }

    #[test]
    fn candidates_share_a_word_and_the_closest_comes_first() {
        let index = index_of(&[
            "Calendar export crashes",
            "Calendar is slow",
            "Dark mode",
            "readConfig panics",
        ]);
        for (title, expected) in [
            ("Exporting a calendar", vec![1, 2]),
            ("Slow calendars", vec![2, 1]),
            ("Cannot read the config", vec![4]),
            ("It is in the way", vec![]),
        ] {
            assert_eq!(search(&index, title), expected, "{title}");
        }
    }

    #[test]
    fn an_issue_is_found_only_by_its_present_text() {
        let mut index = index_of(&["Calendar export crashes", "Calendar is slow"]);
        index.insert(
            Entry {
                number: 1,
                ..Entry::default()
            },
            &terms("Dark mode"),
        );
        assert_eq!(search(&index, "calendar"), [2]);
        assert_eq!(search(&index, "dark"), [1]);
        index.remove(1);
        assert!(search(&index, "dark").is_empty());
        assert_eq!(index.size(), 1);
    }

    #[test]
    fn among_equals_a_few_of_the_oldest_are_kept_and_otherwise_the_newest() {
        let index = index_of(&["Calendar export crashes"; 200]);
        let expected = (1..=15).chain((151..=200).rev()).collect_vec();
        assert_eq!(search(&index, "calendar export"), expected);
    }
}
