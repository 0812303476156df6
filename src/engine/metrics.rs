//! Prometheus metrics.

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::Engine;
use crate::{
    plan::{Memory, Plan, action::Action, marker::Marker},
    store,
};

type By<M> = Family<[(&'static str, String); 1], M>;

pub struct Metrics {
    pub deliveries: Family<[(&'static str, u16); 1], Counter>,
    pub failures: Counter,
    pub writes: Counter,
    pub time_to_comment: Histogram,
    signatures: By<Counter>,
    withdrawn: By<Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            deliveries: Family::default(),
            failures: Counter::default(),
            writes: Counter::default(),
            time_to_comment: Histogram::new(exponential_buckets(0.025, 2.0, 16)),
            signatures: By::default(),
            withdrawn: By::default(),
        }
    }
}

impl Metrics {
    /// Counts what a plan newly told or withdrew, against the memory from before it.
    pub(super) fn count_plan(&self, plan: &Plan, before: &Memory) {
        let count = |family: &By<Counter>, id: &str| {
            family.get_or_create(&[("signature", id.into())]).inc()
        };
        let posted = plan
            .actions
            .iter()
            .filter(|action| matches!(action, Action::Post { .. }))
            .filter_map(|action| Marker::of(action.body()?)?.lead);
        let announced = plan.actions.iter().filter_map(|action| {
            crate::plan::marker::key(action.body()?)?
                .strip_prefix("cause:")
                .map(String::from)
        });
        for id in posted.chain(announced) {
            count(&self.signatures, &id);
        }
        for id in plan
            .memory
            .record
            .withdrawn
            .iter()
            .filter(|id| !before.record.withdrawn.contains(id) && !id.starts_with('('))
        {
            count(&self.withdrawn, id);
        }
    }
}

impl Engine {
    /// Everything, in the OpenMetrics text format.
    pub async fn render_metrics(&self) -> anyhow::Result<String> {
        let (metrics, backlog) = (&self.metrics, self.store.backlog().await?);
        let gauge = |value: i64| {
            let gauge: Gauge = Gauge::default();
            gauge.set(value);
            gauge
        };
        let budgets = By::<Gauge>::default();
        for (installation, budget) in self.github.budgets() {
            budgets
                .get_or_create(&[("installation", installation.to_string())])
                .set(budget.remaining);
        }
        let mut registry = Registry::with_prefix("firstlook");
        registry.register(
            "queue_depth",
            "Issues waiting for a look",
            gauge(backlog.waiting),
        );
        let age = backlog
            .oldest
            .map_or(0, |oldest| (store::now() - oldest).max(0) / 1000);
        registry.register(
            "queue_age_seconds",
            "How long the oldest of them has waited",
            gauge(age),
        );
        registry.register(
            "parked_jobs",
            "Work that keeps failing",
            gauge(backlog.parked),
        );
        registry.register(
            "github_budget_remaining",
            "Requests left this hour",
            budgets,
        );
        registry.register(
            "deliveries",
            "Deliveries, by the status that they got",
            metrics.deliveries.clone(),
        );
        registry.register(
            "job_failures",
            "Tries that failed",
            metrics.failures.clone(),
        );
        registry.register("github_writes", "Writes to GitHub", metrics.writes.clone());
        registry.register(
            "time_to_comment_seconds",
            "From delivery to the diagnosis",
            metrics.time_to_comment.clone(),
        );
        registry.register(
            "signatures_fired",
            "Findings that were posted",
            metrics.signatures.clone(),
        );
        registry.register(
            "signatures_withdrawn",
            "Findings that were called wrong",
            metrics.withdrawn.clone(),
        );
        let mut text = String::new();
        encode(&mut text, &registry)?;
        Ok(text)
    }
}
