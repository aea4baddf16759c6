//! Puts a group's pod template together as its operator does, and records where each part was written.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    entry::{AntiAffinity, ContainerEntry, GroupEntry},
    reader::{Reader, expected},
    tree,
};
use crate::core::{
    object::{
        Additions, HOSTNAME, Link, Pod, PodGroup, REQUIRED, ShapeFault, Source, Str, WorkloadSpec,
    },
    path::{self, Path},
    schema::Decoder,
};

/// Stands in a trial pod for an image that the operator chooses. A dry run pulls nothing.
const SOME_IMAGE: &str = "registry.k8s.io/pause:3.10";

pub(super) struct Template<'a> {
    reader: &'a Reader<'a>,
    root: Path,
    json: Value,
    sources: Vec<Source>,
}

impl<'a> Template<'a> {
    pub fn new(reader: &'a Reader<'a>, root: Path) -> Self {
        Self {
            reader,
            root,
            json: json!({}),
            sources: vec![Source {
                field: Path::of(&["metadata"]),
                written_at: Path::of(&["metadata"]),
                link: Link::Copied,
            }],
        }
    }

    pub fn assemble(entry: &GroupEntry, reader: &'a Reader<'a>) -> Result<Self, ShapeFault> {
        let whole = entry.template.as_ref().map(|field| reader.place(field));
        let root = match &whole {
            _ if entry.each.is_some() => reader.item.clone(),
            Some(whole) => whole.clone(),
            None => Path::of(&["spec"]),
        };
        let mut template = Self::new(reader, root);
        if let Some(whole) = &whole {
            template.copy(&Path::default(), whole)?;
        }
        for (field, written) in &entry.fields {
            template.copy(&field.0, &reader.place(written))?;
        }
        for container in &entry.containers {
            template.add_container(container)?;
        }
        if let Some(list) = &entry.more_containers {
            template.copy_containers(&reader.place(list))?;
        }
        if let Some(whole) = &whole
            && template.containers().is_empty()
        {
            return Err(expected("a pod template with containers", whole));
        }
        let labels = template.add_labels(entry)?;
        if let Some(rule) = &entry.anti_affinity {
            template.add_anti_affinity(rule, &labels)?;
        }
        Ok(template)
    }

    /// Takes a field of the template from the resource. One that is absent still gets its source, for a fix to add it.
    pub fn copy(&mut self, field: &Path, written_at: &Path) -> Result<(), ShapeFault> {
        self.record(field, written_at, Link::Copied);
        let Some(value) = self.reader.value(written_at)? else {
            return Ok(());
        };
        let alone = tree::nested(field.steps(), value.clone());
        let read = decode_pod(&alone).map_err(|fault| {
            let within = fault.field.steps().strip_prefix(field.steps());
            ShapeFault {
                field: written_at.clone().join(within.unwrap_or_default()),
                ..fault
            }
        })?;
        match tree::get(&path::json(&read), field.steps()) {
            Some(fields_read) => self.reader.keep(written_at, fields_read),
            None if value.is_object() => self.reader.note(written_at, value),
            None => {}
        }
        *tree::slot(&mut self.json, field.steps()) = value.clone();
        Ok(())
    }

    fn record(&mut self, field: &Path, written_at: &Path, link: Link) {
        self.sources.push(Source {
            field: Path::of(&["spec", "template"]).join(field.steps()),
            written_at: written_at.clone(),
            link,
        });
    }

    fn containers(&self) -> &[Value] {
        self.json["spec"]["containers"]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    fn next_container(&self) -> Path {
        Path::of(&["spec", "containers"]).index(self.containers().len())
    }

    /// Adds one of the operator's own containers, unless the author's template has it already.
    fn add_container(&mut self, entry: &ContainerEntry) -> Result<(), ShapeFault> {
        let is_it = |container: &Value| container["name"] == entry.name.as_str();
        if self.containers().iter().any(is_it) || !self.reader.meets(entry.r#if.as_ref(), None)? {
            return Ok(());
        }
        let field = self.next_container();
        *tree::slot(&mut self.json, field.steps()) = json!({"name": entry.name});
        self.record(&field, &self.root.clone(), Link::Derived);
        match &entry.resources {
            Some(written) => self.copy(&field.field("resources"), &self.reader.place(written)),
            None => Ok(()),
        }
    }

    /// Adds the author's containers, but not those that only patch one of the operator's.
    fn copy_containers(&mut self, list: &Path) -> Result<(), ShapeFault> {
        /// Far more than a pod that can be judged has.
        const MOST: usize = 2_000;
        let Some(written) = self.reader.value(list)? else {
            return Ok(());
        };
        let written = written.as_array().ok_or_else(|| expected("a list", list))?;
        if written.len() > MOST {
            return Err(expected(&format!("at most {MOST} containers"), list));
        }
        let own = self.containers().to_vec();
        for (index, container) in written.iter().enumerate() {
            let written_at = list.clone().index(index);
            if own.iter().any(|own| own["name"] == container["name"]) {
                self.reader
                    .note(&written_at.field("name"), &container["name"]);
            } else {
                self.copy(&self.next_container(), &written_at)?;
            }
        }
        Ok(())
    }

    /// The operator's labels let podfit tell the group's own pods, and which affinity terms match them.
    fn add_labels(&mut self, entry: &GroupEntry) -> Result<Map<String, Value>, ShapeFault> {
        let mut added = Map::new();
        for (key, phrase) in &entry.labels {
            if let Some(value) = self.reader.phrase(phrase)? {
                let field = Path::of(&["metadata", "labels"]).key(key);
                *tree::slot(&mut self.json, field.steps()) = value.as_str().into();
                added.insert(key.to_string(), value.as_str().into());
            }
        }
        Ok(added)
    }

    fn add_anti_affinity(
        &mut self,
        rule: &AntiAffinity,
        labels: &Map<String, Value>,
    ) -> Result<(), ShapeFault> {
        if !self
            .reader
            .meets(rule.r#if.as_ref(), rule.unless.as_ref())?
        {
            return Ok(());
        }
        let key = self.reader.text(&rule.topology_key)?;
        let key = key.filter(|key| !key.is_empty());
        let terms = Path::of(&["spec", "affinity", "podAntiAffinity", REQUIRED]);
        let written = tree::get(&self.json, terms.steps()).and_then(Value::as_array);
        let field = terms.index(written.map_or(0, Vec::len));
        *tree::slot(&mut self.json, field.steps()) = json!({
            "topologyKey": key.as_deref().unwrap_or(HOSTNAME),
            "labelSelector": {"matchLabels": labels},
        });
        let switch = self.reader.witness(rule.r#if.as_ref())?;
        self.record(&field, &switch.unwrap_or(self.root.clone()), Link::Derived);
        Ok(())
    }

    /// A group of one pod, without a name.
    pub fn into_group(mut self, adds: Additions) -> Result<PodGroup, ShapeFault> {
        let template = decode_pod(&self.json).map_err(|fault| ShapeFault {
            field: self.root.clone(),
            ..fault
        })?;
        if adds >= Additions::Details {
            complete(&mut self.json["spec"], adds);
        }
        Ok(PodGroup {
            name: Str::default(),
            spec: WorkloadSpec {
                template,
                ..WorkloadSpec::default()
            },
            template: self.json,
            root: self.root,
            sources: self.sources,
            overridden: Vec::new(),
            brings_its_peers: false,
        })
    }
}

fn decode_pod(template: &Value) -> Result<Pod, ShapeFault> {
    let pod = Pod::deserialize(Decoder::lenient(template));
    pod.map_err(|error| ShapeFault {
        field: error
            .field
            .map(|field| tree::path_of(&field.pointer))
            .unwrap_or_default(),
        cause: error.cause.to_string(),
    })
}

/// Fills in stand-ins for what the operator adds. Without them the API server would refuse the trial pod before it
/// showed what admission does to it.
fn complete(spec: &mut Value, adds: Additions) {
    let mut mounted = BTreeSet::new();
    if spec["containers"].as_array().is_none_or(Vec::is_empty) {
        spec["containers"] = json!([{}]);
    }
    for list in ["containers", "initContainers"] {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut);
        for (index, container) in containers.into_iter().flatten().enumerate() {
            fill(
                &mut container["name"],
                format!("{}-{index}", list.to_lowercase()),
            );
            fill(&mut container["image"], SOME_IMAGE);
            if adds >= Additions::Resources {
                fill(&mut container["securityContext"], restricted_context());
            }
            mounted.extend(names(&container["volumeMounts"]));
        }
    }
    for name in names(&spec["volumes"]) {
        mounted.remove(&name);
    }
    for name in mounted {
        let count = spec["volumes"].as_array().map_or(0, Vec::len);
        *tree::slot(spec, Path::of(&["volumes"]).index(count).steps()) =
            json!({"name": name, "emptyDir": {}});
    }
}

fn fill(slot: &mut Value, stand_in: impl Into<Value>) {
    if slot.is_null() || slot.as_str().is_some_and(|text| text.trim().is_empty()) {
        *slot = stand_in.into();
    }
}

fn names(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items
        .filter_map(|item| Some(item["name"].as_str()?.to_owned()))
        .collect()
}

/// What Pod Security's `restricted` level asks of a container.
fn restricted_context() -> Value {
    json!({
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": true,
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}
