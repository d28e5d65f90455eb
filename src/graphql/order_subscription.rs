//! A shopper's live orders.

use std::sync::Arc;

use async_graphql::{Context, Subscription};
use futures_util::{Stream, StreamExt};

use super::context::{RequestContext, get_request};
use super::event_encoder::get_event_encoder;
use crate::order::Order;
use crate::platform::caller::Role;
use crate::platform::error::{Error, Result};

/// Events pass no admission queue, so their size has a limit of its own.
const MAX_EVENT_VALUES: usize = 10_000;

#[derive(Default)]
pub struct OrderSubscription;

#[Subscription]
impl OrderSubscription {
    /// The calling shopper's open holds, oldest first, then an order after each of its changes, on any node. That
    /// includes a hold from a waitlist and an expiry. A client that reads too slowly is disconnected.
    /// For shoppers.
    async fn my_orders(&self, context: &Context<'_>) -> Result<impl Stream<Item = Result<Order>> + use<>> {
        get_request(context).require(&[Role::Shopper])?;
        let (request, encoder) = (context.data_unchecked::<Arc<RequestContext>>().clone(), get_event_encoder(context));
        let value_count = encoder.max_value_count;
        if value_count > MAX_EVENT_VALUES {
            return Err(Error::BadRequest(format!(
                "The selection of myOrders could resolve {value_count} values, and the limit is {MAX_EVENT_VALUES}."
            )));
        }
        let orders = request.app.order_updates.subscribe(request.shopper(None, "shopperId")?);
        Ok(orders.then(move |order| {
            let (request, encoder) = (request.clone(), encoder.clone());
            async move {
                encoder.begin_event(None, value_count).await;
                request.clear_loaders();
                order
            }
        }))
    }
}
