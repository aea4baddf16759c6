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

/// A claim, and how many like it the workload has.
type Demand<'a> = (&'a Unbound<'a>, usize);

pub fn hold(hold: &mut Hold, pod: &EffectivePod, view: View) {
    let claims = pod.unbound_claims();
    for &(claim, unbound) in &claims {
        if unbound.provisioned_by().is_some() {
            continue;
        }
        let volumes: Vec<&Volume> = unbound.matching().take(PLENTY).collect();
        if volumes.is_empty() || volumes.len() == PLENTY {
            continue;
        }
        let is_rival = |(other, of_other): &&(&PodClaim, &Unbound)| {
            !ptr::eq(*other, claim) && of_other.class_name == unbound.class_name
        };
        let rivals = claims.iter().filter(is_rival);
        let rivals: Vec<Demand> = rivals
            .map(|(other, unbound)| (*unbound, other.copies(pod.subject)))
            .collect();
        let own = (unbound, claim.copies(pod.subject));
        let state = if unbound.waits_for_pod() {
            may_go_to_provisioner(own, &rivals, &volumes, &hold.open, view)
                .then(|| ClaimState::MayGoToProvisioner(unbound.class_name.clone()))
        } else {
            may_lose_volume(own, &rivals, &volumes).then_some(ClaimState::MayLoseVolume)
        };
        hold.findings
            .extend(state.map(|state| fault(claim, state, pod)));
    }
}

/// The scheduler counts on the provisioner wherever no volume matches. It overlooks that none serves a selector.
fn may_go_to_provisioner(
    (unbound, copies): Demand,
    rivals: &[Demand],
    volumes: &[&Volume],
    open: &IdSet,
    view: View,
) -> bool {
    let Some(class) = unbound.class.filter(|class| class.can_provision()) else {
        return false;
    };
    let reaches: Vec<IdSet> = volumes
        .iter()
        .map(|volume| reached(open, &volume.reach, view.nodes()))
        .collect();
    let sharing = rivals
        .iter()
        .filter(|(rival, _)| matches_any(rival, volumes));
    let wanted = copies + sharing.map(|(_, copies)| copies).sum::<usize>();
    let may_run_out = |node| reaches.iter().filter(|nodes| nodes.contains(node)).count() < wanted;
    // With no volume within reach the claim cannot bind at all, which is another finding.
    !reaches.iter().all(IdSet::is_empty)
        && reached(open, &class.topologies, view.nodes())
            .iter()
            .any(may_run_out)
}

/// Claims that bind at once do so in any order, and one that could do with another volume may take this one's.
fn may_lose_volume((unbound, copies): Demand, rivals: &[Demand], volumes: &[&Volume]) -> bool {
    let all_rivals: usize = rivals.iter().map(|(_, copies)| copies).sum();
    let takes_one = |rival: &Unbound| {
        let (shared, others): (Vec<_>, Vec<_>) = rival
            .matching()
            .take(PLENTY)
            .partition(|volume| is_among(volume, volumes));
        let best = shared.iter().map(|volume| volume.rank()).min();
        best.is_some_and(|best| {
            others.iter().filter(|other| other.rank() < best).count() < all_rivals
        })
    };
    let takers: Vec<&Demand> = rivals
        .iter()
        .filter(|(rival, _)| takes_one(rival))
        .collect();
    let taken: usize = takers.iter().map(|(_, copies)| copies).sum();
    // Where every taker needs these very volumes, the shortage is certain, and is another finding.
    takers
        .iter()
        .any(|(rival, _)| !rival.needs_volumes_of(unbound))
        && volumes.len() < copies + taken
}

fn matches_any(claim: &Unbound, volumes: &[&Volume]) -> bool {
    claim
        .matching()
        .take(PLENTY)
        .any(|volume| is_among(volume, volumes))
}

fn is_among(volume: &Volume, volumes: &[&Volume]) -> bool {
    volumes.iter().any(|other| ptr::eq(*other, volume))
}
