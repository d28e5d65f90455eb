//! Many requests at once.

use futures_util::{StreamExt, stream};

/// Requests under way at once. With the other tests' sockets, this stays within a default limit of open files.
const CONNECTIONS: usize = 128;

/// The responses, in the order of the numbers.
pub async fn run_concurrently<T>(size: usize, act: impl AsyncFn(usize) -> T) -> Vec<T> {
    stream::iter(0..size).map(|n| act(n)).buffered(CONNECTIONS).collect().await
}
