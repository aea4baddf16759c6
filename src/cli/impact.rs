//! `podfit impact`: which workloads a change to the cluster would strand.

mod edits;
mod report;
mod running;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    process::ExitCode,
};

use annotate_snippets::Level;
use anyhow::ensure;
use clap::ValueHint;

use self::{
    edits::NodeEdits,
    report::{Changed, Report},
    running::Running,
};
use super::{
    BAD_INPUT, ClusterArgs,
    applied::{self, Applied},
    args,
    audit::{Identity, Inventory},
    fail_on::FailOn,
    outcome::{Judge, Outcome},
    output::{self, Format},
    source::{ClusterSource, Progress, Stage, unread},
};
use crate::{
    core::{
        cluster::Cluster,
        judge::{Change, Keeper, Occasion, Request, Shift},
        messages,
        object::{Kind, Node, Object, Str},
        settings::Settings,
    },
    files::{Input, Manifest, Validation},
};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0, 1 if a workload could never schedule again (or as --fail-on says), 2 on bad input or usage."
)]
pub struct Args {
    /// Nodes, NodePools, quotas, LimitRanges, classes, Namespaces and workloads to count as applied; may be repeated
    #[arg(short, long, value_name = "FILE|DIR|-", num_args = 1.., required_unless_present = "choice", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,

    /// The namespace of objects that name none [default: the context's, or "default"]
    #[arg(short, long, value_parser = args::namespace)]
    namespace: Option<Str>,

    /// Every namespace is always judged; this lets an `audit` command line be reused.
    #[arg(short = 'A', long = "all-namespaces", hide = true)]
    _all_namespaces: bool,

    /// The format of the results
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    edits: NodeEdits,

    /// What makes the exit status 1
    #[arg(long, value_name = "VERDICT", value_enum, default_value = "never")]
    fail_on: FailOn,

    #[command(flatten)]
    source: ClusterArgs,

    #[command(flatten)]
    exclusions: args::Exclusions,
}

/// What is kept of the cluster as it is.
struct Present<'a> {
    inventory: Inventory<'a>,
    running: Running,
    applied: Applied,
    /// The nodes that the flags choose.
    chosen: Vec<Node>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let readers = args.filename.iter().chain(&args.source.cluster);
    ensure!(
        readers.filter(|path| *path == "-").count() <= 1,
        "standard input can be read only once"
    );
    let settings = args.source.settings()?;
    let mut input =
        Input::read_with_nodes(&args.filename, Validation::Strict, &settings.custom_kinds);
    if !input.errors.is_empty() {
        // The answer for a part of the change would mislead.
        for fault in &input.errors {
            output::fault(Level::ERROR, fault);
        }
        return Ok(BAD_INPUT.into());
    }
    ensure!(
        args.filename.is_empty() || !input.manifests.is_empty(),
        "the input holds no object that bears on where pods can run"
    );

    let present = read(&args, &settings, &mut input.manifests).await?;
    let before = &present.inventory.cluster;
    args.edits.check_choice(&present.chosen, before)?;
    let mut after = before.overlay();
    present.applied.lay_over(&mut after, &mut input.manifests)?;
    let nodes = nodes_of(&input.manifests, &present.applied)?;
    let nodes = args.edits.lay_over(&mut after, &present.chosen, nodes);

    let judge = |cluster| Judge {
        cluster,
        settings: &settings,
        exclusions: &args.exclusions,
    };
    let mut report = Report {
        evictions: present.running.evictions(&nodes, &present.inventory),
        returning: returning(&present.chosen, &after),
        ..Report::default()
    };
    present.compare(
        &input.manifests,
        [judge(before), judge(&after)],
        &mut report,
    );

    let mut warnings = unread::warnings(&before.unread);
    warnings.extend(args.edits.warnings(&present.chosen));
    warnings.extend(input_warnings(
        &input.manifests,
        &present.applied,
        &after,
        &settings,
    ));
    output::warn(&warnings);
    output::print(|out| match args.output {
        Format::Text => report.write_text(out),
        Format::Json => report.write_json(out, &after),
    })?;
    Ok(args.fail_on.status_of_change(report.worst()))
}

async fn read<'a>(
    args: &Args,
    settings: &'a Settings,
    manifests: &mut [Manifest],
) -> anyhow::Result<Present<'a>> {
    let source = ClusterSource::open(&args.source.cluster, &args.source.connection).await?;
    let namespace = args.namespace.clone();
    applied::place(
        manifests,
        &namespace.unwrap_or_else(|| source.default_namespace()),
    );
    let in_files = manifests
        .iter()
        .filter_map(|manifest| node(&manifest.object));
    let taints = in_files.flat_map(|node| &node.spec.taints);
    let mut present = Present {
        inventory: Inventory::new(None, settings),
        running: Running::new(taints.chain(args.edits.added_taints())),
        applied: Applied::new(manifests),
        chosen: Vec::new(),
    };
    let mut progress = Progress::start();
    let take = |object: Object, stage| {
        progress.count();
        present.applied.note(&object);
        if stage != Stage::Active {
            return;
        }
        if let Object::Node(node) = &object {
            present.running.take_node(node);
            if args.edits.chooses(node) {
                present.chosen.push(Node::clone(node));
            }
        }
        if let Object::Pod(pod) = &object {
            present.running.take_pod(pod);
        }
        present.inventory.take(object);
    };
    let unread = source.read(None, &settings.custom_kinds, take).await?;
    present.inventory.finish(unread);
    Ok(present)
}

fn node(object: &Object) -> Option<&Node> {
    if let Object::Node(node) = object {
        Some(node)
    } else {
        None
    }
}

/// The nodes that the files add or change, by name.
fn nodes_of(manifests: &[Manifest], applied: &Applied) -> anyhow::Result<BTreeMap<Str, Node>> {
    let mut nodes = BTreeMap::new();
    for Manifest { object, .. } in manifests {
        let Some(node) = node(object) else { continue };
        ensure!(
            node.has_size() || applied.old(object).is_some(),
            "the Node {:?} is new and has no status.allocatable, so no pod would fit on it",
            node.metadata.name
        );
        nodes.insert(node.metadata.name.clone(), node.clone());
    }
    Ok(nodes)
}

/// A sentence for each pool or group that would bring back nodes like the chosen ones.
fn returning(chosen: &[Node], after: &Cluster) -> Vec<String> {
    let keepers = chosen.iter().filter_map(|node| Keeper::of(node, after));
    let keepers: BTreeSet<_> = keepers.collect();
    keepers.iter().map(messages::returning).collect()
}

/// A mistyped namespace or name would otherwise pass for a change that harms nothing.
fn input_warnings(
    manifests: &[Manifest],
    applied: &Applied,
    after: &Cluster,
    settings: &Settings,
) -> Vec<String> {
    let objects = || manifests.iter().map(|manifest| &manifest.object);
    let namespaces: BTreeSet<_> = objects().map(Object::home).collect();
    let mut warnings = applied::namespace_warnings(namespaces, after, settings);
    for object in objects() {
        let is_new_workload = object.kind().is_workload() && applied.old(object).is_none();
        if is_new_workload || object.kind() == Kind::Pod {
            let name = Identity::of(object);
            warnings.push(format!(
                "{name} is no workload of the cluster's, so it is not judged; use `podfit check` for that"
            ));
        }
    }
    warnings
}

impl Present<'_> {
    /// Judges every workload before and after, and notes in the report what became of it.
    fn compare(&self, manifests: &[Manifest], [before, after]: [Judge; 2], report: &mut Report) {
        let updates: BTreeMap<Identity, &Object> = manifests
            .iter()
            .filter(|manifest| manifest.object.kind().is_workload())
            .map(|manifest| (Identity::of(&manifest.object), &manifest.object))
            .collect();
        let running = self.running.by_owner(&self.inventory);
        for (owner, ref old) in self.subjects() {
            let new = updates.get(&owner).copied().unwrap_or(old);
            let change = Change {
                before: before.view(old),
                after: after.view(new),
            };
            let Some((shift, outcome)) = Self::judge([old, new], change, &after) else {
                continue;
            };
            report.count(shift);
            if let Some(outcome) = outcome {
                report.add(Changed {
                    running_pods: running.get(&owner).copied().unwrap_or(0),
                    owner,
                    outcome,
                });
            }
        }
    }

    /// Every workload, and one pod for each owner that is none, under the owner's name.
    fn subjects(&self) -> BTreeMap<Identity, Object> {
        let mut subjects = BTreeMap::new();
        let to_judge = self
            .inventory
            .to_judge()
            .filter(|(identity, _)| !self.inventory.described_by_owner.contains(identity))
            .map(|(_, object)| object);
        for object in to_judge.chain(self.running.samples().cloned()) {
            if object.kind() != Kind::Pod {
                subjects.insert(Identity::of(&object), object);
            } else if object.meta().owning_workload().is_none() {
                let owner = self.inventory.outermost_owner(object.meta());
                subjects.entry(owner).or_insert(object);
            }
        }
        subjects
    }

    /// The outcome is there if the verdict changes.
    fn judge(
        [old, new]: [&Object; 2],
        change: Change,
        after: &Judge,
    ) -> Option<(Shift, Option<Outcome>)> {
        let shift = change.shift_of_update(old, new)?;
        if shift.before == shift.after {
            return Some((shift, None));
        }
        let mut outcome = after.outcome(Request::new(new, Occasion::Forecast))?;
        outcome.before = Some(shift.before);
        Some((shift, Some(outcome)))
    }
}
