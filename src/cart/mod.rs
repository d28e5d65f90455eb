//! Prices a cart. A quote holds nothing.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{InputObject, SimpleObject};

use crate::activity::RangeId;
use crate::catalog::SkuId;
use crate::order::{History, Order, OrderStatus, Rejection, SaleState};
use crate::platform::caller::Attributes;
use crate::platform::clock::Time;
use crate::platform::database::distinct;
use crate::platform::error::{Code, Error, Result, UserError};
use crate::platform::money::Money;
use crate::platform::shop::Shop;
use crate::platform::text;
use crate::pricing::{Cached, OrdinaryPrices};
use crate::promotion::{GoodId, LotId, PromotionGood, RangeControls};

pub const MAX_LINES: usize = 200;

/// A line of a cart.
#[derive(InputObject)]
pub struct CartLineInput {
    /// The host shop's id.
    sku_id: SkuId,
    /// At least 1.
    quantity: i32,
    /// If false, the line gets the ordinary price even during a flash sale.
    #[graphql(default = true)]
    use_promotion: bool,
}

/// The current price of a cart.
#[derive(SimpleObject)]
pub struct CartQuote {
    /// In the order of the request.
    lines: Vec<CartLine>,
    /// The sum of the lines that can be bought.
    total: Money,
}

/// The current price of a cart line. All its units have the same price.
#[derive(SimpleObject)]
#[graphql(complex)]
pub struct CartLine {
    /// As in the request.
    sku_id: SkuId,
    /// As in the request.
    quantity: i32,
    /// Null for a SKU that cannot be bought; `notice` says why.
    unit_price: Option<Money>,
    /// `unitPrice` times `quantity`.
    total: Option<Money>,
    /// Why the line does not get its flash price, or any price.
    notice: Option<UserError>,
    #[graphql(skip)]
    pub good_id: Option<GoodId>,
    /// Absent if the price comes from a hold in a range that has ended.
    #[graphql(skip)]
    pub good: Option<PromotionGood>,
}

/// Returns the SKUs that a quote of `lines` needs.
pub fn list_sku_ids(lines: &[CartLineInput]) -> Result<Vec<SkuId>> {
    if lines.len() > MAX_LINES {
        return Err(Error::BadRequest(format!("A cart has {MAX_LINES} lines at most, not {}.", lines.len())));
    }
    Ok(distinct(lines.iter().map(|line| line.sku_id.clone()).filter(|id| text::check_id(&id.0).is_ok())))
}

/// Returns the restricted ranges among those of the goods of `skus`.
pub fn list_restricted_ranges(skus: &[&Cached]) -> Vec<RangeId> {
    distinct(skus.iter().flat_map(|sku| &sku.goods).filter(|good| good.is_restricted).map(|good| good.range_id))
}

/// What is known of the shopper whom a quote is for. For a visitor, all of it is empty.
pub struct CartShopper<'a> {
    /// From `order::list_cart_orders`.
    pub orders: &'a [(SkuId, Order)],
    pub attributes: Option<&'a Attributes>,
    pub is_flagged: bool,
}

/// `skus` are those of `list_sku_ids` that exist, and `ranges` those of `list_restricted_ranges`.
pub fn quote(
    shop: &Shop,
    max_abandoned_holds: u32,
    skus: &[&Cached],
    ranges: &[Arc<RangeControls>],
    shopper: CartShopper<'_>,
    lines: &[CartLineInput],
) -> CartQuote {
    let now = shop.now();
    let skus: foldhash::HashMap<_, _> = skus.iter().map(|sku| (&sku.pricing.sku_id, *sku)).collect();
    let mut cart = Cart {
        now,
        max_abandoned_holds,
        ranges,
        shopper,
        from_holds: HashMap::new(),
        from_stock: HashMap::new(),
        from_allowance: HashMap::new(),
    };
    let lines: Vec<_> = lines
        .iter()
        .enumerate()
        .map(|(index, line)| cart.quote_line(index, line, skus.get(&line.sku_id).copied()))
        .collect();
    CartQuote { total: shop.currency.sum(lines.iter().filter_map(|line| line.total)), lines }
}

/// The state of a quote: its inputs, and the units that earlier lines have claimed.
struct Cart<'a> {
    now: Time,
    max_abandoned_holds: u32,
    ranges: &'a [Arc<RangeControls>],
    shopper: CartShopper<'a>,
    from_holds: HashMap<GoodId, i32>,
    from_stock: HashMap<GoodId, i32>,
    from_allowance: HashMap<LotId, i64>,
}

impl Cart<'_> {
    fn quote_line(&mut self, index: usize, input: &CartLineInput, sku: Option<&Cached>) -> CartLine {
        let CartLineInput { sku_id, quantity, use_promotion } = input;
        let notice =
            |field, (code, message): (Code, &str)| Some(code.at(format_args!("lines.{index}.{field}"), message));
        let not_for_sale =
            || notice("skuId", (Code::NotFound, &format!("SKU {sku_id} is unknown, or not for sale now.")));
        let mut line = CartLine {
            sku_id: sku_id.clone(),
            quantity: *quantity,
            unit_price: None,
            total: None,
            notice: None,
            good_id: None,
            good: None,
        };
        let Some(sku) = sku.filter(|sku| !sku.pricing.discontinued) else {
            return CartLine { notice: not_for_sale(), ..line };
        };
        if *quantity < 1 {
            return CartLine {
                notice: notice("quantity", (Code::Invalid, &format!("quantity must be at least 1, not {quantity}."))),
                ..line
            };
        }

        let good = sku.good_at(self.now);
        match use_promotion.then(|| self.claim_flash_price(sku_id, &sku.pricing.ordinary, good, *quantity)).flatten() {
            Some(Ok((good_id, price))) => {
                line.unit_price = Some(price);
                line.good_id = Some(good_id);
                line.good = good.filter(|good| good.id == good_id).cloned();
            }
            _ if !sku.pricing.is_on_shelf(self.now) => line.notice = not_for_sale(),
            rejected => {
                line.unit_price = Some(sku.pricing.ordinary.get_price(self.now));
                line.notice = rejected
                    .and_then(Result::err)
                    .and_then(|rejection| notice("quantity", (rejection.get_code(), &rejection.get_message())));
            }
        }
        CartLine { total: line.unit_price.map(|price| price.times(*quantity)), ..line }
    }

    /// Returns `None` if no flash sale applies to the line. The shopper's holds are used first; further units need
    /// stock, eligibility and allowance.
    fn claim_flash_price(
        &mut self,
        sku_id: &SkuId,
        ordinary: &OrdinaryPrices,
        good: Option<&PromotionGood>,
        quantity: i32,
    ) -> Option<Result<(GoodId, Money), Rejection>> {
        let ordinary_price = ordinary.get_price(self.now);
        let holds = self
            .shopper
            .orders
            .iter()
            .filter(|(sku, order)| sku == sku_id && order.status == OrderStatus::Reserved)
            .map(|(_, order)| order)
            .filter(|order| order.unit_price <= ordinary_price);
        let held = |good_id| {
            let units: i32 = holds.clone().filter(|order| order.good_id == good_id).map(|order| order.quantity).sum();
            units - self.from_holds.get(&good_id).unwrap_or(&0)
        };
        if let Some(hold) = holds.clone().find(|hold| held(hold.good_id) >= quantity) {
            *self.from_holds.entry(hold.good_id).or_default() += quantity;
            return Some(Ok((hold.good_id, hold.unit_price)));
        }
        let Some(good) = good else { return holds.clone().next().map(|_| Err(Rejection::Ended)) };

        let held = held(good.id);
        let more = quantity - held;
        let mut history = History::from_orders(
            self.shopper.orders.iter().map(|(_, order)| order).filter(|order| order.id.lot_id == good.lot_id),
        );
        history.held += self.from_allowance.get(&good.lot_id).unwrap_or(&0);
        let range = self.ranges.iter().find(|range| range.range_id == good.range_id);
        let mut sale = SaleState {
            excluded_until: range
                .and_then(|range| range.restriction.find_exclusion_end(self.shopper.attributes, self.now)),
            is_shopper_flagged: self.shopper.is_flagged,
            ..good.into()
        };
        sale.remaining -= self.from_stock.get(&good.id).unwrap_or(&0);
        if let Some(rejection) = sale.find_rejection(history, more, self.max_abandoned_holds, self.now) {
            return Some(Err(rejection));
        }
        *self.from_holds.entry(good.id).or_default() += held;
        *self.from_stock.entry(good.id).or_default() += more;
        *self.from_allowance.entry(good.lot_id).or_default() += i64::from(more);
        Some(Ok((good.id, ordinary.cap_price(good.price, self.now))))
    }
}
