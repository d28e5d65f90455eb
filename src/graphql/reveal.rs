//! Who may read an activity's goods. The caller is read only before `revealAt`, so until then a response
//! is shared only among shoppers and visitors, and kept from HTTP caches.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::time::sleep;

use super::RequestContext;
use crate::activity::{Activity, Range};
use crate::catalog::SellerId;
use crate::platform::caller::{Caller, Role};
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::promotion::{self, GoodId, PromotionGood};

/// How often a subscription that waits for the reveal checks whether `revealAt` has been moved.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The goods of one activity that the caller may read.
#[derive(Clone, Debug, PartialEq)]
pub enum GoodAccess {
    All,
    Seller(SellerId),
    Denied,
}

impl GoodAccess {
    /// Restricts `filter` to the readable goods. Returns `None` if no good can match.
    pub fn restrict_filter(self, filter: promotion::Filter) -> Option<promotion::Filter> {
        match self {
            Self::All => Some(filter),
            Self::Seller(id) if filter.seller_id.as_ref().is_none_or(|requested| *requested == id) => {
                Some(promotion::Filter { seller_id: Some(id), ..filter })
            }
            Self::Seller(_) | Self::Denied => None,
        }
    }
}

pub fn get_good_access(request: &RequestContext, released: bool, reveal_at: Time) -> GoodAccess {
    if released && request.now_among(&[reveal_at]) >= reveal_at {
        return GoodAccess::All;
    }
    match request.get_staff_caller() {
        Some(Caller { role: Role::Operator, .. }) => GoodAccess::All,
        Some(Caller { role: Role::Service, .. }) if released => GoodAccess::All,
        Some(Caller { seller_id: Some(id), .. }) if released => GoodAccess::Seller(id.clone()),
        _ => GoodAccess::Denied,
    }
}

pub fn can_view_good(request: &RequestContext, good: &PromotionGood) -> bool {
    match get_good_access(request, good.released, good.reveal_at) {
        GoodAccess::All => true,
        GoodAccess::Seller(id) => good.seller_id == Some(id),
        GoodAccess::Denied => false,
    }
}

pub async fn load_range_access(request: &RequestContext, range: &Range) -> Result<GoodAccess> {
    let activity = request.load_shared::<Activity>(range.activity_id).await?;
    Ok(activity.map_or(GoodAccess::Denied, |activity| get_good_access(request, activity.released, activity.reveal_at)))
}

/// The goods that a subscription may report at one instant.
pub struct Visibility {
    /// `None` stands for every good of the range.
    good_ids: Option<Vec<GoodId>>,
    /// While goods are hidden: when to check again.
    poll_delay: Option<Duration>,
    /// The activity is revealed and can no longer be changed.
    is_final: bool,
}

pub async fn load_visibility(
    request: &RequestContext,
    range: &Range,
    requested_ids: &Option<Vec<GoodId>>,
) -> Result<Visibility> {
    let activity = request.load::<Activity>(range.activity_id).await;
    request.clear_loaders();
    let Some(activity) = activity? else {
        return Ok(Visibility { good_ids: Some(Vec::new()), poll_delay: None, is_final: true });
    };
    let mut good_ids = match get_good_access(request, activity.released, activity.reveal_at) {
        GoodAccess::All => {
            let is_final = activity.has_begun(request.shop().now());
            return Ok(Visibility { good_ids: requested_ids.clone(), poll_delay: None, is_final });
        }
        GoodAccess::Seller(seller_id) => promotion::list_seller_good_ids(request.reads(), range, &seller_id).await?,
        GoodAccess::Denied => Vec::new(),
    };
    good_ids.retain(|id| requested_ids.as_ref().is_none_or(|requested| requested.contains(id)));
    let until_reveal = (activity.reveal_at - request.shop().now()).to_std().unwrap_or_default();
    Ok(Visibility { good_ids: Some(good_ids), poll_delay: Some(until_reveal.min(POLL_INTERVAL)), is_final: false })
}

/// Forwards the stream that `subscribe` returns for the readable goods, and subscribes again whenever those change: at
/// the reveal, or when an operator postpones it.
pub fn follow_visible_goods<Updates: Stream>(
    request: Arc<RequestContext>,
    range: Range,
    requested_ids: Option<Vec<GoodId>>,
    mut visibility: Visibility,
    subscribe: impl Fn(Option<Vec<GoodId>>) -> Updates,
) -> impl Stream<Item = Updates::Item> {
    async_stream::stream! {
        'subscription: loop {
            let mut updates = pin!(subscribe(visibility.good_ids.clone()));
            loop {
                let next = match visibility.poll_delay {
                    Some(delay) => Box::pin(tokio::time::timeout(delay, updates.next())).await.ok(),
                    None => Some(updates.next().await),
                };
                let update = match next {
                    Some(None) => return,
                    next => next.flatten(),
                };
                if !visibility.is_final {
                    let latest = Box::pin(reload_visibility(&request, &range, &requested_ids)).await;
                    if std::mem::replace(&mut visibility, latest).good_ids != visibility.good_ids {
                        continue 'subscription;
                    }
                }
                if let Some(update) = update {
                    yield update;
                }
            }
        }
    }
}

/// Retries during an outage, so that the subscription neither ends nor reports a good unchecked.
async fn reload_visibility(request: &RequestContext, range: &Range, requested_ids: &Option<Vec<GoodId>>) -> Visibility {
    loop {
        match load_visibility(request, range, requested_ids).await {
            Ok(visibility) => return visibility,
            Err(_) => sleep(POLL_INTERVAL).await,
        }
    }
}
