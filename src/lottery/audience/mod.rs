//! Audience trees: which lottery a shopper's attributes lead to.

mod edit;

use async_graphql::{InputObject, SimpleObject};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgExecutor};

pub use self::edit::{AudienceTreeInput, save};
use super::LotteryId;
use crate::audience::AudienceOperator;
use crate::platform::caller::Attributes;
use crate::platform::error::Result;
use crate::platform::page::Page;

crate::serial_id!(TreeId);

/// The most nodes on a path, its leaf included.
const MAX_DEPTH: usize = 20;
pub const MAX_NODES: usize = 200;
pub const MAX_BRANCHES: usize = 50;

/// A decision tree that selects a lottery from a shopper's attributes. For operators.
#[derive(Clone, FromRow, SimpleObject)]
pub struct AudienceTree {
    /// Its id, for `lotteryFor`.
    pub id: TreeId,
    /// The name shown to operators.
    pub name: String,
    /// The tree's nodes, with the root first.
    #[sqlx(json)]
    nodes: Vec<AudienceNode>,
}

/// A test of one attribute, with `branches`; or a leaf, with `lotteryId`.
#[derive(Clone, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "AudienceNodeInput")]
#[serde(rename_all = "camelCase")]
struct AudienceNode {
    /// The key that branches refer to: 1 to 100 characters, unique in the tree.
    key: String,
    /// The attribute's name, such as `gender`, `age`, `firstOrder`, `totalSpend` or `loyalty`.
    attribute: Option<String>,
    /// Up to 50. The first that matches is taken; a missing attribute matches none.
    #[graphql(default)]
    branches: Vec<AudienceBranch>,
    /// The lottery that a leaf selects.
    lottery_id: Option<LotteryId>,
}

/// A condition on a node's attribute, and the node to go to if it matches.
#[derive(Clone, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "AudienceBranchInput")]
struct AudienceBranch {
    /// How the attribute is compared.
    operator: AudienceOperator,
    /// The values to compare with, as strings: "30", "true", "gold". One value, or up to 100 for `ONE_OF`.
    values: Vec<String>,
    /// The `key` of the next node.
    to: String,
}

/// The path through an audience tree for given attributes.
pub struct Route {
    pub path: Vec<String>,
    pub lottery_id: Option<LotteryId>,
}

impl AudienceTree {
    pub fn route(&self, attributes: Option<&Attributes>) -> Route {
        let nodes: Vec<_> = self.walk(attributes).collect();
        let lottery_id = nodes.last().and_then(|node| node.lottery_id);
        Route { path: nodes.iter().map(|node| node.key.clone()).collect(), lottery_id }
    }

    pub fn leads_to(&self, attributes: Option<&Attributes>) -> Option<LotteryId> {
        self.walk(attributes).last()?.lottery_id
    }

    pub(super) fn names(&self, lottery_id: LotteryId) -> bool {
        self.nodes.iter().any(|node| node.lottery_id == Some(lottery_id))
    }

    fn walk(&self, attributes: Option<&Attributes>) -> impl Iterator<Item = &AudienceNode> {
        std::iter::successors(self.nodes.first(), move |node| {
            let attribute = attributes?.get(node.attribute.as_ref()?)?;
            let branch = node.branches.iter().find(|branch| branch.operator.matches(attribute, &branch.values))?;
            self.nodes.iter().find(|node| node.key == branch.to)
        })
    }
}

pub async fn by_ids(executor: impl PgExecutor<'_>, ids: &[TreeId]) -> Result<Vec<AudienceTree>> {
    Ok(sqlx::query_as("SELECT * FROM audience_trees WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

/// Newest first.
pub async fn list(executor: impl PgExecutor<'_>, page: &Page<TreeId>) -> Result<Vec<AudienceTree>> {
    Ok(sqlx::query_as("SELECT * FROM audience_trees WHERE ($1::bigint IS NULL OR id < $1) ORDER BY id DESC LIMIT $2")
        .bind(page.after)
        .bind(page.limit())
        .fetch_all(executor)
        .await?)
}
