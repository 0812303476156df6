//! What firstlook works out for maintainers from whole histories and checkouts, with no network and no store.

pub mod backtest;
pub mod changes;
pub mod init;
pub mod overview;
pub mod suggest;
