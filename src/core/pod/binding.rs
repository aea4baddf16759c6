//! What becomes of a claim, whichever pod uses it. Upstream: `pkg/controller/volume/persistentvolume/pv_controller.go`.

use crate::core::{
    cluster::{Claim, ClaimPhase, ClaimRequest, Class, Misfit, Storage, View, Volume},
    object::Str,
};

pub enum Binding<'a> {
    /// It is bound to this volume, or is about to be.
    Bound(&'a Volume),
    /// It still needs a volume.
    Unbound(Box<Unbound<'a>>),
    Missing,
    Deleting,
    /// It names a volume that it cannot have.
    Stuck(Str, Obstacle),
    /// It is not bound, and podfit lacks what it would take to tell why.
    Unexplained,
    /// podfit sees nothing that is wrong with it, and no volume.
    Unknown,
}

/// Why a claim cannot have the volume that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Absent,
    Taken,
    Released,
    Misfit(Misfit),
}

pub struct Unbound<'a> {
    pub request: ClaimRequest,
    /// The class after defaulting, which is empty if it gets none.
    pub class_name: Str,
    pub class: Option<&'a Class>,
    storage: &'a Storage,
}

impl<'a> Binding<'a> {
    pub(super) fn of(name: &str, claim: &Claim, view: View<'a>) -> Self {
        let storage = &*view.cluster.storage;
        let named_volume = || {
            storage
                .volume(&claim.volume)
                .map_or(Self::Unknown, Self::Bound)
        };
        let request = match &claim.phase {
            ClaimPhase::Deleting => return Self::Deleting,
            ClaimPhase::Lost => return Self::Stuck(claim.volume.clone(), Obstacle::Absent),
            ClaimPhase::Bound => return named_volume(),
            ClaimPhase::Pending(request) => request,
        };
        let is_known = !claim.modes.is_empty() && view.knows_storage();
        if !claim.volume.is_empty() {
            return match obstacle(name, &claim.volume, request, view) {
                Some(obstacle) if is_known => Self::Stuck(claim.volume.clone(), obstacle),
                _ => named_volume(),
            };
        }
        if !is_known {
            return if may_wait_for_pod(request, storage) {
                Self::Unknown
            } else {
                Self::Unexplained
            };
        }
        let suits = |volume: &&Volume| {
            volume
                .offer
                .as_ref()
                .is_some_and(|offer| offer.suits_as_reserved(request))
        };
        if let Some(volume) = storage.reserved_for(view.namespace_name, name).find(suits) {
            return Self::Bound(volume);
        }
        let class_name = storage.class_of(request);
        Self::Unbound(Box::new(Unbound {
            request: (**request).clone(),
            class: storage.classes().get(&class_name),
            class_name,
            storage,
        }))
    }

    pub fn unbound(&self) -> Option<&Unbound<'a>> {
        if let Self::Unbound(unbound) = self {
            Some(unbound)
        } else {
            None
        }
    }
}

fn obstacle(claim: &str, volume: &str, request: &ClaimRequest, view: View) -> Option<Obstacle> {
    let storage = &view.cluster.storage;
    let Some(volume) = storage.volume(volume) else {
        return Some(Obstacle::Absent);
    };
    if volume.is_released {
        return Some(Obstacle::Released);
    }
    if let Some((namespace, name)) = &volume.claim {
        return (namespace != view.namespace_name || name != claim).then_some(Obstacle::Taken);
    }
    // A claim that names its volume is not held to its selector.
    match volume
        .offer
        .as_ref()?
        .mismatch(request, &storage.class_of(request))?
    {
        Misfit::Selector => None,
        mismatch => Some(Obstacle::Misfit(mismatch)),
    }
}

/// Without the mark of the default class, a claim that names no class may get any.
fn may_wait_for_pod(request: &ClaimRequest, storage: &Storage) -> bool {
    match &request.class {
        Some(name) => storage
            .classes()
            .get(name)
            .is_some_and(|class| class.waits_for_pod),
        None => storage.classes().values().any(|class| class.waits_for_pod),
    }
}

impl<'a> Unbound<'a> {
    /// The class that makes it a volume if no free one matches. No provisioner serves a claim with a selector.
    pub fn provisioned_by(&self) -> Option<&'a Class> {
        self.class
            .filter(|class| class.can_provision() && self.request.selector.is_empty())
    }

    /// Whether the scheduler chooses its volume, for the pod's node. Otherwise it binds at once, heedless of any pod.
    pub fn waits_for_pod(&self) -> bool {
        self.class.is_some_and(|class| class.waits_for_pod) && !self.request.has_selected_node
    }

    /// Whether every volume that matches it matches another claim too.
    pub fn matches_only_volumes_of(&self, other: &Self) -> bool {
        self.class_name == other.class_name && self.request.asks_no_less_than(&other.request)
    }

    /// The same, and no new volume will be made for it.
    pub fn needs_volumes_of(&self, other: &Self) -> bool {
        self.matches_only_volumes_of(other) && self.provisioned_by().is_none()
    }

    /// The free volumes that match it, the smallest first.
    pub fn matching(&self) -> impl Iterator<Item = &'a Volume> {
        let free = self.storage.free_volumes(&self.class_name);
        free.filter(|(_, offer)| offer.mismatch(&self.request, &self.class_name).is_none())
            .map(|(volume, _)| volume)
    }

    /// What is wrong with the free volume of its class that comes nearest to matching.
    pub fn nearest_mismatch(&self) -> Option<Misfit> {
        let free = self.storage.free_volumes(&self.class_name);
        free.filter_map(|(_, offer)| offer.mismatch(&self.request, &self.class_name))
            .max()
    }
}
