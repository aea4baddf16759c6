//! What podfit asks of a real API server, while it is idle and for each denial. The cluster's size plays no part.

use std::{thread::sleep, time::Duration};

use serde_json::{Value, json};

use crate::{
    lab::{Api, Lab},
    rig::{Rig, move_to_core, on_core, wait_until},
    table::lone_row,
    trial::register,
    world::{Size, Topic},
};

/// Each long watch ends once or twice in this time.
const IDLE_MINUTES: u32 = 6;
const DENIALS: u32 = 100;

pub fn rows(rig: &Rig) {
    move_to_core("0-1");
    let world = rig.world(Size::SMALL);
    let lab = Lab::start(rig, &world);
    let podfit = lab.podfit(rig, on_core("0-1"), "");
    register(rig, &mut lab.api(), &podfit);

    let before = lab.requests_of_podfit();
    sleep(Duration::from_mins(IDLE_MINUTES.into()));
    let idle = (lab.requests_of_podfit() - before) / f64::from(IDLE_MINUTES);
    assert!(idle > 0.0, "podfit's requests were not counted");
    lone_row(
        "API requests of an idle replica",
        idle,
        "a minute",
        Some(40.0),
    );

    let reviews = world
        .reviews(Topic::Denial, usize::MAX)
        .into_iter()
        .map(|review| review.object);
    let faulty: Vec<Value> = reviews
        .filter(|object| object["kind"] == "Deployment")
        .collect();
    let mut api = lab.api();
    wait_until("the webhook is called", || is_denied(&mut api, &faulty[0]));
    let (requests, cpu) = (lab.requests_of_podfit(), podfit.cpu_time());
    // kubectl applies one object after another, so no two denials can share a read.
    for workload in faulty.iter().cycle().take(DENIALS as usize) {
        assert!(is_denied(&mut api, workload), "{workload}");
    }
    let calls = (lab.requests_of_podfit() - requests) / f64::from(DENIALS);
    lone_row(
        "API calls for each denial in a mass apply, watches included",
        calls,
        "calls",
        Some(3.0),
    );
    let milliseconds =
        podfit.cpu_time().saturating_sub(cpu).as_secs_f64() * 1e3 / f64::from(DENIALS);
    lone_row(
        "podfit's CPU for each of those, with its trial pod",
        milliseconds,
        "ms",
        None,
    );
}

fn is_denied(api: &mut Api, workload: &Value) -> bool {
    let (meta, judged) = (
        &workload["metadata"],
        json!({"labels": {"webhook": "podfit"}}),
    );
    let mut workload = json!({"metadata": {"name": meta["name"]}, "spec": workload["spec"]});
    json_patch::merge(
        &mut workload,
        &json!({"metadata": judged, "spec": {"template": {"metadata": judged}}}),
    );
    let url = format!(
        "/apis/apps/v1/namespaces/{}/deployments?dryRun=All",
        meta["namespace"].as_str().unwrap()
    );
    let (status, answer) = api.try_call("POST", &url, &workload.to_string());
    assert!(status < 300 || answer.contains("Fix"), "{answer}");
    status == 403
}
