//! A real API server that holds a world.
//!
//! Objects are written to its etcd, as JSON, which takes a tenth of the CPU of creating them. The API server reads,
//! caches, lists and watches them like any others. No scheduler or controller runs, so they stay as they are.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    http::{Connection, Endpoint, post, request},
    rig::{DRIVER_CORE, Rig, Server, on_core, succeed, sum_of, wait_until},
    world::{Form, Stored, World},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/lab/control-plane");

pub struct Lab {
    folder: PathBuf,
    port: u16,
    /// Some of the world's, for events to be about.
    nodes: Vec<Stored>,
    pods: Vec<Stored>,
}

impl Lab {
    pub fn start(rig: &Rig, world: &World) -> Self {
        let port = rig.ports(3);
        let mut lab = Self {
            folder: rig.path(&format!("lab-{port}")),
            port,
            nodes: Vec::new(),
            pods: Vec::new(),
        };
        succeed(lab.script("up").arg(port.to_string()));
        for name in ["kube-scheduler", "kube-controller-manager"] {
            let file = lab.folder.join(format!("{name}.pid"));
            succeed(
                Command::new("kill").args(["-KILL", fs::read_to_string(&file).unwrap().trim()]),
            );
            fs::remove_file(file).unwrap();
        }
        succeed(&mut lab.script("stop-apiserver"));
        let (mut etcd, mut batch, mut rng) =
            (lab.etcd(), Vec::new(), fastrand::Rng::with_seed(rig.seed));
        world.for_each(Form::Served, |stored| {
            batch.push(put(&stored));
            if batch.len() == 50 {
                commit(&mut etcd, &std::mem::take(&mut batch));
            }
            match stored.kind.as_str() {
                "Node" => lab.nodes.push(stored),
                "Pod" if rng.u8(..4) == 0 => lab.pods.push(stored),
                _ => {}
            }
        });
        commit(&mut etcd, &batch);
        rng.shuffle(&mut lab.pods);
        succeed(&mut lab.script("start-apiserver"));
        lab
    }

    fn script(&self, verb: &str) -> Command {
        let mut command = Command::new(SCRIPT);
        command.arg(verb).arg(&self.folder);
        command
    }

    fn etcd(&self) -> Connection {
        Endpoint::plain(self.port + 1).connect().unwrap()
    }

    /// Returns once podfit's view is current. It acts as a ServiceAccount, so that its requests can be told from others.
    pub fn podfit(&self, rig: &Rig, launcher: Command, flags: &str) -> Server {
        let binding = json!({
            "metadata": {"generateName": "podfit-"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "podfit"}],
        });
        let url = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
        self.api().call("POST", url, &binding.to_string());
        let own = fs::read_to_string(self.folder.join("kubeconfig")).unwrap();
        let mut config: Value = serde_saphyr::from_str(&own).unwrap();
        config["users"][0]["user"]["as"] = "system:serviceaccount:default:podfit".into();
        let kubeconfig = self.folder.join("kubeconfig-of-podfit");
        fs::write(&kubeconfig, config.to_string()).unwrap();
        let podfit = rig.serve_under(launcher, &format!("{flags} --kubeconfig"), &kubeconfig);
        wait_until("the view is current", || {
            podfit.metric("podfit_view_stale") == 0.0
        });
        podfit
    }

    /// How many requests of podfit's the API server has begun to serve.
    pub fn requests_of_podfit(&self) -> f64 {
        let marks = [
            "apiserver_flowcontrol_dispatched_requests_total{",
            r#"flow_schema="service-accounts""#,
        ];
        sum_of(&self.api().call("GET", "/metrics", ""), &marks)
    }

    /// Keeps etcd and the API server off the core of the server under measurement.
    pub fn confine(&self) {
        for name in ["etcd", "kube-apiserver"] {
            let pid = fs::read_to_string(self.folder.join(format!("{name}.pid"))).unwrap();
            succeed(Command::new("taskset").args([
                "--all-tasks",
                "--cpu-list",
                "--pid",
                DRIVER_CORE,
                pid.trim(),
            ]));
        }
    }

    pub fn api(&self) -> Api {
        let token = fs::read_to_string(self.folder.join("tokens.csv")).unwrap();
        let connection = Endpoint::secure(self.port, &self.folder.join("certs/apiserver.crt"))
            .connect()
            .unwrap();
        Api {
            connection,
            authorization: format!(
                "Authorization: Bearer {}\r\n",
                token.split(',').next().unwrap()
            ),
        }
    }

    /// A new API server has no history, so every watch expires and podfit has to list again. Returns when it has.
    pub fn force_relist(&self, podfit: &Server, pages_of_pods: f64) {
        succeed(&mut self.script("stop-apiserver"));
        commit(&mut self.etcd(), &[put(&self.pods[0])]);
        succeed(
            on_core("0-1")
                .arg(SCRIPT)
                .arg("start-apiserver")
                .arg(&self.folder),
        );
        let listed = [
            "apiserver_request_total{",
            r#"resource="pods""#,
            r#"verb="LIST""#,
            r#"code="200""#,
        ];
        wait_until("podfit has listed again", || {
            sleep(Duration::from_secs(1));
            podfit.metric("podfit_view_stale") == 0.0
                && sum_of(&self.api().call("GET", "/metrics", ""), &listed) >= pages_of_pods
        });
    }

    /// Until `stop`, every hundredth of a second, rewrites a node and makes five changes to pods: it deletes two,
    /// creates two with new names, and rewrites one. Returns the events a second that it reached.
    pub fn churn(&mut self, stop: &AtomicBool) -> f64 {
        let (mut etcd, started, mut tick) = (self.etcd(), Instant::now(), 0_u32);
        while !stop.load(Ordering::Relaxed) {
            let (at, pods) = (tick as usize, self.pods.len());
            let mut node = self.nodes[at % self.nodes.len()].clone();
            node.text = node.text.replacen("ami-", &format!("ami-{tick}-"), 1);
            let mut changes = vec![put(&node), put(&self.pods[3 * at % pods])];
            for replaced in [1, 2] {
                let pod = &mut self.pods[(3 * at + replaced) % pods];
                changes.push(format!(
                    r#"{{"requestDeleteRange":{{"key":"{}"}}}}"#,
                    key(pod)
                ));
                let name = format!(
                    "{}-{:08x}",
                    pod.name.rsplit_once('-').unwrap().0,
                    fastrand::u32(..)
                );
                pod.text = pod
                    .text
                    .replace(&format!("\"{}\"", pod.name), &format!("\"{name}\""));
                pod.name = name;
                changes.push(put(pod));
            }
            // A watch resumes from a revision, so each change gets its own, as it would from an API server.
            for change in changes {
                commit(&mut etcd, &[change]);
            }
            tick += 1;
            sleep((Duration::from_millis(10) * tick).saturating_sub(started.elapsed()));
        }
        f64::from(tick * 6) / started.elapsed().as_secs_f64()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.script("down").status();
    }
}

pub struct Api {
    connection: Connection,
    authorization: String,
}

impl Api {
    pub fn call(&mut self, method: &str, path: &str, body: &str) -> String {
        let (status, answer) = self.try_call(method, path, body);
        assert!(status < 300, "{method} {path}: {answer}");
        answer
    }

    pub fn try_call(&mut self, method: &str, path: &str, body: &str) -> (u16, String) {
        let request = request(method, path, &self.authorization, body.as_bytes());
        (
            self.connection.call(&request).unwrap(),
            self.connection.text(),
        )
    }
}

fn key(
    Stored {
        kind,
        namespace,
        name,
        ..
    }: &Stored,
) -> String {
    let resource = match kind.to_lowercase() {
        kind if kind == "node" => "minions".to_owned(),
        kind if kind.ends_with('s') => kind + "es",
        kind => kind + "s",
    };
    BASE64_STANDARD.encode(format!("/registry/{resource}/{namespace}/{name}").replace("//", "/"))
}

fn put(stored: &Stored) -> String {
    format!(
        r#"{{"requestPut":{{"key":"{}","value":"{}"}}}}"#,
        key(stored),
        BASE64_STANDARD.encode(&stored.text)
    )
}

fn commit(etcd: &mut Connection, changes: &[String]) {
    let status = etcd
        .call(&post(
            "/v3/kv/txn",
            format!(r#"{{"success":[{}]}}"#, changes.join(",")),
        ))
        .unwrap();
    assert_eq!(status, 200, "{}", etcd.text());
}
