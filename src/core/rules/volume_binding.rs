//! Whether a pod's claims get volumes. Upstream: the `volumebinding` plugin.
//!
//! A class or a volume that is merely absent may come later in the same apply, so such a claim only makes its pod wait.

use std::{mem::discriminant, ptr};

use foldhash::HashMap;

use super::{
    Hold,
    volumes::{PLENTY, fault, reached},
};
use crate::core::{
    cluster::{IdSet, View, Volume},
    finding::{ClaimLimit, ClaimState, Finding, Limit, LimitReason, Unprovisioned},
    object::{HOSTNAME, Str},
    pod::{Binding, ClaimSource, EffectivePod, PodClaim, Subject, Unbound},
    spelling,
};

/// Says why each claim does not bind. The replicas of a StatefulSet that have one fault give one finding.
pub fn pending(pod: &EffectivePod, view: View, findings: &mut Vec<Finding>) {
    let mut reported = Vec::new();
    for claim in &pod.claims {
        let Some(state) = pending_state(claim, view) else {
            continue;
        };
        let sort = (claim.field(pod.subject), discriminant(&state));
        if !reported.contains(&sort) {
            reported.push(sort);
            findings.push(fault(claim, state, pod));
        }
    }
}

fn pending_state(claim: &PodClaim, view: View) -> Option<ClaimState> {
    match &claim.binding {
        Binding::Bound(_) | Binding::Unknown => None,
        Binding::Missing => Some(ClaimState::Missing),
        // A controller makes such a claim anew, and podfit may not know its class.
        Binding::Deleting | Binding::Unexplained if !claim.is_shared() => None,
        Binding::Deleting => Some(ClaimState::Deleting),
        Binding::Unexplained => Some(ClaimState::Unbound),
        Binding::Stuck(volume, obstacle) => Some(ClaimState::Stuck(volume.clone(), *obstacle)),
        Binding::Unbound(unbound) => {
            if unbound.provisioned_by().is_some() || unbound.matching().next().is_some() {
                return None;
            }
            Some(ClaimState::NoVolume {
                why: unprovisioned(unbound, view),
                nearest: unbound.nearest_mismatch(),
            })
        }
    }
}

fn unprovisioned(unbound: &Unbound, view: View) -> Unprovisioned {
    let (storage, name) = (&view.cluster.storage, &unbound.class_name);
    match unbound.class {
        Some(class) if class.can_provision() => Unprovisioned::HasSelector,
        Some(_) => Unprovisioned::NoProvisioner(name.clone()),
        None if unbound.request.class.is_none() => Unprovisioned::NoDefaultClass,
        None if name.is_empty() => Unprovisioned::EmptyClassName,
        None => Unprovisioned::ClassMissing {
            class: name.clone(),
            meant: spelling::nearest(
                name,
                &storage
                    .classes()
                    .keys()
                    .map(Str::as_str)
                    .collect::<Vec<_>>(),
            )
            .map(Str::new),
            default: storage.default_class().cloned(),
        },
    }
}

/// Only the scheduler binds a claim of a `WaitForFirstConsumer` class, and a pod that names its node never meets it.
pub fn refusal(claim: &PodClaim, pod: &EffectivePod, view: View) -> Option<Finding> {
    let unbound = claim.binding.unbound()?;
    if pod.needs_scheduler() || !unbound.waits_for_pod() {
        return None;
    }
    if claim.is_shared() && has_scheduled_user(claim, pod, view) {
        return None;
    }
    let state = ClaimState::NeedsScheduler {
        class: unbound.class_name.clone(),
        hostname: hostname(pod, view),
    };
    Some(Finding {
        field: pod.subject.spec_path().field("nodeName"),
        ..fault(claim, state, pod)
    })
}

/// The hostname label of the node that the pod names.
pub(super) fn hostname(pod: &EffectivePod, view: View) -> Option<Str> {
    let node = view.nodes().id(&pod.spec.node_name)?;
    let (hostname, _) = view.nodes().topology(HOSTNAME)?.domain_of(node)?;
    Some(hostname.clone())
}

/// Whether another workload takes the claim through the scheduler, which then binds it for both.
fn has_scheduled_user(claim: &PodClaim, pod: &EffectivePod, view: View) -> bool {
    let workloads = view.cluster.workloads().in_namespace(view.namespace_name);
    workloads.iter().filter_map(Subject::of).any(|other| {
        (other.kind, &other.meta.name) != (pod.subject.kind, &pod.subject.meta.name)
            && other.spec().node_name.is_empty()
            && other.spec().claim_names().any(|name| *name == claim.name)
    })
}

/// How many of the claims, this one included, can take only volumes that match this one.
fn sharing_volumes(unbound: &Unbound, claims: &[(&PodClaim, &Unbound)]) -> usize {
    claims
        .iter()
        .filter(|(_, other)| other.needs_volumes_of(unbound))
        .count()
}

/// Narrows the nodes to those where the pod's unbound claims get volumes.
pub fn hold(hold: &mut Hold, pod: &EffectivePod, view: View) {
    let (mut scheduled, claims) = (Vec::new(), pod.unbound_claims());
    for &(claim, unbound) in &claims {
        let (needed, free) = (
            sharing_volumes(unbound, &claims),
            unbound.matching().take(PLENTY).count(),
        );
        if unbound.provisioned_by().is_none() && (1..needed).contains(&free) {
            hold.findings
                .push(fault(claim, ClaimState::OutOfReach, pod));
            return;
        }
        if !unbound.waits_for_pod() {
            let is_rival = |(_, other): &&(_, &Unbound)| other.class_name == unbound.class_name;
            let rivals = claims
                .iter()
                .filter(is_rival)
                .map(|(rival, _)| pod.copies(rival));
            let state = bind_at_once(unbound, rivals.sum(), &mut hold.open, claims.len(), view);
            hold.findings
                .extend(state.map(|state| fault(claim, state, pod)));
        } else if free > 0 {
            scheduled.push((claim, unbound));
        }
    }
    // The scheduler serves the smallest claim first. A StatefulSet puts its own claims before the pod's others.
    scheduled.sort_by_key(|(claim, unbound)| {
        (
            unbound.request.size,
            !matches!(claim.source, ClaimSource::Template(..)),
        )
    });
    let mut choices = Vec::new();
    for (claim, unbound) in scheduled {
        let volumes: Vec<_> = reachable(unbound, &hold.open, view).take(PLENTY).collect();
        if volumes.len() < PLENTY {
            let class = unbound.provisioned_by();
            let provisioned =
                class.map(|class| reached(&hold.open, &class.topologies, view.nodes()));
            choices.push((provisioned.unwrap_or_default(), volumes));
            hold.step(
                |open| {
                    *open = open
                        .iter()
                        .filter(|node| serves_each(*node, &choices))
                        .collect();
                },
                |_| fault(claim, ClaimState::OutOfReach, pod),
            );
        }
    }
}

/// The free volumes that match a claim and that some of `nodes` reach, each with those nodes.
fn reachable<'a>(
    unbound: &Unbound<'a>,
    nodes: &IdSet,
    view: View,
) -> impl Iterator<Item = (&'a Volume, IdSet)> {
    let with_nodes = unbound
        .matching()
        .map(move |volume| (volume, reached(nodes, &volume.reach, view.nodes())));
    with_nodes.filter(|(_, nodes)| !nodes.is_empty())
}

/// Whether a node has a different volume for each claim, when each takes the first of its choices that is left.
/// On the nodes where a claim can be provisioned it takes one too, but does without.
fn serves_each(node: usize, choices: &[(IdSet, Vec<(&Volume, IdSet)>)]) -> bool {
    let mut taken: Vec<&Volume> = Vec::new();
    for (provisioned, volumes) in choices {
        let is_left = |volume: &Volume| !taken.iter().any(|other| ptr::eq(*other, volume));
        match volumes
            .iter()
            .find(|(volume, nodes)| nodes.contains(node) && is_left(volume))
        {
            Some((volume, _)) => taken.push(volume),
            None if provisioned.contains(node) => {}
            None => return false,
        }
    }
    true
}

/// A claim that does not wait for its pod takes the smallest of the volumes with the fewest access modes, wherever that
/// is. `rivals` claims, itself included, choose in any order.
/// Narrows `open` to the nodes that are sure to reach it, which matters if the pod has more `claims` than this one.
fn bind_at_once(
    unbound: &Unbound,
    rivals: usize,
    open: &mut IdSet,
    claims: usize,
    view: View,
) -> Option<ClaimState> {
    let mut volumes: Vec<&Volume> = unbound.matching().take(PLENTY).collect();
    volumes.sort_by_key(|volume| volume.rank());
    let worst = volumes
        .get(rivals.saturating_sub(1))
        .map(|volume| volume.rank());
    let likely = volumes
        .iter()
        .filter(|volume| worst.is_none_or(|worst| volume.rank() <= worst));
    let mut reaches: Vec<IdSet> = likely
        .map(|volume| reached(open, &volume.reach, view.nodes()))
        .collect();
    if worst.is_none()
        && let Some(class) = unbound.provisioned_by()
    {
        // Whether a provisioner heeds `allowedTopologies` here is up to it, so they prove nothing.
        let provisioned = reached(open, &class.topologies, view.nodes());
        if provisioned.is_empty() && volumes.is_empty() {
            return Some(ClaimState::ProvisionedOutOfReach(
                unbound.class_name.clone(),
            ));
        }
        reaches.push(provisioned);
    }
    if reaches.iter().any(IdSet::is_empty) {
        let is_hopeless = reaches.len() == volumes.len()
            && volumes.len() < PLENTY
            && reaches.iter().all(IdSet::is_empty);
        return Some(if is_hopeless {
            ClaimState::OutOfReach
        } else {
            ClaimState::MayBindOutOfReach
        });
    }
    let sure = reaches
        .iter()
        .fold(open.clone(), |sure, nodes| sure.intersection(nodes));
    if !sure.is_empty() {
        *open = sure;
    } else if claims > 1 {
        return Some(ClaimState::MayBindOutOfReach);
    }
    None
}

/// What the volumes that are left allow.
pub struct VolumeSupply<'a> {
    pub feasible: &'a IdSet,
    /// The most pods that one node holds.
    pub per_node: u64,
    /// How many pods are running, and so have their ephemeral volumes.
    pub running: &'a dyn Fn() -> u64,
    /// Whether nodes may come, which may bring local volumes of their own.
    pub may_grow: &'a dyn Fn() -> bool,
}

impl VolumeSupply<'_> {
    /// Whether a claim may get a new volume on a node that takes the pod.
    fn provisions(&self, unbound: &Unbound, view: View) -> bool {
        unbound.provisioned_by().is_some_and(|class| {
            !unbound.waits_for_pod()
                || class.topologies.is_anywhere()
                || !reached(self.feasible, &class.topologies, view.nodes()).is_empty()
                || (self.may_grow)()
        })
    }
}

/// Replicas that each need a volume which nothing provisions can be only as many as there are such volumes.
pub fn limit(supply: &VolumeSupply, enough: u64, pod: &EffectivePod, view: View) -> Option<Limit> {
    let mut claims = pod.unbound_claims();
    claims.retain(|(claim, unbound)| !claim.is_shared() && !supply.provisions(unbound, view));
    let limits = claims.iter().filter_map(|(claim, unbound)| {
        let served = match claim.source {
            ClaimSource::Template(index, _) => pod.replicas_served(index).into(),
            ClaimSource::Named(_) | ClaimSource::Ephemeral(_) => (supply.running)(),
        };
        let per_pod = claims
            .iter()
            .filter(|(_, other)| other.matches_only_volumes_of(unbound))
            .count() as u64;
        let is_local = unbound
            .matching()
            .take(PLENTY)
            .any(|volume| volume.reach.terms.is_some());
        if is_local && (supply.may_grow)() {
            return None;
        }
        // No pod gets more than the volumes allow in all, and no node more than those that it reaches allow.
        let (mut by_node, mut node_by_node, mut more) = (HashMap::<usize, u64>::default(), 0, 0);
        for (volumes, (_, nodes)) in (1..).zip(reachable(unbound, supply.feasible, view)) {
            for node in nodes.iter() {
                let reached = by_node.entry(node).or_default();
                *reached += 1;
                node_by_node += u64::from(
                    reached.is_multiple_of(per_pod) && *reached / per_pod <= supply.per_node,
                );
            }
            more = node_by_node.min(volumes / per_pod);
            if served + more >= enough {
                return None;
            }
        }
        // With no volume at all the pod merely waits for one.
        (served + more > 0).then(|| Limit {
            pods: served + more,
            reason: LimitReason::Claim(claim.name.clone(), ClaimLimit::FreeVolumes),
        })
    });
    limits.min_by_key(|limit| limit.pods)
}

/// A class that provisions at once keeps new replicas within its `allowedTopologies`, if its provisioner heeds them.
pub fn topology_limit(
    supply: &VolumeSupply,
    enough: u64,
    pod: &EffectivePod,
    view: View,
) -> Option<Limit> {
    if supply.per_node >= enough {
        return None;
    }
    pod.unbound_claims()
        .into_iter()
        .find_map(|(claim, unbound)| {
            let topologies = &unbound.provisioned_by()?.topologies;
            let is_sure = !unbound.waits_for_pod() && unbound.matching().next().is_none();
            if !is_sure || topologies.is_anywhere() || claim.only_for(pod.subject).is_some() {
                return None;
            }
            let pods =
                supply.per_node * reached(supply.feasible, topologies, view.nodes()).len() as u64;
            ((1..enough).contains(&pods) && !(supply.may_grow)()).then(|| Limit {
                pods,
                reason: LimitReason::Claim(claim.name.clone(), ClaimLimit::Topologies),
            })
        })
}
