//! Fuzzes every cell parser with cells of every type. `scripts/fuzz` runs it with any seed and for longer.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::import::cell::Cell;
use crate::import::normalize::{fold_width, trim};

const TEXTS: &[&str] = &[
    "¥1,234.50",
    "1.234,50 元",
    "RMB 9.9",
    "１２．５０",
    "5 pcs",
    "10:00:00",
    "2 PM",
    "下午2点",
    "10点整",
    "1.23457E+17",
    "'007",
    "=SUM(A1)",
    "hot, new；热",
    "#N/A",
    "79228162514264337593543950335",
    "0.0000000000000000000000000001",
];
const NUMBERS: &[f64] =
    &[0.0, -0.0, 0.1, 0.5, 9.9, 24.0, 2147483648.0, 1e15, 1e28, 1e308, 5e-324, f64::NAN, f64::INFINITY];

fn generate_text(random: &mut StdRng) -> String {
    let mut text: Vec<char> = TEXTS.choose(random).unwrap().chars().collect();
    while random.random_bool(0.7) {
        let other: Vec<char> = TEXTS.choose(random).unwrap().chars().collect();
        let (index, from) = (random.random_range(0..=text.len()), random.random_range(0..other.len()));
        let end = random.random_range(index..=text.len());
        match random.random_range(0..4) {
            0 => drop(text.drain(index..end)),
            1 => drop(text.splice(index..end, other[from..].iter().copied())),
            2 => drop(text.splice(index..index, vec![other[from]; random.random_range(1..40)])),
            _ => text.insert(index, if random.random() { random.random() } else { random.random::<u8>().into() }),
        }
    }
    text.into_iter().collect()
}

fn generate_cell(random: &mut StdRng) -> Cell {
    let number = match random.random() {
        true => f64::from_bits(random.random()),
        false => NUMBERS.choose(random).unwrap() * f64::from(random.random_range(-2..4)),
    };
    match random.random_range(0..12) {
        0 | 1 => Cell::Number(number),
        2 => Cell::Percentage(number),
        3 => Cell::Formatted(number, trim(&generate_text(random)).to_owned()),
        4 => Cell::Time(random.random::<u32>() >> random.random_range(0..32)),
        5 => Cell::Date(generate_text(random)),
        _ => Cell::Text(generate_text(random)),
    }
}

fn extract_digits(text: &str) -> String {
    fold_width(text).replace(|c: char| !c.is_ascii_digit(), "").trim_matches('0').to_owned()
}

fn check_parsers(cell: &Cell, neighbor: &Cell) {
    let mut parser = NumberParser::new("CNY".parse().unwrap());
    [cell, neighbor].into_iter().for_each(|cell| parser.observe(cell));
    let numbers =
        [parser.parse_price(cell).map(|price| price.to_string()), parser.parse_count(cell).map(|n| n.to_string())];
    for number in numbers.into_iter().flatten() {
        match cell {
            // An exponent or more than 15 digits in its mantissa changes which digits are significant.
            Cell::Text(text) if fold_width(text).contains(['E', 'e']) => {}
            Cell::Text(text) => assert_eq!(extract_digits(&number), extract_digits(text)),
            Cell::Number(value) | Cell::Formatted(value, _) => {
                assert!((number.parse::<f64>().unwrap() - value).abs() <= 1e-9 * value.abs().max(1.0), "{number}")
            }
            _ => panic!("read as {number}"),
        }
    }
    if let Ok(StartTime::TimeOfDay { hour, minute }) = parse_start_time(cell) {
        assert!((0..24).contains(&hour) && (0..60).contains(&minute));
    }
    assert!(parse_tags(cell).iter().flatten().all(|tag| !tag.trim().is_empty()));
    for read in [parse_id(cell), parse_text(cell)].into_iter().flatten() {
        assert!(!escape_text(&read).starts_with(['=', '+', '-', '@', '\t', '\r']));
    }
}

#[test]
fn no_cell_breaks_a_parser_or_is_read_as_another_number() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = StdRng::seed_from_u64(setting("FUZZ_SEED", 1));
    // A cell costs far less than a request.
    for _ in 0..25 * setting("FUZZ_CASES", 2_000) {
        let (cell, neighbor) = (generate_cell(&mut random), generate_cell(&mut random));
        assert!(std::panic::catch_unwind(|| check_parsers(&cell, &neighbor)).is_ok(), "{cell:?} beside {neighbor:?}");
    }
}
