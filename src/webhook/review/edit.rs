//! A review of a change to the cluster itself: to a Node, a NodePool, a quota or a LimitRange.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Envelope, Review, read_object};
use crate::core::{
    cluster::Cluster,
    object::{Kind, Object, Str},
};

/// One object before and after. It is absent before its creation, and after its deletion.
#[derive(Clone)]
pub struct Edit {
    pub kind: Kind,
    pub namespace: Str,
    pub name: Str,
    pub old: Option<Object>,
    pub new: Option<Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    sub_resource: Option<Str>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

impl Review<'_> {
    /// `None` for another kind, and for a status, which only controllers write.
    pub fn edit(&self) -> Result<Option<Edit>, String> {
        let Some(kind) = self.kind.filter(|kind| Edit::KINDS.contains(kind)) else {
            return Ok(None);
        };
        let Envelope::<Request> { request, .. } =
            serde_json::from_str(self.text).map_err(|error| error.to_string())?;
        if request.sub_resource.is_some_and(|name| !name.is_empty()) {
            return Ok(None);
        }
        let read = |json: Option<&RawValue>| json.map(|json| read_object(kind, json)).transpose();
        let (mut old, mut new) = (read(request.old_object)?, read(request.object)?);
        let Some(meta) = new.as_ref().or(old.as_ref()).map(Object::meta) else {
            return Err("the review holds no object".to_owned());
        };
        let name = meta.name.clone();
        let namespace = match (kind.is_namespaced(), self.namespace.is_empty()) {
            (false, _) => Str::default(),
            (true, true) => meta.namespace.clone(),
            (true, false) => self.namespace.clone(),
        };
        for object in old.iter_mut().chain(&mut new) {
            object.meta_mut().namespace = namespace.clone();
        }
        Ok(Some(Edit {
            kind,
            namespace,
            name,
            old,
            new,
        }))
    }
}

impl Edit {
    const KINDS: [Kind; 4] = [
        Kind::Node,
        Kind::NodePool,
        Kind::ResourceQuota,
        Kind::LimitRange,
    ];

    /// Puts this state of the object in the model.
    pub fn set(&self, cluster: &mut Cluster, state: Option<&Object>) {
        match state {
            Some(object) => cluster.apply(object.clone()),
            None => cluster.delete(self.kind, &self.namespace, &self.name),
        }
    }
}
