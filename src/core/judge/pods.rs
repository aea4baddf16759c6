//! Questions about a single pod, which the webhook and the commands ask beside the verdict.

use std::borrow::Cow;

use super::complexity::is_too_costly;
use crate::core::{
    cluster::{NamespacePods, View},
    feasibility::Feasibility,
    finding::Constraint,
    mutation,
    object::{Object, Pod, PodSpec, Str, annotation},
    pod::{Admission, EffectivePod, Subject},
};

/// Whether a new Pod would be judged, and found no node, with its namespace's policy as `view` has it.
pub fn lacks_place(pod: &Pod, view: View) -> bool {
    let subject = Subject::pod(pod);
    let is_judged = match pod.metadata.annotations.get(annotation::TRIAL) {
        // The replica that made the trial pod reads the namespace before it denies. This one need only agree with it.
        Some(digest) => *digest != view.namespace.policy.digest(view.settings),
        None => pod.metadata.owning_workload().is_none(),
    };
    is_judged
        && !is_too_costly(subject)
        && !Feasibility::new(&EffectivePod::new(subject, Admission::Ahead, view), view)
            .is_placeable()
}

/// The annotations whose additions a pod lacks, because it was created before them or while podfit was away.
pub fn missing_policy(pod: &Pod, view: View) -> Vec<&'static str> {
    if !Subject::pod(pod).takes_policy() || !view.namespace.policy.places_pods(view.settings) {
        return Vec::new();
    }
    // A running pod has a node, but had none when it was admitted.
    let unbound = PodSpec {
        node_name: Str::default(),
        ..pod.spec.clone()
    };
    mutation::apply(&mut Cow::Owned(unbound), view).sources()
}

/// How many of the namespace's running pods lack some of its policy.
pub fn count_without_policy(view: View) -> usize {
    if !view.namespace.policy.places_pods(view.settings) {
        return 0;
    }
    let pods = view.cluster.pods.namespace(view.namespace_name);
    let mut count = 0;
    for (placement, pods) in pods.into_iter().flat_map(NamespacePods::placements) {
        let added = mutation::apply(&mut Cow::Owned(placement.to_spec()), view);
        if !added.sources().is_empty() {
            count += pods;
        }
    }
    count
}

/// The node to pin a DaemonSet's trial pod to: the one of its own that comes nearest to taking it.
pub fn daemon_node(object: &Object, view: View) -> Option<Str> {
    let pod = EffectivePod::new(Subject::of(object)?, Admission::Ahead, view);
    let feasibility = Feasibility::new(&pod, view);
    let mut best = feasibility.targeted.clone();
    for constraint in &feasibility.constraints {
        let mut met = best.clone();
        constraint.narrow(&mut met, view);
        if !met.is_empty() {
            best = met;
        } else if let Constraint::Request { resource, .. } = constraint {
            view.nodes()
                .largest(&best, resource)
                .into_iter()
                .for_each(|(_, largest)| largest.confine(&mut best));
        }
    }
    best.first().map(|id| view.nodes().name(id).clone())
}
