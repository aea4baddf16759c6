//! The review of a custom resource. Only the table of custom kinds can decode one, so its body is read a second time.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value};

use super::{Envelope, Old, Review, Undecodable};
use crate::core::{
    custom::CustomKinds,
    object::{Kind, Object, Str},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versions {
    object: Unmanaged,
    old_object: Option<Unmanaged>,
}

/// An object, or its metadata, without `managedFields`. They are half of most objects, and slow to make a tree of.
#[derive(Default)]
struct Unmanaged(Map<String, Value>);

impl<'de> Deserialize<'de> for Unmanaged {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Unmanaged {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let value = match key.as_str() {
                "managedFields" => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
                "metadata" => map
                    .next_value::<Option<Self>>()?
                    .unwrap_or_default()
                    .0
                    .into(),
                _ => map.next_value()?,
            };
            self.0.insert(key, value);
        }
        Ok(self)
    }
}

impl Review<'_> {
    /// Gives the review its objects, if their kind is in the table and the request bears on their pods.
    pub fn read_custom(&mut self, kinds: &CustomKinds) -> Result<(), Undecodable> {
        if !self.is_custom_write {
            return Ok(());
        }
        let Versions { object, old_object } = serde_json::from_str::<Envelope<_>>(self.text)
            .map_err(|error| Undecodable::Object {
                uid: self.uid.to_string(),
                why: error.to_string(),
            })?
            .request;
        let (object, old_object) = (Value::from(object.0), old_object.map(|old| old.0.into()));
        let text = |value: &Value| Str::from(value.as_str().unwrap_or_default());
        let api_version = text(&object["apiVersion"]);
        let Some(kind) = kinds.find(&api_version, &text(&object["kind"])) else {
            return Ok(());
        };
        if self.namespace.is_empty() {
            self.namespace = object["metadata"]["namespace"]
                .as_str()
                .unwrap_or("default")
                .into();
        }
        let read = |document| {
            let mut object = kind.read(&api_version, document);
            object.meta_mut().namespace = self.namespace.clone();
            object
        };
        let (object, old) = (read(object), old_object.map(read));
        self.kind = Some(Kind::CustomResource);
        // An operator writes status, finalizers and annotations all day, and none of that needs a verdict.
        if old.as_ref().is_some_and(|old| has_same_pods(old, &object)) {
            return Ok(());
        }
        self.old = old.map(|old| Old::of(old, self.text));
        self.object = Some(object);
        Ok(())
    }
}

fn has_same_pods(old: &Object, new: &Object) -> bool {
    old.as_custom().map(|old| &old.groups) == new.as_custom().map(|new| &new.groups)
}
