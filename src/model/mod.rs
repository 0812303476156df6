//! The plain data that everything else speaks of: issues, threads, labels, sources, and our own posts' markers.

mod ending;
mod issue;
pub mod labels;
pub mod marker;
mod source;
mod thread;

pub use self::{
    ending::{Closing, Ending},
    issue::{
        CloseReason, Comment, Comments, Event, Issue, Named, PostId, Reactions, User,
        WORKFLOW_LOGIN, is_insider,
    },
    source::{Access, Repository, Source, SourceId},
    thread::{Activity, Answer, BodyEdit, Thread, ThreadPost},
};
