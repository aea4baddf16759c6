//! Measures the release binary from outside, over loopback. scripts/bench, scripts/soak and scripts/abuse run this.
//!
//! A time means little alone, so each stands beside a floor that takes turns with podfit in the same run. Every
//! answer is checked, and a wrong one ends the run. A missed target is marked, but does not.

mod abuse;
mod bursts;
mod commands;
mod floor;
mod http;
mod impact;
mod lab;
mod live;
mod requests;
mod reviews;
mod rig;
mod soak;
mod table;
mod targets;
mod trial;
#[path = "../world/mod.rs"]
pub mod world;
mod wrk;

use std::{path::PathBuf, time::Duration};

use clap::{Parser, Subcommand, ValueEnum};

use self::{rig::Rig, world::Size};

/// The floor has podfit's allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Decides the clusters and the reviews
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,

    /// The first of 100 loopback ports to use
    #[arg(long, global = true, default_value_t = 20_000)]
    port: u16,

    /// The binary to measure, such as a static build
    #[arg(long, global = true, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_podfit"))]
    podfit: PathBuf,

    /// `cargo bench` passes this.
    #[arg(long = "bench", global = true, hide = true)]
    _bench: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print podfit's cost beside the floor's
    Table {
        #[arg(value_enum, default_values = ["targets"])]
        parts: Vec<Part>,
    },
    /// Print the cost of each review beside that of another build of podfit
    Against { other: PathBuf },
    /// Give every sort of review, and the commands, to a build that records a profile
    Train,
    /// Keep a live podfit under churn, reviews and malformed requests
    Soak {
        #[arg(default_value_t = 600)]
        seconds: u64,
    },
    /// Go past each stated limit, under a cap on memory and time
    Abuse {
        /// Send the bursts against 5,000 nodes in place of 120, which takes minutes and 18 GiB
        #[arg(long)]
        large: bool,
    },
    #[command(hide = true)]
    Floor(Box<floor::Args>),
    #[command(hide = true)]
    Parse { files: Vec<PathBuf> },
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Every target, which takes half an hour and 18 GiB
    Targets,
    /// CPU per review, against cluster files
    Reviews,
    /// The same at 5,000 nodes beside 120
    Sizes,
    /// The same with many claims, volumes and devices
    Claims,
    /// The same with wrk as the client, and reviews a second
    Wrk,
    /// check, audit and snapshot
    Commands,
    /// Their peak memory
    Memory,
    /// Requests to a real API server, when idle and for a denial
    Requests,
    /// A clean `cargo install`
    Install,
    /// impact, a Node's review and the background pass
    Impact,
    /// CPU per review at 50,000 nodes beside 5,000
    Tenfold,
    /// What the trial pod adds to applying a Deployment, on a real API server
    Trial,
    /// Pod creation, events and memory against a real API server at 120 nodes
    LiveSmall,
    /// The same at 5,000 nodes, which takes minutes and 18 GiB
    LiveLarge,
}

fn main() {
    let Args {
        command,
        seed,
        port,
        podfit,
        ..
    } = Args::parse();
    let rig = || Rig::new(podfit, seed, port);
    match command.unwrap_or(Command::Table {
        parts: vec![Part::Reviews, Part::Commands],
    }) {
        Command::Floor(args) => floor::serve(&args),
        Command::Parse { files } => floor::parse(&files),
        Command::Against { other } => reviews::beside_another_build(&rig(), &other),
        Command::Train => {
            let rig = rig();
            reviews::train(&rig);
            commands::train(&rig);
        }
        Command::Soak { seconds } => soak::run(&rig(), Duration::from_secs(seconds)),
        Command::Abuse { large } => {
            abuse::run(&rig(), if large { Size::LARGE } else { Size::SMALL });
        }
        Command::Table { parts } => {
            let rig = rig();
            for part in parts {
                match part {
                    Part::Targets => targets::run(&rig),
                    Part::Sizes => reviews::between_sizes(&rig, [Size::LARGE, Size::SMALL]),
                    Part::Memory => commands::peak_memory(&rig),
                    Part::Requests => requests::rows(&rig),
                    Part::Install => targets::install(&rig),
                    Part::Reviews => reviews::beside_the_floor(&rig),
                    Part::Claims => reviews::with_claims(&rig),
                    Part::Wrk => wrk::beside_the_floor(&rig),
                    Part::Commands => commands::beside_parsing(&rig),
                    Part::Impact => impact::run(&rig),
                    Part::Tenfold => reviews::between_sizes(&rig, [Size::TENFOLD, Size::LARGE]),
                    Part::Trial => trial::run(&rig),
                    Part::LiveSmall => live::run(&rig, Size::SMALL, 24.0),
                    Part::LiveLarge => live::run(&rig, Size::LARGE, 128.0),
                }
            }
        }
    }
}
