//! Cluster Autoscaler's status. It names node groups and counts their nodes, but gives no labels, taints or sizes.

use k8s_openapi::jiff::{civil::DateTime, tz::TimeZone};

use crate::core::{
    object::{AUTOSCALER_STATUS, ConfigMap, Str, Timestamp, fields},
    yaml,
};

fields! {
    pub struct Status {
        time: Str,
        cluster_wide: Group,
        node_groups: Vec<Group>,
    }

    pub struct Group {
        name: Str,
        health: Health,
    }

    pub struct Health {
        max_size: u32,
        cloud_provider_target: u32,
        node_counts: NodeCounts,
    }

    pub struct NodeCounts {
        registered: Registered,
    }

    pub struct Registered {
        total: Option<u32>,
        ready: Option<u32>,
    }
}

impl Status {
    /// Whether a ConfigMap holds a status. One that was renamed is known by its text.
    pub fn is_in(map: &ConfigMap) -> bool {
        map.metadata.name == AUTOSCALER_STATUS || map.data.status.contains("nodeGroups")
    }

    /// An autoscaler that is starting up, or older than 1.30, writes no groups that this can read.
    pub fn read(map: &ConfigMap) -> Self {
        yaml::decode(&map.data.status).unwrap_or_default()
    }

    /// When it was written. The autoscaler prints that as Go does: `2027-01-04 14:36:30.32 +0000 UTC`.
    pub fn written(&self) -> Option<Timestamp> {
        let time: DateTime = self.time.strip_suffix(" +0000 UTC")?.parse().ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    }

    /// How many Nodes the cluster had then, in a group or not.
    pub fn node_count(&self) -> u64 {
        let in_groups = self
            .node_groups
            .iter()
            .filter_map(|group| group.health.node_counts.registered.total);
        self.cluster_wide.size().max(in_groups.map(u64::from).sum())
    }
}

impl Group {
    /// Its nodes, including those that are starting or leaving.
    pub fn size(&self) -> u64 {
        self.health
            .node_counts
            .registered
            .total
            .unwrap_or(self.health.cloud_provider_target)
            .into()
    }

    /// Its nodes that have their final labels, taints and devices.
    pub fn ready(&self) -> u64 {
        self.health
            .node_counts
            .registered
            .ready
            .map_or_else(|| self.size(), u64::from)
    }

    pub fn max_size(&self) -> u64 {
        self.health.max_size.into()
    }
}
