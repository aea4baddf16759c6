//! Claims, volumes and StorageClasses, with the volumes that are still to be had indexed by class and size.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
};

use foldhash::HashMap;

use super::{AccessModes, Claim, ClaimRequest, NodeReach, Offer, interner::Interner};
use crate::core::object::{
    CSIDriver, PersistentVolume, PersistentVolumeClaim, Quantity, StorageClass, Str, VolumeSpec,
    annotation,
};

const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

#[derive(Clone, Debug, Default)]
pub struct Storage {
    claims: ByClaim<Claim>,
    volumes: HashMap<Str, Box<Volume>>,
    classes: BTreeMap<Str, Class>,
    /// Whether each CSI driver attaches its volumes to nodes.
    drivers: BTreeMap<Str, bool>,
    /// The size and name of each volume that any claim may take, by class.
    free: HashMap<Str, BTreeSet<(Quantity, Str)>>,
    /// The unbound volumes that name a claim.
    reserved: ByClaim<BTreeSet<Str>>,
    /// The volumes of one zone or node share their reach.
    reaches: Interner<NodeReach>,
    volumes_without_modes: usize,
}

/// Values by the namespace and the name of a claim. The order of names keeps a StatefulSet's claims together.
type ByClaim<T> = HashMap<Str, BTreeMap<Str, T>>;

#[derive(Clone, Debug)]
pub struct Volume {
    pub reach: Arc<NodeReach>,
    pub modes: AccessModes,
    /// The namespace and name of the claim that it is bound to or reserved for.
    pub claim: Option<(Str, Str)>,
    /// Whether its claim is gone. It then binds to no other, even one of the same name.
    pub is_released: bool,
    /// `None` once it is bound.
    pub offer: Option<Box<Offer>>,
    /// The driver that may attach it to a node, or `None` for a directory or a network share.
    pub driver: Option<Str>,
}

#[derive(Clone, Debug)]
pub struct Class {
    pub provisioner: Str,
    /// Whether its claims bind only once the scheduler has chosen a node for their pod.
    pub waits_for_pod: bool,
    pub topologies: Arc<NodeReach>,
    /// When it was created, if it is marked as a default class.
    default_since: Option<Str>,
}

impl Volume {
    /// A claim that binds at once takes the volume with the fewest access modes, and of those the smallest.
    pub fn rank(&self) -> impl Ord + Copy + use<> {
        (
            self.modes.count(),
            self.offer.as_ref().map(|offer| offer.size),
        )
    }
}

impl Class {
    pub fn can_provision(&self) -> bool {
        self.provisioner != NO_PROVISIONER
    }
}

impl Storage {
    pub(super) fn add_volume(&mut self, object: &PersistentVolume) {
        let (name, spec) = (&object.metadata.name, &object.spec);
        self.delete_volume(name);
        let reach = self.reaches.share(NodeReach::of_volume(object).into());
        let phase = object.status.phase.as_str();
        let is_released = matches!(phase, "Released" | "Failed");
        let is_on_offer = !is_released && phase != "Bound" && !object.metadata.is_deleting();
        let claim = spec.claim_ref.as_ref();
        let volume = Volume {
            reach,
            modes: AccessModes::of(&spec.access_modes),
            claim: claim.map(|claim| (claim.namespace.clone(), claim.name.clone())),
            is_released,
            offer: is_on_offer.then(|| Box::new(Offer::of(object))),
            driver: driver(spec),
        };
        match (&volume.offer, volume.claim.clone()) {
            (None, _) => {}
            (Some(offer), None) => {
                let of_class = self.free.entry(offer.class.clone()).or_default();
                of_class.insert((offer.size, name.clone()));
            }
            (Some(_), Some((namespace, claim))) => {
                let in_namespace = self.reserved.entry(namespace).or_default();
                in_namespace.entry(claim).or_default().insert(name.clone());
            }
        }
        self.volumes_without_modes += usize::from(volume.modes.is_empty());
        self.volumes.insert(name.clone(), Box::new(volume));
    }

    pub(super) fn delete_volume(&mut self, name: &str) {
        let Some((name, volume)) = self.volumes.remove_entry(name) else {
            return;
        };
        self.volumes_without_modes -= usize::from(volume.modes.is_empty());
        if let Some(offer) = &volume.offer
            && let Some(of_class) = self.free.get_mut(&offer.class)
        {
            of_class.remove(&(offer.size, name.clone()));
            if of_class.is_empty() {
                self.free.remove(&offer.class);
            }
        }
        if let Some((namespace, claim)) = &volume.claim
            && let Some(names) = self
                .reserved
                .get_mut(namespace)
                .and_then(|all| all.get_mut(claim))
        {
            names.remove(&name);
            if names.is_empty() {
                remove(&mut self.reserved, namespace, claim);
            }
        }
        self.reaches.release(&volume.reach);
    }

    pub(super) fn add_claim(&mut self, claim: &PersistentVolumeClaim) {
        let meta = &claim.metadata;
        let in_namespace = self.claims.entry(meta.namespace.clone()).or_default();
        in_namespace.insert(meta.name.clone(), Claim::of(claim));
    }

    pub(super) fn delete_claim(&mut self, namespace: &str, name: &str) {
        remove(&mut self.claims, namespace, name);
    }

    pub(super) fn add_class(&mut self, object: StorageClass) {
        let meta = object.metadata;
        let is_marked = |key| {
            meta.annotations
                .get(key)
                .is_some_and(|value| value == "true")
        };
        let is_default =
            is_marked(annotation::DEFAULT_CLASS) || is_marked(annotation::BETA_DEFAULT_CLASS);
        let class = Class {
            provisioner: object.provisioner,
            waits_for_pod: object.volume_binding_mode == "WaitForFirstConsumer",
            topologies: Arc::new(NodeReach::of_topologies(&object.allowed_topologies)),
            default_since: is_default.then_some(meta.creation_timestamp),
        };
        self.classes.insert(meta.name, class);
    }

    pub(super) fn delete_class(&mut self, name: &str) {
        self.classes.remove(name);
    }

    pub(super) fn add_driver(&mut self, driver: CSIDriver) {
        self.drivers.insert(
            driver.metadata.name,
            driver.spec.attach_required != Some(false),
        );
    }

    pub(super) fn delete_driver(&mut self, name: &str) {
        self.drivers.remove(name);
    }

    pub(super) fn claim_names(&self) -> Vec<(Str, Str)> {
        let mut names = Vec::new();
        for (namespace, claims) in &self.claims {
            names.extend(claims.keys().map(|name| (namespace.clone(), name.clone())));
        }
        names
    }

    pub(super) fn volume_names(&self) -> impl Iterator<Item = &Str> {
        self.volumes.keys()
    }

    pub(super) fn driver_names(&self) -> impl Iterator<Item = &Str> {
        self.drivers.keys()
    }

    /// Whether the objects lack fields that real ones always have, as those in a snapshot of podfit 0.1.0 do.
    pub fn is_abridged(&self) -> bool {
        self.volumes_without_modes > 0
            || self
                .classes
                .values()
                .any(|class| class.provisioner.is_empty())
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Claim> {
        self.claims.get(namespace)?.get(name)
    }

    /// The names with this prefix of the claims that exist, and of those that a volume is reserved for.
    pub fn claims_starting_with<'a>(
        &'a self,
        namespace: &str,
        prefix: &'a str,
    ) -> impl Iterator<Item = &'a Str> + use<'a> {
        let existing = starting_with(self.claims.get(namespace), prefix);
        existing.chain(starting_with(self.reserved.get(namespace), prefix))
    }

    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.get(name).map(Box::as_ref)
    }

    pub fn reserved_for(
        &self,
        namespace: &str,
        claim: &str,
    ) -> impl Iterator<Item = &Volume> + use<'_> {
        let names = self.reserved.get(namespace).and_then(|all| all.get(claim));
        names
            .into_iter()
            .flatten()
            .filter_map(|name| self.volume(name))
    }

    /// The volumes of a class that any claim may take, the smallest first.
    pub fn free_volumes(&self, class: &str) -> impl Iterator<Item = (&Volume, &Offer)> + use<'_> {
        self.free
            .get(class)
            .into_iter()
            .flatten()
            .filter_map(|(_, name)| {
                let volume = self.volume(name)?;
                Some((volume, volume.offer.as_deref()?))
            })
    }

    pub fn classes(&self) -> &BTreeMap<Str, Class> {
        &self.classes
    }

    /// Of several default classes the newest counts, and then the first by name. One from a manifest is the newest.
    pub fn default_class(&self) -> Option<&Str> {
        let defaults = self
            .classes
            .iter()
            .filter_map(|(name, class)| Some((class.default_since.as_ref()?, name)));
        let newest = defaults
            .rev()
            .max_by_key(|(since, _)| (since.is_empty(), *since));
        newest.map(|(_, name)| name)
    }

    /// The name of the class that a claim gets, which is empty if it gets none.
    pub fn class_of(&self, request: &ClaimRequest) -> Str {
        let class = request.class.as_ref().or_else(|| self.default_class());
        class.cloned().unwrap_or_default()
    }

    /// Whether a driver attaches a volume to a node before it mounts it. That is the default.
    pub fn attaches(&self, driver: &str) -> bool {
        self.drivers.get(driver) != Some(&false)
    }

    /// Whether a provisioner's volumes are known to need attaching. One that is no CSI driver mostly makes directories.
    pub fn provisions_attached(&self, provisioner: &str) -> bool {
        // The name of a CSI driver cannot have a slash.
        self.attaches(provisioner)
            && (!provisioner.contains('/') || provisioner.starts_with("kubernetes.io/"))
    }
}

/// An in-tree disk has a driver with no name.
fn driver(volume: &VolumeSpec) -> Option<Str> {
    if let Some(csi) = &volume.csi {
        return Some(csi.driver.clone());
    }
    let disks = [
        &volume.aws_elastic_block_store,
        &volume.azure_disk,
        &volume.cinder,
        &volume.gce_persistent_disk,
        &volume.vsphere_volume,
    ];
    disks.iter().any(|disk| disk.is_some()).then(Str::default)
}

fn remove<T>(map: &mut ByClaim<T>, namespace: &str, name: &str) {
    if let Some(in_namespace) = map.get_mut(namespace) {
        in_namespace.remove(name);
        if in_namespace.is_empty() {
            map.remove(namespace);
        }
    }
}

fn starting_with<'a, T>(
    map: Option<&'a BTreeMap<Str, T>>,
    prefix: &'a str,
) -> impl Iterator<Item = &'a Str> {
    let from_prefix = map
        .into_iter()
        .flat_map(move |map| map.range::<str, _>((Bound::Included(prefix), Bound::Unbounded)));
    from_prefix
        .map(|(name, _)| name)
        .take_while(move |name| name.starts_with(prefix))
}
