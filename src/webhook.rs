//! The admission webhook: a thin adapter between AdmissionReviews and the core.
//!
//! ```text
//! body ──► review ──► validate ──► would deny? ──► confirm ──► announce ──► answer
//!                 └─► mutate ─────────────────────────────────────────────►
//! ```
//!
//! Whatever goes wrong after the uid is known admits the object, with a warning. An admitted review takes no timer,
//! task or log line, and waits only for an object that the model lacks.

pub mod admin;
mod announce;
mod answer;
mod body;
mod changes;
mod confirm;
mod fairness;
mod limits;
mod metrics;
mod mutate;
mod pool_to_come;
mod pulse;
mod refutation;
mod review;
mod routes;
mod server;
mod survey;
mod trial;
mod validate;

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use http::StatusCode;
use parking_lot::RwLock;
use prometheus::Registry;
use tokio::time::{Instant, timeout_at};

use self::{
    answer::Answer,
    body::{Buffers, Refusal},
    changes::Series,
    fairness::{Busy, Fairness, Size, Ticket},
    metrics::Metrics,
    pulse::Pulse,
    refutation::Predictions,
    review::{Head, Review, Undecodable},
    trial::Trials,
};
pub use self::{limits::Limits, server::Server};
use crate::{
    core::{
        cluster::{Cluster, NamespaceState, View},
        messages,
        settings::Settings,
    },
    faults::{Cause, Faults},
    live::{ApiServer, Events, Reads, Watches, polls},
    registration::Hook,
};

/// Where the facts about the cluster come from.
pub enum Backend {
    /// A model that never changes, so nothing is ever waited for.
    Fixed(Box<Cluster>),
    Live {
        api: ApiServer,
        watch_pods: bool,
        trial_pods: bool,
        events: bool,
    },
}

type Encoded = serde_json::Result<Response>;

pub struct Webhook {
    settings: Settings,
    limits: Limits,
    cluster: Arc<RwLock<Cluster>>,
    live: Option<Live>,
    buffers: Buffers,
    fairness: Fairness,
    series: tokio::sync::Mutex<Series>,
    metrics: Metrics,
    faults: Faults,
}

struct Live {
    api: ApiServer,
    predictions: Arc<Predictions>,
    watches: Watches,
    pulse: Arc<Pulse>,
    reads: Reads,
    trials: Option<Trials>,
    events: Option<Events>,
}

impl Webhook {
    /// Registers the metrics and, for a live source, starts the watches.
    pub fn start(
        source: Backend,
        settings: Settings,
        limits: Limits,
        registry: &Registry,
    ) -> prometheus::Result<Arc<Self>> {
        let (metrics, faults) = (Metrics::new(registry)?, Faults::new(registry)?);
        let cluster = Arc::<RwLock<Cluster>>::default();
        if let Backend::Live { api, .. } = &source {
            polls::start(api, &cluster, settings.node_grace);
        }
        let predictions =
            Predictions::new(cluster.clone(), settings.clone(), metrics.refuted.clone());
        let live = match source {
            Backend::Fixed(fixed) => {
                *cluster.write() = *fixed;
                None
            }
            Backend::Live {
                api,
                watch_pods,
                trial_pods,
                events,
            } => Some(Live {
                watches: Watches::start(
                    &api,
                    &cluster,
                    watch_pods,
                    &predictions.observer(),
                    &faults,
                ),
                api: api.clone(),
                predictions,
                trials: trial_pods.then(|| Trials::new(api.clone())),
                events: events.then(|| {
                    Events::start(api.clone(), settings.custom_kinds.clone(), faults.clone())
                }),
                pulse: Pulse::start(),
                reads: Reads::new(api, faults.clone()),
            }),
        };
        Ok(Arc::new(Self {
            settings,
            limits,
            cluster,
            live,
            buffers: Buffers::default(),
            fairness: Fairness::new(limits),
            series: tokio::sync::Mutex::default(),
            metrics,
            faults,
        }))
    }

    pub fn faults(&self) -> Faults {
        self.faults.clone()
    }

    /// Whether the first full list is in. A view that goes stale later leaves podfit ready, since it still mutates.
    pub fn is_loaded(&self) -> bool {
        self.live
            .as_ref()
            .is_none_or(|live| live.watches.are_loaded())
    }

    fn refuse(&self, refusal: &Refusal) -> Response {
        self.faults.report(refusal.cause, &refusal.message);
        let text = format!("{}\n", messages::printable(&refusal.message));
        (refusal.status, text).into_response()
    }

    async fn respond(&self, hook: Hook, body: Body, arrived: Instant) -> Response {
        let response = self.read_and_answer(hook, body, arrived).await;
        response.unwrap_or_else(|refusal| self.refuse(&refusal))
    }

    async fn read_and_answer(
        &self,
        hook: Hook,
        body: Body,
        arrived: Instant,
    ) -> Result<Response, Refusal> {
        let (body, _held) = self.buffers.read(body, arrived, &self.limits).await?;
        let reviewed = async {
            match Size::of(&body, &self.limits) {
                Size::Ordinary => self.answer_ordinary(hook, &body, arrived).await,
                Size::Large => Box::pin(self.answer_large(hook, &body, arrived)).await,
            }
        };
        let (cause, reviewed) = match AssertUnwindSafe(reviewed).catch_unwind().await {
            Ok(reviewed) => (Cause::UnreadableReview, reviewed),
            Err(_) => (
                Cause::Panic,
                Err(review::salvage(&String::from_utf8_lossy(&body), || {
                    "internal error".into()
                })),
            ),
        };
        let response = match reviewed {
            Ok(response) => response,
            Err(Undecodable::NoReview(why)) => {
                return Err(Refusal::bad_request(format!(
                    "the body is no AdmissionReview: {why:.300}"
                )));
            }
            Err(Undecodable::Object { uid, why }) => {
                self.faults.report(cause, format_args!("{why:.300}"));
                let answer = Answer::unjudged(&why);
                self.metrics.count_review(hook, None, &answer);
                answer.encode(&uid)
            }
        };
        self.metrics.time_review(hook, arrived.elapsed());
        Ok(response.unwrap_or_else(|error| {
            (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
        }))
    }

    async fn answer_ordinary(
        &self,
        hook: Hook,
        body: &[u8],
        arrived: Instant,
    ) -> Result<Encoded, Undecodable> {
        let review = self.decode(body)?;
        let (namespace, size) = (&review.namespace, Size::Ordinary);
        let ticket = Ticket {
            hook,
            namespace,
            body,
            arrived,
            size,
        };
        let work = pin!(self.answer(hook, &review, arrived));
        let answered = self.fairness.run(&ticket, &self.buffers, work).await;
        Ok(answered.unwrap_or_else(|Busy| self.answer_busy(hook, &review.uid)))
    }

    async fn answer_large(
        &self,
        hook: Hook,
        body: &[u8],
        arrived: Instant,
    ) -> Result<Encoded, Undecodable> {
        let head = Head::read(body)?;
        let (namespace, size) = (head.namespace.as_deref().unwrap_or_default(), Size::Large);
        let ticket = Ticket {
            hook,
            namespace,
            body,
            arrived,
            size,
        };
        let work = async {
            let review = self.decode(body)?;
            Ok(self.answer(hook, &review, arrived).await)
        };
        let answered = self.fairness.run(&ticket, &self.buffers, work).await;
        answered.unwrap_or_else(|Busy| Ok(self.answer_busy(hook, &head.uid)))
    }

    fn decode<'a>(&self, body: &'a [u8]) -> Result<Review<'a>, Undecodable> {
        let mut review = Review::decode(body, self.limits.entries)?;
        review.read_custom(&self.settings.custom_kinds)?;
        Ok(review)
    }

    async fn answer(&self, hook: Hook, review: &Review<'_>, arrived: Instant) -> Encoded {
        let answer = match hook {
            Hook::Validate if review.object.is_none() => {
                Box::pin(self.warn_of_change(review, arrived)).await
            }
            Hook::Validate => self.validate(review, arrived).await,
            Hook::Mutate => self.mutate(review, arrived).await,
        };
        self.metrics.count_review(hook, review.kind, &answer);
        answer.encode(&review.uid)
    }

    fn answer_busy(&self, hook: Hook, uid: &str) -> Encoded {
        let why = "it has too many costly requests at once";
        self.faults.report(Cause::Overloaded, why);
        let answer = Answer::unjudged(why);
        self.metrics.count_review(hook, None, &answer);
        answer.encode(uid)
    }

    /// A namespace that the model lacks was probably created a moment ago, annotations and all.
    async fn read_missing_namespace(
        &self,
        namespace: &str,
        arrived: Instant,
    ) -> Option<Arc<NamespaceState>> {
        let live = self.live.as_ref()?;
        if self
            .cluster
            .read()
            .namespace(namespace)
            .is_some_and(NamespaceState::is_known)
        {
            return None;
        }
        let (nothing, kinds) = (NamespaceState::default(), &NamespaceState::KINDS);
        self.read_in_time(arrived, || {
            live.reads.namespace(namespace, nothing, kinds, arrived)
        })
        .await
    }

    /// Gives a read half of the deadline. Its state is on the heap, where reviews that need no read do not pay for it.
    async fn read_in_time<T, F>(&self, arrived: Instant, read: impl FnOnce() -> F) -> Option<T>
    where
        F: Future<Output = Option<T>>,
    {
        let read = Box::pin(timeout_at(arrived + self.limits.deadline / 2, read())).await;
        read.inspect_err(|_| self.faults.report(Cause::LiveRead, "no answer in time"))
            .ok()?
    }

    /// A warning for each bad annotation of the namespace, which is skipped.
    fn skipped_annotations(
        &self,
        cluster: &Cluster,
        namespace: &str,
        fresh: Option<&NamespaceState>,
    ) -> Vec<String> {
        let Some(state) = fresh.or_else(|| cluster.namespace(namespace)) else {
            return Vec::new();
        };
        let problems = state.policy.problems(&self.settings);
        problems
            .inspect(|_| self.metrics.bad_annotations.inc())
            .map(messages::bad_annotation)
            .collect()
    }
}

/// The model as one namespace sees it, with the state that was read live, if any, in place of the model's own.
fn view<'a>(
    cluster: &'a Cluster,
    settings: &'a Settings,
    namespace: &'a str,
    fresh: Option<&'a NamespaceState>,
) -> View<'a> {
    let view = View::new(cluster, settings, namespace);
    fresh.map_or(view, |state| view.with_namespace(state))
}
