//! Workloads and their pods, with the defaults that the API server fills in.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    HOSTNAME, TIME, ZONE, ZONES,
    forms::{NAME, NODE},
    hex, merged,
    nodes::{POOL_LABEL, POOLS, pool_at},
    surroundings, uid,
};

const TRADES: [&str; 8] = [
    "checkout", "search", "ledger", "media", "identity", "shipping", "pricing", "notify",
];
const ROLES: [&str; 6] = [
    "api",
    "worker",
    "gateway",
    "indexer",
    "cache",
    "stream-processor",
];
const SIDECAR_MILLICORES: u32 = 50;

#[derive(Clone)]
pub struct App {
    pub name: String,
    pub kind: &'static str,
    pub namespace: usize,
    pub pool: usize,
    pub replicas: usize,
    /// Whether it has required anti-affinity and a hard spread constraint.
    pub keeps_apart: bool,
    pub version: u32,
    main_millicores: u32,
    has_sidecar: bool,
    host_port: Option<u16>,
    revision: String,
    seed: u64,
}

impl App {
    pub fn new(seed: u64, number: usize) -> Self {
        let rng =
            &mut Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ number as u64).fork();
        let (kind, replicas) = match rng.u8(..100) {
            0..10 => ("StatefulSet", rng.usize(1..=5)),
            10..18 => ("Job", rng.usize(1..=8)),
            18..21 => ("CronJob", 1),
            21..23 => ("Deployment", rng.usize(50..250)),
            23..45 => ("Deployment", rng.usize(8..30)),
            _ => ("Deployment", rng.usize(2..8)),
        };
        // Stepping through the percentiles fills the pools of a small world evenly too.
        let pool = pool_at(number * 37 % 100);
        Self {
            name: format!(
                "{}-{}-{number}",
                rng.choice(TRADES).unwrap(),
                rng.choice(ROLES).unwrap()
            ),
            kind,
            namespace: if number.is_multiple_of(10) {
                surroundings::CROWDED
            } else {
                2 + number / 28
            },
            pool,
            replicas,
            keeps_apart: matches!(kind, "Deployment" | "StatefulSet")
                && (2..=30).contains(&replicas)
                && rng.u8(..4) == 0,
            version: rng.u32(..100),
            main_millicores: POOLS[pool].cores * rng.choice([5, 10, 15, 25, 35, 55]).unwrap(),
            has_sidecar: rng.u8(..3) == 0,
            host_port: None,
            revision: hex(rng, 10),
            seed: rng.u64(..),
        }
    }

    pub fn daemons(seed: u64) -> impl Iterator<Item = Self> {
        let daemons = [
            ("cni", Some(61_678)),
            ("proxy", None),
            ("logs", None),
            ("node-exporter", Some(9100)),
        ];
        daemons
            .into_iter()
            .enumerate()
            .map(move |(number, (name, host_port))| Self {
                name: name.into(),
                kind: "DaemonSet",
                namespace: surroundings::SYSTEM,
                keeps_apart: false,
                main_millicores: 50,
                has_sidecar: false,
                host_port,
                ..Self::new(!seed, number)
            })
    }

    /// An app like this one that the cluster does not have yet.
    pub fn sibling(&self, number: usize) -> Self {
        Self {
            name: format!("{}-v{number}", self.name),
            ..self.clone()
        }
    }

    pub fn millicores(&self) -> u32 {
        self.main_millicores
            + if self.has_sidecar {
                SIDECAR_MILLICORES
            } else {
                0
            }
    }

    pub fn pod_name(&self, replica: usize) -> String {
        match self.kind {
            "StatefulSet" => format!("{}-{replica}", self.name),
            _ => format!("{}-{}-{replica:05x}", self.name, self.revision),
        }
    }

    fn selector(&self) -> Value {
        json!({"matchLabels": {"app.kubernetes.io/name": self.name, "app.kubernetes.io/instance": self.name}})
    }

    fn labels(&self) -> Value {
        let more = json!({"app.kubernetes.io/version": format!("2.{}.0", self.version),
            "app.kubernetes.io/managed-by": "Helm", "team": surroundings::name(self.namespace)});
        merged(self.selector()["matchLabels"].take(), &more)
    }

    fn container(&self, name: &str, millicores: u32, rng: &mut Rng) -> Value {
        let mib = millicores * POOLS[self.pool].gib_per_core * rng.u32(6..=10) / 10;
        let env: Vec<Value> = (0..rng.usize(1..10))
            .map(|number| json!({"name": format!("SETTING_{number}"), "value": format!("https://{}.example.com", hex(rng, 8))}))
            .collect();
        json!({
            "name": name, "image": format!("registry.example.com/apps/{name}:2.{}.0", self.version),
            "env": env, "imagePullPolicy": "IfNotPresent",
            "resources": {"requests": {"cpu": format!("{millicores}m"), "memory": format!("{mib}Mi")},
                "limits": {"memory": format!("{}Mi", mib * 2)}},
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        })
    }

    fn pod_spec(&self) -> Value {
        let rng = &mut Rng::with_seed(self.seed);
        let serving = json!({
            "ports": [{"name": "http", "containerPort": self.host_port.unwrap_or(8080), "protocol": "TCP"}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": "http", "scheme": "HTTP"},
                "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/app", "readOnly": true}],
        });
        let mut containers = vec![merged(
            self.container("app", self.main_millicores, rng),
            &serving,
        )];
        containers.extend(
            self.has_sidecar
                .then(|| self.container("envoy", SIDECAR_MILLICORES, rng)),
        );
        let mut spec = json!({
            "containers": containers, "volumes": [{"name": "config", "configMap": {"name": self.name, "defaultMode": 420}}],
            "restartPolicy": if self.kind.ends_with("Job") { "Never" } else { "Always" },
            "terminationGracePeriodSeconds": 30, "dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler",
            "serviceAccountName": self.name, "serviceAccount": self.name, "securityContext": {"runAsNonRoot": true},
        });
        if let Some(port) = self.host_port {
            spec["containers"][0]["ports"][0]["hostPort"] = port.into();
        }
        if rng.u8(..6) == 0 {
            spec["initContainers"] = json!([self.container("migrate", 20, rng)]);
        }
        if rng.u8(..5) == 0 {
            spec["priorityClassName"] = "high".into();
        }
        self.place(&mut spec, rng);
        spec
    }

    fn place(&self, spec: &mut Value, rng: &mut Rng) {
        const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
        if self.kind == "DaemonSet" {
            spec["tolerations"] = json!([{"operator": "Exists"}]);
            return;
        }
        let pool = &POOLS[self.pool];
        if let Some((key, value)) = pool.taint {
            spec["tolerations"] =
                json!([{"key": key, "operator": "Equal", "value": value, "effect": "NoSchedule"}]);
        }
        match rng.u8(..3) {
            0 if pool.taint.is_none() => {}
            1 => {
                let expressions = json!([{"key": POOL_LABEL, "operator": "In", "values": [pool.name]},
                    {"key": ZONE, "operator": "In", "values": ZONES}]);
                spec["affinity"]["nodeAffinity"][REQUIRED] =
                    json!({"nodeSelectorTerms": [{"matchExpressions": expressions}]});
            }
            _ => spec["nodeSelector"] = json!({POOL_LABEL: pool.name}),
        }
        let own_host = json!({"labelSelector": self.selector(), "topologyKey": HOSTNAME});
        if self.keeps_apart {
            spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([own_host]);
            spec["topologySpreadConstraints"] = json!([{"maxSkew": 1, "topologyKey": ZONE,
                "whenUnsatisfiable": "DoNotSchedule", "labelSelector": self.selector()}]);
        } else if rng.u8(..4) == 0 {
            spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
                json!([{"weight": 100, "podAffinityTerm": own_host}]);
        }
    }

    fn pod_annotations(&self) -> Value {
        json!({"checksum/config": hex(&mut Rng::with_seed(self.seed), 64), "prometheus.io/scrape": "true"})
    }

    /// As it is applied.
    pub fn workload(&self) -> Value {
        let meta = json!({"labels": self.labels(), "annotations": self.pod_annotations()});
        let template = json!({"metadata": meta, "spec": self.pod_spec()});
        let job = |template| json!({"parallelism": self.replicas, "backoffLimit": 6, "suspend": false, "template": template});
        let rolling = |limits| json!({"type": "RollingUpdate", "rollingUpdate": limits});
        let spec = match self.kind {
            "Job" => job(template),
            "CronJob" => {
                json!({"schedule": "17 * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job(template)}})
            }
            "DaemonSet" => json!({"selector": self.selector(), "template": template,
                "updateStrategy": rolling(json!({"maxSurge": 0, "maxUnavailable": 1}))}),
            "StatefulSet" => {
                json!({"replicas": self.replicas, "selector": self.selector(), "template": template,
                "serviceName": self.name, "podManagementPolicy": "OrderedReady", "updateStrategy": rolling(json!({"partition": 0})),
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"],
                    "storageClassName": "gp3", "resources": {"requests": {"storage": "100Gi"}}}}]})
            }
            _ => {
                json!({"replicas": self.replicas, "selector": self.selector(), "template": template,
                "strategy": rolling(json!({"maxSurge": "25%", "maxUnavailable": "25%"})),
                "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600})
            }
        };
        json!({
            "apiVersion": if self.kind.ends_with("Job") { "batch/v1" } else { "apps/v1" }, "kind": self.kind,
            "metadata": {"name": self.name, "namespace": surroundings::name(self.namespace), "labels": self.labels()},
            "spec": spec,
        })
    }

    pub fn pod_spec_in<'a>(&self, workload: &'a mut Value) -> &'a mut Value {
        let spec = &mut workload["spec"];
        let innermost = if self.kind == "CronJob" {
            &mut spec["jobTemplate"]["spec"]
        } else {
            spec
        };
        &mut innermost["template"]["spec"]
    }

    /// As the API server holds it. Half were applied by Helm, and half by kubectl, which keeps a copy in an annotation.
    pub fn stored_workload(&self) -> Value {
        let (workload, rng) = (self.workload(), &mut Rng::with_seed(!self.seed));
        let annotations = if rng.bool() {
            json!({"meta.helm.sh/release-name": self.name, "meta.helm.sh/release-namespace": workload["metadata"]["namespace"]})
        } else {
            json!({"kubectl.kubernetes.io/last-applied-configuration": workload.to_string()})
        };
        let meta = json!({"uid": uid(rng), "generation": 1, "creationTimestamp": TIME, "annotations": annotations});
        merged(workload, &json!({"metadata": meta, "status": {}}))
    }

    /// A bare pod cut down to what `kubectl run` makes, but with its sizes and its placement.
    pub fn small_pod(&self) -> Value {
        let mut pod = self.bare_pod();
        let first = &pod["spec"]["containers"][0];
        let container = json!({"name": first["name"], "image": first["image"], "resources": first["resources"]});
        let spec = json!({"containers": [container], "initContainers": null, "volumes": null, "securityContext": null});
        json_patch::merge(
            &mut pod,
            &json!({"metadata": {"annotations": null}, "spec": spec}),
        );
        pod
    }

    /// A pod without an owner, once the API server's own admission plugins have seen it.
    pub fn bare_pod(&self) -> Value {
        let (mut spec, rng) = (self.pod_spec(), &mut Rng::with_seed(!self.seed));
        let token = format!("kube-api-access-{}", hex(rng, 5));
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
        ]);
        push(
            &mut spec["volumes"],
            json!({"name": token, "projected": {"sources": sources, "defaultMode": 420}}),
        );
        for container in spec["containers"].as_array_mut().unwrap() {
            let mount = json!({"name": token, "readOnly": true, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"});
            push(&mut container["volumeMounts"], mount);
        }
        for key in [
            "node.kubernetes.io/not-ready",
            "node.kubernetes.io/unreachable",
        ] {
            let stock = json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
            push(&mut spec["tolerations"], stock);
        }
        let priority = if spec.get("priorityClassName").is_some() {
            1000
        } else {
            0
        };
        let admitted = json!({"priority": priority, "enableServiceLinks": true, "preemptionPolicy": "PreemptLowerPriority"});
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": self.name, "namespace": surroundings::name(self.namespace), "uid": uid(rng),
                "creationTimestamp": TIME, "labels": self.labels(), "annotations": self.pod_annotations()},
            "spec": merged(spec, &admitted),
            "status": {"phase": "Pending", "qosClass": "Burstable"},
        })
    }

    /// A pod as its controller creates it.
    pub fn owned_pod(&self, name: &str) -> Value {
        let revised = format!("{}-{}", self.name, self.revision);
        let (api_version, kind, owner, labels) = match self.kind {
            "Deployment" => (
                "apps/v1",
                "ReplicaSet",
                &revised,
                json!({"pod-template-hash": self.revision}),
            ),
            "DaemonSet" => (
                "apps/v1",
                self.kind,
                &self.name,
                json!({"controller-revision-hash": self.revision}),
            ),
            "StatefulSet" => {
                let labels = json!({"controller-revision-hash": revised, "statefulset.kubernetes.io/pod-name": name});
                ("apps/v1", self.kind, &self.name, labels)
            }
            _ => {
                let id = uid(&mut Rng::with_seed(self.seed));
                let labels = json!({"job-name": self.name, "batch.kubernetes.io/job-name": self.name,
                    "controller-uid": id, "batch.kubernetes.io/controller-uid": id});
                ("batch/v1", "Job", &self.name, labels)
            }
        };
        let owners = json!([{"apiVersion": api_version, "kind": kind, "name": owner,
            "uid": uid(&mut Rng::with_seed(self.seed)), "controller": true, "blockOwnerDeletion": true}]);
        let meta = json!({"name": name, "generateName": format!("{owner}-"), "labels": labels, "ownerReferences": owners});
        let mut pod = merged(self.bare_pod(), &json!({"metadata": meta}));
        if self.kind == "StatefulSet" {
            let data = json!({"name": "data", "persistentVolumeClaim": {"claimName": format!("data-{name}")}});
            push(&mut pod["spec"]["volumes"], data);
        }
        pod
    }

    /// With placeholders for its name and node.
    pub fn running_pod(&self) -> Value {
        let (pod, rng) = (self.owned_pod(NAME), &mut Rng::with_seed(self.seed));
        let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
            .map(|kind| json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": TIME}));
        let containers: Vec<Value> = (pod["spec"]["containers"].as_array().unwrap().iter())
            .map(|container| {
                json!({"name": container["name"], "image": container["image"], "ready": true, "started": true,
                    "restartCount": 0, "state": {"running": {"startedAt": TIME}}, "resources": container["resources"],
                    "imageID": format!("registry.example.com/apps/app@sha256:{}", hex(rng, 64)),
                    "containerID": format!("containerd://{}", hex(rng, 64))})
            })
            .collect();
        let status = json!({"phase": "Running", "conditions": conditions, "containerStatuses": containers, "startTime": TIME,
            "hostIP": "10.16.0.100", "podIP": "10.64.0.7", "podIPs": [{"ip": "10.64.0.7"}]});
        merged(pod, &json!({"spec": {"nodeName": NODE}, "status": status}))
    }
}

pub fn push(list: &mut Value, entry: Value) {
    match list.as_array_mut() {
        Some(entries) => entries.push(entry),
        None => *list = json!([entry]),
    }
}
