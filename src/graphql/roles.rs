//! The sets of roles that resolvers ask for.

use crate::platform::caller::Role::{self, Operator, Seller, Service, Shopper};

pub const OPERATOR: &[Role] = &[Operator];
pub const SERVICE: &[Role] = &[Service];
/// The marketplace: its people, and its back end.
pub const HOST: &[Role] = &[Operator, Service];
pub const HOST_AND_SELLER: &[Role] = &[Operator, Service, Seller];
pub const APPLICANTS: &[Role] = &[Seller, Operator];
/// The service acts for a shopper whom it names.
pub const BUYERS: &[Role] = &[Shopper, Service];
/// A shopper reads only their own orders, and a seller only those for its goods.
pub const ORDER_READERS: &[Role] = &[Shopper, Seller, Operator, Service];
/// Of draws and awards. A shopper reads only their own.
pub const READERS: &[Role] = &[Shopper, Operator, Service];
