//! Everything that talks to a live API server.
//!
//! ```text
//! one feed per kind: list, then watch ──► the cluster model, updated in place
//!         └──► health: how far the model can be trusted
//! before a denial: live reads, then a trial pod          after a warning: an Event
//! ```
//!
//! Nothing here judges. It supplies facts, and says how fresh they are.

mod access;
mod api;
mod custom;
mod events;
mod feed;
mod health;
mod list;
pub mod polls;
mod reads;
mod store;
mod trial;
mod watch;

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::RwLock;
use tokio::time::Instant;

pub use self::{
    api::{ApiError, ApiServer, Body, Collection, Transport, decode},
    custom::{Identified, Lineage, Reference, Served},
    events::{Event, Events},
    health::Standing,
    reads::Reads,
    trial::{TRIAL_WARNING, echo, trial_pod},
};
use self::{
    feed::{Feed, Follower, SHORT_TERM},
    health::Link,
    store::Store,
};
use crate::{
    core::{
        cluster::Cluster,
        object::{Kind, Pod, Watch},
    },
    faults::Faults,
};

/// A mass apply looks for Karpenter's kinds this often, and not for each of its denials.
const NEW_KIND_INTERVAL: Duration = Duration::from_secs(1);

/// Is shown each running pod that a list or a watch brings, before the model takes it.
pub type PodObserver = Arc<dyn Fn(&Pod) + Send + Sync>;

/// The watches that keep a cluster model current.
pub struct Watches {
    feeds: Vec<Arc<Feed>>,
    changes: Arc<AtomicU64>,
    started: Instant,
}

impl Watches {
    pub fn start(
        api: &ApiServer,
        cluster: &Arc<RwLock<Cluster>>,
        watch_pods: bool,
        on_pod: &PodObserver,
        faults: &Faults,
    ) -> Self {
        cluster.write().unread.add(Kind::Pod, BTreeSet::new());
        let changes = Arc::new(AtomicU64::new(0));
        let mut feeds = Vec::new();
        for &kind in Kind::ALL {
            if kind.row().watch == Watch::Never || (kind == Kind::Pod && !watch_pods) {
                continue;
            }
            let feed = Arc::new(Feed::new(kind));
            let store = Store::new(
                kind,
                cluster.clone(),
                changes.clone(),
                on_pod.clone(),
                faults.clone(),
            );
            tokio::spawn(Follower::new(feed.clone(), api.clone(), store, faults.clone()).run());
            feeds.push(feed);
        }
        Self {
            feeds,
            changes,
            started: Instant::now(),
        }
    }

    /// Whether every kind has been listed once, or found not to be on offer.
    pub fn are_loaded(&self) -> bool {
        self.feeds
            .iter()
            .all(|feed| feed.health().confirmed.is_some())
    }

    /// How long ago the least current kind was last known to be complete. A healthy feed with a long term is left out.
    pub fn age(&self) -> Duration {
        let now = Instant::now();
        let counts =
            |feed: &&Arc<Feed>| feed.has_short_term() || feed.standing(now) == Standing::Stale;
        let feeds = self.feeds.iter().filter(counts);
        let confirmed = feeds.map(|feed| feed.health().confirmed.unwrap_or(self.started));
        now - confirmed.min().unwrap_or(self.started)
    }

    /// Most denials hold whatever pods are running, so they need not wait out a long re-list of pods.
    pub fn standing(&self, with_pods: bool) -> Standing {
        let now = Instant::now();
        let feeds = self
            .feeds
            .iter()
            .filter(|feed| with_pods || feed.kind != Kind::Pod);
        feeds
            .map(|feed| feed.standing(now))
            .max()
            .unwrap_or(Standing::Current)
    }

    pub fn standing_of(&self, kind: Kind, now: Instant) -> Standing {
        let feed = self.feeds.iter().find(|feed| feed.kind == kind);
        feed.map_or(Standing::Stale, |feed| feed.standing(now))
    }

    /// Grows whenever something other than a pod changes.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    /// Makes every kind as current as those with short terms, for a denial that arrived then.
    pub async fn renew(&self, arrived: Instant) {
        let mut waits = Vec::new();
        for feed in self.feeds.iter().filter(|feed| !feed.has_short_term()) {
            let since = arrived - self.longest_silence(feed);
            feed.ask(since);
            if !feed.kind.row().is_refinement {
                waits.push(feed.heard_since(since));
            }
        }
        join_all(waits).await;
    }

    /// One apply can bring Karpenter's kinds, a NodePool and a workload that needs it.
    fn longest_silence(&self, feed: &Feed) -> Duration {
        let is_absent = |kind| {
            let mut feeds = self.feeds.iter();
            feeds.any(|feed| feed.kind == kind && feed.health().link == Link::Absent)
        };
        let may_be_new = match feed.kind {
            Kind::NodePool => is_absent(Kind::NodePool),
            Kind::NodeOverlay => is_absent(Kind::NodeOverlay) && !is_absent(Kind::NodePool),
            _ => false,
        };
        if may_be_new {
            NEW_KIND_INTERVAL
        } else {
            SHORT_TERM
        }
    }
}
