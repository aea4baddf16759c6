//! A claim has a free volume that matches, but Kubernetes may choose in a way that leaves it none.
//! Upstream: `findBestMatchForClaim` of the volume controller, and `checkVolumeProvisions` of the `volumebinding` plugin.

use std::ptr;

use super::{
    Hold,
    volumes::{PLENTY, fault, reached},
};
use crate::core::{
    cluster::{IdSet, View, Volume},
    finding::ClaimState,
    pod::{EffectivePod, PodClaim, Unbound},
};

/// One of the pod's claims, with the free volumes that match it.
struct Demand<'a> {
    claim: &'a PodClaim<'a>,
    unbound: &'a Unbound<'a>,
    /// How many such claims the workload has.
    copies: usize,
    /// The best come first.
    volumes: Vec<&'a Volume>,
    /// It takes one of so many of the first volumes.
    candidates: usize,
}

pub fn hold(hold: &mut Hold, pod: &EffectivePod, view: View) {
    let claims = pod.unbound_claims();
    if claims
        .iter()
        .all(|(_, unbound)| unbound.provisioned_by().is_some())
    {
        return;
    }
    let mut demands: Vec<Demand> = claims
        .into_iter()
        .map(|(claim, unbound)| Demand::new(claim, unbound, pod))
        .collect();
    while let Some((crowded, wanted)) = first_crowded(&demands) {
        demands[crowded].widen_to(wanted);
    }
    for demand in demands.iter().filter(|demand| demand.has_few_volumes()) {
        let state = if demand.unbound.waits_for_pod() {
            may_go_to_provisioner(demand, &demands, &hold.open, view)
                .then(|| ClaimState::MayGoToProvisioner(demand.unbound.class_name.clone()))
        } else {
            may_lose_volume(demand, &demands).then_some(ClaimState::MayLoseVolume)
        };
        hold.findings
            .extend(state.map(|state| fault(demand.claim, state, pod)));
    }
}

impl<'a> Demand<'a> {
    fn new(claim: &'a PodClaim, unbound: &'a Unbound, pod: &EffectivePod) -> Self {
        let mut volumes: Vec<&Volume> = unbound.matching().take(PLENTY).collect();
        volumes.sort_by_key(|volume| volume.rank());
        let mut demand = Self {
            claim,
            unbound,
            copies: pod.copies(claim),
            volumes,
            candidates: 0,
        };
        // The scheduler chooses among the volumes of one node, and that may be any.
        demand.widen_to(if unbound.waits_for_pod() { PLENTY } else { 1 });
        demand
    }

    /// Makes at least so many volumes candidates, and with them all that are as good.
    fn widen_to(&mut self, count: usize) {
        let worst = self
            .volumes
            .iter()
            .take(count)
            .map(|volume| volume.rank())
            .max();
        self.candidates = self
            .volumes
            .partition_point(|volume| Some(volume.rank()) <= worst);
    }

    fn may_take_from(&self, volumes: &[&Volume]) -> bool {
        let is_among = |own: &&Volume| volumes.iter().any(|volume| ptr::eq(*own, *volume));
        self.volumes[..self.candidates].iter().any(is_among)
    }

    fn has_few_volumes(&self) -> bool {
        self.unbound.provisioned_by().is_none() && (1..PLENTY).contains(&self.volumes.len())
    }
}

/// How many claims may take one of these volumes.
fn takers(volumes: &[&Volume], demands: &[Demand]) -> usize {
    let taking = demands
        .iter()
        .filter(|demand| demand.may_take_from(volumes));
    taking.map(|demand| demand.copies).sum()
}

/// A demand whose candidates more claims want than there are, so that it may turn to worse ones, and how many want them.
fn first_crowded(demands: &[Demand]) -> Option<(usize, usize)> {
    demands.iter().enumerate().find_map(|(index, demand)| {
        let (candidates, worse) = demand.volumes.split_at(demand.candidates);
        if worse.is_empty() {
            return None;
        }
        let wanted = takers(candidates, demands);
        (wanted > candidates.len()).then_some((index, wanted))
    })
}

/// The scheduler counts on the provisioner wherever no volume matches. It overlooks that none serves a selector.
fn may_go_to_provisioner(demand: &Demand, all: &[Demand], open: &IdSet, view: View) -> bool {
    let Some(class) = demand.unbound.class.filter(|class| class.can_provision()) else {
        return false;
    };
    let reach = |volume: &&Volume| reached(open, &volume.reach, view.nodes());
    let reaches: Vec<IdSet> = demand.volumes.iter().map(reach).collect();
    let wanted = takers(&demand.volumes, all);
    let may_run_out = |node| reaches.iter().filter(|nodes| nodes.contains(node)).count() < wanted;
    // With no volume within reach the claim cannot bind at all, which is another finding.
    !reaches.iter().all(IdSet::is_empty)
        && reached(open, &class.topologies, view.nodes())
            .iter()
            .any(may_run_out)
}

/// Claims that bind at once do so in any order, and one that could do with another volume may take this one's.
fn may_lose_volume(demand: &Demand, all: &[Demand]) -> bool {
    // Where every taker needs these very volumes, the shortage is certain, and is another finding.
    let has_a_choice = |other: &Demand| {
        other.may_take_from(&demand.volumes) && !other.unbound.needs_volumes_of(demand.unbound)
    };
    all.iter().any(has_a_choice) && demand.volumes.len() < takers(&demand.volumes, all)
}
