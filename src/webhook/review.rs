//! An AdmissionReview, decoded only as far as its verdict needs.
//!
//! The body is read a second time for the fields that few reviews need, and when decoding fails, to find the uid and
//! the field at fault.

mod custom;
mod edit;
mod old;
mod request;

use std::{borrow::Cow, collections::BTreeMap};

use k8s_openapi::api::authentication::v1::UserInfo;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

pub use self::edit::Edit;
use self::{
    old::Old,
    request::{Request, Unhurried},
};
use crate::{
    core::{
        object::{Kind, Object, Str, annotation},
        schema::Decoder,
    },
    live::{Identified, Lineage},
};

#[derive(Default)]
pub struct Review<'a> {
    text: &'a str,
    pub uid: Cow<'a, str>,
    /// `None` for a kind that podfit does not know.
    pub kind: Option<Kind>,
    pub namespace: Str,
    pub user: Cow<'a, str>,
    pub is_dry_run: bool,
    /// `None` when the request is none of podfit's business.
    pub object: Option<Object>,
    pub old: Option<Old<'a>>,
    resource: Str,
    /// It creates or updates an object of a kind that is not built in.
    is_custom_write: bool,
}

pub enum Undecodable {
    NoReview(String),
    /// A proper review, whose object podfit cannot read.
    Object {
        uid: String,
        why: String,
    },
}

impl<'a> Review<'a> {
    pub fn decode(body: &'a [u8], most_entries: usize) -> Result<Self, Undecodable> {
        let text = text_of(body)?;
        if text.len() > most_entries && count_entries(body) > most_entries {
            return Err(salvage(text, || {
                format!("it has more than {most_entries} entries")
            }));
        }
        let read = serde_json::from_str::<Envelope<Request>>(text).or_else(|_| {
            let Envelope::<Unhurried> {
                api_version,
                kind,
                request,
            } = serde_json::from_str(text)?;
            Ok::<_, serde_json::Error>(Envelope {
                api_version,
                kind,
                request: request.0,
            })
        });
        match read {
            Ok(envelope) if envelope.is_review() && envelope.request.has_uid() => {
                Ok(envelope.request.into_review(text))
            }
            Ok(_) => Err(salvage(text, String::new)),
            Err(error) => Err(salvage(text, || error.to_string())),
        }
    }

    /// Only a dry run counts, so the annotation cannot smuggle a real pod past its verdict.
    pub fn is_trial(&self) -> bool {
        self.is_dry_run
            && matches!(&self.object, Some(Object::Pod(pod)) if pod.metadata.annotations.get(annotation::TRIAL).is_some())
    }

    /// The kind whose `scale` subresource this is.
    pub fn scaled_kind(&self) -> Option<Kind> {
        Kind::WORKLOADS
            .iter()
            .copied()
            .find(|kind| kind.plural() == self.resource)
    }

    /// The object with all its fields.
    pub fn whole_object(&self) -> Option<Value> {
        Some(objects::<Value>(self.text)?.object)
    }

    /// Who asks for the change, as the API server authenticated them.
    pub fn requester(&self) -> UserInfo {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Authenticated {
            user_info: UserInfo,
        }
        serde_json::from_str::<Envelope<Authenticated>>(self.text)
            .map(|envelope| envelope.request.user_info)
            .unwrap_or_default()
    }

    /// The object's uid and owners.
    pub fn lineage(&self) -> Lineage {
        objects::<Identified>(self.text)
            .map(|objects| objects.object.metadata)
            .unwrap_or_default()
    }

    /// Whether the API server's limit on the object's annotations leaves room for this many more bytes.
    pub fn has_room_to_annotate(&self, bytes: usize) -> bool {
        #[derive(Deserialize)]
        struct Annotated {
            metadata: Meta,
        }
        #[derive(Deserialize)]
        struct Meta {
            annotations: BTreeMap<String, Option<String>>,
        }
        let taken = || {
            let annotations =
                objects::<Annotated>(self.text).map(|objects| objects.object.metadata.annotations);
            annotations
                .iter()
                .flatten()
                .map(|(key, value)| key.len() + value.as_ref().map_or(0, String::len))
                .sum()
        };
        let leaves_room = |taken: usize| taken + bytes <= annotation::MOST_BYTES;
        leaves_room(self.text.len()) || leaves_room(taken())
    }
}

fn text_of(body: &[u8]) -> Result<&str, Undecodable> {
    let text = simdutf8::compat::from_utf8(body)
        .map_err(|error| Undecodable::NoReview(error.to_string()))?;
    // Some editors begin a file with a byte order mark.
    Ok(text.trim_start_matches('\u{feff}'))
}

/// At least as many as the JSON has lists, maps and entries in them.
pub fn count_entries(body: &[u8]) -> usize {
    // Sums of single bytes compile to vector instructions.
    let count = |chunk: &[u8]| -> u8 {
        chunk
            .iter()
            .map(|byte| u8::from(matches!(byte, b'{' | b'[' | b',')))
            .sum()
    };
    body.chunks(128)
        .map(|chunk| usize::from(count(chunk)))
        .sum()
}

/// Whose a review is, which can be read without decoding its objects.
#[derive(Deserialize)]
#[serde(expecting = "a map with a uid")]
pub struct Head {
    pub uid: String,
    pub namespace: Option<Str>,
}

impl Head {
    pub fn read(body: &[u8]) -> Result<Self, Undecodable> {
        let envelope = serde_json::from_str::<Envelope<Self>>(text_of(body)?);
        Ok(envelope
            .map_err(|error| Undecodable::NoReview(error.to_string()))?
            .request)
    }
}

/// Reads nothing but the uid, to tell a bad request from an object that podfit cannot read.
pub fn salvage(text: &str, why: impl FnOnce() -> String) -> Undecodable {
    match serde_json::from_str::<Envelope<Uid>>(text) {
        Ok(envelope) if !envelope.is_review() => Undecodable::NoReview(format!(
            "expected apiVersion admission.k8s.io/v1 and kind AdmissionReview, not {:.80?} and {:.80?}",
            envelope.api_version, envelope.kind
        )),
        Ok(Envelope {
            request: Uid { uid },
            ..
        }) if uid.is_empty() => Undecodable::NoReview("request.uid is empty".into()),
        Ok(Envelope {
            request: Uid { uid },
            ..
        }) => Undecodable::Object { uid, why: why() },
        Err(error) => Undecodable::NoReview(error.to_string()),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an AdmissionReview")]
struct Envelope<T> {
    #[serde(default)]
    api_version: Str,
    #[serde(default)]
    kind: Str,
    request: T,
}

impl<T> Envelope<T> {
    fn is_review(&self) -> bool {
        matches!(self.api_version.as_str(), "admission.k8s.io/v1" | "")
            && matches!(self.kind.as_str(), "AdmissionReview" | "")
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a map with a uid")]
struct Uid {
    uid: String,
}

#[derive(Deserialize)]
struct Objects<T> {
    object: T,
}

/// Reads the body again.
fn objects<'a, T: Deserialize<'a>>(review: &'a str) -> Option<Objects<T>> {
    serde_json::from_str::<Envelope<Objects<T>>>(review)
        .ok()
        .map(|envelope| envelope.request)
}

/// Decodes an object, or names the field at fault.
fn read_object(kind: Kind, json: &RawValue) -> Result<Object, String> {
    Object::from_json(kind, json.get()).or_else(|_| {
        let tree = serde_json::from_str(json.get()).map_err(|error| error.to_string())?;
        let object = Object::read(kind, Decoder::lenient(&tree));
        object.map_err(|error| format!("{}: {}", error.field.unwrap_or_default().name, error.cause))
    })
}
