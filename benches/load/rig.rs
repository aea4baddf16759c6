//! What a run works with: a folder, a key pair, ports, and the servers that it starts and watches through /proc.

use std::{
    env,
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{
    http::Endpoint,
    world::{Form, Size, World},
};

/// A server under measurement has this core to itself, and so runs one worker thread.
pub const SERVER_CORE: &str = "1";
/// For whatever drives it.
pub const DRIVER_CORE: &str = "0";

pub struct Rig {
    pub podfit: PathBuf,
    pub seed: u64,
    folder: TempDir,
    next_port: AtomicU16,
}

pub struct Server {
    child: Child,
    pub webhook: Endpoint,
    admin: Option<Endpoint>,
}

impl Rig {
    pub fn new(podfit: PathBuf, seed: u64, port: u16) -> Self {
        let rig = Self {
            podfit,
            seed,
            folder: TempDir::new().unwrap(),
            next_port: port.into(),
        };
        // The curve of podfit's own certificates.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let certificate =
            rcgen::CertificateParams::new(["127.0.0.1", "podfit.default.svc"].map(String::from))
                .unwrap()
                .self_signed(&key)
                .unwrap();
        rig.write("tls.crt", certificate.pem());
        rig.write("tls.key", key.serialize_pem());
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// The first of `count` ports.
    pub fn ports(&self, count: u16) -> u16 {
        self.next_port.fetch_add(count, Ordering::Relaxed)
    }

    pub fn world(&self, size: Size) -> World {
        World::new(self.seed, size)
    }

    pub fn cluster_file(&self, size: Size, form: Form) -> PathBuf {
        let path = self.path(&format!("cluster-{}-{}-{form:?}", size.nodes, size.claims));
        if let Ok(file) = File::create_new(&path) {
            let (mut file, [mut before, between, after]) =
                (BufWriter::new(file), form.punctuation());
            self.world(size).for_each(form, |stored| {
                write!(file, "{before}{}", stored.text).unwrap();
                before = between;
            });
            file.write_all(after.as_bytes())
                .and_then(|()| file.flush())
                .unwrap();
        }
        path
    }

    pub fn floor(&self) -> Server {
        let mut command = on_core(SERVER_CORE);
        command.arg(env::current_exe().unwrap()).arg("floor");
        self.start(command, None)
    }

    /// `flags` end in `--cluster` or `--kubeconfig`, and `launcher` is a command that takes another as its arguments.
    pub fn serve_under(&self, mut launcher: Command, flags: &str, path: &Path) -> Server {
        launcher.arg(&self.podfit);
        self.serve_with(launcher, flags, path)
    }

    /// Another build of podfit, on a cluster file.
    pub fn serve_other(&self, podfit: &Path, size: Size) -> Server {
        let mut command = on_core(SERVER_CORE);
        command.arg(podfit);
        self.serve_with(
            command,
            "--cluster",
            &self.cluster_file(size, Form::Snapshot),
        )
    }

    fn serve_with(&self, mut podfit: Command, flags: &str, path: &Path) -> Server {
        let admin = self.ports(1);
        podfit
            .args(["serve", &format!("--admin-listen=127.0.0.1:{admin}")])
            .args(flags.split_whitespace())
            .arg(path);
        self.start(podfit, Some(Endpoint::plain(admin)))
    }

    pub fn serve(&self, size: Size) -> Server {
        self.serve_under(
            on_core(SERVER_CORE),
            "--cluster",
            &self.cluster_file(size, Form::Snapshot),
        )
    }

    fn start(&self, mut command: Command, admin: Option<Endpoint>) -> Server {
        let (port, certificate) = (self.ports(1), self.path("tls.crt"));
        let log = self.path(&format!("{port}.log"));
        command.arg(format!("--listen=127.0.0.1:{port}"));
        command
            .arg("--tls-cert")
            .arg(&certificate)
            .arg("--tls-key")
            .arg(self.path("tls.key"));
        let child = command
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut server = Server {
            child,
            webhook: Endpoint::secure(port, &certificate),
            admin,
        };
        wait_until("the server is ready", || {
            assert!(
                server.child.try_wait().unwrap().is_none(),
                "{}",
                fs::read_to_string(&log).unwrap()
            );
            server.webhook.connect().is_ok()
                && server
                    .admin
                    .as_ref()
                    .is_none_or(|admin| admin.get("/readyz").is_some())
        });
        server
    }
}

impl Server {
    /// Lets it end by itself, which an instrumented build needs in order to write its profile.
    pub fn stop(mut self) {
        succeed(Command::new("kill").arg(self.child.id().to_string()));
        assert!(self.child.wait().unwrap().success());
    }

    pub fn cpu_time(&self) -> Duration {
        let nanoseconds = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<u64>()
                .ok()
        };
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        Duration::from_nanos(threads.flatten().filter_map(nanoseconds).sum())
    }

    pub fn resident_mib(&self) -> f64 {
        self.mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> f64 {
        self.mib("VmHWM:")
    }

    pub fn file_mib(&self) -> f64 {
        self.mib("RssFile:")
    }

    pub fn reset_peak(&self) {
        fs::write(format!("/proc/{}/clear_refs", self.child.id()), "5").unwrap();
    }

    fn mib(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .expect("the server has died");
        kib.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }

    pub fn is_ready(&self) -> bool {
        self.admin.as_ref().unwrap().get("/readyz").is_some()
    }

    pub fn metric(&self, series: &str) -> f64 {
        sum_of(
            &self.admin.as_ref().unwrap().get("/metrics").unwrap(),
            &[series],
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Adds up the series on a metrics page that have all these marks.
pub fn sum_of(page: &str, marks: &[&str]) -> f64 {
    let lines = page
        .lines()
        .filter(|line| !line.starts_with('#') && marks.iter().all(|mark| line.contains(mark)));
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

pub fn on_core(core: &str) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", core]);
    command
}

/// Moves the calling thread.
pub fn move_to_core(core: &str) {
    let thread = fs::read_link("/proc/thread-self").unwrap();
    succeed(
        Command::new("taskset")
            .args(["--cpu-list", "--pid", core])
            .arg(thread.file_name().unwrap()),
    );
}

/// Returns what the command printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_mins(20),
            "gave up waiting until {what}"
        );
        sleep(Duration::from_millis(100));
    }
}
