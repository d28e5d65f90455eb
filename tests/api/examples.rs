//! Runs every GraphQL example of README.md, docs/ and the playground's tabs on the demo shop.
//!
//! An example is a `graphql` block. Its variables come from a `json` block right after it, if that is no answer; else
//! from a field that an earlier example aliased `somethingId`; else from [`demo_variables`]. `$something` is the same as
//! `$somethingId`. It runs as the first role that may run it, and must get neither an error nor a user error.

use std::fs;
use std::path::Path;

use async_graphql::parser::parse_query;
use async_graphql::parser::types::OperationType;

use crate::support::*;

const ROLES: [&str; 5] = ["visitor", "shopper", "operator", "service", "seller"];

struct Example {
    place: String,
    text: String,
    variables: Value,
}

fn examples_in(name: &str, markdown: &str) -> Vec<Example> {
    let parts: Vec<&str> = markdown.split("```").collect();
    let mut examples = Vec::new();
    for (index, part) in parts.iter().enumerate().skip(1).step_by(2) {
        let Some(text) = part.strip_prefix("graphql\n") else { continue };
        let line = 1 + parts[..index].concat().matches('\n').count();
        let next = parts.get(index + 2).filter(|_| parts[index + 1].trim().is_empty());
        let json = next.and_then(|block| serde_json::from_str::<Value>(block.strip_prefix("json\n")?).ok());
        let variables = json.filter(|json| json.get("data").is_none()).unwrap_or_default();
        examples.push(Example { place: format!("{name}:{line}"), text: text.to_owned(), variables });
    }
    examples
}

/// Values for the variables that examples commonly take.
async fn demo_variables(dev: &Dev) -> Value {
    let board = "{ board { id ranges { id promotionGoods { nodes { id } } } } }";
    let board = dev.caller("visitor").execute_query(board, json!({})).await;
    let range = &board["ranges"][0];
    let good = range["promotionGoods"].ids().remove(0);
    let order = dev.caller("shopper").buy(&good, 1).await.accepted();
    let lottery =
        dev.caller("visitor").execute_query("{ lotteries { nodes { id } } }", json!({})).await.ids().remove(0);
    json!({
        "lotteryId": lottery, "vipLotteryId": lottery,
        "activityId": board.id(), "rangeId": range.id(), "goodId": good, "orderId": order.id(),
        "name": "Example sale", "day": "2031-12-24", "applyDeadline": "2031-12-23T00:00:00Z",
    })
}

/// Every field of `value`, however deep, in order.
fn fields_in(value: &Value) -> Vec<(&str, &Value)> {
    match value {
        Value::Array(items) => items.iter().flat_map(fields_in).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, value)| [vec![(name.as_str(), value)], fields_in(value)].concat()).collect()
        }
        _ => Vec::new(),
    }
}

async fn run(dev: &Dev, example: &Example, known: &mut Value) -> Result<(), String> {
    let document = parse_query(&example.text).map_err(|error| error.to_string())?;
    let [(_, operation)] = document.operations.iter().collect::<Vec<_>>()[..] else {
        return Err("give each operation a block of its own".into());
    };
    known["idempotencyKey"] = json!(example.place);
    let value_of = |name: &str| example.variables.get(name).or(known.get(name)).or(known.get(format!("{name}Id")));
    let variables: Value = (operation.node.variable_definitions.iter())
        .map(|variable| variable.node.name.node.as_str())
        .filter_map(|name| Some((name, value_of(name)?.clone())))
        .collect();

    let mut body = Value::Null;
    for caller in ROLES.map(|role| dev.caller(role)) {
        body = match operation.node.ty {
            OperationType::Subscription => caller.socket().await.send(&example.text, variables.clone()).await.body,
            _ => caller.send(&example.text, variables.clone()).await.body,
        };
        if !matches!(body["errors"][0]["extensions"]["code"].as_str(), Some("UNAUTHENTICATED" | "FORBIDDEN")) {
            break;
        }
    }
    let fields = fields_in(&body["data"]);
    if body.get("errors").is_some()
        || fields.iter().any(|(name, value)| *name == "userErrors" && value.get(0).is_some())
    {
        return Err(format!("{body:.600}"));
    }
    // Reversed, so that the first of several wins.
    for (name, id) in fields.into_iter().rev().filter(|(name, value)| name.ends_with("Id") && value.is_string()) {
        known[name] = id.clone();
    }
    Ok(())
}

/// Runs each page's examples in order, and returns what went wrong.
async fn failures(dev: &Dev, pages: impl IntoIterator<Item = Vec<Example>>) -> Vec<String> {
    let mut failures = Vec::new();
    for page in pages.into_iter().filter(|page| !page.is_empty()) {
        let mut known = demo_variables(dev).await;
        for example in page {
            failures.extend(run(dev, &example, &mut known).await.err().map(|why| format!("{}: {why}", example.place)));
        }
    }
    failures
}

#[tokio::test]
async fn every_example_in_the_docs_and_the_tabs_runs() {
    let directory = tempfile::tempdir().unwrap();
    let dev = Dev::start(directory.path(), TODAY, &[]);
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files_in = |directory: &Path| sorted(fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()));
    let files = files_in(root).into_iter().chain(files_in(&root.join("docs")));
    let mut pages: Vec<_> = (files.filter(|file| file.extension().is_some_and(|extension| extension == "md")))
        .map(|file| examples_in(&file.file_name().unwrap().to_string_lossy(), &fs::read_to_string(&file).unwrap()))
        .collect();
    let tabs = dev.caller("visitor").get("/graphiql/tabs.json").await.body;
    let tabs = (1..).zip(tabs.items()).map(|(number, tab)| Example {
        place: format!("tab {number}"),
        text: tab["query"].text().to_owned(),
        variables: Value::Null,
    });
    assert!(pages.iter().any(|page| !page.is_empty()));
    pages.insert(0, tabs.collect());

    let failures = failures(&dev, pages).await;
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));

    let broken = "```graphql\n{ shop { tomorrow } }\n```\n\n\
        ```graphql\nmutation { orderCancel(id: \"none\") { userErrors { code } } }\n```\n";
    let control = self::failures(&dev, [examples_in("broken.md", broken)]).await;
    assert!(control[0].starts_with("broken.md:1:") && control[1].starts_with("broken.md:5:"), "{control:?}");
}
