//! What kind of file some bytes are, and how a compressed one is opened.

use std::io::{self, Read};

pub const HEAD_BYTES: u64 = 512;

/// Where a tar's header says that it is one.
const TAR_MARK: std::ops::Range<usize> = 257..262;
/// What `xz -9` needs, with room to spare. zstd's own limit is the same.
const DECOMPRESSOR_MEMORY: u64 = 128 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Compressed(Compression),
    Tar,
    Zip,
    /// 7z or rar.
    OtherArchive,
    Binary,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Xz,
    Zstd,
    Bzip2,
}

impl Format {
    /// By the first `HEAD_BYTES`, since names lie.
    pub fn of(head: &[u8]) -> Self {
        match head {
            [0x1F, 0x8B, ..] => Self::Compressed(Compression::Gzip),
            [0xFD, b'7', b'z', b'X', b'Z', ..] => Self::Compressed(Compression::Xz),
            // Parallel compressors start with a frame that is to be skipped.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50, 0x2A, 0x4D, 0x18, ..] => {
                Self::Compressed(Compression::Zstd)
            }
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Self::Compressed(Compression::Bzip2),
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [b'7', b'z', 0xBC, 0xAF, ..] | [b'R', b'a', b'r', b'!', 0x1A, ..] => Self::OtherArchive,
            _ if head.get(TAR_MARK) == Some(b"ustar") && head.contains(&0) => Self::Tar,
            // UTF-16 is full of NULs.
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Self::Text,
            _ if memchr::memchr_iter(0, head).count() > 2 => Self::Binary,
            _ => Self::Text,
        }
    }
}

impl Compression {
    pub fn open<'a>(self, packed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Xz => {
                let stream = liblzma::stream::Stream::new_stream_decoder(
                    DECOMPRESSOR_MEMORY,
                    liblzma::stream::CONCATENATED,
                )?;
                Box::new(liblzma::read::XzDecoder::new_stream(packed, stream))
            }
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(packed)),
        })
    }
}
