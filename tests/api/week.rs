//! A week of sales on two nodes, through the API only.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use crate::imports::post_import;
use crate::support::*;

const WRONG_PRICE: &str = "0.99";
const ERASED_SHOPPER: &str = "zelda";

/// Operators and the service use the first node and shoppers the second, so each control has to reach another node.
struct Week {
    shop: Shop,
    shopper_node: Node,
    /// The 72-hour sale from day 1 to day 3, in the default channel.
    sale_id: String,
    /// The ids of its ranges by name, and of its goods by SKU.
    range_ids: BTreeMap<String, String>,
    good_ids: BTreeMap<String, String>,
    /// One activity for each of the days 0 to 6, in the channel `app`.
    daily_deal_ids: Vec<String>,
}

#[tokio::test]
async fn a_week_of_overlapping_sales_with_corrections_reconciles_with_its_events() {
    let mut week = Week::plan_sales().await;
    week.correct_wrong_price().await;
    week.extend_deal().await;
    week.sell_across_midnight().await;
    week.stop_members_hour().await;
    week.end_sale().await;
    week.reconcile_export().await;
    week.erase_shopper().await;
}

impl Week {
    async fn plan_sales() -> Self {
        let mut shop = Shop::prepare().await;
        let [_, shopper_node] = shop.add_nodes().await;
        shop.fill_catalogue().await;
        let (operator, acme, zenith) = (shop.operator(), shop.seller("acme"), shop.seller("zenith"));

        let (starts_at, ends_at) = (get_time(1, "00:00"), get_time(4, "00:00"));
        let ranges = [
            build_range_input("72 hours", starts_at, ends_at),
            build_range_input("Morning deal", get_time(2, "10:30"), get_time(2, "10:50")),
            build_range_input("Midnight deal", get_time(2, "23:50"), get_time(3, "00:10")),
            build_range_input("Members", get_time(3, "18:00"), get_time(3, "19:00")),
        ];
        let input = json!({
            "name": "Black Friday", "startsAt": starts_at, "endsAt": ends_at, "ranges": ranges,
            "applyDeadline": get_time(0, "20:00"),
        });
        let sale = operator.announce_activity(input).await.accepted();
        let names = ranges.iter().map(|range| range["name"].text().to_owned());
        let range_ids: BTreeMap<_, _> = names.zip(sale["ranges"].ids()).collect();
        let eligibility = json!({ "input": build_gold_eligibility() });
        operator.run_control("rangeEligibilitySet", &range_ids["Members"], eligibility).await.accepted();

        let offers = json!([
            with(build_offer("kettle-red", &range_ids["72 hours"]), json!({ "price": WRONG_PRICE })),
            build_offer("kettle-blue", &range_ids["Midnight deal"]),
            build_offer("toaster", &range_ids["Members"]),
        ]);
        acme.apply(&sale.id(), offers).await.accepted();
        let file = format!("SKU ID,Hour,Price,Quantity\nlamp,Morning deal,{SALE_PRICE},3");
        let import_id =
            post_import(&zenith, &format!("kind=NOMINATIONS&activityId={}", sale.id()), file).await.body.id();
        wait_until("SUCCEEDED", async || zenith.read("import", &import_id, "status").await["status"].clone()).await;
        let approved =
            operator.approve(&operator.applications(&sale.id(), Some("PENDING")).await.ids()).await.accepted();
        let good_ids = approved.items().iter().map(|item| (item["sku"].id(), item["promotionGood"].id())).collect();

        let input = build_channel_input("app", get_time(0, "00:00"), get_time(1, "00:00"));
        let daily_deal = operator.announce_activity(input).await.accepted();
        let offer = with(build_offer("voucher", &daily_deal["ranges"][0].id()), json!({ "limitPerShopper": 2 }));
        shop.put_on_sale(&daily_deal.id(), json!([offer])).await;
        let copies = (1..=6).map(|day| json!({ "startsAt": get_time(day, "00:00") })).collect();
        let copies = operator.copy_activity(&daily_deal.id(), copies, &["withOffers", "release"]).await;
        let daily_deal_ids = [daily_deal.id()].into_iter().chain(copies["activities"].ids()).collect();

        let week = Self { shop, shopper_node, sale_id: sale.id(), range_ids, good_ids, daily_deal_ids };
        week.buy_daily_deal(0).await;
        assert_eq!(week.place_order("ann", "kettle-red").await.outcome(), "NOT_STARTED");
        week
    }

    async fn correct_wrong_price(&mut self) {
        self.shop.travel_to(get_time(1, "00:05")).await;
        assert_eq!(self.create_shopper("ann").board(None).await.id(), self.sale_id);
        self.buy_daily_deal(1).await;
        let paid = self.buy_and_pay("ann", "kettle-red").await;
        let held = self.place_order("bob", "kettle-red").await.accepted();
        assert_eq!([&paid["unitPrice"], &held["unitPrice"]], [WRONG_PRICE; 2]);

        let correction = json!({ "input": { "price": SALE_PRICE }, "cancelHolds": true });
        let operator = self.shop.operator();
        let payload = operator.run_control("promotionGoodUpdate", &self.good_ids["kettle-red"], correction).await;

        assert_eq!(payload["cancelledHoldCount"], 1, "{payload}");
        assert_eq!(self.shop.service().confirm(&held.id()).await.outcome(), "ORDER_EXPIRED");
        assert_eq!(self.buy_and_pay("bob", "kettle-red").await["unitPrice"], SALE_PRICE);
    }

    async fn extend_deal(&mut self) {
        self.shop.travel_to(get_time(2, "10:30")).await;
        self.buy_daily_deal(2).await;
        let refunded = self.buy_and_pay("ann", "lamp").await;
        self.buy_and_pay(ERASED_SHOPPER, "lamp").await;
        self.shop.service().refund(&refunded.id(), false).await.accepted();

        let extension = json!({ "endsAt": get_time(2, "11:20") });
        self.shop.operator().reschedule_range(&self.range_ids["Morning deal"], extension).await.accepted();

        self.shop.travel_to(get_time(2, "11:00")).await;
        self.place_order("bob", "lamp").await.accepted();
        assert_eq!(self.place_order("cat", "lamp").await.outcome(), "SOLD_OUT");
        assert_eq!(self.place_order("cat", "kettle-blue").await.outcome(), "NOT_STARTED");
    }

    async fn sell_across_midnight(&mut self) {
        self.shop.travel_to(get_time(3, "00:00")).await;
        self.buy_daily_deal(3).await;
        assert_eq!(self.place_order("cat", "lamp").await.outcome(), "ENDED");
        self.buy_and_pay("cat", "kettle-blue").await;
        assert_eq!(self.place_order("ann", "kettle-blue").await.outcome(), "LIMIT_REACHED");
    }

    async fn stop_members_hour(&mut self) {
        self.shop.travel_to(get_time(3, "18:00")).await;
        let (operator, toaster) = (self.shop.operator(), &self.good_ids["toaster"]);
        let create_member = |id| self.shop.create_shopper_with(id, json!({ "tier": "gold" })).via(&self.shopper_node);
        assert_eq!(self.place_order("ann", "toaster").await.outcome(), "NOT_ELIGIBLE");
        let held = create_member("dan").buy(toaster, 1).await.accepted();

        operator.run_control("activityPause", &self.sale_id, json!({ "reason": "Payment outage" })).await.accepted();

        assert_eq!(create_member("eve").buy(toaster, 1).await.outcome(), "PAUSED");
        assert_eq!(self.place_order("eve", "kettle-red").await.outcome(), "PAUSED");
        let other_channel_good = self.find_daily_deal_good(3).await;
        self.create_shopper("eve").buy(&other_channel_good, 1).await.accepted();
        self.shop.service().confirm(&held.id()).await.accepted();
        operator.run_control("activityResume", &self.sale_id, json!({})).await.accepted();
        create_member("eve").buy(toaster, 1).await.accepted();
    }

    async fn end_sale(&mut self) {
        self.shop.travel_to(get_time(6, "12:00")).await;
        assert_eq!(self.place_order("fay", "kettle-red").await.outcome(), "ENDED");
        let order_id = self.buy_daily_deal(6).await;
        self.shop.service().refund_units(&order_id, 1, true, Some("return")).await.accepted();
        self.shop.await_events("order.expired", 3).await;
    }

    async fn reconcile_export(&self) {
        // The seller, the last status and the revenue of each order.
        let mut expected = BTreeMap::<String, (String, String, Decimal)>::new();
        for event in self.shop.feed().await.iter().filter(|event| event["type"].text().starts_with("order.")) {
            let data = &event["data"];
            let (seller_id, status, revenue) = expected.entry(format!("'{}", data["orderId"].text())).or_default();
            *seller_id = data["sellerId"].as_str().unwrap_or_default().to_owned();
            *status = data["status"].text().to_owned();
            if event["type"] == "order.confirmed" {
                *revenue += parse_decimal(&data["total"]);
            } else if !data["refundQuantity"].is_null() {
                *revenue -= parse_decimal(&data["unitPrice"]) * parse_decimal(&data["refundQuantity"]);
            }
        }
        let operator = self.shop.operator().via(&self.shopper_node);

        let rows = operator.export_orders(json!({})).await;

        let exported = rows.iter().map(|row| {
            (row["orderId"].clone(), (row["sellerId"].clone(), row["status"].clone(), row["revenue"].parse().unwrap()))
        });
        assert_eq!((rows.len(), BTreeMap::from_iter(exported)), (15, expected));
        let sale_rows = rows.iter().filter(|row| row["activityId"] == self.sale_id);
        assert_eq!(sale_rows.map(|row| parse_decimal(&json!(row["revenue"]))).sum::<Decimal>().to_string(), "40.59");
        assert_eq!(
            operator.query("report", &[("activityId", "ID!", json!(self.sale_id))], "revenue").await["revenue"],
            "40.59"
        );
        // A restart loses the rejections of its last second, so their count is not compared.
        let series = operator.sum_sales_series(&format!("activityId: {}, intervalSeconds: 3600", self.sale_id)).await;
        assert!(series.starts_with("9 6 5 40.59 "), "{series}");
        let own_rows = self.shop.seller("zenith").export_orders(json!({})).await;
        assert_eq!(
            Vec::from_iter(own_rows.iter().map(|row| row["status"].as_str())),
            ["EXPIRED", "CONFIRMED", "REFUNDED"]
        );
    }

    async fn erase_shopper(&self) {
        let erasure = self.shop.service().erase_shopper(ERASED_SHOPPER).await.accepted();

        assert_eq!(erasure["orders"], 6);
        assert_eq!(self.create_shopper(ERASED_SHOPPER).orders(json!({})).await.len(), 0);
        assert_eq!(self.shop.list_columns_containing(ERASED_SHOPPER).await, [""; 0]);
        self.reconcile_export().await;
        self.shop.assert_counters_agree();
    }

    fn create_shopper(&self, id: &str) -> Client {
        self.shop.shopper(id).via(&self.shopper_node)
    }

    async fn place_order(&self, shopper_id: &str, sku_id: &str) -> Value {
        self.create_shopper(shopper_id).buy(&self.good_ids[sku_id], 1).await
    }

    async fn buy_and_pay(&self, shopper_id: &str, sku_id: &str) -> Value {
        let order = self.place_order(shopper_id, sku_id).await.accepted();
        self.shop.service().confirm(&order.id()).await.accepted()
    }

    async fn find_daily_deal_good(&self, day: usize) -> String {
        let arguments = [("channel", "String!", json!("app"))];
        let board = self
            .create_shopper("ann")
            .query("board", &arguments, "id ranges { promotionGoods { nodes { id } } }")
            .await;
        assert_eq!(board.id(), self.daily_deal_ids[day]);
        board["ranges"][0]["promotionGoods"].ids().remove(0)
    }

    /// Each day's deal has a limit of its own, so one shopper buys up to it every day. Returns the order's id.
    async fn buy_daily_deal(&self, day: usize) -> String {
        let order = self.create_shopper(ERASED_SHOPPER).buy(&self.find_daily_deal_good(day).await, 2).await.accepted();
        self.shop.service().confirm(&order.id()).await.accepted().id()
    }
}
