//! `podfit audit`: what enforcing would break, and why pods are Pending.

mod failures;
mod inventory;
mod supply;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    process::ExitCode,
};

use annotate_snippets::{Group, Level};
use anyhow::ensure;
use serde_json::json;

pub(super) use self::failures::Failures;
use self::inventory::Strays;
pub(super) use self::inventory::{Identity, Inventory};
use super::{
    ClusterArgs, args,
    fail_on::FailOn,
    outcome::{Judge, Outcome},
    output::{self, Format, count, json, text},
    source::{ClusterSource, Progress, Stage, unread},
};
use crate::core::{
    cluster::{NamespaceState, Unread},
    finding::Verdict,
    judge::{Occasion, Request},
    messages::{self, printable},
    object::{Kind, Object, Str},
    supply::signs,
};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0, 1 if something would be denied (or as --fail-on says), 2 on bad input or usage."
)]
pub struct Args {
    /// The namespace to audit [default: the context's; with --cluster, all of them]
    #[arg(short, long, value_parser = args::namespace)]
    namespace: Option<Str>,

    /// Audit every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// The format of the results
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,

    /// Also list what fits
    #[arg(long)]
    show_fitting: bool,

    /// What makes the exit status 1
    #[arg(long, value_name = "VERDICT", value_enum, default_value = "denied")]
    fail_on: FailOn,

    #[command(flatten)]
    source: ClusterArgs,

    #[command(flatten)]
    exclusions: args::Exclusions,
}

/// A workload, or a Pending pod that stands for all of its owner's with the same findings.
struct Entry {
    outcome: Box<Outcome>,
    /// Of a pod, the outermost owner; of a workload, itself.
    owner: Identity,
    pending_pods: usize,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let settings = args.source.settings()?;
    let source = ClusterSource::open(&args.source.cluster, &args.source.connection).await?;
    // A file has no context to take a namespace from.
    let is_everywhere = args.all_namespaces || !args.source.cluster.is_empty();
    let namespace = args
        .namespace
        .clone()
        .or_else(|| (!is_everywhere).then(|| source.default_namespace()));
    let (mut inventory, mut progress) = (
        Inventory::new(namespace.clone(), &settings),
        Progress::start(),
    );
    let mut failures = Failures::default();
    let take = |object, stage| {
        progress.count();
        if stage == Stage::Active {
            failures.note(&object);
            inventory.take(object);
        }
    };
    let unread = source
        .read(
            namespace.clone().map(|name| [name].into()).as_ref(),
            &settings.custom_kinds,
            take,
        )
        .await?;
    let has_events = source
        .read_events(namespace.as_deref(), |event| failures.note(&event))
        .await;
    drop(progress);
    inventory.finish(unread);
    let Inventory {
        cluster, strays, ..
    } = &inventory;

    let judge = Judge {
        cluster,
        settings: &settings,
        exclusions: &args.exclusions,
    };
    let entries = entries(&inventory, &failures, &judge);
    if let Some(name) = &namespace {
        let exists = cluster
            .namespace(name)
            .is_some_and(NamespaceState::is_known)
            || name == "default"
            || !entries.is_empty();
        ensure!(
            exists || cluster.unread.has_in(Kind::Namespace, name),
            "the cluster has no namespace {name:?}"
        );
    }
    let mut warnings = unread::warnings(&cluster.unread);
    if !has_events && failures.leave_a_question() {
        warnings.push("this account cannot read events, so a StatefulSet, DaemonSet or Job that is refused its pods may pass for healthy".to_owned());
    }
    let audited = cluster
        .namespaces()
        .filter(|(name, _)| namespace.as_ref().is_none_or(|only| only == *name));
    for (name, state) in audited.collect::<BTreeMap<_, _>>() {
        warnings.extend(
            state
                .policy
                .problems(&settings)
                .map(|problem| format!("{name}: {}", messages::bad_annotation(problem))),
        );
    }
    let listed = entries
        .iter()
        .filter(|entry| args.show_fitting || entry.outcome.judgement.verdict != Verdict::Fits);

    output::print(|out| match args.output {
        Format::Text => {
            supply::write(out, cluster, &settings)?;
            write_text(out, listed, strays, &warnings)?;
            write_total(out, &entries, namespace.as_deref(), &cluster.unread)
        }
        Format::Json => {
            output::warn(&warnings);
            let unseen = signs(cluster, &settings).into_iter().map(|unseen| {
                json!({"sign": unseen.sign.name, "groups": unseen.groups, "message": messages::unseen_supply(&unseen)})
            });
            let lacking = strays.iter().map(|((Identity { namespace, kind, name }, annotations), pods)| {
                json!({"kind": kind, "namespace": namespace, "name": name, "annotations": annotations, "pods": pods})
            });
            let more = [
                ("unseenSupply", unseen.collect()),
                ("missingPolicy", lacking.collect()),
            ];
            json::write(out, listed.map(|entry| &*entry.outcome), cluster, &more)
        }
    })?;
    Ok(args
        .fail_on
        .status(entries.iter().map(|entry| &*entry.outcome)))
}

/// By namespace and owner, each workload before its pods.
fn entries(inventory: &Inventory, failures: &Failures, judge: &Judge) -> Vec<Entry> {
    let mut entries = BTreeMap::new();
    let refusals = failures.current();
    for (identity, ref object) in inventory.to_judge() {
        let failed_create = refusals.get(identity).copied();
        if failed_create.is_none() && inventory.described_by_owner.contains(identity) {
            continue;
        }
        let Some(outcome) = judge.outcome(Request {
            failed_create,
            ..Request::new(object, Occasion::Audit)
        }) else {
            continue;
        };
        let is_pod = matches!(object, Object::Pod(_));
        let owner = if is_pod {
            inventory.outermost_owner(object.meta())
        } else {
            Identity::of(object)
        };
        let codes: Vec<_> = outcome
            .judgement
            .findings
            .iter()
            .map(|finding| finding.code().name())
            .collect();
        let key = (owner.clone(), is_pod, outcome.judgement.verdict, codes);
        entries
            .entry(key)
            .or_insert(Entry {
                outcome: outcome.into(),
                owner,
                pending_pods: 0,
            })
            .pending_pods += usize::from(is_pod);
    }
    entries.into_values().collect()
}

fn write_text<'a>(
    out: &mut dyn Write,
    listed: impl Iterator<Item = &'a Entry>,
    strays: &Strays,
    warnings: &[String],
) -> io::Result<()> {
    let renderer = output::renderer(&io::stdout());
    let mut show = |group: Group| writeln!(out, "{}\n", renderer.render(&[group]));
    for warning in warnings {
        show(Group::with_title(
            Level::WARNING.primary_title(printable(warning)),
        ))?;
    }
    let listed: Vec<_> = listed.collect();
    for of_one_owner in listed.chunk_by(|a, b| a.owner == b.owner) {
        // Pods that are Pending for their workload's own reasons are only counted.
        let [first, pods @ ..] = of_one_owner else {
            continue;
        };
        let (alike, others): (Vec<&Entry>, Vec<&Entry>) = pods.iter().partition(|pod| {
            first.pending_pods == 0 && has_no_more_to_say(&pod.outcome, &first.outcome)
        });
        for (index, entry) in [*first].into_iter().chain(others).enumerate() {
            let pods = entry.pending_pods
                + if index == 0 {
                    alike.iter().map(|pod| pod.pending_pods).sum()
                } else {
                    0
                };
            let is_owned = entry.owner.kind != Kind::Pod.name();
            let note = (pods > 0 && is_owned).then(|| {
                format!(
                    "{} has {} for this reason",
                    entry.owner,
                    count(pods, "Pending pod")
                )
            });
            show(
                text::outcome(&entry.outcome).elements(note.map(|note| Level::NOTE.message(note))),
            )?;
        }
    }
    for ((owner, annotations), pods) in strays {
        let (number, annotations) = (count(pods.len(), "running pod"), annotations.join(", "));
        let title = format!("{owner} has {number} without its namespace's {annotations}");
        let example = format!(
            "{}/pod/{}",
            owner.namespace,
            pods.first().map_or("", Str::as_str)
        );
        let origin = annotate_snippets::Origin::path(printable(&example).into_owned());
        let fix = Level::HELP
            .with_name("fix")
            .message("recreate the pods: policy is added only when a pod is created");
        show(
            Level::WARNING
                .primary_title(title)
                .element(origin)
                .element(fix),
        )?;
    }
    Ok(())
}

fn has_no_more_to_say(pod: &Outcome, workload: &Outcome) -> bool {
    let said = &workload.judgement.findings;
    pod.judgement
        .findings
        .iter()
        .all(|finding| said.iter().any(|other| other.code() == finding.code()))
}

fn write_total(
    out: &mut dyn Write,
    entries: &[Entry],
    namespace: Option<&str>,
    unread: &Unread,
) -> io::Result<()> {
    let place = match namespace {
        Some(name) => format!("the namespace {}", printable(name)),
        None if unread.has(Kind::Namespace) => {
            "the namespaces that this account can read".to_owned()
        }
        None => "all namespaces".to_owned(),
    };
    if entries.is_empty() {
        let advice = if namespace.is_some() {
            " Pass -A for all namespaces."
        } else {
            ""
        };
        return writeln!(
            out,
            "Found no workload and no Pending pod to judge in {place}.{advice}"
        );
    }
    writeln!(
        out,
        "Audited {place}, {}",
        entries
            .iter()
            .map(|entry| &*entry.outcome)
            .collect::<text::Tally>()
    )
}
