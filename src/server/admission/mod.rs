//! Stage 4, admission: node-wide budgets. Work that exceeds one is rejected immediately.
//!
//! Every operation counts against a limit on operations in flight. One that is not trivial also enters a queue for its
//! cost, which bounds the memory of running operations and the load that searches put on Postgres. Queues are separate
//! by size, so that a flood of large operations delays no small one.

mod budget;
mod queue;

use async_graphql::parser::types::OperationType;

pub use self::budget::{Budget, Permit};
use self::queue::{CostQueue, QueueEntry};
use super::validation::{Cost, CostClass, ValidatedRequest};
use crate::platform::caller::{Caller, Role};
use crate::platform::config::LimitConfig;
use crate::platform::error::Result;

/// Bodies and messages up to this size are bounded by the number of connections alone, so that
/// large ones can never keep an order out.
pub const SMALL_BYTES: usize = 16 << 10;
const HTTP_BYTES: usize = 128 << 20;
const SOCKET_BYTES: usize = 64 << 20;
const SUBSCRIPTIONS: usize = 100_000;
/// An operation with more searches than this waits in `bulk_searches`.
const FEW_SEARCHES: usize = 4;
/// With this many mutations in flight, cheap queries pass through `queries_during_orders`.
const BUSY_MUTATION_COUNT: usize = 32;
const QUERIES_PER_CORE_DURING_ORDERS: usize = 32;

pub struct Capacity {
    pub connections: &'static Budget,
    /// Large request bodies until they are answered, and large responses until they are sent.
    pub http_bytes: &'static Budget,
    pub socket_bytes: &'static Budget,
    // Separate, so that reads keep out no write, and shoppers neither a payment nor an operator.
    queries: &'static Budget,
    mutations: &'static Budget,
    staff_queries: &'static Budget,
    staff_mutations: &'static Budget,
    subscriptions: &'static Budget,
    small_values: CostQueue,
    medium_values: CostQueue,
    /// Medium queries whose cached result was small. Most are boards, which must not wait behind queries that really
    /// resolve what their cost permits.
    refresh_values: CostQueue,
    large_values: CostQueue,
    /// Small and medium mutations. They may wait for locks, which must delay no query.
    mutation_values: CostQueue,
    searches: CostQueue,
    bulk_searches: CostQueue,
    /// Threads serve connections in turn, so without this limit thousands of pollers would get nearly all the time.
    queries_during_orders: CostQueue,
}

/// The part of an operation that has to run.
#[derive(Clone, Copy)]
pub struct Work {
    pub cost: Cost,
    /// It rebuilds an expired cache entry that was small. That selects a queue, and never lowers the cost.
    pub had_small_result: bool,
}

impl Work {
    pub fn new(cost: Cost) -> Self {
        Self { cost, had_small_result: false }
    }
}

/// Held while an operation runs.
pub struct OperationPermit {
    _in_flight: Permit,
    _queue_entries: Vec<QueueEntry>,
}

impl Capacity {
    /// Lives as long as the process, so that a permit needs no reference count.
    pub fn leak(config: &LimitConfig, connection_limit: usize) -> &'static Self {
        let in_flight_limit = config.max_in_flight as usize;
        let core_count = std::thread::available_parallelism().map_or(1, usize::from);
        Box::leak(Box::new(Self {
            connections: Budget::leak("connections", connection_limit),
            http_bytes: Budget::leak("http_bytes", HTTP_BYTES),
            socket_bytes: Budget::leak("socket_bytes", SOCKET_BYTES),
            queries: Budget::leak("queries", in_flight_limit),
            mutations: Budget::leak("mutations", in_flight_limit),
            staff_queries: Budget::leak("staff_queries", in_flight_limit),
            staff_mutations: Budget::leak("staff_operations", in_flight_limit),
            subscriptions: Budget::leak("subscriptions", SUBSCRIPTIONS),
            // A running operation takes up to 650 bytes for each value, so the running limits add up to 290 MB.
            small_values: CostQueue::new("small_values", 50_000, 4_000_000),
            medium_values: CostQueue::new("medium_values", 100_000, 4_000_000),
            refresh_values: CostQueue::new("refresh_values", 50_000, 4_000_000),
            large_values: CostQueue::new("large_values", 200_000, 1_000_000),
            mutation_values: CostQueue::new("mutation_values", 50_000, 4_000_000),
            searches: CostQueue::new("searches", core_count.div_ceil(2), 1_000),
            bulk_searches: CostQueue::new("bulk_searches", 1, 300),
            queries_during_orders: CostQueue::new(
                "queries_during_orders",
                QUERIES_PER_CORE_DURING_ORDERS * core_count,
                connection_limit + 2 * in_flight_limit,
            ),
        }))
    }

    /// Waits until the whole operation may run, or fails immediately if the node has no capacity for it.
    pub async fn admit_operation(
        &'static self,
        operation: &ValidatedRequest,
        caller: Option<&Caller>,
    ) -> Result<OperationPermit> {
        self.admit_work(operation, Work::new(operation.get_total_cost()), caller).await
    }

    /// The same, for the `work` that the response cache leaves of an operation.
    pub async fn admit_work(
        &'static self,
        operation: &ValidatedRequest,
        work: Work,
        caller: Option<&Caller>,
    ) -> Result<OperationPermit> {
        let role = caller.map(|caller| caller.role);
        let is_host = matches!(role, Some(Role::Operator | Role::Service));
        // The service may carry every shopper's reads and orders, so only its other mutations have priority.
        let is_priority_mutation = operation.kind == OperationType::Mutation && is_host && !operation.is_contended();
        let in_flight_budget = match operation.kind {
            OperationType::Subscription => self.subscriptions,
            OperationType::Query if is_host => self.staff_queries,
            OperationType::Query => self.queries,
            OperationType::Mutation if is_priority_mutation => self.staff_mutations,
            OperationType::Mutation => self.mutations,
        };
        let in_flight = in_flight_budget.try_acquire(1)?;
        let is_exempt = is_priority_mutation || role == Some(Role::Operator);
        let entries = self.select_queues(operation.kind, work).map(|(queue, amount)| queue.enqueue(amount, is_exempt));
        let mut queue_entries: Vec<_> = entries.collect::<Result<_>>()?;
        for entry in &mut queue_entries {
            Box::pin(entry.wait_until_runnable()).await?;
        }
        // Other queries are limited by their queues, and would keep their turn for long.
        let cost = work.cost;
        if operation.kind == OperationType::Query && cost.search_count == 0 && cost.get_class() <= CostClass::Small {
            queue_entries.extend(self.yield_to_orders().await?);
        }
        Ok(OperationPermit { _in_flight: in_flight, _queue_entries: queue_entries })
    }

    /// While the node is busy with orders, waits for a turn among a limited number of cheap queries.
    pub async fn yield_to_orders(&'static self) -> Result<Option<QueueEntry>> {
        if self.mutations.used() < BUSY_MUTATION_COUNT {
            return Ok(None);
        }
        let mut entry = self.queries_during_orders.enqueue(1, false)?;
        Box::pin(entry.wait_until_runnable()).await?;
        Ok(Some(entry))
    }

    /// Returns each queue with the operation's amount in it. Searches come first, so that an operation reserves no
    /// memory while it waits for them.
    fn select_queues(&self, kind: OperationType, work: Work) -> impl Iterator<Item = (&CostQueue, usize)> {
        let cost = work.cost;
        let search_queue = match cost.search_count {
            0 => None,
            1..=FEW_SEARCHES => Some(&self.searches),
            _ => Some(&self.bulk_searches),
        };
        let value_queue = match (cost.get_class(), kind) {
            (CostClass::Trivial, _) => None,
            (CostClass::Large, _) => Some(&self.large_values),
            (_, OperationType::Mutation) => Some(&self.mutation_values),
            (CostClass::Small, _) => Some(&self.small_values),
            (CostClass::Medium, _) if work.had_small_result => Some(&self.refresh_values),
            (CostClass::Medium, _) => Some(&self.medium_values),
        };
        let queues = [search_queue.zip(Some(cost.search_count)), value_queue.zip(Some(cost.value_count))];
        // A subscription's cost is that of each event, which its `EventEncoder` limits.
        queues.into_iter().flatten().filter(move |_| kind != OperationType::Subscription)
    }
}
