//! Keeps the best of very many scored documents, behind a bar that rises as they come.

use std::cmp::Ordering;

use super::index::Document;

/// A document that scores this many times less than the best is not looked at again.
const WORST_RATIO: f32 = 12.0;
const LONGEST: usize = 500;

/// A document with its rough score for a query.
pub(super) struct Scored<'a> {
    pub document: &'a Document,
    pub score: f32,
}

#[derive(Default)]
pub(super) struct Shortlist<'a> {
    items: Vec<Scored<'a>>,
    /// A score must be above this to have a chance.
    bar: f32,
}

impl<'a> Shortlist<'a> {
    pub fn may_take(&self, score: f32) -> bool {
        score > self.bar
    }

    pub fn add(&mut self, scored: Scored<'a>) {
        self.bar = self.bar.max(scored.score / WORST_RATIO);
        self.items.push(scored);
        if self.items.len() == 2 * LONGEST {
            self.drop_surplus();
        }
    }

    pub fn best_first(mut self) -> Vec<Scored<'a>> {
        self.drop_surplus();
        self.items.sort_unstable_by(better_first);
        self.items
    }

    fn drop_surplus(&mut self) {
        self.items.retain(|scored| scored.score > self.bar);
        if self.items.len() > LONGEST {
            self.items.select_nth_unstable_by(LONGEST, better_first);
            // An equal score may still win by its issue's number.
            self.bar = self.items[LONGEST].score.next_down();
            self.items.truncate(LONGEST);
        }
    }
}

fn better_first(a: &Scored, b: &Scored) -> Ordering {
    let by_number = || a.document.entry.number.cmp(&b.document.entry.number);
    b.score.total_cmp(&a.score).then_with(by_number)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_best_are_kept_in_whatever_order_they_come() {
        let document = Document::default();
        let rising = (1..=5000).map(|score| score as f32).collect_vec();
        let falling = rising.iter().copied().rev().collect_vec();
        for (scores, expected) in [
            (&rising[..], &falling[..LONGEST]),
            (&falling[..], &falling[..LONGEST]),
            (&[1.0, 3.0, 24.0, 2.0], &[24.0, 3.0]),
        ] {
            let mut shortlist = Shortlist::default();
            for &score in scores {
                shortlist.add(Scored {
                    document: &document,
                    score,
                });
            }
            let kept = shortlist
                .best_first()
                .iter()
                .map(|scored| scored.score)
                .collect_vec();
            assert_eq!(kept, expected);
        }
    }
}
