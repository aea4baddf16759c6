//! Reads that bypass the watches, for what must be exact now. Callers bound them in time.
//!
//! A storm of denials must not become a storm on the API server. So only a few reads run at once, and reviews in one
//! namespace share a read, provided that it began after they arrived.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use futures_util::future::{join_all, try_join_all};
use k8s_openapi::api::authentication::v1::UserInfo;
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, sleep_until},
};

use super::{
    access,
    api::{self, ApiError, ApiServer, Collection, Unreadable},
};
use crate::{
    core::{
        cluster::NamespaceState,
        object::{Kind, Object, Str},
    },
    faults::{Cause, Faults},
};

const AT_ONCE: usize = 16;

/// The least time between two reads of one namespace.
const SPACING: Duration = Duration::from_millis(50);

pub struct Reads {
    api: ApiServer,
    faults: Faults,
    running: Semaphore,
    namespaces: Shared<Option<Vec<Object>>>,
    /// Reads of policies have turns of their own, so that no storm of denials keeps pods waiting.
    reading_policies: Semaphore,
    policies: Shared<Option<Arc<NamespaceState>>>,
}

impl Reads {
    pub fn new(api: ApiServer, faults: Faults) -> Self {
        Self {
            api,
            faults,
            running: Semaphore::new(AT_ONCE),
            namespaces: Shared::default(),
            reading_policies: Semaphore::new(AT_ONCE),
            policies: Shared::default(),
        }
    }

    /// Brings a namespace's state up to some moment after `since`, in these of [`NamespaceState::KINDS`].
    pub async fn namespace(
        &self,
        namespace: &str,
        mut state: NamespaceState,
        kinds: &[Kind],
        since: Instant,
    ) -> Option<Arc<NamespaceState>> {
        let reads = kinds.iter().map(|&kind| {
            let read = self.in_turn(self.own_objects(kind, namespace));
            self.namespaces.read((kind, namespace.into()), since, read)
        });
        for (&kind, objects) in kinds.iter().zip(join_all(reads).await) {
            state.replace(kind, objects?);
        }
        Some(Arc::new(state))
    }

    async fn own_objects(&self, kind: Kind, namespace: &str) -> Result<Vec<Object>, ApiError> {
        if kind == Kind::Namespace {
            return Ok(Vec::from_iter(self.api.get(kind, "", namespace).await?));
        }
        let listed = self.list_all(&[kind], namespace).await?;
        listed
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(ApiError::other)
    }

    /// A namespace alone, as it was at some moment after `since`.
    pub async fn policy(&self, namespace: &str, since: Instant) -> Option<Arc<NamespaceState>> {
        let read = async {
            let state = match self.api.get(Kind::Namespace, "", namespace).await? {
                Some(Object::Namespace(own)) => NamespaceState::of(&own),
                _ => NamespaceState::default(),
            };
            Ok(Arc::new(state))
        };
        let read = self.in_turn_of(&self.reading_policies, Box::pin(read));
        let key = (Kind::Namespace, namespace.into());
        self.policies.read(key, since, read).await
    }

    pub async fn workload(&self, kind: Kind, namespace: &str, name: &str) -> Option<Object> {
        self.in_turn(self.api.get(kind, namespace, name))
            .await
            .flatten()
    }

    pub async fn workloads(&self, namespace: &str) -> Option<Vec<Object>> {
        let listed = self
            .in_turn(self.list_all(Kind::WORKLOADS, namespace))
            .await?;
        Some(listed.into_iter().flatten().collect())
    }

    /// Whether the API server has a kind, and lets a user create objects of it.
    pub async fn may_create(&self, kind: Kind, user: UserInfo) -> Option<bool> {
        self.in_turn(access::may_create(&self.api, kind, user))
            .await
    }

    async fn in_turn<T>(&self, read: impl Future<Output = Result<T, ApiError>>) -> Option<T> {
        self.in_turn_of(&self.running, read).await
    }

    async fn in_turn_of<T>(
        &self,
        turns: &Semaphore,
        read: impl Future<Output = Result<T, ApiError>>,
    ) -> Option<T> {
        let _turn = turns.acquire().await.ok()?;
        read.await
            .inspect_err(|error| self.faults.report(Cause::LiveRead, error))
            .ok()
    }

    /// Leaves out what a workload owns, such as a Deployment's old ReplicaSets.
    async fn list_all(
        &self,
        kinds: &[Kind],
        namespace: &str,
    ) -> Result<Vec<Result<Object, Unreadable>>, ApiError> {
        let lists = kinds.iter().map(|&kind| async move {
            let mut objects = Vec::new();
            self.api
                .list(&Collection::new(kind, Some(namespace)), |json| {
                    let object = api::decode(kind, json);
                    let is_owned = |object: &Object| {
                        kind.is_workload() && object.meta().owning_workload().is_some()
                    };
                    if !object.as_ref().is_ok_and(is_owned) {
                        objects.push(object);
                    }
                })
                .await?;
            Ok::<_, ApiError>(objects)
        });
        Ok(try_join_all(lists).await?.into_iter().flatten().collect())
    }
}

/// A kind and a namespace.
type Key = (Kind, Str);

/// The last read, and when it began.
type Slot<T> = Arc<Mutex<Option<(Instant, T)>>>;

/// Runs one read at a time for each key, and gives its result to all who were already waiting when it began.
#[derive(Default)]
struct Shared<T>(parking_lot::Mutex<HashMap<Key, Slot<T>>>);

impl<T: Clone> Shared<T> {
    async fn read(&self, key: Key, since: Instant, read: impl Future<Output = T>) -> T {
        let slot = self.slot(key);
        let mut last = slot.lock().await;
        match &*last {
            Some((began, result)) if *began >= since => return result.clone(),
            Some((began, _)) => sleep_until(*began + SPACING).await,
            None => {}
        }
        last.insert((Instant::now(), read.await)).1.clone()
    }

    fn slot(&self, key: Key) -> Slot<T> {
        let is_recent = |slot: &Slot<T>| {
            slot.try_lock().is_ok_and(|last| {
                last.as_ref()
                    .is_some_and(|(began, _)| began.elapsed() < SPACING)
            })
        };
        let mut slots = self.0.lock();
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || is_recent(slot));
        slots.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn a_read_is_shared_only_with_those_who_arrived_before_it_began() {
        let (shared, reads) = (Shared::default(), Cell::new(0));
        let read = || async {
            tokio::task::yield_now().await;
            reads.replace(reads.get() + 1)
        };
        let key = |namespace: &str| (Kind::Namespace, namespace.into());
        let arrived = Instant::now();
        assert_eq!(
            join_all((0..100).map(|_| shared.read(key("shop"), arrived, read()))).await,
            [0; 100]
        );
        assert_eq!(shared.read(key("bank"), arrived, read()).await, 1);
        assert_eq!(
            shared
                .read(
                    key("shop"),
                    Instant::now() + Duration::from_nanos(1),
                    read()
                )
                .await,
            2
        );
    }
}
