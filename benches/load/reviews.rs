//! The CPU time that a server spends on a review, kernel and TLS included, while it is kept busy.

use std::{path::Path, time::Instant};

use crate::{
    http::{Connection, post},
    rig::{DRIVER_CORE, Rig, Server, move_to_core},
    table::{heading, in_turns, row},
    world::{Review, Size, Topic, World},
};

pub const CONNECTIONS: usize = 16;
const DISTINCT: usize = 600;
const ROUNDS: usize = 15;

/// A name, its topics, and the most that it may cost, in floors.
pub type Row = (&'static str, &'static [Topic], Option<f64>);

/// The rows that the table of targets has too.
pub const HEADLINES: [Row; 5] = [
    (
        "Admitted: pods, creates and updates",
        &Topic::ADMITTED,
        Some(1.5),
    ),
    ("Admitted small Pod", &[Topic::SmallPod], Some(1.5)),
    ("`/mutate` with a patch", &[Topic::Mutation], Some(1.5)),
    ("Denied, with its verified fix", &[Topic::Denial], Some(4.0)),
    ("Denied small Pod", &[Topic::SmallDenial], Some(4.0)),
];

const DETAILS: [Row; 10] = [
    ("Admitted Pod", &[Topic::BarePod], Some(1.5)),
    ("Admitted workload create", &[Topic::Create], Some(1.5)),
    ("Admitted workload update", &[Topic::Update], Some(1.5)),
    ("Pod that a workload owns", &[Topic::OwnedPod], Some(1.5)),
    (
        "Required anti-affinity and spread",
        &[Topic::Apart],
        Some(3.0),
    ),
    ("DaemonSet update", &[Topic::Daemon], None),
    ("`scale`", &[Topic::Scale], None),
    ("HorizontalPodAutoscaler", &[Topic::Autoscaler], None),
    ("Change of a namespace's policy", &[Topic::Namespace], None),
    ("Custom resource", &[Topic::Custom], None),
];

pub fn all_rows() -> impl Iterator<Item = Row> {
    HEADLINES.into_iter().chain(DETAILS)
}

/// Reviews, ready to send.
pub struct Traffic(pub Vec<(Review, Vec<u8>)>);

pub type Check = fn(&Review, &[u8]) -> bool;
pub const PODFIT: Check = Review::is_answered_by;
pub const FLOOR: Check = Review::is_allowed_by;

impl Traffic {
    pub fn new(world: &World, topics: &[Topic]) -> Self {
        let mut reviews: Vec<_> = topics
            .iter()
            .flat_map(|topic| world.reviews(*topic, DISTINCT / topics.len()))
            .collect();
        fastrand::Rng::with_seed(0).shuffle(&mut reviews);
        let with_request = |review: Review| {
            let request = post(review.path(), &review.body);
            (review, request)
        };
        Self(reviews.into_iter().map(with_request).collect())
    }

    /// Keeps a request in flight on each connection until `count` are answered. Returns their times in microseconds.
    pub fn send(&self, connections: &mut [Connection], count: usize, is_right: Check) -> Vec<f64> {
        let (width, mut times) = (connections.len(), Vec::with_capacity(count));
        let mut sent = vec![Instant::now(); width];
        for number in 0..count + width {
            let (connection, sent) = (&mut connections[number % width], &mut sent[number % width]);
            if let Some(answered) = number.checked_sub(width) {
                let (review, status) = (
                    &self.0[answered % self.0.len()].0,
                    connection.receive().unwrap(),
                );
                times.push(sent.elapsed().as_secs_f64() * 1e6);
                assert!(
                    status == 200 && is_right(review, &connection.body),
                    "{}\n{}",
                    review.object,
                    connection.text()
                );
            }
            if number < count {
                *sent = Instant::now();
                connection.send(&self.0[number % self.0.len()].1).unwrap();
            }
        }
        times
    }

    /// Microseconds of each server's CPU for one review.
    pub fn costs(&self, servers: [(&Server, Check); 2]) -> [f64; 2] {
        let count: u16 = if matches!(self.0[0].0.topic, Topic::Namespace | Topic::Daemon) {
            600
        } else {
            2_400
        };
        let mut connections = servers.map(|(server, _)| connect(server, CONNECTIONS));
        in_turns(ROUNDS, |turn| {
            let (server, is_right) = servers[turn];
            let before = server.cpu_time();
            self.send(&mut connections[turn], count.into(), is_right);
            server.cpu_time().saturating_sub(before).as_secs_f64() * 1e6 / f64::from(count)
        })
    }

    pub fn describe(&self, work: &str) -> String {
        let bytes = self
            .0
            .iter()
            .map(|(review, _)| review.body.len())
            .sum::<usize>()
            / self.0.len();
        format!("{work} ({}.{} kB)", bytes / 1000, bytes / 100 % 10)
    }
}

pub fn connect(server: &Server, count: usize) -> Vec<Connection> {
    (0..count)
        .map(|_| server.webhook.connect().unwrap())
        .collect()
}

pub fn beside_the_floor(rig: &Rig) {
    let fullness = rig.world(Size::LARGE).fullness();
    println!(
        "\nSeed {}. Percent of CPU requested on nodes, p10, p50 and p90: {fullness:?}",
        rig.seed
    );
    heading("CPU per review, at 5,000 nodes", ["podfit", "Floor"]);
    rows_beside_the_floor(rig, all_rows());
}

pub fn rows_beside_the_floor(rig: &Rig, rows: impl IntoIterator<Item = Row>) {
    move_to_core(DRIVER_CORE);
    let (world, podfit, floor) = (rig.world(Size::LARGE), rig.serve(Size::LARGE), rig.floor());
    for (work, topics, most) in rows {
        let traffic = Traffic::new(&world, topics);
        let costs = traffic.costs([(&podfit, PODFIT), (&floor, FLOOR)]);
        row(&traffic.describe(work), costs, "µs", most);
    }
}

/// Sends every sort of review, so that an instrumented build can record where it spends its time.
pub fn train(rig: &Rig) {
    let (world, podfit) = (rig.world(Size::LARGE), rig.serve(Size::LARGE));
    let mut connections = connect(&podfit, CONNECTIONS);
    for (_, topics, most) in all_rows() {
        let count = if most.is_some() { 20_000 } else { 1_000 };
        Traffic::new(&world, topics).send(&mut connections, count, PODFIT);
    }
    drop(connections);
    podfit.stop();
}

/// Shows what a change costs. Two runs beside the floor differ by more than most changes do.
pub fn beside_another_build(rig: &Rig, other: &Path) {
    move_to_core(DRIVER_CORE);
    let (world, podfit) = (rig.world(Size::LARGE), rig.serve(Size::LARGE));
    let other = rig.serve_other(other, Size::LARGE);
    heading("CPU per review, at 5,000 nodes", ["podfit", "Other build"]);
    for (work, topics, _) in all_rows() {
        let costs = Traffic::new(&world, topics).costs([(&podfit, PODFIT), (&other, PODFIT)]);
        row(work, costs, "µs", None);
    }
}

/// The smaller world's reviews go to both.
pub fn between_sizes(rig: &Rig, sizes: [Size; 2]) {
    move_to_core(DRIVER_CORE);
    let (world, [larger, smaller]) = (rig.world(sizes[1]), sizes.map(|size| rig.serve(size)));
    let is_small = sizes[1].nodes == Size::SMALL.nodes;
    let [many, few] = sizes.map(|size| format!("{} nodes", size.nodes));
    heading("CPU for the same reviews", [&many, &few]);
    // On the few nodes of a small world, some workloads that keep apart would be warned about.
    for (work, topics, _) in
        all_rows().filter(|(_, topics, _)| !is_small || *topics != [Topic::Apart])
    {
        let most = if is_small {
            (topics == Topic::ADMITTED).then_some(1.2)
        } else {
            Some(10.0)
        };
        row(
            work,
            Traffic::new(&world, topics).costs([(&larger, PODFIT), (&smaller, PODFIT)]),
            "µs",
            most,
        );
    }
}

/// With 50,000 more claims and volumes, and eight devices on each of 1,000 nodes.
pub fn with_claims(rig: &Rig) {
    move_to_core(DRIVER_CORE);
    let (world, podfit) = (rig.world(Size::WITH_CLAIMS), rig.serve(Size::WITH_CLAIMS));
    let (floor, without) = (rig.floor(), rig.serve(Size::LARGE));
    heading(
        "CPU per review, with claims and devices",
        ["podfit", "Floor"],
    );
    for (work, topic) in [
        ("StatefulSet with claim templates", Topic::Volumes),
        ("Workload that claims devices", Topic::Devices),
    ] {
        let traffic = Traffic::new(&world, &[topic]);
        row(
            &traffic.describe(work),
            traffic.costs([(&podfit, PODFIT), (&floor, FLOOR)]),
            "µs",
            Some(3.0),
        );
    }
    heading("The same cluster", ["With claims", "Without"]);
    let others =
        Traffic::new(&world, &Topic::ADMITTED).costs([(&podfit, PODFIT), (&without, PODFIT)]);
    row(
        "Admitted: pods, creates and updates",
        others,
        "µs",
        Some(1.05),
    );
    row(
        "Memory",
        [podfit.resident_mib(), without.resident_mib()],
        "MiB",
        None,
    );
}
