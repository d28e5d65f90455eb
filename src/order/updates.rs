//! Delivers changes of orders to their shoppers' subscriptions.
//!
//! While a node has subscribers it follows the event feed, which holds every node's commits in order. So delivery does
//! not depend on Redis, its cost does not grow with idle subscribers, and the purchase path does no work for it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::Stream;
use parking_lot::Mutex;
use serde::Deserialize;
use sqlx::PgConnection;
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use super::model::{Order, OrderId, OrderStatus};
use super::read;
use crate::event::feed::{self, EventRange, Position};
use crate::event::sequencer;
use crate::platform::Platform;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::database::{column, distinct};
use crate::platform::error::{Error, Result};
use crate::platform::task::spawn_supervised;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// New subscribers shorten the interval to this.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
const EVENTS_PER_READ: i64 = 5_000;
/// A subscriber with this many unread batches of changes is dropped.
const MAX_UNREAD_BATCHES: usize = 100;

pub struct OrderUpdates {
    platform: Arc<Platform>,
    /// Subscribers that have yet to receive their open holds.
    new_subscribers: Mutex<Vec<(ShopperId, Subscriber)>>,
    subscriber_added: Notify,
}

struct Subscriber {
    sender: mpsc::Sender<Vec<Order>>,
    subscribed_at: Time,
    /// The end of the feed just before its open holds were read.
    initial_sequence: i64,
    initial_hold_ids: Vec<OrderId>,
}

/// One `order.*` event.
struct OrderChange {
    sequence: i64,
    occurred_at: Time,
    order_id: OrderId,
    status: OrderStatus,
    is_refund: bool,
}

impl Subscriber {
    fn should_receive(&self, change: &OrderChange) -> bool {
        let is_initial_hold =
            change.status == OrderStatus::Reserved && self.initial_hold_ids.contains(&change.order_id);
        !is_initial_hold && (change.sequence > self.initial_sequence || change.occurred_at >= self.subscribed_at)
    }

    /// Returns false if the subscriber has gone or is too far behind.
    fn send_orders(&self, orders: Vec<Order>) -> bool {
        orders.is_empty() || self.sender.try_send(orders).is_ok()
    }
}

impl OrderUpdates {
    pub fn start(platform: Arc<Platform>) -> Arc<Self> {
        let updates = Arc::new(Self { platform, new_subscribers: Mutex::default(), subscriber_added: Notify::new() });
        let source = updates.clone();
        spawn_supervised("deliver_order_updates", move || source.clone().deliver_updates());
        updates
    }

    /// Yields the shopper's open holds, then an order for each change. It ends with an error if a change had to be
    /// dropped.
    pub fn subscribe(&self, shopper_id: ShopperId) -> impl Stream<Item = Result<Order>> + use<> {
        let (sender, mut receiver) = mpsc::channel(MAX_UNREAD_BATCHES);
        let subscribed_at = self.platform.shop.now();
        let subscriber = Subscriber { sender, subscribed_at, initial_sequence: 0, initial_hold_ids: Vec::new() };
        self.new_subscribers.lock().push((shopper_id, subscriber));
        self.subscriber_added.notify_one();
        async_stream::stream! {
            while let Some(orders) = receiver.recv().await {
                for order in orders {
                    yield Ok(order);
                }
            }
            yield Err(Error::Unavailable("a myOrders subscriber was dropped, and must subscribe again".into()));
        }
    }

    async fn deliver_updates(self: Arc<Self>) {
        loop {
            self.subscriber_added.notified().await;
            let mut reader = FeedReader::new(&self.platform);
            loop {
                reader.pending.append(&mut self.new_subscribers.lock());
                if !reader.retain_open_subscribers() {
                    break;
                }
                // The position stays where it is, so the next poll delivers whatever this one missed.
                if let Err(error) = self.platform.database.primary.cancel_on_failover(reader.poll_feed()).await {
                    tracing::debug!(cause = error.detail(), "cannot read order updates; retrying");
                }
                sleep(MIN_POLL_INTERVAL).await;
                let _ = timeout(POLL_INTERVAL - MIN_POLL_INTERVAL, self.subscriber_added.notified()).await;
            }
        }
    }
}

/// Lives as long as the node has a subscriber.
struct FeedReader<'a> {
    platform: &'a Platform,
    position: Option<Position>,
    pending: Vec<(ShopperId, Subscriber)>,
    subscribers: HashMap<String, Vec<Subscriber>>,
}

impl<'a> FeedReader<'a> {
    fn new(platform: &'a Platform) -> Self {
        Self { platform, position: None, pending: Vec::new(), subscribers: HashMap::default() }
    }

    /// Returns whether any subscriber is left.
    fn retain_open_subscribers(&mut self) -> bool {
        self.pending.retain(|(_, subscriber)| !subscriber.sender.is_closed());
        self.subscribers.retain(|_, subscribers| {
            subscribers.retain(|subscriber| !subscriber.sender.is_closed());
            !subscribers.is_empty()
        });
        !self.pending.is_empty() || !self.subscribers.is_empty()
    }

    async fn poll_feed(&mut self) -> Result<()> {
        let database = &self.platform.database;
        let position = match self.position.clone() {
            Some(position) => position,
            None => Position::AfterSequence(feed::get_last_sequence(&database.jobs).await?),
        };
        self.position = Some(position.clone());
        while sequencer::assign_sequences(database).await? {}
        // Before acquiring a connection, so that none is held while this waits for the read pool.
        if !self.pending.is_empty() {
            self.send_open_holds().await?;
        }
        let connection = &mut *database.jobs.acquire().await?;
        let mut sequence = match feed::resolve_position(connection, position).await {
            Err(Error::BadRequest(_)) => {
                self.restart_subscribers();
                return Ok(());
            }
            sequence => sequence?,
        };
        loop {
            let events = feed::read_events(connection, sequence, EVENTS_PER_READ).await?;
            let Some(last_event) = events.iter().last() else { return Ok(()) };
            self.send_changes(connection, &events).await?;
            self.position = Some(Position::AfterCursor(last_event.get_cursor()));
            if last_event.sequence - std::mem::replace(&mut sequence, last_event.sequence) < EVENTS_PER_READ {
                return Ok(());
            }
        }
    }

    /// After a restore has removed the position from the feed, everybody starts again from their open holds.
    fn restart_subscribers(&mut self) {
        self.position = None;
        for (shopper_id, subscribers) in self.subscribers.drain() {
            self.pending.extend(subscribers.into_iter().map(|subscriber| (ShopperId(shopper_id.clone()), subscriber)));
        }
    }

    async fn send_open_holds(&mut self) -> Result<()> {
        let initial_sequence = feed::get_last_sequence(&self.platform.database.jobs).await?;
        let shopper_ids = distinct(self.pending.iter().map(|(shopper_id, _)| shopper_id.clone()));
        let mut holds: HashMap<ShopperId, Vec<Order>> = HashMap::default();
        let (mut orders, _) =
            read::list_cart_orders(&self.platform.database, &shopper_ids, self.platform.shop.now()).await?;
        orders.sort_by_key(|(_, order)| (order.created_at, order.id.lot_id, order.id.number));
        for (_, hold) in orders.into_iter().filter(|(_, order)| order.status == OrderStatus::Reserved) {
            holds.entry(hold.shopper_id.clone()).or_default().push(hold);
        }
        for (shopper_id, subscriber) in self.pending.drain(..) {
            let holds = holds.get(&shopper_id).cloned().unwrap_or_default();
            let subscriber =
                Subscriber { initial_sequence, initial_hold_ids: column(&holds, |hold| hold.id), ..subscriber };
            if subscriber.send_orders(holds) {
                self.subscribers.entry(shopper_id.0).or_default().push(subscriber);
            }
        }
        Ok(())
    }

    async fn send_changes(&mut self, connection: &mut PgConnection, events: &EventRange) -> Result<()> {
        let changes = self.collect_changes(events)?;
        if changes.is_empty() {
            return Ok(());
        }
        let order_ids: HashSet<_> = changes.values().flatten().map(|change| change.order_id).collect();
        let orders = read::list_by_ids(connection, &Vec::from_iter(order_ids)).await?;
        let orders: HashMap<_, _> = orders.into_iter().map(|order| (order.id, order)).collect();
        for (shopper_id, changes) in changes {
            let Some(subscribers) = self.subscribers.get_mut(&shopper_id) else { continue };
            subscribers.retain(|subscriber| {
                let changes = changes.iter().filter(|change| subscriber.should_receive(change));
                let states = changes.filter_map(|change| Some(rewind_order(orders.get(&change.order_id)?, change)));
                subscriber.send_orders(states.collect())
            });
        }
        Ok(())
    }

    /// Returns the changes of subscribed shoppers' orders, by shopper id and in the feed's order.
    fn collect_changes(&self, events: &EventRange) -> Result<HashMap<String, Vec<OrderChange>>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct EventData<'a> {
            order_id: &'a str,
            #[serde(borrow)]
            shopper_id: Cow<'a, str>,
            status: OrderStatus,
        }

        let mut changes: HashMap<String, Vec<OrderChange>> = HashMap::default();
        let mut json = String::new();
        for event in events.iter().filter(|event| event.kind().starts_with("order.")) {
            let EventData { order_id, shopper_id, status } = event.parse_data_in(&mut json)?;
            if self.subscribers.contains_key(&*shopper_id) {
                let (sequence, occurred_at, order_id) = (event.sequence, event.occurred_at, order_id.to_owned().into());
                let is_refund = event.kind().ends_with("refunded");
                let change = OrderChange { sequence, occurred_at, order_id, status, is_refund };
                changes.entry(shopper_id.into_owned()).or_default().push(change);
            }
        }
        Ok(changes)
    }
}

/// Returns `order` as it was after `change`: it may have changed again since.
fn rewind_order(order: &Order, change: &OrderChange) -> Order {
    let is_paid = matches!(change.status, OrderStatus::Confirmed | OrderStatus::Refunded);
    Order {
        status: change.status,
        payment_reference: order.payment_reference.clone().filter(|_| is_paid),
        confirmed_at: order.confirmed_at.filter(|_| is_paid),
        refunded_quantity: if change.is_refund { order.refunded_quantity } else { 0 },
        ..order.clone()
    }
}
