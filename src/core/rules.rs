//! Kubernetes' rules, one to a file, each citing its counterpart upstream.
//!
//! A rule answers any of four questions, and this file lists the rules for each: what the pod needs of a node that is
//! empty and healthy ([`constraints`]), why it can never run on any node ([`refusals`]), what holds it up now
//! ([`hold_on_nodes`] and [`waits`]), and how many of it can ever run together ([`replica_limits`]).

pub(super) mod access_modes;
mod claim_admission;
pub(super) mod classes;
mod constraint;
mod device_plan;
mod device_quota;
pub(super) mod devices;
pub(super) mod host_ports;
pub(super) mod limit_range;
pub(super) mod namespace_policy;
pub(super) mod neighbours;
pub(super) mod node_affinity;
pub(super) mod node_name;
pub(super) mod node_os;
pub(super) mod node_selector;
pub(super) mod object_count;
pub(super) mod pod_affinity;
pub(super) mod pod_anti_affinity;
pub(super) mod pod_level_resources;
pub(super) mod quota;
pub(super) mod resources;
pub(super) mod spread;
pub(super) mod taints;
pub(super) mod volume_binding;
mod volume_choice;
pub(super) mod volumes;

pub(super) use self::constraint::{nodes_meeting, supply};
use self::{neighbours::Neighbours, quota::Charged, spread::SpreadDomains};
use super::{
    cluster::{IdSet, View},
    finding::{Constraint, Finding, Limit},
    object::{Requirement, Str, resource},
    pod::EffectivePod,
};

/// The pod's constraints, in the order in which a denial goes through them.
pub(super) fn constraints(pod: &EffectivePod, tainted: IdSet, view: View) -> Vec<Constraint> {
    let mut constraints = Vec::with_capacity(8);
    constraints.extend(node_name::constraint(&pod.spec));
    constraints.extend(node_selector::constraints(&pod.spec));
    constraints.extend(
        pod.spec
            .required_node_terms()
            .into_iter()
            .flat_map(node_affinity::constraints),
    );
    constraints.extend(node_os::constraints(pod.subject));
    constraints.extend(
        topology_keys(pod)
            .into_iter()
            .map(|key| Constraint::TopologyKey(Requirement::exists(key))),
    );
    constraints.extend(volumes::constraints(pod));
    devices::constraints(pod, view, &mut constraints);

    // Asking for a device is a choice of nodes too, and it is their taints that matter then.
    let first_request = constraints.len();
    resources::constraints(pod, view, &mut constraints);
    let requests = &mut constraints[first_request..];
    let is_device = |request: &Constraint| {
        request
            .resource()
            .is_some_and(|name| resource::is_extended(name))
    };
    requests.sort_by_key(|request| !is_device(request));
    let devices = requests.partition_point(is_device);
    constraints.insert(first_request + devices, Constraint::Taints(tainted));
    constraints
}

/// The labels that required pod affinity and hard spread constraints need a node to have.
fn topology_keys<'a>(pod: &'a EffectivePod) -> Vec<&'a Str> {
    if !pod.needs_scheduler() {
        return Vec::new();
    }
    let affinity = pod
        .spec
        .required_pod_affinity()
        .iter()
        .map(|term| &term.topology_key);
    let spread = pod
        .spec
        .topology_spread_constraints
        .iter()
        .filter(|spread| spread.is_hard());
    let mut keys: Vec<&Str> = affinity
        .chain(spread.map(|spread| &spread.topology_key))
        .collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// The faults that no other node would cure.
pub(super) fn refusals(
    pod: &EffectivePod,
    feasible: &IdSet,
    charges: &[Charged],
    view: View,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    namespace_policy::refusals(pod, view, &mut findings);
    classes::refusals(pod, &mut findings);
    limit_range::refusals(pod, view, &mut findings);
    pod_level_resources::refusals(pod, &mut findings);
    claim_admission::refusals(pod, view, &mut findings);
    findings.extend(devices::refusal(pod, view));
    quota::refusals(charges, pod, &mut findings);
    findings.extend(pod_affinity::impossible(feasible, pod, view));
    findings
}

/// Narrows the feasible nodes to those that can take the pod now. `passing` are those with a passing taint.
pub(super) fn hold_on_nodes(
    hold: &mut Hold,
    passing: &IdSet,
    neighbours: &Neighbours,
    spreads: &[SpreadDomains],
    pod: &EffectivePod,
    view: View,
) {
    // The rules about other pods come first, so that they are blamed only when they alone leave no node.
    if view.cluster.sees_pods() && pod.heeds_other_pods() {
        pod_affinity::hold(hold, neighbours, pod, view);
        pod_anti_affinity::hold(hold, neighbours, pod, view);
        for spread in spreads {
            spread.hold(hold, pod);
        }
    }
    host_ports::hold(hold, neighbours, pod, view);
    taints::hold(hold, passing, pod, view);
    volume_choice::hold(hold, pod, view);
    volume_binding::hold(hold, pod, view);
    access_modes::hold(hold, neighbours, pod, view);
    devices::hold(hold, neighbours, pod, view);
    resources::hold(hold, neighbours, pod, view);
}

/// What holds the pod up now, whichever node it gets.
pub(super) fn waits(pod: &EffectivePod, view: View, findings: &mut Vec<Finding>) {
    volume_binding::pending(pod, view, findings);
    devices::pending(pod, view, findings);
}

/// The limits below `wanted` on the number of pods that no other nodes would lift.
pub(super) fn replica_limits(
    wanted: u64,
    charges: &[Charged],
    pod: &EffectivePod,
    view: View,
) -> impl Iterator<Item = Limit> {
    let quotas = charges
        .iter()
        .filter_map(move |charged| charged.limit(wanted));
    quotas.chain(claim_admission::limit(pod, view))
}

/// The nodes that can take the pod now, as each rule about the present narrows them.
pub(super) struct Hold {
    pub open: IdSet,
    pub findings: Vec<Finding>,
}

impl Hold {
    /// Keeps the nodes that `narrow` leaves. If it leaves none, that is a finding, and the next rule starts from the
    /// same nodes, so that every cause is found.
    pub fn step(&mut self, narrow: impl FnOnce(&mut IdSet), blame: impl FnOnce(&IdSet) -> Finding) {
        let mut left = self.open.clone();
        narrow(&mut left);
        if left.is_empty() {
            self.findings.push(blame(&self.open));
        } else {
            self.open = left;
        }
    }
}
