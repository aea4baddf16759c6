//! The custom resources that make pods.
//!
//! A kind is an entry in a table, which says where its pods are described. Reading a resource by its entry turns each
//! group of pods into a plain workload, and records where each field came from. `judge::custom` judges those
//! workloads, and points what it finds back at the resource.

mod entry;
mod group;
mod notation;
mod reader;
mod search;
mod template;
mod tree;

use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::Value;

pub use self::{
    entry::CustomKind,
    search::with_templates,
    tree::{get, nested, path_of},
};
use self::{entry::GroupEntry, reader::Reader};
use super::{
    object::{CustomResource, Meta, Object, PodGroup, ShapeFault},
    path::{self, Path},
    schema::Decoder,
    yaml,
};

/// Each group costs as much as a workload to judge, and may take a trial pod.
const MOST_GROUPS: usize = 100;

static BUILT_IN: LazyLock<Arc<[CustomKind]>> = LazyLock::new(|| {
    let table = include_str!("../../charts/podfit/custom-kinds.yaml");
    // A test reads an example of every kind, so a fault in the file cannot go unnoticed.
    yaml::decode::<Vec<CustomKind>>(table)
        .unwrap_or_default()
        .into()
});

/// The table of custom kinds. The default is the built-in one.
#[derive(Clone, Debug)]
pub struct CustomKinds(Arc<[CustomKind]>);

impl Default for CustomKinds {
    fn default() -> Self {
        Self(BUILT_IN.clone())
    }
}

impl CustomKinds {
    pub fn none() -> Self {
        Self(Arc::default())
    }

    /// Adds entries, each in the place of any earlier one for its kind. An entry without pods removes its kind.
    pub fn with(&self, entries: Vec<CustomKind>) -> Self {
        let mut kinds = self.0.to_vec();
        for entry in entries {
            kinds.retain(|known| {
                known.group != entry.group || !known.kind.eq_ignore_ascii_case(&entry.kind)
            });
            if !entry.pods.is_empty() {
                kinds.push(entry);
            }
        }
        Self(kinds.into())
    }

    /// The part of the table that describes these objects.
    pub fn of<'a>(&self, objects: &(impl Iterator<Item = &'a Object> + Clone)) -> Self {
        let is_used = |entry: &&CustomKind| {
            objects
                .clone()
                .any(|object| entry.is(object.api_version(), object.kind_name()))
        };
        Self(self.iter().filter(is_used).cloned().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &CustomKind> {
        self.0.iter()
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<&CustomKind> {
        self.iter().find(|entry| entry.is(api_version, kind))
    }

    /// The plural of a kind in the table, or of one through which such a kind owns its pods.
    pub fn plural(&self, api_version: &str, kind: &str) -> Option<&str> {
        if let Some(entry) = self.find(api_version, kind) {
            return Some(&entry.plural);
        }
        self.iter()
            .flat_map(|entry| &entry.through)
            .find(|link| link.is(api_version, kind))
            .map(|link| link.plural.as_str())
    }
}

impl CustomKind {
    /// Reads an object of this kind. One that is laid out otherwise than the entry says is no error, but has no groups.
    pub fn read(&self, api_version: &str, mut document: Value) -> Object {
        // An item of a typed list states neither.
        *tree::slot(&mut document, Path::of(&["apiVersion"]).steps()) = api_version.into();
        if !document["kind"].is_string() {
            document["kind"] = self.kind.as_str().into();
        }
        resource(document, Some(self), |reader| self.read_groups(reader))
    }

    fn read_groups(&self, reader: &Reader) -> Result<Vec<PodGroup>, ShapeFault> {
        let mut described: Vec<(&GroupEntry, Reader)> = Vec::new();
        for entry in &self.pods {
            let items = entry.items(reader)?;
            described.extend(items.into_iter().map(|item| (entry, item)));
        }
        if described.is_empty() {
            return Err(ShapeFault {
                field: Path::of(&["spec"]),
                cause: "it describes no pods where they are expected".to_owned(),
            });
        }
        if described.len() > MOST_GROUPS {
            return Err(ShapeFault {
                field: Path::of(&["spec"]),
                cause: format!("it has more than {MOST_GROUPS} groups of pods"),
            });
        }
        let mut groups = Vec::new();
        for (entry, item) in described {
            if item.meets(entry.r#if.as_ref(), entry.unless.as_ref())? {
                groups.push(group::read(self, entry, &item)?);
            }
        }
        group::find_peers(&mut groups);
        Ok(groups)
    }
}

fn resource(
    mut document: Value,
    entry: Option<&CustomKind>,
    read_groups: impl FnOnce(&Reader) -> Result<Vec<PodGroup>, ShapeFault>,
) -> Object {
    let (metadata, fault) = read_metadata(&document);
    let unversioned = Meta {
        resource_version: "".into(),
        creation_timestamp: "".into(),
        ..metadata.clone()
    };
    let kept = serde_json::json!({
        "apiVersion": document["apiVersion"],
        "kind": document["kind"],
        "metadata": path::json(&unversioned),
    })
    .into();
    let reader = Reader::new(&document, &kept);
    let groups = match fault {
        Some(fault) => Err(fault),
        None => read_groups(&reader),
    };
    let ending = entry.and_then(|entry| entry.finished.as_ref());
    let is_finished = matches!(reader.witness(ending), Ok(Some(_)));
    // These can be larger than all the rest, and no fix has a use for them.
    tree::remove(&mut document, &[], "status");
    tree::remove(&mut document, &["metadata"], "managedFields");
    let mut fields_read = kept.into_inner();
    if groups.is_err() {
        // Half of a misshapen object could pass for a whole one.
        tree::remove(&mut fields_read, &[], "spec");
    }
    Object::CustomResource(Box::new(CustomResource {
        api_version: document["apiVersion"].as_str().unwrap_or("").into(),
        kind: document["kind"].as_str().unwrap_or("").into(),
        metadata,
        adds: entry.map(|entry| entry.adds),
        is_finished,
        groups: groups.map(|groups| groups.into_iter().map(Arc::new).collect()),
        document: document.into(),
        fields_read: fields_read.into(),
    }))
}

/// Metadata that cannot be decoded still gives the names, for the warning to use.
fn read_metadata(document: &Value) -> (Meta, Option<ShapeFault>) {
    let written = &document["metadata"];
    match Meta::deserialize(Decoder::lenient(written)) {
        Ok(metadata) => (metadata, None),
        Err(error) => {
            let names = Meta {
                name: written["name"].as_str().unwrap_or("").into(),
                namespace: written["namespace"].as_str().unwrap_or("").into(),
                ..Meta::default()
            };
            let within = error.field.map(|field| path_of(&field.pointer));
            let fault = ShapeFault {
                field: Path::of(&["metadata"]).join(within.unwrap_or_default().steps()),
                cause: error.cause.to_string(),
            };
            (names, Some(fault))
        }
    }
}
