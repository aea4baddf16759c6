//! The command line: one module for each command, over the same core as the webhook.
//!
//! `check`, `audit` and `snapshot` read the cluster once, through [`source`]. Results go to standard output, and
//! everything else to standard error.

mod applied;
mod args;
mod audit;
mod check;
mod fail_on;
mod impact;
mod outcome;
mod output;
mod pools;
mod probe;
mod serve;
mod snapshot;
mod source;
mod why;

use std::{env, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

pub use self::args::ClusterArgs;

const DENIED: u8 = 1;
/// Also clap's status for bad usage.
const BAD_INPUT: u8 = 2;

/// Finds pods that could never schedule, says why, and says how to fix them
#[derive(Parser)]
#[command(name = "podfit", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(Box<serve::Args>),
    /// Judge manifests before they are applied
    Check(check::Args),
    /// Explain one pod or workload in a cluster: why it is Pending, and where it can run
    Why(why::Args),
    /// List the workloads and Pending pods in a cluster that do not fit, with cause and fix
    Audit(audit::Args),
    /// Say which workloads a change to nodes, pools, quotas or namespaces would strand
    Impact(impact::Args),
    /// Print a cluster file that holds only what podfit reads
    Snapshot(snapshot::Args),
    /// Declare the autoscaler's node groups, from what aws, az, gcloud or kubectl prints about them
    Pools(pools::Args),
    /// Print a completion script for a shell
    Completions { shell: Shell },
    /// Prove that the API server reaches the webhook; the chart runs this
    #[command(hide = true)]
    Probe(probe::Args),
}

/// Each step in the webhook's lane asks for a thread, and each thread has a heap of its own, which it keeps. A burst
/// would otherwise leave a hundred of them.
const SPARE_THREADS: usize = 2;

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but it is the provider that kube uses"
)]
pub fn main() -> std::io::Result<ExitCode> {
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(SPARE_THREADS)
        .build()?;
    Ok(runtime.block_on(run()))
}

async fn run() -> ExitCode {
    let program = program();
    let matches = Cli::command()
        .bin_name(program.replace('-', " "))
        .get_matches();
    let result = match Cli::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.exit())
        .command
    {
        Command::Serve(args) => serve::run(*args).await,
        Command::Check(args) => check::run(args).await,
        Command::Why(args) => why::run(args).await,
        Command::Audit(args) => audit::run(args).await,
        Command::Impact(args) => impact::run(args).await,
        Command::Snapshot(args) => snapshot::run(args).await,
        Command::Pools(args) => pools::run(&args),
        Command::Probe(args) => probe::run(args).await,
        Command::Completions { shell } => completions(shell, program),
    };
    result.unwrap_or_else(|error| {
        output::failure(&error);
        BAD_INPUT.into()
    })
}

/// kubectl runs `kubectl podfit` as a program named `kubectl-podfit`.
fn program() -> &'static str {
    const PLUGIN: &str = "kubectl-podfit";
    let is_plugin = env::args_os().next().is_some_and(|path| {
        Path::new(&path)
            .file_stem()
            .is_some_and(|name| name == PLUGIN)
    });
    if is_plugin { PLUGIN } else { "podfit" }
}

fn completions(shell: Shell, program: &str) -> anyhow::Result<ExitCode> {
    // The generator panics when a write fails, so it gets no pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), program, &mut script);
    output::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
