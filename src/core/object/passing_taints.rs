//! Taints that a node loses by itself.

/// The keys of the taints that mark a state which a node leaves by itself.
const KEYS: &[&str] = &[
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cluster.x-k8s.io/uninitialized",
    "node.cluster.x-k8s.io/shutdown",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "karpenter.sh/unregistered",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "cloud.google.com/impending-node-termination",
    "cloud.google.com/gke-quick-remove",
    "autoscaling.gke.io/defrag-candidate",
    "buffer.gke.io/standby-capacity-node-suspended",
    "NodeWithImpairedVolumes",
];

const BEGINNINGS: &[&str] = &[
    "readiness.k8s.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "aws-node-termination-handler/",
];

/// Kubernetes, Cilium, Istio, Gardener and the CSI drivers of AWS and Azure all name theirs so.
const ENDING: &str = "not-ready";

/// Whether a taint with this key passes on any cluster.
pub fn is_passing_taint(key: &str) -> bool {
    KEYS.contains(&key)
        || key.ends_with(ENDING)
        || BEGINNINGS
            .iter()
            .any(|beginning| key.starts_with(beginning))
}
