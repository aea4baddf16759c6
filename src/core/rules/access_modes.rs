//! Claims that several pods share. Upstream: the `volumerestrictions` plugin, and the attach/detach controller.
//!
//! The scheduler lets only one pod use a ReadWriteOncePod claim. It ignores ReadWriteOnce: a second pod is bound to any
//! node, and hangs there in ContainerCreating if the volume is attached to another.

use super::{
    Hold,
    neighbours::Neighbours,
    volumes::{PLENTY, fault},
};
use crate::core::{
    cluster::{AccessModes, IdSet, View, Volume},
    finding::{ClaimLimit, ClaimState, Finding, Fix, Limit, LimitReason, SecondUser},
    object::{HOSTNAME, Kind, NodeTerm, Operator},
    pod::{Binding, EffectivePod, PodClaim},
};

/// Who can use a claim at one time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sharing {
    OnePod,
    /// The pods of the node that it is attached to.
    AttachedNode,
    /// The pods of the node that it is on, which is where the scheduler puts them.
    LocalNode,
    Anyone,
}

fn sharing(claim: &PodClaim, view: View) -> Sharing {
    let storage = &view.cluster.storage;
    if claim.modes == AccessModes::READ_WRITE_ONCE_POD {
        return Sharing::OnePod;
    }
    let of_volume = |volume: &Volume| {
        if is_local(volume) {
            return Sharing::LocalNode;
        }
        // The volume's modes decide, and it may have more than the claim asked for.
        let is_attached = volume
            .driver
            .as_ref()
            .is_some_and(|driver| storage.attaches(driver));
        if is_attached && volume.modes == AccessModes::READ_WRITE_ONCE {
            Sharing::AttachedNode
        } else {
            Sharing::Anyone
        }
    };
    if let Binding::Bound(volume) = claim.binding {
        return if view.knows_storage() {
            of_volume(volume)
        } else {
            Sharing::Anyone
        };
    }
    let Some(unbound) = claim.binding.unbound() else {
        return Sharing::Anyone;
    };
    // It may get any of the volumes that match. One that must be attached is the worst, and it is local only if all are.
    let each = unbound.matching().take(PLENTY).map(of_volume);
    if let Some(sharing) = each.min_by_key(|sharing| {
        (
            *sharing != Sharing::AttachedNode,
            *sharing == Sharing::LocalNode,
        )
    }) {
        return sharing;
    }
    let is_attached = unbound
        .provisioned_by()
        .is_some_and(|class| storage.provisions_attached(&class.provisioner));
    if is_attached && claim.modes == AccessModes::READ_WRITE_ONCE {
        Sharing::AttachedNode
    } else {
        Sharing::Anyone
    }
}

fn is_local(volume: &Volume) -> bool {
    let names_one_host = |term: &NodeTerm| {
        let mut requirements = term.match_expressions.iter();
        requirements
            .any(|own| own.key == HOSTNAME && own.operator == Operator::In && own.values.len() == 1)
    };
    matches!(volume.reach.terms.as_deref(), Some([term]) if names_one_host(term))
}

fn shared<'a>(
    pod: &'a EffectivePod,
    view: View,
) -> impl Iterator<Item = (&'a PodClaim<'a>, Sharing)> {
    let claims = pod.claims.iter().filter(|claim| claim.is_shared());
    claims.map(move |claim| (claim, sharing(claim, view)))
}

/// Narrows the nodes by the other workloads' pods that use the pod's claims now.
pub fn hold(hold: &mut Hold, neighbours: &Neighbours, pod: &EffectivePod, view: View) {
    for (claim, sharing) in shared(pod, view) {
        if !matches!(sharing, Sharing::OnePod | Sharing::AttachedNode) {
            continue;
        }
        let holders = neighbours.nodes_using(&claim.name, pod.subject);
        if holders.is_empty() {
            continue;
        }
        let state = if sharing == Sharing::OnePod {
            ClaimState::HeldByPod
        } else if !hold.open.intersects(&holders) {
            ClaimState::HeldByNode
        } else if !hold.open.is_subset(&holders) {
            ClaimState::MayHang(SecondUser::OtherWorkload)
        } else {
            continue;
        };
        hold.findings.push(fault(claim, state, pod));
    }
}

/// `on_one_node` gives the most pods that can run if they must all share a node, where that is known.
pub fn limit(
    on_one_node: impl FnOnce() -> Option<u64>,
    pod: &EffectivePod,
    view: View,
) -> Option<Limit> {
    let limit = |claim: &PodClaim, pods, how| Limit {
        pods,
        reason: LimitReason::Claim(claim.name.clone(), how),
    };
    if let Some((claim, _)) = shared(pod, view).find(|(_, sharing)| *sharing == Sharing::OnePod) {
        return Some(limit(claim, 1, ClaimLimit::OnePod));
    }
    let (claim, _) = shared(pod, view).find(|(_, sharing)| *sharing != Sharing::Anyone)?;
    Some(limit(claim, on_one_node()?, ClaimLimit::OneNode))
}

/// Warns if the scheduler is free to put a second pod of the workload on another node than the volume's.
pub fn advice(feasible: &IdSet, pod: &EffectivePod, view: View) -> Option<Finding> {
    let (claim, _) = shared(pod, view).find(|(_, sharing)| *sharing == Sharing::AttachedNode)?;
    let stays_together = pod
        .spec
        .required_pod_affinity()
        .iter()
        .any(|term| term.topology_key == HOSTNAME);
    if feasible.len() < 2 || stays_together {
        return None;
    }
    let subject = pod.subject;
    if subject.replicas > 1 {
        return Some(fault(claim, ClaimState::MayHang(SecondUser::Replica), pod));
    }
    // The volume of a new claim may turn out to be local to a node, and no rollout comes before it is bound.
    let is_bound = matches!(claim.binding, Binding::Bound(_));
    if subject.kind != Kind::Deployment || !is_bound {
        return None;
    }
    let strategy = subject.needs_spare_place(subject.replicas)?;
    let finding = fault(claim, ClaimState::MayHang(SecondUser::Rollout), pod);
    Some(Finding {
        fix: Some(Fix::recreate(strategy)),
        ..finding
    })
}
