//! A child process that never outlives its owner.

use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const STOP_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// `read` returns when the owner's end of the pipe closes, which the kernel does even after SIGKILL.
const WATCHDOG: &str = r#"read -r _; kill -s "$1" "$2"; kill -s CONT "$2""#;

pub struct Process {
    child: Child,
    watchdog: Child,
    stop_signal: Signal,
}

impl Process {
    /// Starts `command`, which gets `stop_signal` when this handle is dropped or this process ends.
    pub fn spawn(command: &mut Command, stop_signal: Signal) -> Result<Self> {
        // Groups of their own keep Ctrl-C away from both, so that the owner decides the order of stopping.
        let mut child = command
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "watchdog"])
            .arg(stop_signal.as_str().trim_start_matches("SIG"))
            .arg(child.id().to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        match watchdog {
            Ok(watchdog) => Ok(Self { child, watchdog, stop_signal }),
            Err(error) => {
                kill_and_reap(&mut child);
                Err(error).context("cannot run /bin/sh")
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The child's output, once, if the command piped it.
    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    /// How the child ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().ok().flatten()?;
        // The id is free again now, so nothing may signal it any more.
        kill_and_reap(&mut self.watchdog);
        Some(status)
    }

    /// Sends a signal, unless the child has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            let _ = kill(Pid::from_raw(self.id().cast_signed()), signal);
        }
    }

    /// Sends a signal and waits for the child to end; SIGKILL follows if it takes too long.
    pub fn stop_with(&mut self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::SIGCONT);
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.exit_status().is_none() && Instant::now() < deadline {
            sleep(POLL_INTERVAL);
        }
        kill_and_reap(&mut self.watchdog);
        kill_and_reap(&mut self.child);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop_with(self.stop_signal);
    }
}

fn kill_and_reap(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}
