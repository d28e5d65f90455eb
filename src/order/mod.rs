//! Orders, and everything else that moves a good's units.
//!
//! `service` takes requests, and `rejection_cache` rejects the hopeless ones from memory. For the others a batch fills
//! a `state` (from `lot_cache`, or by `load` under the lots' locks), decides by `rules`, and stores the result by `write`.
//! `allocation` divides a SKU's stock among its goods, with the same state and the same write.

pub mod allocation;
mod batch;
mod buyers;
mod by_shopper;
mod events;
mod flags;
mod history;
mod history_entry;
mod holds;
mod input;
mod load;
mod lot_cache;
mod model;
mod payments;
#[cfg(test)]
mod property_tests;
mod read;
mod rejection;
mod rejection_cache;
mod request;
mod rules;
mod search;
mod service;
mod state;
mod status;
mod updates;
mod waitlist;
mod waitlist_append;
mod write;

pub use self::flags::list_flagged_shoppers;
pub use self::history::MAX_HISTORY_ENTRIES;
pub use self::history_entry::OrderHistoryEntry;
pub use self::holds::cancel_holds;
pub use self::input::{InputForm, MAX_CART_LINES};
pub use self::model::{Order, OrderId, OrderStatus, Refund};
pub use self::payments::{PaymentListener, Payments};
pub use self::read::{
    OrderKey, OrderSelection, list_activity_orders, list_by_ids, list_cart_orders, list_shopper_orders,
};
pub use self::rejection::Rejection;
pub use self::request::OrderTransition;
pub use self::rules::{History, SaleState};
pub use self::search::{OrderFilter, OrderSearch};
pub use self::service::{Buyer, OrderService};
pub use self::waitlist::load_positions as load_waitlist_positions;
pub use self::waitlist_append::{append_to_waitlists, schedule_waitlist_allocation};

pub use self::status::PromotionGoodStatus;
pub use self::updates::OrderUpdates;
