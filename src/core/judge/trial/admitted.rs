//! Judges a workload again, with the pod that admission made of its template in the template's place.

use std::sync::Arc;

use serde_json::Value;

use super::{Evidence, Trial};
use crate::core::{
    cluster::View,
    finding::{Addition, Cause, Code, Doubt, Finding, Fix, Origin, Verdict},
    judge::{Judgement, Request, workload},
    mutation::Record,
    object::{
        Container, ContainerAt, Kind, LabelSelector, NodeSelector, NodeTerm, Object, Pod, PodSpec,
        Side, Str, Toleration, Volume, annotation,
    },
    path::{self, Path},
    pod::{Admission, EffectivePod, Stored, Subject},
};

pub struct Admitted<'a> {
    judgement: Judgement,
    written: &'a Object,
    workload: Object,
    additions: Vec<Addition>,
    /// Why a fault that only the admitted pod has may not be denied.
    doubt: Option<Doubt>,
}

/// An update's old object, after admission too if that is known.
struct Previous<'a> {
    stored: &'a dyn Stored,
    admitted: Option<Object>,
}

impl Stored for Previous<'_> {
    fn object(&self) -> Option<&Object> {
        self.admitted.as_ref().or_else(|| self.stored.object())
    }

    fn has_unread_change(&self) -> bool {
        self.stored.has_unread_change()
    }
}

pub fn judge<'a>(evidence: &Evidence, request: Request<'a>, view: View) -> Option<Admitted<'a>> {
    let written = Subject::of(request.object)?;
    let workload = after_admission(request.object, &evidence.trial)?;
    let previous = request.old.map(|stored| {
        let tried = evidence.previous.as_ref();
        let admitted = tried.and_then(|trial| after_admission(stored.object()?, trial));
        Previous { stored, admitted }
    });
    let subject = Subject {
        before_admission: Some(written.spec()),
        ..Subject::of(&workload)?
    };
    let again = Request {
        object: &workload,
        ..request
    }
    .replacing(previous.as_ref());
    let judgement = workload::judge(subject, again, view)?;

    let foreseen = EffectivePod::new(written, Admission::Ahead, view);
    let doubt = if foreseen.has_ambiguous_defaults {
        Some(Doubt::AmbiguousDefaults)
    } else {
        previous
            .is_some_and(|previous| previous.admitted.is_none())
            .then_some(Doubt::PreviousUntried)
    };
    let additions = additions(&foreseen.spec, written.spec(), subject.spec());
    Some(Admitted {
        judgement,
        written: request.object,
        workload,
        additions,
        doubt,
    })
}

impl Admitted<'_> {
    /// The judgement of the template has the better words and fixes, so it stands unless admission changes the matter.
    pub fn or_else_keep(self, mut own: Judgement) -> Judgement {
        if self.changes_the_matter(&own) {
            return self.adopt(&own);
        }
        own.feasible = self.judgement.feasible;
        own
    }

    fn changes_the_matter(&self, own: &Judgement) -> bool {
        let admitted = &self.judgement;
        // The API server picks one of two LimitRanges at random, so the next pod may differ.
        if own.has(Code::AmbiguousDefaults) {
            return false;
        }
        if admitted.verdict > own.verdict {
            // A queue gates every pod that it manages, and lifts the gate by itself.
            let is_queued = admitted.verdict == Verdict::Waits && admitted.has(Code::Gated);
            return !is_queued && !self.additions.is_empty();
        }
        let mut worst = own
            .findings
            .iter()
            .filter(|finding| finding.verdict == own.verdict);
        admitted.verdict < own.verdict
            || (own.verdict > Verdict::Fits && !worst.all(|finding| admitted.has(finding.code())))
    }

    fn adopt(self, own: &Judgement) -> Judgement {
        let Self {
            mut judgement,
            additions,
            ..
        } = self;
        let change = Change {
            written: path::json(self.written),
            admitted: path::json(&self.workload),
        };
        // Advice on what admission added is none of the author's business.
        judgement
            .findings
            .retain(|finding| finding.verdict > Verdict::Fits || own.has(finding.code()));
        for finding in &mut judgement.findings {
            finding.fix.take_if(|fix| !change.leaves_alone(fix));
            if finding.origin == Origin::Object && change.has_added(&finding.field) {
                finding.origin = Origin::Admission;
            }
        }
        // A fix was tried on the changed template, from which a DaemonSet would choose other nodes.
        let is_daemon_set = judgement.kind == Kind::DaemonSet;
        judgement
            .fixes
            .retain(|fix| !is_daemon_set && change.leaves_alone(fix));
        if judgement.verdict > Verdict::Fits && !judgement.is_quiet() {
            let field = Path::of(judgement.kind.template_path());
            judgement
                .findings
                .insert(0, Finding::new(Cause::ChangedByAdmission(additions), field));
        }
        let is_new = judgement.faults().any(|fault| !own.has(fault.code()));
        if let Some(doubt) = self.doubt
            && is_new
            && judgement.is_proved_faulty()
        {
            judgement.doubt(doubt);
        }
        judgement
    }
}

/// A workload as podfit reads it, before and after admission.
struct Change {
    written: Value,
    admitted: Value,
}

impl Change {
    fn at(&self, field: &Path) -> [Option<&Value>; 2] {
        let pointer = field.pointer();
        [&self.written, &self.admitted].map(|workload| workload.pointer(pointer.as_str()))
    }

    fn has_added(&self, field: &Path) -> bool {
        matches!(self.at(field), [None, Some(_)])
    }

    /// Whether a fix edits only what the author wrote, so that it means the same for the manifest.
    fn leaves_alone(&self, fix: &Fix) -> bool {
        let is_as_written = |[written, admitted]: [Option<&Value>; 2]| written == admitted;
        fix.edits
            .iter()
            .all(|edit| is_as_written(self.at(edit.field())))
            && json_patch::patch(&mut self.written.clone(), &fix.patch).is_ok()
    }
}

/// The workload with the trial pod as its template, less what belongs to that one pod alone.
fn after_admission(object: &Object, trial: &Trial) -> Option<Object> {
    let (subject, pod) = (Subject::of(object)?, trial.pod.as_deref()?);
    // A daemon pod that was tried without its owner gets its namespace's policy, which a real one does not.
    let is_injected = |pod: &Pod| pod.metadata.annotations.get(annotation::INJECTED).is_some();
    if !subject.takes_policy() && is_injected(pod) && pod.metadata.controller().is_none() {
        return None;
    }
    let mut template = subject.template.clone();
    let is_controllers = |key: &Str| {
        subject
            .kind
            .controller()
            .is_some_and(|controller| controller.labels.iter().any(|(label, _)| label == key))
    };
    for (key, value) in pod
        .metadata
        .labels
        .iter()
        .filter(|(key, _)| !is_controllers(key))
    {
        template.metadata.labels.insert(key.clone(), value.clone());
    }
    template.spec = for_any_replica(pod, subject);
    let mut object = object.clone();
    match &mut object {
        Object::Workload(_, workload) => workload.spec.innermost_mut().template = template,
        Object::Pod(pod) => **pod = template,
        _ => return None,
    }
    Some(object)
}

fn for_any_replica(pod: &Pod, subject: Subject) -> PodSpec {
    let (mut spec, written) = (pod.spec.clone(), subject.spec());
    // The author's containers keep their places, so that findings name the right fields.
    let places: foldhash::HashMap<_, _> = written
        .containers
        .iter()
        .enumerate()
        .map(|(place, own)| (&own.name, place))
        .collect();
    Arc::make_mut(&mut spec.containers)
        .sort_by_key(|container| places.get(&container.name).copied().unwrap_or(usize::MAX));

    let claims = subject
        .workload
        .iter()
        .flat_map(|workload| &workload.volume_claim_templates);
    let claims: foldhash::HashSet<_> = claims.map(|claim| &claim.metadata.name).collect();
    let own = spec
        .volumes
        .iter()
        .filter(|volume| !claims.contains(&volume.name));
    spec.volumes = own.cloned().collect();

    // The model adds these again, and then knows where they come from.
    let record = Record::on(pod);
    let is_policys = |toleration: &Toleration| {
        [
            annotation::DEFAULT_TOLERATIONS,
            annotation::UPSTREAM_TOLERATIONS,
        ]
        .iter()
        .any(|source| record.shows(source, toleration))
    };
    spec.tolerations.retain(|toleration| {
        written.tolerations.contains(toleration)
            || !(toleration.is_stock() || is_policys(toleration))
    });
    unmerge_label_keys(&mut spec);
    if subject.kind == Kind::DaemonSet {
        // Its controller has chosen the nodes by the time that admission adds a toleration.
        spec.tolerations.clone_from(&written.tolerations);
        unpin(&mut spec, written);
    }
    spec
}

/// The API server writes a pod's own value of each of `matchLabelKeys` into the selector beside it.
fn unmerge_label_keys(spec: &mut PodSpec) {
    let unmerge = |selector: &mut Option<LabelSelector>, keys: &[Str]| {
        if let Some(selector) = selector {
            selector
                .match_expressions
                .retain(|requirement| !keys.contains(&requirement.key));
        }
    };
    for spread in &mut spec.topology_spread_constraints {
        unmerge(&mut spread.label_selector, &spread.match_label_keys);
    }
    let Some(affinity) = &mut spec.affinity else {
        return;
    };
    let parts = affinity
        .pod_affinity
        .iter_mut()
        .chain(&mut affinity.pod_anti_affinity);
    for term in parts.flat_map(|part| &mut part.required) {
        unmerge(&mut term.label_selector, &term.match_label_keys);
        unmerge(&mut term.label_selector, &term.mismatch_label_keys);
    }
}

/// Puts the template's own terms back in place of the one that ties a daemon pod to its node.
fn unpin(spec: &mut PodSpec, written: &PodSpec) {
    let Some(affinity) = spec
        .affinity
        .as_mut()
        .and_then(|affinity| affinity.node_affinity.as_mut())
    else {
        return;
    };
    let Some(required) = affinity.required.take() else {
        return;
    };
    let any = [NodeTerm::default()];
    let own = written.required_node_terms().unwrap_or(&any);
    let mut terms = Vec::new();
    for added in required.node_selector_terms {
        // A term without the pin is the template's own, or one that admission put in its place.
        if added.match_fields.is_empty() {
            terms.push(added);
            continue;
        }
        for mut term in own.iter().cloned() {
            term.match_expressions
                .extend(added.match_expressions.iter().cloned());
            terms.push(term);
        }
    }
    affinity.required = (terms != any).then_some(NodeSelector {
        node_selector_terms: terms,
    });
}

/// What the admitted pod has, and neither its author wrote nor the model foresaw.
fn additions(foreseen: &PodSpec, written: &PodSpec, admitted: &PodSpec) -> Vec<Addition> {
    let mut additions = Vec::new();
    for (key, value) in admitted.node_selector.iter() {
        if foreseen.node_selector.get(key) != Some(value) {
            additions.push(Addition::Selector(key.clone(), value.clone()));
        }
    }
    let known: foldhash::HashMap<_, _> = ContainerAt::all(foreseen)
        .map(|(_, container)| (&container.name, container))
        .collect();
    for (_, container) in ContainerAt::all(admitted) {
        match known.get(&container.name) {
            None => additions.push(Addition::Container(container.name.clone())),
            Some(own) if !has_same_sizes(own, container) => {
                additions.push(Addition::Sizes(container.name.clone()));
            }
            Some(_) => {}
        }
    }
    if admitted
        .tolerations
        .iter()
        .any(|toleration| !foreseen.tolerations.contains(toleration))
    {
        additions.push(Addition::Field("tolerations"));
    }
    let is_claim =
        |volume: &Volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some();
    if admitted
        .volumes
        .iter()
        .any(|volume| is_claim(volume) && written.volumes.iter().all(|own| own.name != volume.name))
    {
        additions.push(Addition::Field("volumes"));
    }
    let [foreseen, written, admitted] = [foreseen, written, admitted].map(path::json);
    for field in [
        "affinity",
        "topologySpreadConstraints",
        "nodeName",
        "runtimeClassName",
        "priorityClassName",
        "schedulingGates",
        "resourceClaims",
        "hostNetwork",
        "activeDeadlineSeconds",
        "os",
    ] {
        if admitted[field] != foreseen[field] && admitted[field] != written[field] {
            additions.push(Addition::Field(field));
        }
    }
    additions
}

/// The API server makes a limit the request too, where there is none, so the two are compared as they count.
fn has_same_sizes(own: &Container, admitted: &Container) -> bool {
    let resources = [own, admitted]
        .into_iter()
        .flat_map(|container| &container.resources);
    let mut names = resources.flat_map(|sizes| sizes.requests.keys().chain(sizes.limits.keys()));
    names.all(|name| {
        [Side::Requests, Side::Limits]
            .into_iter()
            .all(|side| own.stated(side, name) == admitted.stated(side, name))
    })
}
