//! Decodes a JSON value as `kubectl apply` and the API server do together, and says which field is at fault.
//!
//! An entry whose value is null is absent. Unknown fields are collected with the names that were allowed in their
//! place, which is what serde's own adapters cannot tell and a "did you mean" needs.

use std::{cell::RefCell, fmt};

use json_patch::jsonptr::PointerBuf;
use serde::de::{
    self, IntoDeserializer, Visitor,
    value::{MapDeserializer, SeqDeserializer},
};
use serde_json::Value;

use super::spelling;

/// A field's path, as people write it and as a JSON pointer.
#[derive(Debug, Default)]
pub struct Field {
    pub name: String,
    pub pointer: PointerBuf,
}

pub struct Unknown<'a> {
    pub field: Field,
    pub key: &'a str,
    pub allowed: &'static [&'static str],
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub field: Option<Box<Field>>,
    pub cause: Cause,
    pub hint: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("expected {expected}, found {found}")]
    WrongType {
        expected: &'static str,
        found: String,
    },
    #[error("{found:?} is not one of {}", allowed.join(", ").trim_matches([',', ' ']))]
    UnknownValue {
        found: String,
        allowed: &'static [&'static str],
    },
    #[error("{0}")]
    Other(String),
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self {
            field: None,
            cause: Cause::Other(cause.to_string()),
            hint: None,
        }
    }

    fn unknown_variant(found: &str, allowed: &'static [&'static str]) -> Self {
        let hint = spelling::did_you_mean(found, allowed);
        let found = found.to_owned();
        Self {
            field: None,
            cause: Cause::UnknownValue { found, allowed },
            hint,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// A manifest, in which `true` is not a string.
    Manifest,
    /// An annotation, whose scalars are read from its text later. Here any scalar passes, as a placeholder.
    Annotation,
}

/// Holds a value against one type. It returns the first field of the wrong type, and the unknown fields.
pub type Check = for<'a> fn(&'a Value) -> (Result<(), Error>, Vec<Unknown<'a>>);

pub fn check<T: de::DeserializeOwned>(value: &Value) -> (Result<(), Error>, Vec<Unknown<'_>>) {
    decode(value, Dialect::Manifest, |decoder| {
        T::deserialize(decoder).map(drop)
    })
}

/// Hands `read` a deserializer for the value. Returns its result, and the fields that it had no place for.
pub fn decode<'a, T>(
    value: &'a Value,
    dialect: Dialect,
    read: impl FnOnce(Decoder<'a, '_>) -> Result<T, Error>,
) -> (Result<T, Error>, Vec<Unknown<'a>>) {
    let unknown = RefCell::default();
    let decoder = Decoder {
        value,
        dialect,
        path: Path::Root,
        unknown: Some(&unknown),
    };
    (read(decoder), unknown.into_inner())
}

#[derive(Clone, Copy)]
enum Path<'p> {
    Root,
    Key(&'p Path<'p>, &'p str),
    Index(&'p Path<'p>, usize),
}

impl Path<'_> {
    fn field(&self) -> Field {
        let (parent, token) = match self {
            Self::Root => return Field::default(),
            Self::Key(parent, key) => (parent, (*key).to_owned()),
            Self::Index(parent, index) => (parent, index.to_string()),
        };
        let Field { name, mut pointer } = parent.field();
        let name = match self {
            Self::Index(..) => format!("{name}[{token}]"),
            _ if name.is_empty() => token.clone(),
            _ => format!("{name}.{token}"),
        };
        pointer.push_back(token);
        Field { name, pointer }
    }
}

#[derive(Clone, Copy)]
pub struct Decoder<'a, 'p> {
    value: &'a Value,
    dialect: Dialect,
    path: Path<'p>,
    unknown: Option<&'p RefCell<Vec<Unknown<'a>>>>,
}

impl<'a> Decoder<'a, 'a> {
    /// Decodes a manifest, and passes over the fields that there is no place for.
    pub fn lenient(value: &'a Value) -> Self {
        Self {
            value,
            dialect: Dialect::Manifest,
            path: Path::Root,
            unknown: None,
        }
    }
}

impl<'a> Decoder<'a, '_> {
    fn child<'c>(&'c self, value: &'a Value, path: Path<'c>) -> Decoder<'a, 'c> {
        Decoder {
            value,
            path,
            ..*self
        }
    }

    fn is_placeholder(&self) -> bool {
        self.dialect == Dialect::Annotation && !self.value.is_array() && !self.value.is_object()
    }

    /// The entries of a map, without those that are null.
    fn entries(
        &self,
    ) -> MapDeserializer<'a, impl Iterator<Item = (&'a str, Decoder<'a, '_>)>, Error> {
        let entries = self.value.as_object().into_iter().flatten();
        let present = entries.filter(|(_, value)| !value.is_null());
        MapDeserializer::new(
            present
                .map(|(key, value)| (key.as_str(), self.child(value, Path::Key(&self.path, key)))),
        )
    }

    fn elements(&self) -> SeqDeserializer<impl Iterator<Item = Decoder<'a, '_>>, Error> {
        let elements = self.value.as_array().into_iter().flatten().enumerate();
        SeqDeserializer::new(
            elements.map(|(index, value)| self.child(value, Path::Index(&self.path, index))),
        )
    }

    fn note_unknown_fields(&self, allowed: &'static [&'static str]) {
        let Some(unknown) = self.unknown else { return };
        for (key, value) in self.value.as_object().into_iter().flatten() {
            let is_stated = !value.is_null() || self.dialect == Dialect::Annotation;
            if is_stated && !allowed.contains(&key.as_str()) {
                unknown.borrow_mut().push(Unknown {
                    field: Path::Key(&self.path, key).field(),
                    key,
                    allowed,
                });
            }
        }
    }

    fn located<T>(&self, mut result: Result<T, Error>) -> Result<T, Error> {
        if let Err(error) = &mut result {
            self.locate(error);
        }
        result
    }

    /// The innermost decoder that an error passes through names the field.
    fn locate(&self, error: &mut Error) {
        error.field.get_or_insert_with(|| self.path.field().into());
    }

    fn require(&self, is_right: bool, expected: &'static str) -> Result<(), Error> {
        if is_right {
            return Ok(());
        }
        let found = match self.value {
            Value::Null => "nothing".to_owned(),
            Value::Bool(value) => format!("the boolean {value}"),
            Value::Number(value) => format!("the number {value}"),
            Value::String(value) => {
                format!("the string {:?}", &value[..value.floor_char_boundary(40)])
            }
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
        };
        let hint = match (expected, self.value) {
            (STRING, Value::Bool(_) | Value::Number(_)) => Some("put the value in quotes"),
            (LIST, Value::Object(_)) => Some("start each entry with \"- \""),
            (MAP, Value::Array(_)) => Some("write its entries as \"key: value\", without \"- \""),
            _ => None,
        };
        Err(Error {
            field: Some(self.path.field().into()),
            cause: Cause::WrongType { expected, found },
            hint: hint.map(str::to_owned),
        })
    }
}

/// kubectl sends `2.0` as `2`.
fn whole_number(value: &Value) -> Option<i64> {
    value
        .as_i64()
        .or_else(|| value.as_f64()?.to_string().parse().ok())
}

const STRING: &str = "a string";
pub const LIST: &str = "a list";
pub const MAP: &str = "a map";

impl<'a> IntoDeserializer<'a, Error> for Decoder<'a, '_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! only {
    ($is_right:expr, $expected:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            if self.is_placeholder() {
                return visitor.visit_i64(0);
            }
            self.require($is_right(self.value), $expected)?;
            self.deserialize_any(visitor)
        }
    )*};
}

// These methods are compiled anew for each of a thousand types, with any closure in them. So they only delegate.
impl<'a> de::Deserializer<'a> for Decoder<'a, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.located(match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::String(value) => visitor.visit_borrowed_str(value),
            Value::Number(number) => match whole_number(self.value) {
                Some(whole) => visitor.visit_i64(whole),
                None => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::Array(_) => visitor.visit_seq(self.elements()),
            Value::Object(_) => visitor.visit_map(self.entries()),
        })
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _name: &'static str,
        allowed: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.note_unknown_fields(allowed);
        self.deserialize_map(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.require(self.value.is_object() || self.value.is_null(), MAP)?;
        self.located(visitor.visit_map(self.entries()))
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.require(self.value.is_array(), LIST)?;
        visitor.visit_seq(self.elements())
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_text = self.value.is_string() || self.value.is_null() || self.is_placeholder();
        self.require(is_text, STRING)?;
        self.located(visitor.visit_borrowed_str(self.value.as_str().unwrap_or("")))
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.require(self.value.is_string(), STRING)?;
        self.located(visitor.visit_enum(self.value.as_str().unwrap_or("").into_deserializer()))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.located(if self.value.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.located(visitor.visit_newtype_struct(self))
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    only!(Value::is_boolean, "true or false" => deserialize_bool);
    only!(|value| whole_number(value).is_some(), "a whole number" => deserialize_i32 deserialize_i64);
    only!(|value| whole_number(value) >= Some(0), "a whole number, 0 or more" => deserialize_u16 deserialize_u32 deserialize_u64);

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>> i8 i16 u8 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}
