//! Reads a review's `request` in one pass, straight into the few fields that podfit reads.
//!
//! The API server names the kind before it sends the object, so that is decoded as it goes by. In any other order, or
//! with no kind named, it is set aside as text and decoded at the end.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Old, Review, read_object};
use crate::core::object::{Kind, Object, Str, Text};

#[derive(Default)]
pub struct Request<'a> {
    /// The review, still without its text and its old object.
    review: Review<'a>,
    old: Option<&'a RawValue>,
    subresource: Str,
    operation: Str,
    sets_object_aside: bool,
}

/// A request whose object is always decoded at the end, which is slower but names the field at fault.
pub struct Unhurried<'a>(pub Request<'a>);

impl<'a> Request<'a> {
    pub fn has_uid(&self) -> bool {
        !self.review.uid.is_empty()
    }

    pub fn into_review(self, text: &'a str) -> Review<'a> {
        let Self { review, old, .. } = self;
        let old = review
            .kind
            .zip(old)
            .map(|(kind, json)| Old::new(kind, review.namespace.clone(), json, text));
        Review {
            text,
            old,
            ..review
        }
    }

    /// The answer rests on the fields seen so far. Deletions, pod updates and subresources other than `scale` pass untouched.
    fn is_of_interest(&self, kind: Kind) -> bool {
        let is_write = matches!(self.operation.as_str(), "" | "CREATE")
            || self.operation == "UPDATE" && kind != Kind::Pod;
        kind.row().is_reviewed && is_write && matches!(self.subresource.as_str(), "" | "scale")
    }

    /// Decodes what was set aside, and fills in what a review written by hand leaves out.
    fn finish(mut self, is_kind_named: bool, aside: Option<&RawValue>) -> Result<Self, String> {
        if !is_kind_named && let Some(object) = aside {
            let own: TypeName =
                serde_json::from_str(object.get()).map_err(|error| format!("object: {error}"))?;
            let of_resource = || {
                Kind::ALL
                    .iter()
                    .copied()
                    .find(|kind| kind.plural() == self.review.resource)
            };
            self.review.kind = if own.kind.is_empty() {
                of_resource()
            } else {
                own.known_kind()
            };
        }
        let Some(kind) = self.review.kind.filter(|&kind| self.is_of_interest(kind)) else {
            self.review.is_custom_write = self.review.kind.is_none()
                && aside.is_some()
                && self.subresource.is_empty()
                && matches!(self.operation.as_str(), "" | "CREATE" | "UPDATE");
            (self.review.object, self.old) = (None, None);
            return Ok(self);
        };
        if let Some(json) = aside {
            self.review.object = Some(read_object(kind, json)?);
        }
        let meta = self
            .review
            .object
            .as_mut()
            .ok_or("the review holds no object")?
            .meta_mut();
        if kind == Kind::Namespace {
            self.review.namespace = meta.name.clone();
            return Ok(self);
        }
        if self.review.namespace.is_empty() {
            self.review.namespace = if meta.namespace.is_empty() {
                Str::new_static("default")
            } else {
                meta.namespace.clone()
            };
        }
        meta.namespace = self.review.namespace.clone();
        Ok(self)
    }
}

/// An object's own `apiVersion` and `kind`, or a request's `kind` or `resource`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map")]
struct TypeName {
    api_version: Option<Str>,
    group: Option<Str>,
    kind: Str,
    resource: Str,
}

impl TypeName {
    fn known_kind(&self) -> Option<Kind> {
        match (&self.group, &self.api_version) {
            (Some(group), _) => Kind::in_group(group, &self.kind),
            (None, Some(api_version)) => Kind::of(api_version, &self.kind),
            (None, None) => Kind::named(&self.kind),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map")]
struct User<'a> {
    #[serde(borrow)]
    username: Cow<'a, str>,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Field {
    Uid,
    Kind,
    Resource,
    SubResource,
    Namespace,
    Operation,
    UserInfo,
    Object,
    OldObject,
    DryRun,
    #[serde(other)]
    Other,
}

impl<'de> Deserialize<'de> for Request<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Request::default())
    }
}

impl<'de> Deserialize<'de> for Unhurried<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let request = Request {
            sets_object_aside: true,
            ..Request::default()
        };
        deserializer.deserialize_map(request).map(Self)
    }
}

impl<'de> Visitor<'de> for Request<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an admission request")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        fn value<'de, T: Deserialize<'de> + Default, A: MapAccess<'de>>(
            map: &mut A,
        ) -> Result<T, A::Error> {
            Ok(map.next_value::<Option<T>>()?.unwrap_or_default())
        }

        let (mut is_kind_named, mut aside) = (false, None);
        while let Some(field) = map.next_key()? {
            match field {
                Field::Uid => self.review.uid = value::<Text, A>(&mut map)?.0,
                Field::Kind => {
                    let named: TypeName = value(&mut map)?;
                    (self.review.kind, is_kind_named) =
                        (named.known_kind(), !named.kind.is_empty());
                }
                Field::Resource => self.review.resource = value::<TypeName, A>(&mut map)?.resource,
                Field::SubResource => self.subresource = value(&mut map)?,
                Field::Namespace => self.review.namespace = value(&mut map)?,
                Field::Operation => self.operation = value(&mut map)?,
                Field::UserInfo => self.review.user = value::<User, A>(&mut map)?.username,
                Field::DryRun => self.review.is_dry_run = value(&mut map)?,
                Field::Object => match self.review.kind {
                    Some(kind) if self.is_of_interest(kind) && !self.sets_object_aside => {
                        self.review.object = map.next_value_seed(ObjectOf(kind))?;
                    }
                    _ => aside = map.next_value()?,
                },
                Field::OldObject => self.old = map.next_value()?,
                Field::Other => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        self.finish(is_kind_named, aside).map_err(de::Error::custom)
    }
}

/// An object of a known kind, or `null`.
struct ObjectOf(Kind);

impl<'de> DeserializeSeed<'de> for ObjectOf {
    type Value = Option<Object>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for ObjectOf {
    type Value = Option<Object>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a {}", self.0.name())
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        Object::read(self.0, deserializer).map(Some)
    }
}
