//! Stored rows that break an invariant fail the batch that meets them.

use super::earning::earned_input;
use super::*;

#[tokio::test]
async fn a_refund_fails_and_changes_nothing_if_its_awards_prize_is_missing() {
    let shop = Shop::open().await;
    let good = Sale::of(1).set_up(&shop).await.good;
    let lottery = shop.operator().launch(earned_input(json!({}), 1)).await;
    let (ann, service) = (shop.shopper("ann"), shop.service());
    let order = service.confirm(&ann.buy(&good, 1).await.accepted().id()).await.accepted().id();
    ann.draw(&lottery).await.accepted();
    sqlx::raw_sql("UPDATE draws SET prize_number = 2").execute(&mut shop.sql().await).await.unwrap();
    let (query, variables) = operation("mutation", "orderRefund", &[id(&order)], USER_ERRORS);

    assert_eq!(service.send(&query, variables).await.code(), "INTERNAL");
    assert_eq!(service.order_status(&order).await, "CONFIRMED");
}
