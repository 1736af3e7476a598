//! The library's one error type, and messages that several modules give.

use std::ops::RangeInclusive;
use std::{fmt, io};

/// Why a `Detector` could not be built, or could not answer.
///
/// Its message names the cause and, where there is one, the next step.
pub struct Error(anyhow::Error);

/// What sort of thing went wrong, for a program that handles some errors and not others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, an argument or a question is wrong.
    BadInput,
    /// A text is past a stated limit, or past what a model can hold.
    TooLong,
    /// A model cannot be loaded, or failed while it computed.
    Model,
    /// A file or the network failed.
    Io,
    /// A mistake in a flag or a setting, for which the program exits with 2. Callers see `BadInput`.
    #[doc(hidden)]
    Usage,
}

#[doc(hidden)]
impl ErrorKind {
    /// An error of this kind. One made in any other way counts as `Io` if the system reported it,
    /// and otherwise as `Model`.
    pub fn error(self, message: impl Into<String>) -> anyhow::Error {
        Classified { kind: self, message: message.into() }.into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<Classified>() {
            Some(classified) => classified.kind,
            None if error.chain().any(|cause| cause.is::<io::Error>()) => Self::Io,
            None => Self::Model,
        }
    }
}

impl Error {
    #[doc(hidden)]
    pub fn new(cause: anyhow::Error) -> Self {
        Self(cause)
    }

    #[doc(hidden)]
    pub fn into_cause(self) -> anyhow::Error {
        self.0
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        if self.is_usage() { ErrorKind::BadInput } else { ErrorKind::of(&self.0) }
    }

    /// Whether a setting or an argument was wrong, as opposed to a file, a model or the network.
    pub fn is_usage(&self) -> bool {
        ErrorKind::of(&self.0) == ErrorKind::Usage
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

#[derive(Debug)]
struct Classified {
    kind: ErrorKind,
    message: String,
}

impl fmt::Display for Classified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Classified {}

/// Like `anyhow::ensure!`, for an error of the named [`ErrorKind`].
#[macro_export]
macro_rules! ensure_or {
    ($kind:ident, $condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::ErrorKind::$kind.error(format!($($message)+)));
        }
    };
}
pub use ensure_or;

pub fn is_too_long<T>(outcome: &anyhow::Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| ErrorKind::of(error) == ErrorKind::TooLong)
}

/// Refuses a value outside of its range, naming its key.
pub fn check_range<T: PartialOrd + fmt::Display>(
    kind: ErrorKind,
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> anyhow::Result<()> {
    let refusal = || kind.error(format!("{key} must be from {} to {}", range.start(), range.end()));
    range.contains(&value).then_some(()).ok_or_else(refusal)
}

/// The error for a name that is not among `known`, with the nearest one if it looks like a typo.
pub fn unknown_name<'a>(
    kind: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> anyhow::Error {
    let known: Vec<&str> = known.into_iter().collect();
    let advice = match known.iter().min_by_key(|other| distance(name, other)) {
        Some(nearest) if is_near(name, nearest) => format!("did you mean {nearest}?"),
        _ => format!("choose from {}", known.join(", ")),
    };
    unknown_with(&advice, kind, name)
}

pub fn unknown_with(advice: &str, kind: &str, name: &str) -> anyhow::Error {
    ErrorKind::Usage.error(format!("there is no {kind} named {name:?}\n  {advice}"))
}

/// Whether one could be a typo for the other.
pub fn is_near(a: &str, b: &str) -> bool {
    distance(a, b) <= 2
}

fn distance(a: &str, b: &str) -> usize {
    strsim::levenshtein(&a.to_lowercase(), &b.to_lowercase())
}

pub const MORE_MEMORY: &str =
    "close other programs, raise any limit on memory, or choose a smaller model or --ctx-size";

/// llama.cpp and ONNX Runtime tell of it only in words.
pub fn is_lack_of_memory(reason: &str) -> bool {
    let signs = [
        "alloc",
        "memory",
        "mem_buffer",
        "mmap failed",
        "failed to map",
        "temporarily unavailable",
    ];
    signs.iter().any(|sign| reason.to_lowercase().contains(sign))
}

pub fn explain_full_disk(error: anyhow::Error) -> anyhow::Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(StorageFull | QuotaExceeded | FileTooLarge) => {
            let advice = "free some disk space, then run the same command again";
            ErrorKind::Io.error(format!("{error:#}\n  {advice}"))
        }
        _ => error,
    }
}
