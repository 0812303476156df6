//! Work that outlives a crash: how it gets into the queue, who takes it out, and what happens when it fails.

pub mod discovery;
pub mod intake;
mod retry;
pub mod single_run;
pub mod sync_now;
pub mod tasks;
pub mod worker;
