//! A live podfit under churn, good reviews, bad pods and malformed requests, all at once.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread::{self, sleep},
    time::Duration,
};

use fastrand::Rng;

use crate::{
    http::{Endpoint, post},
    lab::Lab,
    live::Stopper,
    reviews::{PODFIT, Traffic, connect},
    rig::{Rig, Server},
    world::{Size, Topic},
};

const SAMPLES: u32 = 20;
/// Between the first half of the run and the second.
const MOST_GROWTH: f64 = 1.05;

pub fn run(rig: &Rig, length: Duration) {
    let world = rig.world(Size::SMALL);
    let mut lab = Lab::start(rig, &world);
    let podfit = lab.podfit(rig, Command::new("env"), "");
    let admitted = Traffic::new(
        &world,
        &[
            Topic::BarePod,
            Topic::Create,
            Topic::Update,
            Topic::Mutation,
            Topic::Scale,
        ],
    );
    let denied = Traffic::new(&world, &[Topic::Denial]);
    let stop = AtomicBool::new(false);
    let repeat = |step: &mut dyn FnMut() -> usize| {
        let (_stopper, mut done) = (Stopper(&stop), 0);
        while !stop.load(Ordering::Relaxed) {
            done += step();
        }
        done
    };
    thread::scope(|scope| {
        let churn = scope.spawn(|| lab.churn(&stop));
        let good = scope.spawn(|| {
            repeat(&mut || {
                sleep(Duration::from_millis(200));
                admitted
                    .send(&mut connect(&podfit, 4), admitted.0.len(), PODFIT)
                    .len()
            })
        });
        let bad = scope.spawn(|| {
            let mut batches = denied.0.chunks(8).cycle();
            repeat(&mut || {
                let batch = Traffic(batches.next().unwrap().to_vec());
                batch
                    .send(&mut connect(&podfit, 4), batch.0.len(), PODFIT)
                    .len()
            })
        });
        let malformed = scope.spawn(|| {
            let mut rng = Rng::with_seed(rig.seed);
            repeat(&mut || {
                sleep(Duration::from_millis(10));
                misbehave(&podfit, &rng.choice(&admitted.0).unwrap().0.body, &mut rng);
                1
            })
        });

        let (stopper, mut resident) = (Stopper(&stop), Vec::new());
        for sample in (1..=SAMPLES).take_while(|_| !stop.load(Ordering::Relaxed)) {
            sleep(length / SAMPLES);
            resident.push(podfit.resident_mib());
            println!(
                "{:>5} s  {:.1} MiB",
                (length / SAMPLES * sample).as_secs(),
                podfit.resident_mib()
            );
        }
        drop(stopper);
        let [good, bad, malformed] = [good, bad, malformed].map(|thread| thread.join().unwrap());
        println!(
            "{good} admitted or patched, {bad} denied, {malformed} malformed, {:.0} events a second",
            churn.join().unwrap()
        );
        assert!(
            podfit.metric(r#"cause="panic""#) == 0.0,
            "podfit recovered from a panic"
        );
        let halves = resident.split_at(resident.len() / 2);
        let [first, second] =
            [halves.0, halves.1].map(|half| half.iter().copied().fold(0.0, f64::max));
        assert!(
            second <= first * MOST_GROWTH,
            "memory grew from {first:.1} to {second:.1} MiB"
        );
        println!(
            "No wrong answer and no panic. Peak memory {:.1} MiB",
            podfit.peak_mib()
        );
    });
}

fn misbehave(podfit: &Server, review: &str, rng: &mut Rng) {
    let (mut connection, cut) = (
        podfit.webhook.connect().unwrap(),
        rng.usize(1..review.len()),
    );
    let noise: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(cut).collect();
    match rng.u8(..7) {
        0 => assert_eq!(
            connection.call(&post("/validate", &review[..cut])).unwrap(),
            400
        ),
        1 => assert_eq!(connection.call(&post("/mutate", &noise)).unwrap(), 400),
        2 => assert_eq!(connection.call(&post("/elsewhere", "{}")).unwrap(), 404),
        3 => {
            let mistyped =
                review.replace(r#""metadata":{"#, r#""metadata":{"deletionTimestamp":7,"#);
            assert_eq!(connection.call(&post("/validate", mistyped)).unwrap(), 200);
            assert!(
                connection.text().contains("admitted this unchecked"),
                "{}",
                connection.text()
            );
        }
        // These hang up, and the server may be the first to.
        4 => drop(connection.send(&post("/validate", review)[..cut])),
        5 => drop(connection.send(&noise)),
        _ => drop(
            Endpoint::plain(podfit.webhook.port)
                .connect()
                .unwrap()
                .send(&noise),
        ),
    }
}
