//! The instruction set that kernels run on, chosen at run time.

use std::env;

const OVERRIDE: &str = "CIPHERMILL_SIMD";

/// An instruction set. The processor may lack it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isa {
    Portable,
    /// Every aarch64 processor.
    Neon,
    /// AVX2, FMA and BMI2.
    Avx2,
    /// Those, and AVX-512 F, DQ, BW and VL: Skylake-SP, Zen 4 and later.
    Avx512,
    /// Those, and AVX-512 IFMA: Ice Lake, Zen 4 and later. Only products of words differ.
    Avx512Ifma,
}

impl Isa {
    pub const ALL: [Self; 5] =
        [Self::Portable, Self::Neon, Self::Avx2, Self::Avx512, Self::Avx512Ifma];

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Avx512Ifma => "avx512-ifma",
        }
    }

    pub fn is_supported(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            match self {
                Self::Portable => true,
                Self::Neon => false,
                Self::Avx2 => has!("avx2") && has!("fma") && has!("bmi2"),
                Self::Avx512 => {
                    Self::Avx2.is_supported()
                        && has!("avx512f")
                        && has!("avx512dq")
                        && has!("avx512bw")
                        && has!("avx512vl")
                }
                Self::Avx512Ifma => Self::Avx512.is_supported() && has!("avx512ifma"),
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            self == Self::Portable || (self == Self::Neon && cfg!(target_arch = "aarch64"))
        }
    }

    pub fn assert_supported(self) {
        assert!(self.is_supported(), "this processor lacks {}", self.name());
    }

    /// The sets that this processor has, slowest first. The first is always `Portable`.
    pub fn supported() -> Vec<Self> {
        Self::ALL.into_iter().filter(|isa| isa.is_supported()).collect()
    }

    /// The set of this name, if the processor has it.
    pub fn named(name: &str) -> Result<Self, String> {
        let supported = Self::supported();
        supported.iter().copied().find(|isa| isa.name() == name).ok_or_else(|| {
            let names: Vec<_> = supported.iter().map(|isa| isa.name()).collect();
            format!("this processor runs {}, not {name:?}", names.join(", "))
        })
    }

    /// The set that `CIPHERMILL_SIMD` names now, or else the fastest that the processor has.
    pub fn choose() -> Result<Self, String> {
        match env::var(OVERRIDE) {
            Ok(name) if !name.is_empty() => {
                Self::named(&name).map_err(|why| format!("{OVERRIDE}: {why}"))
            }
            _ => Ok(Self::supported().pop().unwrap_or(Self::Portable)),
        }
    }
}
