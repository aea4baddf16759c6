//! How many of a workload's pods can ever run together. Each limit is an upper bound, exact when it acts alone.

use super::{current_state::CurrentState, daemon, rollout};
use crate::core::{
    feasibility::NodeSource,
    finding::{
        Cause, ClaimLimit, Constraint, DaemonGap, Dependency, Finding, Fix, Limit, LimitReason,
    },
    object::{HOSTNAME, Kind, Labels, PodCount},
    pod::Stored,
    rules::{self, access_modes, host_ports, pod_affinity, pod_anti_affinity, resources},
};

/// A search for the limits that nodes set on a workload's pods.
pub(super) struct Search<'a> {
    /// Only limits below this many pods matter.
    pub enough: u64,
    /// The labels of the other pods.
    pub others: &'a Labels,
    /// The most pods that one node holds, by their ports and their anti-affinity.
    pub per_node: u64,
    pub limits: Vec<Limit>,
}

impl CurrentState<'_> {
    /// Adds a finding if some replicas can never run, or a rollout stalls. `replaced` is the workload before an update.
    pub fn limits(&self, replaced: Option<&dyn Stored>, findings: &mut Vec<Finding>) {
        let subject = self.pod.subject;
        let Some((wanted, limit)) = self.shortfall() else {
            let deadlock = rollout::deadlock(self, replaced);
            findings.extend(
                deadlock.or_else(|| {
                    access_modes::advice(&self.feasibility.feasible, self.pod, self.view)
                }),
            );
            return;
        };
        // A DaemonSet has no count, and a StatefulSet would drop its last replicas, not the stranded ones.
        let fewer_would_run =
            subject.kind != Kind::DaemonSet && !matches!(limit.reason, LimitReason::Volumes { .. });
        let count = u32::try_from(limit.pods)
            .ok()
            .filter(|count| *count > 0 && fewer_would_run);
        let fix = count.map(|count| {
            Fix::replicas(
                subject.replicas_path(),
                count,
                subject.needs_spare_place(count),
            )
        });
        let fix = match &limit.reason {
            LimitReason::DaemonNodes(gaps)
                if matches!(gaps.first(), Some((_, DaemonGap::Fargate))) =>
            {
                daemon::avoid_fargate(self.pod, self.view)
            }
            LimitReason::Claim(_, ClaimLimit::OnePod | ClaimLimit::OneNode)
                if count == Some(1) && subject.kind == Kind::Deployment =>
            {
                Some(Fix::alone(subject.replicas_path()))
            }
            _ => fix,
        };
        findings.push(Finding {
            fix,
            ..Finding::new(
                Cause::ReplicaLimit { wanted, limit },
                subject.replicas_path(),
            )
        });
    }

    /// How many pods are wanted, and the tightest limit if that is fewer.
    pub fn shortfall(&self) -> Option<(u64, Limit)> {
        let subject = self.pod.subject;
        let (wanted, mut limits) = match (subject.kind, u64::from(subject.replicas)) {
            (Kind::DaemonSet, _) => (self.feasibility.targeted.len() as u64, self.daemon_limits()),
            (_, 0 | 1) => return None,
            (_, replicas) => (
                replicas,
                self.node_limits(replicas, &self.pod.labels_of_sibling()),
            ),
        };
        limits.extend(rules::replica_limits(
            wanted,
            &self.feasibility.charges,
            self.pod,
            self.view,
        ));
        limits.extend(self.volume_limit());
        let tightest = limits.into_iter().min_by_key(|limit| limit.pods)?;
        // A Job's pods finish, so those that find no place run in a later wave.
        let runs_in_waves = subject
            .kind
            .controller()
            .is_some_and(|controller| controller.count == PodCount::Parallelism);
        (tightest.pods < wanted && !(runs_in_waves && tightest.pods > 0))
            .then_some((wanted, tightest))
    }

    fn daemon_limits(&self) -> Vec<Limit> {
        let Self {
            feasibility,
            pod,
            view,
            ..
        } = *self;
        let mut limits = Vec::from_iter(self.daemon_node_limit());
        limits.extend(access_modes::limit(|| Some(1), pod, view));
        if pod.heeds_other_pods() && feasibility.source == NodeSource::CurrentNode {
            for key in pod_anti_affinity::keys_repelling(&pod.labels, pod, view) {
                let domains = pod_anti_affinity::domains(key, &feasibility.targeted, view);
                limits.extend(domains.map(|pods| Limit {
                    pods,
                    reason: LimitReason::AntiAffinity { key: key.clone() },
                }));
            }
        }
        limits
    }

    /// The limits below `enough` that nodes set on the pod together with pods like it that have the labels `others`.
    pub fn node_limits(&self, enough: u64, others: &Labels) -> Vec<Limit> {
        let Self {
            feasibility, pod, ..
        } = *self;
        let has_other_scheduler = pod.needs_scheduler() && !pod.spec.uses_default_scheduler();
        let has_known_nodes = matches!(
            feasibility.source,
            NodeSource::CurrentNode | NodeSource::Pool(..)
        );
        if has_other_scheduler || !has_known_nodes {
            return Vec::new();
        }
        let port = host_ports::limit(&feasibility.feasible, pod);
        let mut search = Search {
            enough,
            others,
            per_node: if port.is_some() { 1 } else { u64::MAX },
            limits: Vec::new(),
        };
        if pod.heeds_other_pods() {
            self.add_affinity_limits(&mut search);
        }
        if let Some(limit) = port
            && limit.pods < enough
            && let Some(nodes) = self.growth().new_nodes()
        {
            search.limits.push(self.lifted(limit, nodes));
        }
        search.limits.extend(self.size_limit(enough));
        self.add_spread_limits(&mut search);
        self.add_claim_limits(&mut search);
        search.limits.retain(|limit| limit.pods < enough);
        search.limits
    }

    /// Anti-affinity also lowers the most pods that one node holds.
    fn add_affinity_limits(&self, search: &mut Search) {
        let Search {
            enough,
            others,
            ref mut per_node,
            ref mut limits,
        } = *search;
        let Self {
            feasibility,
            pod,
            view,
            ..
        } = *self;
        let feasible = &feasibility.feasible;
        if *others == *pod.labels_of_sibling() {
            limits.extend(pod_affinity::limit(feasible, pod, view));
        }
        for key in pod_anti_affinity::keys_repelling(others, pod, view) {
            let Some(current) = pod_anti_affinity::domains(key, feasible, view) else {
                continue;
            };
            *per_node = 1;
            if current < enough
                && let Some(added) = self.growth().new_domains(key)
            {
                let limit = Limit {
                    pods: current,
                    reason: LimitReason::AntiAffinity { key: key.clone() },
                };
                limits.push(if key == HOSTNAME {
                    self.lifted(limit, added)
                } else {
                    Limit {
                        pods: current + added,
                        ..limit
                    }
                });
            }
        }
        if view.cluster.sees_pods()
            && let Some(limit) = pod_affinity::domain_limit(
                feasible,
                *per_node,
                enough,
                others,
                &self.neighbours,
                pod,
                view,
            )
            && !self.growth().brings_nodes()
        {
            limits.push(limit);
        }
    }

    fn size_limit(&self, enough: u64) -> Option<Limit> {
        let Self {
            feasibility,
            pod,
            view,
            ..
        } = *self;
        let limit = resources::limit(&feasibility.feasible, enough, pod, view)?;
        let may_come = |name: &str| {
            resources::is_dynamic(name, pod, view)
                || !resources::pending_device(name, view.nodes()).is_empty()
        };
        if pod.requests.keys().any(|name| may_come(name)) {
            return None;
        }
        Some(self.lifted(limit, self.growth().capacity()))
    }

    /// A limit of the current nodes, with the pods that the nodes to come can hold on top.
    fn lifted(&self, limit: Limit, more_pods: u64) -> Limit {
        let reason = match self.growth().new_nodes() {
            Some(more) if more > 0 => LimitReason::MaxSize {
                current: self.feasibility.feasible.len(),
                more,
            },
            _ => limit.reason,
        };
        Limit {
            pods: limit.pods.saturating_add(more_pods),
            reason,
        }
    }

    fn add_spread_limits(&self, search: &mut Search) {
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
        for spread in self.spreads.iter().filter(|spread| spread.counts(others)) {
            let limit_with =
                |per_node| spread.limit(&feasibility.feasible, per_node, enough, pod, view);
            let Some(limit) = limit_with(Some(per_node)).filter(|limit| limit.pods < enough) else {
                continue;
            };
            if !self.growth().brings_nodes() {
                limits.push(limit);
            } else if self.growth().new_domains(spread.key()) == Some(0) {
                limits.extend(limit_with(None));
            }
        }
    }

    fn volume_limit(&self) -> Option<Limit> {
        let Self {
            feasibility, pod, ..
        } = *self;
        let mut stranded = feasibility
            .stranded
            .iter()
            .filter(|replica| !self.growth().reaches(&replica.volumes))
            .peekable();
        let first = *stranded.peek()?;
        let Constraint::Reach {
            to: Dependency::BoundVolume(claim) | Dependency::NewVolume { claim, .. },
            ..
        } = first.volumes.first()?
        else {
            return None;
        };
        // By default each replica starts only once the one before it is ready.
        let is_ordered =
            pod.subject.workload?.pod_management_policy != "Parallel" && self.running() == 0;
        let pods = if is_ordered {
            first.replicas.position
        } else {
            pod.subject.replicas - stranded.map(|group| group.replicas.count).sum::<u32>()
        };
        Some(Limit {
            pods: pods.into(),
            reason: LimitReason::Volumes {
                claim: claim.clone(),
            },
        })
    }
}
