//! Keeps one kind's part of the model current, for as long as podfit runs.
//!
//! ```text
//! Listing    ──► Following    the list was quick; a slow one leaves a backlog and leads to CatchingUp
//! Following  ──► CatchingUp   a watch was cut, failed or fell behind
//! Following  ──► Renewed      a denial asked for a new watch; Following comes back after a short term
//! CatchingUp ──► Following    a brief watch proved that nothing is outstanding
//! any state  ──► Listing      the history has expired, etcd was restored, or podfit panicked
//! any state  ──► Waiting      an optional kind is absent or forbidden; Listing follows
//! ```
//!
//! This is not kube-runtime's watcher, because a denial needs proof that the model is complete, and that watcher gives
//! none: it hides bookmarks and the ends of watches, and a dead connection looks to it like a quiet one for minutes.
//! It also holds a whole page of decoded objects, and fails the list for one that it cannot decode.
//! Here a watch runs for a term, whose punctual end is the proof. Most kinds have long terms, which keeps an idle podfit
//! quiet, and a denial has their watches opened anew.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::watch::Sender,
    time::{Instant, sleep, timeout},
};

use super::{
    api::{ApiError, ApiServer, Collection, Header, PATIENCE},
    health::{Health, Link, Standing},
    store::Store,
    watch::{Ending, Watch},
};
use crate::{
    core::object::{self, Kind, Str},
    faults::{Cause, Faults},
};

pub const SHORT_TERM: Duration = Duration::from_secs(12);
/// Warnings and `/mutate` rest on these kinds, and wait for no watch.
const WITH_SHORT_TERMS: [Kind; 3] = [Kind::Node, Kind::Namespace, Kind::Pod];
const LONG_TERM: Duration = Duration::from_mins(2);
/// Each kind's long term is this much longer than the last one's, so that they do not end together.
const STAGGER: Duration = Duration::from_secs(3);
const CATCH_UP_TERM: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// What reviews can ask of one kind.
pub struct Feed {
    pub kind: Kind,
    term: Duration,
    health: Sender<Health>,
    /// A denial needs word from the API server that is no older than this.
    wanted: Sender<Option<Instant>>,
}

impl Feed {
    pub fn new(kind: Kind) -> Self {
        let term = if WITH_SHORT_TERMS.contains(&kind) {
            SHORT_TERM
        } else {
            LONG_TERM + STAGGER * kind as u32
        };
        Self {
            kind,
            term,
            health: Sender::default(),
            wanted: Sender::default(),
        }
    }

    pub fn health(&self) -> Health {
        *self.health.borrow()
    }

    pub fn standing(&self, now: Instant) -> Standing {
        self.health().standing(self.term, now)
    }

    pub fn has_short_term(&self) -> bool {
        self.term == SHORT_TERM
    }

    /// Has the watch opened anew, or an absent kind looked for, unless that has happened since then.
    pub fn ask(&self, since: Instant) {
        self.wanted
            .send_modify(|wanted| *wanted = Some(since).max(*wanted));
    }

    /// Waits for what [`Self::ask`] has asked.
    pub async fn heard_since(&self, since: Instant) {
        // The sender is `self`, so the wait cannot fail.
        let _ = self
            .health
            .subscribe()
            .wait_for(|health| health.is_heard_since(since))
            .await;
    }

    async fn asked_after(&self, then: Instant) {
        let _ = self
            .wanted
            .subscribe()
            .wait_for(|wanted| *wanted > Some(then))
            .await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Listing,
    /// Events may be outstanding, so watches are brief until one proves that none is.
    CatchingUp,
    /// The last list or watch proved the model complete.
    Following,
    /// A denial has cut a long watch short. The next is short, since only a watch that ends brings a bookmark, and without
    /// one the version to resume from would expire.
    Renewed,
    /// An optional kind is not on offer, and will be looked for again.
    Waiting,
}

pub struct Follower {
    feed: Arc<Feed>,
    api: ApiServer,
    collection: Collection,
    store: Store,
    faults: Faults,
    /// The resource version from which the next watch resumes.
    version: Str,
    /// How long to wait before asking again for a kind that is forbidden.
    patience: Duration,
}

impl Follower {
    pub fn new(feed: Arc<Feed>, api: ApiServer, store: Store, faults: Faults) -> Self {
        let collection = match feed.kind {
            Kind::Pod => Collection::running_pods(),
            kind => Collection::new(kind, None),
        };
        Self {
            feed,
            api,
            collection,
            store,
            faults,
            version: Str::default(),
            patience: SHORT_TERM,
        }
    }

    pub async fn run(mut self) {
        let kind = self.feed.kind.name();
        let (mut state, mut pause) = (State::Listing, Duration::ZERO);
        loop {
            let (next, error) = match AssertUnwindSafe(self.step(state)).catch_unwind().await {
                Ok(Ok(next)) => {
                    state = next;
                    if state == State::Following && !pause.is_zero() {
                        tracing::info!(kind, "watching again");
                        pause = Duration::ZERO;
                    }
                    continue;
                }
                Ok(Err(error)) if state == State::Listing => (State::Listing, error),
                Ok(Err(error)) => (State::CatchingUp, error),
                Err(_) => {
                    self.faults.count(Cause::Panic);
                    (
                        State::Listing,
                        ApiError::other(anyhow::anyhow!("internal error")),
                    )
                }
            };
            self.faults.count(Cause::Watch);
            if pause.is_zero() {
                tracing::warn!(kind, %error, "cannot list or watch; retrying");
            }
            state = self.break_link(next);
            pause = (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            sleep(pause).await;
        }
    }

    /// Does the work of one state, and returns the next.
    async fn step(&mut self, state: State) -> Result<State, ApiError> {
        let started = Instant::now();
        let outcome = match state {
            State::Listing => self.list(started).await,
            State::CatchingUp | State::Following | State::Renewed => {
                self.watch(state, started).await
            }
            State::Waiting => Ok(self.wait().await),
        };
        let is_optional = self.feed.kind.row().watch == object::Watch::Optional;
        match outcome {
            Err(ApiError::Expired) if state != State::Listing => {
                Ok(self.restart(State::Listing).await)
            }
            Err(ApiError::Absent) if is_optional => Ok(self.do_without(Link::Absent, started)),
            Err(ApiError::Forbidden) if is_optional => {
                let is_served = self.api.serves(self.feed.kind).await?;
                let link = if is_served {
                    Link::Forbidden
                } else {
                    Link::Absent
                };
                Ok(self.do_without(link, started))
            }
            outcome => outcome,
        }
    }

    async fn wait(&mut self) -> State {
        let Health { link, confirmed } = self.feed.health();
        let mut wait = self.feed.term;
        // An API server that is starting up forbids everything for a moment, so the first tries come sooner.
        if link == Link::Forbidden {
            wait = wait.min(self.patience);
            self.patience = wait * 2;
        }
        sleep(SHORTEST_PAUSE).await;
        let checked = confirmed.unwrap_or_else(Instant::now);
        let _ = timeout(wait, self.feed.asked_after(checked)).await;
        State::Listing
    }

    async fn list(&mut self, started: Instant) -> Result<State, ApiError> {
        if self.feed.health().link == Link::Absent {
            // Denials wait for this answer, so it must not take the patience of a list.
            self.newest_version().await?;
        }
        self.version = self.store.replace(&self.api, &self.collection).await?;
        self.patience = SHORT_TERM;
        // What changed during a long list is a backlog for the first watch.
        if started.elapsed() > CATCH_UP_TERM {
            return Ok(self.break_link(State::CatchingUp));
        }
        Ok(self.confirm(started))
    }

    async fn watch(&mut self, state: State, started: Instant) -> Result<State, ApiError> {
        let kind = self.feed.kind;
        // An API server that is cut off from etcd still serves watches, of a cache that stands still. A read shows it.
        let needs_probe = state == State::CatchingUp || matches!(kind, Kind::Node | Kind::NodePool);
        let newest = if needs_probe {
            self.newest_version().await?
        } else {
            None
        };
        if newest.is_some() && self.version.parse().ok() > newest {
            // etcd was restored from a backup. A watch from its future would stay silent.
            return Ok(self.break_link(State::Listing));
        }
        let term = match state {
            State::Following => self.feed.term,
            State::Renewed => SHORT_TERM,
            _ => CATCH_UP_TERM,
        };
        let watch = Watch::open(&self.api, kind, &self.collection, &self.version, term).await?;
        self.feed.health.send_modify(|health| {
            if health.link == Link::Renewing {
                health.link = Link::Open(Instant::now());
            }
        });
        let ending = tokio::select! {
            ending = watch.follow(&mut self.version, |change| self.store.apply(change)) => ending?,
            // This watch has had a short term to deliver its backlog. If it has died since, the next one makes up for it.
            () = self.feed.asked_after(started), if state == State::Following => {
                self.confirm(started);
                return Ok(State::Renewed);
            }
        };
        let has_reached_newest = newest.is_some() && self.version.parse().ok() >= newest;
        Ok(match ending {
            Ending::CaughtUp => self.confirm(started),
            Ending::Busy if has_reached_newest => self.confirm(started),
            Ending::Busy => State::CatchingUp,
            Ending::Cut => self.restart(State::CatchingUp).await,
        })
    }

    /// The version that the API server's storage has reached, if it is a number.
    async fn newest_version(&self) -> Result<Option<u64>, ApiError> {
        let url = Collection::new(self.feed.kind, None).url(format_args!("limit=1"));
        let list = self.api.fetch(&url, PATIENCE).await?;
        let Header { metadata } = serde_json::from_slice(&list).map_err(ApiError::other)?;
        Ok(metadata.resource_version.parse().ok())
    }

    /// Carries on without an optional kind, until it is time to look again.
    fn do_without(&mut self, link: Link, checked: Instant) -> State {
        let kind = self.feed.kind;
        if link == Link::Forbidden && self.feed.health().link != link {
            tracing::warn!(
                kind = kind.name(),
                "this account may not list and watch the kind; going on without it"
            );
        }
        self.store
            .note_unread(link == Link::Forbidden || kind == Kind::Pod);
        // An API server that is starting up forbids everything for a moment, so known supply is kept.
        if link == Link::Absent || kind == Kind::Pod {
            self.store.retain(|_, _| false);
        }
        let confirmed = Some(checked);
        self.feed.health.send_replace(Health { link, confirmed });
        State::Waiting
    }

    fn confirm(&self, at: Instant) -> State {
        self.store.note_undecodable();
        self.feed.health.send_replace(Health {
            link: Link::Renewing,
            confirmed: Some(at),
        });
        State::Following
    }

    /// The API server ended a watch early, which is no error of podfit's.
    async fn restart(&self, next: State) -> State {
        tracing::debug!(kind = self.feed.kind.name(), "a watch ended early");
        self.break_link(next);
        sleep(SHORTEST_PAUSE).await;
        next
    }

    fn break_link(&self, next: State) -> State {
        self.feed
            .health
            .send_modify(|health| health.link = Link::Broken);
        next
    }
}
