//! The authenticated caller and its roles.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

crate::host_id!(SellerId);
crate::host_id!(ShopperId);

// The order of the variants is their precedence, lowest first.
/// What a token's bearer may do. A token with several roles has the rights of all of them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum, async_graphql::Enum,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Buys, joins waitlists and draws prizes.
    Shopper,
    /// Applies to activities with one seller's SKUs.
    Seller,
    /// The host shop's back end: syncs the catalog, confirms payments and acts for shoppers.
    Service,
    /// Plans and controls sales.
    Operator,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The host's data about a shopper, such as age or total spend.
pub type Attributes = serde_json::Map<String, serde_json::Value>;

/// The bearer of a verified token, acting in one role.
#[derive(Clone, Debug)]
pub struct Caller {
    pub subject: String,
    pub role: Role,
    /// Set only if `role` is `Seller`.
    pub seller_id: Option<SellerId>,
    pub attributes: Option<Arc<Attributes>>,
    /// Identifies the person across accounts. Set only if `role` is `Shopper`.
    pub identity: Option<String>,
    /// The same bearer in the token's role of next lower precedence.
    pub next_role: Option<Box<Caller>>,
}

impl Caller {
    /// Creates an actor with one role and no other claim, for work that no request is running.
    pub fn new(subject: impl Into<String>, role: Role) -> Self {
        Self { subject: subject.into(), role, seller_id: None, attributes: None, identity: None, next_role: None }
    }

    /// Iterates over the bearer in each of its roles, in descending precedence.
    pub fn iter_roles(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |caller| caller.next_role.as_deref())
    }

    /// Returns the bearer in its highest role among `roles`.
    pub fn find_role(&self, roles: &[Role]) -> Option<&Self> {
        self.iter_roles().find(|caller| roles.contains(&caller.role))
    }

    /// Returns `None` unless `role` is `Shopper`.
    pub fn shopper_id(&self) -> Option<ShopperId> {
        (self.role == Role::Shopper).then(|| ShopperId(self.subject.clone()))
    }

    pub fn is_staff(&self) -> bool {
        self.role != Role::Shopper
    }

    /// Returns whether the caller may access the data of `owner`. A seller may access only its own.
    pub fn covers(&self, owner: Option<&SellerId>) -> bool {
        self.role != Role::Seller || self.seller_id.as_ref() == owner
    }
}
