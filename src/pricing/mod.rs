//! What a SKU costs, and whether it is on the shelf, at any instant.

mod announce;
mod cache;
mod lowest;
mod ordinary;
mod schedule;
mod sku_pricing;

pub use self::announce::{announce, due_skus, next_due};
pub use self::cache::{Cached, MAX_INVALIDATED, PriceCache, invalidate, invalidate_all};
pub use self::lowest::{LOOK_BACK, LowestPrice, LowestPriceKey, load_lowest_prices};
pub use self::ordinary::{DisplayedPrices, OrdinaryPrices, Window, load_ordinary_prices};
pub use self::schedule::{MAX_RULES, PriceRule, PriceRuleInput, record_former_states, scheduled, set_rules};
pub use self::sku_pricing::{FlashOffer, FormerPrice, SkuPricing, load_sku_pricing, with_hidden_siblings};
