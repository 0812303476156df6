//! The counters behind `/metrics`.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    model::marker::{Marker, PostKey},
    plan::{action::Action, execution::Plan, memory::Memory},
};

/// A metric with one label, as a name and a value.
pub type Labelled<M, V = String> = Family<[(&'static str, V); 1], M>;

pub struct Metrics {
    deliveries: Labelled<Counter, u16>,
    pub job_failures: Counter,
    pub writes: Counter,
    pub time_to_comment: Histogram,
    signatures_fired: Labelled<Counter>,
    signatures_withdrawn: Labelled<Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            deliveries: Family::default(),
            job_failures: Counter::default(),
            writes: Counter::default(),
            time_to_comment: Histogram::new(exponential_buckets(0.025, 2.0, 16)),
            signatures_fired: Family::default(),
            signatures_withdrawn: Family::default(),
        }
    }
}

impl Metrics {
    pub fn count_delivery(&self, status: u16) {
        self.deliveries.get_or_create(&[("status", status)]).inc();
    }

    /// Counts what a plan newly told or withdrew, against the memory from before it.
    pub fn count_plan(&self, plan: &Plan, before: &Memory) {
        for action in plan.actions() {
            let announced = match action {
                Action::Post {
                    key: PostKey::NewCause(id),
                    ..
                } => Some(id),
                Action::Post { body, .. } => Marker::of(&body).and_then(|marker| marker.lead),
                _ => None,
            };
            if let Some(id) = announced {
                self.signatures_fired
                    .get_or_create(&[("signature", id)])
                    .inc();
            }
        }
        for id in plan.memory.decisions.withdrawn_signatures() {
            if !before.decisions.withdrawn.contains(id) {
                self.signatures_withdrawn
                    .get_or_create(&[("signature", id.clone())])
                    .inc();
            }
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register(
            "deliveries",
            "Deliveries, by the status that they got",
            self.deliveries.clone(),
        );
        registry.register(
            "job_failures",
            "Tries that failed",
            self.job_failures.clone(),
        );
        registry.register("github_writes", "Writes to GitHub", self.writes.clone());
        registry.register(
            "time_to_comment_seconds",
            "From delivery to the diagnosis",
            self.time_to_comment.clone(),
        );
        registry.register(
            "signatures_fired",
            "Findings that were posted",
            self.signatures_fired.clone(),
        );
        registry.register(
            "signatures_withdrawn",
            "Findings that were called wrong",
            self.signatures_withdrawn.clone(),
        );
    }
}
