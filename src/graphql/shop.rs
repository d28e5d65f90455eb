//! The shop's clock and settings.

use async_graphql::{Context, Object};

use super::context::{RequestContext, get_request};
use super::slot::{Slot, SlotField};
use crate::platform::clock::Time;
use crate::platform::error::Result;

#[derive(Default)]
pub struct ShopQuery;

#[Object]
impl ShopQuery {
    /// The shop's clock and settings.
    async fn shop(&self) -> Shop {
        Shop
    }
}

struct Shop;

/// The shop's clock and settings.
#[Object]
impl Shop {
    /// The current time by the clock that starts and ends ranges. Use it for countdowns. It is never cached.
    async fn now(&self) -> Slot<CurrentTime> {
        Slot(CurrentTime)
    }

    /// The IANA time zone of days and hours.
    async fn time_zone<'a>(&self, context: &Context<'a>) -> &'a str {
        get_request(context).shop().time_zone.name()
    }

    /// The ISO 4217 code of every amount.
    async fn currency(&self, context: &Context<'_>) -> &'static str {
        get_request(context).shop().currency.code
    }

    /// Whether its database is for rehearsals: one of `doorbuster dev`, or first started with a clock offset.
    async fn rehearsal(&self, context: &Context<'_>) -> bool {
        get_request(context).shop().rehearsal
    }
}

#[derive(Clone)]
struct CurrentTime;

impl SlotField for CurrentTime {
    type Output = Time;

    async fn resolve_all(request: &RequestContext, fields: &[Self]) -> Result<Vec<Option<Time>>> {
        Ok(vec![Some(request.shop().now()); fields.len()])
    }
}
