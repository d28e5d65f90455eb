//! Private Postgres and Redis servers on loopback, for `doorbuster dev`, the tests and the benchmark.
//! A server stops when its handle is dropped, and when the process that owns it ends in any other way.

mod data_directory;
mod postgres;
mod process;
mod programs;
mod redis;

pub use data_directory::DataDirectory;
pub use postgres::Postgres;
pub use process::Process;
pub use redis::Redis;
