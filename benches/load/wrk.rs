//! The same reviews from wrk, a client that owes nothing to this project.

use std::path::Path;

use crate::{
    reviews::{CONNECTIONS, PODFIT, Traffic, all_rows, connect},
    rig::{DRIVER_CORE, Rig, Server, on_core, succeed},
    table::{heading, in_turns, percentile, row},
    world::Size,
};

const ROUNDS: usize = 5;
const SECONDS: u8 = 1;

pub fn beside_the_floor(rig: &Rig) {
    let (world, servers) = (
        rig.world(Size::LARGE),
        [rig.serve(Size::LARGE), rig.floor()],
    );
    let (script, mut rates) = (rig.write("wrk.lua", include_str!("wrk.lua")), Vec::new());
    heading(
        "CPU per review under wrk, at 5,000 nodes",
        ["podfit", "Floor"],
    );
    for (work, topics, most) in all_rows().filter(|(.., most)| most.is_some()) {
        let traffic = Traffic::new(&world, topics);
        // wrk looks only at the status.
        traffic.send(&mut connect(&servers[0], 1), traffic.0.len(), PODFIT);
        let bodies: Vec<_> = traffic
            .0
            .iter()
            .map(|(review, _)| review.body.as_str())
            .collect();
        let (bodies, path) = (
            rig.write("bodies", bodies.join("\n")),
            traffic.0[0].0.path(),
        );
        let mut answered = [Vec::new(), Vec::new()];
        let costs = in_turns(ROUNDS, |turn| {
            let before = servers[turn].cpu_time();
            let count = drive(&servers[turn], path, &script, &bodies);
            answered[turn].push(count / f64::from(SECONDS));
            servers[turn]
                .cpu_time()
                .saturating_sub(before)
                .as_secs_f64()
                * 1e6
                / count
        });
        row(work, costs, "µs", most);
        rates.push((work, answered.map(|rounds| percentile(rounds, 50))));
    }
    heading("Reviews under wrk, on one core", ["podfit", "Floor"]);
    for (work, rate) in rates {
        row(work, rate, "a second", None);
    }
}

/// Returns how many reviews were answered.
fn drive(server: &Server, path: &str, script: &Path, bodies: &Path) -> f64 {
    let mut wrk = on_core(DRIVER_CORE);
    wrk.args([
        "wrk",
        "--threads=1",
        &format!("--connections={CONNECTIONS}"),
        &format!("--duration={SECONDS}s"),
    ]);
    wrk.arg("--script")
        .arg(script)
        .arg(format!("https://127.0.0.1:{}{path}", server.webhook.port));
    let report = succeed(wrk.arg("--").arg(bodies));
    let (answered, failed) = report
        .lines()
        .last()
        .and_then(|line| line.split_once('\t'))
        .unwrap();
    assert_eq!(failed, "0", "{report}");
    answered.parse().unwrap()
}
