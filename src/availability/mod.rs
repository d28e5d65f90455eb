//! What each seller can procure, replenish and sell. `rules` decides, on what `facts` reads from
//! Postgres. Every write leaves a note in `stale`, `refresh` carries it on to the `lists` in Redis,
//! and `read` trusts those only while they are known to be current.

mod facts;
pub mod groups;
mod known;
mod lists;
mod pass;
pub mod read;
pub mod refresh;
mod rules;
pub mod stale;
pub mod stocks;
pub mod sync;
mod union;

pub use self::rules::{Kind, Reason};
use crate::catalog::{SellerId, SellerType};

crate::host_id!(GroupId);

/// Whose list: a seller's, or the union over the sellers of a type.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Seller(&'a SellerId),
    Type(SellerType),
}
