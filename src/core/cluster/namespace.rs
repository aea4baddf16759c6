//! What one namespace imposes on its pods.

use std::collections::BTreeMap;

use crate::core::{
    object::{Kind, Labels, LimitItem, LimitRange, Meta, Namespace, Object, ResourceQuota, Str},
    policy::Policy,
};

pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Debug, Default)]
pub struct NamespaceState {
    /// `None` until the Namespace object itself has been seen.
    pub labels: Option<Labels>,
    pub policy: Policy,
    pub quotas: BTreeMap<Str, Box<ResourceQuota>>,
    pub limit_ranges: BTreeMap<Str, Box<LimitRange>>,
}

impl NamespaceState {
    /// The kinds that it is made of.
    pub const KINDS: [Kind; 3] = [Kind::Namespace, Kind::ResourceQuota, Kind::LimitRange];

    pub fn is_known(&self) -> bool {
        self.labels.is_some()
    }

    /// The state of a namespace that has no quota or LimitRange.
    pub fn of(namespace: &Namespace) -> Self {
        let mut state = Self::default();
        state.set_namespace(namespace.metadata.clone());
        state
    }

    /// Puts these objects in the place of all that it holds of their kind.
    pub fn replace(&mut self, kind: Kind, objects: Vec<Object>) {
        match kind {
            Kind::ResourceQuota => self.quotas.clear(),
            Kind::LimitRange => self.limit_ranges.clear(),
            _ => self.forget_namespace(),
        }
        for object in objects {
            match object {
                Object::Namespace(namespace) => self.set_namespace(namespace.metadata),
                Object::ResourceQuota(quota) => self.add_quota(quota),
                Object::LimitRange(range) => self.add_limit_range(range),
                _ => {}
            }
        }
    }

    pub fn set_namespace(&mut self, mut meta: Meta) {
        self.policy = Policy::read(&meta.annotations);
        meta.labels.insert(Str::new_static(NAME_LABEL), meta.name);
        self.labels = Some(meta.labels);
    }

    pub fn add_quota(&mut self, quota: Box<ResourceQuota>) {
        self.quotas.insert(quota.metadata.name.clone(), quota);
    }

    pub fn add_limit_range(&mut self, mut range: Box<LimitRange>) {
        range
            .spec
            .limits
            .iter_mut()
            .filter(|item| item.r#type == "Container")
            .for_each(complete);
        self.limit_ranges.insert(range.metadata.name.clone(), range);
    }

    pub(super) fn forget_namespace(&mut self) {
        self.labels = None;
        self.policy = Policy::default();
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.is_known() && self.quotas.is_empty() && self.limit_ranges.is_empty()
    }
}

/// The defaults that the API server stores with a LimitRange, which one read from a manifest still lacks.
fn complete(item: &mut LimitItem) {
    item.default.fill_from(&item.max);
    item.default_request.fill_from(&item.default);
    item.default_request.fill_from(&item.min);
}
