//! The `podfit` binary as its users run it, against cluster files. tests/cluster has the same on a live cluster.

mod applied;
mod audit;
mod cases;
mod check;
mod custom;
mod dumps;
mod faults;
mod forms;
mod harness;
mod helm;
mod impact;
mod large_files;
mod old_snapshots;
mod pending;
mod platforms;
mod pools;
mod program;
mod snapshot;
