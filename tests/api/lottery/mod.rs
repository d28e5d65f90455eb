//! Prize draws: fixtures shared by their tests.

mod audiences;
mod awards;
mod draws;
mod earning;
mod invariants;
mod locks;
mod proof;
mod races;
mod states;
mod strategies;

use crate::support::*;

const AWARD: &str = "id status code content heldUntil deliveryAttempts reference address { name lines }";
const LOTTERY: &str = "id status refusalReason remainingDraws seedHash seed";
const STRATEGY: &str = "id mode prizes { id name kind probability quantity remaining }";
const ENDS_AT: &str = "18:00:00";

pub fn prize(name: &str, probability: &str, quantity: i64) -> Value {
    json!({ "name": name, "kind": "TEXT", "probability": probability, "quantity": quantity, "content": "Well done" })
}

pub fn prize_of_kind(kind: &str, quantity: i64) -> Value {
    let codes: Vec<String> = (0..quantity).map(|number| format!("CODE-{number}")).collect();
    with(prize(kind, "1", quantity), json!({ "kind": kind, "codes": (kind == "REDEEM_CODE").then_some(codes) }))
}

fn strategy_input(mode: &str, prizes: &[Value]) -> Value {
    json!({ "name": "Wheel", "mode": mode, "prizes": prizes })
}

/// Today from 10 to 18 o'clock, with a new `SINGLE` strategy and one draw a shopper.
pub fn lottery_input(prizes: &[Value]) -> Value {
    let (starts_at, ends_at, strategy) = (at(TODAY, "10:00:00"), at(TODAY, ENDS_AT), strategy_input("SINGLE", prizes));
    json!({ "name": "Lucky day", "strategy": strategy, "startsAt": starts_at, "endsAt": ends_at, "totalDraws": 10_000 })
}

pub fn draw_request(input: Value) -> (String, Value) {
    let selection = format!("draw {{ id number earned prize {{ name }} award {{ {AWARD} }} }} {USER_ERRORS}");
    operation("mutation", "lotteryDraw", &[("input", "DrawInput!", input)], &selection)
}

fn id(id: &str) -> Argument<'static> {
    ("id", "ID!", json!(id))
}

impl Client {
    async fn create_strategy(&self, input: Value) -> Value {
        self.mutate("strategyCreate", &[("input", "StrategyInput!", input)], &format!("strategy {{ {STRATEGY} }}"))
            .await
    }

    async fn create_lottery(&self, input: Value) -> Value {
        self.mutate("lotteryCreate", &[("input", "LotteryInput!", input)], &format!("lottery {{ {LOTTERY} }}")).await
    }

    async fn transition(&self, lottery: &str, action: &str) -> Value {
        let arguments = [id(lottery), ("action", "LotteryAction!", json!(action)), ("reason", "String", json!("Why"))];
        self.mutate("lotteryTransition", &arguments, &format!("lottery {{ {LOTTERY} }}")).await
    }

    /// Creates, submits and approves; returns the id.
    pub async fn launch(&self, input: Value) -> String {
        let lottery = self.create_lottery(input).await.accepted().id();
        self.transition(&lottery, "SUBMIT").await.accepted();
        self.transition(&lottery, "APPROVE").await.accepted();
        lottery
    }

    async fn get_lottery(&self, lottery: &str) -> Value {
        self.read("lottery", lottery, LOTTERY).await
    }

    async fn get_strategy(&self, lottery: &str) -> Value {
        self.read("lottery", lottery, &format!("strategy {{ {STRATEGY} }}")).await["strategy"].clone()
    }

    async fn get_remaining_prizes(&self, lottery: &str) -> Vec<i64> {
        self.get_strategy(lottery).await["prizes"].items().iter().map(|prize| prize["remaining"].number()).collect()
    }

    async fn exclude(&self, prize: &Value, whom: &str) {
        let arguments = [id(&prize.id()), ("for", "PrizeExclusion!", json!(whom))];
        let excluded = self.mutate("prizeExclude", &arguments, "prize { excludedFor }").await.accepted();
        assert_eq!(excluded["excludedFor"], whom);
    }

    async fn draw_with(&self, input: Value) -> Value {
        let (query, variables) = draw_request(input);
        self.execute_query(&query, variables).await
    }

    async fn draw_with_key(&self, lottery: &str, key: &str) -> Value {
        self.draw_with(json!({ "lotteryId": lottery, "idempotencyKey": key })).await
    }

    pub async fn draw(&self, lottery: &str) -> Value {
        self.draw_with_key(lottery, &rand::random::<u64>().to_string()).await
    }

    /// The names of what `times` draws won, with "nothing" for no prize.
    async fn draw_prize_names(&self, lottery: &str, times: usize) -> Vec<String> {
        let draws = run_concurrently(times, async |_| self.draw(lottery).await.accepted()).await;
        draws.iter().map(|draw| draw["prize"]["name"].as_str().unwrap_or("nothing").to_owned()).collect()
    }

    async fn list_draws(&self, lottery: &str) -> Vec<Value> {
        let query = format!(
            "query($id: ID!, $after: String) {{ draws(lotteryId: $id, first: 100, after: $after) {{
                nodes {{ id number shopperId prize {{ name }} award {{ {AWARD} }} }} {PAGE_INFO}
            }} }}"
        );
        self.all_pages(&query, json!({ "id": lottery }), "").await
    }

    async fn get_award(&self, award: &str) -> Value {
        self.read("draw", award, &format!("award {{ {AWARD} }}")).await["award"].clone()
    }
}

fn count_occurrences(names: &[String], name: &str) -> usize {
    names.iter().filter(|each| *each == name).count()
}
