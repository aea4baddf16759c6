//! Tolerations that admission may add to a pod, though its template lacks them.
//!
//! The trial pod shows most of them, but a mutator can pass over dry runs or choose pods by who creates them. The
//! evidence here needs no trial: what the namespace's running pods have beyond their own templates.

use super::{Judgement, Request, complexity};
use crate::core::{
    cluster::View,
    feasibility::Feasibility,
    finding::{Basis, Code, Doubt, Verdict},
    object::{
        Effect, Kind, Object, Pod, Str, Toleration, TolerationOperator, add_tolerations, resource,
    },
    pod::{Admission, EffectivePod, Stored, Subject},
    rules::taints,
};

/// Withdraws the faults that tolerations which admission may add would cure.
pub(super) fn allow_for(
    judgement: &mut Judgement,
    pod: &EffectivePod,
    request: Request,
    view: View,
) {
    let is_repelled = judgement
        .findings
        .iter()
        .any(|finding| finding.verdict == Verdict::Never && finding.code() == Code::Taint);
    if pod.is_admitted() || !is_repelled {
        return;
    }
    let mut added = seen_in_namespace(pod, request.old, view);
    if would_cure(&added, pod, view) {
        return judgement.doubt_those_on(Basis::Nodes, Doubt::AddedTolerations);
    }
    if !request.gets_trial_pod
        && request.evidence.is_none()
        && let Some(resource) = add_for_extended_resources(&mut added, pod, view)
        && would_cure(&added, pod, view)
    {
        judgement.doubt_those_on(Basis::Nodes, Doubt::ResourceTaint(resource));
    }
}

/// The template with more tolerations.
pub(super) fn given(subject: Subject, tolerations: &[Toleration]) -> Pod {
    let mut template = subject.template.clone();
    add_tolerations(&mut template.spec.tolerations, tolerations);
    template
}

fn would_cure(tolerations: &[Toleration], pod: &EffectivePod, view: View) -> bool {
    if tolerations.is_empty() {
        return false;
    }
    let template = &given(pod.subject, tolerations);
    let changed = EffectivePod::new(
        Subject {
            template,
            ..pod.subject
        },
        Admission::Ahead,
        view,
    );
    let feasibility = Feasibility::new(&changed, view);
    feasibility.is_placeable() || feasibility.unseen_cure(&changed, view).is_some()
}

/// Adds what the ExtendedResourceToleration plugin would, and returns a requested resource that is a taint's key.
fn add_for_extended_resources(
    added: &mut Vec<Toleration>,
    pod: &EffectivePod,
    view: View,
) -> Option<Str> {
    let in_pools = view
        .pools()
        .flat_map(|pool| &pool.taints)
        .map(|taint| &taint.key);
    let on_nodes = view
        .nodes()
        .taints(&[Effect::NoSchedule])
        .map(|(_, key)| key.name());
    let keys: Vec<&Str> = on_nodes
        .chain(in_pools)
        .filter(|key| resource::is_extended(key) && pod.requests.contains(key))
        .collect();
    added.extend(keys.iter().map(|&key| Toleration {
        key: key.clone(),
        operator: TolerationOperator::Exists,
        effect: Effect::NoSchedule,
        ..Toleration::default()
    }));
    keys.first().copied().cloned()
}

/// The tolerations that would open nodes to the pod, and that running pods of its namespace got from admission.
/// `old` is the workload that the pod's own replaces.
pub(super) fn seen_in_namespace(
    pod: &EffectivePod,
    old: Option<&dyn Stored>,
    view: View,
) -> Vec<Toleration> {
    let mut seen = Vec::new();
    let Some(running) = view.cluster.pods.namespace(view.namespace_name) else {
        return seen;
    };
    let mut blocking: Vec<_> = taints::on_nodes(view.nodes().all(), pod, view)
        .into_iter()
        .map(|(taint, _)| taint)
        .collect();
    blocking.extend(
        view.pools()
            .flat_map(|pool| taints::on_pool(pool, pod, view))
            .cloned(),
    );
    // A device's toleration is given only to the pods that ask for the device.
    blocking.retain(|taint| {
        pod.requests.contains(&taint.key) || view.nodes().listing(&taint.key).is_empty()
    });

    for tolerated in running.tolerated() {
        let is_useful = |toleration: &&Toleration| {
            blocking.iter().any(|taint| toleration.tolerates(taint)) && !seen.contains(*toleration)
        };
        let useful = || tolerated.tolerations.iter().filter(is_useful);
        let is_own = |toleration: &Toleration| {
            workloads_behind(&tolerated.owner).any(|(kind, name)| {
                let workloads = view.cluster.workloads();
                let keys = workloads.tolerated_keys(kind, &pod.namespace, name);
                keys.contains(&toleration.key)
            })
        };
        if !useful().all(is_own)
            && let Some(workload) = made_from(&tolerated.owner, old, &pod.namespace, view)
        {
            let lacking = lacking_in(&workload, &useful().collect::<Vec<_>>(), view);
            seen.extend(lacking);
        }
    }
    seen
}

/// The kinds and names under which a pod's owner, or the workload that made that owner, may be stored.
fn workloads_behind((kind, name): &(Kind, Str)) -> impl Iterator<Item = (Kind, &str)> {
    // A Deployment names its ReplicaSets, and a CronJob its Jobs, by adding a dash and a suffix to its own name.
    let creates_it = move |other: &&Kind| {
        other
            .controller()
            .is_some_and(|controller| controller.creates == Some(*kind))
    };
    let creator = Kind::WORKLOADS
        .iter()
        .find(creates_it)
        .copied()
        .zip(name.rsplit_once('-').map(|(stem, _)| stem));
    creator.into_iter().chain([(*kind, name.as_str())])
}

/// The workload whose template the pods of an owner were made from, unless that template may have changed since.
fn made_from(
    owner: &(Kind, Str),
    old: Option<&dyn Stored>,
    namespace: &Str,
    view: View,
) -> Option<Object> {
    let workloads = view.cluster.workloads();
    let (kind, name, workload) = workloads_behind(owner).find_map(|(kind, name)| {
        let replaced = old
            .and_then(Stored::object)
            .filter(|old| old.kind() == kind && old.meta().name == name);
        let held = || {
            if workloads.is_proposed(kind, namespace, name) {
                None
            } else {
                workloads.get(kind, namespace, name)
            }
        };
        Some((kind, name, replaced.cloned().or_else(held)?))
    })?;
    // A Pending pod may be the first of a newer template, of which the running ones say nothing.
    let has_pending = view
        .cluster
        .pods
        .owners_of_pending(namespace)
        .flat_map(workloads_behind)
        .any(|behind| behind == (kind, name));
    // A snapshot leaves out the template of a workload that another one owns.
    (!has_pending && workload.meta().owning_workload().is_none()).then_some(workload)
}

/// Those of the tolerations for whose key a workload has none, even after its controller and RuntimeClass.
fn lacking_in(workload: &Object, tolerations: &[&Toleration], view: View) -> Vec<Toleration> {
    let Some(subject) = complexity::affordable(workload) else {
        return Vec::new();
    };
    let pod = EffectivePod::new(subject, Admission::Ahead, view);
    let has_key = |toleration: &Toleration| {
        pod.spec
            .tolerations
            .iter()
            .any(|own| own.key == toleration.key)
    };
    tolerations
        .iter()
        .filter(|toleration| !has_key(toleration))
        .map(|toleration| (*toleration).clone())
        .collect()
}
