//! What firstlook works out for maintainers from whole histories and checkouts, with no network and no store.

pub mod backtest;
pub mod backtest_summary;
pub mod changes;
pub mod init;
pub mod outcome;
pub mod overview;
pub mod suggest;
