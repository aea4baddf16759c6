//! One namespace sends a costly review many times at once, to a podfit that watches a cluster with 600 events a second.
//!
//! Meanwhile a bystander keeps changing its namespace's policy and creating pods, and a kubelet asks for `/readyz`.

use std::{
    process::Command,
    sync::{
        Barrier,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, sleep},
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    abuse::{MOST_MIB, namespace, pod, review},
    http::{Connection, post},
    lab::{Api, Lab},
    live::Stopper,
    reviews::connect,
    rig::{Rig, Server},
    world::Size,
};

const MOST_AT_ONCE: usize = 200;
const FEWEST_AT_ONCE: usize = 24;
/// A burst has about this many bytes, within the two counts above.
const BURST_BYTES: usize = 32 << 20;
const DEADLINE: Duration = Duration::from_millis(1500);
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(20);

/// Each input is a description and an HTTP request. Returns how many bursts failed.
pub fn run(rig: &Rig, size: Size, namespaces: &[Value], inputs: &[(String, Vec<u8>)]) -> usize {
    let mut lab = Lab::start(rig, &rig.world(size));
    let mut bystander = Bystander {
        api: lab.api(),
        policy: 0,
    };
    for object in namespaces.iter().chain([&bystander.namespace()]) {
        bystander
            .api
            .call("POST", "/api/v1/namespaces", &object.to_string());
    }
    // The Dockerfile sets this too.
    let mut launcher = Command::new("env");
    launcher.arg("MIMALLOC_PURGE_DELAY=0");
    let podfit = lab.podfit(rig, launcher, "");
    println!(
        "\n| Input | At once | Unchecked | Slowest answer | Slowest `/readyz` | Bystander's pods patched | Its slowest pod \
         | Its slowest new policy | Peak memory | |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|---|"
    );
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| lab.churn(&stop));
        let _stopper = Stopper(&stop);
        let fails = |(input, request): &&(String, Vec<u8>)| {
            !withstands(&podfit, &mut bystander, input, request)
        };
        inputs.iter().filter(fails).count()
    })
}

fn withstands(podfit: &Server, bystander: &mut Bystander, input: &str, request: &[u8]) -> bool {
    let count = (BURST_BYTES / request.len()).clamp(FEWEST_AT_ONCE, MOST_AT_ONCE);
    podfit.reset_peak();
    let stop = AtomicBool::new(false);
    let (answers, readiness, seen) = thread::scope(|scope| {
        let readiness = scope.spawn(|| slowest_readiness(podfit, &stop));
        let seen = scope.spawn(|| bystander.work(podfit, &stop));
        let stopper = Stopper(&stop);
        let answers = at_once(podfit, request, count);
        drop(stopper);
        (answers, readiness.join().unwrap(), seen.join().unwrap())
    });
    let slowest = answers.iter().map(|(took, _)| *took).max().unwrap();
    let unchecked = answers.iter().filter(|(_, is_checked)| !is_checked).count();
    let holds = slowest <= DEADLINE
        && readiness.max(seen.slowest_pod).max(seen.slowest_policy) <= PATIENCE
        && seen.patched == seen.pods
        && podfit.peak_mib() <= MOST_MIB;
    println!(
        "| {input} | {count} | {unchecked} | {} ms | {} ms | {} of {} | {} ms | {} ms | {:.0} MiB | {} |",
        slowest.as_millis(),
        readiness.as_millis(),
        seen.patched,
        seen.pods,
        seen.slowest_pod.as_millis(),
        seen.slowest_policy.as_millis(),
        podfit.peak_mib(),
        if holds { "" } else { "**failed**" }
    );
    holds
}

/// For each request, the time from its last byte to its answer, and whether podfit looked at it.
fn at_once(podfit: &Server, request: &[u8], count: usize) -> Vec<(Duration, bool)> {
    let start = Barrier::new(count);
    let ask = |mut connection: Connection| {
        // This gets the handshake out of the way.
        connection.call(&post("/", "")).unwrap();
        start.wait();
        // A refusal may come before all is sent.
        let _ = connection.send(request);
        let sent = Instant::now();
        let is_answered = connection.receive().is_ok_and(|status| status == 200);
        (
            sent.elapsed(),
            is_answered && !connection.text().contains("unchecked"),
        )
    };
    thread::scope(|scope| {
        let clients = connect(podfit, count).into_iter();
        let clients: Vec<_> = clients
            .map(|connection| scope.spawn(|| ask(connection)))
            .collect();
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect()
    })
}

fn slowest_readiness(podfit: &Server, stop: &AtomicBool) -> Duration {
    let mut slowest = Duration::ZERO;
    while !stop.load(Ordering::Relaxed) {
        let asked = Instant::now();
        assert!(podfit.is_ready());
        slowest = slowest.max(asked.elapsed());
        sleep(PAUSE);
    }
    slowest
}

struct Bystander {
    api: Api,
    /// The number of its namespace's latest policy.
    policy: usize,
}

#[derive(Default)]
struct Seen {
    pods: usize,
    patched: usize,
    slowest_pod: Duration,
    /// From a change of policy to the first pod that got it, which shows how long the watches were held up.
    slowest_policy: Duration,
}

impl Bystander {
    fn key(&self) -> String {
        format!("policy-{}-key", self.policy)
    }

    fn namespace(&self) -> Value {
        let tolerations = format!("{}:NoSchedule", self.key());
        namespace(
            "bystander",
            &json!({"podfit.io/default-tolerations": tolerations}),
        )
    }

    fn work(&mut self, podfit: &Server, stop: &AtomicBool) -> Seen {
        let (mut connection, mut seen) = (podfit.webhook.connect().unwrap(), Seen::default());
        let request = post("/mutate", review(pod("bystander", &json!({}))));
        while seen.pods == 0 || !stop.load(Ordering::Relaxed) {
            self.policy += 1;
            let changed = self.namespace().to_string();
            self.api
                .call("PUT", "/api/v1/namespaces/bystander", &changed);
            let stored = Instant::now();
            while !seen.patch(&mut connection, &request).contains(&self.key())
                && stored.elapsed() < 10 * PATIENCE
            {
                sleep(PAUSE / 4);
            }
            seen.slowest_policy = seen.slowest_policy.max(stored.elapsed());
            sleep(PAUSE);
        }
        seen
    }
}

impl Seen {
    /// The patch that one more pod gets, which is empty if it gets none.
    fn patch(&mut self, connection: &mut Connection, request: &[u8]) -> String {
        let asked = Instant::now();
        connection.call(request).unwrap();
        self.slowest_pod = self.slowest_pod.max(asked.elapsed());
        let answer: Value = serde_json::from_slice(&connection.body).unwrap_or_default();
        let patch = answer["response"]["patch"].as_str().unwrap_or_default();
        self.pods += 1;
        self.patched += usize::from(!patch.is_empty());
        String::from_utf8(BASE64_STANDARD.decode(patch).unwrap()).unwrap()
    }
}
