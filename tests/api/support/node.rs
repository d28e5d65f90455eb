//! One `doorbuster serve` process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use doorbuster::local::Process;
use nix::sys::signal::Signal;
use parking_lot::Mutex;

use super::with_timeout;

/// A handle that stays good across restarts, so clients follow the node to its new port.
#[derive(Clone)]
pub struct Node(Arc<Mutex<State>>);

struct State {
    process: Option<Process>,
    address: String,
    log: PathBuf,
}

impl Node {
    pub(super) fn new(log: PathBuf) -> Self {
        Self(Arc::new(Mutex::new(State { process: None, address: String::new(), log })))
    }

    /// A server that something else runs.
    pub(super) fn at(address: &str) -> Self {
        let node = Self::new(PathBuf::new());
        node.0.lock().address = address.to_owned();
        node
    }

    /// Waits until the server listens. If it ends instead, the error is its log.
    pub(super) async fn start(&self, mut serve: Command) -> Result<(), String> {
        self.kill();
        let log = File::options().create(true).append(true).open(&self.0.lock().log).unwrap();
        serve.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
        let mut process = Process::spawn(&mut serve, Signal::SIGKILL).unwrap();
        let stdout = process.take_stdout().unwrap();
        let first_line = tokio::task::spawn_blocking(|| BufReader::new(stdout).lines().next());
        let Some(Ok(line)) = with_timeout("the server to start", first_line).await.unwrap() else {
            assert!(!ended(&mut process).await.success(), "the server ended quietly instead of listening");
            return Err(self.log());
        };
        let mut state = self.0.lock();
        state.address = line.strip_prefix("listening on http://").expect(&line).to_owned();
        state.process = Some(process);
        Ok(())
    }

    /// As in a crash: SIGKILL.
    pub fn kill(&self) {
        self.0.lock().process = None;
    }

    /// SIGSTOP: the process keeps its connections, and does nothing.
    pub fn freeze(&self) {
        self.send_signal(Signal::SIGSTOP);
    }

    pub fn resume(&self) {
        self.send_signal(Signal::SIGCONT);
    }

    fn send_signal(&self, signal: Signal) {
        self.0.lock().process.as_mut().expect("the node is not running").signal(signal);
    }

    /// As in a deployment: SIGTERM, then wait.
    pub async fn stop(&self) -> ExitStatus {
        let mut process = self.0.lock().process.take().expect("the node is not running");
        process.signal(Signal::SIGTERM);
        ended(&mut process).await
    }

    /// `127.0.0.1:port`
    pub fn address(&self) -> String {
        self.0.lock().address.clone()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.0.lock().log).unwrap_or_default()
    }
}

async fn ended(process: &mut Process) -> ExitStatus {
    let wait = async {
        loop {
            match process.exit_status() {
                Some(status) => return status,
                None => super::sleep_ms(5).await,
            }
        }
    };
    with_timeout("the server to end", wait).await
}
