//! The most memory that this process holds during one job.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const INTERVAL: Duration = Duration::from_millis(100);

/// The peak is sampled, since the system's own high-water mark would remember the model before this one.
pub struct PeakMemory(Arc<AtomicU64>);

impl PeakMemory {
    /// Watches until it is dropped.
    pub fn watch() -> Self {
        // What the last job freed would count against this one.
        cleanse_llama::memory::release_freed();
        let peak = Arc::default();
        let watched = Arc::downgrade(&peak);
        std::thread::spawn(move || {
            while watched.upgrade().and_then(|peak| Self(peak).bytes()).is_some() {
                std::thread::sleep(INTERVAL);
            }
        });
        Self(peak)
    }

    /// Resident bytes, with mapped files. `None` where the system does not tell.
    pub fn bytes(&self) -> Option<u64> {
        let (mut system, process) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
        let memory = ProcessRefreshKind::nothing().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, memory);
        let now = system.process(process)?.memory();
        Some(self.0.fetch_max(now, Relaxed).max(now))
    }
}
