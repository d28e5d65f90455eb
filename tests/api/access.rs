//! Who may do what, and what no path through the graph shows.

use std::collections::BTreeSet;

use chrono::Utc;

use crate::lottery::{lottery_input, prize};
use crate::support::*;

const ROLES: [&str; 5] = ["visitor", "shopper", "seller", "operator", "service"];
const ANYONE: &[&str] = &ROLES;

/// Every root field with the roles that may call it. `$name` stands for the id of something that exists.
#[rustfmt::skip]
const OPERATIONS: &[(&str, &str, &[&str])] = &[
    ("query", "viewer { roles }", ANYONE),
    ("query", "shop { now }", ANYONE),
    ("query", "board { id }", ANYONE),
    ("query", "activity(id: $activity) { id }", ANYONE),
    ("query", "channels", ANYONE),
    ("query", "range(id: $range) { id }", ANYONE),
    ("query", "activities { nodes { id } }", ANYONE),
    ("query", "promotionGood(id: $good) { id }", ANYONE),
    ("query", r#"sku(id: "toaster") { id }"#, ANYONE),
    ("query", "skus { nodes { id } }", &["seller", "operator", "service"]),
    ("query", "sellers { nodes { id } }", &["operator", "service"]),
    ("query", r#"availableSkus(kind: SELLABLE, sellerId: "zenith") { nodes { id } }"#, ANYONE),
    ("query", "availableSkus(kind: SELLABLE, sellerType: MARKETPLACE) { nodes { id } }", ANYONE),
    ("query", r#"availableSkus(kind: PROCURABLE, sellerId: "acme") { nodes { id } }"#, &["seller", "operator", "service"]),
    ("query", r#"availableSkus(kind: REPLENISHABLE, sellerId: "zenith") { nodes { id } }"#, &["operator", "service"]),
    ("query", "availableSkus(kind: PROCURABLE, sellerType: MARKETPLACE) { nodes { id } }", &["operator", "service"]),
    ("query", r#"availability(sellerId: "acme", skuIds: ["lamp"]) { reasons }"#, &["seller", "operator", "service"]),
    ("query", r#"availability(sellerId: "zenith", skuIds: ["lamp"]) { reasons }"#, &["operator", "service"]),
    ("query", "availabilityLists { built }", &["operator", "service"]),
    ("query", r#"availabilitySync(id: "1") { id }"#, &["operator", "service"]),
    ("query", "availabilitySyncs { nodes { id } }", &["operator", "service"]),
    ("query", r#"sellerGroup(id: "north") { id }"#, &["operator", "service"]),
    ("query", "sellerGroups { nodes { id } }", &["operator", "service"]),
    ("query", r#"assortment(groupId: "north") { nodes { id } }"#, &["operator", "service"]),
    ("query", "sellerStocks { nodes { stock } }", &["operator", "service"]),
    ("query", "applications(activityId: $activity) { nodes { id } }", &["seller", "operator"]),
    ("query", "order(id: $order) { id }", &["shopper", "seller", "operator", "service"]),
    ("query", "orders { nodes { id } }", &["shopper", "seller", "operator", "service"]),
    ("query", "salesSeries(activityId: $activity) { units }", &["seller", "operator"]),
    ("mutation", "ordersExport", &["seller", "operator", "service"]),
    ("mutation", r#"shopperErase(shopperId: "unknown")"#, &["operator", "service"]),
    ("query", "import(id: $import) { id }", &["seller", "operator"]),
    ("query", "imports { nodes { id } }", &["seller", "operator"]),
    ("query", "importTemplateUrl(kind: SCHEDULE)", &["operator"]),
    ("subscription", "myOrders { id }", &["shopper"]),
    ("subscription", "importProgress(id: $import) { id }", &["seller", "operator"]),
    ("query", "importTemplateUrl(kind: NOMINATIONS)", &["seller", "operator"]),
    ("mutation", "applicationsUpdate(input: [{ id: $application, quantity: 4 }])", &["seller", "operator"]),
    ("mutation", "applicationsReopen(ids: [$application])", &["operator"]),
    ("mutation", "activityExport(id: $activity)", &["operator"]),
    ("query", r#"cartQuote(lines: [{ skuId: "toaster", quantity: 1 }]) { total }"#, ANYONE),
    ("query", "events { nodes { id } }", &["service"]),
    ("query", "webhook { backlog }", &["operator"]),
    ("query", "auditTrail { nodes { id } }", &["operator"]),
    ("query", "report(activityId: $activity) { revenue }", &["seller", "operator"]),
    ("query", "reports(activityId: $activity, by: GOOD) { nodes { revenue } }", &["seller", "operator"]),
    ("mutation", r#"priceRulesSet(skuId: "toaster", input: [])"#, &["operator", "service"]),
    ("mutation", "promotionGoodPause(id: $good)", &["operator"]),
    ("mutation", "promotionGoodResume(id: $good)", &["operator"]),
    ("mutation", "promotionGoodUpdate(id: $good, input: { position: 2 })", &["operator"]),
    ("mutation", r#"promotionGoodRemove(id: "0")"#, &["operator"]),
    ("mutation", "activityPause(id: $activity)", &["operator"]),
    ("mutation", "activityResume(id: $activity)", &["operator"]),
    ("mutation", "rangePause(id: $range)", &["operator"]),
    ("mutation", "rangeResume(id: $range)", &["operator"]),
    ("mutation", "rangeEligibilitySet(id: $range)", &["operator"]),
    ("mutation", r#"promotionGoodAdjust(id: $good, by: 1, reason: "More", idempotencyKey: "key")"#, &["operator"]),
    ("mutation", "promotionGoodPositionsSet(input: [{ promotionGoodId: $good, position: 1 }])", &["operator"]),
    ("mutation", "waitlistJoin(promotionGoodId: $good)", &["shopper", "service"]),
    ("mutation", "waitlistLeave(promotionGoodId: $good)", &["shopper", "service"]),
    ("mutation", "webhookReplay", &["operator"]),
    ("subscription", "slotStock(rangeId: $range) { at }", ANYONE),
    ("mutation", r#"sellersUpsert(input: [{ id: "acme", name: "Renamed" }])"#, &["operator", "service"]),
    ("mutation", r#"productsUpsert(input: [{ id: "toaster", name: "Renamed", skus: [] }])"#, &["operator", "service"]),
    ("mutation", r#"sellerGroupsUpsert(input: [{ id: "north", name: "North", type: MARKETPLACE, active: true, sellerIds: ["acme"] }])"#, &["operator", "service"]),
    ("mutation", r#"assortmentUpdate(groupId: "north", add: ["lamp"])"#, &["operator", "service"]),
    ("mutation", r#"sellerStocksSet(input: [{ sellerId: "acme", skuId: "lamp", stock: 1 }])"#, &["operator", "service"]),
    ("mutation", "availabilitySyncStart", &["operator", "service"]),
    ("mutation", r#"activityCreate(input: { name: "A", day: "2031-12-01", ranges: [{ hour: 1 }] })"#, &["operator"]),
    ("mutation", r#"activityUpdate(id: $draft, input: { name: "B", day: "2031-12-02", ranges: [{ hour: 1 }] })"#, &["operator"]),
    ("mutation", r#"activityCopy(id: $draft, input: { day: "2031-12-03" })"#, &["operator"]),
    ("mutation", "rangeAdd(activityId: $draft, input: { hour: 2 })", &["operator"]),
    ("mutation", "rangeReschedule(id: $range)", &["operator"]),
    ("mutation", "activityRelease(id: $draft)", &["operator"]),
    ("mutation", "activityDelete(id: $draft)", &["operator"]),
    ("mutation", r#"applicationsSubmit(activityId: $activity, input: [{ skuId: "kettle-red", hour: 10, price: "1", quantity: 1 }])"#, &["seller", "operator"]),
    ("mutation", "applicationsApprove(ids: [$application])", &["operator"]),
    ("mutation", r#"applicationsReject(ids: [$application], reason: "No")"#, &["operator"]),
    ("mutation", "applicationsWithdraw(ids: [$application])", &["seller", "operator"]),
    (
        "mutation",
        r#"ordersPlace(input: { lines: [{ promotionGoodId: $good }], idempotencyKey: "cart" })"#,
        &["shopper", "service"],
    ),
    ("mutation", r#"ordersConfirm(ids: ["0-0"])"#, &["service"]),
    ("mutation", r#"ordersCancel(ids: ["0-0"])"#, &["shopper", "operator", "service"]),
    ("mutation", r#"orderPlace(input: { promotionGoodId: $good, idempotencyKey: "key" })"#, &["shopper", "service"]),
    ("mutation", "orderConfirm(id: $order)", &["service"]),
    ("mutation", "orderCancel(id: $order)", &["shopper", "operator", "service"]),
    ("mutation", "orderRefund(id: $order)", &["service"]),
    ("query", "raffle(rangeId: $range) { status }", ANYONE),
    ("mutation", "raffleEnter(promotionGoodId: $good)", &["shopper", "service"]),
    ("mutation", "raffleWithdraw(promotionGoodId: $good)", &["shopper", "service"]),
    ("mutation", r#"raffleBeaconSubmit(rangeId: $range, signature: "00")"#, &["operator", "service"]),
    ("query", "lottery(id: $lottery) { id }", ANYONE),
    ("query", "lotteries { nodes { id } }", ANYONE),
    ("query", "lotteryFor(audienceTreeId: 1) { id }", &["shopper", "service"]),
    ("query", "strategy(id: 1) { id }", &["operator"]),
    ("query", "strategies { nodes { id } }", &["operator"]),
    ("query", "flaggedShoppers { nodes { id } }", &["operator", "service"]),
    ("query", "audienceTree(id: 1) { id }", &["operator"]),
    ("query", "audienceTrees { nodes { id } }", &["operator"]),
    ("query", "audienceRoute(audienceTreeId: 1, attributes: { age: 30 }) { path }", &["operator"]),
    ("query", "draw(id: $win) { id }", &["shopper", "operator", "service"]),
    ("query", "draws(lotteryId: $lottery) { nodes { id } }", &["shopper", "operator", "service"]),
    ("query", "awards { nodes { id } }", &["shopper", "operator", "service"]),
    ("mutation", r#"strategyCreate(input: { name: "A", mode: SINGLE, prizes: [] })"#, &["operator"]),
    ("mutation", r#"strategyUpdate(id: 1, input: { name: "A", mode: SINGLE, prizes: [] })"#, &["operator"]),
    ("mutation", r#"prizeExclude(id: "1-1", for: FLAGGED)"#, &["operator"]),
    ("mutation", r#"shoppersFlag(shopperIds: ["bot"])"#, &["operator", "service"]),
    ("mutation", r#"lotteryCreate(input: { name: "A", strategyId: 1, startsAt: "2031-12-01T00:00:00Z", endsAt: "2031-12-02T00:00:00Z", totalDraws: 1 })"#, &["operator"]),
    ("mutation", r#"lotteryUpdate(id: $lottery, input: { name: "A", strategyId: 1, startsAt: "2031-12-01T00:00:00Z", endsAt: "2031-12-02T00:00:00Z", totalDraws: 1 })"#, &["operator"]),
    ("mutation", "lotteryTransition(id: $lottery, action: CLOSE)", &["operator"]),
    ("mutation", "lotteryBind(id: $lottery)", &["operator"]),
    ("mutation", r#"audienceTreeCreate(input: { name: "A", nodes: [{ key: "all", lotteryId: $lottery }] })"#, &["operator"]),
    ("mutation", r#"audienceTreeUpdate(id: 1, input: { name: "B", nodes: [{ key: "all", lotteryId: $lottery }] })"#, &["operator"]),
    ("mutation", r#"lotteryDraw(input: { lotteryId: $lottery, idempotencyKey: "key" })"#, &["shopper", "service"]),
    ("mutation", r#"strategyDraw(input: { strategyId: 1, shopperId: "ann", idempotencyKey: "key" })"#, &["service"]),
    ("mutation", r#"drawsGrant(input: { lotteryId: $lottery, shopperId: "ann", idempotencyKey: "key" })"#, &["service"]),
    ("mutation", r#"drawsRevoke(input: { lotteryId: $lottery, shopperId: "ann", idempotencyKey: "key" })"#, &["service"]),
    ("mutation", r#"awardAddressSet(id: $win, address: { name: "Ann", lines: "1 Lane" })"#, &["shopper", "service"]),
    ("mutation", "awardAcknowledge(id: $win)", &["operator", "service"]),
];

fn caller(shop: &Shop, role: &str) -> Client {
    match role {
        "visitor" => shop.visitor(),
        "shopper" => shop.shopper("ann"),
        "seller" => shop.seller("acme"),
        "operator" => shop.operator(),
        _ => shop.service(),
    }
}

/// A shop in which everything that [`OPERATIONS`] names exists, with the ids.
async fn busy_shop() -> (Shop, Vec<(&'static str, String)>) {
    let shop = Shop::open().await;
    let sale = Sale::of(5).limit(5).set_up(&shop).await;
    let activity = shop.invite_applications().await;
    let application = shop.seller("acme").apply(&activity, json!([application_input("toaster")])).await.accepted();
    let lottery = shop.operator().launch(lottery_input(&[prize("Mug", "1", 9)])).await;
    let nominations = format!("kind=NOMINATIONS&activityId={activity}");
    let ids = vec![
        ("$win", shop.shopper("ann").draw(&lottery).await.accepted().id()),
        ("$lottery", lottery),
        ("$draft", shop.operator().draft_activity(activity_input("2031-11-20")).await.accepted().id()),
        ("$order", shop.shopper("ann").buy(&sale.good, 1).await.accepted().id()),
        ("$import", crate::imports::post_import(&shop.seller("acme"), &nominations, "").await.body.id()),
        ("$application", application[0].id()),
        ("$activity", activity),
        ("$range", sale.range),
        ("$good", sale.good),
    ];
    (shop, ids)
}

/// Sends each operation that `role` may (or may not) call over both transports, and checks the response's code.
async fn assert_responses(shop: &Shop, ids: &[(&str, String)], role: &str, allowed: bool) {
    let client = caller(shop, role);
    let mut socket = client.socket().await;
    let expected = match (allowed, role) {
        (true, _) => "OK",
        (false, "visitor") => "UNAUTHENTICATED",
        (false, _) => "FORBIDDEN",
    };
    for (kind, field, _) in OPERATIONS.iter().filter(|(.., roles)| roles.contains(&role) == allowed) {
        let field = ids.iter().fold(field.to_string(), |field, (name, id)| field.replace(name, &format!("{id:?}")));
        let selection = if *kind == "mutation" { "{ userErrors { code } }" } else { "" };
        let query = format!("{kind} {{ {field} {selection} }}");
        assert_eq!(socket.send(&query, json!({})).await.code(), expected, "{role} on a socket: {query}");
        if *kind != "subscription" {
            assert_eq!(client.send(&query, json!({})).await.code(), expected, "{role}: {query}");
        }
    }
}

#[tokio::test]
async fn every_operation_answers_the_roles_that_may_call_it() {
    let (shop, ids) = busy_shop().await;

    for role in ROLES {
        assert_responses(&shop, &ids, role, true).await;
    }
}

#[tokio::test]
async fn every_operation_refuses_the_other_roles_and_changes_nothing() {
    let (shop, ids) = busy_shop().await;
    let activity = &ids.iter().find(|(name, _)| *name == "$activity").unwrap().1;
    let operator = shop.operator();
    let everything = async || {
        let orders = json!(operator.orders(json!({})).await);
        [
            operator.activities(None).await,
            operator.applications(activity, None).await,
            operator.sku("toaster").await,
            orders,
        ]
    };
    let before = everything().await;

    for role in ROLES {
        assert_responses(&shop, &ids, role, false).await;
    }

    assert_eq!(everything().await, before);
}

#[tokio::test]
async fn the_table_of_operations_covers_the_whole_schema() {
    let shop = Shop::open().await;
    let roots = "{ __schema { query: queryType { ...f } mutation: mutationType { ...f } subscription: subscriptionType { ...f } } }
        fragment f on __Type { fields(includeDeprecated: true) { name } }";

    let schema = shop.operator().execute_query(roots, json!({})).await;

    let in_schema =
        schema.as_object().unwrap().iter().flat_map(|(kind, root)| {
            root["fields"].items().iter().map(move |field| (kind.as_str(), field["name"].text()))
        });
    let in_table = OPERATIONS.iter().map(|(kind, field, _)| (*kind, field.split(['(', ' ']).next().unwrap()));
    assert_eq!(
        sorted(BTreeSet::from_iter(in_table)),
        sorted(in_schema),
        "give each new root field a row in OPERATIONS"
    );
}

#[tokio::test]
async fn a_bad_token_is_refused_even_where_none_is_needed() {
    let shop = Shop::open().await;
    let query = "{ board { id } }";
    assert_eq!(shop.visitor().send(query, json!({})).await.code(), "OK");
    let now = Utc::now().timestamp();
    let operator = json!({ "sub": "olga", "role": "operator" });
    let claims_of_a_good_token = token(operator.clone()).split('.').nth(1).unwrap().to_owned();
    let tokens = [
        ("not a token", "garbage".to_owned()),
        ("another secret", token_signed_with("another secret, also over 32 bytes long", operator.clone())),
        // The header is {"alg":"none"}.
        ("unsigned", format!("eyJhbGciOiJub25lIn0.{claims_of_a_good_token}.")),
        ("expired", token(with(operator.clone(), json!({ "exp": now - 30 })))),
        ("no expiry", token(with(operator.clone(), json!({ "exp": null })))),
        ("not valid yet", token(with(operator, json!({ "nbf": now + 600 })))),
        ("no subject", token(json!({ "role": "shopper" }))),
        ("empty subject", token(json!({ "sub": "" }))),
        ("NUL in the subject", token(json!({ "sub": "a\u{0}b" }))),
        ("seller without an id", token(json!({ "sub": "ann", "role": "seller" }))),
    ];

    for (flaw, token) in tokens {
        let client = shop.bearer_of(token);
        assert_eq!(client.send(query, json!({})).await.code(), "UNAUTHENTICATED", "{flaw}");
        assert!(client.try_socket().await.is_err(), "{flaw}");
    }
}

#[tokio::test]
async fn a_token_without_a_role_is_a_shoppers() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;

    let order = shop.bearer_of(token(json!({ "sub": "ann" }))).buy(&sale.good, 1).await.accepted();

    assert_eq!(order["shopperId"], "ann");
}

#[tokio::test]
async fn a_token_that_expires_stops_working_where_it_was_accepted_before() {
    let shop = Shop::open().await;
    let client = shop.bearer_of(token(json!({ "sub": "ann", "exp": Utc::now().timestamp() + 3 })));
    let query = "{ orders { nodes { id } } }";
    let mut socket = client.socket().await;
    assert_eq!(client.send(query, json!({})).await.code(), "OK");

    wait_until("UNAUTHENTICATED", async || client.send(query, json!({})).await.code().to_owned()).await;

    assert_eq!(socket.read().await, Err(4403));
}

#[tokio::test]
async fn somebody_elses_order_reads_as_null_and_is_not_found() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let (ann, bob) = (shop.shopper("ann"), shop.shopper("bob"));
    let order = ann.buy(&sale.good, 1).await.accepted().id();
    assert_eq!(ann.order_status(&order).await, "RESERVED");

    assert_eq!(bob.order(&order).await, Value::Null);
    assert_eq!(bob.orders(json!({ "good": sale.good })).await.len(), 0);
    assert_eq!(bob.cancel(&order).await, bob.cancel("no-such-order").await);
    assert_eq!(bob.cancel(&order).await.outcome(), "NOT_FOUND");

    assert_eq!(ann.order_status(&order).await, "RESERVED");
}

#[tokio::test]
async fn another_sellers_application_is_not_listed_and_is_not_found() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let (acme, zenith) = (shop.seller("acme"), shop.seller("zenith"));
    let toaster = acme.apply(&activity, json!([application_input("toaster")])).await.accepted().ids();
    let lamp = zenith.apply(&activity, json!([application_input("lamp")])).await.accepted().ids();
    shop.operator().apply(&activity, json!([application_input("voucher")])).await.accepted();

    assert_eq!(zenith.withdraw(&toaster).await.problems(), ["NOT_FOUND ids.0"]);
    assert_eq!(zenith.apply(&activity, json!([application_input("toaster")])).await.outcome(), "NOT_FOUND");

    assert_eq!(zenith.applications(&activity, None).await.ids(), lamp);
    assert_eq!(acme.applications(&activity, Some("PENDING")).await.ids(), toaster);
    assert_eq!(shop.operator().applications(&activity, None).await.items().len(), 3);
}

#[tokio::test]
async fn no_path_shows_a_draft_to_anyone_but_an_operator() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let operator = shop.operator();
    let draft = operator.draft_activity(activity_input(TODAY)).await.accepted();
    let (id, range) = (draft.id(), draft["ranges"][0].id());
    let good = shop.put_on_sale(&id, json!([application_input("toaster")])).await.remove(0);

    for role in ["visitor", "shopper", "seller", "service"] {
        // The operator asks first, so that a response cached for the wrong callers would show.
        assert_eq!(operator.activity(&id).await.id(), id);
        assert_eq!(operator.activities(None).await.ids(), [&*id]);
        assert_eq!(operator.good(&good).await.id(), good);

        let client = caller(&shop, role);
        assert_eq!(client.activity(&id).await, Value::Null, "{role}");
        assert_eq!(client.activities(None).await["nodes"], json!([]), "{role}");
        assert_eq!(client.good(&good).await, Value::Null, "{role}");
        assert_eq!(client.board(None).await, Value::Null, "{role}");
        let drafts = client.send("{ activities(status: EDITING) { nodes { name } } }", json!({})).await;
        assert!(!drafts.body.to_string().contains(draft["name"].text()), "{role}: {drafts:?}");
        let live = client.socket().await.send(SLOT_STOCK, json!({ "range": range })).await;
        assert_eq!(live.code(), "BAD_REQUEST", "{role}");
    }
    let acme = shop.seller("acme");
    assert_eq!(acme.applications(&id, None).await["nodes"], json!([]));
    assert_eq!(acme.apply(&id, json!([application_input("kettle-red")])).await.outcome(), "NOT_FOUND");
    assert_eq!(shop.shopper("ann").buy(&good, 1).await.outcome(), "NOT_FOUND");
}

#[tokio::test]
async fn a_skus_ordinary_stock_is_not_public() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let query = "query($id: ID!) { promotionGood(id: $id) { sku { stock } } }";
    let variables = json!({ "id": sale.good });

    for client in [shop.visitor(), shop.shopper("ann"), shop.seller("somebody-else")] {
        assert_eq!(shop.operator().execute_query(query, variables.clone()).await["sku"]["stock"], SKU_STOCK);
        let reply = client.send(query, variables.clone()).await;
        assert_eq!(reply.body["data"]["promotionGood"]["sku"]["stock"], Value::Null);
    }
}

#[tokio::test]
async fn a_seller_lists_only_their_own_skus() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let query = "query($seller: ID) { skus(sellerId: $seller) { nodes { id stock } } }";

    let own = shop.seller("zenith").execute_query(query, json!({})).await;
    let of_rival = shop.seller("zenith").send(query, json!({ "seller": "acme" })).await;

    assert_eq!(own["nodes"], json!([{ "id": "lamp", "stock": SKU_STOCK }]));
    assert!(!of_rival.body.to_string().contains("toaster"), "{of_rival:?}");
    assert_eq!(
        shop.service().execute_query(query, json!({ "seller": "acme" })).await.ids(),
        ["kettle-blue", "kettle-red", "toaster"]
    );
}
