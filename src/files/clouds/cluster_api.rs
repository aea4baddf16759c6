//! Cluster API's MachineDeployments and MachinePools, and OpenShift's MachineSets, as `kubectl get` prints them.

use super::{Descriptions, Group, unrecognised};
use crate::{
    core::{
        object::{Kind, Object},
        pool::pool_of_machines,
        schema::Decoder,
    },
    files::{Fault, Item},
};

pub(super) fn read(item: &Item, read: &mut Descriptions) -> Result<(), Fault> {
    let value = item.value()?;
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| value[key].as_str().unwrap_or(""));
    let Some(kind @ (Kind::MachineDeployment | Kind::MachinePool | Kind::MachineSet)) =
        Kind::of(api_version, kind)
    else {
        return Err(unrecognised(item));
    };
    let object = Object::read(kind, Decoder::lenient(&value));
    let object = object.map_err(|error| error.in_item(item))?;
    if object.meta().namespace.is_empty() || object.meta().name.is_empty() {
        return Err(item.fault(
            "the autoscaler's name for the group needs metadata.namespace and metadata.name",
        ));
    }
    let Some(pool) = pool_of_machines(&object) else {
        read.groups.fixed.insert(object.meta().name.clone());
        return Ok(());
    };
    let labels = pool.labels.iter();
    let group = Group {
        labels: labels
            .filter_map(|label| Some((label.key.clone(), label.values.first()?.clone())))
            .collect(),
        name: pool.name,
        taints: pool.taints.into_iter().collect(),
        allocatable: pool.allocatable,
    };
    read.groups.add(&group, item)
}
