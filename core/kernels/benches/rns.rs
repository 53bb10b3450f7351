//! The ring and FV kernels on one thread, on the path that `CIPHERMILL_SIMD` names or the best.
//!
//! A kernel's throughput counts the multiplications and multiply-adds that its method needs: four a
//! butterfly, and two a term of a sum. `limit` is the rate at which the processor can do them.

use std::hint::black_box;
use std::time::Duration;

use ciphermill_ring::{
    Conversion, Cyclotomic, Factors, Interleaved, Path, Prime, Rows, Transform, Workers, dot_pair,
    ring_product,
};
use ciphermill_rlwe::{Ciphertext, Engine, Params};
use ciphermill_runtime::{Control, Isa, Pool};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn isa() -> Isa {
    Isa::choose().unwrap()
}

fn path() -> Path {
    Path::new(isa(), 4096)
}

fn primes(bits: u32, count: usize) -> Vec<Prime> {
    Prime::below(bits, 1 << 16).take(count).collect()
}

/// Values that are residues modulo every prime here.
fn words(len: usize) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(|_| rng.u64(..1 << 28)).collect()
}

fn floats(count: usize, len: usize) -> Rows<f64> {
    let (mut rows, words) = (Rows::new(count, len).unwrap(), words(len));
    rows.iter_mut().for_each(|row| row.iter_mut().zip(&words).for_each(|(x, &w)| *x = w as f64));
    rows
}

fn measure(
    c: &mut Criterion,
    name: &str,
    multiplications: Option<usize>,
    mut work: impl FnMut(Workers),
) {
    let (group, name) = name.split_once('/').unwrap();
    let mut group = c.benchmark_group(group);
    if let Some(count) = multiplications {
        group.throughput(Throughput::Elements(count as u64));
    }
    let workers = Workers { pool: &Pool::INLINE, control: &Control::default() };
    group.bench_function(name, |bencher| bencher.iter(|| work(workers)));
}

fn limit(c: &mut Criterion) {
    #[cfg(target_arch = "x86_64")]
    if Isa::Avx2.is_supported() {
        use std::arch::x86_64::*;

        #[target_feature(enable = "avx2,fma")]
        fn chains() {
            let (mut sums, one) = black_box(([_mm256_setzero_pd(); 12], _mm256_set1_pd(1.0)));
            for _ in 0..1000 {
                for sum in &mut sums {
                    *sum = _mm256_fmadd_pd(one, one, *sum);
                }
            }
            black_box(sums);
        }
        // SAFETY: the processor has AVX2 and FMA.
        measure(c, "limit/avx2", Some(1000 * 12 * 4), |_| unsafe { chains() });
    }
}

fn transforms(c: &mut Criterion) {
    for (bits, len) in
        [48, 49, 60].into_iter().flat_map(|bits| (12..=16).map(move |k| (bits, 1usize << k)))
    {
        let prime = primes(bits, 1)[0];
        let count = prime.is_narrow().then(|| 2 * len * len.ilog2() as usize);
        let transform = Transform::new(path(), prime, len, prime.root(2 * len)).unwrap();
        let row = &mut Rows::new(1, len).unwrap()[0];
        transform.import(&words(len), 1, row);
        let size = format!("{len}x{bits} bits");
        measure(c, &format!("forward/{size}"), count, |_| transform.forward(row));
        measure(c, &format!("inverse/{size}"), count, |_| transform.inverse_lazy(row));
    }
}

/// The shapes of SEAL's defaults at n = 8192, 16384 and 32768, and of HEPCloud.
fn conversions(c: &mut Criterion) {
    for (bits, count, auxiliaries, n) in
        [(44, 4, 8, 8192), (48, 8, 17, 16384), (55, 15, 34, 32768), (30, 41, 52, 32768)]
    {
        let (q, own) = (primes(bits, count), primes(49, auxiliaries));
        let up = Conversion::new(path(), &q, 1, &Prime::product(&own[..auxiliaries / 2]), &own);
        let down = Conversion::new(path(), &own, 1, &(Prime::product(&q) * 2u32), &q);
        let (mut x, mut y) = (words(count * n), floats(auxiliaries, n));
        let terms = Some(2 * n * auxiliaries * count * if q[0].is_narrow() { 1 } else { 2 });
        measure(c, &format!("convert/{count}x{bits} bits to {auxiliaries}"), terms, |workers| {
            up.to_floats(workers, &Vec::from_iter(x.chunks(n)), &mut y.rows_mut()).unwrap();
        });
        measure(c, &format!("convert/{auxiliaries} to {count}x{bits} bits"), terms, |workers| {
            down.to_words(workers, &y.rows(), &mut Vec::from_iter(x.chunks_mut(n))).unwrap();
        });
    }
}

fn sums(c: &mut Criterion) {
    let prime = primes(48, 1)[0];
    for (streams, depth, len, is_packed) in [(1, 4, 8192, false), (5, 21, 65536, true)] {
        let (mut digits, mut out) = (floats(depth, len), floats(2 * streams, len));
        let mut key = Interleaved::new(path(), streams, depth, len, is_packed).unwrap();
        let workers = Workers { pool: &Pool::INLINE, control: &Control::default() };
        key.set(workers, 0, 1, &digits.rows().repeat(2 * streams)).unwrap();
        let name = format!("key sum/{}x{depth}x{len}", 2 * streams);
        measure(c, &name, Some(4 * streams * depth * len), |_| {
            key.dot(prime, &digits.rows_mut(), depth, 0, 0, &mut out.rows_mut());
        });
    }
    let (rows, mut out) = (floats(3 * 32, 512), floats(2, 512));
    let plains: Vec<_> = (0..32).map(|j| bytemuck::cast_slice(&rows[j])).collect();
    let factors = Factors { rows: &plains, are_words: false, start: 0 };
    measure(c, "plain sum/2x32x512", Some(2 * 2 * 32 * 512), |_| {
        let [even, odd] = &mut out.rows_mut()[..] else { unreachable!() };
        let values = (0..32).map(|j| [&rows[32 + j], &rows[64 + j]]);
        dot_pair(
            path(),
            prime,
            factors,
            values,
            [even, odd].map(|row| bytemuck::cast_slice_mut(row)),
        );
    });
}

fn polynomials(c: &mut Criterion) {
    let (plan, prime) = (Cyclotomic::new(path(), 65535, 32768).unwrap(), primes(30, 1)[0]);
    let (x, mut out) = (words(65536), words(32768));
    measure(c, "cyclotomic/65535", None, |_| plan.reduce(prime, &x, &mut out).unwrap());
    for (n, bits) in [(4096, 32), (8192, 64), (16384, 128usize)] {
        let q = (Prime::product(&[]) << bits) - 3u32;
        let (x, mut out) = (words(n * bits.div_ceil(64)), words(n * bits.div_ceil(64)));
        measure(c, &format!("ring product/{n}x{bits} bits"), None, |workers| {
            ring_product(workers, isa(), &q, [&x, &x], &mut out).unwrap();
        });
    }
}

fn products(c: &mut Criterion) {
    for (n, bits, level) in [(4096, 36, 2), (8192, 44, 4), (16384, 48, 8), (32768, 55, 15)] {
        let mut primes: Vec<_> = primes(bits, level + 1).iter().map(|p| p.value()).collect();
        let params = Params { n, m: 2 * n, special_prime: primes.pop(), primes, digit_primes: 1 };
        let engine = Engine::new(params, isa()).unwrap();
        let (shape, mut out) = (engine.key_shape(), words(2 * level * n));
        let (words, mut key) = (words(shape.iter().product()), None);
        let operand = |words| Ciphertext { words, parts: 2, level };
        let pair = [0, 1].map(|i| operand(&words[i * out.len()..][..out.len()]));
        measure(c, &format!("multiply and relinearise/{n}"), None, |workers| {
            let key = key.get_or_insert_with(|| engine.load_key(workers, &shape, &words).unwrap());
            engine
                .multiply_scaled(workers, &[vec![pair]], 65537, Some(key), vec![&mut out])
                .unwrap();
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = limit, transforms, conversions, sums, polynomials, products
}
criterion_main!(benches);
