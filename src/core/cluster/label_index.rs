//! Who holds which label. Node labels, node taints and pod labels are all looked up this way.

use foldhash::HashMap;
use slab::Slab;

use super::id_set::{IdSet, Members, narrow};
use crate::core::object::{LabelSelector, Operator, Requirement, Str};

#[derive(Clone, Debug, Default)]
pub struct LabelIndex {
    key_ids: HashMap<Str, u32>,
    keys: Slab<KeyEntry>,
    labels: Slab<LabelEntry>,
}

#[derive(Clone, Debug)]
struct KeyEntry {
    name: Str,
    holders: Members,
    label_ids: HashMap<Str, u32>,
}

#[derive(Clone, Debug)]
struct LabelEntry {
    value: Str,
    holders: Members,
}

/// What a holder keeps in place of a label's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId {
    key: u32,
    label: u32,
}

/// One key of an index, with all its values.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    index: &'a LabelIndex,
    id: u32,
}

impl LabelIndex {
    pub fn insert(&mut self, holder: usize, key: &Str, value: &Str) -> LabelId {
        let key_id = *self.key_ids.entry(key.clone()).or_insert_with(|| {
            narrow(self.keys.insert(KeyEntry {
                name: key.clone(),
                holders: Members::default(),
                label_ids: HashMap::default(),
            }))
        });
        let entry = &mut self.keys[key_id as usize];
        let label_id = *entry.label_ids.entry(value.clone()).or_insert_with(|| {
            narrow(self.labels.insert(LabelEntry {
                value: value.clone(),
                holders: Members::default(),
            }))
        });
        entry.holders.insert(holder);
        self.labels[label_id as usize].holders.insert(holder);
        LabelId {
            key: key_id,
            label: label_id,
        }
    }

    /// Forgets all of a holder's labels, and the text of those that nothing else holds.
    pub fn remove(&mut self, holder: usize, labels: &[LabelId]) {
        for id in labels {
            let (Some(key), Some(label)) = (
                self.keys.get_mut(id.key as usize),
                self.labels.get_mut(id.label as usize),
            ) else {
                continue;
            };
            key.holders.remove(holder);
            label.holders.remove(holder);
            if label.holders.is_empty() {
                key.label_ids
                    .remove(&self.labels.remove(id.label as usize).value);
            }
            if key.label_ids.is_empty() {
                self.key_ids.remove(&self.keys.remove(id.key as usize).name);
            }
        }
    }

    /// The key and value that an id stands for.
    pub fn text(&self, id: LabelId) -> (Str, Str) {
        (
            self.keys[id.key as usize].name.clone(),
            self.labels[id.label as usize].value.clone(),
        )
    }

    pub fn key(&self, name: &str) -> Option<Key<'_>> {
        self.key_ids.get(name).map(|id| Key {
            index: self,
            id: *id,
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.keys.iter().map(|(id, _)| Key {
            index: self,
            id: narrow(id),
        })
    }

    pub fn holders(&self, key: &str, value: &str) -> Option<&Members> {
        self.key(key)?.holders_of(value)
    }

    /// Leaves in `set` the holders of `key=value`.
    pub fn keep_pair(&self, set: &mut IdSet, key: &str, value: &str) {
        match self.holders(key, value) {
            Some(holders) => holders.confine(set),
            None => set.clear(),
        }
    }

    /// Leaves in `set` those whose labels meet `requirement`.
    pub fn retain_matching(&self, set: &mut IdSet, requirement: &Requirement) {
        let Some(key) = self.key(&requirement.key) else {
            if !requirement.accepts(None) {
                set.clear();
            }
            return;
        };
        let listed = requirement
            .values
            .iter()
            .filter_map(|value| key.holders_of(value));
        let mut accepted = IdSet::default();
        match requirement.operator {
            Operator::Exists => return key.holders().confine(set),
            Operator::DoesNotExist => return key.holders().remove_from(set),
            Operator::NotIn => return listed.for_each(|holders| holders.remove_from(set)),
            Operator::In => listed.for_each(|holders| holders.add_to(&mut accepted)),
            _ => key
                .values()
                .filter(|(value, _)| requirement.accepts(Some(value)))
                .for_each(|(_, holders)| holders.add_to(&mut accepted)),
        }
        set.intersect_with(&accepted);
    }

    pub fn keep_selected(&self, set: &mut IdSet, selector: &LabelSelector) {
        selector
            .match_labels
            .iter()
            .for_each(|(key, value)| self.keep_pair(set, key, value));
        selector
            .match_expressions
            .iter()
            .for_each(|requirement| self.retain_matching(set, requirement));
    }
}

impl<'a> Key<'a> {
    fn entry(self) -> &'a KeyEntry {
        &self.index.keys[self.id as usize]
    }

    pub fn name(self) -> &'a Str {
        &self.entry().name
    }

    pub fn holders(self) -> &'a Members {
        &self.entry().holders
    }

    pub fn holders_of(self, value: &str) -> Option<&'a Members> {
        self.entry()
            .label_ids
            .get(value)
            .map(|id| &self.index.labels[*id as usize].holders)
    }

    /// Each value of the key with its holders, in no particular order.
    pub fn values(self) -> impl ExactSizeIterator<Item = (&'a Str, &'a Members)> {
        self.entry()
            .label_ids
            .iter()
            .map(|(value, id)| (value, &self.index.labels[*id as usize].holders))
    }

    /// The value that one holder's labels give this key, and everyone who shares it.
    pub(super) fn find(self, labels: &[LabelId]) -> Option<(&'a Str, &'a Members)> {
        let entry = &self.index.labels[labels.iter().find(|id| id.key == self.id)?.label as usize];
        Some((&entry.value, &entry.holders))
    }
}
