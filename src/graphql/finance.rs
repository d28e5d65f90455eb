//! Exports of orders, and the erasure of a shopper.

use async_graphql::{Context, Object, SimpleObject};

use super::context::get_request;
use super::import::ExportPayload;
use super::roles::{HOST, HOST_AND_SELLER};
use super::split;
use crate::erasure::{PreparedErasure, ShopperErasure};
use crate::export::OrderExport;
use crate::order::OrderFilter;
use crate::platform::caller::ShopperId;
use crate::platform::error::{Result, UserError};

/// The result of `shopperErase`.
#[derive(SimpleObject)]
struct ShopperErasePayload {
    /// What was changed; null if the request was rejected.
    erasure: Option<ShopperErasure>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

#[derive(Default)]
pub struct FinanceMutation;

#[Object]
impl FinanceMutation {
    /// Returns a link to a CSV file of orders, which expires after ten minutes. The file is streamed, so it can have
    /// millions of rows. For operators and the service; a seller gets the orders for its own goods.
    async fn orders_export(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Which orders to export; by default all.")] filter: Option<OrderFilter>,
    ) -> Result<ExportPayload> {
        let request = get_request(context);
        let caller = request.require(HOST_AND_SELLER)?;
        let filter = filter.unwrap_or_default().restrict_to_caller(caller);
        let export = OrderExport { filter, includes_payment_references: caller.seller_id.is_none() };
        ExportPayload::new(export.filter.validate("filter.").and_then(|()| request.app.links.create_url(export)))
    }

    /// Irreversibly replaces a shopper's id with a random pseudonym in all stored data, deletes their shipping
    /// addresses and idempotency keys, and removes them from waitlists. Counters and reports are unchanged. If the id
    /// is used again it is a new shopper, with unused limits and no flag. For operators and the service.
    async fn shopper_erase(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The `sub` of the shopper's tokens.")] shopper_id: ShopperId,
    ) -> Result<ShopperErasePayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        let erase = async {
            let prepared = PreparedErasure::prepare(&request.app.platform, &request.app.orders, shopper_id).await?;
            transact!(request, |transaction| prepared.apply(transaction, actor, request.shop().now()).await)
        };
        let (erasure, user_errors) = split(Box::pin(erase).await)?;
        Ok(ShopperErasePayload { erasure, user_errors })
    }
}
