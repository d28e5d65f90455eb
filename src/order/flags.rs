//! Looks up the shoppers whom `shoppersFlag` has flagged. They get no new holds and no waitlist entries.

use sqlx::PgExecutor;

use crate::platform::caller::ShopperId;
use crate::platform::database::literal::format_array;
use crate::platform::error::Result;

/// Returns a statement that selects those of `shopper_ids` that are flagged.
pub(super) fn format_flag_query<'a>(shopper_ids: impl IntoIterator<Item = &'a ShopperId>) -> String {
    let ids = format_array(shopper_ids.into_iter().map(|id| &id.0));
    format!("SELECT shopper_id FROM flagged_shoppers WHERE shopper_id = ANY({ids})")
}

/// Returns those of `ids` that are flagged.
pub async fn list_flagged_shoppers(executor: impl PgExecutor<'_>, ids: &[ShopperId]) -> Result<Vec<ShopperId>> {
    let flagged = sqlx::query_scalar("SELECT shopper_id FROM flagged_shoppers WHERE shopper_id = ANY($1)");
    Ok(flagged.bind(ids).fetch_all(executor).await?)
}
