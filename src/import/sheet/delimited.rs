//! Reads the rows of CSV and tab-separated text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv_core::ReadFieldResult;
use encoding_rs::Encoding;

use super::error::FileError;
use super::row::{RowVisitor, SheetRow};
use crate::import::cell::Cell;

const DELIMITERS: &[u8] = b",;\t|";
const LINE_ENDS: [char; 2] = ['\r', '\n'];
const SAVE_AS_XLSX: &str = "Open it in a spreadsheet program and save it as xlsx.";
const UNPACK: &str = "Unpack it and import the spreadsheet inside.";
/// The lower-case starts of files that are sent in place of a spreadsheet, each with its format and the remedy.
const OTHER_FORMATS: &[(&[u8], &str, &str)] = &[
    (b"%pdf-", "a PDF document", "Import the spreadsheet that it was printed from."),
    (b"{\\rtf", "a word processor's document", "Copy its table into a spreadsheet and save that as xlsx."),
    (b"mime-version:", "a web page (MHTML)", SAVE_AS_XLSX),
    (b"\x1f\x8b", "a gzip archive", UNPACK),
    (b"rar!\x1a", "a RAR archive", UNPACK),
    (b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
];

pub struct DelimitedText<'a> {
    text: Cow<'a, str>,
    /// The offset of the first record in `text`.
    start: usize,
    /// The delimiters that the text may use.
    pub delimiters: Vec<u8>,
    pub encoding: &'static Encoding,
}

impl<'a> DelimitedText<'a> {
    /// A byte-order mark takes precedence over `encoding`. Without either, the detector guesses, with
    /// `top_level_domain` as its region hint.
    pub fn decode(
        file: &'a [u8],
        encoding: Option<&'static Encoding>,
        top_level_domain: &str,
    ) -> Result<Self, FileError> {
        reject_other_formats(file)?;
        let encoding = encoding.unwrap_or_else(|| {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(file, true);
            detector.guess(Some(top_level_domain.as_bytes()), Utf8Detection::Allow)
        });
        let (text, encoding, is_malformed) = encoding.decode(file);
        reject_markup(&text)?;
        let invalid_characters: &[char] = if is_malformed { &['\0', char::REPLACEMENT_CHARACTER] } else { &['\0'] };
        if let Some(offset) = text.find(invalid_characters) {
            return Err(FileError(format!(
                "The file is not xlsx, xls or ods, and is not valid {} text: line {} has {}. Save it again as xlsx or \
                 CSV UTF-8, or name its encoding with --encoding (over HTTP: encoding).",
                encoding.name(),
                count_line_ends(&text[..offset]) + 1,
                if text[offset..].starts_with('\0') { "a NUL character" } else { "an invalid byte" }
            )));
        }
        let first_line = text.split(LINE_ENDS).next().unwrap_or_default();
        let (start, delimiters) = match first_line.trim_matches('"').as_bytes() {
            // Excel applies this line and does not display it, so it has no row number.
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] if delimiter.is_ascii() => {
                (text.len().min(first_line.len() + 1), vec![*delimiter])
            }
            _ => (0, DELIMITERS.to_vec()),
        };
        Ok(Self { text, start, delimiters, encoding })
    }

    /// Visits every record. Empty fields are kept, since their count matters.
    pub fn visit_rows(&self, delimiter: u8, visit: RowVisitor<'_>) -> Result<(), FileError> {
        let mut reader = FieldReader {
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            text: &self.text,
            offset: self.start,
            buffer: vec![0; 1024],
        };
        let mut number = 0;
        loop {
            // A spreadsheet displays and numbers blank lines.
            number += 1 + reader.skip_blank_lines();
            let record_start = reader.offset;
            if record_start == self.text.len() {
                return Ok(());
            }
            let mut row = SheetRow { number, ..SheetRow::default() };
            for column in 0.. {
                let (field, is_last) = reader.read_field().ok_or_else(|| {
                    FileError(format!("Row {number} opens a quotation mark (\") that is never closed. Remove it."))
                })?;
                row.has_quoted_delimiters |= field.bytes().all(|byte| byte == delimiter || byte == b' ')
                    && field.as_bytes().contains(&delimiter);
                row.cells.push((column, Cell::from_text(field)));
                if is_last {
                    break;
                }
            }
            let source = self.text[record_start..reader.offset].trim_end_matches(LINE_ENDS);
            row.multiline_source = memchr::memchr2(b'\r', b'\n', source.as_bytes()).map(|_| source.to_owned());
            if visit(row)?.is_break() {
                return Ok(());
            }
        }
    }
}

struct FieldReader<'a> {
    parser: csv_core::Reader,
    text: &'a str,
    offset: usize,
    buffer: Vec<u8>,
}

impl FieldReader<'_> {
    /// Moves to the start of the next record, and returns the number of blank lines before it.
    fn skip_blank_lines(&mut self) -> u32 {
        if self.text[..self.offset].ends_with('\r') && self.text[self.offset..].starts_with('\n') {
            self.offset += 1;
        }
        let rest = &self.text[self.offset..];
        let blank_lines = &rest[..rest.len() - rest.trim_start_matches(LINE_ENDS).len()];
        self.offset += blank_lines.len();
        count_line_ends(blank_lines)
    }

    /// Returns the next field and whether it ends its record, or `None` if the text ends inside quotes.
    fn read_field(&mut self) -> Option<(String, bool)> {
        // The parser honors a quote only as a field's first character, but people type `a, "b, c"`.
        let unpadded = self.text[self.offset..].trim_start_matches(' ');
        if unpadded.starts_with('"') {
            self.offset = self.text.len() - unpadded.len();
        }
        let mut length = 0;
        loop {
            let rest = &self.text.as_bytes()[self.offset..];
            // A line end after the text ends the last record, unless a quote is open.
            let input: &[u8] = if rest.is_empty() { b"\n" } else { rest };
            let (result, input_length, output_length) = self.parser.read_field(input, &mut self.buffer[length..]);
            self.offset += input_length.min(rest.len());
            length += output_length;
            match result {
                ReadFieldResult::Field { record_end } => {
                    let field = String::from_utf8_lossy(&self.buffer[..length]);
                    let field = if field.contains('\r') {
                        field.replace("\r\n", "\n").replace('\r', "\n")
                    } else {
                        field.into()
                    };
                    return Some((field, record_end));
                }
                ReadFieldResult::OutputFull => self.buffer.resize(self.buffer.len() * 2, 0),
                ReadFieldResult::InputEmpty if !rest.is_empty() => {}
                ReadFieldResult::InputEmpty | ReadFieldResult::End => return None,
            }
        }
    }
}

fn count_line_ends(text: &str) -> u32 {
    (text.matches(LINE_ENDS).count() - text.matches("\r\n").count()) as u32
}

fn reject_other_formats(file: &[u8]) -> Result<(), FileError> {
    let has_signature =
        |signature: &[u8]| file.get(..signature.len()).is_some_and(|start| start.eq_ignore_ascii_case(signature));
    match OTHER_FORMATS.iter().find(|(signature, ..)| has_signature(signature)) {
        Some((_, format, remedy)) => Err(FileError::wrong_format(format, remedy)),
        None => Ok(()),
    }
}

/// Many web applications export HTML or XML under the extension `.xls`.
fn reject_markup(text: &str) -> Result<(), FileError> {
    let text = text.trim_start();
    let start = text[..text.floor_char_boundary(4096)].to_ascii_lowercase();
    let has_tag = |tags: &[&str]| start.starts_with('<') && tags.iter().any(|tag| start.contains(tag));
    if has_tag(&["<html", "<!doctype html", "<meta", "<style", "<body"]) || start.starts_with("<table") {
        Err(FileError::wrong_format("a web page (HTML)", SAVE_AS_XLSX))
    } else if has_tag(&["<?xml", "xmlns", "<table"]) {
        Err(FileError::wrong_format("an XML document", SAVE_AS_XLSX))
    } else if start.starts_with("{\"") || start.starts_with("[{") {
        Err(FileError::wrong_format("JSON", "Convert it to CSV, with one column per field."))
    } else {
        Ok(())
    }
}
