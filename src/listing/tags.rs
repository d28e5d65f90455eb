//! The tags of each range's goods, with their counts.

use std::sync::Arc;

use async_graphql::SimpleObject;
use quick_cache::sync::Cache;
use sqlx::{FromRow, PgPool};

use super::changes::{ListingVersion, load_version};
use crate::activity::{ActivityId, RangeId};
use crate::catalog::SellerId;
use crate::platform::error::Result;

/// For each range.
pub const MAX_TAG_COUNTS: usize = 100;
const MAX_CACHED_ACTIVITIES: usize = 32;

/// A tag, and how many of a range's goods have it.
#[derive(Clone, FromRow, SimpleObject)]
pub struct TagCount {
    #[graphql(skip)]
    pub range_id: RangeId,
    /// The tag, for the `tag` argument of `promotionGoods`.
    name: String,
    /// The number of goods, those that are sold out included.
    count: i32,
}

/// An activity's counts, the most frequent tag of each range first.
pub type TagCounts = Arc<[TagCount]>;

pub struct TagCountCache(Cache<(ActivityId, ListingVersion), TagCounts>);

impl Default for TagCountCache {
    fn default() -> Self {
        Self(Cache::new(MAX_CACHED_ACTIVITIES))
    }
}

impl TagCountCache {
    /// Counts the tags of all goods, once for each change to the activity's goods.
    pub async fn load_counts(&self, pool: &PgPool, activity_id: ActivityId) -> Result<TagCounts> {
        let key = (activity_id, load_version(pool, activity_id).await?);
        self.0.get_or_insert_async(&key, count_tags(pool, activity_id, None)).await
    }
}

pub async fn count_tags(pool: &PgPool, activity_id: ActivityId, seller_id: Option<&SellerId>) -> Result<TagCounts> {
    let counts = sqlx::query_as(
        r#"SELECT range_id, tag AS name, count FROM (
               SELECT range_id, tag, count(*)::integer AS count,
                      row_number() OVER (PARTITION BY range_id ORDER BY count(*) DESC, tag COLLATE "C") AS rank
               FROM applications, unnest(tags) tag
               WHERE activity_id = $1 AND status = 'approved' AND ($2::text IS NULL OR seller_id = $2)
               GROUP BY range_id, tag
           ) ranked
           WHERE rank <= $3 ORDER BY range_id, rank"#,
    );
    Ok(counts.bind(activity_id).bind(seller_id).bind(MAX_TAG_COUNTS as i64).fetch_all(pool).await?.into())
}
