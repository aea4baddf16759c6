//! Node groups as the clouds' own tools print them. Each description is recognised by its fields.
//!
//! A label that a declaration lacks could mean a wrong denial, so one fault fails the whole input.

mod aks;
mod cluster_api;
mod eks;
mod gke;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{
    Fault, Item,
    document::{self, Document},
    limit,
    source_file::SourceFile,
    yaml::range_within,
};
use crate::core::{
    object::{Effect, Labels, Resources, Str, Taint, is_label_key, is_label_value},
    schema::Decoder,
};

/// The keys under which the tools print a description, or a list of them.
const WRAPPERS: [&str; 5] = [
    "/nodegroup",
    "/AutoScalingGroups",
    "/agentPoolProfiles",
    "/nodePools",
    "/items",
];

type Reader = fn(&Item, &mut Descriptions) -> Result<(), Fault>;

/// For each format, a field that only its descriptions have.
const FORMATS: &[(&str, Reader)] = &[
    ("/nodegroupName", eks::read_nodegroup),
    ("/AutoScalingGroupName", eks::read_scaling_group),
    ("/osType", aks::read),
    ("/config/machineType", gke::read),
    ("/spec", cluster_api::read),
];

/// The nodes that one of Cluster Autoscaler's groups can bring.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// The name in the autoscaler's status, with `*` for what the description does not tell.
    pub name: Str,
    pub labels: Labels,
    pub taints: BTreeSet<Taint>,
    /// Empty unless the description gives the size and every device.
    pub allocatable: Resources,
}

#[derive(Default)]
pub struct Groups {
    /// By name.
    pub autoscaled: BTreeMap<Str, Group>,
    /// The names of those that no autoscaler grows.
    pub fixed: BTreeSet<Str>,
}

/// What has been read so far. AWS describes a group in two halves, which are joined at the end.
#[derive(Default)]
struct Descriptions {
    groups: Groups,
    aws: eks::Halves,
}

pub fn read_groups(paths: &[PathBuf]) -> Result<Groups, Fault> {
    let mut descriptions = Descriptions::default();
    for path in paths {
        let source = SourceFile::read(path, limit::MANIFEST_FILE)?;
        let roots = roots(&source)?;
        if roots.is_empty() {
            let hint = "see whether the command that should have filled it failed".to_owned();
            return Err(Fault::in_file(&source.name, "it is empty").hint(hint));
        }
        for root in roots {
            descriptions.read(&root, 0)?;
        }
    }
    descriptions.aws.join(&mut descriptions.groups)?;
    Ok(descriptions.groups)
}

/// The YAML documents of a file, or the JSON values that stand in it one after another.
fn roots(source: &Rc<SourceFile>) -> Result<Vec<Item>, Fault> {
    let mut allowance = limit::alias_bytes(source.text.len());
    let mut roots = Vec::new();
    for range in document::split(&source.text) {
        let stream = serde_json::Deserializer::from_str(&source.text[range.clone()]);
        match stream.into_iter().collect::<Result<Vec<&RawValue>, _>>() {
            Ok(values) => roots.extend(values.iter().map(|value| {
                let range = range_within(&source.text, value.get());
                Item::whole(Document::from_json(source, range))
            })),
            Err(_) => roots.push(Item::whole(Document::from_yaml(
                source,
                range,
                &mut allowance,
            )?)),
        }
    }
    roots.retain(|root| !matches!(root.json(), "" | "null"));
    Ok(roots)
}

impl Descriptions {
    fn read(&mut self, item: &Item, depth: usize) -> Result<(), Fault> {
        if depth == limit::NESTED_LISTS {
            return Err(unrecognised(item));
        }
        if let Some(elements) = item.elements() {
            return elements
                .iter()
                .try_for_each(|element| self.read(element, depth + 1));
        }
        if let Some((_, read)) = FORMATS.iter().find(|(field, _)| item.has(field)) {
            return read(item, self);
        }
        match WRAPPERS.iter().find_map(|key| item.at(key)) {
            Some(wrapped) => self.read(&wrapped, depth + 1),
            None => Err(unrecognised(item)),
        }
    }
}

fn unrecognised(item: &Item) -> Fault {
    let hint = "give the whole output, as JSON or YAML, of `aws eks describe-nodegroup` and `aws autoscaling \
                describe-auto-scaling-groups`, `az aks nodepool list`, `gcloud container node-pools list --format \
                json`, or `kubectl get machinedeployments,machinepools -o json`";
    item.fault("this is no description of a node group that podfit knows")
        .hint(hint.to_owned())
}

/// Decodes a description, which must have the fields that its tool always prints.
fn describe<T: DeserializeOwned>(item: &Item, required: &[&str]) -> Result<T, Fault> {
    let value = item.value()?;
    let is_missing = |key: &&&str| value[key].is_null() || value[key] == "";
    if let Some(missing) = required.iter().find(is_missing) {
        let hint = "give the tool's whole output, without --query or a projection".to_owned();
        return Err(item.fault(format_args!("{missing} is not set")).hint(hint));
    }
    T::deserialize(Decoder::lenient(&value)).map_err(|error| error.in_item(item))
}

impl Groups {
    /// Adds a group that `item` describes.
    fn add(&mut self, group: &Group, item: &Item) -> Result<(), Fault> {
        let taints = group.taints.iter().map(|taint| (&taint.key, &taint.value));
        let mut pairs = group.labels.iter().chain(taints);
        if let Some((key, value)) =
            pairs.find(|(key, value)| !is_label_key(key) || !is_label_value(value))
        {
            let (name, pair) = (&group.name, format!("{key}={value}"));
            return Err(item.fault(format_args!("{name}: no node can have {pair:?}")));
        }
        drop(pairs);
        let known = self.autoscaled.entry(group.name.clone());
        if known.or_insert_with(|| group.clone()) != group {
            let cause = format_args!("{} is described twice, in different ways", group.name);
            let hint = "give the files of one cluster, taken at one time".to_owned();
            return Err(item.fault(cause).hint(hint));
        }
        Ok(())
    }
}

impl Group {
    /// Gives it a label that its cloud sets, unless the description has that label already.
    fn label(&mut self, key: &'static str, value: &str) {
        if !self.labels.contains(key) {
            self.labels.insert(Str::new_static(key), value.into());
        }
    }
}

/// A taint as the APIs of AWS and Google spell it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
struct CloudTaint {
    key: Str,
    #[serde(default)]
    value: Str,
    effect: CloudEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum CloudEffect {
    NoSchedule,
    NoExecute,
    PreferNoSchedule,
}

impl From<CloudTaint> for Taint {
    fn from(CloudTaint { key, value, effect }: CloudTaint) -> Self {
        let effect = match effect {
            CloudEffect::NoSchedule => Effect::NoSchedule,
            CloudEffect::NoExecute => Effect::NoExecute,
            CloudEffect::PreferNoSchedule => Effect::PreferNoSchedule,
        };
        Self { key, value, effect }
    }
}
