//! Audience trees.

use super::*;

fn test(key: &str, attribute: &str, branches: &[(&str, &[&str], &str)]) -> Value {
    let branches =
        branches.iter().map(|(operator, values, to)| json!({ "operator": operator, "values": values, "to": to }));
    json!({ "key": key, "attribute": attribute, "branches": branches.collect::<Value>() })
}

fn leaf(key: &str, lottery: &str) -> Value {
    json!({ "key": key, "lotteryId": lottery })
}

fn tree_input(nodes: &[Value]) -> Argument<'static> {
    ("input", "AudienceTreeInput!", json!({ "name": "Who", "nodes": nodes }))
}

async fn plant(shop: &Shop, nodes: &[Value]) -> Value {
    shop.operator().mutate("audienceTreeCreate", &[tree_input(nodes)], "audienceTree { id }").await
}

async fn route(shop: &Shop, tree: &str, attributes: Value) -> Value {
    let arguments = [("audienceTreeId", "ID!", json!(tree)), ("attributes", "JSON!", attributes)];
    shop.operator().query("audienceRoute", &arguments, "path lottery { id }").await
}

async fn any_lottery(shop: &Shop) -> String {
    shop.operator().launch(lottery_input(&[prize("Mug", "1", 9)])).await
}

#[tokio::test]
async fn each_operator_compares_as_it_says_and_a_missing_attribute_matches_nothing() {
    let shop = Shop::open().await;
    let lottery = any_lottery(&shop).await;
    let cases: [(&str, &[&str], Value, Value); 9] = [
        ("EQ", &["7"], json!([7, 7.0, "7"]), json!([8, "007", true])),
        ("EQ", &["true"], json!([true]), json!([false, 1])),
        ("NE", &["gold"], json!(["Gold", 1]), json!(["gold"])),
        ("LT", &["10"], json!([9, "9.99", -1]), json!([10, 100, "few"])),
        ("LE", &["10"], json!([9, 10]), json!([10.01])),
        ("GT", &["0.3"], json!([0.31, 1e20]), json!([0.3, "0.30"])),
        ("GE", &["9"], json!([9, "10"]), json!([8, true])),
        ("ONE_OF", &["a", "b"], json!(["a", "b"]), json!(["ab", ""])),
        ("ONE_OF", &["1", "2"], json!([2]), json!([3])),
    ];

    for (operator, values, matching, others) in cases {
        let tree =
            plant(&shop, &[test("root", "x", &[(operator, values, "yes")]), leaf("yes", &lottery)]).await.accepted();
        let matches = async |attributes| route(&shop, &tree.id(), attributes).await["lottery"].is_object();
        for value in matching.items() {
            assert!(matches(json!({ "x": value })).await, "{value} {operator} {values:?}");
        }
        for value in others.items().iter().chain(&[json!(null), json!([7])]) {
            assert!(!matches(json!({ "x": value })).await, "{value} {operator} {values:?}");
        }
        assert!(!matches(json!({ "y": matching[0] })).await);
    }
}

#[tokio::test]
async fn a_bound_lottery_takes_only_the_shoppers_whom_its_tree_leads_to_it() {
    let shop = Shop::open().await;
    let (vip, plain) = (any_lottery(&shop).await, any_lottery(&shop).await);
    let nodes = [
        test("age", "age", &[("GE", &["18"], "spend")]),
        test("spend", "totalSpend", &[("GT", &["1000"], "vip"), ("GE", &["0"], "plain")]),
        leaf("vip", &vip),
        leaf("plain", &plain),
    ];
    let tree = plant(&shop, &nodes).await.accepted().id();
    let by_tree = ("audienceTreeId", "ID!", json!(tree));
    let bind = async |lottery: &str, tree: Value| {
        shop.operator().mutate("lotteryBind", &[id(lottery), ("audienceTreeId", "ID", tree)], "").await.outcome()
    };
    let (rich, thrifty) = (json!({ "age": 30, "totalSpend": "1500.00" }), json!({ "age": 30, "totalSpend": 20 }));
    let shopper =
        |name: &str, attributes: &Value| shop.bearer_of(token(json!({ "sub": name, "attributes": attributes })));
    let (ann, bob, cat) = (shopper("ann", &rich), shopper("bob", &thrifty), shop.shopper("cat"));
    assert_eq!([bind(&vip, json!(tree)).await, bind(&any_lottery(&shop).await, json!(tree)).await], ["OK", "INVALID"]);

    assert_eq!(
        route(&shop, &tree, rich.clone()).await,
        json!({ "path": ["age", "spend", "vip"], "lottery": { "id": vip } })
    );
    assert_eq!(route(&shop, &tree, json!({ "age": 30 })).await, json!({ "path": ["age", "spend"], "lottery": null }));
    for (shopper, led_to, outcome) in
        [(&ann, json!(vip), "OK"), (&bob, json!(plain), "NOT_ELIGIBLE"), (&cat, json!(null), "NOT_ELIGIBLE")]
    {
        assert_eq!(shopper.query("lotteryFor", std::slice::from_ref(&by_tree), "id").await["id"], led_to);
        assert_eq!(shopper.draw(&vip).await.outcome(), outcome);
    }

    let as_rich = json!({ "lotteryId": vip, "idempotencyKey": "key", "shopperId": "bob", "attributes": rich });
    let (query, variables) = draw_request(as_rich.clone());
    assert_eq!(bob.send(&query, variables).await.code(), "FORBIDDEN");
    assert_eq!(shop.service().draw_with(as_rich).await.outcome(), "OK");
    assert_eq!(shop.service().query("lotteryFor", &[by_tree, ("attributes", "JSON", thrifty)], "id").await.id(), plain);

    shop.operator().mutate("audienceTreeUpdate", &[id(&tree), tree_input(&[leaf("all", &plain)])], "").await.accepted();
    assert_eq!(shopper("dan", &rich).draw(&vip).await.outcome(), "NOT_ELIGIBLE");
    bind(&vip, json!(null)).await;
    assert_eq!(cat.draw(&vip).await.outcome(), "OK");
}

#[tokio::test]
async fn a_tree_that_leads_nowhere_is_refused_with_the_field_named() {
    let shop = Shop::open().await;
    let lottery = any_lottery(&shop).await;
    let step = |key: &str, to: &str| test(key, "x", &[("EQ", &["1"], to)]);
    let end = leaf("end", &lottery);
    let chain = |depth: usize| -> Vec<Value> {
        let steps = (1..depth).map(|level| step(&level.to_string(), &(level + 1).to_string()));
        steps.chain([leaf(&depth.to_string(), &lottery)]).collect()
    };

    for (nodes, expected) in [
        (vec![], "INVALID input.nodes"),
        (vec![json!({ "key": "bare" })], "INVALID input.nodes.0.lotteryId"),
        (vec![test("root", "x", &[])], "INVALID input.nodes.0.branches"),
        (vec![step("root", "lost")], "INVALID input.nodes.0.branches.0.to"),
        (vec![step("root", "root")], "INVALID input.nodes.0.branches.0.to"),
        (vec![step("root", "end"), leaf("end", "999")], "NOT_FOUND input.nodes.1.lotteryId"),
        (vec![step("root", "end"), end.clone(), end.clone()], "INVALID input.nodes.2.key"),
        (vec![end.clone(), step("stray", "end")], "INVALID input.nodes.1.key"),
        (vec![test("root", "x", &[("LT", &["many"], "end")]), end], "INVALID input.nodes.0.branches.0.values"),
        (chain(21), "INVALID input.nodes.19.branches.0.to"),
    ] {
        assert_eq!(plant(&shop, &nodes).await.problems(), [expected]);
    }

    let deepest = plant(&shop, &chain(20)).await.accepted().id();
    assert_eq!(route(&shop, &deepest, json!({ "x": 1 })).await["lottery"].id(), lottery);
    assert_eq!(shop.operator().execute_query("{ audienceTrees { nodes { id } } }", json!({})).await.ids(), [deepest]);
}
