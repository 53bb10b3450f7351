//! Products in Z_q[x]/(x^size + 1) for any q, by transforms modulo enough narrow primes.
//!
//! A coefficient is a run of 64-bit words, lowest first. The primes are taken a batch at a time,
//! and each batch's share is added to the result, so the memory beyond it is bounded.

mod recombine;
mod residues;

use std::sync::LazyLock;

use ciphermill_runtime::Isa;
use num_bigint::BigUint;

use crate::{Path, Prime, Result, Rows, Transform, Workers, ensure, pointwise};
use recombine::Recombiner;
use residues::Splitter;

const MAX_SIZE: usize = 1 << 22;
const MAX_WORDS: usize = 64;
/// Enough for the largest product: 2·4096 + 22 + 2 bits.
const MAX_PRIMES: usize = 168;
/// What the operands' residues may take at once.
const BATCH_BYTES: usize = 512 << 20;
/// Coefficients in one thread's task.
const TILE: usize = 1024;

/// Each with a root of unity of order 2·`MAX_SIZE`.
static PRIMES: LazyLock<Vec<(Prime, u64)>> = LazyLock::new(|| {
    let primes = Prime::below(Prime::NARROW_BITS, MAX_SIZE).take(MAX_PRIMES);
    primes.map(|prime| (prime, prime.root(2 * MAX_SIZE))).collect()
});

/// Sets `out` to a·b, where all three have as many words a coefficient as q − 1 needs.
///
/// `out` has a power of two of coefficients, and the operands from one to as many, each below q.
pub fn ring_product(
    workers: Workers,
    isa: Isa,
    q: &BigUint,
    operands: [&[u64]; 2],
    out: &mut [u64],
) -> Result<()> {
    in_batches(workers, isa, q, operands, out, BATCH_BYTES)
}

pub(crate) fn in_batches(
    workers: Workers,
    isa: Isa,
    q: &BigUint,
    operands: [&[u64]; 2],
    out: &mut [u64],
    batch_bytes: usize,
) -> Result<()> {
    let (bits, words) = checked_width(q, operands, out.len())?;
    let size = out.len() / words;
    // A ring too small for the kernels is embedded in a larger one, by x → x^spread.
    let len = size.max(Path::MIN_LEN);
    let (path, spread) = (Path::new(isa, len), len / size);

    // Coefficients of the integer product lie within terms·q² of zero: a quarter of the modulus.
    let terms = operands[0].len().min(operands[1].len()) / words;
    let needed = 2 * bits + terms.next_power_of_two().ilog2() as usize + 2;
    let count = (needed as f64 / (f64::from(Prime::NARROW_BITS) - 0.001)).ceil() as usize;
    let primes: Vec<_> = PRIMES[..count].iter().map(|&(prime, _)| prime).collect();
    let modulus = Prime::product(&primes);
    assert!(modulus.bits() as usize > needed);

    out.fill(0);
    let turns = &mut Rows::scratch(1, size)?[0];
    turns.fill(0.0);
    let batch = (batch_bytes / (16 * len)).clamp(1, count);
    for (first, primes) in (0..).step_by(batch).zip(primes.chunks(batch)) {
        let splitter = Splitter::new(path, primes, bits, spread);
        let mut a = splitter.residues(workers, operands[0], len)?;
        let mut b = splitter.residues(workers, operands[1], len)?;
        let rows = a.rows_mut().into_iter().zip(b.rows_mut());
        workers.for_each(rows.zip(&PRIMES[first..]), |((a, b), &(prime, root))| {
            let root = prime.pow(root, (MAX_SIZE / len) as u64);
            let transform = Transform::temporary(path, prime, len, root)?;
            for row in [&mut *a, &mut *b] {
                transform.forward(row);
                workers.control.check()?;
            }
            pointwise::mul_lazy(path, prime, a, b);
            transform.inverse_lazy(a);
            let cofactor = prime.residue(&(&modulus / prime.value()));
            pointwise::scale(path, prime, prime.inverse(prime.mul(cofactor, len as u64)), a);
            pointwise::to_words(path, prime, a);
            Ok(())
        })?;

        let recombiner = Recombiner::new(q, words, &modulus, primes, first + primes.len() == count);
        let rows: Vec<&[u64]> = a.rows().into_iter().map(bytemuck::cast_slice).collect();
        let tiles = out.chunks_mut(TILE * words).zip(turns.chunks_mut(TILE));
        workers.for_each((0..).step_by(TILE).zip(tiles), |(start, (out, turns))| {
            recombiner.add(&rows, (start * spread..).step_by(spread), turns, out);
            Ok(())
        })?;
    }
    Ok(())
}

/// The bits and the words of a coefficient.
fn checked_width(q: &BigUint, operands: [&[u64]; 2], out: usize) -> Result<(usize, usize)> {
    ensure!(q.bits() >= 2, "q = {q} is below 2");
    let bits = (q - 1u32).bits() as usize;
    let words = bits.div_ceil(64);
    ensure!(words <= MAX_WORDS, "q is past 2^{}", 64 * MAX_WORDS);
    let size = out / words;
    ensure!(
        out.is_multiple_of(words) && size.is_power_of_two() && size <= MAX_SIZE,
        "the size {size} is not a power of two up to {MAX_SIZE}"
    );
    ensure!(
        operands.iter().all(|x| x.len().is_multiple_of(words) && (1..=out).contains(&x.len())),
        "an operand needs from 1 to {size} coefficients of {words} words"
    );
    Ok((bits, words))
}
