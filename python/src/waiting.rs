//! Work runs on a thread of its own, so that Python's can hear Ctrl-C, and outlives a failure in C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use cleanse::{Error, ErrorKind};
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(cleanse_llm.errors, BadInputError);
import_exception!(cleanse_llm.errors, TooLongError);
import_exception!(cleanse_llm.errors, ModelError);
import_exception!(cleanse_llm.errors, FileError);

const BETWEEN_SIGNALS: Duration = Duration::from_millis(50);
/// Stopped work gets so long to end its step, since Python may be about to unload the engines.
const TO_STOP: Duration = Duration::from_secs(3);
const STACK: usize = 16 << 20;

/// Why llama.cpp has stopped for good, if it has.
static FATAL: OnceLock<String> = OnceLock::new();

#[derive(Clone, Default)]
pub struct Turn {
    is_stopped: Arc<AtomicBool>,
}

impl Turn {
    pub fn is_wanted(&self) -> bool {
        !self.is_stopped.load(Ordering::Relaxed)
    }

    pub fn at<'a, T>(&self, shared: &'a Mutex<T>) -> Result<MutexGuard<'a, T>> {
        let held = shared
            .lock()
            .map_err(|_| anyhow!("an earlier call broke these models\n  load them again"))?;
        ensure!(self.is_wanted(), "it was stopped");
        Ok(held)
    }
}

/// llama.cpp would abort if this returned. Its thread sleeps for ever instead.
pub fn give_up(message: String) -> ! {
    FATAL.get_or_init(|| message);
    loop {
        thread::park();
    }
}

pub fn raised(error: anyhow::Error) -> PyErr {
    let error = Error::new(error);
    match (error.kind(), error.to_string()) {
        (ErrorKind::BadInput, message) => BadInputError::new_err(message),
        (ErrorKind::TooLong, message) => TooLongError::new_err(message),
        (ErrorKind::Io, message) => FileError::new_err(message),
        (_, message) => ModelError::new_err(message),
    }
}

pub fn wait_for<T: Send + 'static>(
    python: Python<'_>,
    work: impl FnOnce(&Turn) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (turn, (sender, mut receiver)) = (Turn::default(), mpsc::channel());
    let its_turn = turn.clone();
    thread::Builder::new().stack_size(STACK).spawn(move || sender.send(work(&its_turn)).ok())?;
    let mut wait = |time| {
        let receiver = &mut receiver;
        python.detach(move || receiver.recv_timeout(time))
    };
    loop {
        match (wait(BETWEEN_SIGNALS), FATAL.get()) {
            (Ok(outcome), _) => return outcome.map_err(raised),
            (_, Some(message)) => {
                turn.is_stopped.store(true, Ordering::Relaxed);
                return Err(ModelError::new_err(format!("{message}; then start Python again")));
            }
            (Err(RecvTimeoutError::Disconnected), _) => {
                return Err(ModelError::new_err("the work ended without a result"));
            }
            (Err(RecvTimeoutError::Timeout), _) => {}
        }
        python.check_signals().inspect_err(|_| {
            turn.is_stopped.store(true, Ordering::Relaxed);
            wait(TO_STOP).ok();
        })?;
    }
}
