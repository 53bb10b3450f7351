//! Inner loops allocate nothing, so an operation allocates as often at any degree.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ciphermill_ring::{Prime, Workers};
use ciphermill_rlwe::{Ciphertext, Engine, NttEngine, Params};
use ciphermill_runtime::{Control, Isa, Pool};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(n: usize, bits: u32) -> usize {
    let mut primes: Vec<_> = Prime::below(bits, 8192).take(3).map(Prime::value).collect();
    let params = Params { n, m: 2 * n, special_prime: primes.pop(), primes, digit_primes: 1 };
    let engine = Engine::new(params, Isa::choose().unwrap()).unwrap();
    let workers = Workers { pool: &Pool::INLINE, control: &Control::default() };
    let (ones, out) = (vec![1; 12 * n], &mut vec![0; 4 * n]);
    let key = engine.load_key(workers, &engine.key_shape(), &ones).unwrap();
    let plain = engine.load_plain(&[n], &ones[..n], 65537, 2).unwrap();
    let x = Ciphertext { words: &ones[..4 * n], parts: 2, level: 2 };
    let ntt = NttEngine::new(&engine, Some(65537)).unwrap();
    let ntt_key = ntt.load_key(workers, &engine.key_shape(), &ones).unwrap();
    let factor = Ciphertext { words: &ones[..2 * n], parts: 1, level: 2 };
    let mut count = || {
        let before = ALLOCATIONS.get();
        engine.multiply_scaled(workers, &[vec![[x, x]]], 65537, Some(&key), vec![out]).unwrap();
        engine.apply_galois(workers, &[x], 3, &key, vec![out]).unwrap();
        engine.apply_galois_many(workers, x, &[(3, &key)], vec![out]).unwrap();
        ntt.apply_galois_many(workers, x, &[(3, &ntt_key)], vec![out]).unwrap();
        engine.dot_plain(workers, &[x], &[vec![&plain]], vec![out]).unwrap();
        engine.combine(workers, [x, x], false, out).unwrap();
        engine.switch_down(workers, x, 1, &mut out[..2 * n]).unwrap();
        let lower = vec![&mut out[..2 * n]];
        ntt.multiply(workers, &[vec![[x, x]]], Some(&ntt_key), true, lower).unwrap();
        ntt.apply_galois(workers, &[x], 3, &ntt_key, vec![out]).unwrap();
        ntt.dot(workers, &[x], &[vec![factor]], vec![out]).unwrap();
        ALLOCATIONS.get() - before
    };
    // The first run also makes the level's tables.
    count().min(count())
}

#[test]
fn allocations_do_not_grow_with_the_degree() {
    for bits in [40, 55] {
        assert_eq!(allocations(2048, bits), allocations(8192, bits), "primes of {bits} bits");
    }
}
