//! Entering a raffle, and an entry's outcome.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Json, Object, SimpleObject};

use crate::activity::RangeId;
use crate::app::App;
use crate::graphql::context::get_request;
use crate::graphql::loader::{Load, Sharing, grouped};
use crate::graphql::range_control::load_range_controls;
use crate::graphql::reveal::can_view_good;
use crate::graphql::roles::BUYERS;
use crate::graphql::shopper::{ActivityOrders, WaitlistEntries, resolve_attributes};
use crate::graphql::{Nullable, RequestContext, nullable, split};
use crate::order::{Order, Rejection};
use crate::platform::caller::{Attributes, Caller, Role, ShopperId};
use crate::platform::error::{Error, Result, UserError, valid};
use crate::platform::text;
use crate::promotion::{GoodId, PromotionGood};
use crate::raffle::{self, EntryAction, EntryRequest, Raffle, RaffleEntry, RaffleEntryStatus};

/// The result of entering a raffle or withdrawing from it.
#[derive(SimpleObject)]
struct RaffleEntryPayload {
    /// As committed. Null after a withdrawal or a rejection.
    entry: Option<RaffleEntry>,
    /// The reasons for a rejection.
    user_errors: Vec<UserError>,
}

fn build_payload(request: &RequestContext, result: Result<Option<RaffleEntry>>) -> Result<RaffleEntryPayload> {
    request.clear_loaders();
    split(result).map(|(entry, user_errors)| RaffleEntryPayload { entry: entry.flatten(), user_errors })
}

#[derive(Default)]
pub struct EntryMutation;

#[Object]
impl EntryMutation {
    /// Enters the raffle of a good's range. A shopper, and an identity, has one entry per product: entering again
    /// returns it, and entering for another SKU changes its good. For shoppers and the service, once per request.
    async fn raffle_enter(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] promotion_good_id: GoodId,
        #[graphql(desc = "Only for the service role, which acts on a shopper's behalf.")] shopper_id: Option<ShopperId>,
        #[graphql(desc = "Only for the service role: what the shopper's identity claim would hold.")] identity: Option<
            String,
        >,
        #[graphql(desc = "Only for the service role: the shopper's attributes, for restricted ranges.")]
        attributes: Option<Json<Attributes>>,
    ) -> Result<RaffleEntryPayload> {
        let request = get_request(context);
        let enter = async {
            let shopper_id = request.attempting_shopper(shopper_id, "shopperId")?;
            let identity = resolve_identity(request.require(BUYERS)?, identity.as_deref())?;
            let attributes = resolve_attributes(request, attributes)?;
            let (good, raffle) = load_raffled_good(request, promotion_good_id).await?;
            if good.is_restricted {
                let controls = load_range_controls(request, good.range_id).await?;
                // Winners get their holds at the start, so an early-access condition applies too.
                if let Some(until) = controls.restriction.find_exclusion_end(attributes.as_deref(), good.starts_at) {
                    return Err(raffle::convert_rejection(Rejection::NotEligible { until }));
                }
            }
            let entry = EntryRequest::new(&good, shopper_id, EntryAction::Enter { identity });
            request.app.raffle_entries.submit(&raffle, entry).await
        };
        build_payload(request, Box::pin(enter).await)
    }

    /// Withdraws the shopper's entry for a good's product, until entries close. It succeeds for a shopper who has no
    /// entry, too. For shoppers and the service.
    async fn raffle_withdraw(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The id of any good of the product.")] promotion_good_id: GoodId,
        #[graphql(desc = "Only for the service role, which acts on a shopper's behalf.")] shopper_id: Option<ShopperId>,
    ) -> Result<RaffleEntryPayload> {
        let request = get_request(context);
        let withdraw = async {
            let shopper_id = request.attempting_shopper(shopper_id, "shopperId")?;
            let (good, raffle) = load_raffled_good(request, promotion_good_id).await?;
            let withdrawal = EntryRequest::new(&good, shopper_id, EntryAction::Withdraw);
            request.app.raffle_entries.submit(&raffle, withdrawal).await
        };
        build_payload(request, Box::pin(withdraw).await)
    }
}

fn resolve_identity<'a>(caller: &'a Caller, argument: Option<&'a str>) -> Result<Option<&'a str>> {
    match (caller.role, argument) {
        (_, None) => Ok(caller.identity.as_deref()),
        (Role::Service, Some(identity)) => valid("identity", text::check_id(identity)).map(|()| argument),
        _ => Err(Error::Forbidden("A shopper's identity comes from their token. Omit `identity`.".into())),
    }
}

async fn load_raffled_good(request: &RequestContext, id: GoodId) -> Result<(Arc<PromotionGood>, Arc<Raffle>)> {
    let good = request.load_shared::<PromotionGood>(id).await?.filter(|good| can_view_good(request, good));
    let good = good.ok_or_else(|| raffle::convert_rejection(Rejection::GoodNotFound))?;
    let raffle = request.load_shared::<Raffle>(good.range_id).await?;
    Ok((good, raffle.ok_or_else(|| raffle::create_not_a_raffle_error(id))?))
}

/// `PromotionGood.raffleEntry`. Outside a raffle it does not read the caller, so the response stays cacheable.
pub async fn load_own_entry(
    request: &RequestContext,
    good: &PromotionGood,
    shopper_id: Option<ShopperId>,
) -> Result<Option<RaffleEntry>> {
    if !good.is_raffled {
        return Ok(None);
    }
    let shopper_id = match shopper_id {
        Some(_) => Some(request.shopper(shopper_id, "shopperId")?),
        None => request.caller().and_then(Caller::shopper_id),
    };
    let Some(shopper_id) = shopper_id else { return Ok(None) };
    let entries = request.load_shared::<ShopperEntries>((good.range_id, shopper_id)).await?;
    Ok(entries.and_then(|entries| entries.0.iter().find(|entry| entry.good_id == good.id).cloned()))
}

/// Returns the first hold that the waitlist granted to the entry's shopper.
pub(super) async fn load_hold(request: &RequestContext, entry: &RaffleEntry) -> Result<Option<Order>> {
    if entry.rank.is_none() {
        return Ok(None);
    }
    let orders = request.load_shared::<ActivityOrders>((entry.activity_id, entry.shopper_id.clone())).await?;
    let holds = orders.iter().flat_map(|orders| &orders.0);
    let holds = holds.filter(|order| order.good_id == entry.good_id && order.idempotency_key.is_none());
    Ok(holds.min_by_key(|order| order.id.number).cloned())
}

#[ComplexObject]
impl RaffleEntry {
    /// Its status. `PromotionGood.waitlistPosition` gives the position of one that is `WAITING`.
    async fn status(&self, context: &Context<'_>) -> Result<RaffleEntryStatus> {
        let request = get_request(context);
        // In the order in which they change, so that an entry that has just got its hold is never taken for lost.
        let good = request.load_shared::<PromotionGood>(self.good_id).await?;
        let is_exhausted = good.is_none_or(|good| raffle::is_exhausted(&good, self.range_id, request.exact_now()));
        let is_on_waitlist = self.is_queued && {
            let entries = request.load_shared::<WaitlistEntries>(self.shopper_id.clone()).await?;
            entries.is_some_and(|entries| entries.0.iter().any(|(good_id, _)| *good_id == self.good_id))
        };
        let has_hold = load_hold(request, self).await?.is_some();
        Ok(self.get_status(has_hold, is_on_waitlist, is_exhausted))
    }

    /// The secret from which `id` is derived, in hex. With it the shopper can check that the id is theirs alone. Null
    /// once the shopper is erased.
    async fn salt(&self) -> Option<String> {
        self.salt.map(hex::encode)
    }

    /// The good that it is for. Null if the good has been deleted.
    async fn promotion_good(&self, context: &Context<'_>) -> Nullable<Arc<PromotionGood>> {
        nullable(get_request(context).load_shared(self.good_id)).await
    }

    /// The hold that it won, in whatever status that has now.
    async fn order(&self, context: &Context<'_>) -> Nullable<Order> {
        nullable(load_hold(get_request(context), self)).await
    }
}

/// A shopper's entries in one raffle.
#[derive(Clone)]
struct ShopperEntries(Vec<RaffleEntry>);

impl Load for ShopperEntries {
    type Key = (RangeId, ShopperId);

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        let entries = raffle::list_shopper_entries(app.reads(), keys).await?;
        let entries = entries.into_iter().map(|entry| ((entry.range_id, entry.shopper_id.clone()), entry));
        Ok(grouped(entries).into_iter().map(|(key, entries)| (key, Self(entries))).collect())
    }

    fn is_shareable((_, id): &Self::Key) -> bool {
        text::is_valid_id(&id.0)
    }
}
