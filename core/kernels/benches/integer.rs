//! Each kernel on one thread. `CIPHERMILL_SIMD` chooses the instruction set.

use std::hint::black_box;
use std::iter::repeat_with;

use ciphermill_integer::product::{Factor, Shape, Task};
use ciphermill_integer::sums::{Multipliers, Seeded, Terms};
use ciphermill_integer::{Kernels, linear};
use ciphermill_runtime::{Control, Isa, Pool};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// CNT small: γ, and the bytes of a multiplier.
const TERM_BITS: usize = 843_033;
const WIDTH: usize = 185;
const TERMS: usize = 64;

fn kernels() -> Kernels {
    Kernels::new(Isa::choose().unwrap(), Pool::INLINE)
}

fn random_bytes(len: usize, seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    repeat_with(|| rng.u8(..)).take(len).collect()
}

/// Elements are the bits of terms that reach a sum.
fn sums(criterion: &mut Criterion) {
    let (kernels, terms) = (kernels(), Seeded::new(&kernels(), [7; 16], TERM_BITS, 0));
    let sparse =
        (0..TERMS * WIDTH).map(|i| u8::from((i % WIDTH).is_multiple_of(50)) << (i % 8)).collect();
    let mut group = criterion.benchmark_group("sums");
    for (name, bytes) in [
        ("1 row", random_bytes(TERMS * WIDTH, 0)),
        ("64 rows", random_bytes(64 * TERMS * WIDTH, 0)),
        ("4 bits set", sparse),
    ] {
        let multipliers = Multipliers { bytes: &bytes, count: TERMS, width: WIDTH };
        let mut outs = vec![vec![0; TERM_BITS / 64 + WIDTH / 8 + 2]; bytes.len() / (TERMS * WIDTH)];
        let mut outs: Vec<_> = outs.iter_mut().map(Vec::as_mut_slice).collect();
        group.throughput(Throughput::Elements((outs.len() * TERMS * TERM_BITS) as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| kernels.sums(&terms, multipliers, &mut outs, &Control::default(), 1))
        });
    }
}

/// Elements are the bits of first factors.
fn products(criterion: &mut Criterion) {
    let kernels = kernels();
    let mut group = criterion.benchmark_group("products");
    for (bits, terms) in [(1 << 20, 1), (1 << 24, 1), (860_000, 8)] {
        let shape = Shape::whole(bits, bits, terms).unwrap();
        let numbers: Vec<_> = (0..2 * terms).map(|i| random_bytes(bits / 8, i as u64)).collect();
        let mut out = vec![0; bits / 32 + 2];
        group.throughput(Throughput::Elements((terms * bits) as u64));
        group.bench_function(format!("{terms} of {bits} bits"), |bencher| {
            bencher.iter(|| {
                let pairs =
                    numbers.chunks(2).map(|pair| (&*pair[0], Factor::Number(&pair[1]))).collect();
                kernels.products(vec![Task { shape, pairs, out: &mut out }], &Control::default())
            })
        });
    }
}

fn single_passes(criterion: &mut Criterion) {
    let (kernels, terms) = (kernels(), Seeded::new(&kernels(), [7; 16], TERM_BITS, 0));
    let (number, weights) = (random_bytes(TERM_BITS / 8, 0), vec![u64::MAX; TERM_BITS / 32]);
    let mut words = vec![0; TERM_BITS / 128 * 2];
    let mut group = criterion.benchmark_group("single passes");
    group.throughput(Throughput::Bytes(number.len() as u64));
    group.bench_function("key stream", |bencher| bencher.iter(|| terms.fill(0, 0, &mut words)));
    group.bench_function("residue", |bencher| {
        bencher.iter(|| linear::residue(&number, black_box((1 << 61) - 1)))
    });
    group.bench_function("dot", |bencher| {
        bencher
            .iter(|| kernels.dots(&terms, &weights, weights.len(), &mut [0], &Control::default()))
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20);
    targets = sums, products, single_passes
}
criterion_main!(benches);
