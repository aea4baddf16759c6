//! The object that an update replaces, which stays text until a rule asks for it.

use std::{collections::BTreeMap, sync::OnceLock};

use serde_json::{Value, value::RawValue};

use super::{Objects, objects, read_object};
use crate::core::{
    object::{Kind, Object, Str},
    pod::Stored,
};

pub struct Old<'a> {
    kind: Kind,
    namespace: Str,
    json: &'a RawValue,
    review: &'a str,
    decoded: OnceLock<Result<Object, String>>,
}

impl<'a> Old<'a> {
    pub(super) fn new(kind: Kind, namespace: Str, json: &'a RawValue, review: &'a str) -> Self {
        Self {
            kind,
            namespace,
            json,
            review,
            decoded: OnceLock::new(),
        }
    }

    /// The object with all its fields.
    pub fn whole(&self) -> Option<Value> {
        serde_json::from_str(self.json.get()).ok()
    }

    /// One that has been decoded already.
    pub(super) fn of(object: Object, review: &'a str) -> Self {
        Self {
            kind: object.kind(),
            namespace: object.meta().namespace.clone(),
            json: RawValue::NULL,
            review,
            decoded: Ok(object).into(),
        }
    }

    /// Why it could not be read, if it was asked for. A judgement that went without it proves nothing.
    pub fn fault(&self) -> Option<&str> {
        self.decoded.get()?.as_ref().err().map(String::as_str)
    }
}

impl Stored for Old<'_> {
    fn object(&self) -> Option<&Object> {
        let decode = || {
            let object = read_object(self.kind, self.json);
            let mut object = object.map_err(|why| format!("oldObject: {why}"))?;
            object.meta_mut().namespace = self.namespace.clone();
            Ok(object)
        };
        self.decoded.get_or_init(decode).as_ref().ok()
    }

    fn has_unread_change(&self) -> bool {
        let Some(Objects::<&RawValue> { object }) = objects(self.review) else {
            return false;
        };
        let path = self.kind.template_path();
        let [new, old] = [object, self.json].map(|json| descend(json, path).map(RawValue::get));
        // The API server writes equal templates alike, so most updates are spared decoding them.
        let decoded = |text: Option<&str>| serde_json::from_str::<Value>(text?).ok();
        new != old && decoded(new) != decoded(old)
    }
}

fn descend<'a>(json: &'a RawValue, path: &[&str]) -> Option<&'a RawValue> {
    path.iter().try_fold(json, |json, field| {
        let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_str(json.get()).ok()?;
        fields.remove(field)
    })
}
