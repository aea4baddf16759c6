//! The outcome of judging one object, and how later evidence changes it.

use crate::core::{
    cluster::{IdSet, NamespaceState, View},
    feasibility,
    finding::{Basis, Cause, Code, Doubt, Finding, Fix, Verdict},
    object::{Kind, Meta, Str},
    path::Path,
    settings::Mode,
};

#[derive(Clone, Debug)]
pub struct Judgement {
    pub kind: Kind,
    /// The kind that a custom resource states.
    pub custom_kind: Option<Str>,
    pub name: Str,
    pub verdict: Verdict,
    pub mode: Mode,
    pub denied: bool,
    pub findings: Vec<Finding>,
    /// Each cures every `never` finding. The smallest comes first.
    pub fixes: Vec<Fix>,
    /// The current nodes that could take the pod if they were empty and healthy.
    pub feasible: IdSet,
    pub node_count: usize,
    pub exemption: Option<Exemption>,
}

/// Why an object is admitted whatever its verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    /// The object had the same faults before this update.
    Inherited,
    /// Pods are judged only when they are created.
    ExistingPod,
    /// The webhook is not called for its namespace.
    ExcludedNamespace,
    /// Only `helm test` creates it, so it must not fail the check of a chart.
    HelmTest,
    NoReplicas,
    /// It is gated, suspended or queued.
    Held,
    /// Nobody would read the denial, and it would hide the Pending pod that shows the problem.
    CustomOwner,
    OwnedByWorkload,
    /// It only scales a workload, or is a policy that harms no running pod.
    Advisory,
}

impl Judgement {
    pub(super) fn new(kind: Kind, meta: &Meta, mode: Mode, view: View) -> Self {
        Self {
            kind,
            custom_kind: None,
            name: meta.display_name().clone(),
            verdict: Verdict::Fits,
            mode,
            denied: false,
            findings: Vec::new(),
            fixes: Vec::new(),
            feasible: IdSet::default(),
            node_count: view.cluster.node_count(),
            exemption: None,
        }
    }

    /// The findings that its mode denies, or would if it were not `warn`.
    pub(crate) fn faults(&self) -> impl Iterator<Item = &Finding> {
        let is_strict = self.mode == Mode::Strict;
        self.findings
            .iter()
            .filter(move |finding| match finding.verdict {
                Verdict::Never => true,
                Verdict::Partial => is_strict,
                Verdict::Waits => {
                    is_strict && matches!(finding.code(), Code::PodAffinity | Code::PodAntiAffinity)
                }
                Verdict::Fits | Verdict::Unknown => false,
            })
    }

    /// The kind as the object states it.
    pub fn kind_name(&self) -> &str {
        self.custom_kind.as_deref().unwrap_or(self.kind.name())
    }

    pub fn has_faults(&self) -> bool {
        self.faults().next().is_some()
    }

    /// Whether it is denied, or would be but for an exemption or the mode.
    pub fn is_proved_faulty(&self) -> bool {
        self.verdict != Verdict::Unknown && self.has_faults()
    }

    /// Whether a namespace's policy refuses it, which no mode or exemption changes.
    pub(crate) fn breaks_policy(&self) -> bool {
        self.faults().any(|finding| match finding.code() {
            Code::PolicyConflict | Code::TolerationNotAllowed => self.kind == Kind::Pod,
            Code::BadAnnotation => true,
            _ => false,
        })
    }

    pub(super) fn decide(&mut self) {
        // A doubt about a fault that has been excused is noise.
        self.findings.retain(|finding| {
            finding.verdict == Verdict::Unknown || !matches!(finding.cause, Cause::Doubt(_))
        });
        self.verdict = self
            .findings
            .iter()
            .map(|finding| finding.verdict)
            .max()
            .unwrap_or(Verdict::Fits);
        let enforces =
            matches!(self.mode, Mode::Enforce | Mode::Strict) && self.exemption.is_none();
        let is_reviewed = !matches!(
            self.exemption,
            Some(Exemption::ExistingPod | Exemption::ExcludedNamespace | Exemption::HelmTest)
        );
        self.denied =
            (is_reviewed && self.breaks_policy()) || (enforces && self.is_proved_faulty());
    }

    pub fn exempt(&mut self, exemption: Exemption) {
        self.exemption = Some(exemption);
        self.decide();
    }

    /// Whether only `warn` mode keeps it from being denied.
    pub fn would_be_denied(&self) -> bool {
        (self.mode, self.verdict, self.exemption) == (Mode::Warn, Verdict::Never, None)
    }

    pub fn is_quiet(&self) -> bool {
        self.findings.iter().all(Finding::is_silent)
    }

    /// Withdraws a denial, and says why.
    pub fn doubt(&mut self, doubt: Doubt) {
        self.findings
            .iter_mut()
            .for_each(|finding| finding.soften_to(Verdict::Unknown));
        self.findings
            .push(Finding::new(Cause::Doubt(doubt), Path::default()));
        self.decide();
    }

    /// Withdraws only the faults whose proof has this basis, and says why.
    pub(super) fn doubt_those_on(&mut self, basis: Basis, doubt: Doubt) {
        feasibility::doubt(basis, doubt, Path::default(), &mut self.findings);
    }

    /// The kinds of the namespace's own objects that its faults rest on.
    pub fn decisive_kinds(&self, namespace: &NamespaceState) -> Vec<Kind> {
        let codes = || self.faults().map(Finding::code);
        let rests_on_quotas = codes().any(|code| {
            matches!(
                code,
                Code::QuotaTooSmall
                    | Code::QuotaNeedsSize
                    | Code::ReplicaLimit
                    | Code::RolloutDeadlock
            )
        });
        // A LimitRange that is not there yet can cure only the lack of a size.
        let rests_on_ranges = if namespace.limit_ranges.is_empty() {
            codes().any(|code| code == Code::QuotaNeedsSize)
        } else {
            rests_on_quotas || codes().any(|code| code.rests_on(Basis::Sizes))
        };
        let mut kinds = vec![Kind::Namespace];
        kinds.extend(rests_on_quotas.then_some(Kind::ResourceQuota));
        kinds.extend(rests_on_ranges.then_some(Kind::LimitRange));
        kinds
    }

    /// Whether a fresher view of the cluster could lift the denial.
    pub fn depends_on_cluster(&self) -> bool {
        !self
            .faults()
            .any(|finding| finding.code().rests_on(Basis::ObjectAlone))
    }
}
