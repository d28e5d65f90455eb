//! Audience trees.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{Context, Json, Object, SimpleObject};

use super::lotteries::visible;
use crate::app::App;
use crate::graphql::connection::{Connection, connection};
use crate::graphql::context::get_request;
use crate::graphql::loader::Load;
use crate::graphql::roles::OPERATOR;
use crate::graphql::shopper::resolve_attributes;
use crate::graphql::{Nullable, RequestContext, nullable, split};
use crate::lottery::Lottery;
use crate::lottery::audience::{self, AudienceTree, AudienceTreeInput, TreeId};
use crate::platform::caller::Attributes;
use crate::platform::error::{Result, UserError};
use crate::platform::page::Page;

#[derive(Default)]
pub struct AudienceQuery;

#[Object]
impl AudienceQuery {
    /// The lottery that an audience tree selects for the caller; null if there is none, or it was never approved. For
    /// shoppers, using their token's `attributes`, and for the service.
    async fn lottery_for(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The tree's id.")] audience_tree_id: TreeId,
        #[graphql(desc = "The shopper's attributes. Only for the service role.")] attributes: Option<Json<Attributes>>,
    ) -> Nullable<Lottery> {
        let request = get_request(context);
        nullable(async {
            let attributes = resolve_attributes(request, attributes)?;
            let tree = request.load::<Arc<AudienceTree>>(audience_tree_id).await?;
            visible(request, tree.and_then(|tree| tree.leads_to(attributes.as_deref()))).await
        })
        .await
    }

    /// An audience tree. For operators.
    async fn audience_tree(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The tree's id.")] id: TreeId,
    ) -> Nullable<Arc<AudienceTree>> {
        nullable(for_operator(get_request(context), id)).await
    }

    /// Audience trees, newest first. For operators.
    async fn audience_trees(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<AudienceTree>> {
        let request = get_request(context);
        request.require(OPERATOR)?;
        let page = Page::new(first, after)?;
        connection(&page, audience::list(request.reads(), &page).await?, |tree| tree.id)
    }

    /// Evaluates a tree for sample attributes; null for an unknown tree. For operators.
    async fn audience_route(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The tree's id.")] audience_tree_id: TreeId,
        #[graphql(desc = "An object, as in a shopper's token.")] attributes: Json<Attributes>,
    ) -> Nullable<AudienceRoute> {
        let request = get_request(context);
        nullable(async {
            let Some(tree) = for_operator(request, audience_tree_id).await? else { return Ok(None) };
            let route = tree.route(Some(&attributes));
            Ok(Some(AudienceRoute { path: route.path, lottery: visible(request, route.lottery_id).await? }))
        })
        .await
    }
}

async fn for_operator(request: &RequestContext, id: TreeId) -> Result<Option<Arc<AudienceTree>>> {
    request.require(OPERATOR)?;
    request.load(id).await
}

/// The path through an audience tree for given attributes.
#[derive(SimpleObject)]
struct AudienceRoute {
    /// The keys of the visited nodes, from the root to a leaf or to the node at which no branch matched.
    path: Vec<String>,
    /// The leaf's lottery; null if the path does not reach a leaf.
    lottery: Option<Lottery>,
}

/// The result of saving an audience tree.
#[derive(SimpleObject)]
struct AudienceTreePayload {
    /// The committed state; null if the request was rejected.
    audience_tree: Option<AudienceTree>,
    /// One error for each invalid field.
    user_errors: Vec<UserError>,
}

async fn save(request: &RequestContext, id: Option<TreeId>, input: AudienceTreeInput) -> Result<AudienceTreePayload> {
    let actor = request.require(OPERATOR)?;
    let outcome =
        transact!(request, |transaction| audience::save(transaction, request.shop(), actor, id, &input).await);
    split(outcome).map(|(audience_tree, user_errors)| AudienceTreePayload { audience_tree, user_errors })
}

#[derive(Default)]
pub struct AudienceMutation;

#[Object]
impl AudienceMutation {
    /// Creates an audience tree. It restricts no lottery until `lotteryBind` is called. For operators.
    async fn audience_tree_create(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The whole tree.")] input: AudienceTreeInput,
    ) -> Result<AudienceTreePayload> {
        save(get_request(context), None, input).await
    }

    /// Replaces an audience tree. A bound lottery that no longer has a leaf accepts no draws. For operators.
    async fn audience_tree_update(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The tree's id.")] id: TreeId,
        #[graphql(desc = "The whole tree.")] input: AudienceTreeInput,
    ) -> Result<AudienceTreePayload> {
        save(get_request(context), Some(id), input).await
    }
}

impl Load for Arc<AudienceTree> {
    type Key = TreeId;

    async fn load(app: &App, ids: &[TreeId]) -> Result<HashMap<TreeId, Self>> {
        Ok(audience::by_ids(app.reads(), ids).await?.into_iter().map(|tree| (tree.id, Arc::new(tree))).collect())
    }
}
