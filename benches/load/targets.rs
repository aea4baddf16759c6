//! The table of podfit's targets, which gathers rows from the other parts.

use std::{process::Command, time::Instant};

use crate::{
    commands, live, requests, reviews,
    rig::{Rig, move_to_core, succeed},
    table::{heading, lone_row},
    world::Size,
};

pub fn run(rig: &Rig) {
    heading("At 5,000 nodes and 150,000 pods", ["podfit", "Beside"]);
    reviews::rows_beside_the_floor(rig, reviews::HEADLINES);
    live::rows(rig, Size::LARGE, 128.0);
    requests::rows(rig);
    commands::peak_memory(rig);
    install(rig);
}

/// The crates are on the machine already, since this program was built from them.
pub fn install(rig: &Rig) {
    move_to_core("0-1");
    let mut install = Command::new("cargo");
    install.args([
        "install",
        "--locked",
        "--offline",
        "--path",
        env!("CARGO_MANIFEST_DIR"),
    ]);
    install
        .arg("--root")
        .arg(rig.path("installed"))
        .arg("--target-dir")
        .arg(rig.path("target"));
    let started = Instant::now();
    succeed(&mut install);
    lone_row(
        "A clean `cargo install --path .` on 2 cores",
        started.elapsed().as_secs_f64(),
        "s",
        Some(240.0),
    );
}
