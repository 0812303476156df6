//! Drops case, white space, quotes and noise from a text. Every byte of every log passes through here, so it
//! takes them a block at a time, with vector instructions.

use std::ops::Range;

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use super::noise;

const BLOCK_BYTES: usize = 64;
/// These are dropped, like the space and the control characters before it.
const QUOTING: &[u8] = b"\"'`\\*<>&";
const LOWER_CASE_BIT: u8 = 0x20;

pub(super) struct Squeezed {
    pub bytes: Vec<u8>,
    blocks: Vec<Block>,
    noise: Vec<Range<usize>>,
}

/// What became of one block of the raw text.
#[derive(Clone, Copy)]
struct Block {
    /// Where its bytes start in the squeezed text.
    start: usize,
    /// One bit for each byte that is kept.
    kept: u64,
}

impl Squeezed {
    pub fn of(raw: &[u8]) -> Self {
        let (whole_blocks, rest) = raw.as_chunks::<BLOCK_BYTES>();
        let mut last_block = [b' '; BLOCK_BYTES];
        last_block[..rest.len()].copy_from_slice(rest);

        let untouched = Block {
            start: 0,
            kept: u64::MAX,
        };
        let mut blocks = vec![untouched; whole_blocks.len() + 1];
        let noise = noise::find(raw);
        for at in noise.iter().cloned().flatten() {
            blocks[at / BLOCK_BYTES].kept &= !(1 << (at % BLOCK_BYTES));
        }

        let mut bytes = vec![0; blocks.len() * BLOCK_BYTES];
        let length = dispatch!(Level::new(), simd => {
            let mut length = 0;
            for (index, block) in blocks.iter_mut().enumerate() {
                let input = whole_blocks.get(index).unwrap_or(&last_block);
                block.start = length;
                block.squeeze(simd, input, &mut bytes[length..][..BLOCK_BYTES]);
                length += block.kept.count_ones() as usize;
            }
            length
        });
        bytes.truncate(length);
        Self {
            bytes,
            blocks,
            noise,
        }
    }

    /// The first place from here on where the raw text can be cut without splitting a piece of noise.
    pub fn next_safe_cut(&self, raw_offset: usize) -> usize {
        let earlier = self.noise.partition_point(|noise| noise.start < raw_offset);
        self.noise[..earlier]
            .last()
            .map_or(raw_offset, |noise| noise.end.max(raw_offset))
    }

    /// How many bytes are kept before this place in the raw text.
    pub fn offset_of(&self, raw_offset: usize) -> usize {
        let block = self.blocks[raw_offset / BLOCK_BYTES];
        let earlier_bytes = (1 << (raw_offset % BLOCK_BYTES)) - 1;
        block.start + (block.kept & earlier_bytes).count_ones() as usize
    }
}

impl Block {
    /// Writes the kept bytes to the start of `output`. It must be inlined to get the instructions that
    /// `dispatch!` has chosen.
    #[inline(always)]
    fn squeeze<S: Simd>(&mut self, simd: S, input: &[u8; BLOCK_BYTES], output: &mut [u8]) {
        let bytes = u8x64::load_array_ref(simd, input);
        let mut is_kept = mask8x64::from_bitmask(simd, self.kept) & bytes.simd_gt(b' ');
        for &quote in QUOTING {
            is_kept &= bytes.simd_ne(quote);
        }
        let is_capital = bytes.simd_ge(b'A') & bytes.simd_le(b'Z');
        let lower_case = is_capital.select(bytes | LOWER_CASE_BIT, bytes);
        lower_case.compress(is_kept).store_slice(output);
        self.kept = is_kept.to_bitmask();
    }
}

/// The squeezed form of a short text, such as a pattern.
pub fn squeeze(raw: &[u8]) -> Vec<u8> {
    Squeezed::of(raw).bytes
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn case_spaces_quotes_and_noise_are_dropped() {
        for (raw, expected) in [
            ("", ""),
            ("No  Route\tto\r\nHOST", "noroutetohost"),
            (r#"msg=\"a 'b' `c` <d> *e*\""#, "msg=abcde"),
            ("\x1b[1;31mFATAL\x1b[0m x\\ny &amp; Ü", "fatalxyÜ"),
            ("@AZ[az{", "@az[az{"),
        ] {
            assert_eq!(squeeze(raw.as_bytes()), expected.as_bytes(), "{raw}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn blocks_do_not_show(pieces in prop::collection::vec("[aZ \"\n]{0,9}|\x1b\\[0m|&amp;", 0..60)) {
            let whole = Squeezed::of(pieces.concat().as_bytes());
            let mut raw_offset = 0;
            let mut expected = Vec::new();
            for piece in pieces {
                raw_offset += piece.len();
                expected.extend(squeeze(piece.as_bytes()));
                prop_assert_eq!(whole.offset_of(raw_offset), expected.len());
            }
            prop_assert_eq!(whole.bytes, expected);
        }
    }
}
