//! How long jobs tell of their progress without printing.

/// Receives news of a long job. The library ignores it; the command line shows it.
pub trait Progress: Sync {
    /// A step begins, or something happened that the user should know.
    fn say(&self, _message: &str) {}

    /// `done` of the `total` bytes of `file` have arrived.
    fn downloaded(&self, _file: &str, _done: u64, _total: u64) {}
}

pub struct Silent;

impl Progress for Silent {}
