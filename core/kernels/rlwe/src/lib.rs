//! The heavy operations of schemes over rings, on ciphertexts as arrays of words.
//! See [`Engine`] for coefficient form, and [`NttEngine`] for NTT form.

mod basis;
mod checks;
mod digits;
mod engine;
mod linear;
mod multiply;
mod ntt_form;
mod params;
mod plain;
mod ring;
mod route;
mod switch;

pub use checks::Loaded;
pub use engine::Engine;
pub use ntt_form::{NttEngine, NttKey};
pub use params::{Ciphertext, Params};
pub use plain::Plain;
pub use switch::Key;
