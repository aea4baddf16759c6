//! The limits that volumes and devices set on a workload's replicas.

use super::{current_state::CurrentState, replicas::Search};
use crate::core::{
    finding::{Limit, LimitReason},
    object::Labels,
    rules::{
        access_modes, devices, resources,
        volume_binding::{self, VolumeSupply},
    },
};

impl CurrentState<'_> {
    pub fn add_claim_limits(&self, search: &mut Search) {
        let Search {
            enough,
            others,
            per_node,
            ref mut limits,
        } = *search;
        let Self {
            feasibility,
            pod,
            view,
            ..
        } = *self;
        if pod.claims.is_empty() && pod.device_claims.is_empty() {
            return;
        }
        let on_one_node = || self.most_on_one_node(per_node, enough, others);
        limits.extend(access_modes::limit(on_one_node, pod, view));
        let supply = VolumeSupply {
            feasible: &feasibility.feasible,
            per_node,
            running: &|| self.running(),
            may_grow: &|| self.growth().brings_nodes(),
        };
        limits.extend(volume_binding::limit(&supply, enough, pod, view));
        limits.extend(volume_binding::topology_limit(&supply, enough, pod, view));
        if let Some(claim) = devices::claim_on_one_node(pod, view) {
            let reason = LimitReason::SharedDevices {
                claim: claim.clone(),
            };
            limits.extend(on_one_node().map(|pods| Limit { pods, reason }));
        }
        if let Some(limit) = devices::limit(&feasibility.feasible, enough, pod, view)
            && !self.growth().brings_nodes()
        {
            limits.push(limit);
        }
    }

    /// The most pods that can ever share a node, if that is fewer than `enough`.
    fn most_on_one_node(&self, per_node: u64, enough: u64, others: &Labels) -> Option<u64> {
        let Self {
            feasibility,
            pod,
            view,
            ..
        } = *self;
        let spreads = self.spreads.iter().filter(|spread| spread.counts(others));
        let most = spreads
            .filter_map(|spread| spread.most_in_one_domain(&feasibility.feasible, enough))
            .fold(per_node, u64::min);
        if most < enough {
            return Some(most);
        }
        let (wanted, mut largest) = (resources::checked(pod, view), 0);
        for node in feasibility.feasible.iter() {
            largest = largest.max(view.nodes().allocatable(node).holds(&wanted));
            if largest >= enough {
                return None;
            }
        }
        // A pool may bring a larger node.
        (largest > 0 && !self.growth().brings_larger_nodes()).then_some(largest)
    }
}
