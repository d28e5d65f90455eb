//! A good's status, as a storefront labels it.

use async_graphql::Enum;

use super::rejection::Rejection;
use super::rules::SaleState;
use crate::platform::clock::Time;
use crate::promotion::PromotionGood;

/// The status of a promotion good. The first value that applies is returned, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum PromotionGoodStatus {
    /// Its range has not started, or is a raffle that waits for its draw.
    Upcoming,
    /// Its range is over, or its SKU is discontinued.
    Ended,
    /// An operator has paused its sale.
    Paused,
    /// It has units that a new shopper can order.
    OnSale,
    /// No unit is available, but some are held and may be released. The waitlist gets those first.
    AllHeld,
    /// No unit is free or held.
    SoldOut,
}

impl PromotionGood {
    pub fn get_status(&self, is_discontinued: bool, now: Time) -> PromotionGoodStatus {
        // Those who can read a draft see the status that it would have once released.
        match (SaleState { is_public: true, is_discontinued, ..self.into() }).find_stock_rejection(1, now) {
            None => PromotionGoodStatus::OnSale,
            Some(Rejection::NotRevealed { .. } | Rejection::NotStarted { .. } | Rejection::RaffleNotDrawn) => {
                PromotionGoodStatus::Upcoming
            }
            Some(Rejection::Paused) => PromotionGoodStatus::Paused,
            Some(Rejection::SoldOut { .. }) if self.remaining > 0 || self.reserved > 0 => PromotionGoodStatus::AllHeld,
            Some(Rejection::SoldOut { .. }) => PromotionGoodStatus::SoldOut,
            Some(_) => PromotionGoodStatus::Ended,
        }
    }
}
