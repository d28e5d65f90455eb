//! Fuzzes the request guard and everything behind it, with requests made from the schema and then damaged.
//! `scripts/fuzz` runs it with any seed and for longer.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const ROLES: [&str; 7] = ["visitor", "shopper", "seller", "operator", "operator", "service", "service"];
const PIECES: [&str; 30] = [
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "\"",
    "\"\"\"",
    "\\",
    "\\\"\"\"",
    "\\u",
    "\\ud800",
    "#",
    "\n",
    "\r",
    "\0",
    "\u{feff}",
    "$",
    "$v0",
    "!",
    ":",
    "=",
    "@skip",
    "...",
    "...F0",
    "... on Query",
    "__typename",
    "null",
    "1e999",
    "é",
];

/// Cuts, repeats or inserts a piece, sometimes thousands of times.
fn damage(text: &mut String, random: &mut StdRng) {
    let start = text.floor_char_boundary(random.random_range(0..=text.len()));
    let end = text.floor_char_boundary(start + random.random_range(0..40));
    let times = *[1, 1, 1, 2, 70, 3_000].choose(random).unwrap();
    match random.random_range(0..3) {
        0 => text.replace_range(start..end, ""),
        1 => text.insert_str(start, &text[start..end].repeat(times)),
        _ => text.insert_str(start, &PIECES.choose(random).unwrap().repeat(times)),
    }
}

#[tokio::test]
async fn no_request_breaks_the_server_or_gets_an_internal_error() {
    let (seed, cases) = (setting("FUZZ_SEED", 1), setting("FUZZ_CASES", 2_000));
    let directory = tempfile::tempdir().unwrap();
    let dev = Dev::start(directory.path(), TODAY, &[]);
    let mut generator = DocumentGenerator::for_schema_of(&dev.caller("visitor"), seed).await;
    let callers = ROLES.map(|role| dev.caller(role));
    let mut random = StdRng::seed_from_u64(seed);
    let (mut outcomes, mut faults) = (BTreeMap::<String, u64>::new(), Vec::new());

    for case in 0..cases {
        let (mut query, variables) = generator.generate_operation();
        while random.random_bool(0.3) {
            damage(&mut query, &mut random);
        }
        let role = random.random_range(0..ROLES.len());
        let reply = Reply::try_to(callers[role].post(&query, variables.clone())).await;
        let errors = reply.iter().flat_map(|reply| reply.body["errors"].as_array()).flatten();
        let codes = errors.map(|error| error["extensions"]["code"].as_str().unwrap_or("no code"));
        let mut codes: Vec<_> = codes.chain(reply.is_err().then_some("no answer")).collect();
        if codes.iter().any(|code| ["INTERNAL", "UNAVAILABLE", "no code", "no answer"].contains(code)) {
            faults.push(format!(
                "case {case}, {codes:?}, as {}: {query:.2000} {:.2000}",
                ROLES[role],
                variables.to_string()
            ));
        }
        *outcomes.entry(codes.pop().unwrap_or("OK").into()).or_default() += 1;
    }

    println!("Seed {seed}: {outcomes:?}");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults[..faults.len().min(20)].join("\n"));
    assert!(outcomes["OK"] > cases / 10 && outcomes["BAD_REQUEST"] > cases / 10, "the run proves too little");
}
