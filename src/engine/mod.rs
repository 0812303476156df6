//! Read, decide, apply: the one path that the service, the Action and the CLI share.
//!
//! Each file holds one part with the few things that it needs. `Engine` only builds the parts and names them.

mod attachments;
pub mod config;
mod examine;
mod gone;
mod indexes;
pub mod journal;
mod lessons;
pub mod look;
mod per_source;
mod references;
mod situation;
pub mod sources;
pub mod sweep;
pub mod sync;
pub mod write_queues;
mod writer;

use std::sync::Arc;

use self::{
    attachments::AttachmentReader, config::Configs, indexes::Indexes, journal::Journal,
    look::Triager, references::ReferenceFinder, situation::ThreadReader, sources::Sources,
    sweep::Sweeper, sync::Syncer, write_queues::WriteQueues, writer::Writer,
};
use crate::{
    duplicates::model::Model,
    github::{GitHub, attachments::Attachments},
    metrics::Metrics,
    rules::layers::Stack,
    settings::Settings,
    store::Store,
    trackers::Tracker,
};

pub struct Engine {
    pub store: Store,
    pub github: Arc<GitHub>,
    pub metrics: Arc<Metrics>,
    pub journal: Arc<Journal>,
    pub write_queues: Arc<WriteQueues>,
    pub sources: Arc<Sources>,
    pub configs: Arc<Configs>,
    pub syncer: Arc<Syncer>,
    pub triager: Arc<Triager>,
    pub sweeper: Sweeper,
}

impl Engine {
    pub fn model(&self) -> &Model {
        &self.triager.references.model
    }

    /// `stack` holds the operator's rules, on which each repository's are laid.
    pub async fn new(settings: &Settings, stack: Stack, model: Model) -> anyhow::Result<Self> {
        let operators_rules = config::RulesInForce::compile(stack)?;
        let github = Arc::new(GitHub::new(&settings.github)?);
        let store = Store::open(&settings.database_url()).await?;
        let metrics = Arc::new(Metrics::default());
        let journal = Arc::new(Journal::default());
        let write_queues = Arc::new(WriteQueues::default());
        let trackers = Tracker::all(&settings.trackers)?;

        let sources = Arc::new(Sources {
            store: store.clone(),
            github: github.clone(),
            trackers,
        });
        let configs = Arc::new(Configs::new(store.clone(), github.clone(), operators_rules));
        let indexes = Arc::new(Indexes::new(store.clone()));
        let syncer = Arc::new(Syncer {
            store: store.clone(),
            github: github.clone(),
            sources: sources.clone(),
            configs: configs.clone(),
            indexes: indexes.clone(),
        });
        let triager = Arc::new(Triager {
            store: store.clone(),
            configs: configs.clone(),
            threads: ThreadReader {
                store: store.clone(),
                github: github.clone(),
            },
            attachments: AttachmentReader::new(
                store.clone(),
                github.clone(),
                Attachments::new(&settings.github)?,
            ),
            references: ReferenceFinder {
                store: store.clone(),
                sources: sources.clone(),
                indexes,
                model,
            },
            writer: Writer {
                store: store.clone(),
                github: github.clone(),
                metrics: metrics.clone(),
                journal: journal.clone(),
                queues: write_queues.clone(),
                writes_per_minute: settings.github.writes_per_minute,
                is_dry_run: settings.dry_run,
            },
        });
        let sweeper = Sweeper {
            store: store.clone(),
            github: github.clone(),
            configs: configs.clone(),
            syncer: syncer.clone(),
            triager: triager.clone(),
        };
        Ok(Self {
            store,
            github,
            metrics,
            journal,
            write_queues,
            sources,
            configs,
            syncer,
            triager,
            sweeper,
        })
    }
}
