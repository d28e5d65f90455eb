use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rust_decimal::Decimal;

use super::*;
use crate::import::cell::Cell;
use crate::import::normalize::fold_width;

const CASES: usize = 5_000;

fn make_text(text: &str) -> Cell {
    Cell::Text(text.to_owned())
}

fn build_parser(others: &[&str]) -> NumberParser {
    let mut parser = NumberParser::new("CNY".parse().unwrap());
    others.iter().for_each(|other| parser.observe(&make_text(other)));
    parser
}

fn parse_cny_price(text: &str, others: &[&str]) -> ParseResult<String> {
    build_parser(others).parse_price(&make_text(text)).map(|price| price.to_string())
}

fn to_full_width(text: &str) -> String {
    let widen = |c: char| if c.is_ascii_graphic() { char::from_u32(c as u32 + 0xFEE0).unwrap() } else { c };
    text.chars().map(widen).collect()
}

fn group_digits(whole: i64, separator: &str) -> String {
    match whole {
        0..1000 => whole.to_string(),
        _ => format!("{}{separator}{:03}", group_digits(whole / 1000, separator), whole % 1000),
    }
}

fn generate_cents(random: &mut StdRng) -> i64 {
    let digits = random.random_range(1..12);
    random.random_range(0..10i64.pow(digits))
}

/// An amount as someone, somewhere, would type it.
fn generate_notation(cents: i64, with_decimals: bool, random: &mut StdRng) -> String {
    let styles =
        [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\u{a0}", ","), ("\u{202f}", ","), ("'", ".")];
    let (group, mark) = styles.choose(random).unwrap();
    let mut number = group_digits(cents / 100, group);
    if with_decimals {
        number += &format!("{mark}{:02}", cents % 100);
    }
    let signs = [("", ""), ("¥", ""), ("￥ ", ""), ("", "元"), ("RMB ", ""), ("", "\u{a0}CNY"), (" ", " ")];
    let (before, after) = signs.choose(random).unwrap();
    let text = format!("{before}{number}{after}");
    if random.random_bool(0.2) { to_full_width(&text) } else { text }
}

#[test]
fn any_spelling_with_cents_reads_as_its_amount_whatever_the_other_rows_hold() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..CASES {
        let cents = generate_cents(&mut random);
        let text = generate_notation(cents, true, &mut random);
        let other = generate_notation(generate_cents(&mut random), random.random(), &mut random);
        assert_eq!(
            build_parser(&[&text, &other]).parse_price(&make_text(&text)),
            Ok(Decimal::new(cents, 2)),
            "{text} beside {other}"
        );
    }
}

#[test]
fn a_whole_amount_among_mixed_notations_is_read_right_or_rejected() {
    let mut random = StdRng::seed_from_u64(2);
    let mut rejected = 0;
    for _ in 0..CASES {
        // Round thousands are the dangerous ones: read with a decimal mark, they are still valid prices.
        let cents = generate_cents(&mut random) % 1000 * [100, 10_000, 100_000].choose(&mut random).unwrap();
        let text = generate_notation(cents, false, &mut random);
        let other = generate_notation(generate_cents(&mut random), random.random(), &mut random);
        match build_parser(&[&text, &other]).parse_price(&make_text(&text)) {
            Ok(price) => assert_eq!(price, Decimal::new(cents, 2), "{text} beside {other}"),
            Err(_) => rejected += 1,
        }
    }
    assert!((1..CASES / 4).contains(&rejected), "{rejected} rejected");
}

#[test]
fn a_calculated_number_reads_as_the_digits_that_excel_shows() {
    let mut random = StdRng::seed_from_u64(3);
    for _ in 0..CASES {
        let cents = generate_cents(&mut random) + 1;
        let stored = cents as f64 / 100.0;
        for number in [stored, stored.next_up(), stored.next_down()] {
            assert_eq!(build_parser(&[]).parse_price(&Cell::Number(number)), Ok(Decimal::new(cents, 2)), "{number}");
        }
    }
}

#[test]
fn any_text_is_rejected_or_read_as_exactly_its_digits() {
    let mut random = StdRng::seed_from_u64(4);
    let alphabet: Vec<char> = "0011259.,., '-¥元件%+:点９²万\u{a0}".chars().collect();
    let extract_digits =
        |text: &str| fold_width(text).replace(|c: char| !c.is_ascii_digit(), "").trim_matches('0').to_owned();
    for _ in 0..CASES * 10 {
        let text: String = (0..random.random_range(1..9)).map(|_| alphabet.choose(&mut random).unwrap()).collect();
        let (cell, parser) = (make_text(&text), build_parser(&[&text]));
        let numbers = [
            parser.parse_price(&cell).map(|price| price.to_string()),
            parser.parse_count(&cell).map(|count| count.to_string()),
            parse_time_of_day(&cell).map(|(hour, minute)| format!("{hour}:{minute:02}")),
        ];
        for number in numbers.into_iter().flatten() {
            assert_eq!(extract_digits(&number), extract_digits(&text), "{text}");
            assert!(!text.contains(['%', '²', '万']), "{text} read as {number}");
        }
    }
}

fn parse_price_in(currency: &str, cell: &Cell, others: &[&str]) -> ParseResult<String> {
    let mut parser = NumberParser::new(currency.parse().unwrap());
    others.iter().for_each(|other| parser.observe(&make_text(other)));
    parser.parse_price(cell).map(|price| price.to_string())
}

#[test]
fn regional_notations_read_as_their_amount() {
    for (currency, text, expected) in [
        ("JPY", "¥1,980", "1980"),
        ("JPY", "12,000円", "12000"),
        ("KRW", "￦15,000", "15000"),
        ("VND", "150.000", "150000"),
        ("VND", "150,000đ", "150000"),
        ("IDR", "Rp. 150.000,-", "150000"),
        ("CLP", "$9.990", "9990"),
        ("CNY", "1,299", "1299"),
        ("EUR", "1.299 €", "1299"),
        ("EUR", "49,–", "49"),
        ("CHF", "Fr. 49.90", "49.9"),
        ("CHF", "CHF 1’299.–", "1299"),
        ("INR", "Rs.499/-", "499"),
        ("INR", "₹1,49,999", "149999"),
        ("SEK", "199:-", "199"),
        ("CZK", "1 299 Kč", "1299"),
        ("JOD", "19.750", "19.75"),
        ("TND", "19,750 DT", "19.75"),
        ("USD", "1.29950E+03", "1299.5"),
    ] {
        assert_eq!(parse_price_in(currency, &make_text(text), &[]).as_deref(), Ok(expected), "{text} in {currency}");
    }
}

#[test]
fn the_files_other_numbers_settle_a_separator_before_three_digits() {
    assert_eq!(parse_cny_price("1.299", &["9,90"]).unwrap(), "1299");
    assert_eq!(parse_price_in("EUR", &make_text("1,299"), &["9.90"]).unwrap(), "1299");
    assert_eq!(parse_price_in("KWD", &make_text("1,299"), &["0.500"]).unwrap(), "1299");
    assert_eq!(parse_price_in("KWD", &make_text("1,299"), &["0,500"]).unwrap(), "1.299");
}

#[test]
fn an_ambiguous_separator_is_rejected_with_a_notation_that_is_accepted() {
    for (currency, text, others, advice, expected) in [
        ("CNY", "9.999", &[][..], "9999", "9999"),
        ("EUR", "19.990", &[], "19990", "19990"),
        ("CNY", "1,000", &["9,90"], "1000", "1000"),
        ("CNY", "1,299", &["9.90", "9,90"], "1299", "1299"),
        ("JPY", "980.000", &["1980.000"], "980000", "980000"),
        ("JOD", "19,750", &[], "19.7500", "19.75"),
    ] {
        let message = parse_price_in(currency, &make_text(text), others).unwrap_err();
        assert!(message.split_once("Write").unwrap().1.contains(advice), "{message}");
        assert_eq!(parse_price_in(currency, &make_text(advice), others).unwrap(), expected);
    }
    assert!(parse_cny_price("1,0000", &[]).unwrap_err().contains("could be 10000"));
    assert!(parse_cny_price("1.30E+03", &[]).unwrap_err().contains("lost digits"));
}

#[test]
fn a_grouped_count_reads_as_thousands_unless_it_may_be_a_padded_whole_number() {
    for (text, expected) in [("1,200", Some(1200)), ("1.200", Some(1200)), ("5,000", Some(5000)), ("5.000", None)] {
        assert_eq!(build_parser(&[]).parse_count(&make_text(text)).ok(), expected, "{text}");
    }
}

#[test]
fn a_formatted_price_keeps_its_stored_precision_if_it_displays_as_that_amount() {
    for (stored, displayed, is_accepted) in [
        (9.9, "¥10", true),
        (1299.5, "1.299,50 CNY", true),
        (5.0, "5.", true),
        (9.9, "USD 9.90", false),
        (990.0, "9.90", false),
        (2000.0, "2", false),
        (0.0, "-", false),
    ] {
        let price = parse_price_in("CNY", &Cell::Formatted(stored, displayed.to_owned()), &[]);
        assert_eq!(price.ok(), is_accepted.then(|| stored.to_string()), "{displayed}");
    }
    assert_eq!(build_parser(&[]).parse_count(&Cell::Formatted(0.0, "-".to_owned())), Ok(0));
}

#[test]
fn what_is_not_plainly_an_amount_in_the_shops_currency_is_rejected() {
    for text in [
        "$9.90", "9,90 €", "50%", "9.9折", "1.2万", "9 90", "1,29,9", "9.9.0", "9-12", "(5.00)", "1E3", "100件", "¥",
        "TRUE",
    ] {
        assert_eq!(parse_cny_price(text, &[]), Err("is not an amount in CNY.".to_owned()), "{text}");
    }
    assert!(parse_cny_price("#N/A", &[]).unwrap_err().contains("formula's error"));
    for number in [f64::NAN, f64::INFINITY, 1e300, 1e-300] {
        assert!(build_parser(&[]).parse_price(&Cell::Number(number)).is_err());
    }
}

#[test]
fn counts_are_whole_and_may_name_their_unit() {
    let mut random = StdRng::seed_from_u64(5);
    let parser = build_parser(&["9.90"]);
    for _ in 0..CASES {
        let count = generate_cents(&mut random) % i64::from(i32::MAX);
        let digits = group_digits(count, ["", ",", " "].choose(&mut random).unwrap());
        let text = digits + ["", "件", " pcs", ".00"].choose(&mut random).unwrap();
        assert_eq!(parser.parse_count(&make_text(&text)), Ok(count as i32), "{text}");
    }
    for text in ["2.5", "1.000", "3000000000", "¥5", "5万"] {
        assert!(parser.parse_count(&make_text(text)).is_err(), "{text}");
    }
}

fn parse_time_of_day(cell: &Cell) -> ParseResult<(i32, i32)> {
    match parse_start_time(cell)? {
        StartTime::TimeOfDay { hour, minute } => Ok((hour, minute)),
        other => Err(format!("is {other:?}")),
    }
}

#[test]
fn a_start_time_is_parsed_the_same_in_every_notation() {
    let mut random = StdRng::seed_from_u64(6);
    for expected in 0..24 {
        let twelve = format!("{}:00:00 {}", (expected + 11) % 12 + 1, if expected < 12 { "AM" } else { "PM" });
        let texts = [
            format!("{expected}"),
            format!("{expected:02}:00"),
            format!("{expected}点"),
            format!("{expected}h00"),
            twelve,
        ];
        let cells = texts.iter().flat_map(|text| [make_text(text), make_text(&to_full_width(text))]);
        for cell in cells.chain([Cell::Number(expected.into()), Cell::Time(expected as u32 * 3600)]) {
            assert_eq!(parse_time_of_day(&cell), Ok((expected, 0)), "{cell:?}");
        }
        let minute = random.random_range(1..60);
        for cell in [make_text(&format!("{expected}:{minute:02}")), Cell::Time(expected as u32 * 3600 + minute * 60)] {
            assert_eq!(parse_time_of_day(&cell), Ok((expected, minute as i32)), "{cell:?}");
        }
    }
    assert_eq!(parse_time_of_day(&make_text("晚上8点")), Ok((20, 0)));
    let local = StartTime::Local("2031-11-28T10:30:00".parse().unwrap());
    for cell in
        [make_text("2031-11-28 10:30"), make_text("2031/11/28 10:30:00"), Cell::Date("2031-11-28T10:30:00".into())]
    {
        assert_eq!(parse_start_time(&cell), Ok(local), "{cell:?}");
    }
    for text in [
        "24",
        "-1",
        "10点半",
        "晚上12点",
        "上午12点",
        "10-12",
        "1000",
        "10.50",
        "10:5",
        "10:60",
        "10:30:15",
        "11/12/2031 10:30",
    ] {
        assert!(parse_start_time(&make_text(text)).is_err(), "{text}");
    }
}

#[test]
fn a_numeric_id_is_its_digits_up_to_fifteen_and_rejected_beyond() {
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..CASES {
        let digits = random.random_range(1..=19);
        let number = random.random_range(10u64.pow(digits - 1)..10u64.pow(digits));
        assert_eq!(parse_id(&Cell::Number(number as f64)).ok(), (digits <= 15).then(|| number.to_string()));
        assert_eq!(parse_id(&make_text(&number.to_string())), Ok(number.to_string()));
    }
    for text in ["1.23457E+17", "1,23457E+17", "1E+17"] {
        assert!(parse_id(&make_text(text)).unwrap_err().contains("scientific notation"));
    }
    for (text, expected) in
        [("007", "007"), ("12E45", "12E45"), ("ＡＢ１", "ＡＢ１"), ("=\"007\"", "007"), (" A（红）\u{200b}", "A（红）")]
    {
        assert_eq!(parse_id(&make_text(text)).unwrap(), expected);
    }
}

#[test]
fn escaped_text_is_never_a_formula_and_reads_back_unchanged() {
    let mut random = StdRng::seed_from_u64(8);
    let alphabet: Vec<char> = "=+-@'\"#0017.E/a鞋".chars().collect();
    for _ in 0..CASES * 4 {
        let original: String = (0..random.random_range(1..7)).map(|_| alphabet.choose(&mut random).unwrap()).collect();
        let escaped = escape_text(&original);
        assert!(!escaped.starts_with(['=', '+', '-', '@']), "{escaped}");
        assert_eq!(parse_id(&make_text(&escaped)).as_ref(), Ok(&original));
        assert_eq!(parse_text(&make_text(&escaped)).as_ref(), Ok(&original));
    }
}

#[test]
fn tags_split_at_any_list_mark_and_lose_repeats() {
    assert_eq!(parse_tags(&make_text("hot, new arrival；爆款、hot,")).unwrap(), ["hot", "new arrival", "爆款"]);
    assert_eq!(parse_tags(&Cell::Number(618.0)).unwrap(), ["618"]);
}
