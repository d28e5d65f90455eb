//! Streams orders as CSV. Each page is a short transaction of its own, so a download of any size holds one page in
//! memory, and a slow client holds no connection or snapshot in Postgres.

use std::sync::Arc;

use bytes::Bytes;
use chrono::SecondsFormat;
use foldhash::HashMap;
use futures_util::Stream;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::application::{self, Application, ApplicationId};
use crate::import::{Field, Title, write_csv};
use crate::order::{Order, OrderFilter, OrderKey, OrderSearch};
use crate::platform::Platform;
use crate::platform::clock::Time;
use crate::platform::database::distinct;
use crate::platform::error::{Error, Result};
use crate::platform::page::Page;

const ORDERS_PER_PAGE: usize = 2_000;
const MAX_CONCURRENT_DOWNLOADS: usize = 16;

static DOWNLOAD_PERMITS: Semaphore = Semaphore::const_new(MAX_CONCURRENT_DOWNLOADS);
/// A node loads and encodes one page at a time, so that downloads together take at most one core from orders.
static PAGE_PERMITS: Semaphore = Semaphore::const_new(1);

type Column = (&'static str, fn(&Order, &Application) -> Field);

const COLUMNS: [Column; 17] = [
    ("orderId", |order, _| Field::from_text(order.id)),
    ("status", |order, _| Field::from_text(order.status.as_str().to_ascii_uppercase())),
    ("createdAt", |order, _| format_time(Some(order.created_at))),
    ("confirmedAt", |order, _| format_time(order.confirmed_at)),
    ("shopperId", |order, _| Field::from_text(&order.shopper_id)),
    ("activityId", |_, application| Field::Amount(application.activity_id.0.into())),
    ("rangeId", |_, application| format_optional(application.range_id)),
    ("promotionGoodId", |order, _| Field::Amount(order.good_id.0.into())),
    ("sellerId", |_, application| format_optional(application.seller_id.as_ref())),
    ("skuId", |_, application| Field::from_text(&application.sku_id)),
    ("name", |_, application| Field::from_text(&application.name)),
    ("quantity", |order, _| Field::Amount(order.quantity.into())),
    ("unitPrice", |order, _| Field::Amount(order.unit_price.amount())),
    ("total", |order, _| Field::Amount(order.unit_price.times(order.quantity).amount())),
    ("refundedQuantity", |order, _| Field::Amount(order.refunded_quantity.into())),
    ("revenue", |order, _| Field::Amount(order.get_revenue().amount())),
    ("paymentReference", |order, _| format_optional(order.payment_reference.as_ref())),
];

/// What a signed link to an export of orders contains.
#[derive(Clone, Serialize, Deserialize)]
pub struct OrderExport {
    /// Already restricted to what the link's creator may read.
    pub filter: OrderFilter,
    pub includes_payment_references: bool,
}

impl OrderExport {
    /// Returns the file's chunks. The first page is loaded before this returns, so that most errors precede the response.
    pub async fn open_stream(self, platform: Arc<Platform>) -> Result<impl Stream<Item = Result<Bytes>>> {
        let permit = DOWNLOAD_PERMITS.try_acquire().map_err(|_| {
            Error::RateLimited(format!("{MAX_CONCURRENT_DOWNLOADS} order exports are in progress. Retry later."))
        })?;
        let prepare = OrderSearch::prepare(&platform.database.bulk, self.filter.clone());
        let search = platform.database.primary.cancel_on_failover(prepare).await?;
        let (first_chunk, mut after) = self.encode_page(&platform, &search, None).await?;
        Ok(async_stream::try_stream! {
            let _permit = permit;
            yield first_chunk;
            while after.is_some() {
                let (chunk, next) = self.encode_page(&platform, &search, after).await?;
                after = next;
                yield chunk;
            }
        })
    }

    /// Returns the page that follows `after`, and the key of its last order if another page follows.
    async fn encode_page(
        &self,
        platform: &Platform,
        search: &OrderSearch,
        after: Option<OrderKey>,
    ) -> Result<(Bytes, Option<OrderKey>)> {
        let _permit = PAGE_PERMITS.acquire().await.map_err(Error::internal)?;
        let load = async {
            let pool = &platform.database.bulk;
            let orders = search.load_page(pool, &Page { size: ORDERS_PER_PAGE, after }, false).await?;
            let application_ids = distinct(orders.iter().map(|order| ApplicationId(order.good_id.0)));
            Ok((orders, application::by_ids(pool, &application_ids).await?))
        };
        let (mut orders, applications) = platform.database.primary.cancel_on_failover(load).await?;
        let has_next_page = orders.len() > ORDERS_PER_PAGE;
        orders.truncate(ORDERS_PER_PAGE);
        let next = orders.last().filter(|_| has_next_page).map(|order| (order.created_at, order.id));
        if !self.includes_payment_references {
            orders.iter_mut().for_each(|order| order.payment_reference = None);
        }
        let chunk = tokio::task::spawn_blocking(move || encode_orders(&orders, &applications, after.is_none()));
        Ok((chunk.await.map_err(Error::internal)??, next))
    }
}

fn encode_orders(orders: &[Order], applications: &[Application], has_header: bool) -> Result<Bytes> {
    let applications: HashMap<_, _> = applications.iter().map(|application| (application.id.0, application)).collect();
    let rows = orders.iter().map(|order| match applications.get(&order.good_id.0) {
        Some(application) => Ok(COLUMNS.iter().map(|(_, get_field)| get_field(order, application)).collect()),
        None => Err(Error::internal(format!("the good {} of order {} has no application", order.good_id, order.id))),
    });
    let rows = rows.collect::<Result<Vec<_>>>()?;
    let titles = COLUMNS.map(|(name, _)| Title { text: name.to_owned(), is_text: false });
    let mut output = Vec::new();
    write_csv(&mut output, has_header.then_some(&titles[..]), rows.into_iter()).map_err(Error::internal)?;
    Ok(output.into())
}

fn format_optional(value: Option<impl ToString>) -> Field {
    Field::from_text(value.map(|value| value.to_string()).unwrap_or_default())
}

fn format_time(time: Option<Time>) -> Field {
    format_optional(time.map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, true)))
}
