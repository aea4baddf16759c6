//! Namespace policy: the tolerations, selectors and affinity that a namespace's annotations give its pods.
//!
//! Annotations are read once, when the namespace changes. One that is bad becomes a [`Problem`] and is skipped, so
//! whatever a policy holds is valid by Kubernetes' own rules and cannot make a valid pod invalid.

mod problem;
mod read;
mod shorthand;
mod upstream;
mod validity;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub use self::{
    problem::{Flaw, Problem},
    upstream::{Upstream, survivors},
};
use super::{
    object::{Affinity, Labels, NodeTerm, Requirement, Str, Toleration, annotation},
    settings::{Mode, Settings},
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub mode: Option<Mode>,
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
    pub affinity: Affinity,
    /// Alternatives, one of which every pod's node must meet. Empty if there is no such annotation.
    pub required: Vec<NodeTerm>,
    upstream: Upstream,
    problems: Vec<Problem>,
    /// The annotations that place pods, sound or not, in the order of their keys.
    written: Vec<(Str, Str)>,
}

impl Policy {
    /// The part that comes from the annotations of Kubernetes' own plugins, if the operator has opted in.
    pub fn upstream(&self, settings: &Settings) -> Option<&Upstream> {
        let applies = settings.upstream_annotations && self.upstream != Upstream::default();
        applies.then_some(&self.upstream)
    }

    /// The annotations that would apply but are skipped.
    pub fn problems(&self, settings: &Settings) -> impl Iterator<Item = &Problem> {
        let has_opted_in = settings.upstream_annotations;
        self.problems
            .iter()
            .filter(move |problem| has_opted_in || !annotation::is_upstream(&problem.annotation))
    }

    /// The text that shows on a pod that it was given just this policy. It is empty if there is no policy.
    ///
    /// The chart's `guard.yaml` builds the same text in CEL, which has no hash function, and refuses a pod with another.
    pub fn mark(&self, settings: &Settings) -> String {
        let mut mark = String::new();
        for (key, text) in &self.written {
            if settings.upstream_annotations || !annotation::is_upstream(key) {
                mark.extend([key, "=", text, "\n"]);
            }
        }
        mark
    }

    /// A short text by which two replicas of one build can tell that they know the same policy.
    pub fn digest(&self, settings: &Settings) -> String {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        format!("{:016x}", hasher.hash_one(self.mark(settings)))
    }

    /// Whether two policies give every pod the same placement.
    pub fn places_like(&self, other: &Self) -> bool {
        self.tolerations == other.tolerations
            && self.node_selector == other.node_selector
            && self.affinity == other.affinity
            && self.required == other.required
            && self.upstream == other.upstream
    }

    /// Whether it adds anything to any pod.
    pub fn places_pods(&self, settings: &Settings) -> bool {
        !(self.tolerations.is_empty() && self.node_selector.is_empty() && self.required.is_empty())
            || self.affinity != Affinity::default()
            || self.upstream(settings).is_some()
    }
}

/// Reads a label selector as `kubectl -l` takes it.
pub fn label_selector(text: &str) -> Option<Vec<Requirement>> {
    shorthand::requirements(text).ok()
}
