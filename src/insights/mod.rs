//! What firstlook can tell from files and histories alone, with no network and no store.

pub mod backtest;
pub mod init;
pub mod overview;
pub mod rehearsal;
pub mod suggest;
