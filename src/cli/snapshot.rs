//! `podfit snapshot`: the cluster as a JSON `List` that holds only what podfit reads.
//!
//! Objects are sorted, one to a line, without the fields that change by themselves, so snapshots diff well.

mod spool;

use std::{io, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::ValueHint;
use serde_json::{Value, json};

use self::spool::Spool;
use super::{
    args::{Connection, CustomKindsFile},
    output,
    source::{ClusterSource, Progress, Stage, unread},
};
use crate::core::{
    cluster::Record,
    object::{Event, Kind, Object, Str, Timestamp, WorkloadSpec, annotation},
    pool::{Status, SupplyObjects},
    settings::NodeGrace,
};

/// This holds a cluster of about 600 nodes.
const MOST_IN_MEMORY: usize = 32 << 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Cut down this file or folder of Kubernetes objects instead of reading a live cluster; may be repeated
    #[arg(long, value_name = "FILE|DIR", conflicts_with_all = ["kubeconfig", "context"], value_hint = ValueHint::AnyPath)]
    cluster: Vec<PathBuf>,

    #[command(flatten)]
    connection: Connection,

    #[command(flatten)]
    custom_kinds: CustomKindsFile,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let custom_kinds = args.custom_kinds.read()?;
    let source = ClusterSource::open(&args.cluster, &args.connection).await?;
    let (mut items, mut progress, mut stored) =
        (Spool::new(MOST_IN_MEMORY), Progress::start(), Ok(()));
    let keep = |object, stage| {
        progress.count();
        if stored.is_ok()
            && let Some(object) = cut_down(object, stage)
        {
            // Pods come last, so that a reader knows their namespaces by then.
            let order = (
                object.kind() == Kind::Pod,
                object.kind(),
                object.custom_type(),
                object.meta().namespace.clone(),
                object.meta().name.clone(),
            );
            stored = to_json(&object, stage).and_then(|json| items.insert(order, &json));
        }
    };
    let unread = source.read(None, &custom_kinds, keep).await?;
    drop(progress);
    output::warn(&unread::warnings(&unread));
    let items = stored.and_then(|()| items.into_sorted());
    let items = items.context(
        "cannot sort the snapshot in a temporary file; set TMPDIR to a folder with room",
    )?;
    let record = unread::record(&unread).map(|record| Ok(record.to_string().into_bytes()));
    output::print(|out| {
        // The first line tells this snapshot from one of podfit 0.1.0.
        write!(
            out,
            r#"{{"apiVersion":"v1","kind":"List","metadata":{{}},"items":["#
        )?;
        for (index, item) in record.into_iter().chain(items).enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            out.write_all(&item?)?;
        }
        writeln!(out, "\n]}}")
    })?;
    Ok(ExitCode::SUCCESS)
}

fn to_json(object: &Object, stage: Stage) -> io::Result<String> {
    let json = serde_json::to_string(object)?;
    // A custom resource keeps the field that says it has finished.
    if stage == Stage::Active || object.as_custom().is_some() {
        return Ok(json);
    }
    // Whether it failed or completed makes no difference to podfit.
    let mut job: Value = serde_json::from_str(&json)?;
    job["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    Ok(job.to_string())
}

fn cut_down(mut object: Object, stage: Stage) -> Option<Object> {
    // Only an Event that stands for a condition is kept, since the others come and go.
    if let Object::Event(event) = &object {
        return (event.reason == Event::REPLICA_FAILURE).then_some(object);
    }
    if let Some(record) = Record::in_object(&object) {
        let is_lasting = record.version.is_some() || record.is_abridged;
        return is_lasting.then(|| {
            Record {
                time: None,
                ..record
            }
            .to_object()
        });
    }
    let kind = object.kind();
    // It was cut down when it was read.
    if kind == Kind::CustomResource {
        return Some(object);
    }
    if !kind.row().is_listed || (kind.is_supply() && !SupplyObjects::is_about_supply(&object)) {
        return None;
    }
    let meta = object.meta_mut();
    let is_new = |joined| Timestamp::now().duration_since(joined) < NodeGrace::default().0;
    if kind == Kind::Node && meta.created().is_some_and(is_new) {
        meta.annotations.insert(annotation::NEW_NODE, "true".into());
    }
    meta.resource_version = Str::default();
    // The age of a StorageClass decides among several default ones.
    if kind != Kind::StorageClass {
        meta.creation_timestamp = Str::default();
    }
    match &mut object {
        Object::Workload(_, workload) if workload.metadata.owning_workload().is_some() => {
            // Only its owner is judged. It stays to show whose its Pending pods are, unless it has none.
            if workload.spec.replicas == Some(0) || stage == Stage::Finished {
                return None;
            }
            workload.spec = WorkloadSpec::default();
        }
        Object::ConfigMap(map) => {
            // The status has timestamps, which change every ten seconds.
            let status = Status {
                time: Str::default(),
                ..Status::read(map)
            };
            map.data.status = json!(status).to_string().into();
        }
        _ => {}
    }
    Some(object)
}
