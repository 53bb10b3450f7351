//! The heavy operations of schemes over rings, on ciphertexts as arrays of words. See [`Engine`].

mod basis;
mod digits;
mod engine;
mod galois;
mod linear;
mod multiply;
mod params;
mod plain;
mod ring;
mod switch;

pub use engine::{Engine, Loaded};
pub use params::{Ciphertext, Params};
pub use plain::Plain;
pub use switch::Key;
