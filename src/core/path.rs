//! The place of a field in an object: `spec.tolerations[0]` for people, `/spec/tolerations/0` for patches.

use std::fmt;

use json_patch::{
    AddOperation, PatchOperation, RemoveOperation, ReplaceOperation, jsonptr::PointerBuf,
};
use serde::Serialize;
use smol_str::SmolStr as Str;

const USUAL_POINTER_BYTES: usize = 96;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(Str),
    Index(usize),
}

impl Path {
    pub fn of(fields: &[&'static str]) -> Self {
        Self(Vec::with_capacity(fields.len() + 8)).fields(fields)
    }

    pub fn fields(self, fields: &[&'static str]) -> Self {
        fields.iter().fold(self, |path, field| path.field(field))
    }

    pub fn field(mut self, name: &'static str) -> Self {
        self.0.push(Step::Key(Str::new_static(name)));
        self
    }

    pub fn key(mut self, key: &Str) -> Self {
        self.0.push(Step::Key(key.clone()));
        self
    }

    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }

    pub fn join(mut self, rest: &[Step]) -> Self {
        self.0.extend_from_slice(rest);
        self
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn pointer(&self) -> PointerBuf {
        // An empty pointer is always valid, and this one has room to grow.
        let mut pointer =
            PointerBuf::parse(String::with_capacity(USUAL_POINTER_BYTES)).unwrap_or_default();
        for step in &self.0 {
            match step {
                Step::Key(key) => pointer.push_back(key.as_str()),
                Step::Index(index) => pointer.push_back(*index),
            }
        }
        pointer
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) if key.contains(['.', '/']) => write!(f, "[\"{key}\"]")?,
                Step::Key(key) => write!(f, "{}{key}", if position == 0 { "" } else { "." })?,
            }
        }
        Ok(())
    }
}

/// podfit's own types always serialise.
pub fn json(value: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(value).unwrap_or_default()
}

pub fn add(path: &Path, value: &impl Serialize) -> PatchOperation {
    PatchOperation::Add(AddOperation {
        path: path.pointer(),
        value: json(value),
    })
}

pub fn replace(path: &Path, value: &impl Serialize) -> PatchOperation {
    PatchOperation::Replace(ReplaceOperation {
        path: path.pointer(),
        value: json(value),
    })
}

pub fn remove(path: &Path) -> PatchOperation {
    PatchOperation::Remove(RemoveOperation {
        path: path.pointer(),
    })
}
