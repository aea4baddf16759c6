//! What podfit can find about PersistentVolumeClaims.

use super::{BoundKind, Code};
use crate::core::{
    cluster::Misfit,
    object::{Quantity, Str},
    pod::Obstacle,
};

/// A fault of the claim with this name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimFault {
    pub claim: Str,
    pub state: ClaimState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimState {
    // The pod never runs.
    OutOfRange {
        range: Str,
        kind: BoundKind,
        bound: Quantity,
        size: Quantity,
    },
    /// The pod names its node, which has this hostname label, and only the scheduler binds a claim of this class.
    NeedsScheduler {
        class: Str,
        hostname: Option<Str>,
    },

    // The claim does not bind.
    Missing,
    Deleting,
    Unbound,
    /// It names a volume that it cannot have.
    Stuck(Str, Obstacle),
    /// Nothing provisions a volume for it, and no free one matches. `nearest` is the fault of the best free one.
    NoVolume {
        why: Unprovisioned,
        nearest: Option<Misfit>,
    },

    // The claim binds, but not where the pod can run.
    /// The free volumes that match are all out of the pod's reach, or too few for its claims.
    OutOfReach,
    /// It binds without regard to the pod, and perhaps to a volume that is out of reach.
    MayBindOutOfReach,
    /// This class provisions at once, and only out of the pod's reach.
    ProvisionedOutOfReach(Str),

    // A free volume matches, but the claim may not get it.
    /// Another of the pod's claims may bind to the volume first.
    MayLoseVolume,
    /// It has a selector, and the scheduler may leave it to the provisioner of this class.
    MayGoToProvisioner(Str),

    // Its access mode is in the way.
    /// Another pod uses it, and it is ReadWriteOncePod.
    HeldByPod,
    /// It is ReadWriteOnce and in use on a node that does not accept the pod.
    HeldByNode,
    /// It is ReadWriteOnce, and nothing keeps this other pod on the node that has it.
    MayHang(SecondUser),
}

/// Why no volume is provisioned for a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unprovisioned {
    ClassMissing {
        class: Str,
        meant: Option<Str>,
        default: Option<Str>,
    },
    NoDefaultClass,
    EmptyClassName,
    NoProvisioner(Str),
    HasSelector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecondUser {
    Replica,
    Rollout,
    OtherWorkload,
}

/// How the claim with some name limits a workload's replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimLimit {
    /// It is ReadWriteOncePod.
    OnePod,
    /// It ties all its users to one node.
    OneNode,
    /// Each replica needs a free volume for such a claim.
    FreeVolumes,
    /// Its class provisions it where only so many pods have a place.
    Topologies,
    /// It is the first claim that a new replica needs, and can never be created or bound.
    Refused,
}

impl ClaimState {
    pub(super) fn code(&self) -> Code {
        match self {
            Self::OutOfRange { .. } => Code::LimitRange,
            Self::NeedsScheduler { .. } => Code::NeedsScheduler,
            Self::Missing
            | Self::Deleting
            | Self::Unbound
            | Self::Stuck(..)
            | Self::NoVolume { .. }
            | Self::OutOfReach
            | Self::MayBindOutOfReach
            | Self::MayLoseVolume
            | Self::MayGoToProvisioner(_)
            | Self::ProvisionedOutOfReach(_) => Code::ClaimPending,
            Self::HeldByPod | Self::HeldByNode => Code::ClaimInUse,
            Self::MayHang(_) => Code::ReadWriteOnce,
        }
    }
}
