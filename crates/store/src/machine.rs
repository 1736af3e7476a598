//! Whether this machine has room for a model.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use cleanse_base::error::ensure_or;
use sysinfo::System;

pub fn size(bytes: u64) -> impl Display {
    ByteSize(bytes).display().si()
}

/// All of it counts, within any container's limit, since what other programs hold can be paged out.
pub fn memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    Some(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory))
}

pub fn check_memory(name: &str, needed: u64) -> Result<()> {
    let memory = memory().unwrap_or(u64::MAX);
    ensure!(
        needed <= memory,
        "{name} needs {} of memory, and this machine has {}\n  \
         choose a smaller model or quantization",
        size(needed),
        size(memory)
    );
    Ok(())
}

pub fn check_disk(name: &str, folder: &Path, needed: u64) -> Result<()> {
    let free = fs4::available_space(folder)?;
    ensure_or!(
        Io,
        needed <= free,
        "preparing {name} needs {} of disk, and {} is free\n  \
         free some space, or set CLEANSE_HOME to a folder on a larger disk",
        size(needed),
        size(free)
    );
    Ok(())
}
