//! Groups of sellers, and their assortments.

use std::collections::{HashMap, HashSet};

use async_graphql::{InputObject, SimpleObject};
use serde_json::json;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::known::Known;
use super::{GroupId, stale};
use crate::catalog::{SellerId, SellerType, Sku, SkuId};
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::database::{Lock, column, distinct};
use crate::platform::error::{Code, Problems, Result};
use crate::platform::page::Page;
use crate::platform::text::{self, storable};

/// Sellers that share an assortment. Operators and the service write and read it.
#[derive(Clone, Debug, PartialEq, FromRow, SimpleObject, InputObject)]
#[graphql(input_name = "SellerGroupInput")]
pub struct SellerGroup {
    /// The host shop's id, kept as text; 1 to 255 characters.
    pub id: GroupId,
    /// 1 to 200 characters.
    pub name: String,
    /// The type by which `availabilitySyncStart` selects groups.
    #[graphql(name = "type")]
    #[sqlx(rename = "type")]
    pub group_type: SellerType,
    /// An inactive group supplies nothing, and keeps its assortment.
    pub active: bool,
    /// Whether its sellers replenish and procure SKUs that are on trial.
    #[graphql(default)]
    pub accepts_trials: bool,
    /// All of its sellers. An upsert replaces the list.
    pub seller_ids: Vec<SellerId>,
}

impl SellerGroup {
    fn tidied(&self) -> Self {
        Self { name: self.name.trim().into(), seller_ids: distinct(self.seller_ids.clone()), ..self.clone() }
    }

    /// `None` if the group does nothing for this seller, else whether it accepts trials.
    fn terms_for(&self, id: &SellerId) -> Option<bool> {
        (self.active && self.seller_ids.binary_search(id).is_ok()).then_some(self.accepts_trials)
    }
}

macro_rules! select_groups {
    () => {
        "SELECT g.*, ARRAY(SELECT seller_id FROM group_members WHERE group_id = g.id ORDER BY seller_id) AS seller_ids
         FROM seller_groups g "
    };
}

pub async fn by_ids(executor: impl PgExecutor<'_>, ids: &[GroupId]) -> Result<Vec<SellerGroup>> {
    Ok(sqlx::query_as(concat!(select_groups!(), "WHERE id = ANY($1)")).bind(ids).fetch_all(executor).await?)
}

pub async fn list(
    executor: impl PgExecutor<'_>,
    group_type: Option<SellerType>,
    seller_id: Option<&SellerId>,
    page: &Page<GroupId>,
) -> Result<Vec<SellerGroup>> {
    Ok(sqlx::query_as(concat!(
        select_groups!(),
        "WHERE id > coalesce($1, '') AND ($3::seller_type IS NULL OR type = $3)
           AND ($4::text IS NULL OR id IN (SELECT group_id FROM group_members WHERE seller_id = $4))
         ORDER BY id LIMIT $2"
    ))
    .bind(&page.after)
    .bind(page.limit())
    .bind(group_type)
    .bind(seller_id)
    .fetch_all(executor)
    .await?)
}

pub async fn upsert(connection: &mut PgConnection, actor: &Caller, input: &[SellerGroup], now: Time) -> Result<()> {
    Lock::Catalog.take(connection).await?;
    check(connection, input).await?;
    let stored = by_ids(&mut *connection, &column(input, |group| group.id.clone())).await?;
    let stored: HashMap<_, _> = stored.iter().map(|group| (&group.id, group)).collect();
    let mut changed = column(input, SellerGroup::tidied);
    changed.retain(|group| stored.get(&group.id) != Some(&group));
    store(connection, &changed).await?;

    // A new group has no assortment yet.
    let mut affected = Vec::new();
    for (before, after) in changed.iter().filter_map(|after| Some((stored.get(&after.id)?, after))) {
        let members = before.seller_ids.iter().chain(&after.seller_ids);
        affected.extend(members.filter(|id| before.terms_for(id) != after.terms_for(id)).cloned());
    }
    stale::note_sellers(connection, &affected).await?;
    let ids = column(&changed, |group| &group.id);
    audit::record(connection, actor, now, "seller_group.changed", &ids, json!(null)).await
}

async fn check(connection: &mut PgConnection, input: &[SellerGroup]) -> Result<()> {
    let known = Known::load(connection, input.iter().flat_map(|group| &group.seller_ids).collect(), Vec::new()).await?;
    let (mut problems, mut seen) = (Problems::default(), HashSet::new());
    for (index, group) in input.iter().enumerate() {
        problems.check(format_args!("input.{index}.id"), text::check_id(&group.id.0));
        problems.check(format_args!("input.{index}.name"), text::trimmed("A name", &group.name, 1..=200));
        if !seen.insert(&group.id) {
            problems.add(
                Code::Invalid,
                format_args!("input.{index}.id"),
                format!("Group {} is listed twice.", group.id),
            );
        }
        for (position, id) in group.seller_ids.iter().enumerate() {
            known.check_seller(id, format_args!("input.{index}.sellerIds.{position}"), &mut problems);
        }
    }
    problems.finish()
}

async fn store(connection: &mut PgConnection, groups: &[SellerGroup]) -> Result<()> {
    sqlx::query(
        "WITH members AS (DELETE FROM group_members WHERE group_id = ANY($1))
         INSERT INTO seller_groups (id, name, type, active, accepts_trials)
         SELECT * FROM unnest($1::text[], $2::text[], $3::seller_type[], $4::boolean[], $5::boolean[])
         ON CONFLICT (id) DO UPDATE
         SET name = excluded.name, type = excluded.type, active = excluded.active,
             accepts_trials = excluded.accepts_trials",
    )
    .bind(column(groups, |group| &group.id))
    .bind(column(groups, |group| &group.name))
    .bind(column(groups, |group| group.group_type))
    .bind(column(groups, |group| group.active))
    .bind(column(groups, |group| group.accepts_trials))
    .execute(&mut *connection)
    .await?;
    let (group_ids, seller_ids): (Vec<_>, Vec<_>) =
        groups.iter().flat_map(|group| group.seller_ids.iter().map(|id| (&group.id, id))).unzip();
    sqlx::query(
        "WITH newcomers AS (UPDATE sellers SET has_lists = true WHERE id = ANY($2) AND NOT has_lists)
         INSERT INTO group_members (group_id, seller_id) SELECT * FROM unnest($1::text[], $2::text[])",
    )
    .bind(group_ids)
    .bind(seller_ids)
    .execute(connection)
    .await?;
    Ok(())
}

pub async fn update_assortment(
    connection: &mut PgConnection,
    actor: &Caller,
    id: &GroupId,
    add: &[SkuId],
    remove: &[SkuId],
    now: Time,
) -> Result<()> {
    Lock::Catalog.take(connection).await?;
    let group = by_ids(&mut *connection, &storable([&id.0])).await?.pop();
    let known = Known::load(connection, Vec::new(), add.iter().chain(remove).collect()).await?;
    let mut problems = Problems::default();
    if group.is_none() {
        problems.add(Code::NotFound, "groupId", format!("There is no group {id}. Upsert it first."));
    }
    for (index, id) in add.iter().enumerate() {
        known.check_sku(id, format_args!("add.{index}"), &mut problems);
    }
    for (index, id) in remove.iter().enumerate() {
        known.check_sku(id, format_args!("remove.{index}"), &mut problems);
        if add.contains(id) {
            problems.add(Code::Invalid, format_args!("remove.{index}"), format!("SKU {id} is also to be added."));
        }
    }
    problems.finish()?;

    let changed: Vec<SkuId> = sqlx::query_scalar(
        "WITH added AS (
             INSERT INTO assortments (group_id, sku_id) SELECT $1, unnest($2::text[])
             ON CONFLICT DO NOTHING RETURNING sku_id
         ), removed AS (
             DELETE FROM assortments WHERE group_id = $1 AND sku_id = ANY($3) RETURNING sku_id
         )
         SELECT * FROM added UNION ALL SELECT * FROM removed",
    )
    .bind(id)
    .bind(add)
    .bind(remove)
    .fetch_all(&mut *connection)
    .await?;
    if changed.is_empty() {
        return Ok(());
    }
    if let Some(group) = group.filter(|group| group.active && !group.seller_ids.is_empty()) {
        stale::note_skus(connection, Some(&group.seller_ids), changed).await?;
    }
    let detail = json!({ "add": add, "remove": remove });
    audit::record(connection, actor, now, "seller_group.assortment_changed", &[id], detail).await
}

pub async fn assortment(executor: impl PgExecutor<'_>, id: &GroupId, page: &Page<SkuId>) -> Result<Vec<Sku>> {
    Ok(sqlx::query_as(
        "SELECT s.*
         FROM (
             SELECT sku_id FROM assortments WHERE group_id = $1 AND sku_id > coalesce($2, '') ORDER BY sku_id LIMIT $3
         ) page
         JOIN skus s ON s.id = page.sku_id
         ORDER BY s.id",
    )
    .bind(id)
    .bind(&page.after)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}
