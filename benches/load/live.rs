//! podfit against a real API server: its memory, what events cost its reviews, and what it adds to creating a pod.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    lab::Lab,
    reviews::{CONNECTIONS, FLOOR, HEADLINES, PODFIT, Traffic, connect},
    rig::{DRIVER_CORE, Rig, SERVER_CORE, Server, move_to_core, on_core, wait_until},
    table::{heading, in_turns, lone_row, percentile, row},
    world::{Size, Topic, World},
};

const BOTH_CORES: &str = "0-1";
const CREATIONS: usize = 1_000;
/// The servers that a pod's label can name.
const CALLED: [&str; 3] = ["podfit", "floor", "none"];

pub fn run(rig: &Rig, size: Size, most_mib: f64) {
    let title = format!(
        "Real API server, {} nodes and {} pods",
        size.nodes, size.pods
    );
    heading(&title, ["podfit", "Beside"]);
    rows(rig, size, most_mib);
}

pub fn rows(rig: &Rig, size: Size, most_mib: f64) {
    move_to_core(BOTH_CORES);
    let world = rig.world(size);
    let mut lab = Lab::start(rig, &world);
    let started = Instant::now();
    let podfit = lab.podfit(rig, on_core(SERVER_CORE), "--no-trial-pod");
    lone_row(
        "From start to a current view",
        started.elapsed().as_secs_f64(),
        "s",
        None,
    );
    lone_row(
        "podfit's CPU until then",
        podfit.cpu_time().as_secs_f64(),
        "s",
        None,
    );
    lone_row("Memory then", podfit.resident_mib(), "MiB", None);

    lab.force_relist(&podfit, f64::from(u32::try_from(size.pods / 500).unwrap()));
    lone_row(
        "Peak memory after a re-list",
        podfit.peak_mib(),
        "MiB",
        Some(most_mib),
    );
    create_pods(rig, &lab, &world, &podfit);
    lab.confine();
    cost_amid_events(rig, &mut lab, &world, &podfit);
    meet_events(&mut lab, &world, &podfit);
    let surveys = podfit.metric("podfit_surveys_total");
    wait_until("another background pass has ended", || {
        podfit.metric("podfit_surveys_total") > surveys
    });
    lone_row(
        "Peak memory of `serve` after all of this and a background pass",
        podfit.peak_mib(),
        "MiB",
        Some(most_mib),
    );
    lone_row(
        "Memory that is pages of the program's file",
        podfit.file_mib(),
        "MiB",
        None,
    );
    assert!(podfit.metric("unreadable") + podfit.metric("panic") == 0.0);
}

/// Each pod passes both webhooks of the one server that its label names.
fn create_pods(rig: &Rig, lab: &Lab, world: &World, podfit: &Server) {
    let (floor, mut api) = (rig.floor(), lab.api());
    let servers = [(CALLED[0], podfit), (CALLED[1], &floor)];
    for (kind, path) in [("Validating", "validate"), ("Mutating", "mutate")] {
        let webhooks = servers.map(|(name, server)| {
            json!({"name": format!("{path}.{name}.example.com"), "objectSelector": {"matchLabels": {"webhook": name}},
                "clientConfig": {"url": format!("https://127.0.0.1:{}/{path}", server.webhook.port),
                    "caBundle": BASE64_STANDARD.encode(fs::read(rig.path("tls.crt")).unwrap())},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
                "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun", "failurePolicy": "Fail"})
        });
        let url = format!(
            "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations",
            kind.to_lowercase()
        );
        api.call(
            "POST",
            &url,
            &json!({"metadata": {"name": "bench"}, "webhooks": webhooks}).to_string(),
        );
    }
    let (pods, mut number) = (world.reviews(Topic::BarePod, CREATIONS), 0);
    let mut create = |turn: usize, namespace: &str| {
        let mut pod: Value = pods[number / 3 % pods.len()].object.clone();
        number += 1;
        pod["metadata"] =
            json!({"name": format!("created-{number}"), "labels": {"webhook": CALLED[turn]}});
        let (body, started) = (pod.to_string(), Instant::now());
        api.call(
            "POST",
            &format!("/api/v1/namespaces/{namespace}/pods"),
            &body,
        );
        started.elapsed().as_secs_f64() * 1e3
    };
    let judged = || podfit.metric(r#"verdict="fits""#);
    wait_until("the webhooks are called", || {
        create(0, "default") > 0.0 && create(1, "default") > 0.0 && judged() > 0.0
    });

    // team-5 has a policy and no quota. Applying podfit's patch is work for the API server that the floor spares it.
    for (work, namespace, most) in [
        ("Pod creation", "default", Some(1.05)),
        ("Pod creation with a patch", "team-5", None),
    ] {
        let before = judged();
        let [judged_time, floor_time, bare_time] =
            in_turns(CREATIONS, |turn| create(turn, namespace));
        assert!(
            judged() - before >= f64::from(u32::try_from(CREATIONS).unwrap()),
            "podfit did not judge every pod"
        );
        row(
            &format!("{work}, beside no webhook"),
            [judged_time, bare_time],
            "ms",
            None,
        );
        row(
            &format!("{work}, beside the floor"),
            [judged_time, floor_time],
            "ms",
            most,
        );
    }
}

/// podfit's time includes what it spends on the events and on the background pass.
fn cost_amid_events(rig: &Rig, lab: &mut Lab, world: &World, podfit: &Server) {
    let (floor, stop) = (rig.floor(), AtomicBool::new(false));
    move_to_core(DRIVER_CORE);
    thread::scope(|scope| {
        scope.spawn(|| lab.churn(&stop));
        let _stopper = Stopper(&stop);
        for (work, topics, most) in HEADLINES {
            // A denial spends its time waiting, and on calls to the API server.
            if !matches!(topics, [Topic::Denial | Topic::SmallDenial]) {
                let costs = Traffic::new(world, topics).costs([(podfit, PODFIT), (&floor, FLOOR)]);
                row(&format!("{work}, live amid events"), costs, "µs", most);
            }
        }
    });
}

/// The client shares podfit's core, since the other is busy making events.
fn meet_events(lab: &mut Lab, world: &World, podfit: &Server) {
    let (traffic, mut rates) = (Traffic::new(world, &Topic::ADMITTED), Vec::new());
    move_to_core(SERVER_CORE);
    for width in [CONNECTIONS, 1] {
        let mut connections = connect(podfit, width);
        let times = in_turns(5, |turn| {
            let stop = AtomicBool::new(turn == 1);
            thread::scope(|scope| {
                let churn = scope.spawn(|| {
                    move_to_core(DRIVER_CORE);
                    lab.churn(&stop)
                });
                let _stopper = Stopper(&stop);
                thread::sleep(Duration::from_secs(1));
                let times = traffic.send(&mut connections, 40_000, PODFIT);
                stop.store(true, Ordering::Relaxed);
                rates.extend(Some(churn.join().unwrap()).filter(|_| turn == 0));
                percentile(times, 99)
            })
        });
        row(
            &format!("p99 amid events, beside quiet; {width} in flight"),
            times,
            "µs",
            Some(1.5),
        );
    }
    lone_row(
        "Events that were written, of 600 meant",
        percentile(rates, 50),
        "a second",
        None,
    );
}

/// Stops other threads when this one fails, since their scope would wait for them.
pub struct Stopper<'a>(pub &'a AtomicBool);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
