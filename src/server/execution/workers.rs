//! Threads for expensive operations. Resolving from memory never yields, so on a connection's thread such an operation
//! would delay every order and probe there.

use std::future::poll_fn;
use std::pin::pin;

use async_graphql::Response;
use futures_util::future::BoxFuture;
use rand::seq::IndexedRandom;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::platform::error::Error;
use crate::platform::{request_id, threads};
use crate::server::errors::server_error;
use crate::server::validation::CostClass;

pub struct WorkerThreads {
    medium: Vec<Handle>,
    large: Handle,
    shared: Handle,
}

impl WorkerThreads {
    pub fn start() -> std::io::Result<Self> {
        let medium_count = std::thread::available_parallelism()?.get().div_ceil(2);
        Ok(Self {
            medium: (0..medium_count).map(|_| threads::start("medium-queries")).collect::<Result<_, _>>()?,
            large: threads::start("large-queries")?,
            shared: Handle::current(),
        })
    }

    /// Runs `execution` on a thread for `class`. Dropping the returned future cancels it.
    pub async fn run_execution(&self, class: CostClass, execution: BoxFuture<'static, Response>) -> Response {
        let (mut tasks, execution) = (JoinSet::new(), request_id::inherit(execution));
        let medium_thread = self.medium.choose(&mut rand::rng()).filter(|_| class != CostClass::Large);
        match medium_thread {
            Some(thread) => tasks.spawn_on(execution, thread),
            None => tasks.spawn_on(poll_within(self.shared.clone(), execution), &self.large),
        };
        match tasks.join_next().await {
            Some(Ok(response)) => response,
            failure => {
                let error = Error::internal(format!("a {class:?} operation's task failed: {failure:?}"));
                Response::from_errors(vec![server_error(error)])
            }
        }
    }
}

/// Polls `future` in the context of `runtime`. Batch loaders that it starts and Postgres connections that it opens also
/// serve other requests, so they must not depend on a thread that is blocked for hundreds of milliseconds.
async fn poll_within<T>(runtime: Handle, future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    poll_fn(|context| {
        let _runtime_guard = runtime.enter();
        future.as_mut().poll(context)
    })
    .await
}
