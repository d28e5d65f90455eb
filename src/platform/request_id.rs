//! The id that ties an answer to its lines in the log.

use std::cell::Cell;
use std::fmt;

tokio::task_local! {
    static CURRENT: Cell<RequestId>;
}

#[derive(Clone, Copy)]
pub struct RequestId(u64);

/// Runs a connection, whose requests come one after another.
pub fn scope<Connection: Future>(connection: Connection) -> impl Future<Output = Connection::Output> {
    CURRENT.scope(Cell::new(RequestId(0)), connection)
}

/// Runs `work` under the current request's id, in whichever task polls it.
pub fn inherit<Work: Future>(work: Work) -> impl Future<Output = Work::Output> {
    CURRENT.scope(Cell::new(current()), work)
}

/// Gives the connection's next request its id.
pub fn begin() -> RequestId {
    let id = RequestId(rand::random());
    let _ = CURRENT.try_with(|current| current.set(id));
    id
}

/// Outside an HTTP request, a new one.
pub fn current() -> RequestId {
    CURRENT.try_with(Cell::get).unwrap_or_else(|_| begin())
}

impl RequestId {
    pub fn digits(self) -> [u8; 16] {
        let mut digits = [0; 16];
        let _ = hex::encode_to_slice(self.0.to_be_bytes(), &mut digits);
        digits
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.digits()))
    }
}
