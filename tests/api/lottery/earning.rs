//! Draws that orders earn and the service grants, and what a refund takes back.

use super::*;

/// A sale, and a lottery of five codes in which every draw is earned and wins.
struct Fixture {
    shop: Shop,
    good: String,
    lottery: String,
}

/// A lottery of `quantity` mugs in which every draw is earned and wins.
pub(super) fn earned_input(earning: Value, quantity: i64) -> Value {
    with(lottery_input(&[prize("Mug", "1", quantity)]), json!({ "drawsPerShopper": 0, "earning": earning }))
}

impl Fixture {
    async fn open() -> Self {
        Self::open_with(json!({})).await
    }

    /// `changes` replaces fields of the lottery's input.
    async fn open_with(changes: Value) -> Self {
        let shop = Shop::open().await;
        let good = Sale::of(100).limit(100).hours(10, 18).set_up(&shop).await.good;
        let earned = json!({ "drawsPerShopper": 0, "earning": { "holdSeconds": 3_600 } });
        let input = with(lottery_input(&[prize_of_kind("REDEEM_CODE", 5)]), earned);
        let lottery = shop.operator().launch(with(input, changes)).await;
        Self { shop, good, lottery }
    }

    /// Ann buys and pays; returns the order.
    async fn pay(&self) -> String {
        let order = self.shop.shopper("ann").buy(&self.good, 1).await.accepted().id();
        self.shop.service().confirm(&order).await.accepted().id()
    }

    async fn refund(&self, order: &str) {
        self.shop.service().refund(order, true).await.accepted();
    }

    async fn draw(&self) -> Value {
        self.shop.shopper("ann").draw(&self.lottery).await
    }

    async fn get_draws_left(&self, lottery: &str) -> i64 {
        self.shop.shopper("ann").read("lottery", lottery, "shopperDrawsLeft").await["shopperDrawsLeft"].number()
    }

    /// The status of each draw's award, oldest first; null for a draw that won nothing.
    async fn list_award_statuses(&self) -> Vec<Value> {
        let draws = self.shop.operator().list_draws(&self.lottery).await;
        draws.iter().rev().map(|draw| draw["award"]["status"].clone()).collect()
    }

    async fn grant(&self, lottery: &str, count: i64) -> Value {
        let input = json!({ "lotteryId": lottery, "shopperId": "ann", "idempotencyKey": "gift", "count": count });
        self.shop.service().mutate("drawsGrant", &[("input", "DrawsGrantInput!", input)], "shopperDrawsLeft").await
    }
}

#[tokio::test]
async fn buying_drawing_and_refunding_leaves_nothing_and_the_prize_in_stock() {
    let mut fixture = Fixture::open().await;
    let (ann, operator) = (fixture.shop.shopper("ann"), fixture.shop.operator());
    ann.buy(&fixture.good, 1).await.accepted();
    assert_eq!(fixture.draw().await.outcome(), "LIMIT_REACHED");

    let order = fixture.pay().await;
    let held = fixture.draw().await.accepted()["award"].clone();
    assert_eq!([&held["status"], &held["code"], &held["content"]], [&json!("HELD"), &json!(null), &json!(null)]);
    assert_eq!(operator.get_remaining_prizes(&fixture.lottery).await, [4]);
    fixture.refund(&order).await;

    let revoked = with(held.clone(), json!({ "status": "REVOKED", "heldUntil": null }));
    assert_eq!(ann.get_award(&held.id()).await, revoked);
    assert_eq!(operator.get_remaining_prizes(&fixture.lottery).await, [5]);
    assert_eq!(fixture.draw().await.outcome(), "LIMIT_REACHED");
    fixture.refund(&order).await;
    fixture.shop.travel_to(at(TODAY, "13:00:00")).await;
    fixture.shop.await_events("award.revoked", 1).await;
    assert_eq!(fixture.shop.events_of("draws.revoked").await[0]["orderId"], order);
    assert_eq!(ann.get_award(&held.id()).await, revoked);
    assert_eq!(operator.get_remaining_prizes(&fixture.lottery).await, [5]);
}

#[tokio::test]
async fn a_refund_revokes_an_unspent_draw_and_counts_a_spent_one_against_the_next() {
    let fixture = Fixture::open().await;
    let unspent = fixture.pay().await;
    fixture.shop.service().confirm(&unspent).await.accepted();
    assert_eq!(fixture.get_draws_left(&fixture.lottery).await, 1);
    fixture.refund(&unspent).await;
    assert_eq!(fixture.draw().await.outcome(), "LIMIT_REACHED");

    let spent = fixture.pay().await;
    fixture.draw().await.accepted();
    fixture.refund(&spent).await;
    fixture.pay().await;
    assert_eq!(fixture.get_draws_left(&fixture.lottery).await, 0);
    assert_eq!(fixture.draw().await.outcome(), "LIMIT_REACHED");

    fixture.pay().await;
    assert_eq!([fixture.draw().await.outcome(), fixture.draw().await.outcome()], ["OK", "LIMIT_REACHED"]);
}

#[tokio::test]
async fn refunding_the_order_that_made_up_for_a_debt_takes_the_award_won_in_its_place() {
    let fixture = Fixture::open().await;
    let spent = fixture.pay().await;
    fixture.draw().await.accepted();
    fixture.refund(&spent).await;
    let (making_up, _) = (fixture.pay().await, fixture.pay().await);
    let won = fixture.draw().await.accepted().id();

    fixture.refund(&making_up).await;

    assert_eq!(fixture.shop.shopper("ann").get_award(&won).await["status"], "REVOKED");
    assert_eq!(fixture.shop.operator().get_remaining_prizes(&fixture.lottery).await, [5]);
}

#[tokio::test]
async fn a_refund_revokes_the_latest_draws_award_and_only_while_that_is_held() {
    let mut fixture = Fixture::open().await;
    let ann = fixture.shop.shopper("ann");
    let (first, second) = (fixture.pay().await, fixture.pay().await);
    let (kept, lost) = (fixture.draw().await.accepted().id(), fixture.draw().await.accepted().id());

    fixture.refund(&first).await;
    fixture.shop.travel_to(at(TODAY, "11:45:00")).await;
    fixture.refund(&second).await;

    wait_until("CODE-0", async || ann.get_award(&kept).await["code"].clone()).await;
    assert_eq!(ann.get_award(&lost).await["status"], "REVOKED");
    assert_eq!(fixture.shop.operator().get_remaining_prizes(&fixture.lottery).await, [4]);
}

#[tokio::test]
async fn refunding_the_orders_whose_draws_lost_keeps_only_the_first_draws() {
    let strategy = strategy_input("SINGLE", &[prize("Phone", "1", 5)]);
    let fixture = Fixture::open_with(json!({ "strategy": strategy })).await;
    let operator = fixture.shop.operator();
    let phone = &operator.get_strategy(&fixture.lottery).await["prizes"][0];
    let mut losing_orders = Vec::new();
    for index in 0..40 {
        let is_winner = index % 8 == 3;
        operator.exclude(phone, if is_winner { "NOBODY" } else { "EVERYBODY" }).await;
        let order = fixture.pay().await;
        assert_eq!(fixture.draw().await.accepted()["award"].is_object(), is_winner);
        losing_orders.extend((!is_winner).then_some(order));
    }

    for order in &losing_orders {
        fixture.refund(order).await;
    }

    let mut statuses = fixture.list_award_statuses().await;
    statuses.retain(|status| !status.is_null());
    assert_eq!(statuses, ["HELD", "REVOKED", "REVOKED", "REVOKED", "REVOKED"]);
    assert_eq!(operator.get_remaining_prizes(&fixture.lottery).await, [4]);
    assert_eq!(fixture.get_draws_left(&fixture.lottery).await, 0);
    fixture.shop.assert_counters_agree();
}

#[tokio::test]
async fn an_order_at_price_zero_earns_no_draw() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let activity = shop.operator().announce_activity(activity_input(TODAY)).await.accepted().id();
    let applications =
        json!([with(application_input("voucher"), json!({ "price": "0.00" })), application_input("lamp")]);
    let goods = shop.put_on_sale(&activity, applications).await;
    let lottery = shop.operator().launch(earned_input(json!({}), 5)).await;
    let ann = shop.shopper("ann");

    for (good, expected) in goods.iter().zip(["LIMIT_REACHED", "OK"]) {
        shop.service().confirm(&ann.buy(good, 1).await.accepted().id()).await.accepted();
        assert_eq!(ann.draw(&lottery).await.outcome(), expected);
    }
}

#[tokio::test]
async fn a_refunded_draw_returns_to_total_draws_once_and_the_lottery_still_verifies() {
    let mut fixture = Fixture::open_with(json!({ "totalDraws": 1 })).await;
    let (bob, lottery) = (fixture.shop.shopper("bob"), fixture.lottery.clone());
    fixture.shop.service().confirm(&bob.buy(&fixture.good, 1).await.accepted().id()).await.accepted();
    let order = fixture.pay().await;
    let refunded = fixture.draw().await.accepted().id();
    assert_eq!(bob.draw(&lottery).await.outcome(), "SOLD_OUT");

    fixture.refund(&order).await;
    fixture.refund(&fixture.pay().await).await;

    assert_eq!(fixture.shop.operator().get_lottery(&lottery).await["remainingDraws"], 1);
    assert_eq!(bob.draw(&lottery).await.accepted()["number"], 2);
    assert_eq!(fixture.draw().await.outcome(), "SOLD_OUT");
    assert_eq!(fixture.shop.operator().read("draw", &refunded, "refunded").await["refunded"], true);
    fixture.shop.assert_counters_agree();
    proof::finish_lottery(&mut fixture.shop, &lottery).await;
    let (passed, output) = proof::run_verify(&fixture.shop, &lottery, &[]).await;
    assert!(passed && output.contains("all 2 draws"), "{output}");
}

#[tokio::test]
async fn a_flagged_shoppers_awards_stay_held_and_revocable_until_the_flag_is_cleared() {
    let mut fixture = Fixture::open().await;
    let (bob, service) = (fixture.shop.shopper("bob"), fixture.shop.service());
    let orders = [fixture.pay().await, fixture.pay().await];
    let kept = fixture.draw().await.accepted().id();
    fixture.draw().await.accepted();
    service.confirm(&bob.buy(&fixture.good, 1).await.accepted().id()).await.accepted();
    let last_due = bob.draw(&fixture.lottery).await.accepted().id();
    service.flag_shopper("ann", true).await;

    fixture.shop.travel_to(at(TODAY, "12:00:00")).await;

    wait_until("DELIVERED", async || bob.get_award(&last_due).await["status"].clone()).await;
    assert_eq!(service.mutate("awardAcknowledge", &[id(&kept)], "award { id }").await.outcome(), "WRONG_STATUS");
    assert_eq!(fixture.list_award_statuses().await, ["HELD", "HELD", "DELIVERED"]);
    fixture.refund(&orders[0]).await;
    service.flag_shopper("ann", false).await;
    wait_until(["DELIVERED", "REVOKED", "DELIVERED"], async || fixture.list_award_statuses().await).await;
}

#[tokio::test]
async fn an_award_stays_held_for_the_refund_period_of_the_order_that_now_pays_for_it() {
    let mut fixture = Fixture::open().await;
    let first_order = fixture.pay().await;
    let award = fixture.draw().await.accepted().id();
    fixture.shop.travel_to(at(TODAY, "11:15:00")).await;
    let second_order = fixture.pay().await;

    fixture.refund(&first_order).await;

    let held_until = fixture.shop.operator().get_award(&award).await["heldUntil"].instant();
    assert!(held_until >= at(TODAY, "12:15:00"), "{held_until}");
    fixture.shop.travel_to(at(TODAY, "12:00:00")).await;
    fixture.refund(&second_order).await;
    assert_eq!(fixture.list_award_statuses().await, ["REVOKED"]);
}

#[tokio::test]
async fn an_order_earns_only_in_running_lotteries_that_ask_for_it() {
    let fixture = Fixture::open().await;
    let operator = fixture.shop.operator();
    let today = operator.board(None).await.id();
    let other = operator.draft_activity(activity_input(TOMORROW)).await.accepted().id();
    let launch = async |earning, changes| operator.launch(with(earned_input(earning, 1), changes)).await;
    let lotteries = [
        (launch(json!({ "activityId": today }), json!({})).await, 1),
        (launch(json!({ "activityId": other }), json!({})).await, 0),
        (launch(json!({ "byOrders": false }), json!({})).await, 0),
        (launch(json!({}), json!({ "startsAt": at(TODAY, "14:00:00") })).await, 0),
        (fixture.lottery.clone(), 0),
    ];
    operator.transition(&fixture.lottery, "CLOSE").await.accepted();

    fixture.pay().await;

    for (lottery, earned) in lotteries {
        assert_eq!(fixture.get_draws_left(&lottery).await, earned, "lottery {lottery}");
    }
}

#[tokio::test]
async fn the_service_grants_draws_once_on_top_of_the_free_ones_and_can_revoke_them() {
    let fixture = Fixture::open().await;
    let (ann, operator) = (fixture.shop.shopper("ann"), fixture.shop.operator());
    let lottery = operator.launch(with(earned_input(json!({}), 5), json!({ "drawsPerShopper": 1 }))).await;
    let plain = operator.launch(lottery_input(&[prize("Mug", "1", 1)])).await;
    let revoke = async |key: &str| {
        let input = json!({ "lotteryId": lottery, "shopperId": "ann", "idempotencyKey": key });
        fixture.shop.service().mutate("drawsRevoke", &[("input", "DrawsRevokeInput!", input)], "shopperDrawsLeft").await
    };

    assert_eq!([fixture.grant(&lottery, 3).await.accepted(), fixture.grant(&lottery, 3).await.accepted()], [4, 4]);
    assert_eq!(fixture.grant(&lottery, 2).await.problems(), ["IDEMPOTENCY_CONFLICT input.idempotencyKey"]);
    assert_eq!(fixture.grant(&lottery, 0).await.problems(), ["INVALID input.count"]);
    assert_eq!(fixture.grant(&plain, 1).await.problems(), ["INVALID input.lotteryId"]);
    ann.draw_prize_names(&lottery, 3).await;
    assert_eq!(revoke("other").await.problems(), ["NOT_FOUND input.idempotencyKey"]);
    assert_eq!(revoke("gift").await.accepted(), 0);

    let statuses: Vec<Value> =
        ann.list_draws(&lottery).await.iter().map(|draw| draw["award"]["status"].clone()).collect();
    assert_eq!(statuses, ["REVOKED", "REVOKED", "DELIVERED"]);
    assert_eq!(fixture.grant(&lottery, 3).await.accepted(), 0);
}

#[tokio::test]
async fn a_draw_that_races_its_refund_on_another_node_never_keeps_its_prize() {
    let mut shop = Shop::prepare().await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    let good = Sale::of(200).set_up(&shop).await.good;
    let lottery = shop.operator().launch(earned_input(json!({}), 200)).await;

    let outcomes = run_concurrently(200, async |n| {
        let (shopper, service) = (shop.shopper(&format!("shopper-{n}")), shop.service().via(&nodes[1]));
        let order = shopper.buy(&good, 1).await.accepted().id();
        service.confirm(&order).await.accepted();
        let refund = async {
            sleep_ms(n as u64 % 10).await;
            service.refund(&order, true).await.accepted()
        };
        tokio::join!(shopper.draw(&lottery), refund).0
    })
    .await;

    let draws = shop.operator().list_draws(&lottery).await;
    assert_eq!(draws.len(), count_outcomes(&outcomes)["OK"]);
    assert!(draws.iter().all(|draw| draw["award"]["status"] == "REVOKED"), "{draws:?}");
    assert_eq!(shop.operator().get_remaining_prizes(&lottery).await, [200]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn check_recomputes_the_counters_of_draws_prizes_and_grants() {
    let fixture = Fixture::open().await;
    let order = fixture.pay().await;
    fixture.draw().await.accepted();
    fixture.refund(&order).await;
    fixture.shop.assert_counters_agree();

    let damage = "UPDATE lotteries SET draw_count = 2;
        UPDATE strategies SET remaining = '{4}', codes_given = '{1}';
        UPDATE draws SET refunded = false";
    sqlx::raw_sql(damage).execute(&mut fixture.shop.sql().await).await.unwrap();

    let (agree, printed) = fixture.shop.check();
    assert!(!agree && printed.contains("5 differences"), "{printed}");
}
