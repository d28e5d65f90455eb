//! Threads that keep their tasks, apart from the shared ones that run everything else.

use tokio::runtime::{Builder, Handle};

/// It lives as long as the process.
pub fn start(name: &str) -> std::io::Result<Handle> {
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name(name).enable_all().build()?;
    Ok(Box::leak(Box::new(runtime)).handle().clone())
}
