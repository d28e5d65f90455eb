//! Sets or lifts a range's restriction to eligible shoppers.

use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::activity_lock::{block_batches, lock_range};
use super::operation::Operation;
use crate::activity::{Range, RangeId};
use crate::platform::error::Result;
use crate::pricing;
use crate::promotion::{self, Eligibility};

const ACTION: &str = "range.eligibility_changed";

pub async fn set_eligibility(
    connection: &mut PgConnection,
    operation: Operation<'_>,
    id: RangeId,
    eligibility: Option<&Eligibility>,
) -> Result<Range> {
    let range = lock_range(connection, id, operation.shop.now()).await?;
    eligibility.map_or(Ok(()), |eligibility| eligibility.validate(range.ends_at - range.starts_at))?;
    let controls = promotion::load_range_controls(&mut *connection, &[id]).await?;
    let old = controls.first().and_then(|controls| controls.restriction.get_eligibility());
    if old == eligibility {
        return Ok(range);
    }
    let update = sqlx::query("UPDATE ranges SET eligibility = $2 WHERE id = $1");
    update.bind(id).bind(eligibility.map(Json)).execute(&mut *connection).await?;
    let (old, new) = (json!({ "eligibility": old }), json!({ "eligibility": eligibility }));
    operation.record_change(connection, ACTION, id, old, new).await?;
    // The price cache records whether each good is restricted.
    pricing::invalidate_all(connection).await?;
    block_batches(connection, range.activity_id).await?;
    let payload = json!({ "activityId": range.activity_id, "rangeId": id, "eligibility": eligibility });
    operation.emit_events(connection, ACTION, vec![payload]).await?;
    Ok(range)
}
