//! The cluster's workloads. Few are ever looked at again, and as JSON they take a fifth of the memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::core::object::{Kind, Object, Str, Workload};

/// A namespace, a kind and a name.
type Key = (Str, Kind, Str);

#[derive(Clone, Debug, Default)]
pub struct Workloads {
    held: BTreeMap<Key, Held>,
    /// Those that come from a manifest, so that no running pod was made from them.
    proposed: BTreeSet<Key>,
}

#[derive(Clone, Debug)]
struct Held {
    json: Arc<str>,
    /// The keys that its template tolerates. A denial asks this of a whole namespace, which would be slow to decode.
    tolerated: Box<[Str]>,
}

impl Workloads {
    pub(super) fn apply(&mut self, kind: Kind, workload: &Workload) {
        let meta = &workload.metadata;
        let key = (meta.namespace.clone(), kind, meta.name.clone());
        let tolerations = workload.spec.template.spec.tolerations.iter();
        let tolerated = tolerations.map(|own| own.key.clone()).collect();
        if let Ok(json) = serde_json::to_string(workload) {
            self.held.insert(
                key,
                Held {
                    json: json.into(),
                    tolerated,
                },
            );
        }
    }

    pub(super) fn delete(&mut self, kind: Kind, namespace: &str, name: &str) {
        self.held.remove(&(namespace.into(), kind, name.into()));
    }

    /// The keys that the template of a workload in the cluster tolerates.
    pub fn tolerated_keys(&self, kind: Kind, namespace: &str, name: &str) -> &[Str] {
        let key = (namespace.into(), kind, name.into());
        match self.held.get(&key) {
            Some(held) if !self.proposed.contains(&key) => &held.tolerated,
            _ => &[],
        }
    }

    pub(super) fn names(&self, kind: Kind) -> Vec<(Str, Str)> {
        let of_kind = self.held.keys().filter(|(_, own, _)| *own == kind);
        of_kind
            .map(|(namespace, _, name)| (namespace.clone(), name.clone()))
            .collect()
    }

    pub(super) fn mark_proposed(&mut self, key: Key) {
        self.proposed.insert(key);
    }

    pub fn is_proposed(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        self.proposed
            .contains(&(namespace.into(), kind, name.into()))
    }

    pub fn contains(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        self.held
            .contains_key(&(namespace.into(), kind, name.into()))
    }

    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Object> {
        let held = self.held.get(&(namespace.into(), kind, name.into()))?;
        Object::from_json(kind, &held.json).ok()
    }

    /// The workloads of one namespace, or of all. Each is decoded when its turn comes.
    pub fn of(&self, namespace: Option<&str>) -> impl Iterator<Item = Object> {
        let first = (
            namespace.unwrap_or_default().into(),
            Kind::ALL[0],
            Str::default(),
        );
        self.held
            .range(first..)
            .take_while(move |((own, ..), _)| namespace.is_none_or(|only| own == only))
            .filter_map(|((_, kind, _), held)| Object::from_json(*kind, &held.json).ok())
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Object> {
        self.of(Some(namespace)).collect()
    }
}
