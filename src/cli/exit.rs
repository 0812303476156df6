//! How a command ends.

use std::io::{self, Write};

use super::show::BAD;

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success,
    /// The reason has been printed already.
    Failure,
}

pub fn print_error(error: &anyhow::Error) {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        // Many libraries repeat their cause in their own message.
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {message}").ok();
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
