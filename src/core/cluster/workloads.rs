//! The cluster's workloads. Few are ever looked at again, and as JSON they take a fifth of the memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
};

use foldhash::HashMap;

use crate::core::object::{Kind, Object, Str, Workload};

/// A namespace, a kind and a name.
type Key = (Str, Kind, Str);

#[derive(Clone, Debug, Default)]
pub struct Workloads {
    /// By namespace, kind and name.
    held: BTreeMap<Str, BTreeMap<Kind, HashMap<Str, Held>>>,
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
        let Ok(json) = serde_json::to_string(workload) else {
            return;
        };
        let (meta, tolerations) = (&workload.metadata, &workload.spec.template.spec.tolerations);
        let held = Held {
            json: json.into(),
            tolerated: tolerations.iter().map(|own| own.key.clone()).collect(),
        };
        let kinds = self.held.entry(meta.namespace.clone()).or_default();
        kinds
            .entry(kind)
            .or_default()
            .insert(meta.name.clone(), held);
    }

    pub(super) fn delete(&mut self, kind: Kind, namespace: &str, name: &str) {
        let Some(kinds) = self.held.get_mut(namespace) else {
            return;
        };
        if let Some(named) = kinds.get_mut(&kind) {
            named.remove(name);
        }
        if kinds.values().all(HashMap::is_empty) {
            self.held.remove(namespace);
        }
    }

    fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Held> {
        self.held.get(namespace)?.get(&kind)?.get(name)
    }

    /// The keys that the template of a workload in the cluster tolerates.
    pub fn tolerated_keys(&self, kind: Kind, namespace: &str, name: &str) -> &[Str] {
        match self.find(kind, namespace, name) {
            Some(held) if !self.is_proposed(kind, namespace, name) => &held.tolerated,
            _ => &[],
        }
    }

    pub(super) fn names(&self, kind: Kind) -> Vec<(Str, Str)> {
        let mut names = Vec::new();
        for (namespace, kinds) in &self.held {
            let of_kind = kinds.get(&kind).into_iter().flat_map(HashMap::keys);
            names.extend(of_kind.map(|name| (namespace.clone(), name.clone())));
        }
        names.sort_unstable();
        names
    }

    pub(super) fn mark_proposed(&mut self, key: Key) {
        self.proposed.insert(key);
    }

    pub fn is_proposed(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        !self.proposed.is_empty()
            && self
                .proposed
                .contains(&(namespace.into(), kind, name.into()))
    }

    pub fn contains(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        self.find(kind, namespace, name).is_some()
    }

    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Object> {
        Object::from_json(kind, &self.find(kind, namespace, name)?.json).ok()
    }

    /// The workloads of one namespace, or of all, in order. Each is decoded when its turn comes.
    pub fn of(&self, namespace: Option<&str>) -> impl Iterator<Item = Object> {
        let bound = namespace.map_or(Bound::Unbounded, Bound::Included);
        let kinds = self
            .held
            .range::<str, _>((bound, bound))
            .flat_map(|(_, kinds)| kinds);
        kinds.flat_map(|(kind, named)| {
            let mut named = Vec::from_iter(named);
            named.sort_unstable_by_key(|(name, _)| *name);
            named
                .into_iter()
                .filter_map(|(_, held)| Object::from_json(*kind, &held.json).ok())
        })
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Object> {
        self.of(Some(namespace)).collect()
    }
}
