//! What the trial pod adds to applying a Deployment, against a real API server.

use std::{fs, thread, time::Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    lab::{Api, Lab},
    rig::{Rig, Server, move_to_core, on_core, sum_of, wait_until},
    table::{heading, in_turns, lone_row, percentile, row},
    world::{Size, Topic},
};

const ROUNDS: usize = 400;
const AT_ONCE: usize = 30;
const IN_A_BURST: usize = 600;

pub fn run(rig: &Rig) {
    move_to_core("0-1");
    let world = rig.world(Size::SMALL);
    let lab = Lab::start(rig, &world);
    let (podfit, mut api) = (lab.podfit(rig, on_core("0-1"), ""), lab.api());
    register(rig, &mut api, &podfit);
    let pods: Vec<Value> = world
        .reviews(Topic::BarePod, 100)
        .into_iter()
        .map(|mut review| {
            json_patch::merge(
                &mut review.object,
                &json!({"spec": {"restartPolicy": "Always", "activeDeadlineSeconds": null}}),
            );
            review.object
        })
        .collect();
    wait_until("both webhooks are called", || {
        create(&mut api, &pods, "deployments", "podfit", 0);
        trials(&podfit, "passed") > 0.0 && podfit.metric(r#"_count{webhook="mutate"}"#) > 0.0
    });

    let contestants = [
        ("deployments", "podfit"),
        ("deployments", "none"),
        ("pods", "none"),
        ("pods", "podfit"),
    ];
    let (before, mut number) = (trials(&podfit, "passed"), 0);
    let [tried, bare, bare_pod, pod] = in_turns(ROUNDS, |turn| {
        number += usize::from(turn == 0);
        create(
            &mut api,
            &pods,
            contestants[turn].0,
            contestants[turn].1,
            number,
        )
    });
    assert!(
        trials(&podfit, "passed") - before >= count(ROUNDS) * 0.99,
        "not every Deployment had a trial"
    );
    heading("The trial pod, on a real API server", ["podfit", "Beside"]);
    row(
        "Creating a Deployment, beside no webhook",
        [tried, bare],
        "ms",
        None,
    );
    row(
        "What podfit adds, beside creating its pod through podfit",
        [tried - bare, pod],
        "ms",
        Some(2.0),
    );
    row(
        "The same, beside creating its pod with no webhook",
        [tried - bare, bare_pod],
        "ms",
        Some(2.0),
    );
    burst(&lab, &podfit, &pods);
}

fn burst(lab: &Lab, podfit: &Server, pods: &[Value]) {
    let dry_runs = || {
        let marks = [
            "apiserver_request_total{",
            r#"resource="pods""#,
            r#"dry_run="All""#,
        ];
        sum_of(&lab.api().call("GET", "/metrics", ""), &marks)
    };
    let p99 = |webhook| {
        let client = || {
            let mut api = lab.api();
            (0..IN_A_BURST / AT_ONCE)
                .map(|number| create(&mut api, pods, "deployments", webhook, number))
                .collect::<Vec<_>>()
        };
        thread::scope(|scope| {
            let clients: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(client)).collect();
            percentile(
                clients
                    .into_iter()
                    .flat_map(|client| client.join().unwrap())
                    .collect(),
                99,
            )
        })
    };
    let before = [dry_runs(), trials(podfit, "unanswered")];
    row(
        "p99 of 600 at 30 in parallel, none denied, beside no webhook",
        [p99("podfit"), p99("none")],
        "ms",
        None,
    );
    lone_row(
        "Dry runs that those made",
        dry_runs() - before[0],
        "pods",
        Some(count(IN_A_BURST)),
    );
    lone_row(
        "Those that were admitted untried",
        trials(podfit, "unanswered") - before[1],
        "Deployments",
        None,
    );
}

/// Returns the milliseconds that it took. Only an object with the label `webhook: podfit` meets a webhook.
fn create(api: &mut Api, pods: &[Value], resource: &str, webhook: &str, number: usize) -> f64 {
    let labels = json!({"webhook": webhook, "app": format!("app-{number}")});
    let (spec, metadata) = (
        &pods[number % pods.len()]["spec"],
        json!({"generateName": "app-", "labels": labels}),
    );
    let (group, spec) = match resource {
        "pods" => ("api/v1", spec.clone()),
        _ => (
            "apis/apps/v1",
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}),
        ),
    };
    let (body, started) = (
        json!({"metadata": metadata, "spec": spec}).to_string(),
        Instant::now(),
    );
    // A denial ends the run.
    api.call(
        "POST",
        &format!("/{group}/namespaces/default/{resource}"),
        &body,
    );
    started.elapsed().as_secs_f64() * 1e3
}

fn trials(podfit: &Server, result: &str) -> f64 {
    podfit.metric(&format!(r#"podfit_trial_pods_total{{result="{result}"}}"#))
}

fn count(number: usize) -> f64 {
    u32::try_from(number).unwrap().into()
}

/// Under load the API server treats a webhook behind a Service differently from one at a URL, and the chart has a Service.
pub fn register(rig: &Rig, api: &mut Api, podfit: &Server) {
    let service = json!({"metadata": {"name": "podfit"}, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}});
    api.call(
        "POST",
        "/api/v1/namespaces/default/services",
        &service.to_string(),
    );
    for (kind, path, resources) in [
        ("validating", "validate", &["pods", "deployments"][..]),
        ("mutating", "mutate", &["pods"]),
    ] {
        let webhook = json!({
            "name": format!("{path}.podfit.io"),
            "objectSelector": {"matchLabels": {"webhook": "podfit"}},
            "clientConfig": {
                "service": {"namespace": "default", "name": "podfit", "port": podfit.webhook.port, "path": format!("/{path}")},
                "caBundle": BASE64_STANDARD.encode(fs::read(rig.path("tls.crt")).unwrap()),
            },
            "rules": [{"apiGroups": ["", "apps"], "apiVersions": ["v1"], "resources": resources, "operations": ["CREATE"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Fail",
        });
        let url = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
        api.call(
            "POST",
            &url,
            &json!({"metadata": {"name": "podfit"}, "webhooks": [webhook]}).to_string(),
        );
    }
}
