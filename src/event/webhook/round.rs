//! A round: the deliveries between two writes of the cursor. After a crash they are sent again.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use sqlx::PgPool;

use super::delivery::{Delivery, encode_deliveries};
use super::receiver::{DeliveryError, Failure, Receiver};
use crate::event::feed;
use crate::platform::error::Result;

/// No delivery starts later than this after the round's first.
const ROUND_DURATION: Duration = Duration::from_secs(2);
const EVENTS_PER_READ: usize = 4_000;
/// Above this concurrency a read grows, so that it still fills several deliveries per connection.
const CONCURRENCY_PER_READ: usize = 4;

#[derive(Default)]
pub(super) struct RoundResult {
    /// The sequence number of the last event that the receiver accepted.
    pub delivered_through: Option<i64>,
    pub failure: Option<Failure>,
    /// Whether more events are probably waiting.
    pub has_more: bool,
}

/// Delivers the events that follow the sequence number `after`, up to the first delivery that fails.
///
/// Ordered delivery is limited by the receiver's latency, so the next events are read while it responds.
pub(super) async fn run_round(pool: &PgPool, receiver: &Receiver, after: i64) -> Result<RoundResult> {
    let mut deliveries = read_deliveries(pool, receiver, after).await?;
    let has_backlog = deliveries.len() > 1;
    let mut round = RoundResult { has_more: has_backlog, ..RoundResult::default() };
    let deadline = Instant::now() + ROUND_DURATION;
    while let Some(last_sequence) = deliveries.last().map(|delivery| delivery.last_sequence) {
        // A failed read must not discard the round's progress. The next round repeats it, and reports the error.
        let prefetch = async {
            match has_backlog {
                true => read_deliveries(pool, receiver, last_sequence).await.unwrap_or_default(),
                false => Vec::new(),
            }
        };
        let ((), next_deliveries) =
            tokio::join!(post_deliveries(receiver, &deliveries, deadline, &mut round), prefetch);
        if round.delivered_through != Some(last_sequence) {
            break;
        }
        deliveries = next_deliveries;
    }
    Ok(round)
}

async fn read_deliveries(pool: &PgPool, receiver: &Receiver, after: i64) -> Result<Vec<Delivery>> {
    let event_count = EVENTS_PER_READ * receiver.concurrency.div_ceil(CONCURRENCY_PER_READ);
    let range = feed::read_events(&mut *pool.acquire().await?, after, event_count as i64).await?;
    Ok(encode_deliveries(&range, receiver.body_limit.get_bytes(Instant::now())))
}

async fn post_deliveries(receiver: &Receiver, deliveries: &[Delivery], deadline: Instant, round: &mut RoundResult) {
    let (mut pending, mut in_flight) = (deliveries.iter(), FuturesOrdered::new());
    loop {
        while in_flight.len() < receiver.concurrency
            && Instant::now() < deadline
            && let Some(delivery) = pending.next()
        {
            in_flight.push_back(async move { (delivery, receiver.post(delivery).await) });
        }
        let Some((delivery, result)) = in_flight.next().await else { return };
        match result {
            Ok(()) => round.delivered_through = Some(delivery.last_sequence),
            Err(DeliveryError::LimitReduced) => {
                round.has_more = true;
                return;
            }
            Err(DeliveryError::Failed(failure)) => {
                round.failure = Some(failure);
                return;
            }
        }
    }
}
