//! Strategies: what is refused, what is frozen, and who is excluded.

use super::*;

async fn update(operator: &Client, strategy: &Value, mode: &str, prizes: &[Value]) -> Value {
    let arguments = [id(&strategy.id()), ("input", "StrategyInput!", strategy_input(mode, prizes))];
    operator.mutate("strategyUpdate", &arguments, &format!("strategy {{ {STRATEGY} }}")).await
}

#[tokio::test]
async fn a_bad_strategy_is_refused_with_every_field_named_and_leaves_nothing() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    let codes = |codes: Value| with(prize_of_kind("REDEEM_CODE", 2), json!({ "probability": "0", "codes": codes }));
    let prizes = [
        prize("Half", "0.5", 1),
        prize("Over", "0.500001", 1),
        prize("Too fine", "0.0000001", 1),
        prize(" ", "-0.1", -1),
        codes(json!(["only one"])),
        codes(json!(["another", "only one"])),
        with(prize("Text", "0", 1), json!({ "codes": ["stray"] })),
    ];
    let named =
        ["1.probability", "2.probability", "3.name", "3.probability", "3.quantity", "4.codes", "5.codes.1", "6.codes"];

    let alone = operator.create_strategy(strategy_input("SINGLE", &prizes)).await;
    let nested = operator.create_lottery(lottery_input(&prizes)).await;
    let bad_lottery = operator.create_lottery(with(lottery_input(&prizes[..1]), json!({ "totalDraws": 0 }))).await;

    assert_eq!(alone.problems(), named.map(|field| format!("INVALID input.prizes.{field}")));
    assert_eq!(nested.problems(), named.map(|field| format!("INVALID input.strategy.prizes.{field}")));
    assert_eq!(bad_lottery.problems(), ["INVALID input.totalDraws"]);
    assert_eq!(operator.create_strategy(strategy_input("SINGLE", &[])).await.problems(), ["INVALID input.prizes"]);
    assert!(operator.execute_query("{ strategies { nodes { id } } }", json!({})).await.items().is_empty());
}

#[tokio::test]
async fn odds_are_frozen_from_approval_to_the_end_but_stock_can_grow() {
    let mut shop = Shop::open().await;
    let operator = shop.operator();
    let lottery = operator.launch(lottery_input(&[prize_of_kind("REDEEM_CODE", 1)])).await;
    let strategy = operator.get_strategy(&lottery).await;
    let kept = with(prize_of_kind("REDEEM_CODE", 1), json!({ "id": strategy["prizes"][0]["id"], "codes": null }));
    let changed = |changes: Value| [with(kept.clone(), changes)];
    shop.shopper("ann").draw(&lottery).await.accepted();
    operator.transition(&lottery, "CLOSE").await.accepted();

    for (mode, prizes, expected) in [
        ("SINGLE", &changed(json!({ "probability": "0.5" }))[..], "WRONG_STATUS input.prizes.0.probability"),
        ("SINGLE", &changed(json!({ "name": "Sticker" })), "WRONG_STATUS input.prizes.0.name"),
        ("OVERALL", &changed(json!({})), "WRONG_STATUS input.mode"),
        ("SINGLE", &[kept.clone(), prize("New", "0", 1)], "WRONG_STATUS input.prizes.1.id"),
        ("SINGLE", &changed(json!({ "quantity": 0 })), "INVALID input.prizes.0.quantity"),
        ("SINGLE", &changed(json!({ "quantity": 2 })), "INVALID input.prizes.0.codes"),
        ("SINGLE", &changed(json!({ "quantity": 2, "codes": ["CODE-0"] })), "INVALID input.prizes.0.codes.0"),
    ] {
        assert_eq!(update(&operator, &strategy, mode, prizes).await.problems(), [expected]);
    }

    update(&operator, &strategy, "SINGLE", &changed(json!({ "quantity": 2, "codes": ["LATE"] }))).await.accepted();
    operator.transition(&lottery, "REOPEN").await.accepted();
    assert_eq!(shop.shopper("bob").draw(&lottery).await.accepted()["award"]["code"], "LATE");

    shop.travel_to(at(TODAY, ENDS_AT)).await;
    wait_until(true, async || operator.get_lottery(&lottery).await["seed"].is_string()).await;
    let replaced = update(&operator, &strategy, "OVERALL", &[prize("New", "0.1", 3)]).await.accepted();
    assert_eq!(replaced["prizes"].items().len(), 1);
    assert_eq!(shop.shopper("ann").list_draws(&lottery).await[0]["prize"]["name"], "REDEEM_CODE");
    let odds = shop.visitor().read("lottery", &lottery, "odds { mode prizes { probability } }").await;
    assert_eq!(odds["odds"], json!({ "mode": "SINGLE", "prizes": [{ "probability": "1" }] }));
}

#[tokio::test]
async fn a_code_that_another_strategy_has_is_rejected_with_its_position() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    let with_codes = |codes: Value| [with(prize_of_kind("REDEEM_CODE", 2), json!({ "codes": codes }))];
    let create = async |codes: Value| operator.create_strategy(strategy_input("SINGLE", &with_codes(codes))).await;
    let first = create(json!(["A", "B"])).await.accepted().id();

    let created = create(json!(["C", "A"])).await;
    let nested = operator.create_lottery(lottery_input(&with_codes(json!(["B", "C"])))).await;
    let second = create(json!(["C", "D"])).await.accepted();
    let updated = update(&operator, &second, "SINGLE", &with_codes(json!(["E", "B"]))).await;

    assert_eq!(created.problems(), ["INVALID input.prizes.0.codes.1"]);
    assert!(created["userErrors"][0]["message"].text().contains(&format!("Strategy {first} ")), "{created}");
    assert_eq!(nested.problems(), ["INVALID input.strategy.prizes.0.codes.0"]);
    assert_eq!(updated.problems(), ["INVALID input.prizes.0.codes.1"]);
    for round in 0..5 {
        let codes: Vec<String> = (0..500).map(|number| format!("{round}-{number}")).collect();
        let (forward, reversed) = tokio::join!(create(json!(codes)), create(codes.iter().rev().cloned().collect()));
        assert_eq!(sorted([forward.problems().len(), reversed.problems().len()]), [0, 500]);
    }
}

#[tokio::test]
async fn a_prize_that_runs_out_leaves_its_share_to_nobody_or_to_the_others() {
    let shop = Shop::open().await;
    let prizes = [prize("Rare", "0.9", 3), prize("Common", "0.1", 500), prize("Never", "0", 500)];
    let draw_in_mode = async |mode| {
        let changes = json!({ "strategy": strategy_input(mode, &prizes), "drawsPerShopper": 200 });
        shop.shopper("ann")
            .draw_prize_names(&shop.operator().launch(with(lottery_input(&[]), changes)).await, 200)
            .await
    };

    let (single, overall) = (draw_in_mode("SINGLE").await, draw_in_mode("OVERALL").await);

    assert_eq!([count_occurrences(&overall, "Rare"), count_occurrences(&overall, "Common")], [3, 197]);
    assert_eq!([count_occurrences(&single, "Rare"), count_occurrences(&single, "Never")], [3, 0]);
    assert!(count_occurrences(&single, "nothing") > 100, "{single:?}");
}

#[tokio::test]
async fn an_exclusion_holds_from_the_next_draw_on_every_node() {
    let mut shop = Shop::prepare().await;
    let [_, other] = shop.add_nodes().await;
    let operator = shop.operator();
    let strategy = strategy_input("OVERALL", &[prize("Phone", "0.999999", 500), prize("Sticker", "0.000001", 500)]);
    let lottery =
        operator.launch(with(lottery_input(&[]), json!({ "strategy": strategy, "drawsPerShopper": 99 }))).await;
    let phone = &operator.get_strategy(&lottery).await["prizes"][0];
    let wins = async |shopper: &str| shop.shopper(shopper).via(&other).draw_prize_names(&lottery, 1).await.remove(0);
    let flag = async |flagged: bool| shop.service().flag_shopper("bot", flagged).await;
    flag(true).await;
    assert_eq!(wins("bot").await, "Phone");

    operator.exclude(phone, "FLAGGED").await;
    assert_eq!([wins("ann").await, wins("bot").await], ["Phone", "Sticker"]);
    assert_eq!(operator.execute_query("{ flaggedShoppers { nodes { id } } }", json!({})).await.ids(), ["bot"]);
    flag(false).await;
    assert_eq!(wins("bot").await, "Phone");

    operator.exclude(phone, "EVERYBODY").await;
    assert_eq!(wins("ann").await, "Sticker");
    operator.exclude(phone, "NOBODY").await;
    assert_eq!(wins("ann").await, "Phone");
}

#[tokio::test]
async fn lotteries_and_the_services_direct_draws_share_a_strategys_stock() {
    let shop = Shop::open().await;
    let operator = shop.operator();
    let strategy = operator.create_strategy(strategy_input("SINGLE", &[prize("Mug", "1", 2)])).await.accepted().id();
    let input = with(lottery_input(&[]), json!({ "strategy": null, "strategyId": strategy }));
    let (first, second) = (operator.launch(input.clone()).await, operator.launch(input).await);
    let directly = async |strategy: &str| {
        let input = json!({ "strategyId": strategy, "shopperId": "ann", "idempotencyKey": "key" });
        let selection = "draw { id lottery { id } award { status } }";
        shop.service().mutate("strategyDraw", &[("input", "StrategyDrawInput!", input)], selection).await
    };

    let direct = directly(&strategy).await.accepted();

    assert_eq!(direct["lottery"], json!(null));
    assert_eq!(directly(&strategy).await.accepted(), direct);
    assert_eq!(shop.shopper("ann").get_award(&direct.id()).await["status"], "DELIVERED");
    assert_eq!(shop.shopper("ann").draw_prize_names(&first, 1).await, ["Mug"]);
    assert_eq!(shop.shopper("ann").draw_prize_names(&second, 1).await, ["nothing"]);
    assert_eq!(directly("999").await.problems(), ["NOT_FOUND input.strategyId"]);
}
