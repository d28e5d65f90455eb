//! The caller, as the server reads it from the token.

use async_graphql::{Context, ID, Object, SimpleObject};

use super::context::get_request;
use crate::platform::caller::{Role, SellerId};

#[derive(Default)]
pub struct ViewerQuery;

#[Object]
impl ViewerQuery {
    /// The caller, as the server reads it from the token's claims. Null for an anonymous caller.
    async fn viewer(&self, context: &Context<'_>) -> Option<Viewer> {
        let request = get_request(context);
        let caller = request.get_staff_caller().or_else(|| request.caller())?;
        Some(Viewer {
            subject: ID(caller.subject.clone()),
            roles: caller.iter_roles().map(|caller| caller.role).collect(),
            seller_id: caller.iter_roles().find_map(|caller| caller.seller_id.clone()),
        })
    }
}

/// The bearer of the request's token.
#[derive(SimpleObject)]
struct Viewer {
    /// The token's subject. For a shopper it is the `shopperId`.
    subject: ID,
    /// The token's roles, in the order operator, service, seller, shopper.
    roles: Vec<Role>,
    /// The seller that the caller acts for. Null without the role `SELLER`.
    seller_id: Option<SellerId>,
}
