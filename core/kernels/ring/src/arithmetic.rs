//! What narrow and wide primes both offer, so that one kernel serves either.
//!
//! | | Narrow, in `modular.rs` | Wide, in `wide.rs` |
//! |---|---|---|
//! | A value is | An integer in a double | A word |
//! | *Reduced* is | Within p/2 + 2 of zero | In [0, p) |

use ciphermill_runtime::simd::Vector;

use crate::Prime;
use crate::modular::Modulus;
use crate::wide::WideModulus;

/// A reduced factor that is used many times, with its ratio to the modulus: as a double, or in
/// units of 2^−64.
#[derive(Clone, Copy)]
pub struct Prepared<V> {
    pub value: V,
    pub over_p: V,
}

impl<V: Vector> Prepared<V> {
    #[inline(always)]
    pub fn zero() -> Self {
        Self { value: V::zeroed(), over_p: V::zeroed() }
    }
}

/// A prime in every lane. A *lazy* value is a lazy product, or a sum of up to four reduced or
/// imported values.
pub trait Arithmetic<V>: Copy {
    /// How many products of reduced values a sum takes, or half as many of imported ones.
    const TERMS: usize;
    type Sum: Copy;

    fn new(prime: Prime) -> Self;
    /// Any word, as a factor in every lane. `prime` is the one that this was made from.
    fn constant(self, prime: Prime, value: u64) -> Prepared<V>;

    /// The values of words below p.
    fn import(self, words: V) -> V;
    /// Words in [0, p) for reduced values.
    fn export(self, a: V) -> V;

    fn add_lazy(self, a: V, b: V) -> V;
    /// a − b, for a reduced b.
    fn sub_lazy(self, a: V, b: V) -> V;
    fn times_lazy(self, a: V, factor: Prepared<V>) -> V;
    /// From a lazy value to a reduced one.
    fn reduce(self, a: V) -> V;

    /// A sum of products that starts from a reduced or imported value.
    fn start_sum(self, start: V) -> Self::Sum;
    fn add_product(self, sum: &mut Self::Sum, a: V, b: V);
    /// The sum, reduced.
    fn total(self, sum: Self::Sum) -> V;
}

/// Chooses the arithmetic, whatever the vector.
pub(crate) trait Width {
    type Modulus<V: Vector>: Arithmetic<V>;
}

pub(crate) struct Narrow;
pub(crate) struct Wide;

impl Width for Narrow {
    type Modulus<V: Vector> = Modulus<V>;
}

impl Width for Wide {
    type Modulus<V: Vector> = WideModulus<V>;
}
