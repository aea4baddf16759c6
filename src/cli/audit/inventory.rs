//! What an audit keeps of a cluster as it is read: the model, what is to be judged, and what running pods show.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use crate::core::{
    cluster::{Cluster, NamespaceState, Unread, View},
    judge::missing_policy,
    messages::printable,
    object::{Additions, Kind, Meta, Object, Pod, Str},
    settings::Settings,
};

/// Of an object of any kind, since an owner may be a custom resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub namespace: Str,
    pub kind: Str,
    pub name: Str,
}

impl Identity {
    pub fn of(object: &Object) -> Self {
        Self::new(object.kind_name(), object.meta())
    }

    fn new(kind: &str, meta: &Meta) -> Self {
        Self {
            namespace: meta.namespace.clone(),
            kind: kind.into(),
            name: meta.name.clone(),
        }
    }

    /// Of a pod's controller, or of the pod itself if it has none.
    pub fn of_family(pod: &Meta) -> Self {
        Self::of_controller(pod).unwrap_or_else(|| Self::new(Kind::Pod.name(), pod))
    }

    pub fn of_controller(meta: &Meta) -> Option<Self> {
        let owner = meta.controller()?;
        Some(Self {
            namespace: meta.namespace.clone(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} \"{}\"", printable(&self.kind), printable(&self.name))
    }
}

/// Running pods by their owner and the annotations whose additions they lack.
pub type Strays = BTreeMap<(Identity, Vec<&'static str>), BTreeSet<Str>>;

/// Where an object waits to be judged.
enum Held {
    Here(Object),
    /// The model holds workloads in a fifth of the memory.
    InModel(Kind),
}

pub struct Inventory<'a> {
    pub cluster: Cluster,
    /// Pending pods, and workloads that no workload owns.
    to_judge: BTreeMap<Identity, Held>,
    pub strays: Strays,
    /// The workloads whose pods are described in full by the custom resource that owns them.
    pub described_by_owner: BTreeSet<Identity>,
    /// A ReplicaSet's Deployment or Rollout, and a Job's CronJob.
    owners: BTreeMap<Identity, Identity>,
    /// Running pods that were read before their Namespace. Keeping every pod would take far more memory than the model.
    early_pods: Vec<Object>,
    only: Option<Str>,
    settings: &'a Settings,
}

impl<'a> Inventory<'a> {
    pub fn new(only: Option<Str>, settings: &'a Settings) -> Self {
        let (cluster, to_judge, strays, owners, early_pods) = Default::default();
        Self {
            cluster,
            to_judge,
            strays,
            described_by_owner: BTreeSet::new(),
            owners,
            early_pods,
            only,
            settings,
        }
    }

    pub fn take(&mut self, object: Object) {
        let meta = object.meta();
        let is_audited = !meta.is_deleting()
            && self
                .only
                .as_ref()
                .is_none_or(|only| *only == meta.namespace);
        match &object {
            _ if !is_audited => {}
            Object::Pod(pod) if pod.spec.node_name.is_empty() => {
                self.to_judge
                    .insert(Identity::of(&object), Held::Here(object.clone()));
            }
            Object::Pod(_)
                if !self
                    .cluster
                    .namespace(&meta.namespace)
                    .is_some_and(NamespaceState::is_known) =>
            {
                return self.early_pods.push(object);
            }
            Object::Pod(pod) => self.look_at_running(pod),
            Object::Workload(..) if meta.owning_workload().is_some() => {
                return self.owners.extend(
                    Identity::of_controller(meta).map(|owner| (Identity::of(&object), owner)),
                );
            }
            Object::Workload(kind, _) => {
                self.to_judge
                    .insert(Identity::of(&object), Held::InModel(*kind));
            }
            Object::CustomResource(_) => {
                self.to_judge
                    .insert(Identity::of(&object), Held::Here(object.clone()));
            }
            _ => {}
        }
        self.cluster.apply(object);
    }

    /// Call this once everything has been taken.
    pub fn finish(&mut self, unread: Unread) {
        for object in std::mem::take(&mut self.early_pods) {
            if let Object::Pod(pod) = &object {
                self.look_at_running(pod);
            }
            self.cluster.apply(object);
        }
        self.cluster.unread = unread;
        self.find_custom_owners();
        for ((owner, annotations), pods) in std::mem::take(&mut self.strays) {
            let owner = self.owner_of(owner);
            self.strays
                .entry((owner, annotations))
                .or_default()
                .extend(pods);
        }
    }

    /// The Pending pods, and the workloads that no workload owns.
    pub fn to_judge(&self) -> impl Iterator<Item = (&Identity, Object)> {
        self.to_judge.iter().filter_map(|(identity, held)| {
            let object = match held {
                Held::Here(object) => object.clone(),
                Held::InModel(kind) => {
                    self.cluster
                        .workloads()
                        .get(*kind, &identity.namespace, &identity.name)?
                }
            };
            Some((identity, object))
        })
    }

    fn find_custom_owners(&mut self) {
        let described = self.to_judge().filter_map(|(identity, object)| {
            let owner = self.describing_owner(&object)?;
            (owner != *identity).then(|| (identity.clone(), owner))
        });
        for (identity, owner) in described.collect::<Vec<_>>() {
            self.described_by_owner.insert(identity.clone());
            self.owners.insert(identity, owner);
        }
    }

    /// The custom resource that owns a workload, if it describes the workload's pods in full.
    fn describing_owner(&self, object: &Object) -> Option<Identity> {
        let owner = Identity::of_controller(object.meta())?;
        let Held::Here(Object::CustomResource(resource)) = self.to_judge.get(&owner)? else {
            return None;
        };
        // Where the operator adds containers or sizes, its workload shows more of the pod than the resource does.
        let says_no_more =
            object.as_custom().is_some() || resource.adds <= Some(Additions::Details);
        (object.kind().is_workload() && says_no_more && !resource.pod_groups().is_empty())
            .then_some(owner)
    }

    /// The pod itself, if nothing owns it.
    pub fn outermost_owner(&self, pod: &Meta) -> Identity {
        self.owner_of(Identity::of_family(pod))
    }

    fn owner_of(&self, name: Identity) -> Identity {
        self.owners.get(&name).cloned().unwrap_or(name)
    }

    fn look_at_running(&mut self, pod: &Pod) {
        let missing = missing_policy(
            pod,
            View::new(&self.cluster, self.settings, &pod.metadata.namespace),
        );
        if !missing.is_empty() {
            let owner = self.outermost_owner(&pod.metadata);
            self.strays
                .entry((owner, missing))
                .or_default()
                .insert(pod.metadata.name.clone());
        }
    }
}
