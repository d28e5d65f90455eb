//! Runs the Node.js scripts in playground/checks, and other child processes.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use doorbuster::local::Process;
use nix::sys::signal::Signal;
use tokio::sync::mpsc;

use super::{PLAYGROUND, with_timeout};

pub fn build_script_command(file_name: &str, arguments: &[&str]) -> Command {
    let mut node = Command::new("node");
    node.arg(format!("checks/{file_name}")).args(arguments).current_dir(PLAYGROUND);
    node
}

/// Asserts that `command` succeeds, and returns its standard output.
#[track_caller]
pub fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}{stderr}");
    stdout.into_owned()
}

/// A child process that is killed when this is dropped.
pub struct BackgroundProcess {
    _process: Process,
    lines: mpsc::UnboundedReceiver<String>,
}

impl BackgroundProcess {
    pub fn spawn(command: &mut Command) -> Self {
        let mut process =
            Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()), Signal::SIGKILL).unwrap();
        let (sender, lines) = mpsc::unbounded_channel();
        let stdout = BufReader::new(process.take_stdout().unwrap());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { _process: process, lines }
    }

    /// Returns the next line of standard output that contains `text`.
    pub async fn wait_for_line(&mut self, text: &str) -> String {
        loop {
            let line = with_timeout(text, self.lines.recv()).await.expect("the process exited");
            if line.contains(text) {
                return line;
            }
        }
    }
}
