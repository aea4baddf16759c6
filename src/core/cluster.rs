//! The cluster as podfit knows it.
//!
//! Each object is converted once, when it is applied, and updates the indexes in place, so an event costs about as
//! much as its own object. Apart from its `departures`, the model depends only on which objects it holds, never on the order they came in.

mod amounts;
mod cel;
mod claim;
mod departures;
mod devices;
mod id_set;
mod interner;
mod label_index;
mod namespace;
mod node_groups;
mod nodes;
mod placement;
mod pods;
mod reach;
mod record;
mod slices;
mod storage;
mod topology;
mod unread;
mod view;
mod workloads;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;

pub use self::{
    amounts::Amounts,
    claim::{AccessModes, Claim, ClaimPhase, ClaimRequest, Misfit, Offer},
    devices::{DeviceClaim, Devices, IMPLICIT_RESOURCE},
    id_set::{IdSet, Members},
    label_index::{Key, LabelIndex},
    namespace::{NAME_LABEL, NamespaceState},
    node_groups::{GKE_POOL_LABEL, GROUP_LABELS, Mismatch, gke_zone_and_stem},
    nodes::Nodes,
    pods::{NamespacePods, Pods},
    reach::{NodeReach, Zones},
    record::Record,
    slices::{DeviceId, Matching, Selectors, Slices, Unit},
    storage::{Class, Storage, Volume},
    topology::Topology,
    unread::Unread,
    view::View,
};
use self::{departures::Departures, workloads::Workloads};
use super::{
    object::{
        Kind, Object, PriorityClass, RuntimeClass, Str, supply_kinds, supply_objects,
        workload_kinds,
    },
    pool::{Pool, SupplyObjects},
};

/// Each part is behind an `Arc` for the sake of [`Self::overlay`]. A part that is not shared is changed in place.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub(super) nodes: Arc<Nodes>,
    pub(super) pods: Arc<Pods>,
    pub(super) storage: Arc<Storage>,
    pub(super) supply: Arc<SupplyObjects>,
    pub(super) runtime_classes: Arc<BTreeMap<Str, Box<RuntimeClass>>>,
    pub(super) priority_classes: Arc<BTreeMap<Str, Box<PriorityClass>>>,
    pub(super) devices: Arc<Devices>,
    pub(super) slices: Arc<Slices>,
    namespaces: Arc<HashMap<Str, Arc<NamespaceState>>>,
    workloads: Arc<Workloads>,
    departures: Arc<Departures>,
    /// The pools that follow from the nodes and the autoscaler's status together, worked out when first needed.
    inferred_pools: OnceLock<Arc<[Pool]>>,
    pub unread: Unread,
    pub record: Record,
}

impl Cluster {
    /// A cluster to lay changes over, which leave this one as it is. The two share every part that no change touches.
    pub fn overlay(&self) -> Self {
        self.clone()
    }

    /// Adds an object, or replaces the one of its name. Objects that say nothing about placement are dropped.
    pub fn apply(&mut self, object: Object) {
        let (namespace, name) = (object.meta().namespace.clone(), object.meta().name.clone());
        let kind = object.kind();
        if let Some(record) = Record::in_object(&object) {
            self.record.version = record.version.or(self.record.version);
            self.record.is_abridged |= record.is_abridged;
            self.record.time = record.time.or(self.record.time);
        }
        if kind == Kind::Node || kind.is_supply() {
            self.note_return(kind, &namespace, &name);
            self.inferred_pools.take();
        }
        if SupplyObjects::is_about_supply(&object) {
            edit(&mut self.supply).apply(object.clone());
        } else if kind != Kind::Pod {
            self.delete_supply(kind, &namespace, &name);
        }
        match object {
            Object::Node(node) => edit(&mut self.nodes).apply(&node),
            Object::Pod(pod) => edit(&mut self.pods).apply(&pod, edit(&mut self.nodes)),
            Object::Workload(kind, workload) => edit(&mut self.workloads).apply(kind, &workload),
            Object::Namespace(namespace) => {
                self.namespace_mut(name).set_namespace(namespace.metadata);
            }
            Object::ResourceQuota(quota) => self.namespace_mut(namespace).add_quota(quota),
            Object::LimitRange(range) => self.namespace_mut(namespace).add_limit_range(range),
            Object::RuntimeClass(class) => _ = edit(&mut self.runtime_classes).insert(name, class),
            Object::PriorityClass(class) => {
                _ = edit(&mut self.priority_classes).insert(name, class);
            }
            Object::DeviceClass(class) => {
                edit(&mut self.devices).classes.insert(name, class.spec);
            }
            Object::ResourceSlice(slice) => {
                edit(&mut self.slices).apply(&slice, edit(&mut self.nodes));
            }
            Object::ResourceClaim(claim) => edit(&mut self.devices).add_claim(*claim),
            Object::ResourceClaimTemplate(template) => {
                edit(&mut self.devices).add_template(*template);
            }
            Object::CSIDriver(driver) => edit(&mut self.storage).add_driver(*driver),
            Object::PersistentVolume(volume) => edit(&mut self.storage).add_volume(&volume),
            Object::PersistentVolumeClaim(claim) => edit(&mut self.storage).add_claim(&claim),
            Object::StorageClass(class) => edit(&mut self.storage).add_class(*class),
            // Supply was dealt with above, and the model holds none of the others.
            supply_objects!()
            | Object::CustomResource(_)
            | Object::Event(_)
            | Object::Scale(_)
            | Object::HorizontalPodAutoscaler(_) => {}
        }
    }

    /// Applies an object that is still only a manifest.
    pub fn propose(&mut self, object: Object) {
        if let Object::Workload(kind, workload) = &object {
            let meta = &workload.metadata;
            edit(&mut self.workloads).mark_proposed((
                meta.namespace.clone(),
                *kind,
                meta.name.clone(),
            ));
        }
        self.apply(object);
    }

    pub fn delete(&mut self, kind: Kind, namespace: &str, name: &str) {
        if kind == Kind::Node || kind.is_supply() {
            self.inferred_pools.take();
        }
        if kind != Kind::Pod {
            self.delete_supply(kind, namespace, name);
        }
        match kind {
            Kind::Node => edit(&mut self.nodes).delete(name),
            Kind::Pod => edit(&mut self.pods).delete(namespace, name, edit(&mut self.nodes)),
            workload_kinds!() => edit(&mut self.workloads).delete(kind, namespace, name),
            Kind::Namespace => self.delete_in(name, NamespaceState::forget_namespace),
            Kind::ResourceQuota => self.delete_in(namespace, |state| _ = state.quotas.remove(name)),
            Kind::LimitRange => {
                self.delete_in(namespace, |state| _ = state.limit_ranges.remove(name));
            }
            Kind::RuntimeClass => _ = edit(&mut self.runtime_classes).remove(name),
            Kind::PriorityClass => _ = edit(&mut self.priority_classes).remove(name),
            Kind::DeviceClass => _ = edit(&mut self.devices).classes.remove(name),
            Kind::ResourceSlice => edit(&mut self.slices).delete(name, edit(&mut self.nodes)),
            Kind::ResourceClaim => edit(&mut self.devices).delete_claim(namespace, name),
            Kind::ResourceClaimTemplate => {
                edit(&mut self.devices)
                    .templates
                    .remove(&(namespace.into(), name.into()));
            }
            Kind::PersistentVolume => edit(&mut self.storage).delete_volume(name),
            Kind::PersistentVolumeClaim => edit(&mut self.storage).delete_claim(namespace, name),
            Kind::StorageClass => edit(&mut self.storage).delete_class(name),
            Kind::CSIDriver => edit(&mut self.storage).delete_driver(name),
            // Supply was dealt with above, and the model holds none of the others.
            supply_kinds!()
            | Kind::CustomResource
            | Kind::Event
            | Kind::Scale
            | Kind::HorizontalPodAutoscaler => {}
        }
    }

    fn delete_supply(&mut self, kind: Kind, namespace: &str, name: &str) {
        if self.supply.contains(kind, namespace, name) {
            edit(&mut self.supply).delete(kind, namespace, name);
        }
    }

    /// The pools that the cluster's own objects describe.
    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        let inferred = self
            .inferred_pools
            .get_or_init(|| match self.supply.autoscaler() {
                Some(autoscaler) => node_groups::empty_gke_zones(autoscaler, &self.nodes).into(),
                None => Arc::default(),
            });
        self.supply.pools().iter().chain(inferred.iter())
    }

    pub fn supply(&self) -> &SupplyObjects {
        &self.supply
    }

    fn namespace_mut(&mut self, name: Str) -> &mut NamespaceState {
        edit(edit(&mut self.namespaces).entry(name).or_default())
    }

    fn delete_in(&mut self, namespace: &str, delete: impl FnOnce(&mut NamespaceState)) {
        let state = self.namespace_mut(namespace.into());
        delete(state);
        if state.is_empty() {
            edit(&mut self.namespaces).remove(namespace);
        }
    }

    /// The namespace and name of each object of a kind that the model holds.
    pub fn names(&self, kind: Kind) -> Vec<(Str, Str)> {
        match kind {
            Kind::Node => cluster_wide(self.nodes.all().iter().map(|id| self.nodes.name(id))),
            Kind::Pod => self.pods.names().collect(),
            workload_kinds!() => self.workloads.names(kind),
            Kind::Namespace => cluster_wide(self.namespaces().map(|(name, _)| name)),
            Kind::ResourceQuota => self.names_in(|state| &state.quotas),
            Kind::LimitRange => self.names_in(|state| &state.limit_ranges),
            Kind::RuntimeClass => cluster_wide(self.runtime_classes.keys()),
            Kind::PriorityClass => cluster_wide(self.priority_classes.keys()),
            Kind::DeviceClass => cluster_wide(self.devices.classes.keys()),
            Kind::ResourceSlice => cluster_wide(self.slices.names()),
            Kind::ResourceClaim => self.devices.claim_names(),
            Kind::ResourceClaimTemplate => self.devices.templates.keys().cloned().collect(),
            Kind::PersistentVolume => cluster_wide(self.storage.volume_names()),
            Kind::PersistentVolumeClaim => self.storage.claim_names(),
            Kind::StorageClass => cluster_wide(self.storage.classes().keys()),
            Kind::CSIDriver => cluster_wide(self.storage.driver_names()),
            supply_kinds!() => {
                let of_kind = self
                    .supply
                    .iter()
                    .filter(|object| object.kind() == kind)
                    .map(Object::meta);
                of_kind
                    .map(|meta| (meta.namespace.clone(), meta.name.clone()))
                    .collect()
            }
            Kind::CustomResource | Kind::Event | Kind::Scale | Kind::HorizontalPodAutoscaler => {
                Vec::new()
            }
        }
    }

    /// Those of [`Self::names`] that `keep` does not accept. The names of all pods would take megabytes.
    pub fn names_except(&self, kind: Kind, keep: impl Fn(&Str, &Str) -> bool) -> Vec<(Str, Str)> {
        let is_left = |(namespace, name): &(Str, Str)| !keep(namespace, name);
        match kind {
            Kind::Pod => self.pods.names().filter(is_left).collect(),
            _ => self.names(kind).into_iter().filter(is_left).collect(),
        }
    }

    fn names_in<T>(&self, objects: fn(&NamespaceState) -> &BTreeMap<Str, T>) -> Vec<(Str, Str)> {
        let mut names = Vec::new();
        for (namespace, state) in self.namespaces.iter() {
            names.extend(
                objects(state)
                    .keys()
                    .map(|name| (namespace.clone(), name.clone())),
            );
        }
        names
    }

    /// Whether the model is fed with running pods. If it is not, their absence means nothing.
    pub fn sees_pods(&self) -> bool {
        !self.unread.has(Kind::Pod)
    }

    pub fn namespace(&self, name: &str) -> Option<&NamespaceState> {
        self.namespaces.get(name).map(Arc::as_ref)
    }

    /// The namespaces whose Namespace object has been seen.
    pub fn namespaces(&self) -> impl Iterator<Item = (&Str, &NamespaceState)> {
        self.namespaces
            .iter()
            .map(|(name, state)| (name, state.as_ref()))
            .filter(|(_, state)| state.is_known())
    }

    pub fn workloads(&self) -> &Workloads {
        &self.workloads
    }

    /// The names of the current nodes in a set, sorted.
    pub fn node_names(&self, nodes: &IdSet) -> Vec<Str> {
        let current = nodes.intersection(self.nodes.all());
        let mut names: Vec<Str> = current
            .iter()
            .map(|id| self.nodes.name(id).clone())
            .collect();
        names.sort_unstable();
        names
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.id(name).is_some()
    }

    pub fn node_count(&self) -> usize {
        self.nodes.all().len()
    }
}

/// A part of the model for changing. It is copied first only if an overlay shares it.
fn edit<T: Clone>(part: &mut Arc<T>) -> &mut T {
    Arc::make_mut(part)
}

fn cluster_wide<'a>(names: impl Iterator<Item = &'a Str>) -> Vec<(Str, Str)> {
    names.map(|name| (Str::default(), name.clone())).collect()
}

/// Takes `id` out of one entry of an index, and the entry out of the index once it is empty.
fn shrink<K: Ord>(index: &mut BTreeMap<K, Members>, key: &K, id: usize) {
    if let Some(members) = index.get_mut(key) {
        members.remove(id);
        if members.is_empty() {
            index.remove(key);
        }
    }
}
