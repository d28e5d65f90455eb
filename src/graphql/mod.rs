//! The API: a module per feature with its resolvers and loaders. No SQL and no rules here.

#![allow(clippy::too_many_arguments, reason = "a resolver takes its field's arguments")]

/// Runs a feature's write in a transaction, and commits it if it succeeds. The write runs again after a lock timeout.
/// A macro, because the future of an async closure cannot be required to be `Send`.
macro_rules! transact {
    ($request:expr, |$connection:ident| $write:expr) => {
        // Boxed, since every mutation's future is as large as the largest.
        Box::pin(async {
            let attempts = $request.app.platform.database.run_mutation($request.get_priority(), |transaction| async {
                let mut transaction = transaction;
                let $connection = &mut *transaction;
                let result = async { $write }.await;
                $request.end_transaction(transaction, result).await
            });
            $request.invalidate_caches(attempts.await?).await
        })
        .await
    };
}

mod activity;
mod application;
mod availability;
mod catalog;
mod checkout;
mod connection;
mod context;
mod control;
mod event;
mod event_encoder;
mod finance;
mod import;
mod listing;
mod loader;
mod lottery;
mod order;
mod order_subscription;
mod pricing;
mod promotion;
mod raffle;
mod range;
mod range_control;
mod report;
mod reveal;
mod roles;
mod shop;
mod shopper;
mod slot;
mod viewer;

use async_graphql::{MergedObject, MergedSubscription, SchemaBuilder, SimpleObject};

pub use self::context::{CacheRecord, CacheScope, RequestContext, SlotGroup};
pub use self::event_encoder::EventEncoder;
pub use self::slot::Placeholder;
use crate::lottery::audience;
use crate::platform::error::{Code, Error, Result, UserError};

pub type Schema = async_graphql::Schema<Query, Mutation, Subscription>;

/// A query needs no token unless its description names roles.
#[derive(Default, MergedObject)]
pub struct Query(
    viewer::ViewerQuery,
    shop::ShopQuery,
    import::ImportQuery,
    catalog::CatalogQuery,
    availability::AvailabilityQuery,
    activity::ActivityQuery,
    range::RangeQuery,
    application::ApplicationQuery,
    promotion::PromotionQuery,
    lottery::PrizeDrawQuery,
    raffle::RaffleQuery,
    order::OrderQuery,
    pricing::PricingQuery,
    event::EventQuery,
    report::ReportQuery,
);

/// Each mutation is atomic. Expected rejections are returned in its payload's `userErrors`.
#[derive(Default, MergedObject)]
pub struct Mutation(
    import::ImportMutation,
    finance::FinanceMutation,
    catalog::CatalogMutation,
    availability::AvailabilityMutation,
    activity::ActivityMutation,
    range::RangeMutation,
    application::ApplicationMutation,
    pricing::PricingMutation,
    control::ControlMutation,
    range_control::RangeControlMutation,
    listing::ListingMutation,
    event::EventMutation,
    lottery::PrizeDrawMutation,
    raffle::RaffleMutation,
    // Fields are looked for from the last member up, and orders are the hot ones.
    checkout::CheckoutMutation,
);

/// Live data, over a WebSocket, server-sent events or a multipart HTTP response.
#[derive(Default, MergedSubscription)]
pub struct Subscription(
    import::ImportSubscription,
    order_subscription::OrderSubscription,
    promotion::PromotionSubscription,
);

/// The members of `Query` that shoppers' uncached requests call. Keep their resolvers' futures small.
#[derive(Default, MergedObject)]
pub struct FrequentQueries(promotion::PromotionQuery, pricing::PricingQuery, order::OrderQuery);

/// The same for `Mutation`.
#[derive(Default, MergedObject)]
pub struct FrequentMutations(checkout::CheckoutMutation);

/// Mutations that shoppers compete for. A request holds one at most, so that aliases buy no advantage.
pub const ONE_PER_REQUEST: &[&str] = &["orderPlace", "ordersPlace", "waitlistJoin", "lotteryDraw", "raffleEnter"];

/// Returns the maximum length of a list field outside a connection, from which an operation's cost is computed.
/// A `first` argument replaces it.
pub fn get_max_list_length(field: &str) -> usize {
    match field {
        "tags" => crate::listing::MAX_TAG_COUNTS,
        "ranges" => activity::DEFAULT_RANGE_COUNT,
        "activities" => crate::activity::MAX_COPIES,
        "specs" => crate::catalog::MAX_SPECS,
        "components" => crate::catalog::MAX_COMPONENTS,
        "priceRules" => crate::pricing::MAX_RULES,
        "orders" => crate::order::MAX_CART_LINES,
        "lines" => crate::cart::MAX_LINES,
        "nodes" => audience::MAX_NODES,
        "history" => crate::order::MAX_HISTORY_ENTRIES,
        "salesSeries" => crate::report::series::MAX_POINTS,
        "conditions" => crate::promotion::MAX_CONDITIONS,
        "branches" => audience::MAX_BRANCHES,
        _ => MAX_ITEMS,
    }
}

/// Returns whether a list field has about one item for each item in its parent's arguments.
pub fn has_item_per_input(field: &str) -> bool {
    ["userErrors", "lines", "orders", "activities"].contains(&field)
}

/// Returns whether `argument` filters or sorts a list that anybody may read and that can be long.
pub fn is_search_argument(type_name: &str, argument: &str) -> bool {
    ["PromotionGoodConnection", "ActivityConnection"].contains(&type_name) && !["first", "after"].contains(&argument)
}

/// Whether each field of this type is a read of its own, which may go through many rows to give few.
pub fn is_separate_read(type_name: &str) -> bool {
    type_name.ends_with("Connection") || ["CartQuote", "SalesReport", "SalesPoint", "Finding"].contains(&type_name)
}

pub fn builder() -> SchemaBuilder<Query, Mutation, Subscription> {
    Schema::build(Query::default(), Mutation::default(), Subscription::default())
}

/// What a nullable field that can fail returns. With `Result<Option<T>>` the library would null
/// the parent rather than the field.
type Nullable<T> = Option<Result<T>>;

async fn nullable<T>(read: impl Future<Output = Result<Option<T>>>) -> Nullable<T> {
    read.await.transpose()
}

/// The two halves of a payload.
fn split<T>(outcome: Result<T>) -> Result<(Option<T>, Vec<UserError>)> {
    match outcome {
        Ok(value) => Ok((Some(value), Vec::new())),
        Err(Error::Refused(user_errors)) => Ok((None, user_errors)),
        Err(error) => Err(error),
    }
}

const MAX_ITEMS: usize = 1_000;

fn within_bulk_limit<T>(field: &str, items: &[T]) -> Result<()> {
    if items.len() > MAX_ITEMS {
        let message = format!("One call takes {MAX_ITEMS} items at most, not {}. Send them in parts.", items.len());
        return Err(Code::Invalid.at(field, message).into());
    }
    Ok(())
}

/// The result of an atomic write of several items.
#[derive(SimpleObject)]
struct BulkPayload {
    /// The number of items written: all of them, or 0 if the request was rejected.
    count: i32,
    /// One error for each invalid item.
    user_errors: Vec<UserError>,
}

impl BulkPayload {
    fn new(count: usize, outcome: Result<()>) -> Result<Self> {
        let (done, user_errors) = split(outcome)?;
        Ok(Self { count: done.map_or(0, |()| count as i32), user_errors })
    }
}
