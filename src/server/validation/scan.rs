//! Limits on a request's text, before any parser sees it. The GraphQL parser recurses on brackets, and enough of them
//! overflow its stack.

use async_graphql::ServerError;

use crate::server::errors::validation_error;

pub const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_QUERY_BYTES: usize = 1 << 20;
const MAX_BRACKET_DEPTH: usize = 64;
/// An alias is repeated for every item of a list, and a wrong name is compared with every right one.
const MAX_NAME_BYTES: usize = 128;
/// Two bytes of JSON can take a hundred times that in memory.
const MAX_JSON_VALUES: usize = 300_000;

/// Each value follows one of these marks. Those in strings count too, which keeps this to one quick pass.
pub fn check_json(json: &[u8]) -> Result<(), String> {
    if json.len() > MAX_JSON_VALUES && memchr::memchr3_iter(b',', b'[', b'{', json).count() > MAX_JSON_VALUES {
        return Err(format!("The request holds more than {MAX_JSON_VALUES} values. Send them in several requests."));
    }
    Ok(())
}

/// Must end strings and comments exactly where the parser does, or brackets could hide in them.
pub fn check(query: &str) -> Result<(), ServerError> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(validation_error(format!(
            "The query is longer than {MAX_QUERY_BYTES} bytes. Send data as variables."
        )));
    }
    let mut rest = query.as_bytes();
    let mut depth = 0_usize;
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    loop {
        rest = match rest {
            [] => return Ok(()),
            [b'"', b'"', b'"', after @ ..] => after_block_string(after)?,
            [b'"', after @ ..] => after_string(after)?,
            [b'#', ..] => &rest[rest.iter().take_while(|byte| !b"\r\n".contains(byte)).count()..],
            [b'{' | b'[' | b'(', after @ ..] => {
                depth += 1;
                if depth > MAX_BRACKET_DEPTH {
                    return Err(validation_error(format!(
                        "The query's brackets nest deeper than {MAX_BRACKET_DEPTH}."
                    )));
                }
                after
            }
            [b'}' | b']' | b')', after @ ..] => {
                depth = depth.saturating_sub(1);
                after
            }
            [first, ..] if is_word(first) => match rest.iter().take_while(|byte| is_word(byte)).count() {
                length @ ..=MAX_NAME_BYTES => &rest[length..],
                _ => {
                    return Err(validation_error(format!(
                        "A name in the query is longer than {MAX_NAME_BYTES} characters."
                    )));
                }
            },
            [_, after @ ..] => after,
        };
    }
}

fn after_string(mut rest: &[u8]) -> Result<&[u8], ServerError> {
    loop {
        rest = match rest {
            [b'"', after @ ..] => return Ok(after),
            [] | [b'\r' | b'\n', ..] => return Err(unterminated()),
            [b'\\', _, after @ ..] | [_, after @ ..] => after,
        };
    }
}

fn after_block_string(mut rest: &[u8]) -> Result<&[u8], ServerError> {
    loop {
        rest = match rest {
            [b'"', b'"', b'"', after @ ..] => return Ok(after),
            [] => return Err(unterminated()),
            [b'\\', b'"', b'"', b'"', after @ ..] | [_, after @ ..] => after,
        };
    }
}

fn unterminated() -> ServerError {
    validation_error("A string in the query has no closing quote.")
}
