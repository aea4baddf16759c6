//! AdmissionReviews, each with the answer that it must get.

use fastrand::Rng;
use memchr::memmem::find;
use serde_json::{Value, json};

use super::{
    Form, ZONE,
    apps::App,
    merged,
    nodes::POOL_LABEL,
    surroundings::{self, has_policy},
    uid,
};

/// What a row of the benchmark is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    BarePod,
    /// A Pod with one container, and little more than its placement.
    SmallPod,
    SmallDenial,
    OwnedPod,
    Create,
    Update,
    Mutation,
    Denial,
    /// A create or an update with required anti-affinity and a spread constraint.
    Apart,
    /// An update of a DaemonSet, which has a pod on every node.
    Daemon,
    /// A create or an update of a StatefulSet, whose replicas have a claim each.
    Volumes,
    /// A new workload whose pods each claim a device.
    Devices,
    /// A new Argo Rollout, which the table of custom kinds reads.
    Custom,
    Scale,
    Autoscaler,
    /// A change of policy, which has every workload of the namespace judged again.
    Namespace,
}

#[derive(Clone)]
pub struct Review {
    pub topic: Topic,
    pub uid: String,
    pub object: Value,
    pub body: String,
}

impl Topic {
    pub const ADMITTED: [Self; 3] = [Self::BarePod, Self::Create, Self::Update];

    /// `None` if the app does not suit the topic.
    pub(super) fn review(self, app: &App, rng: &mut Rng) -> Option<Review> {
        let is_suitable = match self {
            Self::Daemon => app.kind == "DaemonSet",
            _ if app.kind == "DaemonSet" => false,
            Self::Apart => app.keeps_apart,
            Self::Volumes => app.kind == "StatefulSet" && !app.keeps_apart,
            Self::Mutation => has_policy(app.namespace),
            Self::Custom | Self::Scale | Self::Autoscaler => {
                app.kind == "Deployment" && !app.keeps_apart
            }
            Self::Namespace => app.namespace != surroundings::CROWDED,
            Self::Update => !app.keeps_apart && app.kind != "Job",
            _ => !app.keeps_apart,
        };
        if !is_suitable {
            return None;
        }
        let new = app.sibling(0);
        let meta = json!({"name": app.name, "namespace": surroundings::name(app.namespace)});
        let (object, old) = match self {
            Self::BarePod => (new.bare_pod(), None),
            Self::SmallPod => (new.small_pod(), None),
            Self::SmallDenial => {
                let mut pod = new.small_pod();
                spoil(&mut pod["spec"], rng.usize(..));
                (pod, None)
            }
            Self::OwnedPod | Self::Mutation => (app.owned_pod(&app.pod_name(0)), None),
            Self::Create => (new.stored_workload(), None),
            Self::Apart | Self::Volumes if rng.bool() => (new.stored_workload(), None),
            Self::Custom => {
                let rollout = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "spec": {"strategy": null}});
                (merged(new.stored_workload(), &rollout), None)
            }
            Self::Devices => {
                let mut object = new.stored_workload();
                new.pod_spec_in(&mut object)["resourceClaims"] =
                    json!([{"name": "gpu", "resourceClaimTemplateName": "gpu"}]);
                (object, None)
            }
            Self::Update | Self::Apart | Self::Daemon | Self::Volumes => {
                let mut next = app.clone();
                next.version += 1;
                (next.stored_workload(), Some(app.stored_workload()))
            }
            Self::Denial => {
                let is_pod = rng.u8(..4) == 0;
                let mut object = if is_pod {
                    new.bare_pod()
                } else {
                    new.stored_workload()
                };
                spoil(
                    if is_pod {
                        &mut object["spec"]
                    } else {
                        new.pod_spec_in(&mut object)
                    },
                    rng.usize(..),
                );
                (object, None)
            }
            Self::Scale => {
                let scale = |replicas| json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": meta, "spec": {"replicas": replicas}});
                (scale(app.replicas + 1), Some(scale(app.replicas)))
            }
            Self::Autoscaler => {
                let spec = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": app.kind, "name": app.name},
                    "minReplicas": 1, "maxReplicas": app.replicas + 5, "metrics": [{"type": "Resource",
                        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}}]});
                (
                    json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": meta, "spec": spec}),
                    None,
                )
            }
            Self::Namespace => {
                let old = surroundings::namespace(app.namespace).swap_remove(0);
                let policy = json!({"podfit.io/required-node-affinity": format!("{POOL_LABEL} notin (retired-{})", app.version)});
                (
                    merged(old.clone(), &json!({"metadata": {"annotations": policy}})),
                    Some(old),
                )
            }
        };
        Some(Review::new(self, object, old.as_ref(), rng))
    }
}

/// Makes one of five common slips, after each of which the pod can never run.
pub(super) fn spoil(spec: &mut Value, which: usize) {
    match which % 5 {
        0 => spec["nodeSelector"]["kubernetes.io/os"] = "Linux".into(),
        1 => spec["nodeSelector"][ZONE] = "us-east1-a".into(),
        2 => spec["containers"][0]["resources"]["requests"]["cpu"] = "500".into(),
        slip => {
            spec["nodeSelector"] = json!({POOL_LABEL: "payments"});
            if let Some(affinity) = spec.get_mut("affinity").and_then(Value::as_object_mut) {
                affinity.remove("nodeAffinity");
            }
            let misspelt = json!({"key": "dedicated", "operator": "Equal", "value": "payment", "effect": "NoSchedule"});
            spec["tolerations"] = if slip == 3 {
                json!([misspelt])
            } else {
                json!([])
            };
        }
    }
}

impl Review {
    /// The fields of the request are in the API server's order.
    pub fn new(topic: Topic, object: Value, old: Option<&Value>, rng: &mut Rng) -> Self {
        let (uid, kind) = (uid(rng), object["kind"].as_str().unwrap());
        let api_version = object["apiVersion"].as_str().unwrap();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let (resource, subresource) = match kind {
            "Scale" => (
                json!({"group": "apps", "version": "v1", "resource": "deployments"}),
                r#""subResource":"scale","requestSubResource":"scale","#,
            ),
            _ => (
                json!({"group": group, "version": version, "resource": format!("{}s", kind.to_lowercase())}),
                "",
            ),
        };
        let kind = json!({"group": group, "version": version, "kind": kind});
        let name = &object["metadata"]["name"];
        let namespace = object["metadata"].get("namespace").unwrap_or(name);
        let user = json!({"username": "system:serviceaccount:delivery:deployer", "uid": super::uid(rng),
            "groups": ["system:serviceaccounts", "system:serviceaccounts:delivery", "system:authenticated"],
            "extra": {"authentication.kubernetes.io/credential-id": [format!("JTI={}", super::uid(rng))]}});
        let (operation, options) = if old.is_some() {
            ("UPDATE", "UpdateOptions")
        } else {
            ("CREATE", "CreateOptions")
        };
        let (new, old) = (
            Form::Served.write(&object),
            old.map_or("null".into(), |old| Form::Served.write(old)),
        );
        let request = [
            format!(r#""uid":"{uid}","kind":{kind},"resource":{resource},{subresource}"#),
            format!(
                r#""requestKind":{kind},"requestResource":{resource},"name":{name},"namespace":{namespace},"#
            ),
            format!(
                r#""operation":"{operation}","userInfo":{user},"object":{new},"oldObject":{old},"dryRun":false,"#
            ),
            format!(
                r#""options":{{"kind":"{options}","apiVersion":"meta.k8s.io/v1","fieldValidation":"Strict"}}"#
            ),
        ];
        let body = format!(
            r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{{}}}}}"#,
            request.concat()
        );
        Self {
            topic,
            uid,
            object,
            body,
        }
    }

    pub fn path(&self) -> &'static str {
        if self.topic == Topic::Mutation {
            "/mutate"
        } else {
            "/validate"
        }
    }

    pub fn is_allowed_by(&self, answer: &[u8]) -> bool {
        find(answer, self.uid.as_bytes()).is_some() && find(answer, br#""allowed":true"#).is_some()
    }

    /// Whether podfit's answer shows that it did the work that the topic is about.
    pub fn is_answered_by(&self, answer: &[u8]) -> bool {
        let has = |text: &str| find(answer, text.as_bytes()).is_some();
        let is_quiet = || self.is_allowed_by(answer) && !has(r#""warnings":"#);
        match self.topic {
            Topic::Denial | Topic::SmallDenial => {
                has(&self.uid) && has(r#""allowed":false"#) && has("Fix")
            }
            Topic::Mutation => is_quiet() && has(r#""patch":"#),
            Topic::OwnedPod => is_quiet() && !has(r#""verdict":"#),
            _ => is_quiet() && has(r#""verdict":"fits""#),
        }
    }
}
