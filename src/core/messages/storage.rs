//! The sentences about PersistentVolumeClaims.

use super::Voice;
use crate::core::{
    cluster::Misfit,
    finding::{BoundKind, ClaimFault, ClaimLimit, ClaimState, SecondUser, Unprovisioned},
    object::resource,
    pod::Obstacle,
};

const OWN_CLAIMS: &str =
    "give each replica a claim of its own, with a StatefulSet's volumeClaimTemplates";
const JOIN_IT: &str =
    "keep the two on one node with a required pod affinity on kubernetes.io/hostname";

pub(super) fn message(fault: &ClaimFault, voice: Voice) -> String {
    let claim = format!("PersistentVolumeClaim \"{}\"", fault.claim);
    let waits = |state: &str| format!("the pod waits for {claim}, which {state}");
    match &fault.state {
        ClaimState::OutOfRange {
            range,
            kind,
            bound,
            size,
        } => format!(
            "LimitRange \"{range}\" needs a claim to request at {} {} of storage, and {claim} would request {}",
            if *kind == BoundKind::Min {
                "least"
            } else {
                "most"
            },
            bound.show(resource::STORAGE),
            size.show(resource::STORAGE)
        ),
        ClaimState::NeedsScheduler { class, .. } => format!(
            "nodeName skips the scheduler, which alone binds {claim}, because {} is WaitForFirstConsumer",
            class_name(class, voice)
        ),
        ClaimState::Missing => waits("does not exist"),
        ClaimState::Deleting => waits("is being deleted"),
        ClaimState::Unbound => waits("is not bound yet"),
        ClaimState::Stuck(volume, obstacle) => {
            let why = match obstacle {
                Obstacle::Absent => "does not exist",
                Obstacle::Taken => "belongs to another claim",
                Obstacle::Released => {
                    "is Released, and binds again only once its claimRef is removed"
                }
                Obstacle::Misfit(mismatch) => lack(*mismatch),
            };
            waits(&format!("names the volume \"{volume}\", and that {why}"))
        }
        ClaimState::NoVolume { why, .. } => waits(&format!(
            "cannot bind: {}, and no free volume matches it",
            unprovisioned(why, voice)
        )),
        ClaimState::OutOfReach => waits(
            "finds no free volume on a node that accepts the pod: those that match are on other nodes, or its other claims need them",
        ),
        ClaimState::MayBindOutOfReach => format!(
            "the pod may never start: {claim} binds before the pod has a node, and may take a volume that no node which accepts the pod can reach"
        ),
        ClaimState::ProvisionedOutOfReach(class) => format!(
            "the pod may never start: {claim} gets its volume within the allowedTopologies of {}, and no node that accepts the pod is there",
            class_name(class, voice)
        ),
        ClaimState::MayLoseVolume => format!(
            "the pod may never start: another of its claims may take the free volume that {claim} needs"
        ),
        ClaimState::MayGoToProvisioner(class) => format!(
            "the pod may never start: the scheduler may choose a node where no volume matches {claim}, and {} cannot provision for a selector",
            class_name(class, voice)
        ),
        ClaimState::HeldByPod => waits("is ReadWriteOncePod, and in use by another pod"),
        ClaimState::HeldByNode => {
            waits("is ReadWriteOnce, and in use on a node that does not accept the pod")
        }
        ClaimState::MayHang(user) => {
            let who = match user {
                SecondUser::Replica => "a second replica may hang",
                SecondUser::Rollout => "a rollout may hang",
                SecondUser::OtherWorkload => "the pod may hang",
            };
            let why = match user {
                SecondUser::Replica => "it cannot attach to two nodes at once",
                SecondUser::Rollout => {
                    "the new pod may land on another node while the old one holds it"
                }
                SecondUser::OtherWorkload => {
                    "another pod uses it, perhaps on another node than this one gets"
                }
            };
            format!("{who}: {claim} is ReadWriteOnce, and {why}")
        }
    }
}

pub(super) fn notes(fault: &ClaimFault, voice: Voice) -> Vec<String> {
    let mut notes = Vec::new();
    match &fault.state {
        ClaimState::NoVolume { why, nearest } if voice.may_reveal() => {
            if let Unprovisioned::ClassMissing { meant, default, .. } = why {
                let hint = meant
                    .as_ref()
                    .map(|meant| format!("did you mean \"{meant}\"?"));
                notes.extend(
                    hint.or(default
                        .as_ref()
                        .map(|name| format!("the default class is \"{name}\""))),
                );
            }
            notes.extend(
                nearest.map(|mismatch| {
                    format!("the free volume that comes nearest {}", lack(mismatch))
                }),
            );
        }
        ClaimState::MayBindOutOfReach => notes.push(
            "a StorageClass with volumeBindingMode WaitForFirstConsumer prevents this".to_owned(),
        ),
        ClaimState::MayLoseVolume => notes.push(
            "name each claim's volume with volumeName, or give each claim a selector".to_owned(),
        ),
        ClaimState::MayGoToProvisioner(_) => notes.push(
            "a StorageClass with the provisioner kubernetes.io/no-provisioner prevents this"
                .to_owned(),
        ),
        ClaimState::MayHang(SecondUser::Replica) => notes.push(format!(
            "{OWN_CLAIMS}, or run one replica with the strategy Recreate"
        )),
        ClaimState::MayHang(SecondUser::OtherWorkload) => notes.push(JOIN_IT.to_owned()),
        _ => {}
    }
    notes
}

/// A claim that names no class gets the cluster's default, whose name is not the author's to know.
pub(super) fn class_name(class: &str, voice: Voice) -> String {
    if voice.may_reveal() {
        format!("StorageClass \"{class}\"")
    } else {
        "its StorageClass".to_owned()
    }
}

fn unprovisioned(why: &Unprovisioned, voice: Voice) -> String {
    match why {
        Unprovisioned::ClassMissing { class, .. } => {
            format!("StorageClass \"{class}\" does not exist")
        }
        Unprovisioned::NoDefaultClass => {
            "it names no StorageClass, the cluster has no default one".to_owned()
        }
        Unprovisioned::EmptyClassName => {
            "storageClassName: \"\" switches provisioning off".to_owned()
        }
        Unprovisioned::NoProvisioner(class) => {
            format!("{} has no provisioner", class_name(class, voice))
        }
        Unprovisioned::HasSelector => "nothing provisions a claim that has a selector".to_owned(),
    }
}

fn lack(mismatch: Misfit) -> &'static str {
    match mismatch {
        Misfit::Class => "is of another StorageClass than the claim",
        Misfit::Size => "is too small",
        Misfit::AccessModes => "lacks an access mode that the claim asks for",
        Misfit::VolumeMode => "has another volumeMode",
        Misfit::AttributesClass => "has another volumeAttributesClassName",
        Misfit::Selector => "does not match the claim's selector",
    }
}

pub(super) fn limit(claim: &str, how: ClaimLimit, pods: u64) -> String {
    match how {
        ClaimLimit::OnePod => {
            format!("claim \"{claim}\" is ReadWriteOncePod, so only one pod can use it")
        }
        ClaimLimit::OneNode => format!(
            "claim \"{claim}\" is ReadWriteOnce or local, so its pods must share a node, and only {pods} can"
        ),
        ClaimLimit::FreeVolumes => format!(
            "each pod needs a volume of its own for a claim such as \"{claim}\", nothing provisions one, and those within reach serve {pods}"
        ),
        ClaimLimit::Topologies => format!(
            "claim \"{claim}\" is provisioned within its class's allowedTopologies, where only {pods} can run"
        ),
        ClaimLimit::Refused => format!(
            "claim \"{claim}\" of a new replica is outside a LimitRange, or never binds because of nodeName"
        ),
    }
}

/// The way out of a limit that sharing a claim sets.
pub(super) fn limit_note(how: ClaimLimit) -> Option<String> {
    matches!(how, ClaimLimit::OnePod | ClaimLimit::OneNode)
        .then(|| format!("to run more, {OWN_CLAIMS}"))
}
