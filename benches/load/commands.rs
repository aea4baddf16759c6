//! The commands, each as a whole process: its time from start to exit, and its peak memory.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use crate::{
    rig::{Rig, SERVER_CORE, move_to_core},
    table::{heading, in_turns, lone_row, row},
    world::{Form, Size, Topic},
};

const MANIFESTS: usize = 1_000;
const ROUNDS: usize = 3;

pub struct Outcome {
    pub status: Option<i32>,
    pub milliseconds: f64,
    pub peak_mib: f64,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a program in the rig's folder, under GNU time.
pub fn measure(rig: &Rig, program: &Path, arguments: &str) -> Outcome {
    let mut command = Command::new("time");
    command
        .args(["--quiet", "--format=%M", "--output=peak"])
        .arg(program)
        .args(arguments.split_whitespace());
    let [stdout, stderr] =
        ["stdout", "stderr"].map(|name| fs::File::create(rig.path(name)).unwrap());
    command
        .current_dir(rig.path(""))
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(stderr);
    let started = Instant::now();
    let status = command.status().unwrap().code();
    let milliseconds = started.elapsed().as_secs_f64() * 1e3;
    let [stdout, stderr, peak] =
        ["stdout", "stderr", "peak"].map(|name| fs::read_to_string(rig.path(name)).unwrap());
    Outcome {
        status,
        milliseconds,
        peak_mib: peak.trim().parse::<f64>().unwrap() / 1024.0,
        stdout,
        stderr,
    }
}

/// The same for podfit, whose status must show that it read everything and found the faults put in.
fn podfit(rig: &Rig, arguments: &str) -> Outcome {
    let outcome = measure(rig, &rig.podfit, arguments);
    let expected = i32::from(arguments.starts_with("check"));
    assert!(
        outcome.status == Some(expected),
        "{arguments}: {:.2000}{:.2000}",
        outcome.stderr,
        outcome.stdout
    );
    outcome
}

/// Returns the file's name.
fn manifests(rig: &Rig, size: Size, count: usize, form: Form) -> String {
    let (name, [before, between, after]) = (
        format!("manifests-{}-{count}-{form:?}", size.nodes),
        form.punctuation(),
    );
    rig.write(
        &name,
        [
            before,
            &rig.world(size).manifests(count, form).join(between),
            after,
        ]
        .concat(),
    );
    name
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap().display().to_string()
}

pub fn beside_parsing(rig: &Rig) {
    move_to_core(SERVER_CORE);
    heading("Commands on JSON files", ["podfit", "Parsing into `Value`"]);
    let own_program = env::current_exe().unwrap();
    for size in [Size::LARGE, Size::SMALL] {
        let workloads = manifests(rig, size, MANIFESTS, Form::Printed);
        for (form, source) in [
            (Form::Printed, "`kubectl get`"),
            (Form::Snapshot, "snapshot"),
        ] {
            let file: PathBuf = rig.cluster_file(size, form);
            let (cluster, megabytes) = (name_of(&file), file.metadata().unwrap().len() / 1_000_000);
            let runs = [
                (
                    "`check` of 1,000 workloads",
                    format!("check -f {workloads}"),
                    workloads.as_str(),
                ),
                ("`audit -A`", "audit -A".into(), ""),
            ];
            for (work, command, more_files) in runs {
                let times = in_turns(ROUNDS, |turn| {
                    if turn == 0 {
                        return podfit(rig, &format!("{command} --cluster {cluster}")).milliseconds;
                    }
                    let parsed =
                        measure(rig, &own_program, &format!("parse {cluster} {more_files}"));
                    assert_eq!(parsed.status, Some(0), "{}", parsed.stderr);
                    parsed.milliseconds
                });
                let most = (size.nodes == Size::LARGE.nodes).then_some(2.0);
                row(
                    &format!("{work}, {} nodes, {source} ({megabytes} MB)", size.nodes),
                    times,
                    "ms",
                    most,
                );
            }
        }
    }
    between_sizes(
        rig,
        [
            Size::LARGE,
            Size {
                nodes: 500,
                pods: 15_000,
                claims: 0,
            },
        ],
    );
}

/// Runs the commands, so that an instrumented build can record where they spend their time.
pub fn train(rig: &Rig) {
    let check = format!(
        "check -f {}",
        manifests(rig, Size::SMALL, MANIFESTS, Form::Yaml)
    );
    for form in [Form::Printed, Form::Snapshot, Form::Yaml] {
        let cluster = name_of(&rig.cluster_file(Size::SMALL, form));
        for command in [&check, "audit -A", "snapshot"] {
            podfit(rig, &format!("{command} --cluster {cluster}"));
        }
    }
}

pub fn peak_memory(rig: &Rig) {
    move_to_core("0-1");
    let check = format!(
        "check -f {}",
        manifests(rig, Size::LARGE, MANIFESTS, Form::Printed)
    );
    let cluster = name_of(&rig.cluster_file(Size::LARGE, Form::Printed));
    for (name, command) in [
        ("check", check.as_str()),
        ("audit -A", "audit -A"),
        ("snapshot", "snapshot"),
    ] {
        let outcome = podfit(rig, &format!("{command} --cluster {cluster}"));
        lone_row(
            &format!("Peak memory of `{name}`, on the output of `kubectl get`"),
            outcome.peak_mib,
            "MiB",
            Some(160.0),
        );
    }
}

/// The first size is ten times the second, and has ten times as many manifests.
fn between_sizes(rig: &Rig, sizes: [Size; 2]) {
    move_to_core(SERVER_CORE);
    let [many, few] =
        sizes.map(|size| format!("{} nodes, {} manifests", size.nodes, size.nodes / 5));
    heading("Commands at ten times the size", [&many, &few]);
    let with = |command: &str, form: Form| {
        sizes.map(|size| {
            let files = if command.starts_with("check") {
                format!("-f {}", manifests(rig, size, size.nodes / 5, Form::Yaml))
            } else {
                String::new()
            };
            format!(
                "{command} {files} --cluster {}",
                name_of(&rig.cluster_file(size, form))
            )
        })
    };
    let commands = [
        "check",
        "check -o json",
        "check -o sarif",
        "check --explain",
        "audit -A",
        "audit -A -o json",
        "snapshot",
        "impact --nodes kubernetes.io/os=linux --label checked=yes",
    ];
    let mut runs: Vec<_> = commands
        .map(|command| (format!("`{command}`"), with(command, Form::Snapshot)))
        .into();
    let app = &rig.world(Size::SMALL).reviews(Topic::Scale, 1)[0].object["metadata"];
    let [name, namespace] = ["name", "namespace"].map(|field| app[field].as_str().unwrap());
    runs.push((
        "`why`".into(),
        with(&format!("why deploy/{name} -n {namespace}"), Form::Snapshot),
    ));
    runs.push((
        "`check`, YAML cluster file".into(),
        with("check", Form::Yaml),
    ));
    for (work, arguments) in runs {
        let outcomes = arguments.map(|arguments| podfit(rig, &arguments));
        row(
            &work,
            outcomes.each_ref().map(|outcome| outcome.milliseconds),
            "ms",
            None,
        );
        row(
            &format!("{work}, peak memory"),
            outcomes.map(|outcome| outcome.peak_mib),
            "MiB",
            None,
        );
    }
}
