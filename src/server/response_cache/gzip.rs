//! Compresses a template once, so that a personal response costs a copy and a checksum instead of a compression.
//!
//! The text between slots becomes byte-aligned DEFLATE blocks, and each value a stored block. Values are padded with
//! JSON whitespace to a fixed width, which keeps the distances of back-references across slots valid.

use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const FINAL_EMPTY_BLOCK: [u8; 2] = [3, 0];
/// Stands for a slot's bytes during compression. It never occurs in UTF-8, so no back-reference of the text can match it.
const FILLER: u8 = 0xff;
/// Fits `null`, and a position in a waitlist of a million shoppers.
const MIN_SLOT_WIDTH: usize = 6;

pub struct CompressedTemplate {
    /// One more than there are slots.
    segments: Vec<Vec<u8>>,
    slot_widths: Vec<u16>,
}

impl CompressedTemplate {
    /// `segments` is the text around the slots. The slots' widths leave a margin above `sample_values`.
    pub fn new<'a>(segments: impl Iterator<Item = &'a [u8]>, sample_values: &[&[u8]]) -> Option<Self> {
        let widths = sample_values.iter().map(|value| u16::try_from(MIN_SLOT_WIDTH.max(value.len() * 3 / 2)).ok());
        let slot_widths: Vec<u16> = widths.collect::<Option<_>>()?;
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        let mut compress = |bytes: &[u8]| {
            encoder.write_all(bytes).and_then(|()| encoder.flush()).ok()?;
            Some(std::mem::take(encoder.get_mut()))
        };
        let mut compressed_segments = Vec::new();
        for (index, segment) in segments.enumerate() {
            compressed_segments.push(compress(segment)?);
            if let Some(&width) = slot_widths.get(index) {
                compress(&vec![FILLER; width.into()])?;
            }
        }
        Some(Self { segments: compressed_segments, slot_widths })
    }

    /// Returns a gzip stream, or `None` if a value is wider than its slot. `segments` are those given to `new`.
    pub fn render<'a>(&self, segments: impl Iterator<Item = &'a [u8]>, values: &[&[u8]]) -> Option<Vec<u8>> {
        let segment_bytes: usize = self.segments.iter().map(Vec::len).sum();
        let mut stream = Vec::with_capacity(segment_bytes + 16 * values.len() + 64);
        let mut checksum = Crc::new();
        stream.extend_from_slice(&GZIP_HEADER);
        for (index, (segment, compressed_segment)) in segments.zip(&self.segments).enumerate() {
            stream.extend_from_slice(compressed_segment);
            checksum.update(segment);
            if let Some((value, &width)) = values.get(index).zip(self.slot_widths.get(index)) {
                let padding = usize::from(width).checked_sub(value.len())?;
                // The header of a stored block that is not the final one.
                stream.push(0);
                stream.extend([width, !width].map(u16::to_le_bytes).as_flattened());
                let value_start = stream.len();
                stream.extend_from_slice(value);
                stream.resize(stream.len() + padding, b' ');
                checksum.update(&stream[value_start..]);
            }
        }
        stream.extend_from_slice(&FINAL_EMPTY_BLOCK);
        stream.extend([checksum.sum(), checksum.amount()].map(u32::to_le_bytes).as_flattened());
        Some(stream)
    }
}
