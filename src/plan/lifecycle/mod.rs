//! Stale, rotten, closed: when each step is due, who is spared, and what brings an issue back.

mod revival;
pub mod schedule;
mod sweep;

pub use self::sweep::SweepVerdict;
pub(super) use self::{
    revival::{closing_notice, reopen, revive},
    sweep::sweep,
};
