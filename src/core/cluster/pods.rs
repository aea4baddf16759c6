//! The pods that are bound and not finished: node, labels, requests, host ports and required anti-affinity.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use slab::Slab;

use super::{
    Amounts, IdSet, LabelIndex, Members, Nodes, interner::Interner, label_index::LabelId,
    placement::Placement,
};
use crate::core::object::{
    AffinityTerm, HostPort, Kind, LabelSelector, Labels, Pod, Str, Toleration, annotation,
};

/// The claims that a pod mounts are indexed like labels, under a key that no label can have.
const CLAIM_KEY: &str = "(claim)";

/// Anti-affinity terms by the one namespace they aim at, then by one label value they need, then with their holders.
/// `None` stands for terms that have no such namespace or value. A new pod thus meets only terms that might match it.
type Repellers = HashMap<Option<Str>, HashMap<Option<Str>, BTreeMap<AffinityTerm, Members>>>;

#[derive(Clone, Debug, Default)]
pub struct Pods {
    namespaces: HashMap<Str, NamespacePods>,
    /// The replicas of a workload share one profile, and mostly one list of labels.
    profiles: Interner<Profile>,
    label_lists: Interner<[LabelId]>,
    repellers: Repellers,
    /// The owner of each Pending pod, by namespace and name. Only a cluster that is read once gives the model such pods.
    pending: BTreeMap<(Str, Str), (Kind, Str)>,
    /// The pods that hold each host port, by namespace.
    ports: BTreeMap<(HostPort, Str), Members>,
}

/// The pods of one namespace, numbered within it.
#[derive(Clone, Debug, Default)]
pub struct NamespacePods {
    ids: HashMap<Str, usize>,
    pods: Slab<Resident>,
    all: IdSet,
    deleting: IdSet,
    labels: LabelIndex,
}

#[derive(Clone, Debug)]
struct Resident {
    node: usize,
    labels: Arc<[LabelId]>,
    profile: Arc<Profile>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Profile {
    taken: Amounts,
    ports: Vec<HostPort>,
    repels: Vec<AffinityTerm>,
    tolerated: Option<Tolerated>,
    is_daemon: bool,
    placement: Option<Placement>,
}

impl Pods {
    pub(super) fn apply(&mut self, pod: &Pod, nodes: &mut Nodes) {
        let meta = &pod.metadata;
        self.delete(&meta.namespace, &meta.name, nodes);
        if pod.spec.node_name.is_empty()
            && let Some(owner) = owner_of(pod)
        {
            self.pending
                .insert((meta.namespace.clone(), meta.name.clone()), owner);
        }
        if pod.spec.node_name.is_empty() || pod.is_finished() {
            return;
        }
        let repels = pod.spec.required_pod_anti_affinity().iter();
        let profile = Profile {
            taken: Amounts::taken_by(&pod.spec.requests()),
            ports: pod.spec.host_ports(),
            tolerated: Tolerated::by(pod),
            placement: Placement::of(pod),
            is_daemon: meta.owning_workload() == Some(Kind::DaemonSet),
            repels: repels
                .filter_map(|term| AffinityTerm::new(term, &meta.namespace, &meta.labels))
                .collect(),
        };
        let profile = self.profiles.share(profile.into());
        self.insert(pod, profile, nodes);
    }

    fn insert(&mut self, pod: &Pod, profile: Arc<Profile>, nodes: &mut Nodes) {
        let meta = &pod.metadata;
        let residents = self.namespaces.entry(meta.namespace.clone()).or_default();
        let id = residents.pods.vacant_key();
        for port in &profile.ports {
            self.ports
                .entry((port.clone(), meta.namespace.clone()))
                .or_default()
                .insert(id);
        }
        for term in &profile.repels {
            let (namespace, value) = anchor(term);
            self.repellers
                .entry(namespace)
                .or_default()
                .entry(value)
                .or_default()
                .entry(term.clone())
                .or_default()
                .insert(id);
        }
        let claim_key = Str::new_static(CLAIM_KEY);
        let claims = pod.spec.claim_names().map(|claim| (&claim_key, claim));
        let labels = meta
            .labels
            .iter()
            .chain(claims)
            .map(|(key, value)| residents.labels.insert(id, key, value))
            .collect();
        let node = nodes.bind(&pod.spec.node_name, &profile.taken);
        if profile.is_daemon {
            nodes.adjust_daemon_share(node, &profile.taken, 1);
        }
        residents.pods.insert(Resident {
            node,
            labels: self.label_lists.share(labels),
            profile,
        });
        residents.ids.insert(meta.name.clone(), id);
        residents.all.insert(id);
        if meta.is_deleting() {
            residents.deleting.insert(id);
        }
    }

    pub(super) fn delete(&mut self, namespace: &str, name: &str, nodes: &mut Nodes) {
        if !self.pending.is_empty() {
            self.pending.remove(&(namespace.into(), name.into()));
        }
        let Some(residents) = self.namespaces.get_mut(namespace) else {
            return;
        };
        let Some(id) = residents.ids.remove(name) else {
            return;
        };
        let Resident {
            node,
            labels,
            profile,
        } = residents.pods.remove(id);
        residents.all.remove(id);
        residents.deleting.remove(id);
        residents.labels.remove(id, &labels);
        if residents.pods.is_empty() {
            self.namespaces.remove(namespace);
        }
        if profile.is_daemon {
            nodes.adjust_daemon_share(node, &profile.taken, -1);
        }
        nodes.unbind(node, &profile.taken);
        for port in &profile.ports {
            super::shrink(&mut self.ports, &(port.clone(), Str::new(namespace)), id);
        }
        profile
            .repels
            .iter()
            .for_each(|term| self.forget_repeller(term, id));
        self.profiles.release(&profile);
        self.label_lists.release(&labels);
    }

    fn forget_repeller(&mut self, term: &AffinityTerm, holder: usize) {
        let (namespace, value) = anchor(term);
        let Some(by_value) = self.repellers.get_mut(&namespace) else {
            return;
        };
        let Some(terms) = by_value.get_mut(&value) else {
            return;
        };
        super::shrink(terms, term, holder);
        if terms.is_empty() {
            by_value.remove(&value);
        }
        if by_value.is_empty() {
            self.repellers.remove(&namespace);
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (Str, Str)> {
        self.namespaces().flat_map(|(namespace, residents)| {
            residents
                .ids
                .keys()
                .map(|name| (namespace.clone(), name.clone()))
        })
    }

    pub fn namespace(&self, name: &str) -> Option<&NamespacePods> {
        self.namespaces.get(name)
    }

    pub fn owners_of_pending(&self, namespace: &Str) -> impl Iterator<Item = &(Kind, Str)> {
        let from_first = self.pending.range((namespace.clone(), Str::default())..);
        from_first
            .take_while(move |((own, _), _)| own == namespace)
            .map(|(_, owner)| owner)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = (&Str, &NamespacePods)> {
        self.namespaces.iter()
    }

    /// The anti-affinity terms of running pods that might match a pod, each with its holders in the term's namespace.
    pub fn repellers(&self, namespace: &Str, labels: &Labels) -> Vec<(&AffinityTerm, &Members)> {
        let mut found = Vec::new();
        for by_value in [Some(namespace.clone()), None]
            .iter()
            .filter_map(|aim| self.repellers.get(aim))
        {
            let values = labels
                .iter()
                .map(|(_, value)| Some(value.clone()))
                .chain([None]);
            found.extend(values.filter_map(|value| by_value.get(&value)).flatten());
        }
        found
    }

    /// The namespaces and pods that hold a port which clashes with `wanted`.
    pub fn holding<'a>(
        &'a self,
        wanted: &'a HostPort,
    ) -> impl Iterator<Item = (&'a Str, &'a Members)> {
        let first = (
            HostPort {
                address: Str::default(),
                ..wanted.clone()
            },
            Str::default(),
        );
        let same_number = self
            .ports
            .range(first..)
            .take_while(|((port, _), _)| port.number == wanted.number);
        same_number
            .filter(|((port, _), _)| port.clashes_with(wanted))
            .map(|((_, namespace), pods)| (namespace, pods))
    }
}

/// The tolerations of an owner's pod, without those that the API server or podfit gave it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tolerated {
    pub owner: (Kind, Str),
    pub tolerations: Vec<Toleration>,
}

impl Tolerated {
    /// `None` for a pod that has no such toleration, or that no workload owns.
    fn by(pod: &Pod) -> Option<Self> {
        let injected = pod.metadata.annotations.get(annotation::INJECTED);
        let is_injected = |toleration: &Toleration| {
            injected.is_some_and(|record| record.contains(&toleration.to_string()))
        };
        let telling = pod
            .spec
            .tolerations
            .iter()
            .filter(|toleration| !toleration.is_stock() && !is_injected(toleration));
        let tolerations: Vec<Toleration> = telling.cloned().collect();
        tolerations.first()?;
        Some(Self {
            owner: owner_of(pod)?,
            tolerations,
        })
    }
}

fn owner_of(pod: &Pod) -> Option<(Kind, Str)> {
    Some((
        pod.metadata.owning_workload()?,
        pod.metadata.controller()?.name.clone(),
    ))
}

fn anchor(term: &AffinityTerm) -> (Option<Str>, Option<Str>) {
    (term.only_namespace().cloned(), term.needed_value().cloned())
}

impl NamespacePods {
    pub fn select(&self, selector: &LabelSelector) -> IdSet {
        let mut selected = self.all.clone();
        self.labels.keep_selected(&mut selected, selector);
        selected
    }

    /// What its pods tolerate, once for each run of like replicas.
    pub fn tolerated(&self) -> impl Iterator<Item = &Tolerated> {
        let mut profiles: Vec<&Arc<Profile>> =
            self.pods.iter().map(|(_, pod)| &pod.profile).collect();
        profiles.dedup_by(|one, other| Arc::ptr_eq(one, other));
        profiles
            .into_iter()
            .filter_map(|profile| profile.tolerated.as_ref())
    }

    /// Each placement with the number of pods that have it, leaving out those that are being deleted.
    pub fn placements(&self) -> HashMap<&Placement, usize> {
        let mut counts = HashMap::default();
        let staying = self
            .pods
            .iter()
            .filter(|(id, _)| !self.deleting.contains(*id));
        for placement in staying.filter_map(|(_, pod)| pod.profile.placement.as_ref()) {
            *counts.entry(placement).or_default() += 1;
        }
        counts
    }

    /// The pods that mount a claim, except the one with this name.
    pub fn using(&self, claim: &str, except: Option<&Str>) -> IdSet {
        let mut users = self
            .labels
            .holders(CLAIM_KEY, claim)
            .map(Members::to_set)
            .unwrap_or_default();
        if let Some(id) = except.and_then(|name| self.ids.get(name)) {
            users.remove(*id);
        }
        users
    }

    pub fn deleting(&self) -> &IdSet {
        &self.deleting
    }

    /// The name and the node of each of these pods, in no particular order.
    pub fn named(&self, ids: &IdSet) -> impl Iterator<Item = (&Str, usize)> {
        let chosen = self.ids.iter().filter(|(_, id)| ids.contains(**id));
        chosen.map(|(name, id)| (name, self.node_of(*id)))
    }

    pub fn node_of(&self, id: usize) -> usize {
        self.pods[id].node
    }

    pub fn taken_by(&self, id: usize) -> &Amounts {
        &self.pods[id].profile.taken
    }
}
