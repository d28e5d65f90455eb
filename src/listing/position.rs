//! The positions in which a merchandiser arranges goods.

use std::collections::HashSet;

use async_graphql::InputObject;
use serde::Serialize;
use serde_json::json;
use sqlx::PgConnection;

use crate::activity::{self, ActivityId};
use crate::catalog::SkuId;
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::database::column;
use crate::platform::error::{Code, Problems, Result};
use crate::pricing;
use crate::promotion::GoodId;

/// A good's sort key for `POSITION`.
#[derive(InputObject, Serialize)]
#[graphql(name = "PromotionGoodPositionInput")]
#[serde(rename_all = "camelCase")]
pub struct PositionInput {
    /// The good's id. Each good may appear once per call.
    promotion_good_id: GoodId,
    /// 0 or more, and the lowest comes first; gaps and ties are allowed. Null removes the position.
    position: Option<i32>,
}

pub async fn set_positions(
    connection: &mut PgConnection,
    actor: &Caller,
    input: &[PositionInput],
    now: Time,
) -> Result<()> {
    let good_ids = column(input, |item| item.promotion_good_id);
    let goods: Vec<(GoodId, ActivityId, SkuId)> =
        sqlx::query_as("SELECT id, activity_id, sku_id FROM applications WHERE id = ANY($1) AND status = 'approved'")
            .bind(&good_ids)
            .fetch_all(&mut *connection)
            .await?;
    let activities = activity::lock_all(connection, &column(&goods, |(_, activity_id, _)| *activity_id)).await?;
    let is_undeleted = |activity_id| activities.iter().any(|activity| activity.id == activity_id);
    let existing_ids: HashSet<GoodId> =
        goods.iter().filter(|(_, activity_id, _)| is_undeleted(*activity_id)).map(|(id, ..)| *id).collect();

    let (mut errors, mut seen_ids) = (Problems::default(), HashSet::new());
    for (index, &PositionInput { promotion_good_id: id, position }) in input.iter().enumerate() {
        let id_field = format!("input.{index}.promotionGoodId");
        if !existing_ids.contains(&id) {
            errors.add(Code::NotFound, id_field, "There is no such promotion good.");
        } else if !seen_ids.insert(id) {
            errors.add(Code::Invalid, id_field, format!("Promotion good {id} is listed twice."));
        }
        errors.check(format_args!("input.{index}.position"), check_position(position));
    }
    errors.finish()?;

    sqlx::query(
        "UPDATE applications a SET position = new.position
         FROM unnest($1::bigint[], $2::integer[]) new (id, position)
         WHERE a.id = new.id",
    )
    .bind(&good_ids)
    .bind(column(input, |item| item.position))
    .execute(&mut *connection)
    .await?;
    // The price cache holds each SKU's goods.
    pricing::invalidate(connection, &column(&goods, |(.., sku_id)| sku_id.clone())).await?;
    audit::record(connection, actor, now, "promotion_good.positioned", &good_ids, json!(input)).await
}

pub fn check_position(position: Option<i32>) -> Result<(), String> {
    match position {
        Some(position @ ..0) => Err(format!("position must be 0 or more, not {position}.")),
        _ => Ok(()),
    }
}
