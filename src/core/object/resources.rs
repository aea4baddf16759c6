//! What a pod requests and is limited to in all. Upstream: `component-helpers/resource/helpers.go`.

use super::{Container, PodSpec, Quantity, ResourceRequirements, Resources, Side, Str, resource};

impl ResourceRequirements {
    /// A container's entry on one side. A missing request is its limit, as API defaulting makes it.
    pub fn stated(&self, side: Side, name: &str) -> Option<Quantity> {
        self.side(side)
            .get(name)
            .or_else(|| self.limits.get(name))
            .copied()
    }
}

impl Container {
    pub fn stated(&self, side: Side, name: &str) -> Option<Quantity> {
        self.resources.as_ref()?.stated(side, name)
    }
}

fn entries(container: &Container, side: Side) -> impl Iterator<Item = (&Str, Quantity)> {
    container.resources.iter().flat_map(move |resources| {
        let copied = resources
            .limits
            .iter()
            .filter(move |(name, _)| side == Side::Requests && !resources.requests.contains(name));
        resources
            .side(side)
            .iter()
            .chain(copied)
            .map(|(name, quantity)| (name, *quantity))
    })
}

impl PodSpec {
    /// The most that the containers need at any one time.
    pub fn containers_total(&self, side: Side) -> Resources {
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        let start = |running: &mut Resources, container| {
            for (name, quantity) in entries(container, side) {
                let total = running.slot(name);
                *total = *total + quantity;
            }
        };
        for container in self.init_containers.iter() {
            if container.is_sidecar() {
                start(&mut running, container);
                continue;
            }
            for (name, quantity) in entries(container, side) {
                let most = peak.slot(name);
                *most = (*most).max(quantity + running.get(name).copied().unwrap_or_default());
            }
        }
        self.containers
            .iter()
            .for_each(|container| start(&mut running, container));
        for (name, quantity) in peak.iter() {
            let total = running.slot(name);
            *total = (*total).max(*quantity);
        }
        running
    }

    /// The containers' figure, or the pod's own where it states one.
    fn total_with_own(&self, side: Side, is_read: fn(&str) -> bool) -> Resources {
        let mut total = self.containers_total(side);
        for (name, quantity) in self
            .resources
            .iter()
            .flat_map(|resources| resources.side(side).iter())
        {
            if is_read(name) {
                total.insert(name.clone(), *quantity);
            }
        }
        total
    }

    /// The figure that LimitRanger holds against an item of the type Pod. It reads only CPU and memory at pod level.
    pub fn total_for_limit_range(&self, side: Side) -> Resources {
        self.total_with_own(side, |name| {
            matches!(name, resource::CPU | resource::MEMORY)
        })
    }

    pub fn total(&self, side: Side) -> Resources {
        let mut total = self.total_with_own(side, resource::is_pod_level);
        for (name, overhead) in self.overhead.iter() {
            // Overhead raises a limit, but does not create one.
            if side == Side::Requests || total.get(name).is_some_and(|limit| limit.is_positive()) {
                let sum = total.slot(name);
                *sum = *sum + *overhead;
            }
        }
        total
    }

    pub fn requests(&self) -> Resources {
        self.total(Side::Requests)
    }

    /// Upstream: `pkg/apis/core/v1/helper/qos/qos.go`.
    pub fn is_best_effort(&self) -> bool {
        let is_sized = |resources: &ResourceRequirements| {
            let mut entries = resources.requests.iter().chain(resources.limits.iter());
            entries.any(|(name, quantity)| {
                matches!(name.as_str(), resource::CPU | resource::MEMORY) && quantity.is_positive()
            })
        };
        match &self.resources {
            Some(resources) => !is_sized(resources),
            None => !self
                .containers
                .iter()
                .chain(self.init_containers.iter())
                .filter_map(|container| container.resources.as_ref())
                .any(is_sized),
        }
    }
}
