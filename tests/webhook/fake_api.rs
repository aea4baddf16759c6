//! An API server in memory, for tests of timing and failure on tokio's paused clock.
//!
//! It lists, watches and gets whatever was stored, of any kind in podfit's table, and echoes what is posted.
//! `intercept` answers chosen requests in its place. What Kubernetes itself does is tested in `tests/cluster`.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{future::BoxFuture, stream};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use podfit::{
    core::object::Kind,
    live::{ApiError, Body, Transport},
};
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

use crate::harness::kind_of;

/// One request, taken apart.
#[derive(Clone, Debug)]
pub struct Call {
    pub verb: Verb,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// It is `None` for discovery, and for a resource that is not in the table of kinds.
    pub kind: Option<Kind>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub body: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    List,
    Watch,
    Get,
    Create,
}

pub enum Reply {
    /// An object, or the body of a watch that holds this one event.
    Json(Value),
    /// A failure with its code and message.
    Status(u16, &'static str),
    /// The usual answer, after a while.
    Late(Duration),
    Silence,
    /// An answer that begins, and then brings nothing.
    Dead,
}

type Interceptor = Arc<dyn Fn(&Call) -> Option<Reply> + Send + Sync>;

#[derive(Clone, Default)]
pub struct FakeApi {
    /// Every watch event so far. An object's resource version is the place of its event, counted from 1.
    history: watch::Sender<Vec<Value>>,
    interceptor: Arc<Mutex<Option<Interceptor>>>,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl FakeApi {
    pub fn store(&self, object: &Value) {
        self.record("MODIFIED", object.clone());
    }

    pub fn delete(&self, object: &Value) {
        self.record("DELETED", object.clone());
    }

    /// Replaces the last interceptor. A request for which it gives `None` gets the usual answer.
    pub fn intercept(&self, reply: impl Fn(&Call) -> Option<Reply> + Send + Sync + 'static) {
        *self.interceptor.lock() = Some(Arc::new(reply));
    }

    /// Gives one reply to all requests of one verb and kind.
    pub fn answer(
        &self,
        verb: Verb,
        kind: Kind,
        reply: impl Fn() -> Reply + Send + Sync + 'static,
    ) {
        self.intercept(move |call| call.is(verb, kind).then(&reply));
    }

    pub fn recover(&self) {
        self.intercept(|_| None);
    }

    pub fn calls(&self, verb: Verb, kind: Kind) -> Vec<Call> {
        let calls = self.calls.lock();
        calls
            .iter()
            .filter(|call| call.is(verb, kind))
            .cloned()
            .collect()
    }

    pub fn call_count(&self) -> usize {
        self.calls.lock().len()
    }

    fn record(&self, event: &str, mut object: Value) {
        self.history.send_modify(|history| {
            object["metadata"]["resourceVersion"] = (history.len() + 1).to_string().into();
            history.push(json!({"type": event, "object": object}));
        });
    }

    fn serve(&self, call: Call) -> Response<Body> {
        match (call.verb, call.kind) {
            (Verb::Create, _) => whole(201, &call.body),
            (_, None) => whole(200, &json!({})),
            (Verb::Watch, Some(_)) => self.watch(call),
            (Verb::List, Some(_)) => {
                let version = self.history.borrow().len().to_string();
                whole(
                    200,
                    &json!({"metadata": {"resourceVersion": version}, "items": self.select(&call)}),
                )
            }
            (Verb::Get, Some(_)) => match self.select(&call).first() {
                Some(object) => whole(200, object),
                None => whole(404, &json!({"message": "not found"})),
            },
        }
    }

    fn select(&self, call: &Call) -> Vec<Value> {
        let mut objects = BTreeMap::new();
        for event in self
            .history
            .borrow()
            .iter()
            .filter(|event| call.selects(&event["object"]))
        {
            let metadata = &event["object"]["metadata"];
            let key = format!("{}/{}", metadata["namespace"], metadata["name"]);
            if event["type"] == "DELETED" {
                objects.remove(&key);
            } else {
                objects.insert(key, event["object"].clone());
            }
        }
        objects.into_values().collect()
    }

    fn watch(&self, call: Call) -> Response<Body> {
        let from: usize = call.query["resourceVersion"].parse().unwrap();
        let ends =
            Instant::now() + Duration::from_secs(call.query["timeoutSeconds"].parse().unwrap());
        let start = (self.history.subscribe(), from, call);
        let events = stream::unfold(start, move |(mut history, mut sent, call)| async move {
            loop {
                let next = history.wait_for(|history| history.len() > sent);
                let event = timeout_at(ends, next).await.ok()?.ok()?[sent].clone();
                sent += 1;
                if call.selects(&event["object"]) {
                    let line = Frame::data(Bytes::from(format!("{event}\n")));
                    return Some((Ok(line), (history, sent, call)));
                }
            }
        });
        Response::new(StreamBody::new(events).boxed_unsync())
    }
}

impl Transport for FakeApi {
    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Body>, ApiError>> {
        Box::pin(async move {
            let call = Call::of(&request);
            self.calls.lock().push(call.clone());
            let interceptor = self.interceptor.lock().clone();
            Ok(match interceptor.and_then(|reply| reply(&call)) {
                Some(Reply::Json(body)) => whole(200, &body),
                Some(Reply::Status(code, message)) => {
                    whole(code, &json!({"code": code, "message": message}))
                }
                Some(Reply::Late(delay)) => {
                    sleep(delay).await;
                    self.serve(call)
                }
                Some(Reply::Silence) => std::future::pending().await,
                Some(Reply::Dead) => {
                    Response::new(StreamBody::new(stream::pending()).boxed_unsync())
                }
                None => self.serve(call),
            })
        })
    }
}

impl Call {
    fn of(request: &Request<Vec<u8>>) -> Self {
        let decode = |text| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        let pairs = request.uri().query().unwrap_or_default().split('&');
        let query: BTreeMap<_, _> = pairs
            .filter_map(|pair| pair.split_once('='))
            .map(|(key, value)| (decode(key), decode(value)))
            .collect();
        let path = request.uri().path();
        let segments: Vec<_> = path
            .split('/')
            .skip(if path.starts_with("/apis/") { 4 } else { 3 })
            .collect();
        let (namespace, resource) = match segments.as_slice() {
            ["namespaces", namespace, resource @ ..] if !resource.is_empty() => {
                (Some(decode(namespace)), resource)
            }
            resource => (None, resource),
        };
        let verb = if request.method() == Method::POST {
            Verb::Create
        } else if query.contains_key("watch") {
            Verb::Watch
        } else if resource.len() == 1 {
            Verb::List
        } else {
            Verb::Get
        };
        let is_meant = |kind: &Kind| {
            resource.first() == Some(&kind.plural()) && path.contains(kind.api_version())
        };
        Self {
            verb,
            path: path.to_owned(),
            query,
            kind: Kind::ALL.iter().copied().find(is_meant),
            namespace,
            name: resource.get(1).map(|name| decode(name)),
            body: serde_json::from_slice(request.body()).unwrap_or_default(),
        }
    }

    pub fn is(&self, verb: Verb, kind: Kind) -> bool {
        (self.verb, self.kind) == (verb, Some(kind))
    }

    fn selects(&self, object: &Value) -> bool {
        let has = |field, wanted: &Option<String>| {
            wanted
                .as_ref()
                .is_none_or(|wanted| object["metadata"][field] == *wanted)
        };
        self.kind == Some(kind_of(object))
            && has("namespace", &self.namespace)
            && has("name", &self.name)
    }
}

fn whole(code: u16, body: &Value) -> Response<Body> {
    let body = Full::from(format!("{body}\n")).map_err(|never| match never {});
    Response::builder()
        .status(code)
        .body(body.boxed_unsync())
        .unwrap()
}
