//! A verdict of `never` for want of a node, kept so that a bound pod can prove it wrong.

use super::{Exemption, Judgement, complexity::is_too_costly, inheritance::is_no_stricter};
use crate::core::{
    cluster::{IdSet, View},
    finding::{Cause, Clue, Constraint, Verdict},
    object::{Kind, Meta, Object, Pod, Str, Taint},
    pod::{Admission, EffectivePod, Subject, weight},
    rules,
};

/// Hundreds of predictions are kept, so none is made for a pod with far more constraints than real ones have.
const MOST_WEIGHT: usize = 200;

pub struct Prediction {
    namespace: Str,
    kind: Kind,
    name: Str,
    /// What no node met, apart from taints.
    unmet: Vec<Constraint>,
    untolerated: Vec<Taint>,
}

impl Prediction {
    /// `None` unless no node was found for a pod that needs the scheduler. A fault that an update inherited predicts
    /// nothing, since its older pods are still bound.
    pub fn of(object: &Object, judgement: &Judgement) -> Option<Self> {
        let subject = Subject::of(object)?;
        if judgement.verdict != Verdict::Never
            || judgement.exemption == Some(Exemption::Inherited)
            || !subject.spec().node_name.is_empty()
            || weight(subject) > MOST_WEIGHT
        {
            return None;
        }
        let mut prediction = Self {
            namespace: object.meta().namespace.clone(),
            kind: object.kind(),
            name: object.meta().name.clone(),
            unmet: Vec::new(),
            untolerated: Vec::new(),
        };
        let mut lacks_node = false;
        for finding in &judgement.findings {
            lacks_node |= matches!(finding.cause, Cause::NoNodes | Cause::Excluded(_));
            let Cause::Excluded(exclusion) = &finding.cause else {
                continue;
            };
            if !matches!(exclusion.constraint, Constraint::Taints(_)) {
                prediction.unmet.push(exclusion.constraint.clone());
            }
            for clue in &exclusion.clues {
                if let Clue::Taints { taints, .. } = clue {
                    prediction.untolerated.extend(taints.iter().cloned());
                }
            }
        }
        lacks_node.then_some(prediction)
    }

    pub fn has_subject_of(&self, other: &Self) -> bool {
        (self.kind, &self.namespace, &self.name) == (other.kind, &other.namespace, &other.name)
    }

    /// Whether this is the pod, or one of the workload's. A ReplicaSet or Job is named after its owner, with a suffix.
    pub fn is_about(&self, pod: &Meta) -> bool {
        if pod.namespace != self.namespace {
            return false;
        }
        if self.kind == Kind::Pod {
            return pod.name == self.name;
        }
        pod.controller().is_some_and(|owner| {
            if owner.kind == self.kind.name() {
                return owner.name == self.name;
            }
            let stem = owner.name.rsplit_once('-');
            stem.is_some_and(|(stem, _)| stem == self.name)
        })
    }

    /// Whether the pod has every fault that was found. One from an older or a mended template does not.
    pub fn covers(&self, pod: &Pod, view: View) -> bool {
        let mut unbound = pod.clone();
        unbound.spec.node_name = Str::default();
        let subject = Subject::pod(&unbound);
        if is_too_costly(subject) {
            return false;
        }
        let pod = EffectivePod::new(subject, Admission::Passed, view);
        let own = rules::constraints(&pod, IdSet::default(), view);
        let has = |unmet| own.iter().any(|own| is_no_stricter(unmet, own));
        let tolerates = |taint| rules::taints::is_tolerated(taint, &pod);
        self.unmet.iter().all(has) && !self.untolerated.iter().any(tolerates)
    }
}
