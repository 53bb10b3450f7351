//! The instruction set for rows of one length, and how a kernel is compiled for each.

use ciphermill_runtime::Isa;

/// The lanes of the portable vector. The transform's last stages need at least four.
pub(crate) const PORTABLE_LANES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Path(Isa);

impl Path {
    /// Rows must be a power of two at least this long.
    pub const MIN_LEN: usize = 16;

    /// The path for rows of `len` values. Vector paths need 64, so shorter rows go portably.
    pub fn new(isa: Isa, len: usize) -> Self {
        Self(if len < 64 { Isa::Portable } else { isa })
    }

    pub fn isa(self) -> Isa {
        self.0
    }

    pub fn lanes(self) -> usize {
        ciphermill_runtime::with_vector!(self.0, PORTABLE_LANES, V => size_of::<V>() / 8)
    }
}

/// Turns `fn name<V>(arguments)` into `fn name(path, arguments)`, compiled once for each path.
macro_rules! kernel {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$V:ident>($($arg:ident: $type:ty),* $(,)?)
     $body:block) => {
        $(#[$doc])*
        $vis fn $name(path: $crate::Path, $($arg: $type),*) {
            use ciphermill_runtime::{call_vectorized, simd::Register};

            #[inline(always)]
            #[allow(clippy::extra_unused_type_parameters, reason = "some leave it to the compiler")]
            fn generic<$V: Register>($($arg: $type),*) $body

            call_vectorized!(path.isa(), { $crate::path::PORTABLE_LANES }, generic($($arg: $type),*))
        }
    };
}
pub(crate) use kernel;
