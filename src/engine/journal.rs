//! A line for each write, for the Action's summary.

use std::sync::Mutex;

/// It keeps nothing until it is started, so that the service's memory does not grow.
#[derive(Default)]
pub struct Journal(Mutex<Option<Vec<String>>>);

impl Journal {
    pub fn start(&self) {
        *self.0.lock().expect("never poisoned") = Some(Vec::new());
    }

    pub(super) fn add(&self, number: i64, what: impl std::fmt::Display) {
        if let Some(lines) = &mut *self.0.lock().expect("never poisoned") {
            lines.push(format!("#{number}: {what}"));
        }
    }

    pub fn lines(&self) -> Vec<String> {
        self.0
            .lock()
            .expect("never poisoned")
            .clone()
            .unwrap_or_default()
    }
}
