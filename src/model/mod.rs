//! The plain data that everything else speaks of: issues, threads, labels, sources, and our own posts' markers.

mod issue;
pub mod labels;
pub mod marker;
mod source;
mod thread;

pub use self::{
    issue::{CloseReason, Comment, Event, Issue, Named, PostId, User, WORKFLOW_LOGIN, is_insider},
    source::{Access, Repository, Source, SourceId},
    thread::{Activity, BodyEdit, Thread, ThreadPost},
};
