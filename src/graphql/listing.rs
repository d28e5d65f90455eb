//! Searched and sorted pages of goods, tag counts, and merchandisers' positions.

use std::collections::HashMap;

use async_graphql::{Context, Object};

use super::connection::{Connection, build_connection};
use super::context::get_request;
use super::loader::{Load, lists};
use super::reveal::{GoodAccess, load_range_access};
use super::roles::OPERATOR;
use super::{BulkPayload, RequestContext, within_bulk_limit};
use crate::activity::{ActivityId, Range, RangeId};
use crate::app::App;
use crate::availability::read::list_sellable_goods;
use crate::catalog::SellerId;
use crate::listing::{self, GoodCursor, GoodQuery, ListedGood, PositionInput, TagCount, TagCounts};
use crate::platform::error::Result;
use crate::platform::page::Page;
use crate::promotion::PromotionGood;

#[derive(Default)]
pub struct ListingMutation;

#[Object]
impl ListingMutation {
    /// Sets or removes the positions by which `promotionGoods(sort: POSITION)` orders goods, also while they are on
    /// sale. Other goods keep theirs. For operators.
    async fn promotion_good_positions_set(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000.")] input: Vec<PositionInput>,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        let outcome = transact!(request, |transaction| {
            within_bulk_limit("input", &input)?;
            listing::set_positions(transaction, actor, &input, request.shop().now()).await
        });
        BulkPayload::new(input.len(), outcome)
    }
}

pub async fn load_good_page(
    request: &RequestContext,
    range: &Range,
    query: GoodQuery,
    sellable_by: Option<SellerId>,
    page: Page<GoodCursor>,
) -> Result<Connection<PromotionGood>> {
    let after_id = page.after.map(|cursor| cursor.unpack(query.sort)).transpose()?.map(|(_, id)| id);
    let filter = load_range_access(request, range).await?.restrict_filter(query.filter);
    let goods: Vec<ListedGood> = match filter.map(|filter| GoodQuery { filter, ..query }) {
        None => Vec::new(),
        Some(query) if query.is_plain() && sellable_by.is_none() => {
            let key = (range.id, (query.filter, Page { size: page.size, after: after_id }));
            let goods: Vec<PromotionGood> = request.load(key).await?.unwrap_or_default();
            goods.into_iter().map(ListedGood::from).collect()
        }
        Some(query) => request.load((range.id, (query, sellable_by, page.clone()))).await?.unwrap_or_default(),
    };
    build_connection(&page, goods.into_iter().map(|listed| (listed.cursor, listed.good)))
}

pub async fn load_tag_counts(request: &RequestContext, range: &Range) -> Result<Vec<TagCount>> {
    let seller_id = match load_range_access(request, range).await? {
        GoodAccess::All => None,
        GoodAccess::Seller(id) => Some(id),
        GoodAccess::Denied => return Ok(Vec::new()),
    };
    let counts: TagCounts = request.load_required((range.activity_id, seller_id)).await?;
    Ok(counts.iter().filter(|count| count.range_id == range.id).cloned().collect())
}

impl Load for Vec<ListedGood> {
    type Key = (RangeId, (GoodQuery, Option<SellerId>, Page<GoodCursor>));

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        let (platform, indexes) = (&app.platform, &app.search_indexes);
        lists(keys, |range_ids, (query, sellable_by, page)| async move {
            let goods = match sellable_by {
                Some(seller_id) => list_sellable_goods(platform, indexes, &seller_id, range_ids, &query, &page).await?,
                None => listing::list_goods(platform, indexes, &range_ids, &query, &page).await?,
            };
            Ok(goods.into_iter().map(|listed| (listed.good.range_id, listed)).collect())
        })
        .await
    }
}

impl Load for TagCounts {
    type Key = (ActivityId, Option<SellerId>);

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        let mut counts = HashMap::new();
        for key in keys {
            let loaded = match key {
                (activity_id, None) => app.tag_counts.load_counts(app.reads(), *activity_id).await?,
                (activity_id, Some(seller_id)) => {
                    listing::count_tags(app.reads(), *activity_id, Some(seller_id)).await?
                }
            };
            counts.insert(key.clone(), loaded);
        }
        Ok(counts)
    }
}
