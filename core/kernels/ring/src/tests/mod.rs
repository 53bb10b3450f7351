//! Each kernel against plain integers, at the edges of its bounds, on every path that runs here.

mod convert;
mod fraction;
mod modular;
mod product;
mod sums;
mod transforms;
mod wide;

use ciphermill_runtime::{Control, Isa, Pool};

use crate::{Path, Prime, Rows, Workers};

/// Primes on both sides of each width at which some kernel changes its method.
const NARROW_WIDTHS: [u32; 8] = [20, 30, 31, 37, 38, 43, 44, 49];
const LEN: usize = 64;

/// Runs `check` on each path that the processor has, and says which it lacks.
pub(crate) fn on_each_path(len: usize, mut check: impl FnMut(Path, Workers, &mut fastrand::Rng)) {
    const SEED: u64 = 1;
    for isa in Isa::ALL {
        if !isa.is_supported() {
            println!("not run: this processor lacks {}", isa.name());
            continue;
        }
        println!("{}, seed {SEED}", isa.name());
        let workers = Workers { pool: &Pool::INLINE, control: &Control::default() };
        check(Path::new(isa, len), workers, &mut fastrand::Rng::with_seed(SEED));
    }
}

fn largest(bits: u32, len: usize) -> Prime {
    Prime::below(bits, len).next().unwrap()
}

fn smallest_above(bits: u32, len: usize) -> Prime {
    let mut above = ((1 << bits) + 1..).step_by(2 * len);
    above.find_map(|value| Prime::for_transform(value, len)).unwrap()
}

fn both(prime: Prime) -> [(Prime, bool); 2] {
    [(prime, false), (prime, true)]
}

fn narrow_primes(len: usize) -> [Prime; 8] {
    NARROW_WIDTHS.map(|bits| largest(bits, len))
}

/// The smallest wide prime, and the largest of 50, 59 and 60 bits.
fn wide_primes(len: usize) -> [Prime; 4] {
    [smallest_above(Prime::NARROW_BITS, len), largest(50, len), largest(59, len), largest(60, len)]
}

fn residue(value: impl Into<i128>, prime: Prime) -> u64 {
    value.into().rem_euclid(prime.value().into()) as u64
}

/// The residue of a double, which must be an integer within `bound` of zero.
#[track_caller]
fn checked(value: f64, bound: u64, prime: Prime) -> u64 {
    assert!(value.fract() == 0.0 && value.abs() <= bound as f64, "{value} is past {bound}");
    residue(value as i64, prime)
}

/// The bound on a reduced value.
fn reduced(prime: Prime) -> u64 {
    prime.value() / 2 + 2
}

/// Values within `bound` of zero: first the edges, and then random ones, half of them near an edge.
fn signed(rng: &mut fastrand::Rng, bound: u64, len: usize) -> Vec<i64> {
    let bound = bound as i64;
    let random = |_| match rng.bool() {
        true => rng.i64(-bound..=bound),
        false => (bound - rng.i64(0..=bound / 64)) * if rng.bool() { 1 } else { -1 },
    };
    let edges = [bound, -bound, 0, 1, -1, bound - 1, 1 - bound];
    edges.into_iter().chain((0..).map(random)).take(len).collect()
}

/// Residues: first the edges, and then random ones.
fn words(rng: &mut fastrand::Rng, prime: Prime, len: usize) -> Vec<u64> {
    let p = prime.value();
    let edges = [p - 1, 0, 1, p / 2, p / 2 + 1];
    edges.into_iter().chain((0..).map(|_| rng.u64(..p))).take(len).collect()
}

fn floats(values: &[impl AsRef<[i64]>]) -> Rows<f64> {
    let mut rows = Rows::new(values.len(), values[0].as_ref().len()).unwrap();
    for (row, values) in rows.iter_mut().zip(values) {
        row.iter_mut().zip(values.as_ref()).for_each(|(x, &value)| *x = value as f64);
    }
    rows
}

/// Aligned rows that hold the bits of words.
fn bits(words: &[impl AsRef<[u64]>]) -> Rows<f64> {
    let mut rows = Rows::new(words.len(), words[0].as_ref().len()).unwrap();
    for (row, words) in rows.iter_mut().zip(words) {
        row.copy_from_slice(bytemuck::cast_slice(words.as_ref()));
    }
    rows
}

fn as_words(row: &[f64]) -> &[u64] {
    bytemuck::cast_slice(row)
}
