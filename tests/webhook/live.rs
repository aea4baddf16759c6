//! The confirmation of a denial, and the watches under it, when the API server is slow, broken or forbidding.

use std::time::Duration;

use podfit::core::object::Kind;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    fake_api::{Call, FakeApi, Reply, Verb},
    harness::{Podfit, create, deployment, namespace, node, pod},
};

const STALE: &str = "podfit's view of the cluster may be out of date";
/// It is longer than the term of a watch and the pause after a failure together.
const A_TERM: Duration = Duration::from_secs(18);

fn api() -> FakeApi {
    let api = FakeApi::default();
    api.store(&node("db"));
    api.store(&namespace(&json!({})));
    api
}

/// A second node, on which `pod("web")` can run.
fn web_node() -> Value {
    let mut node = node("web");
    node["metadata"]["name"] = "web".into();
    node
}

async fn judge(podfit: &Podfit) -> Value {
    podfit.validate(&create(&pod("web"))).await
}

#[track_caller]
fn assert_denied(answer: &Value) {
    assert_eq!(answer["allowed"], false, "{answer}");
}

#[track_caller]
fn assert_fits(answer: &Value) {
    assert_eq!(answer["auditAnnotations"]["verdict"], "fits", "{answer}");
    assert_eq!(
        (&answer["allowed"], &answer["warnings"]),
        (&json!(true), &Value::Null)
    );
}

#[track_caller]
fn assert_withheld(answer: &Value, why: &str) {
    assert_eq!(answer["auditAnnotations"]["verdict"], "unknown", "{answer}");
    assert_eq!(answer["allowed"], true, "{answer}");
    assert!(answer["warnings"].to_string().contains(why), "{answer}");
}

#[tokio::test(start_paused = true)]
async fn a_denial_reads_the_namespace_and_waits_for_events_while_an_admission_does_neither() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    let asked = Instant::now();
    assert_fits(&podfit.validate(&create(&pod("db"))).await);
    assert_eq!(
        (asked.elapsed(), api.calls(Verb::Get, Kind::Namespace).len()),
        (Duration::ZERO, 0)
    );

    assert_denied(&judge(&podfit).await);
    assert_eq!(
        (asked.elapsed(), api.calls(Verb::Get, Kind::Namespace).len()),
        (Duration::from_millis(250), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn an_idle_podfit_makes_few_requests() {
    let api = api();
    let _podfit = Podfit::watching(&api).await;
    let before = api.call_count();
    sleep(Duration::from_mins(10)).await;
    let each_minute = (api.call_count() - before) / 10;
    // Six of them ask for the version, which this API server never gives.
    assert!((20..=35).contains(&each_minute), "{each_minute}");
}

#[tokio::test(start_paused = true)]
async fn a_denial_renews_a_long_watch_that_has_died_in_silence() {
    let api = api();
    api.answer(Verb::Watch, Kind::NodePool, || Reply::Dead);
    let podfit = Podfit::watching(&api).await;
    api.recover();
    let requirement = json!({"key": "pool", "operator": "In", "values": ["web"]});
    let template = json!({"spec": {"requirements": [requirement]}});
    api.store(&json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "web"}, "spec": {"template": template},
    }));
    sleep(A_TERM).await;
    let answer = judge(&podfit).await;
    assert_eq!(
        answer["auditAnnotations"]["findings"], "node-pool",
        "{answer}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_long_run_of_denials_makes_under_three_requests_each_and_keeps_the_view_current() {
    const DENIALS: usize = 2_000;
    let api = api();
    let is_of_a_vendor =
        |kind: Kind| kind.is_supply() && !matches!(kind, Kind::ConfigMap | Kind::Lease);
    api.intercept(move |call| {
        call.kind
            .is_some_and(is_of_a_vendor)
            .then_some(Reply::Status(404, "not found"))
    });
    let podfit = Podfit::watching(&api).await;
    let (review, before) = (create(&deployment(&pod("web"))), api.call_count());
    for _ in 0..DENIALS {
        assert_denied(&podfit.validate(&review).await);
    }
    let calls = api.call_count() - before;
    assert!((2 * DENIALS..3 * DENIALS).contains(&calls), "{calls}");
}

#[tokio::test(start_paused = true)]
async fn the_watch_after_a_renewal_is_short_so_that_it_brings_a_bookmark() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    sleep(A_TERM).await;
    assert_denied(&judge(&podfit).await);
    sleep(A_TERM).await;
    let is_short = |call: &Call| call.query["timeoutSeconds"] == "12";
    let terms: Vec<bool> = api
        .calls(Verb::Watch, Kind::ConfigMap)
        .iter()
        .map(is_short)
        .collect();
    assert_eq!(terms, [false, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_trial_pod_has_its_namespace_read_only_if_its_maker_knew_another_policy() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    assert_denied(&podfit.validate(&create(&deployment(&pod("web")))).await);
    let mut trial = api.calls(Verb::Create, Kind::Pod).remove(0).body;
    trial["metadata"]["namespace"] = "shop".into();
    let reads = || api.calls(Verb::Get, Kind::Namespace).len();
    sleep(A_TERM).await;
    podfit.ask("/mutate", &create(&trial)).await;
    assert_eq!(reads(), 1);
    trial["metadata"]["annotations"]["podfit.io/trial"] = "another".into();
    podfit.ask("/mutate", &create(&trial)).await;
    assert_eq!(reads(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_quota_is_read_live_before_a_denial_that_rests_on_it() {
    let api = api();
    let quota = |pods: &str| {
        json!({
            "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few", "namespace": "shop"}, "spec": {"hard": {"pods": pods}},
        })
    };
    api.store(&quota("0"));
    let podfit = Podfit::watching(&api).await;
    let review = create(&pod("db"));
    assert_denied(&podfit.validate(&review).await);
    api.answer(Verb::List, Kind::ResourceQuota, move || {
        Reply::Json(json!({"items": [quota("9")]}))
    });
    sleep(Duration::from_secs(1)).await;
    assert_fits(&podfit.validate(&review).await);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_trails_the_review_lifts_the_denial() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    let event = async {
        sleep(Duration::from_millis(200)).await;
        api.store(&web_node());
    };
    assert_fits(&tokio::join!(judge(&podfit), event).0);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_no_watch_has_delivered_lifts_the_denial() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    api.answer(Verb::Get, Kind::Namespace, || {
        Reply::Json(namespace(&json!({"podfit.io/mode": "off"})))
    });
    assert_eq!(judge(&podfit).await["allowed"], true);
}

#[tokio::test(start_paused = true)]
async fn a_workload_is_denied_only_if_its_trial_pod_has_the_fault_too() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    let review = create(&deployment(&pod("web")));
    assert_denied(&podfit.validate(&review).await);
    assert_eq!(api.calls(Verb::Create, Kind::Pod)[0].query["dryRun"], "All");

    api.answer(Verb::Create, Kind::Pod, || Reply::Json(pod("db")));
    assert_fits(&podfit.validate(&review).await);
}

#[tokio::test(start_paused = true)]
async fn a_silent_api_server_costs_the_denial_but_not_the_deadline() {
    for (verb, kind, why) in [
        (
            Verb::Get,
            Kind::Namespace,
            "could not confirm the fault in time",
        ),
        (Verb::Create, Kind::Pod, "got no answer in time"),
    ] {
        let api = api();
        let podfit = Podfit::watching(&api).await;
        api.answer(verb, kind, || Reply::Silence);
        let asked = Instant::now();
        assert_withheld(
            &podfit.validate(&create(&deployment(&pod("web")))).await,
            why,
        );
        assert_eq!(asked.elapsed(), Duration::from_millis(1400));

        api.answer(verb, kind, || Reply::Late(Duration::from_secs(1)));
        assert_denied(&podfit.validate(&create(&deployment(&pod("web")))).await);
    }
}

#[tokio::test(start_paused = true)]
async fn denials_are_withheld_while_a_watch_fails_or_hangs_and_come_back_after() {
    for reply in [|| Reply::Status(500, "etcd is down"), || Reply::Silence] {
        let api = api();
        let podfit = Podfit::watching(&api).await;
        api.answer(Verb::Watch, Kind::Node, reply);
        sleep(A_TERM).await;
        assert_withheld(&judge(&podfit).await, STALE);
        assert_eq!(podfit.metric("podfit_view_stale").await, 1);

        api.recover();
        sleep(A_TERM).await;
        assert_denied(&judge(&podfit).await);
        assert_eq!(podfit.metric("podfit_view_stale").await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn watches_of_a_cache_that_is_cut_off_from_etcd_prove_nothing() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    api.answer(Verb::List, Kind::Node, || Reply::Silence);
    sleep(A_TERM).await;
    assert_withheld(&judge(&podfit).await, STALE);
}

#[tokio::test(start_paused = true)]
async fn a_broken_watch_of_pods_withholds_no_denial_that_holds_on_empty_nodes() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    api.answer(Verb::Watch, Kind::Pod, || Reply::Status(500, "overloaded"));
    sleep(A_TERM).await;
    assert_eq!(podfit.metric("podfit_view_stale").await, 1);
    assert_denied(&judge(&podfit).await);
}

#[tokio::test(start_paused = true)]
async fn expired_history_leads_to_a_new_list_however_the_api_server_says_it() {
    let as_event =
        || Reply::Json(json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}}));
    for reply in [as_event, || Reply::Status(410, "too old")] {
        let api = api();
        let podfit = Podfit::watching(&api).await;
        api.intercept(move |call| {
            (call.is(Verb::Watch, Kind::Node) && call.query["resourceVersion"] == "2").then(reply)
        });
        sleep(A_TERM).await;
        // No watch will deliver this, so only a list can show it.
        api.store(&web_node());
        sleep(A_TERM).await;
        assert_fits(&judge(&podfit).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_source_of_supply_withholds_denials_and_an_absent_one_does_not() {
    let api = api();
    api.answer(Verb::List, Kind::ConfigMap, || {
        Reply::Status(403, "forbidden")
    });
    let podfit = Podfit::watching(&api).await;
    assert_withheld(
        &judge(&podfit).await,
        "cannot read Cluster Autoscaler's status",
    );

    api.intercept(|call| match call.kind {
        Some(Kind::NodePool) => Some(Reply::Status(403, "forbidden")),
        None if call.path == "/apis/karpenter.sh/v1" => Some(Reply::Status(404, "not found")),
        _ => None,
    });
    sleep(A_TERM * 2).await;
    assert_denied(&judge(&podfit).await);
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_kind_that_podfit_needs_keeps_it_from_loading() {
    let api = api();
    api.answer(Verb::List, Kind::Node, || Reply::Status(403, "forbidden"));
    let podfit = Podfit::watching(&api).await;
    assert!(!podfit.webhook.is_loaded());
    assert_eq!(judge(&podfit).await["allowed"], true);

    api.recover();
    sleep(A_TERM).await;
    assert!(podfit.webhook.is_loaded());
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_node_withholds_denials_until_it_is_gone() {
    let api = api();
    let mut odd = web_node();
    odd["spec"]["taints"] = 7.into();
    api.store(&odd);
    let podfit = Podfit::watching(&api).await;
    assert_withheld(
        &judge(&podfit).await,
        "cannot read all of the cluster's nodes",
    );
    assert_fits(&podfit.validate(&create(&pod("db"))).await);
    assert_eq!(podfit.errors("unreadable_object").await, 1);

    api.delete(&odd);
    sleep(A_TERM).await;
    assert_denied(&judge(&podfit).await);
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_review_admits_the_object_and_spares_the_next_review() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    api.answer(Verb::Get, Kind::Namespace, || panic!("a bug"));
    let answer = judge(&podfit).await;
    assert_eq!(answer["allowed"], true);
    assert_eq!(
        answer["warnings"],
        json!(["podfit admitted this unchecked: internal error"])
    );
    assert_eq!(podfit.errors("panic").await, 1);

    api.recover();
    assert_denied(&judge(&podfit).await);
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_watch_withholds_denials_until_the_kind_is_listed_again() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    api.answer(Verb::List, Kind::Node, || panic!("a bug"));
    sleep(A_TERM).await;
    assert_withheld(&judge(&podfit).await, STALE);
    assert!(podfit.errors("panic").await > 0);

    api.recover();
    sleep(A_TERM).await;
    assert_denied(&judge(&podfit).await);
}

const INSECURE: &str = r#"pods "api" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostPID=true)"#;

#[tokio::test(start_paused = true)]
async fn a_healthy_workload_waits_300_ms_for_its_trial_and_hears_nothing_of_a_failure() {
    let replies: [(fn() -> Reply, _); 4] = [
        (|| Reply::Silence, 300),
        (|| Reply::Status(429, "too many requests"), 0),
        (
            || Reply::Status(500, "Internal error occurred: failed calling webhook"),
            0,
        ),
        (
            || {
                Reply::Status(
                    403,
                    r#"pods is forbidden: User "podfit" cannot create resource "pods""#,
                )
            },
            0,
        ),
    ];
    for (reply, milliseconds) in replies {
        let api = api();
        let podfit = Podfit::watching(&api).await;
        api.answer(Verb::Create, Kind::Pod, reply);
        let asked = Instant::now();
        assert_fits(&podfit.validate(&create(&deployment(&pod("db")))).await);
        assert_eq!(asked.elapsed(), Duration::from_millis(milliseconds));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_healthy_workloads_makes_few_trials_and_costs_no_denial() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    api.answer(Verb::Create, Kind::Pod, || {
        Reply::Late(Duration::from_secs(1))
    });
    let (healthy, faulty) = (
        create(&deployment(&pod("db"))),
        create(&deployment(&pod("web"))),
    );
    let flood = futures_util::future::join_all((0..100).map(|_| podfit.validate(&healthy)));
    let (answers, denial) = tokio::join!(flood, podfit.validate(&faulty));
    answers.iter().for_each(assert_fits);
    assert_denied(&denial);
    assert_eq!(api.calls(Verb::Create, Kind::Pod).len(), 16 + 1);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_denied_only_if_it_is_still_there_once_admission_has_caught_up() {
    let api = api();
    let podfit = Podfit::watching(&api).await;
    let review = create(&deployment(&pod("db")));
    api.answer(Verb::Create, Kind::Pod, || Reply::Status(403, INSECURE));
    assert_denied(&podfit.validate(&review).await);

    let later = || sleep(Duration::from_millis(100));
    let relabelled = async {
        later().await;
        api.recover();
    };
    assert_fits(&tokio::join!(podfit.validate(&review), relabelled).0);

    api.answer(Verb::Create, Kind::Pod, || Reply::Status(403, INSECURE));
    let silenced = async {
        later().await;
        api.answer(Verb::Create, Kind::Pod, || Reply::Silence);
    };
    assert_withheld(
        &tokio::join!(podfit.validate(&review), silenced).0,
        "hostPID",
    );
}
