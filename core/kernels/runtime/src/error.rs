//! Why a kernel gave no result.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// Its [`Control`](crate::Control) was cancelled.
    Cancelled,
    /// The system refused this many bytes.
    OutOfMemory(usize),
    /// An argument has the wrong shape, or belongs to other parameters.
    Invalid(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with the message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
