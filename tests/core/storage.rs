//! Claims: whether they bind, where, within which limits, and for how many pods.

use serde_json::Value;

use crate::{messages::Transcript, world::*};

const LATE: &str = "volumeBindingMode: WaitForFirstConsumer";
const STATIC: &str = "provisioner: kubernetes.io/no-provisioner";
const IN_ZONE_A: &str = "allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]";
const MOUNTS: &str = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]";

fn class(name: &str, rest: &str) -> Value {
    merged(
        named("StorageClass", name, "provisioner: disk.example.com"),
        rest,
    )
}

fn default_class(name: &str, created: &str, rest: &str) -> Value {
    let mark = "annotations: {storageclass.kubernetes.io/is-default-class: 'true'}";
    class(
        name,
        &format!("metadata: {{creationTimestamp: '{created}', {mark}}}, {rest}"),
    )
}

/// The spec of a ReadWriteOnce claim of 8Gi.
fn request(rest: &str) -> Value {
    merged(
        fields("accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}"),
        rest,
    )
}

fn claim(name: &str, rest: &str) -> Value {
    named(
        "PersistentVolumeClaim",
        name,
        &format!("spec: {}", request(rest)),
    )
}

/// A ReadWriteOnce volume of 8Gi in the class `local`.
fn volume(name: &str, rest: &str) -> Value {
    let spec =
        "spec: {storageClassName: local, accessModes: [ReadWriteOnce], capacity: {storage: 8Gi}}";
    merged(
        named("PersistentVolume", name, spec),
        &format!("spec: {{{rest}}}"),
    )
}

fn at(key: &str, value: &str) -> String {
    format!(
        "nodeAffinity: {{required: {{nodeSelectorTerms: [{{matchExpressions: [{{key: {key}, operator: In, values: [{value}]}}]}}]}}}}"
    )
}

fn on(node: &str) -> String {
    at("kubernetes.io/hostname", node)
}

/// A StatefulSet with the claim templates `data`, `logs` and so on.
fn set(replicas: u32, templates: &[&str], spec: &str) -> Value {
    let template = |(name, rest): (&str, &&str)| {
        format!("{{metadata: {{name: {name}}}, spec: {}}}", request(rest))
    };
    let templates: Vec<_> = ["data", "logs"]
        .into_iter()
        .zip(templates)
        .map(template)
        .collect();
    workload(
        "StatefulSet",
        &format!(
            "replicas: {replicas}, volumeClaimTemplates: [{}]",
            templates.join(", ")
        ),
        spec,
    )
}

fn ephemeral(rest: &str) -> String {
    format!(
        "volumes: [{{name: data, ephemeral: {{volumeClaimTemplate: {{spec: {}}}}}}}]",
        request(rest)
    )
}

/// Judges a claim in each of the three ways in which a pod can have one.
#[track_caller]
fn expect_each_way(world: impl Fn() -> World, rest: &str, spec: &str, expected: &str) {
    world()
        .with(&claim("data", rest))
        .expect(&pod(&format!("{MOUNTS}, {spec}")), expected);
    world().expect(&set(1, &[rest], spec), expected);
    world().expect(&pod(&format!("{}, {spec}", ephemeral(rest))), expected);
}

fn local_disks() -> World {
    World::usual()
        .with(&class("local", &format!("{STATIC}, {LATE}")))
        .with(&volume("one", &on("general-1")))
}

/// The claim `data`, bound to a disk with this access mode.
fn bound(mode: &str, source: &str) -> World {
    let modes = format!("accessModes: [{mode}]");
    let claim = claim(
        "data",
        &format!("volumeName: disk, storageClassName: local, {modes}"),
    );
    World::usual()
        .with(&claim)
        .with(&volume("disk", &format!("{modes}, {source}")))
}

/// The bound claim of a StatefulSet's first replica.
fn first_claim() -> Value {
    merged(
        claim("data-app-0", "volumeName: old"),
        "status: {phase: Bound}",
    )
}

const DISK: &str = "csi: {driver: disk.example.com}";

#[test]
fn a_claim_binds_by_provisioning_or_to_a_volume_that_matches() {
    let world = || local_disks().with(&class("fast", ""));
    for (rest, expected) in [
        ("storageClassName: fast", "fits"),
        ("storageClassName: local", "fits"),
        ("storageClassName: fsat", "waits claim-pending"),
        ("", "waits claim-pending"),
        ("storageClassName: ''", "waits claim-pending"),
        (
            "storageClassName: fast, selector: {matchLabels: {a: b}}",
            "waits claim-pending",
        ),
        (
            "storageClassName: local, resources: {requests: {storage: 9Gi}}",
            "waits claim-pending",
        ),
        (
            "storageClassName: local, accessModes: [ReadWriteMany]",
            "waits claim-pending",
        ),
        (
            "storageClassName: local, volumeMode: Block",
            "waits claim-pending",
        ),
        ("storageClassName: local, volumeName: one", "fits"),
        (
            "storageClassName: fast, volumeName: one",
            "waits claim-pending",
        ),
        (
            "storageClassName: local, volumeName: other",
            "waits claim-pending",
        ),
    ] {
        expect_each_way(world, rest, "", expected);
    }
    expect_each_way(
        || World::usual().with(&volume("one", "")),
        "storageClassName: local",
        "",
        "fits",
    );
}

#[test]
fn a_volume_that_is_reserved_or_released_is_not_free() {
    let reserved = |claim: &str| {
        volume(
            "one",
            &format!(
                "claimRef: {{namespace: demo, name: {claim}}}, {}",
                on("general-1")
            ),
        )
    };
    let app = set(1, &["storageClassName: local"], "");
    local_disks()
        .with(&reserved("other"))
        .expect(&app, "waits claim-pending");
    let released = merged(reserved("data-app-0"), "status: {phase: Released}");
    local_disks()
        .with(&released)
        .expect(&app, "waits claim-pending");
    let world = local_disks().with(&reserved("data-app-0"));
    world.expect(&set(1, &["storageClassName: none"], ""), "fits");
    world.expect(
        &set(1, &["storageClassName: local"], "nodeSelector: {zone: b}"),
        "never node-selector volume-reach",
    );
}

#[test]
fn the_newest_default_class_counts() {
    let world = |zoned: &str| {
        World::usual()
            .with(&default_class("open", "2025", LATE))
            .with(&default_class(
                "zoned",
                zoned,
                &format!("{LATE}, {IN_ZONE_A}"),
            ))
    };
    let app = set(1, &[""], "nodeSelector: {zone: b}");
    world("2024").expect(&app, "fits");
    world("2026").expect(&app, "never node-selector volume-topology");
}

#[test]
fn where_a_claim_can_bind() {
    let (zoned, in_b) = (
        || World::usual().with(&class("local", &format!("{LATE}, {IN_ZONE_A}"))),
        "nodeSelector: {zone: b}",
    );
    let rest = "storageClassName: local";
    expect_each_way(zoned, rest, in_b, "never node-selector volume-topology");
    expect_each_way(
        || zoned().with(&volume("spare", &at("zone", "b"))),
        rest,
        in_b,
        "fits",
    );
    expect_each_way(
        || World::usual().with(&class("local", IN_ZONE_A)),
        rest,
        in_b,
        "waits claim-pending",
    );
    expect_each_way(local_disks, rest, in_b, "waits claim-pending");
    expect_each_way(zoned, rest, "nodeName: general-1", "never needs-scheduler");
    expect_each_way(
        || World::usual().with(&class("local", "")),
        rest,
        "nodeName: general-1",
        "fits",
    );

    let other = merged(deployment(1, MOUNTS), "metadata: {name: other}");
    let shared = zoned().with(&claim("data", rest)).with(&other);
    shared.expect(&pod(&format!("{MOUNTS}, nodeName: general-1")), "fits");
}

#[test]
fn local_volumes_bound_the_replicas() {
    let rest = "storageClassName: local";
    let two = || local_disks().with(&volume("two", &on("general-1")));
    two().expect(&set(2, &[rest], ""), "fits");
    two().expect(&set(3, &[rest], ""), "partial replica-limit");
    two().expect(
        &set(2, &[rest], &avoids("app", "kubernetes.io/hostname")),
        "partial replica-limit",
    );
    two().expect(&set(1, &[rest, rest], ""), "fits");
    two().expect(&set(2, &[rest, rest], ""), "partial replica-limit");
    two()
        .with(&first_claim())
        .expect(&set(3, &[rest], ""), "fits");
    let apart = local_disks().with(&volume("two", &on("general-2")));
    apart.expect(&set(1, &[rest, rest], ""), "waits claim-pending");
}

#[test]
fn quotas_and_limit_ranges_bound_only_the_claims_that_are_still_to_be_made() {
    let world = |bound: &Value| {
        World::usual()
            .with(&default_class("fast", "", ""))
            .with(bound)
    };
    for (hard, replicas, expected) in [
        ("requests.storage: 5Gi", 1, "never quota-too-small"),
        ("requests.storage: 20Gi", 2, "fits"),
        ("requests.storage: 20Gi", 3, "partial replica-limit"),
        (
            "fast.storageclass.storage.k8s.io/requests.storage: 5Gi",
            1,
            "never quota-too-small",
        ),
        (
            "slow.storageclass.storage.k8s.io/requests.storage: 5Gi",
            1,
            "fits",
        ),
        ("persistentvolumeclaims: 0", 1, "never quota-too-small"),
        (
            "count/persistentvolumeclaims: 1",
            2,
            "partial replica-limit",
        ),
    ] {
        world(&quota(&format!("hard: {{{hard}}}"))).expect(&set(replicas, &[""], ""), expected);
    }
    let nearly_full = merged(
        quota("hard: {requests.storage: 20Gi}"),
        "status: {used: {requests.storage: 8Gi}}",
    );
    world(&nearly_full).expect(&set(2, &[""], ""), "waits quota-used-up");
    world(&nearly_full)
        .with(&first_claim())
        .expect(&set(2, &[""], ""), "fits");

    let range = limit_range("type: PersistentVolumeClaim, max: {storage: 5Gi}");
    for (bound, code) in [
        (quota("hard: {requests.storage: 5Gi}"), "quota-too-small"),
        (range, "limit-range"),
    ] {
        world(&bound).expect(&pod(&ephemeral("")), &format!("never {code}"));
        let kept = world(&bound).with(&first_claim());
        kept.expect(&set(1, &[""], ""), "fits");
        kept.expect(&set(2, &[""], ""), "partial replica-limit");
    }
}

#[test]
fn access_modes_limit_who_shares_a_claim() {
    let recreated = |replicas| {
        merged(
            deployment(replicas, MOUNTS),
            "spec: {strategy: {type: Recreate}}",
        )
    };
    let holder = running("holder", "general-1", "app: other", MOUNTS);
    let exclusive = || bound("ReadWriteOncePod", DISK);
    exclusive().expect(&recreated(1), "fits");
    exclusive().expect(&recreated(2), "partial replica-limit");
    exclusive().expect(&deployment(1, MOUNTS), "fits rollout-deadlock");
    exclusive()
        .with(&holder)
        .expect(&recreated(1), "waits claim-in-use");
    let update = deployment(
        1,
        &format!("{MOUNTS}, containers: [{{name: app, image: new}}]"),
    );
    let live = exclusive().with(&running("app-1", "general-1", "app: app", MOUNTS));
    assert_eq!(
        outline(&live.update(&deployment(1, MOUNTS), &update)),
        "partial rollout-deadlock"
    );

    let disk = || bound("ReadWriteOnce", DISK);
    disk().expect(&recreated(1), "fits");
    disk().expect(&recreated(2), "fits read-write-once");
    disk().expect(&deployment(1, MOUNTS), "fits read-write-once");
    disk().expect(
        &deployment(2, &format!("{MOUNTS}, nodeSelector: {{zone: a}}")),
        "fits",
    );
    for apart in [
        avoids("app", "kubernetes.io/hostname"),
        spread("zone", ""),
        sized("requests: {cpu: 3}"),
    ] {
        disk().expect(
            &deployment(2, &format!("{MOUNTS}, {apart}")),
            "partial replica-limit",
        );
    }
    disk().expect(&workload("DaemonSet", "", MOUNTS), "partial replica-limit");
    for (zone, expected) in [("a", "fits"), ("b", "waits claim-in-use")] {
        disk().with(&holder).expect(
            &pod(&format!("{MOUNTS}, nodeSelector: {{zone: {zone}}}")),
            expected,
        );
    }
    disk()
        .with(&holder)
        .expect(&pod(MOUNTS), "fits read-write-once");

    let unattached = named(
        "CSIDriver",
        "disk.example.com",
        "spec: {attachRequired: false}",
    );
    for world in [
        disk().with(&unattached),
        bound("ReadWriteOnce", "nfs: {}"),
        bound("ReadWriteMany", DISK),
    ] {
        world.expect(&deployment(2, MOUNTS), "fits");
    }
}

#[test]
fn an_in_tree_volume_is_matched_as_its_csi_driver_has_it() {
    for (source, key, expected) in [
        (
            "awsElasticBlockStore",
            "topology.ebs.csi.aws.com/zone",
            "fits",
        ),
        ("gcePersistentDisk", "topology.gke.io/zone", "fits"),
        ("cinder", "topology.cinder.csi.openstack.org/zone", "fits"),
        ("cinder", "topology.gke.io/zone", "never volume-reach"),
        (
            "azureDisk",
            "topology.disk.csi.azure.com/zone",
            "never volume-reach",
        ),
    ] {
        let place = at("failure-domain.beta.kubernetes.io/zone", "east");
        let world = bound("ReadWriteOnce", &format!("{source}: {{}}, {place}"));
        world
            .with(&node("new", &format!("{key}: east"), ""))
            .expect(&pod(MOUNTS), expected);
    }
}

pub fn messages(say: &mut Transcript) {
    let rest = "storageClassName: local";
    let zoned = World::usual().with(&class("local", &format!("{LATE}, {IN_ZONE_A}")));
    say.add(
        "class topology",
        &zoned,
        &set(1, &[rest], "nodeSelector: {zone: b}"),
    );
    say.add("node name", &zoned, &set(1, &[rest], "nodeName: general-1"));
    for (title, rest) in [
        ("class typo", "storageClassName: locl"),
        ("no default class", ""),
        ("empty class", "storageClassName: ''"),
        (
            "small volume",
            "storageClassName: local, resources: {requests: {storage: 9Gi}}",
        ),
        ("named volume", "storageClassName: other, volumeName: one"),
    ] {
        say.add(title, &local_disks(), &set(1, &[rest], ""));
    }
    say.add("too few volumes", &local_disks(), &set(2, &[rest], ""));
    say.add(
        "volume elsewhere",
        &local_disks(),
        &set(1, &[rest], "nodeSelector: {zone: b}"),
    );
    say.add(
        "selector and provisioner",
        &hot_disk(LATE, &on("general-1")),
        &set(1, &[HOT], ""),
    );
    say.add(
        "rival claim",
        &hot_disk(STATIC, "").with(&volume("two", "")),
        &set(1, &[rest, HOT], ""),
    );
    let bounded = local_disks().with(&quota("hard: {requests.storage: 5Gi}"));
    say.add("storage quota", &bounded, &set(1, &[rest, rest], ""));
    let holder = running("holder", "general-1", "app: other", MOUNTS);
    for mode in ["ReadWriteOncePod", "ReadWriteOnce"] {
        say.add(
            &format!("{mode}, one replica"),
            &bound(mode, DISK),
            &deployment(1, MOUNTS),
        );
        say.add(
            &format!("{mode}, two replicas"),
            &bound(mode, DISK),
            &deployment(2, MOUNTS),
        );
        say.add(
            &format!("{mode}, in use"),
            &bound(mode, DISK).with(&holder),
            &pod(MOUNTS),
        );
    }
}

#[test]
fn what_one_claim_or_replica_takes_is_gone_for_the_next() {
    let rest = "storageClassName: local";
    let zoned = |mode: &str| World::usual().with(&class("local", &format!("{mode}, {IN_ZONE_A}")));
    let one_in_b = zoned(LATE).with(&volume("spare", &at("zone", "b")));
    one_in_b.expect(
        &set(1, &[rest, rest], "nodeSelector: {zone: b}"),
        "waits claim-pending",
    );
    let apart = set(2, &[rest], &avoids("app", "kubernetes.io/hostname"));
    zoned("volumeBindingMode: Immediate").expect(&apart, "partial replica-limit");
    World::usual()
        .with(&volume("one", ""))
        .expect(&set(1, &[rest, rest], ""), "waits claim-pending");
}

const HOT: &str = "storageClassName: local, selector: {matchLabels: {tier: hot}}";

/// A class `local` with these fields, and one volume that `HOT` selects.
fn hot_disk(of_class: &str, of_volume: &str) -> World {
    let disk = merged(volume("one", of_volume), "metadata: {labels: {tier: hot}}");
    World::usual().with(&class("local", of_class)).with(&disk)
}

#[test]
fn the_scheduler_may_leave_a_claim_with_a_selector_to_the_provisioner() {
    let (provisioning, anywhere) = (hot_disk(LATE, &on("general-1")), set(1, &[HOT], ""));
    provisioning.expect(&anywhere, "waits claim-pending");
    provisioning.expect(
        &set(
            1,
            &[HOT],
            "nodeSelector: {kubernetes.io/hostname: general-1}",
        ),
        "fits",
    );
    hot_disk(&format!("{STATIC}, {LATE}"), &on("general-1")).expect(&anywhere, "fits");
}

#[test]
fn a_claim_that_binds_at_once_may_take_the_only_volume_of_another() {
    let with_second = |size: &str| {
        hot_disk(STATIC, "").with(&volume("two", &format!("capacity: {{storage: {size}}}")))
    };
    let small = "storageClassName: local, resources: {requests: {storage: 1Gi}}";
    with_second("9Gi").expect(&set(1, &[small, HOT], ""), "waits claim-pending");
    with_second("2Gi").expect(&set(1, &[small, HOT], ""), "fits");
}

#[test]
fn where_a_class_cannot_provision_its_free_volumes_limit_the_replicas() {
    let world = hot_disk(&format!("{LATE}, {IN_ZONE_A}"), "");
    let in_zone = |zone| {
        set(
            2,
            &["storageClassName: local"],
            &format!("nodeSelector: {{zone: {zone}}}"),
        )
    };
    world.expect(&in_zone("b"), "partial replica-limit");
    world.expect(&in_zone("a"), "fits");
}

#[test]
fn an_unbound_claim_is_local_only_if_every_volume_that_it_may_get_is() {
    let many = "accessModes: [ReadWriteMany]";
    let world = || {
        World::usual()
            .with(&class("local", &format!("{STATIC}, {LATE}")))
            .with(&volume("one", &format!("{many}, {}", on("general-1"))))
            .with(&claim("data", &format!("storageClassName: local, {many}")))
    };
    let apart = set(
        2,
        &[],
        &format!("{MOUNTS}, {}", avoids("app", "kubernetes.io/hostname")),
    );
    world().expect(&apart, "partial replica-limit");
    world().with(&volume("two", many)).expect(&apart, "fits");
}

#[test]
fn claims_that_each_have_a_volume_of_their_own_size_are_no_rivals() {
    let size =
        |size| format!("storageClassName: local, resources: {{requests: {{storage: {size}}}}}");
    let mut world = World::usual().with(&class("local", STATIC));
    for capacity in ["100Gi", "10Gi", "1Gi"] {
        world = world.with(&volume(
            &capacity.to_lowercase(),
            &format!("capacity: {{storage: {capacity}}}"),
        ));
    }
    let templates = [size("100Gi"), size("10Gi")];
    let templates = templates.each_ref().map(String::as_str);
    world.expect(
        &set(
            1,
            &templates,
            &ephemeral(&size("1Gi")).replace("name: data", "name: scratch"),
        ),
        "fits",
    );

    // The claims of the first replica are bound, so they want no volume.
    let first_logs = merged(first_claim(), "metadata: {name: logs-app-0}");
    world
        .with(&first_claim())
        .with(&first_logs)
        .expect(&set(2, &templates, ""), "fits");
}
