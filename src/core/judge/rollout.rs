//! Rolling updates that stall: no old pod may stop until an extra one is ready, and the extra one has no place.
//! Upstream: `pkg/controller/deployment/rolling.go` and `pkg/controller/daemon/update.go`.

use std::sync::Arc;

use super::{complexity::affordable, current_state::CurrentState};
use crate::core::{
    feasibility::Feasibility,
    finding::{Cause, ClaimLimit, Finding, Fix, Limit, LimitReason, Verdict},
    object::{Kind, PodSpec, Str},
    path::Path,
    pod::{Admission, EffectivePod, PodDeviceClaim, Stored, Subject},
    rules::{host_ports, pod_anti_affinity},
};

pub(super) fn deadlock(state: &CurrentState, replaced: Option<&dyn Stored>) -> Option<Finding> {
    let subject = state.pod.subject;
    let field = subject.needs_spare_place(subject.replicas)?;
    let in_future = future_limit(state);
    let is_paused = subject.workload.is_some_and(|workload| workload.paused);
    let now = match replaced {
        Some(old) if !is_paused => present_limit(old, in_future.as_ref(), state),
        _ => None,
    };
    let is_now = now.is_some();
    // A workload often has every device that there is, and is warned only when an update meets that.
    let is_worth_warning = |limit: &Limit| !matches!(limit.reason, LimitReason::Devices { .. });
    let limit = now.or(in_future.filter(is_worth_warning))?;
    let fix = match limit.reason {
        LimitReason::Claim(_, ClaimLimit::OnePod | ClaimLimit::OneNode)
            if subject.kind == Kind::Deployment =>
        {
            Fix::recreate(field)
        }
        _ => Fix::strategy(field),
    };
    let cause = Cause::RolloutDeadlock { limit, is_now };
    let verdict = if is_now {
        Verdict::Partial
    } else {
        Verdict::Fits
    };
    Some(Finding {
        verdict,
        fix: Some(fix),
        ..Finding::new(cause, Path::of(&["spec", field]))
    })
}

/// What leaves no place for the extra pod of the rollout that this update starts, if it starts one.
fn present_limit(
    old: &dyn Stored,
    in_future: Option<&Limit>,
    state: &CurrentState,
) -> Option<Limit> {
    let binds =
        |limit: &&Limit| affordable(old).is_some_and(|old| binds_old_pods(limit, old, state));
    // If no later rollout would stall, only a quota that the larger old pods fill can stall this one.
    let limit = quota_limit_now(state).or_else(|| in_future.filter(binds).cloned())?;
    let starts_rollout = state.running() > 0 && changes_template(state.pod.subject, old);
    starts_rollout.then_some(limit)
}

pub(super) fn changes_template(new: Subject, old: &dyn Stored) -> bool {
    affordable(old).is_some_and(|before| differ(new, before) || old.has_unread_change())
}

/// What would leave no place for the extra pod in an update from this template to one like it.
fn future_limit(state: &CurrentState) -> Option<Limit> {
    let CurrentState {
        feasibility,
        pod,
        view,
        ..
    } = *state;
    let older = (pod.spec.affinity.is_some() || !state.spreads.is_empty())
        .then(|| pod.labels_before_rollout());
    let older = older.as_ref().unwrap_or(&pod.labels);
    if pod.subject.kind == Kind::DaemonSet {
        // A daemon's extra pod must share the old one's node.
        let repelled = pod_anti_affinity::keys_repelling(older, pod, view)
            .next()
            .map(|key| LimitReason::AntiAffinity { key: key.clone() });
        return host_ports::limit(&feasibility.feasible, pod).or(repelled.map(|reason| Limit {
            pods: feasibility.feasible.len() as u64,
            reason,
        }));
    }
    let with_extra = u64::from(pod.subject.replicas) + 1;
    state
        .node_limits(with_extra, older)
        .into_iter()
        .next()
        .or_else(|| {
            feasibility
                .charges
                .iter()
                .find_map(|charged| charged.limit(with_extra))
        })
}

/// The quota is fullest either with all the old pods and one new, or with one old pod and all the new.
fn quota_limit_now(state: &CurrentState) -> Option<Limit> {
    let replicas = u64::from(state.pod.subject.replicas);
    let is_deployment = state.pod.subject.kind == Kind::Deployment;
    state
        .feasibility
        .charges
        .iter()
        .filter(|charged| is_deployment && !charged.has_room_for(replicas))
        .find_map(|charged| {
            let (charge, old) = (&charged.charge, charged.before(state.existing_charges()));
            let overflows = |old_pods: u64| {
                old * old_pods + charge.per_pod * (replicas - old_pods + 1) > charge.hard
            };
            // Counting the running pods is the costly part, and matters only between the two extremes.
            let stalls = overflows(1)
                || (overflows(replicas) && overflows(state.running().clamp(1, replicas)));
            (charge.per_pod.is_positive() && stalls).then(|| Limit {
                pods: replicas,
                reason: LimitReason::Quota(charge.clone()),
            })
        })
}

/// Whether the old pods take up the very places that a limit counts.
fn binds_old_pods(limit: &Limit, old: Subject, state: &CurrentState) -> bool {
    let CurrentState {
        feasibility,
        pod,
        view,
        ..
    } = *state;
    let old = EffectivePod::new(old, Admission::Ahead, view);
    let shares_nodes = if view.cluster.sees_pods() {
        state
            .neighbours
            .own_pods()
            .all(|(node, _)| feasibility.feasible.contains(node))
    } else {
        Feasibility::new(&old, view)
            .feasible
            .is_subset(&feasibility.feasible)
    };
    let is_alike = match &limit.reason {
        LimitReason::Quota(_) => false,
        LimitReason::Claim(name, _) => old.claims.iter().any(|claim| claim.name == *name),
        LimitReason::Devices { .. } | LimitReason::SharedDevices { .. } => {
            let kept =
                |claim: &PodDeviceClaim| old.device_claims.iter().any(|old| old.name == claim.name);
            pod.device_claims.iter().all(kept)
        }
        LimitReason::HostPort(port) => old
            .spec
            .host_ports()
            .iter()
            .any(|held| held.clashes_with(port)),
        LimitReason::NodeSizes { resource, .. } => {
            old.taken.get(resource) >= pod.taken.get(resource)
        }
        LimitReason::AntiAffinity { key } => {
            pod_anti_affinity::keys_repelling(&old.labels_before_rollout(), pod, view)
                .any(|repelled| repelled == key)
        }
        _ => state
            .spreads
            .iter()
            .all(|domains| domains.counts(&old.labels_before_rollout())),
    };
    shares_nodes && is_alike
}

/// Whether two templates differ in more than the API server's defaults.
fn differ(new: Subject, old: Subject) -> bool {
    let plain = |spec: &PodSpec| {
        let mut spec = spec.clone();
        if spec.uses_default_scheduler() {
            spec.scheduler_name = Str::default();
        }
        let lists = [&mut spec.containers, &mut spec.init_containers];
        for container in lists.into_iter().flat_map(Arc::make_mut) {
            container.resources.get_or_insert_default();
        }
        for ephemeral in Arc::make_mut(&mut spec.volumes)
            .iter_mut()
            .filter_map(|volume| volume.ephemeral.as_mut())
        {
            ephemeral.volume_claim_template.spec.volume_mode = Str::default();
        }
        spec
    };
    new.template.metadata.labels != old.template.metadata.labels
        || plain(new.spec()) != plain(old.spec())
}
