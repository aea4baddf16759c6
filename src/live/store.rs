//! Writes one kind's objects into the model. A new list updates it in place, so there is never a second copy.

use std::{
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use foldhash::{HashSet, quality::RandomState};
use parking_lot::RwLock;

use super::{
    PodObserver,
    api::{self, ApiError, ApiServer, Collection},
    watch::Change,
};
use crate::{
    core::{
        cluster::{Cluster, NamespaceState},
        object::{Kind, Object, Str},
    },
    faults::{Cause, Faults},
};

pub struct Store {
    kind: Kind,
    cluster: Arc<RwLock<Cluster>>,
    changes: Arc<AtomicU64>,
    on_pod: PodObserver,
    faults: Faults,
    holds_objects: bool,
    /// The namespaces and names of the objects that could not be decoded.
    unreadable: HashSet<(Str, Str)>,
}

impl Store {
    pub fn new(
        kind: Kind,
        cluster: Arc<RwLock<Cluster>>,
        changes: Arc<AtomicU64>,
        on_pod: PodObserver,
        faults: Faults,
    ) -> Self {
        Self {
            kind,
            cluster,
            changes,
            on_pod,
            faults,
            holds_objects: false,
            unreadable: HashSet::default(),
        }
    }

    /// Lists the collection, removes what it no longer holds, and returns its resource version.
    pub async fn replace(
        &mut self,
        api: &ApiServer,
        collection: &Collection,
    ) -> Result<Str, ApiError> {
        // Hashes take a sixth of the room of names, which matters at 150,000 pods.
        let (hasher, mut seen) = (RandomState::default(), HashSet::default());
        let needs_sweep = self.holds_objects;
        self.unreadable.clear();
        let listed = api.list(collection, |json| {
            let object = api::decode(self.kind, json);
            if needs_sweep && let Ok(object) = &object {
                seen.insert(hasher.hash_one((&object.meta().namespace, &object.meta().name)));
            }
            self.apply(Change::Stored(object));
        });
        let version = listed.await?;
        if needs_sweep {
            self.retain(|namespace, name| seen.contains(&hasher.hash_one((namespace, name))));
        }
        self.note_undecodable();
        Ok(version)
    }

    pub fn apply(&mut self, change: Change) {
        let kind = self.kind;
        match change {
            Change::Stored(Ok(object)) => {
                if !self.unreadable.is_empty() {
                    let meta = object.meta();
                    self.unreadable
                        .remove(&(meta.namespace.clone(), meta.name.clone()));
                }
                if let Object::Pod(pod) = &object {
                    (self.on_pod)(pod);
                }
                self.holds_objects = true;
                self.cluster.write().apply(object);
            }
            Change::Stored(Err(unreadable)) => {
                self.faults.report(Cause::UnreadableObject, &unreadable);
                self.note_unread(true);
                self.cluster
                    .write()
                    .delete(kind, &unreadable.namespace, &unreadable.name);
                self.unreadable
                    .insert((unreadable.namespace, unreadable.name));
            }
            Change::Deleted { namespace, name } => {
                self.cluster.write().note_departure(kind, &namespace, &name);
                self.unreadable.remove(&(namespace, name));
            }
        }
        if kind != Kind::Pod {
            self.changes.fetch_add(1, Ordering::Release);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Str, &Str) -> bool) {
        let gone = self.cluster.read().names_except(self.kind, keep);
        for (namespace, name) in gone {
            self.apply(Change::Deleted { namespace, name });
        }
    }

    /// The kind has been read in full, so the model lacks only what could not be decoded.
    pub fn note_undecodable(&self) {
        self.note_unread(!self.unreadable.is_empty());
    }

    /// Tells the model whether it may lack objects of this kind.
    pub fn note_unread(&self, is_unread: bool) {
        let kind = self.kind;
        // These are read live before a denial that rests on them. One that cannot be decoded then withholds that alone.
        if NamespaceState::KINDS.contains(&kind) {
            return;
        }
        let unread = &mut self.cluster.write().unread;
        if is_unread {
            unread.add(kind, std::collections::BTreeSet::new());
        } else {
            unread.remove(kind);
        }
    }
}
