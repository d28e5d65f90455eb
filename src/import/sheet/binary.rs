//! Little-endian fields in the records of xls and xlsb.

use encoding_rs::UTF_16LE;

pub fn read_u16(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub fn read_u32(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub fn has_bit(bytes: &[u8], offset: usize, bit: u8) -> bool {
    bytes.get(offset).is_some_and(|byte| byte & (1 << bit) != 0)
}

pub fn decode_utf16(bytes: &[u8]) -> String {
    UTF_16LE.decode_without_bom_handling(bytes).0.into_owned()
}
