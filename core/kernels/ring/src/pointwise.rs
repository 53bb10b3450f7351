//! Kernels that treat each column of their rows alike, modulo one prime.
//!
//! The prime is narrow unless a kernel says otherwise. Rows of doubles are aligned to a cache
//! line. Rows of words need not be.

use ciphermill_runtime::simd::{Vector, vectors, vectors_mut};

use crate::Prime;
use crate::arithmetic::Arithmetic;
use crate::modular::{LIMB_BITS, Modulus, from_words, limbs};
use crate::path::kernel;

#[inline(always)]
fn constant<V: Vector>(prime: Prime, value: u64) -> V {
    V::splat(prime.centre(value % prime.value()) as f64)
}

kernel! {
    /// Sets `row` to values within 2^50 that are congruent to `words`, which are below `source`.
    /// The rest of a longer `row` becomes zero. A wide prime takes the words as they are.
    pub fn lift<V>(prime: Prime, words: &[u64], source: Prime, row: &mut [f64]) {
        let (row, padding) = row.split_at_mut(words.len());
        padding.fill(0.0);
        let pairs = vectors_mut::<V>(row).iter_mut().zip(words.chunks_exact(V::LANES));
        if !prime.is_narrow() {
            for (x, words) in pairs {
                *x = V::load_bits(words);
            }
        } else if source.is_narrow() {
            for (x, words) in pairs {
                *x = from_words(V::load_bits(words));
            }
        } else {
            let (p, radix) = (Modulus::new(prime), constant(prime, 1 << LIMB_BITS));
            for (x, words) in pairs {
                let [low, high] = limbs(V::load_bits(words));
                *x = low + p.mul_lazy(high, radix);
            }
        }
    }
}

kernel! {
    /// Sets `row` to the reduced values of as many `words` in [0, p). The prime may be wide.
    pub fn from_residues<V, W>(prime: Prime, words: &[u64], row: &mut [f64]) {
        let p = W::Modulus::<V>::new(prime);
        for (x, words) in vectors_mut::<V>(row).iter_mut().zip(words.chunks_exact(V::LANES)) {
            *x = p.import(V::load_bits(words));
            if prime.is_narrow() {
                *x = p.reduce(*x);
            }
        }
    }
}

kernel! {
    /// Adds `factor` times any `words` to the start of `row`. From within 2^52, leaves it reduced.
    pub fn add_scaled<V>(prime: Prime, words: &[u64], factor: u64, row: &mut [f64]) {
        let p = Modulus::new(prime);
        let weights = [constant(prime, factor), constant(prime, prime.mul(factor, 1 << LIMB_BITS))];
        for (x, words) in vectors_mut::<V>(row).iter_mut().zip(words.chunks_exact(V::LANES)) {
            let [low, high] = limbs(V::load_bits(words));
            *x = p.reduce(*x + p.mul_lazy(low, weights[0]) + p.mul_lazy(high, weights[1]));
        }
    }
}

kernel! {
    /// Multiplies values within 2^52 by `factor`, leaving them in (−p/2, p/2). A wide prime takes
    /// any words to [0, p).
    pub fn scale<V, W>(prime: Prime, factor: u64, row: &mut [f64]) {
        let p = W::Modulus::<V>::new(prime);
        let factor = p.constant(prime, factor);
        for x in vectors_mut::<V>(row) {
            *x = p.reduce(p.times_lazy(*x, factor));
        }
    }
}

kernel! {
    /// Replaces values within 2^50 by their residues in (−p/2, p/2).
    pub fn centre<V>(prime: Prime, row: &mut [f64]) {
        let p = Modulus::<V>::new(prime);
        for x in vectors_mut::<V>(row) {
            *x = p.reduce(*x);
        }
    }
}

kernel! {
    /// row = (row − other)·factor, from both within 2^50 of zero to within p.
    pub fn subtract_and_scale_lazy<V>(prime: Prime, other: &[f64], factor: u64, row: &mut [f64]) {
        let p = Modulus::new(prime);
        let factor = p.constant(prime, factor);
        for (x, &y) in vectors_mut::<V>(row).iter_mut().zip(vectors::<V>(other)) {
            *x = p.times_lazy(*x - y, factor);
        }
    }
}

kernel! {
    /// Replaces values within 2^53, or a wide prime's words, by the bits of words in [0, p).
    pub fn to_words<V, W>(prime: Prime, row: &mut [f64]) {
        let p = W::Modulus::<V>::new(prime);
        for x in vectors_mut::<V>(row) {
            *x = p.export(p.reduce(*x));
        }
    }
}

kernel! {
    /// Adds `row`, within 2^51, to `words` in [0, p). With `remainders`, which are 1/P modulo p and
    /// values r within 2^48 of zero, also subtracts r/P.
    pub fn add_to_words<V>(
        prime: Prime,
        row: &[f64],
        remainders: Option<(u64, &[f64])>,
        words: &mut [u64],
    ) {
        let p = Modulus::new(prime);
        let pairs = vectors::<V>(row).iter().zip(words.chunks_exact_mut(V::LANES));
        if let Some((inverse, remainders)) = remainders {
            let inverse = p.constant(prime, inverse);
            for ((&x, words), &r) in pairs.zip(vectors::<V>(remainders)) {
                let sum = from_words(V::load_bits(words)) + x;
                p.to_words(p.reduce(sum - p.times_lazy(r, inverse))).store_bits(words);
            }
        } else {
            for (&x, words) in pairs {
                p.to_words(p.reduce(from_words(V::load_bits(words)) + x)).store_bits(words);
            }
        }
    }
}

kernel! {
    /// out = a ± b, all words in [0, p). The prime may be wide.
    pub fn combine_words<V>(prime: Prime, a: &[u64], b: &[u64], subtract: bool, out: &mut [u64]) {
        let p = V::splat_bits(prime.value());
        let pairs = a.chunks_exact(V::LANES).zip(b.chunks_exact(V::LANES));
        for ((a, b), out) in pairs.zip(out.chunks_exact_mut(V::LANES)) {
            let (a, b) = (V::load_bits(a), V::load_bits(b));
            let minus = if subtract { b } else { p.wrapping_sub(b) };
            a.wrapping_sub(minus).add_where_negative(p).store_bits(out);
        }
    }
}

kernel! {
    /// Multiplies reduced `row` by reduced `other`, leaving it within p.
    pub fn mul_lazy<V>(prime: Prime, row: &mut [f64], other: &[f64]) {
        let p = Modulus::new(prime);
        for (x, &y) in vectors_mut::<V>(row).iter_mut().zip(vectors::<V>(other)) {
            *x = p.mul_lazy(*x, y);
        }
    }
}

kernel! {
    /// Adds `other` to `row`, both within 2^52, leaving it reduced.
    pub fn add<V>(prime: Prime, row: &mut [f64], other: &[f64]) {
        let p = Modulus::new(prime);
        for (x, &y) in vectors_mut::<V>(row).iter_mut().zip(vectors::<V>(other)) {
            *x = p.reduce(*x + y);
        }
    }
}

kernel! {
    /// Replaces the first three of the reduced rows a₀, a₁, b₀, b₁ by a₀b₀, a₀b₁ + a₁b₀ and a₁b₁,
    /// within p.
    pub fn tensor_lazy<V>(prime: Prime, rows: &mut [&mut [f64]; 4]) {
        let p = Modulus::<V>::new(prime);
        let [a0, a1, b0, b1] = rows;
        let a = vectors_mut::<V>(a0).iter_mut().zip(vectors_mut::<V>(a1));
        let b = vectors_mut::<V>(b0).iter_mut().zip(vectors::<V>(b1));
        for ((a0, a1), (b0, &b1)) in a.zip(b) {
            let cross = p.reduce(p.mul_lazy(*a0, b1) + p.mul_lazy(*a1, *b0));
            (*a0, *a1, *b0) = (p.mul_lazy(*a0, *b0), cross, p.mul_lazy(*a1, b1));
        }
    }
}
