//! One local worker process. It ends when its standard input closes, which the system does however this process dies.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};

use crate::Monitor;
use crate::error::{Error, ErrorKind, Result};

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The time in which a worker may clear its directory, before it is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(2);
const MAX_OUTPUT_BYTES: u64 = 2000;
const REMEDY: &str = "put a firndb with the `workers` feature on PATH, or name one in FIRNDB_PROGRAM";

static OWN_COMMAND: OnceLock<Vec<OsString>> = OnceLock::new();

/// Says that this process is the `firndb` program, and gives the words that start another.
#[cfg(feature = "cli")]
pub fn start_workers_with(command: Vec<OsString>) {
    _ = OWN_COMMAND.set(command);
}

fn program() -> Command {
    if let Some((program, arguments)) = OWN_COMMAND.get().and_then(|words| words.split_first()) {
        let mut command = Command::new(program);
        command.args(arguments);
        return command;
    }
    Command::new(std::env::var_os("FIRNDB_PROGRAM").filter(|path| !path.is_empty()).unwrap_or_else(|| "firndb".into()))
}

#[derive(Clone, Copy)]
pub(super) struct Resources {
    pub threads: usize,
    pub memory_bytes: u64,
}

pub(super) struct Process {
    child: Child,
    pub address: String,
    /// Its standard error. A file never fills up, as a pipe that nobody reads would.
    log: File,
}

impl Process {
    /// Starts several side by side, and returns when all of them listen.
    pub fn start(count: usize, token: &str, resources: Resources, monitor: &Monitor) -> Result<Vec<Self>> {
        let mut command = program();
        command.args(["worker", "--listen", "127.0.0.1:0", "--until-stdin-closes"]);
        command.args(["--threads", &resources.threads.to_string()]);
        command.args(["--memory-limit", &resources.memory_bytes.to_string()]);
        command.env("FIRNDB_WORKER_TOKEN", token).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Ctrl-C in a terminal is meant for the statement, and would otherwise reach the workers too.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let name = command.get_program().to_string_lossy().into_owned();
        let failure = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Io, format!("cannot start a worker with the program {name} ({cause}); {REMEDY}"))
        };
        let spawned: io::Result<Vec<_>> = (0..count).map(|_| Self::spawn(&mut command)).collect();
        let (deadline, mut ready) = (Instant::now() + START_TIMEOUT, Vec::new());
        for (mut process, first_line) in spawned.map_err(|cause| failure(&cause))? {
            let line = loop {
                monitor.check_cancelled()?;
                match first_line.recv_timeout(10 * PAUSE) {
                    Err(RecvTimeoutError::Timeout) if Instant::now() < deadline => {}
                    Err(RecvTimeoutError::Timeout) => return Err(failure(&"it was not ready within a minute")),
                    line => break line.unwrap_or_default(),
                }
            };
            match line.trim_end().strip_prefix("listening on ") {
                Some(address) => address.clone_into(&mut process.address),
                None => return Err(failure(&process.last_words(&line))),
            }
            ready.push(process);
        }
        Ok(ready)
    }

    /// Also gives the first line of its output, when that comes.
    fn spawn(command: &mut Command) -> io::Result<(Self, Receiver<String>)> {
        let log = tempfile::tempfile()?;
        let mut process = Self { child: command.stderr(log.try_clone()?).spawn()?, address: String::new(), log };
        let (mut output, (sender, first_line)) = (process.child.stdout.take().map(BufReader::new), bounded(1));
        std::thread::Builder::new().name("firndb-worker-output".into()).spawn(move || {
            let (Some(output), mut line) = (&mut output, String::new()) else { return };
            _ = output.take(MAX_OUTPUT_BYTES).read_line(&mut line);
            _ = sender.send(line);
            _ = io::copy(output, &mut io::sink());
        })?;
        Ok((process, first_line))
    }

    /// Why it is not listening.
    fn last_words(&mut self, output: &str) -> String {
        self.stop();
        let mut errors = Vec::new();
        _ = self.log.rewind().and_then(|()| (&self.log).take(MAX_OUTPUT_BYTES).read_to_end(&mut errors));
        let status = self.child.wait().map_or_else(|cause| cause.to_string(), |status| status.to_string());
        match format!("{output}{}", String::from_utf8_lossy(&errors)).trim() {
            "" => format!("it ended with {status}"),
            said => format!("it ended with {status}, saying: {said}"),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Tells it to end.
    pub fn dismiss(&mut self) {
        self.child.stdin = None;
    }

    fn stop(&mut self) {
        self.dismiss();
        let deadline = Instant::now() + STOP_TIMEOUT;
        while !self.has_ended() && Instant::now() < deadline {
            std::thread::sleep(PAUSE);
        }
        if !self.has_ended() {
            _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}
