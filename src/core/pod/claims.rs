//! The PersistentVolumeClaims of a workload's pods: those that exist, and those that controllers will make from templates.
//! Upstream: `pkg/controller/{statefulset,volume/ephemeral}`.

use std::collections::BTreeSet;

use smol_str::format_smolstr;

use super::{Binding, EffectivePod, Subject, Unbound};
use crate::core::{
    cluster::{AccessModes, Claim, ClaimRequest, View},
    object::{Kind, PersistentVolumeClaim, Quantity, Str},
    path::Path,
};

/// Only so many of a pod's unbound claims are matched with volumes, node by node.
const MOST_UNBOUND: usize = 8;

pub struct PodClaim<'a> {
    pub name: Str,
    pub source: ClaimSource,
    pub modes: AccessModes,
    pub binding: Binding<'a>,
    /// `None` for a claim that exists, and so has been through admission.
    pub new: Option<NewClaim>,
}

/// Where the object asks for a claim.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClaimSource {
    /// The volume at this index names a claim, which all replicas share.
    Named(usize),
    /// The volume at this index is a generic ephemeral one, so each pod gets a claim that ends with it.
    Ephemeral(usize),
    /// A StatefulSet's claim template at this index gives these replicas a claim each.
    Template(usize, Replicas),
}

/// Some replicas of a StatefulSet that are alike in their claims.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Replicas {
    /// How many replicas come before the first of them.
    pub position: u32,
    pub count: u32,
}

/// What quotas and LimitRanges see of a claim.
pub struct NewClaim {
    pub class: Str,
    pub size: Quantity,
}

impl PodClaim<'_> {
    /// The field that names the claim, or that holds the spec of its template.
    pub fn field(&self, subject: Subject) -> Path {
        let volume = |index| subject.spec_path().field("volumes").index(index);
        match self.source {
            ClaimSource::Named(index) => {
                volume(index).fields(&["persistentVolumeClaim", "claimName"])
            }
            ClaimSource::Ephemeral(index) => {
                volume(index).fields(&["ephemeral", "volumeClaimTemplate", "spec"])
            }
            ClaimSource::Template(index, _) => Path::of(&["spec", "volumeClaimTemplates"])
                .index(index)
                .field("spec"),
        }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.source, ClaimSource::Named(_))
    }

    /// The replicas that use it, unless all do.
    pub fn only_for(&self, subject: Subject) -> Option<Replicas> {
        match self.source {
            ClaimSource::Template(_, replicas) if replicas.count < subject.replicas => {
                Some(replicas)
            }
            ClaimSource::Template(..) | ClaimSource::Named(_) | ClaimSource::Ephemeral(_) => None,
        }
    }
}

impl EffectivePod<'_> {
    /// How many claims like this unbound one the workload's pods need volumes for.
    pub fn copies(&self, claim: &PodClaim) -> usize {
        let copies = match claim.source {
            ClaimSource::Named(_) => 1,
            ClaimSource::Ephemeral(_) => self.subject.replicas,
            ClaimSource::Template(index, _) => self.subject.replicas - self.replicas_served(index),
        };
        copies as usize
    }

    /// How many replicas need no new volume for their claim from the template at this index.
    pub fn replicas_served(&self, template: usize) -> u32 {
        let served = self.claims.iter().filter_map(|claim| match claim.source {
            ClaimSource::Template(index, replicas)
                if index == template && claim.binding.unbound().is_none() =>
            {
                Some(replicas.count)
            }
            _ => None,
        });
        served.sum()
    }

    /// The claims that the next pod to start has to get volumes for.
    pub fn unbound_claims(&self) -> Vec<(&PodClaim<'_>, &Unbound<'_>)> {
        let unbound = self
            .claims
            .iter()
            .filter_map(|claim| Some((claim, claim.binding.unbound()?)));
        let mut claims: Vec<_> = unbound.collect();
        let next = claims
            .iter()
            .find_map(|(claim, _)| claim.only_for(self.subject));
        claims.retain(|(claim, _)| {
            claim
                .only_for(self.subject)
                .is_none_or(|own| Some(own) == next)
        });
        claims.truncate(MOST_UNBOUND);
        claims
    }
}

/// The claims of the pod's volumes come first, and then those of each group of replicas in turn.
pub(super) fn of<'a>(subject: Subject<'a>, view: View<'a>) -> Vec<PodClaim<'a>> {
    let templates = subject
        .workload
        .map_or(&[][..], |workload| &workload.volume_claim_templates);
    let mut claims = Vec::new();
    for (index, volume) in subject.spec().volumes.iter().enumerate() {
        // A claim template replaces the volume of its name.
        if templates
            .iter()
            .any(|template| template.metadata.name == volume.name)
        {
            continue;
        }
        if let Some(named) = &volume.persistent_volume_claim {
            let name = named.claim_name.clone();
            claims.push(resolve(name, ClaimSource::Named(index), None, view));
        } else if let Some(ephemeral) = &volume.ephemeral {
            // A workload's pods have names that are not known yet.
            let pod = if subject.kind == Kind::Pod {
                subject.meta.name.as_str()
            } else {
                "<pod>"
            };
            let name = format_smolstr!("{pod}-{}", volume.name);
            claims.push(resolve(
                name,
                ClaimSource::Ephemeral(index),
                Some(&ephemeral.volume_claim_template),
                view,
            ));
        }
    }
    if let Some(workload) = subject.workload
        && !templates.is_empty()
    {
        let start = u64::from(workload.ordinals.start);
        for replicas in replica_groups(subject, templates, start, view) {
            let ordinal = start + u64::from(replicas.position);
            for (index, template) in templates.iter().enumerate() {
                let name = format_smolstr!("{}{ordinal}", name_prefix(template, subject));
                claims.push(resolve(
                    name,
                    ClaimSource::Template(index, replicas),
                    Some(template),
                    view,
                ));
            }
        }
    }
    claims
}

fn name_prefix(template: &PersistentVolumeClaim, subject: Subject) -> Str {
    format_smolstr!("{}-{}-", template.metadata.name, subject.meta.name)
}

/// A replica with a claim or a reserved volume of its own is a group by itself. The others make up one group.
fn replica_groups(
    subject: Subject,
    templates: &[PersistentVolumeClaim],
    start: u64,
    view: View,
) -> Vec<Replicas> {
    let mut known = BTreeSet::new();
    for template in templates {
        let prefix = name_prefix(template, subject);
        let position = |name: &Str| {
            u32::try_from(
                name[prefix.len()..]
                    .parse::<u64>()
                    .ok()?
                    .checked_sub(start)?,
            )
            .ok()
        };
        let names = view
            .cluster
            .storage
            .claims_starting_with(view.namespace_name, &prefix);
        known.extend(
            names
                .filter_map(position)
                .filter(|position| *position < subject.replicas),
        );
    }
    let mut groups: Vec<Replicas> = known
        .iter()
        .map(|&position| Replicas { position, count: 1 })
        .collect();
    if let Some(position) = (0..subject.replicas).find(|position| !known.contains(position)) {
        let count = subject.replicas - u32::try_from(known.len()).unwrap_or(subject.replicas);
        groups.insert(position as usize, Replicas { position, count });
    }
    groups
}

fn resolve<'a>(
    name: Str,
    source: ClaimSource,
    template: Option<&PersistentVolumeClaim>,
    view: View<'a>,
) -> PodClaim<'a> {
    let storage = &view.cluster.storage;
    let (modes, binding, new) = match (storage.claim(view.namespace_name, &name), template) {
        (Some(claim), _) => (claim.modes, Binding::of(&name, claim, view), None),
        (None, None) => (AccessModes::default(), Binding::Missing, None),
        (None, Some(template))
            if template.spec.access_modes.is_empty() || !view.knows_storage() =>
        {
            (AccessModes::default(), Binding::Unknown, None)
        }
        (None, Some(template)) => {
            let (claim, request) = (Claim::of(template), ClaimRequest::of(template));
            let new = NewClaim {
                class: storage.class_of(&request),
                size: request.size,
            };
            (claim.modes, Binding::of(&name, &claim, view), Some(new))
        }
    };
    PodClaim {
        name,
        source,
        modes,
        binding,
        new,
    }
}
