//! Pods and pod templates.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Affinity, Arguments, Conditions, Labels, Meta, NodeTerm, PersistentVolumeClaim,
    PodResourceClaim, PodTerm, Resources, Spread, Str, Toleration,
};

fields! {
    /// A Pod, or a workload's template for one.
    pub struct Pod {
        metadata: Meta,
        spec: PodSpec,
        status: PodStatus,
    }

    pub struct PodStatus {
        phase: Str,
        conditions: Conditions,
        resource_claim_statuses: Vec<PodResourceClaim>,
    }

    pub struct PodSpec {
        /// The long lists are shared between copies, since most copies differ only in their placement.
        containers: Arc<[Container]>,
        init_containers: Arc<[Container]>,
        resources: Option<ResourceRequirements>,
        overhead: Resources,
        node_name: Str,
        node_selector: Labels,
        affinity: Option<Affinity>,
        tolerations: Vec<Toleration>,
        topology_spread_constraints: Vec<Spread>,
        scheduler_name: Str,
        scheduling_gates: Vec<Named>,
        runtime_class_name: Str,
        priority_class_name: Str,
        active_deadline_seconds: Option<i64>,
        host_network: bool,
        os: Named,
        volumes: Arc<[Volume]>,
        resource_claims: Vec<PodResourceClaim>,
    }

    pub struct Container {
        name: Str,
        /// This tells that an update starts a rollout, and finds Cluster Autoscaler.
        image: Str,
        command: Arguments,
        args: Arguments,
        resources: Option<ResourceRequirements>,
        ports: Vec<Port>,
        restart_policy: Str,
    }

    pub struct ResourceRequirements {
        requests: Resources,
        limits: Resources,
        claims: Vec<Named>,
    }

    pub struct Port {
        container_port: u16,
        host_port: u16,
        host_ip as "hostIP": Str,
        protocol: Protocol,
    }

    pub struct Named {
        name: Str,
    }

    pub struct Volume {
        name: Str,
        persistent_volume_claim: Option<NamedClaim>,
        ephemeral: Option<Box<EphemeralVolume>>,
    }

    pub struct EphemeralVolume {
        volume_claim_template: PersistentVolumeClaim,
    }

    pub struct NamedClaim {
        claim_name: Str,
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    #[default]
    #[serde(alias = "")]
    Tcp,
    Udp,
    Sctp,
}

/// One of the two lists in a container's `resources`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Requests,
    Limits,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Limits => "limits",
        }
    }
}

impl ResourceRequirements {
    pub fn side(&self, side: Side) -> &Resources {
        match side {
            Side::Requests => &self.requests,
            Side::Limits => &self.limits,
        }
    }
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }
}

impl Container {
    /// Whether this init container keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodSpec {
    pub fn required_node_terms(&self) -> Option<&[NodeTerm]> {
        let affinity = self.affinity.as_ref()?.node_affinity.as_ref()?;
        Some(&affinity.required.as_ref()?.node_selector_terms)
    }

    pub fn required_pod_affinity(&self) -> &[PodTerm] {
        self.affinity
            .as_ref()
            .and_then(|affinity| affinity.pod_affinity.as_ref())
            .map_or(&[], |part| &part.required)
    }

    pub fn required_pod_anti_affinity(&self) -> &[PodTerm] {
        self.affinity
            .as_ref()
            .and_then(|affinity| affinity.pod_anti_affinity.as_ref())
            .map_or(&[], |part| &part.required)
    }

    /// The PersistentVolumeClaims that its volumes name.
    pub fn claim_names(&self) -> impl Iterator<Item = &Str> {
        self.volumes
            .iter()
            .filter_map(|volume| Some(&volume.persistent_volume_claim.as_ref()?.claim_name))
    }

    pub fn uses_default_scheduler(&self) -> bool {
        matches!(self.scheduler_name.as_str(), "" | "default-scheduler")
    }
}

/// The place of a container in its pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContainerAt {
    pub is_init: bool,
    pub index: usize,
}

impl ContainerAt {
    pub fn all(spec: &PodSpec) -> impl Iterator<Item = (Self, &Container)> {
        let lists = [(false, &spec.containers), (true, &spec.init_containers)];
        lists.into_iter().flat_map(|(is_init, list)| {
            list.iter()
                .enumerate()
                .map(move |(index, container)| (Self { is_init, index }, container))
        })
    }

    pub fn within(self, spec: &PodSpec) -> &Container {
        if self.is_init {
            &spec.init_containers[self.index]
        } else {
            &spec.containers[self.index]
        }
    }

    pub fn within_mut(self, spec: &mut PodSpec) -> &mut Container {
        if self.is_init {
            &mut Arc::make_mut(&mut spec.init_containers)[self.index]
        } else {
            &mut Arc::make_mut(&mut spec.containers)[self.index]
        }
    }
}
