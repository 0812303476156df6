//! Picks the highest of very many scores, behind a bar that rises as they come.

use std::cmp::Ordering;

const SCORES_PER_BLOCK: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Listed {
    /// An index into the scores.
    pub place: usize,
    pub score: f32,
}

/// The highest scores above zero, best first, and at most so many. Of equals, the earlier place wins.
pub(super) fn highest(scores: &[f32], most: usize) -> Vec<Listed> {
    let mut listed = Vec::with_capacity(2 * most);
    let mut bar = 0.0;
    for (block_number, block) in scores.chunks(SCORES_PER_BLOCK).enumerate() {
        // This test takes vector instructions, and in a long history most blocks fail it.
        if !block.iter().fold(false, |any, &score| any | (score > bar)) {
            continue;
        }
        for (place, &score) in (block_number * SCORES_PER_BLOCK..).zip(block) {
            if score > bar {
                listed.push(Listed { place, score });
            }
        }
        if listed.len() >= 2 * most {
            listed.select_nth_unstable_by(most, better_first);
            bar = listed[most].score;
            listed.truncate(most);
        }
    }
    listed.sort_unstable_by(better_first);
    listed.truncate(most);
    listed
}

fn better_first(a: &Listed, b: &Listed) -> Ordering {
    b.score.total_cmp(&a.score).then(a.place.cmp(&b.place))
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use itertools::Itertools;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_gives_what_sorting_them_all_gives(points in vec(0_u8..20, 0..300), most in 1_usize..40) {
            let scores = points.iter().map(|&points| f32::from(points)).collect_vec();
            let above_zero = points.iter().positions(|&points| points > 0);
            let expected = above_zero.sorted_by_key(|&place| Reverse(points[place])).take(most).collect_vec();
            let places = highest(&scores, most).iter().map(|listed| listed.place).collect_vec();
            prop_assert_eq!(places, expected);
        }
    }
}
